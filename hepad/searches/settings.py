"""A config with its defaults filled in and its names resolved, as the stages of a search use it."""

import copy
import itertools
import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from hepad.core.arrays import Floats
from hepad.core.errors import HepadError, suggestion, warn_of
from hepad.core.provenance import Record
from hepad.core.regions import MAX_WINDOWS, Window, scan_windows, span_of
from hepad.io.source import folded
from hepad.searches.channels import Channel
from hepad.searches.entries import MAX_CHANNELS
from hepad.searches.eras import eras_of
from hepad.searches.labels import check_labels
from hepad.searches.option_types import differs_from_default, options_of
from hepad.searches.options import SearchOptions
from hepad.searches.preparation import categories_of, preparation_of
from hepad.searches.scorers import MAX_SCORERS, Scorer, feature_sets, scorers_of
from hepad.searches.statistic import Statistic
from hepad.templates.kinds import TEMPLATES
from hepad.templates.template import Template

NO_FEATURES = "none"
_DEFAULT_FEATURES = "baseline"
DEFAULT_SCAN = scan_windows(3100, 3900, 100, 400)
_LHC_ENERGY = 13000.0


class Settings:
    """It holds no table, so it is cheap to send to a worker. Making it refuses a config that cannot be run.

    `range` holds the masses at which peaks are sought. Where the config leaves it to the data, it is open until
    `adapt_to` has seen them. `features` is empty if the spectrum alone is searched.
    `masks` holds the masses that are left out, in ascending order.
    `options` holds every option as it was given, but for tables and other Python objects.

    `scan` holds the given windows, or the default ones. They set the range, the sidebands and the widths of the peaks.
    `windows` holds those in which events are also counted. That is a cross-check, so it is empty unless asked for.

    `preparation` holds the cuts and definitions of the search, and each of the `eras` has those and its own.
    `channels` pairs each era with each category. Where there is only one of a kind, its name there is None.
    """

    def __init__(self, config: SearchOptions) -> None:
        self.options = _without_objects(config)
        self.mass, self.folds, self.seed, self.blind = config.mass, config.folds, config.seed, config.blind
        self.resolution, self.toys, self.repeats = config.resolution, config.toys, config.repeats
        self.efficiencies = tuple(sorted(set(config.efficiencies), reverse=True))
        self.strengths = tuple(sorted(set(map(float, config.strengths))))
        self.sqrt_s = _LHC_ENERGY if config.sqrt_s is None else config.sqrt_s
        self._has_signal = config.signal is not None

        features = _DEFAULT_FEATURES if config.features is None else config.features
        self.feature_sets = {} if _names_none(features) else feature_sets(features)
        self.features = tuple(dict.fromkeys(name for columns in self.feature_sets.values() for name in columns))
        self.has_own_classifier = differs_from_default(config, "classifier")
        self._scorers: tuple[Scorer, ...] | None = None  # the default ones are slow to load, and only windows need them
        if not self.feature_sets:
            self._scorers = ()
        elif self.has_own_classifier or len(self.feature_sets) > MAX_SCORERS:
            self._scorers = scorers_of(self.feature_sets, config.classifier, config.members)
        self.preparation = preparation_of(config, self.features)
        self.eras = eras_of(config, self.features)
        self.categories = categories_of(config)
        self.channels = _channels_of([era.name for era in self.eras], list(self.categories))

        given = () if config.windows is None else _checked_windows(config.windows)
        self._has_default_scan = not given and not config.range and bool(self.features) and is_dijet_mass(config.mass)
        scan = DEFAULT_SCAN if self._has_default_scan else given
        self.scan = scan if self.features else ()
        self.windows = self.scan if given or given_for(config, "windows") else ()
        self.range = span_of(scan) if scan else Window(0, math.inf)
        if config.range is not None:
            self.range = Window.of(config.range)
        self.masks = tuple(sorted(set(map(Window.of, config.mask or ()))))
        for mask, window in itertools.product(self.masks, self.windows):
            if mask.overlaps(window):
                raise HepadError(f"the mask {mask} reaches into the window {window}; choose windows outside the masks")

        self._check_columns()
        _check_parts(config)
        check_labels(config)

    @property
    def scorers(self) -> tuple[Scorer, ...]:
        """Each feature set paired with each classifier."""
        if self._scorers is None:
            classifier = SearchOptions.model_fields["classifier"].default
            self._scorers = scorers_of(self.feature_sets, classifier, self.options.members)
        return self._scorers

    @property
    def luminosities(self) -> dict[str | None, float]:
        """The luminosity of each era. It is empty if they are not known."""
        return {era.name: era.luminosity for era in self.eras if era.luminosity is not None}

    @property
    def sideband(self) -> float:
        """The width of a sideband. By default it is half the narrowest window, or without one a sixth of the range."""
        if self.options.sideband is not None:
            return self.options.sideband
        widths = [window.high - window.low for window in self.scan]
        return min(widths) / 2 if widths else (self.range.high - self.range.low) / 6

    def runs(self, part: str | None) -> bool:
        """Tell whether the search has the part that an option `needs`."""
        parts = {"features": self.features, "windows": self.windows, "signal": self._has_signal}
        return part is None or bool(parts[part])

    def adapt_to(self, mass: Floats, table: str) -> None:
        """Settle what the config leaves to the data. `mass` is ascending, and `table` names the data in messages."""
        span = f"{self.mass} runs from {mass[0]:.5g} to {mass[-1]:.5g}"
        if self._has_default_scan and not self.range.contains(mass).any():
            cause = f"{span}, outside the default scan of {self.range}, so all of it is searched, without windows"
            warn_of([f"{table}: {cause}; to choose, give `range=` or `scan=`"])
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

    def deciding(self, *, with_classifiers: bool = True) -> Record:
        """Return, as JSON, the settings that decide what one toy gives. They are part of its checkpoint's key."""
        options = options_of(type(self.options))
        record = {name: getattr(self.options, name) for name, option in options.items() if option.decides_toys}
        record |= {"windows": self.windows, "sideband": self.sideband, "efficiencies": self.efficiencies}
        if not with_classifiers:
            sets = self.feature_sets.items()
            return record | {"candidates": [{"name": name, "features": columns} for name, columns in sets]}
        return record | {"candidates": [scorer.to_json() for scorer in self.scorers]}

    def of_the_fit(self) -> Record:
        """Return, as JSON, those settings of the spectrum's fit that differ from their defaults."""
        record: Record = {}
        if self.options.fit != "auto":
            record |= {"fit": self.options.fit, "sqrt_s": self.sqrt_s}
        if self.masks:
            record["mask"] = self.masks
        return record

    def _check_columns(self) -> None:
        for name in self.features:
            if folded(name) == folded(self.mass):
                raise HepadError(f"'{name}' alone would tell a window from its sidebands; leave it out of the features")
        if "label" in map(folded, (self.mass, *self.features)):
            raise HepadError("'label' is the truth, which a search never reads; leave it out")


def _without_objects(config: SearchOptions) -> SearchOptions:
    """Return the options without the tables and other Python objects, which are not to be sent to workers."""
    objects = ["classifier", "scheduler"]
    for name, option in options_of(type(config)).items():
        if option.is_table or option.is_python_only or option.has_entries:
            objects.append(name)
    return config.model_copy(update=dict.fromkeys(objects))


def _channels_of(eras: Sequence[str | None], categories: Sequence[str | None]) -> tuple[Channel, ...]:
    eras, categories = (names if len(names) > 1 else [None] for names in (eras, categories))
    if len(eras) * len(categories) > MAX_CHANNELS:
        cause = f"{len(eras)} eras in {len(categories)} categories make {len(eras) * len(categories)} spectra"
        raise HepadError(f"{cause}, and the limit is {MAX_CHANNELS}; join some")
    return tuple(Channel(era, category) for category in categories for era in eras)


def given_for(config: SearchOptions, part: str) -> list[str]:
    """Return the names of the given options that need this part of the search."""
    return [name for name, option in options_of(type(config)).items() if option.needs == part and config.has(name)]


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


def template_table(config: SearchOptions) -> Any:
    """Return the config's template if it is a table, and None if it is a kind's name or a `Template`."""
    is_kind = isinstance(config.template, str) and config.template.lower() in TEMPLATES
    return None if is_kind or isinstance(config.template, Template) else config.template


def _check_parts(config: SearchOptions) -> None:
    table = template_table(config)
    if config.table is None and not config.era:
        raise HepadError("a search needs data; give a table as its input")
    if config.background and differs_from_default(config, "template"):
        raise HepadError("the simulated backgrounds are the template; leave out `template=`")
    for name, given in (("a sample for toys", config.toy_sample), ("a scheduler", config.scheduler)):
        if given is not None and not config.toys and config.signal is None:
            raise HepadError(f"{name} is of no use without toys or a signal; give `toys=100`")
    if isinstance(table, str) and table.isalpha() and not os.path.lexists(table):
        raise HepadError(f"'{table}' is neither a kind of template nor a file; {suggestion(table, TEMPLATES)}")
    if callable(getattr(table, "background", None)):
        raise HepadError(f"{table!r:.60} is no template; give an instance of a subclass of hepad.Template")
    if config.shape is not None and config.resolution is not None:
        raise HepadError("`shape=` gives the peak's width, so `resolution=` cannot apply; leave one out")
    if config.weight is not None and table is None:
        raise HepadError("a search counts the data's events, and weights only a table of template; omit `weight=`")
    if strangers := [one for one in config.statistics if not isinstance(one, Statistic)]:
        raise HepadError(f"{strangers[0]!r:.60} is no statistic; give an instance of a subclass of hepad.Statistic")
