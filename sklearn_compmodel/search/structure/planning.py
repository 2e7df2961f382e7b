"""Choose the structure of a density model."""

from .climbing import climb, is_crowded
from .deepening import association_order, deepen, pays_to_deepen
from .workspace import Workspace

# Past this, weighing every move of every family costs more than it finds.
_CLIMBING_VARIABLES = 300
# In a graph with this many parents a variable, deepening finds more, and sooner.
_CROWDED = 3
_FEWEST_CELLS, _MOST_CELLS = 2**6, 2**15
# A table with fewer rows a cell is not split any further by the climb.
_SCARCE_ROWS = 10
# With more rows a cell, the climb misses next to nothing.
_PLENTY_OF_ROWS = 500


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
        climb(workspace, max_cells, _CROWDED, n_rows / _SCARCE_ROWS)
        order = graph.order()
        unfinished = [
            child
            for child in order
            if len(graph.parents[child]) >= _CROWDED
            or (
                graph.parents[child]
                and graph.n_cells(graph.family(child)) * _PLENTY_OF_ROWS > n_rows
            )
        ]
        if is_crowded(graph, _CROWDED) or pays_to_deepen(workspace, order, unfinished):
            deepen(workspace, order, unfinished)
