"""The expected significance of a counting experiment, and the cut that makes it largest."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import scipy  # which loads the slow scipy.optimize only when that is used
from numpy.typing import ArrayLike

from hepad.core.arrays import Floats, Mask
from hepad.core.errors import HepadError
from hepad.core.masks import as_masked
from hepad.core.provenance import plain
from hepad.stats.likelihood import deviance
from hepad.stats.sic import MAX_BACKGROUND_ERROR, yields_above

MIN_SIGNAL = 5.0
MIN_BACKGROUND = 0.5
_JSON_POINTS = 400


def asimov_significance(s: ArrayLike, b: ArrayLike, *, systematic: ArrayLike = 0.0) -> Any:
    """Compute the median significance of a signal in a counting experiment.

    With n = s + b and σ = systematic·b, it is as in SVM-HINT (arXiv:1601.02809)::

        Z² = 2[n·ln(n(b + σ²)/(b² + nσ²)) − (b²/σ²)·ln(1 + σ²s/(b(b + σ²)))]

    Parameters
    ----------
    s
        The number of signal events. A negative one, down to -b, is a deficit.
    b
        The number of background events, which must be above 0.
    systematic
        The relative error of b, such as 0.1 for 10%.

    Returns
    -------
    Z in standard deviations: 0 at s = 0, and negative for a deficit. Arrays are broadcast, and give an array.
    It is masked where one of them is.

    Notes
    -----
    Z² is computed as a sum of two terms that cannot cancel, so it keeps nine digits for any s and b, down to no
    systematic and n = 0.

    Examples
    --------
    >>> import hepad
    >>> round(hepad.asimov_significance(50, 100, systematic=0.1), 3)
    3.173
    """
    given = [as_masked(value) for value in (s, b, systematic)]
    if any(map(np.ma.is_masked, given)):
        hidden = np.any(np.broadcast_arrays(*map(np.ma.getmaskarray, given)), axis=0)
        s, b, systematic = (np.where(hidden, 1, value) for value in given)
        return np.ma.array(np.where(hidden, np.nan, asimov_significance(s, b, systematic=systematic)), mask=hidden)
    s, b, delta = np.broadcast_arrays(*(np.asarray(value, float) for value in given))
    if not (np.all(np.isfinite(s + b + delta)) and np.all((b > 0) & (s + b >= 0) & (delta >= 0))):
        raise HepadError("a significance needs finite numbers with b > 0, s + b >= 0 and systematic >= 0")
    z = np.sign(s) * np.sqrt(deviance(s, np.zeros_like(s), b, delta))
    return z if z.ndim else float(z)


def signal_needed(z: float, b: float, error: float) -> float:
    """Return the excess over a background of b ± error whose median significance is z."""
    most = 1.0
    while asimov_significance(most, b, systematic=error / b) < z:
        most *= 4
    return float(scipy.optimize.brentq(lambda s: asimov_significance(s, b, systematic=error / b) - z, 0, most))


@dataclass(frozen=True)
class Cut:
    """The yields with `score >= threshold`, their significance, and the statistical error of b."""

    threshold: float
    s: float
    b: float
    z: float
    b_error: float

    def doubt(self) -> str | None:
        """Why Z should not be quoted, if the background breaks the 20% rule."""
        if self.b_error < MAX_BACKGROUND_ERROR * self.b:
            return None
        return f"the background at the best cut is only known as {self.b:.3g} +- {self.b_error:.2g}, so Z is unreliable"

    def to_json(self) -> dict[str, Any]:
        return plain(asdict(self) | {"doubt": self.doubt()})


class CutScan:
    """The significance of every cut. A cut can be the best only with at least 5 signal and 0.5 background events."""

    def __init__(self, scores: Floats, is_signal: Mask, weights: Floats, systematic: float) -> None:
        self.thresholds = np.r_[np.inf, np.unique(scores)[::-1]]
        self.s, _ = yields_above(scores[is_signal], weights[is_signal], self.thresholds)
        self.b, self._b_variance = yields_above(scores[~is_signal], weights[~is_signal], self.thresholds)
        defined = (self.b > 0) & (self.s + self.b >= 0)
        self.z = np.full(len(self.s), np.nan)
        self.z[defined] = asimov_significance(self.s[defined], self.b[defined], systematic=systematic)
        # The margin is for sums such as 500 × 0.01.
        self.allowed = (self.s >= MIN_SIGNAL * (1 - 1e-9)) & (self.b >= MIN_BACKGROUND * (1 - 1e-9))

    def best(self) -> Cut | None:
        if not self.allowed.any():
            return None
        return self.at(self.thresholds[np.where(self.allowed, self.z, -np.inf).argmax()])

    def at(self, threshold: float) -> Cut:
        k = np.searchsorted(-self.thresholds, -threshold, side="right") - 1
        return Cut(*map(float, (threshold, self.s[k], self.b[k], self.z[k], np.sqrt(self._b_variance[k]))))

    def points(self) -> tuple[Floats, Floats]:
        """The thresholds and significances of the allowed cuts, thinned for a plot, and most densely at tight cuts."""
        rows = np.flatnonzero(self.allowed)
        if len(rows) > _JSON_POINTS:
            rows = rows[
                np.unique(np.r_[np.geomspace(1, len(rows), _JSON_POINTS).astype(int) - 1, self.z[rows].argmax()])
            ]
        return self.thresholds[rows], self.z[rows]
