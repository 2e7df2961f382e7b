"""A block of rows small enough for the processor's cache, and its derived arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from math import prod
from operator import mul
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.sparse import csr_array

Variables = tuple[int, ...]
Result = TypeVar("Result")

# An indicator matrix holds at most this many states of one variable, less one. Past
# that, counting a table is quicker than adding up its indicators.
WATCHED_STATES = 16
# Entries in the sums that one round over the rows may return.
_ROUND_ENTRIES = 2**22


def in_batches(items: Any, costs: Any, most: int = _ROUND_ENTRIES) -> Iterator[Any]:
    """Cut a sequence into runs that cost at most so much, or else hold one item."""
    totals, start = np.append(0.0, costs).cumsum(), 0
    while start < len(items):
        stop = max(start + 1, totals.searchsorted(totals[start] + most, "right") - 1)
        yield items[start : (start := stop)]


def exact_dtype(largest_sum: float) -> DTypeLike:
    """Return the fastest float type in which whole numbers add without error."""
    return np.float32 if largest_sum <= 2**24 else np.float64


@dataclass(frozen=True, eq=False)
class Indicators:
    """The columns of an indicator matrix: each is one state of one variable."""

    variables: NDArray[np.intp]
    states: NDArray[np.intp]

    def __len__(self) -> int:
        return len(self.variables)

    @cached_property
    def keys(self) -> NDArray[np.int64]:
        """A number for each column, equal for the same state of the same variable."""
        return self.variables.astype(np.int64) << 32 | self.states


def split_tables(
    cells: NDArray[Any], shapes: Sequence[tuple[int, ...]]
) -> list[NDArray[Any]]:
    """Cut the first axis of an array into consecutive tables of the given shapes."""
    bounds = [0, *accumulate(map(prod, shapes))]
    return [
        cells[start:stop].reshape(shape + cells.shape[1:])
        for start, stop, shape in zip(bounds, bounds[1:], shapes, strict=False)
    ]


class CellNumbering:
    """Numbers the cells of many tables consecutively, each table in C order."""

    def __init__(
        self, tables: Sequence[Variables], sizes: Sequence[int] | Mapping[int, int]
    ) -> None:
        self.shapes = [tuple(sizes[v] for v in table) for table in tables]
        strides, n_cells = [], []
        for shape in self.shapes:
            products = [1, *accumulate(reversed(shape), mul)]
            n_cells.append(products.pop())
            strides.extend(reversed(products))
        self.offsets = np.array([0, *accumulate(n_cells)], dtype=np.intp)
        # Only the variables that the tables hold are read.
        places: dict[int, int] = {}
        axes = [places.setdefault(v, len(places)) for table in tables for v in table]
        self.variables = np.array(list(places), dtype=np.intp)
        # Narrow numbers multiply several times faster.
        self.strides = csr_array(
            (
                np.array(
                    strides, dtype=np.uint16 if max(n_cells) < 2**16 else np.int32
                ),
                np.array(axes, dtype=np.int32),
                np.array([0, *accumulate(map(len, tables))], dtype=np.int32),
            ),
            shape=(len(tables), len(places)),
        )

    def __len__(self) -> int:
        return len(self.shapes)


@dataclass(eq=False)
class Block:
    """Some rows of codes with their whole-number weights."""

    codes: NDArray[np.signedinteger]
    weights: NDArray[np.int64]
    sizes: tuple[int, ...]
    keeps_arrays: bool = False
    _kept: dict[Any, tuple[Any, Any]] = field(default_factory=dict, repr=False)

    def kept(self, build: Callable[..., Result], *args: Any) -> Result:
        """Return `build(self, *args)`, from the last such call if memory allows."""
        last = self._kept.get(build)
        if last is not None and last[0] == args:
            return last[1]
        result = build(self, *args)
        if self.keeps_arrays:
            self._kept[build] = (args, result)
        return result

    @cached_property
    def weight(self) -> int:
        """The sum of the weights."""
        return int(self.weights.sum())

    @cached_property
    def unweighted(self) -> bool:
        """Whether every weight is 1."""
        return bool((self.weights == 1).all())

    def indicators(self, columns: Indicators, dtype: DTypeLike) -> NDArray[Any]:
        """Return a column of ones, the indicators, and zeros up to a whole register."""
        found = np.zeros(((len(columns) + 8) // 8 * 8, len(self.codes)), dtype=bool)
        found[0] = True
        states = columns.states.astype(self.codes.dtype)[:, None]
        codes = self.codes.T[columns.variables]
        np.equal(codes, states, out=found[1 : 1 + len(columns)])
        # Eight columns to a byte are transposed several times faster.
        bits = np.arange(8, dtype=np.uint8)
        matches = found.view(np.uint8).reshape(-1, 8, len(self.codes))
        matches *= 1 << bits[:, None]
        unpacked = np.arange(256)[:, None] >> bits & 1
        packed = np.bitwise_or.reduce(matches, axis=1).T
        return unpacked.astype(dtype).take(packed, axis=0).reshape(len(packed), -1)
