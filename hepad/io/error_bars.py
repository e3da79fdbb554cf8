"""From the error bars of a published spectrum to the variance of each bin."""

import re
from collections.abc import Collection

import numpy as np
from scipy.special import gammaincinv, ndtr

from hepad.core.arrays import Floats

_STATISTICAL = re.compile(r"(?<![a-z])stat|poisson", re.IGNORECASE)
_SYSTEMATIC = re.compile(r"sys|lumi|norm|theo|scale", re.IGNORECASE)
_TOTAL = re.compile(r"(?<![a-z])tot", re.IGNORECASE)
_ROUNDING = 0.05  # of an error that is printed with two digits


def statistical_labels(labels: Collection[str]) -> list[str]:
    """Return the labels of the errors that come closest to a bin's own fluctuation.

    A systematic error moves neighbouring bins together, and the smooth background takes that up.

    >>> statistical_labels(["stat", "sys,lumi", "total"]), statistical_labels(["error", "sys"])
    (['stat'], ['error'])
    """
    statistical = [label for label in labels if _STATISTICAL.search(label)]
    others = [label for label in labels if not _SYSTEMATIC.search(label)]
    purely_statistical = [label for label in statistical if label in others]
    totals = [label for label in others if _TOTAL.search(label)]
    return purely_statistical or statistical or totals[:1] or others


def variances_of(values: Floats, ups: Floats, downs: Floats) -> Floats:
    """Return the square of each bar's mean length, or the variance of the count if the bar is a Poisson interval.

    Garwood's interval, which ATLAS and CMS draw, is longer than √n: one event has +2.3 and −0.83, and none has +1.8.
    """
    variances = ((ups + downs) / 2) ** 2
    variances[(values == 0) & (downs == 0)] = 0
    uneven = np.flatnonzero((values > 0) & (downs > 0) & (ups > downs))

    counts = np.geomspace(1e9, 0.5, 2000)
    relative_downs = 1 - gammaincinv(counts, ndtr(-1)) / counts
    events = np.exp(np.interp(np.log(downs[uneven] / values[uneven]), np.log(relative_downs), np.log(counts)))
    expected_ups = values[uneven] * (gammaincinv(events + 1, ndtr(1)) / events - 1)
    is_poisson = np.isclose(ups[uneven], expected_ups, rtol=_ROUNDING, atol=0)
    variances[uneven[is_poisson]] = (values[uneven] ** 2 / events)[is_poisson]
    return variances
