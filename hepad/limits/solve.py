"""From a signal's selection to its point: the limits, the best fit, and all that describes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from hepad.core import provenance
from hepad.core.provenance import Record
from hepad.core.regions import Window
from hepad.fit.known_peak import KnownPeak
from hepad.limits.config import LOPSIDED
from hepad.limits.cuts import AfterCut
from hepad.limits.diagnostics import Diagnostics, recoveries
from hepad.limits.exports import exported
from hepad.limits.folds import Folds
from hepad.limits.generic import GenericSignal
from hepad.limits.interpolation import Between
from hepad.limits.point import LimitPoint
from hepad.limits.records import InterpolatedLimit
from hepad.limits.selections import Fixed, Quoted, Selection, quoted, significance_of
from hepad.limits.signals import Signal
from hepad.limits.thresholds import DISCOVERY, EVIDENCE, POOR_FIT
from hepad.limits.yields import Spurious
from hepad.searches.channels import Channel, with_flags
from hepad.stats.binned import BANDS, BinnedModel

_TAG_LENGTH = 8


class Options(NamedTuple):
    """What all points share. `spurious` has the size of each spurious signal, and `digest` names the data."""

    method: str
    blind: bool
    seed: int
    spurious: Spurious
    digest: str


@dataclass(frozen=True)
class Problem:
    """All that was measured for one signal.

    Attributes
    ----------
    fits, inclusive
        The fit of each channel's events around it, and the selection of all events.
    selections
        Those that use the features, the best first. The first that has limits gives them, or else the inclusive one.
    tried
        Further selections, which may be the best for a discovery.
    flags, folds
        The doubts so far, and the classifiers.
    """

    fits: Mapping[Channel, KnownPeak]
    inclusive: Fixed
    selections: Sequence[Selection] = ()
    tried: Sequence[Selection] = ()
    flags: dict[str, str] = field(default_factory=dict)
    folds: Folds | None = None


class Solution(NamedTuple):
    """The chosen selection with its limits, the inclusive limits, and the doubts of the fit."""

    selection: Selection
    limits: Quoted
    inclusive: Quoted
    diagnostics: Diagnostics
    flags: dict[str, str]


def solution_of(problem: Problem, options: Options) -> Solution:
    """Choose the selection, and find its limits."""
    inclusive = quoted(problem.inclusive, options.seed)
    assert inclusive is not None  # a fixed efficiency excludes any signal that is large enough
    chosen: Selection = problem.inclusive
    limits, flags = inclusive, dict(problem.flags)
    for candidate in problem.selections:
        if found := quoted(candidate, options.seed):
            chosen, limits = candidate, found
            break
    if problem.selections and chosen is not problem.selections[0]:
        cause = "the best cut excludes no injected signal, as under a large excess"
        flags["other_cut"] = f"{cause}, so the limit is that of {'another cut' if chosen.cuts else 'the spectrum'}"

    diagnostics = Diagnostics(chosen, limits.model)
    for channel, known in problem.fits.items():
        flags = with_flags(flags, _doubts_of(known), channel)
    if chosen.cuts and not options.blind and diagnostics.fit_p < POOR_FIT:
        cause = f"the categories do not fit (p = {diagnostics.fit_p:.1g})"
        flags["poor_fit"] = f"{cause}; look at their pulls for another peak, or for a feature that tells the mass"
    return Solution(chosen, limits, inclusive, diagnostics, flags)


def _doubts_of(known: KnownPeak) -> dict[str, str]:
    around = f"the spectrum around {known.peak.mass:.4g}"
    if not known.fit.has_converged:
        return {"poor_inclusive_fit": f"the fit of {around} does not converge, so do not quote its limit"}
    if known.fit.p_value < POOR_FIT:
        cause = f"no background fits {around} (p = {known.fit.p_value:.1g})"
        return {"poor_inclusive_fit": f"{cause}, so its variances are enlarged by {known.misfit:.3g}; look at the fit"}
    return {}


def headline(solution: Solution, *, blind: bool) -> dict[str, Any]:
    """Return the fields that a simulated and an interpolated mass both have."""
    limits = solution.limits
    fields = {"expected": limits.expected, "inclusive_expected": solution.inclusive.expected[2]}
    if blind:
        return fields | dict.fromkeys(("observed", "local_z", "best_fit", "best_fit_interval"))
    return fields | {
        "observed": limits.observed,
        "local_z": significance_of(limits.model),
        "best_fit": limits.model.best_fit(),
        "best_fit_interval": limits.model.interval(limits.rise),
    }


def interpolated_limit(between: Between, problem: Problem, options: Options) -> InterpolatedLimit:
    """Return the limits at a mass between two samples."""
    solution = solution_of(problem, options)
    return InterpolatedLimit(
        mass=between.mass,
        family=between.near.config.family,
        theory=between.theory,
        flags=solution.flags,
        **headline(solution, blind=options.blind),
    )


def point_of(signal: Signal | GenericSignal, window: Window, problem: Problem, options: Options) -> LimitPoint:
    """Return a signal's limits, with all that describes them."""
    solution, blind = solution_of(problem, options), options.blind
    selection, limits, model = solution.selection, solution.limits, solution.limits.model
    selections = [problem.inclusive, *problem.selections, *problem.tried]
    tag = provenance.digest([options.digest, signal.config.name])[:_TAG_LENGTH]
    whole = problem.inclusive.background
    return LimitPoint(
        mass=signal.config.mass,
        width=signal.config.width,
        family=signal.config.family,
        name=signal.config.name,
        theory=signal.config.theory,
        **headline(solution, blind=blind),
        from_toys=limits.from_toys,
        inclusive_observed=None if blind else solution.inclusive.observed,
        three_sigma=min(filter(None, (one.needed(EVIDENCE) for one in selections))),
        five_sigma=min(filter(None, (one.needed(DISCOVERY) for one in selections))),
        inclusive_five_sigma=problem.inclusive.needed(DISCOVERY),
        window=window,
        **_of_sample(signal, window),
        **_of_injections(selection, options.method),
        impacts=_impacts(selection, model),
        nuisances={} if blind else solution.diagnostics.nuisances(),
        recoveries=recoveries(model, limits.expected[2], options.seed),
        flags=(signal.flags(window) if isinstance(signal, Signal) else {}) | solution.flags,
        edges=np.union1d(whole.low, whole.high),
        background_family=" or ".join(dict.fromkeys(known.family for known in problem.fits.values())),
        categories=solution.diagnostics.categories(blind=blind),
        fit_p=None if blind else solution.diagnostics.fit_p,
        model=model,
        fitted_background=model.fitted_background(),
        fixed_efficiency=_asymptotic_limits(exported(model, tag), blind=blind),
        tag=tag,
        folds=problem.folds,
    )


def _of_sample(signal: Signal | GenericSignal, window: Window) -> dict[str, Any]:
    if isinstance(signal, GenericSignal):
        return {"generated": None, "acceptance": None}
    generated = signal.total.sum_weights
    acceptance, error = signal.acceptance(window)
    cutflow = {step: count.sum_weights / generated for step, count in signal.cutflow.steps.items()}
    return {"generated": generated, "acceptance": acceptance, "acceptance_error": error, "cutflow": cutflow}


def _of_injections(selection: Selection, method: str) -> dict[str, Any]:
    if isinstance(selection, AfterCut):
        fields = {"cut": selection.cuts[0], "injected": selection.tested, "efficiencies": selection.efficiency.net}
        return fields | {"non_closure": 0.0}
    if method == "injection":
        return {"cut": None, "injected": np.empty(0), "efficiencies": np.empty((0, 0)), "non_closure": 0.0}
    return dict.fromkeys(("cut", "injected", "efficiencies", "non_closure"))


def _impacts(selection: Selection, model: BinnedModel) -> dict[str, float]:
    median = selection.limit(0)
    assert median is not None
    names = [one.name for one in model.systematics if not one.name.endswith(LOPSIDED)]
    impacts = {name: round(1 - (selection.limit(0, without=name) or median) / median, 4) + 0.0 for name in names}
    return dict(sorted(impacts.items(), key=lambda item: -item[1]))


def _asymptotic_limits(model: BinnedModel, *, blind: bool) -> Record:
    return {"observed": None if blind else model.limit(), "expected": list(map(model.expected_limit, BANDS))}
