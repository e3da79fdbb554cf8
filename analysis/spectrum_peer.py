"""Compare the inclusive search with pyBumpHunter: the signal that each needs for 3σ global, and their CPU times."""

import argparse
import io
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial

import numpy as np
from pyBumpHunter import BumpHunter1D
from scipy.special import ndtr
from spectrum_checks import candidates_in
from spectrum_samples import SMOOTH

import hepad

# The spectrum, its events and bins, and the mass and relative width of each peak.
CASES = (
    ("dijet", 100_000, 80, ((2500, 0.02), (4500, 0.04))),
    ("exponential", 100_000, 80, ((125, 0.013), (150, 0.04))),
    ("hump", 10_000, 200, ((3.1, 0.015), (11, 0.04))),
)
THREE_SIGMA = ndtr(-3)


def needed(finds: Callable[[np.ndarray], bool], background: np.ndarray, shape: np.ndarray, toys: int) -> np.ndarray:
    """Return the logarithm of the least signal at which each toy is found. Every method gets the same toys."""
    most, least = 25 / np.sqrt(np.sum(shape**2 / background)) + 100, []
    for toy in range(toys):
        rng = np.random.default_rng(toy)
        counts, signal = rng.poisson(background), rng.choice(len(shape), int(most), p=shape / shape.sum())
        low, high = most / 25, most
        for _ in range(6):  # bisection, to within 3%
            middle = np.sqrt(low * high)
            is_found = finds((counts + np.bincount(signal[: round(middle)], minlength=len(shape))).astype(float))
            low, high = (low, middle) if is_found else (middle, high)
        least.append(np.sqrt(low * high))
    return np.log(least)


def they_find(hunter: BumpHunter1D, background: np.ndarray, counts: np.ndarray) -> bool:
    """Any bump counts. The pseudo-experiments are those of the hunter's first scan."""
    with redirect_stdout(io.StringIO()):
        hunter.bump_scan(counts, background, is_hist=True, do_pseudo=False)
    return hunter.global_Pval <= THREE_SIGMA


def we_find(edges: np.ndarray, reference: tuple | None, peak: tuple[float, float], counts: np.ndarray) -> bool:
    """Only a trusted candidate within two widths of the peak counts."""
    found = candidates_in((counts, edges), reference)
    return any(one.trusted and one.global_z >= 3 and abs(one.mass / peak[0] - 1) < 2 * peak[1] for one in found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--toys", type=int, default=40)
    parser.add_argument(
        "--fitted-toys", type=int, default=10, help="those with the background fitted, which are slower"
    )
    parser.add_argument("--pseudo-experiments", type=int, default=10_000)
    options = parser.parse_args()
    hepad.search(np.histogram(np.random.default_rng(0).uniform(1, 2, 1000), 20))  # the imports are not timed
    ratios = []
    for name, events, bins, peaks in CASES:
        edges = np.geomspace(SMOOTH[name].low, SMOOTH[name].high, bins + 1)
        background = SMOOTH[name].expected(events, edges)
        shapes = [np.diff(ndtr((edges / mass - 1) / width)) for mass, width in peaks]
        signal = 5 * shapes[0] / np.sqrt(np.sum(shapes[0] ** 2 / background))
        data = np.random.default_rng(0).poisson(background + signal).astype(float)
        widest = round(0.3 / np.log(edges[1] / edges[0]))  # ±1.5σ of our widest peak
        hunter = BumpHunter1D(bins=edges, width_max=widest, npe=options.pseudo_experiments, nworker=1, seed=0)
        start = time.process_time()
        with redirect_stdout(io.StringIO()):
            hunter.bump_scan(data, background, is_hist=True)
        middle = time.process_time()
        hepad.search((data, edges), template=(background, edges))
        print(f"{name}: pyBumpHunter {middle - start:.1f} CPU s, hepad {time.process_time() - middle:.3f} CPU s")
        for peak, shape in zip(peaks, shapes, strict=True):
            theirs = needed(partial(they_find, hunter, background), background, shape, options.toys)
            ours = needed(partial(we_find, edges, (background, edges), peak), background, shape, options.toys)
            fitted = needed(partial(we_find, edges, None, peak), background, shape, options.fitted_toys)
            ratios.append(ours - theirs)
            print(f"  at {peak[0]}, {peak[1]:.1%} wide, 3σ takes pyBumpHunter {np.exp(theirs.mean()):.0f} events;")
            print(f"    hepad {times(ours - theirs)}, fitted {times(fitted - theirs[: len(fitted)])}", flush=True)
    print(f"all peaks: hepad {times(np.concatenate(ratios))}")


def times(log_ratios: np.ndarray) -> str:
    """Describe the geometric mean of some ratios, with its error."""
    mean = np.exp(log_ratios.mean())
    return f"× {mean:.3f} ± {mean * log_ratios.std() / np.sqrt(len(log_ratios) - 1):.3f}"


if __name__ == "__main__":
    main()
