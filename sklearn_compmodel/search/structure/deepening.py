"""Grow marginals past the size at which a raw table pays, in a fixed order.

Smoothing lets a large table act as an additive model, so a further parent can pay by
its main effect alone.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from ...rows import Variables, in_batches
from ..smoothing import Conditional
from .criteria import Floats
from .ledger import Entry
from .ordering import linked_first, strongest_first
from .screening import Screen
from .workspace import Workspace

# A candidate is counted if its screening score reaches this share of its cost.
_PROMISE = 0.5
# Screening costs cells times variables, so only a narrow table affords large ones.
_FEW_VARIABLES = 128
_SAMPLE_STEP, _FEWEST_SAMPLED = 4, 4
# In nats for each row and variable.
_WORTHWHILE_GAIN = 1e-3


def deepening_cells(workspace: Workspace) -> int:
    """Return the largest table that a parent's main effect may be worth."""
    n_rows = workspace.n_rows
    if len(workspace.graph) <= _FEW_VARIABLES:
        return max(min(n_rows // 2, 2**11), min(n_rows // 16, 2**15), 2**6)
    return max(min(n_rows // 2, 2**10), 2**6)


def association_order(workspace: Workspace) -> list[int]:
    """Order the variables: those with links first, then the rest by dependence.

    What that shows of their dependence also sets the criterion's costs.
    """
    graph = workspace.graph
    order = linked_first(graph)
    loose = [v for v in order if not graph.neighbours[v] and graph.sizes[v] > 1]
    best = np.array([np.inf if linked else 0.0 for linked in graph.neighbours])

    def scores() -> Iterator[tuple[int, Floats]]:
        screen = Screen(workspace, order)
        for children, rows in screen.scores(loose, workspace.smoothed(loose)):
            best[children] = rows.max(axis=1)
            yield from zip(children, rows, strict=True)

    ordered = strongest_first(graph, scores())
    workspace.criterion.price_links(best)
    return ordered


def deepen(
    workspace: Workspace,
    order: Sequence[int],
    children: Sequence[int],
    first_cells: int = 0,
) -> None:
    """Give variables further parents from earlier in the order, while those pay.

    In the first round, tables may have up to `first_cells` cells if that is more
    than usual.
    """
    criterion, ledger = workspace.criterion, workspace.ledger
    screen = Screen(workspace, order) if children else None
    conditionals = workspace.smoothed(children)
    max_cells = max(first_cells, deepening_cells(workspace))
    while screen is not None and conditionals:
        families = list(_promising(workspace, screen, conditionals, max_cells))
        tables = workspace.extensions.tables(families)
        before = [conditionals[family[-1]] for family in families]
        after = workspace.extended(tables, before)
        steps = []
        for family, table, old, new in zip(
            families, tables, before, after, strict=True
        ):
            current = ledger.entries[family[-1]].counts
            gain = criterion.fit(table, new) - criterion.fit(current, old)
            gain -= criterion.smoothed_link_cost
            if gain > workspace.rounding_error:
                steps.append((gain, family, table, new))
        steps.sort(key=lambda step: -step[0])
        grown = {
            family[-1]: new
            for gain, family, table, new in steps
            if workspace.attempt("add", gain, [Entry(family, table)])
        }
        workspace.conditionals.update(
            {workspace.graph.family(c): new for c, new in grown.items()}
        )
        conditionals = {child: grown[child] for child in conditionals if child in grown}
        max_cells = deepening_cells(workspace)


def pays_to_deepen(
    workspace: Workspace, order: Sequence[int], children: Sequence[int]
) -> bool:
    """Screen a sample of the variables, since on many tables none would gain."""
    sample = children[len(children) % _SAMPLE_STEP :: _SAMPLE_STEP]
    if len(sample) < _FEWEST_SAMPLED:
        return True
    conditionals = workspace.smoothed(sample)
    links = _promising(
        workspace, Screen(workspace, order), conditionals, deepening_cells(workspace)
    )
    cost = workspace.criterion.smoothed_link_cost
    gain = sum(max(score - cost, 0) for score in links.values())
    return gain > _WORTHWHILE_GAIN * workspace.n_rows * len(sample)


def _promising(
    workspace: Workspace,
    screen: Screen,
    conditionals: dict[int, Conditional],
    max_cells: int,
) -> dict[Variables, float]:
    """Return each family with its best further parent, and that parent's score."""
    graph, criterion = workspace.graph, workspace.criterion
    children = np.array(list(conditionals))
    growing = [
        child
        for batch in in_batches(children, [len(graph)] * len(children))
        for child in batch[graph.may_join(batch.tolist(), max_cells).any(1)].tolist()
    ]
    found = {}
    for batch, scores in screen.scores(growing, conditionals):
        scores[~graph.may_join(batch, max_cells)] = 0
        best = zip(scores.argmax(1).tolist(), scores.max(1).tolist(), strict=True)
        for child, (other, score) in zip(batch, best, strict=True):
            if score > _PROMISE * criterion.smoothed_link_cost:
                found[(*graph.parents[child], other, child)] = score
    return found
