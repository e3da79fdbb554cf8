"""Fifteen signals of unlike shapes over simulated QCD, on which a search is judged by its worst case.

Three are simulated. The others are drawn: each starts as QCD events, and some of their features are then replaced. They
take their masses from the simulated two-prong signal. A third of the signals were held out while the methods were made.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata, special_ortho_group

import hepad
from hepad.features.sets import feature_names

WINDOW = (3300, 3700)
DRAWN_ROWS = 8000


class Sample(NamedTuple):
    """Some events: their masses, and their features by row and column."""

    mass: np.ndarray
    X: np.ndarray

    def inside(self) -> np.ndarray:
        return (self.mass >= WINDOW[0]) & (self.mass < WINDOW[1])


class Case(NamedTuple):
    """QCD over the whole spectrum, other QCD in the window, and the signal."""

    qcd: Sample
    more_qcd: Sample
    signal: Sample


class Canvas:
    """QCD events that become a signal. Places are normal scores: 0 is a feature's median, and 2 its 97.7% quantile."""

    def __init__(self, qcd: np.ndarray) -> None:
        self.rng, self._sorted = np.random.default_rng(17), np.sort(qcd, axis=0)
        rows = self.rng.choice(len(qcd), DRAWN_ROWS, replace=False)
        self.scores = ndtri(rankdata(qcd, axis=0)[rows] / (len(qcd) + 1)) + self.normal(0, 0.05, qcd.shape[1])

    def normal(self, centre, spread, columns=None) -> np.ndarray:
        return self.rng.normal(centre, spread, (DRAWN_ROWS, columns or np.size(centre)))

    def values(self, scores: np.ndarray, columns) -> np.ndarray:
        levels = np.linspace(0, 1, len(self._sorted))
        pairs = zip(np.atleast_2d(scores).T, columns, strict=True)
        return np.column_stack([np.interp(ndtr(own), levels, self._sorted[:, k]) for own, k in pairs])

    def placed(self, columns=(), scores=0.0) -> np.ndarray:
        """The events, with these columns at these normal scores."""
        self.scores[:, list(columns)] = scores
        return self.values(self.scores, range(self.scores.shape[1]))

    def line(self, columns, start, end, width: float) -> np.ndarray:
        """The events on a straight line in the features' own units. `width` is in their standard deviations."""
        X, (low, high) = self.placed(), self.values(np.array([start, end]), columns)
        across = self.normal(0, width * self._sorted[:, columns].std(axis=0), len(columns))
        X[:, columns] = low + self.rng.random((DRAWN_ROWS, 1)) * (high - low) + across
        return X

    def clusters(self, columns, centres, spread: float) -> np.ndarray:
        chosen = np.array(centres)[self.rng.integers(len(centres), size=DRAWN_ROWS)]
        return self.placed(columns, chosen + self.normal(0, spread, len(columns)))

    def shifted(self, by) -> np.ndarray:
        self.scores += by
        return self.placed()


def _curved_ridge(canvas):
    t = canvas.rng.uniform(-1, 1, DRAWN_ROWS)
    path = np.column_stack([1.5 * t, 1.8 - 2 * t**2, -0.5 - 1.2 * t, -1.5 + 1.5 * t**2])
    return canvas.placed(range(4), path + canvas.normal(0, 0.15, 4))


def _arc(canvas):
    angle = canvas.rng.uniform(0, np.pi, DRAWN_ROWS)
    path = np.column_stack([np.full(DRAWN_ROWS, 1.6), 1.7 * np.cos(angle), -1.7 * np.sin(angle)])
    return canvas.placed([1, 2, 3], path + canvas.normal(0, 0.12, 3))


def _with_counts(case: Case) -> Case:
    """Add a number of tracks and a number of b tags. The signal has few of the first, and many of the second."""
    rng = np.random.default_rng(3)

    def counted(sample, tracks, tagged):
        counts = rng.poisson(tracks, len(sample.mass)), rng.binomial(4, tagged, len(sample.mass))
        return sample._replace(X=np.column_stack([sample.X, *counts]))

    return Case(counted(case.qcd, 12, 0.08), counted(case.more_qcd, 12, 0.08), counted(case.signal, 6, 0.55))


def _rotated(seed: int) -> Callable[[Case], Case]:
    def rotate(case: Case) -> Case:
        centre, spread = case.more_qcd.X.mean(axis=0), case.more_qcd.X.std(axis=0)
        rotation = special_ortho_group.rvs(len(centre), random_state=seed)
        return Case(*(sample._replace(X=(sample.X - centre) / spread @ rotation) for sample in case))

    return rotate


class Signal(NamedTuple):
    """A signal is the name of a simulated file, or a function of a `Canvas`. `change` acts on the background too."""

    features: str
    source: str | Callable[[Canvas], np.ndarray]
    change: Callable[[Case], Case] = lambda case: case


DEVELOPED = {
    "two_prong": Signal("baseline", "signal_qq"),
    "three_prong": Signal("extended3", "signal_qqq"),
    "heavy": Signal("extended3", "signal_heavy"),
    "tail": Signal("extended1", lambda canvas: canvas.placed([1], canvas.normal(2.9, 0.4))),
    "diagonal": Signal("baseline", lambda c: c.line([0, 1, 2, 3], [-1, 1.6, 1, -1.6], [1.6, -0.5, -1.6, 1], 0.12)),
    "curved_ridge": Signal("baseline", _curved_ridge),
    "two_clusters": Signal("baseline", lambda c: c.clusters(range(4), [[1.3, 0.5, -1, 0], [-0.8, 1.4, 0.6, -1]], 0.22)),
    "shift": Signal("extended1", lambda canvas: canvas.shifted(0.7 * np.array([1, 1, -1, 1, -1, 1, 1, -1, -1, 1]))),
    "integers": Signal("baseline", Canvas.placed, _with_counts),
    "rotated": Signal("baseline", "signal_qq", _rotated(1)),
}
HELD_OUT = {
    "corner": Signal("extended2", lambda canvas: canvas.placed([3, 9], canvas.normal([-1.9, 2.0], 0.45))),
    "slanted_line": Signal("extended1", lambda c: c.line([0, 3, 6], [0.3, -1.8, -0.2], [2.0, 0.8, -1.9], 0.08)),
    "arc": Signal("baseline", _arc),
    "wide_shift": Signal("extended2", lambda canvas: canvas.shifted(0.3 * np.resize([1, -1, -1, 1, 1], 12))),
    "rotated_three_prong": Signal("extended1", "signal_qqq", _rotated(2)),
}
SIGNALS = DEVELOPED | HELD_OUT


@cache
def _read(folder: Path, name: str, features: str) -> Sample:
    names = feature_names(features)
    table = hepad.read_table(folder / f"{name}.parquet", columns=("mjj", *names))
    return Sample(table["mjj"].to_numpy(), np.column_stack([table[column].to_numpy() for column in names]))


def case_of(name: str, folder: Path) -> Case:
    """The `folder` has the tables qcd, qcd_sr, signal_qq, signal_qqq and signal_heavy, as Parquet files."""
    features, source, change = SIGNALS[name]
    qcd, more_qcd = (_read(folder, file, features) for file in ("qcd", "qcd_sr"))
    if isinstance(source, str):
        signal = _read(folder, source, features)
    else:
        signal = Sample(_read(folder, "signal_qq", "baseline").mass[:DRAWN_ROWS], source(Canvas(more_qcd.X)))
    return Case(*(sample._replace(X=sample.X.astype(np.float32)) for sample in change(Case(qcd, more_qcd, signal))))
