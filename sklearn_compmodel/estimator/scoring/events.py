"""The distinct raw records of scored rows, which are a density score's events.

No choice of states can change them. A state's probability is shared among the distinct
values that the scored rows have in it, so one pass counts those and a second scores the
rows. Records are told apart by 64 bits, so memory does not grow with the columns.
"""

from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp
from sklearn.base import BaseEstimator

from ..._typing import Floats
from ...columns import Batch, Column
from ...columns.column import naming
from ...columns.encoding import columns_of
from ...columns.frames.cells import Cells, look_up
from ...columns.frames.labels import EXACT_FLOATS
from ...columns.states.tally import tally_cells
from ...columns.weights import Weights, positive_rows
from ...domain import GAP, UNSEEN, Domain
from ...hashing import Keys, scramble
from ...rows import add_up, record_keys
from ...rows.records import Records, merge_records
from ...underfit.summary import Events
from ..inputs import OnePart, Partitions, checked_batches
from ..prediction import coded_blocks, log_density, working_memory
from ..state import FittedState, fitted_state

ValueCounts = dict[int, NDArray[np.intp]]
"""For each column with bins or a pool, the distinct values in each state, or 1."""

_NOTES = np.dtype(
    [("log", "f8"), ("gaps", "i8"), ("row", "i8"), ("novel", "?")], align=True
)


def summarise_events(estimator: BaseEstimator, X: Any, sample_weight: Any) -> Events:
    """Return the summary of the distinct raw records of X."""
    batches = checked_batches(estimator, X, None, sample_weight)
    state = fitted_state(estimator).for_workers()
    n_values = count_values(batches, state.model.domain)
    records = _met(batches.map(raw_records, state, n_values, working_memory()))
    patterns = records.map(_gap_patterns).reduce(merge_records)
    logs = records.map(_log_probabilities, patterns)
    masses = records.map(_mass, logs).reduce(np.concatenate)
    unit = batches.map(_unit).reduce(max)
    return records.map(_events, logs, masses, unit).total_of_some(Events.merge)


def count_values(batches: Partitions, domain: Domain) -> ValueCounts:
    """Count the distinct values in the states that may stand for several."""
    columns = columns_of(domain)
    coarse = [j for j, column in enumerate(columns) if _is_coarse(column)]
    if not coarse:
        return {}
    # Partitions are read once for all columns. A lone one saves memory instead.
    groups = [[j] for j in coarse] if isinstance(batches, OnePart) else [coarse]
    starts = np.cumsum([0, *domain.sizes])
    counts = add_up(
        _met(batches.map(_values, {j: (columns[j], starts[j]) for j in group}))
        .map(_count_states, starts[-1])
        .total(add_up)
        for group in groups
    )
    return {j: counts[starts[j] : starts[j + 1]].clip(1) for j in coarse}


def raw_records(
    batch: Batch, state: FittedState, n_values: ValueCounts, memory: float
) -> Records:
    """Return a key for each distinct raw record, with notes on a row that holds it."""
    table, domain = batch.table, state.model.domain
    kept, (weights, _) = positive_rows(batch.weights)
    keys, notes = np.zeros(table.n_rows, np.uint64), np.zeros(table.n_rows, _NOTES)
    notes["row"] = np.arange(table.n_rows)
    for rows, codes in (
        coded_blocks(state, table, memory=memory) if table.n_rows else ()
    ):
        notes["log"][rows] = log_density(state, codes) - log_splits(codes, n_values)
        keys[rows] = record_keys(codes, [size - UNSEEN for size in domain.sizes])
        # Elsewhere a code stands for one raw value, unless that is unseen.
        told: dict[int, Any] = dict.fromkeys(n_values, slice(None))
        if codes.min() < 0:
            is_unseen = codes == UNSEEN
            notes["novel"][rows] = is_unseen.any(axis=1)
            notes["gaps"][rows] = record_keys(
                (codes == GAP).view(np.int8), [2] * len(domain)
            )
            for j in np.flatnonzero(is_unseen.any(axis=0)).tolist():
                told.setdefault(j, is_unseen[:, j])
        block = table.rows(rows.start, rows.stop)
        for j, which in told.items():
            keys[rows][which] += scramble(
                scramble(cell_keys(block.cells(j))[which], 0), j
            )
    return Records.of(keys[kept, None].view(np.int64), weights, notes[kept])


def log_splits(codes: NDArray[Any], n_values: ValueCounts) -> Floats:
    """Return the log of the number of raw records that share each row's codes."""
    logs = np.zeros(len(codes))
    for j, counts in n_values.items():
        logs += np.log(np.r_[counts, 1, 1]).take(codes[:, j])  # UNSEEN, GAP
    return logs


def _met(records: Partitions) -> Partitions:
    """Bring equal records into one part."""
    if isinstance(records, OnePart):
        return records
    from ...partitioned import regroup

    return regroup(records)


def _is_coarse(column: Column) -> bool:
    return bool(column.n_bins) or column.other_state is not None


def _values(batch: Batch, columns: dict[int, tuple[Column, int]]) -> Records:
    """Return each distinct value's state, numbered through all columns, and its key."""
    rows = positive_rows(batch.weights)[0]
    found = [np.empty((2, 0), np.int64)]
    for j, (column, start) in columns.items() if batch.table.n_rows else ():
        with naming(column.name):
            tally = tally_cells(batch.table.cells(j).take(rows), Weights())
            if not len(values := tally.values[tally.rows > 0]):
                continue
            states = column.encode_distinct(values)
        keys = _keys(values).view(np.int64)
        found.append(np.array([start + states, keys])[:, states >= 0])
    codes = np.hstack(found).T
    return Records(codes, np.broadcast_to(np.int64(1), (len(codes), 2)))


def _count_states(values: Records, n_states: int) -> NDArray[np.intp]:
    return np.bincount(values.codes[:, 0], minlength=n_states)


def cell_keys(cells: Cells) -> Keys:
    """Return 64 bits for each cell, which are equal for equal values."""
    if cells.ids is None:
        return _keys(cells.values)
    return look_up(_keys(cells.values), cells.ids, _keys(np.array([np.nan]))[0])


def _keys(values: NDArray[Any]) -> Keys:
    """Return 64 bits for each value, which are the same in every partition."""
    if values.dtype == object:
        digests = (blake2b(repr(v).encode(), digest_size=8).digest() for v in values)
        return np.frombuffer(b"".join(digests), np.uint64)
    if values.dtype.kind in "mM":
        return values.view(np.uint64)
    # A column of integers holds floats in the partitions where it has gaps.
    floats = np.add(values, 0.0, dtype=np.float64)  # -0.0 becomes 0.0
    keys = floats.view(np.uint64)
    if values.dtype.kind == "f":
        floats[np.isnan(floats)] = np.nan
        return keys
    return np.where(np.abs(floats) < EXACT_FLOATS, keys, values.astype(np.uint64))


def _gap_patterns(records: Records) -> Records:
    assert records.notes is not None
    patterns, groups = np.unique(records.notes["gaps"], return_inverse=True)
    weights = np.bincount(groups, records.weights).astype(np.int64)
    return Records.of(patterns[:, None], weights)


def _log_probabilities(records: Records, patterns: Records) -> Floats:
    """Weigh each record by the share of all rows that have its set of gaps."""
    assert records.notes is not None
    known = patterns.codes[:, 0]
    order = known.argsort()
    found = order[known.searchsorted(records.notes["gaps"], sorter=order)]
    shares = patterns.weights / max(1, patterns.weights.sum())
    return records.notes["log"] + np.log(shares)[found]


def _mass(records: Records, logs: Floats) -> Floats:
    """Return one row: the records' log-probability, and whether any is novel."""
    assert records.notes is not None
    return np.array([[logsumexp(logs), records.notes["novel"].any()]])


def _unit(batch: Batch) -> int:
    return batch.weights.unit


def _events(records: Records, logs: Floats, masses: Floats, unit: int) -> Events | None:
    if not len(logs):
        return None
    if masses[:, 1].any():
        # More novel values than training rows would add up to over 1.
        logs = logs - max(0, logsumexp(masses[:, 0]))
    return Events.of(logs, records.weights / unit)
