"""`Rows` that stay on Dask's workers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..rows import LocalRows, add_up
from ..rows.records import Records
from ..rows.sample import Sample, merge_samples
from .exchange import regroup
from .parts import Parts


class ShardTotals(NamedTuple):
    """What the search must know of some rows before its first round."""

    weight: int
    has_gaps: NDArray[np.bool_]
    multiplicities: NDArray[np.int64]
    n_records_with: NDArray[np.int64]


class Shard:
    """The records that one task of a round works on."""

    def __init__(self, records: Records, sizes: Sequence[int], unit: int) -> None:
        weights = np.ascontiguousarray(records.weights)
        self.rows = LocalRows(records.codes, sizes, weights, unit)
        for block in self.rows.blocks:
            # Pickling keeps the order in memory only of a contiguous array.
            block.codes = np.asfortranarray(block.codes)
            # Each round brings a new copy of its arguments, which no cache would know.
            block.keeps_arrays = False
        repeats = weights if unit == 1 else records.n_rows
        self.totals = ShardTotals(
            self.rows.weight,
            self.rows.has_gaps,
            *np.unique(repeats, return_counts=True),
        )

    def __sizeof__(self) -> int:
        return sum(b.codes.nbytes + b.weights.nbytes for b in self.rows.blocks)


class PartitionedRows:
    """`Rows` made of parts of `Records`, which hold about `n_cells` cells in all.

    Equal records are brought into one shard, so their multiplicities are exact and
    each round counts them once.
    """

    def __init__(
        self, records: Parts, n_cells: int, sizes: Sequence[int], unit: int
    ) -> None:
        self.sizes = tuple(sizes)
        self.unit = unit
        self._n_cells = n_cells
        shards = regroup(records, n_cells).map(Shard, self.sizes, unit).persist()
        totals = shards.map(_totals).compute()
        # Few distinct records leave shards empty, and those are not worth a task.
        self.shards = shards.select([each.weight > 0 for each in totals])
        self._totals = _merge_totals(totals)
        self.weight = self._totals.weight
        self.has_gaps = self._totals.has_gaps

    def total(self, task: Callable[..., Any], *args: Any) -> Any:
        """Add up `task(block, *args)`, an array or a list of them, over all blocks."""
        return self.shards.map(_total, task, args).total(add_up)

    def transform(
        self,
        task: Callable[..., Any],
        *args: Any,
        scale: int = 1,
        sizes: Sequence[int] = (),
    ) -> PartitionedRows:
        """Return the rows `codes, weights = task(block, *args)`, however many."""
        records = self.shards.map(_transform, task, args)
        return PartitionedRows(
            records, self._n_cells, sizes or self.sizes, self.unit * scale
        )

    def multiplicities(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return how often records repeat, and how many records do so that often."""
        return self._totals.multiplicities, self._totals.n_records_with

    def distinct(self) -> PartitionedRows:
        """Return the same rows, which have all of a record's weight in one place."""
        return self

    def sample(self, n_records: int) -> Sample:
        """Bring up to so many distinct records without gaps to this process."""

        def merge(samples: list[Sample]) -> Sample:
            return merge_samples(samples, n_records)

        return self.shards.map(_sample, n_records).total(merge)


def _sample(shard: Shard, n_records: int) -> Sample:
    return shard.rows.sample(n_records)


def _total(shard: Shard, task: Callable[..., Any], args: Sequence[Any]) -> Any:
    return shard.rows.total(task, *args)


def _transform(shard: Shard, task: Callable[..., Any], args: Sequence[Any]) -> Records:
    codes, weights = zip(*(task(b, *args) for b in shard.rows.blocks), strict=True)
    joined = np.concatenate([part.T for part in codes], axis=1).T
    return Records.of(joined, np.concatenate(weights))


def _totals(shard: Shard) -> ShardTotals:
    return shard.totals


def _merge_totals(parts: list[ShardTotals]) -> ShardTotals:
    weights, gaps, multiplicities, n_records = zip(*parts, strict=True)
    distinct, at = np.unique(np.concatenate(multiplicities), return_inverse=True)
    n_records_with = np.bincount(at, np.concatenate(n_records)).astype(np.int64)
    return ShardTotals(sum(weights), np.any(gaps, axis=0), distinct, n_records_with)
