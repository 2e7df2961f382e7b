"""A model's tables listed in full, with their steps and terms multiplied in."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from math import prod

import numpy as np

from ..exceptions import QueryTooCostlyError
from ..factors import Network
from ..inference.arrays import spread
from ..inference.conditionals import ChainLink, Table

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
    network: Network, scopes: Sequence[Sequence[int]], links: Sequence[ChainLink]
) -> list[tuple[int, ...]]:
    """Return each table's variables, followed by those that its terms add.

    If variables that no table holds have steps or terms, each gets a scope too.
    """
    found = [dict.fromkeys(scope) for scope in scopes]
    uncovered = [link.variables[-1] for link in links if link.source == len(scopes)]
    for (*_, child), _, source in links[: len(links) - len(uncovered)]:
        found[source] |= dict.fromkeys(network.parents[child])
    if any(v in network.terms or v in network.log_shares for v in uncovered):
        found += [dict.fromkeys([*network.parents[v], v]) for v in uncovered]
    return list(map(tuple, found))


def generating_tables(
    network: Network, tables: Sequence[Table], links: Sequence[ChainLink]
) -> list[Table]:
    """Return tables over the variables' own states that compose to the model."""
    if not network.terms and not network.log_shares:
        return list(tables)
    sizes = network.domain.sizes
    scopes = with_terms(network, [scope for scope, _ in tables], links)
    _check(prod(sizes[v] for v in scope) for scope in scopes)
    listed, seen = [], set[int]()
    for at, scope in enumerate(scopes):
        new, joint = set(scope) - seen, np.ones([sizes[v] for v in scope])
        seen |= new
        # What a table says of earlier variables is kept, though composing ignores it.
        for own, table in tables[at : at + 1]:
            for axis, v in enumerate(own):
                if v in new:
                    table = table.sum(axis=axis, keepdims=True)
                elif v in network.log_shares:
                    shares = np.exp(network.step_table(v))
                    table = np.moveaxis(
                        np.tensordot(table, shares, (axis, 0)), -1, axis
                    )
            joint *= spread(own, table, scope)
        for v in new:
            joint *= np.exp(spread(*network.listed(v), scope))
        listed.append((scope, joint))
    return listed
