"""Tell users when a column may not have been read as they meant it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from itertools import filterfalse, islice

import numpy as np

from ..domain import GAP, UNSEEN, abridged
from ..exceptions import warn
from .column import MANY_UNSEEN, Column
from .frames.labels import in_ascii
from .states.cutting import FEW_VALUES
from .states.scales import ON_A_SCALE
from .states.tally import Tally

# So many values, or rows, tell the shares that matter here well enough.
_SAMPLE = 1000
# No number or date is longer, and the patterns below need not read essays.
_LONGEST = 40
# Far commoner: in a tenth more of the rows, and at five times the odds. Chance gives
# neither, once `MANY_UNSEEN` rows are behind it.
_MORE_ROWS, _MORE_ODDS = 0.1, 5

_UNIT = re.compile(r"(?<=\d) ?[A-Za-zµ°]\D{0,8}$")
_MONTH = r"(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_FORMATTED = re.compile(
    rf"[-+\u2212($€£¥\s]*(\d|{_MONTH})([-\d.,'\u2019/:\s]|{_MONTH})*([%$€£¥)]|[AP]M)?\s*"
)
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])([0-2]\d|3[01])(T?\d{4,6})?")
_ADVICE = (
    "Convert it (read_csv takes decimal=, thousands= and parse_dates=), or list it in "
    "categorical_features."
)


def warn_if_misread(column: Column, tally: Tally, categorical: bool) -> None:
    """Warn of states that differ in case, and of numbers or dates kept off a scale."""
    if tally.values.dtype == object and (
        rivals := column.spellings.rivals(tally.values)
    ):
        warn(
            f"Column {column.name!r} holds values that differ only in case: "
            f"{abridged(rivals)}. Common ones are categories of their own, so if they "
            "are one answer, put the column in one case."
        )
    if categorical or tally.declared:
        return
    is_pooled = column.other_state is not None
    if is_pooled and not column.bins and (date := _compact_date(tally.values)):
        warn(
            f"Column {column.name!r} is taken for codes, so its rare values are "
            f"pooled, but it looks like dates, such as {date}. {_ADVICE}"
        )
    elif tally.values.dtype == object and (text := _formatted(column, tally.values)):
        fate = "rare values are pooled" if is_pooled else "texts have no order"
        part = " in part" if column.bins else ""
        warn(
            f"Column {column.name!r} is text{part}, so its {fate}, but it looks like "
            f"numbers or dates, such as {text!r}. {_ADVICE}"
        )


def _compact_date(values: np.ndarray) -> str | None:
    texts = [
        str(value).strip().removesuffix(".0") for value in values[:_SAMPLE].tolist()
    ]
    dates = list(filter(_COMPACT_DATE.fullmatch, texts))
    # Of other codes of eight digits, under one in a thousand would pass.
    return min(dates) if 2 * len(dates) > len(texts) else None


def _formatted(column: Column, values: np.ndarray) -> str | None:
    """Return a value that a scale has lost to its format, if there is one."""
    is_pooled = column.other_state is not None
    if not (column.bins or is_pooled or len(values) > FEW_VALUES):
        return None
    texts = (in_ascii(value[:_LONGEST]) for value in values if type(value) is str)
    words = list(islice(filterfalse(ON_A_SCALE.fullmatch, texts), _SAMPLE))
    # The letters that end a code vary, and those of a unit do not.
    units = Counter(unit for word in words for unit in _UNIT.findall(word))
    unit = max(units, key=units.__getitem__, default="")
    unread = [word for word in words if _FORMATTED.fullmatch(word.removesuffix(unit))]
    if not column.bins:
        has_plain = len(words) < min(len(values), _SAMPLE)
        # Categories that all share one format, and all are kept, lose little.
        if 2 * len(unread) <= len(words) or not (is_pooled or has_plain):
            return None
    return min(filter(re.compile(r"\d").search, unread), default=None)


def why_blank(features: Sequence[Column], n_rows: int) -> str | None:
    """If no column tells one row from another, say why."""
    if any(len(c.states) > 1 and c.other_state != 0 for c in features):
        return None
    cause = "every column is constant"
    if n_rows == 1:
        cause = "it has only one row"
    elif any(column.other_state == 0 for column in features):
        cause = "every column is constant or has only rare values, which are pooled"
        if marks := [mark for mark in ";\t|" if mark in features[0].name]:
            cause += f". If the file was not split, pass sep={marks[0]!r} to read_csv"
    return f"There is nothing to learn from X: {cause}."


def usual_shares(column: Column, tally: Tally, total: float) -> tuple[float, float]:
    """Return the shares of blanks, and of unseen or pooled values, due in new rows."""
    weights = tally.weights
    blank = max(0.0, 1 - float(weights.sum()) / total)
    if column.other_state is not None:
        rare = weights.sum() - np.sort(weights)[::-1][: len(column.labels)].sum()
    elif column.bins or tally.values.dtype != object:
        rare = 0.0
    else:
        # New values are as common as those that were met once (Good and Turing).
        rare = weights[tally.rows == 1].sum()
    return round(blank, 3), round(float(rare) / total, 3)


def warn_of_strange_rows(
    codes: np.ndarray, columns: Sequence[Column], expects_gaps: bool = False
) -> None:
    """Warn of columns whose blanks or unseen values are far commoner than at fit."""
    if len(codes) < MANY_UNSEEN:
        return
    # An odd step, so that rows which alternate are all met.
    codes, columns = codes[:: len(codes) // _SAMPLE | 1], columns[: codes.shape[1]]
    watched = np.array([column.watched for column in columns]).T
    blank, pool = watched[:2].astype(codes.dtype)
    counts = (
        ((codes == GAP) | (codes == blank)).sum(axis=0, dtype=np.int16)
        * (not expects_gaps),
        ((codes == UNSEEN) | (codes == pool)).sum(axis=0, dtype=np.int16),
    )
    kinds = ("Blanks", "Values that were unseen or rare")
    for kind, count, then in zip(kinds, counts, watched[2:], strict=True):
        now = count / len(codes)
        is_far = (now > then + _MORE_ROWS) & (
            now * (1 - then) > _MORE_ODDS * then * (1 - now)
        )
        if found := np.flatnonzero(is_far & (count >= MANY_UNSEEN)).tolist():
            shown = [
                f"{columns[j].name!r} ({now[j]:.0%} of rows, against {then[j]:.0%})"
                for j in found[:5]
            ]
            more = f" and {len(found) - 5} more" * (len(found) > 5)
            warn(
                f"{kind} are far commoner than at fit in column {', '.join(shown)}"
                f"{more}. Is the column coded as it was?"
            )
