"""Turn stored numerators into strictly positive probability tables."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._typing import Floats
from .levels import DEFAULT_STRENGTH, conditionals
from .marginal import SMOOTHING_LEVELS, Marginal

# Only release 0.1.0 wrote exponents, for its classifiers.
_EXPONENTS = 2.0 ** ((np.arange(SMOOTHING_LEVELS) - 13) / 4)


def newcomers(cover: Iterable[Sequence[int]]) -> Iterator[tuple[bool, ...]]:
    """Mark, in each marginal of a cover, the variables that it brings in."""
    earlier: set[int] = set()
    for variables in cover:
        yield tuple(variable not in earlier for variable in variables)
        earlier.update(variables)


def _earlier_axes_first(is_new: Sequence[bool]) -> list[int]:
    return sorted(range(len(is_new)), key=is_new.__getitem__)


def child_tables(table: NDArray[Any], is_new: Sequence[bool]) -> list[NDArray[Any]]:
    """Split a marginal into one table for each new variable, which is its last axis."""
    tables = [table.transpose(_earlier_axes_first(is_new))]
    for _ in range(sum(is_new) - 1):
        tables.append(tables[-1].sum(axis=-1))
    return tables[::-1] if any(is_new) else []


def _without_parent(probabilities: Floats, table: NDArray[Any], axis: int) -> Floats:
    """Average a conditional over one parent, as the table's counts weigh its states."""
    weights = table.sum(axis=-1, keepdims=True, dtype=np.float64)
    others = tuple(other for other in range(table.ndim) if other != axis)
    weights += (weights.sum(axis=others, keepdims=True) + 1) / (weights.sum() + 1)
    mixed = (weights * probabilities).sum(axis=axis, keepdims=True)
    return np.broadcast_to(mixed / weights.sum(axis=axis, keepdims=True), table.shape)


def _tempered(
    probabilities: Floats, table: NDArray[Any], axis: int, exponent: float
) -> Floats:
    plain = _without_parent(probabilities, table, axis)
    powers = plain * (probabilities / plain) ** exponent
    return powers / powers.sum(axis=-1, keepdims=True)


def smoothed_tables(marginals: Sequence[Marginal]) -> list[NDArray[np.float64]]:
    """Return one positive table that sums to 1 for each marginal of a cover.

    A marginal's `smoothing` lists the strengths of its new variables in turn, one for
    each parent. Those that are left out take the default. A further entry is the
    position of an exponent, which weakens or sharpens how the last new variable
    depends on one parent: the one that comes last in the domain, as a target does.
    """
    marks = list(newcomers(marginal.variables for marginal in marginals))
    tables, strengths, exponents = [], [], {}
    for marginal, is_new in zip(marginals, marks, strict=True):
        settings = iter(marginal.smoothing)
        for table in child_tables(marginal.numerators, is_new):
            tables.append(table)
            strengths.append(
                [next(settings, DEFAULT_STRENGTH) for _ in range(table.ndim - 1)]
            )
        code = next(settings, None)
        if code is not None and any(is_new) and len(is_new) > 1:
            parents = np.take(marginal.variables, _earlier_axes_first(is_new)[:-1])
            exponents[len(tables) - 1] = int(parents.argmax()), _EXPONENTS[code]
    chain = (
        _tempered(found, tables[at], *exponents[at]) if at in exponents else found
        for at, found in enumerate(conditionals(tables, strengths))
    )

    smoothed = []
    for marginal, is_new in zip(marginals, marks, strict=True):
        axes = _earlier_axes_first(is_new)
        new_axes = tuple(range(len(axes) - sum(is_new), len(axes)))
        contexts = marginal.numerators.transpose(axes).sum(axis=new_axes)
        joint = (contexts + 1 / contexts.size) / (contexts.sum() + 1)
        for conditional in islice(chain, len(new_axes)):
            joint = joint[..., None] * conditional
        smoothed.append(joint.transpose(np.argsort(axes)))
    return smoothed
