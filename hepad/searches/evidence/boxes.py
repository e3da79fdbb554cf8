"""From a region with soft borders, as the scan finds it, to the plain cuts that are fitted and reported."""

from collections.abc import Sequence

import numpy as np
from scipy.special import logsumexp

from hepad.core.arrays import Floats
from hepad.learners.bumps.fine_shapes import BINS, MISSING, SHAPES, SHELLS
from hepad.searches.evidence.cells import Cells
from hepad.searches.evidence.model import KnownPeak, PeakModel
from hepad.searches.evidence.sites import Site
from hepad.searches.evidence.survey import Sample, Survey
from hepad.searches.selection import Limits, Region, Selection

_LEVELS = (0.05, 0.1, 0.2, 0.35, 0.5, 0.7)  # of a shape's height, at which its feature may be cut


def best_box(sample: Sample, site: Site, found: Survey, known: Sequence[KnownPeak], within: Region) -> Region:
    """Cut all the region's shapes at the level that leaves the clearest peak. The box stays `within` other limits."""
    cells = Cells.of(site, sample.data)
    assert cells is not None
    events = sample.data.between(*site.used)
    boxes = [_narrowed(_box_at(level, found, events.names), within) for level in _LEVELS]
    counts = np.zeros((len(boxes), 1, SHELLS, cells.count))
    for k, box in enumerate(boxes):
        is_inside = Selection((box,), {}).contains(events)
        counts[k, 0, 0] = np.bincount(cells.cell[is_inside], minlength=cells.count)
    log_factors = logsumexp(PeakModel(cells, known).log_factors(counts), axis=1)
    return boxes[int(np.argmax(np.where([bool(box) for box in boxes], log_factors, -np.inf)))]


def _box_at(level: float, found: Survey, names: Sequence[str]) -> Region:
    used = np.flatnonzero(found.shapes).tolist()
    box = {names[k]: _limits_of(found.shapes[k], found.edges[k], level) for k in used}
    return {name: limits for name, limits in box.items() if limits != (None, None)}


def _limits_of(shape: int, edges: Floats, level: float) -> Limits:
    """Return the range of a feature in which a shape is above this share of its height."""
    if SHAPES[shape, MISSING]:
        return np.nan, np.nan
    edges = edges[np.isfinite(edges)]
    heights = SHAPES[shape, : min(len(edges) + 1, BINS)]
    inside = np.flatnonzero(heights >= level * heights.max())
    low = float(edges[inside[0] - 1]) if inside[0] > 0 else None
    high = float(edges[inside[-1]]) if inside[-1] < len(edges) else None
    return low, high


def _narrowed(box: Region, within: Region) -> Region:
    narrowed = dict(box)
    for name, (low, high) in within.items():
        own_low, own_high = box.get(name, (None, None))
        lows = [end for end in (own_low, low) if end is not None]
        highs = [end for end in (own_high, high) if end is not None]
        narrowed[name] = (max(lows, default=None), min(highs, default=None))
    return narrowed
