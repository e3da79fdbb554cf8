"""The paper's way of ensembling, around any scikit-learn classifier."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import ThreadpoolController

from hepad.classifiers.base import CheckedRows, EnsembleClassifier, hold_out, shares
from hepad.classifiers.from_sklearn import flat_ensemble
from hepad.classifiers.paper import PAPER_CLASSIFIERS
from hepad.classifiers.parameters import (
    FRACTION,
    NONE,
    Rule,
    one_of,
)
from hepad.core.arrays import Array, Floats
from hepad.core.errors import HepadError
from hepad.core.parallel import threads

_CLASSIFIER = Rule(
    "a classifier with fit, and with predict_proba or decision_function",
    lambda value: hasattr(value, "fit") and (hasattr(value, "predict_proba") or hasattr(value, "decision_function")),
)


class Ensemble(EnsembleClassifier):
    """The mean probability of copies of a classifier, each with its own seed and its own random part of the rows.

    Parameters
    ----------
    estimator : scikit-learn classifier or str
        Any classifier or pipeline, or the name of one with the settings of "Back to the Roots": "sklearn-hgb",
        "forest", "adaboost" or "nn". Classifiers of those four kinds, XGBoost's and LightGBM's can be saved in a model
        file.
    members : int
        The number of copies.
    subsample : float or None
        The part of each class that a member is given. By default that is half, or all for an estimator with
        `early_stopping=True`, which holds out rows by itself.
    class_weight : "balanced", dict or None
        "balanced" gives both classes the same sum of weights. A dict gives a factor for each label, and None leaves the
        weights as they are. An estimator that takes no weights is balanced by giving it equally many rows of each
        class.
    $common_parameters

    Attributes
    ----------
    estimators_ : list
        The trained members. Their classes are 0 and 1.
    feature_importances_ : numpy.ndarray
        The members' importances, summed and scaled to a total of 1. It exists only if the members have importances.
    $common_attributes

    Examples
    --------
    >>> import hepad, numpy as np
    >>> from sklearn.linear_model import LogisticRegression
    >>> X = np.random.default_rng(0).normal(size=(1000, 2))
    >>> fitted = hepad.Ensemble(LogisticRegression(), members=3, random_state=0).fit(X, X[:, 0] + X[:, 1] > 0)
    >>> len(fitted.estimators_), fitted.predict([[1.0, 1.0], [-1.0, -1.0]]).tolist()
    (3, [True, False])
    """

    parameter_rules: ClassVar[dict[str, Rule]] = EnsembleClassifier.parameter_rules | {
        "estimator": _CLASSIFIER | one_of(PAPER_CLASSIFIERS),
        "subsample": FRACTION | NONE,
    }

    def __init__(
        self,
        estimator: Any = "sklearn-hgb",
        *,
        members: int = 50,
        subsample: float | None = None,
        class_weight: str | Mapping[Any, float] | None = "balanced",
        negative_weights: str = "drop",
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.members = members
        self.subsample = subsample
        self.class_weight = class_weight
        self.negative_weights = negative_weights
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = get_tags(self._prototype()).input_tags.allow_nan
        return tags

    def _train(self, checked: CheckedRows) -> None:
        """Train each member on its own part of the rows."""
        features, is_one, weights = self._training_rows(checked)
        prototype = self._prototype()
        weight_argument = _weight_argument(prototype)
        classes = [np.flatnonzero(~is_one), np.flatnonzero(is_one)]
        held_out = np.full(2, 1 - (self.subsample or (1.0 if _stops_early(prototype) else 0.5)))
        if weight_argument is None:
            if any(np.ptp(weights[rows]) > 0 for rows in classes):
                raise HepadError(f"{type(prototype).__name__} takes no weights; train without them, or use another")
            # Thin out the class whose rows count for less.
            class_weights = np.array([weights[rows[0]] for rows in classes])
            held_out = 1 - (1 - held_out) * class_weights / class_weights.max()
        pools = ThreadpoolController()

        def train(seed: int) -> Any:
            rng = np.random.default_rng(seed)
            rows = np.sort(np.concatenate([hold_out(*part, rng)[0] for part in zip(classes, held_out, strict=True)]))
            member = clone(prototype).set_params(**dict.fromkeys(_parameters(prototype, "random_state"), seed))
            arguments = {weight_argument: weights[rows]} if weight_argument else {}
            with pools.limit(limits=1, user_api="openmp"), _one_line_errors(prototype):
                own = features if len(rows) == len(features) else features[rows]
                return member.fit(own, is_one[rows].astype(int), **arguments)

        with pools.limit(limits=1, user_api="blas"):
            self.estimators_ = self._train_members(train, self._seeds()[1:])
        self._flat = flat_ensemble(self.estimators_)
        self.__dict__.pop("feature_importances_", None)
        if hasattr(self.estimators_[0], "feature_importances_"):
            self.feature_importances_ = shares(
                np.sum([member.feature_importances_ for member in self.estimators_], axis=0)
            )

    def _with_explicit_settings(self) -> Self:
        return clone(self).set_params(estimator=self._prototype())

    def _prototype(self) -> Any:
        """Return the unfitted estimator of which each member is a copy."""
        prototype = clone(PAPER_CLASSIFIERS[self.estimator]() if isinstance(self.estimator, str) else self.estimator)
        if self.class_weight == "balanced":  # balancing twice would favour the smaller class
            own = _parameters(prototype, "class_weight")
            prototype.set_params(**{name: None for name, value in own.items() if str(value).startswith("balanced")})
        return prototype

    def _probability(self, X: Array) -> Floats:
        if self._flat is not None:
            return super()._probability(X)
        pools = ThreadpoolController()

        def predict(member: Any) -> Floats:
            with pools.limit(limits=1, user_api="openmp"):
                return (
                    member.predict_proba(X)[:, 1]
                    if hasattr(member, "predict_proba")
                    else expit(member.decision_function(X))
                )

        with threads(self.n_jobs) as mapper:
            return sum(mapper(predict, self.estimators_ if len(X) else []), np.zeros(len(X))) / len(self.estimators_)


@contextmanager
def _one_line_errors(estimator: Any) -> Iterator[None]:
    """Turn an estimator's complaint about its input into a `HepadError` of one line."""
    try:
        yield
    except ValueError as error:
        raise HepadError(f"{type(estimator).__name__} cannot train on this: {' '.join(str(error).split())}") from error


def _parameters(estimator: Any, name: str) -> dict[str, Any]:
    """Return the parameter `name` of an estimator and of those inside it, under the keys that `set_params` takes."""
    return {key: value for key, value in estimator.get_params().items() if key.rpartition("__")[2] == name}


def _stops_early(estimator: Any) -> bool:
    return any(value is True for value in _parameters(estimator, "early_stopping").values())


def _weight_argument(estimator: Any) -> str | None:
    """Return the keyword under which the estimator's `fit` takes weights, or None if it takes none."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{inner}" if (inner := _weight_argument(last)) else None
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None
