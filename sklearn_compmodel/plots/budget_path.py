"""Training and held-out fit against the model's bits."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from ..estimator.path import BudgetPath, budget_path
from .canvas import Display


class BudgetPathDisplay(Display):
    """Log-likelihood against bits, with a colour for each base.

    Held-out fit is solid and training fit is dashed. A vertical line marks the bits of
    the data, which is the limit of the stopping rule.

    Parameters
    ----------
    path : BudgetPath
        The result of `budget_path`.

    Attributes
    ----------
    test_lines_, train_lines_ : list of matplotlib Line2D
        A line for each base.
    ax_, figure_
        The axes and their figure.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_compmodel import CompositionalModelEstimator
    >>> X, y = load_iris(return_X_y=True)
    >>> display = BudgetPathDisplay.from_estimator(
    ...     CompositionalModelEstimator(), X, y, ratios=[0.2, 1], bases=[20, "auto"]
    ... )
    >>> display.path.model_bits.shape
    (2, 2)
    """

    def __init__(self, path: BudgetPath) -> None:
        self.path = path

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        X: Any,
        y: Any = None,
        *,
        ax: Any = None,
        **options: Any,
    ) -> Self:
        """Fit clones of an estimator for each budget and base, and draw their fit.

        Parameters
        ----------
        estimator, X, y
            As in `budget_path`.
        ax : matplotlib Axes, default=None
            Where to draw. By default, in a new figure.
        **options
            Passed to `budget_path`, such as `ratios` and `bases`.

        Returns
        -------
        BudgetPathDisplay
        """
        return cls(budget_path(estimator, X, y, **options)).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or in a new figure."""
        ax, path = self._open(ax), self.path
        self.test_lines_: list[Any] = []
        self.train_lines_: list[Any] = []
        order = np.argsort(path.ratios)
        for row, base in enumerate(path.bases):
            bits = path.model_bits[row, order]
            test = path.test_log_likelihood[row, order]
            train = path.train_log_likelihood[row, order]
            self.test_lines_ += ax.plot(bits, test, "o-", ms=4, label=f"base={base}")
            color = self.test_lines_[-1].get_color()
            self.train_lines_ += ax.plot(bits, train, ".--", lw=1, color=color)
        ax.plot([], [], "-", color="0.4", label="held-out rows")
        ax.plot([], [], "--", lw=1, color="0.4", label="training rows")
        ax.axvline(path.data_bits, color="0.2", ls=":", label="bits of the data")
        # A logarithmic axis has no place for the empty model.
        ax.set_xscale("log" if path.model_bits.all() else "linear")
        ax.set(xlabel="Bits of the model", ylabel="Log-likelihood (nats a row)")
        ax.legend()
        return self
