"""The rows of a table, seen only through sums over them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from .blas import one_blas_thread
from .block import WATCHED_STATES, Block
from .distinct import distinct_records
from .sample import Sample, sample_blocks

# No power of two, at which transposing a block would thrash the cache.
BLOCK_ROWS = 25_000
_BLOCK_CELLS = 2**23
# Past this many cells, indicator matrices are rebuilt in each round to save memory.
_KEPT_CELLS = 2**25
# Merging repeated rows copies the table, so it must remove a fair share of them.
_WORTH_MERGING = 0.8


class Rows(Protocol):
    """Weighted rows of codes, wherever they are kept.

    Tasks return whole numbers, so totals do not depend on how rows are arranged.

    Attributes
    ----------
    sizes : tuple of int
        Each variable's number of states.
    unit : int
        The weight that stands for one row.
    weight : int
        The sum of all weights.
    has_gaps : ndarray of bool
        Whether each variable has cells to be summed out.
    """

    sizes: tuple[int, ...]
    unit: int
    weight: int
    has_gaps: NDArray[np.bool_]

    def total(self, task: Callable[..., Any], *args: Any) -> Any:
        """Add up `task(block, *args)`, an array or a list of them, over all blocks."""

    def transform(
        self,
        task: Callable[..., Any],
        *args: Any,
        scale: int = 1,
        sizes: Sequence[int] = (),
    ) -> Self:
        """Return the rows `codes, weights = task(block, *args)`, however many.

        Their unit is `scale` times this one, and `sizes` are theirs if they differ.
        """

    def multiplicities(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return how often records repeat, and how many records do so that often."""

    def distinct(self) -> Rows:
        """Return the same rows, with all of a record's weight in one place."""

    def sample(self, n_records: int) -> Sample:
        """Bring up to so many distinct records without gaps to this process."""


def whole_rows(weight: int, unit: int) -> int:
    """Return the number of rows that a weight stands for, which is at least 1."""
    return max(1, round(weight / unit))


def add_up(results: Iterable[Any]) -> Any:
    """Add arrays, or lists of arrays item by item."""
    total: Any = None
    for result in results:
        if total is None:
            total = result
        elif isinstance(result, list):
            total = [a + b for a, b in zip(total, result, strict=True)]
        else:
            total = total + result
    return total


class LocalRows:
    """`Rows` in this process's memory, worked on by `n_jobs` threads."""

    def __init__(
        self,
        codes: NDArray[np.signedinteger],
        sizes: Sequence[int],
        weights: NDArray[np.int64] | None = None,
        unit: int = 1,
        n_jobs: int = 1,
    ) -> None:
        self.sizes = tuple(sizes)
        self.unit = unit
        self.n_jobs = n_jobs
        self.weight = len(codes) if weights is None else int(weights.sum())
        self.has_gaps = codes.min(axis=0, initial=0) < 0
        radices = (np.array(self.sizes) + self.has_gaps).tolist()
        firsts, record_weights = distinct_records(codes, radices, weights)
        # Relative weights say nothing of repeats, so there each row is a record.
        repeats = record_weights
        if weights is not None and unit != 1:
            repeats = distinct_records(codes, radices, None)[1]
        self._multiplicities = np.unique(repeats, return_counts=True)
        self._pooled = None
        if len(firsts) <= _WORTH_MERGING * len(codes):
            codes, weights = codes.T.take(firsts, axis=1).T, record_weights
        elif len(firsts) < len(codes):
            dtype = np.min_scalar_type(record_weights.max())
            self._pooled = np.zeros(len(codes), dtype)
            self._pooled[firsts] = record_weights
        if weights is None:
            weights = np.broadcast_to(np.int64(1), len(codes))
        n_blocks = max(-(-len(codes) // BLOCK_ROWS), -(-codes.size // _BLOCK_CELLS), 1)
        step = max(1, -(-len(codes) // n_blocks))
        n_indicators = sum(min(size, WATCHED_STATES) - 1 for size in sizes)
        # A wide table takes many more rounds, so it may keep more.
        keep = len(codes) * n_indicators <= _KEPT_CELLS * (
            4 if n_indicators > 1000 else 1
        )
        self.blocks = [
            Block(codes[at : at + step], weights[at : at + step], self.sizes, keep)
            for at in range(0, max(len(codes), 1), step)
        ]

    def total(self, task: Callable[..., Any], *args: Any) -> Any:
        """Add up `task(block, *args)`, an array or a list of them, over all blocks."""
        n_threads = min(self.n_jobs, len(self.blocks))
        if n_threads == 1:
            return add_up(task(block, *args) for block in self.blocks)
        # With threads of its own as well, BLAS would make ours wait for each other.
        with one_blas_thread(), ThreadPoolExecutor(n_threads) as pool:
            # Leaving `map` early, as on Ctrl-C, cancels the blocks that still wait.
            return add_up(pool.map(lambda block: task(block, *args), self.blocks))

    def transform(
        self,
        task: Callable[..., Any],
        *args: Any,
        scale: int = 1,
        sizes: Sequence[int] = (),
    ) -> LocalRows:
        """Return the rows `codes, weights = task(block, *args)`, however many."""
        parts = [task(block, *args) for block in self.blocks]
        codes = np.concatenate([codes.T for codes, _ in parts], axis=1).T
        weights = np.concatenate([weights for _, weights in parts])
        return LocalRows(
            codes, sizes or self.sizes, weights, self.unit * scale, self.n_jobs
        )

    def multiplicities(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return how often records repeat, and how many records do so that often."""
        return self._multiplicities

    def distinct(self) -> LocalRows:
        """Return the same rows, with all of a record's weight in one place."""
        if self._pooled is None:
            return self
        weights = self._pooled.astype(np.int64)
        ends = np.cumsum([len(block.codes) for block in self.blocks])
        merged = copy(self)
        merged._pooled = None
        merged.blocks = [
            Block(block.codes, part, self.sizes)
            for block, part in zip(self.blocks, np.split(weights, ends), strict=False)
        ]
        return merged

    def sample(self, n_records: int) -> Sample:
        """Return up to so many distinct records without gaps."""
        return sample_blocks(self.distinct().blocks, self.unit, n_records)
