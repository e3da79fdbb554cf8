"""A limit in sentences and rows, for the terminal and for the report."""

from collections.abc import Iterator

from hepad.core.errors import listing
from hepad.limits.config import LOPSIDED, NON_CLOSURE, SIGNAL_SIZE, SLOPE, TRAINING
from hepad.limits.result import LimitRecord, title_of
from hepad.report.candidates import digits, masses_text
from hepad.stats.fit_inputs import TEMPLATE

_NOTABLE = 3.0
_MEANINGS = {
    TRAINING: "the spread of the signal's efficiency between trainings",
    TEMPLATE: "the number of the template's events that pass the cut",
    NON_CLOSURE: "the template's error in the other windows",
    SLOPE: "a change of the background's efficiency across the window",
    SIGNAL_SIZE: "the number of simulated signal events",
}


def verdict(result: LimitRecord) -> str:
    """Say in one sentence what is excluded."""
    limits = [point.observed or point.expected[2] for point in result.points]
    masses = [point.mass for point in result.points]
    verb = "Blind: the search expects to exclude" if result.blind else "The data exclude"
    sizes, where = _span(min(limits), max(limits)), masses_text(result, min(masses), max(masses))
    noun = "masses" if " to " in where else "a mass"
    text = f"{verb} cross-sections above {sizes} fb at 95% CL, for {noun} of {where}"
    highest = max(result.points, key=lambda point: point.local_z or 0.0)
    if highest.local_z is not None and highest.local_z >= _NOTABLE:
        text += f", but have an excess of {highest.local_z:.1f} sigma local at {masses_text(result, highest.mass)}"
    return text


def exclusions(result: LimitRecord) -> Iterator[str]:
    """Yield a sentence for each family that has theory cross-sections."""

    def listed(ranges: list[tuple[float, float]]) -> str:
        return " and ".join(masses_text(result, *own) for own in ranges) or "no tested mass"

    for family, expected in result.expected_excluded.items():
        theory = f"The theory of {family}" if family else "The theory"
        if result.blind:
            yield f"{theory} is expected to be excluded at {listed(expected)}"
        else:
            yield f"{theory} is excluded at {listed(result.excluded[family])} (expected: {listed(expected)})"


def assumptions(result: LimitRecord) -> Iterator[str]:
    """Yield what the limits take for granted."""
    settings = result.provenance["settings"]
    yield (
        f"The signals are as simulated, and the data are {settings['luminosity']:g} per fb. The limits use the"
        " asymptotic formulas for CLs"
    )
    if any(point.cut is not None for point in result.points):
        yield (
            f"After a cut, the template ({settings['template']}) describes the background in a window as well as it"
            " does in the others"
        )
        yield (
            f"A training on data with a signal would go as the {settings['repeats']} trainings with that much injected"
            " signal did, within their spread"
        )
    names = (one.name for point in result.points for one in point.model.systematics if one.name.endswith(LOPSIDED))
    if lopsided := [name.removesuffix(LOPSIDED) for name in dict.fromkeys(names)]:
        yield f"Where the two sides of {listing(lopsided)} are lopsided, the larger change of the signal holds for both"
    yield "For an inclusive limit, the background is smooth in the mass over up to four windows"


def limit_rows(result: LimitRecord) -> Iterator[list[str]]:
    """Yield a header, then a row for each signal. Cross-sections are in fb."""
    has_family, has_theory = (any(getattr(point, name) for point in result.points) for name in ("family", "theory"))
    seen = not result.blind
    header = ["Family"] * has_family + ["Mass"] + ["Observed"] * seen + ["Expected", "68% band", "Inclusive"]
    yield header + ["Theory"] * has_theory + ["For 3 sigma", "For 5 sigma"] + ["Local Z"] * seen + ["Cut"]
    for p in result.points:
        row = [p.family] * has_family + [f"{p.mass:.12g}"] + [digits(p.observed or 0)] * seen
        row += [digits(p.expected[2]), _span(p.expected[1], p.expected[3]), digits(p.inclusive_expected)]
        row += [digits(p.theory) if p.theory else "-"] * has_theory + [digits(p.three_sigma), digits(p.five_sigma)]
        yield row + [f"{p.local_z or 0:.1f}"] * seen + ["none" if p.cut is None else f"{p.cut:g}"]


def doubts(result: LimitRecord) -> Iterator[tuple[str, str]]:
    """Yield each flag's name, with its signal if it has one, and its text."""
    yield from result.flags.items()
    for point in result.points:
        yield from ((f"{title_of(point)}, {name}", text) for name, text in point.flags.items())


def uncertainties(result: LimitRecord) -> list[str]:
    """Explain those of hepad's own uncertainties that any fit has."""
    used = {name for point in result.points for name in point.impacts}
    return [f"{name}: {text}" for name, text in _MEANINGS.items() if name in used]


def _span(low: float, high: float) -> str:
    return " to ".join(dict.fromkeys((digits(low), digits(high))))
