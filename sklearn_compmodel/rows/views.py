"""Rows as a search sees them: fewer variables, coarser states or fewer records."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .block import Block
from .local import Rows
from .sample import priorities_of


def in_steps(rows: Rows, step_of: Sequence[NDArray[np.intp]]) -> Rows:
    """Keep the first `len(step_of)` variables, and put each state's step in its place.

    Steps rise by at most one from a state to the next. Gaps stay gaps.
    """
    sizes = tuple(int(steps[-1]) + 1 for steps in step_of)
    if sizes == rows.sizes:
        return rows
    return rows.transform(_in_steps, step_of, sizes=sizes)


def thinned(rows: Rows, step: int) -> Rows:
    """Keep about one in `step` of the rows, which have no gaps, where they are.

    A record's content decides. Its chance grows with its weight, so that heavy records
    are all kept, and lose weight instead.
    """
    return rows.distinct().transform(_thinned, step, rows.unit)


def _thinned(block: Block, step: int, unit: int) -> tuple[Any, Any]:
    kept = np.flatnonzero(block.kept(priorities_of, unit) > step)
    weights = (block.weights[kept] + step // 2) // step
    return block.codes.T.take(kept, axis=1).T, weights.clip(unit)


def _in_steps(block: Block, step_of: Sequence[NDArray[np.intp]]) -> tuple[Any, Any]:
    codes = block.codes[:, : len(step_of)].copy(order="F")
    for column, steps in zip(codes.T, step_of, strict=True):
        if steps[-1] + 1 < len(steps):
            column[:] = np.append(steps, -1).astype(codes.dtype).take(column)
    return codes, block.weights
