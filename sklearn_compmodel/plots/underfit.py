"""The underfit score against the level of the test."""

from collections.abc import Sequence
from typing import Any, Self

from sklearn.base import BaseEstimator

from ..estimator.scoring import make_underfit_scorer
from .canvas import PLAIN_TEXT, Display

_ALPHAS = (0.001, 0.003, 0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 0.999)


class UnderfitDisplay(Display):
    """The underfit score at each level alpha.

    A low alpha rules out few sources, so its worst case is the more cautious. A steep
    curve means that the scored rows are too few to vouch for the model.

    Parameters
    ----------
    alphas, scores : sequence of float
        The levels, and the score at each.
    name : str, default=None
        The curve's entry in the legend.

    Attributes
    ----------
    line_ : matplotlib Line2D
        The curve.
    ax_, figure_
        The axes and their figure.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_compmodel import CompositionalModelEstimator
    >>> X, y = load_iris(return_X_y=True)
    >>> classifier = CompositionalModelEstimator().fit(X[::2], y[::2])
    >>> display = UnderfitDisplay.from_estimator(classifier, X[1::2], y[1::2])
    >>> display.scores[0] < display.scores[-1]
    True
    """

    def __init__(
        self, alphas: Sequence[float], scores: Sequence[float], name: str | None = None
    ) -> None:
        self.alphas = alphas
        self.scores = scores
        self.name = name

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        X: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        alphas: Sequence[float] = _ALPHAS,
        name: str | None = None,
        ax: Any = None,
    ) -> Self:
        """Score a fitted estimator on held-out rows at each level, and draw that.

        Parameters
        ----------
        estimator : estimator
            Whatever `make_underfit_scorer` scores, pipelines and searches too.
        X, y, sample_weight
            The held-out rows, as in `score`.
        alphas : sequence of float, default=twelve levels from 0.001 to 0.999
            The levels of the test.
        name : str, default=None
            The curve's entry in the legend.
        ax : matplotlib Axes, default=None
            Where to draw. By default, in a new figure.

        Returns
        -------
        UnderfitDisplay
        """
        alphas = sorted(alphas)
        scores = [
            make_underfit_scorer(aggression=alpha)(estimator, X, y, sample_weight)
            for alpha in alphas
        ]
        return cls(alphas, scores, name).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or in a new figure."""
        ax = self._open(ax)
        (self.line_,) = ax.plot(self.alphas, self.scores, ".-", label=self.name)
        ax.set(xlabel="Level of the test, alpha", ylabel="Underfit score")
        if self.name is not None:
            for text in ax.legend(loc="lower right").get_texts():
                text.set(**PLAIN_TEXT)
        return self
