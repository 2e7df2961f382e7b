"""What every suite shares: result tables, timing and the hardware line."""

from __future__ import annotations

import platform
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import joblib

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Cell = str | int | float | None


def show(cell: Cell) -> str:
    """Format a cell: floats to four significant digits, None as a dash."""
    if cell is None:
        return "-"
    if isinstance(cell, str):
        return cell.replace("|", r"\|")
    if isinstance(cell, float) and abs(cell) < 1000:
        return f"{cell:#.4g}"
    return f"{cell:,.0f}"


def _line(cells: Sequence[Cell]) -> str:
    return "| " + " | ".join(map(show, cells)) + " |"


@dataclass
class Table:
    """A table of results that prints its rows as they come."""

    title: str
    method: str
    columns: Sequence[str]
    rows: list[Sequence[Cell]] = field(default_factory=list, init=False)
    summary: list[str] = field(default_factory=list, init=False)
    figure: Figure | None = field(default=None, init=False)

    def add(self, *cells: Cell) -> None:
        """Append a row with one cell a column."""
        if len(cells) != len(self.columns):
            raise ValueError(f"{len(cells)} cells for {len(self.columns)} columns.")
        if not self.rows:
            print(f"\n{self.title}\n{_line(self.columns)}")
        self.rows.append(cells)
        print(_line(cells), flush=True)

    def column(self, name: str) -> list[Any]:
        """Return the cells of a column."""
        position = list(self.columns).index(name)
        return [row[position] for row in self.rows]

    def note(self, text: str) -> None:
        """Append a line to the summary under the table."""
        self.summary.append(text)
        print(text, flush=True)

    def at_least(self, name: str, value: float, target: float) -> None:
        """Note a figure that should reach the target, and whether it does."""
        self._judge(name, value, f"at least {target:g}", value >= target)

    def at_most(self, name: str, value: float, target: float) -> None:
        """Note a figure that should not pass the target, and whether it does."""
        self._judge(name, value, f"at most {target:g}", value <= target)

    def _judge(self, name: str, value: float, target: str, met: bool) -> None:
        verdict = "met" if met else "**missed**"
        self.note(f"{name}: **{show(value)}**. Target {target}: {verdict}.")

    def markdown(self) -> str:
        """Return the title, method, rows and summary."""
        rule = ["---"] + ["--:"] * (len(self.columns) - 1)
        grid = "\n".join(map(_line, [self.columns, rule, *self.rows]))
        summary = "\n".join(f"- {line}" for line in self.summary)
        return "\n\n".join(
            filter(None, [f"### {self.title}", self.method, grid, summary])
        )


class Timed(NamedTuple):
    """What a call returned, and its wall-clock and CPU seconds."""

    result: Any
    seconds: float
    cpu_seconds: float


def timed(call: Callable[[], Any]) -> Timed:
    """Time one call."""
    wall, cpu = time.perf_counter(), time.process_time()
    result = call()
    return Timed(result, time.perf_counter() - wall, time.process_time() - cpu)


def median_of_three(run: Callable[[], Any]) -> Any:
    """Return the middle one of three runs that report their own seconds."""
    return sorted((run() for _ in range(3)), key=lambda each: each.seconds)[1]


def side_by_side(
    calls: Mapping[str, Callable[[], Any]], *, rounds: int = 5, patience: float = 1.0
) -> dict[str, Timed]:
    """Return the median times of each call.

    The calls take turns, so that a busy moment of the machine hits them alike.
    A call leaves the rounds once it has used `patience` seconds in all.
    """
    results = {}
    wall: dict[str, list[float]] = defaultdict(list)
    cpu: dict[str, list[float]] = defaultdict(list)
    for _ in range(rounds):
        for name, call in calls.items():
            if name not in results or sum(wall[name]) < patience:
                results[name], seconds, cpu_seconds = timed(call)
                wall[name].append(seconds)
                cpu[name].append(cpu_seconds)
    return {
        name: Timed(result, statistics.median(wall[name]), statistics.median(cpu[name]))
        for name, result in results.items()
    }


def hardware() -> str:
    """Describe the processor, the system and the numerical libraries."""
    processor = platform.processor() or platform.machine()
    if (cpuinfo := Path("/proc/cpuinfo")).exists():
        for line in cpuinfo.read_text().splitlines():
            if line.startswith("model name"):
                processor = line.partition(":")[2].strip()
    libraries = ", ".join(
        f"{name} {version(name)}" for name in ("numpy", "scipy", "scikit-learn")
    )
    return (
        f"{processor}, {joblib.cpu_count()} cores, {platform.system()}, "
        f"Python {platform.python_version()}, {libraries}"
    )
