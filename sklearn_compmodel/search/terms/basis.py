"""The contrasts that a density model's terms may use of each variable."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._typing import Numbers
from ...domain import Variable
from ...factors import MAX_DEGREE, NO_CONTRAST, Contrasts

BasisRow = tuple[int, int, int, bool, int]
"""A contrast's variable, kind and order, whether it is an output, and its number."""

# Four waves lose a little on real scales. More gain only where they show as detail.
_WAVES = 6
# Each output costs a row of every matrix product. Rarer states are left to tables.
_OUTPUT_STATES = 64
# A state is a heap, such as zero among amounts, if it has this many times an even
# share of the rows.
_HEAP = 3
# Most inputs of one term that a user's cover puts over three variables or more.
_PRODUCTS = 64


class Kind(IntEnum):
    """What contrasts stand for. Effects of one kind tend to be of like size."""

    SLOPE = 0  # the first wave of a scale
    CURVE = 1  # its next few
    LABEL = 2  # states of an unordered variable
    ASIDE = 3  # a gap, and states that lie beside a scale or are heaped on it
    DETAIL = 4  # a scale's further waves or, if its values may be codes, its states


class Basis:
    """Contrasts in *blocks*: runs of one variable and kind, which share a prior.

    Attributes
    ----------
    numbers, variables, kinds, is_output : ndarray of shape (n_contrasts,)
    products : ndarray of shape (n_contrasts, MAX_DEGREE)
        Each as an input of `Terms`. Only a user's cover gives any of several contrasts.
    """

    def __init__(self, listed: Numbers) -> None:
        self._listed = listed
        self.variables, self.kinds, self._orders, self.is_output = listed.T[:4]
        self.numbers, self.products = listed[:, 4], listed[:, 4:]

    @classmethod
    def of(cls, entries: list[BasisRow]) -> Basis:
        """List single contrasts."""
        listed = np.full((len(entries), 4 + MAX_DEGREE), NO_CONTRAST)
        listed[:, :5] = np.reshape(entries, (-1, 5))
        return cls(listed)

    def with_products(self, sources: Mapping[tuple[int, ...], int]) -> Basis:
        """Add the plainest products of some variables' contrasts, under new numbers."""
        parts = [self._listed]
        for variables, number in sources.items():
            products = np.array([[number, Kind.LABEL, 1, False]])
            for variable in variables:
                own = self[(self.variables == variable) & (self.kinds != Kind.DETAIL)]
                products = products.repeat(len(own), axis=0)
                products = np.c_[products, np.resize(own.numbers, len(products))]
                products[:, 2] *= np.resize(own._orders, len(products))
                products = products[products[:, 2].argsort(kind="stable")[:_PRODUCTS]]
            padding = (0, 0), (0, MAX_DEGREE - len(variables))
            parts.append(np.pad(products, padding, constant_values=NO_CONTRAST))
        return Basis(np.vstack(parts))

    def __len__(self) -> int:
        return len(self._listed)

    def __getitem__(self, at: Any) -> Basis:
        return Basis(self._listed[at])

    @property
    def damping(self) -> NDArray[np.float32]:
        """A factor of each contrast's prior variance, which keeps curves smooth."""
        return 1 / np.square(self._orders, dtype=np.float32)

    @cached_property
    def starts(self) -> Numbers:
        """The position of each block's first contrast."""
        keys = self.variables * len(Kind) + self.kinds
        return np.flatnonzero(np.diff(keys, prepend=-1))

    @cached_property
    def lengths(self) -> Numbers:
        """The number of contrasts in each block."""
        return np.diff(self.starts, append=len(self))

    @cached_property
    def blocks(self) -> Basis:
        """The first contrast of each block."""
        return self[self.starts]


def block_sums(values: NDArray[Any], rows: Basis, columns: Basis) -> NDArray[Any]:
    """Add up a matrix over each pair of blocks."""
    for axis, basis in enumerate([rows, columns]):
        if len(basis.starts) < len(basis):
            values = np.add.reduceat(values, basis.starts, axis=axis)
    return values


def list_contrasts(
    contrasts: Contrasts, position: int, variable: Variable, rows: list[float]
) -> Iterator[BasisRow]:
    """Yield a variable's entries for a `Basis`, given the rows in each state."""
    first, n_ordered = int(contrasts.starts[position]), contrasts.n_ordered[position]
    for at in range(min(n_ordered - 1, _WAVES)):
        yield position, Kind.CURVE if at else Kind.SLOPE, at + 1, True, first + at
    is_long = n_ordered - 1 > _WAVES
    are_codes = is_long and all(point % 1 == 0 for point in variable.points or ())
    if not are_codes:
        for at in range(_WAVES, contrasts.n_waves[position]):
            yield position, Kind.DETAIL, 1, True, first + at
    ranked = sorted(range(len(rows)), key=lambda state: -rows[state])
    found, heap = [], _HEAP * sum(rows) / min(n_ordered or 1, _OUTPUT_STATES)
    # The commonest label is what the others are set against.
    for rank, state in enumerate(ranked if n_ordered else ranked[1:]):
        if state >= n_ordered:
            is_aside = n_ordered or state == variable.missing_state
            kind = Kind.ASIDE if is_aside else Kind.LABEL
        elif is_long and rows[state] > heap:
            kind = Kind.ASIDE
        elif are_codes:
            kind = Kind.DETAIL
        else:
            continue
        if rows[state] > 2:
            found.append((kind, state, rank < _OUTPUT_STATES or kind == Kind.ASIDE))
    first += int(contrasts.n_smooth[position])
    for kind, state, is_output in sorted(found):
        yield position, kind, 1, is_output, first + state
