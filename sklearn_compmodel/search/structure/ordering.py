"""Order variables so that each follows the one that it depends on most."""

from collections.abc import Iterable, Sequence
from heapq import heappop, heappush

import numpy as np

from ..._typing import Floats
from .graph import Graph

# With fewer, a cluster of close variables hides its link to the rest of the forest.
_NEIGHBOURS = 8
# The forest is the best order for one parent each, so only more can speak against it.
_PROMISED_PARENTS = 3
# On shuffled columns, their order promises 0.97 to 0.99 of what the forest's does.
_AS_PROMISING = 0.995


def linked_first(graph: Graph) -> list[int]:
    """Return an order in which links point forward, and loose variables come last."""
    return sorted(graph.order(), key=lambda variable: not graph.neighbours[variable])


def strongest_first(
    graph: Graph, scores: Iterable[tuple[Sequence[int], Floats]]
) -> list[int]:
    """Return the order in which Prim's algorithm grows the strongest spanning forest.

    `scores` pairs some variables with the strength of their links to all others.
    Variables that have links already come first. Only the strongest few links of each
    are kept, so memory does not grow with the square of the variables.
    """
    links: list[list[tuple[float, int]]] = [[] for _ in range(len(graph))]
    totals = np.zeros(len(graph))
    for variables, rows in scores:
        weakness = -np.maximum(rows, 0)
        weakness[np.arange(len(rows)), variables] = 0
        totals[variables] += weakness.sum(axis=1)
        for _ in range(_NEIGHBOURS):
            cells = np.arange(len(rows)), weakness.argmin(axis=1)
            weights, others = weakness[cells], cells[1]
            weakness[cells] = 0
            totals += np.bincount(others, weights, len(graph))
            for weight, a, b in zip(
                weights.tolist(), variables, others.tolist(), strict=True
            ):
                if weight:
                    links[a].append((weight, b))
                    links[b].append((weight, a))

    linked = [
        variable for variable in linked_first(graph) if graph.neighbours[variable]
    ]
    frontier = [(-np.inf, at, variable) for at, variable in enumerate(linked)]
    roots = np.argsort(totals, kind="stable").tolist()
    frontier += [(np.inf, at, variable) for at, variable in enumerate(roots)]
    placed: dict[int, None] = {}
    while frontier:
        variable = heappop(frontier)[-1]
        if variable not in placed:
            placed[variable] = None
            for weight, other in links[variable]:
                if other not in placed:
                    heappush(frontier, (weight, other, other))
    return list(placed)


def from_predecessors(gains: Floats, order: Sequence[int]) -> Floats:
    """Keep the (children x parents) gains of links that point forward in an order."""
    rank = np.argsort(order)
    return np.where(rank < rank[:, None], gains, 0)


def starting_order(graph: Graph, gains: Floats) -> Sequence[int]:
    """Return the columns' own order if it promises as much as the forest's.

    Tables often list causes before effects. The climb then needs few reversals, which
    are where it gets stuck.
    """
    own = range(len(graph))
    forest = strongest_first(graph, [(list(own), gains)])
    if graph.decomposable or any(graph.parents):
        return forest
    is_good = _promise(gains, own) > _AS_PROMISING * _promise(gains, forest)
    return own if is_good else forest


def _promise(gains: Floats, order: Sequence[int]) -> float:
    """Estimate from pairs alone what a few parents each would gain in an order.

    Beside parent a, another parent b tells at least I(child; b) - I(a; b).
    """
    gains = gains.clip(0)
    left, children, total = from_predecessors(gains, order), np.arange(len(gains)), 0.0
    for _ in range(_PROMISED_PARENTS):
        best = left.argmax(axis=1)
        total += left[children, best].sum()
        left = (left - gains[best]).clip(0)
        left[children, best] = 0
    return total
