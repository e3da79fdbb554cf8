"""Soft drop, energy correlators and energy flow polynomials on one core: hepad against fastjet and energyflow.

energyflow 1.4 asks for NumPy 1 on Python 3.11, but works with NumPy 2: `pip install --no-deps energyflow wasserstein
wurlitzer`.
"""

import time
import warnings

import awkward as ak
import fastjet
import h5py
import hdf5plugin  # noqa: F401
import numpy as np
import peer_features as peer
from common import DATA, use_one_core

from hepad.jets import built_in
from hepad.jets.graphs import name_of, standard_form
from hepad.jets.observable import values_of
from hepad.jets.particles import Particles


def _whole_jets(jets: Particles, method: str, **options):
    """fastjet's tools act on each list as a whole if it is clustered again, with a radius that loses no particle."""
    sequence = fastjet.ClusterSequence(jets.to_awkward(), fastjet.JetDefinition(fastjet.cambridge_algorithm, 1000.0))
    with warnings.catch_warnings(action="ignore"):
        return getattr(sequence, method)(1, **options)


def fastjet_softdrop(jets: Particles, z_cut=0.1, beta=0.0, r0=1.0) -> dict[str, np.ndarray]:
    groomed = _whole_jets(jets, "exclusive_jets_softdrop_grooming", symmetry_cut=z_cut, beta=beta, R0=r0)
    fields = {"msd": "msoftdrop", "zg": "symmetrysoftdrop", "rg": "deltaRsoftdrop"}
    values = {column: ak.to_numpy(groomed[field]) for column, field in fields.items()}
    return {column: np.where(values["zg"] < 0, 0, own) for column, own in values.items()}  # -1 where no pair passes


def fastjet_ecf(jets: Particles, betas=(1, 2)) -> dict[str, np.ndarray]:
    kinds = {"e2": {"npoint": 2}, "e3": {"npoint": 3}, "c2": {"func": "c2"}, "d2": {"func": "d2"}, "n2": {"func": "n2"}}
    return {
        f"{kind}_b{beta:g}".replace(".", "p"): ak.to_numpy(
            _whole_jets(jets, "exclusive_jets_energy_correlator", beta=beta, **options)
        )
        for beta in betas
        for kind, options in kinds.items()
    }


def energyflow_efp(degree=5, beta=1):
    """A function of jets. Making the set of graphs is not timed."""
    import energyflow

    polynomials = energyflow.EFPSet(f"d<={degree}", "d>0", "p==1", measure="hadr", beta=beta, coords="epxpypz")
    names = [name_of(standard_form(tuple(map(tuple, graph)))) for graph in polynomials.graphs()]

    def compute(jets: Particles) -> dict[str, np.ndarray]:
        lists = np.split(jets.p4[:, [3, 0, 1, 2]], jets.counts.cumsum()[:-1])
        return dict(zip(names, np.array([polynomials.compute(jet) for jet in lists]).T, strict=True))

    return compute


def best_time(function, *arguments):
    """The least CPU seconds of three calls, and the result."""
    seconds = []
    for _ in range(3):
        start, result = time.process_time(), function(*arguments)
        seconds.append(time.process_time() - start)
    return min(seconds), result


def main() -> None:
    use_one_core()
    with h5py.File(DATA / "events.h5") as file:
        jets = Particles.of(peer.two_jets(peer.read(file["df/block0_values"][:500].astype(float))))
    print(f"{len(jets)} jets of {jets.counts.mean():.0f} particles on average; µs for the two jets of an event")
    for name, theirs in (("softdrop", fastjet_softdrop), ("ecf", fastjet_ecf), ("efp", energyflow_efp())):
        (slow, expected), (fast, found) = best_time(theirs, jets), best_time(values_of, built_in.by_name(name), jets)
        worst = max(np.max(np.abs(found[key] - x) / np.maximum(x, 1e-3 * x.mean())) for key, x in expected.items())
        times = f"peer {2e6 * slow / len(jets):.0f}, hepad {2e6 * fast / len(jets):.0f}, {slow / fast:.1f}×"
        print(f"{name}, {len(expected)} columns: {times}; largest relative difference {worst:.0e}")


if __name__ == "__main__":
    main()
