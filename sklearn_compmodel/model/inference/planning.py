"""Choose the order in which one query sums its variables out, and price it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from heapq import heappop, heappush
from itertools import combinations
from math import prod
from typing import NamedTuple

from ...exceptions import QueryTooCostlyError

MAX_QUERY_CELLS = 2**25
"""The most cells that the tables of one query may have together."""

# Below this cost a second plan would take longer than it could save.
_WORTH_REPLANNING = 2**16
# With this many neighbours a variable is out of reach, and not worth pricing.
_HUB = 64

Graph = dict[int, set[int]]


class Plan(NamedTuple):
    """An order of elimination.

    Attributes
    ----------
    neighbours : dict
        The variables in turn, each with the others of the table that it builds.
    cost : int
        The cells of all those tables, and of the answer.
    """

    neighbours: Graph
    cost: int


def plan_query(
    scopes: Collection[Collection[int]], kept: Sequence[int], sizes: Sequence[int]
) -> Plan:
    """Plan to eliminate every variable of the scopes but the kept ones.

    Raises
    ------
    QueryTooCostlyError
        If no order is found within `MAX_QUERY_CELLS`.
    """
    size = sizes.__getitem__

    def cells(graph: Graph, variable: int) -> int:
        near = graph[variable]
        return prod(map(size, near)) if len(near) < _HUB else len(near) << _HUB

    def new_links(graph: Graph, variable: int) -> int:
        if (n_cells := cells(graph, variable)) > MAX_QUERY_CELLS:
            return MAX_QUERY_CELLS * n_cells
        pairs = combinations(graph[variable], 2)
        return sum(sizes[a] * sizes[b] for a, b in pairs if b not in graph[a])

    plan = _greedy_plan(scopes, kept, size, cells)
    if plan.cost > _WORTH_REPLANNING:
        second = _greedy_plan(scopes, kept, size, new_links)
        plan = second if second.cost < plan.cost else plan
    if plan.cost > MAX_QUERY_CELLS:
        raise QueryTooCostlyError(
            f"An exact answer would take tables of at least {_show(plan.cost)} cells; "
            f"the limit is {MAX_QUERY_CELLS:,}. Ask for fewer variables, give more of "
            "the others, estimate the answer from unconditional samples, or fit with "
            "structure='decomposable' or a smaller max_marginal_size."
        )
    return plan


def _show(n: int) -> str:
    return f"{n:,}" if n < 2**64 else f"2**{n.bit_length() - 1}"


def _greedy_plan(
    scopes: Iterable[Collection[int]],
    kept: Sequence[int],
    size: Callable[[int], int],
    price: Callable[[Graph, int], int],
) -> Plan:
    """Always eliminate the cheapest variable. Stop once past the limit."""
    graph: Graph = defaultdict(set)
    for scope in scopes:
        for variable in scope:
            graph[variable].update(scope)
    prices = {variable: price(graph, variable) for variable in graph.keys() - kept}
    heap = sorted(zip(prices.values(), prices, strict=True))
    neighbours, cost = {}, prod(map(size, kept))
    while prices and cost <= MAX_QUERY_CELLS:
        value, variable = heappop(heap)
        if prices.get(variable) != value:
            continue
        del prices[variable]
        near = neighbours[variable] = graph.pop(variable)
        cost += prod(map(size, near))
        near.remove(variable)
        for other in near:
            graph[other] |= near
            graph[other].remove(variable)
        for other in near:
            if other in prices and (value := price(graph, other)) != prices[other]:
                prices[other] = value
                heappush(heap, (value, other))
    return Plan(neighbours, cost)
