"""Speed of predictions on complete rows, through each kind of input."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import polars as pl
from pyagrum.skbn import createBNClassifier
from scipy.stats import gmean
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from threadpoolctl import threadpool_limits

from sklearn_compmodel import CompositionalModelEstimator

from .. import data as sets
from ..harness import Table, side_by_side, timed
from ..peers.classifiers import classifiers
from ..peers.learners import fit_pybnesian

TARGETS = {"alarm": "INTUBATION", "insurance": "Accident"}
REAL_SETS = ["credit-g", "adult", "mlc_churn", "hpc_data", "splice", "pendigits"]
N_TRAINING_ROWS = 5000
N_PYAGRUM_ROWS = 10_000
INPUTS: dict[str, Callable[[pd.DataFrame], Any]] = {
    "array": sets.codes,
    "pandas": pd.DataFrame,
    "polars": pl.from_pandas,
    "pipeline": pd.DataFrame,
}


def _wrapped(estimator: Any, kind: str) -> Any:
    if kind == "pipeline":
        return make_pipeline(FunctionTransformer(), estimator)
    return estimator


def _milliseconds(ours: Callable, peer: Callable, *, rounds: int) -> list[float]:
    with threadpool_limits(1):
        runs = side_by_side({"ours": ours, "peer": peer}, rounds=rounds)
    return [1000 * run.cpu_seconds for run in runs.values()]


def _pyagrum_milliseconds(X: pd.DataFrame, y: pd.Series, rows: pd.DataFrame) -> float:
    classifier = createBNClassifier(learningMethod="GHC", prior="Smoothing").fit(X, y)
    # It loops over rows in Python, so a part of them tells the time for all.
    part = rows[:N_PYAGRUM_ROWS]
    seconds = timed(partial(classifier.predict_proba, part)).cpu_seconds
    return 1000 * seconds * len(rows) / len(part)


def _classes(samples: dict[str, sets.Split], n_rows: int) -> list[Table]:
    many = Table(
        f"Milliseconds for `predict_proba` on {n_rows:,} rows",
        "Times on this page are CPU times on one thread. "
        f"All are fitted on {N_TRAINING_ROWS:,} rows of a network, with one variable "
        "as the class. Arrays hold state numbers and frames hold categoricals. The "
        "pipeline passes a pandas frame through an identity step. pyAgrum's classifier "
        f"gets {N_PYAGRUM_ROWS:,} rows of the pandas frame, and its time is scaled up.",
        [
            "set",
            "input",
            "ours",
            "boosting",
            "pyAgrum",
            "boosting / ours",
            "pyAgrum / ours",
        ],
    )
    one = Table(
        "Milliseconds for `predict_proba` on one row",
        "The same models; the median of up to 200 calls.",
        ["set", "input", "ours", "boosting", "boosting / ours"],
    )
    single_rows = []
    for name, (train, test) in samples.items():
        X, rows = (frame.drop(columns=TARGETS[name]) for frame in (train, test))
        y = train[TARGETS[name]].astype(str)
        pyagrum = _pyagrum_milliseconds(X, y, rows)
        for kind, convert in INPUTS.items():
            booster = HistGradientBoostingClassifier(
                categorical_features=[True] * X.shape[1], random_state=0
            )
            batch, single = convert(rows), convert(rows[:1])
            calls = [
                _wrapped(estimator, kind).fit(convert(X), y).predict_proba
                for estimator in (CompositionalModelEstimator(), booster)
            ]
            ours, boosting = _milliseconds(
                *(partial(call, batch) for call in calls), rounds=7
            )
            many.add(
                name, kind, ours, boosting, pyagrum, boosting / ours, pyagrum / ours
            )
            ours, boosting = _milliseconds(
                *(partial(call, single) for call in calls), rounds=200
            )
            single_rows.append((name, kind, ours, boosting, boosting / ours))
    many.at_least(
        "Least speed-up over boosting", min(many.column("boosting / ours")), 10
    )
    many.at_least(
        "Least speed-up over pyAgrum", min(many.column("pyAgrum / ours")), 100
    )
    for row in single_rows:
        one.add(*row)
    one.at_least("Least speed-up over boosting", min(one.column("boosting / ours")), 1)
    return [many, one]


def _tables(data: Path, names: list[str], n_rows: int) -> Table:
    table = Table(
        f"Milliseconds for `predict_proba` on {n_rows:,} rows of real tables",
        f"Both are fitted on up to {N_TRAINING_ROWS:,} rows of a pandas frame, and "
        "predict rows drawn from all of it with replacement.",
        ["set", "ours", "boosting", "boosting / ours"],
    )
    for name in names:
        X, y = sets.supervised(data, name)
        seen = X.sample(min(len(X), N_TRAINING_ROWS), random_state=0)
        rows = X.sample(n_rows, replace=True, random_state=1)
        entrants = CompositionalModelEstimator(), classifiers(X)["boosting"]
        ours, boosting = _milliseconds(
            *(
                partial(e.fit(seen, y[seen.index]).predict_proba, rows)
                for e in entrants
            ),
            rounds=7,
        )
        table.add(name, ours, boosting, boosting / ours)
    speed_up = gmean(table.column("boosting / ours"))
    table.at_least("Speed-up over boosting, geometric mean", speed_up, 10)
    return table


def _densities(samples: dict[str, sets.Split], n_rows: int) -> Table:
    table = Table(
        f"Milliseconds for `score_samples` on {n_rows:,} rows",
        "Each library scores with the network that it learned. PyBNesian's `logl` "
        "gets the pandas frame throughout.",
        ["set", "input", "ours", "PyBNesian", "PyBNesian / ours"],
    )
    for name, (train, test) in samples.items():
        network = fit_pybnesian(train)
        for kind, convert in INPUTS.items():
            model = _wrapped(CompositionalModelEstimator(), kind).fit(convert(train))
            ours, rival = _milliseconds(
                partial(model.score_samples, convert(test)),
                partial(network.logl, test),
                rounds=15,
            )
            table.add(name, kind, ours, rival, rival / ours)
    table.at_least("Least speed-up", min(table.column("PyBNesian / ours")), 1)
    return table


def run(data: Path, quick: bool) -> list[Table]:
    n_rows = N_PYAGRUM_ROWS if quick else 100_000
    samples = {}
    for name in ["alarm"] if quick else TARGETS:
        source = sets.network(data, name)
        samples[name] = source.sample(N_TRAINING_ROWS), source.sample(n_rows, seed=1)
    real = _tables(data, REAL_SETS[:1] if quick else REAL_SETS, n_rows)
    return [*_classes(samples, n_rows), real, _densities(samples, n_rows)]
