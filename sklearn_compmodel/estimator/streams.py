"""`partial_fit`: check and encode a batch, and hand it to the stream."""

from dataclasses import replace
from math import inf
from typing import Any

import numpy as np

from .. import columns, search
from ..columns.weights import (
    positive_rows,
    totals_of,
)
from ..rows import Rows
from ..search.streams import Moves, Stream, advanced, tallied, widened
from .fitting import as_training, conclude, fit_columns, learn_stream
from .inputs import checked_table
from .parameters import check_parameters, column_settings, search_settings
from .progress import Progress
from .state import FittedState


def fit_batch(estimator: Any, X: Any, y: Any, classes: Any, sample_weight: Any) -> None:
    """Start the estimator's stream with a batch, or add the batch to it."""
    check_parameters(estimator)
    progress = Progress(estimator, "partial_fit", X, y)
    state = getattr(estimator, "_state", None)
    if state is None:
        batch = fit_columns(estimator, X, y, sample_weight, classes)
        training = as_training(estimator, X, y, batch)
        settings = search_settings(estimator, batch.domain, training.supervised)
        stream = _started(batch, training.rows, settings, progress)
        stream = replace(
            stream, tally=tallied(None, batch, batch.totals), totals=batch.totals
        )
    else:
        stream = _stream_of(state, y)
        batch, moves = _extend_columns(estimator, X, y, classes, sample_weight)
        training = as_training(estimator, X, y, batch)
        training = training._replace(has_feature_names=state.has_feature_names)
        settings = search_settings(estimator, batch.domain, state.supervised)
        _check_same_cover(stream.settings, settings)
        stream = widened(stream, batch.domain.sizes, moves)
        stream = advanced(stream, batch, training.rows, settings)
    conclude(estimator, training, stream, progress)


def _started(
    batch: columns.Fitted, rows: Rows, settings: search.Settings, progress: Progress
) -> Stream:
    """Learn the cover from the first batch."""
    target = settings.target
    is_ruled = settings.cover or settings.required or settings.forbidden
    if (
        target is None
        or is_ruled
        or settings.max_marginal_size == 1
        or np.ptp(batch.codes[:, target])
    ):
        return learn_stream(rows, settings, progress)
    # One class says nothing of which features matter, so the stream counts them all.
    pairs = tuple((target, feature) for feature in range(target))
    stream = learn_stream(
        rows, replace(settings, cover=pairs, max_bits_ratio=inf), progress
    )
    learned = stream.learned
    learned = search.refit(learned, learned.counts, learned.data_bits, settings)
    return replace(stream, learned=learned, settings=settings)


def _stream_of(state: FittedState, y: Any) -> Stream:
    if state.stream is None:
        raise ValueError(
            "partial_fit cannot go on from a loaded estimator: its file holds rounded "
            "probabilities, not the exact counts. Use fit, or pickle the estimator to "
            "pause a stream."
        )
    if state.supervised != (y is not None):
        earlier = "with" if state.supervised else "without"
        raise ValueError(
            f"The earlier rows came {earlier} y, so this batch must too. Use fit to "
            "start again."
        )
    return state.stream


def _check_same_cover(earlier: search.Settings, now: search.Settings) -> None:
    for name in ("cover", "required", "forbidden", "structure", "max_marginal_size"):
        if getattr(earlier, name) != getattr(now, name):
            raise ValueError(
                f"{name} has changed, but the first batch settled the cover. Use fit "
                "to start again."
            )


def _extend_columns(
    estimator: Any, X: Any, y: Any, classes: Any, sample_weight: Any
) -> tuple[columns.Fitted, Moves]:
    """Encode a later batch, and return the new position of each old state too."""
    state, settings = estimator._state, column_settings(estimator)
    table = checked_table(estimator, X)
    weights = columns.read_weights(sample_weight, table.n_rows)
    domain, moves = columns.extend_domain(
        state.model.domain, table, y, weights, settings, classes
    )
    codes = columns.encode(table, domain)
    if y is not None:
        codes = columns.with_target(codes, columns.encode_target(y, domain))
    rows, weights = positive_rows(weights)
    codes, totals = codes.T[:, rows].T, totals_of(sample_weight, table.n_rows)
    return columns.Fitted(domain, codes, weights, state.layout, totals), moves
