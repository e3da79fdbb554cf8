"""What hepad raises and warns of. A message is one line: the file, the cause and the remedy.

A remedy names an option as a Python caller writes it, in backticks: `toys=100`, `force=True`, or just `tree=`. The
command line rewrites those as flags before it prints them.
"""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class HepadError(ValueError):
    """Input or settings that hepad cannot work with. It is a `ValueError`."""


class HepadWarning(UserWarning):
    """A result that stands, but may not mean what its user expects."""


def warn_of(messages: Iterable[str | None]) -> None:
    """Give each message once as a `HepadWarning`. None stands for a check that found nothing."""
    for message in dict.fromkeys(messages):
        if message:
            warnings.warn(message, HepadWarning, stacklevel=3)


@contextmanager
def naming(file: object) -> Iterator[None]:
    """Put the name or path `file` in front of any refusal that is raised within this block."""
    try:
        yield
    except HepadError as error:
        raise HepadError(f"{file}: {error}") from None


def listing(names: Iterable[object], most: int = 8) -> str:
    """Names joined for a message, cut short after `most`."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest if texts else "none"


def suggestion(name: str, known: Iterable[str]) -> str:
    """The remedy for an unknown name: its nearest match, or else what there is."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    if close := get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.7):
        return f"did you mean '{by_folded[close[0]]}'?"
    return f"choose from: {listing(by_folded.values())}"
