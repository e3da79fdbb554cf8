"""Soft drop (Larkoski, Marzani, Soyez and Thaler, arXiv:1402.2657), which strips a jet of soft, wide radiation.

The jet is clustered again by angle alone. Its last merging is then undone, and the softer of the two parts is dropped
unless its share z of their pT is above z_cut·(ΔR/R0)^β. This repeats with the harder part until a pair passes.
"""

import math

import numpy as np

from hepad.core.arrays import Floats, Ints
from hepad.core.jit import helper, kernel
from hepad.jets.kt_seeds import Subjets, direction, merge_by_angle, new_subjets, start_from
from hepad.jets.particles import MASS_RESOLUTION, Particles


def soft_drop(jets: Particles, z_cut: float, beta: float, r0: float) -> Floats:
    """Return the groomed mass, and the z and the ΔR of the pair that passed, shaped (3, jets).

    Where no pair passes, one particle is left, and z and ΔR are 0.
    """
    most, values = int(jets.counts.max(initial=0)), np.zeros((3, len(jets)))
    scratch = new_subjets(most), np.empty((2 * most, 2), np.int64)
    _groom_all(np.ascontiguousarray(jets.p4), jets.counts.astype(np.int64), z_cut, beta, r0, *scratch, values)
    return values


@kernel()
def _groom_all(
    p4: Floats, counts: Ints, z_cut: float, beta: float, r0: float, subjets: Subjets, parts: Ints, values: Floats
) -> None:
    start = 0
    for jet in range(len(counts)):
        particles = counts[jet]
        start_from(subjets, p4[start : start + particles])
        merge_by_angle(subjets, particles, parts)
        kept = 2 * particles - 2  # the id of the whole jet
        while kept >= particles:
            z, delta_r, harder = _splitting(subjets, parts[kept, 0], parts[kept, 1])
            if z > z_cut * (delta_r / r0) ** beta:
                values[1, jet], values[2, jet] = z, delta_r
                break
            kept = harder
        values[0, jet] = _mass(subjets.p4[kept])
        start += particles


@helper()
def _splitting(subjets: Subjets, a: int, b: int) -> tuple[float, float, int]:
    """Return the softer subjet's share of the pair's pT, the angle between them, and the id of the harder one."""
    (pt2_a, y_a, phi_a), (pt2_b, y_b, phi_b) = direction(subjets.p4[a]), direction(subjets.p4[b])
    pt_a, pt_b, delta_phi = math.sqrt(pt2_a), math.sqrt(pt2_b), abs(phi_a - phi_b)
    delta_r = math.hypot(y_a - y_b, min(delta_phi, math.tau - delta_phi))
    return min(pt_a, pt_b) / (pt_a + pt_b), delta_r, a if pt_a >= pt_b else b


@helper()
def _mass(p4: Floats) -> float:
    mass = math.sqrt(max(p4[3] ** 2 - p4[0] ** 2 - p4[1] ** 2 - p4[2] ** 2, 0.0))
    return mass if mass > MASS_RESOLUTION * p4[3] else 0.0
