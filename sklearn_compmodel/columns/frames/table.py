"""A user's table, read column by column and only when asked."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from narwhals import dependencies as libraries
from scipy import sparse

from ..settings import MAX_COLUMNS
from .cells import Cells, read_array
from .labels import EXACT_FLOATS
from .series import read_arrow, read_pandas, read_polars

TEXT_OBJECTS = "object[str]"
KINDS = ("numpy", "sparse", "pandas", "polars", "pyarrow")

_BLOCK_CELLS = 2**22


class Layout(NamedTuple):
    """What it takes to build a table like the one that was fitted.

    Attributes
    ----------
    kind : {"numpy", "sparse", "pandas", "polars", "pyarrow"}
        The table's library.
    dtypes : tuple of str
        The name of each column's dtype.
    headers : tuple or None
        The column labels of a pandas frame, where they are not text.
    """

    kind: str
    dtypes: tuple[str, ...]
    headers: tuple[Hashable, ...] | None = None


class InputTable(ABC):
    """A lazy view of the columns of ``data``."""

    def __init__(self, data: Any) -> None:
        self.data = data
        self.n_rows: int = data.shape[0]
        self.n_columns: int = data.shape[1]

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The columns' names; ``x0, x1, ...`` unless all of them are text."""
        headers = self._headers()
        if headers and all(isinstance(header, str) for header in headers):
            return tuple(map(str, headers))
        return tuple(f"x{j}" for j in range(self.n_columns))

    def header(self, j: int) -> Any:
        """Return the label that a frame gives one of its columns."""
        return self._headers()[j]

    def rows(self, start: int, stop: int) -> InputTable:
        """Return a view of consecutive rows."""
        if start == 0 and stop >= self.n_rows:
            return self
        return type(self)(self._slice(start, stop))

    def blocks(self) -> Iterator[tuple[int, InputTable]]:
        """Yield groups of adjacent columns, each with the position of its first."""
        yield 0, self

    @property
    def numbers(self) -> np.ndarray | None:
        """The table as one array, if it is an array of plain numbers."""
        return None

    @abstractmethod
    def cells(self, j: int) -> Cells:
        """Read one column."""

    @abstractmethod
    def layout(self) -> Layout:
        """Return the kind of table and its dtypes."""

    def _headers(self) -> list[Any]:
        return []

    def _slice(self, start: int, stop: int) -> Any:
        return self.data[start:stop]


class _ArrayTable(InputTable):
    def blocks(self) -> Iterator[tuple[int, InputTable]]:
        for columns in _column_slices(self):
            yield columns.start, _ArrayTable(self.data[:, columns])

    @property
    def numbers(self) -> np.ndarray | None:
        is_plain = type(self.data) is np.ndarray and self.data.dtype.kind in "biuf"
        return self.data if is_plain else None

    def cells(self, j: int) -> Cells:
        return read_array(self.data[:, j])

    def layout(self) -> Layout:
        dtype = self.data.dtype
        name = "object" if dtype.kind == "T" else str(dtype)
        return Layout("numpy", (name,) * self.n_columns)


class _SparseTable(InputTable):
    @cached_property
    def _by_column(self) -> Any:
        return self.data.tocsc()

    @cached_property
    def _by_row(self) -> Any:
        return self.data.tocsr()

    def blocks(self) -> Iterator[tuple[int, InputTable]]:
        for columns in _column_slices(self):
            yield columns.start, _ArrayTable(self._by_column[:, columns].toarray("F"))

    def cells(self, j: int) -> Cells:
        return read_array(self._by_column[:, j : j + 1].toarray().ravel())

    def layout(self) -> Layout:
        return Layout("sparse", (str(self.data.dtype),) * self.n_columns)

    def _slice(self, start: int, stop: int) -> Any:
        return self._by_row[start:stop]


class _PandasTable(InputTable):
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

    def cells(self, j: int) -> Cells:
        return read_pandas(self._arrays[j])

    def layout(self) -> Layout:
        names = {dtype: str(dtype) for dtype in self._dtypes if dtype.kind != "O"}
        dtypes = tuple(
            _object_dtype_name(array) if dtype.kind == "O" else names[dtype]
            for dtype, array in zip(self._dtypes, self._arrays, strict=True)
        )
        headers = tuple(self._headers())
        return Layout("pandas", dtypes, None if headers == self.names else headers)

    def _headers(self) -> list[Any]:
        return self.data.columns.tolist()

    def _slice(self, start: int, stop: int) -> Any:
        return self.data.iloc[start:stop]


def _object_dtype_name(array: Any) -> str:
    """Tell objects that are all text from others, so that they come back as text."""
    infer_dtype = libraries.get_pandas().api.types.infer_dtype
    is_text = array.dtype.name == "object" and infer_dtype(array.to_numpy()) == "string"
    return TEXT_OBJECTS if is_text else array.dtype.name


class _PolarsTable(InputTable):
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

    def cells(self, j: int) -> Cells:
        return read_polars(self.data.to_series(j), lambda: self._physical[j])

    def layout(self) -> Layout:
        polars = libraries.get_polars()
        return Layout(
            "polars",
            tuple(
                str(dtype.base_type())
                if dtype in (polars.Enum, polars.Categorical)
                else str(dtype)
                for dtype in self.data.dtypes
            ),
        )

    def _headers(self) -> list[Any]:
        return self.data.columns


class _ArrowTable(InputTable):
    def cells(self, j: int) -> Cells:
        return read_arrow(self.data.column(j))

    def layout(self) -> Layout:
        return Layout("pyarrow", tuple(map(str, self.data.schema.types)))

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
    """Return an array of the cells; a list that mixes types keeps them."""
    if isinstance(data, np.ma.MaskedArray):
        return data
    if not isinstance(data, list | tuple):
        return np.asarray(data)
    cells = np.array(data, dtype=object)
    types = set(map(type, cells.flat))
    if len(types) == 1 and issubclass(types.pop(), bool | str | np.generic):
        return np.array(data)
    numeric = (int, float, np.integer, np.floating)
    if all(
        issubclass(t, numeric) and t is not bool for t in set(map(type, cells.flat))
    ):
        array = np.array(data)
        if array.dtype.kind != "f" or not (np.abs(array) >= EXACT_FLOATS).any():
            return array
    return cells


def _check_shape(shape: tuple[int, ...], allow_empty: bool) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"Expected a 2D table with rows of equal length, but X has shape {shape}. "
            "Reshape your data: X.reshape(-1, 1) for one column, "
            "X.reshape(1, -1) for one row. Put dicts and records in a data frame."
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


def _column_slices(table: InputTable) -> Iterator[slice]:
    width = max(1, _BLOCK_CELLS // max(1, table.n_rows))
    for start in range(0, table.n_columns, width):
        yield slice(start, start + width)
