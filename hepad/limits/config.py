"""Everything that defines a limit, checked before any data are read."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from hepad.core.errors import HepadError, naming
from hepad.core.regions import Window
from hepad.core.toml import beside, read_toml, toml_text, validated
from hepad.fit.thresholds import WIDEST_PEAK
from hepad.io.inputs import expand, is_paths
from hepad.searches import config_file
from hepad.searches.config import SearchConfig
from hepad.searches.config_file import IN_MEMORY
from hepad.searches.entries import Entry, Name, Positive, SampleConfig, era_called, is_number
from hepad.searches.option_types import Numbers, Whole
from hepad.searches.options import is_luminosity_of, luminosity_of
from hepad.stats.linear import BACKGROUND

FORMAT = 2
MAX_SIGNALS, MAX_SYSTEMATICS = 500, 100
TRAINING, SIGNAL_SIZE = "training", "signal_size"
LOPSIDED = "_lopsided"
"""How the name of the second part of a very lopsided systematic ends."""
_TAKEN = (TRAINING, SIGNAL_SIZE, "r", "mu", "MH")


class Sides(Entry):
    """The two variations of a systematic, at one standard deviation."""

    down: Any
    up: Any


class SignalConfig(SampleConfig):
    """One signal: a simulated sample, or a generic peak of some width."""

    mass: Positive
    width: Positive | None = None
    theory: Positive | None = None
    family: Annotated[str, Field(max_length=40)] = ""
    window: Numbers | None = None
    varied: dict[str, Sides] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.table is None) == (self.width is None):
            raise HepadError(f"the signal at {self.mass:g} needs either a `table` or a `width`; give one of them")
        if self.width is not None:
            self._check_generic(self.width)
        if self.window is not None and not 0 < (window := Window.of(self.window)).low < window.high < float("inf"):
            raise HepadError(f"the window {self.window} is not valid: give two finite masses above 0")
        return self

    def _check_generic(self, width: float) -> None:
        if width > WIDEST_PEAK:
            raise HepadError(
                f"width = {width:g} is not valid: give a share of the mass up to {WIDEST_PEAK}, as 0.03 for 3%"
            )
        for key in ("generated", "weight", "window", "varied", "era"):
            if getattr(self, key) not in (None, {}):
                raise HepadError(
                    f"the generic peak at {self.mass:g} has no table, so `{key}` cannot apply; leave it out"
                )

    @property
    def name(self) -> str:
        """A name that is safe for a folder."""
        return re.sub(r"[^A-Za-z0-9]+", "_", f"{self.family} {self.mass:.12g}".replace(".", "p")).strip("_")


class SystematicConfig(Entry):
    """An uncertainty that all signals share: a rate, two whole weights, or a spurious signal."""

    name: str
    rate: Any = None
    weight: Sides | None = None
    spurious: Annotated[Positive, Field(le=10)] | None = None
    era: Name | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(kind is not None for kind in (self.rate, self.weight, self.spurious)) != 1:
            cause = f"the systematic '{self.name}' needs either a rate or a weight, or else `spurious`"
            raise HepadError(f"{cause}; give one of them")
        if self.weight and not (isinstance(self.weight.down, str) and isinstance(self.weight.up, str)):
            raise HepadError(f"the weight of '{self.name}' takes two columns or expressions; put each in quotes")
        if self.rate is not None:
            self.factors()
        return self

    def applies_to(self, era: str | None) -> bool:
        """Tell whether it moves the signal in the era of this name. None is the only era."""
        return self.era is None or era is None or self.era.casefold() == era.casefold()

    def factors(self) -> tuple[float, float]:
        """Return what the rate is multiplied by, down and up."""
        if is_number(self.rate) and 0 < self.rate < 1:
            return 1 / (1 + self.rate), 1 + self.rate
        if isinstance(self.rate, Mapping):
            sides = validated(Sides, self.rate)
            if all(is_number(factor) and 0.1 <= factor <= 10 for factor in (sides.down, sides.up)):
                return sides.down, sides.up
        forms = "a share below 1, as 0.025 for 2.5%, or two factors, as { down = 0.97, up = 1.05 }"
        raise HepadError(f"the rate of '{self.name}' is {self.rate!r:.60}; give {forms}")


class LimitConfig(BaseModel):
    """The keys of a limit's TOML file, which are also the keywords of `limit`. That function describes them."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    search: SearchConfig
    luminosity: Positive
    signal: Annotated[tuple[SignalConfig, ...], Field(min_length=1, max_length=MAX_SIGNALS)]
    systematic: Annotated[tuple[SystematicConfig, ...], Field(max_length=MAX_SYSTEMATICS)] = ()
    method: Literal["tagger", "injection"] = "tagger"
    interpolate: bool = True
    repeats: Annotated[Whole, Field(ge=3, le=1000)] = 5
    blind: bool | None = None
    seed: Annotated[Whole, Field(ge=0)] | None = None
    output: Path | None = None
    jobs: Whole | None = None
    scheduler: Any = None

    @model_validator(mode="before")
    @classmethod
    def _with_luminosity_of_eras(cls, given: Any) -> Any:
        search = given.get("search")
        if not (isinstance(search, SearchConfig) and search.era):
            return given
        if (total := luminosity_of(search)) is None and len(search.era) > 1:
            raise HepadError(
                f"the era '{search.era[0].name}' has no `luminosity`, which a limit needs; give it, per fb"
            )
        own = given.get("luminosity")
        is_the_same = own is None or (is_number(own) and is_luminosity_of(search, own))
        return given | {"luminosity": total} if total and is_the_same else given

    @field_validator("signal", mode="before")
    @classmethod
    def _expand(cls, given: Any) -> Any:
        if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
            return given
        return [one for entry in given for one in _each_mass(entry)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        for named in filter(None, [one.era for one in self.signal] + [one.era for one in self.systematic]):
            era_called(named, self.search.era)
        for entries in points_of(self):
            _check_point(entries)
        eras: list[str | None] = [era.name for era in self.search.era]
        for signal, era in product(self.signal, eras or [None]):
            shared = [one.name for one in self.systematic if one.applies_to(signal.era or era)]
            if signal.width is not None and (weighted := [one.name for one in self.systematic if one.weight]):
                cause = f"a generic peak has no rows for the weights of '{weighted[0]}'"
                raise HepadError(f"{cause}; give that systematic a rate, or set the generic limits by themselves")
            for name in (own := [*shared, *signal.varied]):
                if not re.fullmatch(r"[A-Za-z]\w{0,39}", name, re.ASCII):
                    rule = "start with a letter, and use up to 40 letters, digits and _"
                    raise HepadError(f"a datacard cannot hold a systematic called {name!r:.60}; {rule}")
                if name in _TAKEN or name.startswith(BACKGROUND) or name.endswith(LOPSIDED) or own.count(name) > 1:
                    raise HepadError(f"the name '{name}' is taken by another parameter; rename that systematic")
        spurious = {one.name for one in self.systematic if one.spurious is not None}
        if mixed := spurious & {one.name for one in self.systematic if one.spurious is None}:
            raise HepadError(f"'{min(mixed)}' is a spurious signal in only some eras; rename that systematic")
        if not is_luminosity_of(self.search, self.luminosity):
            cause = f"the luminosity is {self.luminosity:g}, but its search has {luminosity_of(self.search):g}"
            raise HepadError(f"{cause}; make them equal")
        return self


def points_of(config: LimitConfig) -> list[list[SignalConfig]]:
    """Return the signals of each family and mass. There are several if each is of one era."""
    points: dict[str, list[SignalConfig]] = {}
    for signal in config.signal:
        points.setdefault(signal.name.lower(), []).append(signal)
    return list(points.values())


def _check_point(entries: Sequence[SignalConfig]) -> None:
    first, eras = entries[0], {entry.era.casefold() for entry in entries if entry.era}
    if len(entries) > max(len(eras), 1) or any(entry.family != first.family for entry in entries):
        cause = f"two signals have the mass {first.mass:g}, and families that are spelt alike"
        raise HepadError(f"{cause}; give each its own family or era, or list all files of one sample in its table")
    for key in ("theory", "window"):
        if any(getattr(entry, key) != getattr(first, key) for entry in entries):
            raise HepadError(f"the signals at {first.mass:g} differ in their `{key}`; give each era's the same")


def _each_mass(entry: Any) -> Iterator[Any]:
    """Yield a signal for each mass of a generic peak. Unless it names a family, those of one width are one."""
    if isinstance(entry, Mapping) and len(folded := {str(key).lower(): entry[key] for key in entry}) == len(entry):
        entry = folded
    if not isinstance(entry, Mapping) or not is_number(entry.get("width")):
        yield entry
        return
    entry = {"family": f"Width {100 * float(entry['width']):g}%", **entry}
    masses, theories = entry.get("mass"), entry.get("theory")
    if not isinstance(masses, list | tuple | range | np.ndarray):
        yield entry
        return
    if theories is None:
        theories = [None] * len(masses)
    if not isinstance(theories, list | tuple | np.ndarray) or len(theories) != len(masses):
        raise HepadError(f"a generic peak has {len(masses)} masses, but not as many values of `theory`; give one each")
    for mass, theory in zip(masses, theories, strict=True):
        yield entry | {"mass": mass, "theory": theory}


def config_of(path: str | os.PathLike[str] | None, keywords: Mapping[str, Any]) -> tuple[LimitConfig, list[str]]:
    """Return the config of a file, if there is one, with the keywords that are not None, and the config files read."""
    given = {name: value for name, value in keywords.items() if value is not None}
    if path is None:
        return _checked(given, [])
    if not isinstance(path, str | os.PathLike):
        raise HepadError(f"{path!r:.60} is no path; give a limit's TOML file, or a search's config as `search=`")
    with naming(file := Path(path)):
        content = read_toml(file, FORMAT)
    if "search" not in content and {"input", "era"} & {key.lower() for key in content}:
        content = _of_whole_analysis(file, content)
    with naming(file):
        return _checked(_keywords_in(file, content) | given, [os.path.abspath(file)])  # noqa: PTH100


def _of_whole_analysis(path: Path, content: dict[str, Any]) -> dict[str, Any]:
    """Return the limit's keys of a file that describes its search too."""
    search = SearchConfig.read(path)
    own = {key.lower(): content[key] for key in config_file.limit_keys_in(content)}
    shared = {"search": search, "luminosity": search.luminosity, "output": search.output}
    return own | {key: value for key, value in shared.items() if value is not None}


def _checked(values: dict[str, Any], files: list[str]) -> tuple[LimitConfig, list[str]]:
    if isinstance(search := values.get("search"), str | os.PathLike):
        values, files = values | {"search": SearchConfig.read(search)}, [*files, str(Path(search).absolute())]
    elif search is not None and not isinstance(search, SearchConfig):
        raise HepadError(f"search = {search!r:.60} is not valid: give the path of a search's TOML file")
    lists = {name: [values[name]] for name in ("signal", "systematic") if isinstance(values.get(name), Mapping)}
    return validated(LimitConfig, values | lists), files


def _keywords_in(path: Path, content: dict[str, Any]) -> dict[str, Any]:
    def placed(value: Any) -> Any:
        if value == IN_MEMORY:
            raise HepadError("one of its tables was a Python object, which no file can hold; give its path")
        if isinstance(value, dict):
            return {key: placed(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(placed, value))
        return beside(path, value) if isinstance(value, str) else value

    def with_paths(entry: Any, *keys: str) -> Any:
        if not isinstance(entry, dict):
            return entry
        return {key: placed(value) if key.lower() in keys else value for key, value in entry.items()}

    values = with_paths(content, "search", "output")
    if values.pop("format", None) == 1:  # it was written when there was no other method
        values.setdefault("method", "injection")
    if isinstance(output := values.get("output"), str):
        values["output"] = Path(output).expanduser()
    if (signals := values.get("signal")) is not None:
        entries = signals if isinstance(signals, list) else [signals]
        values["signal"] = [with_paths(entry, "table", "generated", "varied") for entry in entries]
    return values


def files_read(config: LimitConfig) -> list[str]:
    """Return the paths of all tables that the limit will read."""
    tables = [one for signal in config.signal for one in (signal.table, signal.generated)]
    tables += [table for signal in config.signal for sides in signal.varied.values() for _, table in sides]
    own = [file.path for given in tables if is_paths(given) for file in expand(given, config.search.tree)]
    return [*config_file.files_read(config.search), *own]


def config_text(config: LimitConfig) -> str:
    """Return the TOML file that repeats a limit, from a search.toml beside it. It names its inputs by full paths."""

    def files(given: Any) -> Any:
        if not is_paths(given):
            return IN_MEMORY
        return [":".join(filter(None, (file.absolute().path, file.tree))) for file in expand(given)]

    def entry(signal: SignalConfig) -> dict[str, Any]:
        own = signal.model_dump(exclude={"table", "varied"}, exclude_defaults=True)
        if signal.table is None:
            return own | {"family": signal.family}
        own = {"table": files(signal.table)} | own
        if signal.generated is not None:
            own["generated"] = files(signal.generated) if is_paths(signal.generated) else float(signal.generated)
        varied = {name: {side: files(table) for side, table in sides} for name, sides in signal.varied.items()}
        return own | ({"varied": varied} if varied else {})

    values = {"format": FORMAT, "search": "search.toml", "luminosity": config.luminosity, "method": config.method}
    values["repeats"] = config.repeats if config.method == "injection" else None
    values["interpolate"] = config.interpolate
    values["signal"] = list(map(entry, config.signal))
    values["systematic"] = [one.model_dump(exclude_none=True) for one in config.systematic] or None
    return "# To repeat this limit: hepad limit THIS_FILE --output NEW_FOLDER\n" + toml_text(values)
