"""The ways to select events for a limit, and what they share: the limits and significances that follow from a model."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hepad.core.arrays import Floats
from hepad.limits.config import LOPSIDED, SIGNAL_SIZE
from hepad.stats.binned import BinnedModel
from hepad.stats.fit_inputs import TEMPLATE
from hepad.stats.systematic import Systematic

_LEAST_VARIED = 1e-3  # of the nominal yields, for a variation that lets no simulated event pass
_MOST_LOPSIDED = 0.03  # the mean of the logarithms of a systematic's two factors


class Selection(ABC):
    """Events in bins of mass, after some cut or none. All cross-sections are in fb."""

    edges: Floats
    cut: float | None = None

    @abstractmethod
    def model(self, cross_section: float) -> BinnedModel | None:
        """Return the model for a signal of this size, with μ in fb, or None if such a signal would add no excess."""

    @abstractmethod
    def limit(self, band: int | None, *, blind: bool = False, without: str = "") -> float | None:
        """Return the observed limit, or that of an expected `band`, or None if no tested signal is excluded.

        With `blind`, the counts are taken to be as expected. `without` names an uncertainty to leave out.
        """

    @abstractmethod
    def needed(self, sigmas: float) -> float | None:
        """Return the cross-section whose median local significance is `sigmas`, if a tested one reaches that."""


def changed(model: BinnedModel, *, blind: bool, without: str) -> BinnedModel:
    """Return the model with counts that are as expected if `blind`, and `without` the uncertainty of that name."""
    if not blind and not without:
        return model
    return replace(
        model,
        observed=model.background if blind else model.observed,
        systematics=tuple(one for one in model.systematics if one.name.removesuffix(LOPSIDED) != without),
        template_events=None if without == TEMPLATE else model.template_events,
    )


def median_significance(model: BinnedModel, cross_section: float) -> float:
    """Return the local significance of counts that equal the background plus a signal of this size."""
    return replace(model, observed=model.background + cross_section * model.signal).significance()


def rate(name: str, factor: float, **nominal: Floats) -> Systematic:
    """Return the systematic that divides or multiplies the `signal` or the `background` by a factor."""
    return Systematic(name, **{process: np.outer([1 / factor, factor], own) for process, own in nominal.items()})


def of_signal(yields: Floats, relative_error: float, names: Sequence[str]) -> Iterator[Systematic]:
    """Yield the named systematics from the yields by view and bin, and then that of the sample's limited size."""
    varied = np.maximum(yields[1:], _LEAST_VARIED * yields[0])
    for k, name in enumerate(names):
        yield from _balanced(name, yields[0], varied[2 * k : 2 * k + 2])
    yield rate(SIGNAL_SIZE, 1 + min(relative_error, 1), signal=yields[0])


def _balanced(name: str, nominal: Floats, varied: Floats) -> Iterator[Systematic]:
    """Yield a systematic as it is, or if its change of the total is very lopsided, as two symmetric ones.

    A shift of a jet's mass lowers the efficiency in both directions. The likelihood would then have two maxima, and
    between them a curve that each fitting program draws in its own way. The two parts add up, in quadrature, to the
    larger of the two changes.
    """
    down, up = np.log(varied.sum(axis=1) / nominal.sum())
    if abs(common := (up + down) / 2) <= _MOST_LOPSIDED:
        yield Systematic(name, signal=varied)
    else:
        yield Systematic(name, signal=varied * np.exp(-common))
        yield rate(name + LOPSIDED, np.exp(np.sqrt(max(down**2, up**2) - (up - down) ** 2 / 4)), signal=nominal)


def not_negative(yields: Floats) -> Floats:
    """Set the bins that negative weights have taken below 0 to 0, and keep each row's total."""
    kept = yields.clip(0)
    return kept * yields.sum(axis=-1, keepdims=True).clip(0) / kept.sum(axis=-1, keepdims=True).clip(1e-300)
