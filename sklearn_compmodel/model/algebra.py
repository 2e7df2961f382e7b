"""Operators that build larger distributions from smaller ones."""

from collections.abc import Iterable
from math import prod

import numpy as np

from .distribution import Distribution, shared_names
from .frequencies import check_listable
from .validity import first_marked


def compose(first: Distribution, second: Distribution) -> Distribution:
    """Extend a distribution by what a second one says of further variables.

    The result is ``first * second / (second's marginal on the shared variables)``.
    It has `first` as a marginal. The operator is not associative, and commutes only
    for arguments that agree on the shared variables.

    Parameters
    ----------
    first, second : Distribution
        A shared variable has the same states in both.

    Returns
    -------
    Distribution
        Over the variables of `first`, then the new ones of `second`.

    Raises
    ------
    ValueError
        Where composition is undefined: `first` allows states of the shared variables
        that `second` forbids.
    QueryTooCostlyError
        If the result would have more than 2**26 cells.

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
        states = first_marked(ours.domain, clashes)
        raise ValueError(
            f"The composition is undefined: the first distribution allows {states}, "
            "to which the second gives probability 0."
        )
