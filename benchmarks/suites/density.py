"""The Twenty Datasets, against published figures and against Chow-Liu trees."""

from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import gmean

from sklearn_compmodel import CompositionalModelEstimator

from .. import data as sets
from ..harness import Table, timed
from ..peers.structures import chow_liu, smoothed_log_likelihood

QUICK_SETS = ["nltcs", "dna"]


def _fit(data: Path, name: str, structure: str) -> tuple[float, float]:
    train, test = sets.density(data, name)
    fit = timed(partial(CompositionalModelEstimator(structure=structure).fit, train))
    return fit.seconds, fit.result.score_samples(test).mean()


def _against_published(data: Path, names: list[str]) -> Table:
    table = Table(
        "The Twenty Datasets",
        "Test log-likelihood in nats a row; higher is better. Ours trains on train + "
        "valid with default settings. The published models were tuned on valid and may "
        "not have trained on it, so they may have seen fewer rows. The best published "
        "figure is mostly that of an ensemble or a neural model.",
        ["set", "seconds", "ours", "WinMine", "ID-SPN", "best published", "by"],
    )
    published = sets.published(data)
    for name in names:
        figures = published.loc[name]
        table.add(
            name,
            *_fit(data, name, "general"),
            *figures[["WinMine", "ID-SPN"]],
            figures.max(),
            figures.idxmax(),
        )
    ratios = {
        other: np.divide(table.column("ours"), table.column(other))
        for other in ("WinMine", "ID-SPN", "best published")
    }
    table.at_least("Sets where ours beats WinMine", int(sum(ratios["WinMine"] < 1)), 15)
    table.at_most(
        "Our loss over ID-SPN's, geometric mean", gmean(ratios["ID-SPN"]), 0.995
    )
    table.note(
        "Our loss over the best published one, geometric mean: "
        f"**{gmean(ratios['best published']):.3f}**."
    )
    return table


def _against_trees(data: Path, names: list[str]) -> Table:
    table = Table(
        "Decomposable covers against Chow-Liu trees",
        'Test log-likelihood with `structure="decomposable"`, and that of the tree of '
        "greatest likelihood with half a count in every cell. Both train on train + "
        "valid.",
        ["set", "seconds", "decomposable", "Chow-Liu", "lead"],
    )
    for name in names:
        seconds, ours = _fit(data, name, "decomposable")
        train, test = sets.split(data, name)
        tree = smoothed_log_likelihood(chow_liu(train), train, test)
        table.add(name, seconds, ours, tree, ours - tree)
    n_led = int(sum(lead > 0 for lead in table.column("lead")))
    table.at_least("Sets where the decomposable cover is ahead", n_led, len(names))
    return table


def run(data: Path, quick: bool) -> list[Table]:
    names = QUICK_SETS if quick else sets.published(data).index.tolist()
    return [_against_published(data, names), _against_trees(data, names)]
