"""Users' tables to codes and back."""

from sklearn_compmodel.columns.column import Column
from sklearn_compmodel.columns.encoding import encode, raw_values
from sklearn_compmodel.columns.fitting import Fitted, fit_columns
from sklearn_compmodel.columns.labels import MISSING, OTHER
from sklearn_compmodel.columns.settings import (
    DEFAULT_MAX_CATEGORIES,
    MAX_CELLS,
    MAX_COLUMNS,
    MAX_STATES,
    ColumnSettings,
)
from sklearn_compmodel.columns.table import Layout, Table, read_table
from sklearn_compmodel.columns.target import classes, decode_target, encode_target
from sklearn_compmodel.columns.weights import Weights, read_weights

__all__ = [
    "DEFAULT_MAX_CATEGORIES",
    "MAX_CELLS",
    "MAX_COLUMNS",
    "MAX_STATES",
    "MISSING",
    "OTHER",
    "Column",
    "ColumnSettings",
    "Fitted",
    "Layout",
    "Table",
    "Weights",
    "classes",
    "decode_target",
    "encode",
    "encode_target",
    "fit_columns",
    "raw_values",
    "read_table",
    "read_weights",
]
