"""Columns of pandas, polars and pyarrow, each factorised by its own library."""

from __future__ import annotations

from typing import Any

import numpy as np
from narwhals.dependencies import get_pandas, get_polars, get_pyarrow

from sklearn_compmodel.columns.cells import (
    Cells,
    read_array,
    read_factorised,
    read_objects,
    with_gaps,
)
from sklearn_compmodel.columns.labels import labels_of, object_array


def read_pandas(array: Any) -> Cells:
    """Read the ``values`` of a pandas series."""
    pandas = get_pandas()
    if isinstance(array, pandas.Categorical):
        return _declared(np.asarray(array.categories.array), array.codes, array.ordered)
    if isinstance(array, np.ndarray):
        if array.dtype != object or not any(type(cell) is str for cell in array[:8]):
            return read_array(array)
        ids, distinct = pandas.factorize(array)
        return read_factorised(distinct, ids, array)
    if isinstance(array.dtype, pandas.ArrowDtype):
        return read_arrow(get_pyarrow().array(array))
    ids, distinct = array.factorize()
    return read_factorised(np.asarray(distinct), ids)


def read_polars(series: Any) -> Cells:
    """Read a polars series."""
    polars, dtype = get_polars(), series.dtype
    if dtype == polars.Enum:
        levels = object_array(dtype.categories.to_list())
        return Cells(levels, _physical(series), declared=True, ordered=True)
    if dtype == polars.String:
        levels = series.unique().drop_nulls()
        ids = _physical(series.cast(polars.Enum(levels)))
        return Cells(object_array(levels.to_list()), ids)
    if dtype == polars.Categorical:
        # Its levels are shared between columns and ordered by arrival: plain text.
        levels = series.unique().drop_nulls()
        used = _physical(levels)
        places = np.full(used.max(initial=0) + 2, -1, dtype=np.int32)
        places[used] = np.arange(len(used))
        return Cells(object_array(levels.to_list()), places.take(_physical(series)))
    native = (polars.Boolean, polars.Date, polars.Datetime, polars.Duration)
    is_integer = dtype.is_integer() and dtype != polars.Int128
    if not (is_integer or dtype.is_float() or dtype in native):
        return read_objects(series.to_list())
    if series.null_count() and not dtype.is_float():
        present = read_array(series.drop_nulls().to_numpy())
        return with_gaps(present, series.is_null().to_numpy())
    return read_array(series.to_numpy())


def read_arrow(array: Any) -> Cells:
    """Read a pyarrow array, chunked or not."""
    pyarrow = get_pyarrow()
    if pyarrow.types.is_nested(array.type) or pyarrow.types.is_null(array.type):
        return read_objects(array.to_pylist())
    if pyarrow.types.is_floating(array.type):
        return read_array(array.to_numpy(zero_copy_only=False))
    if not pyarrow.types.is_dictionary(array.type):
        array = array.dictionary_encode()
    if isinstance(array, pyarrow.ChunkedArray):
        array = array.combine_chunks()
    indices = array.indices
    if indices.null_count or pyarrow.types.is_unsigned_integer(indices.type):
        indices = indices.cast(pyarrow.int32()).fill_null(-1)
    levels = array.dictionary.to_numpy(zero_copy_only=False)
    # An unordered dictionary lists values as they came, which declares nothing.
    if array.type.ordered:
        return _declared(levels, indices.to_numpy(), ordered=True)
    return read_factorised(levels, indices.to_numpy())


def _declared(levels: np.ndarray, ids: np.ndarray, ordered: bool) -> Cells:
    if levels.dtype.kind not in "iuO":
        levels = object_array(labels_of(levels))
    cells = read_factorised(levels, ids)
    return Cells(cells.values, cells.ids, True, bool(ordered))


def _physical(series: Any) -> np.ndarray:
    codes = series.to_physical().cast(get_polars().Int32)
    return (codes.fill_null(-1) if codes.null_count() else codes).to_numpy()
