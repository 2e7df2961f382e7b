"""Exact sums over rows: all that the search ever learns about the data."""

from .block import Block, Indicators
from .kernels import (
    count_extensions,
    count_pairs,
    count_states,
    count_tables,
    group_sums,
    summing_matrix,
)
from .rows import LocalRows, Rows

__all__ = [
    "Block",
    "Indicators",
    "LocalRows",
    "Rows",
    "count_extensions",
    "count_pairs",
    "count_states",
    "count_tables",
    "group_sums",
    "summing_matrix",
]
