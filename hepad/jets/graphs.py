"""The connected graphs that index energy flow polynomials, and the names that their columns have.

A graph is a sorted tuple of edges, each a pair of vertex numbers, and an edge may come several times. The number of
edges is the graph's degree.
"""

import re
from collections import Counter
from functools import cache
from itertools import chain, combinations, groupby, permutations, product

Graph = tuple[tuple[int, int], ...]

MAX_DEGREE = 7
USUAL_DEGREE = 5


def name_of(graph: Graph) -> str:
    """Return a column's name, which lists the edges.

    >>> [name_of(graph) for graph in graphs_up_to(2)]
    ['efp_01', 'efp_01_01', 'efp_01_02']
    """
    return "efp" + "".join(f"_{a}{b}" for a, b in graph)


def graph_named(column: str) -> Graph | None:
    """Return the graph that `name_of` gives this name, or None if there is none."""
    if not re.fullmatch(rf"efp(_\d\d){{1,{MAX_DEGREE}}}", column):
        return None
    graph = tuple((int(edge[0]), int(edge[1])) for edge in column.split("_")[1:])
    return graph if graph in _of_degree(len(graph)) else None


def graphs_up_to(degree: int) -> list[Graph]:
    """Return each connected graph with 1 to `degree` edges once."""
    return [graph for edges in range(1, degree + 1) for graph in _of_degree(edges)]


@cache
def _of_degree(degree: int) -> list[Graph]:
    """Each graph is a smaller one with one more edge, which may lead to a new vertex."""
    if degree == 1:
        return [((0, 1),)]
    smaller = _of_degree(degree - 1)
    larger = ((*graph, edge) for graph in smaller for edge in combinations(range(max(chain(*graph)) + 2), 2))
    return sorted(set(map(standard_form, larger)))


def standard_form(graph: Graph) -> Graph:
    """Number the vertices in a way that gives the same tuple for all graphs of the same shape.

    Vertices with more edges come first, and then those whose neighbours have more. Among the numberings that leaves,
    the one with the least tuple is taken. Stored tables rely on the resulting names, so this must not change.
    """
    edges_at = Counter(chain(*graph))

    def rank(vertex: int) -> tuple[int, list[int]]:
        return edges_at[vertex], sorted(edges_at[a + b - vertex] for a, b in graph if vertex in (a, b))

    ties = [list(group) for _, group in groupby(sorted(edges_at, key=rank, reverse=True), key=rank)]
    orders = (list(chain(*parts)) for parts in product(*map(permutations, ties)))
    return min(_renumbered(graph, order) for order in orders)


def _renumbered(graph: Graph, order: list[int]) -> Graph:
    pairs = ((order.index(a), order.index(b)) for a, b in graph)
    return tuple(sorted((min(pair), max(pair)) for pair in pairs))
