"""Regression on the mixed tables, beside histogram boosting."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import mean_pinball_loss, root_mean_squared_error
from threadpoolctl import threadpool_limits

from sklearn_compmodel import CompositionalRegressor

from .. import data as sets
from ..harness import Table, timed

QUICK_SETS = ["Auto"]
LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]


def _ours(X: pd.DataFrame, y: pd.Series, new: pd.DataFrame) -> tuple[Any, ...]:
    fit = timed(partial(CompositionalRegressor().fit, X, y))
    quantiles = fit.result.predict_quantiles(new, LEVELS)
    return fit.result.predict(new), quantiles, fit.cpu_seconds


def _boosting(X: pd.DataFrame, y: pd.Series, new: pd.DataFrame) -> tuple[Any, ...]:
    booster = partial(HistGradientBoostingRegressor, random_state=0)
    fit = timed(partial(booster().fit, X, y))
    quantiles = [
        booster(loss="quantile", quantile=level).fit(X, y).predict(new)
        for level in LEVELS
    ]
    return fit.result.predict(new), np.column_stack(quantiles), fit.cpu_seconds


def _scores(entrant: Callable[..., Any], X: pd.DataFrame, y: pd.Series) -> np.ndarray:
    """Return the RMSE, pinball loss, coverage and fit time, as means over the folds."""
    scores = []
    for train, test in sets.folds(len(y)):
        with threadpool_limits(1):
            means, quantiles, seconds = entrant(
                X.iloc[train], y.iloc[train], X.iloc[test]
            )
        truth = y.to_numpy()[test]
        pinball = np.mean(
            [
                mean_pinball_loss(truth, predicted, alpha=level)
                for level, predicted in zip(LEVELS, quantiles.T, strict=True)
            ]
        )
        covered = np.mean((quantiles[:, 0] <= truth) & (truth <= quantiles[:, -1]))
        rmse = root_mean_squared_error(truth, means)
        scores.append((rmse, pinball, 100 * covered, seconds))
    return np.mean(scores, axis=0)


def run(data: Path, quick: bool) -> list[Table]:
    table = Table(
        "Means, quantiles and intervals",
        "Ours beside `HistGradientBoostingRegressor` at its defaults, on the folds of "
        f"the classes suite. Pinball loss is the mean at the levels {LEVELS}, for each "
        "of which boosting is fitted anew. Coverage is that of the range between the "
        "outer two, in percent. Times are CPU seconds of one fit, on one thread.",
        [
            "set",
            "RMSE",
            "over boosting",
            "pinball",
            "pinball over boosting",
            "coverage",
            "boosting's",
            "seconds",
            "boosting's seconds",
        ],
    )
    for name in QUICK_SETS if quick else sets.supervised_names(data, "regression"):
        X, y = sets.supervised(data, name)
        ours, theirs = (_scores(entrant, X, y) for entrant in (_ours, _boosting))
        losses = np.column_stack([ours, ours / theirs])[:2].ravel()
        table.add(name, *losses, *np.column_stack([ours, theirs])[2:].ravel())
    for name, column, target in [
        ("RMSE", "over boosting", 0.98),
        ("Pinball loss", "pinball over boosting", 0.92),
    ]:
        ratio = gmean(table.column(column))
        table.at_most(f"{name} over boosting's, geometric mean", ratio, target)
    coverage = np.mean(table.column("coverage"))
    table.at_least("Mean coverage", coverage, 87)
    table.at_most("Mean coverage", coverage, 93)
    return [table]
