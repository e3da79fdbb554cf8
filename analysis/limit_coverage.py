"""Does `hepad.limit` cover? Set a limit on many independent data sets that hold a signal, and count the exclusions.

The true signal is a multiple of the median limit of data sets without one. Each data set has its own background, signal
and simulation, and each limit makes its own choice of window and background, and its own training.
"""

import argparse
import time

import numpy as np
from limit_samples import CASES
from resumable import add_run_options, run_all

from hepad.limits.by_tagger import Task
from hepad.limits.config import config_of
from hepad.limits.run import prepare
from hepad.limits.selections import quoted, significance_of

TRIALS = {"tagger": 150}


def trial(task: tuple[str, float, list[int]]) -> dict:
    """These are the stages of hepad.limit up to the limits. It goes on to the diagnostics and the exports."""
    name, events, seed = task
    start, case = time.process_time(), CASES[name]
    prepared = prepare(config_of(None, case.keywords(case.data(events, seed), seed))[0])
    (problem,) = prepared.solver(jobs=1).problems(Task(*prepared.signals[0]))
    limits = quoted([*problem.selections, problem.inclusive][0], prepared.options.seed)
    low, high = limits.model.interval(limits.rise)
    return {
        "observed": limits.observed,
        "median": limits.expected[2],
        "best": limits.model.best_fit(),
        "low": low,
        "high": high,
        "z": significance_of(limits.model),
        "toys": limits.from_toys,
        "seconds": time.process_time() - start,
    }


def trials(name: str, events: float, part: int, count: int, options: argparse.Namespace) -> dict[str, np.ndarray]:
    found = run_all(trial, [(name, events, [options.seed, part, index]) for index in range(count)], options)
    return {key: np.array([one[key] for one in found]) for key in found[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--multiples", type=float, nargs="+", default=[1, 2.5], help="of the median limit")
    parser.add_argument("--trials", type=int, help="by default 300, and 150 for the tagger")
    parser.add_argument("--without-signal", type=int, default=21, help="the data sets that give the median limit")
    parser.add_argument("--seed", type=int, default=0)
    add_run_options(parser)
    options = parser.parse_args()
    for name in options.cases:
        empty = trials(name, 0.0, 0, options.without_signal, options)
        median = float(f"{np.median(empty['median']):.3g}")
        print(
            f"{name}: the median limit is {median:g} events; the largest local Z is {empty['z'].max():.1f}", flush=True
        )
        for multiple in options.multiples:
            true, count = multiple * median, options.trials or TRIALS.get(name, 300)
            found = trials(name, true, round(10 * multiple), count, options)
            error = np.mean(found["high"] - found["low"]) / 2
            covers = np.mean((found["low"] <= true) & (true <= found["high"]))
            print(
                f"  {multiple:g} x: excluded in {np.sum(found['observed'] < true)} of {count}."
                f" Bias {(found['best'].mean() - true) / error:+.2f} of the error {error:.3g};"
                f" scatter {found['best'].std():.3g}; the interval covers in {covers:.1%}."
                f" Toys in {found['toys'].sum()}. {found['seconds'].sum():.0f} CPU s",
                flush=True,
            )


if __name__ == "__main__":
    main()
