"""A signal's events in the cells of a fit, and the binned model that joins them to the background."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from hepad.core.arrays import Floats
from hepad.core.errors import HepadError
from hepad.fit.known_peak import Background
from hepad.limits.config import LOPSIDED, SIGNAL_SIZE
from hepad.searches.channels import Channel
from hepad.stats.binned import BinnedModel
from hepad.stats.curves import BackgroundCurves
from hepad.stats.systematic import Systematic

_LEAST_VARIED = 1e-3  # of the nominal yields, for a variation that lets no simulated event pass
_MOST_LOPSIDED = 0.03  # the mean of the logarithms of a systematic's two factors
_LARGEST_SPURIOUS_DIP = 0.9  # of a bin's background

Spurious = Mapping[str, Mapping[str | None, float]]
"""The size of each spurious signal in each era."""


class Yields(NamedTuple):
    """The events that 1 fb of a signal gives.

    Attributes
    ----------
    values
        By selection, view and cell. The first selection is all events, and the others are the tagged categories. The
        first view is the nominal one, and then each systematic has two, down and up.
    variances
        By selection and cell, those of the nominal view that come from the limited size of the sample.
    names
        Those of the systematics.
    """

    values: Floats
    variances: Floats
    names: Sequence[str]


def view_numbers(own: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Return which views of a sample with its `own` systematics stand for the nominal one and the `wanted` ones.

    A systematic that the sample lacks does not move it.
    """
    numbers = [0]
    for name in wanted:
        down = 1 + 2 * own.index(name) if name in own else None
        numbers += [0, 0] if down is None else [down, down + 1]
    return numbers


class Piece(NamedTuple):
    """One channel in a fit. `cuts` has the share of its background that passes each cut on the score."""

    channel: Channel
    background: Background
    yields: Yields
    cuts: tuple[float, ...] = ()


def model_of(pieces: Sequence[Piece], spurious: Spurious, name: str) -> BinnedModel:
    """Return the model of the signal of this name, with μ in fb. Weighted counts are scaled to Poisson ones."""
    background = side_by_side(pieces)
    signal = np.hstack([in_bins(one.background, one.yields.values) for one in pieces]) / background.dispersion
    if not signal[0].any():
        raise HepadError(f"{name}: none of it lies in the masses that are fitted; check the masks and the range")
    expected = background.expected / background.dispersion
    systematics = list(_of_views(signal, pieces[0].yields.names))
    variances = np.concatenate([in_bins(one.background, one.yields.variances[:, None])[0] for one in pieces])
    if variances.any():
        # An error counts as much as its bin does in the fit.
        weights = signal[0] / (expected + 1)
        error = np.sqrt(weights**2 @ (variances / background.dispersion**2)) / (weights @ signal[0])
        systematics.append(_rate(SIGNAL_SIZE, 1 + min(error, 1), signal[0]))

    observed = background.counts / background.dispersion
    model = BinnedModel(observed, signal[0], expected, np.zeros(len(expected)), curves=background.curves)
    bins = [len(one.background.counts) for one in pieces]
    for title, by_era in spurious.items():
        shares = [by_era.get(one.channel.era, 0.0) for one in pieces]
        if any(shares):
            systematics.append(_spurious(model, title, np.repeat(shares, bins)))
    return replace(model, systematics=tuple(systematics))


def side_by_side(pieces: Sequence[Piece]) -> Background:
    """Return the channels' backgrounds as one, each with its own curves. Their categories are numbered through."""
    parts = [piece.background for piece in pieces]
    if len(parts) == 1:
        return parts[0]
    firsts = np.cumsum([0, *(part.category.max() + 1 for part in parts)])
    curves = BackgroundCurves(
        shapes=block_diag(*(part.curves.shapes for part in parts)),
        widths=np.concatenate([part.curves.widths for part in parts]),
        centres=np.concatenate([part.curves.centres for part in parts]),
    )
    per_cell = ("cell", "low", "high", "counts", "dispersion", "expected")
    return Background(
        category=np.concatenate([first + part.category for first, part in zip(firsts, parts, strict=False)]),
        curves=curves,
        names=[f"{name} in {piece.channel}" for piece in pieces for name in piece.background.names],
        **{name: np.concatenate([getattr(part, name) for part in parts]) for name in per_cell},
    )


def in_bins(background: Background, values: Floats) -> Floats:
    """Turn values by selection, view and cell into values by view and bin. Category 0 holds what no other one does."""
    binned = values[background.category, :, background.cell]
    is_tagged = background.category > 0
    np.subtract.at(binned, background.cell[is_tagged], binned[is_tagged])
    for category in np.unique(background.category):
        binned[background.category == category] = _not_negative(binned[background.category == category])
    return binned.T


def _not_negative(yields: Floats) -> Floats:
    """Set the bins that negative weights have taken below 0 to 0, and keep each column's total."""
    kept = yields.clip(0)
    return kept * yields.sum(axis=0).clip(0) / kept.sum(axis=0).clip(1e-300)


def _of_views(signal: Floats, names: Sequence[str]) -> Iterator[Systematic]:
    varied = np.maximum(signal[1:], _LEAST_VARIED * signal[0])
    for k, name in enumerate(names):
        yield from _balanced(name, signal[0], varied[2 * k : 2 * k + 2])


def _balanced(name: str, nominal: Floats, varied: Floats) -> Iterator[Systematic]:
    """Yield a systematic as it is, or if its change of the total is very lopsided, as two symmetric ones.

    A shift of a jet's mass can lower the yield in both directions. The likelihood would then have two maxima, and
    between them a curve that each fitting program draws in its own way. The two parts add up, in quadrature, to the
    larger of the two changes.
    """
    down, up = np.log(varied.sum(axis=1) / nominal.sum())
    if abs(common := (up + down) / 2) <= _MOST_LOPSIDED:
        yield Systematic(name, signal=varied)
    else:
        yield Systematic(name, signal=varied * np.exp(-common))
        yield _rate(name + LOPSIDED, np.exp(np.sqrt(max(down**2, up**2) - (up - down) ** 2 / 4)), nominal)


def _rate(name: str, factor: float, signal: Floats) -> Systematic:
    """Return the systematic that divides or multiplies the signal by a factor."""
    return Systematic(name, signal=np.outer([1 / factor, factor], signal))


def _spurious(model: BinnedModel, name: str, share: Floats) -> Systematic:
    """Return the systematic that adds a peak or a dip of the signal's shape, of a share of its statistical error."""
    _, error = as_expected(replace(model, signal=model.signal * (share > 0))).interval()
    peak = share * error * model.signal
    dip = np.minimum(peak, _LARGEST_SPURIOUS_DIP * model.background)
    return Systematic(name, background=np.array([model.background - dip, model.background + peak]))


def as_expected(model: BinnedModel, strength: float = 0.0) -> BinnedModel:
    """Return the model with all measurements as its background and a signal of this strength expect them."""
    curves = model.curves and replace(model.curves, centres=np.zeros(len(model.curves.centres)))
    return replace(model, observed=model.background + strength * model.signal, curves=curves)
