"""Sensitivity to a given signal, and a limit on it. The classifier's efficiency depends on how much signal it saw."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hepad.core.arrays import Floats
from hepad.core.errors import HepadError
from hepad.core.events import Events
from hepad.core.provenance import Record
from hepad.core.regions import Window
from hepad.searches.tables import Loaded
from hepad.searches.windows.counts import WindowResult, WorkingPoint, model_of, working_points
from hepad.searches.windows.crossfit import fit_window
from hepad.searches.windows.tally import Count, chosen, tallies_of
from hepad.searches.windows.toys import Toys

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
    def of(cls, toys: Toys, data: Events, table: Loaded) -> Self:
        signal, name, strengths = table.events, table.name, toys.settings.strengths
        window = max(toys.settings.windows, key=lambda window: len(signal.between(*window)))
        root = np.sqrt(len(data.between(*window)))
        amounts = tuple(round(strength * root) for strength in strengths)
        if (inside := len(signal.between(*window))) < max(*amounts, 1):
            cause = f"{inside:,} of its rows are in a window, but S/√B = {strengths[-1]:g} takes {amounts[-1]:,}"
            raise HepadError(f"{name}: {cause}; give more signal, or lower `strengths=`")
        own = replace(signal, rows=np.full(len(signal), -1))
        return cls(toys, own, window, tuple(strengths), amounts)

    @property
    def tasks(self) -> list[tuple[int, int]]:
        """Each pair of a repeat and an amount."""
        return [(repeat, amount) for amount in self.amounts for repeat in range(self.toys.settings.repeats)]

    def __call__(self, task: tuple[int, int]) -> Record:
        """Return the chosen scorer's counts in one injection, and what the signal adds to each excess."""
        repeat, amount = task
        experiment, settings = self.toys.experiment(2, repeat), self.toys.settings
        order = np.random.default_rng([*experiment.seed, 1]).permutation(len(self.signal))
        inside = (self.signal.mass[order] >= self.window.low) & (self.signal.mass[order] < self.window.high)
        added = self.signal[order[inside.cumsum() - inside < amount]]
        window = fit_window(replace(experiment, data=experiment.data + added), self.window, settings)
        tallies = tallies_of(window, settings.efficiencies)
        data, template, fit, tally = (
            window.data,
            window.template,
            window.fits[chosen(tallies)],
            tallies[chosen(tallies)],
        )
        excess = []
        for efficiency, count in zip(settings.efficiencies, tally.counts, strict=True):
            # Signal in the sidebands takes the place of background in the template's count, which tightens the cut.
            passing = fit.template_tails < efficiency
            false = template.weights[passing & (template.rows < 0)].sum() / template.weights[passing].sum()
            background = count.expected * (1 - amount / len(data)) * (1 - false)
            found = np.count_nonzero((fit.data_tails < efficiency) & (data.rows < 0))
            excess.append(float(found + background - count.expected))
        return {"events": len(data), "counts": [list(count) for count in tally.counts], "excess": excess}


@dataclass(frozen=True)
class Limit:
    """The 95% CLs limit on the signal's events inside the window, before the cut.

    Attributes
    ----------
    efficiency
        The cut that was used. It is the one with the best median limit, so the data do not choose it.
    observed
        The limit. It is None in a blind search, or if it lies beyond the strongest injection.
    expected
        The limits without a signal, for counts from 2σ below the median to 2σ above it.
    """

    efficiency: float
    observed: float | None
    expected: tuple[float | None, ...]


@dataclass(frozen=True)
class Injection:
    """What the search finds when a given signal is added to toys.

    Attributes
    ----------
    low, high
        The edges of the window that holds most of the signal.
    share_in_window
        The share of the signal's events that it holds.
    strengths, amounts
        The injected S/√B in the window, and the numbers of events that they stand for.
    local_z
        The local significance, by strength and repeat.
    excess
        The events that the signal adds to the excess, by strength, repeat and cut.
    strength_for_5_sigma
        The S/√B at which the median local significance reaches 5, or None if it never does.
    limit
        The limit on this signal.
    """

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
    model, quiet = model_of(point), model_of(replace(point, observed=None))

    def bound(cls: Floats) -> float | None:
        return crossing(grid, -cls.mean(axis=0), -_LEVEL)

    expected = tuple(bound(quiet.expected_cls(signal, sigmas)) for sigmas in range(-2, 3))
    observed = None if point.observed is None else bound(model.cls(signal))
    return Limit(point.efficiency, observed, expected)


def crossing(x: Floats, y: Floats, level: float) -> float | None:
    """Where y rises above the level for good, interpolated. None if it ends below."""
    if y[-1] < level or y.min() >= level:
        return None if y[-1] < level else float(x[0])
    last = np.flatnonzero(y < level)[-1]
    return float(np.interp(level, y[last : last + 2], x[last : last + 2]))
