"""The columns of the dijet table that follow from two jets' momenta and masses."""

from collections.abc import Sequence

import numpy as np
import vector

from hepad.core.arrays import Array, Columns, Floats
from hepad.core.regions import SignalRegion

JETS = ("light", "heavy")
JET_MASSES = ("light_mass", "heavy_mass")
KINEMATICS = (
    *("selected", "in_sr", "mjj", "delta_mass", "delta_r", "delta_eta"),
    *(f"{jet}_{name}" for jet in JETS for name in ("pt", "eta", "phi", "mass")),
)


def tau_name(jet: str, n: int, beta: float) -> str:
    """Return a column's name, such as `light_tau2_b0p5`. Two digits for `n`, such as 21, name the ratio τ2/τ1."""
    return f"{jet}_tau{n}_b{beta:g}".replace(".", "p")


def by_mass(values: Array, mass: Array) -> Sequence[Array]:
    """Reorder by mass: return the lighter jet's `values` and the heavier jet's. Both arrays are events × 2 jets."""
    events, light = np.arange(len(mass)), (mass[:, 0] > mass[:, 1]).astype(int)
    return values[events, light], values[events, 1 - light]


def kinematics(momentum: Floats, mass: Floats, trigger: float, window: SignalRegion) -> Columns:
    """Return the columns `KINEMATICS` of the dijet table.

    `momentum` has (px, py, pz) shaped (events, 2, 3), and `mass` is shaped (events, 2). Both are NaN for an event
    without two jets.
    """
    light, heavy = (
        vector.array({"px": p[:, 0], "py": p[:, 1], "pz": p[:, 2], "mass": m})
        for p, m in zip(by_mass(momentum, mass), by_mass(mass, mass), strict=True)
    )
    found = ~np.isnan(mass).any(axis=1)
    mjj = np.where(found, (light + heavy).mass.clip(0), np.nan)
    selected = np.maximum(light.pt, heavy.pt) > trigger
    values = [mjj, heavy.mass - light.mass, light.deltaR(heavy), np.abs(light.deltaeta(heavy))]
    values += [value for jet in (light, heavy) for value in (jet.pt, jet.eta, jet.phi, jet.mass)]
    # vector turns some NaN into 0.
    values = [np.where(found, value, np.nan) for value in values]
    return dict(zip(KINEMATICS, [selected, selected & window.contains(mjj), *values], strict=True))
