"""The scan of one site: its evidence, and its best region."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hepad.core.arrays import Array, Floats, Ints, Mask
from hepad.core.events import Events
from hepad.learners.bumps.fine_shapes import SHAPES, levels
from hepad.learners.bumps.members import binned, framed
from hepad.learners.trees.binning import edges_at
from hepad.searches.combined import Weights
from hepad.searches.evidence.cells import Cells
from hepad.searches.evidence.model import KnownPeak, PeakModel
from hepad.searches.evidence.sampler import Walk, estimate
from hepad.searches.evidence.sites import Site
from hepad.templates.drift import Drift

_EDGES_FROM = 4.0  # the rows within this many units of the site set the bins' edges
_MOST_EDGE_ROWS = 50_000


class Split(NamedTuple):
    """A cut on one feature, and the shapes of a good region on each side of it."""

    feature: int
    cut: float
    below: Ints
    above: Ints


class Sample(NamedTuple):
    """One feature set of the data."""

    data: Events
    drift: Drift
    shares: Floats  # of the features in the prior
    log_share: float  # ln of the sample's own share of it
    sums: Mapping[str, Weights] = {}  # those of its columns that are combinations of features
    split: Split | None = None  # if a union of two regions is sought

    @property
    def is_plain(self) -> bool:
        """Whether single boxes are sought, along the features themselves."""
        return not self.sums and self.split is None


class Survey(NamedTuple):
    """A site's ln E, before its share of the prior, and its best region as a shape over the bins of each feature."""

    log_e: float
    shapes: Ints
    edges: Floats

    def membership(self, X: Array) -> Array:
        """Return the membership of each row of `X` in the region."""
        product = np.ones(len(X))
        for k in np.flatnonzero(self.shapes):
            product *= SHAPES[self.shapes[k]][binned(X[:, k : k + 1], self.edges[k : k + 1])[0]]
        return product


def survey(
    sample: Sample,
    site: Site,
    rng: np.random.Generator,
    *,
    known: Sequence[KnownPeak] = (),
    is_shown: Mask | None = None,
    followed: Collection[str] = (),
    hint: Ints | None = None,
) -> Survey | None:
    """Scan one site. A site with too few events has no result.

    Parameters
    ----------
    sample, site, rng
        The data, the place, and the source of random numbers.
    known
        The peaks that belong to the background.
    is_shown
        Which of the rows that the site uses a region may hold. By default it is all.
    followed
        The features in which the background may move with the mass. An excess then counts only as far as it also shows
        where these are measured from their own quantiles at each mass.
    hint
        The shapes of a region that is known to be good. It saves the search.
    """
    cells = Cells.of(site, sample.data)
    if cells is None:
        return None
    X = sample.data.between(*site.used).X
    near = np.flatnonzero(np.abs(cells.distance) < _EDGES_FROM)
    edges = edges_at(X[near[:: 1 + len(near) // _MOST_EDGE_ROWS]], levels(), np.random.default_rng(0))

    frames = [binned(X, edges)]
    if moving := [k for k, name in enumerate(sample.data.names) if name in followed]:
        moved = np.array([sample.drift.moved(k, X[:, k], cells.position, site.position) for k in moving])
        frames.append(frames[0].copy())
        frames[1][moving] = binned(moved.T, edges[moving])
    bins = np.array(frames)
    if is_shown is None:
        is_shown = np.ones(len(X), bool)

    whole = Walk(PeakModel(cells, known), framed(bins, cells.cell, is_shown), sample.shares, rng)
    quick, kept = whole, cells.thinning()
    if hint is None and not kept.all():
        thinned = framed(bins.compress(kept, axis=2), cells.cell[kept], is_shown[kept])
        quick = Walk(PeakModel(cells.subset(kept), known), thinned, sample.shares, rng)
    log_e, shapes = estimate(quick, whole, hint)
    return Survey(log_e, shapes, edges)
