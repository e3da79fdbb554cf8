"""A search or a limit as one HTML page. Jinja fills the files in `html_pages`, and escapes all but `Markup`."""

import io
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup
from matplotlib.figure import Figure

from hepad.core.cutflow import cutflow_rows
from hepad.core.provenance import Record, to_json
from hepad.features.kinematics import JET_MASSES
from hepad.limits.result import title_of
from hepad.report import candidates, channels, cutflows, limit_text, peak_fits, sentences
from hepad.report.candidates import digits, with_signs
from hepad.report.distributions import PANELS, agreement
from hepad.report.figure_names import MOST_PAGES
from hepad.report.labels import html_label, html_text
from hepad.report.style import png_text, save_pdf, shown_width
from hepad.searches.candidate import Candidate, boxes_of
from hepad.searches.labels import Labels
from hepad.searches.result import ResultRecord, SearchRecord
from hepad.searches.selection import Region
from hepad.searches.views.comparison import Distribution
from hepad.searches.views.regions import MOST_REGIONS

_MOST_COLUMNS = 12  # of features, in a table of events


class Picture(NamedTuple):
    """A figure as a page shows it, and as a file."""

    png: str
    pixels: int
    pdf: bytes

    @classmethod
    def of(cls, figure: Figure) -> "Picture":
        png, pdf = png_text(figure), io.BytesIO()
        save_pdf(figure, pdf)
        return cls(png, shown_width(figure), pdf.getvalue())


def pictures_of(figures: Mapping[str, Figure]) -> dict[str, Picture]:
    """Return the picture of each figure."""
    return {name: Picture.of(figure) for name, figure in figures.items()}


def report_files(result: ResultRecord, pictures: Mapping[str, Picture], **more: Any) -> dict[str, str | bytes]:
    """Return a result's `report.html` and its figures' files. The template may use the `more` values by their names."""
    page = template_of(result.provenance["kind"]).render(result=result, figures=pictures, **more)
    return {"report.html": page} | {f"{name}.pdf": picture.pdf for name, picture in pictures.items()}


@cache
def template_of(kind: str) -> Template:
    """Return the page for one kind of result."""
    loader = PackageLoader("hepad.report", "html_pages")
    jinja = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    jinja.globals.update(candidates=candidates, sentences=sentences, limit_text=limit_text, html_label=html_label)
    jinja.globals.update(peak_fits=peak_fits, channels=channels, cutflows=cutflows)
    jinja.globals.update(MOST_COLUMNS=_MOST_COLUMNS, MOST_DRAWN=PANELS * MOST_PAGES, MOST_REGIONS=MOST_REGIONS)
    jinja.filters.update(cutflow_rows=cutflow_rows)
    tables = _candidate_rows, _agreement_rows, _importance_rows, _argos_rows, _event_rows
    for function in (digits, html_text, title_of, to_json, with_signs, _cuts_of, *tables):
        jinja.filters[function.__name__.lstrip("_")] = function
    return jinja.get_template(f"{kind}.html")


def _candidate_rows(result: SearchRecord) -> Iterator[list[str]]:
    """Yield the terminal's table, with the labels and the units of the columns."""
    header, *rows = (list(map(with_signs, row)) for row in candidates.candidate_rows(result))
    yield [html_label(result.labels, result.mass), *header[1:]]
    for row, candidate in zip(rows, result.candidates, strict=True):
        row[header.index("Region")] = _cuts_of(candidate, result.labels, Markup("<br>")) or "all events"
        yield row


def _cuts_of(candidate: Candidate, labels: Labels, separator: str = ", ") -> Markup:
    """Return a candidate's region with the labels and the units of its columns."""
    boxes = (Markup.escape(separator).join(_ranges(labels, box)) for box in boxes_of(candidate))
    return (separator + Markup("<b>or</b> ")).join(boxes)


def _ranges(labels: Labels, region: Region) -> Iterator[Markup]:
    for column, text in candidates.ranges_of(region):
        yield html_label(labels, column, with_unit=False) + f"{text} {labels.unit_of(column) or ''}".rstrip()


def _agreement_rows(features: Sequence[Distribution], labels: Labels) -> Iterator[list[str]]:
    of_nan = ["NaN in data", "In template"] if any(any(feature.missing) for feature in features) else []
    yield ["Feature", "χ²", "dof", "p", *of_nan]
    for feature in sorted(features, key=agreement):
        fit = [f"{feature.chi2:.1f}", str(feature.degrees_of_freedom), f"{agreement(feature):.2g}"]
        yield [html_label(labels, feature.name), *fit, *(f"{share:.2%}" for share in feature.missing if of_nan)]


def _importance_rows(result: SearchRecord) -> Iterator[list[str]]:
    yield ["Feature", "Importance", "Median", "16%", "84%"]
    for rank, feature in enumerate(result.features):
        if rank < 10 or feature.name in JET_MASSES:
            numbers = feature.importance, feature.median, feature.low, feature.high
            yield [html_label(result.labels, feature.name), *map(_number, numbers)]


def _argos_rows(result: SearchRecord) -> Iterator[list[str]]:
    yield ["Window", *(result.windows[0].argos or ()), "Chosen"]
    for window in result.windows:
        yield [str(window.window), *map(_number, (window.argos or {}).values()), str(window.candidate)]


def _event_rows(result: SearchRecord, events: Sequence[Record], leading: Iterable[str]) -> tuple[list[list[str]], int]:
    """Return a table with the `leading` features first, and the number of all features, which it may not hold."""
    keys = [key for key in events[0] if key != "features"]
    features = list(dict.fromkeys([*leading, *events[0]["features"]])) if "features" in events[0] else []
    shown = features[:_MOST_COLUMNS]
    header = [html_label(result.labels, key) if key == result.mass else key for key in keys]
    rows = [header + [html_label(result.labels, name) for name in shown]]
    for event in events:
        row = [_number(event[key], 5 if key == result.mass else 3) for key in keys]
        rows.append(row + [_number(event["features"][name]) for name in shown])
    return rows, len(features)


def _number(value: Any, count: int = 3) -> str:
    if value is None or (isinstance(value, float) and not math.isfinite(value)):  # JSON has one null for all of these
        return "–"
    if not isinstance(value, float):
        return str(value)
    return digits(value, count) if 1e-3 <= abs(value) < 1e9 else f"{value:.{count}g}"
