"""The best single value for each gap of a row."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..columns import Column
from ..columns.states.deciding import FEW_CODES
from ..inference.filling import guesses, typical_state
from .state import FittedState


def best_guesses(state: FittedState, codes: NDArray[Any]) -> NDArray[np.float64]:
    """Return what `fill_gaps` takes: the mean of a number, else the likeliest state.

    A cell in the state ``MISSING`` is a gap too. Any other cell gets NaN.
    """
    return guesses(state.model.gap_marginals, state.model.domain, codes, _guess)


def _guess(column: Column, chances: NDArray[np.float64]) -> NDArray[Any]:
    scale = column.scale
    if scale is None or not (column.bins or _are_amounts(scale.scale, len(scale))):
        return typical_state(column, chances)
    # No matrix product, whose last digits would depend on the batch.
    means = sum(
        mean * share
        for mean, share in zip(scale.means, chances / sum(chances), strict=True)
    )
    return np.asarray(means) if column.bins else scale.locate(np.asarray(means))


def _are_amounts(scale: str, n_values: int) -> bool:
    """Tell a short scale from codes, whose mean would be some other code."""
    return scale == "real" or n_values > FEW_CODES
