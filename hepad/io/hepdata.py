"""The spectrum in a table from HEPData: one of its dependent variables, in bins of its independent one.

Just one independent variable may vary. Its heading names the mass in the results, and ranges and masks are in its unit.
Without `LOW` and `HIGH` its values are the bins' centres. An error in percent is that share of the value, and `-` is a
missing number.
"""

import math
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hepad.core.arrays import Floats
from hepad.core.errors import HepadError, listing
from hepad.io.bins import Bins, bins_of_rows
from hepad.io.csv_numbers import to_number
from hepad.io.error_bars import statistical_labels, variances_of
from hepad.io.headings import plain_heading, stated_width
from hepad.io.hepdata_csv import variables_in_csv
from hepad.io.hepdata_kind import hepdata_kind
from hepad.io.hepdata_table import Axis, Variable
from hepad.io.hepdata_yaml import variables_in_yaml
from hepad.io.source import folded

_MAX_BYTES = 8 << 20
_DASHES = re.compile(r"[-–—−]+")
_RANGE = re.compile(r"[\[(]?\s*([\d.]+)\s*(?:[-–,]|--|to)\s*([\d.]+|inf)\s*[\])]?", re.IGNORECASE)
_OPEN_ENDED = re.compile(r"\$?\s*([<>≤≥]|\\[lg]eq?\b|(over|under)flow$)", re.IGNORECASE)


class Published(NamedTuple):
    """A dependent variable's bins, with its name, that of the mass, and the width that its heading says it is per."""

    bins: Bins
    variable: str
    mass: str
    stated_width: float | None


def read_hepdata(path: str, wanted: str | None) -> Published:
    """Read a CSV or YAML file. `wanted` is a dependent variable's name, qualifier or number, if there are several."""
    if Path(path).stat().st_size > _MAX_BYTES:
        raise HepadError("it is over the limit of 8 MiB for a table from HEPData; check that it is a spectrum")
    try:
        text = Path(path).read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise HepadError("it is not UTF-8 text; save it as UTF-8, or download it again") from None
    variables = variables_in_csv(text) if hepdata_kind(path) == "csv" else variables_in_yaml(text)
    variable = _chosen(variables, wanted, path)
    axis = _mass_axis(variable)

    lows, highs = _limits(axis, variable.decimal)
    values = _numbers(variable.values, variable.name, variable.decimal)
    used = statistical_labels(variable.errors)
    with np.errstate(all="ignore"):  # a number that overflows is refused later, as any that is infinite
        variances = _variances(variable, used, values)
    bins = bins_of_rows(lows, highs, values, variances)
    if len(variable.errors) > 1 or len(used) < len(variable.errors):
        note = f"Of the table's errors, the spectrum uses: {listing(used)}"
        if unused := [label for label in variable.errors if label not in used]:
            note += f"; it does not use: {listing(unused, most=4)}"
        bins = bins._replace(notes=(*bins.notes, note))
    return Published(bins, variable.name, plain_heading(axis.name), stated_width(variable.name, axis.name))


def _chosen(variables: list[Variable], wanted: str | None, path: str) -> Variable:
    if not variables:
        raise HepadError("it has no values; download the table again")
    if wanted is None and len(variables) == 1:
        return variables[0]
    if wanted is None:
        cause = f"it has {len(variables)} dependent variables"
    else:
        if wanted.isdecimal() and 1 <= float(wanted) <= len(variables):
            return variables[int(wanted) - 1]
        matches = [variable for variable in variables if folded(wanted) in map(folded, _names(variable))]
        if len(matches) == 1:
            return matches[0]
        cause = f"{len(matches) or 'none'} of its dependent variables are called '{wanted}'"

    choices = []
    for number, variable in enumerate(variables, 1):
        own = [text for text in variable.qualifiers if any(text not in other.qualifiers for other in variables)]
        described = ", ".join([plain_heading(text) for text in (variable.name, *own)])
        choices.append(f"{number} ({described:.70})")
    raise HepadError(f"{cause}; give the name or number of one, as {path}:1, from: {listing(choices, most=12)}")


def _names(variable: Variable) -> list[str]:
    """Return what a variable may be called: its heading with or without the unit, or the value of a qualifier."""
    names = [variable.name, variable.name.partition(" [")[0]]
    names += [qualifier.partition(" = ")[2] for qualifier in variable.qualifiers]
    return names + [plain_heading(name) for name in names]


def _mass_axis(variable: Variable) -> Axis:
    for axis in variable.axes:
        if len(axis.lows) != len(variable.values):
            cause = f"'{axis.name}' has {len(axis.lows)} rows, but '{variable.name}' has {len(variable.values)}"
            raise HepadError(f"{cause}; download the table again")
    varying = [axis for axis in variable.axes if len(set(axis.lows)) > 1]
    if not varying:
        raise HepadError("it has no independent variable with two bins or more; give a table of a mass spectrum")
    if len(varying) > 1:
        names = listing(f"'{axis.name}'" for axis in varying)
        remedy = "give a spectrum of one mass, or name the columns of its CSV with `bins=`"
        raise HepadError(f"it has several independent variables, {names}; {remedy}")
    return varying[0]


def _limits(axis: Axis, decimal: str) -> tuple[Floats, Floats]:
    """Return the bins' low and high edges. Some tables have a bin as text, such as "100-200" or "> 900"."""
    lows, highs = [], []
    for low, high in zip(axis.lows, axis.highs, strict=True):
        if _OPEN_ENDED.match(low) or _OPEN_ENDED.match(high):
            low, high = "-inf", "inf"
        elif low == high and to_number(low, decimal) is None and (both := _RANGE.fullmatch(low.strip())):
            low, high = both.groups()
        lows.append(low)
        highs.append(high)
    return _numbers(lows, axis.name, decimal), _numbers(highs, axis.name, decimal)


def _numbers(cells: list[str], name: str, decimal: str) -> Floats:
    """Return the numbers in a column, with NaN for one that is missing."""
    numbers = []
    for row, cell in enumerate(cells, 1):
        text = re.sub(r"\.(inf|nan)$", r"\1", cell.strip().lower())  # as YAML spells them
        number = math.nan if _DASHES.fullmatch(text) else to_number(text, decimal)
        if number is None or isinstance(number, bool):
            cause = f"row {row} of '{name}' is {cell[:40]!r}, which is not a number"
            raise HepadError(f"{cause}; give a table of a mass spectrum, or write - for a missing value")
        numbers.append(number)
    return np.array(numbers, float)


def _variances(variable: Variable, labels: list[str], values: Floats) -> Floats | None:
    """Add the errors with these labels in quadrature, each side by itself. A missing side is like the other."""
    if not labels:
        return None
    squares = np.zeros((2, len(values)))
    is_given = np.zeros(len(values), bool)
    for label in labels:
        ups, downs = (_errors(cells, label, values, variable.decimal) for cells in variable.errors[label])
        sides = np.array([np.where(np.isnan(ups), downs, ups), np.where(np.isnan(downs), ups, downs)])
        is_given |= ~np.isnan(sides[0])
        squares += np.where(np.isnan(sides), 0, sides) ** 2
    ups, downs = np.sqrt(squares)
    return np.where(is_given, variances_of(values, ups, downs), np.nan)


def _errors(cells: list[str], label: str, values: Floats, decimal: str) -> Floats:
    errors = _numbers([cell.strip().removesuffix("%") for cell in cells], label, decimal)
    is_percent = np.array([cell.strip().endswith("%") for cell in cells])
    errors[is_percent] *= values[is_percent] / 100
    return errors
