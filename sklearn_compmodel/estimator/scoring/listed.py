"""The underfit score under the G-test, over every cell of the joint table."""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from ...columns import read_weights
from ...domain import Domain
from ...underfit.aggression import Aggression
from ...underfit.significance import candidate_radii
from ...underfit.summary import Events, Losses
from ...underfit.worst_divergence import worst_divergence
from ...underfit.worst_loss import worst_loss
from ..inputs import checked_batches
from ..prediction import log_density, map_blocks, working_memory
from ..state import fitted_state
from .events import count_values, log_splits, raw_records
from .losses import class_losses, with_weight

MAX_LISTED_CELLS = 2**20
_CELLS_AT_ONCE = 2**23


def listed_class_score(
    estimator: BaseEstimator, X: Any, y: Any, sample_weight: Any, profile: Aggression
) -> float:
    """Return the worst geometric mean probability of the class, over all records."""
    state = fitted_state(estimator)
    domain = state.model.domain
    cell_losses = class_losses(state, _all_cells(domain))
    codes = _encode(estimator, X, y)
    codes, weights = with_weight(codes, read_weights(sample_weight, len(codes)))
    losses = Losses.of(cell_losses[_cell_numbers(codes, domain)], weights)
    radii = candidate_radii(profile.levels, losses.total, len(cell_losses) - 1)
    return profile.score(worst_loss(losses, radii, cell_losses.max()))


def listed_density_score(
    estimator: BaseEstimator, X: Any, sample_weight: Any, profile: Aggression
) -> float:
    """Return the score per column, over all combinations of states and raw values."""
    state = fitted_state(estimator)
    domain = state.model.domain
    cells = _all_cells(domain)
    batches = checked_batches(estimator, X, None, sample_weight)
    n_values = count_values(batches, domain)
    batch = batches.total(list)
    records = raw_records(batch, state, n_values, working_memory())
    assert records.notes is not None
    counts = records.weights / batch.weights.unit
    observed = _cell_numbers(_encode(estimator, X)[records.notes["row"]], domain)

    splits = log_splits(cells, n_values)
    parts = np.array_split(cells, cells.size // _CELLS_AT_ONCE + 1)
    logs = np.concatenate([log_density(state, part) for part in parts]) - splits
    n_events = np.rint(np.exp(splits))
    unobserved = logs[np.bincount(observed, minlength=len(cells)) < n_events]
    radii = candidate_radii(profile.levels, counts.sum(), n_events.sum() - 1)
    divergences = worst_divergence(
        Events.of(logs[observed], counts),
        radii,
        unobserved.min() if len(unobserved) else None,
    )
    return profile.score(divergences / len(domain))


def _encode(estimator: BaseEstimator, X: Any, y: Any = None) -> NDArray[Any]:
    return map_blocks(estimator, X, lambda _, codes: codes, y)


def _strides(domain: Domain) -> list[int]:
    # NumPy's index functions stop at 64 axes, and constant columns can pass that.
    return np.cumprod([1, *domain.sizes[:-1]]).tolist()


def _all_cells(domain: Domain) -> NDArray[np.int16]:
    n_cells = prod(domain.sizes)
    if n_cells > MAX_LISTED_CELLS:
        raise ValueError(
            f"test='g' lists the joint table, and that of these {len(domain)} "
            f"variables has over {MAX_LISTED_CELLS:,} cells. Use test='profile'."
        )
    numbers = np.arange(n_cells)
    digits = zip(_strides(domain), domain.sizes, strict=True)
    return np.array([(numbers // s % size).astype(np.int16) for s, size in digits]).T


def _cell_numbers(codes: NDArray[Any], domain: Domain) -> NDArray[np.int64]:
    outside = np.flatnonzero(codes.min(axis=0) < 0)
    if len(outside):
        raise ValueError(
            "test='g' needs every row to be a cell of the joint table, but "
            f"{domain.names[outside[0]]!r} holds a gap or a value unseen at fit. "
            "Use test='profile'."
        )
    return codes @ np.array(_strides(domain))
