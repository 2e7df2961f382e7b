"""Fit the states of a table that comes in partitions, moving only summaries.

``decide_domain(merge_summaries([summarise(part), ...]))`` is the domain that
``fit_columns`` gives for the rows in one piece.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..domain import Domain
from .column import naming
from .frames.table import InputTable
from .settings import ColumnSettings
from .states.deciding import decide
from .states.tally import Tally, merge_tallies, tally_cells, thin
from .target import decide_target, read_target
from .weights import Weights, positive_rows


class Summary(NamedTuple):
    """The tallies of some rows: one a column, then y's if there is a ``target``."""

    names: tuple[str, ...]
    categorical: list[bool]
    tallies: list[Tally]
    target: tuple[str | None, str] | None


def summarise(
    table: InputTable, y: Any, weights: Weights, settings: ColumnSettings
) -> Summary:
    """Summarise one partition, which may be empty."""
    rows, weights = positive_rows(weights)
    categorical = settings.categorical_mask(table.names)
    tallies = []
    for j, name in enumerate(table.names):
        with naming(name):
            tally = tally_cells(table.cells(j).take(rows), weights)
        tallies.append(tally if categorical[j] else thin(tally))
    if y is None:
        return Summary(table.names, categorical, tallies, None)
    target, cells, dtype = read_target(y, table.n_rows)
    tallies.append(tally_cells(cells.take(rows), weights))
    return Summary(table.names, categorical, tallies, (target, dtype))


def merge_summaries(summaries: Sequence[Summary]) -> Summary:
    """Merge summaries, all at once or in a tree."""
    # An empty partition may have other dtypes.
    first = next((s for s in summaries if len(s.tallies[-1].values)), summaries[0])
    tallies = [
        merge_tallies(parts)
        for parts in zip(*(summary.tallies for summary in summaries), strict=True)
    ]
    for j, categorical in enumerate(first.categorical):
        if not categorical:
            tallies[j] = thin(tallies[j])
    return first._replace(tallies=tallies)


def decide_domain(summary: Summary, settings: ColumnSettings) -> Domain:
    """Choose the states of every column, and of y if there is one."""
    columns, settings = [], settings.named(summary.names)
    alone = len(summary.names) == 1
    for j, name in enumerate(summary.names):
        tally, categorical = summary.tallies[j], summary.categorical[j]
        with naming(name):
            columns.append(decide(name, tally, settings, categorical, alone))
    if summary.target:
        columns.append(
            decide_target(*summary.target, summary.tallies[-1], summary.names)
        )
    return Domain(tuple(columns))
