"""Each particle's share of its jet's pT, and the angles between all pairs, from which energy correlators are made."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hepad.core.arrays import Floats, Ints
from hepad.core.errors import HepadError
from hepad.jets.lanes import WIDTH
from hepad.jets.particles import Particles

MAX_CONSTITUENTS = 1000
"""The time of a correlator grows with the cube of this number."""

_BLOCK_PAIRS = 1 << 15  # so that a block's arrays stay in the processor's cache


class Block(NamedTuple):
    """Some jets of nearly one size. Each is filled up with particles of no pT, to a multiple of eight."""

    jets: Ints  # their numbers
    z: Floats  # jets × particles: pT over the scalar sum of the jet's
    angles: Floats  # jets × particles × particles: ΔR in rapidity and azimuth


def blocks_of(jets: Particles, observable: str) -> Iterator[Block]:
    """Yield blocks that together hold each of the `jets` once. A refusal names the `observable`."""
    if (most := jets.counts.max(initial=0)) > MAX_CONSTITUENTS:
        cause = f"a jet has {most:,} constituents, but the observable '{observable}' takes at most {MAX_CONSTITUENTS:,}"
        raise HepadError(f"{cause}; give a smaller `radius=`, or leave out soft particles")
    px, py, pz, energy = jets.p4.T
    pt, phi = np.hypot(px, py), np.arctan2(py, px)
    y = np.arcsinh(pz / np.sqrt(np.maximum((energy + pz) * (energy - pz), pt**2)))
    starts, sizes = jets.counts.cumsum() - jets.counts, -(-jets.counts // WIDTH) * WIDTH
    for size in np.unique(sizes).tolist():
        alike, step = np.flatnonzero(sizes == size), max(1, _BLOCK_PAIRS // size**2)
        for numbers in np.split(alike, range(step, len(alike), step)):
            is_real = np.arange(size) < jets.counts[numbers, None]
            rows = starts[numbers, None] + np.arange(size) * is_real
            shares = pt[rows] * is_real
            yield Block(numbers, shares / shares.sum(axis=1, keepdims=True), _angles(y[rows], phi[rows]))


def _angles(y: Floats, phi: Floats) -> Floats:
    delta_phi = np.abs(phi[:, :, None] - phi[:, None, :])
    return np.sqrt((y[:, :, None] - y[:, None, :]) ** 2 + np.minimum(delta_phi, math.tau - delta_phi) ** 2)
