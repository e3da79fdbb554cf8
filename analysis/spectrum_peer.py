"""Compare the inclusive search with pyBumpHunter: the signal that each needs for 3σ global."""

import argparse
import io
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial

import numpy as np
from pyBumpHunter import BumpHunter1D
from resumable import add_run_options, run_all
from scipy.special import ndtr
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
    found = hepad.search((counts, edges), template=reference).candidates
    return any(one.trusted and one.global_z >= 3 and abs(one.mass / peak[0] - 1) < 2 * peak[1] for one in found)


def _needed(task: tuple) -> dict:
    """Return the logarithms of the signal that one method needs, for each toy of one peak."""
    method, name, events, bins, peak, toys, pseudo_experiments = task
    edges = np.geomspace(SMOOTH[name].low, SMOOTH[name].high, bins + 1)
    background = SMOOTH[name].expected(events, edges)
    shape = np.diff(ndtr((edges / peak[0] - 1) / peak[1]))
    if method == "pyBumpHunter":
        widest = round(0.3 / np.log(edges[1] / edges[0]))  # ±1.5σ of our widest peak
        hunter = BumpHunter1D(bins=edges, width_max=widest, npe=pseudo_experiments, nworker=1, seed=0)
        with redirect_stdout(io.StringIO()):
            hunter.bump_scan(background.round(), background, is_hist=True)
        finds = partial(they_find, hunter, background)
    else:
        finds = partial(we_find, edges, (background, edges) if method == "known" else None, peak)
    return {"log_events": needed(finds, background, shape, toys).tolist()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--toys", type=int, default=10)
    parser.add_argument("--pseudo-experiments", type=int, default=10_000)
    parser.add_argument("--backgrounds", nargs="+", choices=("fitted", "known"), default=("fitted", "known"))
    add_run_options(parser)
    options = parser.parse_args()
    ratios: dict[str, list[np.ndarray]] = {method: [] for method in options.backgrounds}
    for name, events, bins, peaks in CASES:
        for peak in peaks:
            case = (name, events, bins, peak, options.toys, options.pseudo_experiments)
            results = run_all(_needed, [(method, *case) for method in ("pyBumpHunter", *ratios)], options)
            theirs, *ours = (np.array(result["log_events"]) for result in results)
            print(f"{name} at {peak[0]}, {peak[1]:.1%} wide: pyBumpHunter needs {np.exp(theirs.mean()):.0f} events")
            for method, log_events in zip(ratios, ours, strict=True):
                ratios[method].append(log_events - theirs)
                print(f"    hepad, background {method}: {times(log_events - theirs)}", flush=True)
    for method, parts in ratios.items():
        print(f"all peaks, background {method}: {times(np.concatenate(parts))}")


def times(log_ratios: np.ndarray) -> str:
    """Describe the geometric mean of some ratios, with its error."""
    mean = np.exp(log_ratios.mean())
    return f"× {mean:.3f} ± {mean * log_ratios.std() / np.sqrt(len(log_ratios) - 1):.3f}"


if __name__ == "__main__":
    main()
