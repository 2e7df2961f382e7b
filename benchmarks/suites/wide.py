"""Fits on hundreds of columns, where PyBNesian needs minutes."""

from functools import partial
from pathlib import Path

from sklearn_compmodel import CompositionalModelEstimator

from .. import data as sets
from ..harness import Table, side_by_side
from ..peers.learners import fit_pybnesian
from ..peers.structures import smoothed_log_likelihood
from .fit_speed import OURS

TARGETS = {"tmovie": 50, "bbc": 100}
QUICK_COLUMNS = 40


def run(data: Path, quick: bool) -> list[Table]:
    table = Table(
        "Wide tables",
        "Seconds a fit and test log-likelihood in nats a row. PyBNesian climbs hills "
        'with BIC, and its structure gets half a count in every cell. "tables" is ours '
        'with `structure="tables"`, the same kind of model.',
        ["set", "rows", "columns", "fit", "seconds", "speed-up", "log-likelihood"],
    )
    speedups = {}
    columns = slice(QUICK_COLUMNS if quick else None)
    for name in TARGETS:
        train, test = (part.iloc[:, columns] for part in sets.split(data, name))
        fitters = {
            label: partial(CompositionalModelEstimator(structure=kind).fit, train)
            for label, kind in OURS.items()
        }
        fitters["PyBNesian"] = partial(fit_pybnesian, train)
        runs = side_by_side(fitters, rounds=3, patience=10)
        for label, (model, seconds, _) in runs.items():
            if label in OURS:
                fit = model.score_samples(test).mean()
            else:
                fit = smoothed_log_likelihood(model.arcs(), train, test)
            speedups[name, label] = speedup = runs["PyBNesian"].seconds / seconds
            table.add(name, *train.shape, label, seconds, speedup, fit)
    for name, target in TARGETS.items():
        table.at_least(
            f"Speed-up of tables on {name}", speedups[name, "tables"], target
        )
    return [table]
