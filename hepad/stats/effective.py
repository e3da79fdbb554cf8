"""How many rows of equal weight a weighted sample is worth."""

import math

import numpy as np

from hepad.core.arrays import Floats

_LEAST_SHARE = 0.1
_HEAVIEST = 0.01
_MOST_GAIN = 3


def effective_rows(weights: Floats) -> float:
    """Return Kish's effective sample size, (Σw)²/Σw². It is the number of rows if all weigh the same, and 0 for none.

    A sum of these weights has the relative error of a count of that many events.

    >>> effective_rows(np.array([2.0, 2.0, 2.0, 2.0])), round(effective_rows(np.array([97.0, 1.0, 1.0, 1.0])), 2)
    (4.0, 1.06)
    """
    if not np.any(weights):
        return 0.0
    scaled = weights / np.abs(weights).max()  # or the squares could overflow
    return float(scaled.sum() ** 2 / np.square(scaled).sum())


def dominance(weights: Floats, sample: str) -> str | None:
    """Return, in words, that few rows dominate the weights of the named `sample`, or None if they do not.

    They do if the sample is worth less than a tenth of its rows, or if it would be worth three times as many without
    its heaviest 1% of rows. Rows of weight 0 are not counted.
    """
    weights = weights[weights != 0]
    rows, effective = len(weights), effective_rows(weights)
    if effective * _MOST_GAIN >= rows:  # no part of it could be worth three times as much
        return None
    sizes = np.abs(weights)
    lighter = np.argpartition(sizes, kept := rows - math.ceil(_HEAVIEST * rows))[:kept]
    if effective >= _LEAST_SHARE * rows and effective_rows(weights[lighter]) <= _MOST_GAIN * effective:
        return None
    worth = f"{effective:,.0f}" if effective >= 10 else f"{effective:.1f}"
    cause = f"the weights make the {rows:,} rows of {sample} worth {worth} effective rows"
    return f"{cause} (the heaviest has {1 / (sizes / sizes.max()).sum():.1%} of the weight)"
