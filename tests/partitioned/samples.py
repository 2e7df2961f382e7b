"""Synthetic tables, ways to partition them, and a comparison of fits."""

from itertools import pairwise

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import LocalCluster


def local_cluster():
    return LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
    )


def make_table(n_rows=900, seed=0):
    """Return linked text columns and a class. Only the last rows are from "isle"."""
    rng = np.random.default_rng(seed)
    codes = [rng.integers(3, size=n_rows)]
    for size in (2, 4, 3, 2):
        noise = rng.integers(size, size=n_rows)
        codes.append(np.where(rng.random(n_rows) < 0.7, codes[-1] % size, noise))
    letters = np.array(list("dbca"))
    X = pd.DataFrame({f"q{j}": letters[column] for j, column in enumerate(codes[:-1])})
    X["region"] = rng.choice(["south", "north"], n_rows)
    X.loc[n_rows - 20 :, "region"] = "isle"
    return X, pd.Series(np.array(["no", "yes"])[codes[-1]], name="answer")


def make_messy_table(n_rows=900, seed=0):
    """Add floats, dates, rare labels and gaps."""
    rng = np.random.default_rng(seed)
    X, y = make_table(n_rows, seed)
    X["income"] = (rng.normal(size=n_rows) + 2 * (y == "yes")).round(2)
    X["day"] = pd.Timestamp("2020") + pd.to_timedelta(
        rng.integers(400, size=n_rows), "D"
    )
    X["shop"] = [f"shop {i}" for i in rng.zipf(1.3, n_rows)]
    X.loc[rng.random(n_rows) < 0.1, "q1"] = None
    X.loc[rng.random(n_rows) < 0.1, "income"] = np.nan
    return X, y


def cut(frame, *bounds):
    """Return a Dask frame that is cut at the given rows. Equal bounds leave a void."""
    parts = [frame.iloc[a:b] for a, b in pairwise([0, *bounds, len(frame)])]
    return dd.from_map(lambda part: part, parts, meta=frame.iloc[:0])


def assert_same_fit(ours, expected):
    assert ours.domain_ == expected.domain_
    assert ours.model_.to_bytes() == expected.model_.to_bytes()
    assert ours.data_bits_ == expected.data_bits_
    assert ours.n_samples_seen_ == expected.n_samples_seen_
    assert ours.history_ == expected.history_
