"""Exact sums over rows: all that the search ever learns about the data."""

from .block import (
    WATCHED_STATES,
    Block,
    CellNumbering,
    Indicators,
    Variables,
    exact_dtype,
    in_batches,
    split_tables,
)
from .counts import Counts, CountTable
from .distinct import distinct_records, record_keys
from .kernels import (
    StateCounts,
    count_extensions,
    count_states,
    count_tables,
    group_sums,
    summing_matrix,
)
from .local import LocalRows, Rows, add_up, whole_rows
from .views import in_steps, thinned

__all__ = [
    "WATCHED_STATES",
    "Block",
    "CellNumbering",
    "CountTable",
    "Counts",
    "Indicators",
    "LocalRows",
    "Rows",
    "StateCounts",
    "Variables",
    "add_up",
    "count_extensions",
    "count_states",
    "count_tables",
    "distinct_records",
    "exact_dtype",
    "group_sums",
    "in_batches",
    "in_steps",
    "record_keys",
    "split_tables",
    "summing_matrix",
    "thinned",
    "whole_rows",
]
