"""Made-up data in eras and categories. The background falls, and a signal is a Gaussian of 3% at 3500 GeV."""

import numpy as np
from scipy.special import expit, ndtr

MASS, WIDTH, RANGE = 3500, 105, (2800, 4500)
CATEGORIES = {"two tags": "nb >= 2", "one tag": "nb == 1", "no tag": "nb == 0"}
_SHARES, _SLOPES = (0.02, 0.18, 0.8), (620, 660, 700)  # of the background, in each category


def categorised(seed, signal=(0, 0, 0), events=60_000):
    """Return a table whose column `nb` makes the categories. `signal` has the mean number of its events in each."""
    rng = np.random.default_rng(seed)
    masses = []
    for share, slope, size in zip(_SHARES, _SLOPES, signal, strict=True):
        background = 2000 + rng.exponential(slope, rng.poisson(share * events))
        masses.append(np.r_[background, rng.normal(MASS, WIDTH, rng.poisson(size))])
    return {"mjj": np.concatenate(masses), "nb": np.repeat([2, 1, 0], list(map(len, masses)))}


def with_feature(seed, signal, events=60_000):
    """Return a table with the feature `x` and so many signal events, and that signal's entry for a limit."""
    rng = np.random.default_rng(seed)
    table = {"mjj": np.r_[2000 + rng.exponential(700, events), rng.normal(MASS, WIDTH, signal)]}
    table["x"] = np.r_[rng.normal(0, 1, events), rng.normal(2.6, 0.25, signal)]
    sample = {"mjj": rng.normal(MASS, WIDTH, 5000), "x": rng.normal(2.6, 0.25, 5000)}
    return table, {"table": sample, "mass": MASS, "generated": 5000}


def split_in_eras(table, seed, luminosities=(25, 30, 45)):
    """Deal a table's rows out to eras, at random and in proportion to their luminosities."""
    chances = np.divide(luminosities, sum(luminosities))
    era_of_row = np.random.default_rng([seed, 1]).choice(len(chances), len(table["mjj"]), p=chances)
    eras = []
    for k, luminosity in enumerate(luminosities):
        rows = {name: values[era_of_row == k] for name, values in table.items()}
        eras.append({"name": str(2016 + k), "luminosity": luminosity, "input": rows})
    return eras


def two_triggers(seed, signal=0):
    """Return two eras. Each seed draws their sizes, and the place, width and kind of each one's turn-on."""
    rng = np.random.default_rng(seed)
    eras = []
    for name, middle in (("early", rng.uniform(2850, 3200)), ("late", rng.uniform(3250, 3900))):
        luminosity, width = rng.uniform(20, 100), rng.uniform(40, 150)
        background = 2000 + rng.exponential(700, int(2000 * luminosity))
        mass = np.r_[background, rng.normal(MASS, WIDTH, int(signal * luminosity / 100))]
        efficiency = ndtr((mass - middle) / width) if rng.random() < 0.5 else expit(1.7 * (mass - middle) / width)
        eras.append(
            {"name": name, "luminosity": luminosity, "input": {"mjj": mass[rng.random(len(mass)) < efficiency]}}
        )
    return eras
