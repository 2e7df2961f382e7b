"""Exact answers for one set of evidence, by variable elimination in logarithms."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .arrays import Floats, log_sum, normalised
from .conditionals import Table
from .planning import plan_query

Evidence = Mapping[int, int]
"""A state for each of some variables."""

_FEW_CELLS = 1024


class ImpossibleEvidenceError(ValueError):
    """The evidence has probability 0."""


def _ancestors(log_tables: Sequence[Table], variables: Iterable[int]) -> list[int]:
    """Return the variables and all that they are conditioned on, however remotely."""
    found = set(variables)
    waiting = list(found)
    while waiting:
        for parent in log_tables[waiting.pop()][0]:
            if parent not in found:
                found.add(parent)
                waiting.append(parent)
    return sorted(found)


def _observed(table: Table, evidence: Evidence) -> Table:
    variables, logs = table
    index = tuple([evidence.get(v, slice(None)) for v in variables])
    return tuple([v for v in variables if v not in evidence]), logs[(*index, ...)]


def _split_off(
    tables: list[Table], kept: Iterable[int]
) -> tuple[list[Table], list[Table]]:
    """Separate the tables that are connected with some variables from the others."""
    holders: dict[int, list[int]] = {}
    for position, (variables, _) in enumerate(tables):
        for variable in variables:
            holders.setdefault(variable, []).append(position)
    apart = dict(enumerate(tables))
    connected = []
    waiting = list(kept)
    while waiting:
        for position in holders.pop(waiting.pop(), ()):
            if position in apart:
                connected.append(apart.pop(position))
                waiting += connected[-1][0]
    return connected, list(apart.values())


def _log_sum(logs: Floats) -> Floats:
    """Add along the first axis, in one call where calls cost more than cells."""
    return np.logaddexp.reduce(logs) if logs.size < _FEW_CELLS else log_sum(logs)


def _eliminate(
    tables: list[Table],
    kept: Sequence[int],
    sizes: Sequence[int],
    reduce: Callable[[Floats], Floats],
) -> Iterator[Table]:
    """Yield each bucket, with the variable to eliminate first, then the kept table."""
    order = plan_query([variables for variables, _ in tables], kept, sizes).order
    ranked = [*order, *kept]
    rank = {variable: position for position, variable in enumerate(ranked)}
    buckets: list[list[tuple[list[int], Floats]]] = [[] for _ in range(len(order) + 1)]

    def file(ranks: list[int], logs: Floats) -> None:
        buckets[min([*ranks[:1], len(order)])].append((ranks, logs))

    def product(axes: Sequence[int], members: list[tuple[list[int], Floats]]) -> Floats:
        logs = np.zeros([sizes[ranked[axis]] for axis in axes])
        for ranks, member in members:
            logs += member[tuple([slice(None) if a in ranks else None for a in axes])]
        members.clear()
        return logs

    for variables, logs in tables:
        ranks = [rank[variable] for variable in variables]
        axes = sorted(range(len(ranks)), key=ranks.__getitem__)
        file(sorted(ranks), logs.transpose(axes))
    for members in buckets[:-1]:
        axes = sorted({axis for ranks, _ in members for axis in ranks})
        logs = product(axes, members)
        file(axes[1:], reduce(logs))
        yield tuple([ranked[axis] for axis in axes]), logs
    logs = product(range(len(order), len(ranked)), buckets[-1])
    if logs.max() == -np.inf:
        raise ImpossibleEvidenceError
    yield tuple(kept), logs


def log_joint(
    log_tables: Sequence[Table],
    sizes: Sequence[int],
    kept: Sequence[int],
    evidence: Evidence,
) -> Floats:
    """Return log-probabilities of the kept variables, up to a constant."""
    needed = _ancestors(log_tables, [*kept, *evidence])
    tables, apart = _split_off(
        [_observed(log_tables[v], evidence) for v in needed], kept
    )
    # Tables that the evidence cuts off matter only if they could rule it out.
    if evidence and any(logs.min() == -np.inf for _, logs in apart):
        tables += apart
    for _, logs in _eliminate(tables, kept, sizes, _log_sum):
        pass
    return logs


def most_probable_states(
    log_tables: Sequence[Table], sizes: Sequence[int], evidence: Evidence
) -> dict[int, int]:
    """Return the most probable joint state of the variables outside the evidence."""
    tables = [_observed(table, evidence) for table in log_tables]
    *buckets, _ = _eliminate(tables, (), sizes, np.maximum.reduce)
    states: dict[int, int] = {}
    for (variable, *others), logs in reversed(buckets):
        index: Any = (slice(None), *(states[other] for other in others))
        states[variable] = int(logs[index].argmax())
    return states


def conditioned_ancestors(
    log_tables: Sequence[Table], sizes: Sequence[int], evidence: Evidence
) -> list[Table]:
    """Return a chain of conditionals for the evidence's ancestors, given the evidence.

    The other variables keep their own conditionals. Each table has its child last.
    """
    needed = _ancestors(log_tables, evidence)
    tables = [_observed(log_tables[variable], evidence) for variable in needed]
    *buckets, _ = _eliminate(tables, (), sizes, _log_sum)
    return [
        ((*others, variable), np.moveaxis(normalised(logs, _log_sum(logs)), 0, -1))
        for (variable, *others), logs in reversed(buckets)
    ]
