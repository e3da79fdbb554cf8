"""The folder of files that a search ends in."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from hepad.core import provenance
from hepad.features.table import CHUNK_ROWS
from hepad.io.outputs import atomic, check_free
from hepad.io.root import create
from hepad.io.writer import table_writer
from hepad.report import prediction
from hepad.report.histograms import histograms
from hepad.report.page import html_report
from hepad.report.searches import NAMES, search
from hepad.report.style import save_pdf
from hepad.searches.result import SearchRecord

_FILES = (
    "result.json",
    "search.toml",
    "report.html",
    "histograms.root",
    "scores.root",
    "workspace.json",
    "datacard.txt",
    prediction.FILE,
)


def possible_files(folder: Path) -> list[Path]:
    """Return every file that a search may write into the folder."""
    return [folder / name for name in (*_FILES, *(f"{name}.pdf" for name in NAMES))]


def write_search(result: SearchRecord, folder: Path, *, force: bool) -> list[Path]:
    """Write a result's files all at once, remove those of the result that they replace, and return their paths."""
    sources = [result.provenance["sources"], *result.provenance["other_sources"].values()]
    inputs = [source["path"] for own in sources for source in own if "path" in source]
    check_free(possible_files(folder), inputs, force=force)
    if not result.blind:
        prediction.compare_with_prediction(result, folder)
    writers = {folder / name: write for name, write in _writers(result).items()}
    with atomic(list(writers)) as drafts:
        for draft, write in zip(drafts, writers.values(), strict=True):
            write(draft)
    for stale in set(possible_files(folder)) - set(writers) - {folder / prediction.FILE}:
        stale.unlink(missing_ok=True)
    return list(writers)


def _writers(result: SearchRecord) -> dict[str, Callable[[Path], object]]:
    figures = search(result)
    texts = {"result.json": provenance.to_json(result.to_json(), 1) + "\n", "search.toml": result.config}
    texts["report.html"] = html_report(result, figures)
    if result.blind:
        texts[prediction.FILE] = prediction.prediction_text(result)
    if result.best:
        texts |= {"workspace.json": provenance.to_json(result.workspace(), 1) + "\n", "datacard.txt": result.datacard()}
    return {
        **{name: partial(Path.write_text, data=text, encoding="utf-8") for name, text in texts.items()},
        **{f"{name}.pdf": partial(save_pdf, figure) for name, figure in figures.items()},
        "histograms.root": partial(_write_histograms, result),
        **({"scores.root": partial(_write_scores, result)} if result.scores else {}),
    }


def _write_histograms(result: SearchRecord, path: Path) -> None:
    with create(path) as file:
        file.update(histograms(result) | {"provenance": provenance.to_json(result.provenance)})


def _write_scores(result: SearchRecord, path: Path) -> None:
    columns = result.scores or {}
    with table_writer(path, ".root", {name: values[:0] for name, values in columns.items()}) as writer:
        for start in range(0, len(columns["entry"]), CHUNK_ROWS):
            writer.append({name: values[start : start + CHUNK_ROWS] for name, values in columns.items()})
        writer.finish(result.provenance, result.cutflow)
