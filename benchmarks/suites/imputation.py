"""Fill hidden cells of categorical tables, beside scikit-learn's imputers."""

import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer

from sklearn_compmodel import CompositionalImputer

from .. import data as sets
from ..harness import Table, timed

SETS = ("vote", "lymph", "primary-tumor", "soybean", "kr-vs-kp", "mushroom")
HIDDEN_SHARE = 0.2
MAX_ROWS = 2000
# The mean accuracy that this suite measured for release 0.1.0.
RELEASED_ACCURACY = 0.7982
N_TREES, N_ROUNDS = 50, 3


def ours(frame: pd.DataFrame) -> NDArray[np.integer]:
    return sets.codes(CompositionalImputer().fit_transform(frame))


def forests(frame: pd.DataFrame) -> NDArray[np.floating]:
    imputer = IterativeImputer(
        RandomForestClassifier(N_TREES, n_jobs=-1, random_state=0),
        missing_values=-1,
        initial_strategy="most_frequent",
        max_iter=N_ROUNDS,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return imputer.fit_transform(sets.codes(frame))


def neighbours(frame: pd.DataFrame) -> NDArray[np.integer]:
    """Let the neighbours vote on one-hot columns, since codes cannot be averaged."""
    blocks = [
        pd.get_dummies(frame[name], dtype=float).mask(frame[name].isna(), axis=0)
        for name in frame
    ]
    votes = KNNImputer().fit_transform(np.hstack(blocks))
    ends = np.cumsum([block.shape[1] for block in blocks])
    return np.column_stack([part.argmax(1) for part in np.hsplit(votes, ends[:-1])])


def run(data: Path, quick: bool) -> list[Table]:
    imputers = {"ours": ours, "forests": forests, "neighbours": neighbours}
    table = Table(
        "Imputation",
        f"In each table, its class included, {HIDDEN_SHARE:.0%} of the known cells "
        "are hidden at random. Each imputer fits the table and fills it; accuracy is "
        "the share of hidden cells that it gets right. *Forests* is "
        f"`IterativeImputer` with random forests of {N_TREES} trees for {N_ROUNDS} "
        "rounds, which is less work than the defaults of 100 and 10. *Neighbours* "
        "is `KNNImputer` on one-hot columns. For the peers' sake, longer tables are "
        f"cut to {MAX_ROWS:,} random rows for all.",
        ["set", "rows", *imputers, *(f"{name} (s)" for name in imputers)],
    )
    for name in SETS[:1] if quick else SETS:
        X, y = sets.classification(data, name)
        frame = X.assign(**{str(y.name): y}).astype("category")
        frame = frame.sample(min(len(frame), MAX_ROWS), random_state=0)
        truth = sets.codes(frame)
        hidden = np.random.default_rng(0).random(truth.shape) < HIDDEN_SHARE
        hidden &= truth >= 0
        runs = [timed(partial(fill, frame.mask(hidden))) for fill in imputers.values()]
        accuracies = [float((run.result == truth)[hidden].mean()) for run in runs]
        table.add(name, len(frame), *accuracies, *(run.seconds for run in runs))
    if not quick:
        accuracy = np.mean(table.column("ours"))
        table.at_least("Mean accuracy, beside 0.1.0's", accuracy, RELEASED_ACCURACY)
    for peer in ("forests", "neighbours"):
        leads = np.subtract(table.column("ours"), table.column(peer))
        table.at_least(f"Mean accuracy minus that of the {peer}", leads.mean(), 0)
        table.note(f"Ahead of the {peer} on {(leads > 0).sum()} of {len(leads)} sets.")
    share = sum(table.column("ours (s)")) / sum(table.column("forests (s)"))
    table.at_most("Time, as a share of the forests'", share, 0.1)
    return [table]
