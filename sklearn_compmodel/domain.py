"""Named variables with labelled states: the vocabulary that every layer shares."""

from __future__ import annotations

import reprlib
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

GAP = -1
"""The code of an empty cell that is to be summed out."""

UNSEEN = -2
"""The code of a value that belongs to no state."""

Names = str | int | Iterable[str | int]
"""One variable or several, each by name or position."""

_BRIEF = reprlib.Repr()
_BRIEF.maxstring = 50


def abridged(labels: Sequence[object]) -> str:
    """Return the first few of some labels for a message, long ones shortened."""
    return _BRIEF.repr(list(labels))


def suggestion(key: object, names: Sequence[str]) -> str:
    """Return a sentence with the names that a wrong one may stand for."""
    close = []
    if isinstance(key, str):
        # A survey's names are whole questions, of which people type a part.
        folded = {name.casefold(): name for name in names}
        close = get_close_matches(key.casefold(), folded)
        close += [name for name in folded if key.casefold() in name]
        close = [folded[name] for name in dict.fromkeys(close)]
    if close:
        return f"Did you mean {' or '.join(map(_BRIEF.repr, close[:3]))}?"
    return f"The names are {abridged(names)}."


@dataclass(frozen=True)
class Variable:
    """A named variable with labelled states.

    Parameters
    ----------
    name : str
        The variable's name.
    states : tuple
        One distinct, hashable label for each state.

    Examples
    --------
    >>> Variable("sex", ("f", "m")).state_of("m")
    1
    """

    name: str
    states: tuple[Hashable, ...]

    @property
    def missing_state(self) -> int | None:
        """The position of the state that stands for "no answer", if there is one."""
        return None

    @property
    def n_bins(self) -> int:
        """The number of leading states that are intervals of a scale."""
        return 0

    @property
    def n_ordered(self) -> int:
        """The number of leading states that lie along a scale."""
        return 0

    @property
    def points(self) -> Sequence[float] | None:
        """The number that each ordered state stands for, if they stand for numbers."""
        return None

    @property
    def n_guessable(self) -> int:
        """The number of leading states that may fill a gap."""
        return len(self.states) - (self.missing_state is not None)

    def state_of(self, value: Hashable) -> int:
        """Return the position of the state that a value belongs to."""
        if value not in self.states:
            raise self._no_state(value)
        return self.states.index(value)

    @property
    def means(self) -> NDArray[np.float64]:
        """The mean value of each state, or NaN if it is no number."""
        return np.array(
            [s if isinstance(s, Real) else np.nan for s in self.states], float
        )

    def mean(self, weights: NDArray[np.float64], within: Any = slice(None)) -> Any:
        """Return the mean for weights of the states, `within` a range or a set."""
        return float(np.average(np.nan_to_num(self.means), weights=weights))

    def share_within(self, low: Any, high: Any) -> NDArray[np.float64]:
        """Return the share of each state with low <= value <= high. None is open.

        Ordered labels are compared by their place in the order.
        """
        values = self.means
        if self.n_ordered and not self.points:
            values = np.arange(len(self.states), dtype=float)
            values[self.n_ordered :] = np.nan
            low, high = (e if e is None else self.state_of(e) for e in (low, high))
        if np.isnan(values).all() or not all(
            isinstance(end, Real | None) for end in (low, high)
        ):
            raise ValueError(
                f"The states of {self.name!r} have no order from {low!r} to {high!r}. "
                f"Give a set of them: {abridged(self.states)}."
            )
        low, high = -np.inf if low is None else low, np.inf if high is None else high
        return ((low <= values) & (values <= high)).astype(np.float64)

    def shares_of(self, values: slice | Iterable[Hashable]) -> NDArray[np.float64]:
        """Return the share of each state that lies in a range, or among some values."""
        if not isinstance(values, slice):
            states = [self.state_of(value) for value in values]
            shares = np.isin(np.arange(len(self.states)), states).astype(np.float64)
        elif values.step is None:
            shares = self.share_within(values.start, values.stop)
        else:
            raise ValueError(f"A range of {self.name!r} cannot have a step: {values}.")
        if not shares.any():
            raise ValueError(f"No value of {self.name!r} lies in {values!r}.")
        return shares

    def _no_state(self, value: Hashable, hint: str = "") -> ValueError:
        return ValueError(
            f"{value!r} is not a state of {self.name!r}. "
            f"Its states are {abridged(self.states)}.{hint}"
        )


def is_several(value: Any) -> bool:
    """Say whether a given value is a range or a collection. A tuple is one label."""
    if isinstance(value, (str, bytes, tuple, int, float)):
        return False
    return isinstance(value, (slice, Collection)) and getattr(value, "ndim", 1) > 0


class Condition(NamedTuple):
    """What is given, by position.

    Attributes
    ----------
    known : dict of int to int
        The state of each variable that was given one value.
    allowed : dict of int to ndarray
        The share of each state that counts, for those given a set or a range.
    wording : dict
        All of it, in the user's words.
    """

    known: dict[int, int]
    allowed: dict[int, NDArray[np.float64]]
    wording: dict[Any, Any]

    @property
    def variables(self) -> list[int]:
        """All the variables of which something is given."""
        return [*self.known, *self.allowed]

    def impossible(self) -> ValueError:
        """Return the error for a condition that cannot hold."""
        return ValueError(f"Cannot condition on {self.wording}: its probability is 0.")


@dataclass(frozen=True)
class Domain:
    """An ordered collection of variables, indexed by name or position.

    Parameters
    ----------
    variables : tuple of Variable
        Variables with distinct names.

    Examples
    --------
    >>> domain = Domain((Variable("sex", ("f", "m")), Variable("age", (1, 2, 3))))
    >>> domain.sizes, domain.index("age")
    ((2, 3), 1)
    """

    variables: tuple[Variable, ...]

    def __post_init__(self) -> None:
        if len({variable.name for variable in self.variables}) < len(self.variables):
            repeated = [name for name, n in Counter(self.names).items() if n > 1]
            raise ValueError(f"Variable names must be distinct; repeated: {repeated}.")

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The variables' names, in order."""
        return tuple(variable.name for variable in self.variables)

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        """The variables' state counts, in order."""
        return tuple(len(variable.states) for variable in self.variables)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    def index(self, key: str | int) -> int:
        """Return the position of a variable given by name or position."""
        if isinstance(key, str) and key in self._positions:
            return self._positions[key]
        if isinstance(key, Integral) and 0 <= int(key) < len(self):
            return int(key)
        raise ValueError(
            f"There is no variable {key!r} among the {len(self)} variables. "
            + suggestion(key, self.names)
        )

    def positions(self, names: Names) -> list[int]:
        """Return the positions of one variable, or of several distinct ones."""
        if isinstance(names, str) or not isinstance(names, Iterable):
            return [self.index(names)]
        keys = list(names)
        positions = [self.index(key) for key in keys]
        if len(set(positions)) < len(positions):
            raise ValueError(f"A variable is named twice in {keys}.")
        return positions

    def condition(self, given: Mapping[Any, Any] | None) -> Condition:
        """Turn variables and their values, sets or ranges into positions and states."""
        if given is not None and not hasattr(given, "items"):
            raise TypeError(f"given must map variables to states, not be {given!r}.")
        found = Condition({}, {}, {} if given is None else dict(given))
        values = found.wording.values()
        for v, value in zip(self.positions(found.wording), values, strict=True):
            if is_several(value):
                found.allowed[v] = self.variables[v].shares_of(value)
            else:
                found.known[v] = self.variables[v].state_of(value)
        return found

    def __getitem__(self, key: str | int) -> Variable:
        return self.variables[self.index(key)]

    def __iter__(self) -> Iterator[Variable]:
        return iter(self.variables)

    def __len__(self) -> int:
        return len(self.variables)


def gaps_of(domain: Domain, codes: NDArray[Any]) -> NDArray[np.bool_]:
    """Tell which cells are gaps, whether they are summed out or a state."""
    missing = [GAP if v.missing_state is None else v.missing_state for v in domain]
    return (codes == GAP) | (codes == np.array(missing, codes.dtype))
