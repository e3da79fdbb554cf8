"""Sensitivity to a given signal, and a limit on it. The classifier's efficiency depends on how much signal it saw."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hepad.core import provenance
from hepad.core.arrays import Floats
from hepad.core.errors import HepadError
from hepad.core.provenance import Record
from hepad.core.regions import Window
from hepad.searches.counting import Count, train_window, window_and_template
from hepad.searches.events import Events
from hepad.searches.scan import WindowResult, WorkingPoint, working_points
from hepad.searches.toys import Toys
from hepad.stats.limits import expected_cls, observed_cls

_LEVEL = 0.05
_DISCOVERY = 5.0
_STEPS = 2000


@dataclass(frozen=True)
class Injector:
    """Adds signal to toys, and retrains in the window that holds most of it. Within a repeat, more only adds events."""

    toys: Toys
    signal: Events
    window: Window
    strengths: tuple[float, ...]
    amounts: tuple[int, ...]  # in the window

    @classmethod
    def of(cls, toys: Toys, signal: Events, name: str, strengths: Sequence[float]) -> Self:
        window = max(toys.settings.windows, key=lambda window: len(signal.between(*window)))
        root = np.sqrt(len(toys.observed.data.between(*window)))
        amounts = tuple(round(strength * root) for strength in strengths)
        if (inside := len(signal.between(*window))) < max(*amounts, 1):
            cause = f"{inside:,} of its rows are in a window, but S/√B = {strengths[-1]:g} takes {amounts[-1]:,}"
            raise HepadError(f"{name}: {cause}; give more signal, or lower --strengths")
        own = replace(signal, X=signal.X[:, : len(toys.settings.features)], rows=np.full(len(signal), -1))
        return cls(toys, own, window, tuple(strengths), amounts)

    def key(self) -> str:
        return provenance.key(self.toys.key(), self.signal.digest(), self.window)

    def __call__(self, task: tuple[int, int]) -> Record:
        """For a repeat and an amount: the chosen candidate's counts, and what the signal adds to each excess."""
        repeat, amount = task
        experiment, settings = self.toys.experiment(2, repeat), self.toys.settings
        order = np.random.default_rng([*experiment.seed, 1]).permutation(len(self.signal))
        inside = (self.signal.mass[order] >= self.window.low) & (self.signal.mass[order] < self.window.high)
        added = self.signal[order[inside.cumsum() - inside < amount]]
        experiment = experiment._replace(data=Events.joined(experiment.data, added))
        trained = max(train_window(experiment, self.window, settings, 1), key=lambda one: one.argos)
        data, template = window_and_template(experiment, self.window, settings)
        excess = []
        for efficiency, count in zip(settings.efficiencies, trained.counts, strict=True):
            # Signal in the sidebands takes the place of background in the template's count, which tightens the cut.
            passing = trained.template_tails < efficiency
            false = template.weights[passing & (template.rows < 0)].sum() / template.weights[passing].sum()
            background = count.expected * (1 - amount / len(data)) * (1 - false)
            found = np.count_nonzero((trained.data_tails < efficiency) & (data.rows < 0))
            excess.append(float(found + background - count.expected))
        return {"events": len(data), "counts": [list(count) for count in trained.counts], "excess": excess}


@dataclass(frozen=True)
class Limit:
    """At 95% CLs, in signal events inside the window before the cut. None lies beyond the strongest injection.

    `expected` runs from −2σ to +2σ. The working point is the one with the best median, so the data do not choose it.
    """

    efficiency: float
    observed: float | None
    expected: tuple[float | None, ...]


@dataclass(frozen=True)
class Injection:
    """`local_z` is by strength and repeat, and `excess` also by working point. Strengths are S/√B in the window."""

    low: float
    high: float
    share_in_window: float
    strengths: tuple[float, ...]
    amounts: tuple[int, ...]
    local_z: Floats
    excess: Floats
    strength_for_5_sigma: float | None
    limit: Limit


def injection_of(injector: Injector, runs: Sequence[Record], result: WindowResult) -> Injection:
    """`runs` are by amount, then by repeat. They take the non-closure of the search's own `result`."""
    points, shape = result.working_points, (len(injector.amounts), len(runs) // len(injector.amounts))
    efficiencies, nonclosure = [p.efficiency for p in points], [p.nonclosure for p in points]
    z = [
        max(
            p.local_z or 0.0
            for p in working_points(efficiencies, run["events"], [Count(*c) for c in run["counts"]], nonclosure)
        )
        for run in runs
    ]
    local_z, excess = np.reshape(z, shape), np.reshape([run["excess"] for run in runs], (*shape, -1))
    limits = [_limit(injector.amounts, excess[:, :, k], point) for k, point in enumerate(points)]
    return Injection(
        *injector.window,
        share_in_window=len(injector.signal.between(*injector.window)) / len(injector.signal),
        strengths=injector.strengths,
        amounts=injector.amounts,
        local_z=local_z,
        excess=excess,
        strength_for_5_sigma=crossing(np.r_[0, injector.strengths], np.r_[0, np.median(local_z, axis=1)], _DISCOVERY),
        limit=min(limits, key=lambda limit: np.inf if limit.expected[2] is None else limit.expected[2]),
    )


def _limit(amounts: Sequence[int], excess: Floats, point: WorkingPoint) -> Limit:
    """Whether a training finds a weak signal is a matter of luck, so CLs is averaged over the repeats."""
    grid = np.linspace(0, amounts[-1], _STEPS)
    signal = np.array([np.interp(grid, [0, *amounts], np.r_[0, repeat]) for repeat in excess.T])
    b, error = point.expected, point.error

    def bound(cls: Floats) -> float | None:
        return crossing(grid, -cls.mean(axis=0), -_LEVEL)

    expected = tuple(bound(expected_cls(signal, b, b, error, sigmas)) for sigmas in range(-2, 3))
    observed = None if point.observed is None else bound(observed_cls(signal, point.observed, b, error))
    return Limit(point.efficiency, observed, expected)


def crossing(x: Floats, y: Floats, level: float) -> float | None:
    """Where y rises above the level for good, interpolated. None if it ends below."""
    if y[-1] < level or y.min() >= level:
        return None if y[-1] < level else float(x[0])
    last = np.flatnonzero(y < level)[-1]
    return float(np.interp(level, y[last : last + 2], x[last : last + 2]))
