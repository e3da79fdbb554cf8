"""What the benchmarks share: one core, timers and samples."""

import os
import time
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
from scipy.stats import norm, rankdata

import hepad
from hepad.features.sets import FEATURE_SETS

PROJECT = Path(__file__).resolve().parents[2]
DATA = PROJECT / "data"


def use_one_core() -> None:
    """For this process and its children, where the system allows it. Every library is also told to use one thread."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def environment_of(checkout: Path) -> dict[str, str]:
    """For a child process that runs the hepad in this folder, and keeps its bytecode as an installed one does."""
    if not (checkout / "hepad").is_dir():
        raise SystemExit(f"{checkout} is no checkout of hepad")
    return os.environ | {"PYTHONPATH": str(checkout.resolve()), "PYTHONDONTWRITEBYTECODE": ""}


def timed(function, *arguments, **options):
    """The seconds that a call takes, and its result."""
    start = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - start, result


def processor_timed(function, *arguments, **options):
    """The processor's seconds that a call and its child processes take, and its result.

    On one core of an idle machine that is what `timed` gives, but other programs disturb it much less.
    """

    def used() -> float:
        return time.process_time() + os.times().children_user + os.times().children_system

    start = used()
    result = function(*arguments, **options)
    return used() - start, result


def write_events(path: Path, count: int) -> Path:
    """The bundled events, turned in φ again and again, stored as the LHC Olympics file stores them."""
    with h5py.File(DATA / "events.h5") as file:
        rows = file["df/block0_values"][:].astype(np.float64)
    with h5py.File(path, "w") as file:
        stored = file.create_dataset("events", (count, 2101), "f8", chunks=(15, 2101), **hdf5plugin.Blosc("blosclz", 9))
        for start in range(0, count, len(rows)):
            turned = rows.copy()
            phi = (rows[:, 2::3] + 0.1 * start / len(rows) + np.pi) % (2 * np.pi) - np.pi
            turned[:, 2::3] = np.where(rows[:, 0:-1:3] > 0, phi.astype(np.float32), 0)
            stored[start : start + len(rows)] = turned[: count - start]
    return path


def copula(sample: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Independent rows with the sample's marginals and rank correlations. Copies would defeat early stopping."""
    scores = norm.ppf(rankdata(sample, axis=0) / (len(sample) + 1))
    levels = norm.cdf(rng.multivariate_normal(np.zeros(sample.shape[1]), np.corrcoef(scores.T), count))
    grid = np.linspace(0, 1, len(sample))
    return np.column_stack([np.interp(u, grid, np.sort(x)) for u, x in zip(levels.T, sample.T, strict=True)])


def _bundled(feature_set: str) -> tuple[np.ndarray, np.ndarray]:
    """The features of the simulation, and whether each row is signal."""
    names, file = FEATURE_SETS[feature_set], "features.parquet" if feature_set == "baseline" else "all_taus.parquet"
    table = hepad.read_table(DATA / file, columns=[*names, "label"])
    return np.column_stack([table[name].to_numpy() for name in names]), table.label.to_numpy() == 1


def spectrum(rows: int, feature_set: str = "baseline") -> dict[str, np.ndarray]:
    """Background with about the LHCO's share, 14%, from 3.3 to 3.7 TeV. The jets' masses grow with mjj."""
    rng, (sample, is_signal) = np.random.default_rng(0), _bundled(feature_set)
    mjj, X = 2000 + rng.gamma(3, 340, rows), copula(sample[~is_signal], rows, rng).astype(np.float32)
    X[:, :2] *= (mjj[:, None] / 3500) ** 0.3
    return {"mjj": mjj} | dict(zip(FEATURE_SETS[feature_set], X.T, strict=True))


def resonance(rows: int) -> dict[str, np.ndarray]:
    """Signal at 3.5 TeV, with the features of extended 3."""
    rng, (sample, is_signal) = np.random.default_rng(1), _bundled("extended3")
    X = copula(sample[is_signal], rows, rng).astype(np.float32)
    return {"mjj": rng.normal(3500, 100, rows)} | dict(zip(FEATURE_SETS["extended3"], X.T, strict=True))


def weak_task(features: int, *, scale: float = 1.0, seed: int = 0):
    """The paper's sizes times `scale`: 120k data with 772 signal, 272k template, and 340k + 20k to test.

    4 features are the baseline, 14 add ten of Gaussian noise, and 56 are extended 3.
    Returns the training rows, whether each is data, the test rows, and whether each is signal.
    """
    sample, is_signal = _bundled("extended3" if features == 56 else "baseline")
    injected, data, training, background, signal = (round(scale * n) for n in (772, 120_000, 392_000, 340_000, 20_000))
    rng = np.random.default_rng(seed)
    parts = [(is_signal, injected), (~is_signal, training - injected + background), (is_signal, signal)]
    X = np.concatenate([copula(sample[rows], count, rng) for rows, count in parts])
    X = np.column_stack([X, rng.normal(size=(len(X), features - X.shape[1]))])
    return X[:training], np.arange(training) < data, X[training:], np.arange(background + signal) >= background


def max_sic(scores: np.ndarray, is_signal: np.ndarray) -> float:
    return hepad.sic_curve(scores[is_signal], scores[~is_signal]).max_sic
