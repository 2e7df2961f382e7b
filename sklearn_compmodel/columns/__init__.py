"""Users' tables to codes and back."""

from .batch import Batch
from .column import Column
from .decoding import decode, fill_gaps
from .diagnostics import why_blank
from .encoding import encode, log_within, with_target
from .frames.labels import MISSING, OTHER
from .frames.layout import Layout
from .frames.table import InputTable, is_dask, read_table
from .serialising import (
    domain_from_json,
    domain_to_json,
    label_from_json,
    label_to_json,
)
from .settings import (
    MAX_CELLS,
    MAX_COLUMNS,
    MAX_STATES,
    ColumnSettings,
)
from .summaries import Fitted, encode_rows, fit_columns
from .target import classes, decode_target, encode_target
from .weights import Weights, read_weights

__all__ = [
    "MAX_CELLS",
    "MAX_COLUMNS",
    "MAX_STATES",
    "MISSING",
    "OTHER",
    "Batch",
    "Column",
    "ColumnSettings",
    "Fitted",
    "InputTable",
    "Layout",
    "Weights",
    "classes",
    "decode",
    "decode_target",
    "domain_from_json",
    "domain_to_json",
    "encode",
    "encode_rows",
    "encode_target",
    "fill_gaps",
    "fit_columns",
    "is_dask",
    "label_from_json",
    "label_to_json",
    "log_within",
    "read_table",
    "read_weights",
    "why_blank",
    "with_target",
]
