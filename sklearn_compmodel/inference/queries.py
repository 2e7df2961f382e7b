"""Exact answers for one set of evidence, by variable elimination in logarithms.

Tables are small in most queries, so the number of Python calls decides the time.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import count, repeat
from typing import Any

import numpy as np

from .._typing import Floats
from ..domain import Condition
from ..factors import Network
from .arrays import log, log_sum, normalised
from .conditionals import Table
from .planning import MAX_QUERY_CELLS, check_cost, plan_query

Reduction = Callable[[list[int], Floats], Floats]
"""Takes a bucket's variables and cells, and eliminates the first axis."""

LISTING_COST = 8
"""Listing a cell of a table with terms takes as long as summing so many."""

_FEW_CELLS = 256
_ALL = slice(None)


def _log_sum(logs: Floats) -> Floats:
    """Add along the first axis, in one call where calls cost more than cells."""
    return np.logaddexp.reduce(logs) if logs.size < _FEW_CELLS else log_sum(logs)


def _union(sets: Sequence[set[int]], positions: Iterable[int]) -> set[int]:
    return set().union(*map(sets.__getitem__, positions))


class Queries:
    """Variable elimination over a network's conditionals.

    Table i is node i's. The nodes are the variables and, in a network without terms,
    the steps of each variable that has them. With terms, a table is listed when needed.
    """

    def __init__(self, network: Network) -> None:
        self._network, self.sizes = network, list(network.domain.sizes)
        self._tables: list[Table] = []
        self._step_node: dict[int, int] = {}
        if network.terms:
            self._scopes = [{v, *parents} for v, parents in enumerate(network.parents)]
        else:
            node = self._step_node = dict(
                zip(network.log_shares, count(len(self.sizes)))
            )
            for variables, logs in network.tables:
                self._tables.append((tuple(node.get(v, v) for v in variables), logs))
            for v, step in node.items():
                self._tables.append(self._tables[v])
                self._tables[v] = (step, v), network.step_table(v)
                self.sizes.append(len(self._tables[v][1]))
            self._scopes = [set(variables) for variables, _ in self._tables]
        self._holders: list[set[int]] = [set() for _ in self.sizes]
        for table, scope in enumerate(self._scopes):
            for variable in scope:
                self._holders[variable].add(table)
        self._has_zeros = any(logs.min() == -np.inf for logs in network.log_tables)

    def log_joint(
        self, kept: Sequence[int], given: Condition, limit: int = MAX_QUERY_CELLS
    ) -> Floats:
        """Return log-probabilities of the kept variables, up to a constant."""
        tables = self._ancestors([*kept, *given.variables])
        # Tables that the evidence cuts off matter only if they could rule it out.
        if not self._has_zeros:
            tables = self._connected(tables, kept, self._known(given))
        return self._eliminate(tables, kept, given, lambda _, t: _log_sum(t), limit)

    def most_probable(self, given: Condition) -> dict[int, int]:
        """Return the most probable joint state of the variables that are not known."""
        choices = []

        def reduce(variables: list[int], logs: Floats) -> Floats:
            choices.append((variables, logs.argmax(axis=0)))
            return logs.max(axis=0)

        self._eliminate(range(len(self.sizes)), (), given, reduce, MAX_QUERY_CELLS)
        states: dict[int, int] = {}
        for (variable, *others), best in reversed(choices):
            states[variable] = int(best[tuple(states[other] for other in others)])
        return {v: s for v, s in states.items() if v < len(self._network.order)}

    def conditioned_ancestors(self, given: Condition, limit: int) -> list[Table]:
        """Return a chain of conditionals for the evidence's ancestors, given it.

        The other variables keep their own conditionals.
        """
        chain: list[Table] = []

        def reduce(variables: list[int], logs: Floats) -> Floats:
            sums = _log_sum(logs)
            child_last = np.moveaxis(normalised(logs, sums), 0, -1)
            chain.append(((*variables[1:], variables[0]), child_last))
            return sums

        tables = self._ancestors(self._network.ancestors(given.variables))
        self._eliminate(tables, (), given, reduce, limit)
        return chain[::-1]

    def _ancestors(self, variables: Iterable[int]) -> set[int]:
        found = self._network.ancestors(variables)
        return found | {step for v, step in self._step_node.items() if v in found}

    def _known(self, given: Condition) -> dict[int, int]:
        step_of, known = self._network.step_of, given.known
        nodes = self._step_node.items()
        return known | {node: step_of[v][known[v]] for v, node in nodes if v in known}

    def _connected(
        self, tables: set[int], kept: Iterable[int], known: Iterable[int]
    ) -> set[int]:
        """Return the tables that unknown variables link to the kept ones."""
        apart, seen, new = set(tables), set(known), set(kept)
        while new:
            seen |= new
            holders = _union(self._holders, new) & apart
            apart -= holders
            new = _union(self._scopes, holders) - seen
        return tables - apart

    def _eliminate(
        self,
        tables: Iterable[int],
        kept: Sequence[int],
        given: Condition,
        reduce: Reduction,
        limit: int,
    ) -> Floats:
        """Plan the elimination of all but the kept variables, then carry it out."""
        network, evidence = self._network, self._known(given)
        known = set(evidence)
        scopes = {table: self._scopes[table] - known for table in sorted(tables)}
        if network.terms:
            n_cells = sum(network.n_cells(table, evidence) for table in scopes)
            check_cost(n_cells, limit // LISTING_COST)
        plan = plan_query(scopes.values(), kept, self.sizes, limit)

        # With all axes in the order of elimination, tables line up by broadcasting.
        rank = dict(zip([*plan.neighbours, *kept], count())).__getitem__
        waiting: dict[int, list[Any]] = {variable: [] for variable in plan.neighbours}
        final: list[Any] = []
        for table, scope in scopes.items():
            variables, logs = (
                network.listed(table, evidence)
                if network.terms
                else self._tables[table]
            )
            if table in given.allowed:
                logs = logs + log(given.allowed[table])
            if len(scope) < len(variables):
                logs = logs[tuple(map(evidence.get, variables, repeat(_ALL)))]
                variables = tuple(filter(scope.__contains__, variables))
            if len(scope) > 1:
                axes = tuple(sorted(scope, key=rank))
                variables, logs = axes, logs.transpose(*map(variables.index, axes))
            members = waiting.get(variables[0], final) if scope else final
            members.append((variables, logs))
        for variable, near in plan.neighbours.items():
            others = sorted(near, key=rank)
            bucket = [variable, *others]
            message = reduce(bucket, _product(bucket, waiting.pop(variable)))
            members = waiting.get(others[0], final) if others else final
            members.append((others, message))
        logs = _product(kept, final)
        if self._has_zeros and logs.max() == -np.inf:
            raise given.impossible()
        return logs


def _product(axes: Sequence[int], members: list[Table]) -> Floats:
    """Multiply tables whose variables all come in the order of the axes."""
    total = None
    for variables, logs in members:
        if len(variables) < len(axes):
            logs = logs[tuple([_ALL if axis in variables else None for axis in axes])]
        total = logs if total is None else total + logs
    return np.zeros(()) if total is None else total
