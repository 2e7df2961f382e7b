"""The cover as a graph of linked variables."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csgraph, csr_array

from .._optional import require
from ..estimator.state import fitted_state
from .canvas import PLAIN_TEXT, Display, fit_labels, short_names, size_in_points
from .links import link_strengths

_LABEL_RADIUS = 1.04


class DependenceGraphDisplay(Display):
    """Variables on a circle, with darker and wider lines for stronger links.

    A table links each variable that it brings in to its other variables, by their
    mutual information given the rest of that table. A term links its last variable
    to the others, by about the information that it adds.

    Parameters
    ----------
    links : mapping of (str, str) to float
        The strength of each link, in bits.
    names : sequence of str
        All variables.

    Attributes
    ----------
    lines_ : matplotlib LineCollection
        The links, weakest first.
    labels_ : list of matplotlib Text
        The names around the circle.
    ax_, figure_
        The axes and their figure.

    Examples
    --------
    >>> display = DependenceGraphDisplay({("a", "b"): 0.3}, ["a", "b", "c"]).plot()
    >>> len(display.lines_.get_segments())
    1
    """

    def __init__(
        self, links: Mapping[tuple[str, str], float], names: Sequence[str]
    ) -> None:
        self.links = links
        self.names = names

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Draw the links of a fitted estimator.

        Parameters
        ----------
        estimator : CompositionalModelEstimator
            A fitted estimator. Of a pipeline, pass the last step.
        ax : matplotlib Axes, default=None
            Where to draw. By default, in a new figure.

        Returns
        -------
        DependenceGraphDisplay
        """
        model = fitted_state(estimator).model
        return cls(link_strengths(model), model.domain.names).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or in a new figure."""
        n = len(self.names)
        position = {name: j for j, name in enumerate(self.names)}
        links = sorted(self.links, key=self.links.__getitem__)
        ends = np.array([[position[a], position[b]] for a, b in links], dtype=np.intp)
        ends = ends.reshape(-1, 2)
        strengths = np.array([self.links[link] for link in links])
        order = _circle_order(ends, n)
        angles = 2 * np.pi * np.argsort(order) / n
        points = np.column_stack([np.cos(angles), np.sin(angles)])

        labels = short_names(self.names)
        n_letters = max(map(len, labels))
        side = min(4.5 + 0.035 * n + 0.11 * n_letters, 16)
        ax = self._open(ax, side + 1, side)
        half = min(size_in_points(ax)) / 2
        font, _ = fit_labels(4 * half, n)
        # Labels take up to 60% of the radius; beyond that their font shrinks.
        font = min(font, 1.2 * half / n_letters)
        radius = (half - 0.55 * font * n_letters - 4) / _LABEL_RADIUS
        _, step = fit_labels(2 * np.pi * radius, n)
        self.labels_ = [
            _write_outwards(ax, labels[j], angles[j], font) for j in order[::step]
        ]
        colors = require("matplotlib.colors", "plot")
        strongest = strengths.max(initial=1e-9)
        self.lines_ = require("matplotlib.collections", "plot").LineCollection(
            _chords(points[ends[:, 0]], points[ends[:, 1]]),
            array=strengths,
            cmap=colors.LinearSegmentedColormap.from_list("", ["0.9", "C0", "navy"]),
            clim=(0, strongest),
            linewidths=0.6 + 0.4 * font * strengths / strongest,
        )
        ax.add_collection(self.lines_)
        ax.scatter(*points.T, (0.5 * font) ** 2, "0.2", zorder=3)
        limits = -half / radius, half / radius
        ax.set(xlim=limits, ylim=limits, aspect="equal")
        ax.set_axis_off()
        label = "Information (bits)"
        self.figure_.colorbar(
            self.lines_, ax=ax, label=label, shrink=0.5, fraction=0.04
        )
        return self


def _circle_order(ends: NDArray[np.intp], n: int) -> NDArray[np.intp]:
    """Walk the tree of the strongest links, so that those never cross.

    `ends` lists the links from the weakest up.
    """
    # A hub, dearer than any link, joins the parts of the graph.
    spokes = np.column_stack([np.arange(n), np.full(n, n)])
    first, second = np.vstack([ends[::-1], spokes]).T.astype(np.int32)
    costs = np.arange(1, len(first) + 1)
    graph = csr_array((costs, (first, second)), shape=(n + 1, n + 1))
    tree = csgraph.minimum_spanning_tree(graph)
    return csgraph.depth_first_order(tree, n, directed=False)[0][1:]


def _chords(starts: NDArray[Any], stops: NDArray[Any]) -> NDArray[np.float64]:
    """Return curves that bend towards the centre, long ones the most."""
    along = np.linspace(0, 1, 24)[:, None, None]
    length = np.linalg.norm(stops - starts, axis=1, keepdims=True)
    pull = (starts + stops) / 2 * (0.85 - 0.4 * length)
    curves = (1 - along) ** 2 * starts + 2 * along * (1 - along) * pull
    return (curves + along**2 * stops).swapaxes(0, 1)


def _write_outwards(ax: Any, text: str, angle: float, font: float) -> Any:
    on_left = np.cos(angle) < 0
    return ax.text(
        _LABEL_RADIUS * np.cos(angle),
        _LABEL_RADIUS * np.sin(angle),
        text,
        rotation=np.degrees(angle) + 180 * on_left,
        rotation_mode="anchor",
        ha="right" if on_left else "left",
        va="center",
        fontsize=font,
        **PLAIN_TEXT,
    )
