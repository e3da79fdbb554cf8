"""Gibbs steps towards a region whose masses peak: each draws one feature's shape anew, given the others.

They rest on a quick estimate of the likelihood ratio, which only steers the search and is never reported. An excess
counts only as far as every frame shows it.
"""

from typing import NamedTuple

import numpy as np

from hepad.core.arrays import Array, Floats, Ints
from hepad.core.jit import REORDER, helper, kernel
from hepad.learners.bumps.fine_shapes import BINS, FLAT, SHAPES
from hepad.learners.bumps.members import Framed, Members, collect, members_for, narrow
from hepad.learners.trees.simd import add_four

_BY_BIN = np.ascontiguousarray(SHAPES.T, np.float32)
_PSEUDO_COUNT = np.float32(0.7)  # keeps the estimate finite where no background is seen


class Filter(NamedTuple):
    """How the rows of a region give a quick estimate of its peak."""

    terms: Array  # by cell: what a row adds to the count in the peak, to the background under it, and to their variance
    noise: float  # the variance of that background estimate over that of the count
    bias: float  # the square of the relative error that a smooth drift gives the estimate


class Rules(NamedTuple):
    """What the steps prefer."""

    log_prior: Floats  # by feature and shape
    sharpness: float  # the power of the likelihood ratio
    broad_penalty: float  # times the root of a region's background; a broad region is slow to work with
    most_unused: int  # of the features that a sweep tries to add


class Scratch(NamedTuple):
    """The working space of one thread."""

    members: Members
    terms: Array  # by frame and listed row
    histogram: Array
    sums: Array
    energy: Array


def scratch_for(data: Framed) -> Scratch:
    """Return working space for these rows."""
    sizes = [(len(data.bins), len(data.cell), 4), (2, BINS + 1, 4), (3, len(SHAPES)), (len(SHAPES),)]
    return Scratch(members_for(data), *(np.zeros(size, np.float32) for size in sizes))


@helper(fastmath=REORDER)
def _weigh(data: Framed, frame: int, peak: Filter, scratch: Scratch) -> None:
    """Work out the terms of each listed row, once for all the features that will be tried on the list."""
    rows, membership, terms = scratch.members.rows[frame], scratch.members.membership[frame], scratch.terms[frame]
    for k in range(np.uint64(scratch.members.listed[frame])):
        g, cell = membership[k], data.cell[rows[k]]
        terms[k, 0], terms[k, 1] = peak.terms[cell, 0] * g, peak.terms[cell, 1] * g
        terms[k, 2] = peak.terms[cell, 2] * g * g


@helper(fastmath=REORDER)
def _sum_by_shape(data: Framed, frame: int, feature: int, scratch: Scratch) -> None:
    """Sum the listed rows' terms, for each shape that this feature could take."""
    histogram, column = scratch.histogram, data.bins[frame, feature]
    rows, terms = scratch.members.rows[frame], scratch.terms[frame]
    histogram[:] = 0
    for k in range(np.uint64(scratch.members.listed[frame])):
        add_four(histogram[k & np.uint64(1), column[rows[k]]], terms[k])  # two copies, so no sum waits for the last
    count, background, variance = scratch.sums[0], scratch.sums[1], scratch.sums[2]
    scratch.sums[:] = 0
    for k in range(BINS + 1):
        add_four(histogram[0, k], histogram[1, k])
        (a, b, c, _), factors = histogram[0, k], _BY_BIN[k]
        if c > 0:
            for shape in range(len(factors)):
                count[shape] += a * factors[shape]
                background[shape] += b * factors[shape]
                variance[shape] += c * factors[shape] * factors[shape]


@helper(fastmath=REORDER)
def _rate_shapes(data: Framed, feature: int, peak: Filter, broad_penalty: float, scratch: Scratch) -> None:
    """Estimate ln of the likelihood ratio for each shape of this feature, in the frame where it is least.

    It is that of a count against a background measured elsewhere (Li and Ma, ApJ 272, 317), in effective events.
    """
    scratch.energy[:] = np.inf
    noise, bias = np.float32(peak.noise), np.float32(peak.bias)
    for frame in range(len(data.bins)):
        _sum_by_shape(data, frame, feature, scratch)
        count, background, variance = scratch.sums[0], scratch.sums[1], scratch.sums[2]
        for shape in range(len(count)):
            under = max(background[shape], np.float32(0))
            to_events = (abs(count[shape]) + under) / (variance[shape] + np.float32(1e-30))
            n, b = to_events * count[shape], to_events * under + _PSEUDO_COUNT
            energy = -np.float32(broad_penalty) * np.sqrt(b)
            if n > b:
                tau = np.float32(1) / (noise + bias * b)
                fitted = (n + tau * b) / (np.float32(1) + tau)
                energy += n * np.log(n / fitted) + tau * b * np.log(b / fitted)
            scratch.energy[shape] = min(scratch.energy[shape], energy)


@helper(fastmath=REORDER)
def _chances(log_prior: Floats, sharpness: float, energy: Array, chance: Array) -> None:
    top = -np.inf
    for shape in range(len(chance)):
        chance[shape] = sharpness * energy[shape] + log_prior[shape]
        top = max(top, chance[shape])
    total = 0.0
    for shape in range(len(chance)):
        chance[shape] = np.exp(chance[shape] - top) if chance[shape] > top - 20 else 0
        total += chance[shape]
    for shape in range(len(chance)):
        chance[shape] /= total


@helper()
def _drawn(chance: Array, uniform: float) -> int:
    likeliest = 0
    for shape in range(len(chance)):
        uniform -= chance[shape]
        if uniform < 0:
            return shape
        likeliest = shape if chance[shape] > chance[likeliest] else likeliest
    return likeliest


@kernel()
def sweep(
    data: Framed,
    peak: Filter,
    rules: Rules,
    regions: Ints,
    orders: Ints,
    uniforms: Floats,
    scratch: Scratch,
    chances: Array,
    energies: Floats,
) -> None:
    """Draw each region's shapes anew, in its order of `orders`: first some unused features, then all used ones.

    `chances` gets the distribution that each shape was drawn from, and `energies` each region's last estimate. A
    uniform below 0 leaves the shape as it is.
    """
    for k in range(len(regions)):
        region = regions[k]
        for used in range(2):
            left, is_listed = len(region) if used else rules.most_unused, False
            for feature in orders[k]:
                if left and (region[feature] != FLAT) == used:
                    if used or not is_listed:
                        for frame in range(len(data.bins)):
                            collect(data, frame, region, feature, scratch.members)
                            _weigh(data, frame, peak, scratch)
                    _rate_shapes(data, feature, peak, rules.broad_penalty, scratch)
                    _chances(rules.log_prior[feature], rules.sharpness, scratch.energy, chances[k, feature])
                    if uniforms[k, used, feature] >= 0:
                        region[feature] = _drawn(chances[k, feature], uniforms[k, used, feature])
                    energies[k], left, is_listed = scratch.energy[region[feature]], left - 1, True
                    if not used and region[feature] != FLAT:
                        for frame in range(len(data.bins)):
                            narrow(data, frame, feature, region[feature], scratch.members)
                            _weigh(data, frame, peak, scratch)
