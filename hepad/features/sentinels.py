"""The numbers that a jet's branch holds in place of a value that could not be computed."""

import re

import numpy as np

from hepad.core.arrays import Array

# The last is -99999 after NanoAOD has cut its mantissa short.
_IN_ANY_BRANCH = (-999, -9999, -99999, -99968)
# For branches of NanoAOD, by name in lower case: the values below this bound are missing.
_BOUNDS = {
    r"btag(hbb|cmva)": -1.0,  # these scores run from -1 to 1
    r"msoftdrop.*|tau\d|n\db\d|lsf\d|qgl|\w*idx(\d|3sj|g)?": -0.5,
    r"(particlenet|deeptag|globalpart|btag).*": -0.5,
}


def without_sentinels(field: str, values: Array) -> Array:
    """Return the values of a jet's branch as floats, with NaN for each sentinel.

    >>> without_sentinels("msoftdrop", np.array([80.5, -1, -2e-5]))
    array([80.5,  nan,  0. ])
    """
    name = field.lower()
    floats = values.astype(np.promote_types(values.dtype, np.float32))
    bound = next((bound for pattern, bound in _BOUNDS.items() if re.fullmatch(pattern, name)), -np.inf)
    floats[np.isin(floats, _IN_ANY_BRANCH) | (floats < bound)] = np.nan
    return floats.clip(0) if name.startswith("msoftdrop") else floats  # rounding leaves some masses just below 0
