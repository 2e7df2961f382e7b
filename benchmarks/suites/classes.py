"""Classification on 26 public tables, beside four of scikit-learn's classifiers."""

from operator import attrgetter
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean

from sklearn_compmodel import CompositionalModelEstimator, columns

from .. import data as sets
from ..charts import dot_chart
from ..harness import Table
from ..peers.classifiers import classifiers, cross_validate

QUICK_SETS = ["vote", "titanic", "tic-tac-toe"]
ENSEMBLES = ["boosting", "forest"]
N_DRAWS = 100_000


def _table(title: str, method: str, scores: pd.DataFrame) -> Table:
    table = Table(title, method, ["set", *scores.columns])
    for row in scores.itertuples():
        table.add(*row)
    return table


def _misplaced(model: CompositionalModelEstimator, frame: pd.DataFrame) -> list[float]:
    """Return each feature's total variation distance, alone and with the class."""
    real = columns.encode(columns.read_table(frame), model.domain_).astype(int)
    drawn = model.model_.sample_codes(N_DRAWS, np.random.default_rng(0)).astype(int)
    *sizes, n_classes = model.domain_.sizes
    alone, paired = [], []
    for j, size in enumerate(sizes):
        ours, theirs = (
            np.bincount(c[:, j] * n_classes + c[:, -1], minlength=size * n_classes)
            / len(c)
            for c in (drawn, real)
        )
        errors = (ours - theirs).reshape(size, n_classes)
        alone.append(np.abs(errors.sum(axis=1)).sum() / 2)
        paired.append(np.abs(errors).sum() / 2)
    return [np.mean(alone), np.mean(paired), max(paired)]


def _joints(data: Path, names: list[str]) -> Table:
    table = Table(
        "What tuning for the class costs the joint model",
        f"Total variation distance between the training rows and {N_DRAWS:,} rows of "
        "the model, in percent, as a mean over the sets. The density model has the "
        "class as its last column.",
        ["fit", "a feature", "a feature with the class", "the worst such pair"],
    )
    results = []
    for name in names:
        X, y = sets.classification(data, name)
        frame = pd.concat([X, y], axis=1)
        fits = (CompositionalModelEstimator().fit(*a) for a in [(X, y), (frame,)])
        results.append([_misplaced(model, frame) for model in fits])
    for fit, row in zip(["with y", "without"], np.mean(results, axis=0), strict=True):
        table.add(fit, *100 * row)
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
    return [losses, accuracies, times, _joints(data, list(results))]
