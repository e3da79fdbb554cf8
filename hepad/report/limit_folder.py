"""The folder of files that a limit ends in."""

import zipfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from hepad.core import provenance
from hepad.core.arrays import Floats
from hepad.io.outputs import atomic, check_free
from hepad.io.root import create
from hepad.limits.folds import INDEX, writers_of
from hepad.limits.hepdata import submission
from hepad.limits.point import SHAPES, datacard_of
from hepad.limits.result import LimitRecord
from hepad.report.limit_page import limit_page
from hepad.report.limits import limit
from hepad.report.style import save_pdf
from hepad.searches.windows.statistic import suffix

_OF_A_FIT = ("workspace.json", "datacard.txt", SHAPES, "spectrum.pdf", "efficiency.pdf", "impacts.pdf")
_PATTERNS = (
    *("limit.json", "limit.toml", "search.toml", "report.html", "hepdata.zip"),
    *("limit.pdf", "limit_[0-9].pdf", "limit_[0-9]*[0-9].pdf", "sensitivity.pdf", "significance.pdf"),
    *("hepdata/submission.yaml", "hepdata/table_[0-9]*.yaml"),
    *(f"models/window_*/{INDEX}", "models/window_*/fold_*.hepad"),
    *(f"fits/*/{name}" for name in _OF_A_FIT),
)


def present_files(folder: Path) -> list[Path]:
    """Return the files in the folder that a limit would replace or remove."""
    return [path for pattern in _PATTERNS for path in sorted(folder.glob(pattern))]


def write_limit(result: LimitRecord, folder: Path, *, force: bool) -> list[Path]:
    """Write a result's files all at once, remove those of the result that they replace, and return their paths."""
    sources = [result.provenance["sources"], *result.provenance["other_sources"].values()]
    inputs = [source["path"] for own in sources for source in own if "path" in source]
    check_free(present := present_files(folder), inputs, force=force)
    writers = {folder / name: write for name, write in _writers(result).items()}
    with atomic(list(writers)) as drafts:
        for draft, write in zip(drafts, writers.values(), strict=True):
            write(draft)
    for stale in set(present) - set(writers):
        stale.unlink(missing_ok=True)
        with suppress(OSError):  # its folder goes with its last file
            stale.parent.rmdir()
    return list(writers)


def _writers(result: LimitRecord) -> dict[str, Callable[[Path], object]]:
    figures, hepdata = limit(result), submission(result)
    texts = {"limit.json": provenance.to_json(result.to_json(), 1) + "\n", "report.html": limit_page(result, figures)}
    texts |= {"limit.toml": result.config, "search.toml": result.search_config}
    texts |= {f"hepdata/{name}": text for name, text in hepdata.items()}
    others: dict[str, Callable[[Path], object]] = {"hepdata.zip": partial(_write_zip, hepdata)}
    for point in result.points:
        own = f"fits/{point.name}"
        texts[f"{own}/workspace.json"] = provenance.to_json(point.workspace(), 1) + "\n"
        texts[f"{own}/datacard.txt"], histograms = datacard_of(point)
        others[f"{own}/{SHAPES}"] = partial(_write_shapes, histograms, point.edges)
        for name, write in writers_of(point.folds).items() if point.folds else ():
            others[f"models/window_{suffix(point.window)}/{name}"] = write
    return {
        **{name: partial(Path.write_text, data=text, encoding="utf-8") for name, text in texts.items()},
        **{f"{name}.pdf": partial(save_pdf, figure) for name, figure in figures.items()},
        **others,
    }


def _write_shapes(histograms: Mapping[str, Floats], edges: Floats, path: Path) -> None:
    with create(path) as file:
        file.update({name: (values, edges) for name, values in histograms.items()})


def _write_zip(texts: Mapping[str, str], path: Path) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in texts.items():
            archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
