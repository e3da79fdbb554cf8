"""Choose the selection for one signal, and find its limits."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hepad.core.provenance import Record
from hepad.core.regions import Window
from hepad.limits.config import LOPSIDED
from hepad.limits.cuts import AfterCut
from hepad.limits.folds import Folds
from hepad.limits.inclusive import Inclusive
from hepad.limits.ladder import DISCOVERY, EVIDENCE, Ladder
from hepad.limits.point import LimitPoint
from hepad.limits.selections import Selection
from hepad.limits.signals import Signal
from hepad.stats.binned import BANDS, BinnedModel
from hepad.stats.fit_inputs import TEMPLATE


class Problem(NamedTuple):
    """All that was measured for one signal. It has no ladder and no folds if nothing could be trained."""

    signal: Signal
    window: Window
    inclusive: Inclusive
    ladder: Ladder | None
    flags: dict[str, str]
    folds: Folds | None


def chosen(problem: Problem) -> tuple[Selection, list[float], dict[str, str]]:
    """Take the cut with the best expected limit, or the spectrum alone if that is better.

    Returns
    -------
    That selection, its observed limit followed by the expected ones, and the flags of the choice.
    """
    signal, _, inclusive, ladder, *_ = problem
    if ladder is None:
        return *next(_with_limits([inclusive])), {}
    to_beat, flags = inclusive.limit(0, blind=True), {}
    better = [cut for cut, limit in zip(ladder.cuts, ladder.blind_limits, strict=True) if limit and limit < to_beat]
    selection, limits = next(_with_limits([*better, inclusive]))
    if not better:
        flags["features_not_used"] = "no cut gives a better expected limit than the spectrum alone"
    elif selection is not better[0]:
        cause = "the best cut excludes no injected signal, as when a large excess fills the sidebands too"
        flags["other_cut"] = f"{cause}, so the limit is that of {'another cut' if selection.cut else 'the spectrum'}"
    if ladder.is_exhausted:
        cause = f"{signal.name} has too few events to inject more than {ladder.cuts[0].tested[-1]:.3g} fb"
        flags["small_signal_sample"] = f"{cause}, so any answer above that is the spectrum's; give more signal"
    return selection, limits, flags


def solved(problem: Problem, *, blind: bool) -> LimitPoint:
    """Return a signal's limits, with all that describes them."""
    signal, window, inclusive, ladder, flags, folds = problem
    selection, (observed, *expected), of_choice = chosen(problem)
    flags, cuts = flags | signal.flags(window) | inclusive.flags | of_choice, ladder.cuts if ladder else []
    model = selection.model(observed)
    assert model is not None  # it has a limit
    after_cut = selection if isinstance(selection, AfterCut) else None
    flags |= after_cut.flags if after_cut else {}
    acceptance, acceptance_error = signal.acceptance(window)
    five_sigma = inclusive.needed(DISCOVERY)
    return LimitPoint(
        mass=signal.config.mass,
        family=signal.config.family,
        name=signal.config.name,
        theory=signal.config.theory,
        observed=None if blind else observed,
        expected=tuple(expected),
        inclusive_observed=None if blind else inclusive.limit(None),
        inclusive_expected=inclusive.limit(0),
        three_sigma=min([inclusive.needed(EVIDENCE), *filter(None, (cut.needed(EVIDENCE) for cut in cuts))]),
        five_sigma=min([five_sigma, *filter(None, (cut.needed(DISCOVERY) for cut in cuts))]),
        inclusive_five_sigma=five_sigma,
        local_z=None if blind else model.significance(),
        window=window,
        cut=selection.cut,
        generated=signal.total.sum_weights,
        acceptance=acceptance,
        acceptance_error=acceptance_error,
        injected=after_cut.tested if after_cut else np.empty(0),
        efficiencies=after_cut.efficiency.net if after_cut else np.empty((0, 0)),
        non_closure=after_cut.non_closure if after_cut else 0.0,
        impacts=_impacts(selection, model, expected[2]),
        flags=flags,
        edges=selection.edges,
        model=model,
        fitted_background=model.fitted_background(),
        fixed_efficiency=_fixed(model, None if after_cut else expected, None if blind else observed),
        folds=folds,
    )


def _with_limits(selections: list[Selection]) -> Iterator[tuple[Selection, list[float]]]:
    """Yield each selection that has an observed limit and all expected ones, with those."""
    for selection in selections:
        if len(limits := list(filter(None, map(selection.limit, (None, *BANDS))))) > len(BANDS):
            yield selection, limits


def _impacts(selection: Selection, model: BinnedModel, median: float) -> dict[str, float]:
    names = [one.name for one in model.systematics if not one.name.endswith(LOPSIDED)]
    names += [TEMPLATE] * (model.template_events is not None)
    impacts = {name: round(1 - (selection.limit(0, without=name) or median) / median, 4) + 0.0 for name in names}
    return dict(sorted(impacts.items(), key=lambda item: -item[1]))


def _fixed(model: BinnedModel, expected: list[float] | None, observed: float | None) -> Record:
    return {"observed": observed, "expected": expected or list(map(model.expected_limit, BANDS))}
