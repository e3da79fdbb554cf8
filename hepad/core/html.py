"""The pieces of HTML in which a notebook shows a result. All text is escaped."""

from collections.abc import Iterable, Sequence
from html import escape


def paragraphs(sentences: Iterable[str]) -> str:
    """Return a paragraph for each sentence."""
    return "".join(f"<p>{_text(sentence)}.</p>" for sentence in sentences)


def table(rows: Iterable[Sequence[str]]) -> str:
    """Return a table whose first row is its header, or nothing if there are no rows.

    >>> table([["Cut"], ["x < 1"]])
    '<table><tr><th>Cut</th></tr><tr><td>x &lt; 1</td></tr></table>'
    """
    lines = []
    for number, row in enumerate(rows):
        tag = "td" if number else "th"
        cells = "".join(f"<{tag}>{_text(cell)}</{tag}>" for cell in row)
        lines.append(f"<tr>{cells}</tr>")
    return f"<table>{''.join(lines)}</table>" if lines else ""


def _text(text: str) -> str:
    """A notebook would set what lies between two dollar signs as a formula, unless an element parts them."""
    return escape(text).replace("$", "<span>$</span>")
