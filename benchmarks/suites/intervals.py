"""How often intervals hold the truth, when a real table is the population."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

from sklearn_compmodel import (
    CompositionalImputer,
    CompositionalModelEstimator,
    bootstrap,
    columns,
)

from .. import data as sets
from ..harness import Table

Z = stats.norm.ppf(0.975)
SMALLEST_GROUP, COMMON = 30, 0.05
N_SAMPLES, N_QUERIES, N_RESAMPLES = 2, 20, 15
# A table, the rows of a sample, and how many of its last columns are kept.
POPULATIONS = [
    ("CPS1988", 500, 7),
    ("CPS1988", 2000, 7),
    ("GSSvocab", 1000, 6),
    ("gss_wages", 1000, 5),
    ("credit_data", 500, 7),
    ("mlc_churn", 500, 6),
]
N_STUDIES, N_ROWS, N_IMPUTATIONS, HIDDEN_SHARE = 30, 1000, 5, 0.3


def _chances(population: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    """Return unequal chances of selection, which depend on two of the columns."""
    logs = rng.normal(0, 0.4, len(population))
    for name in rng.choice(population.columns, 2, replace=False):
        ids, values = pd.factorize(population[name], use_na_sentinel=False)
        logs += rng.normal(0, 0.5, len(values))[ids]
    return np.exp(logs)


def _cells(
    population: pd.DataFrame, n_rows: int, weighted: bool, rng: np.random.Generator
) -> list[np.ndarray]:
    """Return the truth, our bounds and Wilson's, for random queries of one sample."""
    chances = _chances(population, rng) if weighted else np.ones(len(population))
    rows = rng.choice(len(population), n_rows, p=chances / chances.sum())
    weights = 1 / chances[rows]
    result = bootstrap(
        CompositionalModelEstimator(),
        population.iloc[rows],
        n_resamples=N_RESAMPLES,
        sample_weight=weights,
        random_state=rng,
    )
    domain, found = result.estimator.domain_, []
    codes = columns.encode(columns.read_table(population), domain)
    while len(found) < N_QUERIES:
        asked, *by = rng.choice(len(domain), rng.integers(2, 4), replace=False).tolist()
        states = codes[rng.choice(rows), by]
        inside = (codes[:, by] == states).all(axis=1) & (codes[:, asked] >= 0)
        if inside[rows].sum() < SMALLEST_GROUP:
            continue
        given = {v: domain[v].states[s] for v, s in zip(by, states, strict=True)}
        size, w = domain.sizes[asked], weights[inside[rows]]
        truth = np.bincount(codes[inside, asked], minlength=size) / inside.sum()
        share = np.bincount(codes[rows[inside[rows]], asked], w, size) / w.sum()
        n = w.sum() ** 2 / (w @ w)
        middle = (n * share + Z**2 / 2) / (n + Z**2)
        reach = Z * np.sqrt(n * share * (1 - share) + Z**2 / 4) / (n + Z**2)
        bounds = *result.interval(asked, given), middle - reach, middle + reach
        found.append(np.column_stack([truth, *bounds]))
    return found


def _shares(data: Path, quick: bool) -> Table:
    table = Table(
        "Shares in subgroups",
        f"Each table is a population, from which {N_SAMPLES} samples are drawn. "
        "Weighted ones are drawn with unequal chances, which depend on two columns. "
        f"Each gets a `bootstrap` of {N_RESAMPLES} resamples and {N_QUERIES} random "
        f"queries, given one or two values that {SMALLEST_GROUP} of its rows or more "
        "have. The figures are the shares of 95% intervals that hold the population's "
        f"value, of all cells and of the *common* ones, over {COMMON:.0%}. *Direct* is "
        "Wilson's interval on the subgroup's effective number of rows, and *width* is "
        "our mean width over its.",
        [
            "set",
            "rows",
            "weighted",
            "cells",
            "covered",
            "direct",
            "width",
            "common",
            "their width",
        ],
    )
    rng = np.random.default_rng(0)
    for name, n_rows, n_columns in POPULATIONS[: 1 if quick else None]:
        population = sets.mixed(data, name).iloc[:, -n_columns:]
        for weighted in (False, True):
            truth, low, high, direct_low, direct_high = np.vstack(
                [
                    cells
                    for _ in range(1 if quick else N_SAMPLES)
                    for cells in _cells(population, n_rows, weighted, rng)
                ]
            ).T
            holds, is_common = (low <= truth) & (truth <= high), truth > COMMON
            widths = np.array([high - low, direct_high - direct_low])
            table.add(
                name,
                n_rows,
                "yes" if weighted else "no",
                len(truth),
                holds.mean(),
                np.mean(abs(2 * truth - direct_low - direct_high) <= widths[1] + 1e-9),
                np.divide(*widths.sum(axis=1)),
                holds[is_common].mean(),
                np.divide(*widths[:, is_common].sum(axis=1)),
            )
    table.at_least("The lowest coverage", min(table.column("covered")), 0.9)
    table.at_least("The lowest of common cells", min(table.column("common")), 0.9)
    table.at_most("Mean width over the direct", np.mean(table.column("width")), 1)
    return table


def _regress(X: pd.DataFrame) -> np.ndarray:
    """Return the slopes of log wages, and their robust variances."""
    design = np.column_stack([np.ones(len(X)), X.education, X.age, X.sex == "Male"])
    hat, y = np.linalg.pinv(design), np.log(X.wages.to_numpy())
    slopes = hat @ y
    return np.array([slopes, hat**2 @ (y - design @ slopes) ** 2])[:, 1:]


def _pooled(fits: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the estimates and half-widths by Rubin's rules."""
    slopes, variances = np.stack(fits, axis=1)
    between = (1 + 1 / len(fits)) * slopes.var(axis=0, ddof=1)
    total = variances.mean(axis=0) + between
    freedom = (len(fits) - 1) * (total / between) ** 2
    return slopes.mean(axis=0), stats.t.ppf(0.975, freedom) * np.sqrt(total)


def _hidden(X: pd.DataFrame, at_random: bool, rng: np.random.Generator) -> pd.DataFrame:
    odds = {"wages": X.age.rank(pct=True) * 2, "education": 0.5 + (X.sex == "Male")}
    X = X.copy()
    for name, factor in odds.items():
        X.loc[rng.random(len(X)) < HIDDEN_SHARE * (at_random or factor), name] = np.nan
    return X


def _ours(X: pd.DataFrame, seed: int) -> pd.DataFrame:
    return CompositionalImputer(sample_posterior=True, random_state=seed).fit_transform(
        X
    )


def _iterative(X: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Impute by linear models, which are told the scale of the later analysis."""
    numbers = X[["education", "age"]].assign(wages=np.log(X.wages), sex=X.sex == "Male")
    imputer = IterativeImputer(sample_posterior=True, random_state=seed)
    filled = imputer.set_output(transform="pandas").fit_transform(numbers)
    return X.assign(wages=np.exp(filled.wages), education=filled.education)


def _study(X: pd.DataFrame, hidden: pd.DataFrame, truth: np.ndarray, seed: int) -> list:
    """Return for each imputer whether it covers each slope, its bias and its width."""
    (unhidden, variances), figures = _regress(X), []
    errors, seeds = np.sqrt(variances), seed * N_IMPUTATIONS + np.arange(N_IMPUTATIONS)
    for impute in (_ours, _iterative):
        slopes, reach = _pooled([_regress(impute(hidden, s)) for s in seeds])
        holds = abs(slopes - truth) <= reach
        figures += [holds, (slopes - unhidden) / errors, reach / Z / errors]
    return figures


def _slopes(data: Path, quick: bool) -> Table:
    figures = ["covered", "bias", "width"]
    table = Table(
        "Slopes after multiple imputation",
        f"The complete rows of `SLID` stand for a population. In each of {N_STUDIES} "
        f"samples of {N_ROWS:,} rows, {HIDDEN_SHARE:.0%} of wages and of education are "
        "hidden: at random, or depending on age and on sex. Log wages are regressed on "
        f"education, age and sex in {N_IMPUTATIONS} imputations, which are pooled by "
        "Rubin's rules. Bias is in standard errors of the sample before hiding, and "
        "width is that of the 95% interval over that sample's. The *peer* is "
        "`IterativeImputer(sample_posterior=True)`, on log wages.",
        ["hidden", "slope", *figures, *(f"peer's {name}" for name in figures)],
    )
    population = sets.mixed(data, "SLID").dropna()
    truth, rng = _regress(population)[0], np.random.default_rng(0)
    for at_random in (True, False):
        studies = []
        for seed in range(2 if quick else N_STUDIES):
            X = population.sample(N_ROWS, replace=True, random_state=rng)
            X = X.reset_index(drop=True)
            studies.append(_study(X, _hidden(X, at_random, rng), truth, seed))
        for slope, *cells in zip(
            ["education", "age", "sex"], *np.mean(studies, axis=0), strict=True
        ):
            table.add("at random" if at_random else "depending", slope, *cells)
    table.at_least("Mean coverage", np.mean(table.column("covered")), 0.9)
    table.at_least("The lowest coverage", min(table.column("covered")), 0.9)
    return table


def run(data: Path, quick: bool) -> list[Table]:
    return [_shares(data, quick), _slopes(data, quick)]
