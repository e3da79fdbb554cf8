"""Gibbs steps towards a region whose masses peak: each draws one feature's shape anew, given the others.

They rest on a quick estimate of the likelihood ratio, which only steers the search and is never reported. An excess
counts only as far as every frame shows it.
"""

from typing import NamedTuple

import numpy as np

from hepad.core.arrays import Array, Floats, Ints
from hepad.core.elementary import exp, log
from hepad.core.jit import REORDER, float_bits, helper, kernel
from hepad.learners.bumps.fine_shapes import BINS, FLAT, SHAPES
from hepad.learners.bumps.members import Framed, Members, collect, members_for
from hepad.learners.bumps.simd import add_four, weigh_four

_BY_BIN = np.ascontiguousarray(SHAPES.T, np.float32)
_PSEUDO_COUNT = np.float32(0.7)  # keeps the estimate finite where no background is seen
_BIN_SLOTS = BINS + 1
_REMEMBERED = 1 << 12
_WORTH_REMEMBERING = 500  # rows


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


class Memory(NamedTuple):
    """The estimates for the shapes of one feature, given the others. Walkers meet, and then need the same ones again.

    A question's key is the sum of random codes: one for each of the other features' shapes, and one for the feature.
    """

    codes: Ints  # by feature and shape, and last for the feature itself
    keys: Ints  # of the estimates that are kept. The key's last bits say where.
    energy: Array


class Scratch(NamedTuple):
    """The working space of one thread."""

    members: Members
    terms: Array  # by frame and listed row
    histogram: Array
    sums: Array
    energy: Array
    chance: Array


def scratch_for(data: Framed) -> Scratch:
    """Return working space for these rows."""
    sizes = [(len(data.bins), len(data.cell), 4), (2 * _BIN_SLOTS, 4), (3, len(SHAPES)), len(SHAPES), len(SHAPES)]
    return Scratch(members_for(data), *(np.empty(size, np.float32) for size in sizes))


def memory_for(data: Framed) -> Memory:
    """Return an empty memory. It holds for these rows and one `Filter` only."""
    codes = np.random.default_rng(0).integers(-(2**63), 2**63, (data.bins.shape[1], len(SHAPES) + 1))
    return Memory(codes, np.zeros(_REMEMBERED, np.int64), np.empty((_REMEMBERED, len(SHAPES)), np.float32))


@helper(inline=True)
def _key(codes: Ints, region: Ints, feature: int, broad_penalty: float) -> int:
    key = codes[feature, len(SHAPES)] - codes[feature, region[feature]] + float_bits(broad_penalty)
    for other in range(len(region)):
        key += codes[other, region[other]]
    return key


@helper(inline=True)
def _weigh(data: Framed, frame: int, peak: Filter, scratch: Scratch) -> None:
    """Work out the terms of each listed row, once for all the features that will be tried on the list."""
    rows, membership, terms = scratch.members.rows[frame], scratch.members.membership[frame], scratch.terms[frame]
    for k in range(np.uint64(scratch.members.listed[frame])):
        weigh_four(terms, k, peak.terms, data.cell[rows[k]], membership[k])


@helper(fastmath=REORDER)
def _sum_by_shape(data: Framed, frame: int, feature: int, scratch: Scratch) -> None:
    """Sum the listed rows' terms, for each shape that this feature could take."""
    histogram, column = scratch.histogram, data.bins[frame, feature]
    rows, terms, listed = scratch.members.rows[frame], scratch.terms[frame], scratch.members.listed[frame]
    histogram[:] = 0
    for k in range(0, listed - 1, 2):  # two copies of the histogram, so no sum waits for the last
        add_four(histogram, column[rows[np.uint64(k)]], terms, k)
        add_four(histogram, _BIN_SLOTS + column[rows[np.uint64(k + 1)]], terms, k + 1)
    if listed % 2:
        add_four(histogram, column[rows[listed - 1]], terms, listed - 1)
    count, background, variance = scratch.sums[0], scratch.sums[1], scratch.sums[2]
    scratch.sums[:] = 0
    for k in range(_BIN_SLOTS):
        add_four(histogram, k, histogram, _BIN_SLOTS + k)
        (a, b, c, _), factors = histogram[k], _BY_BIN[k]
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
            tau = np.float32(1) / (noise + bias * b)
            fitted = (n + tau * b) / (np.float32(1) + tau)
            gain = n * np.float32(log(np.float64(n / fitted))) + tau * b * np.float32(log(np.float64(b / fitted)))
            energy = (gain if n > b else np.float32(0)) - np.float32(broad_penalty) * np.sqrt(b)
            scratch.energy[shape] = energy if energy < scratch.energy[shape] else scratch.energy[shape]


@helper(fastmath=REORDER)
def _chances(log_prior: Floats, sharpness: float, energy: Array, chance: Array) -> None:
    top = -np.inf
    for shape in range(len(chance)):
        chance[shape] = sharpness * energy[shape] + log_prior[shape]
    for shape in range(len(chance)):
        top = max(top, chance[shape])
    total = 0.0
    for shape in range(len(chance)):
        odds = exp(chance[shape] - top)
        chance[shape] = odds if chance[shape] > top - 20 else 0
        total += chance[shape]
    for shape in range(len(chance)):
        chance[shape] /= total


@helper()
def _drawn(chance: Array, uniform: float) -> int:
    for shape in range(len(chance)):
        uniform -= chance[shape]
        if uniform < 0:
            return shape
    likeliest = 0  # rounding has left the sum of the chances below the uniform
    for shape in range(len(chance)):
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
    memory: Memory,
    chances: Array,
    energies: Floats,
) -> None:
    """Draw each region's shapes anew, in its order of `orders`: first some unused features, then all used ones.

    `energies` gets each region's last estimate. A uniform below 0 leaves the shape as it is, and `chances` then gets
    the distribution that it would have been drawn from.
    """
    for k in range(len(regions)):
        region = regions[k]
        for used in range(2):
            left, is_listed = len(region) if used else rules.most_unused, False
            for feature in orders[k]:
                if not left or (region[feature] != FLAT) != used:
                    continue
                left -= 1
                key = _key(memory.codes, region, feature, rules.broad_penalty)
                slot = key % _REMEMBERED
                energy = memory.energy[slot]
                if memory.keys[slot] != key:
                    if used or not is_listed:
                        for frame in range(len(data.bins)):
                            collect(data, frame, region, feature, scratch.members)
                            _weigh(data, frame, peak, scratch)
                        is_listed = True
                    _rate_shapes(data, feature, peak, rules.broad_penalty, scratch)
                    if scratch.members.listed[0] >= _WORTH_REMEMBERING:
                        memory.keys[slot] = key
                        for shape in range(len(energy)):
                            energy[shape] = scratch.energy[shape]
                    energy = scratch.energy

                uniform = uniforms[k, used, feature]
                chance = scratch.chance if uniform >= 0 else chances[k, feature]
                _chances(rules.log_prior[feature], rules.sharpness, energy, chance)
                if uniform >= 0:
                    region[feature] = _drawn(chance, uniform)
                energies[k] = energy[region[feature]]
                if not used and region[feature] != FLAT:
                    is_listed = False
