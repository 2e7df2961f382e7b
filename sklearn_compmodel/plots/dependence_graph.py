"""The cover as a graph of linked variables."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csgraph, csr_array
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar

from .._optional import require
from ..domain import Domain, Variable
from ..estimator.links import link_strengths
from ..estimator.state import fitted_state
from .canvas import PLAIN_TEXT, Display, fit_labels, short_names, size_in_points

_LABEL_RADIUS = 1.04
# With more lines than this, single ones can no longer be followed.
_LINKS_A_VARIABLE, _LEAST_LINKS = 1.5, 30
# Blanks get a third as many lines, or all that answers leave.
_BLANKS_SHARE = 1 / 3

Links = Mapping[tuple[str, str], float]


class DependenceGraphDisplay(Display):
    """Variables on a circle, with darker and wider lines for stronger links.

    A table links each variable that it brings in to its other variables, by their
    mutual information given the rest of that table. A term links its last variable
    to the others, by about the information that it adds. A link is measured among
    those who answered both. What it owes to blanks is drawn apart, as a dashed line.

    Parameters
    ----------
    links : mapping of (str, str) to float
        The strength of each link, in bits.
    names : sequence of str
        All variables.
    blank_links : mapping of (str, str) to float, default=None
        The bits that each link owes to blanks.

    Attributes
    ----------
    lines_, blank_lines_ : matplotlib LineCollection
        The links that are drawn, weakest first.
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
        self, links: Links, names: Sequence[str], blank_links: Links | None = None
    ) -> None:
        self.links = links
        self.names = names
        self.blank_links = blank_links or {}

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        *,
        threshold: float | None = None,
        focus: str | int | None = None,
        labels: Mapping[str, str] | None = None,
        ax: Any = None,
    ) -> Self:
        """Draw the links of a fitted estimator.

        Parameters
        ----------
        estimator : CompositionalModelEstimator
            A fitted estimator. Of a pipeline, pass the last step.
        threshold : float, default=None
            Draw the links of at least so many bits, and only their variables. By
            default, the strongest ones: three for every two variables, or 30.
        focus : str or int, default=None
            Draw only this variable's links, and their variables.
        labels : mapping of str to str, default=None
            Short labels for some of the names.
        ax : matplotlib Axes, default=None
            Where to draw. By default, in a new figure.

        Returns
        -------
        DependenceGraphDisplay
        """
        model = fitted_state(estimator).model
        links, blank_links = link_strengths(model)
        display = cls(links, model.domain.names, blank_links)
        return display.plot(ax, threshold=threshold, focus=focus, labels=labels)

    def plot(
        self,
        ax: Any = None,
        *,
        threshold: float | None = None,
        focus: str | int | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> Self:
        """Draw on `ax`, or in a new figure. The options are `from_estimator`'s."""
        if threshold is not None:
            check_scalar(threshold, "threshold", Real, min_val=0)
        domain = Domain(tuple(Variable(name, ()) for name in self.names))
        centre = None if focus is None else domain[focus].name
        renamed = {domain[key].name: str(text) for key, text in (labels or {}).items()}
        room = max(_LINKS_A_VARIABLE * len(domain) * (focus is None), _LEAST_LINKS)
        links, n_links = _strongest(self.links, centre, threshold, room)
        # Blanks weaker than every link that is drawn are no rivals for attention.
        least = min(links.values(), default=0) if threshold is None else threshold
        blanks, _ = _strongest(self.blank_links, centre, least, room)
        if threshold is None:
            room = max(_BLANKS_SHARE * room, room - len(links))
            blanks, _ = _strongest(blanks, centre, None, room)
        linked = {centre, *(name for link in (*links, *blanks) for name in link)}
        shows_all = threshold is None and focus is None
        shown = [j for j, name in enumerate(self.names) if shows_all or name in linked]
        if not shown:
            raise ValueError(
                f"No link reaches threshold={threshold}. The strongest has "
                f"{max(self.links.values(), default=0):.2g} bits."
            )
        texts = short_names([renamed.get(name, name) for name in self.names])
        self._draw(ax, {self.names[j]: texts[j] for j in shown}, links, blanks, centre)
        if len(links) < n_links:
            note = f"The {len(links):,} strongest of {n_links:,} links"
            self.ax_.set_title(note, loc="left", fontsize=9, color="0.4")
        return self

    def _draw(
        self,
        ax: Any,
        texts: Mapping[str, str],
        links: Links,
        blanks: Links,
        centre: str | None,
    ) -> None:
        n, labels = len(texts), list(texts.values())
        position = {name: j for j, name in enumerate(texts)}
        ends, blank_ends = (
            np.array(
                [position[name] for link in own for name in link], np.intp
            ).reshape(-1, 2)
            for own in (links, blanks)
        )
        strengths = np.array(list(links.values()))
        only_blank = blank_ends[[link not in links for link in blanks]]
        order = _circle_order(np.vstack([only_blank, ends]), n)
        if centre is not None:
            # The others go round by falling strength.
            ranked = [position[centre], *ends[::-1].ravel(), *order]
            order = np.array(list(dict.fromkeys(ranked)))
        angles = 2 * np.pi * np.argsort(order) / n
        points = np.column_stack([np.cos(angles), np.sin(angles)])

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
        if centre is not None:
            self.labels_[0].set_fontweight("bold")
        collections = require("matplotlib.collections", "plot")
        self.blank_lines_ = collections.LineCollection(
            _chords(points[blank_ends[:, 0]], points[blank_ends[:, 1]], bend=0.75),
            colors="C1",
            linestyles="dashed",
            linewidths=0.8,
            label="Strongest links of blanks",
        )
        ax.add_collection(self.blank_lines_)
        if blanks:
            ax.legend(
                handles=[self.blank_lines_], loc="lower left", frameon=False, fontsize=9
            )
        colors = require("matplotlib.colors", "plot")
        strongest = strengths.max(initial=1e-9)
        self.lines_ = collections.LineCollection(
            _chords(points[ends[:, 0]], points[ends[:, 1]]),
            array=strengths,
            cmap=colors.LinearSegmentedColormap.from_list("", ["0.8", "C0", "navy"]),
            clim=(0, strongest),
            linewidths=0.6 + 0.4 * font * strengths / strongest,
        )
        ax.add_collection(self.lines_)
        ax.scatter(*points.T, (0.5 * font) ** 2, "0.2", zorder=3)
        limits = -half / radius, half / radius
        ax.set(xlim=limits, ylim=limits, aspect="equal")
        ax.set_axis_off()
        label = "Information (bits)" + " among those who answered" * bool(
            self.blank_links
        )
        self.figure_.colorbar(
            self.lines_, ax=ax, label=label, shrink=0.5, fraction=0.04
        )


def _strongest(
    links: Links, centre: str | None, threshold: float | None, room: float
) -> tuple[Links, int]:
    """Return the links to draw, weakest first, and how many there are to pick from."""
    own = [link for link in links if links[link] > 0 and centre in (None, *link)]
    rising = sorted(own, key=links.__getitem__)
    if threshold is None:
        return {link: links[link] for link in rising[-int(room) :]}, len(own)
    return {link: links[link] for link in rising if links[link] >= threshold}, len(own)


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


def _chords(
    starts: NDArray[Any], stops: NDArray[Any], bend: float = 1.0
) -> NDArray[np.float64]:
    """Return curves that bend towards the centre, long ones the most."""
    along = np.linspace(0, 1, 24)[:, None, None]
    length = np.linalg.norm(stops - starts, axis=1, keepdims=True)
    pull = (starts + stops) / 2 * (0.85 - 0.4 * length) * bend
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
