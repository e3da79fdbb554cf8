"""Bins that stopped counting, because their type of number could hold no more."""

import numpy as np

from hepad.core.arrays import Floats, Mask

_LARGEST_FLOAT_COUNT = 2**24  # a TH1F stays there, since adding 1 no longer changes it
_LARGEST_INTEGERS = (2**15 - 1, 2**31 - 1)  # of a TH1S and a TH1I


def saturated_bins(values: Floats, variances: Floats) -> Mask:
    """Mark the bins that stand at such a limit. One that was scaled or added afterwards is told by its flat top."""
    top = values.max()
    is_top = values == top
    is_saturated = (values > 0) & (values % _LARGEST_FLOAT_COUNT == 0)
    if top in _LARGEST_INTEGERS and is_top.sum() > 1:
        return is_saturated | is_top
    # Among millions of events no three bins are equal by chance, unless they were rounded for print.
    has_millions = top**2 > _LARGEST_FLOAT_COUNT / 10 * np.min(variances[is_top])
    is_rounded = float(f"{top:.5g}") == top
    if has_millions and not is_rounded and 3 <= is_top.sum() < np.count_nonzero(values):
        return is_saturated | is_top
    return is_saturated
