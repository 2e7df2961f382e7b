"""Choose the order in which one query sums its variables out, and price it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from heapq import heappop, heappush
from itertools import combinations
from math import prod
from typing import NamedTuple

from ..exceptions import QueryTooCostlyError

MAX_QUERY_CELLS = 2**27
"""The most cells that the tables of one query may have together: about 1 GB."""

# Below these costs, each finer order would take longer to find than it could save.
_WORTH_PRICING = 2**12
_WORTH_COUNTING_LINKS = 2**16
# With this many neighbours a variable is out of reach, and not worth pricing.
_HUB = 64

Neighbours = dict[int, set[int]]
Order = Callable[[Neighbours, set[int]], Iterable[int]]
"""Lists some variables of a graph, which loses each before the next is asked for."""


class QueryPlan(NamedTuple):
    """An order of elimination.

    Attributes
    ----------
    neighbours : dict
        The variables in turn, each with the others of the table that it builds.
    cost : int
        The cells of all those tables, and of the answer.
    """

    neighbours: Neighbours
    cost: int


def plan_query(
    scopes: Collection[Collection[int]],
    kept: Sequence[int],
    sizes: Sequence[int],
    limit: int = MAX_QUERY_CELLS,
) -> QueryPlan:
    """Plan to eliminate every variable of the scopes but the kept ones.

    Raises
    ------
    QueryTooCostlyError
        If no order is found within the limit, which is `MAX_QUERY_CELLS` at most.
    """
    plan = _follow(_fewest_neighbours_first, scopes, kept, sizes)
    for worth, price in (_WORTH_PRICING, _cells), (_WORTH_COUNTING_LINKS, _new_links):
        if plan.cost <= worth:
            break
        finer = _follow(partial(_cheapest_first, price, sizes), scopes, kept, sizes)
        plan = finer if finer.cost < plan.cost else plan
    check_cost(plan.cost, limit)
    return plan


def check_cost(n_cells: int, limit: int) -> None:
    """Refuse work past a limit, before it is begun."""
    if n_cells > limit:
        raise QueryTooCostlyError(
            f"An exact answer would take tables of at least {_show(n_cells)} cells; "
            f"the limit is {limit:,}. Fit with structure='tables', or with "
            "structure='decomposable' and ask for a few variables at a time."
        )


def _show(n: int) -> str:
    return f"{n:,}" if n < 2**64 else f"2**{n.bit_length() - 1}"


def _follow(
    order: Order,
    scopes: Iterable[Collection[int]],
    kept: Sequence[int],
    sizes: Sequence[int],
) -> QueryPlan:
    """Eliminate variables from the scopes' graph. Stop once past the limit."""
    graph: Neighbours = defaultdict(set)
    for scope in scopes:
        for variable in scope:
            graph[variable].update(scope)
    size = sizes.__getitem__
    neighbours, cost = {}, prod(map(size, kept))
    for variable in order(graph, graph.keys() - kept):
        near = neighbours[variable] = graph.pop(variable)
        if (cost := cost + prod(map(size, near))) > MAX_QUERY_CELLS:
            break
        near.remove(variable)
        for other in near:
            graph[other] |= near
            graph[other].remove(variable)
    return QueryPlan(neighbours, cost)


def _fewest_neighbours_first(graph: Neighbours, variables: set[int]) -> list[int]:
    return sorted(sorted(variables), key=lambda variable: len(graph[variable]))


def _cheapest_first(
    price: Callable[[Sequence[int], Neighbours, int], int],
    sizes: Sequence[int],
    graph: Neighbours,
    variables: set[int],
) -> Iterator[int]:
    """Always yield the cheapest variable, and then price its neighbours again."""
    prices = {variable: price(sizes, graph, variable) for variable in variables}
    heap = sorted(zip(prices.values(), prices, strict=True))
    while prices:
        value, variable = heappop(heap)
        if prices.get(variable) != value:
            continue
        del prices[variable]
        near = [other for other in graph[variable] if other in prices]
        yield variable
        for other in near:
            if (value := price(sizes, graph, other)) != prices[other]:
                prices[other] = value
                heappush(heap, (value, other))


def _cells(sizes: Sequence[int], graph: Neighbours, variable: int) -> int:
    near = graph[variable]
    return prod(map(sizes.__getitem__, near)) if len(near) < _HUB else len(near) << _HUB


def _new_links(sizes: Sequence[int], graph: Neighbours, variable: int) -> int:
    if (n_cells := _cells(sizes, graph, variable)) > MAX_QUERY_CELLS:
        return MAX_QUERY_CELLS * n_cells
    pairs = combinations(graph[variable], 2)
    return sum(sizes[a] * sizes[b] for a, b in pairs if b not in graph[a])
