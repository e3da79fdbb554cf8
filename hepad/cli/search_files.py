"""The files that `hepad search` writes beside its JSON."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from hepad.core import provenance
from hepad.features.table import CHUNK_ROWS
from hepad.io.root import create
from hepad.io.writer import table_writer
from hepad.report.page import html_report
from hepad.report.searches import NAMES, search
from hepad.report.style import save_pdf
from hepad.searches.histograms import histograms
from hepad.searches.result import SearchResult

POSSIBLE = (
    "report.html",
    "histograms.root",
    "scores.root",
    "workspace.json",
    "datacard.txt",
    *(f"{name}.pdf" for name in NAMES),
)


def writers_of(result: SearchResult) -> dict[str, Callable[[Path], object]]:
    figures = search(result)
    texts = {"report.html": html_report(result, figures)}
    if result.best:
        texts |= {"workspace.json": provenance.to_json(result.workspace(), 1) + "\n", "datacard.txt": result.datacard()}
    return {
        **{name: partial(Path.write_text, data=text, encoding="utf-8") for name, text in texts.items()},
        **{f"{name}.pdf": partial(save_pdf, figure) for name, figure in figures.items()},
        "histograms.root": partial(_write_histograms, result),
        **({"scores.root": partial(_write_scores, result)} if result.scores else {}),
    }


def _write_histograms(result: SearchResult, path: Path) -> None:
    with create(path) as file:
        file.update(histograms(result) | {"provenance": provenance.to_json(result.provenance)})


def _write_scores(result: SearchResult, path: Path) -> None:
    columns = result.scores or {}
    with table_writer(path, ".root", {name: values[:0] for name, values in columns.items()}) as writer:
        for start in range(0, len(columns["fold"]), CHUNK_ROWS):
            writer.append({name: values[start : start + CHUNK_ROWS] for name, values in columns.items()})
        writer.finish(result.provenance, result.cutflow)
