"""The ways to select events for a limit, and what they share: the limits and significances that follow from a model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from hepad.fit.known_peak import Background
from hepad.fit.significance import local_significance
from hepad.limits.config import LOPSIDED
from hepad.limits.thresholds import FEW_EVENTS
from hepad.limits.yields import Piece, Spurious, as_expected, model_of, side_by_side
from hepad.searches.channels import Channel
from hepad.stats.binned import BANDS, BinnedModel, at_best_fit
from hepad.stats.toy_limits import effective_background, toy_limits


class Label(NamedTuple):
    """The events of one of a fit's categories: a channel, and the shares of its background that score higher."""

    channel: Channel
    tails: tuple[float, float]


def labels_of(channel: Channel, cuts: Sequence[float]) -> list[Label]:
    """Return the labels of the categories that some cuts make of a channel, the loosest first."""
    return [Label(channel, (low, high)) for high, low in pairwise((1.0, *cuts, 0.0))]


class Selection(ABC):
    """Events in categories and cells of mass. All cross-sections are in fb.

    `cuts` holds, for each tagged category, the share of the background that is in it or in a tighter one.
    """

    background: Background
    cuts: tuple[float, ...]
    labels: list[Label]

    @abstractmethod
    def model(self, cross_section: float) -> BinnedModel:
        """Return the model for a signal of this size, with μ in fb."""

    @abstractmethod
    def limit(self, band: int | None, *, blind: bool = False, without: str = "") -> float | None:
        """Return the observed limit, or that of an expected `band`, or None if no tested signal is excluded.

        They are asymptotic. With `blind`, the counts are taken to be as expected. `without` names an uncertainty to
        leave out.
        """

    @abstractmethod
    def needed(self, sigmas: float) -> float | None:
        """Return the cross-section whose median local significance is `sigmas`, if a tested one reaches that."""


class Fixed(Selection):
    """A selection whose efficiency does not depend on the size of the signal: all events, or a tagger's categories."""

    def __init__(self, pieces: Sequence[Piece], spurious: Spurious, name: str, *, blind: bool) -> None:
        self.background = side_by_side(pieces)
        self.cuts = tuple(cut for piece in pieces for cut in piece.cuts)
        self.labels = [label for piece in pieces for label in labels_of(piece.channel, piece.cuts)]
        self._model = changed(at_best_fit(model_of(pieces, spurious, name)), blind=blind)
        self._limits, self._needed = cache(self._limit), cache(self._find_needed)

    def model(self, cross_section: float) -> BinnedModel:
        return self._model

    def limit(self, band: int | None, *, blind: bool = False, without: str = "") -> float:
        return self._limits(band, blind, without)

    def _limit(self, band: int | None, blind: bool, without: str) -> float:
        model = changed(self._model, blind=blind, without=without)
        return model.limit() if band is None else model.expected_limit(band)

    def needed(self, sigmas: float) -> float:
        return self._needed(sigmas)

    def _find_needed(self, sigmas: float) -> float:
        # Uncertainties of the signal hardly change a significance.
        systematics = tuple(one for one in self._model.systematics if one.background is not None)
        plain = replace(self._model, systematics=systematics)
        most = self.limit(0) * sigmas / 2
        while median_significance(plain, most) < sigmas:
            most *= 2
        return float(brentq(lambda size: median_significance(plain, size) - sigmas, 0, most, rtol=1e-4))


class Quoted(NamedTuple):
    """A selection's limits, the model at the observed one, and the rise of −2 ln L that gives a 68% interval."""

    observed: float
    expected: tuple[float, ...]
    model: BinnedModel
    rise: float
    from_toys: bool


def quoted(selection: Selection, seed: int) -> Quoted | None:
    """Return the limits, from toys if the background has too few events. None means that one of them does not exist."""
    limits = list(filter(None, map(selection.limit, (None, *BANDS))))
    if len(limits) <= len(BANDS):
        return None
    observed, *expected = limits
    model = selection.model(observed)
    if effective_background(model, expected[2]) >= FEW_EVENTS:
        return Quoted(observed, tuple(expected), model, 1.0, from_toys=False)

    # Where the efficiency grows with the signal, each limit changes by the factor that toys give at one efficiency.
    toys = toy_limits(model, np.random.default_rng([seed, 5]))
    factors = np.divide(toys.expected, [model.expected_limit(band) for band in BANDS])
    return Quoted(toys.observed, tuple(np.sort(factors * expected).tolist()), model, toys.rise, from_toys=True)


def changed(model: BinnedModel, *, blind: bool, without: str = "") -> BinnedModel:
    """Return the model with counts that are as expected if `blind`, and `without` the uncertainty of that name."""
    if without:
        kept = tuple(one for one in model.systematics if one.name.removesuffix(LOPSIDED) != without)
        model = replace(model, systematics=kept)
    return as_expected(model) if blind else model


def significance_of(model: BinnedModel) -> float:
    """Return the local significance as a search has it, which is less than the asymptotic one for few events."""
    return local_significance(model.significance() ** 2, model.best_fit() * model.signal.sum())


def median_significance(model: BinnedModel, cross_section: float) -> float:
    """Return the local significance of counts that equal the background plus a signal of this size."""
    return significance_of(as_expected(model, cross_section))
