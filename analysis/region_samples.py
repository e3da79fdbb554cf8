"""Ordinary physics that tests the search in regions. Each function returns the data and the search's keywords.

Those that take a `folder` need the simulated tables qcd, signal_qq, signal_qqq and signal_heavy, as Parquet files.
"""

from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import expit

import hepad
from hepad.features.sets import feature_names

DIJETS = {"features": "baseline", "range": (2900, 4100), "resolution": 0.035}


@cache
def simulated(folder: Path, name: str, features: str = "baseline") -> dict[str, np.ndarray]:
    names = tuple(dict.fromkeys(["mjj", "heavy_mass", *feature_names(features)]))
    table = hepad.read_table(folder / f"{name}.parquet", columns=names)
    return {name: table[name].to_numpy() for name in names}


def rows_of(table, rows):
    return {name: values[rows] for name, values in table.items()}


def drawn(table, count, rng):
    return rows_of(table, rng.permutation(len(table["mjj"]))[:count])


def joined(*tables):
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def w_prime(folder, events, mass, rng):
    signal = drawn(simulated(folder, "signal_qq"), events, rng)
    return signal | {"mjj": signal["mjj"] * mass / 3500}


def z_veto(folder, seed):
    """Pairs of one flavour are vetoed around the Z. Odd seeds veto from 3 to 10 GeV on each side, and not always."""
    rng = np.random.default_rng(seed)
    reach, efficiency = (rng.uniform(3, 10), rng.uniform(0.4, 1)) if seed % 2 else (5, 1)
    rows = 12_000
    table = {"mll": 40 + rng.gamma(2, 40, rows), "same_flavour": 1.0 * rng.integers(2, size=rows)}
    table["met"] = rng.gamma(3, 20, rows)
    is_vetoed = (table["same_flavour"] == 1) & (np.abs(table["mll"] - 91.2) < reach) & (rng.random(rows) < efficiency)
    keywords = {"mass": "mll", "features": "same_flavour,met", "range": (70, 120), "resolution": 0.03}
    return rows_of(table, ~is_vetoed), keywords


def two_triggers(folder, seed):
    """A trigger on heavy jets turns on below an inclusive, prescaled one. Odd seeds draw all the thresholds."""
    rng = np.random.default_rng(seed)
    heavy, first, gap, softness, prescale = 300, 2900, 400, 60, 0.15
    if seed % 2:
        heavy, first, gap, softness, prescale = rng.uniform([200, 2750, 200, 30, 0.05], [450, 3200, 600, 100, 0.5])
    qcd = rows_of(simulated(folder, "qcd"), slice(70_000))
    early = (qcd["heavy_mass"] > heavy) * expit((qcd["mjj"] - first) / softness)
    late = prescale + (1 - prescale) * expit((qcd["mjj"] - first - gap) / softness)
    passes = rng.random(len(early)) < np.maximum(early, late)
    return rows_of(qcd, passes), DIJETS | {"features": "light_mass,heavy_mass", "range": (2700, 4100)}


def two_resonances(folder, seed):
    """Two W′, at 3300 and 3700 GeV, with the same features."""
    rng = np.random.default_rng(seed)
    qcd = drawn(simulated(folder, "qcd"), 30_000, rng)
    return joined(qcd, w_prime(folder, 300, 3300, rng), w_prime(folder, 300, 3700, rng)), DIJETS


def wide_resonance(folder, seed):
    """A W′ whose width is 15% of its mass."""
    rng = np.random.default_rng(seed)
    signal = w_prime(folder, 1500, 3500, rng) | {"mjj": rng.normal(3500, 525, 1500)}
    return joined(drawn(simulated(folder, "qcd"), 30_000, rng), signal), DIJETS | {"resolution": None}


def with_simulation(folder, seed, size):
    """A W′ on half of the QCD. The other half gives a perfect simulation of `size` times as many events."""
    rng = np.random.default_rng(seed)
    qcd = drawn(simulated(folder, "qcd"), None, rng)
    data = joined(rows_of(qcd, slice(88_000)), w_prime(folder, 170, 3500, rng))
    template = rows_of(qcd, slice(88_000, 88_000 + round(size * 88_000)))
    return data, DIJETS | ({"template": template} if size else {})


def wrong_simulation(folder, seed):
    """No signal. The simulation's features are off by 10% to 30%, or its slope is, or the former grow with the mass."""
    rng = np.random.default_rng(seed)
    qcd = drawn(simulated(folder, "qcd"), None, rng)
    data, template = rows_of(qcd, slice(40_000)), rows_of(qcd, slice(40_000, None))
    ratio = template["mjj"] / 3500
    errors = rng.uniform(0.1, 0.3, len(template)) * rng.choice([-1, 1], len(template))
    for name, error in zip(list(template), errors, strict=True):
        if name == "mjj" and seed % 3 != 0:
            template[name] = 2600 * (template[name] / 2600) ** (1 + error)
        elif name != "mjj" and seed % 3 != 1:
            template[name] = template[name] * (1 + error * ratio ** (2 * (seed % 2)))
    return data, DIJETS | {"template": template}


def with_signal(folder, name, features, strength, seed):
    """All the QCD, and a simulated signal with this S/√B from 3300 to 3700 GeV."""
    qcd, signal = simulated(folder, "qcd", features), simulated(folder, name, features)
    signal = drawn(signal, None, np.random.default_rng(seed))
    background, in_window = ((table["mjj"] >= 3300) & (table["mjj"] < 3700) for table in (qcd, signal))
    rows = np.searchsorted(in_window.cumsum(), round(strength * np.sqrt(background.sum()))) + 1
    return joined(qcd, rows_of(signal, slice(rows))), {"features": features}
