"""How columns become states, and the limits on what is read."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

MAX_COLUMNS = 20_000
"""Most columns in a table."""

MAX_STATES = 4_096
"""Most categories, bins or classes in one column."""

MAX_CELLS = 2**32
"""Most rows times columns in a table that is coded in one piece."""

DEFAULT_MAX_CATEGORIES = 100


@dataclass(frozen=True)
class ColumnSettings:
    """The estimator's parameters that say how columns become states.

    Parameters
    ----------
    categorical_features : "auto", "all" or array-like, default="auto"
        Columns that are never binned, by name, position or boolean mask.
    n_bins : "auto" or int, default="auto"
        Most bins for a column of numbers, dates or durations.
    max_categories : int, default=100
        Most categories in a column, the pool of rare values included.
    missing : {"state", "marginalize"}, default="state"
        Whether a gap seen at fit is a state of its own or is summed out.
    """

    categorical_features: Any = "auto"
    n_bins: int | str = "auto"
    max_categories: int = DEFAULT_MAX_CATEGORIES
    missing: str = "state"

    def __post_init__(self) -> None:
        counts = f"an integer from 2 to {MAX_STATES}"
        if not (_is_word(self.n_bins, "auto") or _is_state_count(self.n_bins)):
            raise self._refusal("n_bins", f"'auto' or {counts}")
        if not _is_state_count(self.max_categories):
            raise self._refusal("max_categories", counts)
        if not _is_word(self.missing, "state", "marginalize"):
            raise self._refusal("missing", "'state' or 'marginalize'")
        chosen = self.categorical_features
        is_list = isinstance(chosen, Iterable) and not isinstance(chosen, str)
        if not (is_list or _is_word(chosen, "auto", "all")):
            raise self._refusal(
                "categorical_features",
                "'auto', 'all', or a list of names, positions or booleans",
            )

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
        positions = {name: j for j, name in enumerate(names)}
        mask = [False] * len(names)
        for key in keys:
            j = positions.get(key) if isinstance(key, str) else key
            if not (isinstance(j, Integral) and 0 <= int(j) < len(names)):
                raise ValueError(
                    f"categorical_features holds {key!r}, which is not among the "
                    f"{len(names)} columns of X; they start with {list(names[:10])}."
                )
            mask[int(j)] = True
        return mask


def _is_word(value: object, *words: str) -> bool:
    return isinstance(value, str) and value in words


def _is_state_count(value: object) -> bool:
    return isinstance(value, Integral) and 2 <= int(value) <= MAX_STATES
