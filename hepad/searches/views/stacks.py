"""The data against the simulated backgrounds, stacked by process."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hepad.core.arrays import Array, Floats
from hepad.core.events import Events
from hepad.searches.channels import ALL_EVENTS, Channel
from hepad.searches.settings import Settings
from hepad.searches.simulation import Simulation
from hepad.searches.tables import Loaded
from hepad.searches.views.comparison import clipped, edges_for

_BINS = 40


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Stack:
    """One column of the selected events, in the data and in each simulated process. Nothing is scaled to the data.

    Attributes
    ----------
    name
        The column: the mass, or a feature.
    era, category
        The events that it holds. None stands for all.
    edges
        The edges of the bins. The first and the last bin also hold all values beyond them, and NaN is in none.
    data
        The events in each bin. It is None in a blind search.
    processes
        For each process, the events that it predicts in each bin.
    variance
        That of their sum, from the limited size of the samples.
    """

    name: str
    era: str | None = None
    category: str | None = None
    edges: Floats
    data: Array | None
    processes: dict[str, Floats]
    variance: Floats

    def __repr__(self) -> str:
        return f"Stack({self.name!r}, {Channel(self.era, self.category)}, processes={list(self.processes)})"


def stacks_of(data: Loaded, simulation: Simulation, settings: Settings) -> Iterator[Stack]:
    """Yield the mass and each feature of all events, and then the mass in each category and in each era."""
    eras = dict.fromkeys(Channel(era=channel.era) for channel in settings.channels)
    categories = dict.fromkeys(Channel(category=channel.category) for channel in settings.channels)
    shown = [(name, ALL_EVENTS) for name in (settings.mass, *settings.features)]
    shown += [(settings.mass, channel) for channel in (*categories, *eras) if channel != ALL_EVENTS]

    def column(events: Events, name: str) -> Array:
        return events.mass if name == settings.mass else events.X[:, events.names.index(name)]

    for name, channel in shown:
        edges = edges_for(column(simulation.table.events if settings.blind else data.events, name), _BINS)
        simulated, recorded = simulation.events_in(channel), data.membership.events_in(channel, data.events)
        values, process = clipped(column(simulated, name), edges), simulation.process_of_row[simulated.rows]
        yield Stack(
            name=name,
            era=channel.era,
            category=channel.category,
            edges=edges,
            data=None if settings.blind else np.histogram(clipped(column(recorded, name), edges), edges)[0],
            processes={
                title: np.histogram(values[process == k], edges, weights=simulated.weights[process == k])[0]
                for k, title in enumerate(simulation.processes)
            },
            variance=np.histogram(values, edges, weights=simulated.weights**2)[0],
        )
