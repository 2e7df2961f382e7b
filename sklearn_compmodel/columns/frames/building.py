"""Write cells as arrays and frames, in the dtypes that a layout names.

Each library casts the distinct values and then repeats them. Values that a dtype cannot
hold, such as a word in a column of numbers, keep a type of their own.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import narwhals
import numpy as np
from scipy import sparse

from ..._optional import require
from .cells import Cells, look_up
from .conforming import as_objects, conformed, in_one_type, within_range
from .dtypes import (
    DType,
    arrow_type,
    numpy_dtype,
    pandas_dtype,
    polars_dtype,
)
from .labels import labels_of, object_array
from .layout import Layout, Origins
from .series import is_pandas_extension
from .table import InputTable

Fills = dict[int, tuple[np.ndarray, Cells]]
"""For some columns, the rows to overwrite and their new cells."""

# What pandas, polars and pyarrow make of a column that holds nothing but gaps.
_BLANK_DTYPES = ("float64", "object", "Float64", "Null", "double", "null")
_ANY = DType("object")
# Under these, each library tells a column's type from its values.
_UNTYPED = {"pandas": _ANY, "polars": DType("Null"), "pyarrow": DType("null")}


def build_table(columns: Sequence[Cells], names: Sequence[str], layout: Layout) -> Any:
    """Return the table that has these columns."""
    arrays = [
        _BUILDERS[layout.kind](
            cells._replace(values=within_range(cells.values, dtype)), dtype
        )
        for cells, dtype in zip(columns, layout.dtypes, strict=True)
    ]
    if layout.kind == "pandas":
        pandas = require("pandas", "pandas")
        frame = pandas.DataFrame(dict(enumerate(arrays)), copy=False)
        frame.columns = pandas.Index(list(layout.headers or names))
        return frame
    if layout.kind == "polars":
        return require("polars", "polars").DataFrame(arrays, schema=names)
    if layout.kind == "pyarrow":
        pyarrow = require("pyarrow", "pyarrow")
        fields = map(_arrow_field, names, arrays, layout.dtypes)
        return pyarrow.table(arrays, schema=pyarrow.schema(fields))
    if layout.kind == "sparse":
        return sparse.hstack([sparse.csc_array(a[:, None]) for a in arrays], "csr")
    return np.stack(arrays).T


def build_frame(columns: Mapping[str, Cells], origins: Origins) -> Any:
    """Return the kind of frame that the first origin is, or else a dict of lists."""
    if not origins:
        parts = zip(columns, map(Cells.factorised, columns.values()), strict=True)
        return {
            name: look_up(object_array(values.tolist()), ids, None).tolist()
            for name, (values, ids) in parts
        }
    kind = next(iter(origins.values()))[0]
    known = {name: dtype for name, (own, dtype) in origins.items() if own == kind}
    dtypes = tuple(known.get(name, _UNTYPED[kind]) for name in columns)
    frame = build_table(list(columns.values()), list(columns), Layout(kind, dtypes))
    if kind == "pandas":
        frame = frame.assign(**frame.drop(columns=list(known)).infer_objects())
    return frame


def fill_table(table: InputTable, fills: Fills, fitted: Layout | None) -> Any:
    """Return a copy of a table with some cells overwritten."""
    kind, dtypes, _ = table.layout()
    if kind in ("numpy", "sparse"):
        return _fill_array(table.data, fills, dtypes[0])
    filled = {}
    for j, (rows, cells) in fills.items():
        dtype = dtypes[j]
        if len(rows) == table.n_rows and dtype.name in _BLANK_DTYPES:
            if fitted and fitted.kind == kind:
                dtype = fitted.dtypes[j]
            filled[j] = _BUILDERS[kind](cells, dtype)
        elif _is_category(dtype):
            filled[j] = _BUILDERS[kind](_overlaid(table.cells(j), rows, cells), dtype)
        else:
            # Each row's position in the column with its fills appended.
            sources = np.arange(table.n_rows)
            sources[rows] = table.n_rows + np.arange(len(rows))
            added = _BUILDERS[kind](cells, dtype)
            filled[j] = _JOINERS[kind](table.data, j, added, sources)
    frame = table.data.copy() if kind == "pandas" else table.data
    if kind == "polars":
        return frame.with_columns(filled[j].alias(table.names[j]) for j in filled)
    for j, array in filled.items():
        if kind == "pandas":
            frame.isetitem(j, array.set_axis(frame.index))
        else:
            frame = frame.set_column(j, frame.field(j).with_type(array.type), array)
    return frame


def in_library(table: Any, library: str) -> Any:
    """Return a frame in pandas or polars, which `set_output` cannot do itself."""
    frame = narwhals.from_native(table, pass_through=True)
    if not isinstance(frame, narwhals.DataFrame) or library not in ("pandas", "polars"):
        return table
    return frame.to_pandas() if library == "pandas" else frame.to_polars()


def _is_category(dtype: DType | None) -> bool:
    return dtype is not None and (
        dtype.name == "category" or _is_category(dtype.values)
    )


def _overlaid(old: Cells, rows: np.ndarray, fills: Cells) -> Cells:
    """Overwrite some rows of a categorical column. New levels go after its own."""
    (values, ids), (new_values, new_ids) = old.factorised(), fills.factorised()
    used, new_ids = np.unique(new_ids, return_inverse=True)
    levels = {label: at for at, label in enumerate(labels_of(values))}
    places = [levels.setdefault(v, len(levels)) for v in labels_of(new_values[used])]
    ids = ids.astype(np.intp)
    ids[rows] = np.take(places, new_ids)
    return Cells(object_array(levels), ids)


def _fill_array(data: Any, fills: Fills, dtype: DType) -> Any:
    arrays = {j: _numpy_column(cells, dtype) for j, (_, cells) in fills.items()}
    wider = {array.dtype for array in arrays.values()}
    filled = data.astype(np.result_type(data.dtype, *wider))
    filled = filled.tocsc() if sparse.issparse(data) else filled
    for j, array in arrays.items():
        filled[fills[j][0], j] = array
    return filled.asformat(data.format) if sparse.issparse(data) else filled


def _numpy_column(cells: Cells, described: DType) -> np.ndarray:
    values, ids = cells.factorised()
    values, dtype = conformed(values, described), numpy_dtype(described)
    has_gaps = bool((ids < 0).any())
    if dtype.kind in "US" and not has_gaps:
        text = as_objects(values).astype(dtype.kind)
        return text.astype(np.result_type(text, dtype))[ids]
    is_text = values.dtype == object and str in set(map(type, values))
    if dtype.kind in "USO" or is_text or (has_gaps and dtype.kind == "b"):
        return look_up(as_objects(values), ids, None)
    if dtype.kind in "iu" and (has_gaps or not _are_held(values, dtype)):
        dtype = np.dtype(np.float64)
    if has_gaps:
        gap = np.nan if dtype.kind == "f" else "NaT"
        return look_up(values.astype(dtype), ids, gap)
    return values.astype(dtype)[ids]


def _are_held(numbers: np.ndarray, dtype: np.dtype) -> bool:
    limits = np.iinfo(dtype)
    is_inside = (limits.min <= numbers) & (numbers <= limits.max)
    return bool(is_inside.all() and not (numbers % 1).any())


def _pandas_series(cells: Cells, dtype: DType) -> Any:
    pandas = require("pandas", "pandas")
    values, ids = cells.factorised()
    inner = dtype.values
    if dtype.name == "category":
        # A version 1 file tells neither the dtype of the levels nor their order.
        each = Cells(values, np.arange(len(values)))
        levels = _pandas_series(each, inner) if inner else as_objects(values).tolist()
        index = pandas.Index(
            levels, dtype=levels.dtype if inner else None, tupleize_cols=False
        )
        places, index = index.factorize()
        ordered = dtype.argument(0) if inner else cells.ordered
        codes = look_up(places, ids, -1)
        return pandas.Series(pandas.Categorical.from_codes(codes, index, ordered))
    if dtype.name == "pyarrow" and inner:
        array = _arrow_array(cells, inner)
        return pandas.Series(pandas.arrays.ArrowExtensionArray(array))
    if dtype.name == "sparse" and inner:
        dense = _numpy_column(cells, inner)
        fill = dtype.argument(0) if dense.dtype == numpy_dtype(inner) else None
        return pandas.Series(pandas.arrays.SparseArray(dense, fill_value=fill))
    native = pandas_dtype(dtype)
    if isinstance(native, np.dtype | pandas.DatetimeTZDtype):
        array = _numpy_column(cells, dtype)
        series = pandas.Series(array, dtype=array.dtype, copy=False)
        if array.dtype.kind == "M" and hasattr(native, "tz"):
            return series.dt.tz_localize("UTC").dt.tz_convert(native.tz)
        return series
    distinct = in_one_type(conformed(values, dtype))
    try:
        levels = pandas.array(distinct, dtype=native)
    except (TypeError, ValueError, OverflowError):
        levels = pandas.array(distinct)
    return pandas.Series(levels.take(ids, allow_fill=True))


def _polars_series(cells: Cells, dtype: DType) -> Any:
    polars = require("polars", "polars")
    if dtype.name == "extension" and dtype.values:
        stored, (name, metadata) = _polars_series(cells, dtype.values), dtype.arguments
        return stored.ext.to(polars.Extension(name, stored.dtype, metadata))
    if dtype.name == "Object":
        return polars.Series(_numpy_column(cells, _ANY), dtype=polars.Object)
    values, ids = cells.factorised()
    distinct = in_one_type(conformed(values, dtype))
    levels = polars.Series(distinct, dtype=polars.String if dtype.is_text else None)
    if dtype.name == "category":
        enum = polars.Enum(levels.unique(maintain_order=True))
        levels = levels.cast(enum if dtype.argument(0) else polars.Categorical)
    elif levels.dtype != polars.String and dtype.name != "Null":
        native = polars_dtype(dtype)
        if not (native.is_integer() and (levels.cast(float) % 1 != 0).any()):
            with suppress(polars.exceptions.InvalidOperationError):
                levels = levels.cast(native)
    return levels.extend_constant(None, 1).gather(np.where(ids < 0, len(levels), ids))


def _arrow_array(cells: Cells, dtype: DType) -> Any:
    pyarrow = require("pyarrow", "pyarrow")
    if dtype.name == "required" and dtype.values:
        return _arrow_array(cells, dtype.values)
    values, ids = cells.factorised()
    if dtype.name == "category" and dtype.values:
        return _arrow_dictionary(conformed(values, dtype), ids, dtype)
    distinct = in_one_type(conformed(values, dtype))
    try:
        levels = _arrow_levels(distinct, arrow_type(dtype))
    except (ValueError, TypeError, NotImplementedError):
        levels = pyarrow.array(distinct)
    return _arrow_take(levels, pyarrow.array(ids, mask=ids < 0))


def _arrow_levels(distinct: Any, kind: Any) -> Any:
    pyarrow = require("pyarrow", "pyarrow")
    if is_pandas_extension(kind):
        pandas = require("pandas", "pandas")
        return pyarrow.array(pandas.array(distinct, kind.to_pandas_dtype()))
    # Left to itself, pyarrow takes whole numbers for int64.
    is_long = kind == pyarrow.uint64() and set(map(type, distinct)) == {int}
    levels = pyarrow.array(distinct, kind if is_long else None)
    is_rounded = pyarrow.types.is_floating(kind) or pyarrow.types.is_time(kind)
    if pyarrow.types.is_run_end_encoded(kind):
        plain = levels.cast(kind.value_type)
        return _compute().run_end_encode(plain, run_end_type=kind.run_end_type)
    return levels.cast(getattr(kind, "storage_type", kind), not is_rounded).cast(kind)


def _compute() -> Any:
    return require("pyarrow.compute", "pyarrow")


def _arrow_take(array: Any, indices: Any) -> Any:
    """Take from an array of any type. Views and runs cannot be indexed as they are."""
    if require("pyarrow", "pyarrow").types.is_run_end_encoded(array.type):
        plain = _compute().run_end_decode(array).take(indices)
        return _compute().run_end_encode(plain, run_end_type=array.type.run_end_type)
    name = str(array.type)
    if name in ("string_view", "binary_view"):
        large = "large_" + name.removesuffix("_view")
        # Before pyarrow 25, a cast to a view crashes the next library that reads it.
        taken = array.cast(large).take(indices).to_numpy(zero_copy_only=False)
        return require("pyarrow", "pyarrow").array(taken, array.type)
    return array.take(indices)


def _arrow_dictionary(values: np.ndarray, ids: np.ndarray, dtype: DType) -> Any:
    """Return a dictionary array, in chunks if its indices cannot number all values."""
    pyarrow = require("pyarrow", "pyarrow")
    assert dtype.values is not None
    places: dict[Any, int] = {}
    merged = [places.setdefault(label, len(places)) for label in values.tolist()]
    firsts = np.unique(np.array(merged, np.intp), return_index=True)[1]
    levels = _arrow_array(Cells(values, firsts), dtype.values)
    ids = look_up(np.array(merged, np.intp), ids, -1)
    ordered, index_type = dtype.arguments

    def chunk(ids: np.ndarray, levels: Any) -> Any:
        indices = pyarrow.array(ids, mask=ids < 0).cast(index_type)
        return pyarrow.DictionaryArray.from_arrays(indices, levels, ordered=ordered)

    room = np.iinfo(index_type).max
    if len(levels) <= room + 1:
        return chunk(ids, levels)
    chunks = []
    for part in np.array_split(ids, len(ids) // room + 1):
        used = np.unique(part[part >= 0])
        own = np.where(part < 0, -1, used.searchsorted(part))
        chunks.append(chunk(own, _arrow_take(levels, used)))
    return pyarrow.chunked_array(chunks)


def _arrow_field(name: str, array: Any, dtype: DType) -> Any:
    nullable = dtype.name != "required" or array.null_count > 0
    return require("pyarrow", "pyarrow").field(name, array.type, nullable)


def _join_pandas(frame: Any, j: int, added: Any, sources: np.ndarray) -> Any:
    own = frame.iloc[:, j]
    if hasattr(own.dtype, "tz") and hasattr(added.dtype, "tz"):
        added = added.dt.tz_convert(own.dtype.tz)  # One zone may be of several kinds.
    return require("pandas", "pandas").concat([own, added]).take(sources)


def _join_polars(frame: Any, j: int, added: Any, sources: np.ndarray) -> Any:
    parts = [part.alias("").to_frame() for part in (frame.to_series(j), added)]
    joined = require("polars", "polars").concat(parts, how="vertical_relaxed")
    return joined.to_series().gather(sources)


def _join_arrow(frame: Any, j: int, added: Any, sources: np.ndarray) -> Any:
    chunks = [*frame.column(j).cast(added.type).chunks, added]
    return _arrow_take(require("pyarrow", "pyarrow").chunked_array(chunks), sources)


_BUILDERS: dict[str, Callable[[Cells, DType], Any]] = {
    "numpy": _numpy_column,
    "sparse": _numpy_column,
    "pandas": _pandas_series,
    "polars": _polars_series,
    "pyarrow": _arrow_array,
}
_JOINERS = {"pandas": _join_pandas, "polars": _join_polars, "pyarrow": _join_arrow}
