"""The pairs of a feature set and a classifier that a search may use to score events.

The classifiers are imported where they are used, so that a search without windows does not wait for them.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hepad.core.errors import HepadError
from hepad.core.provenance import Record
from hepad.features.sets import FEATURE_SETS, feature_names

if TYPE_CHECKING:
    from hepad.classifiers.base import Classifier

MAX_SCORERS = 20
UNKNOWN = "<not recordable>"
"""Stands for a classifier's setting that has no form in JSON, such as a function."""


class Scorer(NamedTuple):
    """One way to score events."""

    name: str
    features: tuple[str, ...]
    classifier: "Classifier"

    def parameters(self) -> dict[str, Any]:
        """Return the classifier's settings, and those of any classifier inside it, but for its seed and its cores."""
        from hepad.classifiers.base import with_explicit_settings

        settings = with_explicit_settings(self.classifier).get_params()
        return {name: value for name, value in settings.items() if name not in ("n_jobs", "random_state")}

    def to_json(self) -> Record:
        from hepad.classifiers.base import revision_of

        classifier = {"name": type(self.classifier).__name__, "settings": _recorded(self.parameters())}
        return {"name": self.name, "features": self.features, "classifier": classifier | revision_of(self.classifier)}


def _recorded(value: Any) -> Any:
    """Return a setting in JSON's types. An estimator becomes its class's name, since its settings stand beside it."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _recorded(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_recorded(item) for item in value]
    if hasattr(value, "get_params"):
        return f"{type(value).__module__}.{type(value).__qualname__}"
    return value if value is None or isinstance(value, str | int | float) else UNKNOWN


def scorers_of(sets: Mapping[str, tuple[str, ...]], classifiers: Any, members: int | None) -> tuple[Scorer, ...]:
    """Return each feature set paired with each classifier."""
    given = list(classifiers) if isinstance(classifiers, list | tuple) else [classifiers]
    if not 1 <= len(sets) * len(given) <= MAX_SCORERS:
        raise HepadError(f"a search chooses among 1 to {MAX_SCORERS} pairs of features and classifier")
    kinds = [kind if isinstance(kind, str) else type(kind).__name__ for kind in given]
    kinds = [f"{kind} {k + 1}" if kinds.count(kind) > 1 else kind for k, kind in enumerate(kinds)]
    return tuple(
        Scorer(f"{name} with {kind}", columns, _ensemble(classifier, members))
        for name, columns in sets.items()
        for kind, classifier in zip(kinds, given, strict=True)
    )


def feature_sets(features: str | Iterable[Any]) -> dict[str, tuple[str, ...]]:
    """Return the columns of each set, under the text that names it. A flat list is one set, as in `train`."""
    if not isinstance(features, Iterable):
        raise HepadError(f"{features!r:.60} names no features; give a set's name or a list of columns")
    items: Sequence[Any] = [features] if isinstance(features, str) else list(features)
    if all(isinstance(item, str) for item in items):
        if sum(item.lower() in FEATURE_SETS for item in items) > 1:
            remedy = 'to choose between them give [["baseline"], ["extended3"]], and to join them "baseline,extended3"'
            raise HepadError(f"the features {list(items)} name several sets; {remedy}")
        items = [items]
    if not all(isinstance(item, Iterable) and all(isinstance(name, str) for name in item) for item in items):
        raise HepadError(f"{features!r:.60} names no features; give a set's name or a list of columns")
    texts = [item if isinstance(item, str) else ",".join(item) for item in items]
    return {text: feature_names(text) for text in texts}


def _ensemble(given: Any, members: int | None) -> "Classifier":
    from sklearn.base import clone

    from hepad.classifiers.base import Classifier
    from hepad.classifiers.ensemble import Ensemble
    from hepad.classifiers.kinds import classifier_of

    if isinstance(given, str):
        classifier = classifier_of(given)
    elif isinstance(given, Classifier):
        classifier = clone(given)
    elif hasattr(given, "get_params") and hasattr(given, "fit") and not isinstance(given, type):
        if not (hasattr(given, "predict_proba") or hasattr(given, "decision_function")):
            raise HepadError(f"{type(given).__name__} gives no score; use a classifier that has predict_proba")
        classifier = Ensemble(clone(given), members=1, subsample=None if members and members > 1 else 1.0)
    else:
        raise HepadError(f"{given!r:.60} is no classifier; give a kind's name or a scikit-learn classifier")
    if "members" not in classifier.get_params():
        raise HepadError("the SVM tunes itself on a known signal, which a search has not; use another classifier")
    if members is not None:
        classifier.set_params(members=members)
    return classifier
