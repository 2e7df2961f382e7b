"""Draw rows from a chain of conditionals."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from .arrays import Codes, Floats
from .conditionals import Table
from .queries import Evidence

_BLOCK_ROWS = 2**15


def _bounds(probabilities: Floats) -> Floats:
    """Return cumulative probabilities, padded with 1 to a power of two a row."""
    n_states = probabilities.shape[-1]
    sums = probabilities.reshape(-1, n_states).cumsum(axis=1)
    bounds = np.ones((len(sums), 1 << (n_states - 1).bit_length()))
    # Ending on exactly 1 keeps a last state of probability 0 from being drawn.
    np.divide(sums, sums[:, -1:], out=bounds[:, :n_states], where=sums[:, -1:] > 0)
    return bounds


def draw_rows(
    chain: Iterable[Table],
    sizes: Sequence[int],
    evidence: Evidence,
    n_rows: int,
    rng: np.random.Generator | np.random.RandomState,
) -> Codes:
    """Draw each table's last variable, given the evidence and the earlier draws."""
    dtype = np.min_scalar_type(-max(sizes))
    codes = np.empty((n_rows, len(sizes)), dtype, order="F")
    codes[:, list(evidence)] = list(evidence.values())
    for (*parents, child), probabilities in chain:
        bounds = _bounds(probabilities)
        width, flat = bounds.shape[1], bounds.ravel()
        for start in range(0, n_rows, _BLOCK_ROWS):
            block = codes[start : start + _BLOCK_ROWS]
            cell = np.zeros(len(block), np.min_scalar_type(-len(flat) - 1))
            for parent in parents:
                cell *= sizes[parent]
                cell += block[:, parent]
            cell *= width
            # A binary search in each row's own bounds.
            uniforms = rng.random(len(block))
            step = width
            while step := step // 2:
                passed = uniforms >= flat[step - 1 :].take(cell)
                cell += passed * cell.dtype.type(step)
            block[:, child] = cell & (width - 1)
    return codes
