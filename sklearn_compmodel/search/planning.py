"""Choose the structure of a density model."""

from .climbing import climb
from .deepening import association_order, deepen, deepening_cells
from .workspace import Workspace
import os

_CLIMBING_VARIABLES = int(os.environ.get("WIDE", 300))
CC = float(os.environ.get("CC", 1))
DC = float(os.environ.get("DC", 0.5))
DMAX = int(os.environ.get("DMAX", 4096))
CMAX = int(os.environ.get("CMAX", 2**15))
RPC = int(os.environ.get("RPC", 500))
MINP = int(os.environ.get("MINP", 1))
from .gains import MAXP


def plan_density(workspace: Workspace) -> None:
    """Give each variable the parents that predict it best."""
    graph = workspace.graph
    climbing_cells = int(min(max(CC * workspace.n_rows, 64), CMAX))
    if len(graph) > _CLIMBING_VARIABLES:
        order = association_order(workspace)
        deepen(workspace, order, climbing_cells, max_rounds=1)
        deepen(workspace, order, deepening_cells(workspace))
        return
    climb(workspace, climbing_cells)
    # Where a table has many rows for each cell, the climb has missed little.
    order = graph.order()
    starved = [
        child
        for child in order
        if len(graph.parents[child]) >= MAXP
        or graph.n_cells(graph.family(child)) * RPC > workspace.n_rows and len(graph.parents[child]) >= MINP
    ]
    deepen(workspace, order, deepening_cells(workspace), starved)
