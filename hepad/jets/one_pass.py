"""N-subjettiness on one-pass axes: FastJet contrib's `OnePass_KT_Axes` with `UnnormalizedMeasure`.

Starting from the exclusive kT subjets, each axis moves to a weighted mean of the particles nearest to it, until the
axes come to rest (Thaler and Van Tilburg, arXiv:1108.2701).

A jet is first moved so that it lies at y = φ = 0. It is "wide" if differences in φ can then still wrap around.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hepad.core.arrays import Array, Floats, Ints
from hepad.core.jit import helper, kernel
from hepad.jets.axis_groups import AXIS, BLOCK, PARTICLES, copy_groups, group, place_axis, regroup, squared_distances
from hepad.jets.kt_seeds import FAR, Subjets, merge_to_one, new_subjets, start_from, wrapped
from hepad.jets.lanes import (
    WIDTH,
    add_to,
    aligned_zeros,
    below,
    load,
    minimum,
    power,
    rough_inverse_fourth_root,
    short_loops,
    spread,
    sqrt,
    store,
    take_total,
    total,
)

_PRECISION = 1e-4
_MAX_STEPS = 1000
_SPARE_BLOCKS = 4  # that may fill up with empty places before the particles are grouped afresh


class _Memory(NamedTuple):
    """Working memory for one jet. Each β starts from a copy of the seeds, and of the blocks that belong to those."""

    jet: Array
    subjet_directions: Floats
    seeds: Array
    seed_blocks: Array
    axes: Array
    blocks: Array


def one_pass_taus(p4: Floats, counts: Ints, ns: Sequence[int], betas: Sequence[float]) -> Floats:
    """Return τN shaped (jets, betas, ns). `p4` has all jets' particles end to end, and `counts` each jet's number."""
    taus = np.zeros((len(counts), len(betas), len(ns)))
    if taus.size:
        most, n_max = int(counts.max()), max(ns)
        filled = most // WIDTH + 1
        blocks = 2 * (filled + n_max) + _SPARE_BLOCKS + 1  # enough if all particles change their axis in one step
        groups = (aligned_zeros(*shape) for shape in [(n_max, AXIS), (blocks, BLOCK)] * 2)
        memory = _Memory(aligned_zeros(filled, PARTICLES), np.zeros((n_max + 1, 2, n_max)), *groups)
        offsets, wanted = np.r_[0, counts.cumsum()], (np.array(ns, np.int64), np.array(betas, np.float64))
        _all_jets(np.require(p4, np.float64, ["C", "W"]), offsets, *wanted, new_subjets(most), memory, taus)
    return taus


@kernel()
def _all_jets(
    p4: Floats, offsets: Ints, ns: Ints, betas: Floats, subjets: Subjets, memory: _Memory, taus: Floats
) -> None:
    """Fill `taus`. Each jet is clustered once, and its subjets start the axes for every N and β."""
    short_loops()
    directions, blocks = memory.subjet_directions, memory.blocks
    for index in range(len(taus)):
        count = offsets[index + 1] - offsets[index]
        jet = memory.jet[: (count + WIDTH - 1) // WIDTH]
        start_from(subjets, p4[offsets[index] : offsets[index + 1]])
        _copy_particles(subjets, count, jet)
        merge_to_one(subjets, count, directions)
        y, phi = subjets.y[0], subjets.phi[0]
        wide = _move_to_origin(jet, y, phi)
        for k in range(len(ns)):
            if count <= ns[k]:
                continue
            seeds, axes = memory.seeds[: ns[k]], memory.axes[: ns[k]]
            for a in range(len(seeds)):
                place_axis(seeds[a], directions[len(seeds), 0, a] - y, _turned(directions[len(seeds), 1, a], phi))
            used = group(jet, count, seeds, memory.seed_blocks, wide)
            for b in range(len(betas)):
                copy_groups(seeds, memory.seed_blocks[:used], axes, blocks)
                _minimise(jet, count, axes, blocks, used, betas[b], wide)
                taus[index, b, k] = _tau(jet, axes, betas[b], wide)


@helper(inline=True)
def _turned(phi: float, centre: float) -> float:
    """Return the azimuth `phi` as seen from `centre`, between −π and π."""
    return phi - centre - math.tau * np.rint((phi - centre) / math.tau)


@helper(inline=True)
def _copy_particles(subjets: Subjets, count: int, jet: Array) -> None:
    """Copy the `count` subjets, none of which has merged yet, into the `jet`. Its remaining places get pT = 0."""
    for i in range(len(jet) * WIDTH):
        block, lane = jet[i // WIDTH], i % WIDTH
        block.pt[lane] = math.sqrt(subjets.pt2[i]) if i < count else 0.0
        block.y[lane], block.phi[lane] = subjets.y[min(i, count - 1)], subjets.phi[min(i, count - 1)]


@helper(inline=True)
def _move_to_origin(jet: Array, y: float, phi: float) -> bool:
    """Move the direction (`y`, `phi`) of the jet to 0, and return whether the jet is wide."""
    far_out = 0
    for block in jet:
        turned = wrapped(load(block.phi, 0) - phi)
        store(block.y, 0, load(block.y, 0) - y)
        store(block.phi, 0, turned)
        far_out |= below((math.pi / 2) ** 2, turned * turned)
    return far_out != 0


@helper()
def _minimise(jet: Array, count: int, axes: Array, blocks: Array, used: int, beta: float, wide: bool) -> None:
    """Move the axes until they come to rest. The first `used` of the `blocks` hold the particles of each."""
    short_loops()
    for _ in range(_MAX_STEPS):
        _sum_pulls(blocks[:used], axes, beta)
        if _move_axes(axes) <= _PRECISION * len(axes):
            break
        if wide or used > len(jet) + len(axes) + _SPARE_BLOCKS:
            used = group(jet, count, axes, blocks, wide)
        elif len(axes) > 1:
            used = regroup(blocks, used, axes)


@helper(inline=True)
def _weights(pt: Any, r2: Any, beta: float) -> Any:
    """Return pT·ΔR^(β − 2), the weights of particles in the mean of their axis, up to a constant factor."""
    if beta == 0.5:
        root = rough_inverse_fourth_root(r2)
        cube = root * root * root
        return pt * cube * (spread(7 / 3) - r2 * root * cube)  # a step of Newton's method restores double precision
    if beta == 1:
        return pt / sqrt(r2)
    return pt if beta == 2 else pt * power(r2, beta / 2 - 1)


@helper(inline=True)
def _sum_pulls(blocks: Array, axes: Array, beta: float) -> None:
    """Add up, for each axis, its particles' weights and their weighted distances Δy and Δφ from it."""
    for block in blocks:
        axis = axes[block.axis]
        dy, dphi = load(block.y, 0) - axis.y, load(block.phi, 0) - axis.phi
        weights = _weights(load(block.pt, 0), dy * dy + (dphi * dphi + _PRECISION**2), beta)
        add_to(axis.weights, weights)
        add_to(axis.y_pulls, weights * dy)
        add_to(axis.phi_pulls, weights * dphi)


@helper(inline=True)
def _move_axes(axes: Array) -> float:
    """Move each axis to the weighted mean of its particles, and return the summed distances that they moved."""
    moved = 0.0
    for axis in axes:
        weight, y_pull, phi_pull = take_total(axis.weights), take_total(axis.y_pulls), take_total(axis.phi_pulls)
        if weight > 0:
            step_y, step_phi = y_pull * (1 / weight), phi_pull * (1 / weight)
            place_axis(axis, axis.y + step_y, axis.phi + step_phi)
            moved += math.sqrt(step_y * step_y + step_phi * step_phi)
    return moved


@helper(inline=True)
def _tau(jet: Array, axes: Array, beta: float, wide: bool) -> float:
    """Return Σ pT·ΔR^β, where ΔR is each particle's distance from the nearest axis."""
    tau = spread(0.0)
    for block in jet:
        r2 = spread(FAR)
        for axis in axes:
            r2 = minimum(r2, squared_distances(block, axis, wide))
        r_beta = r2 if beta == 2 else sqrt(r2) if beta == 1 else sqrt(sqrt(r2)) if beta == 0.5 else power(r2, beta / 2)
        tau = tau + load(block.pt, 0) * r_beta
    return total(tau)
