"""A search as one HTML page, in the order in which a reviewer reads it."""

from collections.abc import Iterator, Mapping, Sequence
from html import escape
from typing import Any

from matplotlib.figure import Figure

from hepad.core.provenance import Record
from hepad.features.kinematics import JET_MASSES
from hepad.report import html
from hepad.report.candidates import candidate_doubts, candidate_rows, digits, ranges_of, verdict
from hepad.report.distributions import MOST_PAGES, PANELS, agreement
from hepad.report.html import Markup, image, tag, with_signs
from hepad.report.labels import html_label
from hepad.report.sentences import assumptions, sentences, window_rows
from hepad.searches.candidate import boxes_of
from hepad.searches.result import SearchRecord
from hepad.searches.views.regions import MOST_REGIONS

_MOST_COLUMNS = 12  # of features, in a table of events
_CAPTIONS = {
    "evidence": "The global p-value, which has paid for every mass, width and region. A curve is the evidence in"
    " regions of the features at single masses, and a candidate adds up its neighbours. A triangle is over 15σ.",
    "reach": "A rough guide to the signal that the search for regions needs. No feature was read for it.",
    "significance": "The counts in windows, as a cross-check. These p-values are local: they pay for no trials.",
    "sensitivity": "The number of signal events that must pass each window's cut.",
    "inclusive": "All events. A pull is the difference between the data and the whole fit, in standard deviations. Each"
    " candidate is marked with its mass and global significance, in grey if flagged. Bins are joined for display.",
    "spectra": "The spectrum around the windows. After the cut, the dijet function is fitted outside the best window,"
    " and the template's share is the spectrum before the cut, scaled to the count that the template expects. A"
    " candidate's peak is scaled to the excess.",
    "scores": "Each event is scored by a classifier that never saw it. A signal would show as an excess on the right.",
    "features": "The events that pass the best window's cut. Importance is the share of them that fail once that"
    " feature is drawn anew from the template. The median and the range are those of the data less the template.",
    "closure": "Closure: each window's excess over its template, before any correction. The correction comes from the"
    " windows that do not overlap it, or beside a large excess from any other quiet ones.",
    "toys": "Pseudo-experiments, each of which repeats the counts in all windows, training included.",
    "injection": "Signal is added to toys, and the classifier is trained anew at each strength.",
}


def html_report(result: SearchRecord, figures: Mapping[str, Figure]) -> str:
    return html.page("hepad search", _Page(result, figures).parts())


class _Page:
    def __init__(self, result: SearchRecord, figures: Mapping[str, Figure]) -> None:
        self._result, self._figures = result, figures

    def parts(self) -> Iterator[str]:
        result = self._result
        yield from self._verdict()
        yield _section("Cut flow", html.cutflow_table(result.cutflow))
        title = "Expected sensitivity" if result.blind else "p-value against mass"
        yield _section(title, *self._captioned("evidence", "reach", "significance", "sensitivity"))
        yield _section("Spectra", *self._captioned("inclusive", "spectra"))
        yield _section("Data against template, before any cut", *self._comparison())
        yield _section("The score", *self._captioned("scores"))
        yield _section("The candidates' regions", *self._regions())
        yield _section("The best window", *self._best_window())
        yield _section("Checks of the windows", *self._checks())
        yield _section("To repeat this search", tag("pre", result.config), html.record(result.provenance))

    def _name(self, column: str, *, with_unit: bool = True) -> Markup:
        return Markup(html_label(self._result.labels, column, with_unit=with_unit))

    def _range(self, column: str, text: str) -> str:
        unit = self._result.labels.unit_of(column)
        return self._name(column, with_unit=False) + escape(text + f" {unit}" * bool(unit))

    def _masses(self, *masses: float) -> str:
        unit = self._result.labels.unit_of(self._result.mass)
        return " to ".join(digits(mass, 4) for mass in masses) + f" {unit}" * bool(unit)

    def _captioned(self, *names: str) -> Iterator[str]:
        for name in names:
            if name in self._figures:
                yield html.figure(self._figures[name], name, self._caption(name))

    def _caption(self, name: str) -> str:
        if name == "spectra" and self._result.blind:
            return "The spectrum around the windows."
        if name == "evidence" and not self._result.evidence:
            return "Each candidate's global p-value, which has paid for every mass and width. A triangle is over 15σ."
        return _CAPTIONS[name]

    def _verdict(self) -> Iterator[str]:
        result, mass = self._result, self._name(self._result.mass, with_unit=False)
        yield tag("h1", Markup(f"Search in {mass}"))
        text = verdict(result, mass, escape(result.labels.unit_of(result.mass) or ""))
        yield tag("p", Markup(text.replace(" sigma global", "σ global") + "."), "verdict")
        yield tag("p", "This assumes:") + html.bullets(assumptions(result))
        if result.candidates:
            header, *rows = (list(map(with_signs, row)) for row in candidate_rows(result))
            for row, candidate in zip(rows, result.candidates, strict=True):
                boxes = ("<br>".join(self._range(*cut) for cut in ranges_of(box)) for box in boxes_of(candidate))
                row[header.index("Region")] = Markup("<br><b>or</b><br>".join(boxes) or "all events")
            yield html.table([[self._name(result.mass), *header[1:]], *rows])
        for doubt in candidate_doubts(result):
            yield tag("p", f"{doubt}.", "flag")
        for name, text in result.flags.items():
            yield f'<p class="flag">{tag("b", name)}: {escape(text)}.</p>'
        if details := html.bullets(sentences(result)):
            yield tag("p", "In detail:") + details

    def _comparison(self) -> Iterator[str]:
        if (comparison := self._result.comparison) is None:
            if self._result.blind and self._result.evidence:
                yield tag("p", "A blind search shows no feature of the data, since a signal could be seen in them.")
            return
        place = "the best window" if self._result.best else "around the first candidate"
        text = (
            f"The masses {self._masses(*comparison.window)}, {place}. The template is scaled to the data, and the outer"
            " bins hold all that lies beyond. Pulls and χ² count only the statistical errors of both, and a signal adds"
            " to them."
        )
        if len(comparison.features) > (most := PANELS * MOST_PAGES):
            text += f" The {most} features that agree least are drawn; histograms.root has all."
        yield tag("p", text)
        yield from (image(figure, name) for name, figure in self._figures.items() if name.startswith("inputs_"))
        has_nan = any(any(one.missing) for one in comparison.features)
        rows = (
            [self._name(one.name), f"{one.chi2:.1f}", str(one.degrees_of_freedom), f"{agreement(one):.2g}"]
            + [f"{share:.2%}" for share in one.missing] * has_nan
            for one in sorted(comparison.features, key=agreement)
        )
        yield html.table([["Feature", "χ²", "dof", "p", *["NaN in data", "In template"] * has_nan], *rows])

    def _regions(self) -> Iterator[str]:
        if not (views := self._result.regions):
            return
        text = (
            "These figures take a region as a box, and fit its background anew, so their yields can differ from the"
            " candidate's. The map has the events within two widths of the peak, in the two features that reject most"
            " background and inside the ranges of the others. A region of one feature is drawn against the mass."
            " Of two regions, the stronger is drawn."
        )
        is_cut_short = sum(bool(one.region) for one in self._result.candidates) > len(views) == MOST_REGIONS
        yield tag("p", text + f" The first {MOST_REGIONS} are shown." * is_cut_short)
        for k, view in enumerate(views):
            one = self._result.candidates[view.candidate]
            yield tag(
                "h3", f"At {self._masses(one.mass)}: {one.global_z:.1f}σ global" + ", flagged" * (not one.trusted)
            )
            names = (f"{kind}_{k + 1}" for kind in ("peak", "region"))
            yield from (image(self._figures[name], name) for name in names if name in self._figures)
            yield tag("p", "Its likeliest events, each with its chance of belonging to the peak:")
            yield self._events(view.events, list(one.region))

    def _best_window(self) -> Iterator[str]:
        if not (result := self._result).best:
            return
        yield from self._captioned("features")
        listed = [f for k, f in enumerate(result.features) if k < 10 or f.name in JET_MASSES]
        rows = ([self._name(f.name), *map(_number, (f.importance, f.median, f.low, f.high))] for f in listed)
        yield html.table([["Feature", "Importance", "Median", "16%", "84%"], *rows])
        if result.most_anomalous:
            yield tag("h3", "The most anomalous events")
            yield tag("p", "The tail is the share of the template that scores higher.")
            yield self._events(result.most_anomalous, [feature.name for feature in result.features])

    def _events(self, events: Sequence[Record], leading: Sequence[str]) -> str:
        """A table with the `leading` features first. Of very many, it has only the first."""
        own, mass = [key for key in events[0] if key != "features"], self._result.mass
        names = list(dict.fromkeys([*leading, *events[0]["features"]]))
        shown = names[:_MOST_COLUMNS]
        header = [self._name(key) if key == mass else key for key in own] + list(map(self._name, shown))
        rows = (
            [_number(event[key], 5 if key == mass else 3) for key in own]
            + [_number(event["features"][name]) for name in shown]
            for event in events
        )
        rest = tag("p", f"result.json has all {len(names)} features.") * (len(names) > len(shown))
        return html.table([header, *rows], "events") + rest

    def _checks(self) -> Iterator[str]:
        result = self._result
        yield from self._captioned("closure", "toys", "injection")
        if result.toys:
            yield tag("p", result.toys.assumes)
        if result.windows:
            yield tag("h3", "All counts") + html.table([list(map(with_signs, row)) for row in window_rows(result)])
        if result.best and len(result.best.argos or ()) > 1:
            merits = (
                [str(w.window), *map(_number, (w.argos or {}).values()), str(w.candidate)] for w in result.windows
            )
            yield tag("h3", "ARGOS") + html.table([["Window", *(result.best.argos or ()), "Chosen"], *merits])


def _section(title: str, *parts: str) -> str:
    """A section without parts is left out."""
    return "\n".join([tag("h2", title), *parts]) if parts else ""


def _number(value: Any, count: int = 3) -> str:
    if not isinstance(value, float):
        return "–" if value is None else str(value)
    return digits(value, count) if 1e-3 <= abs(value) < 1e9 else f"{value:.{count}g}"
