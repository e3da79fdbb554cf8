"""N-subjettiness (Thaler and Van Tilburg, arXiv:1011.2268).

There are two implementations, because the axes differ in kind. With fixed axes, τN is one expression on arrays: `tau`
is that expression, and so the definition. One-pass axes move until they rest, which takes a different number of steps
for each jet, N and β. That loop needs a compiled kernel. "kt" is FastJet contrib's `KT_Axes`, and "one-pass" its
`OnePass_KT_Axes`.
"""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from numbers import Integral, Real
from typing import Any

import awkward as ak
import numpy as np

from hepad.core.arrays import Floats
from hepad.core.columnar import eagerly, over_flattened
from hepad.core.errors import HepadError, listing
from hepad.jets.cluster import exclusive_kt_subjets
from hepad.jets.one_pass import one_pass_taus
from hepad.jets.particles import BadParticle, Particles, coordinates, momenta

MAX_N = 9
AXES = ("one-pass", "kt")
_MAX_BETA = 10


def nsubjettiness(
    constituents: Any, *, n: Iterable[int] = range(1, MAX_N + 1), beta: float = 1.0, axes: Any = "one-pass"
) -> Any:
    """Compute the N-subjettiness τN, which is small for a jet whose particles lie along N axes.

    It is the unnormalised τN = Σ pT · min_k ΔR(particle, axis k)^β in GeV, with ΔR in rapidity and azimuth.

    Parameters
    ----------
    constituents : awkward.Array or dask_awkward.Array
        Lists of particles in GeV, one list for each jet, nested to any depth: usually events × jets × particles.
    n : iterable of int
        The values of N, from 1 to 9.
    beta : float
        The angular exponent β, from 0.01 to 10.
    axes : {"one-pass", "kt"} or awkward.Array
        "one-pass" is the published LHC Olympics definition, and "kt" takes the exclusive kT subjets. With these, τN is
        0 for a jet of at most N particles. You can also give your own four-vectors, as events × jets × axes. Then τN
        takes the first N, and is NaN if there are fewer.

    Returns
    -------
    awkward.Array or dask_awkward.Array
        The nesting of `constituents`, with each jet's particles replaced by one value for each N.

    Notes
    -----
    A particle that is None is left out. A jet or an event that is None gives None.

    Examples
    --------
    Two particles of 900 GeV, each 0.2 from the jet's axis:

    >>> import awkward as ak, hepad
    >>> jets = ak.zip({"pt": [[900.0, 900.0]], "eta": [[0.2, -0.2]], "phi": [[0.0, 0.0]]})
    >>> hepad.nsubjettiness(jets, n=[1, 2]).to_numpy().round(3).tolist()
    [[360.0, 0.0]]
    """
    ns, (beta,) = checked_ns(n), checked_betas([beta])
    arrays = [coordinates(constituents)]
    if isinstance(axes, str):
        compute = partial(_on_found_axes, ns=ns, beta=beta, axes=checked_axes(axes))
    else:
        compute = partial(_on_given_axes, ns=ns, beta=beta)
        arrays.append(coordinates(axes))
    if arrays[0].ndim < 2 or arrays[-1].ndim != arrays[0].ndim:
        raise HepadError("constituents, and axes if given, need one list for each jet: events × jets × particles")
    return eagerly(partial(over_flattened, compute, levels=arrays[0].ndim - 2), *arrays)


def tau(particles: ak.Array, axes: ak.Array, beta: float) -> ak.Array:
    """Return each jet's τ by its definition, from jets × particles (pt, y, phi) and jets × axes (y, phi)."""
    particle, axis = ak.unzip(ak.cartesian([particles, axes], nested=True))
    delta_phi = (particle.phi - axis.phi + math.pi) % math.tau - math.pi
    delta_r = np.hypot(particle.y - axis.y, delta_phi)
    return ak.sum(particles.pt * ak.min(delta_r, axis=-1) ** beta, axis=-1)


def taus(jets: Particles, ns: Sequence[int], betas: Sequence[float], axes: str) -> Floats:
    """Find the named kind of `axes` for each jet, and return τN shaped (jets, betas, ns)."""
    if axes == "one-pass":
        return one_pass_taus(jets.p4, jets.counts, ns, betas)
    values = np.zeros((len(jets), len(betas), len(ns)))
    if (filled := jets.counts > 0).any():
        jets = jets.subset(filled)
        particles = _directions(jets)
        for k, subjets in enumerate(exclusive_kt_subjets(jets, ns)):
            directions = _directions(Particles.of_vectors(subjets))
            for b, beta in enumerate(betas):
                values[filled, b, k] = np.where(jets.counts > ns[k], tau(particles, directions, beta), 0)
    return values


def checked_ns(n: Iterable[int] | int) -> tuple[int, ...]:
    """Return a user's values of N as a tuple, or refuse them."""
    ns = tuple(n) if isinstance(n, Iterable) else (n,)
    if not ns or not all(isinstance(value, Integral) and 1 <= value <= MAX_N for value in ns):
        raise HepadError(f"N must be whole numbers from 1 to {MAX_N}, not {listing(ns)}")
    return tuple(map(int, ns))


def checked_betas(beta: Iterable[float] | float) -> tuple[float, ...]:
    """Return a user's values of β as a tuple, or refuse them."""
    betas = tuple(beta) if isinstance(beta, Iterable) else (beta,)
    if not betas or not all(isinstance(value, Real) and 0.01 <= value <= _MAX_BETA for value in betas):
        raise HepadError(f"beta must be a number from 0.01 to {_MAX_BETA}, not {listing(betas)}")
    return tuple(map(float, betas))


def checked_axes(axes: str) -> str:
    """Return a user's name for a kind of axes, or refuse it."""
    if axes not in AXES:
        raise HepadError(f"unknown axes '{axes}'; choose from: {listing(AXES)}")
    return axes


def _directions(lists: Particles) -> ak.Array:
    """Return lists of four-vectors as lists of records with pt, the rapidity y, and phi."""
    p = momenta(lists.p4)
    transverse_mass = np.hypot(p.pt, p.mass.clip(0))
    return ak.unflatten(ak.zip({"pt": p.pt, "y": np.arcsinh(p.pz / transverse_mass), "phi": p.phi}), lists.counts)


def _checked(jets: ak.Array) -> Particles:
    """Return a user's jets as `Particles`, or refuse them with the number of the first bad jet."""
    try:
        return Particles.of(jets)
    except BadParticle as bad:
        raise HepadError(f"jet {bad.index} (counted over all events) {bad.fault}") from None


def _on_found_axes(jets: ak.Array, *, ns: Sequence[int], beta: float, axes: str) -> ak.Array:
    return ak.Array(np.concatenate([taus(batch, ns, [beta], axes)[:, 0] for batch in _checked(jets).batches()]))


def _on_given_axes(jets: ak.Array, axes: ak.Array, *, ns: Sequence[int], beta: float) -> ak.Array:
    particles, directions = _directions(_checked(jets)), _directions(_checked(axes))
    counts = ak.to_numpy(ak.num(directions))
    values = [np.where(counts >= n, ak.to_numpy(tau(particles, directions[:, :n], beta)), np.nan) for n in ns]
    return ak.Array(np.column_stack(values))
