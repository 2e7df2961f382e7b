"""What comes out has the schema of what went in, in every library and dtype."""

import datetime as dt
import io
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from sklearn_compmodel import CompositionalImputer
from sklearn_compmodel import CompositionalModelEstimator as Estimator
from sklearn_compmodel.columns import read_table
from sklearn_compmodel.columns.frames.printed import read_printed

pytestmark = pytest.mark.filterwarnings("ignore:Every gap will get")

START = dt.datetime(2024, 1, 1)
JST = dt.timezone(dt.timedelta(hours=9), "JST")
VALUES = {
    "flag": lambda i: i % 2 == 0,
    "whole": lambda i: 127 - i,
    "long": lambda i: 2**64 - 1 - i,
    "real": lambda i: i / 4,
    "money": lambda i: Decimal("99.00") - Decimal(i) / 4,
    "text": lambda i: f"t{i % 40}",
    "bytes": lambda i: uuid.UUID(int=i % 40).bytes,
    "day": lambda i: (START + dt.timedelta(i)).date(),
    "moment": lambda i: START + dt.timedelta(0, 4001 * i),
    "span": lambda i: dt.timedelta(0, i),
    "clock": lambda i: dt.time(i % 24, i % 60),
    "month": lambda i: pd.Period("2020-01") + i,
    "range": lambda i: pd.Interval(i % 9, i % 9 + 1),
}
ARROW = [
    ("flag", pa.bool_()),
    *[("whole", kind) for kind in (pa.int8(), pa.uint8(), pa.int64())],
    ("long", pa.uint64()),
    *[("real", kind) for kind in (pa.float32(), pa.float64())],
    *[("money", kind(4, 2)) for kind in (pa.decimal128, pa.decimal256)],
    *[("text", kind) for kind in (pa.string(), pa.large_string(), pa.string_view())],
    *[("bytes", kind) for kind in (pa.binary(), pa.binary(16), pa.uuid())],
    *[("day", kind) for kind in (pa.date32(), pa.date64())],
    *[("moment", pa.timestamp("ns", tz)) for tz in (None, "Asia/Tokyo", "+05:30")],
    *[("span", pa.duration(unit)) for unit in ("s", "ns")],
    *[("clock", kind) for kind in (pa.time32("s"), pa.time64("ns"))],
    ("text", pa.dictionary(pa.int8(), pa.string(), ordered=True)),
    ("real", pa.dictionary(pa.int8(), pa.float64())),
    ("whole", pa.dictionary(pa.uint8(), pa.int16())),
]
POLARS = [
    ("flag", pl.Boolean),
    *[("whole", kind) for kind in (pl.Int8, pl.UInt8, pl.Int64, pl.Int128)],
    ("long", pl.UInt64),
    *[("real", kind) for kind in (pl.Float32, pl.Float64)],
    ("money", pl.Decimal(4, 2)),
    *[("text", kind) for kind in (pl.String, pl.Categorical)],
    ("text", pl.Enum([f"t{i}" for i in range(45, -1, -1)])),
    ("bytes", pl.Binary),
    *[("day", kind) for kind in (pl.Date, pl.Datetime("ms"))],
    *[("moment", pl.Datetime("ns", tz)) for tz in (None, "Asia/Tokyo")],
    ("span", pl.Duration("ms")),
    ("clock", pl.Time),
]
ZONES = ["UTC", "Asia/Tokyo", "dateutil/Europe/Berlin", JST]
PANDAS = [
    ("flag", "boolean"),
    *[("whole", kind) for kind in ("Int8", "UInt8", "float64")],
    ("long", "UInt64"),
    *[("real", kind) for kind in ("float32", "Float64", pd.SparseDtype(float, 0.0))],
    *[("text", kind) for kind in ("str", "string[python]", "string[pyarrow]")],
    *[("moment", f"M8[{unit}]") for unit in ("s", "ns")],
    *[("moment", pd.DatetimeTZDtype("us", zone)) for zone in ZONES],
    ("span", "m8[ns]"),
    ("month", "period[M]"),
    ("range", "interval[float64, right]"),
]


def cells(kind, n_values):
    """Return 400 synthetic cells, of which every tenth is a gap."""
    return [
        None if i % 10 == 9 else VALUES[kind](i // 2 % n_values) for i in range(400)
    ]


def columns(pairs, n_values, make):
    return {f"{k} {t!r}": make(cells(k, n_values), t) for k, t in pairs}


def arrow(n_values):
    return pa.table(columns(ARROW, n_values, pa.array))


def plain_pandas(n_values):
    return pd.DataFrame(columns(PANDAS, n_values, lambda c, t: pd.Series(c, dtype=t)))


def categoricals(n_values):
    frame = plain_pandas(n_values)
    return frame.loc[:, ~frame.columns.str.contains("Sparse")].astype("category")


def objects(n_values):
    frame = pd.DataFrame(
        {k: cells(k, n_values) for k in VALUES if k != "month"}, dtype=object
    )
    zoned = [cell and cell.replace(tzinfo=JST) for cell in cells("moment", n_values)]
    return frame.assign(zoned=pd.Series(zoned, dtype=object))


TABLES = {
    "pyarrow": arrow,
    "pyarrow from pandas": lambda n: pa.Table.from_pandas(
        plain_pandas(n)
        .iloc[:, -2:]
        .assign(cut=pd.cut(np.array(cells("real", n), float), [-1, 2, 99]))
    ),
    "polars": lambda n: pl.DataFrame(
        columns(POLARS, n, lambda c, t: pl.Series(c, dtype=t))
    ),
    "pandas": plain_pandas,
    "arrow-backed": lambda n: pd.DataFrame(
        columns(
            [pair for pair in ARROW if pair[1] != pa.string_view()],
            n,
            lambda c, t: pd.arrays.ArrowExtensionArray(pa.array(c, t)),
        )
    ),
    "categoricals": categoricals,
    "objects": objects,
}


def schema(table):
    if not isinstance(table, pd.DataFrame):
        return dict(zip(read_table(table).names, _types(table), strict=True))
    return {
        name: (column.dtype, {type(cell) for cell in column.dropna()})
        if column.dtype == object
        else column.dtype
        for name, column in table.items()
    }


def _types(table):
    return table.dtypes if isinstance(table, pl.DataFrame) else list(table.schema)


def independent(**parameters):
    return Estimator(max_marginal_size=1, **parameters)


def reloaded(estimator):
    file = io.BytesIO()
    estimator.save(file)
    file.seek(0)
    return Estimator.load(file)


@pytest.mark.parametrize("n_values", [3, 100], ids=["values", "bins"])
@pytest.mark.parametrize("library", TABLES)
class TestSchema:
    def test_samples_of_a_loaded_model(self, library, n_values):
        X = TABLES[library](n_values)
        model = reloaded(independent().fit(X))
        drawn = model.sample(1000, random_state=0)
        assert schema(drawn) == schema(X)
        assert np.isfinite(model.score_samples(drawn)).all()

    def test_filled_tables(self, library, n_values):
        X = TABLES[library](n_values)
        filled = CompositionalImputer(independent(missing="marginalize")).fit_transform(
            X
        )
        assert schema(filled) == schema(X)
        before, after = read_table(X), read_table(filled)
        for j in range(before.n_columns):
            (old, was), (new, now) = (t.cells(j).factorised() for t in (before, after))
            assert now.min() >= 0
            assert old[was[was >= 0]].tolist() == new[now[was >= 0]].tolist()


def test_chunks_whose_dictionaries_outgrow_their_indices():
    shops = [pd.Categorical([f"s{p}_{i % 100}" for i in range(2000)]) for p in (0, 1)]
    X = pa.table({"shop": pa.chunked_array(map(pa.array, shops))})
    assert X.schema.types[0].index_type == pa.int8()
    drawn = Estimator().fit(X).sample(5000, random_state=0)
    assert drawn.schema == X.schema
    assert set(drawn["shop"].to_pylist()) == set(X["shop"].to_pylist())


@pytest.mark.parametrize(
    ("frame", "array"),
    [
        (pa.table, pa.array(cells("money", 100), pa.decimal32(4, 2))),
        (pa.table, pc.run_end_encode(pa.array(cells("text", 3)))),
        (pa.table, pa.array(['{"a": 1}', "{}", None] * 40, pa.json_())),
        pytest.param(
            pl.DataFrame,
            pa.array(['{"a": 1}', "{}", None] * 40, pa.json_()),
            marks=pytest.mark.skipif(
                not hasattr(pl, "Extension"), reason="This polars has no extensions."
            ),
        ),
    ],
)
def test_rarer_arrow_types(frame, array):
    X = frame(pa.table({"a": array}))
    assert reloaded(Estimator().fit(X)).sample(50).schema == X.schema
    assert CompositionalImputer().fit_transform(X).schema == X.schema


def test_a_field_that_bars_nulls_still_does():
    X = pa.table([[1, 2] * 9], pa.schema([pa.field("a", pa.int8(), nullable=False)]))
    assert Estimator().fit(X).sample(5).schema == X.schema


@pytest.mark.parametrize("frame", [pl.DataFrame, pa.table])
def test_a_column_of_nulls_takes_the_type_of_its_fills(frame):
    X = pd.DataFrame({"sky": ["dull", "clear"] * 100, "mm": np.linspace(0, 9, 200)})
    filled = (
        CompositionalImputer().fit(X).transform(frame({"sky": [None], "mm": [None]}))
    )
    (row,) = pa.table(filled).to_pylist()
    assert row["sky"] in ("dull", "clear")
    assert 0 < row["mm"] < 9


@pytest.mark.parametrize(
    ("end", "dtype"),
    [
        (pd.Timestamp.max, "M8[ns]"),
        (pd.Timestamp.min, "M8[ns]"),
        (dt.datetime.max, "M8[us]"),
        (dt.datetime.max, object),
        (dt.datetime.min, "M8[us]"),
    ],
)
@pytest.mark.parametrize("n_values", [2, 100])
def test_the_ends_of_time_come_back(end, dtype, n_values):
    moments = [cell or end for cell in cells("moment", n_values)] + [end] * 300
    X = pd.DataFrame({"until": pd.Series(moments, dtype=dtype)})
    drawn = reloaded(Estimator().fit(X)).sample(2000, random_state=0)["until"]
    assert (drawn == end).mean() == pytest.approx((X["until"] == end).mean(), abs=0.05)


@pytest.mark.parametrize("categorical", ["auto", "all"])
@pytest.mark.parametrize(
    "times",
    [
        pd.Timestamp("2024") + pd.to_timedelta([100, 200, 500, 9000], "ns"),
        np.datetime64("9000-01-01") + np.array([0, 1, 2, 5000], "m8[us]"),
        pd.to_timedelta([100, 200, 500, 9000], "ns"),
    ],
)
def test_times_too_close_to_tell_apart_can_be_saved(times, categorical):
    X = pd.DataFrame({"t": np.tile(times, 100)})
    model = Estimator(categorical_features=categorical).fit(X)
    np.testing.assert_array_equal(
        reloaded(model).score_samples(X), model.score_samples(X)
    )


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("datetime64[ms, UTC+09:00]", pd.Series(dtype="datetime64[ms, UTC+09:00]")),
        (
            "datetime64[s, tzfile('/usr/share/zoneinfo/Europe/Berlin')]",
            pd.Series(dtype=pd.DatetimeTZDtype("s", "dateutil/Europe/Berlin")),
        ),
        ("timedelta64[ns]", pd.Series(dtype="m8[ns]")),
        ("Sparse[int64, 0]", pd.Series(dtype="Sparse[int]")),
        *[(str(kind), pl.Series(dtype=kind)) for _, kind in POLARS if kind != pl.Enum],
        *[(str(kind), pa.nulls(0, kind)) for name, kind in ARROW if name != "bytes"],
        ("date32[day][pyarrow]", pd.Series(dtype="date32[pyarrow]")),
    ],
)
def test_the_printed_dtypes_of_version_1(text, column):
    frame = (
        pa.table([column], ["a"]) if isinstance(column, pa.Array) else column.to_frame()
    )
    expected = read_table(frame, allow_empty=True).dtype(0)
    found = read_printed(text)
    assert (found.name, found.values) == (expected.name, expected.values)
    assert found.arguments[:2] == expected.arguments[:2]
