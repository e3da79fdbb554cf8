import numpy as np
import pytest
from search_calibration import background

import hepad


@pytest.fixture(scope="session")
def peak():
    """Makes a signal that lies in the tails of the background's features a and b."""

    def make(rows=600, mass=3500, seed=1):
        rng = np.random.default_rng(seed)
        shapes = {"mjj": (mass, 100), "a": (300, 15), "b": (-1, 0.15)}
        return {name: rng.normal(*shape, rows) for name, shape in shapes.items()}

    return make


@pytest.fixture(scope="session")
def small():
    """Settings of a search whose limits take a moment."""
    settings = {"features": "a,b", "windows": [(3300, 3700)], "classifier": "hgbdt", "members": 1, "folds": 2}
    return settings | {"table": background(6000, 0), "template": "sidebands", "efficiencies": [0.03], "jobs": 1}


@pytest.fixture(scope="session")
def limit_of(small):
    """Sets the limit on one signal. By default it is that of the spectrum alone, which needs no training."""

    def run(table, *, search=None, systematic=None, luminosity=10, blind=None, **signal):
        config = hepad.SearchConfig(**small | ({"features": "none"} if search is None else search))
        own = {"table": table, "mass": 3500, "generated": 1000} | signal
        settings = {"luminosity": luminosity, "systematic": systematic, "blind": blind}
        return hepad.limit(search=config, signal=[own], **settings).points[0]

    return run
