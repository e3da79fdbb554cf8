"""What all of hepad's classifiers share: input checks, event weights and random halves."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from hepad.classifiers.docstrings import with_shared_entries
from hepad.classifiers.parameters import NONE, BadParameter, Rule, instance_of, one_of, whole_number
from hepad.core.arrays import Array, Floats, Ints, Mask
from hepad.core.errors import HepadError, HepadWarning, listing
from hepad.core.masks import visible_rows, with_nan
from hepad.core.parallel import seeds, threads, worker_count
from hepad.learners.flat import FlatClassifier

Member = TypeVar("Member")

_FLOATS: dict[str, Any] = {"dtype": [np.float64, np.float32], "ensure_all_finite": False}
_GENERATORS = (np.random.Generator, np.random.RandomState)
_on_member: ContextVar[Callable[[], object] | None] = ContextVar("on_member", default=None)


@contextmanager
def reporting_members(callback: Callable[[], object]) -> Iterator[None]:
    """Within this context, every ensemble calls back when it has trained a member."""
    token = _on_member.set(callback)
    try:
        yield
    finally:
        _on_member.reset(token)


class CheckedRows(NamedTuple):
    """The arguments of `fit` after its checks, without the rows of weight 0."""

    features: Array
    is_one: Mask  # whether the row is of class 1
    signed: Floats  # the weight as given
    weights: Floats  # the weight in training, which is 0 for a row of negative weight that is dropped


class Classifier(ClassifierMixin, BaseEstimator):
    """The base of hepad's classifiers, which tell two classes apart.

    A subclass lists the allowed values of its parameters in `parameter_rules`. Its `_train` sets `_flat`, the trained
    classifier as plain arrays, which is what scores and is saved. A kind that has no such form sets it to None.
    """

    class_weight: str | Mapping[Any, float] | None
    negative_weights: str
    random_state: Any
    n_jobs: int | None
    _flat: FlatClassifier | None
    _revision: ClassVar[int] = 1  # raised when a kind's recipe changes what a fit gives

    parameter_rules: ClassVar[dict[str, Rule]] = {
        "class_weight": instance_of("a dict", dict) | one_of(["balanced"]) | NONE,
        "negative_weights": one_of(["drop", "abs", "error"]),
        "random_state": whole_number(0, 2**32 - 1) | instance_of("a NumPy generator", *_GENERATORS) | NONE,
        "n_jobs": instance_of("a whole number", Integral) | NONE,
    }

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__doc__:
            cls.__doc__ = with_shared_entries(cls.__doc__)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train on rows of two classes.

        Parameters
        ----------
        X : array-like of shape (rows, features)
            The features. They may be NaN, except for `SVMHint` and for an `Ensemble` whose estimator refuses that.
        y : array-like of shape (rows,)
            Each row's label. There must be exactly two different ones. The larger is class 1: the data, or the signal.
        sample_weight : array-like of shape (rows,), optional
            The weight of each row, 1 by default. A row of weight 0 is as good as absent.

        Returns
        -------
        self
            The trained classifier.
        """
        self._train(self._checked_rows(X, y, sample_weight))
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Give the probability of each class.

        Parameters
        ----------
        X : array-like of shape (rows, features)
            The features, in the order in which `fit` was given them.

        Returns
        -------
        numpy.ndarray of shape (rows, 2)
            The probabilities, in the order of `classes_`. The second column is the score.
        """
        probability = self._probability(self._rows_to_score(X))
        return np.column_stack([1 - probability, probability])

    def decision_function(self, X: ArrayLike) -> Floats:
        """Give the log odds of class 1.

        Parameters
        ----------
        X : array-like of shape (rows, features)
            The features, in the order in which `fit` was given them.

        Returns
        -------
        numpy.ndarray of shape (rows,)
            ln(p / (1 − p)), where p is the probability of class 1.
        """
        probabilities = self.predict_proba(X).clip(np.finfo(float).tiny)
        return np.log(probabilities[:, 1]) - np.log(probabilities[:, 0])

    def predict(self, X: ArrayLike) -> Array:
        """Give the more probable class.

        Parameters
        ----------
        X : array-like of shape (rows, features)
            The features, in the order in which `fit` was given them.

        Returns
        -------
        numpy.ndarray of shape (rows,)
            For each row, one of the two labels in `classes_`.
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Give the accuracy, as every classifier of scikit-learn does.

        Parameters
        ----------
        X, y, sample_weight : array-like
            As for `fit`.

        Returns
        -------
        float
            The share of the rows whose class `predict` gives.
        """
        return float(super().score(*visible_rows("the test sample", X, y, sample_weight)))

    def _train(self, checked: CheckedRows) -> None:
        raise NotImplementedError

    def _probability(self, X: Array) -> Floats:
        """Return the probability of class 1 for rows that have already been checked."""
        assert self._flat is not None
        return self._flat.score(X, self.n_jobs)

    def _with_explicit_settings(self) -> Self:
        """Return an unfitted copy whose parameters spell out what a name or an option string stands for."""
        return clone(self)

    def _may_tune_on(self, is_one: Mask, weights: Floats) -> Mask:
        """Return which of the rows that `_checked_rows` gave may be used to choose the classifier's settings."""
        return weights > 0

    def _rows_to_score(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return self._finite_if_needed(validate_data(self, with_nan(X), reset=False, ensure_min_samples=0, **_FLOATS))

    def _finite_if_needed(self, X: Array) -> Array:
        if not get_tags(self).input_tags.allow_nan and not (finite := np.isfinite(X).all(axis=1)).all():
            cause = f"{np.sum(~finite):,} rows have a feature that is NaN or inf, which this classifier cannot take"
            raise HepadError(f"{cause}; drop those rows, or use HGBDT")
        return X

    def _checked_rows(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None) -> CheckedRows:
        """Check the arguments of `fit`, and leave out the rows of weight 0."""
        check_parameters(self)
        X, y, sample_weight = visible_rows("the training sample", X, y, sample_weight)
        features, labels = validate_data(self, X, y, **_FLOATS)
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        if len(self.classes_) > 2:
            raise HepadError(f"Only binary classification is supported. The labels are {listing(self.classes_)}.")
        if len(self.classes_) == 1:
            raise HepadError(f"the labels hold one class only ({self.classes_[0]}); training needs rows of two")
        is_one = labels == self.classes_[1]
        signed = np.ones(len(labels)) if sample_weight is None else np.asarray(sample_weight, np.float64)
        if signed.shape != (rows := len(labels),):
            raise HepadError(f"sample_weight has shape {signed.shape}; give one weight for each of the {rows} rows")
        weights = unsigned_weights(signed, self.negative_weights)
        self.n_negative_weights_ = int(np.count_nonzero(signed < 0))
        if not (used := signed != 0).all():
            features, is_one, signed, weights = features[used], is_one[used], signed[used], weights[used]
        if not (weights[is_one].any() and weights[~is_one].any()):
            raise HepadError("weights of zero or less leave one class or none; training needs rows of two")
        return CheckedRows(self._finite_if_needed(features), is_one, signed, weights)

    def _class_weight(self) -> str | Mapping[Any, float] | None:
        return self.class_weight

    def _class_weighted(self, weights: Floats, is_one: Mask) -> Floats:
        """Return the positive `weights` with `class_weight` applied, and scaled to a mean of 1."""
        weights = weights / weights.max()
        if (class_weight := self._class_weight()) == "balanced":
            weights /= np.where(is_one, weights[is_one].sum(), weights[~is_one].sum())
        elif isinstance(class_weight, Mapping):
            factors = np.array([class_weight.get(label, 1.0) for label in self.classes_], float)
            if not np.all(np.isfinite(factors) & (factors > 0)):
                raise HepadError(f"class_weight must be positive and finite, not {class_weight}")
            weights *= factors[is_one.astype(int)]
        return weights / weights.mean()


class EnsembleClassifier(Classifier):
    """A classifier that trains several members, each with its own seed, and averages their probabilities."""

    members: int

    parameter_rules: ClassVar[dict[str, Rule]] = Classifier.parameter_rules | {"members": whole_number(1)}

    def _training_rows(self, checked: CheckedRows) -> tuple[Array, Mask, Floats]:
        """Return the checked features, whether each row is of class 1, and positive weights with a mean of 1."""
        features, is_one, _, weights = checked
        if not (used := weights > 0).all():
            features, is_one, weights = features[used], is_one[used], weights[used]
        return features, is_one, self._class_weighted(weights, is_one)

    def _train_members(self, train: Callable[[int], Member], member_seeds: Iterable[int]) -> list[Member]:
        """Call `train` with each seed, on threads, and return the trained members in the order of the seeds."""
        members = []
        with threads(min(worker_count(self.n_jobs), self.members)) as mapper:
            for member in mapper(train, member_seeds):
                members.append(member)
                if callback := _on_member.get():
                    callback()
        return members

    def _seeds(self) -> list[int]:
        """Return one seed for what all members share, such as the bins, followed by one seed for each member."""
        return seeds(self.random_state, 1 + self.members)


def check_parameters(classifier: Classifier) -> None:
    """Refuse a classifier that has a parameter of the wrong type or out of its range."""
    owner, rules = type(classifier).__name__, classifier.parameter_rules
    for name, value in classifier.get_params(deep=False).items():
        if name in rules and not rules[name].accepts(value):
            raise BadParameter(f"the '{name}' parameter of {owner} must be {rules[name].description}, not {value!r}")


def tuning_rows(classifier: Classifier, X: Array, y: Array, weights: Floats) -> tuple[Array, Mask, Floats, Mask]:
    """Return the rows on which a classifier's settings are chosen, after the checks that its `fit` makes.

    Returns
    -------
    The features, whether each row is of class 1, its weight in training, and whether tuning may look at it.
    """
    features, is_one, _, unsigned = clone(classifier)._checked_rows(X, y, weights)
    return features, is_one, unsigned, classifier._may_tune_on(is_one, unsigned)


def probability(fitted: Classifier, X: Array) -> Floats:
    """Return each row's probability of class 1, without `predict_proba`'s checks of the array `X`."""
    return fitted._probability(X)


def revision_of(classifier: Any) -> dict[str, int]:
    """Return the revision of the classifier's recipe, which a search records and from which a study takes seeds."""
    kinds = [one for one in (classifier, *classifier.get_params().values()) if isinstance(one, Classifier)]
    newest = max((one._revision for one in kinds), default=1)
    return {"revision": newest} if newest > 1 else {}


def flat_form_of(fitted: Classifier) -> FlatClassifier | None:
    """Return the trained classifier as plain arrays, or None if its kind has no such form."""
    return fitted._flat


def with_explicit_settings(classifier: Classifier) -> Classifier:
    """Return an unfitted copy whose parameters spell out what a name or an option string stands for."""
    return classifier._with_explicit_settings()


def unsigned_weights(weights: Floats, policy: str) -> Floats:
    """Return the weights to train with. Negative ones are set to 0 ("drop"), made positive ("abs") or refused."""
    if not np.isfinite(weights).all():
        raise HepadError(f"the weight of row {np.isfinite(weights).argmin()} is not finite; mend or drop that row")
    if not (negative := np.count_nonzero(weights < 0)):
        return weights
    share = -weights[weights < 0].sum() / np.abs(weights).sum()
    found = f"{negative:,} of {len(weights):,} rows have a negative weight ({share:.1%} of the sum of |weight|)"
    if policy == "error":
        raise HepadError(f"{found}; choose the policy 'drop' or 'abs' for negative weights")
    action = "training uses their absolute values" if policy == "abs" else "training leaves them out"
    warnings.warn(f"{found}; {action}", HepadWarning, stacklevel=4)
    return np.abs(weights) if policy == "abs" else weights.clip(0)


def hold_out(rows: Ints, fraction: float, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Part `rows` at random, keeping their order. The second part is `fraction` of them, rounded down."""
    keys = rng.random(len(rows))
    count = int(fraction * len(rows))
    held = keys < np.partition(keys, count)[count]
    return rows[np.flatnonzero(~held)], rows[np.flatnonzero(held)]


def shares(values: Floats) -> Floats:
    """Return the values as fractions of their sum, which is how scikit-learn gives importances."""
    return values / values.sum() if values.any() else values


def balanced_log_loss(fitted: Classifier, X: Array, is_one: Mask, weights: Floats) -> float:
    """Return the log loss on rows of positive weight, averaged within each class and then over the two classes.

    The log loss of a row is −ln of the probability given to its true class. It is ln 2 for a classifier that knows
    nothing, and smaller for a better one.
    """
    right = fitted.predict_proba(X)[np.arange(len(X)), is_one.astype(int)].clip(1e-15)
    return float(np.mean([np.average(-np.log(right[rows]), weights=weights[rows]) for rows in (is_one, ~is_one)]))
