"""Choose the window for each signal, and for the method "injection" train on the data there as the search does."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hepad.core.errors import HepadError
from hepad.core.events import Events, with_features
from hepad.core.regions import Window, span_of
from hepad.limits.signals import Signal
from hepad.searches.config import SearchConfig
from hepad.searches.inputs import Inputs
from hepad.searches.settings import Settings
from hepad.searches.statistic import Experiment
from hepad.searches.windows.crossfit import CrossFit, fit_window
from hepad.searches.windows.plan import lack_in, planned_windows
from hepad.searches.windows.tally import Count, chosen, tallies_of
from hepad.searches.windows.toys import Toys, toy_key
from hepad.searches.workers import Workers
from hepad.templates.kinds import TEMPLATES
from hepad.templates.toys import DrawnFromSample

_ENOUGH_IN_A_SEARCHED_WINDOW, _SHARE_IN_AN_OWN_WINDOW = 0.6, 0.8


def window_for(signal: Signal, searched: Sequence[Window]) -> Window:
    """Return the given window, or the searched one with most of the signal, or the narrowest that holds 80% of it."""
    events = signal.nominal

    def share(window: Window) -> float:
        return float(events.between(*window).weights.sum() / events.weights.sum())

    if signal.config.window is not None:
        if not share(window := Window.of(signal.config.window)) > 0:
            raise HepadError(f"{signal.name}: none of it is in its window, {window}; choose another")
        return window
    if searched and share(best := max(searched, key=share)) >= _ENOUGH_IN_A_SEARCHED_WINDOW:
        return best
    summed = np.maximum.accumulate(events.weights.cumsum()) / events.weights.sum()
    starts = np.linspace(0.002, 0.998 - _SHARE_IN_AN_OWN_WINDOW, 50)
    lows, highs = (events.mass[np.searchsorted(summed, starts + more)] for more in (0, _SHARE_IN_AN_OWN_WINDOW))
    low, high = lows[k := np.argmin(highs - lows)], highs[k]
    if not 0 < low < high:
        raise HepadError(f"{signal.name}: its masses, near {low:g}, are no peak with a width above 0; check the table")
    decimals = 1 - int(np.floor(np.log10(high - low)))
    return Window(round(float(low), decimals), round(float(high), decimals))


@dataclass(frozen=True)
class Trained:
    """The training on the data in one window, and the toys that stand in for them when signal is added."""

    window: Window
    data: Events  # at all masses
    fit: CrossFit
    counts: list[Count]
    toys: Toys
    key: str | None  # of the toys, if they can be kept
    flags: dict[str, str]


def train_windows(
    windows: Sequence[Window], config: SearchConfig, settings: Settings, inputs: Inputs, workers: Workers
) -> dict[Window, Trained | str]:
    """Return each window's training, or why it has none. The search's own windows get the search's own models."""
    whole = Experiment(with_features(inputs.data, settings.features), inputs.template, (settings.seed,))
    found: dict[Window, Trained | str] = {}
    if searched := [window for window in windows if window in settings.windows]:
        found |= _scan(searched, whole, settings, inputs, workers)
    for window in (window for window in windows if window not in found):
        own, experiment = Settings(config.model_copy(update={"windows": (tuple(window),)})), whole
        if isinstance(config.template, str) and type(whole.template) is TEMPLATES.get(config.template.lower()):
            experiment = replace(whole, template=TEMPLATES[config.template.lower()](own.sideband))
        lack = lack_in(experiment, window, own)
        found |= {window: lack} if lack else _scan([window], experiment, own, inputs, workers)
    return found


def _scan(
    wanted: Sequence[Window], whole: Experiment, settings: Settings, inputs: Inputs, workers: Workers
) -> dict[Window, Trained | str]:
    planned = planned_windows(whole, settings, inputs.tables["data"].name)
    observed = replace(whole, data=whole.data.between(*span_of(planned).widened(settings.sideband)))
    workers.expect(len(wanted))

    def train(window: Window) -> tuple[CrossFit, list[Count]]:
        fit = fit_window(observed, window, settings, max(1, workers.cores // len(wanted)))
        tallies = tallies_of(fit, settings.efficiencies)
        return fit.fits[chosen(tallies)], tallies[chosen(tallies)].counts

    found: dict[Window, Trained | str] = {}
    for window, (fit, counts) in zip(wanted, workers.on_threads(train, wanted), strict=True):
        toys, key = _toys(observed, window, settings, inputs)
        flags = observed.template.doubts(observed.data, [window])
        found[window] = Trained(window, whole.data, fit, counts, toys, key, flags)
    return found


def _toys(observed: Experiment, window: Window, settings: Settings, inputs: Inputs) -> tuple[Toys, str | None]:
    reach = window.widened(3 * settings.sideband)  # as far as the morph looks
    near, sample = replace(observed, data=observed.data.between(*reach)), None
    if inputs.toy_sample is None:
        maker = observed.template.toys(near.data, [window])
    else:
        sample = inputs.toy_sample.between(near.data.mass[0], near.data.mass[-1])
        if len(sample) < len(near.data):
            cause = f"has {len(sample):,} rows near {window}, fewer than the data's {len(near.data):,}"
            raise HepadError(f"the sample for toys {cause}; give a larger one, or none")
        maker = DrawnFromSample(sample, len(near.data), observed.template)
    return Toys(maker, [window], settings), toy_key(near, [window], settings, sample, maker.method)
