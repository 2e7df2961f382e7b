"""What a column became: its states, and the state of any value."""

from __future__ import annotations

import re
from bisect import bisect
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import pairwise, repeat
from typing import Any

import numpy as np

from ..domain import GAP, UNSEEN, Variable
from ..exceptions import warn
from .frames.cells import Cells, look_up, read_objects
from .frames.labels import (
    EXACT_FLOATS,
    MISSING,
    OTHER,
    Special,
    is_number,
    labels_of,
    meaning,
    number_array,
    object_array,
    plain_label,
)
from .spellings import Spellings
from .states.bins import TIME_KINDS, Bins, measure, measure_labels, measure_values
from .states.spread import TAIL_POWER, Pieces

MANY_UNSEEN = 20
"""So many rows without one known value are no chance."""

_DIGIT = re.compile(r"\d")
# These answer a question, so even alone they are no stray word for a gap.
_YES_OR_NO = re.compile(r"\s*(y|yes|n|no)\s*", re.IGNORECASE)


@dataclass(frozen=True, repr=False)
class Column(Variable):
    """A variable that stands for a column of a table.

    Its states are its bins, then its single values, then ``OTHER`` if rare values are
    pooled, then ``MISSING`` if a gap is an answer.

    Parameters
    ----------
    name : str
        The column's name.
    states : tuple
        The states' labels.
    ordered : bool, default=False
        Whether the bins, or else the single values, lie along a scale.
    bins : Bins, optional
        The ranges of the first states.
    stand_in : hashable, optional
        The value that is written for ``OTHER`` in samples and filled gaps.
    dtype : str, optional
        For a target, the NumPy dtype of its classes.
    usual : tuple of float, optional
        The shares of blanks, and of unseen or pooled values, that new rows should have.

    Examples
    --------
    >>> column = Column("children", (0, 1, 2, MISSING), ordered=True)
    >>> column.state_of("2"), column.state_of(None)
    (2, 3)
    >>> column.describe()
    '3 ordered values (0, 1, 2); gaps are a state'
    """

    ordered: bool = False
    bins: Bins | None = None
    stand_in: Hashable = None
    dtype: str | None = None
    usual: tuple[float, float] | None = field(default=None, compare=False)

    def renamed(self, name: str) -> Column:
        """Return the column under another name, with all that it has worked out."""
        twin = object.__new__(Column)
        vars(twin).update(vars(self), name=name)
        return twin

    @property
    def missing_state(self) -> int | None:
        """The position of ``MISSING``, if it is a state."""
        return len(self.states) - 1 if self.states[-1] is MISSING else None

    @cached_property
    def other_state(self) -> int | None:
        """The position of ``OTHER``, if it is a state."""
        return self._positions.get(OTHER)

    @property
    def n_bins(self) -> int:
        """The number of bins."""
        return len(self.bins) if self.bins else 0

    @property
    def n_ordered(self) -> int:
        """The number of leading states that lie along a scale."""
        return self.n_bins or self.ordered * len(self.labels)

    @property
    def points(self) -> tuple[float, ...] | None:
        """The mean of each bin, or else the ordered values if they are numbers."""
        if self.bins:
            return self.bins.means
        return (
            self.labels if self.ordered and all(map(is_number, self.labels)) else None
        )

    @cached_property
    def scale(self) -> Bins | None:
        """The ordered states as ranges of numbers or times, if they are such."""
        if self.bins or not self.points:
            return self.bins
        points = tuple(measure(number_array(list(self.labels))).tolist())
        if any(below >= above for below, above in pairwise(points)):
            return None
        is_whole = all(point % 1 == 0 for point in points)
        pieces = Pieces(points, points, points, (1,) * len(points))
        return Bins.of("integer" if is_whole else "real", pieces)

    @cached_property
    def means(self) -> np.ndarray:
        """The mean of each state, with time in microseconds; NaN if it is no number."""
        if self.points is None:
            return super().means
        means = np.full(len(self.states), np.nan)
        means[: len(self.points or ())] = self.points or ()
        return means

    def mean(self, weights: np.ndarray, within: Any = slice(None)) -> Any:
        """Return the mean for weights of the states, `within` a range or a set."""
        if not self.bins:
            return super().mean(weights)
        means = np.array(self.bins.means, float)
        if isinstance(within, slice):
            below, up_to = self.shares_below(within.start, within.stop)
            cut = np.flatnonzero((below < up_to) & (up_to - below < 1))
            # A bin that the range cuts has the mean of evenly spaced quantiles.
            shares = np.linspace(below[cut], up_to[cut], 513)[1::2]
            means[cut] = self.quantiles(cut, shares).mean(axis=0)
        else:
            labels = list(map(plain_label, within))
            points = np.unique(measure_labels(self.bins.scale, labels)[1])
            logs = self.bins.spread.log_probabilities(points)
            for home in np.unique(homes := self.bins.locate(points)):
                own = homes == home
                chances = np.exp(logs[own]) + np.finfo(float).tiny
                means[home] = chances / chances.sum() @ points[own]
        point = weights[: self.n_bins] / weights[: self.n_bins].sum() @ means
        return self.bins.values(np.array([point])).tolist()[0]

    def quantiles(self, states: Any, shares: Any) -> np.ndarray:
        """Return the value below which each share of an ordered state's mass lies."""
        states, shares = np.broadcast_arrays(states, shares)
        points = self._numbers().spread.quantiles(states.ravel(), shares.ravel())
        return points.reshape(states.shape)

    def share_within(self, low: Any, high: Any) -> np.ndarray:
        """Return the share of each state with low <= value <= high. None is open."""
        if self.scale is None:
            return super().share_within(low, high)
        below, up_to = self.shares_below(low, high)
        return np.pad((up_to - below).clip(0), (0, len(self.states) - len(below)))

    def shares_of(self, values: slice | Iterable[Hashable]) -> np.ndarray:
        """Return each state's share in a range, or at some values within their bins."""
        shares = super().shares_of(values)
        if self.bins and not isinstance(values, slice):
            labels = list(map(plain_label, values))
            rows, points = measure_labels(self.bins.scale, labels)
            points = np.unique(points)
            chances = np.exp(self.bins.spread.log_probabilities(points))
            chances += np.finfo(float).tiny
            shares = np.bincount(self.bins.locate(points), chances, len(shares)).clip(
                max=1.0
            )
            shares[
                [self.state_of(each) for each in np.delete(object_array(labels), rows)]
            ] = 1
        return shares

    def shares_below(self, low: Any, high: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the share of each ordered state below ``low``, and up to ``high``."""
        scale = self._numbers()
        shares = [np.zeros(len(scale)), np.ones(len(scale))]
        for side, bound in enumerate((low, high)):
            if bound is not None:
                rows, points = measure_labels(scale.scale, [plain_label(bound)])
                if not len(rows):
                    raise ValueError(
                        f"{bound!r} cannot bound a range of {self.name!r}, which holds "
                        f"{scale.scale} values."
                    )
                shares[side] = scale.spread.shares_below(points, inclusive=bool(side))
        return shares[0], shares[1]

    def _numbers(self) -> Bins:
        if self.scale is None:
            raise ValueError(f"{self.name!r} holds no numbers or times on a scale.")
        return self.scale

    def log_within(self, cells: Cells, novelty: float) -> np.ndarray:
        """Return the log-probability of each cell's value, given its state.

        On a short scale, a new number costs ``novelty`` nats, and more with distance.
        """
        values, ids = cells[:2] if self.bins else cells.factorised()
        logs = np.zeros(len(values))
        if self.bins:
            rows, points = measure_values(self.bins.scale, values)
            logs[rows] = self.bins.spread.log_probabilities(points)
        elif len(new := np.flatnonzero(self.encode_distinct(values) == UNSEEN)):
            scale = self._numbers()
            rows, points = measure_values(scale.scale, values[new])
            ticks = scale.grid.ticks(np.array(scale.means))
            steps = np.abs(scale.grid.ticks(points) - ticks[scale.locate(points)])
            far = np.log1p(steps / max(np.ptp(ticks) / len(ticks), 1))
            logs[new[rows]] = -novelty - (TAIL_POWER + 1) * far
        return logs if ids is None else look_up(logs, ids, 0)

    @cached_property
    def has_nearest(self) -> bool:
        """Whether a new number is read as the nearest state.

        Two whole numbers are a flag, and a third is no more like either.
        """
        is_flag = self.n_ordered < 3 and set(map(type, self.labels)) == {int}
        return bool(self.bins or (not is_flag and self.scale))

    @property
    def n_guessable(self) -> int:
        """The number of leading states that may fill a gap.

        A word among numbers never does, and the pool only if there is nothing else.
        """
        return self.n_bins or len(self.labels) or int(self.other_state is not None)

    @cached_property
    def labels(self) -> tuple[Any, ...]:
        """The states that stand for a single value each."""
        n_special = sum(type(state) is Special for state in self.states[-2:])
        return self.states[self.n_bins : len(self.states) - n_special]

    @cached_property
    def integer_run(self) -> tuple[int, int]:
        """The first label and the count, if labels run like 3, 4, 5; else zeros."""
        first = self.states[0]
        if self.bins or not isinstance(first, int) or not 0 <= first < 128:
            return 0, 0
        is_run = self.labels == tuple(range(first, first + len(self.labels)))
        return (first, len(self.labels)) if is_run else (0, 0)

    @cached_property
    def spellings(self) -> Spellings:
        """The states that are texts, to be found under other spellings."""
        states = enumerate(self.labels, self.n_bins)
        return Spellings((text, state) for state, text in states if type(text) is str)

    @cached_property
    def watched(self) -> tuple[float, ...]:
        """The code of a blank, the code of a rare value, and their usual shares."""
        blank, pool = self.missing_state, self.other_state
        # Without `usual`, all that is known is that no value was unseen at fit.
        usual = self.usual or (1.0, float(pool is not None))
        return GAP if blank is None else blank, UNSEEN if pool is None else pool, *usual

    def describe(self) -> str:
        """Say in one line what the column became."""
        parts = []
        if self.bins:
            noun = self.bins.scale if self.bins.scale in TIME_KINDS else "number"
            shown = _abridge([str(state) for state in self.states[: self.n_bins]])
            parts.append(f"{noun}s in {_count(self.n_bins, 'bin')} {shown}")
        if self.labels:
            noun = "ordered value" if self.ordered and not self.bins else "value"
            shown = _abridge([_clip(repr(label)) for label in self.labels])
            parts.append(f"{_count(len(self.labels), noun)} {shown}")
        if self.other_state == 0:
            parts.append("all values are rare and pooled, as for an identifier")
        elif self.other_state is not None:
            parts.append("rare values are pooled")
        if self.missing_state is not None:
            parts.append("gaps are a state" if parts else "only gaps")
        return "; ".join(parts)

    def __getstate__(self) -> dict[str, Any]:
        # All else is a cache, with keys that not every serialiser can write.
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def __repr__(self) -> str:
        return f"<Column {self.name!r}: {self.describe()}>"

    def state_of(self, value: Hashable) -> int:
        """Return the state of a label, of a number or date in a bin, or of a gap."""
        with suppress(KeyError, TypeError):
            return self._positions[value]
        # `left` is of a pandas interval.
        if isinstance(value, tuple) or hasattr(value, "left"):
            raise self._no_state(
                value,
                " For a range give slice(low, high), which includes both ends; "
                "for several values, a list.",
            )
        with naming(self.name):
            for special in Special:
                if str(value) == str(special) and special in self._positions:
                    return self._positions[special]
            state = int(self.encode(read_objects([value]), nearest=False)[0])
        # A pooled value cannot be told from a slip of the pen.
        if state >= 0 and state != self.other_state:
            return state
        hint = "" if self.other_state is None else f" Rare values are '{OTHER}'."
        raise self._no_state(value, hint)

    def encode(self, cells: Cells, nearest: bool = True) -> np.ndarray:
        """Return the code of each cell; for a new number on a scale, the nearest."""
        gap = GAP if self.missing_state is None else self.missing_state
        if cells.ids is None and self.bins:
            codes = self._locate(self.bins, cells.values)
            if cells.values.dtype.kind not in "iu":
                codes[np.isnan(cells.values)] = gap
            return codes
        values, ids = cells.factorised()
        codes = self.encode_distinct(values).astype(code_dtype(len(self.states)))
        if nearest and UNSEEN in codes:
            self._move_to_nearest(values, codes, len(ids))
        if gap == GAP and (codes == np.arange(len(codes))).all():
            return ids.astype(codes.dtype)
        return look_up(codes, ids, gap)

    def encode_few(self, cells: list[Any]) -> list[int] | None:
        """Return the codes of a few cells if each is a label, a gap or a binned number.

        It spares `encode` its arrays, which cost more than the model does on one row.
        """
        codes, edges = [], self._number_edges
        for cell in cells:
            if cell is None or (type(cell) is float and cell != cell):
                codes.append(GAP if self.missing_state is None else self.missing_state)
            elif edges and type(cell) in (int, float) and abs(cell) < EXACT_FLOATS:
                codes.append(bisect(edges, cell))
            elif (
                type(cell) in (str, int, float, bool)
                and cell in self._positions
                and not self.bins
            ):
                codes.append(self._positions[cell])
            else:
                return None
        return codes

    @cached_property
    def _number_edges(self) -> list[float]:
        if not self.bins or self.bins.scale in TIME_KINDS:
            return []
        return self.bins.edges.tolist()

    def _move_to_nearest(self, values: np.ndarray, codes: Any, n_rows: int) -> None:
        if not (self.scale and self.has_nearest):
            return
        left = np.flatnonzero(codes == UNSEEN)
        codes[left] = self._bin(self.scale, labels_of(values[left]))
        if n_rows >= MANY_UNSEEN and len(left) == len(codes) > 1 and codes.min() >= 0:
            warn(
                f"Column {self.name!r} holds no value that it held at fit, so each is "
                f"read as the nearest. Is it coded anew? It was: {self.describe()}."
            )

    def encode_distinct(self, values: np.ndarray) -> np.ndarray:
        """Return the code of each of an array of values, none of them a gap."""
        if self.bins and values.dtype != object:
            return self._locate(self.bins, values)
        labels = labels_of(values)
        codes = list(map(self._positions.get, labels, repeat(UNSEEN)))
        if UNSEEN not in codes:
            return np.array(codes, dtype=np.intp)
        found = np.array(codes)
        left = np.flatnonzero(found == UNSEEN)
        rest = [labels[i] for i in left]
        found[left] = self._bin(self.bins, rest) if self.bins else self._match(rest)
        if self.other_state is not None:
            found[found == UNSEEN] = self.other_state
        elif (
            not self.bins
            and self._holds_only_words
            and (values.dtype != object or set(map(type, labels)) == {bool})
        ):
            raise ValueError(
                f"It held text such as {self.labels[0]!r} at fit, "
                f"but now holds values such as {labels[0]!r}."
            )
        elif self._are_strange_words(labels, found):
            raise ValueError(
                f"It held no text at fit, but now holds only text such as {labels[:2]}."
            )
        return found

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        # A bin's label is found too, so what the model writes it can read.
        return dict(zip(self.states, range(len(self.states)), strict=True))

    @cached_property
    def _meanings(self) -> dict[Hashable, list[int]]:
        meanings: dict[Hashable, list[int]] = {}
        for position, label in enumerate(self.labels):
            meanings.setdefault(meaning(label), []).append(position)
        return meanings

    @cached_property
    def _holds_only_words(self) -> bool:
        return bool(self.labels) and all(
            isinstance(key, str) and not _DIGIT.search(key) for key in self._meanings
        )

    def _are_strange_words(self, labels: list[Any], codes: np.ndarray) -> bool:
        """Tell a column in another coding from one stray word such as "n/a"."""
        return (
            bool((codes == UNSEEN).all())
            and set(map(type, labels)) == {str}
            and (len(labels) > 1 or bool(_YES_OR_NO.fullmatch(labels[0])))
            and self.states != (MISSING,)
            and str not in set(map(type, self.labels))
            and not any(map(_DIGIT.search, labels))
        )

    def _match(self, labels: list[Any]) -> list[int]:
        """Find the states of values that come in another type or spelling."""
        if not self.labels or set(map(type, [*labels, *self.labels])) == {str}:
            return list(map(self.spellings.state_of, labels))
        codes = []
        for label in labels:
            key = meaning(label)
            alike = [
                position
                for position in self._meanings.get(key, ())
                if not (type(label) is type(self.labels[position]) is str)
            ]
            if len(alike) > 1:
                spellings = [self.labels[position] for position in alike]
                raise ValueError(f"{label!r} could be any of {spellings}.")
            if isinstance(key, str) and all(map(is_number, self.labels)):
                self._refuse_digits(key, "numbers")
            codes.append(alike[0] if alike else self.spellings.state_of(label))
        return codes

    def _bin(self, bins: Bins, labels: list[Any]) -> np.ndarray:
        """Find the bins of Python objects, text among them."""
        rows, points = measure_labels(bins.scale, labels)
        codes = np.full(len(labels), UNSEEN)
        codes[rows] = bins.locate(points)
        for row in np.flatnonzero(codes == UNSEEN):
            if self.labels:
                codes[row] = self.spellings.state_of(labels[row])
            else:
                self._refuse_digits(labels[row], f"{bins.scale} values")
        return codes

    def _locate(self, bins: Bins, values: np.ndarray) -> np.ndarray:
        fits = values.dtype.kind in TIME_KINDS.get(bins.scale, "iuf")
        if not fits and not np.isnan(values).all():
            raise ValueError(
                f"It held {bins.scale} values at fit, but now holds {values.dtype}."
            )
        return bins.locate(measure(values))

    def _refuse_digits(self, label: Any, expected: str) -> None:
        # "n/a" is an unseen answer; "1,5" is a number that would be lost.
        if self.other_state is None and _DIGIT.search(str(label)):
            raise ValueError(
                f"It held {expected} at fit, and {label!r} cannot be read as one."
            )


def code_dtype(n_states: int) -> type[np.signedinteger]:
    """Return the smallest dtype for the codes of so many states."""
    return np.int8 if n_states <= 127 else np.int16


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Put a column's name on the errors that reading it raises."""
    try:
        yield
    except (ValueError, OverflowError, NotImplementedError) as error:
        raise ValueError(f"Column {name!r}: {error}") from error
    except TypeError as error:
        raise TypeError(
            f"Column {name!r}: {error}. Each cell of the argument must be hashable, "
            "such as a string, a number, a date or a gap."
        ) from error


def _count(n: int, noun: str) -> str:
    return f"{n} {noun}" if n == 1 else f"{n} {noun}s"


def _clip(text: str) -> str:
    return text if len(text) <= 24 else f"{text[:21]}..."


def _abridge(texts: list[str]) -> str:
    shown = texts if len(texts) <= 4 else [*texts[:2], "...", texts[-1]]
    return f"({', '.join(shown)})"
