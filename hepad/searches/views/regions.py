"""What each candidate's region looks like: in the mass, in its two leading features, and event by event."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from hepad.core.arrays import Array, Columns, Floats, Mask
from hepad.core.events import Events
from hepad.core.provenance import Record
from hepad.core.regions import Window
from hepad.searches.candidate import Candidate, peak_window, selection_of
from hepad.searches.combined import with_sums
from hepad.searches.fit_records import RegionSpectrum
from hepad.searches.settings import Settings
from hepad.searches.statistic import Experiment
from hepad.searches.views.comparison import Comparison, clipped, edges_for, feature_distributions, pulls_of
from hepad.templates.sidebands import Sidebands, bands

MOST_REGIONS = 10
_REACH, _BIN = 8.0, 2 / 3  # in widths of the peak
_CELLS, _LISTED_EVENTS = 20, 10
_LEAST_SIDEBAND = 100

Backgrounds = Callable[[Window], Events | None]


class Part(NamedTuple):
    """All events or those of one category, with their background and their values in the result's columns."""

    data: Events
    backgrounds: Backgrounds
    columns: Columns


@dataclass(frozen=True)
class Plane:
    """The events in cells of two columns, by x and then by y. They pass the region's ranges in all other features."""

    x: str
    y: str
    x_edges: Floats
    y_edges: Floats
    counts: Array
    background: Floats
    pulls: Floats


@dataclass(frozen=True, repr=False, eq=False)
class RegionView:
    """The histograms of one candidate. Of two regions, `plane` and `events` show the stronger.

    Attributes
    ----------
    candidate
        Its index among the result's candidates.
    window
        The masses within two widths of the peak.
    spectrum
        The region's events against the mass, with the fit from which the candidate's numbers come. For a peak that
        all events measure better, it is the fit of the region alone. It has all eras as one, and the candidate's
        `channels` have each.
    plane
        The window's events in the two features whose ranges reject most background. With only one, the other column is
        the mass. It is None if there is no background to compare with.
    events
        The ids, the `chance` of belonging to the peak and the `features` of the ten likeliest events in the box.
    """

    candidate: int
    window: Window
    spectrum: RegionSpectrum
    plane: Plane | None
    events: tuple[Record, ...]

    def __repr__(self) -> str:
        return f"RegionView(candidate={self.candidate}, window={tuple(self.window)})"


def backgrounds_of(experiment: Experiment, settings: Settings) -> Backgrounds:
    """Return a function that gives the background in any range of mass, or None if there is none."""
    data, template = experiment.data, experiment.template
    table = cache(lambda: template.table(data, settings.scan or [settings.range]))

    def background(window: Window) -> Events | None:
        if (rows := table()) is not None:
            events = rows.between(*window)
        else:
            where = bands(data.mass, window, width := (window.high - window.low) / 2)
            if min(where.counts) < _LEAST_SIDEBAND:
                events = data[np.r_[where.below, where.above]]
            else:
                near = replace(template, width=width) if isinstance(template, Sidebands) else Sidebands(width)
                events = replace(experiment, template=near).background(*window)
        return events if events.weights.sum() > 0 else None

    return cache(background)


def comparison_near(candidates: Sequence[Candidate], data: Events, backgrounds: Backgrounds) -> Comparison | None:
    """Compare the data with their background around the first candidate that has both."""
    for window in map(peak_window, candidates):
        if len(inside := data.between(*window)) and (template := backgrounds(window)) is not None:
            return Comparison(window, feature_distributions(inside, template, data.names))
    return None


def region_views(
    candidates: Sequence[Candidate],
    spectra: Sequence[tuple[Candidate, RegionSpectrum]],
    part: Callable[[str | None], Part],
    mass: str,
    ids: Columns,
) -> tuple[RegionView, ...]:
    """Describe the first candidates that have a fitted region. `part` gives a category, and `ids` are by input row."""
    views: list[RegionView] = []
    for k, one in enumerate(candidates):
        spectrum = next((spectrum for fitted, spectrum in spectra if fitted.region is one.region), None)
        if spectrum is None or len(views) == MOST_REGIONS:
            continue
        (data, backgrounds, columns), window = part(one.category), peak_window(one)
        wide = with_sums(data, one.combinations)
        rows = np.flatnonzero(window.contains(data.mass) & _passes(wide, one))
        if len(rows) and np.ptp(data.between(*window).mass):
            chances = columns[one.column][rows] if one.column in columns else np.full(len(rows), np.nan)
            events = _likeliest(wide[rows], chances, one, ids)
            views.append(RegionView(k, window, spectrum, _plane(wide, one, backgrounds, mass), events))
    return tuple(views)


def _passes(events: Events, candidate: Candidate, names: Iterable[str] | None = None) -> Mask:
    """Mark the events within the stronger region's ranges of these columns, by default of all."""
    box = {name: candidate.region[name] for name in (candidate.region if names is None else names)}
    return selection_of(candidate).in_box(events, box)


def _reach(candidate: Candidate) -> float:
    """Return the widths that are shown on each side. A wide peak has fewer, to keep the masses near it."""
    return float(np.clip(abs(candidate.mass) / 4 / candidate.width, _REACH / 2, _REACH))


def _edges_in_mass(data: Events, candidate: Candidate) -> Floats:
    reach = peak_window(candidate, _reach(candidate))
    low, high = max(reach.low, data.mass[0]), min(reach.high, data.mass[-1])
    return np.linspace(low, high, max(round((high - low) / (_BIN * candidate.width)), 4) + 1)


def _plane(data: Events, candidate: Candidate, backgrounds: Backgrounds, mass: str) -> Plane | None:
    window = peak_window(candidate)
    ranges = [name for name, (low, _) in candidate.region.items() if low is None or not np.isnan(low)]
    if not ranges or (template := backgrounds(window)) is None:
        return None
    template = with_sums(template, candidate.combinations)
    names = sorted(ranges, key=lambda name: template.weights[_passes(template, candidate, [name])].sum())[:2]
    inside = data.between(*window)
    weights = template.weights * len(inside) / template.weights.sum()
    further = [name for name in candidate.region if name not in names]
    shown, like = _passes(inside, candidate, further), _passes(template, candidate, further)
    edges, own, others = [], [], []
    for name in names:
        values, theirs = (events.X[:, data.names.index(name)] for events in (inside, template))
        ends = np.r_[edges_for(np.r_[values[shown], theirs[like]], 1, 0.5), _limits(inside, candidate, name)]
        is_whole = (values == values.round())[np.isfinite(values)].all()
        edges.append(edges_for(np.r_[np.ceil(ends.min()), np.floor(ends.max())] if is_whole else ends, _CELLS, 0))
        own.append(clipped(values[shown], edges[-1]))
        others.append(clipped(theirs[like], edges[-1]))
    if len(names) == 1:
        return _against_mass(data, candidate, mass, names[0], edges[0])
    counts = np.histogram2d(own[0], own[1], edges)[0].astype(np.int64)
    expected, variance = (np.histogram2d(others[0], others[1], edges, weights=weights[like] ** k)[0] for k in (1, 2))
    return Plane(
        names[0], names[1], edges[0], edges[1], counts, expected, pulls_of(counts, expected, variance, weights)
    )


def _limits(events: Events, candidate: Candidate, name: str) -> Floats:
    """Return values that the axis of a feature must reach: the region's ends, and most of its events."""
    ends = [end for end in candidate.region[name] if end is not None]
    limits = np.r_[edges_for(events.X[_passes(events, candidate), events.names.index(name)], 1, 5), ends]
    return np.array([limits.min(), limits.max()]) + np.array([-0.1, 0.1]) * np.ptp(limits)


def _against_mass(data: Events, candidate: Candidate, mass: str, name: str, y_edges: Floats) -> Plane:
    """The background has the feature's distribution outside the peak, and is scaled to the data outside the box."""
    x_edges = _edges_in_mass(data, candidate)
    shown = data[_passes(data, candidate, [other for other in candidate.region if other != name])]
    values = clipped(shown.X[:, data.names.index(name)], y_edges)
    counts = np.histogram2d(shown.mass, values, [x_edges, y_edges])[0].astype(np.int64)
    outside = counts[~peak_window(candidate).contains((x_edges[1:] + x_edges[:-1]) / 2)]
    shape = (outside if outside.any() else counts).sum(axis=0)
    low, high = candidate.region[name]
    beside = (y_edges[1:] <= (-np.inf if low is None else low)) | (y_edges[:-1] >= (np.inf if high is None else high))
    beside |= not shape[beside].any()
    weights = counts[:, beside].sum(axis=1) / max(shape[beside].sum(), 1)
    expected, variance = np.outer(weights, shape), np.outer(weights**2, shape)
    return Plane(mass, name, x_edges, y_edges, counts, expected, pulls_of(counts, expected, variance, weights + 1e-9))


def _likeliest(events: Events, chances: Floats, candidate: Candidate, ids: Columns) -> tuple[Record, ...]:
    order = np.lexsort((np.abs(events.mass - candidate.mass), -np.nan_to_num(chances)))[:_LISTED_EVENTS]
    return tuple(
        {name: values[events.rows[k]].item() for name, values in ids.items()}
        | {"chance": float(chances[k]), "features": dict(zip(events.names, events.X[k].tolist(), strict=True))}
        for k in order
    )
