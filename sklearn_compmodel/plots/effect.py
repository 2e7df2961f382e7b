"""What a feature, or a pair of features, does to the target."""

from collections.abc import Sequence
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from ..columns import Column
from ..columns.encoding import columns_of
from ..estimator import prediction
from ..estimator.attribution import typical_rows
from ..estimator.explanation import class_position
from ..estimator.state import FittedState, fitted_state
from .canvas import PLAIN_TEXT, Display, short_names

# The rows that each point is a mean over, and the states that are drawn of one
# feature or of each of two. A pair then takes about 100,000 predictions.
_N_ROWS = 256
_MOST_STATES = {1: 40, 2: 20}
_MOST_CLASSES = 10  # Colours repeat beyond this.


class EffectDisplay(Display):
    """The mean prediction when a feature, or a pair, is set to each of its states.

    This is partial dependence: the other features keep their values. It describes
    the model, not a cause. One feature gives a line for each class, and a pair a map.

    Parameters
    ----------
    states : mapping of str to sequence of str
        The labels of the states of one or two features.
    effects : ndarray of shape (n_states, [n_states,] n_outcomes)
        The mean probability of each class, or the mean of a numeric target.
    outcomes : sequence of str
        What each of those is called.
    n_ordered : int, default=0
        So many leading states of the first feature lie on a scale.

    Attributes
    ----------
    lines_ : list of matplotlib Line2D
        For one feature, the points of each outcome.
    image_ : matplotlib AxesImage
        For a pair, the map.
    ax_, figure_
        The axes and their figure.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_compmodel import CompositionalModelEstimator
    >>> classifier = CompositionalModelEstimator().fit(*load_iris(return_X_y=True))
    >>> EffectDisplay.from_estimator(classifier, 3).outcomes
    ['P(target = 0)', 'P(target = 1)', 'P(target = 2)']
    """

    def __init__(
        self,
        states: dict[str, Sequence[str]],
        effects: NDArray[np.float64],
        outcomes: Sequence[str],
        n_ordered: int = 0,
    ) -> None:
        self.states = states
        self.effects = effects
        self.outcomes = outcomes
        self.n_ordered = n_ordered

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        features: Any,
        X: Any = None,
        *,
        label: Any = None,
        ax: Any = None,
    ) -> Self:
        """Draw the effect of one or two features of a classifier or regressor.

        Parameters
        ----------
        estimator : CompositionalModelEstimator or CompositionalRegressor
            Fitted with y. Of a pipeline, pass the last step.
        features : str, int or pair of them
            By name or position. Of many states, a scale shows evenly spaced ones, and
            any other feature its commonest.
        X : array-like or data frame, default=None
            The rows to average over, of which 256 are drawn. By default the model
            draws its own.
        label : class label, default=None
            The class to show. By default, the second of two; of more, the commonest
            ten for one feature and the commonest for a pair.
        ax : matplotlib Axes, default=None
            Where to draw. By default, in a new figure.

        Returns
        -------
        EffectDisplay
        """
        state = fitted_state(estimator)
        state.require_target()
        domain, typical = state.model.domain, typical_rows(state.model)
        chosen = domain.positions(features)
        if len(chosen) not in _MOST_STATES or state.n_features in chosen:
            raise ValueError(f"features must be one or two columns of X: {features!r}.")
        codes = typical[:_N_ROWS, :-1]
        if X is not None:
            codes = prediction.map_blocks(estimator, X, lambda _, codes: codes)
            codes = np.random.default_rng(0).permutation(np.asarray(codes))[:_N_ROWS]
        columns = [columns_of(domain)[j] for j in chosen]
        shown = [
            _shown(column, typical[:, j], _MOST_STATES[len(chosen)])
            for j, column in zip(chosen, columns, strict=True)
        ]
        chances = []
        for states in product(*shown):
            codes[:, list(chosen)] = states
            chances.append(prediction.posterior(state, codes).mean(axis=0))
        most = _MOST_CLASSES if len(chosen) == 1 else 1
        outcomes, values = _outcomes(state, typical[:, -1], label, most)
        return cls(
            {
                column.name: [str(column.states[at]) for at in states]
                for column, states in zip(columns, shown, strict=True)
            },
            (np.array(chances) @ values).reshape(*map(len, shown), -1),
            outcomes,
            int((shown[0] < columns[0].n_ordered).sum()),
        ).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or in a new figure."""
        names, outcomes = short_names(list(self.states)), short_names(self.outcomes)
        labels = [short_names(states) for states in self.states.values()]
        longest = [0.06 * max(map(len, texts)) for texts in labels]
        ax = self._open(ax, 7.2 + sum(longest[1:]), 4 + longest[0])
        if len(names) == 1:
            self._draw_lines(ax, outcomes)
        else:
            self.image_ = ax.imshow(
                self.effects[..., 0].T, origin="lower", aspect="auto"
            )
            bar = self.figure_.colorbar(self.image_, ax=ax)
            bar.set_label(outcomes[0], **PLAIN_TEXT)
            ax.set_yticks(range(len(labels[1])), labels[1], size=8, **PLAIN_TEXT)
            ax.set_ylabel(names[1], **PLAIN_TEXT)
        slant = {"rotation": 60, "ha": "right", "rotation_mode": "anchor"}
        # A scale can be read from a few of its labels.
        ticks = [
            *range(0, self.n_ordered, max(1, round(self.n_ordered / 12))),
            *range(self.n_ordered, len(labels[0])),
        ]
        is_crowded = len(ticks) * longest[0] > 4
        style = {**PLAIN_TEXT, **(slant if is_crowded else {})}
        ax.set_xticks(ticks, [labels[0][at] for at in ticks], size=8, **style)
        ax.set_xlabel(names[0], **PLAIN_TEXT)
        return self

    def _draw_lines(self, ax: Any, outcomes: Sequence[str]) -> None:
        self.lines_: list[Any] = []
        for effects in self.effects.T:
            self.lines_ += ax.plot(effects, "o", ms=4)
            ax.plot(effects[: self.n_ordered], color=self.lines_[-1].get_color())
        ax.grid(color="0.93")
        ax.set_xlim(-0.5, len(self.effects) - 0.5)
        if len(outcomes) == 1:
            ax.set_ylabel(outcomes[0], **PLAIN_TEXT)
            return
        ax.set_ylabel("Probability")
        legend = ax.legend(
            self.lines_, outcomes, loc="upper left", bbox_to_anchor=(1, 1), fontsize=8
        )
        for text in legend.get_texts():
            text.set(**PLAIN_TEXT)


def _commonest(drawn: NDArray[Any], first: int, stop: int, most: int) -> NDArray[Any]:
    counts = np.bincount(drawn, minlength=stop)[first:]
    return first + np.sort(np.argsort(-counts, kind="stable")[:most])


def _shown(column: Column, drawn: NDArray[Any], most: int) -> NDArray[Any]:
    """Return the states to draw: those on a scale, then the others."""
    n_ordered = column.n_ordered
    spaced = np.linspace(0, n_ordered - 1, min(n_ordered, most)).round().astype(int)
    return np.append(spaced, _commonest(drawn, n_ordered, len(column.states), most))


def _outcomes(
    state: FittedState, drawn: NDArray[Any], label: Any, most: int
) -> tuple[list[str], NDArray[np.float64]]:
    """Return what is drawn, and what each state of the target adds to each."""
    target = state.target
    if not state.has_classes:
        if label is not None:
            raise ValueError("label names a class, and a regressor has none.")
        return [f"Mean of {target.name}"], target.means[:, None]
    size = len(target.states)
    if label is not None:
        classes = [class_position(state, label)]
    else:
        classes = [1] if size == 2 else _commonest(drawn, 0, size, most).tolist()
    names = [f"P({target.name} = {target.states[k]})" for k in classes]
    return names, 1.0 * (np.arange(size)[:, None] == classes)
