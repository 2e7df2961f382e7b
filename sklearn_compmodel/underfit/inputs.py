"""Validation of probability vectors and counts."""

import numpy as np
from numpy.typing import ArrayLike

from .._typing import Floats

_SUM_TOLERANCE = 1e-6


def read_counts(counts: ArrayLike) -> Floats:
    """Return how often each event was observed."""
    values = _read(counts, "counts", 1, None)
    if not values.any():
        raise ValueError("counts must hold at least one observation.")
    return values


def read_model(model: ArrayLike, name: str, n_events: int | None = None) -> Floats:
    """Return one probability vector."""
    return _normalise(_read(model, name, 1, n_events), name)


def read_models(models: ArrayLike, n_events: int) -> Floats:
    """Return a probability vector in each row."""
    return _normalise(_read(models, "models", 2, n_events), "each of models")


def _read(array: ArrayLike, name: str, ndim: int, n_events: int | None) -> Floats:
    form = "a vector of numbers" if ndim == 1 else "a list of equally long vectors"
    try:
        values = np.asarray(array, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be {form}.") from error
    if values.ndim != ndim or not values.size:
        raise ValueError(f"{name} must be {form}; got shape {values.shape}.")
    if n_events is not None and values.shape[-1] != n_events:
        raise ValueError(
            f"{name} must cover the same {n_events} events as the other arguments, "
            f"not {values.shape[-1]}."
        )
    if not (np.isfinite(values) & (values >= 0)).all():
        raise ValueError(f"{name} must be finite and not negative.")
    return values


def _normalise(values: Floats, name: str) -> Floats:
    totals = values.sum(axis=-1, keepdims=True)
    wrong = totals[abs(totals - 1) > _SUM_TOLERANCE]
    if wrong.size:
        raise ValueError(f"{name} must sum to 1, not {wrong[0]}.")
    return values / totals
