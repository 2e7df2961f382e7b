"""`partial_fit`: keep a bounded sample of the rows, and learn afresh as they grow."""

from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
from sklearn.base import is_regressor

from .. import columns
from ..columns.column import naming
from ..columns.decoding import draw_cells
from ..columns.encoding import columns_of
from ..columns.frames.cells import Cells
from ..columns.frames.held import HeldTable, copy_rows
from ..columns.frames.labels import labels_of, object_array
from ..columns.target import Target, read_target
from ..columns.weights import (
    WeightTotals,
    check_weights,
    merge_weight_totals,
    scale_weights,
    totals_of,
    weight_totals,
)
from ..domain import UNSEEN
from ..search.budget import bits_of
from .fitting import (
    as_rows,
    conclude,
    fit_columns,
    has_feature_names,
    learn_state,
    training_of,
)
from .inputs import checked_table
from .parameters import Configured, check_parameters, fingerprint
from .progress import Progress
from .reservoir import Part, Reservoir, Stream, capacity
from .state import FittedState

# The model lags by at most this much, and a whole stream costs at most 11 fits.
_GROWTH = Fraction(11, 10)
# One drawn row for each real one would add as much noise again as the real ones had.
_DRAWS_PER_ROW = 4
# A user's cover is refitted at every batch up to so many cells, which take about a
# twentieth of a second. Further on, time would grow with the square of the batches.
_EXACT_CELLS = 2**22


def fit_batch(
    estimator: Configured, X: Any, y: Any, classes: Any, sample_weight: Any
) -> None:
    """Start the estimator's stream with a batch, or add the batch to it."""
    check_parameters(estimator)
    progress = Progress(estimator, "partial_fit", X, y)
    state: FittedState | None = getattr(estimator, "_state", None)
    _check_same_mode(state, y)
    table = checked_table(estimator, X) if state else columns.read_table(X)
    target = None if y is None else read_target(y, table.n_rows)
    weights = check_weights(1 if sample_weight is None else sample_weight, table.n_rows)
    batch = Part(_read_cells(table, target), weights, np.ones(len(weights), bool))
    totals = weight_totals(weights)
    if state is None:
        earlier = Stream(totals_of(None, 0), fingerprint(estimator))
    else:
        earlier = _stream_of(estimator, state, totals)
        before = earlier.totals
        if totals.n_fractional and before.n_rows > before.n_positive:
            # The earlier weights prove to be no repeats, so their bits were too many.
            state = replace(state, data_bits=0)
            earlier = replace(earlier, learned_weight=Fraction())
    totals = merge_weight_totals([earlier.totals, totals])
    reservoir, taken = earlier.reservoir.added(batch)
    stream = replace(earlier, totals=totals, reservoir=reservoir)

    labels = None
    if target and not is_regressor(estimator):
        labels = _classes(state, target, weights, classes)
    if state is None or _is_due(estimator, state, stream, taken, labels):
        state = _relearned(estimator, state, stream, table, target, labels, progress)
        stream = replace(
            stream, parameters=fingerprint(estimator), learned_weight=totals.total
        )
    state = replace(state, n_samples_seen=totals.n_rows, stream=stream)
    conclude(estimator, state, progress)


def _check_same_mode(state: FittedState | None, y: Any) -> None:
    if state and state.supervised != (y is not None):
        earlier = "with" if state.supervised else "without"
        raise ValueError(
            f"The earlier rows came {earlier} y, so this batch must too. Use fit to "
            "start again."
        )


def _read_cells(table: columns.InputTable, target: Target | None = None) -> list[Cells]:
    cells = []
    for j, name in enumerate(table.names):
        with naming(name):
            cells.append(table.cells(j))
    return [*cells, target.cells] if target else cells


def _stream_of(
    estimator: Configured, state: FittedState, batch: WeightTotals
) -> Stream:
    """Return the stream so far. A fit kept no rows, so its model draws stand-ins."""
    stream = state.stream
    if stream and stream.reservoir.parts:
        return stream
    if stream is None:
        # The scale of the earlier weights is unknown, so it is taken for the batch's.
        n, scale = state.n_samples_seen, Fraction(batch.row_weight)
        totals = WeightTotals(n, batch.n_fractional, n * scale, n * scale**2)
        stream = Stream(totals, fingerprint(estimator))
    is_relative = stream.totals.n_fractional or batch.n_fractional
    row_weight = stream.totals._replace(n_fractional=is_relative).row_weight
    n_rows = round(stream.totals.total / Fraction(row_weight))
    room = capacity(len(state.model.domain))
    share = min(1, room / n_rows)
    # Extra draws leave most of the room to real rows.
    per_row = _DRAWS_PER_ROW if 4 * _DRAWS_PER_ROW * n_rows <= room else 1
    n_drawn = per_row * min(n_rows, room)
    weights = np.full(n_drawn, row_weight / per_row)
    drawn = Part(_drawn_cells(state, n_drawn), weights, np.zeros(n_drawn, bool))
    return replace(
        stream,
        reservoir=replace(Reservoir().added(drawn)[0], share=share),
        learned_weight=stream.totals.total,
    )


def _drawn_cells(state: FittedState, n_rows: int) -> list[Cells]:
    domain, rng = state.model.domain, np.random.default_rng(0)
    codes = state.model.sample_codes(n_rows, rng)
    for column, size in zip(codes.T, domain.sizes, strict=True):
        # No state is forgotten: one that was not drawn takes the place of a repeat.
        drawn, firsts = np.unique(column, return_index=True)
        spare = rng.permutation(np.delete(np.arange(n_rows), firsts))
        absent = np.delete(np.arange(size), drawn)[: len(spare)]
        column[spare[: len(absent)]] = absent
    X = columns.decode(codes, domain, state.layout, rng)
    cells = _read_cells(columns.read_table(X))
    if state.supervised:
        cells.append(
            draw_cells(state.target, codes[:, -1], rng)._replace(ordered=False)
        )
    return cells


def _classes(
    state: FittedState | None, target: Target, weights: np.ndarray, declared: Any
) -> np.ndarray:
    """Return all classes so far, of which the sample may lack some."""
    labels = labels_of(copy_rows(target.cells, np.flatnonzero(weights)).values)
    if declared is not None:
        cells = read_target(declared).cells
        labels += labels_of(copy_rows(cells, np.arange(len(declared))).values)
    earlier = state.target.states if state else ()
    return object_array(list(dict.fromkeys([*earlier, *labels])))


def _is_due(
    estimator: Configured,
    state: FittedState,
    stream: Stream,
    taken: Part,
    classes: np.ndarray | None,
) -> bool:
    """Tell whether the model must be learned again, and refuse unreadable values."""
    has_news = classes is not None and len(classes) > len(state.target.states)
    for j, column in enumerate(columns_of(state.model.domain)):
        with naming(column.name):
            codes = column.encode(taken.columns[j], nearest=False)
        # A column's first gap is news too, if it gets a state or must be refused.
        minds_gaps = estimator.missing == "state" or j == state.n_features
        has_news |= bool((codes < 0 if minds_gaps else codes == UNSEEN).any())
    return (
        has_news
        or stream.totals.total >= _GROWTH * stream.learned_weight
        or stream.parameters != fingerprint(estimator)
        # With no search to pay for, the model can be that of one fit.
        or (estimator.cover is not None and stream.reservoir.n_cells <= _EXACT_CELLS)
    )


def _relearned(
    estimator: Configured,
    state: FittedState | None,
    stream: Stream,
    table: columns.InputTable,
    target: Target | None,
    classes: np.ndarray | None,
    progress: Progress,
) -> FittedState:
    """Return the ordinary fit of the rows that are kept."""
    held = stream.reservoir.rows()
    if state is None:
        names, layout = table.names, table.layout()
        has_names = has_feature_names(table.data)
    else:
        names, layout = state.model.domain.names[: state.n_features], state.layout
        has_names = state.has_feature_names
    if target:
        target = target._replace(cells=Cells(*held.columns[-1].factorised()))
        if state:
            dtype = _common_dtype(state.target.dtype or target.dtype, target.dtype)
            target = target._replace(name=state.target.name, dtype=dtype)
    weights = _fixed_point(held.weights, stream.totals)
    kept = HeldTable(held.columns, names, layout)
    fitted = fit_columns(estimator, kept, target, weights, classes)
    training = training_of(estimator, fitted, target is not None, has_names)
    data_bits = bits_of(training.rows)
    if state and not held.is_real.all():
        # More rows never take fewer bits, so these two are bounds for all rows seen.
        real = bits_of(as_rows(estimator, fitted, held.is_real))
        data_bits = min(data_bits, max(state.data_bits, real))
    return learn_state(estimator, training, data_bits, progress)


def _fixed_point(weights: np.ndarray, totals: WeightTotals) -> columns.Weights:
    """Put the weights that are kept on the scale of all that were seen."""
    if totals.n_fractional:
        return scale_weights(weights, totals)
    unit = _DRAWS_PER_ROW if (weights % 1).any() else 1
    values = None if (weights == 1).all() else (unit * weights).astype(np.int64)
    return columns.Weights(values, unit)


def _common_dtype(earlier: str, now: str) -> str:
    are_text = np.dtype(earlier).kind == np.dtype(now).kind == "U"
    return now if earlier == now or are_text else "object"
