"""The search of the spectrum: its false alarms, its bias, and what it finds in real and made-up samples."""

import argparse
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
from resumable import add_run_options, run_all
from scipy.optimize import least_squares
from scipy.special import kl_div, ndtr
from spectrum_samples import FURTHER_ROUGH, LOOK_ALIKES, ROUGH, SMOOTH, TRUE_BUMPS, empty_tail, plain_peak

import hepad
from hepad.core.regions import Window
from hepad.fit.binning import bin_histogram
from hepad.fit.curves import events_of
from hepad.fit.hunt import find_peaks
from hepad.fit.measurement import measure, measure_yield
from hepad.fit.peak import Peak
from hepad.fit.scope import Scope
from hepad.io.histogram import histogram_of

EVERYWHERE = Window(0, np.inf)
SIZES = (10**3, 10**4, 10**5, 10**6, 10**7)


def scope_of(histogram) -> Scope:
    """Bin a pair of counts and edges as a search does."""
    return Scope(bin_histogram(histogram_of(histogram, None, "data"), EVERYWHERE, None).spectrum, EVERYWHERE)


def searched(data, **keywords) -> dict:
    """Search, and return the candidates as JSON, with the CPU time. A numerical warning is a failure."""
    start = time.process_time()
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        candidates = hepad.search(data, jobs=1, **keywords).candidates
    fields = ("mass", "width", "local_z", "global_z", "trusted")
    records = [{name: getattr(one, name) for name in fields} | {"flags": list(one.flags)} for one in candidates]
    return {"candidates": records, "seconds": time.process_time() - start}


def described(candidates: list[dict], least: float = 3) -> str:
    texts = []
    for one in candidates:
        if one["global_z"] > least:
            numbers = f"{one['mass']:.5g} ({one['width'] / one['mass']:.2%}) {one['local_z']:.1f}σ local"
            texts.append(f"{numbers}, {one['global_z']:.1f}σ global {one['flags'] or 'trusted'}")
    return "; ".join(texts)


def _rng(name: str, *numbers: int) -> np.random.Generator:
    return np.random.default_rng([*name.encode(), *numbers])


def _smallest_p(task: tuple) -> dict:
    name, events, toy, seed = task
    found = find_peaks(scope_of(SMOOTH[name].histogram(events, _rng(name, events, toy, seed))))
    return {"p": float(np.exp(min((one.log_global_p for one in found.all), default=0)))}


def toys(options: argparse.Namespace) -> None:
    """Count false alarms, flagged or not, in smooth spectra of 10³ to 10⁷ events."""
    all_p = []
    for name in options.only or SMOOTH:
        tasks = [(name, events, toy, options.seed) for events in SIZES for toy in range(options.toys or 80)]
        p = np.array([one["p"] for one in run_all(_smallest_p, tasks, options)])
        by_size = " ".join(f"{share:.1%}" for share in np.mean(p.reshape(len(SIZES), -1) <= 0.05, axis=1))
        rare = [task[1:3] for task, value in zip(tasks, p, strict=True) if value <= 0.001]
        print(f"{name}: p ≤ 0.05 in {np.mean(p <= 0.05):.1%} (by size {by_size}); ≤ 0.001 in {rare}", flush=True)
        all_p += list(p)
    for limit in (0.05, 0.001):
        print(f"all {len(all_p)} toys: p ≤ {limit} in {np.mean(np.less_equal(all_p, limit)):.2%}")


def _peak_of_5_sigma(name: str) -> tuple[Peak, np.ndarray, np.ndarray]:
    """Return a peak of 3% in the middle of a spectrum of 10⁵ events, the counts with it, and their edges."""
    smooth = SMOOTH[name]
    _, edges = smooth.histogram(1, np.random.default_rng(0))
    mass = np.sqrt(smooth.low * smooth.high)
    shape = np.diff(ndtr((edges / mass - 1) / 0.03))
    peak = Peak(mass=mass, width=0.03 * mass, events=100.0)
    for _ in range(4):  # the yield is five times its error in this fit, on data without noise
        expected = smooth.expected(1e5, edges) + peak.events * shape
        _, error = measure_yield(scope_of((expected.round(), edges)), peak)
        peak = replace(peak, events=5 * error)
    return peak, smooth.expected(1e5, edges) + peak.events * shape, edges


def _yields(task: tuple) -> dict:
    name, first, count, seed = task
    peak, expected, edges = _peak_of_5_sigma(name)
    known, free = [], []
    for toy in range(first, first + count):
        scope = scope_of((_rng(name, toy, seed).poisson(expected).astype(float), edges))
        known.append(measure_yield(scope, peak))
        fitted = measure(scope, peak)
        free.append((events_of(scope.spectrum, fitted.peak).sum(), fitted.error_of_events(scope.spectrum)))
    return {"true": peak.events, "known shape": known, "free shape": free}


def bias(options: argparse.Namespace) -> None:
    """Give the bias of a peak's yield over its error, with its mass and width known, and with both fitted."""
    for name in options.only or SMOOTH:
        tasks = [(name, first, 20, options.seed) for first in range(0, options.toys or 100, 20)]
        parts = run_all(_yields, tasks, options)
        for kind in ("known shape", "free shape"):
            events, errors = np.concatenate([part[kind] for part in parts]).T
            pulls = (events - parts[0]["true"]) / errors
            mean = (events.mean() - parts[0]["true"]) / errors.mean()
            print(f"{name}, {kind}: bias {mean:+.2f} ± {len(pulls) ** -0.5:.2f};", end=" ")
            print(f"pulls {pulls.mean():+.2f} on average, with a spread of {pulls.std():.2f}", flush=True)


def _rough_toy(task: tuple) -> dict:
    name, events, toy, seed = task
    return searched((ROUGH | FURTHER_ROUGH)[name].histogram(events, _rng(name, events, toy, seed)))


def rough(options: argparse.Namespace, spectra: dict = ROUGH) -> None:
    """Count the toys with a trusted peak above 3.5σ global, in spectra with steps, thresholds and vetoes."""
    false, total = 0, 0
    for name in options.only or [name for name in spectra if name not in TRUE_BUMPS]:
        tasks = [(name, events, toy, options.seed) for events in (10**4, 10**6) for toy in range(options.toys or 10)]
        results = run_all(_rough_toy, tasks, options)
        seconds = np.mean([result["seconds"] for result in results])
        listed = sum(any(one["global_z"] > 3.5 for one in result["candidates"]) for result in results)
        print(f"{name}: {listed} of {len(tasks)} list a peak, {seconds:.1f} CPU s a toy", flush=True)
        for task, result in zip(tasks, results, strict=True):
            if text := described([one for one in result["candidates"] if one["trusted"]], 3.5):
                print(f"    {task[1]:.0e} events, toy {task[2]}: {text}", flush=True)
                false += 1
        total += len(tasks)
    print(f"a trusted peak in {false} of {total}")


def further_rough(options: argparse.Namespace) -> None:
    """The same for the spectra that were made up after the method."""
    rough(options, FURTHER_ROUGH)


def _look_alike(task: tuple) -> dict:
    name, size, seed = task
    return searched({"m": LOOK_ALIKES[name].draw(np.random.default_rng([seed, size]), size)}, mass="m")


def look_alikes(options: argparse.Namespace) -> None:
    """Search look-alikes of well-known samples. A particle counts if it is trusted, above 3σ global and within 2%."""
    tasks = [(name, size, options.seed) for name in options.only or LOOK_ALIKES for size in LOOK_ALIKES[name].sizes]
    for (name, size, _), result in zip(tasks, run_all(_look_alike, tasks, options), strict=True):
        sample = LOOK_ALIKES[name]
        trusted = [one for one in result["candidates"] if one["trusted"] and one["global_z"] > 3]
        known = np.array(sample.particles + sample.faint)
        found = [float(mass) for mass in known if any(abs(one["mass"] / mass - 1) < 0.02 for one in trusted)]
        false = [one for one in trusted if np.all(np.abs(one["mass"] / known - 1) > 0.03)]
        missed = [mass for mass in sample.particles if mass not in found]
        print(
            f"{name}, {size:,}: found {found}, missed {missed}, false [{described(false)}], {result['seconds']:.0f} s"
        )


def _plain_toy(seed: int) -> dict:
    return searched(plain_peak(np.random.default_rng(seed)))


def _tail_toy(seed: int) -> dict:
    return searched({"m": empty_tail(np.random.default_rng(seed))}, mass="m", range=(500, 6000))


def peaks(options: argparse.Namespace) -> None:
    """Seek a plain peak on a falling background, and a peak of 30 events in an empty tail."""
    for function, mass, count in ((_plain_toy, 125, 300), (_tail_toy, 3000, 20)):
        seeds = [options.seed * count + toy for toy in range(options.toys or count)]
        first = [result["candidates"][0] for result in run_all(function, seeds, options)]
        right = [one for one in first if abs(one["mass"] - mass) < 2 * one["width"]]
        z = [one["global_z"] for one in right]
        flags = [one["flags"] for one in right if one["flags"]]
        print(f"at {mass}: first in {len(right)} of {len(seeds)}, flagged in {len(flags)} {flags};", end=" ")
        print(f"global Z at least {min(z):.1f}, median {np.median(z):.1f}", flush=True)


def _published_file(path: str) -> dict:
    header = Path(path).read_text().splitlines()[0]
    if header.startswith("low,high"):
        return searched(path, bins=header)
    return searched(path) if "hepdata" in path else searched(path, mass="M")


def published(options: argparse.Namespace) -> None:
    """Search each CSV file in `--folder`: HEPData's export, bins as low,high,count[,error], or events with a mass M."""
    paths = [str(path) for path in sorted(options.folder.glob("*.csv"))]
    for path, result in zip(paths, run_all(_published_file, paths, options), strict=True):
        first, *others = result["candidates"]
        print(f"{Path(path).name}, {result['seconds']:.0f} s: {described([first], -1)}; {described(others, 2.5)}")


def _plain_deviance(counts: np.ndarray, edges: np.ndarray, peaks: list[np.ndarray]) -> float:
    """Fit the dijet formula of four parameters at 13 TeV, and the yields of these shapes, without hepad."""
    x = np.linspace(edges[:-1], edges[1:], 21)[1::2] / 13_000  # ten points in each bin
    terms = np.array([x**0, np.log1p(-x), np.log(x), np.log(x) ** 2])
    widths, weights = np.diff(edges), np.sqrt(counts + 1)
    start = np.linalg.lstsq((terms.mean(axis=1) * weights).T, np.log((counts + 1) / widths) * weights)[0]

    def residuals(parameters: np.ndarray) -> np.ndarray:
        mean = np.exp(np.tensordot(parameters[:4], terms, 1)).mean(axis=0) * widths
        mean = mean + sum(events * peak for events, peak in zip(parameters[4:], peaks, strict=True))
        return np.sign(counts - mean) * np.sqrt(2 * kl_div(counts, mean).clip(0))

    return 2 * least_squares(residuals, np.r_[start, np.ones(len(peaks))], x_scale="jac").cost


def wide_peaks(options: argparse.Namespace) -> None:
    """Add Gaussians at 4.5 TeV to the bins of atlas_dijet_37fb.csv in `--folder`, and give their local significance."""
    low, high, data = np.loadtxt(options.folder / "atlas_dijet_37fb.csv", delimiter=",", skiprows=1, unpack=True)
    edges = np.r_[low, high[-1]]
    for width, events in ((0.05, 892), (0.07, 1200), (0.1, 1576)):
        shape = np.diff(ndtr((edges / 4500 - 1) / width))
        counts = [data + (times * events * shape).round() for times in (1, 2, 4, 8)]
        plain = np.sqrt(_plain_deviance(counts[0], edges, []) - _plain_deviance(counts[0], edges, [shape]))
        formula = searched((counts[0], edges), fit="dijet")["candidates"][0]["local_z"]
        smooth = ", ".join(f"{searched((one, edges))['candidates'][0]['local_z']:.1f}" for one in counts)
        print(f"{width:.0%}, {events}: plain {plain:.1f}, dijet {formula:.1f}; with 1, 2, 4 and 8 times that, {smooth}")


def main() -> None:
    functions = (toys, bias, rough, further_rough, look_alikes, peaks, published, wide_peaks)
    checks = {check.__name__: check for check in functions}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("--only", nargs="+", help="the names of some spectra")
    parser.add_argument("--toys", type=int, help="the number for each spectrum and size")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", type=Path, default=Path())
    add_run_options(parser)
    options = parser.parse_args()
    checks[options.check](options)


if __name__ == "__main__":
    main()
