"""Does a grid search by the default score pick a base that predicts well?"""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV, KFold, train_test_split

from sklearn_compmodel import CompositionalModelEstimator, log_likelihood_scorer
from sklearn_compmodel.exceptions import BudgetWarning

from .. import data as sets
from ..harness import Table

BASES = [5, 20, 50, 200, 1000]
NETWORK_CLASSES = {"alarm": "BP", "insurance": "Accident"}
CLASSIFICATION = ("car", "credit-g", "kr-vs-kp", "nursery", "splice")
GRID = [16, 64, 256, 1024, "auto"]
SEARCHED = ("attrition", "credit-g", "credit_data", "mlc_churn", "cmc", "car", "vote")


def _splits(data: Path, quick: bool) -> Iterator[tuple[str, Any, Any, str]]:
    """Yield a name, training and test frames, and the class column."""
    for name, target in list(NETWORK_CLASSES.items())[: 1 if quick else None]:
        yield name, *sets.split(data, name, 1207), target
    for name in CLASSIFICATION[: 1 if quick else None]:
        X, y = sets.classification(data, name)
        frame = X.assign(target=y)
        yield name, *train_test_split(frame, test_size=0.3, random_state=0), "target"


def run(data: Path, quick: bool) -> list[Table]:
    columns = ["Data", "Mode", *(f"Base {b}" for b in BASES), "Picked", "Excess, %"]
    on_folds = Table(
        "The base that the default score picks, on the held-out folds",
        "`GridSearchCV` over `base` with five shuffled folds, picking by the "
        "estimator's own `score`. The cells are log losses in nats on the held-out "
        "folds, and excess is how far the picked base is above the best. The search "
        "sees 70% of a real set, or 1,207 rows sampled from a network. The classes of "
        "`alarm` and `insurance` are `BP` and `Accident`.",
        columns,
    )
    on_test = Table(
        "The same picks, on rows that the search never saw",
        "Each base is fitted to all rows of the search, and tested on the other 30% or "
        "on a new sample. Chance in the split counts here too. As a control, the last "
        "column is the excess of the base with the best log loss on the folds.",
        [*columns, "Control, %"],
    )
    folds = KFold(2 if quick else 5, shuffle=True, random_state=0)
    default = CompositionalModelEstimator()
    scoring = {"score": check_scoring(default), "log": log_likelihood_scorer}
    test_rows = []
    for name, train, test, target in _splits(data, quick):
        labelled = [(part.drop(columns=target), part[target]) for part in (train, test)]
        modes = {"density": [(train,), (test,)], "classifier": labelled}
        for mode, (seen, unseen) in modes.items():
            search = GridSearchCV(
                default,
                {"base": BASES},
                scoring=scoring,
                cv=folds,
                refit=False,
                error_score="raise",
            )
            with warnings.catch_warnings(action="ignore", category=BudgetWarning):
                results = search.fit(*seen).cv_results_
                fits = [CompositionalModelEstimator(base=b).fit(*seen) for b in BASES]
            picked, control = (results[f"rank_test_{key}"].argmin() for key in scoring)
            losses = -results["mean_test_log"]
            on_folds.add(name, mode, *losses, BASES[picked], _excess(losses)[picked])
            losses = np.array([-log_likelihood_scorer(f, *unseen) for f in fits])
            excess = _excess(losses)[[picked, control]]
            test_rows.append((name, mode, *losses, BASES[picked], *excess))
    on_folds.at_most("Largest excess, %", max(on_folds.column("Excess, %")), 1)
    for row in test_rows:
        on_test.add(*row)
    on_test.at_most("Largest excess, %", max(on_test.column("Excess, %")), 1)
    return [on_folds, on_test, _against_default(data, quick)]


def _against_default(data: Path, quick: bool) -> Table:
    table = Table(
        "A search over `base`, against no search",
        f"`GridSearchCV` with its defaults over {GRID}, on 70% of a set. The cells are "
        "log losses and bits of the model, on the other 30%.",
        [
            "Data",
            "Picked",
            "Searched",
            "Default",
            "Excess, %",
            "Bits",
            "Default's bits",
        ],
    )
    for name in SEARCHED[-1:] if quick else SEARCHED:
        X, new, y, truth = train_test_split(
            *sets.supervised(data, name), test_size=0.3, random_state=0
        )
        default = CompositionalModelEstimator().fit(X, y)
        with warnings.catch_warnings(action="ignore", category=BudgetWarning):
            best = GridSearchCV(default, {"base": GRID}).fit(X, y).best_estimator_
        losses = [-log_likelihood_scorer(fit, new, truth) for fit in (best, default)]
        excess = 100 * (losses[0] / losses[1] - 1)
        table.add(
            name, best.base, *losses, excess, best.model_bits_, default.model_bits_
        )
    table.at_most("Mean excess, %", np.mean(table.column("Excess, %")), 2)
    return table


def _excess(losses: np.ndarray) -> np.ndarray:
    return 100 * (losses / losses.min() - 1)
