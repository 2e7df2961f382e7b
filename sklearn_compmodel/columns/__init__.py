"""Users' tables to codes and back."""

from sklearn_compmodel.columns.column import Column
from sklearn_compmodel.columns.decoding import decode, fill_gaps
from sklearn_compmodel.columns.encoding import encode, raw_values
from sklearn_compmodel.columns.extending import extend_domain
from sklearn_compmodel.columns.fitting import Fitted, fit_columns
from sklearn_compmodel.columns.labels import MISSING, OTHER
from sklearn_compmodel.columns.serialising import (
    domain_from_json,
    domain_to_json,
    label_from_json,
    label_to_json,
)
from sklearn_compmodel.columns.settings import (
    DEFAULT_MAX_CATEGORIES,
    MAX_CELLS,
    MAX_COLUMNS,
    MAX_STATES,
    ColumnSettings,
)
from sklearn_compmodel.columns.table import Layout, Table, is_dask, read_table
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
    "decode",
    "decode_target",
    "domain_from_json",
    "domain_to_json",
    "encode",
    "encode_target",
    "extend_domain",
    "fill_gaps",
    "fit_columns",
    "is_dask",
    "label_from_json",
    "label_to_json",
    "raw_values",
    "read_table",
    "read_weights",
]
