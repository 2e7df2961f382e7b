"""Imports run one way, in the order that the manual's table of layers gives."""

import ast
import re
import sys
from functools import cache
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = "sklearn_compmodel"
SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): path
    for path in sorted((ROOT / PACKAGE).rglob("*.py"))
}
PAGE = (ROOT / "docs" / "architecture.md").read_text("utf-8")
LAYERS = re.findall(r"`(\w+)`", "".join(re.findall(r"^\|[^|]*", PAGE, re.MULTILINE)))
REQUIRED = {PACKAGE, "joblib", "narwhals", "numpy", "scipy", "sklearn", "threadpoolctl"}


@cache
def parsed(module):
    return ast.parse(SOURCES[module].read_text("utf-8"))


def imports(module, *, on_loading=False):
    """Yield the full name of all that a module imports, or imports as it loads."""
    tree = parsed(module)
    for node in tree.body if on_loading else ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            relative = "." * node.level + (node.module or "")
            source = resolve_name(relative, module.rpartition(".")[0])
            yield from (f"{source}.{alias.name}" for alias in node.names)


def modules_of(layer):
    return [module for module in SOURCES if module.split(".")[1] == layer]


def home_of(name):
    """Return the module that an imported name is, or comes from."""
    parent = name.rpartition(".")[0]
    candidates = name, f"{name}.__init__", parent, f"{parent}.__init__"
    return next(filter(SOURCES.__contains__, candidates), None)


def test_the_manual_lists_every_layer():
    found = {module.split(".")[1] for module in SOURCES} - {"__init__"}
    assert sorted(LAYERS) == sorted(found)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_earlier_ones(layer):
    allowed = LAYERS[: LAYERS.index(layer) + 1]
    assert not [
        (module, name)
        for module in modules_of(layer)
        for name in imports(module)
        if name.startswith(PACKAGE) and name.split(".")[1] not in allowed
    ]


def test_no_modules_need_each_other_to_load():
    needs = {
        module: set(map(home_of, imports(module, on_loading=True))) - {None, module}
        for module in SOURCES
    }
    assert set(TopologicalSorter(needs).static_order()) == set(SOURCES)


def test_only_the_shell_and_the_columns_know_of_scikit_learn():
    users = {
        module.split(".")[1]
        for module in SOURCES
        if any(name.startswith("sklearn.") for name in imports(module))
    }
    assert users <= {"columns", "estimator", "plots", "datasets"}


def test_no_private_name_of_another_library_is_imported():
    assert not [
        (module, name)
        for module in SOURCES
        for name in imports(module)
        if "._" in name and not name.startswith(PACKAGE)
    ]


def test_loading_the_package_needs_no_extra():
    loaded, waiting, libraries = set(), {f"{PACKAGE}.__init__"}, set()
    while waiting:
        loaded.add(module := waiting.pop())
        names = list(imports(module, on_loading=True))
        libraries.update(name.partition(".")[0] for name in names)
        waiting |= set(map(home_of, names)) - loaded - {None}
    assert {"numpy", "sklearn"} <= libraries - sys.stdlib_module_names <= REQUIRED
