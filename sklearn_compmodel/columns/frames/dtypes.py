"""A column's dtype as plain data, to and from the dtypes of each library."""

from __future__ import annotations

import datetime as dt
import math
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from narwhals.dependencies import get_pandas, get_polars, get_pyarrow

from ..._optional import require
from .labels import plain_label

_OBJECTS = {"string": "str", "decimal": "decimal", "floating": "float64"}
_TEXT = ("str", "string", "large_string", "string_view", "String")


class DType(NamedTuple):
    """What it takes to make a column's dtype again, with no library's object in it.

    ============= ============================== =========================
    name          arguments                      values
    ============= ============================== =========================
    datetime      unit, zone, the zone's name
    duration      unit
    decimal       precision, scale, bits
    category      ordered, Arrow's index type    the dtype of the levels
    object                                       what all cells are, if so
    sparse        fill value                     the dense dtype
    pyarrow                                      the type behind pandas
    required                                     a type that bars nulls
    str, string   pandas' storage
    extension     polars' name and metadata      the storage type
    serialised    Arrow's own bytes for the type
    ============= ============================== =========================

    Any other name is the library's own, such as ``int8``, and stands alone.
    """

    name: str
    arguments: tuple[Any, ...] = ()
    values: DType | None = None

    @property
    def core(self) -> DType:
        """The dtype of the values, however they are stored."""
        return self.values.core if self.values else self

    @property
    def is_text(self) -> bool:
        """Whether the column can hold nothing but text."""
        return self.core.name in _TEXT

    def argument(self, position: int) -> Any:
        """Return an argument, or None for one that was left out."""
        return self.arguments[position] if position < len(self.arguments) else None


def dtype_to_json(dtype: DType) -> dict[str, Any]:
    """Return a dtype as data for ``json.dumps``.

    Examples
    --------
    >>> dtype_to_json(DType("category", (False,), DType("int8")))
    {'category': [False], 'values': {'int8': []}}
    """
    values = {"values": dtype_to_json(dtype.values)} if dtype.values else {}
    return {dtype.name: list(dtype.arguments), **values}


def dtype_from_json(item: dict[str, Any]) -> DType:
    """Return the dtype that ``dtype_to_json`` wrote."""
    ((name, arguments),) = (pair for pair in item.items() if pair[0] != "values")
    if type(arguments) is not list or {list, dict} & set(map(type, arguments)):
        raise ValueError(f"the dtype {name!r} has no list of plain arguments")
    values = dtype_from_json(item["values"]) if "values" in item else None
    return DType(name, tuple(arguments), values)


def describe_zone(zone: dt.tzinfo | None) -> tuple[str | None, ...]:
    """Return a zone's key in the time zone database, or else its offset and name."""
    if zone is None:
        return (None,)
    if path := getattr(zone, "_filename", None):  # dateutil has no public name for it.
        return ("dateutil/" + path.rpartition("zoneinfo/")[2],)
    if key := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return (key,)
    # A zone with neither a key nor one offset is told as UTC: the moments stay right.
    offset = dt.time(tzinfo=zone).isoformat().removeprefix("00:00:00")
    return (offset, zone.tzname(None)) if zone.utcoffset(None) else ("UTC",)


def zone_of(dtype: DType) -> dt.tzinfo | None:
    """Return the zone of a datetime dtype; UTC for one that this machine lacks."""
    key, name = dtype.argument(1), dtype.argument(2)
    if key is None:
        return None
    if key.startswith(("+", "-")):
        offset = dt.time.fromisoformat(f"00:00{key}").utcoffset() or dt.timedelta()
        return dt.timezone(offset, name) if name else dt.timezone(offset)
    try:
        zone = ZoneInfo(key.removeprefix("dateutil/"))  # It refuses paths, too.
    except (LookupError, ValueError):
        return dt.UTC
    if key.startswith("dateutil/"):
        return require("dateutil.tz", "pandas").gettz(zone.key)
    return dt.UTC if key == "UTC" else zone


@lru_cache
def describe_numpy(dtype: np.dtype) -> DType:
    """Describe a NumPy dtype."""
    if dtype.kind in "mM":
        unit = np.datetime_data(dtype)[0]
        is_moment = dtype.kind == "M"
        return (
            DType("datetime", (unit, None)) if is_moment else DType("duration", (unit,))
        )
    return DType("object" if dtype.kind == "T" else str(dtype))


def numpy_dtype(dtype: DType) -> np.dtype:
    """Return the NumPy dtype that was described."""
    kind = {"datetime": "M8", "duration": "m8"}.get(dtype.name)
    return np.dtype(f"{kind}[{dtype.argument(0)}]" if kind else dtype.name)


def describe_moments(cells: Iterable[Any]) -> DType | None:
    """Describe objects by the first that is no gap, if that is a date with a time."""
    first = next((cell for cell in cells if plain_label(cell) is not None), None)
    if isinstance(first, dt.datetime):
        return DType("datetime", ("us", *describe_zone(first.tzinfo)))
    return None


def describe_objects(cells: np.ndarray) -> DType:
    """Describe a pandas column of objects by the one type that its cells may have."""
    pandas = get_pandas()
    # Left in, None makes a column of floats "mixed" for pandas 2.
    kind = _OBJECTS.get(pandas.api.types.infer_dtype(cells[pandas.notna(cells)]))
    return DType("object", (), DType(kind) if kind else describe_moments(cells))


def describe_pandas(dtype: Any) -> DType:
    """Describe the dtype of a pandas series."""
    pandas = get_pandas()
    if isinstance(dtype, np.dtype):
        return describe_numpy(dtype)
    if isinstance(dtype, pandas.StringDtype):
        return DType(dtype.name, (dtype.storage,))
    if isinstance(dtype, pandas.CategoricalDtype):
        levels = dtype.categories
        values = (
            describe_objects(levels.to_numpy())
            if levels.dtype == object
            else describe_pandas(levels.dtype)
        )
        return DType("category", (bool(dtype.ordered),), values)
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return DType("datetime", (dtype.unit, *describe_zone(dtype.tz)))
    if isinstance(dtype, pandas.ArrowDtype):
        return DType("pyarrow", (), describe_arrow(dtype.pyarrow_dtype))
    if isinstance(dtype, pandas.SparseDtype):
        fill = np.asarray(dtype.fill_value).item()
        is_plain = type(fill) is str or (
            type(fill) in (bool, int, float) and math.isfinite(fill)
        )
        return DType("sparse", (fill,) * is_plain, describe_numpy(dtype.subtype))
    return DType(str(dtype))


def pandas_dtype(dtype: DType) -> Any:
    """Return the pandas dtype for a description that wraps no other."""
    pandas = require("pandas", "pandas")
    if dtype.name in ("datetime", "duration"):
        zone: Any = zone_of(dtype)
        # By its key, a zone is of pandas' own kind, which was pytz before version 3.
        zone = zone.key if type(zone) is ZoneInfo else zone
        unit = dtype.argument(0)
        return pandas.DatetimeTZDtype(unit, zone) if zone else numpy_dtype(dtype)
    if dtype.name == "string":
        return pandas.StringDtype(dtype.argument(0))
    if dtype.name == "str":
        return pandas.StringDtype(dtype.argument(0), na_value=np.nan)
    return pandas.api.types.pandas_dtype(dtype.name)


def is_polars_extension(dtype: Any) -> bool:
    """Tell the types that polars only carries, and holds in a type of its own."""
    return hasattr(dtype, "ext_storage")


def describe_polars(dtype: Any) -> DType:
    """Describe the dtype of a polars series."""
    polars, base = get_polars(), dtype.base_type()
    if is_polars_extension(dtype):
        arguments = (dtype.ext_name(), dtype.ext_metadata())
        return DType("extension", arguments, describe_polars(dtype.ext_storage()))
    if base in (polars.Enum, polars.Categorical):
        return DType("category", (base == polars.Enum,), DType("String"))
    if base == polars.Datetime:
        return DType("datetime", (dtype.time_unit, dtype.time_zone))
    if base == polars.Duration:
        return DType("duration", (dtype.time_unit,))
    if base == polars.Decimal:
        return DType("decimal", (dtype.precision or 38, dtype.scale))
    return DType(base.__name__)


def polars_dtype(dtype: DType) -> Any:
    """Return the polars dtype for a description that wraps no other."""
    polars = require("polars", "polars")
    if dtype.name in ("datetime", "duration", "decimal"):
        return getattr(polars, dtype.name.title())(*dtype.arguments)
    return getattr(polars.datatypes, dtype.name)


def describe_arrow(kind: Any) -> DType:
    """Describe a pyarrow type."""
    pyarrow = get_pyarrow()
    if pyarrow.types.is_dictionary(kind):
        arguments = (kind.ordered, str(kind.index_type))
        return DType("category", arguments, describe_arrow(kind.value_type))
    if pyarrow.types.is_timestamp(kind):
        return DType("datetime", (kind.unit, kind.tz))
    if pyarrow.types.is_decimal(kind):
        return DType("decimal", (kind.precision, kind.scale, kind.bit_width))
    if pyarrow.types.is_duration(kind):
        return DType("duration", (kind.unit,))
    try:
        pyarrow.type_for_alias(str(kind))
    except ValueError:
        schema = pyarrow.schema([("", kind)]).serialize()
        return DType("serialised", (schema.to_pybytes().hex(),))
    return DType(str(kind))


def arrow_type(dtype: DType) -> Any:
    """Return the pyarrow type for a description that wraps no other."""
    pyarrow = require("pyarrow", "pyarrow")
    match dtype.name, dtype.arguments:
        case "datetime", (unit, zone):
            return pyarrow.timestamp(unit, zone)
        case "duration", (unit,):
            return pyarrow.duration(unit)
        case "decimal", (precision, scale, bits):
            return getattr(pyarrow, f"decimal{bits:d}")(precision, scale)
        case "serialised", (text,):
            schema = pyarrow.ipc.read_schema(pyarrow.py_buffer(bytes.fromhex(text)))
            return schema.types[0]
    return pyarrow.type_for_alias(dtype.name)
