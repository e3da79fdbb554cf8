"""A result as a notebook shows it: the verdict, the table that the command prints, and the flags."""

from collections.abc import Iterable

from hepad.core import html
from hepad.limits.result import LimitRecord
from hepad.report import candidates, limit_text
from hepad.searches.confirmation.record import ConfirmationRecord
from hepad.searches.result import SearchRecord


def search_html(result: SearchRecord) -> str:
    """Return a search's candidates as HTML."""
    verdict = candidates.verdict(result, unit=result.labels.unit_of(result.mass) or "")
    doubts = [*candidates.candidate_doubts(result), *result.warnings]
    return _summary([verdict], candidates.candidate_rows(result), doubts)


def limit_html(result: LimitRecord) -> str:
    """Return a limit's points as HTML."""
    sentences = [limit_text.verdict(result), *limit_text.exclusions(result), "Cross-sections are in fb"]
    return _summary(sentences, limit_text.limit_rows(result), result.warnings)


def confirmation_html(result: ConfirmationRecord) -> str:
    """Return the test of a candidate on other data as HTML."""
    from hepad.report.confirmation import sentences  # matplotlib is slow to load

    return _summary(list(sentences(result)), [], result.warnings)


def _summary(sentences: list[str], rows: Iterable[list[str]], doubts: Iterable[str]) -> str:
    signed_rows = ([candidates.with_signs(cell) for cell in row] for row in rows)
    return html.paragraphs(map(candidates.with_signs, sentences)) + html.table(signed_rows) + html.paragraphs(doubts)
