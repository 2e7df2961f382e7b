"""Choose the states of a partitioned table, and code it on the workers.

The raw partitions are read once for each pass and never kept, so only their codes
have to fit in the workers' memory.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .. import columns
from ..columns import partitions
from ..columns.weights import positive_rows
from ..domain import UNSEEN, Domain
from .batches import Batch
from .exchange import Records
from .heap import reused_memory
from .parts import Parts
from .shards import PartitionedRows

_CHANGED = (
    "X or y gave other rows when it was computed again. A fit reads them several "
    "times, so persist a collection that is random or whose source changes."
)


class Coded(NamedTuple):
    """A partitioned table as the search sees it."""

    domain: Domain
    layout: columns.Layout
    rows: PartitionedRows


class _Survey(NamedTuple):
    summary: partitions.Summary
    layout: columns.Layout
    unit: int
    n_rows: int
    weight: int


def fit_batches(batches: Parts, settings: columns.ColumnSettings) -> Coded:
    """Return the domain that the rows would have in one piece, and their codes."""
    survey = batches.map(_survey, settings).total(_merge_surveys)
    if survey is None:
        raise ValueError("X has no rows: all of its partitions are empty.")
    domain = partitions.decide_domain(survey.summary, settings)
    n_cells = survey.n_rows * len(domain)
    records = batches.map(_encode, domain)
    rows = PartitionedRows(records, n_cells, domain.sizes, survey.unit)
    if rows.weight != survey.weight:
        raise ValueError(_CHANGED)
    return Coded(domain, survey.layout, rows)


def _survey(batch: Batch, settings: columns.ColumnSettings) -> _Survey | None:
    values, unit = positive_rows(batch.weights)[1]
    n_rows = batch.table.n_rows if values is None else len(values)
    # Dask makes up the dtypes and the categories of a partition without rows.
    if not batch.table.n_rows:
        return None
    weight = n_rows if values is None else int(values.sum())
    with reused_memory(batch.n_cells):
        summary = partitions.summarise(batch.table, batch.y, batch.weights, settings)
    return _Survey(summary, batch.table.layout(), unit, n_rows, weight)


def _merge_surveys(parts: list[_Survey | None]) -> _Survey | None:
    surveys = [part for part in parts if part is not None]
    if not surveys:
        return None
    return surveys[0]._replace(
        summary=partitions.merge_summaries([survey.summary for survey in surveys]),
        n_rows=sum(survey.n_rows for survey in surveys),
        weight=sum(survey.weight for survey in surveys),
    )


def _encode(batch: Batch, domain: Domain) -> Records:
    if not batch.table.n_rows:
        return Records.of(np.empty((0, len(domain)), np.int8), None)
    with reused_memory(batch.n_cells):
        codes = columns.encode(batch.table, domain)
    if batch.y is not None:
        codes = columns.with_target(codes, columns.encode_target(batch.y, domain))
    rows, weights = positive_rows(batch.weights)
    codes = np.asfortranarray(codes.T[:, rows].T)
    if codes.min(initial=0) == UNSEEN:
        raise ValueError(_CHANGED)
    return Records.of(codes, weights.values)
