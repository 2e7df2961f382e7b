"""Does a grid search by the default score pick a base that predicts well?"""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sklearn.model_selection import GridSearchCV, KFold, train_test_split

from sklearn_compmodel import CompositionalModelEstimator, log_likelihood_scorer
from sklearn_compmodel.exceptions import BudgetWarning

from .. import data as sets
from ..harness import Table

BASES = [5, 20, 50, 200, 1000]
NETWORK_CLASSES = {"alarm": "BP", "insurance": "Accident"}
CLASSIFICATION = ("car", "credit-g", "kr-vs-kp", "nursery", "splice")


def _splits(data: Path, quick: bool) -> Iterator[tuple[str, Any, Any, str]]:
    """Yield a name, training and test frames, and the class column."""
    for name, target in list(NETWORK_CLASSES.items())[: 1 if quick else None]:
        yield name, *sets.split(data, name, 1207), target
    for name in CLASSIFICATION[: 1 if quick else None]:
        X, y = sets.classification(data, name)
        frame = X.assign(target=y)
        yield name, *train_test_split(frame, test_size=0.3, random_state=0), "target"


def run(data: Path, quick: bool) -> list[Table]:
    table = Table(
        "Choosing the base by the default score",
        "`GridSearchCV` over `base`, with default scoring and five shuffled folds of "
        "the training rows. Each base is then fitted to all of them, and the cells are "
        "its log loss in nats on rows that the search never saw: 30% of a real set, or "
        "a new sample of a network, whose training sample has 1,207 rows. The classes "
        "of `alarm` and `insurance` are `BP` and `Accident`. Excess is how far the "
        "picked base is above the best.",
        ["Data", "Mode", *(f"Base {base}" for base in BASES), "Picked", "Excess, %"],
    )
    folds = KFold(2 if quick else 5, shuffle=True, random_state=0)
    for name, train, test, target in _splits(data, quick):
        labelled = [(part.drop(columns=target), part[target]) for part in (train, test)]
        modes = {"density": [(train,), (test,)], "classifier": labelled}
        for mode, (seen, unseen) in modes.items():
            search = GridSearchCV(
                CompositionalModelEstimator(),
                {"base": BASES},
                cv=folds,
                refit=False,
                error_score="raise",
            )
            with warnings.catch_warnings(action="ignore", category=BudgetWarning):
                picked = search.fit(*seen).best_index_
                fits = [CompositionalModelEstimator(base=b).fit(*seen) for b in BASES]
            losses = [-log_likelihood_scorer(fitted, *unseen) for fitted in fits]
            excess = 100 * (losses[picked] / min(losses) - 1)
            table.add(name, mode, *losses, BASES[picked], excess)
    table.at_most("Largest excess, %", max(table.column("Excess, %")), 1)
    return [table]
