"""A search of independent rows, against its fits in LightGBM. Both run on one core, unless `--jobs` is given."""

import argparse
import resource

import numpy as np
from common import spectrum, timed, use_one_core
from training import with_lightgbm

import hepad
from hepad.core.events import fold_of
from hepad.searches.inputs import read_inputs
from hepad.searches.settings import Settings


def lightgbm_seconds(table, result, folds: int) -> float:
    """Fit and score the first `folds` of each window's five, on hepad's templates, which take no time here."""
    config, seconds = hepad.SearchConfig(table=table), 0.0
    inputs = read_inputs(config, Settings(config))
    observed = hepad.Experiment(inputs.data, inputs.template, (0,))
    for window in (window.window for window in result.windows):
        data, template = observed.data.between(*window), observed.background(*window)
        X, fold = np.r_[data.X, template.X][:, :4], np.r_[fold_of(data, 5), fold_of(template, 5)]
        y = np.arange(len(X)) < len(data)
        seconds += sum(timed(with_lightgbm, X[fold != k], y[fold != k], X[fold == k], 50)[0] for k in range(folds))
    return seconds * 5 / folds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--peer-folds", type=int, default=1, help="that LightGBM runs; its time is scaled to all five")
    parser.add_argument("--jobs", type=int, help="time hepad alone, on this many cores")
    options = parser.parse_args()
    if not options.jobs:
        use_one_core()
    table, times = spectrum(options.rows), {}
    hepad.search(spectrum(20_000), members=2, jobs=1)  # compiles the kernels, if that is still to do
    for kind in ("hgbdt", "anomaly"):
        times[kind], result = timed(hepad.search, table, classifier=kind, jobs=options.jobs or 1)
        memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{kind:8} {times[kind]:7.1f} s, {memory:.0f} MB so far: {result}", flush=True)
    if not options.jobs:
        peer = lightgbm_seconds(table, result, options.peer_folds)
        print(f"LightGBM {peer:7.1f} s:", ", ".join(f"{peer / own:.1f}× {kind}'s" for kind, own in times.items()))


if __name__ == "__main__":
    main()
