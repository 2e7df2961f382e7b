"""A listed probability distribution over named variables."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial
from itertools import product
from math import log
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import entr, rel_entr

from .._optional import require
from ..columns import MISSING, OTHER
from ..domain import Condition, Domain, Names, Variable
from ..inference.weighing import Estimate
from .frequencies import frequencies

Unit = Literal["nats", "bits"]

_SUM_TOLERANCE = 1e-6


class Distribution:
    """An immutable table of probabilities, with one axis for each variable.

    Parameters
    ----------
    variables : mapping of str to sequence, or sequence of Variable
        Each variable's name and the labels of its states, in the order of the axes.
    probabilities : array-like
        Non-negative numbers that sum to 1.

    Attributes
    ----------
    domain : Domain
        The variables.
    probabilities : ndarray of shape domain.sizes
        The table, read-only.
    standard_error : ndarray of shape domain.sizes
        How far an estimated query may be from the model's exact answer; otherwise
        zeros. `marginal` and `condition` carry it along.

    Examples
    --------
    >>> weather = Distribution(
    ...     {"sky": ["clear", "cloudy"], "rain": [False, True]},
    ...     [[0.5, 0.0], [0.2, 0.3]],
    ... )
    >>> weather.marginal("rain").probabilities
    array([0.7, 0.3])
    >>> weather.condition({"sky": "cloudy"}).probabilities
    array([0.4, 0.6])
    >>> weather.entropy("sky", unit="bits")
    1.0
    """

    _estimate: Estimate | None = None

    def __init__(
        self,
        variables: Mapping[str, Iterable[Hashable]] | Iterable[Variable],
        probabilities: ArrayLike,
    ) -> None:
        if isinstance(variables, Mapping):
            variables = [_read_variable(*item) for item in variables.items()]
        variables = tuple(variables)
        if not all(isinstance(variable, Variable) for variable in variables):
            raise TypeError("variables must map each name to its states.")
        self._domain = Domain(variables)
        table = np.array(probabilities, dtype=np.float64)
        if table.shape != self._domain.sizes:
            raise ValueError(
                f"probabilities has shape {table.shape}, but the variables "
                f"{list(self.names)} need shape {self._domain.sizes}."
            )
        if not (table >= 0).all():
            raise ValueError("probabilities must not be negative or NaN.")
        total = table.sum()
        if abs(total - 1) > _SUM_TOLERANCE:
            raise ValueError(f"probabilities must sum to 1, not {total}.")
        table /= total
        table.flags.writeable = False
        self._probabilities = table

    @classmethod
    def _of_weights(
        cls,
        variables: Iterable[Variable],
        weights: NDArray[np.float64],
        estimate: Estimate | None = None,
    ) -> Distribution:
        """Normalise a table that the library made. Checks would slow small queries."""
        distribution = cls.__new__(cls)
        distribution._domain = Domain(tuple(variables))
        distribution._probabilities = np.asarray(weights / weights.sum())
        distribution._probabilities.flags.writeable = False
        distribution._estimate = estimate
        return distribution

    @classmethod
    def from_data(cls, X: Any, *, sample_weight: Any = None) -> Distribution:
        """Return the relative frequencies of the rows of a table.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_variables)
            Each distinct value of a column is a state, and so is a gap.
        sample_weight : array-like of shape (n_samples,), optional
            The rows' weights.

        Returns
        -------
        Distribution

        Examples
        --------
        >>> Distribution.from_data([["a"], ["b"], ["a"], ["a"]]).probabilities
        array([0.75, 0.25])
        """
        return cls(*frequencies(X, sample_weight))

    @property
    def domain(self) -> Domain:
        """The variables, in the order of the axes."""
        return self._domain

    @property
    def names(self) -> tuple[str, ...]:
        """The variables' names, in the order of the axes."""
        return self._domain.names

    @property
    def probabilities(self) -> NDArray[np.float64]:
        """The read-only table."""
        return self._probabilities

    @property
    def standard_error(self) -> NDArray[np.float64]:
        """The standard error of each probability, which is 0 unless it is estimated."""
        if self._estimate is None:
            return np.zeros(self.domain.sizes)
        return self._estimate.standard_error

    def marginal(self, names: Names) -> Distribution:
        """Sum out every variable but the named ones.

        Parameters
        ----------
        names : str or sequence of str
            The variables to keep, by name or position.

        Returns
        -------
        Distribution
            Its axes are in the order asked.
        """
        kept = self.domain.positions(names)

        def summed(table: NDArray[np.float64]) -> NDArray[np.float64]:
            moved = np.moveaxis(table, kept, range(len(kept)))
            return moved.sum(axis=tuple(range(len(kept), moved.ndim)))

        return self._derived([self.domain[axis] for axis in kept], summed)

    def condition(self, given: Mapping[str, Any]) -> Distribution:
        """Return the distribution of the other variables, given some states.

        Parameters
        ----------
        given : mapping of str to label, set or slice
            The known state of each of some variables, or the states it may be in.

        Returns
        -------
        Distribution
            Over the variables that are not given a single state.

        Raises
        ------
        ValueError
            If the given states have probability 0.
        """
        found = self.domain.condition(given)
        if not _selected(found, self.probabilities).any():
            raise found.impossible()
        others = [v for axis, v in enumerate(self.domain) if axis not in found.known]
        return self._derived(others, partial(_selected, found))

    def probability(self, states: Mapping[str, Any]) -> float:
        """Return the probability that some variables have the given states.

        Parameters
        ----------
        states : mapping of str to label, set or slice
            The variables left out are summed out.

        Returns
        -------
        float
        """
        return float(_selected(self.domain.condition(states), self.probabilities).sum())

    def entropy(self, names: Names | None = None, *, unit: Unit = "nats") -> float:
        """Return the joint entropy of some variables.

        Parameters
        ----------
        names : str or sequence of str, optional
            All variables by default.
        unit : {"nats", "bits"}, default="nats"

        Returns
        -------
        float
        """
        part = self if names is None else self.marginal(names)
        return _in_unit(entr(part.probabilities).sum(), unit)

    def mutual_information(
        self, first: Names, second: Names, *, given: Names = (), unit: Unit = "nats"
    ) -> float:
        """Return the (conditional) mutual information of two groups of variables.

        Parameters
        ----------
        first, second : str or sequence of str
            The two groups.
        given : str or sequence of str, default=()
            The variables to condition on.
        unit : {"nats", "bits"}, default="nats"

        Returns
        -------
        float
        """
        a, b, c = (
            set(self.domain.positions(names)) for names in (first, second, given)
        )
        apart = self.entropy(a | c) + self.entropy(b | c)
        return _in_unit(apart - self.entropy(a | b | c) - self.entropy(c), unit)

    def interdependence(self, *, unit: Unit = "nats") -> float:
        """Return the divergence from the product of the one-variable marginals.

        This is the measure of interdependence of Jiroušek and Krejčová, who state
        it in bits. For two variables it is their mutual information.

        Parameters
        ----------
        unit : {"nats", "bits"}, default="nats"

        Returns
        -------
        float
        """
        return _in_unit(sum(map(self.entropy, self.names)) - self.entropy(), unit)

    def kl_divergence(self, other: Distribution, *, unit: Unit = "nats") -> float:
        """Return the Kullback-Leibler divergence KL(self || other).

        Parameters
        ----------
        other : Distribution
            Over the same variables, in any order.
        unit : {"nats", "bits"}, default="nats"

        Returns
        -------
        float
            Infinite where `other` forbids a record that this distribution allows.
        """
        if set(self.names) != set(other.names):
            raise ValueError(
                "A divergence needs the same variables on both sides; got "
                f"{list(self.names)} and {list(other.names)}."
            )
        aligned = in_order_of(self.domain, other).marginal(self.names).probabilities
        return _in_unit(rel_entr(self.probabilities, aligned).sum(), unit)

    def to_frame(self) -> Any:
        """Return a pandas frame with one row for each combination of states.

        Returns
        -------
        pandas.DataFrame
            A column of labels for each variable, then ``"probability"``. That name
            gains underscores if a variable has taken it. A column with ``MISSING``
            or ``OTHER`` is categorical, so that it sorts in the order of its states.
        """
        pandas = require("pandas", "pandas")
        records = list(product(*(variable.states for variable in self.domain)))
        frame = pandas.DataFrame(records, columns=list(self.names), dtype=object)
        column = "probability"
        while column in self.names:
            column += "_"
        frame = frame.infer_objects()
        for variable in self.domain:
            if not {MISSING, OTHER}.isdisjoint(variable.states):
                states = pandas.Index(variable.states, object, tupleize_cols=False)
                frame[variable.name] = pandas.Categorical(frame[variable.name], states)
        frame[column] = self.probabilities.flatten()
        return frame

    def __repr__(self) -> str:
        states = {variable.name: list(variable.states) for variable in self.domain}
        table = np.array2string(self.probabilities, precision=4, separator=", ")
        return f"Distribution({states},\n{table})"

    def __reduce__(self) -> tuple[Any, tuple[Any, ...]]:
        return self._of_weights, (self.domain, self.probabilities, self._estimate)

    def _derived(
        self, variables: Iterable[Variable], linear: Callable[[Any], Any]
    ) -> Distribution:
        """Return a linear function of the table, normalised, with its error."""
        table, estimate = linear(self.probabilities), self._estimate
        if estimate is not None:
            total = table.sum()
            runs = [
                run - table * run.sum() / total
                for run in map(linear, estimate.deviations)
            ]
            estimate = Estimate(np.array(runs) / total, estimate.resolution / total)
        return self._of_weights(variables, table, estimate)


def _selected(given: Condition, table: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the part of a table that agrees with what is given."""
    for axis, shares in given.allowed.items():
        table = table * shares.reshape(-1, *[1] * (table.ndim - axis - 1))
    return table[tuple(given.known.get(a, slice(None)) for a in range(table.ndim))]


def shared_names(first: Distribution, second: Distribution) -> list[str]:
    """Return the names in both distributions."""
    return [name for name in first.names if name in second.names]


def in_order_of(variables: Iterable[Variable], part: Distribution) -> Distribution:
    """Put a distribution's states in the order that some of its variables have."""
    for ours in variables:
        if ours.name not in part.names or ours.states == part.domain[ours.name].states:
            continue
        axis = part.domain.index(ours.name)
        labels = list(part.domain)
        theirs, labels[axis] = labels[axis].states, ours
        if set(ours.states) != set(theirs):
            raise ValueError(
                f"{ours.name!r} must have the same states in both distributions; got "
                f"{list(ours.states)} and {list(theirs)}."
            )
        order = list(map(theirs.index, ours.states))
        part = part._derived(labels, partial(np.take, indices=order, axis=axis))
    return part


def _read_variable(name: str, labels: Iterable[Hashable]) -> Variable:
    if not isinstance(name, str):
        raise TypeError(f"A variable's name must be text, not {name!r}.")
    if isinstance(labels, str | set | frozenset) or not isinstance(labels, Iterable):
        raise TypeError(f"The states of {name!r} must be a list, not {labels!r}.")
    states = tuple(labels)
    if not states or len(set(states)) < len(states):
        raise ValueError(f"{name!r} needs one or more distinct states; got {states}.")
    return Variable(name, states)


def _in_unit(nats: float, unit: Unit) -> float:
    if unit not in ("nats", "bits"):
        raise ValueError(f"unit must be 'nats' or 'bits', not {unit!r}.")
    # Differences of entropies can round to just below zero.
    return max(0.0, float(nats)) / (log(2) if unit == "bits" else 1)
