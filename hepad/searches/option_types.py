"""The means to declare an option of the search: the types of its value, and what else there is to say about it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator, Strict, ValidationInfo

from hepad.core.errors import HepadError


@dataclass(frozen=True)
class Option:
    """What an option's type, default and description leave open. An option that takes one word needs none of it."""

    group: str = "other settings"
    """The heading under which the help and the manual list it."""
    metavar: str | tuple[str, ...] | None = None
    """What stands for its value in the help. A tuple makes the flag take that many words."""
    takes_list: bool = False
    """Whether its flag takes any number of words."""
    may_repeat: bool = False
    """Whether its flag adds an item to a list each time that it is given."""
    key: str | None = None
    """The name of its flag and TOML key, if that is not the Python keyword."""
    needs: Literal["features", "windows", "signal"] | None = None
    """The part of a search without which it has no effect."""
    is_table: bool = False
    """Whether it names files of events."""
    is_written: bool = True
    """Whether a result's search.toml holds it. One that only says where to run does not belong there."""
    is_python_only: bool = False
    """Whether it has no flag, since only Python objects can be its value."""
    has_entries: bool = False
    """Whether it is a list of tables in TOML, and of dicts in Python. It has no flag then."""
    decides_toys: bool = False
    """Whether the stored toys of the windows are void once it changes."""


def options_of(model: type[BaseModel]) -> dict[str, Option]:
    """Return the `Option` of each of a model's fields, by the field's name."""
    options = {}
    for name, field in model.model_fields.items():
        declared = [item for item in field.metadata if isinstance(item, Option)]
        options[name] = declared[0] if declared else Option()
    return options


def differs_from_default(config: BaseModel, name: str) -> bool:
    """Tell whether a field has another value than its default."""
    value, default = getattr(config, name), type(config).model_fields[name].default
    return type(value) is not type(default) or value != default


def paragraphs_of(model: type[BaseModel], name: str) -> list[str]:
    """Return the description of a field, with its default. The first paragraph is the help of its flag."""
    field = model.model_fields[name]
    paragraphs = [" ".join(text.split()) for text in (field.description or "").split("\n\n")]
    if field.default not in (None, ()) and field.default is not False:
        values = field.default if isinstance(field.default, tuple) else [field.default]
        paragraphs[0] += f" The default is {', '.join(map(str, values))}."
    return paragraphs


def numpydoc_of(model: type[BaseModel]) -> str:
    """Return all fields of a model as the entries of a docstring's section."""
    entries = []
    for name in model.model_fields:
        entries.append(name)
        entries += [f"    {paragraph}" for paragraph in paragraphs_of(model, name)]
    return "\n".join(entries)


def _plain(value: Any) -> Any:
    """Let NumPy's numbers pass for Python's, and generators and arrays for tuples."""
    if isinstance(value, np.generic):
        return value.item()
    if np.ma.isMaskedArray(value) and value.ndim:
        value = value.tolist()  # a hidden number becomes None, which is refused
    if isinstance(value, Iterable) and not isinstance(value, str | Mapping):
        return tuple(map(_plain, value))
    return value


def _listed_numbers(value: Any, info: ValidationInfo) -> list[Any]:
    """Let one number pass for a list, and texts such as "0.01,0.001" for the numbers in them."""
    value = _plain(value)
    numbers = []
    for item in value if isinstance(value, tuple) else [value]:
        if not isinstance(item, str):
            numbers.append(item)
            continue
        try:
            numbers += [float(word) for word in item.split(",") if word.strip()]
        except ValueError:
            raise HepadError(f"`{info.field_name}=` takes numbers with a decimal point, such as 0.01,0.001") from None
    return numbers


def _listed_pairs(value: Any) -> Any:
    """Let one pair of numbers pass for a list of pairs."""
    value = _plain(value)
    is_one_pair = isinstance(value, tuple) and value and not isinstance(value[0], tuple)
    return (value,) if is_one_pair else value


def _listed_names(value: Any) -> Any:
    """Let a text such as "low,high,count" pass for the names in it."""
    if isinstance(value, str | int):
        return tuple(name.strip() for name in str(value).split(","))
    return _plain(value)


def usual_spelling_of_unit(value: Any) -> Any:
    """Let a unit be written in any case."""
    return {"gev": "GeV", "mev": "MeV", "tev": "TeV"}.get(str(value).lower(), value)


Whole = Annotated[int, Strict(), BeforeValidator(_plain)]
Number = Annotated[float, Strict(), BeforeValidator(_plain)]
Numbers = Annotated[tuple[Number, ...], BeforeValidator(_plain)]
NumberList = Annotated[tuple[Number, ...], BeforeValidator(_listed_numbers)]
Pairs = Annotated[tuple[Numbers, ...], BeforeValidator(_plain)]
PairList = Annotated[tuple[Numbers, ...], BeforeValidator(_listed_pairs)]
Names = Annotated[tuple[str, ...], BeforeValidator(_listed_names)]
Texts = Annotated[Any, BeforeValidator(_plain)]
Family = Annotated[Literal["auto", "dijet"], BeforeValidator(lambda value: str(value).lower())]
Unit = Annotated[str, BeforeValidator(usual_spelling_of_unit)]
