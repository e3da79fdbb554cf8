"""A limit as one HTML page."""

from collections.abc import Iterator, Mapping

from matplotlib.figure import Figure

from hepad.limits.config import NON_CLOSURE, SIGNAL_SIZE, SLOPE, TRAINING
from hepad.limits.point import LimitPoint
from hepad.limits.result import LimitRecord, title_of
from hepad.report import html
from hepad.report.candidates import digits
from hepad.report.html import Markup, image, tag
from hepad.report.labels import html_label, html_text
from hepad.report.limit_text import assumptions, doubts, exclusions, limit_rows, verdict
from hepad.stats.fit_inputs import TEMPLATE

_MEANINGS = {
    TRAINING: "the spread of the signal's efficiency between trainings",
    TEMPLATE: "the number of the template's events that pass the cut",
    NON_CLOSURE: "the template's error in the other windows",
    SLOPE: "a change of the background's efficiency across the window",
    SIGNAL_SIZE: "the number of simulated signal events",
}


def limit_page(result: LimitRecord, figures: Mapping[str, Figure]) -> str:
    return html.page("hepad limit", _body(result, figures))


def _body(result: LimitRecord, figures: Mapping[str, Figure]) -> Iterator[str]:
    yield tag("h1", Markup(f"Limits on resonances in {html_label(result.labels, result.mass, with_unit=False)}"))
    yield tag("p", html.with_signs(verdict(result)) + ".", "verdict")
    yield from (tag("p", Markup(html_text(f"{sentence}."))) for sentence in exclusions(result))
    yield tag("p", "This assumes:") + html.bullets(assumptions(result))
    for name, text in doubts(result):
        yield f'<p class="flag">{tag("b", name)}: {tag("span", text)}.</p>'
    yield tag("h2", "Cut flow") + html.cutflow_table(result.cutflow)

    yield tag("h2", "Limits against mass")
    yield tag(
        "p",
        "Cross-sections are σ × B in fb. Each limit is at the efficiency that a signal of that size would have. The"
        " inclusive limit is the median from the spectrum alone. The cut is the share of the template that passes.",
    )
    yield from (image(figure, "Limits against mass") for name, figure in figures.items() if name.startswith("limit"))
    yield html.table([Markup(html_text(html.with_signs(cell))) for cell in row] for row in limit_rows(result))
    yield tag("h2", "Sensitivity" if result.blind else "Sensitivity and significance")
    yield tag("p", "These significances are local. They pay for no trials; the search's global p-value does.")
    yield from (image(figures[name], name.title()) for name in ("sensitivity", "significance") if name in figures)

    yield tag("h2", "The fits")
    yield tag(
        "p",
        "The background is fitted without a signal, and the signal on top of it is the one that is just excluded. A"
        " pull is a difference from the background, in standard deviations of the count. hepad's own uncertainties:",
    )
    used = {name for point in result.points for name in point.impacts}
    yield html.bullets(f"{name}: {text}" for name, text in _MEANINGS.items() if name in used)
    for point in result.points:
        yield tag("h3", Markup(html_text(title_of(point)))) + tag("p", _about(point))
        for name, figure in figures.items():
            if name.startswith(f"fits/{point.name}/"):
                yield image(figure, f"{title_of(point)}: {name.rpartition('/')[2]}")
    yield tag("h2", "To repeat this limit")
    yield tag("h3", "limit.toml") + tag("pre", result.config) + tag("h3", "search.toml")
    yield tag("pre", result.search_config) + html.record(result.provenance)


def _about(point: LimitPoint) -> str:
    text = f"The window {point.window} holds {point.acceptance:.1%} of the generated signal."
    if point.cut is None:
        return f"{text} The limit is from the spectrum alone."
    text += (
        f" The features lower the expected limit by a factor {digits(point.inclusive_expected / point.expected[2], 2)}."
    )
    return text + f" The other windows correct the background by {point.non_closure:+.1%}." * bool(point.non_closure)
