"""The settings of a search, checked before any data are read."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sklearn.base import clone

from hepad.classifiers.base import Classifier, with_explicit_settings
from hepad.classifiers.kinds import classifier_of
from hepad.core.errors import HepadError
from hepad.core.provenance import Record
from hepad.core.regions import Window
from hepad.features.sets import FEATURE_SETS, feature_names
from hepad.io.source import folded

TEMPLATES = ("morph", "sidebands")
MAX_WINDOWS, MAX_FOLDS, MAX_CANDIDATES, MAX_TOYS = 200, 50, 20, 1_000_000


class Candidate(NamedTuple):
    """One way to score events. A search with several picks one for each window."""

    name: str
    features: tuple[str, ...]
    classifier: Classifier


@dataclass(frozen=True, kw_only=True)
class Settings:
    mass: str
    windows: tuple[Window, ...]
    sideband: float
    folds: int
    efficiencies: tuple[float, ...]  # from the loosest
    template: str  # "morph", "sidebands" or "table"
    candidates: tuple[Candidate, ...]
    seed: int

    def __post_init__(self) -> None:
        if not 1 <= len(self.windows) <= MAX_WINDOWS or not all(map(math.isfinite, sum(self.windows, ()))):
            raise HepadError(f"a search takes 1 to {MAX_WINDOWS} windows with finite edges, not {len(self.windows)}")
        if not 0 < self.sideband < math.inf:
            raise HepadError(f"the sidebands' width must be above 0, not {self.sideband}")
        if not 2 <= self.folds <= MAX_FOLDS:
            raise HepadError(f"a search needs 2 to {MAX_FOLDS} folds, not {self.folds}")
        if not (1 <= len(self.efficiencies) <= 20 and all(0 < value <= 0.2 for value in self.efficiencies)):
            raise HepadError(f"give 1 to 20 efficiencies above 0 and up to 0.2, such as 0.01, not {self.efficiencies}")
        if self.seed < 0:
            raise HepadError(f"the seed must be 0 or more, not {self.seed}")
        for name in self.features:
            if folded(name) == folded(self.mass):
                raise HepadError(f"'{name}' alone would tell a window from its sidebands; leave it out of the features")
        if "label" in map(folded, (self.mass, *self.features)):
            raise HepadError("'label' is the truth, which a search never reads; leave it out")

    @property
    def features(self) -> tuple[str, ...]:
        """Those of all candidates."""
        return tuple(dict.fromkeys(name for candidate in self.candidates for name in candidate.features))

    def to_json(self) -> Record:
        return vars(self) | {"candidates": list(map(_described, self.candidates))}


def _described(candidate: Candidate) -> Record:
    settings = with_explicit_settings(candidate.classifier).get_params()
    settings = {name: value for name, value in settings.items() if name not in ("n_jobs", "random_state")}
    classifier = {"name": type(candidate.classifier).__name__, "settings": settings}
    return {"name": candidate.name, "features": candidate.features, "classifier": classifier}


def scan_windows(first: float, last: float, step: float, width: float) -> tuple[Window, ...]:
    """Windows centred from `first` to `last`."""
    if not (0 < step < math.inf and 0 <= (last - first) / step < MAX_WINDOWS):
        raise HepadError(f"a scan from {first:g} to {last:g} in steps of {step:g} must give 1 to {MAX_WINDOWS} windows")
    centres = (first + k * step for k in range(int((last - first) / step + 1e-9) + 1))
    return tuple(Window.of([float(f"{centre + side * width / 2:.12g}") for side in (-1, 1)]) for centre in centres)


def candidates_of(features: str | Iterable[Any], classifiers: Any, members: int | None) -> tuple[Candidate, ...]:
    """Each feature set with each classifier."""
    sets = _feature_sets(features)
    given = list(classifiers) if isinstance(classifiers, list | tuple) else [classifiers]
    if not 1 <= len(sets) * len(given) <= MAX_CANDIDATES:
        raise HepadError(f"a search chooses among 1 to {MAX_CANDIDATES} pairs of features and classifier")
    kinds = [kind if isinstance(kind, str) else type(kind).__name__ for kind in given]
    kinds = [f"{kind} {k + 1}" if kinds.count(kind) > 1 else kind for k, kind in enumerate(kinds)]
    return tuple(
        Candidate(f"{name} with {kind}", columns, _classifier(classifier, members))
        for name, columns in sets.items()
        for kind, classifier in zip(kinds, given, strict=True)
    )


def _feature_sets(features: str | Iterable[Any]) -> dict[str, tuple[str, ...]]:
    """A flat list is one set, as in `train`. Several sets are a list of lists."""
    items: Sequence[Any] = [features] if isinstance(features, str) else list(features)
    if all(isinstance(item, str) for item in items):
        if sum(item.lower() in FEATURE_SETS for item in items) > 1:
            remedy = 'to choose between them give [["baseline"], ["extended3"]], and to join them "baseline,extended3"'
            raise HepadError(f"the features {list(items)} name several sets; {remedy}")
        items = [items]
    texts = [item if isinstance(item, str) else ",".join(item) for item in items]
    return {text: feature_names(text) for text in texts}


def _classifier(given: Any, members: int | None) -> Classifier:
    if not isinstance(given, str | Classifier):
        raise HepadError(f"{given!r:.60} is not one of hepad's classifiers; wrap it in hepad.Ensemble")
    classifier = classifier_of(given) if isinstance(given, str) else clone(given)
    if "members" not in classifier.get_params():
        raise HepadError("the SVM tunes itself on a known signal, which a search has not; use another classifier")
    if members is not None:
        if members < 1:
            raise HepadError(f"an ensemble needs 1 member or more, not {members}")
        classifier.set_params(members=members)
    return classifier
