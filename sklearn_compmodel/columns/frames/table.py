"""A user's table, read column by column and only when asked."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from narwhals import dependencies as libraries
from scipy import sparse

from ..settings import MAX_COLUMNS
from .cells import Cells, read_array
from .dtypes import (
    DType,
    describe_arrow,
    describe_moments,
    describe_numpy,
    describe_objects,
    describe_pandas,
    describe_polars,
)
from .labels import EXACT_FLOATS, plain_label
from .layout import Layout
from .series import read_arrow, read_pandas, read_polars

_BLOCK_CELLS = 2**22
_CACHED_CELLS = 2**16
# Arrays of the integers below this are read many columns at a time.
_N_SMALL_INTEGERS = 128

SmallIntegers = tuple[int, np.ndarray, np.ndarray]
"""A first column, the bytes of it and its neighbours, and which hold small integers."""


class InputTable(ABC):
    """A lazy view of the columns of ``data``."""

    kind: str

    def __init__(self, data: Any) -> None:
        self.data = data
        self.n_rows: int = data.shape[0]
        self.n_columns: int = data.shape[1]

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The columns' names; ``x0, x1, ...`` unless all of them are text."""
        headers = self.headers
        if headers and all(isinstance(header, str) for header in headers):
            return tuple(map(str, headers))
        return tuple(f"x{j}" for j in range(self.n_columns))

    @cached_property
    def headers(self) -> tuple[Hashable, ...]:
        """The labels that a frame gives its columns. An array has none."""
        return tuple(self._headers())

    def rows(self, start: int, stop: int) -> InputTable:
        """Return a view of consecutive rows."""
        if start == 0 and stop >= self.n_rows:
            return self
        return type(self)(self._slice(start, stop))

    def blocks(self) -> Iterator[tuple[int, InputTable]]:
        """Yield groups of adjacent columns, each with the position of its first."""
        yield 0, self

    def small_integers(self) -> Iterator[SmallIntegers]:
        """Yield the table in groups of columns, if it is all one type of number."""
        for start, block in self.blocks():
            if block.numbers is not None and (found := _as_bytes(block.numbers)):
                yield start, *found

    def lists(self) -> list[list[Any]]:
        """Return the columns as lists of Python objects, where that is quick."""
        return []

    def remembering(self) -> InputTable:
        """Return a view that does not read again what takes about a byte a cell."""
        return _RememberingTable(self)

    @property
    def numbers(self) -> np.ndarray | None:
        """The table as one array, if it is an array of plain numbers."""
        return None

    @abstractmethod
    def cells(self, j: int) -> Cells:
        """Read one column."""

    @abstractmethod
    def dtype(self, j: int) -> DType:
        """Describe the dtype of one column."""

    def layout(self) -> Layout:
        """Return the kind of table and its dtypes."""
        headers = None if self.headers in ((), self.names) else self.headers
        return Layout(self.kind, tuple(map(self.dtype, range(self.n_columns))), headers)

    def _headers(self) -> list[Any]:
        return []

    def _slice(self, start: int, stop: int) -> Any:
        return self.data[start:stop]


class _RememberingTable(InputTable):
    def __init__(self, table: InputTable) -> None:
        super().__init__(table.data)
        self.kind, self._table = table.kind, table
        self._cells: dict[int, Cells] = {}
        self._small: list[SmallIntegers] | None = None

    def small_integers(self) -> Iterator[SmallIntegers]:
        if self._small is None:
            self._small = list(self._table.small_integers())
        return iter(self._small)

    def cells(self, j: int) -> Cells:
        if j in self._cells:
            return self._cells[j]
        cells = self._table.cells(j).numbered()
        if cells.ids is not None and len(cells.values) < 2**15:
            narrow = np.min_scalar_type(-len(cells.values) - 1)
            self._cells[j] = cells._replace(ids=cells.ids.astype(narrow, copy=False))
        return cells

    def dtype(self, j: int) -> DType:
        return self._table.dtype(j)

    def _headers(self) -> list[Any]:
        return self._table._headers()


class _ArrayTable(InputTable):
    kind = "numpy"

    def blocks(self) -> Iterator[tuple[int, InputTable]]:
        for columns in _column_slices(self):
            yield columns.start, _ArrayTable(self.data[:, columns])

    @property
    def numbers(self) -> np.ndarray | None:
        is_plain = type(self.data) is np.ndarray and self.data.dtype.kind in "biuf"
        return self.data if is_plain else None

    def lists(self) -> list[list[Any]]:
        # NumPy lists nanoseconds as plain numbers.
        return [] if self.data.dtype.kind in "mM" else self.data.T.tolist()

    def cells(self, j: int) -> Cells:
        # Several passes follow, and each would load the whole rows of a C array.
        column = self.data[:, j]
        return read_array(column if column.flags.contiguous else column.copy())

    def dtype(self, j: int) -> DType:
        if self.data.dtype == object:
            return DType("object", (), describe_moments(self.data[:, j]))
        return describe_numpy(self.data.dtype)


class _SparseTable(InputTable):
    kind = "sparse"

    @cached_property
    def _by_column(self) -> Any:
        return self.data.tocsc()

    @cached_property
    def _by_row(self) -> Any:
        return self.data.tocsr()

    def blocks(self) -> Iterator[tuple[int, InputTable]]:
        for columns in _column_slices(self):
            yield columns.start, _ArrayTable(self._by_column[:, columns].toarray("F"))

    def lists(self) -> list[list[Any]]:
        return self.data.toarray().T.tolist()

    def cells(self, j: int) -> Cells:
        matrix = self._by_column
        stored = slice(matrix.indptr[j], matrix.indptr[j + 1])
        column = np.zeros(self.n_rows, matrix.dtype)
        np.add.at(column, matrix.indices[stored], matrix.data[stored])
        return read_array(column)

    def dtype(self, j: int) -> DType:
        return describe_numpy(self.data.dtype)

    def _slice(self, start: int, stop: int) -> Any:
        return self._by_row[start:stop]


class _PandasTable(InputTable):
    kind = "pandas"

    @cached_property
    def _dtypes(self) -> list[Any]:
        return self.data.dtypes.tolist()

    @cached_property
    def _arrays(self) -> list[Any]:
        return [series.array for _, series in self.data.items()]

    def blocks(self) -> Iterator[tuple[int, InputTable]]:
        first = self._dtypes[0]
        is_plain = isinstance(first, np.dtype) and first.kind in "biuf"
        if is_plain and all(dtype == first for dtype in self._dtypes):
            for columns in _column_slices(self):
                yield columns.start, _ArrayTable(self.data.iloc[:, columns].to_numpy())
        else:
            yield 0, self

    def lists(self) -> list[list[Any]]:
        categorical = libraries.get_pandas().CategoricalDtype
        if categorical not in set(map(type, self._dtypes)):
            return self.data.to_numpy(object).T.tolist()
        # pandas would convert all the levels of each column.
        if self.n_rows == 1:  # A cell is had in a quarter of the time of its column.
            return [[plain_label(self.data.iat[0, j])] for j in range(self.n_columns)]
        return [
            [plain_label(array[i]) for i in range(self.n_rows)]
            for array in self._arrays
        ]

    def cells(self, j: int) -> Cells:
        return read_pandas(self._arrays[j])

    def dtype(self, j: int) -> DType:
        if self._dtypes[j] == np.dtype(object):
            return describe_objects(np.asarray(self._arrays[j]))
        return describe_pandas(self._dtypes[j])

    def _headers(self) -> list[Any]:
        return self.data.columns.tolist()

    def _slice(self, start: int, stop: int) -> Any:
        return self.data.iloc[start:stop]


class _PolarsTable(InputTable):
    kind = "polars"

    @cached_property
    def _physical(self) -> list[Any]:
        # One query for all columns costs little more than one for each.
        return self.data.select_seq(
            libraries.get_polars().all().to_physical()
        ).get_columns()

    def blocks(self) -> Iterator[tuple[int, InputTable]]:
        polars, dtypes = libraries.get_polars(), set(self.data.dtypes)
        plain = {polars.Boolean, polars.UInt8, polars.Int8, polars.Int32, polars.Int64}
        if (
            len(dtypes) == 1
            and dtypes <= plain
            and not any(self.data.null_count().row(0))
        ):
            for columns in _column_slices(self):
                yield columns.start, _ArrayTable(self.data[:, columns].to_numpy())
        else:
            yield 0, self

    def lists(self) -> list[list[Any]]:
        return list(map(list, zip(*self.data.rows(), strict=True)))

    def cells(self, j: int) -> Cells:
        return read_polars(self.data.to_series(j), lambda: self._physical[j])

    def dtype(self, j: int) -> DType:
        return describe_polars(self.data.to_series(j).dtype)

    def _headers(self) -> list[Any]:
        return self.data.columns


class _ArrowTable(InputTable):
    kind = "pyarrow"

    def cells(self, j: int) -> Cells:
        return read_arrow(self.data.column(j))

    def dtype(self, j: int) -> DType:
        field = self.data.field(j)
        dtype = describe_arrow(field.type)
        return dtype if field.nullable else DType("required", (), dtype)

    def _headers(self) -> list[Any]:
        return self.data.column_names


def read_table(X: Any, *, allow_empty: bool = False) -> InputTable:
    """Wrap an array, list of rows, sparse matrix or frame without copying it.

    Examples
    --------
    >>> table = read_table([["f", 31], ["m", None]])
    >>> table.n_rows, table.names
    (2, ('x0', 'x1'))
    """
    if libraries.is_polars_lazyframe(X):
        raise TypeError("X is a polars LazyFrame; pass X.collect() instead.")
    if is_dask(X):
        raise TypeError(
            "X is a Dask collection, which only the estimator's fit, predictions and "
            "default score read. Pass one partition at a time, or X.compute()."
        )
    pyarrow = libraries.get_pyarrow()
    kind: type[InputTable]
    if libraries.is_pandas_dataframe(X):
        kind = _PandasTable
    elif libraries.is_polars_dataframe(X):
        kind = _PolarsTable
    elif pyarrow and isinstance(X, pyarrow.Table | pyarrow.RecordBatch):
        kind, X = _ArrowTable, pyarrow.table(X)
    elif sparse.issparse(X):
        kind = _SparseTable
    else:
        kind, X = _ArrayTable, as_array(X)
    _check_shape(X.shape, allow_empty)
    table = kind(X)
    if kind in (_PandasTable, _ArrowTable) and len(set(table.names)) < table.n_columns:
        repeated = [name for name, n in Counter(table.names).items() if n > 1]
        raise ValueError(f"X has duplicate column names: {repeated}.")
    return table


def is_dask(data: Any) -> bool:
    """Tell whether something is a Dask collection, without importing Dask."""
    dask = libraries.get_dask()
    return dask is not None and dask.is_dask_collection(data)


def as_array(data: Any) -> np.ndarray:
    """Return an array of the cells; a list that mixes types keeps them.

    Text stays objects: an array of fixed width would pad each cell to the longest.
    """
    if isinstance(data, np.ma.MaskedArray):
        return data
    if not isinstance(data, list | tuple):
        return np.asarray(data)
    cells = np.array(data, dtype=object)
    types = set(map(type, cells.flat))
    native = (bool, np.bool_, np.number, np.datetime64)
    if len(types) == 1 and all(issubclass(t, native) for t in types):
        return np.array(data)
    numeric = (int, float, np.integer, np.floating)
    if all(issubclass(t, numeric) and t is not bool for t in types):
        array = np.array(data)
        if array.dtype.kind != "f" or not (np.abs(array) >= EXACT_FLOATS).any():
            return array
    return cells


def _check_shape(shape: tuple[int, ...], allow_empty: bool) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"Expected a 2D table with rows of equal length, but X has shape {shape}. "
            "Reshape your data: X.reshape(-1, 1) for one column, "
            "X.reshape(1, -1) for one row. Of a Series, pass X.to_frame() for one "
            "column, X.to_dict() to predict one row. To fit dicts, put them in a data "
            "frame."
        )
    if shape[0] == 0 and not allow_empty:
        raise ValueError(
            f"X has no rows: 0 sample(s) (shape={shape}) while a minimum of 1 is "
            "required."
        )
    if shape[1] == 0:
        raise ValueError(
            f"X has no columns: 0 feature(s) (shape={shape}) while a minimum of 1 is "
            "required."
        )
    if shape[1] > MAX_COLUMNS:
        raise ValueError(
            f"X has {shape[1]:,} columns, past the limit of {MAX_COLUMNS:,}. Select "
            "columns first, as with SelectKBest or a vectoriser's max_features."
        )


def _as_bytes(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Return an array as bytes and its columns of small integers, if it has any."""
    small = np.empty(numbers.shape, np.uint8, "F")
    is_small = np.ones(numbers.shape[1], bool)
    # Turning rows into columns is quick only within the processor's cache.
    step = max(64, _CACHED_CELLS // numbers.shape[1])
    step = step if numbers.strides[0] > numbers.itemsize else max(1, len(numbers))
    for start in range(0, len(numbers), step):
        piece = narrow = numbers[start : start + step]
        if numbers.itemsize > 1:
            with np.errstate(invalid="ignore"):
                narrow = piece.astype(np.uint8)
            if (is_lost := narrow != piece).any():
                is_small &= ~is_lost.any(axis=0)
            if not is_small.any():
                return None
        small[start : start + step] = narrow
    is_small &= small.max(axis=0, initial=0) < _N_SMALL_INTEGERS
    return (small, is_small) if is_small.any() else None


def _column_slices(table: InputTable) -> Iterator[slice]:
    width = max(1, _BLOCK_CELLS // max(1, table.n_rows))
    for start in range(0, table.n_columns, width):
        yield slice(start, start + width)
