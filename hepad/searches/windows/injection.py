"""Sensitivity to a given signal, and a limit on it. The classifier's efficiency depends on how much signal it saw."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from hepad.core.arrays import Floats, Mask
from hepad.core.errors import HepadError
from hepad.core.events import Events
from hepad.core.provenance import Record
from hepad.core.regions import Window
from hepad.searches.tables import Loaded
from hepad.searches.windows.counts import WindowResult, WorkingPoint, model_of, working_points
from hepad.searches.windows.crossfit import CrossFit, fit_window
from hepad.searches.windows.draws import Draws
from hepad.searches.windows.tally import Count, chosen, tallies_of
from hepad.searches.windows.toys import Toys
from hepad.stats.binned import LEVEL

_DISCOVERY = 5.0
_STEPS = 2000


class Injected(NamedTuple):
    """A toy with added signal, after the training in one window."""

    data: Events
    fit: CrossFit  # of the scorer that ARGOS chose
    counts: list[Count]
    is_signal: Mask  # for each event of `data`
    overestimates: Floats  # at each cut, by how many events the signal makes the expected background too large


def injected(toys: Toys, draws: Draws, window: Window, amount: int, repeat: int) -> Injected:
    """Add signal to toy number `repeat` until the window holds `amount` events of it, and train as a search does."""
    experiment, settings = toys.experiment(2, repeat), toys.settings
    added = draws.drawn(amount, window, np.random.default_rng([*experiment.seed, 1]))
    trained = fit_window(replace(experiment, data=experiment.data + added), window, settings)
    tallies = tallies_of(trained, settings.efficiencies)
    data, template, fit, tally = trained.data, trained.template, trained.fits[chosen(tallies)], tallies[chosen(tallies)]

    def is_added(events: Events) -> Mask:
        return (events.rows < 0) & np.isin(events.keys, added.keys)  # generated events have no row either

    overestimates = []
    for efficiency, count in zip(settings.efficiencies, tally.counts, strict=True):
        # Signal in the sidebands takes the place of background in the template's count, which tightens the cut.
        passing = fit.template_tails < efficiency
        false = template.weights[passing & is_added(template)].sum() / template.weights[passing].sum()
        overestimates.append(count.expected * (1 - (1 - amount / len(data)) * (1 - false)))
    return Injected(data, fit, tally.counts, is_added(data), np.array(overestimates))


@dataclass(frozen=True)
class Injector:
    """Adds signal to toys, and retrains in the window that holds most of it. Within a repeat, more only adds events."""

    toys: Toys
    draws: Draws
    window: Window
    share_in_window: float
    strengths: tuple[float, ...]
    amounts: tuple[int, ...]  # in the window

    @classmethod
    def of(cls, toys: Toys, data: Events, table: Loaded) -> Self:
        signal, name, strengths = table.events, table.name, toys.settings.strengths
        if not (total := signal.weights.sum()) > 0:
            raise HepadError(f"{name}: its weights sum to {total:.3g}, but a signal's sum must be above 0; check them")
        shares = {window: signal.between(*window).weights.sum() / total for window in toys.settings.windows}
        window, draws = max(shares, key=shares.__getitem__), Draws.of(signal)
        root = np.sqrt(len(data.between(*window)))
        amounts = tuple(round(strength * root) for strength in strengths)
        if (inside := draws.most(window)) < max(*amounts, 1):
            counted = ", as their weights count" * bool(np.ptp(signal.weights))
            cause = (
                f"{inside:,} of its rows are in a window{counted}, but S/√B = {strengths[-1]:g} takes {amounts[-1]:,}"
            )
            raise HepadError(f"{name}: {cause}; give more signal, or lower `strengths=`")
        return cls(toys, draws, window, float(shares[window]), tuple(strengths), amounts)

    @property
    def tasks(self) -> list[tuple[int, int]]:
        """Each pair of a repeat and an amount."""
        return [(repeat, amount) for amount in self.amounts for repeat in range(self.toys.settings.repeats)]

    def __call__(self, task: tuple[int, int]) -> Record:
        """Return the chosen scorer's counts in one injection, and what the signal adds to each excess."""
        repeat, amount = task
        run = injected(self.toys, self.draws, self.window, amount, repeat)
        found = [np.count_nonzero(run.fit.data_tails[run.is_signal] < cut) for cut in self.toys.settings.efficiencies]
        excess = (found - run.overestimates).tolist()
        return {"events": len(run.data), "counts": [list(count) for count in run.counts], "excess": excess}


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
        The share of the signal that it holds, by weight.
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
        share_in_window=injector.share_in_window,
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
        return crossing(grid, -cls.mean(axis=0), -LEVEL)

    expected = tuple(bound(quiet.expected_cls(signal, sigmas)) for sigmas in range(-2, 3))
    observed = None if point.observed is None else bound(model.cls(signal))
    return Limit(point.efficiency, observed, expected)


def crossing(x: Floats, y: Floats, level: float) -> float | None:
    """Where y rises above the level for good, interpolated. None if it ends below."""
    if y[-1] < level or y.min() >= level:
        return None if y[-1] < level else float(x[0])
    last = np.flatnonzero(y < level)[-1]
    return float(np.interp(level, y[last : last + 2], x[last : last + 2]))
