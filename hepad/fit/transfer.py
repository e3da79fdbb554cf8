"""Split a fitted spectrum into categories, which are tied to it by transfer factors.

The first tagged category's background is that of all events times a transfer factor, and each further one's is that of
the category before it times another. The rest is what they leave. A factor is of the smooth family: its level and its
slope are free, and the category's own counts say how much it may bend. So a tight category, whose few events say little
of its shape, has that of its neighbour.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hepad.core.arrays import Floats, Mask
from hepad.fit import thresholds
from hepad.fit.background import Smooth, first_model, stiffened
from hepad.fit.cells import NODES, Cells
from hepad.fit.known_peak import Background, KnownPeak, Linearised, curves_of
from hepad.fit.windows import fit_of_window
from hepad.stats.curves import BackgroundCurves

_BENDS = (3.0, 3.0, 0.3)
"""The sizes of the factors' bends over those of a spectrum, from the loosest category on. A cut on the features bends a
spectrum most where it first bites, and there many events measure that. Tightening it further changes the shape less."""

_FREE_CURVES = 7  # of a factor; a higher degree has bends as narrow as the peak, which its constraint forbids anyway
_LEAST_REST = 0.02  # of all events in a cell


def in_categories(known: KnownPeak, is_split: Mask, tagged_counts: Sequence[Floats]) -> Background:
    """Return the background of the rest, and then that of each tagged category.

    Only the cells that `is_split` marks are divided, and `tagged_counts` has each category's events in those.
    """
    whole = known.background
    factors: list[Linearised] = []
    backgrounds = [whole.expected[is_split]]
    for counts in tagged_counts:
        scale = _BENDS[min(len(factors), len(_BENDS) - 1)]
        factors.append(_transfer_factor(known, is_split, counts, backgrounds[-1], scale))
        backgrounds.append(factors[-1].expected)
    shares = np.array(backgrounds[1:]) / backgrounds[0]
    rest = np.maximum(1 - shares.sum(axis=0), _LEAST_REST)
    cell = np.concatenate([np.arange(len(is_split)), *[np.flatnonzero(is_split)] * len(factors)])
    category = np.repeat(np.arange(len(factors) + 1), [len(is_split)] + [is_split.sum()] * len(factors))
    is_rest = (category == 0) & is_split[cell]

    counts, expected = whole.counts[cell], whole.expected[cell]
    counts[is_rest] = np.maximum(counts[is_rest] - sum(tagged_counts), 0)
    expected[is_rest] *= rest
    shapes, names = [whole.curves.shapes[:, cell]], list(whole.names)
    for k, (_, curves, own_names) in enumerate(factors, start=1):
        counts[category == k] = tagged_counts[k - 1]
        expected[category == k] = backgrounds[k]
        own = np.zeros((len(curves.shapes), len(cell)))
        own[:, category >= k] = np.tile(curves.shapes, len(factors) + 1 - k)
        own[:, is_rest] = -curves.shapes * shares[k - 1 :].sum(axis=0) / rest  # what those gain, the rest loses
        shapes.append(own)
        names += [f"{name} of transfer factor {k}" for name in own_names]

    parts = [whole.curves, *(factor.curves for factor in factors)]
    widths = np.concatenate([part.widths for part in parts])
    centres = np.concatenate([part.centres for part in parts])
    curves = BackgroundCurves(np.concatenate(shapes), widths, centres)
    low, high = whole.low[cell], whole.high[cell]
    return Background(category, cell, low, high, counts, whole.dispersion[cell], expected, curves, names)


def _transfer_factor(known: KnownPeak, is_split: Mask, counts: Floats, looser: Floats, scale: float) -> Linearised:
    """Fit a category's background as the `looser` one times a factor."""
    spectrum, whole = known.scope.spectrum, known.background.expected[is_split]
    cells = _cells_of(known, is_split, counts, looser)
    family = Smooth(spectrum.log_edges[cells.starts[0]], spectrum.log_edges[cells.stops[-1]], spectrum.span, scale)
    # The signal's yield is free while the flexibility is chosen, so that a true signal does not bend the factor.
    peak = stiffened(first_model(cells, family, [replace(known.peak, events=1.0).with_free_size()])).fit().peaks[0]
    fit = fit_of_window(known.scope, first_model(cells, family, [peak]), family)
    expected, curves, names = curves_of(fit, _FREE_CURVES)

    # Another peak of the spectrum has a share of its own in each category.
    for other in known.fit.peaks[1:]:
        shapes = np.vstack([curves.shapes, cells.events_of(other) / whole])
        curves = BackgroundCurves(shapes, np.r_[curves.widths, thresholds.STEP_PRIOR], np.r_[curves.centres, 0])
        names.append(f"peak at {other.mass:.4g}")
    return Linearised(expected, curves, names)


def _cells_of(known: KnownPeak, is_split: Mask, counts: Floats, background: Floats) -> Cells:
    """Return a category's cells, with this background as their exposure."""
    cells, points = known.cells, np.repeat(is_split, NODES)
    exposure = cells.exposure[points] * np.repeat(background / cells.summed(cells.exposure)[is_split], NODES)
    return Cells(
        starts=cells.starts[is_split],
        stops=cells.stops[is_split],
        counts=counts,
        dispersion=known.background.dispersion[is_split],
        mass=cells.mass[points],
        length=cells.length[points],
        exposure=exposure,
    )
