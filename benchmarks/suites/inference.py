"""Rows with gaps, single queries and sampling, beside pyAgrum and pgmpy.

The peers work on our own learned models, exported, so all answer the same questions.
Those are fitted with structure="tables", since only listed tables can be exported.
"""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyagrum
from numpy.typing import NDArray

from sklearn_compmodel import CompositionalModel, CompositionalModelEstimator

from .. import data as sets
from ..harness import Table, side_by_side

N_TRAINING_ROWS = 10_000
N_EVIDENCE = 5

Query = tuple[str, dict[str, str]]


def pyagrum_rows(network: Any, target: str, rows: pd.DataFrame) -> NDArray[np.float64]:
    engine = pyagrum.LazyPropagation(network)
    engine.setNumberOfThreads(1)  # threads only slow so small a network down
    engine.addTarget(target)
    answers = []
    for row in rows.to_dict("records"):
        engine.setEvidence({name: v for name, v in row.items() if isinstance(v, str)})
        answers.append(engine.posterior(target).tolist())
    return np.array(answers)


def gaps_table(data: Path, quick: bool) -> Table:
    n_rows, n_peer_rows = (10_000, 200) if quick else (100_000, 2000)
    table = Table(
        "Class probabilities of rows with gaps",
        f"`predict_proba` on {n_rows:,} rows of `alarm` with 20% of the cells hidden, "
        f"after a fit on {N_TRAINING_ROWS:,} other rows. pyAgrum's lazy propagation "
        f"goes row by row with one engine. It is timed on the first {n_peer_rows:,} "
        "rows, and its time is scaled up.",
        ["class", "ours (s)", "pyAgrum (s)", "speed-up", "largest difference"],
    )
    source = sets.network(data, "alarm")
    train, test = (
        source.sample(N_TRAINING_ROWS),
        sets.blanked(source.sample(n_rows, 1), 0.2),
    )
    for target in ("INTUBATION", "HYPOVOLEMIA", "BP")[: 1 if quick else None]:
        ours = CompositionalModelEstimator(structure="tables").fit(
            train.drop(columns=target), train[target]
        )
        X, network = test.drop(columns=target), ours.model_.to_pyagrum(verbatim=True)
        mine, theirs = side_by_side(
            {
                "ours": partial(ours.predict_proba, X),
                "pyAgrum": partial(pyagrum_rows, network, target, X[:n_peer_rows]),
            }
        ).values()
        seconds = theirs.seconds * n_rows / n_peer_rows
        difference = np.abs(mine.result[:n_peer_rows] - theirs.result).max()
        table.add(target, mine.seconds, seconds, seconds / mine.seconds, difference)
    table.at_least("Smallest speed-up", min(table.column("speed-up")), 20)
    table.at_most("Largest difference", max(table.column("largest difference")), 1e-9)
    return table


def random_queries(rows: pd.DataFrame) -> list[Query]:
    rng = np.random.default_rng(0)
    queries = []
    for row in rows.to_dict("records"):
        asked, *known = rng.permutation(list(row))[: 1 + N_EVIDENCE].tolist()
        queries.append((asked, {name: row[name] for name in known}))
    return queries


def time_queries(model: CompositionalModel, queries: list[Query]) -> list[float]:
    """Return each library's milliseconds a query, and how far their answers differ."""
    from pgmpy.inference import VariableElimination

    propagation = pyagrum.LazyPropagation(model.to_pyagrum(verbatim=True))
    propagation.setNumberOfThreads(1)
    elimination = VariableElimination(model.to_pgmpy(verbatim=True))

    def ask_pyagrum(asked: str, given: dict[str, str]) -> Any:
        propagation.setEvidence(given)
        propagation.setTargets({asked})
        return propagation.posterior(asked).tolist()

    runs = side_by_side(
        {
            "ours": lambda: [model.query([v], e).probabilities for v, e in queries],
            "pyAgrum": lambda: [ask_pyagrum(v, e) for v, e in queries],
            "pgmpy": lambda: [
                elimination.query([v], e, show_progress=False).values
                for v, e in queries
            ],
        }
    ).values()
    difference = np.ptp([np.concatenate(run.result) for run in runs], axis=0).max()
    return [*(1000 * run.seconds / len(queries) for run in runs), difference]


def time_sampling(estimator: CompositionalModelEstimator, n_rows: int) -> list[float]:
    """Return each library's seconds for a frame of labels."""
    from pgmpy.sampling import BayesianModelSampling

    network = estimator.model_.to_pyagrum(
        verbatim=True
    )  # the generator does not keep it alive
    generator = pyagrum.BNDatabaseGenerator(network)
    sampler = BayesianModelSampling(estimator.model_.to_pgmpy(verbatim=True))
    runs = side_by_side(
        {
            "ours": partial(estimator.sample, n_rows, random_state=0),
            "pyAgrum": partial(generator.drawSamples, n_rows),
            "pgmpy": partial(sampler.forward_sample, n_rows, show_progress=False),
        }
    )
    return [run.seconds for run in runs.values()]


def run(data: Path, quick: bool) -> list[Table]:
    n_queries, n_samples = (50, 10_000) if quick else (100, 50_000)
    queries = Table(
        "One query",
        f"The mean of {n_queries} queries for a random variable given {N_EVIDENCE} "
        f"others, on a model learned from {N_TRAINING_ROWS:,} rows. The peers' "
        "engines, lazy propagation and variable elimination, are built beforehand.",
        ["model", "ours (ms)", "pyAgrum (ms)", "pgmpy (ms)", "largest difference"],
    )
    sampling = Table(
        "Sampling",
        f"Drawing {n_samples:,} rows from the same models. Ours and pgmpy return a "
        "frame of labels; pyAgrum is not charged for making one.",
        ["model", "ours (s)", "pyAgrum (s)", "pgmpy (s)", "speed-up"],
    )
    fits = []
    for name in ("alarm", "hepar2")[: 1 if quick else None]:
        train, test = sets.split(data, name, N_TRAINING_ROWS)
        fits.append(
            (name, CompositionalModelEstimator(structure="tables").fit(train), test)
        )

    for name, ours, test in fits:
        queries.add(name, *time_queries(ours.model_, random_queries(test[:n_queries])))
    over_pyagrum = max(row[1] / row[2] for row in queries.rows)
    queries.at_most("Largest ratio to pyAgrum's time", over_pyagrum, 2)
    over_pgmpy = min(row[3] / row[1] for row in queries.rows)
    queries.at_least("Smallest speed-up over pgmpy", over_pgmpy, 5)

    for name, ours, _ in fits:
        seconds = time_sampling(ours, n_samples)
        sampling.add(name, *seconds, min(seconds[1:]) / seconds[0])
    sampling.at_least("Smallest speed-up", min(sampling.column("speed-up")), 5)

    return [gaps_table(data, quick), queries, sampling]
