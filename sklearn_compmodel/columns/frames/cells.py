"""One column of any origin, as its distinct values and each row's place among them."""

from __future__ import annotations

import math
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from .labels import EXACT_FLOATS, in_microseconds, object_array, plain_label

_SHORT_RANGE = 1024
_NUMBER_TYPES = {int, float, np.int64, np.float64, type(None)}


class Cells(NamedTuple):
    """The cells of one column.

    Attributes
    ----------
    values : ndarray
        With ``ids``, distinct values, none of them a gap and some perhaps unused.
        Without, one number, date or duration a row, with NaN or NaT for a gap.
    ids : integer array or None
        Each row's position in ``values``; -1 for a gap.
    declared : bool
        Whether ``values`` are the levels of a categorical dtype, in its order.
    ordered : bool
        Whether that dtype calls them ordered.
    """

    values: np.ndarray
    ids: np.ndarray | None = None
    declared: bool = False
    ordered: bool = False

    def take(self, rows: np.ndarray | slice) -> Cells:
        """Return some of the rows."""
        if self.ids is None:
            return Cells(self.values[rows])
        return Cells(self.values, self.ids[rows], self.declared, self.ordered)

    def numbered(self) -> Cells:
        """Return the cells with ids, if they are whole numbers in a short range."""
        found = _number_range(self.values) if self.ids is None else None
        return Cells(*found) if found else self

    def factorised(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the distinct values and the ids."""
        if self.ids is None:
            return _factorise_numbers(self.values)
        return self.values, self.ids


def read_array(array: np.ndarray) -> Cells:
    """Read a 1-D NumPy array."""
    if isinstance(array, np.ma.MaskedArray):
        return with_gaps(read_array(array.compressed()), np.ma.getmaskarray(array))
    kind = array.dtype.kind
    if kind == "c":
        raise ValueError("Complex data not supported.")
    if kind == "b":
        return Cells(object_array((False, True)), array.astype(np.int8))
    if kind == "f" and np.isinf(array).any():
        raise _infinity()
    if array.dtype == "M8[ns]":
        return Cells(in_microseconds(array))
    if kind in "iufmM":
        return Cells(array)
    return read_objects(array.tolist())


def read_objects(cells: list[Any]) -> Cells:
    """Read a list of Python objects."""
    if cells and type(cells[0]) is not str and set(map(type, cells)) <= _NUMBER_TYPES:
        numbers = np.array(cells, dtype=np.float64)
        if not (np.abs(numbers) >= EXACT_FLOATS).any():
            return read_array(numbers)
    distinct, ids = _factorise_objects(cells)
    return read_factorised(object_array(distinct), ids, cells)


def read_factorised(distinct: np.ndarray, ids: np.ndarray, cells: Any = None) -> Cells:
    """Read what a library's factorising gave.

    ``cells`` are the original objects, where the column may mix types.
    """
    kind = distinct.dtype.kind
    if kind in "iu" or (kind == "O" and set(map(type, distinct)) <= {str}):
        return Cells(distinct, ids)
    if kind != "O":
        values, places = read_array(distinct).factorised()
        if values.dtype == distinct.dtype and len(values) == len(distinct):
            return Cells(distinct, ids)
        return Cells(values, look_up(places, ids, -1))
    labels = [plain_label(value) for value in distinct]
    for position, label in enumerate(labels):
        if isinstance(label, float | Decimal) and math.isinf(label):
            raise _infinity()
        if isinstance(label, complex):
            raise ValueError("Complex data not supported.")
        if type(label) is bool and cells is not None:
            # True equals 1, and which of them came first must not decide the label.
            alike = object_array(cells)[ids == position]
            if not set(map(type, alike)) <= {bool, np.bool_}:
                labels[position] = int(label)
    merged, places = _factorise_objects([None, *labels])
    return Cells(object_array(merged[1:]), look_up(places[1:] - 1, ids, -1))


def with_gaps(present: Cells, is_gap: np.ndarray) -> Cells:
    """Spread the cells that are present over the rows that are no gap."""
    values, present_ids = present.factorised()
    ids = np.full(len(is_gap), -1)
    ids[~is_gap] = present_ids
    return Cells(values, ids)


def look_up(entries: np.ndarray, ids: np.ndarray, gap: Any) -> np.ndarray:
    """Return each row's entry, and ``gap`` for the rows that are gaps."""
    table = np.empty(len(entries) + 1, dtype=entries.dtype)
    table[:-1], table[-1] = entries, gap
    return table.take(ids)


def _infinity() -> ValueError:
    return ValueError("It holds infinity. Replace that with a number or a gap.")


def _factorise_objects(cells: list[Any]) -> tuple[list[Any], np.ndarray]:
    distinct = list(dict.fromkeys(cells))
    positions = dict(zip(distinct, range(len(distinct)), strict=True))
    return distinct, np.fromiter(map(positions.__getitem__, cells), np.intp, len(cells))


def _factorise_numbers(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if found := _number_range(numbers):
        return found
    if numbers.dtype.kind in "fmM" and (is_gap := np.isnan(numbers)).any():
        return with_gaps(Cells(numbers[~is_gap]), is_gap).factorised()
    return np.unique(numbers, return_inverse=True)


def _number_range(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Factorise whole numbers in a short range, which need no sorting."""
    if numbers.dtype.kind not in "iuf" or not len(numbers):
        return None
    low, high = np.fmin.reduce(numbers).item(), np.fmax.reduce(numbers).item()
    is_short = high - low < min(len(numbers), _SHORT_RANGE) and max(-low, high) < 2**31
    if not is_short or low % 1 or high % 1:
        return None
    values = np.arange(int(low), int(high) + 1)
    if numbers.dtype.kind != "f":
        return values, np.subtract(numbers, values[0], dtype=np.intp, casting="unsafe")
    filled = np.fmax(numbers, low - 1, dtype=np.float64)  # A gap's id will be -1.
    ids = filled.astype(np.intp)
    return (values, ids - values[0]) if (ids == filled).all() else None
