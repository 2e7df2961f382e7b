"""Rows that come as dicts, as a web service has them."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from ...domain import suggestion
from .labels import object_array


def are_dicts(X: Any) -> bool:
    """Tell a dict, or a list of them. A sparse matrix may be a dict too."""
    first = X[0] if isinstance(X, list | tuple) and X else X
    return isinstance(first, Mapping) and not hasattr(first, "shape")


def read_dicts(X: Any, keys: Sequence[Hashable]) -> np.ndarray:
    """Return one row, a list of rows or a dict of columns as an array of objects.

    A key that is left out is a gap.

    Examples
    --------
    >>> read_dicts([{"age": 31, "sex": "f"}, {"sex": "m"}], ["sex", "age"]).tolist()
    [['f', 31], ['m', None]]
    """
    rows = [X] if isinstance(X, Mapping) else X
    if not all(isinstance(row, Mapping) for row in rows):
        raise TypeError("X starts with a dict, so each of its rows must be one.")
    for key in set().union(*rows).difference(keys):
        hint = suggestion(key, list(map(str, keys)))
        raise ValueError(f"X has the key {key!r}, which is no fitted column. {hint}")
    if isinstance(X, Mapping) and any(map(_is_column, X.values())):
        return _read_columns(X, keys)
    cells = object_array(row.get(key) for row in rows for key in keys)
    return cells.reshape(len(rows), len(keys))


def _is_column(value: Any) -> bool:
    return isinstance(value, list) or len(getattr(value, "shape", ())) > 0


def _read_columns(X: Mapping[Any, Any], keys: Sequence[Hashable]) -> np.ndarray:
    lengths = {len(value) if _is_column(value) else None for value in X.values()}
    if len(lengths) > 1:
        raise ValueError(
            "A dict holds one row, with a value for each key, or columns, with a list "
            "of one length for each key."
        )
    cells = np.full((len(keys), lengths.pop() or 0), None, object)
    for j, key in enumerate(keys):
        if key in X:
            cells[j] = object_array(X[key])
    return cells.T
