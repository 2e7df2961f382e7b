"""What each feature adds to the log-odds of a target, which is the last variable."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import roots_sh_legendre, softmax

from .._typing import Floats
from ..domain import GAP
from ..factors import NO_CONTRAST
from ..model import CompositionalModel

# A mean over so many rows is within about 2% of a row's own spread.
N_TYPICAL_ROWS = 2048
# Entries or inputs by rows that are held at once. A wide model has 100,000 entries.
_BLOCK_SHARES = 2**20
# Gauss's two points integrate a product of three linear factors from 0 to 1 exactly.
_NODES = 0.5 - 12**-0.5, 0.5 + 12**-0.5
# The way to a sharp prediction bends early. With 32 points the shares miss its end by
# under a millionth of the target's spread.
_WAY = roots_sh_legendre(32)


def typical_rows(model: CompositionalModel) -> NDArray[Any]:
    """Return seeded draws of the model, which stand in for the rows of its fit."""
    return model.sample_codes(N_TYPICAL_ROWS, np.random.default_rng(0))


class Attribution:
    """Splits the log-odds of two states of the target among the features.

    The target's terms are sums of products, whose Shapley values have a closed form.
    Any other entry of the cover that holds the target is shared evenly by its features.
    """

    def __init__(self, model: CompositionalModel) -> None:
        self._model, self._target = model, len(model.domain) - 1
        self._typical = typical_rows(model)
        self._terms = model.network.terms.get(self._target)
        self._owners = [
            ()
            if entry.is_term and entry.variables[-1] == self._target
            else [v for v in entry.variables if v != self._target]
            for entry in model.entries
        ]
        self._has_others = any(
            owners and self._target in entry.variables
            for owners, entry in zip(self._owners, model.entries, strict=True)
        )

    def shares(self, codes: NDArray[Any], rivals: NDArray[Any]) -> Floats:
        """Return (rows x features) shares, each measured from its typical one."""
        usual = self._usual_shares
        return self._shares(codes, rivals) - usual[rivals[:, 0]] + usual[rivals[:, 1]]

    def mean_shares(self, codes: NDArray[Any]) -> Floats:
        """Return what each feature adds to the target's mean, beyond the usual.

        All log-odds move in a line from their typical values to the row's, and each
        feature is credited with its part of the mean's change on the way.
        """
        return self._mean_shares(codes) - self._usual_mean_shares

    @cached_property
    def _usual_mean_shares(self) -> Floats:
        return self._mean_shares(self._typical).mean(axis=0)

    @cached_property
    def _usual_logs(self) -> Floats:
        return self._model.log_posterior(self._typical, self._target).mean(axis=0)

    def _mean_shares(self, codes: NDArray[Any]) -> Floats:
        means = self._model.domain[self._target].means
        moves = self._model.log_posterior(codes, self._target) - self._usual_logs
        slopes = np.zeros_like(moves)
        for node, weight in zip(*_WAY, strict=True):
            chances = softmax(self._usual_logs + node * moves, axis=1)
            slopes += weight * chances * (means - (chances @ means)[:, None])
        shares = -slopes @ self._usual_shares
        for rows in self._blocks(len(codes)):
            if self._terms:
                gaps = slopes[rows] @ self._model.network.outputs[self._target]
                shares[rows] += self._of_terms(self._credits(codes[rows]), gaps)
            for state in range(1, len(means) * self._has_others):
                others = self._of_others(codes[rows], [state, 0])
                shares[rows] += slopes[rows, state, None] * others
        return shares

    @cached_property
    def importances(self) -> Floats:
        """How far each feature's share varies between rows, as parts of 1.

        The rivals are a row's own target and another, drawn by its frequency.
        """
        codes, n_states = self._typical, self._model.domain.sizes[-1]
        if n_states < 2:
            return np.zeros(self._target)
        # Half a row each lets a state that was never drawn be a rival.
        counts = np.bincount(codes[:, -1], minlength=n_states) + 0.5
        own, ends = counts[codes[:, -1]], counts.cumsum()
        drawn = np.random.default_rng(1).random(len(codes)) * (ends[-1] - own)
        others = ends.searchsorted(drawn + own * (drawn >= ends[codes[:, -1]] - own))
        rivals = np.column_stack([codes[:, -1], others.clip(max=n_states - 1)])
        moves = self._shares(codes, rivals) - self._shares(codes[::-1], rivals)
        spreads = np.linalg.norm(moves, axis=0)
        return spreads / (spreads.sum() or 1)

    @cached_property
    def _usual_shares(self) -> Floats:
        """Each feature's mean share of each state's log-odds against the first."""
        means = np.zeros((self._model.domain.sizes[-1], self._target))
        credits: Any = 0.0
        for rows in self._blocks(N_TYPICAL_ROWS):
            codes = self._typical[rows]
            if self._terms:
                credits += self._credits(codes).sum(axis=-1, keepdims=True)
            for state in range(1, len(means) * self._has_others):
                means[state] += self._of_others(codes, [state, 0]).sum(axis=0)
        if self._terms:
            outputs = self._model.network.outputs[self._target]
            for states in self._blocks(len(means)):
                means[states] += self._of_terms(credits, outputs[states] - outputs[0])
        return means / N_TYPICAL_ROWS

    def _shares(self, codes: NDArray[Any], rivals: NDArray[Any]) -> Floats:
        shares = np.zeros((len(codes), self._target))
        for rows in self._blocks(len(codes)):
            if self._terms:
                outputs = self._model.network.outputs[self._target]
                gaps = outputs[rivals[rows, 0]] - outputs[rivals[rows, 1]]
                shares[rows] += self._of_terms(self._credits(codes[rows]), gaps)
            if self._has_others:
                shares[rows] += self._of_others(codes[rows], rivals[rows])
        return shares

    def _blocks(self, n_rows: int) -> list[slice]:
        width = len(self._owners) * self._has_others
        width += self._terms.inputs.size if self._terms else 0
        step = max(1, _BLOCK_SHARES // max(1, width))
        return [slice(start, start + step) for start in range(0, n_rows, step)]

    def _of_others(self, codes: NDArray[Any], rivals: Any) -> Floats:
        rivals = np.broadcast_to(rivals, (len(codes), 2))
        odds = self._model.log_odds_terms(codes, self._target, rivals)
        return odds[:, : len(self._owners)] @ self._evenly

    @cached_property
    def _evenly(self) -> csr_array:
        sizes = np.array(list(map(len, self._owners)))
        features = [v for owners in self._owners for v in owners]
        return csr_array(
            (np.repeat(1 / sizes.clip(1), sizes), features, np.r_[0, sizes.cumsum()]),
            shape=(len(sizes), self._target),
        )

    @cached_property
    def _contrasts(self) -> tuple[Floats, NDArray[np.intp], NDArray[np.intp]]:
        """List the values of the inputs' contrasts, each after its typical mean.

        Return that list, and for each contrast of each input its variable and the
        place of its first state. A gap's code thus finds the mean.
        """
        assert self._terms
        contrasts = self._model.network.contrasts
        used, places = np.unique(self._terms.inputs, return_inverse=True)
        variables = contrasts.variables(used)
        listed = [np.ones(2)] * int(NO_CONTRAST in used)
        for v in np.unique(variables[variables >= 0]).tolist():
            values = contrasts.values(v, used[variables == v])
            means = values[:, self._typical[:, v]].mean(axis=1)
            listed += list(np.column_stack([means, values]))
        firsts = np.cumsum([1, *map(len, listed)])
        return np.concatenate([[], *listed]), variables[places.T], firsts[places.T]

    def _credits(self, codes: NDArray[Any]) -> Floats:
        """Return each factor's part in the move of each input, in each row."""
        listed, variables, firsts = self._contrasts
        states = codes.T.clip(GAP)[variables] * (variables >= 0)[..., None]
        means = listed[firsts - 1, None]
        moves = listed[firsts[..., None] + states] - means
        # Each factor's move counts by the others' product along the way from the means.
        slopes = np.zeros_like(moves)
        for node in _NODES:
            between = means + node * moves
            for at in range(len(between)):
                slopes[at] += np.delete(between, at, axis=0).prod(axis=0) / len(_NODES)
        return moves * slopes

    def _of_terms(self, credits: Floats, gaps: Floats) -> Floats:
        """Add up credits by feature, for some differences of the target's contrasts."""
        assert self._terms
        variables = self._contrasts[1]
        parts = credits * (self._terms.coefficients @ gaps.T)
        shares = np.zeros((self._target, len(gaps)))
        np.add.at(shares, variables[variables >= 0], parts[variables >= 0])
        return shares.T
