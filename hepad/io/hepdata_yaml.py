"""HEPData's YAML: a list of independent and a list of dependent variables, each with a header and values."""

from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from hepad.core.errors import HepadError, listing
from hepad.io.hepdata_table import Axis, Variable

_REMEDY = "mend it, or download the table again"


class _Header(BaseModel):
    name: str
    units: str = ""

    def __str__(self) -> str:
        return f"{self.name} [{self.units}]" if self.units else self.name


class _Qualifier(_Header):
    value: str


class _Sides(BaseModel):
    plus: str
    minus: str


class _Error(BaseModel, extra="forbid"):
    label: str = "error"
    symerror: str = ""
    asymerror: _Sides | None = None


class _Value(BaseModel):
    value: str
    errors: list[_Error] = []


class _Bin(BaseModel):
    value: str = ""
    low: str = ""
    high: str = ""


class _Independent(BaseModel):
    header: _Header
    values: list[_Bin]


class _Dependent(BaseModel):
    header: _Header
    qualifiers: list[_Qualifier] = []
    values: list[_Value]


class _Table(BaseModel):
    independent_variables: list[_Independent]
    dependent_variables: list[_Dependent]


def variables_in_yaml(text: str) -> list[Variable]:
    """Return the dependent variables in the text of a file."""
    documents = [document for document in _documents(text) if isinstance(document, dict)]
    tables = [document for document in documents if "dependent_variables" in document]
    files = [document["data_file"] for document in documents if isinstance(document.get("data_file"), str)]
    if files and not tables:
        raise HepadError(f"it only describes the tables of a record; give one of them: {listing(files, most=4)}")
    if not tables:
        raise HepadError(f"it has no dependent_variables; {_REMEDY}")
    return [variable for table in tables for variable in _variables(table)]


def _documents(text: str) -> list[Any]:
    try:
        # This loader makes nothing but text, lists and dicts. It runs no code, and does not take 010 for 8.
        return list(yaml.load_all(text, yaml.BaseLoader))
    except yaml.MarkedYAMLError as error:
        place = f"line {error.problem_mark.line + 1}" if error.problem_mark else "it"
        raise HepadError(f"{place} is not valid YAML ({error.problem}); {_REMEDY}") from None
    except (yaml.YAMLError, RecursionError):
        raise HepadError(f"it is not valid YAML; {_REMEDY}") from None


def _variables(document: dict[str, Any]) -> list[Variable]:
    try:
        table = _Table.model_validate(document)
    except ValidationError as errors:
        first = errors.errors()[0]
        place = ".".join(map(str, first["loc"]))
        fault = "is missing" if first["type"] == "missing" else "is not as HEPData writes it"
        raise HepadError(f"{place} {fault}; {_REMEDY}") from None

    axes = []
    for independent in table.independent_variables:
        lows = [row.low or row.value for row in independent.values]
        highs = [row.high or row.value for row in independent.values]
        axes.append(Axis(str(independent.header), lows, highs))
    variables = []
    for dependent in table.dependent_variables:
        qualifiers = [f"{qualifier} = {qualifier.value}" for qualifier in dependent.qualifiers]
        values = [row.value for row in dependent.values]
        variables.append(Variable(str(dependent.header), qualifiers, axes, values, _errors(dependent.values)))
    return variables


def _errors(rows: list[_Value]) -> dict[str, tuple[list[str], list[str]]]:
    """Gather the errors by their labels. One that a row lacks is 0, and a label that it repeats gets a number."""
    errors: dict[str, tuple[list[str], list[str]]] = {}
    for index, row in enumerate(rows):
        labels = [error.label for error in row.errors]
        for place, error in enumerate(row.errors):
            label = error.label
            if labels.count(label) > 1:
                label += f"_{labels[: place + 1].count(label)}"
            if label not in errors:
                errors[label] = (["0"] * len(rows), ["0"] * len(rows))
            ups, downs = errors[label]
            sides = error.asymerror or _Sides(plus=error.symerror, minus=error.symerror)
            ups[index], downs[index] = sides.plus, sides.minus
    return errors
