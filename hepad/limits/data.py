"""The data of a limit, which are a table or a histogram, and their stand-in if the limit is blind."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import make_interp_spline

from hepad.core import provenance
from hepad.core.arrays import Floats
from hepad.core.cutflow import Count, CutFlow
from hepad.core.errors import HepadError
from hepad.core.events import Events, digest_of
from hepad.core.provenance import Record
from hepad.core.regions import Window, span_of
from hepad.fit.density import as_counts
from hepad.fit.stiff import stiff_fit
from hepad.io.histogram import Histogram
from hepad.searches.blinding import blinded_inputs
from hepad.searches.channels import Channel
from hepad.searches.config import SearchConfig
from hepad.searches.cutflows import ProcessCutFlow
from hepad.searches.inputs import Inputs, read_inputs
from hepad.searches.labels import Labels, labels_of, with_title_as_label
from hepad.searches.preparation import recorded
from hepad.searches.settings import Settings
from hepad.searches.tables import Loaded

_STIFF_BINS, _ROUND_STEPS = 60, 30
_LEAST_BLIND_EVENTS, _WIDENING = 1000, 1.25


@dataclass(frozen=True)
class TableData:
    """Events, with the other tables of their search. `digest` tells them from any other data."""

    inputs: Inputs
    mass: str
    labels: Labels
    digest: str
    is_blind: bool = False

    @property
    def table(self) -> Loaded:
        return self.inputs.tables["data"]

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def cutflow(self) -> CutFlow:
        return self.table.cutflow

    @property
    def cutflows(self) -> tuple[ProcessCutFlow, ...]:
        return self.inputs.cutflows

    def spectrum_in(self, channel: Channel) -> Floats:
        """Return the ascending masses of a channel."""
        mass = self.inputs.data_in(channel).mass
        return _with_round_ends(mass) if self.is_blind and len(mass) else mass

    def template_in(self, channel: Channel) -> tuple[Events | None, float]:
        """Return the template's rows in a channel, and all the data that they serve over the channel's."""
        return self.inputs.template_in(channel), self.inputs.sharing_of(channel)

    @property
    def flags(self) -> dict[str, str]:
        return self.inputs.flags

    @property
    def sources(self) -> dict[str, list[Record]]:
        return {role.replace(" ", "_"): table.sources for role, table in self.inputs.tables.items()}

    def blinded(self, settings: Settings, reach: Window, windows: Sequence[Window]) -> "TableData":
        """Return the stand-in around the signals. In an empty tail it reaches down to where the events are."""
        mass = self.inputs.data.mass
        low = reach.low
        while (
            low > max(mass[0], settings.range.low)
            and np.sum(Window(low, reach.high).contains(mass)) < _LEAST_BLIND_EVENTS
        ):
            low /= _WIDENING
        searched = span_of(windows) if low == reach.low else Window(low, reach.high)
        inputs = blinded_inputs(self.inputs, settings, searched, [*windows, *settings.windows])
        return replace(self, inputs=inputs, is_blind=True)


@dataclass(frozen=True)
class HistogramData:
    """A histogram, which has no features and no other tables."""

    spectrum: Histogram
    mass: str
    labels: Labels
    digest: str
    cutflow: CutFlow
    table = None
    cutflows = ()

    def spectrum_in(self, channel: Channel) -> Histogram:
        return self.spectrum

    def template_in(self, channel: Channel) -> tuple[None, float]:
        return None, 1.0

    @property
    def name(self) -> str:
        return self.spectrum.name

    @property
    def flags(self) -> dict[str, str]:
        return {}

    @property
    def sources(self) -> dict[str, list[Record]]:
        return {"data": self.spectrum.sources}

    def blinded(self, settings: Settings, reach: Window, windows: Sequence[Window]) -> "HistogramData":
        """Return the histogram with the counts of a stiff fit, from the signals' sidebands to its end."""
        given = as_counts(self.spectrum)
        kept = np.flatnonzero(given.is_used & (given.edges[:-1] > 0) & (given.edges[1:] > reach.low / _WIDENING))
        if not given.values[kept].sum() > 0:
            raise HepadError(f"{self.name}: it has no events in and around the signals; check their masses")
        log_edges = np.log(given.edges[kept[0] : kept[-1] + 2])
        values = given.values[kept[0] : kept[-1] + 1].clip(0)
        even_edges = np.linspace(log_edges[0], log_edges[-1], _STIFF_BINS + 1)
        in_even_bins = np.diff(np.interp(even_edges, log_edges, np.r_[0, values.cumsum()]))
        log_density = np.log(stiff_fit(in_even_bins).clip(1e-300))
        places = np.linspace(log_edges[:-1], log_edges[1:], 21)[1::2]
        line = make_interp_spline((even_edges[1:] + even_edges[:-1]) / 2, log_density)
        counts = np.exp(line(places)).mean(axis=0) * np.diff(log_edges) / np.diff(even_edges)[0]
        dispersion = given.variances[kept].sum() / given.values[kept].sum()
        is_used = given.is_used[kept[0] : kept[-1] + 1]
        counts *= is_used
        stand_in = Histogram(
            given.name, given.label, np.exp(log_edges), counts, dispersion * counts, given.sources, is_used
        )
        return replace(self, spectrum=stand_in)


Data = TableData | HistogramData


def _with_round_ends(mass: Floats) -> Floats:
    """Let ascending masses begin and end at round numbers. They decide the bins, which so reveal nothing."""
    if not 0 < mass[0] < mass[-1]:
        return mass
    first, last = np.log(mass[[0, -1]])
    step = 2 ** np.floor(np.log2((last - first) / _ROUND_STEPS))
    low, high = np.exp(step * np.array([np.ceil(first / step), np.floor(last / step)]))
    return np.r_[low, mass[(mass > low) & (mass < high)], high]


def read_data(search: SearchConfig, settings: Settings, histogram: Histogram | None) -> Data:
    """Read the search's tables, unless its data are this histogram. The `settings` are adapted to them."""
    if histogram is None:
        inputs = read_inputs(search.model_copy(update={"signal": None}), settings)
        labels = labels_of(search, inputs.data.names, float(np.median(inputs.data.mass)))
        return TableData(inputs, settings.mass, labels, digest_of(inputs.data))

    if given := recorded(search):
        cause = f"a histogram has no rows, so `{next(iter(given))}=` cannot apply"
        raise HepadError(f"{histogram.name}: {cause}; give a table")
    edges = histogram.edges
    settings.adapt_to(np.sort(np.r_[edges, (edges[1:] + edges[:-1]) / 2]), histogram.name)
    counted = as_counts(histogram)
    total, variance = counted.values.sum(), counted.variances.sum()
    cutflow = CutFlow({"all": Count(round(total**2 / variance), total, variance)})
    is_named = search.mass != SearchConfig.model_fields["mass"].default
    mass = search.mass if is_named else histogram.label or "mass"
    labelled = search.model_copy(update={"mass": mass, "labels": with_title_as_label(search.labels, mass)})
    labels = labels_of(labelled, (), float(np.median(edges)))
    return HistogramData(histogram, mass, labels, provenance.digest([edges, histogram.values]), cutflow)
