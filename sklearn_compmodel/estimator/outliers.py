"""An outlier detector that reads how improbable a row is under a joint model."""

from __future__ import annotations

import warnings
from numbers import Real
from operator import index
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import OutlierMixin, clone
from sklearn.utils.validation import check_is_fitted, validate_data

from .. import columns
from ..columns.encoding import columns_of
from ..columns.settings import is_word
from ..domain import GAP
from ..hashing import Keys, scramble, uniforms
from .estimator import CompositionalModelEstimator
from .fences import Fences, fences_of, has_slip, quantiles
from .inputs import checked_table, header_of
from .joint import OnJointModel
from .prediction import coded_blocks, log_recorded
from .scoring.events import cell_keys
from .state import FittedState, fitted_state

# The customary level of a test.
_AUTO_SHARE = 0.05
# Enough rows to place that quantile, while the second fit stays like the first.
_HELD_OUT_SHARE = 0.25
# A joint model learns a cluster of outliers among its training rows, which single
# columns do far less. More weight would blunt it to odd combinations.
_COLUMNS_WEIGHT = 0.5


class CompositionalOutlierDetector(OutlierMixin, OnJointModel):
    """Flag the rows that a joint model of the table finds least probable.

    A row's score is its log-probability, plus half of that under independent columns,
    which outliers among the training rows sway less. Its gaps are first drawn from the
    model, seeded by the row. So a row with gaps is flagged about as often as a complete
    one, and always alike. A row with a slip ranks below those without: a negative
    number in a column that has next to none, or one far beyond all usual values.

    Parameters
    ----------
    estimator : CompositionalModelEstimator, default=None
        The settings of the joint model. It is cloned, and fitted without y. The
        default is ``CompositionalModelEstimator(missing="marginalize")``.
    contamination : "auto" or float, default="auto"
        The share of the training rows to flag, in (0, 0.5]. A model finds those rows
        more probable than new ones, so "auto" lowers the threshold by what a second
        fit loses on held-out rows, and flags about 5% of new rows of the same kind.

    Attributes
    ----------
    estimator_ : CompositionalModelEstimator
        The fitted joint model. Its `explain` says what is odd about a row.
    offset_ : float
        The threshold: ``decision_function = score_samples - offset_``.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of the columns. Set only if X has names that are all strings.

    Examples
    --------
    >>> X = [["cloudy", "wet"], ["clear", "dry"]] * 100
    >>> detector = CompositionalOutlierDetector().fit(X)
    >>> detector.predict([["cloudy", "wet"], ["clear", "wet"]])
    array([ 1, -1])
    """

    _key = "detector"

    def __init__(
        self,
        estimator: CompositionalModelEstimator | None = None,
        *,
        contamination: str | float = "auto",
    ) -> None:
        self.estimator = estimator
        self.contamination = contamination

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the model and the threshold. If that fails, the earlier fit stays.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The table, which may have gaps and some outliers itself.
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None
            Whole numbers are counts of rows. Any other weights are relative.

        Returns
        -------
        self
        """
        share: Any = self.contamination
        is_auto = is_word(share, "auto")
        if not (is_auto or (isinstance(share, Real) and 0 < float(share) <= 0.5)):
            raise ValueError(
                f"contamination must be 'auto' or in (0, 0.5], got {share!r}."
            )
        table = columns.read_table(X)
        estimator = self._unfitted().fit(X, sample_weight=sample_weight)
        given = columns.read_weights(sample_weight, table.n_rows)
        weights = np.ones(table.n_rows) if given.values is None else given.values
        scorer, scores = _Scorer.fitted(estimator, table, weights / given.unit)
        offset = quantiles(scores, weights, _AUTO_SHARE if is_auto else share)
        if is_auto:
            offset -= _optimism(estimator, table, weights, given.unit)
        self.estimator_, self._scorer, self.offset_ = estimator, scorer, offset
        validate_data(self, header_of(X), skip_check_array=True)
        return self

    def score_samples(self, X: Any) -> NDArray[np.float64]:
        """Return each row's score, in nats. The lower it is, the odder the row.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        check_is_fitted(self)
        return self._scorer.scores(checked_table(self, X, self._scorer.state))

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Return each row's score less the threshold, which is negative for outliers.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> NDArray[np.int_]:
        """Return -1 for each outlier, and 1 for each other row.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return np.where(self.decision_function(X) < 0, -1, 1)

    def _learned(self) -> dict[str, Any]:
        return {
            "offset": self.offset_,
            "log_shares": [logs.tolist() for logs in self._scorer.log_shares],
            "fences": [[j, *ends] for j, ends in self._scorer.fences.items()],
            "slip_cost": self._scorer.slip_cost,
        }

    def _restore(
        self, offset: Any, log_shares: Any, fences: Any, slip_cost: Any
    ) -> None:
        state = fitted_state(self.estimator_)
        domain = state.model.domain
        logs = [np.array(own, float) for own in log_shares]
        ends = {index(j): (float(low), float(high)) for j, low, high in fences}
        scales = {j for j, column in enumerate(columns_of(domain)) if column.scale}
        shapes = [(size,) for size in domain.sizes]
        if [own.shape for own in logs] != shapes or not scales.issuperset(ends):
            raise ValueError("Its detector does not match its columns.")
        self.offset_ = float(offset)
        self._scorer = _Scorer(state, logs, ends, float(slip_cost))


class _Scorer(NamedTuple):
    """A joint model, the log-share of each column's states, and the cost of slips."""

    state: FittedState
    log_shares: list[NDArray[np.float64]]
    fences: Fences
    slip_cost: float

    @classmethod
    def fitted(
        cls, fitted: CompositionalModelEstimator, table: columns.InputTable, rows: Any
    ) -> tuple[_Scorer, NDArray[np.float64]]:
        """Return the scorer of a table's weighted rows, and their scores."""
        state, log_shares = fitted_state(fitted), []
        codes = columns.encode(table, state.model.domain)
        for own, size in zip(codes.T, state.model.domain.sizes, strict=True):
            counts = np.bincount(own[own >= 0], rows[own >= 0], size) + 0.5
            log_shares.append(np.log(counts / counts.sum()))
        scores = cls(state, log_shares, {}, 0.0).scores(table)
        # One cell's cost is lost among those of a wide row, unless it spans them all.
        cost = float(np.ptp(scores[rows > 0]))
        fences = fences_of(table, state.model.domain, rows)
        scores -= cost * has_slip(table, state.model.domain, fences)
        return cls(state, log_shares, fences, cost), scores

    def scores(self, table: columns.InputTable) -> NDArray[np.float64]:
        blocks = coded_blocks(self.state, table, expects_gaps=True)
        return np.concatenate(
            [
                self._of_block(table.rows(at.start, at.stop), codes)
                for at, codes in blocks
            ]
        )

    def _of_block(self, table: columns.InputTable, codes: NDArray[Any]) -> Any:
        state = self.state
        within = columns.log_within(table, state.model.domain, state.novelty_cost)
        if (codes == GAP).any():
            codes, drawn = _completed(state, codes, _row_keys(table))
            within += drawn
        alone = within + sum(
            np.where(own >= 0, logs[own.clip(0)], -state.novelty_cost)
            for own, logs in zip(codes.T, self.log_shares, strict=True)
        )
        slips = self.slip_cost * has_slip(table, state.model.domain, self.fences)
        return log_recorded(state, codes, within) + _COLUMNS_WEIGHT * alone - slips


def _row_keys(table: columns.InputTable) -> Keys:
    keys = np.zeros(table.n_rows, np.uint64)
    for j in range(table.n_columns):
        keys = scramble(keys, cell_keys(table.cells(j)))
    return keys


def _completed(state: FittedState, codes: NDArray[Any], keys: Keys) -> tuple[Any, Any]:
    """Draw the gaps' states, and values in them, whose log-probability comes second."""
    is_gap, within = codes == GAP, np.zeros(len(codes))
    codes = np.where(
        is_gap, state.model.complete_codes(codes, keys.view(np.int64)), codes
    )
    for j, column in enumerate(columns_of(state.model.domain)):
        rows = np.flatnonzero(is_gap[:, j] & (codes[:, j] < column.n_bins))
        if column.bins and len(rows):
            shares = uniforms(keys[rows], j)
            points = column.quantiles(codes[rows, j].astype(np.intp), shares)
            within[rows] += column.bins.spread.log_probabilities(points)
    return codes, within


def _optimism(
    estimator: CompositionalModelEstimator,
    table: columns.InputTable,
    weights: NDArray[Any],
    unit: int,
) -> float:
    """Return how much lower the threshold lies for new rows than for training rows."""
    kept, held = _hold_out(table, weights, unit)
    if not (kept.any() and held.any()):
        return 0.0
    with warnings.catch_warnings(action="ignore"):  # The first fit has spoken.
        second = clone(estimator).fit(table.data, sample_weight=kept / unit)
        scores = _Scorer.fitted(second, table, kept / unit)[1]
    known, new = (quantiles(scores, part, _AUTO_SHARE) for part in (kept, held))
    return max(known - new, 0.0)


def _hold_out(
    table: columns.InputTable, weights: NDArray[Any], unit: int
) -> NDArray[np.float64]:
    """Return each row's weight among the rows that are kept, and among the others.

    The copies of a record are dealt to both sides, and its first row carries them. So
    neither the order of the rows matters, nor whether they are repeated or weighted.
    """
    keys, firsts, ids = np.unique(
        _row_keys(table), return_index=True, return_inverse=True
    )
    totals = np.bincount(ids, weights)
    n_copies = (totals if unit == 1 else np.bincount(ids, weights > 0)).clip(1)
    held = totals / n_copies * np.floor(n_copies * _HELD_OUT_SHARE + uniforms(keys, 0))
    parts = np.zeros((2, len(ids)))
    parts[:, firsts] = totals - held, held
    return parts
