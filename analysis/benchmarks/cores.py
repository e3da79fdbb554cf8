"""Two cores against one, each at its best of two runs. The machine must be idle."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from common import spectrum, timed, weak_task, write_events

import hepad

STEPS = ["features", "training", "search"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=200_000, help="and rows of the search")
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS)
    options = parser.parse_args()
    count = options.events if "features" in options.steps else 15
    (X, y, _, _), table = weak_task(56), spectrum(options.events)
    with tempfile.TemporaryDirectory() as name:
        events, output = write_events(Path(name) / "events.h5", count), Path(name) / "features.root"
        hepad.write_features(write_events(Path(name) / "warm.h5", 15), output, jobs=1)
        hepad.search(spectrum(20_000), members=2, jobs=1)  # these two compile the kernels, if that is still to do
        steps = {
            "features": lambda jobs: hepad.write_features(events, output, jobs=jobs, force=True),
            "training": lambda jobs: hepad.HGBDT(random_state=0, n_jobs=jobs).fit(X, y),
            "search": lambda jobs: hepad.search(table, classifier="anomaly", jobs=jobs),
        }
        for step in options.steps:
            one, two = np.min([[timed(steps[step], jobs)[0] for jobs in (1, 2)] for _ in range(2)], axis=0)
            print(f"{step:8} {one:6.1f} s on one core, {two:6.1f} s on two: {one / two:.2f}×", flush=True)


if __name__ == "__main__":
    main()
