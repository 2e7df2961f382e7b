"""Tell users when a column may not have been read as they meant it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from itertools import filterfalse, islice
from math import prod

import numpy as np

from ..domain import GAP, UNSEEN, abridged
from ..exceptions import warn
from .column import MANY_UNSEEN, Column
from .frames.labels import in_ascii
from .states.cutting import FEW_VALUES
from .states.deciding import words_in
from .states.scales import ON_A_SCALE
from .states.tally import Tally

# So many values, or rows, tell the shares that matter here well enough.
_SAMPLE = 1000
# No number or date is longer, and the patterns below need not read essays.
_LONGEST = 40
# Far commoner: in a tenth more of the rows, and at five times the odds. Chance gives
# neither, once `MANY_UNSEEN` rows are behind it.
_MORE_ROWS, _MORE_ODDS = 0.1, 5

# With fewer rows, or possible records for each, a tally may lack small counts.
_MANY_ROWS, _SPARSE = 50, 10
# Rounding and a thinned tally leave a sum this far off. Under one in a thousand of even
# the most skewed columns has a value so near the sum of the others by chance.
_NEAR_THE_SUM = 0.002

_ID_WORD = re.compile(
    r"id.*|.*(id|key|code|index|no|nr|num|number)|serial|seqn?|case|obs|row.*|unnamed"
)
# What pandas, polars and pyarrow call a column without a header.
_NO_HEADER = re.compile(r"Unnamed: \d+|_duplicated_\d+|")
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
            f"{abridged(rivals)}. They are kept apart, as codes or declared levels. If "
            "they are one answer, put the column in one case."
        )
    if categorical or tally.declared:
        return
    is_pooled = column.other_state is not None
    if is_pooled and not column.bins and (date := _compact_date(tally.values)):
        warn(
            f"Column {column.name!r} is taken for codes, so its rare values are "
            f"pooled, but it looks like dates, such as {date}. {_ADVICE}"
        )
    elif column.other_state == 0 and tally.values.dtype != object:
        if not any(map(_ID_WORD.fullmatch, words_in(column.name))):
            warn(
                f"Column {column.name!r} counts up like serial numbers, so it is "
                "ignored. If it measures something, such as time, name it 'time' or "
                "give it edges in bins. If not, drop it."
            )
    elif tally.values.dtype == object and (text := _formatted(column, tally.values)):
        fate = "rare values are pooled" if is_pooled else "texts have no order"
        part = " in part" if column.bins else ""
        warn(
            f"Column {column.name!r} is text{part}, so its {fate}, but it looks like "
            f"numbers or dates, such as {text!r}. {_ADVICE}"
        )


def warn_of_title(names: Sequence[str]) -> None:
    """Warn of a spreadsheet's title that was read as the header."""
    if len(names) > 1 and all(map(_NO_HEADER.fullmatch, names[1:])):
        warn(
            f"Only the first column has a name, {names[0]!r}. If that is a title above "
            "the header, skip its lines, as with skiprows= in read_csv."
        )


def warn_of_totals(names: Sequence[str], tallies: Sequence[Tally]) -> None:
    """Warn of a spreadsheet's row of totals."""
    pairs = zip(names, tallies, strict=False)
    if summed := [name for name, tally in pairs if _holds_its_sum(tally)]:
        warn(
            f"One value is the sum of all the others in {abridged(summed)}. If that is "
            "a row of totals, drop it."
        )


def _holds_its_sum(tally: Tally) -> bool:
    values, rows = tally.values, tally.rows
    if len(values) < 3 or values.dtype.kind not in "iuf":
        return False
    # A few small counts add up to another by chance.
    if rows[top := values.argmax()] > 1 or min(values[top], rows.sum()) < MANY_UNSEEN:
        return False
    with np.errstate(over="ignore"):
        return bool(abs(values / values[top] @ rows - 2) < _NEAR_THE_SUM)


def warn_unless_counts(tallies: Sequence[Tally], n_rows: int, n_light: int) -> None:
    """Warn of whole weights that may say how many people a respondent stands for.

    Of the rows, ``n_light`` weigh 1 or 2. A frequency table has many such, unless it
    lists about every possible record, and each of them once.
    """
    if n_rows < _MANY_ROWS or 100 * n_light >= n_rows:
        return
    n_possible = prod(len(tally.values) + tally.has_gaps for tally in tallies)
    if not n_rows <= n_possible <= _SPARSE * n_rows:
        warn(
            "sample_weight holds whole numbers, which count as repeats of a row, but "
            "the rows do not look like a frequency table. If they are survey weights, "
            "divide them by their mean, or the model will overfit and keep rare values."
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
