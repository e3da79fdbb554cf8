"""A jet's particles, grouped by the axis that is nearest to them.

Particles lie in blocks of eight, one for each lane, and all particles of a block belong to one axis. So one pass over
the blocks gives the sums of all axes. When the axes move, only the few particles that cross a border change their
block. An empty place in a block has pT = 0.

Arrays are indexed by unsigned integers here, which spares numba's test for a negative index.
"""

import math
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from hepad.core.arrays import Array
from hepad.core.jit import helper
from hepad.jets.kt_seeds import FAR, tag_of, wrapped
from hepad.jets.lanes import WIDTH, below, load, maximum, minimum, spread, store, tagged

_LANE_BITS = WIDTH - 1

PARTICLES = np.dtype([("pt", "f8", WIDTH), ("y", "f8", WIDTH), ("phi", "f8", WIDTH), ("nearest", "f8", WIDTH)])
"""Eight particles of a jet in their given order. `nearest` is ΔR² from the nearest axis, tagged with that axis."""

BLOCK = np.dtype(
    [
        ("pt", "f8", WIDTH),
        ("y", "f8", WIDTH),
        ("phi", "f8", WIDTH),
        ("axis", "u8"),  # to which its particles belong
        ("padding", "u8", WIDTH - 1),  # keeps the next block aligned
    ]
)

AXIS = np.dtype(
    [
        ("weights", "f8", WIDTH // 2),  # this and the next two are running totals over its particles
        ("y_pulls", "f8", WIDTH // 2),
        ("phi_pulls", "f8", WIDTH // 2),
        ("y", "f8"),
        ("phi", "f8"),
        ("offset", "f8"),  # see _nearness
        ("free", "i8"),  # the next free place, counted over all blocks; a multiple of WIDTH if it has none
    ]
)


@helper(inline=True)
def place_axis(axis: Any, y: float, phi: float) -> None:
    """Put an axis at this rapidity and azimuth."""
    axis.y, axis.phi, axis.offset = y, phi, -0.5 * (y * y + phi * phi)


@helper(inline=True)
def squared_distances(block: Any, axis: Any, wide: bool) -> Any:
    """Return ΔR² between a block's particles and an axis. Only in a `wide` jet does Δφ wrap around."""
    dy, dphi = load(block.y, 0) - axis.y, load(block.phi, 0) - axis.phi
    dphi = wrapped(dphi) if wide else dphi
    return dy * dy + dphi * dphi


@helper(inline=True)
def _join(blocks: Array, used: int, axes: Array, number: int, pt: float, y: float, phi: float) -> int:
    """Give a particle to the axis `number`, and return how many blocks are then in use."""
    axis, spare = axes[np.uint64(number)], blocks[np.uint64(used)]
    # The spare block is made ready whether it is needed or not, as a branch here would be hard to predict.
    store(spare.pt, 0, spread(0.0))
    spare.axis = number
    is_full = axis.free & _LANE_BITS == 0
    place = used * WIDTH if is_full else axis.free
    block, lane = blocks[np.uint64(place) // np.uint64(WIDTH)], np.uint64(place & _LANE_BITS)
    block.pt[lane], block.y[lane], block.phi[lane] = pt, y, phi
    axis.free = place + 1
    return used + is_full


@helper()
def group(jet: Array, count: int, axes: Array, blocks: Array, wide: bool) -> int:
    """Sort the `count` particles of the `jet` into `blocks` by their nearest axis, and return how many are in use.

    Each azimuth is moved by whole turns to the side of its axis, so that differences within a group never wrap around.
    """
    for axis in axes:
        axis.free = 0
    used: Any = np.int64(0)  # for a plain 0, numba would compile `_join` once more
    for source in jet:
        nearest = spread(FAR)
        for number in range(len(axes)):
            nearest = minimum(nearest, tagged(squared_distances(source, axes[number], wide), number))
        store(source.nearest, 0, nearest)
    for i in range(count):
        source, lane = jet[np.uint64(i) // np.uint64(WIDTH)], np.uint64(i & _LANE_BITS)
        number, phi = tag_of(source.nearest[lane]), source.phi[lane]
        if wide:
            phi -= math.tau * np.rint((phi - axes[number].phi) / math.tau)
        used = _join(blocks, used, axes, number, source.pt[lane], source.y[lane], phi)
    return int(used)


@helper(inline=True)
def copy_groups(axes: Array, blocks: Array, to_axes: Array, to_blocks: Array) -> None:
    """Copy some axes and their blocks. Copying whole records would take LLVM a second longer to compile."""
    for k in range(len(axes)):
        place_axis(to_axes[k], axes[k].y, axes[k].phi)
        to_axes[k].free = axes[k].free
    for k in range(len(blocks)):
        block, copy = blocks[k], to_blocks[k]
        store(copy.pt, 0, load(block.pt, 0))
        store(copy.y, 0, load(block.y, 0))
        store(copy.phi, 0, load(block.phi, 0))
        copy.axis = block.axis


@helper(inline=True)
def _nearness(y: Any, phi: Any, axis: Any) -> Any:
    """Return (y² + φ² − ΔR²)/2, which is largest for the nearest axis, and takes fewer operations than ΔR²."""
    return y * axis.y + (phi * axis.phi + axis.offset)


@helper(inline=True)
def regroup(blocks: Array, used: int, axes: Array) -> int:
    """Hand over each particle to which another axis has come nearer than its own, in a jet that is not wide.

    It leaves an empty place behind, so the number of blocks in use, which is returned, can only grow.
    """
    for block in blocks[:used]:
        y, phi = load(block.y, 0), load(block.phi, 0)
        own = best = _nearness(y, phi, axes[block.axis])
        for axis in axes:
            best = maximum(best, _nearness(y, phi, axis))
        leaving = below(own, best) & below(0.0, load(block.pt, 0))
        while leaving:
            lane = np.uint64(trailing_zeros(leaving))  # the first lane whose bit is set
            leaving &= leaving - 1
            used = _hand_over(blocks, used, axes, block, lane)
    return used


@helper(inline=True)
def _hand_over(blocks: Array, used: int, axes: Array, block: Any, lane: Any) -> int:
    """Give the particle in one `lane` of a `block` to its nearest axis, and return how many blocks are then in use."""
    pt, y, phi = block.pt[lane], block.y[lane], block.phi[lane]
    least = FAR
    nearest: Any = np.int64(0)
    for number in range(len(axes)):
        dy, dphi = y - axes[number].y, phi - axes[number].phi
        nearest = number if dy * dy + dphi * dphi < least else nearest
        least = min(least, dy * dy + dphi * dphi)
    if nearest == np.int64(block.axis):  # a tie, which rounding turned the other way in `_nearness`
        return used
    block.pt[lane] = 0.0
    return _join(blocks, used, axes, nearest, pt, y, phi)
