"""The folder of files that a search ends in, and how any result's files are written.

The files that draw are imported late, since matplotlib is slow to load, and an assistant may do all the drawing.
"""

import copy
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from hepad.core import provenance
from hepad.core.forks import shared_out, start_aside
from hepad.features.table import CHUNK_ROWS
from hepad.io.outputs import atomic, check_free
from hepad.io.root import create
from hepad.io.writer import table_writer
from hepad.report import prediction
from hepad.report.cutflows import CUTFLOW_FILE, latex_of
from hepad.report.figure_names import NAMES
from hepad.report.histograms import histograms
from hepad.searches.result import ResultRecord, SearchRecord

Files = dict[str, str | bytes | provenance.Record | Callable[[Path], object]]
"""For the name of each file: its text, its bytes, its JSON, or a function that writes it."""

_FILES = ("result.json", "search.toml", "report.html", "histograms.root", "scores.root", CUTFLOW_FILE)
_FOR_FITS = ("workspace.json", "datacard.txt")


def possible_files(folder: Path) -> list[Path]:
    """Return every file that a search may write into the folder."""
    return [folder / name for name in (*_FILES, *_FOR_FITS, prediction.FILE, *(f"{name}.pdf" for name in NAMES))]


def write_search(result: SearchRecord, folder: Path, *, force: bool) -> list[Path]:
    """Write a search's files all at once, remove those of the result that they replace, and return their paths."""
    check_free(possible_files(folder), inputs_of(result), force=force)
    drawn = start_aside(partial(_report_files, _without_scores(result)))
    files: Files = {"result.json": result.to_json()}
    files |= {"search.toml": result.config, "histograms.root": partial(_write_histograms, result)}
    files[CUTFLOW_FILE] = latex_of(result)
    if result.scores:
        files["scores.root"] = partial(_write_scores, result)
    if result.best:
        files |= {"workspace.json": result.workspace(), "datacard.txt": result.datacard()}
    if result.blind:
        files[prediction.FILE] = prediction.prediction_of(result)
    else:
        prediction.compare_with_prediction(result, folder)
    replaced = set(possible_files(folder)) - {folder / prediction.FILE}
    return write_files(folder, files | drawn(), replaced)


def prepare_drawing() -> None:
    """Load what the report of any search needs."""
    import matplotlib.backends.backend_pdf  # noqa: F401

    from hepad.report import font, pages, searches  # noqa: F401

    font.font_family()
    pages.template_of("search")


def _without_scores(result: SearchRecord) -> SearchRecord:
    """They are large, and no figure shows them. `dataclasses.replace` would forget what a loaded result had stored."""
    light = copy.copy(result)
    object.__setattr__(light, "scores", None)
    return light


def _report_files(result: SearchRecord) -> dict[str, str | bytes]:
    from hepad.report.pages import Picture, report_files
    from hepad.report.searches import drawings_of
    from hepad.report.style import style

    drawings = drawings_of(result)
    with style():
        pictures = shared_out(lambda draw: Picture.of(draw()), list(drawings.values()))
    return report_files(result, dict(zip(drawings, pictures, strict=True)))


def inputs_of(result: ResultRecord) -> list[str]:
    """Return the paths of all files that a result was made from."""
    tables = [result.provenance["sources"], *result.provenance["other_sources"].values()]
    return [source["path"] for sources in tables for source in sources if "path" in source]


def write_files(folder: Path, files: Files, replaced: set[Path]) -> list[Path]:
    """Write the files all at once. Then remove what remains of the `replaced` ones."""
    files = {name: content for name, content in files.items() if content}  # a loaded result may have no config
    paths = [folder / name for name in files]
    with atomic(paths) as drafts:
        for draft, content in zip(drafts, files.values(), strict=True):
            if isinstance(content, str):
                draft.write_text(content, encoding="utf-8")
            elif isinstance(content, bytes):
                draft.write_bytes(content)
            elif isinstance(content, dict):
                draft.write_text(provenance.to_json(content, 1) + "\n", encoding="utf-8")
            else:
                content(draft)
    for stale in replaced - set(paths):
        stale.unlink(missing_ok=True)
        with suppress(OSError):  # a folder goes with its last file
            stale.parent.rmdir()
    return paths


def _write_histograms(result: SearchRecord, path: Path) -> None:
    with create(path) as file:
        file.update(histograms(result) | {"provenance": provenance.to_json(result.provenance)})


def _write_scores(result: SearchRecord, path: Path) -> None:
    columns = result.scores or {}
    with table_writer(path, ".root", {name: values[:0] for name, values in columns.items()}) as writer:
        for start in range(0, len(columns["entry"]), CHUNK_ROWS):
            writer.append({name: values[start : start + CHUNK_ROWS] for name, values in columns.items()})
        writer.finish(result.provenance, result.cutflow)
