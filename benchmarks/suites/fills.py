"""Fill hidden cells of numeric tables, beside scikit-learn's imputers."""

import warnings
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, SimpleImputer

from sklearn_compmodel import CompositionalImputer

from .. import data as sets
from ..harness import Table, timed

HIDDEN_SHARE = 0.2
MAX_ROWS = 1000


def run(data: Path, quick: bool) -> list[Table]:
    imputers = {
        "ours": CompositionalImputer(),
        "iterative": IterativeImputer(),
        "mean": SimpleImputer(),
    }
    table = Table(
        "Fills of numbers",
        f"In at most {MAX_ROWS:,} random rows of each table, {HIDDEN_SHARE:.0%} of the "
        "cells are hidden at random. Each imputer, with its defaults, fits the table "
        "and fills it. The figure is the RMSE of the hidden cells, in standard "
        "deviations of their columns. *Iterative* is `IterativeImputer`.",
        ["set", "rows", *imputers, "ours (s)", "iterative (s)"],
    )
    for name in sets.NUMERIC[:1] if quick else sets.NUMERIC:
        X = sets.numeric(data, name)[0]
        X = X.sample(min(len(X), MAX_ROWS), random_state=0)
        truth = X.loc[:, X.nunique() > 1].to_numpy()
        hidden = np.random.default_rng(0).random(truth.shape) < HIDDEN_SHARE
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            runs = [
                timed(partial(imputer.fit_transform, np.where(hidden, np.nan, truth)))
                for imputer in imputers.values()
            ]
        errors = [((run.result - truth) / truth.std(axis=0))[hidden] for run in runs]
        rmses = [float(np.sqrt(np.mean(error**2))) for error in errors]
        table.add(name, len(truth), *rmses, *(run.cpu_seconds for run in runs[:2]))
    ratios = np.divide(table.column("ours"), table.column("iterative"))
    table.at_most(
        "RMSE over the iterative's, geometric mean", geometric_mean(ratios), 1
    )
    table.note(f"Ahead of it on {(ratios < 1).sum()} of {len(ratios)} sets.")
    return [table]
