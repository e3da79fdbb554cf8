"""Energy correlators as an observable: a column such as `d2_b1` for e2, e3, C2, D2 and N2 at each exponent β."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import awkward as ak
import numpy as np

from hepad.core.arrays import Floats
from hepad.jets.correlators import correlators
from hepad.jets.observable_settings import numbers_in
from hepad.jets.particles import Particles
from hepad.jets.subjettiness import checked_betas

_KINDS = ("e2", "e3", "c2", "d2", "n2")
_COLUMN = re.compile(rf"({'|'.join(_KINDS)})_b(?P<beta>\d+(p\d+)?)")


@dataclass(frozen=True)
class Correlators:
    """e2 and e3, and the ratios C2 = e3/e2², D2 = e3/e2³ and N2 = 2e3/e2², which are small for a two-prong jet."""

    name: ClassVar[str] = "ecf"

    beta: tuple[float, ...] = (1.0, 2.0)

    @property
    def columns(self) -> list[str]:
        return [f"{kind}_b{beta:g}".replace(".", "p") for beta in self.beta for kind in _KINDS]

    @property
    def settings(self) -> dict[str, Any]:
        """None, since β is in each column's name."""
        return {}

    def compute(self, constituents: ak.Array) -> dict[str, Floats]:
        """Return each column for jets × particles. The ratios are 0 for a jet of one particle, as for one of two."""
        values = []
        for e2, e3, two_smallest in correlators(Particles.of_vectors(constituents), self.beta):
            safe = np.where(e2**3 > 0, e2, np.inf)
            values += [e2, e3, e3 / safe**2, e3 / safe**3, two_smallest / safe**2]
        return dict(zip(self.columns, values, strict=True))


def build(settings: Mapping[str, Any], columns: Collection[str] | None = None) -> Correlators | None:
    """Return the correlators at the β that `columns` name, or else at the setting `beta`, or else at 1 and 2."""
    betas = list(numbers_in(settings, "ecf", beta=(0.01, 10)).values())
    if columns is None:
        return Correlators(tuple(betas)) if betas else Correlators()
    betas = [float(match["beta"].replace("p", ".")) for column in columns if (match := _COLUMN.fullmatch(column))]
    return Correlators(checked_betas(dict.fromkeys(betas))) if betas else None
