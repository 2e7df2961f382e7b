"""Summaries of scored rows in Dask collections. This module is imported on demand."""

from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp
from sklearn import get_config
from sklearn.base import BaseEstimator

from ... import columns
from ...columns.encoding import columns_of
from ...columns.weights import positive_rows
from ...domain import GAP, UNSEEN, Domain
from ...hashing import scramble
from ...partitioned import Batch, Records, regroup
from ...partitioned.exchange import merge_records
from ...rows import add_up
from ...underfit.inputs import Floats
from ...underfit.summary import Events, Losses
from ..partitioned_prediction import checked_batches, map_batch
from ..prediction import BlockFunction
from ..state import FittedState
from .events import (
    batched_log_density,
    gap_patterns,
    is_coarse,
    log_excess,
    log_shares,
    log_splits,
    number_keys,
)


class _RawRows(NamedTuple):
    """What a density score needs of one partition.

    Attributes
    ----------
    records : Records
        The codes, then the bytes of a hash of the values that codes do not tell apart.
    values : Records
        A state and a hash for each distinct value in a bin or a pooled state. States
        are numbered through all columns.
    """

    records: Records
    values: Records
    unit: int


def summarise_values(
    estimator: BaseEstimator,
    X: Any,
    function: BlockFunction,
    y: Any,
    sample_weight: Any,
) -> Losses:
    """Return the summary of a number that `function` gives each row."""
    state, batches = checked_batches(estimator, X, y, sample_weight)
    memory = get_config()["working_memory"]
    return _of_some_rows(batches.map(_losses, state, function, memory).total(_merge))


def summarise_records(estimator: BaseEstimator, X: Any, sample_weight: Any) -> Events:
    """Return the summary of the distinct raw records of X, each met on one worker."""
    state, batches = checked_batches(estimator, X, None, sample_weight)
    domain = state.model.domain
    raw = batches.map(_read_raw, domain)
    records = regroup(raw.map(getattr, "records"))
    values = regroup(raw.map(getattr, "values"))
    n_values = values.map(_count_values, sum(domain.sizes)).reduce(add_up)
    patterns = records.map(_gap_patterns, len(domain)).reduce(merge_records)
    logs = records.map(_log_probabilities, state, n_values, patterns)
    masses = records.map(_mass, logs, len(domain)).reduce(np.concatenate)
    unit = raw.map(getattr, "unit").reduce(max)
    return _of_some_rows(records.map(_events, logs, masses, unit).total(_merge))


def _merge(parts: list[Any]) -> Any:
    summaries = [part for part in parts if part is not None]
    return type(summaries[0]).merge(summaries) if summaries else None


def _of_some_rows(summary: Any) -> Any:
    if summary is None:
        raise ValueError("X has no rows: all of its partitions are empty.")
    return summary


def _losses(
    batch: Batch, state: FittedState, function: BlockFunction, working_memory: float
) -> Losses | None:
    rows, (weights, unit) = positive_rows(batch.weights)
    values = map_batch(batch, state, function, np.empty(0), working_memory)[rows]
    if not len(values):
        return None
    return Losses.of(
        values, np.ones(len(values)) if weights is None else weights / unit
    )


def _read_raw(batch: Batch, domain: Domain) -> _RawRows:
    rows, (weights, unit) = positive_rows(batch.weights)
    if batch.table.n_rows:
        codes = np.asfortranarray(columns.encode(batch.table, domain)[rows])
    else:
        codes = np.empty((0, len(domain)), np.int8)
    hashes = np.zeros(len(codes), np.uint64)
    values: list[Any] = [np.empty((2, 0), np.int64)]
    first_states = np.cumsum([0, *domain.sizes])
    for j, column in enumerate(columns_of(domain) if len(codes) else ()):
        is_unseen = codes[:, j] == UNSEEN
        if not (is_coarse(column) or is_unseen.any()):
            continue
        distinct, ids = batch.table.cells(j).take(rows).factorised()
        keys = _keys(distinct)
        is_told = ids >= 0 if is_coarse(column) else is_unseen
        hashes[is_told] += scramble(keys, j)[ids[is_told]]
        if is_coarse(column):
            states = np.full(len(distinct) + 1, GAP)
            states[ids] = codes[:, j]
            used = np.flatnonzero(states[:-1] >= 0)
            values.append([first_states[j] + states[used], keys[used].view(np.int64)])
    hash_bytes = hashes.view(np.int8).reshape(-1, 8)
    records = Records.of(np.vstack([codes.T, hash_bytes.T]).T, weights)
    return _RawRows(records, Records.of(np.hstack(values).T, None), unit)


def _keys(values: NDArray[Any]) -> NDArray[np.uint64]:
    """Return 64 bits for each value, which are the same in every partition."""
    if values.dtype == object:
        digests = (blake2b(repr(v).encode(), digest_size=8).digest() for v in values)
        return np.frombuffer(b"".join(digests), np.uint64)
    return number_keys(values)


def _count_values(values: Records, n_states: int) -> NDArray[np.intp]:
    return np.bincount(values.codes[:, 0], minlength=n_states)


def _gap_patterns(records: Records, n_columns: int) -> Records:
    is_gap = records.codes[:, :n_columns] == GAP
    return Records.of(is_gap.view(np.int8), records.weights)


def _log_probabilities(
    records: Records, state: FittedState, n_values: NDArray[np.intp], patterns: Records
) -> Floats:
    sizes = state.model.domain.sizes
    codes = records.codes[:, : len(sizes)]
    if not len(codes):
        return np.empty(0)
    by_column = enumerate(np.split(n_values, np.cumsum(sizes)[:-1]))
    splits = {j: counts.clip(1) for j, counts in by_column if counts.any()}
    logs = batched_log_density(state, codes) - log_splits(codes, splits)
    if patterns.codes.any():
        # With no weight of their own, these records read the shares of all rows.
        is_gap = np.vstack([codes == GAP, patterns.codes.view(bool)])
        weights = np.pad(patterns.weights, (len(codes), 0)).astype(np.float64)
        logs += log_shares(gap_patterns(is_gap), weights)[: len(codes)]
    return logs


def _mass(records: Records, logs: Floats, n_columns: int) -> Floats:
    """Return one row: the records' log-probability, and whether any is novel."""
    is_novel = (records.codes[:, :n_columns] == UNSEEN).any()
    return np.array([[logsumexp(logs), is_novel]])


def _events(records: Records, logs: Floats, masses: Floats, unit: int) -> Events | None:
    if not len(logs):
        return None
    if masses[:, 1].any():
        logs = logs - log_excess(masses[:, 0])
    return Events.of(logs, records.weights / unit)
