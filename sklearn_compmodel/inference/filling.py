"""Fill the gaps of rows of codes with their best states."""

from __future__ import annotations

import numpy as np

from ..domain import GAP, Domain, gaps_of
from .arrays import Codes
from .rows import RowInference


def impute(inference: RowInference, domain: Domain, codes: Codes) -> Codes:
    """Give each gap its most probable guessable state, or its median bin."""
    n_guessable = np.array([variable.n_guessable for variable in domain])
    is_binned = np.array([variable.n_bins > 0 for variable in domain])
    is_gap = gaps_of(domain, codes) & (n_guessable > 0)
    filled = np.where(is_gap, 0, codes)
    for rows, variables, chances in inference.marginals(np.where(is_gap, GAP, codes)):
        chances = chances * (np.arange(len(chances))[:, None] < n_guessable[variables])
        # Rounding sends states that tie but for floating-point noise to the first.
        states = chances.round(12).argmax(axis=0)
        if (binned := is_binned[variables]).any():
            # Bins are about equally full, so the likeliest one says little.
            below = chances[:, binned].cumsum(axis=0)
            states[binned] = (below >= below[-1] * (0.5 - 1e-12)).argmax(axis=0)
        filled[rows, variables] = states
    return np.where(is_gap, filled, codes)
