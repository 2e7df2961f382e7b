"""Rewrite a composition as one conditional table for each variable."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, count
from typing import NamedTuple

import numpy as np

from .._typing import Floats
from ..tables import newcomers

Table = tuple[tuple[int, ...], Floats]
"""Positions of variables, and an array with an axis for each of them."""


class ChainLink(NamedTuple):
    """The distribution of a variable, given variables composed before it.

    Attributes
    ----------
    variables : tuple of int
        Positions in the domain: the parents, then the child.
    probabilities : ndarray
        An axis for each variable. It sums to 1 along the last.
    source : int
        The position in the cover of the table that brought the child in, or
        the length of the cover if none did.
    """

    variables: tuple[int, ...]
    probabilities: Floats
    source: int


def with_new_axes(tables: Sequence[Table]) -> Iterator[tuple[Table, tuple[int, ...]]]:
    """Yield each table with the axes of the variables that it brings in."""
    for table, is_new in zip(tables, newcomers(v for v, _ in tables), strict=True):
        yield table, tuple(compress(count(), is_new))


def uniform_tables(tables: Sequence[Table], sizes: Iterable[int]) -> list[Table]:
    """Return a uniform table for each variable that the tables leave out."""
    covered = {v for variables, _ in tables for v in variables}
    return [((v,), np.full(n, 1 / n)) for v, n in enumerate(sizes) if v not in covered]


def split_into_conditionals(
    tables: Sequence[Table], sizes: Sequence[int]
) -> tuple[ChainLink, ...]:
    """Return the chain rule of a composition. Uncovered variables are uniform."""
    conditionals: list[ChainLink] = []
    for source, ((variables, table), new) in enumerate(with_new_axes(tables)):
        axes = sorted(range(table.ndim), key=new.__contains__)
        order, joint = [variables[axis] for axis in axes], table.transpose(axes)
        chain = []
        for stop in range(len(order), len(order) - len(new), -1):
            total = joint.sum(axis=-1, keepdims=True)
            # Parents' states of probability 0 are never reached.
            ratio = np.full(joint.shape, 1 / joint.shape[-1])
            np.divide(joint, total, out=ratio, where=total > 0)
            ratio.flags.writeable = False
            chain.append(ChainLink(tuple(order[:stop]), ratio, source))
            joint = total[..., 0]
        conditionals.extend(reversed(chain))
    conditionals += [ChainLink(*t, len(tables)) for t in uniform_tables(tables, sizes)]
    return tuple(conditionals)
