"""Does `hepad.limit` cover? Set a limit on many independent data sets that hold a signal, and count the exclusions.

The background is that of search_calibration.py, whose features drift with the mass. The signal's events are drawn anew
for each data set, in a number that is Poisson distributed. Each limit makes its own toys, injections and trainings.
"""

import argparse
import time
from functools import partial

import numpy as np
from search_calibration import background

import hepad
from hepad.core.parallel import processes
from hepad.limits.config import config_of
from hepad.limits.run import measured
from hepad.limits.solve import chosen
from hepad.searches.inputs import read_inputs
from hepad.searches.settings import Settings
from hepad.searches.workers import Workers

LUMINOSITY = 10


def signal(rows: int, seed) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(seed)
    peaks = {"mjj": (3500, 110), "a": (300, 25), "b": (-1, 0.25)}
    return {name: rng.normal(*peak, rows) for name, peak in peaks.items()}


def limit_of(task: tuple[int, float, int], options: argparse.Namespace) -> list[float]:
    size, cross_section, index = task
    seeds = [[options.seed, size, index, part] for part in range(4)]
    added = signal(np.random.default_rng(seeds[0]).poisson(cross_section * LUMINOSITY), seeds[1])
    others = background(options.rows, seeds[2])
    data = {name: np.r_[others[name], values] for name, values in added.items()}
    small = {"classifier": options.classifier, "members": options.members, "folds": 2, "efficiencies": [0.02]}
    search = hepad.SearchConfig(table=data, features="a,b", windows=[(3300, 3700)], seed=index, **small)
    simulated = {"table": signal(1500, seeds[3]), "mass": 3500, "generated": 1500}
    start = time.process_time()
    # These are the stages of hepad.limit up to the limits. It goes on to the impacts and the sensitivities.
    config, _ = config_of(None, {"search": search, "luminosity": LUMINOSITY, "signal": simulated})
    inputs = read_inputs(search, settings := Settings(search))
    (problem,) = measured(config, search, settings, inputs, Workers(1))
    selection, (observed, *expected), _ = chosen(problem)
    return [observed, expected[2], problem.inclusive.limit(None), selection.cut or 0, time.process_time() - start]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cross-sections", type=float, nargs="+", default=[6, 10, 16], help="the true ones, in fb")
    parser.add_argument("--classifier", default="hgbdt")
    for name, default in {"data-sets": 200, "rows": 4000, "members": 1, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    with processes(options.jobs) as mapper:
        for size, true in enumerate(options.cross_sections):
            tasks = [(size, true, index) for index in range(options.data_sets)]
            found = np.array(list(mapper(partial(limit_of, options=options), tasks)))
            observed, expected, inclusive, cuts, seconds = found.T
            print(
                f"{true:g} fb: excluded in {np.sum(observed < true)} of {len(tasks)}, and by the spectrum alone in"
                f" {np.sum(inclusive < true)}. Median limits: {np.median(observed):.2f} observed,"
                f" {np.median(expected):.2f} expected, {np.median(inclusive):.2f} inclusive."
                f" A cut was used in {np.count_nonzero(cuts)}. {seconds.sum():.0f} CPU s",
                flush=True,
            )


if __name__ == "__main__":
    main()
