"""A random value for each gap of a row."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..columns.encoding import columns_of
from ..domain import GAP, gaps_of
from ..hashing import content_keys, scramble, uniforms
from .guessing import best_guesses
from .state import FittedState

# A blank, a pool or a word among numbers fills no gap, so it is drawn again. What is
# still left after so many tries, as in a question that was not asked, is guessed.
_TRIES = 16


def drawn_guesses(
    state: FittedState, codes: NDArray[Any], seed: int
) -> NDArray[np.float64]:
    """Return what `fill_gaps` takes: a row's gaps drawn together, and NaN elsewhere.

    Row i is drawn by its cells and `seed` + i, so equal rows get draws of their own.
    """
    columns = columns_of(state.model.domain)
    n_guessable = np.array([column.n_guessable for column in columns])
    is_gap = gaps_of(state.model.domain, codes) & (n_guessable > 0)
    keys = scramble(content_keys(codes), seed + np.arange(len(codes)))
    codes, is_open = np.where(is_gap, GAP, codes), is_gap.copy()
    for attempt in range(_TRIES):
        if not len(rows := np.flatnonzero(is_open.any(axis=1))):
            break
        seeds = scramble(keys[rows], attempt).view(np.intp)
        drawn = state.model.complete_codes(codes[rows], seeds)
        is_kept = is_open[rows] & (drawn < n_guessable)
        codes[rows] = np.where(is_kept, drawn, codes[rows])
        is_open[rows] &= ~is_kept
    guesses = np.where(is_gap, codes, np.nan)
    for j in np.flatnonzero(is_gap.any(axis=0)).tolist():
        if columns[j].bins:
            own = is_gap[:, j] & ~is_open[:, j]
            shares = uniforms(keys[own], _TRIES + j)
            guesses[own, j] = columns[j].quantiles(codes[own, j], shares)
    if len(rows := np.flatnonzero(is_open.any(axis=1))):
        guesses[is_open] = best_guesses(state, codes[rows])[is_open[rows]]
    return guesses
