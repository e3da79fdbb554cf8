"""A config with its defaults filled in and its names resolved, as the stages of a search use it."""

import math
import os
from typing import TYPE_CHECKING, Any

import numpy as np

from hepad.core.errors import HepadError, suggestion
from hepad.core.provenance import Record
from hepad.core.regions import MAX_WINDOWS, Window, scan_windows
from hepad.io.source import folded
from hepad.searches.scorers import scorers_of
from hepad.searches.statistic import Statistic
from hepad.templates.kinds import TEMPLATES
from hepad.templates.template import Template

if TYPE_CHECKING:
    from hepad.searches.config import SearchConfig

MAX_FOLDS, MAX_TOYS = 50, 1_000_000


class Settings:
    """It holds no table, so it is cheap to send to a worker. Making it refuses a config that cannot be run."""

    def __init__(self, config: "SearchConfig") -> None:
        given = scan_windows(3100, 3900, 100, 400) if config.windows is None else map(Window.of, config.windows)
        self.windows = tuple(dict.fromkeys(given))
        narrowest = min((window.high - window.low for window in self.windows), default=0)
        self.sideband = narrowest / 2 if config.sideband is None else float(config.sideband)
        self.efficiencies = tuple(sorted(set(config.efficiencies), reverse=True))
        self.strengths = tuple(sorted(set(map(float, config.strengths))))
        self.scorers = scorers_of(config.features, config.classifier, config.members)
        self.features = tuple(dict.fromkeys(name for scorer in self.scorers for name in scorer.features))
        self.mass, self.folds, self.seed, self.blind = config.mass, config.folds, config.seed, config.blind
        self.toys, self.repeats, self.sqrt_s = config.toys, config.repeats, float(config.sqrt_s)
        self._check_windows()
        self._check_columns()
        self._check_toys(config)
        _check_parts(config)

    def deciding(self) -> Record:
        """Return, as JSON, the settings that decide what one toy gives. They are part of its checkpoint's key."""
        names = ("mass", "windows", "sideband", "folds", "efficiencies", "seed")
        return {name: getattr(self, name) for name in names} | {"candidates": [one.to_json() for one in self.scorers]}

    def _check_windows(self) -> None:
        if not 1 <= len(self.windows) <= MAX_WINDOWS or not np.isfinite(self.windows).all():
            raise HepadError(f"a search takes 1 to {MAX_WINDOWS} windows with finite edges, not {len(self.windows)}")
        if not 0 < self.sideband < math.inf:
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
