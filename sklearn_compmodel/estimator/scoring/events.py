"""The distinct raw records of scored rows, which are a density score's events."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp
from sklearn.base import BaseEstimator
from sklearn.utils import gen_batches

from ... import columns
from ...columns.encoding import columns_of
from ...columns.frames.cells import Cells
from ...columns.frames.labels import EXACT_FLOATS
from ...columns.weights import positive_rows
from ...domain import GAP, UNSEEN
from ...hashing import Keys, scramble
from ...rows import distinct_records, record_keys
from ...underfit.inputs import Floats
from ..prediction import checked_table, coded_blocks, log_density
from ..state import FittedState, fitted_state

_CELLS_AT_ONCE = 2**23


class RawRecords(NamedTuple):
    """The distinct raw records among some rows.

    Attributes
    ----------
    rows : ndarray of shape (n_records,)
        A row that holds each record.
    counts : ndarray of shape (n_records,)
        How many rows hold it.
    log_probabilities : ndarray of shape (n_records,)
        The probabilities sum to 1 at most.
    n_values : dict of int to ndarray
        For each column with bins or a pooled state, how many distinct values of
        these rows fall in each state; 1 for a state that has none.
    """

    rows: NDArray[np.intp]
    counts: Floats
    log_probabilities: Floats
    n_values: dict[int, NDArray[np.intp]]


def read_records(estimator: BaseEstimator, X: Any, sample_weight: Any) -> RawRecords:
    """Find the distinct raw records of X, which no choice of states can change.

    Records are told apart by 64 bits, so memory does not grow with the columns.
    """
    state, table = fitted_state(estimator), checked_table(estimator, X)
    domain = state.model.domain
    kept, (weights, unit) = positive_rows(
        columns.read_weights(sample_weight, table.n_rows)
    )
    keys, patterns = np.zeros((2, table.n_rows), np.uint64)

    def tell_apart(j: int) -> NDArray[Any]:
        raw_keys, values = _keys_and_values(table.cells(j).take(kept))
        keys[kept] += scramble(scramble(raw_keys.astype(np.uint64), 0), j)
        return values

    # Elsewhere a code stands for one raw value, unless that is unseen.
    n_values = {
        j: _count_values(column, tell_apart(j))
        for j, column in enumerate(columns_of(domain))
        if is_coarse(column)
    }
    logs, has_unseen = np.empty(table.n_rows), np.zeros(len(domain), bool)
    for rows, codes in coded_blocks(state, table):
        logs[rows] = log_density(state, codes) - log_splits(codes, n_values)
        keys[rows] += record_keys(codes, [size - UNSEEN for size in domain.sizes])
        if codes.min() < 0:
            patterns[rows] = gap_patterns(codes == GAP)
            has_unseen |= (codes == UNSEEN).any(axis=0)
    for j in set(np.flatnonzero(has_unseen).tolist()).difference(n_values):
        tell_apart(j)

    first, counts = distinct_records(keys[kept, None].view(np.int64), [2**63], weights)
    first = np.arange(table.n_rows)[kept][first]
    logs = logs[first]
    if patterns.any():
        logs += log_shares(patterns[first], counts)
    if has_unseen.any():
        logs -= log_excess(logs)
    return RawRecords(first, counts / unit, logs, n_values)


def is_coarse(column: columns.Column) -> bool:
    """Say whether one state of the column may stand for several raw values."""
    return bool(column.n_bins) or column.other_state is not None


def log_excess(logs: Floats) -> float:
    """Return what to take off log-probabilities, so that they sum to 1 at most.

    More novel values than training rows would add up to over 1.
    """
    return max(0, logsumexp(logs))


def number_keys(numbers: NDArray[Any]) -> Keys:
    """Return 64 bits for each number or time, which are equal for equal values."""
    if numbers.dtype.kind in "mM":
        return numbers.view(np.uint64)
    # A column of integers holds floats in the partitions where it has gaps.
    floats = np.add(numbers, 0.0, dtype=np.float64)  # -0.0 becomes 0.0
    keys = floats.view(np.uint64)
    if numbers.dtype.kind == "f":
        floats[np.isnan(floats)] = np.nan
        return keys
    return np.where(np.abs(floats) < EXACT_FLOATS, keys, numbers.astype(np.uint64))


def batched_log_density(state: FittedState, codes: NDArray[Any]) -> Floats:
    """Return each row's log-probability, with temporaries of bounded size."""
    batches = gen_batches(len(codes), max(1, _CELLS_AT_ONCE // codes.shape[1]))
    return np.concatenate([log_density(state, codes[batch]) for batch in batches])


def log_splits(codes: NDArray[Any], n_values: dict[int, NDArray[np.intp]]) -> Floats:
    """Return the log of the number of raw records that share each row's codes."""
    logs = np.zeros(len(codes))
    for j, counts in n_values.items():
        logs += np.log(np.r_[counts, 1, 1]).take(codes[:, j])  # UNSEEN, GAP
    return logs


def _keys_and_values(cells: Cells) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return an integer a row, equal for equal cells, and the distinct values."""
    if cells.ids is not None:
        is_used = np.bincount(cells.ids.astype(np.intp) + 1, minlength=1)[1:] > 0
        return cells.ids, cells.values[np.flatnonzero(is_used)]
    # A number's bits are its key, which saves ranking the rows.
    keys, numbers = number_keys(cells.values), cells.values[~np.isnan(cells.values)]
    # Asking for counts makes NumPy sort, which beats its hashing on many values.
    return keys, np.unique(numbers, return_counts=True)[0]


def _count_values(column: columns.Column, values: NDArray[Any]) -> NDArray[np.intp]:
    states = column.encode_distinct(values) if len(values) else np.zeros(0, np.intp)
    return np.bincount(states[states >= 0], minlength=len(column.states)).clip(1)


def gap_patterns(is_gap: NDArray[np.bool_]) -> Keys:
    """Return a key for each row's set of gaps, which is 0 for the empty set."""
    return record_keys(is_gap.view(np.int8), [2] * is_gap.shape[1])


def log_shares(patterns: Keys, counts: NDArray[Any]) -> Floats:
    """Return the log of the share of rows that have each record's pattern."""
    groups = np.unique(patterns, return_inverse=True)[1]
    return np.log(np.bincount(groups, counts) / counts.sum())[groups]
