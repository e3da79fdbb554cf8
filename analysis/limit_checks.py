"""Checks of the limits: their strength, their agreement with the search, and what other programs make of them.

`dijet` needs iminuit, and `exports` needs pyhf and hepdata-validator.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from limit_samples import CASES
from resumable import add_run_options, run_all
from scipy.optimize import brentq
from scipy.special import kl_div, ndtr

import hepad
from hepad.features.sets import FEATURE_SETS

SQRT_S = 13000


def w_prime(options: argparse.Namespace, features: str = "baseline", **more) -> hepad.LimitResult:
    search = hepad.SearchConfig(table=options.background, features=features, jobs=options.jobs)
    signal = {
        "table": options.signal,
        "mass": 3500,
        "generated": len(hepad.read_table(options.signal, columns=["mjj"])),
    }
    return hepad.limit(search=search, luminosity=138, signal=[signal], **more)


def strength(options: argparse.Namespace) -> None:
    """The expected limit on the simulated signal, without systematics."""
    for features in ("baseline", "extended3"):
        (point,) = w_prime(options, features).points
        print(f"{features}: expected {point.expected[2]:.3f} fb, inclusive {point.inclusive_expected:.2f} fb")


def _significances(task: tuple[str, str, int, int]) -> dict:
    background, signal, events, seed = task
    if background in CASES:
        case = CASES[background]
        keywords = case.keywords(case.data(events, [seed]), [seed])
    else:
        columns = ["mjj", *FEATURE_SETS["baseline"]]
        qcd, sample = (
            pd.DataFrame({name: np.asarray(table[name]) for name in columns})
            for table in (hepad.read_table(path, columns=columns) for path in (background, signal))
        )
        sample = sample.sample(frac=1, random_state=seed)
        data = pd.concat([qcd.sample(frac=0.5, random_state=seed), sample[:events]])
        search = hepad.SearchConfig(table=data, features="baseline", range=(2900, 4100), seed=seed, jobs=1)
        simulated = {"table": sample[events:], "mass": 3500, "generated": len(sample) - events}
        keywords = {"search": search, "luminosity": 1, "signal": [simulated]}
    (point,) = hepad.limit(**keywords).points
    near = [one.global_z for one in hepad.search(keywords["search"]).candidates if abs(one.mass / point.mass - 1) < 0.1]
    return {"search": max(near, default=0), "limit": point.local_z}


def story(options: argparse.Namespace) -> None:
    """The limit's local Z against the search's global one, in the first 20 draws that the search has at 5σ to 10σ."""
    sample = (str(options.background), str(options.signal), 175) if options.background else ("smooth", "", 520)
    found, seed = [], 0
    while len(found) < 20:
        tasks = [(*sample, seed + k) for k in range(20 - len(found))]
        found += [one for one in run_all(_significances, tasks, options) if 5 <= one["search"] <= 10]
        seed += len(tasks)
    search, limit = np.array([(one["search"], one["limit"]) for one in found]).T
    print(
        f"The limit's Z is at least the search's in {np.sum(limit >= search)} of 20, out of {seed} draws."
        f" Medians {np.median(limit):.1f} and {np.median(search):.1f}; least lead {np.min(limit - search):+.1f}"
    )


def _limits_with_minuit(low, high, counts, mass: float, guess: float) -> tuple[float, float]:
    """The observed and the median limit on a Gaussian of 3% over the dijet formula with four parameters."""
    from iminuit import Minuit

    x = np.linspace(low, high, 41)[1::2] / SQRT_S
    terms = np.array([np.ones(x.shape), np.log1p(-x), np.log(x / 0.15), np.log(x / 0.15) ** 2])
    signal = ndtr((high / mass - 1) / 0.03) - ndtr((low / mass - 1) / 0.03)
    roots = np.sqrt(counts + 0.5)
    start = np.linalg.lstsq(terms.mean(axis=1).T * roots[:, None], np.log(roots**2 / (high - low)) * roots)[0]

    def background(parameters):
        return np.exp(np.tensordot(parameters, terms, 1)).mean(axis=0) * (high - low)

    def fit(data, events=None):
        minuit = Minuit(lambda p: 2 * kl_div(data, background(p[1:]) + p[0] * signal).sum(), np.r_[events or 0, start])
        minuit.errors = [guess / 2, 1e-3, 0.1, 0.01, 0.01]
        minuit.limits[0], minuit.fixed[0] = (0, None), events is not None
        minuit.tol, minuit.strategy = 1e-3, 2
        return minuit.migrad().migrad()

    empty = fit(counts, 0)
    best, asimov = min(empty, fit(counts), key=lambda one: one.fval), background(empty.values[1:])

    def cls(events):
        q, median = max(fit(counts, events).fval - best.fval, 0) * (events > best.values[0]), fit(asimov, events).fval
        position = q**0.5 - median**0.5 if q <= median else (q - median) / (2 * median**0.5)
        return ndtr(-position - median**0.5) / ndtr(-position)

    observed = brentq(lambda events: cls(events) - 0.05, guess / 5, guess * 5, rtol=1e-3)
    return observed, brentq(lambda events: fit(asimov, events).fval - 1.96**2, guess / 5, guess * 5, rtol=1e-3)


def dijet(options: argparse.Namespace) -> None:
    """Generic peaks on a published dijet spectrum, against a profile likelihood that shares no code with hepad."""
    bins = pd.read_csv(options.dijets)
    search = hepad.SearchConfig(table=options.dijets, bins="low,high,count", fit="dijet", sqrt_s=SQRT_S, jobs=1)
    signal = {"mass": list(range(1500, 7001, 500)), "width": 0.03}
    for point in hepad.limit(search=search, luminosity=1, signal=[signal]).points:
        columns = (bins[name].to_numpy(float) for name in ("low", "high", "count"))
        observed, median = _limits_with_minuit(*columns, point.mass, point.expected[2])
        print(
            f"{point.mass:g}: observed {point.observed:.4g} events ({point.observed / observed - 1:+.1%}), expected"
            f" {point.expected[2]:.4g} ({point.expected[2] / median - 1:+.1%}); {point.background_family}"
            + ", toys"
            * point.from_toys,
            flush=True,
        )


def exports(options: argparse.Namespace) -> None:
    """pyhf's limits on the workspaces, the names that the cards share, and the submission."""
    import pyhf_reader
    from datacard_reader import Card
    from hepdata_validator.full_submission_validator import FullSubmissionValidator

    luminosity = [{"name": "luminosity", "rate": 0.025}]
    results = {"simulated": w_prime(options, systematic=luminosity)}
    for name, case in CASES.items():
        results[name] = hepad.limit(**case.keywords(case.data(0, [0]), [0]), systematic=luminosity)
    names = []
    for name, result in results.items():
        (point,) = result.points
        with tempfile.TemporaryDirectory() as folder:
            result.write(folder)
            fit = Path(folder, "fits", point.name)
            workspace, size = json.loads((fit / "workspace.json").read_text()), (fit / "workspace.json").stat().st_size
            names.append(set(Card(fit / "datacard.txt").names[1:]))
            is_valid = FullSubmissionValidator().validate(archive=f"{folder}/hepdata.zip")
        ours = np.array([point.fixed_efficiency["observed"], point.fixed_efficiency["expected"][2]])
        observed, (median,), _ = pyhf_reader.results(workspace, ours, bands=[0])
        print(
            f"{name}: pyhf is {np.abs([observed, median] / ours - 1).max():.2%} from our limits of the export, and"
            f" {observed / point.observed - 1:+.1%} and {median / point.expected[2] - 1:+.1%} from the quoted observed"
            f" and median ones{' of toys' * point.from_toys}. {size / 1e3:.0f} kB. Valid for HEPData: {is_valid}",
            flush=True,
        )
    print(
        "Names in more than one card:",
        {name for k, own in enumerate(names) for other in names[:k] for name in own & other},
    )


def main() -> None:
    checks = {check.__name__: check for check in (strength, story, dijet, exports)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="+", choices=checks)
    parser.add_argument("--background", type=Path, help="simulated QCD")
    parser.add_argument("--signal", type=Path, help="a simulated signal at 3500 GeV")
    parser.add_argument("--dijets", type=Path, help="a CSV file with the columns low, high and count")
    add_run_options(parser)
    options = parser.parse_args()
    for name in options.checks:
        checks[name](options)


if __name__ == "__main__":
    main()
