"""The kind, dtypes and headers of a fitted table."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from .dtypes import DType, dtype_from_json, dtype_to_json
from .printed import read_printed

KINDS = ("numpy", "sparse", "pandas", "polars", "pyarrow")

Origins = Mapping[str, tuple[str, DType]]
"""For some variables, the kind of frame that each came from, and its dtype there."""


class Layout(NamedTuple):
    """What it takes to build a table like the one that was fitted.

    Attributes
    ----------
    kind : {"numpy", "sparse", "pandas", "polars", "pyarrow"}
        The table's library.
    dtypes : tuple of DType
        Each column's dtype.
    headers : tuple or None
        The column labels of a pandas frame, where they are not text.
    """

    kind: str
    dtypes: tuple[DType, ...]
    headers: tuple[Hashable, ...] | None = None

    def origins(self, names: Sequence[str]) -> Origins:
        """Describe the named columns of a frame. An array has none."""
        dtypes = () if self.kind in ("numpy", "sparse") else self.dtypes
        return {n: (self.kind, d) for n, d in zip(names, dtypes, strict=False)}


def dtypes_to_json(layout: Layout) -> list[Any]:
    """Return a layout's dtypes as data for ``json.dumps``."""
    return list(map(dtype_to_json, layout.dtypes))


def dtypes_from_json(items: list[Any]) -> tuple[DType, ...]:
    """Return the dtypes that ``dtypes_to_json`` wrote, or those of a version 1 file."""
    return tuple(
        read_printed(item) if type(item) is str else dtype_from_json(item)
        for item in items
    )
