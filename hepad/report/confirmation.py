"""The test of a candidate on other data: in sentences, and as a folder of files."""

from collections.abc import Iterator
from pathlib import Path

from hepad.core.errors import HepadError
from hepad.io.outputs import check_free
from hepad.report import evidence
from hepad.report.candidates import digits, masses_text, region_text, with_error
from hepad.report.folder import Files, inputs_of, write_files
from hepad.report.pages import pictures_of, report_files
from hepad.report.style import style
from hepad.searches.confirmation.record import ConfirmationRecord


def sentences(result: ConfirmationRecord) -> Iterator[str]:
    """Yield the verdict, and then what was tested."""
    candidate = result.candidate
    events = with_error(result.signal_events, result.signal_events_error)
    doubts = "" if result.trusted else f", but it is flagged: {', '.join(result.flags)}"
    mass = masses_text(result, candidate.mass)
    yield f"At {mass} these data have {events} events, {result.local_z:.1f} sigma{doubts}"
    where = "all events" if result.spectrum.outside is None else region_text(candidate)
    if candidate.category is not None:
        where += f" in the category {candidate.category}"
    elif result.channels:
        where += ", which the categories share as in the search; the figure has the most significant"
    yield f"The mass, the width of {digits(candidate.width)} and the region were frozen: {where}"
    first = with_error(candidate.signal_events, candidate.signal_events_error)
    yield f"The search had {first} events in its own data, {candidate.global_z:.1f} sigma global"


def possible_files(folder: Path) -> list[Path]:
    """Return every file that a test may write into the folder. It must not be the folder of a search."""
    if (folder / "search.toml").exists():
        raise HepadError(f"{folder}: it holds a search, whose files a test would replace; choose another `output=`")
    return [folder / name for name in ("result.json", "report.html", "peak.pdf", "outside.pdf")]


def write_confirmation(result: ConfirmationRecord, folder: Path, *, force: bool) -> list[Path]:
    """Write a test's files all at once, and return their paths."""
    check_free(possible_files(folder), inputs_of(result), force=force)
    with style():
        figures = {"peak": evidence.peak(result, result.spectrum, f"Frozen peak: {result.local_z:.1f}σ")}
        if result.spectrum.outside is not None:
            figures["outside"] = evidence.outside(result, result.spectrum, result.candidate)
    files: Files = {"result.json": result.to_json()}
    files |= report_files(result, pictures_of(figures), lines=list(sentences(result)))
    return write_files(folder, files, set(possible_files(folder)))
