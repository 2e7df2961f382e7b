"""Copies of rows, from batches of any origin, as one table."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .cells import Cells, look_up, read_objects
from .dtypes import DType
from .labels import labels_of, object_array
from .layout import Layout
from .table import InputTable


class HeldTable(InputTable):
    """Columns that have been read, with the names and dtypes of a fitted table."""

    def __init__(
        self, columns: Sequence[Cells], names: Sequence[str], layout: Layout
    ) -> None:
        self.data, self.kind = columns, layout.kind
        first = columns[0]
        self.n_rows = len(first.values if first.ids is None else first.ids)
        self.n_columns = len(names)
        self._names, self._layout = names, layout

    def remembering(self) -> InputTable:
        return self

    def cells(self, j: int) -> Cells:
        return self.data[j]

    def dtype(self, j: int) -> DType:
        return self._layout.dtypes[j]

    def _headers(self) -> list[Any]:
        return list(self._layout.headers or self._names)


def copy_rows(cells: Cells, rows: np.ndarray) -> Cells:
    """Return some rows in little memory, without the values that only others had."""
    cells = cells.take(rows).numbered()
    if cells.ids is None:
        return cells
    is_used = np.full(len(cells.values), cells.declared)
    is_used[cells.ids[cells.ids >= 0]] = True
    ids = _renumbered(cells.ids, is_used.cumsum() - 1)
    return cells._replace(values=cells.values[is_used], ids=ids)


def join_cells(parts: Sequence[Cells]) -> Cells:
    """Return the rows of several parts of a column, one after another."""
    if all(p.ids is None and p.values.dtype == parts[0].values.dtype for p in parts):
        return Cells(np.concatenate([part.values for part in parts]))
    listed, ids = zip(*(part.factorised() for part in parts), strict=True)
    values, places, declared = _merge_values(listed, all(p.declared for p in parts))
    starts = np.cumsum([len(own) for own in listed])
    joined = np.concatenate(list(map(_renumbered, ids, np.split(places, starts[:-1]))))
    return Cells(values, joined, declared, declared and all(p.ordered for p in parts))


def _merge_values(
    listed: Sequence[np.ndarray], declared: bool
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Return the distinct values, each listed one's place, and if they are levels."""
    filled = [values for values in listed if len(values)] or [listed[0]]
    dtypes = {values.dtype for values in filled}
    if not declared and len(dtypes) == 1 and dtypes.pop().kind != "O":
        return *np.unique(np.concatenate(filled), return_inverse=True), False
    labels = [label for values in filled for label in labels_of(values)]
    if declared:
        # Levels keep their order if one part lists them all.
        levels = labels_of(max(filled, key=len))
        place_of = {level: place for place, level in enumerate(levels)}
        if place_of.keys() >= set(labels):
            places = np.array([place_of[label] for label in labels], np.intp)
            return object_array(levels), places, True
    return *read_objects(labels).factorised(), False


def _renumbered(ids: np.ndarray, places: np.ndarray) -> np.ndarray:
    narrow = np.min_scalar_type(-1 - places.max(initial=0))
    return look_up(places.astype(narrow), ids, -1)
