"""A limit as a HEPData submission: the limits and efficiencies against mass, and each fit's bins and model."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import yaml

from hepad.core.provenance import Record, plain, to_json
from hepad.limits.point import LimitPoint
from hepad.limits.records import CategoryFit, InterpolatedLimit
from hepad.limits.result import LimitRecord, title_of
from hepad.searches.channels import ALL_EVENTS, Channel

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
    texts, resources = {}, []
    for point in result.points:
        texts[file := f"workspace_{point.name}.json"] = to_json(point.workspace(), indent=0)
        description = f"The likelihood of {title_of(point)} for pyhf, with the freedom of its background."
        resources.append({"location": file, "description": description, "type": "HistFactory"})
    method = "with asymptotic formulas"
    if any(point.from_toys for point in result.points):
        method += ", and with toys where the background has few events"
    comment = f"Upper limits at 95% confidence, by the CLs method {method}."
    documents: list[Record] = [{"comment": comment, "additional_resources": resources}]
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
        title = _LIMIT + " times acceptance" * any(point.width is not None for point in points)
        yield _Table(f"Limits{of}", f"The {title}{of}.", "SIG", masses, [*_limits(points, title), *_reaches(points)])
        shares = [_column("Acceptance", None, [point.acceptance for point in points])]
        tagged = [sum(one.signal.sum() for one in _tagged(point) or point.categories) for point in points]
        shares.append(_column("Acceptance times efficiency at the limit", None, [one / luminosity for one in tagged]))
        text = "The share of the signal in the window, and the share in the tagged categories, or else in the fit."
        yield _Table(f"Efficiency{of}", text, "EFF", masses, shares)
    for point in result.points:
        for k, category in enumerate(point.categories):
            name, text = f"Fit {point.name}", f"The events in the fit of {title_of(point)}"
            if (channel := Channel(category.era, category.category)) != ALL_EVENTS:
                text += f", in {channel}"
            if category.tails != (0, 1):
                text += f", among the highest {100 * category.tails[0]:g}% to {100 * category.tails[1]:g}% of scores"
            if len(point.categories) > 1:
                name += f", category {k}"
            bins = _column(result.labels.name_of(result.mass), unit, [])
            ends = zip(category.low, category.high, strict=True)
            bins["values"] = [{"low": _rounded(low, 9), "high": _rounded(high, 9)} for low, high in ends]
            yield _Table(name, f"{text}.", "N", bins, list(_counts(category)))
    for family, curve in result.curves.items():
        if len(curve) > len(result.families[family]):
            masses, of = _column("Signal mass", unit, [one.mass for one in curve], 9), f" for {family}" * bool(family)
            text = f"The {_LIMIT}{of}, with signals that are interpolated between the simulated masses."
            yield _Table(f"Curve{of}", text, "SIG", masses, list(_limits(curve, _LIMIT)))


def _tagged(point: LimitPoint) -> list[CategoryFit]:
    return [category for category in point.categories if category.tails[1] < 1]


def _counts(category: CategoryFit) -> Iterator[Record]:
    if category.observed is not None:
        yield _column("Data", None, category.observed, 12)
    background = _column("Background, fitted without a signal", None, category.background)
    for entry, error in zip(background["values"], category.background_error, strict=True):
        entry["errors"] = [{"symerror": _rounded(error), "label": "fit"}] if error > 0 else []
    yield background
    yield _column("Signal for 1 fb", None, category.signal)


def _limits(points: Sequence[LimitPoint | InterpolatedLimit], title: str) -> Iterator[Record]:
    def limits(kind: str, values: Sequence[float | None]) -> Record:
        return _column(title, "fb", values) | {"qualifiers": [{"name": "Limit", "value": kind}]}

    if points[0].observed is not None:
        yield limits("Observed", [point.observed for point in points])
    expected = limits("Expected", [point.expected[2] for point in points])
    for entry, point in zip(expected["values"], points, strict=True):
        shifts = [_rounded(value - point.expected[2]) for value in point.expected]
        bands = ((f"{k} s.d.", {"minus": shifts[2 - k], "plus": shifts[2 + k]}) for k in (1, 2))
        # Without background, toys can give a band of no width, which HEPData refuses.
        entry["errors"] = [{"asymerror": band, "label": label} for label, band in bands if any(band.values())]
    yield expected
    yield limits("Expected, inclusive", [point.inclusive_expected for point in points])


def _reaches(points: Sequence[LimitPoint]) -> Iterator[Record]:
    yield _column("Cross-section for a local significance of 3", "fb", [point.three_sigma for point in points])
    yield _column("Cross-section for a local significance of 5", "fb", [point.five_sigma for point in points])
    if any(point.theory for point in points):
        yield _column("Theory cross-section times branching fraction", "fb", [point.theory for point in points], 12)
    if points[0].best_fit is not None:
        column = _column("Best fit", "fb", [point.best_fit for point in points])
        for entry, point in zip(column["values"], points, strict=True):
            minus, plus = (_rounded(end - entry["value"]) for end in point.best_fit_interval or ())
            entry["errors"] = [{"asymerror": {"minus": minus, "plus": plus}, "label": "68%"}]
        yield column


def _column(name: str, unit: str | None, values: Any, digits: int = 5) -> Record:
    entries = [{"value": "-" if value is None else _rounded(value, digits)} for value in values]
    return {"header": {"name": name} | ({"units": unit} if unit else {}), "values": entries}


def _rounded(value: float, digits: int = 5) -> float:
    return float(f"{value:.{digits}g}")
