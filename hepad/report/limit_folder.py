"""The folder of files that a limit ends in."""

import zipfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np

from hepad.core.arrays import Floats
from hepad.io.outputs import check_free
from hepad.io.root import create
from hepad.limits.folds import INDEX, folders_of, writers_of
from hepad.limits.hepdata import submission
from hepad.limits.point import SHAPES, datacard_of
from hepad.limits.result import LimitRecord
from hepad.report.cutflows import CUTFLOW_FILE, latex_of
from hepad.report.folder import Files, inputs_of, write_files
from hepad.report.limits import limit
from hepad.report.pages import pictures_of, report_files

_OF_A_FIT = (
    *("workspace.json", "datacard.txt", SHAPES),
    *(
        "spectrum.pdf",
        "category_[0-9].pdf",
        "category_[0-9]*[0-9].pdf",
        "efficiency.pdf",
        "impacts.pdf",
        "nuisances.pdf",
    ),
)
_PATTERNS = (
    *("limit.json", "limit.toml", "search.toml", "report.html", "hepdata.zip", CUTFLOW_FILE),
    *("limit.pdf", "limit_[0-9].pdf", "limit_[0-9]*[0-9].pdf", "sensitivity.pdf", "significance.pdf"),
    *("hepdata/submission.yaml", "hepdata/table_[0-9]*.yaml", "hepdata/workspace_*.json"),
    *(f"models/window_*/{INDEX}", "models/window_*/fold_*.hepad"),
    *(f"fits/*/{name}" for name in _OF_A_FIT),
)


def present_files(folder: Path) -> list[Path]:
    """Return the files in the folder that a limit would replace or remove."""
    return [path for pattern in _PATTERNS for path in sorted(folder.glob(pattern))]


def write_limit(result: LimitRecord, folder: Path, *, force: bool) -> list[Path]:
    """Write a limit's files all at once, remove those of the result that they replace, and return their paths."""
    replaced = present_files(folder)
    check_free(replaced, inputs_of(result), force=force)
    hepdata = submission(result)
    files: Files = {"limit.json": result.to_json()}
    files |= report_files(result, pictures_of(limit(result)))
    files |= {"limit.toml": result.config, "search.toml": result.search_config, CUTFLOW_FILE: latex_of(result)}
    files |= {f"hepdata/{name}": text for name, text in hepdata.items()}
    files["hepdata.zip"] = partial(_write_zip, hepdata)
    method = result.provenance["settings"].get("method")
    models = folders_of({point.name: point.window for point in result.points}, are_shared=method != "tagger")
    for point in result.points:
        fit = f"fits/{point.name}"
        files[f"{fit}/workspace.json"] = point.workspace()
        files[f"{fit}/datacard.txt"], histograms = datacard_of(point)
        files[f"{fit}/{SHAPES}"] = partial(_write_shapes, histograms, point.edges)
        for name, write in writers_of(point.folds).items() if point.folds else ():
            files[f"{models[point.name]}/{name}"] = write
    return write_files(folder, files, set(replaced))


def _write_shapes(histograms: Mapping[str, Floats], edges: Floats, path: Path) -> None:
    """Bins of several categories, or with a gap between them, are numbered in place of their masses."""
    if len(edges) != (bins := len(next(iter(histograms.values())))) + 1:
        edges = np.arange(bins + 1.0)
    with create(path) as file:
        file.update({name: (values, edges) for name, values in histograms.items()})


def _write_zip(texts: Mapping[str, str], path: Path) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in texts.items():
            archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
