"""SVM-HINT (arXiv:1601.02809): a support vector machine that tunes itself on the discovery significance."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.linear_model import LogisticRegression

from hepad.classifiers.base import CheckedRows, Classifier
from hepad.classifiers.parameters import (
    NONE,
    NOT_NEGATIVE,
    POSITIVE,
    Rule,
    one_of,
)
from hepad.core.arrays import Array, Floats, Ints, Mask
from hepad.core.errors import HepadError, HepadWarning
from hepad.core.parallel import Mapper, seeds, threads
from hepad.core.provenance import plain
from hepad.learners.svm.machine import Machine
from hepad.learners.svm.search import Point, Search
from hepad.learners.svm.solver import Problem
from hepad.stats.overtraining import compare_scores
from hepad.stats.significance import Cut, CutScan

MAX_ROWS = 200_000

_TRAIN, _TUNE, _TEST = range(3)
_DEAL = np.array([_TRAIN, _TUNE, _TRAIN, _TEST])
_FOLDS = 5
_SEVERAL = Rule("a list of them", lambda value: hasattr(value, "__len__") and not np.isscalar(value))
_GRID_C, _GRID_GAMMA = np.logspace(-3, 2, 6), np.logspace(-1, 2, 7)


@dataclass(frozen=True, repr=False)
class SVMResult:
    """What the search for C and γ found.

    Attributes
    ----------
    C, gamma
        The best pair.
    cut
        The cut that was chosen on the tuning rows, with its yields and Z on the test rows. It is None if no cut on the
        tuning rows leaves 5 signal and 0.5 background events.
    converged
        Whether the solver reached its tolerance at the best pair.
    points
        Every pair that was tried, with its significances.
    scans
        Under "tune" and "test", the thresholds on the probability and the Z that each gives on those rows.
    overtraining
        The scores of the training rows, compared with those of the test rows.
    """

    C: float
    gamma: float
    cut: Cut | None
    converged: bool
    points: tuple[Point, ...]
    scans: dict[str, tuple[Floats, Floats]]  # Z against the cut on the probability, on the tuning and the test rows
    overtraining: dict[str, Any]

    def __repr__(self) -> str:
        return f"SVMResult(C={self.C:.4g}, gamma={self.gamma:.4g}, cut={self.cut})"

    def to_json(self) -> dict[str, Any]:
        points = [point._asdict() | {"merit": point.merit} for point in self.points]
        return plain(vars(self) | {"cut": self.cut and self.cut.to_json(), "points": points})


class SVMHint(Classifier):
    """A weighted support vector machine (SVM), whose C and γ maximise the Asimov significance of its best cut.

    The kernel is the Gaussian exp(−γ·|x − x′|²), and C is the cost of a row on the wrong side of the margin. Class 1 is
    the signal, and weights are expected events. Half of each class trains, a quarter tunes, and a quarter tests; each
    part is scaled up to the whole yield. Features are scaled by their range in the training rows, and must be finite.
    Negative weights keep their sign in the yields.

    Parameters
    ----------
    systematic : float
        The relative uncertainty of the background, which enters the significance.
    search : {"iterative", "grid"}
        "iterative" is the search of the SVM-HINT paper. "grid" tries all pairs of `C` and `gamma`.
    C, gamma : float, list of float or None
        The values to try. Giving either makes the search a grid. A row's cost is C times its weight.
    class_weight : "balanced", dict or None
        "balanced" gives both classes the same sum of weights. A dict gives a factor for each label, and None leaves the
        weights as they are.
    $common_parameters

    Attributes
    ----------
    result_ : SVMResult
        The best `C` and `gamma`, the `cut` with its `threshold`, `s`, `b` and `z`, and all `points` that were tried.
    $common_attributes

    Notes
    -----
    A point (C, γ) has the merit Z·(1 − |Z − Z′|/(Z + Z′)), where Z and Z′ belong to the best cuts on the tuning and the
    training rows. The iterative search tries nine γ in each round, and raises C by √10 for up to 13 rounds, while the
    merit stays above 0.6 of the last round's. It centres γ on the best value twice, and ends with finer steps. Last,
    Platt's probabilities are fitted on five folds. The cut is chosen on the tuning rows, and its s, b and Z are quoted
    from the test rows. The command warns if that b is known to worse than 20%.

    Unlike the authors' program, this balances the two classes' costs, which ranks better when the signal's yield is
    tiny. `class_weight=None` makes them C times the plain weights.

    Each solution starts from the one at the last C, and kernel values are never stored for more than 512 rows. So
    memory is small, but time grows with the square of the rows, and more than 200,000 are refused.

    Examples
    --------
    >>> import hepad, numpy as np
    >>> X = np.random.default_rng(0).normal(size=(1000, 2))
    >>> fitted = hepad.SVMHint(C=10, gamma=1, random_state=0).fit(X, X[:, 0] + X[:, 1] > 0)
    >>> fitted.predict([[1.0, 1.0], [-1.0, -1.0]]).tolist()
    [True, False]
    """

    parameter_rules: ClassVar[dict[str, Rule]] = Classifier.parameter_rules | {
        "systematic": NOT_NEGATIVE,
        "search": one_of(["iterative", "grid"]),
        **dict.fromkeys(("C", "gamma"), POSITIVE | _SEVERAL | NONE),
    }

    def __init__(
        self,
        *,
        systematic: float = 0.25,
        search: str = "iterative",
        C: float | Sequence[float] | None = None,
        gamma: float | Sequence[float] | None = None,
        class_weight: str | Mapping[Any, float] | None = "balanced",
        negative_weights: str = "drop",
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.systematic = systematic
        self.search = search
        self.C = C
        self.gamma = gamma
        self.class_weight = class_weight
        self.negative_weights = negative_weights
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = False
        return tags

    def _train(self, checked: CheckedRows) -> None:
        """Search for C and γ, test the best pair, and turn its decision values into probabilities."""
        features, is_signal, signed, unsigned = checked
        part = self._parts(is_signal, unsigned)
        yields = _scaled_to_the_whole(signed, is_signal, part)
        train, tune = np.flatnonzero((part == _TRAIN) & (unsigned > 0)), np.flatnonzero(part == _TUNE)
        span = np.ptp(features[train].astype(np.float64), axis=0)
        scale = 1 / np.where(span > 1e-300, span, 1)
        boxes = self._class_weighted(unsigned[train], is_signal[train]) * unsigned[train].mean()
        # Rows of negative weight do not train, but count in the training part's yields.
        judged = np.r_[train, np.flatnonzero((part == _TRAIN) & (unsigned == 0)), tune]
        problem = Problem(features[train] * scale, is_signal[train], boxes, features[judged[len(train) :]] * scale)

        def scan(decisions: Floats, rows: Ints, which: int) -> CutScan:
            own = part[rows] == which
            return CutScan(decisions[own], is_signal[rows[own]], yields[rows[own]], self.systematic)

        def judge(decisions: Floats) -> tuple[float, float]:
            on_train, on_tune = (scan(decisions, judged, which).best() for which in (_TRAIN, _TUNE))
            return on_train.z if on_train else 0.0, on_tune.z if on_tune else 0.0

        with threads(self.n_jobs) as mapper:
            self._run(search := Search(problem, judge, mapper), float(boxes.mean()))
            best, solution, support = search.best, search.solution, search.solution.coefficients != 0
            unbiased = _cross_validated(problem.X, is_signal[train], boxes, best, mapper)
        if best.merit == 0 and len(search.points) > 1:
            cause = "no cut leaves 5 signal and 0.5 background events, so C and gamma are arbitrary"
            warnings.warn(f"{cause}; give weights that are expected events", HepadWarning, stacklevel=3)
        if not solution.converged:
            cause = f"the SVM does not converge at C = {best.C:.3g}, so its scores are approximate"
            warnings.warn(f"{cause}; give a smaller C", HepadWarning, stacklevel=3)
        slope, offset = _platt(
            solution.decisions[: len(train)] if unbiased is None else unbiased, is_signal[train], boxes
        )
        self._flat = machine = Machine(
            n_features=len(scale),
            scale=scale,
            support_vectors=problem.X[support],
            coefficients=solution.coefficients[support],
            gamma=best.gamma,
            intercept=solution.intercept,
            slope=slope,
            offset=offset,
        )
        scores, everything = machine.score(features, self.n_jobs), np.arange(len(features))
        on_tune, on_test = (scan(scores, everything, which) for which in (_TUNE, _TEST))
        chosen, compared = on_tune.best(), part != _TUNE
        self.result_ = SVMResult(
            C=best.C,
            gamma=best.gamma,
            cut=chosen and on_test.at(chosen.threshold),
            converged=solution.converged,
            points=tuple(search.points),
            scans={"tune": on_tune.points(), "test": on_test.points()},
            overtraining=compare_scores(
                scores[compared], is_signal[compared], part[compared] == _TRAIN, signed[compared]
            ),
        )

    def _parts(self, is_signal: Mask, weights: Floats) -> Array:
        """Return each row's part: training, tuning or test. Too many rows are refused."""
        if len(weights) > MAX_ROWS:
            cause = f"{len(weights):,} rows are more than an SVM's limit of {MAX_ROWS:,}"
            raise HepadError(f"{cause}; train on a subsample with its weights scaled up, or use HGBDT")
        return _deal(is_signal, weights > 0, np.random.default_rng(seeds(self.random_state, 1)))

    def _may_tune_on(self, is_one: Mask, weights: Floats) -> Mask:
        return (self._parts(is_one, weights) != _TEST) & (weights > 0)

    def _run(self, search: Search, mean_weight: float) -> None:
        """Run the iterative search, or the grid if that was asked for or values of C or γ were given."""
        if self.search == "iterative" and self.C is None and self.gamma is None:
            search.iterate(mean_weight)
            return
        Cs = np.unique(np.asarray(_GRID_C / mean_weight if self.C is None else self.C, float))
        gammas = np.unique(np.asarray(_GRID_GAMMA if self.gamma is None else self.gamma, float))
        if not all(len(values) and np.all(np.isfinite(values) & (values > 0)) for values in (Cs, gammas)):
            raise HepadError(f"C and gamma must be positive numbers, not {self.C} and {self.gamma}")
        search.grid(Cs.tolist(), gammas.tolist())


def _deal(is_signal: Mask, can_train: Mask, rng: np.random.Generator) -> Array:
    """Return each row's part. Rows are dealt like cards, so each class and each sign of weight is shared evenly."""
    part = np.empty(len(is_signal), np.int8)
    for group in range(4):
        rows = rng.permutation(np.flatnonzero(2 * is_signal + can_train == group))
        part[rows] = np.resize(_DEAL, len(rows))
    return part


def _scaled_to_the_whole(weights: Floats, is_signal: Mask, part: Array) -> Floats:
    """Return weights that are scaled so that, in each part, each class sums to its yield over all parts."""
    group = 2 * part + is_signal
    sums = np.bincount(group, weights, minlength=6).reshape(3, 2)
    return weights * np.divide(sums.sum(axis=0), sums, out=np.zeros((3, 2)), where=sums > 0).ravel()[group]


def _cross_validated(X: Floats, is_signal: Mask, boxes: Floats, point: Point, mapper: Mapper) -> Floats | None:
    """Return each row's decision value from a machine that did not train on it, or None if there are too few rows."""
    if min(is_signal.sum(), (~is_signal).sum()) < _FOLDS:
        return None
    fold = np.where(is_signal, is_signal.cumsum(), (~is_signal).cumsum()) % _FOLDS

    def held_out(k: int) -> Floats:
        # Each class keeps its whole sum of box constraints. Otherwise the decision values would have another scale than
        # the final machine's, and at small C another intercept in each fold.
        rest, own = fold != k, _scaled_to_the_whole(boxes, is_signal, (fold == k).astype(np.int8))
        problem = Problem(X[rest], is_signal[rest], own[rest], X[~rest])
        return problem.solve(point.C, point.gamma).decisions[rest.sum() :]

    decisions = np.empty(len(X))
    for k, values in enumerate(mapper(held_out, range(_FOLDS))):
        decisions[fold == k] = values
    return decisions


def _platt(decisions: Floats, is_signal: Mask, weights: Floats) -> tuple[float, float]:
    """Return the slope and the offset of the logistic function that turns decision values into probabilities.

    This is Platt's method, with his targets that stay a little off 0 and 1. The slope is kept positive, so that the
    probabilities rank rows as the decision values do.
    """
    targets = np.where(is_signal, 1 - 1 / (is_signal.sum() + 2), 1 / ((~is_signal).sum() + 2))
    centre, width = decisions.mean(), decisions.std() or 1.0
    inputs, shares = np.tile((decisions - centre) / width, 2)[:, None], np.r_[1 - targets, targets]
    # Large weights make the penalty negligible. Its own argument has different names in scikit-learn's versions.
    heavy = 1e6 * shares * np.tile(weights / weights.mean(), 2)
    fit = LogisticRegression(tol=1e-8, max_iter=1000).fit(inputs, np.repeat([0, 1], len(decisions)), heavy)
    slope = max(fit.coef_.item(), 1e-3) / width
    return float(slope), float(fit.intercept_.item() - slope * centre)
