"""Measure how often the candidates in regions are false, and how surely a true one is trusted.

Each search is kept as it finishes, so an interrupted run goes on where it stopped.
"""

import argparse
import warnings
from collections import Counter
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import region_samples
from backgrounds import FEATURES, FROM_CUTS, KNOWN, LATER, background, with_peak
from resumable import add_run_options, run_all

import hepad
from hepad.searches.checks.table import CHECKS, REGION_CHECKS

SIGNALS = {"two_prong": ("signal_qq", "baseline"), "three_prong": ("signal_qqq", "extended3")}
SIGNALS |= {"heavy": ("signal_heavy", "extended3")}
THRESHOLDS = {"two_prong": 1.01, "three_prong": 1.04, "heavy": 0.64}  # the S/√B at which hepad 0.2.0 reaches 5σ
_FIELDS = ("mass", "mass_error", "width", "width_error", "signal_events", "signal_events_error", "local_z", "global_z")


def candidates(table, seed=0, **keywords):
    """Search on one core, and return the candidates as plain records."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", hepad.HepadWarning)
        result = hepad.search(table, seed=seed, jobs=1, **keywords)
    return [
        {name: getattr(one, name) for name in (*_FIELDS, "global_p")} | {"flags": list(one.flags)}
        for one in result.candidates
    ]


def trusted_z(found, at=None, within=0.05):
    """Return the largest global Z of a trusted candidate, anywhere or near the mass `at`."""
    near = [one for one in found if at is None or abs(one["mass"] / at - 1) < within]
    return max((one["global_z"] for one in near if not one["flags"]), default=0.0)


def seeds(options, usual):
    return range(options.first_seed, options.first_seed + (options.seeds or usual))


def print_false_alarms(name, searches):
    z = np.array([trusted_z(found) for found in searches])
    flagged = sum(any(one["flags"] and one["global_z"] > 3 for one in found) for found in searches)
    counts = f"{np.sum(z >= 3)} of {len(z)} trusted at 3 sigma, {np.sum(z >= 4)} at 4"
    print(f"{name}: {counts}; the largest has {z.max():.1f}; {flagged} list a flagged one above 3", flush=True)


def print_discoveries(name, z):
    counts = f"{np.sum(np.array(z) > 5)} of {len(z)} trusted above 5 sigma, {np.sum(np.array(z) > 0)} at all"
    print(f"{name}: {counts}; median {np.median(z):.1f} of", *np.round(z, 1), flush=True)


def search_sample(task):
    name, folder, *arguments = task
    table, keywords = getattr(region_samples, name)(Path(folder), *arguments)
    return candidates(table, **keywords)


def false_peaks(options):
    """A veto, two triggers and a wrong simulation. None has a resonance."""
    for name in options.names or ("z_veto", "two_triggers", "wrong_simulation"):
        tasks = [(name, options.folder, seed) for seed in seeds(options, 20)]
        print_false_alarms(name, run_all(search_sample, tasks, options))


def resonances(options):
    """Two particles side by side, and a wide one."""
    for name, masses in (("two_resonances", (3300, 3700)), ("wide_resonance", (3500,))):
        searches = run_all(search_sample, [(name, options.folder, seed) for seed in seeds(options, 10)], options)
        within = 0.05 if len(masses) > 1 else 0.15
        print_discoveries(name, [min(trusted_z(found, mass, within) for mass in masses) for found in searches])


def simulation(options):
    """The same data with no simulation, with one as large as the data, and with one of 0.3 times their size."""
    for size in (0, 1, 0.3):
        tasks = [("with_simulation", options.folder, seed, size) for seed in seeds(options, 5)]
        z = [trusted_z(found, 3500) for found in run_all(search_sample, tasks, options)]
        print_discoveries(f"a simulation of {size} times the data", z)


def search_signal(task):
    name, folder, strength, draw, seed, searched = task
    table, keywords = region_samples.with_signal(Path(folder), *SIGNALS[name], strength, draw)
    return candidates(table, seed, range=searched, **keywords)


def signals(options):
    """Each simulated signal at 1.5 times its threshold, in a range and with no resolution given."""
    for name in options.names or SIGNALS:
        tasks = [(name, options.folder, 1.5 * THRESHOLDS[name], seed, 0, (2900, 4400)) for seed in seeds(options, 10)]
        searches = run_all(search_signal, tasks, options)
        print_discoveries(name, [trusted_z(found, 3500) for found in searches])
        print("  flags at its mass:", Counter(f for found in searches for f in _nearest(found, 3500)["flags"]))


def _nearest(found, mass):
    near = [one for one in found if abs(one["mass"] / mass - 1) < 0.05]
    return max(near, key=lambda one: one["global_z"], default={"flags": ["absent"]})


def stability(options):
    """One data set near 6σ, with several seeds of the search."""
    tasks = [("two_prong", options.folder, 1.1, options.draw, seed, None) for seed in seeds(options, 10)]
    print_discoveries("one data set", [trusted_z(found, 3500) for found in run_all(search_signal, tasks, options)])


def search_background(task):
    name, rows, seed, strength = task
    table = background(name, rows, seed)
    return candidates(with_peak(table, strength, seed) if strength else table, seed, features=FEATURES)


def backgrounds(options):
    """Each made-up background."""
    everything = []
    for name in options.names or (*KNOWN, *LATER, *FROM_CUTS):
        searches = run_all(search_background, [(name, options.rows, seed, 0) for seed in seeds(options, 5)], options)
        print_false_alarms(name, searches)
        everything += searches
    print_false_alarms("all", everything)


def pulls(options):
    """The errors of a made-up peak of 4% width, whose true mass and width are known."""
    tasks = [(name, options.rows, seed, 0.8) for name, seed in product(options.names or KNOWN, seeds(options, 5))]
    peaks = [_nearest(found, 3500) for found in run_all(search_background, tasks, options)]
    peaks = [one for one in peaks if not one["flags"] and one["global_z"] > 4]
    print(len(peaks), "of", len(tasks), "are trusted above 4 sigma")
    for name, truth in (("mass", 3500), ("width", 140)):
        values = np.array([(one[name] - truth) / one[f"{name}_error"] for one in peaks])
        print(f"pull of the {name}: mean {values.mean():.2f}, deviation {values.std(ddof=1):.2f}")


def search_shuffled(seed):
    table = background(list(KNOWN)[seed % len(KNOWN)], 2000, seed)
    table["mjj"] = np.random.default_rng(seed).permutation(table["mjj"])
    # Flagged candidates count too, and no check changes a p-value. So the checks, half of the time, are left out.
    with patch.dict(CHECKS, clear=True), patch.dict(REGION_CHECKS, clear=True):
        return min((one["global_p"] for one in candidates(table, seed, features=FEATURES)), default=1.0)


def null(options):
    """Small data sets whose masses are shuffled, so that the features tell nothing about them. Flagged ones count."""
    p = np.array(run_all(search_shuffled, seeds(options, 2000), options))
    print({level: int(np.sum(p <= level)) for level in (0.1, 0.01, 0.001)}, "of", len(p))


def confirm_nothing(task):
    """Confirm a true peak's candidate on several backgrounds without it."""
    name, first_seed, draws = task
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", hepad.HepadWarning)
        table = with_peak(background(name, 10_000, first_seed), 4, first_seed, ranks=(0.5, 0.5, 0.5, 0.5))
        first = hepad.search(table, features=FEATURES[: 2 + first_seed % 2], jobs=1)
        number = 1 + next(k for k, one in enumerate(first.candidates) if one.region)
        tables = (background(name, 10_000, first_seed + 1 + k) for k in range(draws))
        return [hepad.confirm(first, table, candidate=number).local_z for table in tables]


def confirm(options):
    """The local Z of `hepad confirm` on small made-up backgrounds."""
    names = ("independent", "scaling", "fixed_peaks", "mixture", "turn_on")
    draws = (options.seeds or 500) // 10
    tasks = [(name, options.first_seed + 1001 * k, draws) for k, name in enumerate(2 * names)]
    z = np.concatenate(run_all(confirm_nothing, tasks, options))
    print(f"{len(z)} draws: mean {z.mean():.2f}, deviation {z.std(ddof=1):.2f}, largest {z.max():.1f}")


def count_windows(task):
    folder, rows, seed = task
    table = region_samples.drawn(region_samples.simulated(Path(folder), "qcd"), rows, np.random.default_rng(seed))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", hepad.HepadWarning)
        result = hepad.search(table, features="baseline", scan=(3100, 3900, 100, 400), seed=seed, jobs=1)
    return [[point.local_z for point in window.working_points] for window in result.windows]


def windows(options):
    """The local Z of the counts in windows, on random parts of the simulated QCD."""
    tasks = [(options.folder, options.rows, seed) for seed in seeds(options, 20)]
    z = np.array(run_all(count_windows, tasks, options))
    print("mean by working point", z.mean(axis=(0, 1)).round(2), "and by window", z.mean(axis=(0, 2)).round(2))
    print("deviation by working point", z.std(axis=(0, 1)).round(2), "and by window", z.std(axis=(0, 2)).round(2))
    print(f"largest of each search's {z[0].size} counts:", np.sort(z.max(axis=(1, 2))).round(1))


def main() -> None:
    all_checks = (false_peaks, resonances, simulation, signals, stability, backgrounds, pulls, null, confirm, windows)
    checks = {check.__name__: check for check in all_checks}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("--folder", help="of the simulated tables")
    parser.add_argument("--names", nargs="+", help="of the samples, signals or backgrounds")
    parser.add_argument("--rows", type=int, default=100_000, help="of a made-up background, or of a part of the QCD")
    parser.add_argument("--seeds", type=int, help="their number")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--draw", type=int, default=1, help="stability: the seed of the data set")
    add_run_options(parser)
    options = parser.parse_args()
    checks[options.check](options)


if __name__ == "__main__":
    main()
