"""What happens when a numerical fit fails: its numbers are never reported."""

import numpy as np
import scipy

from hepad.core.errors import HepadError


def has_converged(result: "scipy.optimize.OptimizeResult") -> bool:
    """Tell whether one of SciPy's minimisers has ended at a minimum, with finite numbers."""
    return bool(result.success and np.isfinite(result.x).all() and np.isfinite(result.fun).all())


def failed_fit(what: str, remedy: str) -> HepadError:
    """Return the error for a fit of `what` that has found no minimum."""
    return HepadError(f"the fit of {what} does not converge; {remedy}")
