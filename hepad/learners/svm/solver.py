"""The dual problem of a weighted SVM, solved on working sets that fit in the cache.

The unknowns are the signed coefficients c = y·α. They sum to 0, and each lies between 0 and y·C·weight. The gradient is
y − K·c. Within a working set, pairs are chosen and optimised as in LIBSVM (Fan, Chen and Lin, JMLR 6 (2005) 1889), and
the stopping rule is LIBSVM's too. Memory grows with the rows, not with their square.
"""

from typing import NamedTuple

import numpy as np

from hepad.core.arrays import Floats, Ints, Mask
from hepad.core.jit import float_bits, helper, kernel
from hepad.learners.svm.gaussian import add_kernel_sums, kernel_matrix

TOLERANCE = 1e-3

_WORKING_ROWS = 512
_INDEX_MASK = _WORKING_ROWS - 1
_MAX_PASSES = 500  # over all rows, by working sets


class Solution(NamedTuple):
    """The solved problem at one C and γ. Rows whose coefficient is not 0 are the support vectors."""

    C: float
    coefficients: Floats
    sums: Floats  # K·c, for the training rows and then the passengers
    intercept: float
    converged: bool

    @property
    def decisions(self) -> Floats:
        return self.sums + self.intercept


class Problem:
    """The training rows of an SVM, whose weights must be positive.

    `passengers` are further rows that do not train, but whose decision values are computed along the way.
    """

    def __init__(self, X: Floats, is_signal: Mask, weights: Floats, passengers: Floats | None = None) -> None:
        self.X, self._signs = X, np.where(is_signal, 1.0, -1.0)
        self._bounds = np.where(is_signal, 0, -weights), np.where(is_signal, weights, 0)
        self._columns = np.array((X if passengers is None else np.r_[X, passengers]).T, order="C")

    def solve(self, C: float, gamma: float, start: Solution | None = None, tolerance: float = TOLERANCE) -> Solution:
        """Train the SVM at this C and γ.

        `start` may be a solution at the same γ. Scaled to this C it is nearly right, and it costs no values of the
        kernel.
        """
        low, high = (C * bound for bound in self._bounds)
        coefficients, sums = np.zeros(len(self.X)), np.zeros(self._columns.shape[1])
        if start is not None:
            at_low, at_high = (start.coefficients == start.C * bound for bound in self._bounds)
            coefficients = np.select(
                [at_low, at_high], [low, high], (start.coefficients * (C / start.C)).clip(low, high)
            )
            sums = start.sums * (C / start.C)
        recent = np.empty(0, np.int64)
        for _ in range(_MAX_PASSES * (1 + len(self.X) // _WORKING_ROWS)):
            gradient = self._signs - sums[: len(self.X)]
            can_rise = np.where(coefficients < high, gradient, -np.inf)
            can_fall = np.where(coefficients > low, gradient, np.inf)
            if converged := (gap := can_rise.max() - can_fall.min()) < tolerance:
                break
            rows = _working_set(can_rise, can_fall, recent)
            improved, aim = coefficients[rows], max(tolerance / 2, gap / 10)
            _optimise(kernel_matrix(self.X[rows], gamma), improved, gradient[rows], low[rows], high[rows], aim)
            changed = improved != coefficients[rows]
            add_kernel_sums(self._columns, self.X[rows[changed]], (improved - coefficients[rows])[changed], gamma, sums)
            coefficients[rows] = improved
            recent = rows[(improved > low[rows]) & (improved < high[rows])]
        return Solution(C, coefficients, sums, _intercept(coefficients, gradient, low, high), bool(converged))


def _intercept(coefficients: Floats, gradient: Floats, low: Floats, high: Floats) -> float:
    """Return the constant of the decision value, from the free rows: those whose coefficient is at neither bound.

    Without any, as at small C, a whole interval is right. Its middle is taken, so that rounding does not pick an end.
    """
    margin = 1e-9 * (high - low)
    can_rise, can_fall = coefficients < high - margin, coefficients > low + margin
    if (free := can_rise & can_fall).any():
        return float(gradient[free].mean())
    ends = [end(gradient[rows]) for end, rows in ((np.max, can_rise), (np.min, can_fall)) if rows.any()]
    return float(np.mean(ends))


def _working_set(can_rise: Floats, can_fall: Floats, recent: Ints) -> Ints:
    """Return the rows to optimise next: those whose coefficients would gain most by rising or by falling.

    The `recent` free rows of the last set are kept too, which stops successive sets from undoing each other's work.
    """
    if len(can_rise) <= _WORKING_ROWS:
        return np.arange(len(can_rise))
    if len(recent) > _WORKING_ROWS // 2:
        recent = recent[np.linspace(0, len(recent) - 1, _WORKING_ROWS // 2).astype(int)]
    count = (_WORKING_ROWS - len(recent)) // 2
    chosen = (np.argpartition(values, count)[:count] for values in (-can_rise, can_fall))
    return np.unique(np.concatenate([recent, *chosen]))


@helper(inline=True)
def _keyed(value: float, index: int) -> int:
    """Pack a value of at least 0 and its index into one integer, which is largest for the largest value.

    A maximum over integers vectorises, and a search for the index of the largest float does not.
    """
    return (float_bits(value) & ~_INDEX_MASK) | index


@kernel()
def _optimise(K: Floats, c: Floats, gradient: Floats, low: Floats, high: Floats, tolerance: float) -> None:
    """Improve the coefficients `c` of a working set in place, two at a time, until no pair gains over `tolerance`."""
    floor = 0.0
    for k in range(len(c)):
        floor = min(floor, gradient[k] - 1.0)
    for _ in range(20 * _WORKING_ROWS):
        best = 0
        for k in range(len(c)):
            best = max(best, _keyed(gradient[k] - floor if c[k] < high[k] else 0.0, k))
        i = best & _INDEX_MASK
        row_i, top, best, gap = K[i], gradient[i], 0, 0
        for k in range(len(c)):
            slope = top - gradient[k] if (c[k] > low[k]) & (gradient[k] < top) else 0.0
            gap = max(gap, float_bits(slope))
            best = max(best, _keyed(slope * slope / (2.0 + 1e-10 - 2.0 * row_i[k]), k))
        if gap < float_bits(tolerance) or c[i] >= high[i]:
            return
        j = best & _INDEX_MASK
        row_j, room_i, room_j = K[j], high[i] - c[i], c[j] - low[j]
        step = min((top - gradient[j]) / (2.0 + 1e-10 - 2.0 * row_i[j]), room_i, room_j)
        c[i] = high[i] if step == room_i else c[i] + step
        c[j] = low[j] if step == room_j else c[j] - step
        for k in range(len(c)):
            gradient[k] -= step * (row_i[k] - row_j[k])
