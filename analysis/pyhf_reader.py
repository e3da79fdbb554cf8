"""The limits and the significance that pyhf finds in a workspace."""

import pyhf
from scipy.optimize import brentq


def results(workspace, guess, bands=(-2, -1, 0, 1, 2)):
    """Return the observed limit, the expected ones and Z. Each limit is sought within 10% of its `guess`."""
    pyhf.set_backend("numpy", pyhf.optimize.scipy_optimizer(tolerance=1e-10))
    space = pyhf.Workspace(workspace)
    model = space.model()
    data, config = space.data(model), model.config

    def excess(mu, band):
        observed, expected = pyhf.infer.hypotest(mu, data, model, return_expected_set=True)
        return float(observed if band is None else expected[band + 2]) - 0.05

    limits = [
        brentq(excess, near * 0.9, near * 1.1, (band,), rtol=2e-4)
        for band, near in zip([None, *bands], guess, strict=True)
    ]
    start = config.suggested_init(), config.suggested_bounds(), config.suggested_fixed()
    return limits[0], limits[1:], float(pyhf.infer.test_statistics.q0(0, data, model, *start)) ** 0.5
