"""Choose the structure of a density model."""

from .climbing import climb
from .deepening import association_order, deepen, pays_to_deepen
from .workspace import Workspace
import os
# Past this, weighing every move of every family costs more than it finds.
_CLIMBING_VARIABLES = int(os.environ.get("WIDE", 300))
_CLIMBING_PARENTS = int(os.environ.get("MAXP", 3))
_FEWEST_CELLS, _MOST_CELLS = 2**6, 2**15
# With more rows than this for each cell, the climb misses next to nothing.
_PLENTY_OF_ROWS = int(os.environ.get("RPC", 500))


def plan_density(workspace: Workspace, is_predictive: bool) -> None:
    """Give each variable the parents that the criterion favours."""
    graph, n_rows = workspace.graph, workspace.n_rows
    max_cells = min(max(n_rows, _FEWEST_CELLS), _MOST_CELLS)
    if len(graph) > _CLIMBING_VARIABLES:
        order = association_order(workspace)
        deepen(workspace, order, order, first_cells=max_cells)
    elif not is_predictive:
        climb(workspace, _MOST_CELLS)
    else:
        climb(workspace, max_cells, _CLIMBING_PARENTS, float(os.environ.get('MINR', 4)))
        order = graph.order()
        unfinished = [
            child
            for child in order
            if len(graph.parents[child]) >= _CLIMBING_PARENTS
            or graph.parents[child]
            and graph.n_cells(graph.family(child)) * _PLENTY_OF_ROWS > n_rows
        ]
        is_crowded = 2 * sum(len(p) >= _CLIMBING_PARENTS for p in graph.parents) > len(graph)
        if is_crowded or pays_to_deepen(workspace, order, unfinished):
            deepen(workspace, order, unfinished)
