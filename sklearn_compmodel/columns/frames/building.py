"""Write cells as arrays and frames, in the dtypes that a layout names."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from ..._optional import require
from .cells import Cells, look_up
from .labels import labels_of, object_array
from .series import read_pandas
from .table import TEXT_OBJECTS, InputTable, Layout

Fills = dict[int, tuple[np.ndarray, Cells]]
"""For some columns, the rows to overwrite and their new cells."""

# What pandas, polars and pyarrow make of a column that holds nothing but gaps.
_BLANK_DTYPES = ("float64", "object", "Float64", "Null", "double", "null")


def build_table(columns: Sequence[Cells], names: Sequence[str], layout: Layout) -> Any:
    """Return the table that has these columns."""
    pairs = list(zip(columns, layout.dtypes, strict=True))
    if layout.kind == "pandas":
        series = {j: _pandas_series(*pair) for j, pair in enumerate(pairs)}
        pandas = require("pandas", "pandas")
        frame = pandas.DataFrame(series, copy=False)
        frame.columns = pandas.Index(list(layout.headers or names))
        return frame
    if layout.kind == "polars":
        polars = require("polars", "polars")
        return polars.DataFrame([_polars_series(*pair) for pair in pairs], schema=names)
    if layout.kind == "pyarrow":
        arrays = [_arrow_array(*pair) for pair in pairs]
        return require("pyarrow", "pyarrow").table(arrays, names=list(names))
    if layout.kind == "sparse":
        parts = [sparse.csc_array(_numpy_column(*pair)[:, None]) for pair in pairs]
        return sparse.hstack(parts, format="csr")
    return np.stack([_numpy_column(*pair) for pair in pairs]).T


def fill_table(table: InputTable, fills: Fills, fitted: Layout | None) -> Any:
    """Return a copy of a table with some cells overwritten."""
    kind, dtypes, _ = table.layout()
    blank = {
        j: fitted.dtypes[j]
        for j, (rows, _) in fills.items()
        if fitted and fitted.kind == kind
        if len(rows) == table.n_rows and dtypes[j] in _BLANK_DTYPES
    }
    if kind == "pandas":
        frame = table.data.copy()
        for j, (rows, cells) in fills.items():
            if j in blank:
                frame.isetitem(j, _pandas_series(cells, blank[j]).set_axis(frame.index))
            else:
                frame.isetitem(
                    j, _fill_pandas(frame.iloc[:, j], dtypes[j], rows, cells)
                )
        return frame
    if kind == "polars":
        return table.data.with_columns(
            _polars_series(cells, blank[j]).alias(table.names[j])
            if j in blank
            else _fill_polars(table.data.to_series(j), dtypes[j], rows, cells)
            for j, (rows, cells) in fills.items()
        )
    if kind == "pyarrow":
        frame = table.data
        for j, (rows, cells) in fills.items():
            if j in blank:
                array = _arrow_array(cells, blank[j])
            else:
                array = _fill_arrow(frame.column(j), dtypes[j], rows, cells)
            frame = frame.set_column(j, frame.column_names[j], array)
        return frame
    arrays = {j: _numpy_column(cells, dtypes[j]) for j, (_, cells) in fills.items()}
    wider = {array.dtype for array in arrays.values()}
    filled = table.data.astype(np.result_type(table.data.dtype, *wider))
    if kind == "sparse":
        filled = filled.tocsc()
    for j, array in arrays.items():
        filled[fills[j][0], j] = array
    return filled.asformat(table.data.format) if kind == "sparse" else filled


def _numpy_column(cells: Cells, name: str) -> np.ndarray:
    """Return cells in a NumPy dtype, or in a wider one where they do not fit it."""
    values, ids = cells.factorised()
    dtype = np.dtype(name)
    has_gaps = bool((ids < 0).any())
    if dtype.kind in "US" and not has_gaps:
        text = _objects(values).astype(dtype.kind)
        return text.astype(np.result_type(text, dtype))[ids]
    is_text = values.dtype == object and str in set(map(type, values))
    if dtype.kind in "USO" or is_text or (has_gaps and dtype.kind == "b"):
        return look_up(_objects(values), ids, None)
    if dtype.kind in "iu" and (has_gaps or (values % 1).any()):
        dtype = np.dtype(np.float64)
    if has_gaps:
        return look_up(
            values.astype(dtype), ids, np.nan if dtype.kind == "f" else "NaT"
        )
    return values.astype(dtype)[ids]


def _objects(values: np.ndarray) -> np.ndarray:
    if values.dtype in (object, "M8[D]"):
        return values.astype(object, copy=False)
    return object_array(labels_of(values))


def _distinct(values: np.ndarray, as_text: bool) -> Any:
    """Return values in one type, as a frame's column needs them."""
    if values.dtype != object and not as_text:
        return values
    labels = _objects(values).tolist()
    types = set(map(type, labels))
    if as_text or (str in types and len(types) > 1):
        return list(map(str, labels))
    return list(map(float, labels)) if float in types else labels


def _pandas_series(cells: Cells, name: str) -> Any:
    pandas = require("pandas", "pandas")
    values, ids = cells.factorised()
    if name == "category":
        if values.dtype != object or len(set(values)) < len(values):
            return pandas.Series(_numpy_column(cells, "object"), dtype=name)
        levels = pandas.Index(values.tolist(), tupleize_cols=False)
        return pandas.Series(pandas.Categorical.from_codes(ids, levels, cells.ordered))
    if name == TEXT_OBJECTS:
        texts = object_array(_distinct(values, as_text=True))
        return pandas.Series(look_up(texts, ids, None), dtype=object)
    if name.endswith("[pyarrow]"):
        array = _arrow_array(cells, name.removesuffix("[pyarrow]"))
        return pandas.Series(pandas.arrays.ArrowExtensionArray(array))
    if sparse_of := re.fullmatch(r"Sparse\[([^,]+), (.+)\]", name):
        dense = _numpy_column(cells, sparse_of[1])
        is_zero = sparse_of[2] in ("0", "0.0") and dense.dtype.kind in "iuf"
        fill = dense.dtype.type(0).item() if is_zero else None
        return pandas.Series(pandas.arrays.SparseArray(dense, fill_value=fill))
    dtype = pandas.api.types.pandas_dtype(name)
    if isinstance(dtype, np.dtype):
        array = _numpy_column(cells, name)
        return pandas.Series(array, dtype=array.dtype, copy=False)
    if isinstance(dtype, pandas.DatetimeTZDtype):
        moments = pandas.Series(_numpy_column(cells, f"M8[{dtype.unit}]"))
        return moments.dt.tz_localize("UTC").dt.tz_convert(dtype.tz)
    distinct = _distinct(values, isinstance(dtype, pandas.StringDtype))
    try:
        levels = pandas.array(distinct, dtype=dtype)
    except (TypeError, ValueError):
        levels = pandas.array(distinct)
    return pandas.Series(levels.take(ids, allow_fill=True))


def _polars_series(cells: Cells, name: str) -> Any:
    polars = require("polars", "polars")
    values, ids = cells.factorised()
    base, arguments = name.partition("(")[0], re.findall(r"='?([^,')]+)", name)
    is_text = base in ("String", "Categorical", "Enum")
    if base == "Object":
        return polars.Series(_numpy_column(cells, "object"), dtype=polars.Object)
    levels = polars.Series(
        _distinct(values, is_text),
        dtype=polars.String if is_text else None,
    )
    dtype = getattr(polars, base)
    if base == "Enum":
        dtype = dtype(levels.unique(maintain_order=True))
    elif base in ("Datetime", "Duration", "Decimal"):
        dtype = dtype(*(int(a) if a.isdigit() else a for a in arguments if a != "None"))
    fits = is_text or levels.dtype != polars.String
    if fits and not (dtype.is_integer() and (levels.cast(float) % 1 != 0).any()):
        levels = levels.cast(dtype)
    return levels.extend_constant(None, 1).gather(np.where(ids < 0, len(levels), ids))


def _arrow_array(cells: Cells, name: str) -> Any:
    pyarrow = require("pyarrow", "pyarrow")
    values, ids = cells.factorised()
    dictionary = re.fullmatch(
        r"dictionary<values=(.+), indices=(\w+), ordered=(\d)>", name
    )
    name = dictionary[1] if dictionary else name
    name = re.sub(r"(\w+)_view", r"large_\1", name)  # Views cannot be indexed.
    is_text = name in ("string", "large_string")
    levels = pyarrow.array(_distinct(values, is_text))
    try:
        is_inexact = name in ("float", "halffloat") or name.startswith("decimal")
        levels = levels.cast(_arrow_type(name), safe=not is_inexact)
    except (ValueError, NotImplementedError):
        pass  # The values do not fit that type, so they keep their own.
    if dictionary:
        indices = pyarrow.array(ids, mask=ids < 0).cast(dictionary[2])
        return pyarrow.DictionaryArray.from_arrays(
            indices, levels, ordered=dictionary[3] == "1"
        )
    return levels.take(pyarrow.array(ids, mask=ids < 0))


def _arrow_type(name: str) -> Any:
    pyarrow = require("pyarrow", "pyarrow")
    if zoned := re.fullmatch(r"timestamp\[(\w+), tz=(.+)\]", name):
        return pyarrow.timestamp(*zoned.groups())
    if decimal := re.fullmatch(r"(decimal\d+)\((\d+), (-?\d+)\)", name):
        return getattr(pyarrow, decimal[1])(int(decimal[2]), int(decimal[3]))
    return pyarrow.type_for_alias(name)


def _sources(n_rows: int, rows: np.ndarray) -> np.ndarray:
    """Return each row's position in a column that has its fills appended."""
    sources = np.arange(n_rows)
    sources[rows] = n_rows + np.arange(len(rows))
    return sources


def _fill_pandas(series: Any, name: str, rows: np.ndarray, cells: Cells) -> Any:
    pandas = require("pandas", "pandas")
    if name == "category":
        return _fill_categorical(series.array, rows, cells)
    joined = pandas.concat([series, _pandas_series(cells, name)])
    return joined.take(_sources(len(series), rows)).set_axis(series.index)


def _fill_categorical(array: Any, rows: np.ndarray, cells: Cells) -> Any:
    values, ids = cells.factorised()
    used, ids = np.unique(ids, return_inverse=True)
    labels = labels_of(values[used])
    levels = labels_of(read_pandas(array).values)
    if new := [label for label in dict.fromkeys(labels) if label not in levels]:
        array, levels = array.add_categories(new), levels + new
    codes = array.codes.copy()
    codes[rows] = np.array([levels.index(label) for label in labels])[ids]
    return type(array).from_codes(codes, dtype=array.dtype)


def _fill_polars(series: Any, name: str, rows: np.ndarray, cells: Cells) -> Any:
    polars = require("polars", "polars")
    fills = _polars_series(cells, "String" if name == "Enum" else name)
    if name == "Enum":
        levels = polars.concat([series.dtype.categories, fills])
        dtype = polars.Enum(levels.unique(maintain_order=True))
        series, fills = series.cast(polars.String).cast(dtype), fills.cast(dtype)
    parts = [part.alias(series.name).to_frame() for part in (series, fills)]
    joined = polars.concat(parts, how="vertical_relaxed").to_series()
    return joined.gather(_sources(len(series), rows))


def _fill_arrow(array: Any, name: str, rows: np.ndarray, cells: Cells) -> Any:
    pyarrow = require("pyarrow", "pyarrow")
    fills = _arrow_array(cells, name)
    joined = pyarrow.chunked_array([*array.cast(fills.type).chunks, fills])
    return joined.take(_sources(len(array), rows))
