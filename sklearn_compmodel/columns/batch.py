"""The arguments of a fit or a score, or one partition of them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .._optional import require
from .frames.table import InputTable
from .weights import Weights


@dataclass(frozen=True, eq=False)
class Batch:
    """Rows of X, with their y and weights. A partition may have none."""

    table: InputTable
    y: Any
    weights: Weights

    def __sizeof__(self) -> int:
        # Dask goes by this when it places tasks and spills to disk.
        sizeof = require("dask.sizeof", "dask").sizeof
        return sizeof([self.table.data, self.y, self.weights.values])
