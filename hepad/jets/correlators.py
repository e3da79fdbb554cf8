"""Energy correlation functions (Larkoski, Salam and Thaler, arXiv:1305.0007), and their generalisation by Moult, Necib
and Thaler (arXiv:1609.07483).

With z a particle's share of the jet's pT, and θ = ΔR^β for a pair:

    e2   = Σ over pairs of z·z·θ
    e3   = Σ over triples of z·z·z times the product of their three θ
    2e3  = the same with only the two smallest of the three θ
"""

from collections.abc import Sequence

import numpy as np

from hepad.core.arrays import Floats
from hepad.core.jit import kernel
from hepad.jets.lanes import WIDTH, load, minimum, spread, total
from hepad.jets.pairs import blocks_of
from hepad.jets.particles import Particles


def correlators(jets: Particles, betas: Sequence[float]) -> Floats:
    """Return e2, e3 and 2e3, shaped (betas, 3, jets)."""
    values = np.empty((len(betas), 3, len(jets)))
    for block in blocks_of(jets, "ecf"):
        for k, beta in enumerate(betas):
            sums = np.empty((3, len(block.jets)))
            _sum_up(block.z, block.angles**beta, np.empty(block.z.shape[1]), sums)
            values[k][:, block.jets] = sums
    return values


@kernel()
def _sum_up(z: Floats, theta: Floats, earlier: Floats, sums: Floats) -> None:
    """Visit each triple k < j < i once. `earlier` holds the z of the particles before j, and 0 for the others."""
    for jet in range(len(z)):
        for k in range(len(earlier)):
            earlier[k] = 0.0
        pairs, triples, two_smallest = 0.0, spread(0.0), spread(0.0)
        for j in range(len(earlier)):
            for i in range(j + 1, len(earlier)):
                weight, a = z[jet, i] * z[jet, j], theta[jet, i, j]
                if weight == 0:  # only padding follows
                    break
                pairs += weight * a
                for k in range(0, j, WIDTH):
                    b, c, weights = load(theta[jet, i], k), load(theta[jet, j], k), load(earlier, k) * weight
                    triples = triples + b * c * a * weights
                    two_smallest = two_smallest + minimum(b * c, minimum(b, c) * a) * weights
            earlier[j] = z[jet, j]
        sums[0, jet], sums[1, jet], sums[2, jet] = pairs, total(triples), total(two_smallest)
