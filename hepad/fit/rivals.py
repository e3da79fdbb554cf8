"""What else could explain an excess: a more flexible background, or one with steps, kinks or thresholds."""

from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

from hepad.fit import thresholds
from hepad.fit.background import is_exhausted, refitted
from hepad.fit.break_grid import ALL_KINDS, ENDS, STEPS
from hepad.fit.breaks import Break
from hepad.fit.neighbours import overlap
from hepad.fit.peak import Peak
from hepad.fit.proposals import propose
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
        The indices of the other terms that `broken` does without, too.
    """

    smooth: Explanation
    broken: Explanation
    peak: Explanation
    removed: list[int]


def contest_in(around: Surroundings) -> Contest:
    """Find the best explanations of the counts around a peak."""
    broken = _with_breaks(around, around.without_peak)
    removed: list[int] = []
    for others in _sets_of_adjoining_peaks(around):
        instead = _with_breaks(around, around.without_peaks(others))
        if instead.score < broken.score:
            broken, removed = instead, others

    with_peak = [around.with_peak]
    for count in range(1, broken.added + 1):
        for breaks in combinations(broken.added_breaks, count):
            with_peak.append(_peak_beside(around, breaks))
    return Contest(around.without_peak, broken, best_of(*with_peak), removed)


def _sets_of_adjoining_peaks(around: Surroundings) -> list[list[int]]:
    """Return the peaks that may all be parts of the same breaks: all that adjoin, and all but the highest of them."""
    heights = {k: peak.height for k in around.cluster if isinstance(peak := around.others[k], Peak)}
    by_height = sorted(heights, key=lambda k: heights[k])
    # A break that was fitted together with these peaks suits only them, so it goes too.
    breaks = [k for k in around.neighbours if around.others[k].multiplies and overlap(around.others[k], around.peak)]
    return [members + breaks for members in (by_height, by_height[:-1]) if members]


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
    best = best_of(*(around.extended(start, ENDS, at_ends=True) for start in starts))
    # Once a spectrum has a break, a further one only mends that, and has to be clearly needed.
    has_breaks = any(around.others[k].multiplies for k in around.neighbours)
    is_needed = best.score + thresholds.FREEDOM_COST * has_breaks < best_of(*starts).score
    if is_needed and _fits(best) and _fades_out(best):
        return [*around.others, *best.added_breaks]
    return None


def _fits(explanation: Explanation) -> bool:
    """Tell whether a model fits roughly, on a truly smooth background. If not, its breaks may stand for other peaks."""
    fit = explanation.fit
    return fit.deviance < 2 * fit.degrees_of_freedom and not is_exhausted(fit)


def _fades_out(explanation: Explanation) -> bool:
    """Tell whether the counts do fall towards the end at which a break was added, and no peak fills that end."""
    fit = explanation.fit
    cells = fit.start.cells
    end = 0 if explanation.added_breaks[-1].rises else -1
    densities = fit.prediction.background / cells.summed(cells.length)
    return bool(fit.prediction.mean[end] / cells.summed(cells.length)[end] < densities.max() / 2)


def _with_another_peak(around: Surroundings, start: Explanation, terms: list[Term]) -> Explanation:
    """Add the best peak that is yet to be found beside these terms of the spectrum, if that is worth its cost."""
    model = start.fit.model
    for proposal in propose(around.scope, terms):
        if model.cells.mass[0] < proposal.peak.mass < model.cells.mass[-1]:
            extended = replace(model, terms=(*model.terms, around.scope.freed(proposal.peak)))
            return best_of(start, around.explained(refitted(extended), added=0))
    return start


def _with_two_peaks(around: Surroundings, pair: list[Peak] | None) -> Explanation:
    """Add a second peak, or split the peak. A flight of steps can imitate a row of peaks."""
    explanations = [_with_another_peak(around, around.with_peak, [around.peak, *around.others])]
    if pair:
        model = around.with_peak.fit.model
        explanations.append(around.explained(refitted(replace(model, terms=(*pair, *model.terms[1:]))), added=0))
    return best_of(*explanations)


class Replacement(NamedTuple):
    """The other terms with breaks in place of a peak, and any small peak that is left beside those breaks."""

    terms: list[Term]
    remainder: Peak | None


def with_breaks_instead(around: Surroundings, pair: list[Peak] | None) -> Replacement | None:
    """Return the breaks that take a peak's place, if they fit far better and leave little of it.

    `pair` holds the two peaks into which it could be split, if any.
    """
    fit = around.with_peak.fit
    cannot_be_beaten = fit.deviance < fit.degrees_of_freedom and not around.cluster
    if cannot_be_beaten or around.scope.dijet_sqrt_s is not None:
        return None
    contest = contest_in(around)
    best = best_of(contest.broken, contest.peak)
    lead = min(around.with_peak.score, contest.smooth.score) - best.score
    if lead < thresholds.DECISIVE * max(best.added, 1):
        return None

    removed, remainder = contest.removed, None
    if best is contest.peak:
        removed, remainder = [], best.fit.peaks[0]
        if remainder.events > thresholds.LEAST_OWN_SHARE * around.peak.events:
            return None
    replaced = [around.peak, *(around.others[k] for k in removed)]
    breaks = [one for one in best.added_breaks if any(overlap(one, peak) for peak in replaced)]
    kept = [term for k, term in enumerate(around.others) if k not in removed]
    if not breaks:
        return None

    # Either side may still lack a true peak, so each is given one more.
    complete = best if remainder else _with_another_peak(around, best, [*kept, *best.added_breaks])
    if not _fits(complete) or _with_two_peaks(around, pair).score - complete.score < thresholds.DECISIVE:
        return None
    return Replacement([*kept, *breaks], remainder)
