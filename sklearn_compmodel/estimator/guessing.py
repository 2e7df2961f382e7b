"""The best single value for each gap of a row."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..columns import Column
from ..columns.encoding import columns_of
from ..columns.states.deciding import FEW_CODES
from ..domain import GAP, gaps_of
from .state import FittedState


def best_guesses(state: FittedState, codes: NDArray[Any]) -> NDArray[np.float64]:
    """Return what `fill_gaps` takes: the mean of a number, else the likeliest state.

    A cell in the state ``MISSING`` is a gap too. Any other cell gets NaN.
    """
    columns = columns_of(state.model.domain)
    can_guess = np.array([column.n_guessable > 0 for column in columns])
    is_gap = gaps_of(state.model.domain, codes) & can_guess
    guesses = np.full(codes.shape, np.nan)
    marginals = state.model.gap_marginals(np.where(is_gap, GAP, codes))
    for rows, variables, chances in marginals:
        for j in np.unique(variables[can_guess[variables]]).tolist():
            own = variables == j
            guessable = chances[: columns[j].n_guessable, own]
            guesses[rows[own], j] = _guess(columns[j], guessable)
    return np.where(is_gap, guesses, np.nan)


def _guess(column: Column, chances: NDArray[np.float64]) -> NDArray[Any]:
    scale = column.scale
    if scale is None or not (column.bins or _are_amounts(scale.scale, len(scale))):
        # Rounding sends states that tie but for floating-point noise to the first.
        return chances.round(12).argmax(axis=0)
    # No matrix product, whose last digits would depend on the batch.
    means = sum(
        mean * share
        for mean, share in zip(scale.means, chances / sum(chances), strict=True)
    )
    return np.asarray(means) if column.bins else scale.locate(np.asarray(means))


def _are_amounts(scale: str, n_values: int) -> bool:
    """Tell a short scale from codes, whose mean would be some other code."""
    return scale == "real" or n_values > FEW_CODES
