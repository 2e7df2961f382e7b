"""Adjust a whole distribution to given margins, by iterative proportional fitting."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._typing import Floats
from ..domain import Domain, Variable, abridged, is_several
from ..inference.arrays import spread
from .algebra import as_operand
from .composed import ComposedModel, origins_of
from .distribution import Distribution

_TOLERANCE, _MOST_SWEEPS = 1e-9, 2000
# Published margins are rounded, so two that overlap may disagree by this much.
_ROUNDING = 2e-3
# Ranges leave out the thin tails of a scale, and count an edge's value twice.
_STRAY = 0.01


class _Margin(NamedTuple):
    """Target shares of groups, and the share of each cell of some variables in each."""

    names: list[str]
    groups: Any
    targets: Floats


def rake(model: Any, margins: Any) -> Any:
    """Adjust a whole model to known margins, such as a census gives.

    The result is the nearest distribution that has these margins. Every variable
    moves with those that it depends on, as when a survey's rows are raked.

    Parameters
    ----------
    model : Distribution, CompositionalModel, ComposedModel or fitted estimator
    margins : mapping, Distribution, or sequence of Distribution
        A mapping gives each variable shares or counts, as a mapping or as pairs of
        ``(states, share)``. States are a label, a set or a slice, as in `given`. A
        `Distribution` may hold several variables. A margin that leaves out
        ``MISSING`` holds among those who answered, and the blanks keep their share.

    Returns
    -------
    ComposedModel, or Distribution if `model` is one

    Raises
    ------
    ValueError
        If a margin leaves states out, or no distribution like the model has them all.

    Examples
    --------
    >>> sample = Distribution(
    ...     {"sex": ["f", "m"], "votes": [False, True]}, [[0.15, 0.6], [0.15, 0.1]]
    ... )
    >>> rake(sample, {"sex": {"f": 50, "m": 50}}).marginal("votes").probabilities
    array([0.4, 0.6])
    """
    model, origins = as_operand(model), origins_of(model)
    stated = _read(margins, model.domain)
    names = [n for n in model.domain.names if any(n in own for own, _, _ in stated)]
    is_listed = isinstance(model, Distribution)
    joint = model.marginal(names) if is_listed else model.query(names)
    weights = _fit(joint, [_margin(joint, *margin) for margin in stated])
    if not is_listed:
        return ComposedModel(model, names, weights=weights, origins=origins)
    axes = model.domain.positions(names)
    table = model.probabilities * spread(axes, weights, range(len(model.domain)))
    return Distribution._of_weights(model.domain, table)


def _read(margins: Any, domain: Domain) -> list[tuple[list[str], list[Any], Floats]]:
    """Return each margin's variables, the labels along each, and its shares."""
    if isinstance(margins, Mapping) and margins:
        return [_read_one(domain[key].name, own) for key, own in margins.items()]
    parts = list(margins) if isinstance(margins, Iterable) else [margins]
    if not parts or not all(isinstance(p, Distribution) and p.names for p in parts):
        raise TypeError(
            "margins must map variables to their shares, as in {'sex': {'f': 0.51, "
            "'m': 0.49}}, or be one or more Distribution objects."
        )
    return [
        (
            [domain[name].name for name in part.names],
            [variable.states for variable in part.domain],
            part.probabilities.ravel(),
        )
        for part in parts
    ]


def _read_one(name: str, shares: Any) -> tuple[list[str], list[Any], Floats]:
    try:
        labels, numbers = zip(*getattr(shares, "items", lambda: shares)(), strict=True)
        counts = np.array(numbers, float)
    except (TypeError, ValueError):
        raise TypeError(
            f"The margin of {name!r} must map states to numbers, or list such pairs; "
            f"got {shares!r}."
        ) from None
    if not ((counts >= 0).all() and 0 < counts.sum() < np.inf):
        raise ValueError(
            f"The margin of {name!r} needs finite shares, none negative and not all 0."
        )
    return [name], [labels], counts / counts.sum()


def _margin(
    joint: Distribution, names: list[str], labels: Sequence[Any], shares: Floats
) -> _Margin:
    """Return a margin with one more group, of the blanks that it leaves out."""
    each = [
        _groups(joint.domain[name], own, joint.marginal(name).probabilities)
        for name, own in zip(names, labels, strict=True)
    ]
    groups = reduce(sparse.kron, map(sparse.csr_array, each))
    is_blank = 1.0 * (groups.sum(axis=0) == 0)
    blank = is_blank @ joint.marginal(names).probabilities.ravel()
    groups = sparse.vstack([groups, sparse.csr_array(is_blank[None])], format="csr")
    return _Margin(names, groups, np.append(shares * (1 - blank), blank))


def _groups(variable: Variable, labels: Sequence[Any], shares: Floats) -> Floats:
    """Return the share of each state that each label stands for."""
    groups = np.array([variable.shares_of(k if is_several(k) else [k]) for k in labels])
    cover = groups.sum(axis=0)
    is_due = (np.arange(len(cover)) != variable.missing_state) | (cover > 0)
    if (is_due & (cover == 0)).any():
        absent = [variable.states[s] for s in np.flatnonzero(is_due & (cover == 0))]
        raise ValueError(
            f"The margin of {variable.name!r} gives no share to {abridged(absent)}."
        )
    if (stray := np.abs(cover - 1) * shares * is_due).sum() > _STRAY:
        raise ValueError(
            f"The groups in the margin of {variable.name!r} overlap or leave a hole at "
            f"{variable.states[stray.argmax()]!r}. A slice includes both its ends."
        )
    return groups / np.where(cover > 0, cover, 1)


def _fit(joint: Distribution, margins: Sequence[_Margin]) -> Floats:
    """Return the product of one factor a margin that gives the joint those margins."""
    weights, errors = np.ones(joint.domain.sizes), np.zeros(len(margins))
    everything = list(range(weights.ndim))
    for _ in range(_MOST_SWEEPS):
        before = errors.copy()
        for at, (names, groups, targets) in enumerate(margins):
            axes = joint.domain.positions(names)
            table = np.moveaxis(joint.probabilities * weights, axes, range(len(axes)))
            table = table.sum(axis=tuple(everything[len(axes) :]))
            shares = groups @ table.ravel()
            errors[at] = np.abs(shares - targets).max()
            factor = (targets / np.where(shares > 0, shares, np.inf)) @ groups
            weights *= spread(axes, factor.reshape(table.shape), everything)
        if np.abs(errors - before).max() < _TOLERANCE:
            break
    if errors.max() > _ROUNDING:
        worst = margins[int(errors.argmax())]
        raise ValueError(
            f"The margin of {worst.names} stays {errors.max():.1%} "
            "off. The margins contradict each other, ask for states that the model "
            "all but rules out, or cut its bins too finely: fit with `bins`."
        )
    return weights
