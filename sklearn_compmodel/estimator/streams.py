"""`partial_fit`: add a batch's counts to the tables of a fixed cover."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf, lcm, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import coding, columns, search
from ..columns.weights import (
    MAX_TOTAL_WEIGHT,
    RELATIVE_UNIT,
    WeightTotals,
    merge_weight_totals,
    positive_rows,
    totals_of,
)
from ..counting import Rows, count_tables
from ..domain import Domain
from ..model import CompositionalModel
from ..search.em import expected_counts
from ..tables import MAX_TABLE_CELLS
from .fitting import as_training, conclude, fit_columns, learn_stream
from .parameters import check_parameters, column_settings, search_settings
from .prediction import checked_table, with_target
from .progress import Progress
from .state import FittedState, Stream
from .tally import RecordTally

Moves = Sequence[NDArray[np.intp]]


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
            stream, tally=_tallied(None, batch, batch.totals), totals=batch.totals
        )
    else:
        stream = _stream_of(state, y)
        batch, moves = _extend_columns(estimator, X, y, classes, sample_weight)
        training = as_training(estimator, X, y, batch)
        training = training._replace(has_feature_names=state.has_feature_names)
        settings = search_settings(estimator, batch.domain, state.supervised)
        _check_same_cover(stream.settings, settings)
        stream = _widened(stream, batch.domain.sizes, moves)
        stream = _advanced(stream, batch, training.rows, settings)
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
    learned = search.refit(
        learned, learned.counts, stream.unit, learned.data_bits, settings
    )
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
        codes = with_target(codes, columns.encode_target(y, domain))
    rows, weights = positive_rows(weights)
    codes, totals = codes.T[:, rows].T, totals_of(sample_weight, table.n_rows)
    return columns.Fitted(domain, codes, weights, state.layout, totals), moves


def _widened(stream: Stream, sizes: tuple[int, ...], moves: Moves) -> Stream:
    """Make room for new states, which no earlier row had."""
    if sum(sizes) == sum(map(len, moves)):
        return stream
    counts = []
    for variables, old in zip(
        stream.learned.counted, stream.learned.counts, strict=True
    ):
        shape = [sizes[v] for v in variables]
        if prod(shape) > MAX_TABLE_CELLS:
            raise ValueError(
                "New categories would give the marginal "
                f"{stream.settings.named(variables)} {prod(shape):,} cells, past the "
                f"limit of {MAX_TABLE_CELLS:,}. Lower max_categories, or start again "
                "with a more typical first batch."
            )
        table = np.zeros(shape, np.int64)
        table[np.ix_(*(moves[v] for v in variables))] = old
        counts.append(table)
    return replace(
        stream,
        learned=replace(stream.learned, counts=tuple(counts)),
        tally=stream.tally and stream.tally.extended(sizes, moves),
    )


def _advanced(
    stream: Stream, batch: columns.Fitted, rows: Rows, settings: search.Settings
) -> Stream:
    """Add the batch, and apply precision and the budget for all rows seen."""
    learned = stream.learned
    tally, earlier_bits = stream.tally, learned.data_bits
    before, now = stream.totals, batch.totals
    totals = before and now and merge_weight_totals([before, now])
    old_share, new_share, unit = 1.0, 1.0, stream.unit
    if before and now and totals and totals.n_fractional:
        # Relative weights compare across batches, so all rows share one scale.
        old_share = before.row_weight / totals.row_weight
        new_share = now.row_weight / totals.row_weight
        unit = lcm(unit, RELATIVE_UNIT)
        if not before.n_fractional and before.total > before.n_positive:
            tally, earlier_bits = None, 0  # The earlier weights were no repeats.
    tally = _tallied(tally, batch, totals or now)
    has_gaps = stream.has_gaps | rows.has_gaps
    symbols = (rows.sizes + has_gaps).tolist()
    # More rows never take fewer bits, so both are lower bounds for all rows seen.
    data_bits = max(earlier_bits, coding.data_bits(symbols, *tally.multiplicities()))
    added, added_unit = _count_batch(stream, batch.domain, rows, settings)
    unit = lcm(unit, added_unit)
    old_share *= unit // stream.unit
    new_share *= unit // added_unit
    n_rows = (old_share * learned.counts[0].sum() + new_share * added[0].sum()) / unit
    if n_rows * unit > MAX_TOTAL_WEIGHT:
        raise ValueError(
            f"This batch would bring the stream to {n_rows:.3g} rows, past the "
            f"{MAX_TOTAL_WEIGHT / unit:.3g} that it can count exactly. Scale "
            "sample_weight down."
        )
    counts = [
        np.rint(old * old_share + new * new_share).astype(np.int64)
        for old, new in zip(learned.counts, added, strict=True)
    ]
    learned = search.refit(learned, counts, unit, data_bits, settings)
    return Stream(learned, settings, unit, has_gaps, tally, totals)


def _count_batch(
    stream: Stream, domain: Domain, rows: Rows, settings: search.Settings
) -> tuple[list[NDArray[np.int64]], int]:
    """Return the batch's tables and their unit. Gaps are shared out as expected."""
    learned = stream.learned
    if not rows.has_gaps.any():
        return count_tables(rows, learned.counted), rows.unit
    # The earlier counts, in the new domain and at full precision, know most.
    unlimited = replace(settings, base=None, max_bits_ratio=inf)
    guide = search.refit(learned, learned.counts, stream.unit, 1, unlimited)
    model = CompositionalModel.from_marginals(guide.marginals, domain)
    return expected_counts(rows, model, learned.counted)


def _tallied(
    tally: RecordTally | None, batch: columns.Fitted, totals: WeightTotals | None
) -> RecordTally:
    tally = tally or RecordTally.empty(batch.domain.sizes)
    values = batch.weights.values
    are_repeats = values is not None and not (totals and totals.n_fractional)
    return tally.add(batch.codes, values if are_repeats else 1)
