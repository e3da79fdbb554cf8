"""Columns that are computed from others when a table lacks them."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from hepad.core.arrays import Array, Columns
from hepad.core.regions import SIGNAL_REGION, TRIGGER
from hepad.features.further_jets import MAX_JETS, jet_names
from hepad.features.kinematics import JETS, KINEMATICS, by_mass, kinematics, tau_name
from hepad.io.source import Source

TAU = re.compile(r"(?P<jet>light|heavy|jet[3-9])_tau(?P<n>[1-9])(?P<over>[1-9])?_b(?P<beta>\d+(p\d+)?)")
STORED_RATIO = re.compile(r"tau([1-9])([1-9])")
"""A ratio of two τN that an experiment stored. Their names have no β, and they are normalised."""

_MOMENTA = tuple(f"{name}j{jet}" for jet in (1, 2) for name in ("px", "py", "pz", "m"))
_BETA_SUFFIXES = {"_5": 0.5, "": 1, "_1": 1, "_2": 2}


class Recipe(NamedTuple):
    """How to compute a column: the columns that it needs, and the function that takes them in that order."""

    inputs: tuple[str, ...]
    compute: Callable[..., Columns]  # of the inputs; it may give other columns too


def recipe_for(name: str) -> Recipe | None:
    """Return how to derive `delta_mass` or a ratio such as `light_tau21_b1`, and None for any other name."""
    if name == "delta_mass":
        return Recipe(("heavy_mass", "light_mass"), lambda heavy, light: {name: heavy - light})
    if (match := TAU.fullmatch(name)) and match["over"]:
        inputs = tuple(f"{match['jet']}_tau{n}_b{match['beta']}" for n in (match["n"], match["over"]))
        return Recipe(inputs, lambda top, bottom: {name: tau_ratio(top, bottom, undefined=0)})
    jet, _, column = name.partition("_")
    if jet in jet_names(MAX_JETS) and (match := STORED_RATIO.fullmatch(column)):
        return Recipe(tuple(f"{jet}_tau{n}" for n in match.groups()), lambda *taus: {name: tau_ratio(*taus)})
    return None


def with_inputs(name: str) -> tuple[str, ...]:
    """Return a column's name, followed by those of the columns that it can be derived from."""
    return (name, *recipe.inputs) if (recipe := recipe_for(name)) else (name,)


def tau_ratio(top: Array, bottom: Array, *, undefined: float = np.nan) -> Array:
    """Divide two τN. Where the denominator is 0, as for a jet with too few particles, the result is `undefined`."""
    with np.errstate(all="ignore"):
        return np.where(bottom == 0, undefined, top / bottom)


def published_recipes(source: Source) -> dict[str, Recipe]:
    """Return how to get hepad's columns from a published LHC Olympics feature file, or nothing for another table.

    Those files order the jets by pT, with j1 the harder one, where hepad orders them by mass.
    """
    if not all(map(source.find, _MOMENTA)):
        return {}
    recipes = dict.fromkeys(KINEMATICS, Recipe(_MOMENTA, _published_kinematics))
    for suffix, beta in _BETA_SUFFIXES.items():
        for n in range(1, 10):
            stored, names = [f"tau{n}j{jet}{suffix}" for jet in (1, 2)], [tau_name(jet, n, beta) for jet in JETS]
            if all(map(source.find, stored)):
                inputs = (*stored, "mj1", "mj2", "mjj")
                recipes |= dict.fromkeys(names, Recipe(inputs, partial(_published_taus, names)))
    return recipes


def _published_kinematics(*columns: Array) -> Columns:
    """Return hepad's kinematic columns from px, py, pz and m of the first jet and then of the second."""
    jets = np.stack(columns, axis=1).reshape(-1, 2, 4).astype(np.float64)
    # A missing jet is published as zeros, and rounding leaves some masses just below 0.
    jets[~np.isfinite(jets).all(axis=(1, 2)) | (jets[..., :2] == 0).all(axis=2).any(axis=1)] = np.nan
    values = kinematics(jets[..., :3], jets[..., 3].clip(0), TRIGGER, SIGNAL_REGION)
    precision = np.result_type(np.float32, *columns)
    return {name: value if value.dtype == bool else value.astype(precision) for name, value in values.items()}


def _published_taus(names: list[str], tau1: Array, tau2: Array, mass1: Array, mass2: Array, mjj: Array) -> Columns:
    """Return one τN of the harder and the softer jet as the columns `names` of the light and the heavy jet."""
    ordered = by_mass(np.column_stack([tau1, tau2]), np.column_stack([mass1, mass2]).clip(0))
    return {name: np.where(np.isnan(mjj), np.nan, tau) for name, tau in zip(names, ordered, strict=True)}
