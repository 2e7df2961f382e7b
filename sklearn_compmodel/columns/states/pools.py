"""Which categories are states of their own, and what is written for the rest."""

from __future__ import annotations

import datetime as dt
from collections.abc import Sequence
from typing import Any
from uuid import UUID

import numpy as np

from ..frames.labels import OTHER, is_number, labels_of, object_array, sort_labels
from ..settings import MAX_STATES, ColumnSettings
from .cutting import FEW_VALUES, WELL_FILLED
from .tally import Tally

# A column with so many distinct values for each row names rows, not categories.
_IDENTIFIER_SHARE = 0.8
# Among a column's texts, so many that occur once are no list of answers.
_WRITE_IN_SHARE = 0.25
# A text of so many words that occurs once may tell who wrote it.
_SENTENCE_WORDS = 4


def fits(tally: Tally, settings: ColumnSettings) -> bool:
    """Tell whether each value can be a state: not too many, and no identifier."""
    if len(tally.values) > settings.free_categories:
        return len(tally.values) <= _n_admitted(tally.rows, settings)
    n_used = np.count_nonzero(tally.rows)
    return bool(n_used <= FEW_VALUES or n_used < _IDENTIFIER_SHARE * tally.rows.sum())


def _n_admitted(rows: np.ndarray, settings: ColumnSettings) -> int:
    """Return how many of some values may become states, beside a pool."""
    room = settings.free_categories - 1
    if settings.max_categories != "auto":
        return room
    return min(max(room, int(np.count_nonzero(rows >= WELL_FILLED))), MAX_STATES - 1)


def _is_write_in(tally: Tally, n_rows: float, is_listed: bool) -> np.ndarray:
    """Tell which values are free text that one person wrote.

    They are the texts of one row, if one is a sentence or, unless the user listed the
    categories, if they are many. A table of a few rows has nothing else to keep.
    """
    is_own = np.zeros(len(tally.values), bool)
    if tally.values.dtype != object or tally.ordered or n_rows <= FEW_VALUES:
        return is_own
    once = np.flatnonzero(tally.rows == 1)
    is_own[once] = [type(value) is str for value in tally.values[once]]
    texts = tally.values[is_own]
    # One rare text beside others is a rare answer, such as the one "yes".
    enough = min(max(_WRITE_IN_SHARE * len(is_own), 2), len(is_own))
    are_many = not is_listed and len(texts) >= enough
    if are_many or any(len(text.split()) >= _SENTENCE_WORDS for text in texts):
        return is_own
    return np.zeros_like(is_own)


def categories(
    tally: Tally, settings: ColumnSettings, n_rows: float, is_listed: bool
) -> tuple[tuple[Any, ...], Any]:
    """Return the states for single values, and the stand-in if some are pooled."""
    if fits(tally, settings):
        kept = ~_is_write_in(tally, n_rows, is_listed)
    else:
        # A table can say something about five rows, or about fewer if it is short.
        common = np.flatnonzero(tally.rows >= np.clip(tally.rows.sum() / 20, 2, 5))
        position = dict(zip(labels_of(tally.values[common]), common, strict=True))
        labels = list(position) if tally.declared else sort_labels(position)
        ranked = sorted(
            (position[label] for label in labels), key=lambda at: -tally.rows[at]
        )
        kept = np.zeros(len(tally.values), bool)
        kept[ranked[: _n_admitted(tally.rows, settings)]] = True
    if tally.values.dtype == object:
        # Rows that a model drew hold this text in the place of its pool.
        texts = (value if type(value) is str else None for value in tally.values)
        kept &= object_array(texts) != str(OTHER)
    labels = labels_of(tally.values[kept])
    states = tuple(labels if tally.declared else sort_labels(labels))
    return (
        (states, None) if kept.all() else ((*states, OTHER), stand_in_for(tally.values))
    )


def stand_in_for(values: np.ndarray) -> Any:
    """Return a value of a column's type that is none of its values, for its pool.

    It is round, such as a New Year's Day, so it does not give away the greatest.
    """
    labels = labels_of(values if values.dtype == object else values.max(keepdims=True))
    if all(map(is_number, labels)):
        return _round_above(max(labels))
    kinds = set(map(type, labels))
    if kinds == {dt.timedelta}:
        return dt.timedelta(_round_above(max(labels).days))
    if kinds in ({dt.date}, {dt.datetime}) and max(labels).year < dt.MAXYEAR:
        return type(labels[0])(max(labels).year + 1, 1, 1)
    return UUID(int=0) if kinds == {UUID} else str(OTHER)


def _round_above(number: Any) -> int:
    top = int(max(number, 0))
    unit = 10 ** max(len(str(top)) - 2, 0)
    return (top // unit + 1) * unit


def fresh_values(stand_in: Any, labels: Sequence[Any], n: int) -> np.ndarray | None:
    """Return distinct values for the rows of a pool, or None to write its stand-in.

    Text says "<other>", with a number only in an identifier, which has no ``labels``.
    """
    if is_number(stand_in):
        # Version 1 kept a real code, which others may follow.
        first = int(max([stand_in - 1, *filter(is_number, labels)])) + 1
        return object_array(range(first, first + n))
    if type(stand_in) is UUID:
        return object_array(UUID(int=number) for number in range(n))
    if type(stand_in) is str and not labels:
        return object_array(f"<other {number + 1}>" for number in range(n))
    return None
