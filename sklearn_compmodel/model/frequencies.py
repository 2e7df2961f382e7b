"""Count a user's table into one listed joint table, with no bins and no pooling."""

from math import log2, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..columns import MISSING, read_table
from ..columns.column import naming
from ..columns.frames.cells import Cells, look_up
from ..columns.frames.labels import labels_of, sort_labels
from ..columns.weights import check_weights
from ..domain import Variable
from ..exceptions import QueryTooCostlyError

_MAX_CELLS_LOG2 = 26


def check_listable(n_cells: int) -> None:
    """Refuse a table past the limit, before it is allocated."""
    if n_cells > 2**_MAX_CELLS_LOG2:
        raise QueryTooCostlyError(
            f"The table would have 2**{log2(n_cells):.1f} cells; the limit is "
            f"2**{_MAX_CELLS_LOG2}. Use fewer variables, or a CompositionalModel, "
            "which keeps its tables apart."
        )


def frequencies(X: Any, sample_weight: Any) -> tuple[list[Variable], NDArray[Any]]:
    """Return a variable for each column, and the share of each record."""
    table = read_table(X)
    weights = check_weights(1 if sample_weight is None else sample_weight, table.n_rows)
    rows = np.flatnonzero(weights)
    if not len(rows):
        raise ValueError("sample_weight is zero for all rows; one must be positive.")
    variables, sizes = [], []
    records = np.zeros(len(rows), dtype=np.intp)
    for j, name in enumerate(table.names):
        with naming(name):
            states, codes = _states(table.cells(j).take(rows))
        variables.append(Variable(name, states))
        sizes.append(len(states))
        check_listable(prod(sizes))
        records = records * len(states) + codes
    counts = np.bincount(records, weights[rows], prod(sizes))
    return variables, counts.reshape(sizes) / counts.sum()


def _states(cells: Cells) -> tuple[tuple[Any, ...], NDArray[np.intp]]:
    values, ids = cells.factorised()
    used = np.arange(len(values)) if cells.declared else np.unique(ids[ids >= 0])
    labels = labels_of(values[used])
    states = list(labels if cells.declared else sort_labels(labels))
    position = {label: i for i, label in enumerate(states)}
    positions = np.zeros(len(values), dtype=np.intp)
    positions[used] = [position[label] for label in labels]
    codes = look_up(positions, ids, len(states))
    return (*states, MISSING) if (ids < 0).any() else tuple(states), codes
