"""Blinding: the data are replaced by a stand-in without a peak, before any stage of a search or a limit sees them.

The stand-in has as many events as the data. Its masses follow a stiff fit exactly, without fluctuations. Its features
are the data's, dealt out at random among those masses. So whatever is computed from it cannot tell where a signal is.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np

from hepad.core.arrays import Floats
from hepad.core.axis import MassAxis
from hepad.core.events import Events
from hepad.core.regions import Window, span_of
from hepad.fit.stiff import stiff_fit
from hepad.searches.inputs import Inputs
from hepad.searches.settings import Settings
from hepad.templates.control import ControlRegion, reweighted

_BINS, _TURN_ON_BINS = 60, 10
_LEAST_MARGIN = 0.2  # on the mass axis; a peak that fills a short range is still narrow in the range that is fitted
_FEW_EVENTS = 100  # so few could all be signal, and their ends would show its mass


def blinded_inputs(inputs: Inputs, settings: Settings, searched: Window, windows: Sequence[Window]) -> Inputs:
    """Return the inputs with stand-ins for the data and the control region, around the `searched` masses."""
    searched = span_of([searched, *windows])
    width = max((window.high - window.low for window in windows), default=0.0)
    sideband = settings.options.sideband or width / 2 or settings.sideband
    span = _with_margin(searched, width + sideband)  # as far as a control window and its sideband reach

    rng = np.random.default_rng([settings.seed, 4])
    # Each channel has a spectrum of its own. One that has no events there needs no stand-in.
    parts = [inputs.data_in(channel) for channel in settings.channels]
    parts = [part for part in parts if len(part.between(*span))] or [inputs.data]
    highest_turn_on = searched.low - sideband
    data = reduce(add, (stand_in(part, _above_turn_on(span, part.mass, highest_turn_on), rng) for part in parts))
    span = _above_turn_on(span, inputs.data.mass, highest_turn_on)
    tables = inputs.tables | {"data": inputs.tables["data"]._replace(events=data)}
    template = inputs.template
    if isinstance(template, ControlRegion):  # it is data too, and a signal may leak into it
        control = reweighted(stand_in(template.events, span, rng), data.mass)
        tables["template"] = tables["template"]._replace(events=control)
        template = replace(template, events=control)
    return replace(inputs, data=data, tables=tables, template=template)


def stand_in(events: Events, span: Window, rng: np.random.Generator) -> Events:
    """Return the stand-in for the events in a range of mass. Those outside it are left out."""
    inside = events.between(*span)
    if not len(inside):
        return events  # there is nothing to hide, and the search will say where the events are instead
    # The features are not moved to match their new masses: a fit of their drift with the mass would follow a signal.
    shuffled = inside[rng.permutation(np.argsort(inside.keys, kind="stable"))]
    return replace(shuffled, mass=_stiff_masses(inside.mass, span))


def _with_margin(searched: Window, margin: float) -> Window:
    """Return the searched masses with this margin on each side, or with the least one if that is wider."""
    axis = MassAxis.covering(searched)
    low, high = axis.position(np.array(searched))
    least = Window(float(axis.mass(low - _LEAST_MARGIN)), float(axis.mass(high + _LEAST_MARGIN)))
    span = span_of([searched.widened(margin), least])
    if searched.low > 0 >= span.low:  # the logarithm of the mass must exist
        return Window(min(searched.low / 2, least.low), span.high)
    return span


def _above_turn_on(span: Window, mass: Floats, highest: float) -> Window:
    """Start the span at the top of a trigger's turn-on, which a stiff fit cannot follow. Look only below `highest`."""
    if highest <= span.low:
        return span
    counts, edges = np.histogram(mass, _TURN_ON_BINS, (span.low, highest))
    top = counts.argmax()
    rises = counts[top] - counts[0] > 5 * np.sqrt(counts[top])
    return Window(float(edges[top]), span.high) if rises else span


def _stiff_masses(mass: Floats, span: Window) -> Floats:
    """Return as many ascending masses, at the quantiles of the stiff fit."""
    axis = MassAxis.covering(span)
    position = axis.position(mass)
    low, high = position[0], position[-1]  # the spectrum may have been cut inside the span
    if len(mass) <= _FEW_EVENTS:
        low, high = axis.position(np.array(span))
    counts, edges = np.histogram(position, _BINS, (low, high))
    events_below = np.r_[0, stiff_fit(counts.astype(float)).cumsum()]
    return axis.mass(np.interp(np.arange(len(mass)) + 0.5, events_below, edges))
