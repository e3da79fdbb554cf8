"""Soft drop as an observable: the groomed mass `msd`, and the share `zg` and the angle `rg` of the hard splitting."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import awkward as ak

from hepad.core.arrays import Floats
from hepad.jets.grooming import soft_drop
from hepad.jets.observable_settings import numbers_in
from hepad.jets.particles import Particles


@dataclass(frozen=True)
class SoftDrop:
    """Soft drop with the condition z > z_cut·(ΔR/r0)^beta."""

    name: ClassVar[str] = "softdrop"
    columns: ClassVar[tuple[str, ...]] = ("msd", "zg", "rg")

    z_cut: float = 0.1
    beta: float = 0.0
    r0: float = 1.0

    @property
    def settings(self) -> dict[str, Any]:
        return asdict(self)

    def compute(self, constituents: ak.Array) -> dict[str, Floats]:
        """Return each column for jets × particles. The mass is in GeV."""
        values = soft_drop(Particles.of_vectors(constituents), self.z_cut, self.beta, self.r0)
        return dict(zip(self.columns, values, strict=True))


def build(settings: Mapping[str, Any], columns: Collection[str] | None = None) -> SoftDrop | None:
    """Return soft drop with these `settings`, or None if there are `columns` and none of them is its own."""
    if columns is not None and not set(columns).intersection(SoftDrop.columns):
        return None
    return SoftDrop(**numbers_in(settings, "softdrop", z_cut=(0, 0.5), beta=(0, 10), r0=(0.01, 10)))
