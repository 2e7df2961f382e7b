"""Exact answers for one set of evidence, by variable elimination in logarithms.

Tables are small in most queries, so the number of Python calls decides the time.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count, repeat
from typing import Any

import numpy as np

from ..domain import Domain
from .arrays import Floats, log_sum, normalised
from .conditionals import Table
from .planning import MAX_QUERY_CELLS, plan_query

Evidence = Mapping[int, int]
"""A state for each of some variables."""

Step = Callable[[list[int], Floats], Floats]
"""Takes a bucket's variables and cells, and eliminates the first axis."""

MAX_CHAIN_CELLS = 2**25
"""The limit for sampling, which keeps all its tables and can turn to rejection."""

_FEW_CELLS = 256
_ALL = slice(None)


def _log_sum(logs: Floats) -> Floats:
    """Add along the first axis, in one call where calls cost more than cells."""
    return np.logaddexp.reduce(logs) if logs.size < _FEW_CELLS else log_sum(logs)


def _union(sets: Sequence[set[int]], positions: Iterable[int]) -> set[int]:
    return set().union(*map(sets.__getitem__, positions))


class Queries:
    """Variable elimination over conditionals, of which table i is variable i's."""

    def __init__(self, log_tables: Sequence[Table], domain: Domain) -> None:
        self._tables, self._domain, self._sizes = log_tables, domain, domain.sizes
        self._scopes = [set(variables) for variables, _ in log_tables]
        self._holders: list[set[int]] = [set() for _ in domain]
        for table, scope in enumerate(self._scopes):
            for variable in scope:
                self._holders[variable].add(table)
        self._has_zeros = any(logs.min() == -np.inf for _, logs in log_tables)

    def log_joint(self, kept: Sequence[int], evidence: Evidence) -> Floats:
        """Return log-probabilities of the kept variables, up to a constant."""
        tables = self.ancestors([*kept, *evidence])
        # Tables that the evidence cuts off matter only if they could rule it out.
        if not self._has_zeros:
            tables = self._connected(tables, kept, evidence)
        return self._eliminate(tables, kept, evidence, lambda _, logs: _log_sum(logs))

    def most_probable(self, evidence: Evidence) -> dict[int, int]:
        """Return the most probable joint state of the other variables."""
        choices = []

        def step(variables: list[int], logs: Floats) -> Floats:
            choices.append((variables, logs.argmax(axis=0)))
            return logs.max(axis=0)

        self._eliminate(range(len(self._sizes)), (), evidence, step)
        states: dict[int, int] = {}
        for (variable, *others), best in reversed(choices):
            states[variable] = int(best[tuple(states[other] for other in others)])
        return states

    def conditioned_ancestors(self, evidence: Evidence) -> list[Table]:
        """Return a chain of conditionals for the evidence's ancestors, given it.

        The other variables keep their own conditionals.
        """
        chain: list[Table] = []

        def step(variables: list[int], logs: Floats) -> Floats:
            sums = _log_sum(logs)
            child_last = np.moveaxis(normalised(logs, sums), 0, -1)
            chain.append(((*variables[1:], variables[0]), child_last))
            return sums

        self._eliminate(self.ancestors(evidence), (), evidence, step, MAX_CHAIN_CELLS)
        return chain[::-1]

    def ancestors(self, variables: Iterable[int]) -> set[int]:
        """Return variables and all that they are conditioned on, however remotely."""
        found: set[int] = set()
        new = set(variables)
        while new:
            found |= new
            new = _union(self._scopes, new) - found
        return found

    def _connected(
        self, tables: set[int], kept: Iterable[int], evidence: Evidence
    ) -> set[int]:
        """Return the tables that unknown variables link to the kept ones."""
        apart, seen, new = set(tables), set(evidence), set(kept)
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
        evidence: Evidence,
        step: Step,
        limit: int = MAX_QUERY_CELLS,
    ) -> Floats:
        """Plan the elimination of all but the kept variables, then carry it out."""
        known = set(evidence)
        scopes = {table: self._scopes[table] - known for table in sorted(tables)}
        plan = plan_query(scopes.values(), kept, self._sizes, limit)

        # With all axes in the order of elimination, tables line up by broadcasting.
        rank = dict(zip([*plan.neighbours, *kept], count())).__getitem__
        waiting: dict[int, list[Any]] = {variable: [] for variable in plan.neighbours}
        final: list[Any] = []
        for table, scope in scopes.items():
            variables, logs = self._tables[table]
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
            message = step(bucket, _product(bucket, waiting.pop(variable)))
            members = waiting.get(others[0], final) if others else final
            members.append((others, message))
        logs = _product(kept, final)
        if self._has_zeros and logs.max() == -np.inf:
            found = [(self._domain[v], state) for v, state in evidence.items()]
            given = {variable.name: variable.states[state] for variable, state in found}
            raise ValueError(f"Cannot condition on {given}: its probability is 0.")
        return logs


def _product(axes: Sequence[int], members: list[Table]) -> Floats:
    """Multiply tables whose variables all come in the order of the axes."""
    total = None
    for variables, logs in members:
        if len(variables) < len(axes):
            logs = logs[tuple([_ALL if axis in variables else None for axis in axes])]
        total = logs if total is None else total + logs
    return np.zeros(()) if total is None else total
