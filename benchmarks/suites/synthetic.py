"""Tell synthetic rows from real ones, and count the training rows that they copy."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from sklearn_compmodel import CompositionalModelEstimator

from .. import data as sets
from ..harness import Cell, Table
from ..peers.synthesisers import copula, trees

MAX_ROWS = 10_000


def ours(train: pd.DataFrame, n_rows: int) -> pd.DataFrame:
    return CompositionalModelEstimator().fit(train).sample(n_rows, random_state=0)


def telling_auc(real: pd.DataFrame, made: pd.DataFrame) -> float:
    """Return how well boosting tells two tables apart, on rows that it did not fit."""
    X = pd.concat([real, made], ignore_index=True)
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    is_made = np.arange(len(X)) >= len(real)
    X, new, y, truth = train_test_split(
        X, is_made, test_size=0.3, stratify=is_made, random_state=0
    )
    booster = HistGradientBoostingClassifier(random_state=0).fit(X, y)
    return float(roc_auc_score(truth, booster.predict_proba(new)[:, 1]))


def copied_share(rows: pd.DataFrame, train: pd.DataFrame) -> float:
    """Return the share of the rows that equal a training row in every cell."""
    own, known = (pd.util.hash_pandas_object(t, index=False) for t in (rows, train))
    return float(own.isin(known).mean())


def halves(data: Path, name: str) -> list[pd.DataFrame]:
    # A fresh identifier is meant to differ from the real ones.
    frame = sets.mixed(data, name).drop(columns="id", errors="ignore")
    numeric = frame.select_dtypes("number").columns
    frame = frame.astype({c: float if c in numeric else "category" for c in frame})
    frame = frame.sample(min(len(frame), MAX_ROWS), random_state=0)
    return [frame[: len(frame) // 2], frame[len(frame) // 2 :]]


def run(data: Path, quick: bool) -> list[Table]:
    makers = {"ours": ours, "copula": copula, "trees": trees}
    told = Table(
        "Synthetic rows beside real ones",
        f"Each synthesiser fits half of at most {MAX_ROWS:,} random rows, and makes as "
        "many. Histogram boosting learns to tell them from the other half; the figure "
        "is its held-out AUC, and 0.5 is best. *Copula* is a Gaussian copula, and "
        "*trees* draws column by column from the leaves of trees, as synthpop does. "
        "Both repeat the training rows' own values. Identifiers are left out.",
        ["set", "rows", *makers],
    )
    copied = Table(
        "Copies of training rows",
        "The percentage of the same rows that equal a training row in every cell. "
        "Held-out real rows show how often that happens by chance.",
        ["set", "held-out", *makers],
    )
    shares: list[list[Cell]] = []
    for name in sets.mixed_names(data)[: 1 if quick else None]:
        train, real = halves(data, name)
        made = [make(train, len(real)) for make in makers.values()]
        told.add(name, len(train), *(telling_auc(real, rows) for rows in made))
        shares.append([name, *(100 * copied_share(t, train) for t in (real, *made))])
    for row in shares:
        copied.add(*row)
    told.at_most("Our mean AUC", float(np.mean(told.column("ours"))), 0.65)
    for peer in ("copula", "trees"):
        told.note(f"That of the {peer}: {np.mean(told.column(peer)):.3f}.")
    means = (
        f"{name} {np.mean(copied.column(name)):.2f}%" for name in copied.columns[1:]
    )
    copied.note(f"Means: {', '.join(means)}.")
    return [told, copied]
