"""All 54 τN of an event's two jets on one core: hepad against FastJet contrib."""

import h5py
import numpy as np
import peer_features as peer
from common import DATA, processor_timed, use_one_core

from hepad.jets.particles import Particles
from hepad.jets.subjettiness import taus


def with_hepad(jets) -> np.ndarray:
    """From the same awkward array, with the checks of every particle."""
    return taus(Particles.of(jets), range(1, 10), peer.BETAS, "one-pass")


def main() -> None:
    use_one_core()
    with h5py.File(DATA / "events.h5") as file:
        jets = peer.two_jets(peer.read(file["df/block0_values"][:].astype(float)))
    agreement = np.isclose(with_hepad(jets), peer.taus(jets), rtol=1e-4, atol=0).mean()
    theirs, ours = np.median(
        [[processor_timed(run, jets)[0] for run in (peer.taus, with_hepad)] for _ in range(3)], axis=0
    )
    for name, seconds in (("contrib", theirs), ("hepad", ours)):
        print(f"{name:8} {2e6 * seconds / len(jets):7.0f} µs an event {theirs / seconds:5.1f}×")
    print(f"τN within 1e-4 of contrib's: {agreement:.4%}")


if __name__ == "__main__":
    main()
