"""Fill the gaps of rows: by their best states, by draws, or in expectation."""

from __future__ import annotations

import numpy as np

from ..domain import GAP, Domain
from .arrays import Codes
from .rows import RowInference


def impute(inference: RowInference, domain: Domain, codes: Codes) -> Codes:
    """Give each gap its most probable state, other than the missing state."""
    missing = np.array(
        [GAP if v.missing_state is None else v.missing_state for v in domain]
    )
    is_gap = (codes == GAP) | (codes == missing.astype(codes.dtype))
    is_gap &= inference.sizes > (missing != GAP)
    filled = np.where(is_gap, 0, codes)
    for rows, variables, chances in inference.marginals(np.where(is_gap, GAP, codes)):
        allowed = np.arange(len(chances))[:, None] != missing[variables]
        # Rounding sends states that tie but for floating-point noise to the first.
        best = np.where(allowed, chances.round(12), -1).argmax(axis=0)
        filled[rows, variables] = np.where(
            is_gap[rows, variables], best, codes[rows, variables]
        )
    return filled
