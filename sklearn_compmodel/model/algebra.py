"""Operators that build larger distributions from smaller ones."""

from collections.abc import Iterable
from math import prod
from typing import Any, overload

import numpy as np

from ..domain import abridged
from .composed import ComposedModel, Model, origins_of, places, undefined
from .composition import CompositionalModel
from .distribution import Distribution, in_order_of, shared_names
from .frequencies import check_listable
from .validity import first_marked


@overload
def compose(first: Distribution, second: Distribution) -> Distribution: ...
@overload
def compose(first: Any, second: Any) -> Any: ...
def compose(first: Any, second: Any) -> Any:
    """Extend a distribution by what a second one says of further variables.

    The result is ``first * second / (second's marginal on the shared variables)``.
    It has `first` as a marginal. The operator is not associative, and commutes only
    for arguments that agree on the shared variables.

    Parameters
    ----------
    first, second : Distribution, CompositionalModel, ComposedModel or fitted estimator
        A shared variable has the same states in both, in any order. If `second` is a
        model, a number in `first` stands for its bin, and ``MISSING`` may be left out.

    Returns
    -------
    Distribution if both are, and otherwise ComposedModel
        Over the variables of `first`, then the new ones of `second`.

    Raises
    ------
    ValueError
        Where composition is undefined: `first` allows states of the shared variables
        that `second` forbids.
    QueryTooCostlyError
        If a `Distribution` would have more than 2**26 cells, or a model cannot give
        the table of the shared variables.

    Examples
    --------
    >>> sky = Distribution({"sky": ["clear", "cloudy"]}, [0.9, 0.1])
    >>> weather = Distribution(
    ...     {"sky": ["clear", "cloudy"], "rain": [False, True]},
    ...     [[0.5, 0.0], [0.2, 0.3]],
    ... )
    >>> compose(sky, weather).probabilities
    array([[0.9 , 0.  ],
           [0.04, 0.06]])
    """
    origins = dict(origins_of(first))
    origins |= {k: v for k, v in origins_of(second).items() if k not in origins}
    first, second = as_operand(first), as_operand(second)
    if isinstance(first, Distribution) and isinstance(second, Distribution):
        return _listed(first, in_order_of(first.domain, second))
    if isinstance(first, Distribution):
        first = CompositionalModel([_on_states_of(second, first)])
    if isinstance(second, Distribution):
        second = CompositionalModel([second])
    shared = [name for name in first.domain.names if name in second.domain.names]
    return ComposedModel(first, shared, second=second, origins=origins)


def as_operand(operand: Any) -> Any:
    """Return a distribution or a model as it is, and a fitted estimator's model."""
    found = getattr(operand, "model_", operand)
    if not isinstance(found, Distribution | CompositionalModel | ComposedModel):
        raise TypeError(
            "Expected a Distribution, a model or a fitted estimator, not "
            f"{'an unfitted ' * hasattr(operand, 'fit')}{type(operand).__name__}."
        )
    return found


def _on_states_of(model: Model, part: Distribution) -> Distribution:
    """Give shared variables the model's own states, which know bins and blanks."""
    variables, table = list(part.domain), part.probabilities
    for axis, ours in enumerate(part.domain):
        if ours.name in model.domain.names:
            theirs = variables[axis] = model.domain[ours.name]
            at, states = places(ours, theirs), np.arange(len(theirs.states))
            if absent := sorted({*states} - {*at, theirs.missing_state}):
                raise ValueError(
                    f"{ours.name!r} must have the same states on both sides, but the "
                    f"first lacks {abridged([theirs.states[s] for s in absent])}. "
                    "`rake` takes margins of ranges and sets."
                )
            moved = np.tensordot(table, at[:, None] == states, (axis, 0))
            table = np.moveaxis(moved, -1, axis)
    return Distribution(variables, table)


def _listed(first: Distribution, second: Distribution) -> Distribution:
    shared = shared_names(first, second)
    new = [variable for variable in second.domain if variable.name not in shared]
    new_sizes = [len(variable.states) for variable in new]
    check_listable(first.probabilities.size * prod(new_sizes))
    _check_defined(first.marginal(shared), second.marginal(shared))

    table = second.marginal([*shared, *(v.name for v in new)]).probabilities
    totals = table.sum(axis=tuple(range(len(shared), table.ndim)), keepdims=True)
    conditional = table / np.where(totals > 0, totals, 1)
    spread = [len(v.states) if v.name in shared else 1 for v in first.domain]
    padded = first.probabilities.reshape([*first.domain.sizes, *[1] * len(new)])
    joint = padded * conditional.reshape([*spread, *new_sizes])
    return Distribution([*first.domain, *new], joint)


def product(first: Distribution, second: Distribution) -> Distribution:
    """Join two distributions over different variables as independent.

    Parameters
    ----------
    first, second : Distribution
        With no variable in common.

    Returns
    -------
    Distribution
        Over the variables of `first`, then those of `second`.

    Examples
    --------
    >>> coin = Distribution({"coin": ["heads", "tails"]}, [0.5, 0.5])
    >>> sky = Distribution({"sky": ["clear", "cloudy"]}, [0.9, 0.1])
    >>> product(coin, sky).probabilities
    array([[0.45, 0.05],
           [0.45, 0.05]])
    """
    if shared := shared_names(first, second):
        raise ValueError(
            f"A product needs different variables, but both sides have {shared}. "
            "compose joins distributions that overlap."
        )
    return compose(first, second)


def anticipate(
    first: Distribution, second: Distribution, names: str | Iterable[str]
) -> Distribution:
    """Compose two distributions, ready to follow one over other variables.

    This operator stands in for associativity: for a distribution `m` over `names`,
    ``compose(compose(m, first), second)`` is
    ``compose(m, anticipate(first, second, names))``.

    Parameters
    ----------
    first, second : Distribution
        The distributions to compose.
    names : str or collection of str
        The variables of the distribution that will come before them.

    Returns
    -------
    Distribution
        Over the variables of both arguments, starting with those in `names` that
        only `second` has.

    Examples
    --------
    >>> a = Distribution({"a": [0, 1]}, [0.5, 0.5])
    >>> ab = Distribution({"a": [0, 1], "b": [0, 1]}, [[0.4, 0.1], [0.1, 0.4]])
    >>> anticipate(a, ab, ["b"]).probabilities
    array([[0.25, 0.25],
           [0.25, 0.25]])
    """
    earlier = {names} if isinstance(names, str) else set(names)
    if not all(isinstance(name, str) for name in earlier):
        raise TypeError(f"names must hold variable names, not {names!r}.")
    ahead = [n for n in second.names if n in earlier and n not in first.names]
    return compose(product(second.marginal(ahead), first), second)


def _check_defined(ours: Distribution, theirs: Distribution) -> None:
    if (clashes := (ours.probabilities > 0) & (theirs.probabilities == 0)).any():
        raise undefined(first_marked(ours.domain, clashes))
