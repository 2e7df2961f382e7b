"""Grow marginals past the size at which a raw table pays, in a fixed order.

Smoothing lets a large table act as an additive model, so a further parent can pay by
its main effect alone.
"""

from collections.abc import Sequence

import numpy as np

from ..counting import count_tables
from ..tables import Conditional
from .ordering import strongest_first
from .screening import Screen
from .workspace import Workspace
import os

_SHORTLIST = int(os.environ.get("SHORT", 1))
_PROMISE = float(os.environ.get("PROMISE", 0.5))


DC = float(os.environ.get("DC", .5))
DMAX = int(os.environ.get("DMAX", 4096))


def deepening_cells(workspace: Workspace) -> int:
    """Return the largest table that a parent's main effect may be worth."""
    return int(min(max(DC * workspace.n_rows, 64), DMAX))


def _current(workspace: Workspace) -> list[Conditional]:
    return workspace.smoothed([entry.counts for entry in workspace.ledger.entries])


def association_order(workspace: Workspace) -> list[int]:
    """Order the variables by the strength of their pairwise dependence."""
    graph = workspace.graph
    varying = np.flatnonzero(graph.sizes > 1).tolist()
    screen = Screen(workspace, range(len(graph)))
    scores = screen.scores(varying, _current(workspace), earlier_only=False)
    return strongest_first(graph, scores)


def deepen(
    workspace: Workspace,
    order: Sequence[int],
    max_cells: int,
    children: Sequence[int] | None = None,
    max_rounds: int = 64,
) -> None:
    """Give each variable further parents from earlier in the order, while they pay."""
    graph, criterion, ledger = workspace.graph, workspace.criterion, workspace.ledger
    growing = list(order if children is None else children)
    if not growing:
        return
    screen = Screen(workspace, order)
    tables = [ledger.entries[child].counts for child in growing]
    conditionals = dict(zip(growing, workspace.smoothed(tables), strict=True))
    for _ in range(max_rounds):
        allowed = {
            child: graph.may_join(graph.family(child), max_cells) for child in growing
        }
        growing = [child for child in growing if allowed[child].any()]
        if not growing:
            return
        families, costs = [], []
        for child, scores in screen.scores(growing, conditionals, earlier_only=True):
            cost = criterion.smoothed_link_cost(
                (graph.sizes - 1) * (graph.sizes[child] - 1)
            )
            promise = np.where(allowed[child], scores - _PROMISE * cost, -np.inf)
            for _ in range(_SHORTLIST):
                other = int(promise.argmax())
                if promise[other] <= 0:
                    break
                promise[other] = -np.inf
                families.append((*graph.parents[child], other, child))
                costs.append(cost[other])

        tables = count_tables(workspace.rows, families)
        smoothed = workspace.smoothed(tables)
        gains = np.array(
            [
                criterion.fit(table, new)
                - criterion.fit(
                    ledger.entries[family[-1]].counts, conditionals[family[-1]]
                )
                for family, table, new in zip(families, tables, smoothed, strict=True)
            ]
        ) - np.array(costs)
        best: dict[int, int] = {}
        for at in np.argsort(-gains, kind="stable").tolist():
            if gains[at] > 1e-6:
                best.setdefault(families[at][-1], at)
        if not best:
            return
        chosen = list(best.values())
        entries = ledger.price(
            [families[at] for at in chosen], [tables[at] for at in chosen]
        )
        grown = set()
        for at, entry in zip(chosen, entries, strict=True):
            if workspace.attempt("add", gains[at], [entry]):
                grown.add(entry.family[-1])
                conditionals[entry.family[-1]] = smoothed[at]
        growing = [child for child in growing if child in grown]
