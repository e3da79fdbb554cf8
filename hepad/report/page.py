"""A search as one HTML page, with its figures inside it and no script."""

import base64
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape

from matplotlib.figure import Figure

from hepad.core.provenance import to_json
from hepad.features.kinematics import JET_MASSES
from hepad.report.candidates import candidate_doubts, candidate_rows, verdict
from hepad.report.sentences import sentences, window_rows
from hepad.searches.result import SearchResult

_CSS = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c1c1c; background: #fff; max-width: 62rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: break-word }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #ccc }
img { display: block; max-width: min(100%, 40rem) }
#features img, #inclusive img { max-width: 100% }
.table, pre { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: 1rem 0; white-space: nowrap }
th, td { padding: .15rem .8rem; text-align: right; border-bottom: 1px solid #e4e4e4 }
.flag { border-left: 4px solid #bd1f01; background: #fdf0ed; padding: .5rem 1rem }
"""
_SECTIONS = {
    "inclusive": (
        "The spectrum of all events",
        "A pull is the difference between the data and the whole fit, in standard deviations. Each candidate is marked"
        " with its mass and global significance, in grey if it is flagged. Bins are joined for display.",
    ),
    "significance": ("Local p-value against mass", "None of these accounts for the scan; the global p-value does."),
    "sensitivity": ("Expected sensitivity", "The number of signal events that must pass each cut."),
    "spectra": (
        "Spectra before and after the cut",
        "The dijet function is fitted outside the window, as a cross-check.",
    ),
    "features": (
        "What carries the excess",
        "Importance is the share of the passing events that fail once that feature is drawn anew from the template."
        " The median and the range are those of the passing data less the passing template.",
    ),
    "closure": (
        "Closure",
        "Each window's excess over its template, before any correction. The correction comes from the windows that"
        " do not overlap it, or beside a large excess from any other quiet ones.",
    ),
    "toys": ("Pseudo-experiments", "Each repeats the whole search, training included."),
    "injection": ("Injected signal", "Signal is added to toys, and the classifier is trained anew at each strength."),
}


def html_report(result: SearchResult, figures: Mapping[str, Figure]) -> str:
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    body = "\n".join(_body(result, figures))
    return (
        f'<!DOCTYPE html>\n<html lang="en">\n<head>{head}<title>hepad search</title><link rel="icon" href="data:,">'
        f"<style>{_CSS}</style></head>\n<body>\n{body}\n</body>\n</html>\n"
    )


def _body(result: SearchResult, figures: Mapping[str, Figure]) -> Iterator[str]:
    yield _tag("h1", f"Search in {result.mass}")
    yield f"<p>{_tag('b', _typeset(verdict(result)) + '.')}</p>"
    if result.candidates:
        yield _table([list(map(_typeset, row)) for row in candidate_rows(result)])
    for doubt in candidate_doubts(result):
        yield f'<p class="flag">{escape(doubt)}.</p>'
    yield "<ul>" + "".join(_tag("li", _typeset(sentence) + ".") for sentence in sentences(result)) + "</ul>"
    for name, text in result.flags.items():
        yield f'<p class="flag">{_tag("b", name)}: {escape(text)}.</p>'
    for name, figure in figures.items():
        title, note = _SECTIONS[name]
        figure.savefig(png := io.BytesIO(), format="png")
        image = f'<img alt="{title}" src="data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}">'
        yield f'<section id="{name}">{_tag("h2", title)}{_tag("p", note)}{image}{_below(name, result)}</section>'
    if result.most_anomalous:
        yield _tag("h2", "The most anomalous events")
        yield _tag("p", "Of the best window. The tail is the share of the template that scores higher.")
        yield _table(
            [
                list(result.most_anomalous[0]),
                *([_number(v, 5) for v in event.values()] for event in result.most_anomalous),
            ]
        )
    if result.windows:
        yield _tag("h2", "All counts") + _table([list(map(_typeset, row)) for row in window_rows(result)])
    if result.best and len(result.best.argos or ()) > 1:
        merits = (
            [f"{w.low:g} to {w.high:g}", *map(_number, (w.argos or {}).values()), str(w.candidate)]
            for w in result.windows
        )
        yield _tag("h2", "ARGOS") + _table([["Window", *(result.best.argos or ()), "Chosen"], *merits])
    yield _tag("h2", "Settings") + _tag("pre", str(result.cutflow))
    record = _tag("pre", to_json(result.provenance, 2))
    yield f"<details><summary>Inputs, settings and versions</summary>{record}</details>"


def _below(name: str, result: SearchResult) -> str:
    if name == "toys" and result.toys:
        return _tag("p", result.toys.assumes)
    if name != "features":
        return ""
    listed = [f for k, f in enumerate(result.features) if k < 10 or f.name in JET_MASSES]
    rows = ([f.name, *map(_number, (f.importance, f.median, f.low, f.high))] for f in listed)
    return _table([["Feature", "Importance", "Median", "16%", "84%"], *rows])


def _tag(name: str, text: str) -> str:
    return f"<{name}>{escape(text)}</{name}>"


def _table(rows: Iterable[Sequence[str]]) -> str:
    lines = ("".join(_tag("td" if k else "th", cell) for cell in row) for k, row in enumerate(rows))
    return '<div class="table"><table>' + "\n".join(f"<tr>{line}</tr>" for line in lines) + "</table></div>"


def _number(value: float | None, digits: int = 3) -> str:
    return "–" if value is None else str(value) if isinstance(value, int) else f"{value:.{digits}g}"


def _typeset(text: str) -> str:
    for plain, sign in ((" +- ", " ± "), (" <= ", " ≤ "), ("S/sqrt(B)", "S/√B"), (" sigma", "σ")):
        text = text.replace(plain, sign)
    return text
