"""Choose the structure of a density model."""

from .climbing import climb
from .deepening import association_order, deepen
from .workspace import Workspace
import os

_CLIMBING_VARIABLES = int(os.environ.get("WIDE", 300))
CC = float(os.environ.get("CC", 2))
DC = float(os.environ.get("DC", 0.5))
DMAX = int(os.environ.get("DMAX", 4096))
CMAX = int(os.environ.get("CMAX", 2**15))
TREE = int(os.environ.get("TREE", 0))


def deepening_cells(workspace: Workspace) -> int:
    """Return the largest table that a parent's main effect may be worth."""
    return int(min(max(DC * workspace.n_rows, 64), DMAX))


def plan_density(workspace: Workspace) -> None:
    """Give each variable the parents that predict it best."""
    graph = workspace.graph
    climbing_cells = int(min(max(CC * workspace.n_rows, 64), CMAX))
    if len(graph) > _CLIMBING_VARIABLES:
        order = association_order(workspace)
        deepen(workspace, order, climbing_cells, max_rounds=1)
    else:
        if graph.decomposable or TREE:
            deepen(
                workspace, association_order(workspace), climbing_cells, max_rounds=1
            )
        climb(workspace, climbing_cells)
        order = graph.order()
    deepen(workspace, order, deepening_cells(workspace))
