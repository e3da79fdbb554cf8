"""From masses, or from a histogram, to the spectrum that is fitted. A note or a flag tells of all that is changed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hepad.core.arrays import Array, Floats, Mask
from hepad.core.regions import Window
from hepad.fit.copies import Originals, without_copies
from hepad.fit.density import as_counts
from hepad.fit.ends import dies_out, gaps_in, starts_with_a_pile, without_outliers
from hepad.fit.rounding import Rounding, Smearing
from hepad.fit.scatter import scatter_of
from hepad.fit.spectrum import MassSpectrum
from hepad.fit.thresholds import BIN_WIDTH, LEAST_BINS, LEAST_EVENTS, SIDEBAND
from hepad.fit.weights import smooth_dispersion, smooth_offset
from hepad.io.histogram import Histogram

OUTLIERS = "masses that lie far beyond all others"
_USUAL_BINS, _MOST_BINS = 400, 4000
_SIDEBAND_IN_WIDTHS = 7
_SMEARING_REACH = 4  # in standard deviations


class Binned(NamedTuple):
    """A spectrum, with notes on how it was made. If there is too little to fit, it is None, and a flag says so."""

    spectrum: MassSpectrum | None
    notes: list[str]
    flags: dict[str, str]


def fitted_window(searched: Window, resolution: float | None) -> Window:
    """Return the masses that are fitted: those that are searched, and a sideband on each side."""
    factor = float(np.exp(max(SIDEBAND, _SIDEBAND_IN_WIDTHS * (resolution or 0))))
    return Window(searched.low / factor, searched.high * factor)


def bin_masses(
    mass: Floats, window: Window, resolution: float | None, masks: Sequence[Window] = (), grid: Floats | None = None
) -> Binned:
    """Bin the ascending masses that lie in a window. The bins within the `masks` are not used.

    A part of some events takes their edges as its `grid`, as far as it reaches and as its rounding allows.
    """
    not_positive = int(np.searchsorted(mass, 0, side="right"))
    notes = _left_out(not_positive, "masses of 0 or less")
    mass = mass[not_positive:]
    mass = np.asarray(mass[window.rows(mass)], float)
    if len(mass) < LEAST_EVENTS:
        return _too_little(notes)
    values = mass[np.r_[True, np.diff(mass) > 0]]
    # What is an outlier in a part may be a peak in the whole.
    values = without_outliers(values) if grid is None else values[(values >= grid[0]) & (values <= grid[-1])]
    if len(values) < LEAST_BINS:
        return _too_little(notes)
    outliers = np.sum((mass < values[0]) | (mass > values[-1])) if grid is None else 0
    notes += _left_out(outliers, OUTLIERS)

    rounding = Rounding(values)
    smearing = Smearing(values, rounding)
    # The first and the last mass only mark the ends. Rounded, either may hold just a part of its step.
    first = values[0] * (1 + 1e-12) + rounding.step(values[:1])[0] / 2
    low, high = _widened(np.array([first, values[-1]]), smearing, -_SMEARING_REACH)
    if not low < high:
        return _too_little(notes)
    hidden = []
    for mask in masks:
        limits = _widened(np.clip(mask, low, high), smearing, _SMEARING_REACH)
        if mask.overlaps(Window(low, high)):
            hidden.append(Window(*rounding.snapped(limits.clip(low, high))))
    if grid is None:
        edges = rounding.snapped(_even_edges(low, high, resolution))
        edges = rounding.distinct(_with_edges_at(np.ravel(hidden), edges))
    else:
        edges = rounding.distinct(rounding.snapped(grid[(grid >= low) & (grid <= high)]))
    if len(edges) <= LEAST_BINS:
        return _too_little(notes)

    if dies_out(_counts(mass, edges)):
        edges = np.r_[edges, _empty_tail(edges, window.high) if grid is None else grid[grid > edges[-1]]]

    if smearing.is_needed:
        originals = Originals(_counts(smearing.applied(mass), edges), 1.0)
        share = np.max(smearing.width(edges) / edges)
        notes.append(f"The masses seem to be rounded and then calibrated, so they are smeared by up to {share:.2%}")
    else:
        counts = _counts(mass, edges)
        originals = without_copies(counts, edges, values, rounding)
        notes += _left_out(np.sum(counts - originals.counts), "rows that seem to be copies of others")
    if originals.dispersion > 1:
        notes.append(f"Many rows seem to be copies of others, so each count's variance is × {originals.dispersion:.2g}")

    spectrum = MassSpectrum.of_counts(originals.counts, edges)
    is_used = ~_touches(edges, hidden)
    spectrum = replace(spectrum, dispersion=originals.dispersion * spectrum.dispersion, is_used=is_used)
    return _checked(spectrum, notes + _masked(masks, edges), are_errors_guessed=False)


def bin_histogram(
    histogram: Histogram, window: Window, resolution: float | None, masks: Sequence[Window] = ()
) -> Binned:
    """Take a histogram's bins in a window, and join needlessly fine ones. Any that touch a mask are unused."""
    histogram = as_counts(histogram)
    edges, values, variances = histogram.edges, histogram.values, histogram.variances
    notes = list(histogram.notes)
    is_positive = edges[:-1] > 0
    notes += _left_out(values[histogram.is_used & ~is_positive].sum(), "events in bins that start at 0 or below")
    is_used = histogram.is_used & is_positive
    for bins, reason in _unfit_ends(histogram, is_used):
        is_used[bins] = False
        if _touches(edges, [window])[bins].any():
            notes.append(f"The spectrum leaves out {edges[bins.start]:g} to {edges[bins.stop]:g}, {reason}")
    is_used &= _touches(edges, [window]) & ~_touches(edges, masks)
    if is_used.sum() < LEAST_BINS:
        return _too_little(notes)

    borders = _borders_of_joined_bins(edges, is_used, resolution)
    edges = edges[borders]
    is_used = is_used[borders[:-1]]
    values = np.add.reduceat(values[: borders[-1]], borders[:-1])
    variances = np.add.reduceat(variances[: borders[-1]], borders[:-1])

    offset = smooth_offset(edges, values, variances, is_used)
    counts = np.maximum(values + offset, 0)
    dispersion = np.ones(len(counts))
    are_errors_guessed = False
    if not np.allclose(variances[is_used], values[is_used], rtol=1e-4, atol=0):
        dispersion = smooth_dispersion(counts, variances, is_used)
        notes.append("The bins have errors of their own, which are taken for those of scaled counts")
    elif not np.allclose(counts[is_used], counts[is_used].round(), rtol=0, atol=1e-3):
        are_errors_guessed = True
        notes.append("The bins are no whole numbers, but have no errors; they are taken for counts")
    if offset.any():
        notes.append("Some bins are negative, so a smooth curve is added in place of the subtracted background")
    spectrum = MassSpectrum(edges, counts, dispersion, is_used, offset)
    return _checked(spectrum, notes + _masked(masks, edges), are_errors_guessed=are_errors_guessed)


def _unfit_ends(histogram: Histogram, is_used: Mask) -> list[tuple[slice, str]]:
    """Return the runs of bins at a histogram's ends that do not belong to its spectrum, each with the reason."""
    used = np.flatnonzero(is_used)
    filled = np.flatnonzero(is_used & (histogram.values != 0))
    if len(filled) == 0:
        return []
    counts = np.abs(histogram.values)
    dispersion = smooth_dispersion(counts, histogram.variances, is_used)
    centres = (histogram.edges[1:] + histogram.edges[:-1]) / 2
    widths = np.diff(histogram.edges)

    unfit = []
    for name, inwards in (("underflow", used), ("overflow", used[::-1])):
        if starts_with_a_pile(centres[inwards], widths[inwards], counts[inwards], dispersion[inwards]):
            unfit.append((slice(inwards[0], inwards[0] + 1), f"since that bin seems to hold the {name}"))
            filled = filled[filled != inwards[0]]
    if len(filled) == 0:
        return unfit

    # A cut may lie anywhere within the outermost bin that is filled, so that bin goes with the empty ones.
    first, last = filled[0], filled[-1]
    if not counts[used[used < first]].all():
        unfit.append((slice(used[0], first + 1), "up to and with the first bin that is filled"))
    events = (counts / dispersion)[used[(used >= first) & (used <= last)]]
    if not counts[used[used > last]].all() and not dies_out(events):
        unfit.append((slice(last, used[-1] + 1), "since the counts end there as at a cut"))
    return unfit


def _even_edges(low: float, high: float, resolution: float | None, least: int = _USUAL_BINS) -> Floats:
    """Return the edges of bins whose widths are all the same share of their mass."""
    width = BIN_WIDTH if resolution is None else min(BIN_WIDTH, resolution / 1.5)
    bins = int(np.clip(np.log(high / low) / width, least, _MOST_BINS))
    return np.geomspace(low, high, bins + 1)


def _empty_tail(edges: Floats, highest: float) -> Floats:
    """Return further edges beyond the last event. That none lies there tells where a peak in the tail ends."""
    bins = len(edges) // 8
    step = np.log(edges[-1] / edges[0]) / (len(edges) - 1)
    further = edges[-1] * np.exp(step * np.arange(1, bins + 1))
    return further[further < highest]


def _with_edges_at(masses: Floats, edges: Floats) -> Floats:
    """Put edges at these masses, each in place of the nearest one, so that no sliver of a bin is left."""
    is_kept = np.ones(len(edges), bool)
    for mass in masses:
        is_kept[np.abs(edges - mass).argmin()] = False
    return np.r_[edges[is_kept], masses]


def _borders_of_joined_bins(edges: Floats, is_used: Mask, resolution: float | None) -> Array:
    """Return the indices of the edges that stay. A bin that is used is never joined with one that is not."""
    changes = np.flatnonzero(np.diff(np.r_[False, is_used, False]))
    wanted = _even_edges(edges[changes[0]], edges[changes[-1]], resolution, least=_MOST_BINS)
    return np.union1d(np.searchsorted(edges, wanted[1:-1]), changes)


def _widened(limits: Floats, smearing: Smearing, widths: float) -> Floats:
    """Move two limits apart by so many widths of the smearing, which carries events across them."""
    return limits + np.array([-widths, widths]) * smearing.width(limits)


def _counts(ascending_mass: Floats, edges: Floats) -> Floats:
    return np.diff(np.searchsorted(ascending_mass, edges)).astype(float)


def _touches(edges: Floats, windows: Sequence[Window]) -> Mask:
    """Mark the bins that reach into any of the windows, by more than a rounding error."""
    slack = 1e-4 * np.diff(edges)
    touches = np.zeros(len(slack), bool)
    for window in windows:
        touches |= (edges[1:] - slack > window.low) & (edges[:-1] + slack < window.high)
    return touches


def _checked(spectrum: MassSpectrum, notes: list[str], *, are_errors_guessed: bool) -> Binned:
    """Cut unused bins off the ends, and enlarge the errors if the bins scatter more than they allow."""
    used = np.flatnonzero(spectrum.is_used)
    events = np.sum(spectrum.counts[used] / spectrum.dispersion[used])
    if len(used) < LEAST_BINS or events < LEAST_EVENTS:
        return _too_little(notes)
    kept = slice(used[0], used[-1] + 1)
    spectrum = spectrum.between(kept)
    for gap in gaps_in(spectrum):
        low, high = spectrum.edges[[gap.start, gap.stop]]
        notes.append(f"The spectrum leaves out {low:.5g} to {high:.5g}, since it has no events there, as after a veto")
        spectrum.is_used[gap] = False

    scatter = scatter_of(spectrum)
    if not (scatter.contradicts_errors or (are_errors_guessed and scatter.ratio > 1)):
        return Binned(spectrum, notes, {})
    cause = f"the spectrum's bins scatter with {scatter.ratio:.3g} times the variance that their errors give"
    flag = f"{cause}, so the errors are enlarged; look for copied rows or weights"
    enlarged = replace(spectrum, dispersion=scatter.safe_ratio * spectrum.dispersion)
    return Binned(enlarged, notes, {"overdispersed": flag})


def _too_little(notes: list[str]) -> Binned:
    needs = f"{LEAST_EVENTS} events and {LEAST_BINS + 2} different masses above 0 in or near the range"
    return Binned(None, notes, {"no_spectrum": f"the spectrum was not searched, since that needs {needs}"})


def _left_out(count: float | np.number, what: str) -> list[str]:
    return [f"The spectrum leaves out {what}: {count:,.0f}"] if count > 0 else []


def _masked(masks: Sequence[Window], edges: Floats) -> list[str]:
    """Name every mask. One that misses the spectrum may be in another unit."""
    notes = []
    for mask in masks:
        if mask.low <= edges[-1] and mask.high >= edges[0]:
            notes.append(f"The spectrum leaves out the masked masses from {mask}")
        else:
            notes.append(f"The mask from {mask} lies outside the fitted masses, {edges[0]:g} to {edges[-1]:g}")
    return notes
