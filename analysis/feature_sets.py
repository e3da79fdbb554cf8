"""Each named feature set's supervised max SIC and AUC on some signals, and its time an event.

The tables must be made with `--observables softdrop,ecf,efp`. Each row is scored by an ensemble that was trained on
the other four fifths of the rows.
"""

import argparse
import time
from pathlib import Path

import awkward as ak
import h5py
import hdf5plugin  # noqa: F401
import numpy as np
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import hepad
from hepad.features.observables import observables_for
from hepad.features.sets import FEATURE_SETS
from hepad.features.settings import FeatureSettings
from hepad.jets.cluster import leading_jets
from hepad.jets.observable import values_of
from hepad.jets.particles import Particles


def rows_of(path: str, features, *, is_background: bool) -> np.ndarray:
    """The selected rows. Of a table with labels, the background takes those with label 0."""
    table = hepad.read_table(path)
    used = table.selected & (table.label == 0) if is_background and "label" in table.fields else table.selected
    columns = hepad.read_table(path, columns=list(features))
    return np.column_stack([columns[name][used].to_numpy() for name in features])


def curve(signal: np.ndarray, background: np.ndarray):
    X, y = np.r_[signal, background], np.arange(len(signal) + len(background)) < len(signal)
    classifier, folds = hepad.HGBDT(members=10, random_state=0), StratifiedKFold(5, shuffle=True, random_state=0)
    scores = cross_val_predict(classifier, X, y, cv=folds, method="predict_proba")[:, 1]
    return hepad.sic_curve(scores[y], scores[~y])


def bundled_jets() -> Particles:
    with h5py.File(Path(__file__).parents[1] / "data" / "events.h5") as file:
        slots = file["df/block0_values"][:, :2100].reshape(-1, 700, 3)
    events = ak.zip(dict(zip(("pt", "eta", "phi"), np.moveaxis(slots, 2, 0), strict=True)))
    return leading_jets(Particles.of(events), 1.0).constituents


def microseconds(features, jets: Particles) -> float:
    """CPU time for the two jets of an event, at the best of three runs, without their clustering."""
    observables, times = observables_for(features, FeatureSettings(), (), "the bundled events"), []
    for _ in range(3):
        start = time.process_time()
        for observable in observables:
            values_of(observable, jets)
        times.append(time.process_time() - start)
    return 2e6 * min(times) / len(jets)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--background", required=True)
    parser.add_argument("--signals", nargs="+", required=True)
    options, jets = parser.parse_args(), bundled_jets()
    for name, features in FEATURE_SETS.items():
        background = rows_of(options.background, features, is_background=True)
        signals = [rows_of(path, features, is_background=False) for path in options.signals]
        cells = [f"{one.max_sic:.1f} ({one.auc:.3f})" for one in (curve(signal, background) for signal in signals)]
        print(f"| `{name}` | {' | '.join(cells)} | {microseconds(features, jets):.0f} |", flush=True)
    print(f"{len(background):,} rows of background, and {[len(signal) for signal in signals]} of signal")


if __name__ == "__main__":
    main()
