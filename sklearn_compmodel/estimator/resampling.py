"""`bootstrap`: how far a model's answers and links can be trusted."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from math import log2
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_scalar
from sklearn.utils.parallel import Parallel, delayed

from .._typing import Floats
from ..domain import Names
from ..model import CompositionalModel
from ..model.composition import Given
from ..rows import count_tables
from .class_weights import weigh_classes
from .estimator import CompositionalModelEstimator
from .halves import Halves
from .intervals import Respondents, interval_of
from .links import link_strengths
from .regressor import CompositionalRegressor
from .sampling import as_generator
from .state import install

Resampled = CompositionalModelEstimator | CompositionalRegressor


class Bootstrap:
    """What `bootstrap` returns: a fit to all rows, and refits to halves of them.

    It holds the coded rows too, so share it only as you would share the data.

    Attributes
    ----------
    estimator : CompositionalModelEstimator or CompositionalRegressor
        Fitted to all rows. The intervals are for its answers.
    models : tuple of CompositionalModel
        The refits, on the same states. Their spread shows the part that chance has in
        any figure, but not the model's bias.
    """

    def __init__(
        self,
        estimator: CompositionalModelEstimator | CompositionalRegressor,
        models: Sequence[CompositionalModel],
        respondents: Respondents,
        n_half: float,
    ) -> None:
        self.estimator, self.models = estimator, tuple(models)
        self._respondents, self._n_half = respondents, n_half

    def interval(
        self, variables: Names, given: Given = None, confidence: float = 0.95
    ) -> tuple[Floats, Floats]:
        """Return bounds for the population's shares that a query estimates.

        They allow for chance, which the refits show, and for the model's bias, which
        the subgroup's own rows show. They always hold the model's answer.

        Parameters
        ----------
        variables, given
            As for `CompositionalModel.query`.
        confidence : float, default=0.95
            The share of such intervals that should hold the population's value.

        Returns
        -------
        low, high : ndarray
            Shaped like ``estimator.model_.query(variables, given).probabilities``.
        """
        if not (isinstance(confidence, Real) and 0 < confidence < 1):
            raise ValueError(
                f"confidence must lie between 0 and 1, like 0.95; got {confidence!r}."
            )
        model = self.estimator.model_
        kept = model.domain.positions(variables)
        answer, *refits = (
            each.query(kept, given).probabilities for each in (model, *self.models)
        )
        condition = model.domain.condition(given)
        direct = self._respondents.shares(kept, condition)
        low, high = interval_of(answer, refits, direct, confidence)
        # What the condition itself settles is in no doubt.
        is_open = np.ones((), bool)
        for v in kept:
            allowed = condition.allowed.get(v, np.ones(model.domain.sizes[v]))
            is_open = np.logical_and.outer(is_open, allowed)
        is_open &= is_open.sum() > 1
        return np.where(is_open, low, answer), np.where(is_open, high, answer)

    def link_stability(self) -> dict[tuple[str, str], float]:
        """Return the share of refits that link each pair, the most stable first.

        A refit links a pair if the strength that the dependence graph would show is
        more than chance gives: the bits that BIC charges for one parameter. Half the
        rows show fewer links than all, so a weak but real link may have a low share.

        Returns
        -------
        dict of (str, str) to float
            The pairs that any refit links, named in the order of the columns. Of
            equally stable links the stronger comes first.
        """
        least = log2(self._n_half + 2) / (2 * self._n_half)
        position = self.estimator.domain_.index
        found = defaultdict(list)
        for model in self.models:
            for (a, b), bits in link_strengths(model)[0].items():
                if bits > least:
                    found[(a, b) if position(a) < position(b) else (b, a)].append(bits)
        ranked = sorted(found, key=lambda p: (-len(found[p]), -sum(found[p])))
        return {pair: len(found[pair]) / len(self.models) for pair in ranked}

    def __repr__(self) -> str:
        n_variables = len(self.estimator.domain_)
        return f"<Bootstrap: {len(self.models)} refits of {n_variables} variables>"


def bootstrap(
    estimator: CompositionalModelEstimator | CompositionalRegressor,
    X: Any,
    y: Any = None,
    *,
    n_resamples: int = 30,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    random_state: Any = None,
) -> Bootstrap:
    """Refit an estimator on resamples, for intervals and for the stability of links.

    A resample is a random half of the rows. It varies as much as one drawn with
    replacement, but holds no copies, which a search would take for evidence. Rows are
    taken to be independent: clusters and strata are not allowed for.

    Parameters
    ----------
    estimator : CompositionalModelEstimator or CompositionalRegressor
        Supplies the parameters. It need not be fitted, and is not changed.
    X, y
        As in `fit`, but in memory.
    n_resamples : int, default=30
        The number of refits. Fewer make the intervals a little wider.
    sample_weight : array-like of shape (n_samples,), default=None
        Whole numbers are counts of rows. Any other weights are relative.
    n_jobs : int, default=None
        The number of refits to run at once. It never changes the result.
    random_state : int, RandomState or Generator, default=None
        Picks the halves.

    Returns
    -------
    Bootstrap

    Examples
    --------
    >>> X = [["cloudy", "wet"], ["cloudy", "dry"], ["clear", "dry"]] * 100
    >>> result = bootstrap(CompositionalModelEstimator(), X, random_state=0)
    >>> low, high = result.interval("x1", given={"x0": "cloudy"})
    >>> low.round(1), high.round(1)
    (array([0.4, 0.4]), array([0.6, 0.6]))
    >>> result.link_stability()
    {('x0', 'x1'): 1.0}
    """
    if not isinstance(estimator, Resampled):
        raise TypeError(
            "bootstrap takes a CompositionalModelEstimator or CompositionalRegressor; "
            f"got {type(estimator).__name__}. For a pipeline, pass its last step and "
            "the transformed X."
        )
    if y is None and isinstance(estimator, CompositionalRegressor):
        raise ValueError("A CompositionalRegressor requires y, but y is None.")
    check_scalar(n_resamples, "n_resamples", Integral, min_val=2)
    seeds = as_generator(random_state).integers(2**63, size=n_resamples).tolist()
    whole = clone(estimator)
    halves = Halves.of(whole, X, y, sample_weight)
    settings = clone(whole)
    install(whole, halves.learn_whole(settings))
    models = Parallel(n_jobs)(delayed(_refit)(settings, halves, s) for s in seeds)
    rows = halves.training.rows
    return Bootstrap(
        whole, models, _respondents(whole, halves), rows.weight / rows.unit / 2
    )


def _refit(estimator: Resampled, halves: Halves, seed: int) -> CompositionalModel:
    # The fit to all rows has given any warning that concerns the user.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return halves.learn_half(estimator, seed).model


def _respondents(estimator: Resampled, halves: Halves) -> Respondents:
    codes, (weights, unit) = halves.records.codes, halves.records.weights
    assert weights is not None
    domain, rows = halves.training.domain, halves.training.rows
    factors = np.ones(len(codes))
    class_weight = getattr(estimator, "class_weight", None)
    if halves.training.supervised and class_weight is not None:
        weighed = weigh_classes(rows, domain.variables[-1], class_weight)
        (before,), (after,) = (
            count_tables(each, [(len(domain) - 1,)]) for each in (rows, weighed)
        )
        factors = (after / before.clip(1))[codes[:, -1]]
    counts = weights if unit == 1 else np.ones_like(weights)
    return Respondents.of(estimator.model_, codes, counts, factors * weights / counts)
