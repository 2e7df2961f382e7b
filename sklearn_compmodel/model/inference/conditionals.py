"""Rewrite a composition as one conditional table for each variable."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .arrays import Floats

Table = tuple[tuple[int, ...], Floats]
"""Positions of variables, and an array with an axis for each of them."""


class Conditional(NamedTuple):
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


def split_into_conditionals(
    tables: Sequence[Table], sizes: Sequence[int]
) -> tuple[Conditional, ...]:
    """Return the chain rule of a composition. Uncovered variables are uniform."""
    conditionals: list[Conditional] = []
    seen: set[int] = set()
    for source, (variables, table) in enumerate(tables):
        order = sorted(variables, key=lambda variable: variable not in seen)
        n_shared = len(seen.intersection(variables))
        joint = table.transpose([variables.index(variable) for variable in order])
        chain = []
        for stop in range(len(order), n_shared, -1):
            total = joint.sum(axis=-1, keepdims=True)
            # Parents' states of probability 0 are never reached.
            ratio = np.full(joint.shape, 1 / joint.shape[-1])
            np.divide(joint, total, out=ratio, where=total > 0)
            ratio.flags.writeable = False
            chain.append(Conditional(tuple(order[:stop]), ratio, source))
            joint = total[..., 0]
        conditionals.extend(reversed(chain))
        seen.update(variables)
    conditionals.extend(
        Conditional((variable,), np.full(size, 1 / size), len(tables))
        for variable, size in enumerate(sizes)
        if variable not in seen
    )
    return tuple(conditionals)
