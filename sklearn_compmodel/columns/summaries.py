"""Fit the states of a table from summaries of its partitions.

``summarise`` each partition, ``merge_summaries``, ``decide_domain``, ``encode_rows``.
A table in memory is one partition, and ``fit_columns`` takes it through those steps.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..domain import Domain
from .column import Column, naming
from .diagnostics import (
    usual_shares,
    warn_if_misread,
    warn_of_title,
    warn_of_totals,
    warn_unless_counts,
)
from .encoding import check_size, encode, with_target
from .frames.labels import object_array
from .frames.layout import Layout
from .frames.table import InputTable
from .settings import ColumnSettings
from .spellings import merge_spellings
from .states.cutting import FEW_VALUES
from .states.deciding import decide, keeps_values
from .states.tally import Tally, merge_tallies, tally_cells, thin
from .target import (
    decide_numeric_target,
    decide_target,
    encode_target,
    read_target,
    target_name,
    with_classes,
)
from .weights import Weights, positive_rows

# Up to here, a pass over the bytes for each value beats counting column by column.
_FEW_PASSES = 12


class Summary(NamedTuple):
    """All that the choice of states needs to know of some rows.

    Attributes
    ----------
    names, layout
        Those of X.
    tallies : list of Tally
        One for each column, then y's if there is a ``target``.
    target : tuple or None
        The name of y, if it has one, and its NumPy dtype.
    n_rows, weight, unit : int
        The rows that have weight, the sum of that weight, and the weight of one row.
    n_light : int
        The rows that count at most twice, as all do if weights are relative.
    """

    names: tuple[str, ...]
    layout: Layout
    tallies: list[Tally]
    target: tuple[str | None, str] | None
    n_rows: int
    weight: int
    unit: int
    n_light: int


class Fitted(NamedTuple):
    """A table as codes, with the target last and without its zero-weight rows."""

    domain: Domain
    codes: np.ndarray
    weights: Weights
    layout: Layout


def fit_columns(
    table: InputTable,
    y: Any,
    weights: Weights,
    settings: ColumnSettings,
    classes: Any = None,
    *,
    numeric_target: bool = False,
) -> Fitted:
    """Choose the states of every column, and of y unless it is None, and code them.

    ``classes`` are labels that the target gets as states even if y lacks them.

    Examples
    --------
    >>> from sklearn_compmodel.columns import read_table
    >>> table = read_table([["f", 2], ["m", None], ["f", 1]])
    >>> fitted = fit_columns(table, None, Weights(), ColumnSettings())
    >>> [column.states for column in fitted.domain]
    [('f', 'm'), (1, 2, <missing>)]
    >>> fitted.codes.tolist()
    [[0, 1], [1, 2], [0, 0]]
    """
    check_size(table.n_rows, table.n_columns)
    table = table.remembering()
    y = None if y is None else read_target(y, table.n_rows)
    summary = summarise(table, y, weights, settings)
    if y is not None:
        summary.tallies[-1] = with_classes(summary.tallies[-1], classes)
    domain = decide_domain(summary, settings, numeric_target=numeric_target)
    return Fitted(domain, *encode_rows(table, y, weights, domain), summary.layout)


def summarise(
    table: InputTable, y: Any, weights: Weights, settings: ColumnSettings
) -> Summary:
    """Summarise one partition, which may be empty."""
    rows, weights = positive_rows(weights)
    categorical = settings.categorical_mask(table.names)
    found = dict(_tally_small_integers(table, rows, weights))
    for j, name in enumerate(table.names):
        if j not in found:
            with naming(name):
                tally = tally_cells(table.cells(j).take(rows), weights)
            found[j] = tally if categorical[j] else thin(tally)
    tallies, target = [found[j] for j in range(table.n_columns)], None
    if y is not None:
        name_of_y, cells, dtype = read_target(y, table.n_rows)
        tallies.append(tally_cells(cells.take(rows), weights))
        target = name_of_y, dtype
    n_rows = weight = n_light = table.n_rows
    if weights.values is not None:
        n_rows, weight = len(weights.values), int(weights.values.sum())
        n_light = int((weights.values <= 2).sum()) if weights.unit == 1 else n_rows
    counts = n_rows, weight, weights.unit, n_light
    return Summary(table.names, table.layout(), tallies, target, *counts)


def merge_summaries(summaries: Sequence[Summary], settings: ColumnSettings) -> Summary:
    """Merge summaries, all at once or in a tree."""
    # An empty partition may have other dtypes.
    first = next((summary for summary in summaries if summary.n_rows), summaries[0])
    tallies = [
        merge_tallies(parts)
        for parts in zip(*(summary.tallies for summary in summaries), strict=True)
    ]
    for j, categorical in enumerate(settings.categorical_mask(first.names)):
        tallies[j] = tallies[j] if categorical else thin(tallies[j])
    return first._replace(
        tallies=tallies,
        n_rows=sum(summary.n_rows for summary in summaries),
        weight=sum(summary.weight for summary in summaries),
        n_light=sum(summary.n_light for summary in summaries),
    )


def decide_domain(
    summary: Summary, settings: ColumnSettings, *, numeric_target: bool = False
) -> Domain:
    """Choose the states of every column, and of y if there is one.

    A ``numeric_target`` gets the states of a column. Any other y holds classes.
    """
    names, total = summary.names, summary.weight / summary.unit
    binned = names
    if summary.target and numeric_target:
        binned += (target_name(summary.target[0], summary.tallies[-1], names),)
    settings = settings.named(binned)
    categorical = settings.categorical_mask(names)
    warn_of_title(names)
    warn_of_totals(binned, summary.tallies)
    warn_unless_counts(summary.tallies, summary.n_rows, summary.n_light)
    # Wide tables repeat a few short scales, whose states depend on the values alone.
    scales: dict[Any, Column] = {}
    columns, edged = [], settings.bins or ()
    for j, name in enumerate(names):
        tally = summary.tallies[j]
        key = _short_scale(tally, categorical[j]) if name not in edged else None
        if key in scales:
            columns.append(scales[key].renamed(name))
            continue
        with naming(name):
            tally = merge_spellings(tally, categorical[j])
            column = decide(name, tally, settings, categorical[j], len(names) == 1)
        warn_if_misread(column, tally, categorical[j])
        columns.append(replace(column, usual=usual_shares(column, tally, total)))
        if key and _is_plain(column, summary.tallies[j], total, settings):
            scales[key] = columns[-1]
    if summary.target and numeric_target:
        tally = summary.tallies[-1]
        columns.append(decide_numeric_target(binned[-1], tally, settings))
    elif summary.target:
        columns.append(decide_target(*summary.target, summary.tallies[-1], names))
    return Domain(tuple(columns))


def _short_scale(tally: Tally, categorical: bool) -> tuple[Any, ...] | None:
    """Return a key for a few whole numbers, flags or recurring texts without gaps."""
    if len(tally.values) > FEW_VALUES or tally.has_gaps:
        return None
    values, kind = tally.values.tolist(), tally.values.dtype.kind
    if kind != "i":
        types = set(map(type, values))
        if types != {bool} and (types != {str} or 1 in tally.rows.tolist()):
            return None
    return kind, categorical, tally.declared, tally.ordered, *values


def _is_plain(
    column: Column, tally: Tally, total: float, settings: ColumnSettings
) -> bool:
    """Tell whether each value became a state, as it would with any other counts."""
    return (
        len(column.labels) == len(tally.values)
        and keeps_values(len(tally.values), total, settings)
        and not column.spellings.rivals(tally.values)
    )


def encode_rows(
    table: InputTable, y: Any, weights: Weights, domain: Domain
) -> tuple[np.ndarray, Weights]:
    """Return the codes of the rows that have weight, with y's last, and the weights."""
    rows, weights = positive_rows(weights)
    codes = encode(table, domain, rows)
    if y is not None:
        codes = with_target(codes, encode_target(y, domain, rows))
    return codes, weights


def _tally_small_integers(
    table: InputTable, rows: np.ndarray | slice, weights: Weights
) -> Iterator[tuple[int, Tally]]:
    """Yield the tallies of an array's columns of small integers, counted together."""
    for start, small, is_small in table.small_integers():
        small = small[rows]
        n_values = int(small.max(axis=0, initial=0)[is_small].max()) + 1
        counts = _count_values(small, n_values, None)
        totals = counts
        if weights.values is not None:
            totals = _count_values(small, n_values, weights.values) / weights.unit
        counts = totals if weights.unit == 1 else counts
        are_flags = table.dtype(start).name.lower() in ("bool", "boolean")
        values = object_array((False, True)) if are_flags else np.arange(n_values)
        # One flat array of the values that occur, of which each column has a slice.
        is_used = (counts > 0) & is_small[:, None]
        flat = values[is_used.nonzero()[1]], totals[is_used], counts[is_used]
        ends = np.cumsum(is_used.sum(axis=1)).tolist()
        for j, (first, end) in enumerate(pairwise([0, *ends])):
            if end > first:
                own = slice(first, end)
                yield start + j, Tally(flat[0][own], flat[1][own], flat[2][own])


def _count_values(
    small: np.ndarray, n_values: int, weights: np.ndarray | None
) -> np.ndarray:
    """Return the weight of each value in each column."""
    if weights is not None or n_values > _FEW_PASSES:
        return np.array(
            [np.bincount(c, weights, n_values)[:n_values] for c in small.T], float
        )
    counts = np.empty((small.shape[1], n_values))
    for value in range(n_values):
        bits = np.packbits(value == small.T, axis=1)
        counts[:, value] = np.bitwise_count(bits).sum(axis=1)
    return counts
