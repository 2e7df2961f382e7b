"""Models with and without terms, beside the data's own cross-tabs."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.stats import gmean

from sklearn_compmodel import CompositionalModelEstimator, columns

from .. import data as sets
from ..harness import Table, timed

STRUCTURES = ("general", "tables")
N_DRAWS = 100_000
WELL_FILLED = 30
NETWORKS = [
    ("alarm", 1207),
    ("child", 1207),
    ("hailfinder", 5000),
    ("hepar2", 20_000),
    ("insurance", 20_000),
    ("win95pts", 5000),
    ("random-50-8", 20_000),
]


def _pair_sums(codes: np.ndarray, sizes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weight of every pair of states."""
    cells = (codes + (sizes.cumsum() - sizes)).ravel()
    starts = np.arange(0, cells.size + 1, len(sizes))
    marks = csr_array(
        (np.ones(cells.size, "f"), cells, starts), (len(codes), sum(sizes))
    )
    total = np.zeros((sum(sizes),) * 2)
    for start in range(0, len(codes), 10_000):
        block = marks[start : start + 10_000].toarray()
        total += block.T @ (block * weights[start : start + 10_000, None].astype("f"))
    return total


def _share_off(
    model: CompositionalModelEstimator, X: pd.DataFrame, w: np.ndarray
) -> float:
    """Return the share of well-filled two-way cells that the model has wrong."""
    sizes = np.array(model.domain_.sizes)
    codes = columns.encode(columns.read_table(X), model.domain_)
    drawn = model.model_.sample_codes(N_DRAWS, np.random.default_rng(0))
    modelled = _pair_sums(drawn, sizes, np.full(N_DRAWS, 1 / N_DRAWS))
    w = w / w.sum()
    rows, seen, squares = (_pair_sums(codes, sizes, w**power) for power in range(3))
    variances = squares * (1 - seen) ** 2 + (w @ w - squares) * seen**2
    variances += modelled * (1 - modelled) / N_DRAWS
    owners = np.arange(len(sizes)).repeat(sizes)
    counted = (owners[:, None] < owners) & (rows >= WELL_FILLED) & (rows < len(X))
    return float(
        np.mean((seen - modelled)[counted] ** 2 > 1.96**2 * variances[counted])
    )


def _real_tables(
    data: Path, quick: bool
) -> dict[str, tuple[pd.DataFrame, pd.Series | None]]:
    tables = {}
    for name in [] if quick else sets.survey_names(data):
        X = sets.survey(data, name).iloc[:, 1:]
        weights = X.pop("weight") if "weight" in X else None
        tables[name] = X, None
        if weights is not None:
            tables[f"{name}, weighted"] = X, weights
    for name in ["SLID", "Auto"] if quick else sets.mixed_names(data):
        tables[name] = sets.mixed(data, name), None
    return tables


def _cross_tabs(data: Path, quick: bool) -> Table:
    table = Table(
        "Terms beside tables alone",
        'The default, `structure="general"`, and `"tables"` fit the same random 80% of '
        "the rows, on the same states. Loss is that of the other rows' states, "
        f"in nats a row. A cell of a two-way table is well filled from {WELL_FILLED} "
        "training rows on. It is *off* if its share there is over 1.96 standard errors "
        f"from its share in {N_DRAWS:,} draws from the model. Standard errors allow "
        "for the weights and the draws.",
        [
            "set",
            "rows",
            "seconds",
            "loss",
            "tables' loss",
            "ratio",
            "off",
            "tables' off",
        ],
    )
    for name, (X, weights) in _real_tables(data, quick).items():
        is_train = np.random.default_rng(0).random(len(X)) < 0.8
        w = np.ones(len(X)) if weights is None else weights.to_numpy()
        seconds, losses, off = [], [], []
        for structure in STRUCTURES:
            estimator = CompositionalModelEstimator(structure=structure)
            fit = timed(partial(estimator.fit, X[is_train], sample_weight=w[is_train]))
            test = columns.encode(columns.read_table(X[~is_train]), estimator.domain_)
            logs = estimator.model_.log_probability(test)
            seconds.append(fit.seconds)
            losses.append(-np.average(logs, weights=w[~is_train]))
            off.append(_share_off(estimator, X[is_train], w[is_train]))
        table.add(
            name, int(is_train.sum()), seconds[0], *losses, losses[0] / losses[1], *off
        )
    table.at_most(
        "Mean share of cells that are off", np.mean(table.column("off")), 0.04
    )
    tables_off = np.mean(table.column("tables' off"))
    table.note(f"With tables alone it is {tables_off:.3f}.")
    ratios = table.column("ratio")
    table.at_most("Loss over the tables', geometric mean", gmean(ratios), 0.985)
    table.at_most("The largest such ratio", max(ratios), 1.002)
    return table


def _networks(data: Path, quick: bool) -> Table:
    table = Table(
        "Where tables are enough",
        "Samples of sparse networks, whose true model has no terms. Loss is in nats a "
        "row, on 10,000 fresh rows.",
        ["network", "rows", "loss", "tables' loss", "ratio"],
    )
    for name, n_rows in NETWORKS[: 1 if quick else None]:
        train, test = sets.split(data, name, n_rows)
        fits = (CompositionalModelEstimator(structure=s).fit(train) for s in STRUCTURES)
        losses = [-fit.score_samples(test).mean() for fit in fits]
        table.add(name, n_rows, *losses, losses[0] / losses[1])
    table.at_most("The largest ratio", max(table.column("ratio")), 1.001)
    return table


def run(data: Path, quick: bool) -> list[Table]:
    return [_cross_tabs(data, quick), _networks(data, quick)]
