"""Run the suites, and write their tables and plots to docs/results."""

import argparse
import importlib
import inspect
import pkgutil
from functools import partial
from pathlib import Path

from . import suites
from .harness import Table, hardware, timed

RESULTS = Path(__file__).parents[1] / "docs" / "results"


def write(suite: str, tables: list[Table], folder: Path) -> None:
    """Write a suite's page, with its plots beside it."""
    folder.mkdir(parents=True, exist_ok=True)
    parts = [f"## {suite.replace('_', ' ').capitalize()}"]
    for number, table in enumerate(tables, start=1):
        parts.append(table.markdown())
        if table.figure is not None:
            image = f"{suite}-{number}.png"
            table.figure.savefig(folder / image, dpi=110, bbox_inches="tight")
            parts.append(f"![{table.title}]({image})")
    command = f"python -m benchmarks DATA_FOLDER --only {suite}"
    parts.append(f"Measured by `{command}` on {hardware()}.\n")
    (folder / f"{suite}.md").write_text("\n\n".join(parts), encoding="utf-8")


def main() -> None:
    names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder of docs/benchmarks.md")
    parser.add_argument(
        "--quick", action="store_true", help="run a few small cases and write nothing"
    )
    parser.add_argument(
        "--only",
        nargs="+",
        choices=names,
        default=names,
        metavar="SUITE",
        help=f"any of: {', '.join(names)}",
    )
    parser.add_argument(
        "--cache", type=Path, help="a folder that keeps the results of slow peers"
    )
    arguments = parser.parse_args()
    if not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder")
    if arguments.quick:
        print("A quick run only checks the suites. The targets are for the full cases.")
    for name in arguments.only:
        suite = importlib.import_module(f"{suites.__name__}.{name}")
        call = partial(suite.run, arguments.data, arguments.quick)
        if "cache" in inspect.signature(call).parameters:
            call = partial(call, cache=arguments.cache)
        run = timed(call)
        print(f"\n{name} took {run.seconds:.0f} s", flush=True)
        if not arguments.quick:
            write(name, run.result, RESULTS)


if __name__ == "__main__":
    main()
