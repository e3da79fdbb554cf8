"""A limit as a HEPData submission: each family's limits and efficiencies against mass, and each fit's bins."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import yaml

from hepad.core.provenance import Record, plain
from hepad.limits.point import LimitPoint
from hepad.limits.result import LimitRecord, title_of

_LIMIT = "95% CL upper limit on cross-section times branching fraction"


class _Table(NamedTuple):
    name: str
    description: str
    observable: str
    independent: Record
    dependent: list[Record]


def submission(result: LimitRecord) -> dict[str, str]:
    """Return the text of each file of the submission, by name."""
    tables = list(_tables(result))
    files = {f"table_{k + 1}.yaml": table for k, table in enumerate(tables)}
    labels, qualifiers = result.labels, [{"name": "LUMINOSITY", "value": result.labels.luminosity, "units": "fb^-1"}]
    energies = []
    if labels.sqrt_s is not None:
        qualifiers.append({"name": "SQRT(S)", "value": labels.sqrt_s, "units": "GeV"})
        energies = [{"name": "cmenergies", "values": [labels.sqrt_s]}]
    documents: list[Record] = [
        {"comment": "Upper limits at 95% confidence, by the CLs method with asymptotic formulas."}
    ]
    texts = {}
    for file, table in files.items():
        keywords = [{"name": "observables", "values": [table.observable]}, *energies]
        documents.append(
            {"name": table.name, "description": table.description, "keywords": keywords, "data_file": file}
        )
        dependent = [one | {"qualifiers": one.get("qualifiers", []) + qualifiers} for one in table.dependent]
        texts[file] = _yaml({"independent_variables": [table.independent], "dependent_variables": dependent})
    return {"submission.yaml": _yaml(*documents)} | texts


def _yaml(*documents: Record) -> str:
    return yaml.safe_dump_all(map(plain, documents), allow_unicode=True, sort_keys=False, explicit_start=True)


def _tables(result: LimitRecord) -> Iterator[_Table]:
    unit = result.labels.unit_of(result.mass)
    luminosity = result.provenance["settings"]["luminosity"]
    for family, points in result.families.items():
        masses, of = _column("Signal mass", unit, [point.mass for point in points], 12), f" for {family}" * bool(family)
        yield _Table(f"Limits{of}", f"The {_LIMIT}{of}.", "SIG", masses, list(_limits(points)))
        shares = [_column("Acceptance", None, [point.acceptance for point in points])]
        at_limit = [float(point.model.signal.sum()) / luminosity for point in points]
        shares.append(_column("Acceptance times efficiency at the limit", None, at_limit))
        text = "The share of the signal in the window, and the share that the fit sees as an excess."
        yield _Table(f"Efficiency{of}", text, "EFF", masses, shares)
    for point in result.points:
        bins = _column(result.labels.name_of(result.mass), unit, [])
        bins["values"] = [{"low": _rounded(low, 9), "high": _rounded(high, 9)} for low, high in pairwise(point.edges)]
        background, errors = point.fitted_background
        columns = [_column("Background, fitted without a signal", None, background)]
        for entry, error in zip(columns[0]["values"], errors, strict=True):
            entry["errors"] = [{"symerror": _rounded(error), "label": "fit"}] if error > 0 else []
        columns.append(_column("Signal for 1 fb", None, point.model.signal))
        if not result.blind:
            columns.insert(0, _column("Data", None, point.model.observed, 12))
        yield _Table(f"Fit {point.name}", f"The events in the fit of {title_of(point)}.", "N", bins, columns)


def _limits(points: Sequence[LimitPoint]) -> Iterator[Record]:
    def limits(kind: str, values: Sequence[float | None]) -> Record:
        return _column(_LIMIT, "fb", values) | {"qualifiers": [{"name": "Limit", "value": kind}]}

    if points[0].observed is not None:
        yield limits("Observed", [point.observed for point in points])
    expected = limits("Expected", [point.expected[2] for point in points])
    for entry, point in zip(expected["values"], points, strict=True):
        shifts = [_rounded(value - point.expected[2]) for value in point.expected]
        bands = ((f"{k} s.d.", {"minus": shifts[2 - k], "plus": shifts[2 + k]}) for k in (1, 2))
        entry["errors"] = [{"asymerror": band, "label": label} for label, band in bands]
    yield expected
    yield limits("Expected, inclusive", [point.inclusive_expected for point in points])
    yield _column("Cross-section for a local significance of 3", "fb", [point.three_sigma for point in points])
    yield _column("Cross-section for a local significance of 5", "fb", [point.five_sigma for point in points])
    if any(point.theory for point in points):
        yield _column("Theory cross-section times branching fraction", "fb", [point.theory for point in points], 12)


def _column(name: str, unit: str | None, values: Any, digits: int = 5) -> Record:
    entries = [{"value": "-" if value is None else _rounded(value, digits)} for value in values]
    return {"header": {"name": name} | ({"units": unit} if unit else {}), "values": entries}


def _rounded(value: float, digits: int = 5) -> float:
    return float(f"{value:.{digits}g}")
