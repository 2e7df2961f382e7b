"""Coding speed, and public tables fitted straight from ``read_csv``."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from sklearn.model_selection import train_test_split

from sklearn_compmodel import CompositionalModelEstimator
from sklearn_compmodel.columns import ColumnSettings, Weights, fit_columns, read_table

from .. import data as sets
from ..harness import Table, side_by_side, timed

QUICK_SETS = ["titanic", "sick", "audiology"]
KINDS = ["binned", "pooled", "with gaps"]


def _factorise_pandas(frame: pd.DataFrame) -> list[Any]:
    return [series.factorize() for _, series in frame.items()]


def _factorise_polars(frame: pl.DataFrame) -> list[Any]:
    return [series.cast(pl.Categorical).to_physical() for series in frame]


def _factorise_arrow(frame: pa.Table) -> list[Any]:
    return [column.dictionary_encode() for column in frame.columns]


def _frames(n_rows: int) -> Iterator[tuple[str, Any, Callable[[Any], Any]]]:
    rng = np.random.default_rng(0)
    levels = [f"answer {i}" for i in range(10)]
    frame = pd.DataFrame(
        {
            f"q{j}": pd.Categorical.from_codes(rng.integers(10, size=n_rows), levels)
            for j in range(20)
        }
    )
    yield "pandas categoricals", frame, _factorise_pandas
    yield "pandas objects", frame.astype(object), _factorise_pandas
    frame = frame.astype(str)
    yield "pandas strings", frame, _factorise_pandas
    yield "pyarrow strings", pa.table(frame), _factorise_arrow
    yield "polars strings", pl.from_pandas(frame), _factorise_polars


def _code(frame: Any) -> Any:
    return fit_columns(read_table(frame), None, Weights(), ColumnSettings())


def _coding_speed(n_rows: int) -> Table:
    table = Table(
        "From a frame to codes",
        f"Seconds for a synthetic frame of {n_rows:,} rows and 20 columns of ten "
        "values. Ours also counts the values and chooses the states. The libraries run "
        "`factorize`, `dictionary_encode` and a cast to `Categorical`.",
        ["frame", "ours", "library", "ratio"],
    )
    for name, frame, factorise in _frames(n_rows):
        calls = {"ours": partial(_code, frame), "library": partial(factorise, frame)}
        ours, library = side_by_side(calls, rounds=3).values()
        table.add(name, ours.seconds, library.seconds, ours.seconds / library.seconds)
    table.at_most("Worst ratio", max(table.column("ratio")), 2)
    return table


def _kinds(model: CompositionalModelEstimator) -> list[int]:
    """Count the columns of each of `KINDS`."""
    flags = [
        (
            bool(column.bins),
            column.other_state is not None,
            column.missing_state is not None,
        )
        for column in model.domain_
    ]
    return np.sum(flags, axis=0).tolist()


def _surveys(data: Path) -> Table:
    table = Table(
        "Surveys with no preparation",
        "A density model of four fifths of the rows, as `read_csv` returns them; a "
        "`weight` column becomes `sample_weight`. The last two columns are held-out "
        "nats a row, under that model and with independent columns.",
        ["survey", "rows", "columns", *KINDS, "fit seconds", "ours", "independent"],
    )
    for name in sets.survey_names(data):
        frame = pd.read_csv(data / "surveys" / f"{name}.csv.gz")
        train, test = train_test_split(frame, test_size=0.2, random_state=0)
        weights = [
            part.pop("weight") if "weight" in part else None for part in (train, test)
        ]
        model, seconds, _ = timed(
            partial(CompositionalModelEstimator().fit, train, sample_weight=weights[0])
        )
        independent = CompositionalModelEstimator(max_marginal_size=1)
        independent.fit(train, sample_weight=weights[0])
        scores = [
            np.average(each.score_samples(test), weights=weights[1])
            for each in (model, independent)
        ]
        table.add(name, len(frame), train.shape[1], *_kinds(model), seconds, *scores)
    return table


def _classification_sets(data: Path, names: list[str]) -> Table:
    table = Table(
        "Classification sets with no preparation",
        "Plain `read_csv`, with the last column as the class. The fit takes four "
        "fifths of the rows, and at most 5,000. Accuracy is on the other fifth, beside "
        "that of always naming the commonest class.",
        ["set", "columns", *KINDS, "accuracy", "commonest class"],
    )
    for name in names:
        frame = pd.read_csv(data / "classification" / f"{name}.csv.gz")
        train, test = train_test_split(frame, test_size=0.2, random_state=0)
        X, y = train.iloc[:5000, :-1], train.iloc[:5000, -1]
        model = CompositionalModelEstimator().fit(X, y)
        truth = test.pop(y.name)
        accuracies = [
            np.mean(truth == guess) for guess in (model.predict(test), y.mode()[0])
        ]
        table.add(name, X.shape[1], *_kinds(model), *accuracies)
    return table


def run(data: Path, quick: bool) -> list[Table]:
    names = QUICK_SETS if quick else sets.classification_names(data)
    return [
        _coding_speed(100_000 if quick else 1_000_000),
        _surveys(data),
        _classification_sets(data, names),
    ]
