"""The entries of a config's lists: an era of the data, and a simulated sample."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from hepad.core.errors import HepadError, listing, suggestion
from hepad.io.inputs import is_paths, several
from hepad.searches.option_types import Number, Texts

MAX_ERAS, MAX_CATEGORIES, MAX_CHANNELS, MAX_BACKGROUNDS = 30, 30, 100, 1000
_MOST_CHARACTERS = 40


def checked_name(name: Any) -> str:
    """Return the name of an era, a category or a process as text. A year may be given as a number."""
    text = str(name).strip() if isinstance(name, str | int) and not isinstance(name, bool) else ""
    if not (0 < len(text) <= _MOST_CHARACTERS and text.isprintable()):
        raise HepadError(f"{name!r:.60} cannot be a name; give a line of up to {_MOST_CHARACTERS} characters")
    return text


Name = Annotated[str, BeforeValidator(checked_name)]
Positive = Annotated[Number, Field(gt=0, allow_inf_nan=False)]


class Entry(BaseModel):
    """A table within a config. Its keys may be written in any case, and with hyphens."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _with_usual_keys(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        values = {str(key).lower().replace("-", "_"): value for key, value in given.items()}
        if len(values) < len(given):
            raise HepadError(f"one of the keys {listing(given)} is there twice, in two spellings; keep one")
        return values


class EraConfig(Entry):
    """A period of data taking. Its cuts and definitions apply beside the search's."""

    name: Name
    input: Any = None
    luminosity: Positive | None = None
    cut: Texts = None
    define: Texts = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.input is None or (isinstance(self.input, list | tuple) and not self.input):
            raise HepadError(f"the era '{self.name}' has no `input`; give its files")
        return self


class SampleConfig(Entry):
    """What a simulated signal and a simulated background both have."""

    table: Any = None
    generated: Any = None
    weight: str | None = None
    era: Name | None = None

    @model_validator(mode="after")
    def _check_total(self) -> Self:
        total = self.generated
        if total is not None and not is_paths(total) and not (is_number(total) and 0 < total < float("inf")):
            raise HepadError(f"generated = {total!r:.60} is not valid: give a number above 0, or NanoAOD files")
        return self

    @property
    def is_total_in_runs(self) -> bool:
        """Whether the generated total is read from a tree Runs, which sums the generator's weight."""
        return self.generated is None or is_paths(self.generated)


class BackgroundConfig(SampleConfig):
    """A simulated sample of one process, or one slice of it."""

    process: Name = "Simulation"
    cross_section: Positive | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.table is None:
            raise HepadError(f"the background '{self.process}' has no `table`; give its files")
        if self.cross_section is None:
            name = listing(several(self.table), most=3) if is_paths(self.table) else self.process
            raise HepadError(f"{name}: this background has no `cross_section`; give it, in fb")
        return self


def listed_entries(given: Any) -> Any:
    """Let one entry pass for a list of them."""
    if isinstance(given, Mapping | Entry):
        return (given,)
    return tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else given


def is_number(value: Any) -> bool:
    """Tell whether a value is one number, of Python or of NumPy."""
    return hasattr(value, "__float__") and not hasattr(value, "__len__") and not isinstance(value, bool)


def era_called(name: str, eras: Sequence[EraConfig]) -> str:
    """Return the name of the era that an entry means, in whatever case it is written."""
    for era in eras:
        if era.name.casefold() == name.casefold():
            return era.name
    remedy = suggestion(name, [era.name for era in eras]) if eras else "the search has no eras, so leave out `era`"
    raise HepadError(f"the era '{name}' is unknown; {remedy}")


def check_names_differ(names: Iterable[str], kind: str) -> None:
    """Refuse two names that differ at most in their case. `kind` is what they name, in the plural."""
    seen = set()
    for name in names:
        if name.casefold() in seen:
            raise HepadError(f"two {kind} are called '{name}'; give each its own name")
        seen.add(name.casefold())
