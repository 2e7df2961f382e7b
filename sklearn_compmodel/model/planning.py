"""Choose the order in which one query sums its variables out, and price it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from heapq import heapify, heappop, heappush
from itertools import combinations
from math import prod
from typing import NamedTuple

from ..exceptions import QueryTooCostlyError

MAX_QUERY_CELLS = 2**26
"""The most cells that the tables of one query may have together."""

# Below this cost a second plan would take longer than it could save.
_WORTH_REPLANNING = 2**16

Graph = dict[int, set[int]]


class Plan(NamedTuple):
    """An order of elimination, and the cells of all tables that it builds."""

    order: list[int]
    cost: int


def plan_query(
    scopes: Iterable[Collection[int]], kept: Sequence[int], sizes: Sequence[int]
) -> Plan:
    """Plan to eliminate every variable of the scopes but the kept ones.

    Raises
    ------
    QueryTooCostlyError
        If no order is found within `MAX_QUERY_CELLS`.
    """
    graph: Graph = {}
    for scope in scopes:
        for variable in scope:
            graph.setdefault(variable, set()).update(scope)

    def cells(graph: Graph, variable: int) -> int:
        return prod([sizes[v] for v in graph[variable]])

    def new_links(graph: Graph, variable: int) -> int:
        if (n_cells := cells(graph, variable)) > MAX_QUERY_CELLS:
            return MAX_QUERY_CELLS * n_cells
        pairs = combinations(graph[variable], 2)
        return sum(sizes[a] * sizes[b] for a, b in pairs if b not in graph[a])

    plan = _greedy_plan(graph, kept, sizes, cells)
    if plan.cost > _WORTH_REPLANNING:
        plan = min(plan, _greedy_plan(graph, kept, sizes, new_links), key=_cost)
    if plan.cost > MAX_QUERY_CELLS:
        raise QueryTooCostlyError(
            f"An exact answer would take tables of at least {_show(plan.cost)} cells; "
            f"the limit is {MAX_QUERY_CELLS:,}. Ask for fewer variables, give more of "
            "the others, estimate the answer from unconditional samples, or fit with "
            "structure='decomposable' or a smaller max_marginal_size."
        )
    return plan


def _cost(plan: Plan) -> int:
    return plan.cost


def _show(n: int) -> str:
    return f"{n:,}" if n < 2**64 else f"2**{n.bit_length() - 1}"


def _greedy_plan(
    graph: Graph,
    kept: Sequence[int],
    sizes: Sequence[int],
    price: Callable[[Graph, int], int],
) -> Plan:
    """Always eliminate the cheapest variable. Stop once past the limit."""
    graph = {variable: set(near) for variable, near in graph.items()}
    prices = {variable: price(graph, variable) for variable in graph.keys() - set(kept)}
    heap = [(value, variable) for variable, value in prices.items()]
    heapify(heap)
    order, cost = [], prod(sizes[variable] for variable in kept)
    while prices and cost <= MAX_QUERY_CELLS:
        value, variable = heappop(heap)
        if prices.get(variable) != value:
            continue
        del prices[variable]
        order.append(variable)
        near = graph.pop(variable)
        cost += prod([sizes[v] for v in near])
        near.remove(variable)
        for other in near:
            graph[other] |= near
            graph[other].remove(variable)
        for other in near:
            if other in prices:
                prices[other] = price(graph, other)
                heappush(heap, (prices[other], other))
    return Plan(order, cost)
