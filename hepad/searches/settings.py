"""A config with its defaults filled in and its names resolved, as the stages of a search use it."""

import copy
import math
import os
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from hepad.core.arrays import Floats
from hepad.core.errors import HepadError, HepadWarning, suggestion
from hepad.core.provenance import Record
from hepad.core.regions import MAX_WINDOWS, Window, scan_windows, span_of
from hepad.io.source import folded
from hepad.searches.labels import check_labels
from hepad.searches.preparation import preparation_of
from hepad.searches.scorers import feature_sets, scorers_of
from hepad.searches.statistic import Statistic
from hepad.templates.kinds import TEMPLATES
from hepad.templates.template import Template

if TYPE_CHECKING:
    from hepad.searches.config import SearchConfig

MAX_FOLDS, MAX_TOYS = 50, 1_000_000
NO_FEATURES = "none"
DEFAULT_SCAN = scan_windows(3100, 3900, 100, 400)
_RESOLUTIONS = (1e-4, 0.25)
_LHC_ENERGY = 13000.0
_OF_WINDOWS = ("classifier", "members", "folds", "efficiencies", "signal")
_OF_FEATURES = ("windows", "sideband", "toys", "toy_sample", "scheduler")


class Settings:
    """It holds no table, so it is cheap to send to a worker. Making it refuses a config that cannot be run.

    `range` holds the masses at which peaks are sought. Where the config leaves it to the data, it is open until
    `adapt_to` has seen them. `features` is empty if the spectrum alone is searched.

    `scan` holds the given windows, or the default ones. They set the range, the sidebands and the widths of the peaks.
    `windows` holds those in which events are also counted. That is a cross-check, so it is empty unless asked for.
    """

    def __init__(self, config: "SearchConfig") -> None:
        features = "baseline" if config.features is None else config.features
        self.scorers = () if _names_none(features) else scorers_of(features, config.classifier, config.members)
        self.features = tuple(dict.fromkeys(name for scorer in self.scorers for name in scorer.features))
        given = None if config.windows is None else _checked_windows(config.windows)
        self._has_default_scan = not given and not config.range and bool(self.features) and is_dijet_mass(config.mass)
        scan = DEFAULT_SCAN if self._has_default_scan else given or ()
        self.scan = scan if self.features else ()
        asks_for_windows = given or any(config.has(name) for name in _OF_WINDOWS)
        self.windows = self.scan if asks_for_windows else ()
        self.range = span_of(scan) if scan else Window(0, math.inf)
        if config.range is not None:
            self.range = _checked_range(config.range)
        self.resolution = config.resolution
        self._given_sideband = config.sideband
        self.efficiencies = tuple(sorted(set(config.efficiencies), reverse=True))
        self.strengths = tuple(sorted(set(map(float, config.strengths))))
        self.mass, self.folds, self.seed, self.blind = config.mass, config.folds, config.seed, config.blind
        self.toys, self.repeats = config.toys, config.repeats
        self.sqrt_s = _LHC_ENERGY if config.sqrt_s is None else float(config.sqrt_s)
        self.preparation = preparation_of(config, self.features)
        self._check_windows()
        self._check_columns()
        self._check_toys(config)
        _check_parts(config)
        check_labels(config)

    @property
    def sideband(self) -> float:
        """The width of a sideband. By default it is half the narrowest window, or without one a sixth of the range."""
        if self._given_sideband is not None:
            return float(self._given_sideband)
        widths = [window.high - window.low for window in self.scan]
        return min(widths) / 2 if widths else (self.range.high - self.range.low) / 6

    def adapt_to(self, mass: Floats, table: str) -> None:
        """Settle what the config leaves to the data. `mass` is ascending, and `table` names the data in messages."""
        span = f"{self.mass} runs from {mass[0]:.5g} to {mass[-1]:.5g}"
        if self._has_default_scan and not self.range.contains(mass).any():
            cause = f"{span}, outside the default scan of {self.range}, so all of it is searched, without windows"
            warnings.warn(f"{table}: {cause}; to choose, give `range=` or `scan=`", HepadWarning, stacklevel=2)
            self.scan = self.windows = ()
            self.range, self._has_default_scan = Window(0, math.inf), False
        if self.range.high == math.inf:
            if not len(positive := mass[mass > 0]) or positive[0] == positive[-1]:
                raise HepadError(f"{table}: {span}, but a spectrum needs different masses above 0; check `mass=`")
            self.range = Window(float(positive[0]), float(np.nextafter(positive[-1], math.inf)))
        elif not self.scan and not self.range.contains(mass).any():
            raise HepadError(f"{table}: no event is in the range {self.range}; {span}, so choose another `range=`")

    def with_windows(self, windows: tuple[Window, ...]) -> "Settings":
        """Return a copy that counts only these windows, with the same sidebands."""
        fewer = copy.copy(self)
        fewer.windows = windows
        return fewer

    def deciding(self) -> Record:
        """Return, as JSON, the settings that decide what one toy gives. They are part of its checkpoint's key."""
        names = ("mass", "windows", "sideband", "folds", "efficiencies", "seed")
        return {name: getattr(self, name) for name in names} | {"candidates": [one.to_json() for one in self.scorers]}

    def _check_windows(self) -> None:
        if self.resolution is not None and not _RESOLUTIONS[0] <= self.resolution <= _RESOLUTIONS[1]:
            limits = "from {:g} to {:g}".format(*_RESOLUTIONS)
            raise HepadError(f"the resolution is a peak's width over its mass, {limits}, not {self.resolution:g}")
        if self._given_sideband is not None and not 0 < self.sideband < math.inf:
            raise HepadError(f"the sidebands' width must be above 0, not {self.sideband}")
        if not 2 <= self.folds <= MAX_FOLDS:
            raise HepadError(f"a search needs 2 to {MAX_FOLDS} folds, not {self.folds}")
        if not (1 <= len(self.efficiencies) <= 20 and all(0 < value <= 0.2 for value in self.efficiencies)):
            raise HepadError(f"give 1 to 20 efficiencies above 0 and up to 0.2, such as 0.01, not {self.efficiencies}")
        if not 0 < self.sqrt_s < math.inf:
            raise HepadError(f"the collision energy must be above 0, not {self.sqrt_s}")

    def _check_columns(self) -> None:
        for name in self.features:
            if folded(name) == folded(self.mass):
                raise HepadError(f"'{name}' alone would tell a window from its sidebands; leave it out of the features")
        if "label" in map(folded, (self.mass, *self.features)):
            raise HepadError("'label' is the truth, which a search never reads; leave it out")

    def _check_toys(self, config: "SearchConfig") -> None:
        if self.seed < 0:
            raise HepadError(f"the seed must be 0 or more, not {self.seed}")
        if not 0 <= self.toys <= MAX_TOYS:
            raise HepadError(f"the number of toys must be from 0 to {MAX_TOYS:,}, not {self.toys}")
        strengths_fit = 1 <= len(self.strengths) <= 100 and all(0 < value < 1e4 for value in self.strengths)
        if not (strengths_fit and 1 <= self.repeats <= 1000):
            raise HepadError("an injection takes 1 to 100 strengths between 0 and 10,000, and 1 to 1,000 repeats")
        for name, given in (("a sample for toys", config.toy_sample), ("a scheduler", config.scheduler)):
            if given is not None and not self.toys and config.signal is None:
                raise HepadError(f"{name} is of no use without toys or a signal; give `toys=100`")


def is_dijet_mass(name: str) -> bool:
    """Tell whether a column is mjj, for which there is a default scan."""
    return folded(name) == "mjj"


def _names_none(features: Any) -> bool:
    names = [name.lower() for columns in feature_sets(features).values() for name in columns]
    if NO_FEATURES in names and len(names) > 1:
        raise HepadError("'none' stands beside other features; leave it out, as every search includes the spectrum")
    return names == [NO_FEATURES]


def _checked_windows(pairs: tuple[tuple[float, ...], ...]) -> tuple[Window, ...]:
    windows = tuple(dict.fromkeys(map(Window.of, pairs)))
    if not 1 <= len(windows) <= MAX_WINDOWS or not np.isfinite(windows).all():
        raise HepadError(f"a search takes 1 to {MAX_WINDOWS} windows with finite edges, not {len(windows)}")
    return windows


def _checked_range(limits: tuple[float, ...]) -> Window:
    if len(limits) != 2 or not 0 <= limits[0] < limits[1] < math.inf:
        raise HepadError(f"the range must be two finite masses of 0 or more, the lower one first, not {limits}")
    return Window.of(limits)


def idle_settings(config: "SearchConfig", settings: Settings) -> list[str]:
    """Return the names of the config's settings that were given, but have no effect in this search."""
    idle = [] if settings.windows else [name for name in _OF_WINDOWS if config.has(name)]
    if not settings.features:
        idle += [name for name in _OF_FEATURES if config.has(name) and (name != "toys" or config.toys)]
        if template_table(config) is None and config.template != "morph":
            idle.append("template")
    return idle


def template_table(config: "SearchConfig") -> Any:
    """Return the config's template if it is a table, and None if it is a kind's name or a `Template`."""
    is_kind = isinstance(config.template, str) and config.template.lower() in TEMPLATES
    return None if is_kind or isinstance(config.template, Template) else config.template


def _check_parts(config: "SearchConfig") -> None:
    table = template_table(config)
    if config.table is None:
        raise HepadError("a search needs data; give a table as its input")
    if isinstance(table, str) and table.isalpha() and not os.path.lexists(table):
        raise HepadError(f"'{table}' is neither a kind of template nor a file; {suggestion(table, TEMPLATES)}")
    if callable(getattr(table, "background", None)):
        raise HepadError(f"{table!r:.60} is no template; give an instance of a subclass of hepad.Template")
    if config.weight is not None and table is None:
        raise HepadError("a search counts the data's events, and weights only a table of template; omit `weight=`")
    if strangers := [one for one in config.statistics if not isinstance(one, Statistic)]:
        raise HepadError(f"{strangers[0]!r:.60} is no statistic; give an instance of a subclass of hepad.Statistic")
