"""A domain as JSON, with labels that keep their types. Reading runs no code."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from typing import Any
from uuid import UUID

import numpy as np
from narwhals.dependencies import get_pandas

from .._optional import require
from ..domain import Domain
from .column import Column
from .encoding import columns_of
from .frames.labels import MISSING, OTHER, Special
from .frames.layout import KINDS, Layout, dtypes_from_json, dtypes_to_json
from .settings import MAX_COLUMNS, MAX_STATES
from .states.bins import SCALES, Bins
from .states.forms import is_form
from .states.grid import GRIDS, Grid
from .states.spread import Pieces

# About what an even bin of version 1 held in a table of a thousand rows.
_VERSION_1_ROWS = 100


def _pandas() -> Any:
    return require("pandas", "pandas")


def _labels_to_json(labels: Any) -> list[Any]:
    return [label_to_json(label) for label in labels]


def _labels_from_json(items: Any) -> tuple[Any, ...]:
    return tuple(map(label_from_json, _typed(items, list)))


# A tag, the type that it stands for, and the ways to JSON and back.
_TAGS: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "float": (float, float.hex, float.fromhex),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (Decimal, str, Decimal),
    "fraction": (
        Fraction,
        lambda f: [*f.as_integer_ratio()],
        lambda p: Fraction(p[0], p[1]),
    ),
    "uuid": (UUID, str, UUID),
    "date": (dt.date, dt.date.isoformat, dt.date.fromisoformat),
    "datetime": (dt.datetime, dt.datetime.isoformat, dt.datetime.fromisoformat),
    "time": (dt.time, dt.time.isoformat, dt.time.fromisoformat),
    "duration": (
        dt.timedelta,
        lambda span: span // dt.timedelta.resolution,
        lambda count: dt.timedelta(microseconds=count),
    ),
    "tuple": (tuple, _labels_to_json, _labels_from_json),
    "special": (Special, str, Special),
}
_PANDAS_TAGS: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "Interval": (
        lambda span: (span.left, span.right, span.closed),
        lambda parts: _pandas().Interval(*parts),
    ),
    "Period": (
        lambda period: (period.ordinal, period.freqstr),
        lambda parts: _pandas().Period(ordinal=parts[0], freq=parts[1]),
    ),
    "Timestamp": (
        lambda moment: (moment.isoformat(),),
        lambda parts: _pandas().Timestamp(*parts),
    ),
    "Timedelta": (
        lambda span: (span.value,),
        lambda parts: _pandas().Timedelta(*parts),
    ),
}


def label_to_json(label: Any) -> Any:
    """Return a label as JSON: itself where JSON has its type, else ``{tag: data}``.

    Examples
    --------
    >>> [label_to_json(label) for label in (0, "0", True, dt.date(2020, 2, 29))]
    [0, '0', True, {'date': '2020-02-29'}]
    """
    if isinstance(label, np.generic):
        label = label.item()
    if label is None or type(label) in (str, int, bool):
        return label
    for tag, (kind, write, _) in _TAGS.items():
        if type(label) is kind:
            return {tag: write(label)}
    tag = type(label).__name__
    if tag in _PANDAS_TAGS and type(label) is getattr(get_pandas(), tag, None):
        return {tag: _labels_to_json(_PANDAS_TAGS[tag][0](label))}
    raise TypeError(
        f"The label {label!r} of type {tag} cannot be saved. Convert it to text."
    )


def label_from_json(item: Any) -> Any:
    """Return the label that ``label_to_json`` wrote."""
    if item is None or type(item) in (str, int, bool):
        return item
    ((tag, data),) = _typed(item, dict).items()
    if tag in _PANDAS_TAGS:
        return _PANDAS_TAGS[tag][1](_labels_from_json(data))
    return _TAGS[tag][2](data)


def domain_to_json(domain: Domain, layout: Layout) -> dict[str, Any]:
    """Return a fitted domain and its table's layout as data for ``json.dumps``."""
    return {
        "columns": [_column_to_json(column) for column in columns_of(domain)],
        "kind": layout.kind,
        "dtypes": dtypes_to_json(layout),
        "headers": label_to_json(layout.headers),
    }


def domain_from_json(data: Any) -> tuple[Domain, Layout]:
    """Rebuild what ``domain_to_json`` wrote, or raise ``ValueError``."""
    try:
        items = _typed(data["columns"], list)
        _check(len(items) <= MAX_COLUMNS + 1, "too many columns")
        dtypes = dtypes_from_json(_typed(data["dtypes"], list))
        _check(0 <= len(items) - len(dtypes) <= 1 <= len(dtypes), "dtypes do not match")
        _check(data["kind"] in KINDS, "unknown kind of table")
        headers = label_from_json(data["headers"])
        _check(headers is None or len(_typed(headers, tuple)) == len(dtypes), "headers")
        domain = Domain(tuple(map(_column_from_json, items)))
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        raise ValueError(f"The stored domain is damaged: {error!r}.") from error
    return domain, Layout(data["kind"], dtypes, headers)


def _column_to_json(column: Column) -> dict[str, Any]:
    try:
        item = {"name": column.name, "states": _labels_to_json(column.states)}
        optional = {
            "ordered": column.ordered or None,
            "stand_in": label_to_json(column.stand_in),
            "dtype": column.dtype,
            "usual": column.usual and list(column.usual),
        }
    except TypeError as error:
        raise TypeError(f"Column {column.name!r}: {error}") from error
    if bins := column.bins:
        optional["bins"] = {
            "scale": bins.scale,
            "grid": list(bins.grid),
            "pieces": list(map(list, bins.pieces)),
            "starts": list(bins.starts),
            "cuts": bins.cuts and list(bins.cuts),
            "form": bins.form,
        }
    return item | {key: value for key, value in optional.items() if value is not None}


def _column_from_json(item: Any) -> Column:
    states = _labels_from_json(item["states"])
    _check(0 < len(set(states)) == len(states) <= 2 * MAX_STATES + 1, "bad states")
    dtype = item.get("dtype")
    if dtype is not None:
        _check(np.dtype(_typed(dtype, str)).kind in "biufmMOSU", "bad dtype")
    column = Column(
        _typed(item["name"], str),
        states,
        _typed(item.get("ordered", False), bool),
        _bins_from_json(item["bins"]) if "bins" in item else None,
        label_from_json(item.get("stand_in")),
        dtype,
        usual=_shares_from_json(*item["usual"]) if "usual" in item else None,
    )
    special = [state for state in states if type(state) is Special]
    expected = [OTHER] * (column.stand_in is not None) + [MISSING] * (
        MISSING in special
    )
    tail = list(states[column.n_bins + len(column.labels) :])
    _check(column.n_bins <= len(states) and special == tail == expected, "bad states")
    return column


def _shares_from_json(blank: Any, rare: Any) -> tuple[float, float]:
    return _typed(blank, float), _typed(rare, float)


def _bins_from_json(item: Any) -> Bins:
    if type(item) is list:  # Version 1 knew neither the grid nor the bins' rows.
        scale, lows, medians, highs, means = item
        pieces = _pieces(lows, highs, means, [_VERSION_1_ROWS] * len(lows))
        _check(scale in SCALES, "bad bins")
        return Bins.of(scale, pieces, _numbers(medians))
    pieces, starts = _pieces(*item["pieces"]), _numbers(item["starts"])
    grid = Grid(item["grid"][0], *_numbers(item["grid"][1:]))
    cuts = None if item["cuts"] is None else _numbers(item["cuts"])
    form = None if item["form"] is None else _typed(item["form"], str)
    _check(item["scale"] in SCALES, "bad bins")
    _check(grid.kind in GRIDS and grid.step > 0 < grid.per, "bad grid")
    _check(form is None or is_form(form, item["scale"]), "bad form of text")
    _check(set(map(type, starts)) == {int} and starts[0] == 0, "bad bins")
    _check(all(a < b for a, b in pairwise((*starts, len(pieces.lows)))), "bad bins")
    bins = Bins(item["scale"], grid, pieces, starts, cuts, form)
    if cuts is not None:
        around = zip(bins.highs[:-1], cuts, bins.lows[1:], strict=True)
        _check(all(a < cut <= b for a, cut, b in around), "edges out of order")
    return bins


def _pieces(*lists: Any) -> Pieces:
    pieces = Pieces(*map(_numbers, lists))
    _check(len(set(map(len, pieces))) == 1 and min(pieces.rows) > 0, "bad bins")
    ends = [end for pair in zip(pieces.lows, pieces.highs, strict=True) for end in pair]
    _check(all(a <= b for a, b in pairwise(ends)), "bins out of order")
    return pieces


def _numbers(items: Any) -> tuple[Any, ...]:
    _check(set(map(type, _typed(items, list))) <= {int, float}, "expected numbers")
    _check(np.isfinite(np.array(items, dtype=np.float64)).all(), "expected numbers")
    return tuple(items)


def _typed(value: Any, kind: type) -> Any:
    _check(type(value) is kind, f"expected {kind.__name__}, got {type(value).__name__}")
    return value


def _check(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)
