"""N-subjettiness as an observable: a column such as `tau2_b0p5` for each N and each angular exponent β."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import awkward as ak

from hepad.core.arrays import Floats
from hepad.jets.particles import Particles
from hepad.jets.subjettiness import MAX_N, checked_axes, checked_betas, checked_ns, taus

BETAS = (0.5, 1.0, 2.0)
_COLUMN = re.compile(r"tau(?P<n>[1-9])_b(?P<beta>\d+(p\d+)?)")


@dataclass(frozen=True)
class Subjettiness:
    """τN for every pair of a value in `n` and a value in `beta`, on the kind of `axes` that `nsubjettiness` names."""

    name: ClassVar[str] = "tau"

    n: tuple[int, ...] = tuple(range(1, MAX_N + 1))
    beta: tuple[float, ...] = BETAS
    axes: str = "one-pass"

    @classmethod
    def of(cls, n: Iterable[int], beta: Iterable[float] | float, axes: str) -> Self:
        """Return the observable for a user's values, which are checked. A value that is repeated counts once."""
        return cls(tuple(dict.fromkeys(checked_ns(n))), tuple(dict.fromkeys(checked_betas(beta))), checked_axes(axes))

    @property
    def columns(self) -> list[str]:
        """The names of the columns, with N running fastest."""
        return [f"tau{n}_b{beta:g}".replace(".", "p") for beta in self.beta for n in self.n]

    @property
    def settings(self) -> dict[str, Any]:
        """Only the axes. N and β are in each column's name, so tables with different lists of them still agree."""
        return {"axes": self.axes}

    def compute(self, constituents: ak.Array) -> dict[str, Floats]:
        """Return each column's τN in GeV, for jets × particles."""
        values = taus(Particles.of_vectors(constituents), self.n, self.beta, self.axes)
        return dict(zip(self.columns, values.reshape(len(values), -1).T, strict=True))


def build(settings: Mapping[str, Any], columns: Collection[str] | None = None) -> Subjettiness | None:
    """Return the τN that `columns` name, or all τN without `columns`. It is None if no column is a τN."""
    axes = checked_axes(settings.get("axes", "one-pass"))
    if columns is None:
        return Subjettiness(axes=axes)
    if not (matches := [match for column in columns if (match := _COLUMN.fullmatch(column))]):
        return None
    return Subjettiness.of([int(m["n"]) for m in matches], [float(m["beta"].replace("p", ".")) for m in matches], axes)
