"""The counts around a peak, and the evidence for models of them: with the peak or without, and with further breaks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hepad.fit import thresholds
from hepad.fit.background import Smooth, first_model, refitted, smooth_between, stiffened
from hepad.fit.break_grid import BreakGrid
from hepad.fit.breaks import Break, Step
from hepad.fit.cells import Cells, window_ends
from hepad.fit.evidence import score_of
from hepad.fit.model import Fit, Model
from hepad.fit.neighbours import freed, neighbours_in, overlap, with_free_sizes, without_first_peak
from hepad.fit.peak import Peak, dip_between
from hepad.fit.scope import Scope
from hepad.fit.terms import Term
from hepad.fit.windows import fit_of_window

_CELLS = 96
_REACH = thresholds.REACHES[2]


class Explanation(NamedTuple):
    """A fitted model of the surroundings.

    Attributes
    ----------
    fit
        Its terms are the peak if it has it, then the neighbours, then the breaks that were added.
    score
        −2 ln of the likelihood, averaged over all parameters. Lower is better.
    added
        The number of added breaks.
    """

    fit: Fit
    score: float
    added: int

    @property
    def added_breaks(self) -> list[Break]:
        terms = self.fit.model.terms
        return [term for term in terms[len(terms) - self.added :] if isinstance(term, Break)]


def best_of(*explanations: Explanation) -> Explanation:
    return min(explanations, key=lambda explanation: explanation.score)


def _adjoin(first: Peak, second: Peak) -> bool:
    """A narrow peak that stands clear on a wide one is no part of the same structure."""
    return overlap(first, second) and (first.is_about_as_wide_as(second) or dip_between(first, second) == 0)


@dataclass(frozen=True, eq=False)
class Surroundings:
    """The counts around a peak.

    Attributes
    ----------
    scope, peak
        The spectrum, and the peak in it.
    others
        The spectrum's other peaks, and its breaks.
    is_close_up
        Whether to take the narrowest window, in which the smooth background can follow the finest bends.
    """

    scope: Scope
    peak: Peak
    others: Sequence[Term]
    is_close_up: bool = False

    @cached_property
    def ends(self) -> tuple[int, int]:
        return window_ends(self.scope.spectrum, self.peak, thresholds.REACHES[0] if self.is_close_up else _REACH)

    @cached_property
    def cells(self) -> Cells:
        return Cells.around(self.scope.spectrum, self.ends, [self.peak, *self.others], _CELLS)

    @cached_property
    def family(self) -> Smooth:
        """Unlike that of a measurement, this background may bend however steeply."""
        return replace(smooth_between(self.scope.spectrum, self.ends), steepest=np.inf)

    @cached_property
    def grid(self) -> BreakGrid:
        return BreakGrid(self.scope.spectrum, self.cells)

    @cached_property
    def neighbours(self) -> list[int]:
        """The indices of the other terms that reach into the cells."""
        return neighbours_in(self.cells, self.others)

    @cached_property
    def with_peak(self) -> Explanation:
        """The peak and its neighbours, with nothing added."""
        terms = with_free_sizes(self.cells, [self.peak, *(self.others[k] for k in self.neighbours)])
        model = fit_of_window(self.scope, first_model(self.cells, self.family, terms), self.family).model
        return self.explained(replace(model, terms=freed(self.scope, model.terms, self.peak)).fit(), added=0)

    @cached_property
    def without_peak(self) -> Explanation:
        """The neighbours alone, on a background that is as flexible as it needs to be."""
        model = self.with_peak.fit.model
        terms = without_first_peak(self.with_peak.fit)
        flexible = replace(model, constraints=self.family.first_constraints(), terms=terms)
        return self.explained(refitted(flexible), added=0)

    @cached_property
    def cluster(self) -> list[int]:
        """The indices of the other peaks that adjoin the peak, or adjoin those."""
        peaks = {k: term for k in self.neighbours if isinstance(term := self.others[k], Peak)}
        members: list[int] = []
        latest = [self.peak]
        while latest:
            adjoining = [k for k in peaks if k not in members and any(_adjoin(peaks[k], one) for one in latest)]
            members += adjoining
            latest = [peaks[k] for k in adjoining]
        return members

    def without_peaks(self, removed: Sequence[int]) -> Explanation:
        """Return the same without some other peaks too, given by their indices. Peaks in a row can imitate a step."""
        model = self.with_peak.fit.model
        terms = [term for k, term in zip(self.neighbours, model.terms[1:], strict=True) if k not in removed]
        flexible = replace(model, constraints=self.family.first_constraints(), terms=tuple(terms))
        return self.explained(refitted(flexible), added=0)

    def explained(self, fit: Fit, added: int) -> Explanation:
        """Fit again with the constraints that suit the data, and score that fit."""
        constraints, _ = self.family.constraints_from(fit)
        model = replace(fit.model, constraints=constraints)
        fit = model.fit()
        if fit.deviance > 2 * fit.degrees_of_freedom:  # it may be stuck, or may need a second round of constraints
            anew = refitted(
                replace(fit.model, constraints=np.maximum(constraints, self.family.constraints_from(fit)[0]))
            )
            fit = min(fit, anew, key=lambda one: one.deviance)
        return Explanation(fit, self._score(fit), added)

    def extended(self, start: Explanation, kinds: Sequence[Break], *, at_ends: bool = False) -> Explanation:
        """Add the best break of some kinds. With `at_ends`, it must be the spectrum's beginning or its end."""
        # A flexible background has already taken the place of a soft break. A stiff one has not.
        stiff = refitted(stiffened(start.fit.model))
        flanks = [step for step in self._steps_at_flanks if not at_ends or self.grid.is_at_an_end(step)]
        long_tailed = [replace(step, tail=1.5) for step in flanks]

        explanations = [start._replace(score=np.inf)]
        for base, steps in ((stiff, flanks), (start.fit, long_tailed)):
            starts = [*steps, *self.grid.best_breaks(base, kinds, at_ends=at_ends)]
            fits = [refitted(self.with_break(base.model, term, start.added)) for term in starts]
            fits = [fit for fit in fits if not at_ends or self.grid.is_at_an_end(fit.model.terms[-1])]
            if fits:
                explanations.append(self.explained(min(fits, key=self._score), start.added + 1))
        return best_of(*explanations)

    @cached_property
    def _steps_at_flanks(self) -> list[Step]:
        """A step up on the peak's lower flank and one down on its upper flank, as high as the counts change."""
        peak, cells = self.peak, self.cells
        densities = (cells.counts + cells.dispersion / 2) / cells.summed(cells.length)
        steps = []
        for side in (-1, 1):
            width = peak.width * (1 + side * peak.skew)
            top, foot = np.interp([peak.mass, peak.mass + 6 * side * width], cells.centres, np.log(densities))
            height = -side * max(top - foot, 0.1)
            steps.append(Step(mass=max(peak.mass + side * width, peak.mass / 2), width=width / 2, height=height))
        return steps

    def with_break(self, model: Model, term: Break, added: int) -> Model:
        """Add a break to a model. Two added ones stay apart, since two that merge are the same as a peak."""
        kept, earlier = model.terms[: len(model.terms) - added], model.terms[len(model.terms) - added :]
        kept = tuple(replace(one, free=one.free[:1]) if one.multiplies else one for one in kept)
        breaks = [one for one in (*earlier, term) if isinstance(one, Break)]
        distance = np.diff(np.sort(np.log([one.mass for one in breaks]))).min(initial=np.inf)
        widest = distance / (2 * thresholds.OVERLAP)
        return replace(model, terms=(*kept, *(self.scope.freed_break(one, widest, distance / 4) for one in breaks)))

    def _score(self, fit: Fit) -> float:
        inner_steps = [term for term in fit.model.terms if isinstance(term, Step) and not self.grid.is_at_an_end(term)]
        heights = sum(3 * np.log1p((step.height / thresholds.STEP_PRIOR) ** 2) for step in inner_steps)
        power = fit.parameters[1] / ((self.family.high - self.family.low) / 2)
        return score_of(self.scope, fit, self.family) + float(heights + (power / self.scope.spectrum.slope) ** 2)
