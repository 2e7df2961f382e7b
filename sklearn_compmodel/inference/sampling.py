"""Draw rows from a chain of conditionals, directly or by rejection."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import repeat

import numpy as np

from ..exceptions import QueryTooCostlyError
from .arrays import LOWEST, Codes, Floats, log
from .conditionals import Table
from .queries import Evidence

MAX_PROPOSED_CELLS = 2**30
"""The most cells that rejection may draw, unless it keeps one row in a hundred."""

_BLOCK_ROWS = 2**15
_BLOCK_CELLS = 2**24

Random = np.random.Generator | np.random.RandomState


def _bounds(probabilities: Floats) -> Floats:
    """Return cumulative probabilities, padded with 1 to a power of two a row."""
    n_states = probabilities.shape[-1]
    sums = probabilities.reshape(-1, n_states).cumsum(axis=1)
    bounds = np.ones((len(sums), 1 << (n_states - 1).bit_length()))
    # Ending on exactly 1 keeps a last state of probability 0 from being drawn.
    np.divide(sums, sums[:, -1:], out=bounds[:, :n_states], where=sums[:, -1:] > 0)
    return bounds


def blank_rows(sizes: Sequence[int], evidence: Evidence, n_rows: int) -> Codes:
    """Return rows that hold the evidence, and whose other cells are yet to be drawn."""
    codes = np.empty((n_rows, len(sizes)), np.min_scalar_type(-max(sizes)), order="F")
    codes[:, list(evidence)] = list(evidence.values())
    return codes


def draw_into(
    codes: Codes, chain: Iterable[Table], sizes: Sequence[int], rng: Random
) -> None:
    """Draw each table's last variable, given the cells that are already set."""
    for (*parents, child), probabilities in chain:
        bounds = _bounds(probabilities)
        width, flat = bounds.shape[1], bounds.ravel()
        for start in range(0, len(codes), _BLOCK_ROWS):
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


def draw_by_rejection(
    codes: Codes,
    chain: Sequence[Table],
    sizes: Sequence[int],
    evidence: Evidence,
    rng: Random,
) -> None:
    """Draw the chain's variables given the evidence, which must be among them.

    A proposal skips the given variables. It is kept with the probability that they
    would have come out as given, over the most that this probability can be.
    """
    free = [table for table in chain if table[0][-1] not in evidence]
    chances = []
    for variables, table in chain:
        if variables[-1] in evidence:
            logs = log(table[tuple(map(evidence.get, variables, repeat(slice(None))))])
            parents = [v for v in variables if v not in evidence]
            chances.append((parents, logs - logs.max(initial=LOWEST)))
    block = blank_rows(sizes, evidence, min(_BLOCK_ROWS, _BLOCK_CELLS // len(sizes)))
    limit = max(MAX_PROPOSED_CELLS // len(chain), 100 * len(codes))
    n_kept, n_proposed, log_expected = 0, 0, -np.inf
    while n_kept < len(codes):
        draw_into(block, free, sizes, rng)
        logs = np.zeros(len(block))
        for parents, table in chances:
            logs += table[tuple(block[:, v] for v in parents)]
        # The chances price the job even while no proposal has been kept.
        n_proposed += len(block)
        log_expected = np.logaddexp(log_expected, np.logaddexp.reduce(logs))
        digits = (np.log(len(codes) * n_proposed) - log_expected) / np.log(10)
        if digits > np.log10(limit):
            raise QueryTooCostlyError(
                "The given values are too costly to condition on, and so improbable "
                f"that {len(codes):,} rows would take about 10**{digits:.1f} draws by "
                f"rejection; the limit is 10**{np.log10(limit):.1f}. Give fewer "
                "values, ask for fewer rows, or fit with structure='decomposable'."
            )
        kept = block[rng.random(len(block)) < np.exp(logs)][: len(codes) - n_kept]
        codes[n_kept : n_kept + len(kept)] = kept
        n_kept += len(kept)
