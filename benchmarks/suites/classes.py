"""Classification on 31 public tables, beside boosted trees and simpler peers."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_blobs

from sklearn_compmodel import CompositionalModelEstimator

from .. import data as sets
from ..charts import dot_chart
from ..harness import Table, side_by_side
from ..peers.classifiers import classifiers, cross_validate, remembered, rivals

QUICK_SETS = ["vote", "breast-cancer"]
# EBM takes over a minute on a small table of two classes, and longer on more.
EBM_SETS = ["breast-cancer", "titanic", "vote"]
ENTRANTS = [
    "ours",
    "CatBoost",
    "LightGBM",
    "EBM",
    "boosting",
    "forest",
    "logistic",
    "naive Bayes",
]
# Keeps a set that everyone all but solves from deciding a mean of ratios.
LOSS_FLOOR = 0.02


def _measure(data: Path, name: str, cache: Path | None) -> pd.DataFrame:
    """Return a row of scores for each entrant that takes part."""
    X, y = sets.supervised(data, name)
    scores = {"ours": cross_validate(CompositionalModelEstimator(), X, y)}
    for who, peer in {**rivals(X, y), **classifiers(X)}.items():
        if who == "EBM" and name not in EBM_SETS:
            continue
        scores[who] = (
            cross_validate(peer, X, y)
            if cache is None
            else remembered(cache / who / f"{name}.json", peer, X, y)
        )
    return pd.DataFrame(scores.values(), index=list(scores))


def _table(title: str, method: str, scores: pd.DataFrame) -> Table:
    table = Table(title, method, ["set", *scores.columns])
    for name, *cells in scores.itertuples():
        table.add(name, *(None if np.isnan(cell) else cell for cell in cells))
    return table


def _over(scores: pd.DataFrame, who: str) -> pd.Series:
    """Return the geometric mean of each entrant over one, on the sets of both."""
    return np.exp(np.log(scores.div(scores[who], axis="index")).mean())


def _losses(loss: pd.DataFrame) -> Table:
    table = _table(
        "Log loss",
        "Nats a row; lower is better. All share three of five shuffled folds, or one "
        "above 3,000 rows, and probabilities are clipped at 1e-6. CatBoost, LightGBM "
        "and EBM (interpret's `ExplainableBoostingClassifier`) have their defaults, "
        "but CatBoost gets one-hot categories above 10,000 rows or five classes. EBM "
        "is slow, and runs on only three small tables of two classes. Boosting "
        "is `HistGradientBoostingClassifier` with native categoricals and an L2 "
        "penalty of 0.01, without which it diverges on `nursery`. The forest and "
        "logistic regression get one-hot categories, and the latter scaled numbers. "
        "`CategoricalNB` gets ten quantile bins. Nothing is tuned set by set. Ratios "
        f"are geometric means of (log loss + {LOSS_FLOOR}), on the sets that both ran.",
        loss,
    )
    ratios = _over(loss + LOSS_FLOOR, "CatBoost")
    table.add("**over CatBoost**", *ratios)
    table.at_most("Ours over CatBoost", ratios["ours"], 1)
    shared = _over(loss.dropna() + LOSS_FLOOR, "CatBoost")
    table.note(
        f"On the {len(loss.dropna())} sets of EBM, ours is {shared['ours']:.3f} of "
        f"CatBoost and EBM is {shared['EBM']:.3f}."
    )
    peers = loss.drop(columns="ours")
    wins = peers.gt(loss["ours"], axis="index").sum()
    counts = (f"{who} on {wins[who]} of {peers[who].count()}" for who in peers)
    table.note(f"Ours is ahead of {', '.join(counts)}.")
    table.figure = dot_chart(
        loss.index,
        loss[ENTRANTS[:4]].clip(lower=1e-3).to_dict("list"),
        "log loss (anything less is drawn at 0.001)",
    )
    return table


def _accuracies(accuracy: pd.DataFrame) -> Table:
    table = _table("Accuracy", "On the same folds.", accuracy)
    behind = 100 * accuracy.rsub(accuracy["CatBoost"], axis="index").mean()
    table.add("**points behind CatBoost**", *behind)
    table.at_most("Points of mean accuracy behind CatBoost", behind["ours"], 0.3)
    return table


def _blanked(loss: pd.DataFrame) -> Table:
    table = _table(
        "Log loss with 30% of the test cells blanked",
        "The same fits and the same blanks for all. Ratios are as above.",
        loss,
    )
    ratios = _over(loss + LOSS_FLOOR, "ours")
    table.add("**over ours**", *ratios)
    table.at_least("The best peer over ours", ratios.drop("ours").min(), 1)
    return table


def _times(seconds: pd.DataFrame) -> Table:
    table = _table(
        "CPU seconds to fit a classifier",
        "The mean over those folds, on one thread, preprocessing included. The peers' "
        "times may come from an earlier run, by `--cache`.",
        seconds,
    )
    ratios = _over(seconds, "ours")
    table.add("**over ours**", *ratios)
    table.at_least("Speed-up over CatBoost, geometric mean", ratios["CatBoost"], 10)
    return table


def _by_classes(quick: bool) -> Table:
    n_rows = 1000 if quick else 5000
    table = Table(
        "Fit time against the number of classes",
        f"{n_rows:,} synthetic rows of ten features, a Gaussian blob for each class.",
        ["classes", "CPU seconds", "milliseconds a class"],
    )
    fits = {
        str(n_classes): partial(
            CompositionalModelEstimator().fit,
            *make_blobs(n_rows, 10, centers=n_classes, cluster_std=6, random_state=0),
        )
        for n_classes in ([4, 16] if quick else [4, 16, 64])
    }
    for n_classes, run in side_by_side(fits, rounds=3).items():
        table.add(n_classes, run.cpu_seconds, 1000 * run.cpu_seconds / int(n_classes))
    first, *others = table.column("milliseconds a class")
    table.at_most("Largest time a class, over that of four", max(others) / first, 1)
    return table


def run(data: Path, quick: bool, cache: Path | None = None) -> list[Table]:
    names = QUICK_SETS if quick else sets.supervised_names(data, "classification")
    results = pd.concat({name: _measure(data, name, cache) for name in names})
    grid = results.unstack().loc[names]
    return [
        _losses(grid["log_loss"][ENTRANTS]),
        _accuracies(grid["accuracy"][ENTRANTS]),
        _blanked(grid["blanked_log_loss"][ENTRANTS]),
        _times(grid["fit_seconds"][ENTRANTS]),
        _by_classes(quick),
    ]
