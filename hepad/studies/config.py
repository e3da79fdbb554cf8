"""From a study's TOML file to its points."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from hepad.classifiers.kinds import KINDS
from hepad.core.errors import HepadError, naming, suggestion
from hepad.core.toml import beside, read_toml, validated
from hepad.studies.settings import ROOT_KINDS, Lower, Settings, Strict

FORMAT = 1
MAX_POINTS = 2000
_AMOUNTS = {"inject", "s_over_sqrt_b"}  # two ways to say how much signal there is


class Plot(Strict):
    """The table [plot] of a config: the settings on the axes, and whether to show the repeats' median or mean."""

    x: str | None = None
    y: str | None = None
    show: Annotated[Literal["median", "mean"], Lower] = "median"


class _File(Strict):
    """The keys of a study's TOML file.

    Attributes
    ----------
    format
        The config's version.
    title
        The text above the plot. `--title` replaces it.
    tables
        The table `[tables]` gives a path or a list of paths for each name. A table with `label` gives only its rows of
        the right class.
    settings
        The table `[settings]` gives the values for all points.
    scan
        The table `[scan]` gives a list of values for any setting, or for `parameters.<name>`. Several lists give all
        their combinations.
    series
        Each `[[series]]` is a variant with its own settings, and may have a `label`, a `panel` and a `scan`. Those that
        would look alike are labelled by the settings in which they differ.
    plot
        Without the table `[plot]`, a study draws SIC curves. In it, `x` names a setting to draw the maximum SIC
        against, and `y` a second one for a map. `show = "mean"` gives the mean and its error in place of the median and
        the 68% band.
    """

    format: int = FORMAT
    title: str = ""
    tables: dict[str, Any] = {}
    settings: dict[str, Any] = {}
    scan: dict[str, Any] = {}
    series: Annotated[list[dict[str, Any]], Field(min_length=1, max_length=MAX_POINTS)] = [{}]
    plot: Plot = Plot()


class _Series(Strict):
    label: str = ""
    panel: str = ""
    scan: dict[str, Any] = {}


@dataclass(frozen=True)
class Point:
    """One choice of settings. `series` is its series' position in the config, and `scanned` its scanned values."""

    settings: Settings
    label: str
    panel: str
    series: int
    scanned: dict[str, Any]


@dataclass(frozen=True)
class Config:
    """A study's TOML file, checked, with its scans unrolled into points."""

    path: Path
    title: str
    tables: dict[str, list[str]]
    background_rows: int  # that the config's own sizes take, against which other tables are scaled
    points: list[Point]
    plot: Plot


def read_config(path: Path, changes: Mapping[str, Any]) -> Config:
    """Read and check a study's TOML file.

    `changes` replace settings everywhere, or with a key such as "nn.members" for one kind of classifier only.
    """
    with naming(path):
        content = read_toml(path, FORMAT)
        if misplaced := [key for key in content if key in Settings.model_fields]:
            raise HepadError(f"'{misplaced[0]}' is a setting; put it under [settings]")
        file = validated(_File, content)
        points = list(_points(file, _flat(changes)))
        base = _settings({k: v for k, v in {**file.settings, **changes}.items() if k in ("data", "template", "test")})
        _check_plot(file.plot, points)
        tables = {name: _paths(name, paths, path) for name, paths in file.tables.items()}
    return Config(path, file.title, tables, base.data + base.template_rows + base.test, points, file.plot)


def _flat(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings with a key "parameters.<name>" for each parameter, so that each merges and scans alone."""
    if not isinstance(parameters := values.get("parameters"), dict):
        return dict(values)
    rest = {key: value for key, value in values.items() if key != "parameters"}
    return rest | {f"parameters.{name}": value for name, value in parameters.items()}


def _settings(flat: Mapping[str, Any]) -> Settings:
    """Check flat settings, and return them as `Settings`."""
    if flat.keys() >= _AMOUNTS:
        raise HepadError("both inject and s_over_sqrt_b are set; keep one")
    own = {key: value for key, value in flat.items() if not key.startswith("parameters.")}
    parameters = {key.partition(".")[2]: value for key, value in flat.items() if key not in own}
    return validated(Settings, {"parameters": parameters} | own)


def _labelled_series(file: _File) -> Iterator[tuple[_Series, dict[str, Any]]]:
    """Yield each series with its own settings. Those that would look alike get their differences as labels."""
    entries = [
        (
            validated(_Series, {key: value for key, value in entry.items() if key in _Series.model_fields}),
            _flat({key: value for key, value in entry.items() if key not in _Series.model_fields}),
        )
        for entry in file.series
    ]
    for series, own in entries:
        alike = [others for other, others in entries if _look_alike(series, other)]
        differences = [f"{key} = {value}" for key, value in own.items() if any(o.get(key) != value for o in alike)]
        yield series.model_copy(update={"label": ", ".join(filter(None, [series.label, *differences]))}), own


def _look_alike(one: _Series, other: _Series) -> bool:
    """Return whether two series would share an entry in the legend, and overlap in the plot.

    Two series that scan a setting over separate values do not overlap: one continues the other.
    """
    if (one.panel, one.label) != (other.panel, other.label):
        return False
    ours, theirs = ({k: v for k, v in _flat(series.scan).items() if isinstance(v, list)} for series in (one, other))
    return all(any(value in theirs[key] for value in ours[key]) for key in ours.keys() & theirs.keys())


def _points(file: _File, changes: dict[str, Any]) -> Iterator[Point]:
    """Yield one point for each series and each combination of its scanned values."""
    count = 0
    for index, (series, own) in enumerate(_labelled_series(file)):
        scan = {key: values for key, values in _flat(file.scan).items() if key not in own} | _flat(series.scan)
        if twice := [key for key in scan if key in own]:
            raise HepadError(f"a series both sets and scans '{twice[0]}'; keep one")
        for key, values in scan.items():
            if key == "parameters":
                raise HepadError("parameters are scanned one by one, such as parameters.max_bins = [16, 64]")
            if not isinstance(values, list) or not values:
                raise HepadError(f"the scan of '{key}' needs a list of values, such as {key} = [1, 2]")
        if (count := count + math.prod(map(len, scan.values()))) > MAX_POINTS:
            raise HepadError(f"it has more than the limit of {MAX_POINTS:,} points; scan fewer values")
        seen = []
        for values in product(*scan.values()):
            flat = _flat(file.settings) | own | dict(zip(scan, values, strict=True))
            changed = _changes_for(flat, changes)
            if changed.keys() & _AMOUNTS:
                flat = {key: value for key, value in flat.items() if key not in _AMOUNTS}
            settings = _settings(flat | changed)
            if settings not in seen:  # a change can make the points of a scan equal
                seen.append(settings)
                yield Point(settings, series.label, series.panel, index, {key: settings.value_of(key) for key in scan})


def _changes_for(flat: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `changes` that apply to a point: the general ones, and those for its kind of classifier."""
    general = {key: value for key, value in changes.items() if key.partition(".")[0] not in (*KINDS, *ROOT_KINDS)}
    for key in changes.keys() - general.keys():
        if (name := key.partition(".")[2].partition(".")[0]) not in Settings.model_fields:
            raise HepadError(f"the key '{name}' is unknown; {suggestion(name, Settings.model_fields)}")
    prefix = f"{general.get('classifier', flat.get('classifier', 'hgbdt'))}.".lower()
    return general | {key.removeprefix(prefix): value for key, value in changes.items() if key.startswith(prefix)}


def _check_plot(plot: Plot, points: list[Point]) -> None:
    """Refuse a plot whose axes these points cannot fill."""
    toys = {point.settings.mode == "svm-toy" for point in points}
    if len(toys) > 1 or (True in toys and (plot.y or not plot.x)):
        raise HepadError('the mode "svm-toy" needs a study of its own, with a plot.x and no plot.y')
    if plot.y and (not plot.x or plot.x == plot.y):
        raise HepadError("plot.y makes a map, which needs another setting as plot.x")
    for name in filter(None, (plot.x, plot.y)):
        if name not in Settings.model_fields and not name.startswith("parameters."):
            raise HepadError(f"the plot's axis '{name}' is no setting; {suggestion(name, Settings.model_fields)}")
        if not all(isinstance(point.settings.value_of(name), int | float) for point in points):
            raise HepadError(f"the plot's axis '{name}' must be a number at every point; scan it")


def _paths(name: str, paths: Any, config: Path) -> list[str]:
    """Return the files of the table `name`, with relative paths taken from the config's folder."""
    listed = [paths] if isinstance(paths, str) else paths
    if not isinstance(listed, list) or not listed or not all(isinstance(path, str) for path in listed):
        raise HepadError(f"the table '{name}' must be a path or a list of paths")
    return [beside(config, path) for path in listed]
