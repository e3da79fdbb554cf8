"""A limit in sentences and rows, for the terminal and for the report."""

from collections.abc import Iterator, Sequence
from itertools import chain

from hepad.core.errors import listing
from hepad.limits.config import LOPSIDED, SIGNAL_SIZE, TRAINING
from hepad.limits.point import LimitPoint
from hepad.limits.records import CategoryFit
from hepad.limits.result import LimitRecord, title_of
from hepad.report.candidates import digits, masses_text
from hepad.searches.channels import ALL_EVENTS, Channel

_NOTABLE = 3.0
_MEANINGS = {
    TRAINING: "the spread of the signal's efficiency between trainings",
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
    highest = max(chain(*result.curves.values()), key=lambda point: point.local_z or 0.0)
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
    yield f"The signals are as given, and the data are {settings['luminosity']:g} per fb"
    if any(point.width is not None for point in result.points):
        yield "A generic peak is a Gaussian, and its cross-section includes the acceptance and the efficiency"
    if "method" not in settings:
        yield "The background is as release 0.2 modelled it: by the template after a cut, and else by a polynomial"
    elif settings.get("fit") == "dijet":
        yield "The background follows the dijet formula"
    else:
        yield "The background is smooth in the mass, but for the other peaks and the breaks that the search finds"
    channels = {Channel(one.era, one.category) for point in result.points for one in point.categories}
    if channels != {ALL_EVENTS}:
        yield "Each era and category has a background of its own"
        if any(point.width is not None for point in result.points):
            yield "They share a generic peak as they share the background under it"
    if any(map(_has_cuts, result.points)):
        yield "Each category's share of the background is smooth in the mass"
    if any(point.cut is not None for point in result.points):
        yield (
            f"A training on data with a signal would go as the {settings['repeats']} trainings with that much injected"
            " signal did, within their spread"
        )
    if result.interpolated:
        yield "Between two simulated masses, the signal's shape and efficiency lie between those of the two samples"
    names = (one.name for point in result.points for one in point.model.systematics if one.name.endswith(LOPSIDED))
    if lopsided := [name.removesuffix(LOPSIDED) for name in dict.fromkeys(names)]:
        yield f"Where the two sides of {listing(lopsided)} are lopsided, the larger change of the signal holds for both"


def limit_rows(result: LimitRecord) -> Iterator[list[str]]:
    """Yield a header, then a row for each signal. Cross-sections are in fb. A column without any value is left out."""
    rows = [_limit_row(point) for point in result.points]
    header = [name for name in rows[0] if any(row[name] for row in rows)]
    yield header
    for row in rows:
        yield [row[name] or ("none" if name == "Cut" else "-") for name in header]


def _limit_row(point: LimitPoint) -> dict[str, str | None]:
    return {
        "Family": point.family,
        "Mass": f"{point.mass:.12g}",
        "Observed": None if point.observed is None else digits(point.observed),
        "Expected": digits(point.expected[2]),
        "68% band": _span(point.expected[1], point.expected[3]),
        "Inclusive": digits(point.inclusive_expected),
        "Theory": None if point.theory is None else digits(point.theory),
        "For 3 sigma": digits(point.three_sigma),
        "For 5 sigma": digits(point.five_sigma),
        "Best fit": None if point.best_fit is None else digits(point.best_fit),
        "Local Z": None if point.local_z is None else f"{point.local_z:.1f}",
        "Cut": None if point.cut is None else f"{point.cut:g}",
    }


def quantity(points: Sequence[LimitPoint]) -> str:
    """Return what an axis calls the cross-sections of these points."""
    are_generic = {point.width is not None for point in points}
    return "σ × B" + (" (× A)" if len(are_generic) > 1 else " × A" if are_generic.pop() else "") + " [fb]"


def category_name(category: CategoryFit) -> str:
    """Name a category by its channel, and by the share of the background that scores higher."""
    channel, scores = Channel(category.era, category.category), _scores_name(category)
    return scores if channel == ALL_EVENTS else f"{channel}: {scores.lower()}"


def _has_cuts(point: LimitPoint) -> bool:
    return any(category.tails != (0, 1) for category in point.categories)


def _scores_name(category: CategoryFit) -> str:
    low, high = (f"{100 * share:g}%" for share in category.tails)
    if category.tails[1] == 1:
        return "All events" if category.tails[0] == 0 else f"All but the top {low} of scores"
    return f"The top {high} of scores" if category.tails[0] == 0 else f"The top {low} to {high} of scores"


def fit_sentences(point: LimitPoint) -> Iterator[str]:
    """Yield what there is to say of one signal's fit."""
    if point.best_fit is not None and point.best_fit_interval is not None:
        yield f"The best fit is {digits(point.best_fit)} fb, with a 68% interval of {_span(*point.best_fit_interval)}"
    if point.background_family:
        goodness = "" if point.fit_p is None else f", and the best fit has a p-value of {point.fit_p:.2g}"
        low, high = point.edges[[0, -1]]
        yield f"The background is {point.background_family} from {low:.4g} to {high:.4g}{goodness}"
    if point.acceptance is not None:
        yield f"The window {point.window} holds {point.acceptance:.1%} of the generated signal"
    if not _has_cuts(point):
        yield "The limit is from the spectrum alone"
    else:
        gain = point.inclusive_expected / point.expected[2]
        yield f"The features lower the expected limit by a factor {digits(gain, 2)}"
    if point.non_closure:
        yield f"The other windows correct the background by {point.non_closure:+.1%}"
    if point.from_toys:
        yield "The background has too few events for the asymptotic formulas, so the limits come from toys"

    kind = "median" if point.observed is None else "observed"
    exported = point.fixed_efficiency["observed"] or point.fixed_efficiency["expected"][2]
    gap = exported / (point.observed or point.expected[2]) - 1
    yield f"The exports' asymptotic {kind} limit is {digits(exported)} fb, a gap of {gap:+z.1%}"


def category_rows(point: LimitPoint) -> Iterator[list[str]]:
    """Yield a header, then the events of each category in the window."""
    size = point.observed or point.expected[2]
    is_seen, is_tested = point.observed is not None, point.fit_p is not None
    yield ["In the window", *["Data"] * is_seen, "Background", "Signal at the limit", *["Fit's p-value"] * is_tested]
    for category in reversed(point.categories):
        bins = point.window.contains((category.low + category.high) / 2)
        row = [category_name(category)]
        if category.observed is not None:
            row.append(f"{category.observed[bins].sum():,.0f}")
        row += [f"{category.background[bins].sum():,.1f}", f"{size * category.signal[bins].sum():,.1f}"]
        yield row if category.fit_p is None else [*row, f"{category.fit_p:.2g}"]


def efficiency_rows(point: LimitPoint, luminosity: float) -> Iterator[list[str]]:
    """Yield a header, then the share of the generated signal after each cut and in each category."""
    yield ["Step", "Share of the generated signal"]
    for step, share in point.cutflow.items():
        yield [step, f"{share:.1%}"]
    for category in point.categories:
        name = category_name(category)
        name = name if category.era or category.category else name.lower()
        yield [f"In the fit: {name}", f"{category.signal.sum() / luminosity:.1%}"]


def recovery_rows(point: LimitPoint) -> Iterator[list[str]]:
    """Yield a header, then what the fit finds for each injected cross-section."""
    yield ["Injected in fb", "Mean of the fits", "Its error", "Spread of the fits", "Toys"]
    for one in point.recoveries:
        error = one.spread / one.toys**0.5
        yield [digits(one.injected), digits(one.fitted), digits(error, 2), digits(one.spread, 2), str(one.toys)]


def doubts(result: LimitRecord) -> Iterator[tuple[str, str]]:
    """Yield each flag's name, with its signal if it has one, and its text."""
    yield from result.flags.items()
    for point in chain(*result.curves.values()):
        yield from ((f"{title_of(point)}, {name}", text) for name, text in point.flags.items())


def uncertainties(result: LimitRecord) -> list[str]:
    """Explain those of hepad's own uncertainties that any fit has."""
    used = {name for point in result.points for name in point.impacts}
    return [f"{name}: {text}" for name, text in _MEANINGS.items() if name in used]


def _span(low: float, high: float) -> str:
    return " to ".join(dict.fromkeys((digits(low), digits(high))))
