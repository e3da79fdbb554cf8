"""N-subjettiness on one-pass axes: FastJet contrib's `OnePass_KT_Axes` with `UnnormalizedMeasure`.

Starting from the exclusive kT subjets, each axis moves to a weighted mean of the particles nearest to it, until the
axes come to rest (Thaler and Van Tilburg, arXiv:1108.2701).
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hepad.core.arrays import Floats, Ints
from hepad.core.jit import helper, kernel
from hepad.jets.kt_seeds import FAR, Subjets, merge_to_one, new_subjets, start_from, wrapped
from hepad.jets.lanes import WIDTH, load, minimum, spread, sqrt, store, tagged, total, untagged, where_tag

_PRECISION = 1e-4
_MAX_STEPS = 1000


class Jet(NamedTuple):
    """Working memory for one jet's particles and axes.

    The jet is turned so that it lies at φ = 0, and padded with particles of pT = 0 to a whole number of lanes.
    """

    pt: Floats
    y: Floats
    phi: Floats
    nearest: Floats  # ΔR², tagged with the axis
    weight: Floats
    axis_y: Floats
    axis_phi: Floats


def one_pass_taus(p4: Floats, counts: Ints, ns: Sequence[int], betas: Sequence[float]) -> Floats:
    """Return τN shaped (jets, betas, ns). `p4` has all jets' particles end to end, and `counts` each jet's number."""
    taus = np.zeros((len(counts), len(betas), len(ns)))
    if taus.size:
        most, n_max = int(counts.max()), max(ns)
        jet = Jet(*np.zeros((5, most + WIDTH)), *np.zeros((2, n_max)))
        seeds = np.zeros((n_max + 1, 2, n_max))
        offsets, wanted = np.r_[0, counts.cumsum()], (np.array(ns, np.int64), np.array(betas, np.float64))
        _all_jets(np.require(p4, np.float64, ["C", "W"]), offsets, *wanted, new_subjets(most), seeds, jet, taus)
    return taus


@kernel()
def _all_jets(
    p4: Floats, offsets: Ints, ns: Ints, betas: Floats, subjets: Subjets, seeds: Floats, jet: Jet, taus: Floats
) -> None:
    """Fill `taus`. Each jet is clustered once, and its subjets start the axes for every N and β."""
    for index in range(len(taus)):
        count = offsets[index + 1] - offsets[index]
        start_from(subjets, p4[offsets[index] : offsets[index + 1]])
        for i in range(count):
            jet.pt[i], jet.y[i], jet.phi[i] = math.sqrt(subjets.pt2[i]), subjets.y[i], subjets.phi[i]
        merge_to_one(subjets, count, seeds)
        centre = subjets.phi[0]
        wide = _turn(jet, count, centre)
        for k in range(len(ns)):
            if count <= ns[k]:
                continue
            for b in range(len(betas)):
                for axis in range(ns[k]):
                    jet.axis_y[axis] = seeds[ns[k], 0, axis]
                    jet.axis_phi[axis] = _turned(seeds[ns[k], 1, axis], centre)
                taus[index, b, k] = _minimise(jet, count, ns[k], betas[b], wide)


@helper(inline=True)
def _turned(phi: float, centre: float) -> float:
    """Return the azimuth `phi` as seen from `centre`, between −π and π."""
    return phi - centre - math.tau * np.rint((phi - centre) / math.tau)


@helper()
def _turn(jet: Jet, count: int, centre: float) -> bool:
    """Turn the jet to φ = 0 and pad it. Return whether it is still so wide that differences in φ wrap around."""
    wide = False
    for i in range(count):
        jet.phi[i] = _turned(jet.phi[i], centre)
        wide |= abs(jet.phi[i]) > math.pi / 2
    for i in range(count, count + WIDTH):
        jet.pt[i] = jet.y[i] = jet.phi[i] = 0.0
    return wide


@helper()
def _minimise(jet: Jet, count: int, axes: int, beta: float, wide: bool) -> float:
    """Move the axes until they come to rest, and return τN for the axes where they end."""
    _assign(jet, count, axes, wide)
    for _ in range(_MAX_STEPS):
        _weigh(jet, count, _PRECISION**2, beta / 2 - 1)
        moved = _move_axes(jet, count, axes, wide)
        _assign(jet, count, axes, wide)
        if moved / axes <= _PRECISION:
            break
    _weigh(jet, count, 0.0, beta / 2)
    tau = spread(0.0)
    for start in range(0, count, WIDTH):
        tau = tau + load(jet.weight, start)
    return total(tau)


@helper(inline=True)
def _offsets(jet: Jet, start: int, axis: int, wide: bool) -> tuple[Any, Any]:
    """Return the distances Δy and Δφ from an axis of the eight particles from `start`."""
    dphi = load(jet.phi, start) - jet.axis_phi[np.uint64(axis)]
    return load(jet.y, start) - jet.axis_y[np.uint64(axis)], wrapped(dphi) if wide else dphi


@helper()
def _assign(jet: Jet, count: int, axes: int, wide: bool) -> None:
    """Find each particle's nearest axis, and store the squared distance to it, tagged with that axis' number."""
    for start in range(0, count, WIDTH):
        nearest = spread(FAR)
        for axis in range(axes):
            dy, dphi = _offsets(jet, start, axis, wide)
            nearest = minimum(nearest, tagged(dy * dy + dphi * dphi, axis))
        store(jet.nearest, start, nearest)


@helper()
def _weigh(jet: Jet, count: int, softening: float, power: float) -> None:
    """Set each weight to pT·(ΔR² + softening)^power. The powers of β = 0.5, 1 and 2 need only square roots."""
    for start in range(0, count, WIDTH):
        pt, r2 = load(jet.pt, start), untagged(load(jet.nearest, start)) + softening
        if power == -0.75:
            r = sqrt(r2)
            store(jet.weight, start, pt / (r * sqrt(r)))
        elif power == -0.5:
            store(jet.weight, start, pt / sqrt(r2))
        elif power == 0:
            store(jet.weight, start, pt)
        elif power == 0.25:
            store(jet.weight, start, pt * sqrt(sqrt(r2)))
        elif power == 0.5:
            store(jet.weight, start, pt * sqrt(r2))
        elif power == 1:
            store(jet.weight, start, pt * r2)
        else:
            store(jet.weight, start, r2)
            for i in range(start, start + WIDTH):
                jet.weight[i] = jet.pt[i] * jet.weight[i] ** power


@helper()
def _move_axes(jet: Jet, count: int, axes: int, wide: bool) -> float:
    """Move each axis to the weighted mean of its particles, and return the summed distances that they moved."""
    moved = 0.0
    for axis in range(axes):
        weights = y_sums = phi_sums = spread(0.0)
        for start in range(0, count, WIDTH):
            weight = where_tag(load(jet.nearest, start), axis, load(jet.weight, start), 0.0)
            dy, dphi = _offsets(jet, start, axis, wide)
            weights, y_sums, phi_sums = weights + weight, y_sums + weight * dy, phi_sums + weight * dphi
        if total(weights) > 0:
            scale = 1 / total(weights)
            step_y, step_phi = total(y_sums) * scale, total(phi_sums) * scale
            jet.axis_y[axis] += step_y
            jet.axis_phi[axis] += step_phi
            moved += math.sqrt(step_y * step_y + step_phi * step_phi)
    return moved
