"""Columns of pandas, polars and pyarrow, each factorised by its own library."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from narwhals.dependencies import get_pandas, get_polars, get_pyarrow

from .cells import (
    Cells,
    read_array,
    read_factorised,
    read_objects,
    with_gaps,
)
from .dtypes import is_polars_extension
from .labels import labels_of, object_array

# Below this, a Python list costs less than the queries that polars would run.
_SHORT_SERIES = 500
# Reading one row in so many takes a tenth of a pass. It is prime, to miss no cycle.
_STRIDE = 17


def read_pandas(array: Any) -> Cells:
    """Read the ``array`` of a pandas series."""
    pandas = get_pandas()
    if isinstance(array, pandas.Categorical):
        levels = array.categories.array
        if isinstance(levels, pandas.arrays.ArrowExtensionArray):
            levels = _arrow_values(levels.__arrow_array__())  # Far quicker than pandas.
        return _declared(np.asarray(levels), array.codes, array.ordered)
    if isinstance(array.dtype, pandas.DatetimeTZDtype):
        array = array.tz_convert(None)
    if (
        isinstance(array.dtype, np.dtype)
        or type(array) is pandas.arrays.NumpyExtensionArray
    ):
        array = np.asarray(array)
        if array.dtype != object or not any(type(cell) is str for cell in array[:8]):
            return read_array(array)
        ids, distinct = pandas.factorize(array)
        return read_factorised(distinct, ids, array)
    if isinstance(array, pandas.arrays.ArrowExtensionArray):
        return read_arrow(array.__arrow_array__())
    ids, distinct = array.factorize()
    return read_factorised(np.asarray(distinct), ids)


def read_polars(series: Any, physical: Callable[[], Any] | None = None) -> Cells:
    """Read a polars series. ``physical`` is a quicker ``series.to_physical``."""
    polars, dtype = get_polars(), series.dtype
    if is_polars_extension(dtype):
        return read_polars(series.ext.storage())
    physical = physical or series.to_physical
    if dtype == polars.Enum:
        levels = object_array(dtype.categories.to_list())
        return Cells(levels, _codes(physical()), declared=True, ordered=True)
    if dtype == polars.String and len(series) > _SHORT_SERIES:
        return _read_polars_text(series)
    if dtype == polars.Categorical and len(series) > _SHORT_SERIES:
        # Its levels are shared between columns and ordered by arrival: plain text.
        return _read_polars_categorical(series, physical())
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
    pyarrow, kind = get_pyarrow(), array.type
    if not len(array):
        return read_objects([])
    if is_pandas_extension(kind):
        return read_pandas(array.to_pandas().array)
    if isinstance(kind, pyarrow.BaseExtensionType):
        return read_arrow(array.cast(kind.storage_type))
    types = pyarrow.types
    if types.is_nested(kind) or types.is_null(kind) or types.is_run_end_encoded(kind):
        return read_objects(array.to_pylist())
    if pyarrow.types.is_floating(kind):
        return read_array(array.to_numpy(zero_copy_only=False))
    if types.is_decimal(kind) and kind.bit_width < 128:  # Arrow cannot hash these.
        array = array.cast(pyarrow.decimal128(kind.precision, kind.scale))
    if not pyarrow.types.is_dictionary(kind):
        array = array.dictionary_encode()
    is_ordered = array.type.ordered
    if isinstance(array, pyarrow.ChunkedArray):
        # Chunks may have dictionaries of their own, which together outgrow the indices.
        wide = pyarrow.dictionary(pyarrow.int32(), array.type.value_type)
        array = (array.cast(wide) if array.num_chunks > 1 else array).combine_chunks()
    indices = array.indices
    if indices.null_count or pyarrow.types.is_unsigned_integer(indices.type):
        indices = indices.cast(pyarrow.int32()).fill_null(-1)
    levels = _arrow_values(array.dictionary)
    # An unordered dictionary lists values as they came, which declares nothing.
    if is_ordered:
        return _declared(levels, indices.to_numpy(), ordered=True)
    return read_factorised(levels, indices.to_numpy())


def is_pandas_extension(kind: Any) -> bool:
    """Tell the Arrow types in which pandas stores its periods and intervals."""
    return getattr(kind, "extension_name", "").startswith("pandas.")


def _arrow_values(array: Any) -> np.ndarray:
    if is_pandas_extension(array.type):
        return np.asarray(array.to_pandas())
    return array.to_numpy(zero_copy_only=False)


def _read_polars_text(series: Any) -> Cells:
    # The first rows mostly hold every value, which saves a pass over the rest.
    enum = get_polars().Enum
    texts = series.head(_SHORT_SERIES).unique().drop_nulls()
    coded = series.cast(enum(texts), strict=False)
    ids, labels = _codes(coded.to_physical()), texts.to_list()
    if coded.null_count() > series.null_count():
        (rows,) = (ids < 0).nonzero()
        rest = series.gather(rows)
        texts = rest.unique().drop_nulls()
        later = _codes(rest.cast(enum(texts)).to_physical())
        ids = ids.copy()
        ids[rows] = np.where(later < 0, -1, later + len(labels))
        labels += texts.to_list()
    return Cells(object_array(labels), ids)


def _read_polars_categorical(series: Any, physical: Any) -> Cells:
    # Every so many rows mostly hold all values, which saves a second pass.
    codes, unread = _codes(physical), np.arange(0, len(series), _STRIDE)
    # A row that holds each code; last, for gaps.
    rows = np.full((physical.max() or 0) + 2, -1)
    while len(unread):
        rows[codes[unread]] = unread
        (used,) = (rows[:-1] >= 0).nonzero()
        # Sorted like the fitted states, the ids will be the codes.
        texts = object_array(map(series.item, rows[used].tolist()))
        used, texts = used[texts.argsort()], np.sort(texts)
        places = np.full(len(rows), -2, np.min_scalar_type(-len(used) - 1))
        places[used], places[-1] = np.arange(len(used)), -1
        ids = places.take(codes)
        (unread,) = (ids == -2).nonzero()
    return Cells(texts, ids)


def _declared(levels: np.ndarray, ids: np.ndarray, ordered: bool) -> Cells:
    if levels.dtype.kind not in "iuO":
        levels = object_array(labels_of(levels))
    cells = read_factorised(levels, ids)
    return Cells(cells.values, cells.ids, True, bool(ordered))


def _codes(physical: Any) -> np.ndarray:
    if physical.null_count():
        physical = physical.cast(int).fill_null(-1)
    return physical.to_numpy().astype(np.intp, copy=False)
