"""Energy flow polynomials (Komiske, Metodiev and Thaler, arXiv:1712.07124).

A graph's polynomial is a sum over all ways to put one of the jet's particles on each vertex. Each term is the product
of z, the share of the jet's pT, for each vertex, and θ = ΔR^β for each edge.

Summing over one vertex at a time makes that cheap. A vertex with one neighbour becomes a factor on that neighbour, and
one with two neighbours becomes an edge between them: a product of a matrix with a vector, or with a matrix. The graphs
share most of these steps, and each step is done once for all graphs and for a whole block of jets.
"""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain, combinations
from typing import Any

import numpy as np

from hepad.core.arrays import Floats
from hepad.jets.graphs import Graph
from hepad.jets.pairs import blocks_of
from hepad.jets.particles import Particles

Term = tuple[Any, ...]
"""The name of an operation, followed by the terms that it works on."""

_Z: Term = ("z",)
_THETA: Term = ("theta",)


def polynomials(jets: Particles, graphs: Sequence[Graph], beta: float) -> Floats:
    """Return the value of each graph for each jet, shaped (graphs, jets)."""
    steps, results = _program(tuple(graphs))
    values = np.empty((len(graphs), len(jets)))
    for block in blocks_of(jets, "efp"):
        known = [block.z, block.angles**beta]
        for operation, arguments in steps:
            known.append(operation(*(known[k] for k in arguments)))
        values[:, block.jets] = [known[k] for k in results]
    return values


def _tetrahedron(a: Floats, b: Floats, c: Floats, d: Floats, *edges: Floats) -> Floats:
    """Sum over four vertices that are all joined. Up to degree 7, this is the only graph that cannot be reduced."""
    ab, ac, ad, bc, bd, cd = edges
    total = np.zeros(len(a))
    for i in range(a.shape[1]):  # with the first vertex fixed, a triangle is left
        over_d = (bd * (d * ad[:, i])[:, None, :]) @ cd.mT
        total += a[:, i] * np.einsum("jb,jb->j", b * ab[:, i], np.einsum("jbc,jc->jb", bc * over_d, c * ac[:, i]))
    return total


# Vectors are shaped (jets, particles), and matrices (jets, particles, particles).
_OPERATIONS: dict[str, Callable[..., Floats]] = {
    "times": np.multiply,
    "transposed": np.matrix_transpose,
    "end": lambda edge, vertex: (edge @ vertex[:, :, None])[:, :, 0],
    "path": lambda first, vertex, second: (first * vertex[:, None, :]) @ second,
    "tetrahedron": _tetrahedron,
    "sum": lambda vertex: vertex.sum(axis=1),
}


@cache
def _program(graphs: tuple[Graph, ...]) -> tuple[list[tuple[Callable[..., Floats], list[int]]], list[int]]:
    """Return the steps, each with the positions of its arguments, and the position of each graph's result.

    Positions 0 and 1 are z and θ, and each step's result takes the next.
    """
    positions, steps = {_Z: 0, _THETA: 1}, []

    def position(term: Term) -> int:
        if term not in positions:
            arguments = list(map(position, term[1:]))
            steps.append((_OPERATIONS[term[0]], arguments))
            positions[term] = len(positions)
        return positions[term]

    return steps, [position(_reduced(graph)) for graph in graphs]


def _reduced(graph: Graph) -> Term:
    """Sum out the vertices, always the one that is cheapest, and return the term for the whole graph."""
    vertices = dict.fromkeys(sorted(chain(*graph)), _Z)
    edges: dict[int, dict[int, Term]] = {vertex: {} for vertex in vertices}  # edges[a][b] has a's particles as rows

    def join(a: int, b: int, term: Term) -> None:
        edges[a][b] = _times(edges[a][b], term) if b in edges[a] else term
        edges[b][a] = _transposed(edges[a][b])

    def cost(vertex: int) -> tuple[int, int]:
        """Short terms are preferred, since other graphs are likely to need them too."""
        return len(edges[vertex]), len(str([vertices[vertex], *edges[vertex].values()]))

    for a, b in graph:
        join(a, b, _THETA)
    while len(vertices) > 1:
        vertex = min(vertices, key=cost)
        if len(edges[vertex]) > 2:
            return ("tetrahedron", *vertices.values(), *(edges[a][b] for a, b in combinations(vertices, 2)))
        factor, towards = vertices.pop(vertex), {other: edges[other].pop(vertex) for other in edges.pop(vertex)}
        neighbours = sorted(towards, key=lambda other: str(towards[other]))
        a, b = neighbours[0], neighbours[-1]
        if a == b:
            vertices[a] = _times(vertices[a], ("end", towards[a], factor))
        else:
            join(a, b, ("path", towards[a], factor, _transposed(towards[b])))
    return ("sum", *vertices.values())


def _times(first: Term, second: Term) -> Term:
    return ("times", *sorted([first, second], key=str))


def _transposed(term: Term) -> Term:
    if term[0] == "transposed":
        return term[1]
    return term if _is_symmetric(term) else ("transposed", term)


def _is_symmetric(term: Term) -> bool:
    if term[0] == "times":
        return all(map(_is_symmetric, term[1:]))
    return term == _THETA or (term[0] == "path" and term[1] == _transposed(term[3]))
