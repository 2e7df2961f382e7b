"""The compositional model: low-dimensional tables, composed from left to right."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .. import coding
from ..domain import Domain, Names
from ..exceptions import QueryTooCostlyError
from ..factors import Factor, Network, Terms, sizes_in_steps
from ..inference.arrays import Codes, Floats
from ..inference.conditionals import ChainLink, Table, split_into_conditionals
from ..inference.filling import impute
from ..inference.queries import Queries
from ..inference.rows import MAX_ROW_COST, RowInference
from ..inference.sampling import blank_rows, draw_by_rejection, draw_into
from ..tables import Marginal, smoothed_tables
from . import export
from .distribution import Distribution, shared_names
from .validity import check_defined, has_running_intersection

Given = Mapping[Any, Hashable] | None


class CompositionalModel:
    """A joint distribution, kept as a sequence of small ones that are composed.

    The joint table is never listed. A model does not change once it is made.

    Parameters
    ----------
    distributions : sequence of Distribution
        They are composed from left to right.

    Attributes
    ----------
    domain : Domain
        The variables: in order of appearance, or a fitted model's columns.

    Raises
    ------
    ValueError
        If the composition is undefined, or two distributions give a variable
        different states.

    Examples
    --------
    >>> sky = Distribution({"sky": ["clear", "cloudy"]}, [0.5, 0.5])
    >>> rain = Distribution(
    ...     {"sky": ["clear", "cloudy"], "rain": [False, True]},
    ...     [[0.18, 0.02], [0.24, 0.56]],
    ... )
    >>> model = CompositionalModel([sky, rain])
    >>> model.query(["sky"], given={"rain": True}).probabilities
    array([0.125, 0.875])
    >>> model.most_probable()
    {'sky': 'clear', 'rain': False}
    >>> model.is_perfect(), model.perfectize().is_perfect()
    (False, True)
    """

    def __init__(self, distributions: Iterable[Distribution]) -> None:
        parts = tuple(distributions)
        if not all(isinstance(part, Distribution) for part in parts):
            raise TypeError("distributions must be a sequence of Distribution objects.")
        first_holder: dict[str, Distribution] = {}
        for part in parts:
            for name in part.names:
                shared_names(first_holder.setdefault(name, part), part)
        if not first_holder:
            raise ValueError("distributions must hold at least one variable.")
        self.domain = Domain(tuple(p.domain[name] for name, p in first_holder.items()))
        self._parts: tuple[Any, ...] = parts
        self._is_stored = False
        check_defined(self._tables, self.domain, self._queries)

    @classmethod
    def from_marginals(cls, marginals: Iterable[Factor], domain: Domain) -> Self:
        """Return the composition of stored marginals, after smoothing.

        Parameters
        ----------
        marginals : sequence of Marginal, Steps or Terms
            The model keeps read-only copies of their numbers.
        domain : Domain
            Variables that no marginal holds are uniform.

        Returns
        -------
        CompositionalModel
        """
        model = cls.__new__(cls)
        model.__setstate__({"domain": domain, "_parts": marginals, "_is_stored": True})
        return model

    @classmethod
    def from_bytes(cls, data: bytes, domain: Domain) -> Self:
        """Rebuild a fitted model.

        Parameters
        ----------
        data : bytes
            What `to_bytes` returned.
        domain : Domain
            The model's variables, which the bytes do not hold.

        Returns
        -------
        CompositionalModel
        """
        model = cls.from_marginals(coding.decode_model(data, domain.sizes), domain)
        if any(isinstance(factor, Terms) for factor in model.factors):
            model.network.check_terms()
        return model

    def to_bytes(self) -> bytes:
        """Return a fitted model's encoding, which is ``ceil(bits / 8)`` bytes long."""
        return coding.encode_model(self.factors, self.domain.sizes)

    @property
    def marginals(self) -> tuple[Marginal, ...]:
        """The whole-number tables that a fitted model stores."""
        return tuple(part for part in self.factors if isinstance(part, Marginal))

    @cached_property
    def network(self) -> Network:
        """A fitted model's conditionals, with their steps and terms.

        :meta private:
        """
        sizes = sizes_in_steps(self.factors, self.domain.sizes)
        links = []
        for variables, table, source in split_into_conditionals(self._tables, sizes):
            shares = np.ones(1) / table.shape[-1]
            if source < len(self._tables):
                scope, joint = self._tables[source]
                others = [at for at, v in enumerate(scope) if v != variables[-1]]
                shares = joint.sum(axis=tuple(others))
            links.append((variables, table, shares))
        return Network(links, self.factors, self.domain)

    @property
    def factors(self) -> tuple[Factor, ...]:
        """All that a fitted model stores: its tables, steps and terms."""
        if not self._is_stored:
            raise AttributeError(
                "Only a fitted model has stored marginals, bits and bytes. This one "
                "was composed of distributions, whose probabilities have no base."
            )
        return self._parts

    @cached_property
    def bits(self) -> int:
        """The length of a fitted model's encoding."""
        return coding.model_bits(self.factors, self.domain.sizes)

    @cached_property
    def cover(self) -> tuple[tuple[str, ...], ...]:
        """The names of each table's variables, in the order of composition."""
        if not self._is_stored:
            return tuple(part.names for part in self._parts)
        names = self.domain.names
        return tuple(tuple(names[v] for v in part.variables) for part in self.marginals)

    @property
    def distributions(self) -> tuple[Distribution, ...]:
        """The tables that are composed. A fitted model's have been smoothed."""
        return tuple(self._labelled(*table) for table in self._tables)

    @cached_property
    def conditionals(self) -> tuple[ChainLink, ...]:
        """One conditional table for each variable, in the order of composition.

        :meta private:
        """
        return split_into_conditionals(self._tables, self.domain.sizes)

    @cached_property
    def _inference(self) -> RowInference:
        return self.row_inference(MAX_ROW_COST)

    @cached_property
    def _queries(self) -> Queries:
        return Queries(self._inference.log_tables, self.domain)

    @cached_property
    def _tables(self) -> list[Table]:
        if self._is_stored:
            scopes = [marginal.variables for marginal in self.marginals]
            return list(zip(scopes, smoothed_tables(self.marginals), strict=True))
        return [
            (tuple(map(self.domain.index, part.names)), part.probabilities)
            for part in self._parts
        ]

    def query(self, variables: Names, given: Given = None) -> Distribution:
        """Return the exact distribution of some variables, given others.

        Parameters
        ----------
        variables : str or sequence of str
            By name or position.
        given : mapping of str to label, optional
            Known states. A number stands for its bin.

        Returns
        -------
        Distribution
            Its axes are in the order asked.

        Raises
        ------
        QueryTooCostlyError
            If the work would take tables of more than 2**27 cells in all.
        ValueError
            If a name or state is unknown, or the evidence has probability 0.
        """
        kept, evidence = self.domain.positions(variables), self._evidence(given)
        if both := [self.domain.names[v] for v in kept if v in evidence]:
            raise ValueError(f"{both} cannot be both asked for and given.")
        logs = self._queries.log_joint(kept, evidence)
        return self._labelled(kept, np.exp(logs - logs.max()))

    def most_probable(self, given: Given = None) -> dict[str, Hashable]:
        """Return the most probable joint state of all variables that are not given.

        Parameters
        ----------
        given : mapping of str to label, optional
            Known states. Limits and errors are those of `query`.

        Returns
        -------
        dict of str to label
        """
        states = self._queries.most_probable(self._evidence(given))
        found = [(self.domain[v], state) for v, state in sorted(states.items())]
        return {variable.name: variable.states[state] for variable, state in found}

    def is_decomposable(self) -> bool:
        """Say whether each table meets those before it within a single one of them."""
        return has_running_intersection(self.cover)

    def is_perfect(self) -> bool:
        """Say whether every table is a marginal of the joint, to within 1e-9."""
        return all(
            np.allclose(self.query(variables).probabilities, table, rtol=0, atol=1e-9)
            for variables, table in self._tables
        )

    def perfectize(self) -> CompositionalModel:
        """Return the same joint, composed of its own marginals.

        Returns
        -------
        CompositionalModel
            It has the same cover, followed by any variables that the cover left out.
        """
        scopes = [variables for variables, _ in self._tables]
        scopes += [
            c.variables for c in self.conditionals if c.source == len(self.cover)
        ]
        return CompositionalModel([self.query(variables) for variables in scopes])

    def to_pyagrum(self) -> Any:
        """Return the same joint as a ``pyagrum.BayesNet``."""
        return export.to_pyagrum(self)

    def to_pgmpy(self) -> Any:
        """Return the same joint as a ``pgmpy.models.DiscreteBayesianNetwork``."""
        return export.to_pgmpy(self)

    def to_networkx(self) -> Any:
        """Return the conditionals' arrows as a ``networkx.DiGraph``."""
        return export.to_networkx(self)

    def log_probability(self, codes: Codes) -> Floats:
        """Return the log-probability of rows of state positions.

        Parameters
        ----------
        codes : ndarray of shape (n_rows, n_variables)
            Negative cells are summed out.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        if self._is_stored and len(self.factors) > len(self.marginals):
            return self.network.log_probabilities(codes).sum(axis=0)
        return self._inference.log_probability(codes)

    def log_terms(self, codes: Codes) -> Floats:
        """Split `log_probability` among the tables of the cover.

        A sum over connected gaps is shared evenly by the known variables that are
        conditioned on them.

        Parameters
        ----------
        codes : ndarray of shape (n_rows, n_variables)

        Returns
        -------
        ndarray of shape (n_rows, n_terms)
            A column for each table, and one for the uncovered variables if any.
        """
        return self._inference.log_terms(codes)

    def log_posterior(self, codes: Codes, variable: int) -> Floats:
        """Return the log-probabilities of a variable's states in each row.

        Parameters
        ----------
        codes : ndarray of shape (n_rows, n_variables)
            Negative cells are summed out. The variable's own column is ignored, and
            may be absent if it is the last.
        variable : int

        Returns
        -------
        ndarray of shape (n_rows, n_states)
        """
        return self._inference.log_posterior(codes, variable)

    def gap_marginals(self, codes: Codes) -> Iterator[tuple[Any, Any, Any]]:
        """Yield the rows, variables and probabilities (states first) of all gaps."""
        return self._inference.marginals(codes)

    def impute_codes(self, codes: Codes) -> Codes:
        """Give each gap its most probable state, or its median bin.

        Parameters
        ----------
        codes : ndarray of shape (n_rows, n_variables)
            A cell in its variable's `missing_state` is a gap too. Unseen values are
            summed out and stay. So do gaps in a variable with no state to guess.

        Returns
        -------
        ndarray of shape (n_rows, n_variables)
        """
        return impute(self._inference, self.domain, codes)

    def sample_codes(
        self,
        n: int,
        rng: np.random.Generator | np.random.RandomState,
        given: Given = None,
    ) -> Codes:
        """Draw independent rows of state positions, exactly.

        Parameters
        ----------
        n : int
        rng : Generator or RandomState
        given : mapping of str to label, optional
            Known states. Where elimination is too costly, rows are drawn by rejection.

        Returns
        -------
        ndarray of shape (n, n_variables)

        Raises
        ------
        QueryTooCostlyError
            If rejection is needed, and the given states are too improbable for it.
        """
        evidence, sizes = self._evidence(given), self.domain.sizes
        codes, ancestors = (
            blank_rows(sizes, evidence, n),
            self._queries.ancestors(evidence),
        )
        upstream = [c[:2] for c in self.conditionals if c.variables[-1] in ancestors]
        others = [c[:2] for c in self.conditionals if c.variables[-1] not in ancestors]
        try:
            chain = self._queries.conditioned_ancestors(evidence)
        except QueryTooCostlyError:
            chain = None
        if chain is None:  # Outside the handler, whose advice is to take samples.
            draw_by_rejection(codes, upstream, sizes, evidence, rng)
        draw_into(codes, (chain or []) + others, sizes, rng)
        return codes

    def row_inference(self, limit: int) -> RowInference:
        """Return the tables laid out for rows of codes, under another cost limit.

        :meta private:
        """
        return RowInference(self._tables, self.conditionals, self.domain.sizes, limit)

    def __repr__(self) -> str:
        n_tables, n_variables = len(self._parts), len(self.domain)
        return f"<CompositionalModel: {n_variables} variables in {n_tables} tables>"

    def __getstate__(self) -> dict[str, Any]:
        # All else is a cache, many times the size of the tables.
        return {key: vars(self)[key] for key in ("domain", "_parts", "_is_stored")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self._is_stored:  # Copying or unpickling an array makes it writable.
            self._parts = tuple(map(_read_only, self._parts))

    def _labelled(self, variables: Sequence[int], table: Floats) -> Distribution:
        return Distribution._of_weights(
            [self.domain.variables[v] for v in variables], table
        )

    def _evidence(self, given: Given) -> dict[int, int]:
        if given is None:
            return {}
        if not hasattr(given, "items"):
            raise TypeError(f"given must map variables to states, not be {given!r}.")
        return self.domain.states_of(dict(given))


def _read_only(factor: Factor) -> Factor:
    arrays = {k: np.array(v) for k, v in vars(factor).items() if type(v) is np.ndarray}
    for array in arrays.values():
        array.flags.writeable = False
    return replace(factor, **arrays)  # type: ignore[arg-type]
