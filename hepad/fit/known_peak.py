"""The background under a peak of known mass and shape, as a limit needs it: in cells, with all its freedom."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hepad.core.arrays import Floats, Ints
from hepad.fit import thresholds
from hepad.fit.background import with_line_shape_error
from hepad.fit.breaks import Break
from hepad.fit.cells import Cells
from hepad.fit.model import Fit
from hepad.fit.neighbours import freed
from hepad.fit.peak import Peak
from hepad.fit.scope import Scope
from hepad.fit.terms import Term
from hepad.fit.windows import best_window
from hepad.stats.curves import BackgroundCurves

_LEAST_BACKGROUND = 1e-9  # events in a cell
_LEAST_SHAPE_ERROR = 1.1  # of other peaks, as a factor on a variance; without a smaller one, counts stay whole
_LEAST_EFFECT = 0.02  # of a curve at the width of its constraint, in a cell's standard deviations


class Linearised(NamedTuple):
    """The counts that a fit expects, the derivatives of their logarithm by its parameters, and the names of those."""

    expected: Floats
    curves: BackgroundCurves
    names: list[str]


@dataclass(frozen=True, eq=False)
class Background:
    """The counts in the cells of one or more categories, one after another, and their fitted background.

    Attributes
    ----------
    category, cell
        Each cell's category, and the index of the same masses in category 0, which has all cells of the window.
    low, high
        The masses at which it begins and ends.
    counts, dispersion
        The events in each cell, and their variance over their mean.
    expected
        The background, with any other peaks of the spectrum.
    curves, names
        How the fit may change it, and what each curve is called.
    """

    category: Ints
    cell: Ints
    low: Floats
    high: Floats
    counts: Floats
    dispersion: Floats
    expected: Floats
    curves: BackgroundCurves
    names: list[str]


@dataclass(frozen=True, eq=False)
class KnownPeak:
    """The fit of all events around a peak.

    Attributes
    ----------
    scope, fit
        The spectrum, and the fit of the chosen window. Its first term is the peak.
    background
        The same without the peak, as curves in its logarithm.
    family
        The name of the smooth background's family.
    misfit
        The factor by which the counts' variances were enlarged, because no window fits. It is 1 if one does.
    """

    scope: Scope
    fit: Fit
    background: Background
    family: str
    misfit: float

    @property
    def peak(self) -> Peak:
        return self.fit.peaks[0]

    @property
    def cells(self) -> Cells:
        return self.fit.start.cells


def fit_known_peak(scope: Scope, peak: Peak, found: Sequence[Term]) -> KnownPeak:
    """Choose the window and the background as a search does. `found` holds the spectrum's peaks and breaks."""
    own = [term for term in found if isinstance(term, Peak) and _could_be(term, peak)]
    others = [term for term in found if not any(term is one for one in own)]
    chosen = best_window(scope, replace(peak, events=sum(one.events for one in own)), others)

    model = chosen.fit.model
    neighbours = freed(scope, model.terms[1:], peak)
    neighbours = tuple(scope.freed(term) if isinstance(term, Break) and term.free else term for term in neighbours)
    dispersion = with_line_shape_error(model.cells, neighbours)
    if np.all(dispersion < _LEAST_SHAPE_ERROR * model.cells.dispersion):
        dispersion = model.cells.dispersion
    fit = replace(model, dispersion=dispersion, terms=(model.terms[0], *neighbours)).fit()

    misfit = max(fit.deviance / fit.degrees_of_freedom, 1.0) if fit.p_value < thresholds.LEAST_FIT_P else 1.0
    expected, curves, names = curves_of(fit)
    cells, edges = model.cells, scope.spectrum.edges
    background = Background(
        category=np.zeros(len(expected), np.int64),
        cell=np.arange(len(expected)),
        low=edges[cells.starts],
        high=edges[cells.stops],
        counts=cells.counts,
        dispersion=misfit * dispersion,
        expected=expected,
        curves=curves,
        names=names,
    )
    return KnownPeak(scope, fit, background, chosen.family.name, misfit)


def _could_be(found: Peak, signal: Peak) -> bool:
    """Tell whether a peak of the data may be the signal itself. It must then not be a part of the background."""
    return found.separation(signal) < 1 and found.width < thresholds.WIDTH_RATIO * signal.width


def curves_of(fit: Fit, count: int | None = None) -> Linearised:
    """Return a fit's counts without its first peak, with their freedom.

    The smooth background is linear in its logarithm, so for that the curves are exact. A parameter of a break or of
    another peak is free within its scale. It keeps the first `count` curves, or else all but those that are too
    tightly constrained to matter.
    """
    model = replace(fit.model, terms=fit.model.terms[1:])
    mean, _, slopes = model.predict(model.parameters)
    shapes, expected = slopes / mean, np.maximum(mean, _LEAST_BACKGROUND)
    centres = np.r_[-model.coefficients, np.zeros(len(model.free))]
    names = [f"coefficient {k}" for k in range(len(model.coefficients))]
    for term in model.terms:
        kind = term.kind if isinstance(term, Break) else "peak"
        names += [f"{parameter.name} of the {kind} at {term.mass:.4g}" for parameter in term.free]

    effects = model.scales * np.max(np.abs(shapes) * np.sqrt(expected / model.dispersion + 1), axis=1)
    kept = np.flatnonzero(effects > _LEAST_EFFECT) if count is None else np.arange(count)
    curves = BackgroundCurves(shapes[kept], model.scales[kept], centres[kept])
    return Linearised(expected, curves, [names[k] for k in kept])
