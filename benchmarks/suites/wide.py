"""Fits on hundreds of columns, where PyBNesian needs minutes."""

from functools import partial
from pathlib import Path

from sklearn_compmodel import CompositionalModelEstimator

from .. import data as sets
from ..harness import Table, side_by_side
from ..peers.learners import fit_pybnesian
from ..peers.structures import smoothed_log_likelihood

TARGETS = {"tmovie": 50, "bbc": 100}
QUICK_COLUMNS = 40


def run(data: Path, quick: bool) -> list[Table]:
    table = Table(
        "Wide tables",
        "Seconds a fit and test log-likelihood in nats a row. PyBNesian climbs hills "
        "with BIC, and its structure gets half a count in every cell.",
        [
            "set",
            "rows",
            "columns",
            "our seconds",
            "PyBNesian's",
            "speed-up",
            "our log-likelihood",
            "PyBNesian's",
        ],
    )
    columns = slice(QUICK_COLUMNS if quick else None)
    for name in TARGETS:
        train, test = (part.iloc[:, columns] for part in sets.split(data, name))
        ours, rival = side_by_side(
            {
                "ours": partial(CompositionalModelEstimator().fit, train),
                "PyBNesian": partial(fit_pybnesian, train),
            },
            rounds=3,
            patience=10,
        ).values()
        table.add(
            name,
            *train.shape,
            ours.seconds,
            rival.seconds,
            rival.seconds / ours.seconds,
            ours.result.score_samples(test).mean(),
            smoothed_log_likelihood(rival.result.arcs(), train, test),
        )
    for name, speedup in zip(TARGETS, table.column("speed-up"), strict=True):
        table.at_least(f"Speed-up on {name}", speedup, TARGETS[name])
    return [table]
