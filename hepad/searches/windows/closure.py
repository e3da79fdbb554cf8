"""The false excess that a template's faults give, measured in other windows than the one under test."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hepad.core.arrays import Floats, Mask
from hepad.core.regions import Window
from hepad.searches.windows.tally import Count
from hepad.stats.significance import asimov_significance

_STANDS_OUT = 3.0
_NOISE = 1.5  # standard deviations


@dataclass(frozen=True)
class Closure:
    """The non-closure for one window: the relative excess of data over template where there should be none.

    Attributes
    ----------
    controls
        The other windows in which it was measured.
    measured, error
        Their pooled excess at each cut, relative to the expected count, and its error. NaN without controls.
    applied
        The part of that excess by which the window's expected counts are raised.
    """

    controls: tuple[Window, ...]
    measured: Floats  # NaN without controls
    error: Floats
    applied: Floats


def closures(windows: Sequence[Window], counts: Sequence[Sequence[Count]]) -> list[Closure]:
    """For each window, from those that do not overlap it, and do not overlap a window that looks like a signal.

    A neighbour of such a signal may have none of those. It takes the other quiet windows, though they overlap it.
    """
    observed, expected, variance, _ = np.array(counts, float).transpose(2, 0, 1)
    apart = np.array([[not one.overlaps(other) for other in windows] for one in windows])

    def measure(controls: Mask) -> Closure:
        own = tuple(window for window, used in zip(windows, controls, strict=True) if used)
        if not own:
            unknown = np.full(observed.shape[1], np.nan)
            return Closure(own, unknown, unknown, np.zeros(len(unknown)))
        measured, error = _pooled(observed[controls], expected[controls], variance[controls])
        return Closure(own, measured, error, _shrunk(measured, error))

    # A signal raises the few windows that hold it. A faulty template raises the windows away from those too.
    z = [local_z(observed[k], expected[k], variance[k], measure(apart[k]).applied).max() for k in range(len(windows))]
    hottest = int(np.argmax(z))
    if z[hottest] < _STANDS_OUT:
        return list(map(measure, apart))
    quiet = _without_tails(apart[hottest], observed, expected, variance)
    others = ~np.eye(len(windows), dtype=bool)
    return [
        measure(own & quiet if (own & quiet).any() else quiet & rest) for own, rest in zip(apart, others, strict=True)
    ]


def _pooled(observed: Floats, expected: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """The windows' common excess. Where they disagree, its error grows by the root of χ² a degree of freedom."""
    ratio = observed.sum(axis=0) / expected.sum(axis=0)
    scale = np.maximum(ratio, 1)
    variances = expected * scale + variance * scale**2
    scatter = np.sum((observed - ratio * expected) ** 2 / variances, axis=0) / max(len(observed) - 1, 1)
    return ratio - 1, np.sqrt(variances.sum(axis=0) * np.maximum(scatter, 1)) / expected.sum(axis=0)


def _without_tails(quiet: Mask, observed: Floats, expected: Floats, variance: Floats) -> Mask:
    """A strong signal's tail reaches past its own windows. Drop, one by one, those that stand out from the rest."""
    quiet = quiet.copy()
    while quiet.sum() > 1:
        n, b, b_variance = (values[quiet].sum(axis=0) - values[quiet] for values in (observed, expected, variance))
        scale = np.maximum(n / b, 1)
        own = expected[quiet] * scale
        relative = np.sqrt(variance[quiet] / expected[quiet] ** 2 + (b + b_variance) / b**2)
        z = asimov_significance(observed[quiet] - own, own, systematic=relative).max(axis=1)
        if z.max() < _STANDS_OUT:
            break
        quiet[np.flatnonzero(quiet)[z.argmax()]] = False
    return quiet


def _shrunk(measured: Floats, error: Floats) -> Floats:
    """From the loosest cut to the tightest, the part of each rise that its statistical error cannot explain.

    A rise shrinks by the factor 1 − (noise/rise)². Otherwise a tight cut's noise would spoil a good template.
    """
    applied, value = np.empty(len(measured)), 0.0
    for k, (excess, noise) in enumerate(zip(measured, _NOISE * error, strict=True)):
        if (rise := excess - value) > noise:
            value += rise - noise**2 / rise
        applied[k] = value
    return applied


def background(expected: Floats, variance: Floats, nonclosure: Floats) -> tuple[Floats, Floats]:
    """The count and its error. As in arXiv:2411.00085, the whole correction is also an uncertainty."""
    corrected = expected * (1 + nonclosure)
    return corrected, corrected * np.sqrt(variance / expected**2 + nonclosure**2)


def local_z(observed: Floats, expected: Floats, variance: Floats, nonclosure: Floats) -> Floats:
    b, error = background(expected, variance, nonclosure)
    return asimov_significance(observed - b, b, systematic=error / b)
