"""The significance improvement characteristic, SIC = ε_S / √ε_B, and the ROC curve."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hepad.core.arrays import Floats, Mask
from hepad.core.errors import HepadError, HepadWarning
from hepad.core.masks import visible_rows, with_nan
from hepad.core.provenance import plain
from hepad.stats.effective import dominance

MAX_BACKGROUND_ERROR = 0.2
_JSON_POINTS = 1000


@dataclass(frozen=True, eq=False, repr=False)
class SICCurve:
    """How much cuts on a score improve the significance S/√B. `sic_curve` returns one.

    It has one point for each cut `score >= threshold`, from the tightest to the loosest. Only cuts with a relative
    statistical error on the background below 20% are kept: without weights, those that leave more than 25 events.

    Attributes
    ----------
    thresholds : numpy.ndarray
        The cuts, in descending order.
    signal_efficiency, background_efficiency : numpy.ndarray
        The parts ε_S of the signal and ε_B of the background that pass each cut.
    auc : float
        The area under the whole ROC curve, which is ε_S against ε_B. It is 0.5 for random scores and 1 for perfect
        ones.
    """

    thresholds: Floats
    signal_efficiency: Floats
    background_efficiency: Floats
    auc: float

    def __repr__(self) -> str:
        return f"SICCurve(max_sic={self.max_sic:.4g}, auc={self.auc:.4g}, points={len(self.thresholds)})"

    @property
    def sic(self) -> Floats:
        """The significance improvement ε_S / √ε_B of each cut."""
        return self.signal_efficiency / np.sqrt(self.background_efficiency)

    @property
    def max_sic(self) -> float:
        """The largest significance improvement of any cut. It is NaN if there is too little background for any."""
        return float(self.sic.max()) if len(self.thresholds) else np.nan

    def at(self, *, background_efficiency: ArrayLike | None = None, signal_efficiency: ArrayLike | None = None) -> Any:
        """Interpolate the SIC at the cut where one of the efficiencies first reaches a value.

        Parameters
        ----------
        background_efficiency, signal_efficiency : float or array-like
            The values. Give exactly one of the two.

        Returns
        -------
        float or numpy.ndarray
            The SIC at each value, or NaN where the curve does not reach it.
        """
        if (background_efficiency is None) == (signal_efficiency is None):
            raise HepadError("give either background_efficiency or signal_efficiency")
        if signal_efficiency is None:
            background = np.asarray(with_nan(background_efficiency), float)
            signal = _where_reached(background, self.background_efficiency, self.signal_efficiency)
        else:
            signal = np.asarray(with_nan(signal_efficiency), float)
            background = _where_reached(signal, self.signal_efficiency, self.background_efficiency)
        with np.errstate(invalid="ignore"):
            sic = signal / np.sqrt(background)
        return sic if sic.ndim else float(sic)

    def to_json(self) -> dict[str, Any]:
        """Return a dict of `max_sic`, `auc`, the `best_cut`, and the curve's `points`, thinned to about 1000."""
        columns = {
            "threshold": self.thresholds,
            "signal_efficiency": self.signal_efficiency,
            "background_efficiency": self.background_efficiency,
            "sic": self.sic,
        }
        best = {name: values[self.sic.argmax()] for name, values in columns.items()} if len(self.thresholds) else None
        points = {name: values[self._landmarks()] for name, values in columns.items()}
        return plain({"max_sic": self.max_sic, "auc": self.auc, "best_cut": best, "points": points})

    def _landmarks(self) -> Any:
        """Return the indices of points that are evenly spread in ε_S and in log ε_B, with both ends and the maximum."""
        if len(self.thresholds) <= _JSON_POINTS:
            return slice(None)
        logs = np.log(self.background_efficiency)
        path = np.r_[0, (np.abs(np.diff(self.signal_efficiency)) + np.abs(np.diff(logs)) / 10).cumsum()]
        even = np.searchsorted(path, np.linspace(0, path[-1], _JSON_POINTS, endpoint=False))
        return np.unique(np.r_[even, self.sic.argmax(), len(path) - 1])


def sic_curve(
    signal_scores: ArrayLike,
    background_scores: ArrayLike,
    *,
    signal_weights: ArrayLike | None = None,
    background_weights: ArrayLike | None = None,
) -> SICCurve:
    """Compute the significance improvement characteristic (SIC), ε_S / √ε_B, of every cut on a score.

    ε_S and ε_B are the parts of the signal and of the background that pass the cut.

    Parameters
    ----------
    signal_scores, background_scores : array-like
        The scores of the two classes. A higher score must mean more like the signal.
    signal_weights, background_weights : array-like, optional
        The weight of each row, 1 by default. Negative weights keep their sign. It warns if few rows carry most of a
        class's weight.

    Returns
    -------
    SICCurve
        The curve, with its `max_sic` and `auc`.

    Examples
    --------
    A cut that keeps all of the signal and a hundredth of the background improves S/√B tenfold:

    >>> import hepad, numpy as np
    >>> curve = hepad.sic_curve(np.full(50, 9900), np.arange(10_000))
    >>> round(curve.max_sic, 6), round(curve.at(background_efficiency=0.25), 6)
    (10.0, 2.0)
    """
    signal_scores, signal_weights = visible_rows("the signal", signal_scores, signal_weights)
    background_scores, background_weights = visible_rows("the background", background_scores, background_weights)
    curve = unchecked_curve(signal_scores, background_scores, signal_weights, background_weights)
    for doubt in weight_doubts(signal_weights, background_weights):
        warnings.warn(doubt, HepadWarning, stacklevel=2)
    return curve


def weight_doubts(signal_weights: ArrayLike | None, background_weights: ArrayLike | None) -> list[str]:
    """Return a message for each class whose total, by which its efficiency is divided, rests on few heavy rows."""
    classes = {"the signal": signal_weights, "the background": background_weights}
    found = (dominance(np.asarray(weights, float), name) for name, weights in classes.items() if weights is not None)
    return [f"{cause}, so the SIC rests on few rows; check the largest weights" for cause in found if cause]


def unchecked_curve(
    signal_scores: ArrayLike,
    background_scores: ArrayLike,
    signal_weights: ArrayLike | None,
    background_weights: ArrayLike | None,
) -> SICCurve:
    """Return what `sic_curve` does without its warnings, for a caller that gives `weight_doubts` with a file's name."""
    signal, background = (
        _sample("signal", signal_scores, signal_weights),
        _sample("background", background_scores, background_weights),
    )
    thresholds = np.unique(np.r_[signal[0], background[0]])[::-1]
    s, _ = yields_above(*signal, thresholds)
    b, b_variance = yields_above(*background, thresholds)
    signal_efficiency, background_efficiency = s / s[-1], b / b[-1]
    auc = float(np.trapezoid(np.r_[0, signal_efficiency], np.r_[0, background_efficiency]))
    # The margin keeps exactly 25 events of equal weight out, however their sums are rounded.
    precise: Mask = np.sqrt(b_variance) < MAX_BACKGROUND_ERROR * (1 - 1e-9) * b
    return SICCurve(thresholds[precise], signal_efficiency[precise], background_efficiency[precise], auc)


def _sample(name: str, scores: ArrayLike, weights: ArrayLike | None) -> tuple[Floats, Floats]:
    """Check one class's scores and weights. Return those of the rows that weigh anything, with weights of at most 1."""
    values = np.asarray(scores, float)
    factors = np.ones(values.shape) if weights is None else np.asarray(weights, float)
    if values.ndim != 1 or factors.shape != values.shape:
        raise HepadError(
            f"the {name} needs a flat list of scores and one weight for each, not {values.shape} and {factors.shape}"
        )
    if np.isnan(values).any() or not np.isfinite(factors).all():
        raise HepadError(f"the {name} has a score or a weight that is NaN; drop those rows first")
    if not factors.sum() > 0:
        raise HepadError(f"the {name} has no rows, or weights that sum to 0 or less; a SIC curve needs both classes")
    return values[factors != 0], factors[factors != 0] / np.abs(factors).max()


def yields_above(scores: Floats, weights: Floats, thresholds: Floats) -> tuple[Floats, Floats]:
    """Return the sum of the weights, and the sum of their squares, of the rows at or above each threshold."""
    order = np.argsort(-scores, kind="stable")
    passing = np.searchsorted(-scores[order], -thresholds, side="right")
    return np.r_[0, weights[order].cumsum()][passing], np.r_[0, np.square(weights[order]).cumsum()][passing]


def _where_reached(targets: Floats, x: Floats, y: Floats) -> Floats:
    """Interpolate y at the place where x first reaches each target. With negative weights x need not ascend."""
    if not len(x):
        return np.full(targets.shape, np.nan)
    after = np.searchsorted(np.maximum.accumulate(x), targets).clip(0, len(x) - 1)
    before = (after - 1).clip(0)
    span = x[after] - x[before]
    values = y[after] - (y[after] - y[before]) * (x[after] - targets) / np.where(span > 0, span, np.inf)
    return np.where((targets >= x[0]) & (targets <= x.max()), values, np.nan)
