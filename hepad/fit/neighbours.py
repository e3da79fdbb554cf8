"""Which of a spectrum's peaks and breaks take part in the fit of one window, and how free they are in it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hepad.fit import thresholds
from hepad.fit.cells import Cells
from hepad.fit.model import Fit
from hepad.fit.peak import Peak, dip_between
from hepad.fit.scope import Scope
from hepad.fit.terms import Term


def neighbours_in(cells: Cells, terms: Sequence[Term]) -> list[int]:
    """Return the indices of the terms that make a difference in some cells."""
    return [k for k, term in enumerate(terms) if _reaches(term, cells)]


def _reaches(term: Term, cells: Cells) -> bool:
    if isinstance(term, Peak):
        return bool(cells.events_of(term).sum() > 0.01 * cells.dispersion.min())
    # A factor that is a power of the mass is no different from the smooth background.
    curve = term.curve(np.geomspace(cells.mass[0], cells.mass[-1], 9))
    return bool(np.abs(np.diff(curve, 2)).max() > 1e-5)


def updated(terms: Sequence[Term], indices: Sequence[int], fitted: Sequence[Term]) -> list[Term]:
    """Return the terms, with the fitted peaks in place of those at these indices.

    A break stays as it was found, since a window may see too little of it to hold it in place.
    """
    by_index = dict(zip(indices, fitted, strict=True))
    return [term if term.multiplies else by_index.get(k, term) for k, term in enumerate(terms)]


def with_free_sizes(cells: Cells, terms: Sequence[Term]) -> tuple[Term, ...]:
    """Fix the terms' shapes. The sizes of those that lie within some cells are free."""
    return tuple(term.with_free_size() if _is_inside(term, cells) else replace(term, free=()) for term in terms)


def _is_inside(term: Term, cells: Cells) -> bool:
    reach = 10 * term.width if term.multiplies else term.width
    return bool(cells.mass[0] - reach < term.mass < cells.mass[-1] + reach)


def strength(fit: Fit, peak: Peak) -> float:
    """Return about what a peak would gain in −2 ln L if the background were known."""
    return float(fit.start.cells.events_of(peak) ** 2 @ fit.weights)


def without_first_peak(fit: Fit) -> tuple[Term, ...]:
    """Return a fit's other terms. A stronger peak may move and widen to stand in for the first, but no weaker one."""
    own_strength = strength(fit, fit.peaks[0])
    terms = []
    for term in fit.model.terms[1:]:
        if not isinstance(term, Peak):
            terms.append(term)
        elif strength(fit, term) > own_strength:
            terms.append(term.with_fixed_tails())
        else:
            terms.append(replace(term, free=term.free[:1]))
    return tuple(terms)


def overlap(first: Term, second: Term) -> bool:
    """Tell whether two terms are so near that each has a say in the other's shape."""
    return first.separation(second) < thresholds.OVERLAP


def freed(scope: Scope, terms: Sequence[Term], peak: Peak) -> tuple[Term, ...]:
    """Free the shapes of the terms that overlap a peak. One on its flank stays, or it could take the peak over."""
    result = []
    for term in terms:
        is_on_flank = isinstance(term, Peak) and term.height < peak.height and dip_between(term, peak) == 0
        is_free = term.free and overlap(term, peak) and not is_on_flank
        result.append(scope.freed(term) if is_free else term)
    return tuple(result)
