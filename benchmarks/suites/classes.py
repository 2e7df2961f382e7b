"""Classification on 26 public tables, beside four of scikit-learn's classifiers."""

from operator import attrgetter
from pathlib import Path

import pandas as pd
from scipy.stats import gmean

from sklearn_compmodel import CompositionalModelEstimator

from .. import data as sets
from ..charts import dot_chart
from ..harness import Table
from ..peers.classifiers import classifiers, cross_validate

QUICK_SETS = ["vote", "titanic", "tic-tac-toe"]
ENSEMBLES = ["boosting", "forest"]


def _table(title: str, method: str, scores: pd.DataFrame) -> Table:
    table = Table(title, method, ["set", *scores.columns])
    for row in scores.itertuples():
        table.add(*row)
    return table


def run(data: Path, quick: bool) -> list[Table]:
    losses = Table(
        "Log loss",
        "Nats a row; lower is better. All share five shuffled folds, or the first of "
        "them above 10,000 rows, and probabilities are clipped at 1e-6. Boosting is "
        "`HistGradientBoostingClassifier` with native categoricals and an L2 penalty "
        "of 0.01, without which it diverges on `nursery`. The forest and logistic "
        "regression get one-hot categories, and the latter scaled numbers. "
        "`CategoricalNB` gets ten quantile bins. Nothing is tuned set by set.",
        ["set", "ours", *ENSEMBLES, "logistic", "naive Bayes"],
    )
    results = {}
    for name in QUICK_SETS if quick else sets.classification_names(data):
        X, y = sets.classification(data, name)
        entrants = {"ours": CompositionalModelEstimator(), **classifiers(X)}
        results[name] = {
            who: cross_validate(entrants[who], X, y) for who in losses.columns[1:]
        }
        losses.add(name, *(scores.log_loss for scores in results[name].values()))
    grid = pd.DataFrame.from_dict(results, orient="index")
    loss, accuracy, seconds = (
        grid.map(attrgetter(field)) for field in ("log_loss", "accuracy", "seconds")
    )

    mean = loss.mean()
    losses.add("**mean**", *mean)
    losses.at_most(
        "Mean log loss over that of the better of boosting and forest",
        mean["ours"] / mean[ENSEMBLES].min(),
        0.9,
    )
    losses.at_most(
        "Mean log loss over that of logistic regression",
        mean["ours"] / mean["logistic"],
        1,
    )
    wins = loss.drop(columns="ours").gt(loss["ours"], axis=0).sum()
    counts = ", ".join(f"{peer} on {count}" for peer, count in wins.items())
    losses.note(f"Of {len(loss)} sets, ours is ahead of {counts}.")
    losses.figure = dot_chart(
        loss.index,
        loss.clip(lower=1e-3).to_dict("list"),
        "log loss (anything less is drawn at 0.001)",
    )

    accuracies = _table("Accuracy", "On the same folds.", accuracy)
    mean = accuracy.mean()
    accuracies.add("**mean**", *mean)
    accuracies.at_most(
        "Points of mean accuracy behind the better of boosting and forest",
        100 * (mean[ENSEMBLES].max() - mean["ours"]),
        1,
    )

    times = _table(
        "Seconds to fit a classifier",
        "The mean over those folds, preprocessing included. Boosting and the forest "
        "use every core.",
        seconds,
    )
    times.add("**geometric mean**", *gmean(seconds))
    times.at_least(
        "Speed-up over boosting, geometric mean",
        gmean(seconds["boosting"] / seconds["ours"]),
        2,
    )
    return [losses, accuracies, times]
