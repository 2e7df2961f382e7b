"""The time of every public call, from one row to a million."""

import io
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from sklearn_compmodel import (
    CompositionalImputer,
    CompositionalModelEstimator,
    CompositionalOutlierDetector,
    CompositionalRegressor,
    rake,
)

from ..harness import Table, side_by_side, timed

N_TRAINING_ROWS = 5000
SIZES = (1, 1000, 100_000, 1_000_000)
LABELS = {"region": 8, "channel": 3, "plan": 4, "product": 30}
INPUTS: dict[str, Callable[[pd.DataFrame], Any]] = {
    "array": lambda X: X.assign(**{c: X[c].cat.codes for c in LABELS}).to_numpy(float),
    "pandas": pd.DataFrame,
    "polars": pl.from_pandas,
}


def customers(n_rows: int, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Return a synthetic table of labels, scales and numbers, and a number to learn."""
    rng, fixed = np.random.default_rng(seed), np.random.default_rng(0)
    traits = rng.normal(size=(n_rows, 3))

    def linked() -> np.ndarray:
        return traits @ fixed.normal(0, 0.6, 3) + rng.normal(0, 0.8, n_rows)

    X = pd.DataFrame(index=range(n_rows))
    for name, n_states in LABELS.items():
        codes = np.linspace(-2, 2, n_states - 1).searchsorted(linked())
        labels = [f"{name} {state}" for state in range(n_states)]
        X[name] = pd.Categorical.from_codes(fixed.permutation(n_states)[codes], labels)
    for question in range(5):
        X[f"rating {question}"] = (linked() + 3).round().clip(1, 5).astype(int)
    X["age"] = (45 + 12 * linked()).round().clip(18, 90).astype(int)
    X["visits"] = rng.poisson(np.exp(linked() / 2))
    X["income"] = np.exp(10 + linked() / 2).round(2)
    X["distance"] = linked()
    rule = (X["age"] > 55) & (X["plan"] == "plan 1")
    return X, linked() + 2 * rule.to_numpy()


class Rows(NamedTuple):
    """Rows as one kind of input, whole and with 5% of the ratings and numbers blank."""

    X: Any
    gappy: Any
    classes: np.ndarray
    amounts: np.ndarray


def _rows(n_rows: int, seed: int) -> dict[str, Rows]:
    X, amounts = customers(n_rows, seed)
    numbers = X.drop(columns=list(LABELS))
    is_blank = np.random.default_rng(seed).random(numbers.shape) < 0.05
    is_blank[0, 0] = True
    gappy = X.assign(**numbers.mask(is_blank))
    return {
        kind: Rows(convert(X), convert(gappy), amounts > 0.5, amounts)
        for kind, convert in INPUTS.items()
    }


def _logistic() -> Any:
    one_hot = OneHotEncoder(handle_unknown="ignore"), list(range(len(LABELS)))
    columns = make_column_transformer(one_hot, remainder=StandardScaler())
    return make_pipeline(columns, LogisticRegression())


def _fits(rows: Rows) -> dict[str, Callable[[], Any]]:
    model, X, y = CompositionalModelEstimator(), rows.X, rows.classes
    pipeline = make_pipeline(FunctionTransformer(), clone(model))
    return {
        "classifier": partial(clone(model).fit, X, y),
        "density": partial(clone(model).fit, X),
        "regressor": partial(CompositionalRegressor().fit, X, rows.amounts),
        "imputer": partial(CompositionalImputer().fit, rows.gappy),
        "detector": partial(CompositionalOutlierDetector().fit, X),
        "pipeline": partial(pipeline.fit, X, y),
    }


def _calls(fitted: dict[str, Any], rows: Rows) -> dict[str, tuple[int, Callable]]:
    """Return each call on some rows, after the most rows that it is timed on."""
    X, gappy, y, amounts = rows
    classifier, density, regressor, imputer, detector, pipeline = fitted.values()
    few, many, most = SIZES[1:]
    return {
        "classifier `predict`": (many, partial(classifier.predict, X)),
        "classifier `predict_proba`": (most, partial(classifier.predict_proba, X)),
        "classifier `predict_proba`, gaps": (
            few,
            partial(classifier.predict_proba, gappy),
        ),
        "classifier `predict_log_proba`": (
            many,
            partial(classifier.predict_log_proba, X),
        ),
        "classifier `score`": (many, partial(classifier.score, X, y)),
        "classifier `score_samples`": (many, partial(classifier.score_samples, X)),
        "classifier `explain`": (many, partial(classifier.explain, X)),
        "pipeline `predict_proba`": (most, partial(pipeline.predict_proba, X)),
        "density `score`": (many, partial(density.score, X)),
        "density `score_samples`": (most, partial(density.score_samples, X)),
        "density `score_samples`, gaps": (few, partial(density.score_samples, gappy)),
        "density `explain`": (many, partial(density.explain, X)),
        "density `check_fit`": (many, partial(density.check_fit, X)),
        "density `sample`": (most, partial(density.sample, len(y))),
        "density `sample`, given": (
            many,
            partial(density.sample, len(y), given={9: slice(30, 40)}),
        ),
        "regressor `predict`": (many, partial(regressor.predict, X)),
        "regressor `predict_quantiles`": (
            many,
            partial(regressor.predict_quantiles, X, [0.1, 0.9]),
        ),
        "regressor `score`": (many, partial(regressor.score, X, amounts)),
        "imputer `transform`": (many, partial(imputer.transform, gappy)),
        "detector `predict`": (many, partial(detector.predict, X)),
    }


def _questions(fitted: dict[str, Any]) -> dict[str, Callable[[], Any]]:
    density, file = fitted["density"], io.BytesIO()
    density.save(file)
    model, census = density.model_, {4: dict.fromkeys(range(1, 6), 1)}
    return {
        "`query`": partial(model.query, [0, 1]),
        "`query`, given": partial(model.query, 0, {4: 5, 9: slice(30, 40)}),
        "`expectation`, given": partial(model.expectation, 11, {4: 5}),
        "`rake`": partial(rake, model, census),
        "`summary`": density.summary,
        "`save`": lambda: density.save(io.BytesIO()),
        "`load`": lambda: type(density).load(io.BytesIO(file.getvalue())),
        "`feature_importances_`, first": lambda: (
            deepcopy(fitted["classifier"]).feature_importances_
        ),
    }


def _milliseconds(calls: dict[str, Callable[[], Any]]) -> list[float]:
    runs = side_by_side(calls, rounds=15, patience=0.15)
    return [1000 * run.cpu_seconds for run in runs.values()]


def _table(title: str, method: str) -> Table:
    return Table(title, method, ["call", "rows", *INPUTS, "yardstick", "worst / it"])


def _add(table: Table, name: str, n_rows: Any, times: list[float], unit: float) -> None:
    table.add(name, n_rows, *times, unit, max(times) / unit)


def _fitting(sizes: list[int]) -> tuple[Table, dict[str, dict[str, Any]]]:
    """Time the fits, and return those of the first size for each kind of input."""
    table = _table(
        "Milliseconds to fit",
        "Times on this page are CPU times on one thread. The table is synthetic: four "
        "columns of 3 to 30 labels, five ratings and four numbers, all linked. Arrays "
        "hold floats, so their labels are read as scales and their models differ. "
        "Frames hold categoricals. The yardstick is scikit-learn's "
        "logistic regression after one-hot coding and scaling, on the pandas frame.",
    )
    fitted: dict[str, dict[str, Any]] = {kind: {} for kind in INPUTS}
    for n_rows in sizes:
        inputs = _rows(n_rows, seed=1)
        X, _, y, _ = inputs["pandas"]
        (unit,) = _milliseconds({"yardstick": partial(_logistic().fit, X, y)})
        fits = {kind: _fits(rows) for kind, rows in inputs.items()}
        is_long = n_rows > N_TRAINING_ROWS
        for name in ["density"] if is_long else fits["array"]:
            runs = {kind: timed(fits[kind][name]) for kind in INPUTS}
            times = [1000 * run.cpu_seconds for run in runs.values()]
            _add(table, f"{name} `fit`", n_rows, times, unit)
            for kind, run in runs.items():
                fitted[kind].setdefault(name, run.result)
        if not is_long:
            streams = {
                kind: partial(clone(fitted[kind]["density"]).partial_fit, rows.X)
                for kind, rows in inputs.items()
            }
            for batch in "first", "second":
                times = [1000 * timed(call).cpu_seconds for call in streams.values()]
                _add(table, f"density `partial_fit`, {batch}", n_rows, times, unit)
    return table, fitted


def _on_rows(fitted: dict[str, dict[str, Any]], sizes: tuple[int, ...]) -> Table:
    table = _table(
        "Milliseconds for a call on rows",
        "The models are those of the first fits above. With gaps, 5% of the ratings "
        "and numbers are blank. The yardstick is that pipeline's `predict_proba` on "
        "the whole rows.",
    )
    X, amounts = customers(N_TRAINING_ROWS, seed=1)
    yardstick = _logistic().fit(X, amounts > 0.5).predict_proba
    for n_rows in sizes:
        inputs = _rows(n_rows, seed=2)
        (unit,) = _milliseconds({"yardstick": partial(yardstick, inputs["pandas"].X)})
        calls = {kind: _calls(fitted[kind], rows) for kind, rows in inputs.items()}
        for name, (most, _) in calls["array"].items():
            # One row has no R2.
            if n_rows <= most and (n_rows, name) != (1, "regressor `score`"):
                times = _milliseconds({kind: calls[kind][name][1] for kind in INPUTS})
                _add(table, name, n_rows, times, unit)
    return table


def _on_models(fitted: dict[str, dict[str, Any]]) -> Table:
    table = _table(
        "Milliseconds for a call on a model",
        "The yardstick is the same model's `score_samples` on 1,000 rows of pandas.",
    )
    score = partial(fitted["pandas"]["density"].score_samples, customers(1000, 2)[0])
    (unit,) = _milliseconds({"yardstick": score})
    calls = {kind: _questions(models) for kind, models in fitted.items()}
    for name in calls["array"]:
        times = _milliseconds({kind: calls[kind][name] for kind in INPUTS})
        _add(table, name, None, times, unit)
    return table


def _many_classes(n_classes: int) -> Table:
    n_rows = 10 * n_classes
    table = Table(
        f"Seconds for {n_classes:,} classes",
        f"{n_rows:,} synthetic rows of ten features, a Gaussian blob for each class. "
        "The yardstick is Gaussian naive Bayes, whose model is the true one here. "
        "Predictions and log loss are of 1,000 other rows.",
        ["model", "`fit`", "`predict_proba`", "log loss"],
    )
    X, y = make_blobs(
        n_rows + 1000, 10, centers=n_classes, cluster_std=3, random_state=0
    )
    for name, model in ("ours", CompositionalModelEstimator()), ("Bayes", GaussianNB()):
        fit = timed(partial(model.fit, X[:n_rows], y[:n_rows]))
        found = timed(partial(model.predict_proba, X[n_rows:]))
        loss = log_loss(y[n_rows:], found.result, labels=model.classes_)
        table.add(name, fit.cpu_seconds, found.cpu_seconds, loss)
    table.at_most("Seconds for our fit", table.column("`fit`")[0], 60)
    return table


def run(data: Path, quick: bool) -> list[Table]:
    with threadpool_limits(1):
        fits, fitted = _fitting([500] if quick else [N_TRAINING_ROWS, *SIZES[1:]])
        return [
            fits,
            _on_rows(fitted, SIZES[:2] if quick else SIZES),
            _on_models(fitted),
            _many_classes(32 if quick else 4096),
        ]
