"""Energy flow polynomials as an observable: a column such as `efp_01_02_12`, named after its edges, for each graph."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import awkward as ak

from hepad.core.arrays import Floats
from hepad.core.errors import HepadError
from hepad.jets.energy_flow import polynomials
from hepad.jets.graphs import MAX_DEGREE, USUAL_DEGREE, Graph, graph_named, graphs_up_to, name_of
from hepad.jets.observable_settings import numbers_in
from hepad.jets.particles import Particles


@dataclass(frozen=True)
class EnergyFlow:
    """The polynomials of these connected `graphs`, with ΔR^beta on each edge. Those of other graphs are products."""

    name: ClassVar[str] = "efp"

    graphs: tuple[Graph, ...]
    beta: float

    @property
    def columns(self) -> list[str]:
        return list(map(name_of, self.graphs))

    @property
    def settings(self) -> dict[str, Any]:
        """Only β. The graph is in each column's name, so tables that go to different degrees still agree."""
        return {"beta": self.beta}

    def compute(self, constituents: ak.Array) -> dict[str, Floats]:
        """Return each column for jets × particles."""
        values = polynomials(Particles.of_vectors(constituents), self.graphs, self.beta)
        return dict(zip(self.columns, values, strict=True))


def build(settings: Mapping[str, Any], columns: Collection[str] | None = None) -> EnergyFlow | None:
    """Return the polynomials that `columns` name, or else all up to the setting `degree`, which is 5 by default."""
    numbers = numbers_in(settings, "efp", beta=(0.01, 10), degree=(1, MAX_DEGREE))
    if (degree := numbers.get("degree", USUAL_DEGREE)) % 1:
        raise HepadError(f"the degree of the observable 'efp' counts edges, so it cannot be {degree:g}")
    graphs = graphs_up_to(int(degree)) if columns is None else list(filter(None, map(graph_named, columns)))
    return EnergyFlow(tuple(graphs), numbers.get("beta", 1.0)) if graphs else None
