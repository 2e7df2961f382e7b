"""Exact tables of some rows, which know what one row counts for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .block import Variables
from .kernels import count_tables
from .local import Rows, whole_rows

CountTable = NDArray[np.int64]
"""One table of whole-number weights, with an axis for each of its variables."""


@dataclass(frozen=True, eq=False)
class Counts:
    """Contingency tables of the same rows.

    Attributes
    ----------
    scopes : sequence of tuples of int
        The variables of each table.
    tables : sequence of ndarray
        Whole numbers, so that no order of adding them up changes a model.
    unit : int
        The count that is worth one row.
    """

    scopes: Sequence[Variables]
    tables: Sequence[CountTable]
    unit: int = 1

    @classmethod
    def of(cls, rows: Rows, scopes: Sequence[Variables]) -> Counts:
        """Count rows without gaps."""
        return cls(scopes, count_tables(rows, scopes), rows.unit)

    @property
    def weight(self) -> int:
        """The sum of each table."""
        return int(self.tables[0].sum())

    @property
    def n_rows(self) -> int:
        """The number of rows that the tables are worth, which is at least 1."""
        return whole_rows(self.weight, self.unit)

    def in_rows(self) -> list[NDArray[np.float64]]:
        """Return the tables in rows."""
        return [table / self.unit for table in self.tables]
