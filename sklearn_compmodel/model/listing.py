"""A model's tables listed in full, with their steps and terms multiplied in."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from math import prod

import numpy as np

from ..exceptions import QueryTooCostlyError
from ..factors import Network
from ..inference.arrays import spread
from ..inference.conditionals import Table, uniform_tables, with_new_axes

# About half a gigabyte.
_MAX_CELLS = 2**26


def _check(n_cells: Iterable[int]) -> None:
    if (total := sum(n_cells)) > _MAX_CELLS:
        raise QueryTooCostlyError(
            f"Listed in full, the tables would have about 2**{total.bit_length()} "
            f"cells; the limit is {_MAX_CELLS:,}. Fit with structure='tables', which "
            "has no terms, and if need be with a smaller n_bins."
        )


def listed_conditionals(network: Network) -> Iterator[Table]:
    """Return each variable's probabilities given its parents, in the model's order."""
    _check(map(network.n_cells, network.order))
    return ((v, np.exp(logs)) for v, logs in map(network.listed, network.order))


def with_terms(
    network: Network, tables: Sequence[Table]
) -> list[tuple[Table, tuple[int, ...]]]:
    """Return each table with its variables, followed by those that its terms add.

    Variables that no table holds get uniform ones first, if terms or steps need them.
    """
    uniform = uniform_tables(tables, [logs.shape[-1] for logs in network.log_tables])
    refined = {*network.log_shares, *network.terms}.union(*network.parents)
    if any(v in refined for (v,), _ in uniform):
        tables = [*uniform, *tables]
    found = []
    for (scope, table), new in with_new_axes(tables):
        added = (parent for axis in new for parent in network.parents[scope[axis]])
        found.append(((scope, table), tuple(dict.fromkeys([*scope, *added]))))
    return found


def generating_tables(network: Network, tables: Sequence[Table]) -> list[Table]:
    """Return tables over the variables' own states that compose to the model."""
    if not network.terms and not network.log_shares:
        return list(tables)
    sizes, parts = network.domain.sizes, with_terms(network, tables)
    _check(prod(sizes[v] for v in scope) for _, scope in parts)
    listed, seen = [], set[int]()
    for (own, table), scope in parts:
        new = set(scope) - seen
        seen |= new
        # What a table says of earlier variables is kept, though composing ignores it.
        for axis, v in enumerate(own):
            if v in new:
                table = table.sum(axis=axis, keepdims=True)
            elif v in network.log_shares:
                shares = np.exp(network.step_table(v))
                table = np.moveaxis(np.tensordot(table, shares, (axis, 0)), -1, axis)
        joint = spread(own, table, scope) * np.ones([sizes[v] for v in scope])
        for v in new:
            joint *= np.exp(spread(*network.listed(v), scope))
        listed.append((scope, joint))
    return listed
