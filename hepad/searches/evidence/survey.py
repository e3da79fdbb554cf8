"""The search at one site: find the best region, and if the background explains it, absorb that and look again."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from hepad.core.arrays import Array, Floats, Ints, Mask
from hepad.core.events import Events
from hepad.learners.bumps.fine_shapes import FLAT, LEAST_MEMBERSHIP, MISSING, SHAPES, WIDENED, likeness
from hepad.learners.bumps.members import framed
from hepad.learners.trees.binning import bin_columns
from hepad.searches.candidate import Region
from hepad.searches.combined import Weights
from hepad.searches.evidence.cells import Cells
from hepad.searches.evidence.checks import cut_off, doubts, repeated_events
from hepad.searches.evidence.echoes import has_echoes
from hepad.searches.evidence.fit import Peak, fit_peak, limits_of
from hepad.searches.evidence.frames import FIXED, Binning, Frame, explaining_frame, sums_of, without_moving
from hepad.searches.evidence.model import KnownPeak, PeakModel
from hepad.searches.evidence.sampler import Estimate, Walk, estimate
from hepad.searches.evidence.sites import Site
from hepad.templates.drift import Drift

NOTABLE = 3.0
"""The ln E at one site above which an excess is checked. It is less than 2σ in a usual scan."""
ALIKE = 0.3
"""Regions with more `likeness` than this may hold parts of one structure."""
MOVES = "this excess is part of a structure that moves through the features as the mass grows"

_ROUNDS = 5
_MOST_FRAMES = 3
_BEND = 0.3  # the share of a ridge's ln E that its curvature may leave
_REMNANT = 0.03  # an excess with less than this share of a flagged one's ln E may be a part of it, wherever it lies


class Split(NamedTuple):
    """A cut on one feature, and the shapes of a good region on each side of it."""

    feature: int
    cut: float
    below: Ints
    above: Ints


class Sample(NamedTuple):
    """One feature set of the data, with the background's table if there is one."""

    data: Events
    table: Events | None
    drift: Drift
    shares: Floats  # of the features in the prior
    log_share: float  # ln of the sample's own share of it
    sums: Mapping[str, Weights] = {}  # those of its columns that are combinations of features
    split: Split | None = None  # if a union of two regions is sought


class Best(NamedTuple):
    """A site's best region, however weak."""

    log_e: float
    shapes: Ints
    edges: Floats

    def membership(self, X: Array) -> Array:
        """Return the membership of each row of `X` in the region, where it lies at the site's own mass."""
        product = np.ones(len(X))
        for k in np.flatnonzero(self.shapes):
            bins = bin_columns(X[:, k : k + 1], self.edges[k : k + 1])[0, : len(X)]
            product *= SHAPES[self.shapes[k]][np.minimum(bins, MISSING)]
        return product


@dataclass(frozen=True, eq=False)
class Excess:
    """The best region of one round at one site. `log_e` is that of the site alone, before its share of the prior."""

    site: Site
    log_e: float
    shapes: Ints
    peak: Peak
    region: Region
    flags: dict[str, str]
    is_slice: bool  # the peak was fitted in a moving region, which shows only a slice of a signal that stands still
    sums: Mapping[str, Weights]  # the combinations of features that the region uses
    other_region: Region = field(default_factory=dict)  # of a union

    @property
    def features(self) -> set[str]:
        """Those that the region depends on, alone or in a combination."""
        return {feature for name in (*self.region, *self.other_region) for feature in self.sums.get(name, [name])}


class Survey(NamedTuple):
    """What one site gives."""

    log_e: float  # of the last round, or minus infinity if that failed a check too
    excess: Excess | None  # which that round found, if it is worth describing
    set_aside: list[Excess]  # those that failed a check
    moving: set[str]  # the features that needed a moving frame
    ridges: list[Frame]  # the frames with a steady speed that explained an excess of the fixed frame
    best: Best | None = None  # of the last round, if that passed
    doubt: float = -np.inf  # the largest ln E that failed a check or that a ridge explained


def survey(
    sample: Sample,
    site: Site,
    known: Sequence[KnownPeak],
    rng: np.random.Generator,
    *,
    hint: Ints | None = None,
    borrowed: Sequence[Frame] = (),
    described_from: float = NOTABLE,
    is_shown: Callable[[Array], Mask] | None = None,
) -> Survey | None:
    """Search one site, starting from the region `hint` if there is one. A site with too few events has no result.

    The `borrowed` frames are the `ridges` of the sites nearby. `is_shown` tells from their features which rows a
    region may hold.
    """
    if (cells := Cells.of(site, sample.data, sample.table)) is None:
        return None
    model, binning, names = PeakModel(cells, known), Binning(cells, sample.drift), sample.data.names
    fixed: Frame = (FIXED,) * len(names)
    frames = [fixed]
    shown = np.ones(len(cells.cell)) if is_shown is None else is_shown(cells.X).astype(float)
    set_aside, moving = list[Excess](), set[str]()
    explained: list[Estimate] = []  # by a frame with a steady speed
    ridges: list[Frame] = []

    def result(best: Best | None, excess: Excess | None = None) -> Survey:
        doubt = max([-np.inf, *(one.log_e for one in set_aside), *(one.log_e for one in explained)])
        return Survey(best.log_e if best else -np.inf, excess, set_aside, moving, ridges, best, doubt)

    for rounds_left in reversed(range(_ROUNDS)):
        found, flags = _search(model, binning, frames, shown, sample.shares, hint, rng), {}
        best = Best(found.log_e, found.region, binning.edges)
        if found.log_e <= described_from:
            return result(best)
        membership, hint = shown * binning.membership(found.region, frames[-1]), None
        if found.log_e > NOTABLE:
            if (other := explaining_frame(model, binning, found.region, frames[-1], shown, borrowed)) is None:
                flags = doubts(model, sums_of(cells, membership)) or _inherited(found, set_aside)
            elif rounds_left and other not in frames:
                ridges += [other] * (any(other) and frames[-1] == fixed)
                frames = _with_frame(frames, other)
                explained += [found] * any(other)
                moving |= {name for name, motion in zip(names, other, strict=True) if motion != FIXED}
                continue
            else:
                flags = {"moves_with_mass": MOVES}
        shapes = found.region
        if found.log_e > NOTABLE and not flags and any(frames[-1][k] != FIXED for k in np.flatnonzero(shapes)):
            # A moving region also crosses the background's fixed peaks, so the excess must pass without the motion.
            shapes = without_moving(model, binning, shapes, frames[-1], shown)
            flags = doubts(model, sums_of(cells, shown * binning.membership(shapes, fixed)))
        used = np.flatnonzero(found.region)
        described = (found.region, frames[-1]) if flags else (shapes, fixed)
        peak = fit_peak(model, *(shown * binning.membership(*described, shapes=own) for own in (SHAPES, WIDENED)))
        is_slice = bool(flags) and any(frames[-1][k] != FIXED for k in used)
        if (found.log_e > NOTABLE and not flags) and (
            _is_bend(found, explained) or has_echoes(model, binning, found.region, frames[-1], shown, peak)
        ):
            flags = {"moves_with_mass": MOVES}
        if found.log_e > NOTABLE and not flags:
            flags = cut_off(cells, peak)
        if missing := [names[k] for k in used if SHAPES[found.region[k], MISSING]]:
            flags["missing_values"] = f"the excess is among the events whose {missing[0]} is NaN; find out why it is"
        flags |= repeated_events(sample.data.keys[peak.rows], peak.weights)
        limits = {names[k]: limits_of(found.region[k], binning.edges[k]) for k in used}
        region = {name: ends for name, ends in limits.items() if ends != (None, None)}
        sums = {name: weights for name, weights in sample.sums.items() if name in region}
        excess = Excess(site, found.log_e, found.region, peak, region, flags, is_slice, sums)
        if not flags or found.log_e <= NOTABLE:
            return result(best, excess)
        set_aside.append(excess)
        shown = shown * (membership < LEAST_MEMBERSHIP)  # so that this structure cannot hide a peak elsewhere
    return result(None)


def _inherited(found: Estimate, set_aside: list[Excess]) -> dict[str, str]:
    """Return the flags of a structure that was set aside, if this excess may be what is left of it."""
    for earlier in set_aside:
        if likeness(found.region, earlier.shapes) > ALIKE or found.log_e < _REMNANT * earlier.log_e:
            return dict(earlier.flags)
    return {}


def _is_bend(found: Estimate, explained: list[Estimate]) -> bool:
    """Tell whether this may be a ridge that was followed at a steady speed, and that curves out of its region."""
    return any(
        found.log_e < _BEND * ridge.log_e
        and likeness(found.region, ridge.region) > ALIKE
        and ridge.region[found.region != FLAT].all()
        for ridge in explained
    )


def _search(
    model: PeakModel,
    binning: Binning,
    frames: list[Frame],
    shown: Floats,
    shares: Floats,
    hint: Ints | None,
    rng: np.random.Generator,
) -> Estimate:
    cells, bins = model.cells, np.array([binning.bins(frame) for frame in frames])
    whole, kept = Walk(model, framed(bins, cells.cell, shown * cells.weight), shares, rng), cells.thinning()
    if kept.all() or hint is not None:
        return estimate(whole, whole, hint)
    thinned = framed(bins.compress(kept, axis=2), cells.cell[kept], (shown * cells.weight)[kept])
    return estimate(Walk(PeakModel(cells.subset(kept), model.known), thinned, shares, rng), whole)


def _with_frame(frames: list[Frame], new: Frame) -> list[Frame]:
    """Replace the last frame, unless the new one undoes a motion that was needed. Then an excess must show in both."""
    undoes = any(old != FIXED and old != motion for old, motion in zip(frames[-1], new, strict=True))
    return [*frames, new][-_MOST_FRAMES:] if undoes else [*frames[:-1], new]
