"""What else could explain an excess: a more flexible background, or one with steps, kinks or thresholds."""

from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

from hepad.fit import thresholds
from hepad.fit.background import refitted
from hepad.fit.break_grid import ALL_KINDS, ENDS, STEPS
from hepad.fit.breaks import Break
from hepad.fit.neighbours import overlap
from hepad.fit.surroundings import Explanation, Surroundings, best_of
from hepad.fit.terms import Term


class Contest(NamedTuple):
    """The best explanation of each kind.

    Attributes
    ----------
    smooth
        No peak, and no further break.
    broken
        No peak, but one or two further breaks.
    peak
        The peak, with any of those breaks that it still needs.
    removed
        The indices of the adjoining peaks that `broken` does without, too.
    """

    smooth: Explanation
    broken: Explanation
    peak: Explanation
    removed: list[int]


def contest_in(around: Surroundings) -> Contest:
    """Find the best explanations of the counts around a peak."""
    broken = _with_breaks(around, around.without_peak)
    removed = []
    if around.cluster and (instead := _with_breaks(around, around.without_cluster)).score < broken.score:
        broken, removed = instead, around.cluster

    with_peak = [around.with_peak]
    for count in range(1, broken.added + 1):
        for breaks in combinations(broken.added_breaks, count):
            with_peak.append(_peak_beside(around, breaks))
    return Contest(around.without_peak, broken, best_of(*with_peak), removed)


def _with_breaks(around: Surroundings, start: Explanation) -> Explanation:
    one_break = around.extended(start, ALL_KINDS)
    # The second break is a step. Two kinks would make a triangle, which no trigger or threshold does.
    return best_of(one_break, around.extended(one_break, STEPS))


def _peak_beside(around: Surroundings, breaks: tuple[Break, ...]) -> Explanation:
    model = around.with_peak.fit.model
    sized = [replace(term, free=term.free[:1]) for term in (*model.terms, *breaks)]
    first = refitted(replace(model, terms=tuple(sized))).model
    terms = [replace(term, free=start.free) for term, start in zip(first.terms, (*model.terms, *breaks), strict=True)]
    return around.explained(replace(first, terms=tuple(terms)).fit(), len(breaks))


def with_an_end(around: Surroundings) -> list[Term] | None:
    """Return the other terms with a turn-on or a threshold at an end of the spectrum, if the data ask for one."""
    first, last = around.ends
    sees_an_end = first == 0 or last == len(around.scope.spectrum.counts)
    if not sees_an_end or around.scope.dijet_sqrt_s is not None:
        return None
    starts = (around.with_peak, around.without_peak)
    best = best_of(*starts, *(around.extended(start, ENDS, at_ends=True) for start in starts))
    return [*around.others, *best.added_breaks] if best.added else None


def with_breaks_instead(around: Surroundings) -> list[Term] | None:
    """Return the other terms with breaks in place of the peak, if those fit far better and make it needless."""
    if around.scope.dijet_sqrt_s is not None:
        return None
    contest = contest_in(around)
    lead = min(around.with_peak.score, contest.smooth.score) - contest.broken.score
    if lead < thresholds.DECISIVE or contest.peak.score < contest.broken.score:
        return None
    replaced = [around.peak, *(around.others[k] for k in contest.removed)]
    breaks = [one for one in contest.broken.added_breaks if any(overlap(one, peak) for peak in replaced)]
    kept = [term for k, term in enumerate(around.others) if k not in contest.removed]
    return [*kept, *breaks] if breaks else None
