"""Measure how often the search's candidates are false, and how little signal they need."""

import argparse
import resource
import tempfile
import time
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from backgrounds import FEATURES, KNOWN, LATER, background, with_peak

import hepad
from hepad.core.events import with_features
from hepad.features.sets import feature_names
from hepad.searches.inputs import read_inputs
from hepad.searches.peaks import find_peaks
from hepad.searches.settings import Settings
from hepad.searches.statistic import Experiment
from hepad.searches.workers import Workers

WINDOW = (3300, 3700)


def candidates(table, features, options, seed=0):
    """Those of `hepad.search` with its default settings. The window counts, which do not change them, are left out."""
    config = hepad.SearchConfig(table=table, features=features, seed=seed)
    settings = Settings(config)
    inputs = read_inputs(config, settings)
    data = with_features(inputs.data, settings.features)
    findings = find_peaks(Experiment(data, inputs.template, (seed,)), settings, inputs, Workers(options.jobs))
    return sorted((one for found in findings for one in found.candidates), key=lambda one: one.log_p)


def first_trusted(found):
    return next((one for one in found if one.trusted), None)


def significance(found, at=None):
    """Of the first trusted candidate, if it is within 5% of the mass `at`."""
    first = first_trusted(found)
    return first.global_z if first and (at is None or abs(first.mass / at - 1) < 0.05) else 0.0


def seeds(options):
    return range(options.first_seed, options.first_seed + options.seeds)


def null(options):
    """Data sets whose masses are shuffled, so that the features tell nothing about them."""
    p = []
    for seed in seeds(options):
        table = background(list(KNOWN)[seed % len(KNOWN)], options.rows, seed)
        table["mjj"] = np.random.default_rng(seed).permutation(table["mjj"])
        p.append(min((one.global_p for one in candidates(table, FEATURES, options, seed)), default=1))
    print({level: int(np.sum(np.array(p) <= level)) for level in (0.1, 0.01, 0.001)}, "of", len(p))


def backgrounds(options):
    """Each made-up background, with a peak if there is a strength."""
    for name in options.names:
        texts, start = [], time.process_time()
        for seed in seeds(options):
            table = background(name, options.rows, seed)
            table = with_peak(table, options.strength, seed) if options.strength else table
            found = candidates(table, FEATURES, options, seed)
            flags = {flag for one in found if one.global_z > 3 for flag in one.flags}
            texts.append(
                f"{significance(found, 3500 if options.strength else None):.1f}"
                + "".join(f"({flag})" for flag in flags)
            )
        print(f"{name}: trusted Z (flags above 3)", *texts, f"in {time.process_time() - start:.0f} CPU s", flush=True)


def windows(options):
    """The whole search on each made-up background: its largest local Z, and its flags."""
    for name in options.names:
        for seed in seeds(options):
            table = background(name, options.rows, seed)
            result = hepad.search(table, features=FEATURES, classifier="anomaly", jobs=options.jobs, seed=seed)
            print(f"{name}: local Z {result.best.local_z:.1f}, flags {list(result.flags)}", flush=True)


def _columns(path, features):
    names = ("mjj", *feature_names(features))
    table = hepad.read_table(path, columns=names)
    return {name: table[name].to_numpy() for name in names}


def _inside(mass):
    return (mass >= WINDOW[0]) & (mass < WINDOW[1])


def simulated(options):
    """Simulated QCD, with random rows of a signal if one is given."""
    qcd = _columns(options.qcd, options.features)
    if not options.signal:
        print(candidates(qcd, options.features, options))
        return
    signal, z = _columns(options.signal, options.features), []
    for seed in seeds(options):
        order = np.random.default_rng(seed).permutation(len(signal["mjj"]))
        wanted = round(options.strength * np.sqrt(_inside(qcd["mjj"]).sum()))
        rows = order[: np.searchsorted(_inside(signal["mjj"][order]).cumsum(), wanted) + 1]
        found = candidates(
            {name: np.r_[qcd[name], signal[name][rows]] for name in qcd}, options.features, options, seed
        )
        z.append(significance(found, 3500))
        print(f"  {found[:3]}", flush=True)
    print(f"S/sqrt(B) = {options.strength}: median Z {np.median(z):.2f} of", np.round(sorted(z), 1))


def pulls(options):
    """The errors of a fitted peak near 5σ, whose true mass, width and yield are known."""
    rows = []
    for name, seed in product(options.names, seeds(options)):
        table = with_peak(background(name, options.rows, seed), options.strength, seed)
        if (one := first_trusted(candidates(table, FEATURES, options, seed))) and one.global_z > 4:
            fitted = np.array([one.mass, one.width, one.signal_events])
            miss = fitted - (3500, 140, len(table["mjj"]) - options.rows)
            rows.append(
                [one.global_z, miss[0] / 35, *miss / (one.mass_error, one.width_error, one.signal_events_error)]
            )
    for name, values in zip(
        ["Z", "mass error in %", "mass pull", "width pull", "yield pull"], np.transpose(rows), strict=True
    ):
        print(
            f"{name}: mean {values.mean():.2f}, deviation {values.std(ddof=1):.2f}, largest {np.abs(values).max():.2f}"
        )
    print(len(rows), "of", len(options.names) * options.seeds, "are above 4 sigma")


def speed(options):
    """Simulated QCD drawn with replacement and smeared, with shuffled masses, at any number of rows."""
    qcd, rng = _columns(options.qcd, options.features), np.random.default_rng(0)
    candidates({name: values[:20_000] for name, values in qcd.items()}, options.features, options)  # compiles
    rows = rng.integers(len(qcd["mjj"]), size=options.rows)
    table = {name: (values[rows] * rng.normal(1, 0.01, len(rows))).astype(np.float32) for name, values in qcd.items()}
    table["mjj"] = rng.permutation(table["mjj"])
    with tempfile.NamedTemporaryFile(suffix=".parquet") as file:  # so that only the search's own memory counts
        pq.write_table(pa.table(table), file.name)
        del table, qcd
        start, cpu = time.perf_counter(), time.process_time()
        candidates(file.name, options.features, options)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{time.perf_counter() - start:.1f} s, {time.process_time() - cpu:.1f} CPU s, {memory:.2f} GB")


def main() -> None:
    checks = {check.__name__: check for check in (null, backgrounds, windows, simulated, pulls, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("--names", nargs="+", default=[*KNOWN, *LATER], help="of the made-up backgrounds")
    parser.add_argument("--qcd", help="a table of simulated background")
    parser.add_argument("--signal", help="a table of simulated signal")
    parser.add_argument("--features", default="baseline", help="for the simulation")
    parser.add_argument("--strength", type=float, default=0.0, help="S/sqrt(B) from 3300 to 3700 GeV")
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    checks[options.check](options)


if __name__ == "__main__":
    main()
