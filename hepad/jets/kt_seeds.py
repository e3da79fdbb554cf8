"""The exclusive kT subjets of one jet for every N at once, as seeds for one-pass axes.

This is FastJet's kT algorithm with E-scheme recombination and no beam. The closest pair in d = min(pT²)·ΔR² is always a
subjet and its geometric nearest neighbour, so only those are tracked. With all pT² set to 1 it is the
Cambridge/Aachen algorithm, which soft drop needs.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hepad.core.arrays import Floats, Ints
from hepad.core.jit import float_bits, helper
from hepad.jets.lanes import (
    TAG_MASK,
    WIDTH,
    absolute,
    aligned_zeros,
    least,
    load,
    minimum,
    rint,
    spread,
    store,
    tagged,
    where_tag,
)

FAR = 1e100
_GONE = -1


class Subjets(NamedTuple):
    """Working memory for clustering one jet.

    Each subjet has an id that is never used again, and a slot: its place in the arrays from `ids` on. The subjets that
    have not yet merged always fill the first slots, so that a loop over them has no gaps.
    """

    p4: Floats  # by id
    slot: Ints  # by id
    ids: Ints
    y: Floats
    phi: Floats
    pt2: Floats
    neighbour: Floats  # ΔR², tagged with the neighbour's id


def new_subjets(particles: int) -> Subjets:
    """Return working memory for jets of up to this many particles."""
    slots = particles + WIDTH
    by_id = np.empty((2 * particles, 4)), np.empty(2 * particles, np.int64)
    return Subjets(*by_id, aligned_zeros(slots, np.int64), *(aligned_zeros(slots) for _ in range(4)))


@helper(inline=True)
def wrapped(delta_phi: Any) -> Any:
    """Return differences in azimuth moved into the range from −π to π."""
    return delta_phi - rint(delta_phi * (1 / math.tau)) * math.tau


@helper(inline=True)
def tag_of(key: float) -> int:
    """Return the id that a tagged distance carries in its lowest bits."""
    return float_bits(key) & TAG_MASK


@helper(inline=True)
def direction(p4: Floats) -> tuple[float, float, float]:
    """Return the pT², the rapidity and the azimuth of one four-vector."""
    pt2, pz, energy = p4[0] * p4[0] + p4[1] * p4[1], p4[2], p4[3]
    transverse_mass2 = max((energy + pz) * (energy - pz), pt2, 1 / FAR)
    return pt2, math.copysign(0.5 * math.log((energy + abs(pz)) ** 2 / transverse_mass2), pz), math.atan2(p4[1], p4[0])


@helper()
def _place(subjets: Subjets, identity: int, slot: int) -> None:
    """Put the subjet with this id into a slot, with its pT², rapidity and azimuth."""
    subjets.slot[identity], subjets.ids[slot] = slot, identity
    subjets.pt2[slot], subjets.y[slot], subjets.phi[slot] = direction(subjets.p4[identity])


@helper(inline=True)
def _vacate(subjets: Subjets, slot: int) -> None:
    """Mark a slot as empty, by moving it so far away that it is nobody's neighbour."""
    subjets.y[slot], subjets.pt2[slot], subjets.neighbour[slot] = FAR, FAR, FAR


@helper()
def _find_neighbour(subjets: Subjets, slot: int, count: int) -> None:
    """Find a subjet's nearest neighbour, and become the neighbour of those that have no nearer one."""
    y, phi, identity = subjets.y[slot], subjets.phi[slot], subjets.ids[slot]
    nearest = spread(FAR)
    for start in range(0, count, WIDTH):
        ids, dy, dphi = load(subjets.ids, start), load(subjets.y, start) - y, absolute(load(subjets.phi, start) - phi)
        dphi = minimum(dphi, spread(math.tau) - dphi)
        distance = where_tag(ids, identity, FAR, dy * dy + dphi * dphi)
        nearest = minimum(nearest, tagged(distance, ids))
        store(subjets.neighbour, start, minimum(load(subjets.neighbour, start), tagged(distance, identity)))
    subjets.neighbour[slot] = least(nearest)


@helper()
def _closest_pair(subjets: Subjets, count: int) -> tuple[int, int]:
    """Return the slots of the two subjets with the least kT distance, which merge next."""
    while True:
        smallest = spread(np.inf)
        for start in range(0, count, WIDTH):
            # The constant keeps a tagged 0, a denormal number, out of the slow path of multiplication.
            distance = (load(subjets.neighbour, start) + 1 / FAR) * load(subjets.pt2, start)
            smallest = minimum(smallest, tagged(distance, load(subjets.ids, start)))
        slot = subjets.slot[tag_of(least(smallest))]
        partner = subjets.slot[tag_of(subjets.neighbour[slot])]
        if partner != _GONE:
            return slot, partner
        # The distance to a neighbour that has merged is still a lower bound, so it is renewed only when it comes up.
        _find_neighbour(subjets, slot, count)


@helper()
def start_from(subjets: Subjets, p4: Floats) -> None:
    """Make each particle a subjet, in the slot of its index."""
    for particle in range(len(p4)):
        for k in range(4):
            subjets.p4[particle, k] = p4[particle, k]
        _place(subjets, particle, particle)
        subjets.neighbour[particle] = FAR
    for slot in range(len(p4), len(p4) + WIDTH):
        _vacate(subjets, slot)


@helper(inline=True)
def _merge_closest(subjets: Subjets, count: int, merged: int) -> tuple[int, int]:
    """Merge the closest pair into a subjet with the id `merged`, which leaves `count`. Return the ids of the pair."""
    first, second = _closest_pair(subjets, count + 1)
    keep, free = min(first, second), max(first, second)
    a, b = subjets.ids[keep], subjets.ids[free]
    for k in range(4):
        subjets.p4[merged, k] = subjets.p4[a, k] + subjets.p4[b, k]
    subjets.slot[subjets.ids[count]], subjets.ids[free] = free, subjets.ids[count]
    for column in (subjets.y, subjets.phi, subjets.pt2, subjets.neighbour):
        column[free] = column[count]
    subjets.slot[a] = subjets.slot[b] = _GONE
    _vacate(subjets, count)
    _place(subjets, merged, keep)
    _find_neighbour(subjets, keep, count)
    return a, b


@helper()
def merge_to_one(subjets: Subjets, particles: int, seeds: Floats) -> None:
    """Merge subjets until one is left. When N are left, note their y in `seeds[N, 0]` and their φ in `seeds[N, 1]`."""
    for slot in range(1, particles):
        _find_neighbour(subjets, slot, slot)
    for count in range(particles - 1, 0, -1):
        _merge_closest(subjets, count, 2 * particles - 1 - count)
        if count < len(seeds):
            for slot in range(count):
                seeds[count, 0, slot], seeds[count, 1, slot] = subjets.y[slot], subjets.phi[slot]


@helper()
def merge_by_angle(subjets: Subjets, particles: int, parts: Ints) -> None:
    """Merge the subjets that are closest in angle until one is left. `parts[id]` gets the ids of each one's parts."""
    for slot in range(particles):
        subjets.pt2[slot] = 1.0
    for slot in range(1, particles):
        _find_neighbour(subjets, slot, slot)
    for count in range(particles - 1, 0, -1):
        merged = 2 * particles - 1 - count
        parts[merged, 0], parts[merged, 1] = _merge_closest(subjets, count, merged)
        subjets.pt2[subjets.slot[merged]] = 1.0
