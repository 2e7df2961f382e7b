"""Grow marginals past the size at which a raw table pays, in a fixed order.

Smoothing lets a large table act as an additive model, so a further parent can pay by
its main effect alone.
"""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from ..._typing import Floats
from ...rows import Variables, in_batches
from ..smoothing import Conditional, extend_conditionals
from .ledger import FamilyTable
from .ordering import linked_first, strongest_first
from .screening import Screen
from .workspace import Workspace

# Screening costs a table's cells times the variables, and smoothing it thirty passes
# over its cells. Past this size, that must stay small beside a round over the rows.
_CHEAP_CELLS, _ROWS_A_CELL = 2**11, 16


def association_order(workspace: Workspace) -> list[int]:
    """Order the variables: those with links first, then the rest by dependence.

    What that shows of their dependence also sets the criterion's costs.
    """
    graph = workspace.graph
    order = linked_first(graph)
    loose = [v for v in order if not graph.neighbours[v] and graph.sizes[v] > 1]
    best = np.array([np.inf if linked else 0.0 for linked in graph.neighbours])

    def scores() -> Iterator[tuple[Sequence[int], Floats]]:
        screen = Screen(workspace, order)
        for children, rows in screen.scores(loose, workspace.smoothed(loose)):
            best[children] = rows.max(axis=1)
            yield children, rows

    ordered = strongest_first(graph, scores())
    workspace.criterion.price_links(best)
    return ordered


def deepen(workspace: Workspace, order: Sequence[int], children: Sequence[int]) -> None:
    """Give variables further parents from earlier in the order, while those pay."""
    criterion, entries = workspace.criterion, workspace.ledger.entries
    screen, conditionals = Screen(workspace, order), workspace.smoothed(children)
    while conditionals:
        families = _promising(workspace, screen, conditionals)
        tables = workspace.extensions.tables(families)
        before = [conditionals[family[-1]] for family in families]
        after = extend_conditionals([t / workspace.rows.unit for t in tables], before)
        gains = [
            criterion.fit(table, new)
            - criterion.fit(entries[family[-1]].counts, old)
            - criterion.smoothed_link_cost
            for family, table, old, new in zip(
                families, tables, before, after, strict=True
            )
        ]
        grown = []
        for at in sorted(range(len(gains)), key=gains.__getitem__, reverse=True):
            entry = FamilyTable(families[at], tables[at])
            if gains[at] > workspace.rounding_error and workspace.attempt(
                "add", gains[at], [entry]
            ):
                workspace.conditionals[entry.family] = after[at]
                grown.append(at)
        conditionals = {families[at][-1]: after[at] for at in sorted(grown)}


def _promising(
    workspace: Workspace, screen: Screen, conditionals: dict[int, Conditional]
) -> list[Variables]:
    """Return the families that may gain, each with its best further parent."""
    graph = workspace.graph
    affordable = max(_CHEAP_CELLS, workspace.n_rows // _ROWS_A_CELL)
    affordable = min(affordable, workspace.max_cells)
    # A first parent is what a large table is most often for.
    limits = {
        child: affordable if graph.parents[child] else workspace.max_cells
        for child in conditionals
    }

    def may_join(children: Sequence[int]) -> NDArray[np.bool_]:
        return graph.may_join(children, [limits[child] for child in children])

    growing = [
        child
        for batch in in_batches(list(limits), [len(graph)] * len(limits))
        for child in compress(batch, np.asarray(may_join(batch).any(axis=1)))
    ]
    families = []
    for batch, scores in screen.scores(growing, conditionals):
        scores[~may_join(batch)] = 0
        most = scores.max(axis=1)
        best = zip(batch, scores.argmax(1).tolist(), most > 0, strict=True)
        families += [(*graph.parents[c], other, c) for c, other, gains in best if gains]
    return families
