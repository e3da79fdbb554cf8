"""The columns of the jets after the hardest two: their own, and the masses that they make with other jets."""

import re
from collections.abc import Iterable
from itertools import combinations
from numbers import Integral
from typing import Any

import numpy as np
import vector

from hepad.core.arrays import Columns, Floats
from hepad.core.errors import HepadError
from hepad.features.kinematics import JETS, by_mass

MAX_JETS = 9
_COORDINATES = ("pt", "eta", "phi", "mass")


def checked_n_jets(n_jets: Any) -> int:
    """Return a user's number of jets, or refuse it."""
    if not (isinstance(n_jets, Integral) and 2 <= int(n_jets) <= MAX_JETS):
        raise HepadError(f"`n_jets={n_jets}` is no whole number from 2 to {MAX_JETS}; give one")
    return int(n_jets)


def jet_names(n_jets: int) -> tuple[str, ...]:
    """Return how the columns of each jet start. The hardest two are named by their mass, and the others by their pT.

    >>> jet_names(4)
    ('light', 'heavy', 'jet3', 'jet4')
    """
    return (*JETS, *(f"jet{k}" for k in range(3, n_jets + 1)))


def further_names(n_jets: int) -> list[str]:
    """Return the names of the columns that `further_kinematics` gives.

    >>> further_names(3)
    ['jet3_pt', 'jet3_eta', 'jet3_phi', 'jet3_mass', 'm_light_jet3', 'm_heavy_jet3', 'mjjj']
    """
    jets = jet_names(n_jets)
    own = [f"{jet}_{name}" for jet in jets[2:] for name in _COORDINATES]
    return own + [f"m_{a}_{b}" for a, b in combinations(jets, 2)][1:] + ["m" + "j" * k for k in range(3, n_jets + 1)]


def further_kinematics(momentum: Floats, mass: Floats) -> Columns:
    """Return the further jets' coordinates, the mass of each pair but the first, and that of the hardest 3, 4, … jets.

    `momentum` has (px, py, pz) shaped (events, jets, 3), and `mass` is shaped (events, jets). The hardest jet
    comes first. Both are NaN for a jet that an event lacks, and so is each column that needs that jet.
    """
    momenta = [*by_mass(momentum, mass), *momentum.transpose(1, 0, 2)[2:]]
    masses = [*by_mass(mass, mass), *mass.T[2:]]
    jets = [
        vector.array({"px": p[:, 0], "py": p[:, 1], "pz": p[:, 2], "mass": m})
        for p, m in zip(momenta, masses, strict=True)
    ]

    def where_present(values: Floats, numbers: Iterable[int]) -> Floats:  # vector turns some NaN into 0
        return np.where(np.isnan(sum(masses[k] for k in numbers)), np.nan, values)

    further = range(2, len(jets))
    groups = [*list(combinations(range(len(jets)), 2))[1:], *(tuple(range(k + 1)) for k in further)]
    values = [where_present(getattr(jets[k], name), [k]) for k in further for name in _COORDINATES]
    for first, *others in groups:
        total = sum((jets[k] for k in others), jets[first])
        values.append(where_present(total.mass.clip(0), [first, *others]))
    return dict(zip(further_names(len(jets)), values, strict=True))


def jets_needed(columns: Iterable[str]) -> int:
    """Return the least number of jets that gives these columns, whose names are in lower case.

    >>> jets_needed(["mjj"]), jets_needed(["mjjj"]), jets_needed(["m_light_jet3", "jet4_tau21_b1"])
    (2, 3, 4)
    """
    numbers = [2]
    for name in columns:
        if match := re.fullmatch(r"jet([3-9])_.+|m_(?:light|heavy|jet\d)_jet([3-9])|m(j{3,9})", name):
            numbers.append(int(match[1] or match[2] or len(match[3])))
    return max(numbers)
