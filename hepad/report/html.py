"""The parts of a report's page, which has its figures inside it and no script."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape

from matplotlib.figure import Figure

from hepad.core.cutflow import CutFlow
from hepad.core.provenance import Record, to_json

_CSS = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c1c1c; background: #fff; max-width: 62rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: break-word }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #ccc }
img { display: inline-block; vertical-align: top; max-width: 100%; margin-bottom: .75rem }
figure { display: inline-block; vertical-align: top; max-width: 100%; margin: 0 0 1.5rem }
figcaption { font-size: .9rem; color: #444; padding: 0 1rem }
.events { font-size: .85rem }
.events th { white-space: normal; vertical-align: bottom }
.table, pre { overflow-x: auto }
pre { background: #f6f6f6; padding: .5rem 1rem; font-size: .85rem; white-space: pre-wrap }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: 1rem 0; white-space: nowrap }
th, td { padding: .15rem .6rem; text-align: right; vertical-align: top; border-bottom: 1px solid #e4e4e4 }
th:first-child, td:first-child { text-align: left }
.verdict { font-size: 1.25rem; font-weight: bold }
.flag { border-left: 4px solid #bd1f01; background: #fdf0ed; padding: .5rem 1rem }
@media (max-width: 40rem) { table, .events { font-size: .75rem } th, td { padding: .15rem .3rem } }
"""
_PIXELS_AN_INCH = 60


class Markup(str):
    """Text that is already HTML. All other text is escaped."""


def page(title: str, parts: Iterable[str]) -> str:
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    body = "\n".join(parts)
    return (
        f'<!DOCTYPE html>\n<html lang="en">\n<head>{head}{tag("title", title)}<link rel="icon" href="data:,">'
        f"<style>{_CSS}</style></head>\n<body>\n{body}\n</body>\n</html>\n"
    )


def tag(name: str, text: str, kind: str = "") -> str:
    opening = f'{name} class="{kind}"' if kind else name
    return f"<{opening}>{text if isinstance(text, Markup) else escape(text)}</{name}>"


def bullets(sentences: Iterable[str]) -> str:
    items = "".join(tag("li", with_signs(sentence) + ".") for sentence in sentences)
    return items and f"<ul>{items}</ul>"


def table(rows: Iterable[Sequence[str]], kind: str = "") -> str:
    """The first row is the header."""
    lines = ("".join(tag("td" if k else "th", cell) for cell in row) for k, row in enumerate(rows))
    return tag("div", Markup(tag("table", Markup("\n".join(f"<tr>{line}</tr>" for line in lines)), kind)), "table")


def image(figure: Figure, description: str) -> str:
    """All figures are shown with letters of one size, unless the page is too narrow."""
    figure.savefig(png := io.BytesIO(), format="png")
    width, data = round(figure.get_figwidth() * _PIXELS_AN_INCH), base64.b64encode(png.getvalue()).decode()
    return f'<img alt="{escape(description)}" width="{width}" src="data:image/png;base64,{data}">'


def figure(drawn: Figure, name: str, caption: str) -> str:
    """An image with a caption of its own width."""
    width = round(drawn.get_figwidth() * _PIXELS_AN_INCH)
    return f'<figure style="width: {width}px">{image(drawn, name)}{tag("figcaption", caption)}</figure>'


def cutflow_table(cutflow: CutFlow) -> str:
    total = max(next(iter(cutflow.steps.values())).events, 1)
    rows = ([step, f"{count.events:,}", f"{count.events / total:.1%}"] for step, count in cutflow.steps.items())
    return table([["Step", "Events", "Share"], *rows])


def record(provenance: Record) -> str:
    return f"<details><summary>Inputs, settings and versions</summary>{tag('pre', to_json(provenance, 2))}</details>"


def with_signs(text: str) -> str:
    """Return a sentence for the terminal with its mathematical signs."""
    for plain, sign in ((" +- ", " ± "), (" <= ", " ≤ "), ("S/sqrt(B)", "S/√B"), (" sigma", "σ")):
        text = text.replace(plain, sign)
    return text
