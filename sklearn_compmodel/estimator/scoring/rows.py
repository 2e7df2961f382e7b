"""From scored rows to the losses and events that a score is taken over."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp
from sklearn.utils import column_or_1d, gen_batches
from sklearn.utils.multiclass import unique_labels

from ... import columns
from ...columns.cells import Cells
from ...columns.encoding import columns_of
from ...columns.weights import positive_rows
from ...counting.records import distinct_records
from ...domain import GAP, UNSEEN
from ...underfit.inputs import Floats
from ..prediction import checked_table, log_density, log_posterior, map_blocks
from ..state import FittedState, fitted_state

_CELLS_AT_ONCE = 2**23


class Records(NamedTuple):
    """The distinct raw records among some rows.

    Attributes
    ----------
    codes : ndarray of shape (n_records, n_columns)
    counts : ndarray of shape (n_records,)
        How many rows hold each record.
    n_values : dict of int to ndarray
        For each column with bins or a pooled state, how many distinct values of
        these rows fall in each state; 1 for a state that has none.
    """

    codes: NDArray[Any]
    counts: Floats
    n_values: dict[int, NDArray[np.intp]]


def weigh(values: NDArray[Any], sample_weight: Any) -> tuple[NDArray[Any], Floats]:
    """Return the values of the rows that have weight, and that weight in rows."""
    weights = columns.read_weights(sample_weight, len(values))
    if weights.values is None:
        return values, np.ones(len(values))
    kept = weights.values > 0
    return values[kept], weights.values[kept] / weights.unit


def class_losses(state: FittedState, codes: NDArray[Any]) -> Floats:
    """Return -log P(class | features) of rows whose last code is the class."""
    target = codes[:, -1]
    if (target == GAP).any():
        raise ValueError("y holds a gap. Every scored row needs a class.")
    logs = log_posterior(state, codes[:, :-1])[np.arange(len(codes)), target.clip(0)]
    return np.where(target == UNSEEN, state.novelty_cost, -logs)


def foreign_class_losses(classifier: Any, X: Any, y: Any) -> Floats:
    """Return the same for any classifier, clipped as scikit-learn's log loss is."""
    probabilities = np.asarray(classifier.predict_proba(X))
    labels = column_or_1d(y)
    if len(labels) != len(probabilities):
        raise ValueError(f"X has {len(probabilities)} rows, but y has {len(labels)}.")
    unique_labels(labels, classifier.classes_)  # refuses gaps, and text for numbers
    is_true = labels[:, None] == classifier.classes_
    chosen = probabilities.sum(axis=1, where=is_true, dtype=np.float64)
    return -np.log(chosen.clip(np.finfo(np.float64).eps, 1))


def encode_rows(estimator: Any, X: Any, y: Any) -> NDArray[Any]:
    """Return the codes of X, followed by those of y."""
    return map_blocks(estimator, X, lambda _, codes: codes, y)


def read_records(estimator: Any, X: Any, sample_weight: Any) -> Records:
    """Find the distinct raw records of X, which no choice of states can change."""
    domain = fitted_state(estimator).model.domain
    table = checked_table(estimator, X)
    rows, weights = positive_rows(columns.read_weights(sample_weight, table.n_rows))
    codes = np.asfortranarray(columns.encode(table, domain)[rows])
    has_unseen = codes.min(axis=0) == UNSEEN

    # Elsewhere a code stands for one raw value.
    raw_keys, n_values = [], {}
    for j, column in enumerate(columns_of(domain)):
        is_coarse = column.n_bins or column.other_state is not None
        if is_coarse or has_unseen[j]:
            keys, values = _keys_and_values(table.cells(j).take(rows))
            raw_keys.append(keys)
            if is_coarse:
                n_values[j] = _count_values(column, values)

    radices = [size - UNSEEN for size in domain.sizes] + [2**63] * len(raw_keys)
    all_keys = np.vstack([codes.T, *raw_keys]).T
    first, counts = distinct_records(all_keys, radices, weights.values)
    order = np.argsort(first)
    distinct = codes.T.take(first[order], axis=1).T
    return Records(distinct, counts[order] / weights.unit, n_values)


def record_log_probabilities(state: FittedState, records: Records) -> Floats:
    """Return the log-probabilities of raw records. They sum to 1 at most."""
    codes = records.codes
    logs = batched_log_density(state, codes) - log_splits(codes, records.n_values)
    is_gap = codes == GAP
    if is_gap.any():
        logs += log_pattern_shares(is_gap, records.counts)
    if codes.min() == UNSEEN:
        # More novel values than training rows would add up to over 1.
        logs -= max(0, logsumexp(logs))
    return logs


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
    numbers, is_gap = cells.values, np.isnan(cells.values)
    if numbers.dtype.kind == "f":
        keys = np.where(is_gap, np.nan, numbers.astype(np.float64) + 0.0).view(np.int64)
    else:
        keys = numbers.astype(np.int64)
    # Asking for counts makes NumPy sort, which beats its hashing on many values.
    return keys, np.unique(numbers[~is_gap], return_counts=True)[0]


def _count_values(column: columns.Column, values: NDArray[Any]) -> NDArray[np.intp]:
    states = column.encode_distinct(values) if len(values) else np.zeros(0, np.intp)
    return np.bincount(states[states >= 0], minlength=len(column.states)).clip(1)


def log_pattern_shares(is_gap: NDArray[np.bool_], counts: Floats) -> Floats:
    """Return the log of the share of rows that have each record's gaps."""
    packed = np.packbits(is_gap[:, is_gap.any(axis=0)], axis=1)
    words = np.ascontiguousarray(np.pad(packed, [(0, 0), (0, -packed.shape[1] % 8)]))
    key_type = np.uint64 if words.shape[1] == 8 else f"V{words.shape[1]}"
    patterns = np.unique(words.view(key_type)[:, 0], return_inverse=True)[1]
    return np.log(np.bincount(patterns, counts) / counts.sum())[patterns]
