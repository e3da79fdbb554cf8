"""A search's candidates as a verdict and a table."""

import math
from collections.abc import Iterator

import numpy as np

from hepad.searches.candidate import Candidate, boxes_of
from hepad.searches.result import ResultRecord, SearchRecord
from hepad.searches.selection import Region

_DISCOVERY, _EVIDENCE = 5, 3


def digits(value: float, count: int = 3) -> str:
    """Write a number with this many significant digits, and with all that stand before the decimal point.

    >>> digits(0.10523), digits(503.2), digits(3512.7)
    ('0.105', '503', '3513')
    """
    if abs(value) >= 10**count:
        return f"{value:.0f}"
    return np.format_float_positional(value, precision=count, fractional=False, trim="-")


def with_error(value: float, error: float | None) -> str:
    """Write a number to the second significant digit of its error, or to four digits if it has none.

    >>> with_error(3.09312, 0.00041), with_error(3512.7, 123)
    ('3.09312 +- 0.00041', '3513 +- 123')
    """
    if error is None or not 0 < error < math.inf:
        return digits(value, 4)
    decimals = max(0, 1 - math.floor(math.log10(error)))
    return f"{value:.{decimals}f} +- {error:.{decimals}f}"


def with_signs(text: str) -> str:
    """Return a sentence for the terminal with its mathematical signs."""
    for plain, sign in ((" +- ", " ± "), (" <= ", " ≤ "), ("S/sqrt(B)", "S/√B"), (" sigma", "σ")):
        text = text.replace(plain, sign)
    return text


def masses_text(result: ResultRecord, *masses: float) -> str:
    """Write a mass or a range of masses, with its unit."""
    span = " to ".join(dict.fromkeys(digits(mass, 4) for mass in masses))
    return f"{span} {result.labels.unit_of(result.mass) or ''}".rstrip()


def verdict(result: SearchRecord, mass: str = "", unit: str = "") -> str:
    """Say in one sentence whether anything was found, and where it was sought. `mass` replaces the column's name."""
    low, high = (digits(edge, 4) for edge in result.range)
    searched = f"{mass or result.mass} from {low} to {high} {unit}".rstrip()
    if "candidates" not in result.to_json():
        return f"hepad 0.1.0 only counted events in windows of {searched}, and sought no candidates"
    if result.blind:
        return f"Blind: no candidate in {searched} is shown"
    for least, word in ((_DISCOVERY, "above"), (_EVIDENCE, "between 3 and")):
        if found := [one for one in result.candidates if one.trusted and one.global_z >= least]:
            count = "One trusted candidate is" if len(found) == 1 else f"{len(found)} trusted candidates are"
            masses = ", ".join(digits(own, 4) for own in sorted(one.mass for one in found))
            return f"{count} {word} 5 sigma global in {searched}: at {masses} {unit}".rstrip()
    flagged = any(one.global_z >= _EVIDENCE for one in result.candidates)
    return f"No trusted candidate reaches 3 sigma global in {searched}" + (", but a flagged one does" * flagged)


def candidate_rows(result: SearchRecord) -> Iterator[list[str]]:
    """Yield a header and then a row for each candidate, or nothing if there is none."""
    has_local_z = any(one.local_z is not None for one in result.candidates)
    has_categories = "category" in result.provenance["settings"]
    if result.candidates:
        significances = ["Local Z", "Global Z"] if has_local_z else ["Global Z"]
        yield ["Mass", "Width", "Events", *significances, *["Category"] * has_categories, "Region", "Trusted"]
    for one in result.candidates:
        significances = [f"{one.global_z:.1f}"]
        if has_local_z:
            significances.insert(0, "-" if one.local_z is None else f"{one.local_z:.1f}")
        yield [
            with_error(one.mass, one.mass_error),
            digits(one.width),
            with_error(one.signal_events, one.signal_events_error),
            *significances,
            *[one.category or "all"] * has_categories,
            region_text(one) or "all events",
            "yes" if one.trusted else "no: " + ", ".join(one.flags),
        ]


def region_text(candidate: Candidate) -> str:
    """Write the cuts of a candidate's region."""
    return "; or ".join(", ".join(map("".join, ranges_of(box))) for box in boxes_of(candidate))


def significance_text(candidate: Candidate) -> str:
    """Write a candidate's global significance, after its local one if it has that."""
    text = f"{candidate.global_z:.1f} sigma global"
    return text if candidate.local_z is None else f"{candidate.local_z:.1f} sigma local, {text}"


def candidate_doubts(result: SearchRecord) -> Iterator[str]:
    """Yield a sentence for each flag of each candidate."""
    for one in result.candidates:
        for name, text in one.flags.items():
            yield f"At {digits(one.mass, 4)}, {name}: {text}"


def ranges_of(region: Region) -> Iterator[tuple[str, str]]:
    """Yield each feature of a region, with the words that follow its name."""
    for name, (low, high) in region.items():
        if low is not None and high is not None:
            yield name, " is NaN" if math.isnan(low) else f" {digits(low)} to {digits(high)}"
        elif low is not None:
            yield name, f" > {digits(low)}"
        elif high is not None:
            yield name, f" < {digits(high)}"
