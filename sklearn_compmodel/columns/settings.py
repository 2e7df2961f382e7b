"""How columns become states, and the limits on what is read."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from ..domain import suggestion

MAX_COLUMNS = 20_000
"""Most columns in a table."""

MAX_STATES = 4_096
"""Most categories, bins or classes in one column."""

MAX_CELLS = 2**32
"""Most rows times columns in a table that is coded in one piece."""

FEW_CATEGORIES = 100
"""Past this many, ``max_categories="auto"`` asks more rows of a category."""


@dataclass(frozen=True)
class ColumnSettings:
    """The estimator's parameters that say how columns become states.

    Parameters
    ----------
    categorical_features : "auto", "all" or array-like, default="auto"
        Columns that are never binned, by name, position or boolean mask.
    n_bins : "auto" or int, default="auto"
        Most bins for a column of numbers, dates or durations.
    bins : mapping of column to sequence, default=None
        The user's own edges for some columns.
    max_categories : "auto" or int, default="auto"
        Most categories in a column, the pool of rare values included.
    missing : {"state", "marginalize"}, default="state"
        Whether a gap seen at fit is a state of its own or is summed out.
    """

    categorical_features: Any = "auto"
    n_bins: int | str = "auto"
    max_categories: int | str = "auto"
    missing: str = "state"
    bins: Any = None

    def __post_init__(self) -> None:
        for name in ("n_bins", "max_categories"):
            value = getattr(self, name)
            if not (is_word(value, "auto") or _is_state_count(value)):
                raise self._refusal(
                    name, f"'auto' or an integer from 2 to {MAX_STATES}"
                )
        if not is_word(self.missing, "state", "marginalize"):
            raise self._refusal("missing", "'state' or 'marginalize'")
        chosen = self.categorical_features
        if not (is_collection(chosen) or is_word(chosen, "auto", "all")):
            raise self._refusal(
                "categorical_features",
                "'auto', 'all', or a list of names, positions or booleans",
            )

        if self.bins is not None and not (
            isinstance(self.bins, Mapping)
            and all(map(is_collection, self.bins.values()))
            and all(0 < len(edges) < MAX_STATES for edges in self.bins.values())
        ):
            raise self._refusal("bins", "None or edges by column, as {'age': [30, 60]}")

    def edges_of(self, name: str) -> list[Any] | None:
        """Return the user's edges for a column, in settings that are ``named``."""
        return list(self.bins[name]) if name in (self.bins or ()) else None

    def named(self, names: tuple[str, ...]) -> ColumnSettings:
        """Return the settings with a name for each column in ``bins``."""
        if not self.bins:
            return self
        found = _positions("bins", self.bins, names)
        edges = zip(found, self.bins.values(), strict=True)
        return replace(self, bins={names[j]: own for j, own in edges})

    @property
    def free_categories(self) -> int:
        """The number of categories that a column may have, however few their rows."""
        most = self.max_categories
        return FEW_CATEGORIES if isinstance(most, str) else most

    def _refusal(self, name: str, expected: str) -> ValueError:
        return ValueError(f"{name} must be {expected}; got {getattr(self, name)!r}.")

    def categorical_mask(self, names: tuple[str, ...]) -> list[bool]:
        """Return, for each column, whether the user declared it categorical."""
        if isinstance(self.categorical_features, str):
            return [self.categorical_features == "all"] * len(names)
        keys = list(self.categorical_features)
        if keys and all(isinstance(key, bool | np.bool_) for key in keys):
            if len(keys) != len(names):
                raise ValueError(
                    f"categorical_features is a mask of {len(keys)} entries, "
                    f"but X has {len(names)} columns."
                )
            return [bool(key) for key in keys]
        chosen = set(_positions("categorical_features", keys, names))
        return [j in chosen for j in range(len(names))]


def _positions(
    parameter: str, keys: Iterable[Any], names: tuple[str, ...]
) -> list[int]:
    positions = {name: j for j, name in enumerate(names)}
    found = []
    for key in keys:
        j = positions.get(key) if isinstance(key, str) else key
        if not (isinstance(j, Integral) and 0 <= int(j) < len(names)):
            raise ValueError(
                f"{parameter} holds {key!r}, which is not among the "
                f"{len(names)} columns. {suggestion(key, names)}"
            )
        found.append(int(j))
    return found


def is_collection(value: Any) -> bool:
    """Tell whether a parameter lists things. An iterator would be empty at a refit."""
    return (
        isinstance(value, Iterable)
        and not isinstance(value, str | bytes | Mapping)
        and iter(value) is not value
    )


def is_word(value: object, *words: str) -> bool:
    """Tell whether a parameter, which may be an array, is one of some words."""
    return isinstance(value, str) and value in words


def _is_state_count(value: object) -> bool:
    return isinstance(value, Integral) and 2 <= int(value) <= MAX_STATES
