"""What a budget of bits buys, and what it guards against, on 1,207 rows."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from sklearn_compmodel import BudgetPath, CompositionalModelEstimator, budget_path

from .. import data as sets
from ..harness import Table

N_ROWS = 1207
NETWORKS = ["alarm", "insurance", "child", "hailfinder", "hepar2", "win95pts"]
REAL_SETS = ["nltcs", "plants", "baudio"]
TIGHT_RATIOS = (0.02, 0.04, 0.08)
FIXED_BASES = (2, 4, 8, 12, 16, 24, 32, 64, 128, 256, 512, N_ROWS)
THESIS_SETS = ["alarm", "insurance", "child", "nltcs"]
THESIS_RATIOS = (0.05, 0.1, 0.2, 0.5, 1.0, 2.0, np.inf)


def _path(data: Path, name: str, criterion: str, **grid: tuple) -> BudgetPath:
    train, test = sets.split(data, name, N_ROWS if name in NETWORKS else None)
    rows = pd.concat([train.sample(N_ROWS, random_state=0), test], ignore_index=True)
    holdout = np.split(np.arange(len(rows)), [N_ROWS])
    estimator = CompositionalModelEstimator(criterion=criterion)
    return budget_path(estimator, rows, cv=[holdout], **grid)


def _precision(data: Path, names: list[str]) -> Table:
    table = Table(
        "Automatic precision against the best fixed base",
        f"Held-out log-likelihood in nats a row, after a fit on {N_ROWS:,} rows. The "
        f"fixed base is the best of {', '.join(map(str, FIXED_BASES))}, picked with "
        "hindsight on the held-out rows.",
        ["set", "max_bits_ratio", "auto", "best fixed", "its base", "lead"],
    )
    n_led = 0
    for name in names:
        path = _path(
            data, name, "predictive", ratios=TIGHT_RATIOS, bases=("auto", *FIXED_BASES)
        )
        auto, fixed = path.test_log_likelihood[0], path.test_log_likelihood[1:]
        lead = auto - fixed.max(axis=0)
        for i, ratio in enumerate(TIGHT_RATIOS):
            best = fixed[:, i].argmax()
            table.add(
                name, str(ratio), auto[i], fixed[best, i], FIXED_BASES[best], lead[i]
            )
        n_led += bool((lead >= 0).all())
    table.at_least(
        f"Sets, of {len(names)}, where auto is level or ahead at all three ratios",
        n_led,
        6,
    )
    return table


def _draw(paths: dict[str, dict[str, BudgetPath]]) -> Figure:
    figure = Figure(figsize=(8, 6), layout="constrained")
    for number, (name, by_criterion) in enumerate(paths.items(), start=1):
        ax = figure.add_subplot(2, 2, number, title=name, xscale="log")
        for color, (criterion, path) in zip(
            ["C1", "C0"], by_criterion.items(), strict=True
        ):
            share = path.model_bits[0] / path.data_bits
            test, train = path.test_log_likelihood[0], path.train_log_likelihood[0]
            ax.plot(
                share, test, "o-", ms=4, color=color, label=f"{criterion}, held out"
            )
            ax.plot(
                share, train, ".--", lw=1, color=color, label=f"{criterion}, training"
            )
        ax.xaxis.set_major_formatter("{x:g}")
        ax.axvline(1, color="0.2", ls=":", label="the stopping rule")
    figure.supxlabel("model bits / data bits")
    figure.supylabel("log-likelihood (nats a row)")
    figure.legend(
        *ax.get_legend_handles_labels(),
        loc="outside upper center",
        ncols=3,
        frameon=False,
    )
    return figure


def _thesis(data: Path, names: list[str]) -> Table:
    table = Table(
        "The budget as a guard against overfitting",
        f"Log-likelihood in nats a row, from `budget_path` on {N_ROWS:,} rows. The "
        'first three columns use `criterion="interdependence"`, with no budget or with '
        "the default one. Without a budget, only the limit on a table's size stops it.",
        [
            "set",
            "no budget, training",
            "no budget, held out",
            "budget, held out",
            "default, held out",
        ],
    )
    paths = {}
    for name in names:
        paths[name] = {
            criterion: _path(data, name, criterion, ratios=THESIS_RATIOS)
            for criterion in ("interdependence", "predictive")
        }
        raw, default = paths[name].values()
        rule = THESIS_RATIOS.index(1.0)
        table.add(
            name,
            raw.train_log_likelihood[0, -1],
            raw.test_log_likelihood[0, -1],
            raw.test_log_likelihood[0, rule],
            default.test_log_likelihood[0, rule],
        )
    n_ordered = sum(free < capped < best for *_, free, capped, best in table.rows)
    table.at_least(
        "Sets where the budget helps and the default does better still",
        int(n_ordered),
        len(names),
    )
    table.figure = _draw(paths)
    return table


def run(data: Path, quick: bool) -> list[Table]:
    return [
        _precision(data, ["child"] if quick else NETWORKS + REAL_SETS),
        _thesis(data, ["child"] if quick else THESIS_SETS),
    ]
