"""File to features on one core, as whole commands: hepad against FastJet contrib, and ROOT input against HDF5.

Each command also runs on 15 events. That is its start-up, which is taken off.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import awkward as ak
import h5py
import numpy as np
import peer_features
import uproot
from common import processor_timed, use_one_core, write_events

import hepad
from hepad.features.sets import FEATURE_SETS

_FEW = 15


def run(*words) -> float:
    return processor_timed(subprocess.run, [sys.executable, *map(str, words)], check=True, stdout=subprocess.DEVNULL)[0]


def features(path: Path) -> float:
    return run("-m", "hepad", "features", "--input", path, "--output", f"{path}.out.root", "--jobs", 1, "--force")


def read_and_cluster(path: Path) -> None:
    """What no way to the features can do without."""
    with h5py.File(path) as file:
        for start in range(0, len(file["events"]), peer_features.STEP):
            peer_features.two_jets(peer_features.read(file["events"][start : start + peer_features.STEP]))


def as_ttree(path: Path) -> Path:
    with h5py.File(path) as source, uproot.recreate(path.with_suffix(".root")) as target:
        for start in range(0, len(source["events"]), 2000):
            rows = source["events"][start : start + 2000].astype(np.float32)
            used = rows[:, 0:-1:3] > 0
            flat = ak.zip({name: rows[:, k:-1:3][used] for k, name in enumerate(("pt", "eta", "phi"))})
            branches = {"PFCands": ak.unflatten(flat, used.sum(axis=1)), "label": rows[:, -1]}
            target["Events"].extend(branches) if start else target.mktree("Events", branches)
    return path.with_suffix(".root")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=20_000)
    count = parser.parse_args().events
    use_one_core()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        few, events = write_events(folder / "few.h5", _FEW), write_events(folder / "events.h5", _FEW + count)
        features(few)  # compiles the kernels, if that is still to do
        programs = {
            "FastJet + contrib, HDF5": lambda path: run(Path(peer_features.__file__), path, folder / "taus.npy"),
            "hepad, HDF5": features,
            "hepad, ROOT TTree": lambda path: features(as_ttree(path)),
            "Reading and jets alone": lambda path: processor_timed(read_and_cluster, path)[0],
        }
        seconds = {}
        for label, program in programs.items():
            start_up = program(few)
            seconds[label] = program(events) - start_up
        table = hepad.read_table(f"{events}.out.root")
        ours = np.column_stack([table[column].to_numpy() for column in FEATURE_SETS["extended3"][2:]])
        agreement = np.isclose(ours, np.load(folder / "taus.npy").reshape(ours.shape), rtol=1e-4, atol=0).mean()
    for label, taken in seconds.items():
        ratio = seconds["FastJet + contrib, HDF5"] / taken
        print(f"{label:24} {taken:7.1f} s {1e6 * taken / count:7.0f} µs an event {ratio:5.1f}×")
    print(f"τN within 1e-4 of contrib's: {agreement:.4%}")


if __name__ == "__main__":
    main()
