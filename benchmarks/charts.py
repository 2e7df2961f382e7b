"""The one kind of chart that the comparisons use."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter


def dot_chart(
    cases: Sequence[str], series: Mapping[str, Sequence[float | None]], label: str
) -> Figure:
    """Draw a line a case, with a dot a series on a log axis. None draws nothing."""
    figure = Figure(figsize=(7.5, 1.2 + 0.26 * len(cases)), layout="constrained")
    ax = figure.subplots()
    for order, (marker, name) in enumerate(zip(cycle("osD^v"), series)):
        values = np.array(series[name], dtype=float)
        fill = "none" if order else "full"
        ax.plot(values, cases, marker, label=name, fillstyle=fill)
    ax.set(xscale="log", xlabel=label, ylim=(len(cases) - 0.5, -0.5))
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=len(series), frameon=False)
    return figure
