"""Axes and labels, as all displays use them."""

from collections import Counter
from collections.abc import Sequence
from math import ceil
from typing import Any

from .._optional import require

# Names are users' text, never mathematics or TeX.
PLAIN_TEXT = {"parse_math": False, "usetex": False}
LABEL_LENGTH = 41

_SMALLEST_FONT, _LARGEST_FONT = 4.5, 9.0
_ROWS_IN_VIEW = 60


class Display:
    """Keeps the axes of the last drawing as `ax_`, and their figure as `figure_`."""

    def _open(self, ax: Any, width: float = 6.4, height: float = 4.8) -> Any:
        if ax is None:
            pyplot = require("matplotlib.pyplot", "plot")
            _, ax = pyplot.subplots(figsize=(width, height), layout="constrained")
        self.ax_, self.figure_ = ax, ax.figure
        return ax


def list_inches(n_rows: int) -> float:
    """Return the height of a figure that has a legible label for each row."""
    return min(1.8 + 0.18 * n_rows, 48.0)


def size_in_points(ax: Any) -> tuple[float, float]:
    """Return the width and the height of the axes."""
    width, height = ax.bbox.size * 72 / ax.figure.dpi
    return width, height


def fit_labels(points: float, n_labels: int) -> tuple[float, int]:
    """Return a font size, and the step between the labels that have room."""
    room = points / max(n_labels, 1)
    return min(max(0.9 * room, _SMALLEST_FONT), _LARGEST_FONT), ceil(4.2 / room)


def label_rows(ax: Any, labels: Sequence[str]) -> tuple[float, int]:
    """Name the rows 0, 1, ... from the top down, and return `fit_labels` for them."""
    font, step = fit_labels(size_in_points(ax)[1], len(labels))
    rows = range(len(labels))
    ax.set_yticks(rows[::step], labels[::step], fontsize=font, **PLAIN_TEXT)
    ax.set_ylim(max(len(labels), 1) - 0.3, -0.7)
    return font, step


def legend_above(ax: Any) -> None:
    """Put the legend over the axes, and the scale too if they need scrolling."""
    pad = 0.5
    if len(ax.get_yticks()) > _ROWS_IN_VIEW:
        ax.tick_params(top=True, labeltop=True)
        pad = 2
    ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=3,
        frameon=False,
        borderaxespad=pad,
    )


def short_names(names: Sequence[str]) -> list[str]:
    """Shorten names to one line each, keeping them apart.

    The middle goes, since the questions of a survey often differ only at their ends.
    """
    half = LABEL_LENGTH // 2
    lines = [" ".join(name.split()) for name in names]
    short = [
        line if len(line) <= LABEL_LENGTH else f"{line[:half]}…{line[-half:]}"
        for line in lines
    ]
    uses = Counter(short)
    return [
        text if uses[text] == 1 else f"{text} [{position}]"
        for position, text in enumerate(short)
    ]
