"""Choose the states of a partitioned table, and code it on the workers.

The raw partitions are read once for each pass and never kept, so only their codes
have to fit in the workers' memory.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from .. import columns
from ..columns import Batch
from ..columns.summaries import Summary, decide_domain, merge_summaries, summarise
from ..domain import UNSEEN, Domain
from ..rows.records import Records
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


def fit_batches(
    batches: Parts, settings: columns.ColumnSettings, *, numeric_target: bool = False
) -> Coded:
    """Return the domain that the rows would have in one piece, and their codes."""
    merge = partial(merge_summaries, settings=settings)
    summary = batches.map(_summarise, settings).total_of_some(merge)
    domain = decide_domain(summary, settings, numeric_target=numeric_target)
    n_cells = summary.n_rows * len(domain)
    records = batches.map(_encode, domain)
    rows = PartitionedRows(records, n_cells, domain.sizes, summary.unit)
    if rows.weight != summary.weight:
        raise ValueError(_CHANGED)
    return Coded(domain, summary.layout, rows)


def _summarise(batch: Batch, settings: columns.ColumnSettings) -> Summary | None:
    # Dask makes up the dtypes and the categories of a partition without rows.
    if not batch.table.n_rows:
        return None
    return summarise(batch.table, batch.y, batch.weights, settings)


def _encode(batch: Batch, domain: Domain) -> Records:
    if not batch.table.n_rows:
        return Records.of(np.empty((0, len(domain)), np.int8), None)
    codes, weights = columns.encode_rows(batch.table, batch.y, batch.weights, domain)
    if codes.min(initial=0) == UNSEEN:
        raise ValueError(_CHANGED)
    return Records.of(codes, weights.values)
