"""Find the rows of a held-out class, beside scikit-learn's outlier detectors."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor
from sklearn.preprocessing import StandardScaler

from sklearn_compmodel import CompositionalOutlierDetector

from .. import data as sets
from ..harness import Table

CATEGORICAL = (
    *("vote", "breast-cancer", "lymph", "primary-tumor", "soybean", "car"),
    *("tic-tac-toe", "nursery", "kr-vs-kp", "splice", "mushroom"),
)
MAX_ROWS = 3000
LEAST_OUTLIERS = 30
N_CLASSES = 3
CONTAMINATION = 0.05
PEERS = ("forest", "LOF")

Task = tuple[pd.DataFrame, pd.DataFrame, NDArray[np.bool_]]


def tasks(X: pd.DataFrame, y: pd.Series, contamination: float) -> Iterator[Task]:
    """Yield training rows, test rows and which are outliers, for some classes."""
    order = np.random.default_rng(0).permutation(len(X))[:MAX_ROWS]
    X, y = X.iloc[order], y.iloc[order]
    counts = y.value_counts().sort_index()
    classes = counts[counts >= LEAST_OUTLIERS].drop(counts.idxmax()).index
    for held_out in classes[:: -(-len(classes) // N_CLASSES)]:
        usual, odd = X[y != held_out], X[y == held_out]
        n_usual = len(usual) // 2
        n_odd = min(round(contamination * n_usual), len(odd) // 2)
        test = pd.concat([usual[n_usual:], odd[n_odd:]])
        is_odd = np.arange(len(test)) >= len(usual) - n_usual
        yield pd.concat([usual[:n_usual], odd[:n_odd]]), test, is_odd


def ours(train: pd.DataFrame, test: pd.DataFrame) -> NDArray[np.float64]:
    # The threshold does not change the AUC, and a number spares the second fit.
    detector = CompositionalOutlierDetector(contamination=CONTAMINATION)
    return detector.fit(train).score_samples(test)


def forest(train: pd.DataFrame, test: pd.DataFrame) -> NDArray[np.float64]:
    detector = IsolationForest(random_state=0).fit(pd.get_dummies(train))
    return detector.score_samples(pd.get_dummies(test))


def neighbours(train: pd.DataFrame, test: pd.DataFrame) -> NDArray[np.float64]:
    scaler = StandardScaler()
    detector = LocalOutlierFactor(novelty=True)
    detector.fit(scaler.fit_transform(pd.get_dummies(train)))
    return detector.score_samples(scaler.transform(pd.get_dummies(test)))


def measure(data: Path, kind: str, names: tuple[str, ...]) -> Table:
    table = Table(
        f"Outliers in {kind} tables",
        f"Of at most {MAX_ROWS:,} random rows, a class other than the commonest is "
        "held out. Each detector fits half of the other rows, alone or with "
        f"{CONTAMINATION:.0%} of that class added, and ranks the rest. The figure is "
        f"the mean AUC over up to {N_CLASSES} such classes. The peers are "
        "`IsolationForest` and `LocalOutlierFactor` after `StandardScaler`, with "
        "one-hot categories.",
        ["set", "training rows", "ours", *PEERS],
    )
    for name in names:
        read = sets.numeric if name in sets.NUMERIC else sets.classification
        for rows, share in (("clean", 0), ("contaminated", CONTAMINATION)):
            aucs = [
                [
                    roc_auc_score(is_odd, -score(train, test))
                    for score in (ours, forest, neighbours)
                ]
                for train, test, is_odd in tasks(*read(data, name), share)
            ]
            table.add(name, rows, *np.mean(aucs, axis=0).tolist())
    results = pd.DataFrame(table.rows, columns=table.columns)
    for rows, part in results.groupby("training rows"):
        table.note(f"Our mean AUC from {rows} rows: {part['ours'].mean():.3f}.")
        for peer in PEERS:
            lead = (part["ours"] - part[peer]).mean()
            table.at_least(f"That minus the {peer}'s", lead, 0)
    is_easy = results[list(PEERS)].min(axis=1) > 0.5
    least = results["ours"][is_easy].min()
    table.at_least("Our least AUC where both peers are above 0.5", least, 0.5)
    return table


def run(data: Path, quick: bool) -> list[Table]:
    groups = {"numeric": sets.NUMERIC, "categorical": CATEGORICAL}
    return [
        measure(data, kind, names[:1] if quick else names)
        for kind, names in groups.items()
    ]
