"""Shorthands and a synthetic table with one column of each dtype."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from sklearn_compmodel.columns import (
    ColumnSettings,
    encode,
    fit_columns,
    read_table,
    read_weights,
)


def fit(X, y=None, weights=None, **settings):
    table = read_table(X)
    weights = read_weights(weights, table.n_rows)
    return fit_columns(table, y, weights, ColumnSettings(**settings))


def frame(values):
    return pd.DataFrame({"a": values})


def column(values, y=None, weights=None, **settings):
    return fit(frame(values), y, weights, **settings).domain[0]


def recode(fitted_values, new_values, **settings):
    domain = fit(frame(fitted_values), **settings).domain
    return encode(read_table(frame(new_values)), domain)[:, 0].tolist()


def arrow_table(gaps, n_rows=200):
    rng = np.random.default_rng(0)

    def cells(values, kind):
        drawn = [values[i] for i in rng.integers(len(values), size=n_rows)]
        return pa.array(drawn, kind, mask=rng.random(n_rows) < 0.1 * gaps)

    days = [dt.date(2020, 1, 1) + dt.timedelta(i) for i in range(300)]
    moments = [dt.datetime(2020, 1, 1) + dt.timedelta(0, 4001 * i) for i in range(300)]
    return pa.table(
        {
            "text": cells(["é", "b", "missing"], pa.string()),
            "flag": cells([False, True], pa.bool_()),
            "few": cells([-1, 3, 7], pa.int8()),
            "many": cells(range(500), pa.int32()),
            "large": cells([2**62 + 1, 2**62 + 2], pa.int64()),
            "many_large": cells([2**63 + i for i in range(90)], pa.uint64()),
            "halves": cells([0.1, 0.5], pa.float32()),
            "real": cells(rng.normal(size=300), pa.float64()),
            "money": cells([Decimal(i) / 4 for i in range(90)], pa.decimal128(8, 2)),
            "day": cells(days, pa.date32()),
            "moment": cells(moments, pa.timestamp("ms")),
            "zoned": cells(moments, pa.timestamp("us", "Asia/Tokyo")),
            "span": cells([dt.timedelta(0, i) for i in range(90)], pa.duration("us")),
            "clock": cells([dt.time(9), dt.time(17, 30)], pa.time64("us")),
            "level": cells(["hi", "lo"], pa.string()).dictionary_encode(),
        }
    )


def _nullable(table):
    kinds = {
        pa.string(): pd.StringDtype(),
        pa.bool_(): pd.BooleanDtype(),
        pa.int8(): pd.Int8Dtype(),
        pa.int32(): pd.Int32Dtype(),
        pa.int64(): pd.Int64Dtype(),
        pa.uint64(): pd.UInt64Dtype(),
        pa.float64(): pd.Float64Dtype(),
    }
    data = table.to_pandas(types_mapper=kinds.get)
    return data.assign(level=data["level"].cat.reorder_categories(["hi", "lo"]))


FRAMES = {
    "pyarrow": lambda table: table,
    "chunked": lambda table: pa.concat_tables([table[:7], table[7:]]),
    "polars": pl.from_arrow,
    "nullable": _nullable,
    "arrow-backed": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
}
ROWS = {
    "lists": lambda table: [list(row.values()) for row in table.to_pylist()],
    "objects": lambda table: _nullable(table).astype(object).to_numpy(),
}
