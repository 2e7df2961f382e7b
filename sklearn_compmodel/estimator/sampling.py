"""Draw rows from the fitted model, as the kind of table that was fitted."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state, check_scalar

from .. import columns
from ..columns.decoding import draw_cells
from .state import FittedState


def as_generator(random_state: Any) -> np.random.Generator:
    """Accept what scikit-learn takes as `random_state`, and generators too."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    seed = check_random_state(random_state).randint(2**31 - 1, size=4)
    return np.random.default_rng(seed)


def sample_rows(
    state: FittedState, n_samples: int, given: Any, random_state: Any
) -> Any:
    """Return X, or X and y after a fit with y."""
    check_scalar(n_samples, "n_samples", Integral, min_val=1)
    rng = as_generator(random_state)
    domain = state.model.domain
    codes = state.model.sample_codes(n_samples, rng, given)
    X = columns.decode(codes, domain, state.layout, rng, given)
    if state.has_classes:
        return X, columns.decode_target(codes[:, -1], domain)
    if not state.supervised:
        return X
    condition = {domain.index(key): value for key, value in (given or {}).items()}.get(
        state.n_features, slice(None)
    )
    values, ids = draw_cells(state.target, codes[:, -1], rng, condition).factorised()
    return X, values[ids].astype(np.float64)
