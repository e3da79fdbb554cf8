"""The inclusive search of the spectrum: its false alarms, its bias, and what it finds in real and made-up samples."""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from scipy.interpolate import BSpline
from spectrum_samples import LOOK_ALIKES, ROUGH, SMOOTH

import hepad
from hepad.core.regions import Window
from hepad.io.histogram import histogram_of
from hepad.searches.spectrum.bins import Bins
from hepad.searches.spectrum.scan import Scope
from hepad.searches.spectrum.selection import Selection
from hepad.searches.spectrum.statistic import SpectrumSearch


def candidates_in(histogram, reference=None, resolution=None) -> list[hepad.Candidate]:
    """Give what `hepad.search` does for a pair of counts and edges, without the time for its records."""
    reference = reference and histogram_of(reference, None, "template")
    search = SpectrumSearch(Window(*histogram[1][[0, -1]]), resolution, reference)
    return list(search.find_in(histogram_of(histogram, None, "data")).candidates)


def described(candidates) -> str:
    shown = [one for one in candidates if one.global_z > 2]
    return ", ".join(f"{one.mass:.5g} at {one.global_z:.1f}σ{'' if one.trusted else list(one.flags)}" for one in shown)


def toys(options: argparse.Namespace) -> None:
    """Count false alarms, flagged or not, in smooth spectra. Their sizes are 10³, 10⁴ ... 10⁷ events in turn."""
    for name in options.only or SMOOTH:
        start, found = time.process_time(), []
        for toy in range(options.toys):
            rng = np.random.default_rng([options.seed, list(SMOOTH).index(name), toy])
            candidates = candidates_in(SMOOTH[name].histogram(10 ** (3 + toy % 5), rng))
            found.append(min(((one.global_p, one.global_z) for one in candidates), default=(1, 0)))
        p, z = np.array(found).T
        by_size = " ".join(f"{np.mean(p[k::5] <= 0.05):.1%}" for k in range(5))
        print(f"{name}: p ≤ 0.05 in {np.mean(p <= 0.05):.1%} (by size {by_size}), {np.sum(z > 3)} above 3σ,", end=" ")
        print(f"largest {z.max():.1f}σ, {(time.process_time() - start) / options.toys:.3f} CPU s a toy", flush=True)


def spurious(_: argparse.Namespace) -> None:
    """Fit spectra without noise by three kinds of background, and give the largest false peak in σ of its yield."""
    for name, spectrum in SMOOTH.items():
        edges = np.geomspace(spectrum.low, spectrum.high, 401)
        for events in (1e4, 1e7):
            bins = Bins(np.log(edges), spectrum.expected(events, edges), np.ones(400))
            x, share = bins.centres - bins.centres.mean(), np.exp(bins.centres) / (1.625 * spectrum.high)
            knots = np.r_[[x[0]] * 3, np.linspace(x[0], x[-1], 2 + round(bins.span / 0.2)), [x[-1]] * 3]
            ours = Selection(Scope(bins, *bins.edges[[0, -1]], None)).run().best
            fits = {
                "dijet function": _log_linear_fit(bins, np.column_stack([x**0, np.log1p(-share), x, x**2, x**3])),
                "spline": _log_linear_fit(bins, BSpline.design_matrix(x, knots, 3).toarray()),
                "hepad": (ours.total, ours.derivatives, ours.covariance),
            }
            print(f"{name}, {events:.0e}:", "; ".join(f"{key} {_false_z(bins, *one):.2f}" for key, one in fits.items()))


def _log_linear_fit(bins: Bins, basis: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the fitted counts, their derivatives by the parameters, and the parameters' covariance."""
    basis, expected = np.linalg.qr(basis)[0], bins.counts
    for _ in range(50):
        root, target = np.sqrt(expected), np.log(expected) + (bins.counts / expected - 1).clip(max=3)
        expected = np.exp(basis @ np.linalg.lstsq(basis * root[:, None], target * root)[0])
    return expected, basis * expected[:, None], np.linalg.inv(basis.T * expected @ basis)


def _false_z(bins: Bins, expected: np.ndarray, derivatives: np.ndarray, covariance: np.ndarray) -> float:
    """Return the largest significance of a peak or dip that is 3% wide and lies two widths inside the spectrum."""
    positions = np.arange(bins.edges[0] + 0.06, bins.edges[-1] - 0.06, 0.01)
    bells = np.exp(-0.5 * ((bins.centres - positions[:, None]) / 0.03) ** 2)
    overlap = bells @ derivatives
    variance = bells**2 @ expected - np.sum(overlap @ covariance * overlap, axis=1)
    return float(np.max(np.abs(bells @ (bins.counts - expected)) / np.sqrt(variance)))


def rough(options: argparse.Namespace) -> None:
    """Search spectra with steps, thresholds and vetoes, but no peak."""
    for name in options.only or ROUGH:
        found = []
        for toy in range(options.toys):
            rng = np.random.default_rng([options.seed, list(ROUGH).index(name), toy])
            found += candidates_in(ROUGH[name].histogram(10 ** (3 + toy % 4), rng))
        trusted = max((one.global_z for one in found if one.trusted), default=0)
        print(
            f"{name}: largest trusted {trusted:.1f}σ; {described(one for one in found if one.global_z > 3)}", flush=True
        )


def look_alikes(options: argparse.Namespace) -> None:
    """Search look-alikes of well-known samples. A particle counts if it is trusted, above 5σ and within 2%."""
    for name in options.only or LOOK_ALIKES:
        sample = LOOK_ALIKES[name]
        for size in sample.sizes:
            mass = sample.draw(np.random.default_rng([options.seed, size]), size)
            candidates = hepad.search({"m": mass}, mass="m").candidates
            trusted = [one for one in candidates if one.trusted]
            found = sum(any(abs(c.mass / m - 1) < 0.02 and c.global_z > 5 for c in trusted) for m in sample.particles)
            known = np.array(sample.particles + sample.faint)
            false = max((one.global_z for one in trusted if np.all(np.abs(one.mass / known - 1) > 0.03)), default=0)
            print(f"{name}, {len(mass):,} events: {found} of {len(sample.particles)} found,", end=" ")
            print(f"largest false {false:.1f}σ; {described(candidates)}", flush=True)


def cms(options: argparse.Namespace) -> None:
    """Search the CMS open data in `--folder`."""
    pairs = hepad.read_table(options.folder / "cms_dimuons.parquet")
    tables = {"all pairs": pairs, "same sign": pairs[pairs.Q1 == pairs.Q2], "φ": options.folder / "cms_phi.csv"}
    for name, table in tables.items():
        start = time.process_time()
        result = hepad.search(table, mass="M")
        largest = max((one.global_z for one in result.candidates), default=0)
        print(
            f"{name}: {described(result.candidates)}; largest {largest:.1f}σ, {time.process_time() - start:.1f} CPU s"
        )


def main() -> None:
    checks = {check.__name__: check for check in (toys, spurious, rough, look_alikes, cms)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("--only", nargs="+", help="the names of some spectra")
    parser.add_argument("--toys", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", type=Path, default=Path())
    options = parser.parse_args()
    warnings.simplefilter("error", RuntimeWarning)
    checks[options.check](options)


if __name__ == "__main__":
    main()
