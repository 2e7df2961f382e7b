"""Rows as a table search sees them: fewer variables, in coarser states."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .block import Block
from .local import Rows


def in_steps(rows: Rows, step_of: Sequence[NDArray[np.intp]]) -> Rows:
    """Keep the first `len(step_of)` variables, and put each state's step in its place.

    Steps rise by at most one from a state to the next. Gaps stay gaps.
    """
    sizes = tuple(int(steps[-1]) + 1 for steps in step_of)
    if sizes == rows.sizes:
        return rows
    return rows.transform(_in_steps, step_of, sizes=sizes)


def _in_steps(block: Block, step_of: Sequence[NDArray[np.intp]]) -> tuple[Any, Any]:
    codes = block.codes[:, : len(step_of)].copy(order="F")
    for column, steps in zip(codes.T, step_of, strict=True):
        if steps[-1] + 1 < len(steps):
            column[:] = np.append(steps, -1).astype(codes.dtype).take(column)
    return codes, block.weights
