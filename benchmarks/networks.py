"""Bayesian networks as sources of rows. Nothing here uses the library under test."""

import gzip
import re
from dataclasses import dataclass
from graphlib import TopologicalSorter
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Parents = dict[str, tuple[str, ...]]


def labelled(codes: NDArray[np.integer], states: list[str]) -> pd.Categorical:
    """Return a categorical column that every peer can read."""
    # PyBNesian refuses the large strings that pandas would otherwise choose.
    return pd.Categorical.from_codes(codes, pd.Index(states, dtype=object))


@dataclass(frozen=True)
class Network:
    """Each variable's states, parents and table, whose last axis is its own."""

    states: dict[str, list[str]]
    parents: Parents
    tables: dict[str, NDArray[np.float64]]

    def sample(self, n_rows: int, seed: int = 0) -> pd.DataFrame:
        """Draw rows, as categorical columns that declare every state."""
        rng = np.random.default_rng(seed)
        codes: dict[str, NDArray[np.int8]] = {}
        for name in TopologicalSorter(self.parents).static_order():
            bounds = self.tables[name].cumsum(axis=-1)[..., :-1]
            given = tuple(codes[parent] for parent in self.parents[name])
            passed = rng.random((n_rows, 1)) >= bounds[given]
            codes[name] = passed.sum(axis=1, dtype=np.int8)
        return pd.DataFrame(
            {name: labelled(codes[name], self.states[name]) for name in self.states}
        )


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def read_bif(path: Path) -> Network:
    """Read a gzipped BIF file as the bnlearn repository writes them."""
    text = gzip.decompress(path.read_bytes()).decode()
    states = {
        name: _words(labels)
        for name, labels in re.findall(r"variable (\S+) \{[^{]*\{([^}]*)\}", text)
    }
    parents, tables = {}, {}
    for head, body in re.findall(r"probability \(([^)]*)\) \{([^}]*)\}", text):
        name, *given = _words(head.replace("|", " "))
        table = np.full([len(states[v]) for v in (*given, name)], np.nan)
        for labels, numbers in re.findall(r"(?:table|\((.*)\)) ([^;]*);", body):
            cell = zip(given, _words(labels), strict=True)
            table[tuple(states[v].index(label) for v, label in cell)] = _words(numbers)
        parents[name] = tuple(given)
        tables[name] = table / table.sum(axis=-1, keepdims=True)
    return Network(states, parents, tables)


def random_network(n_variables: int, max_states: int = 8, seed: int = 0) -> Network:
    """Make a synthetic network with up to three parents a variable.

    Conditionals are drawn from a Dirichlet distribution with parameter 1/2. The
    columns are shuffled, so that their order tells nothing of the arrows.
    """
    rng = np.random.default_rng(seed)
    names = [f"v{i}" for i in range(n_variables)]
    states = {
        name: [f"s{i}" for i in range(rng.integers(2, max_states + 1))]
        for name in names
    }
    order = rng.permutation(names).tolist()
    parents, tables = {}, {}
    for position, name in enumerate(order):
        chosen = rng.permutation(position)[: rng.integers(1, 4)]
        parents[name] = tuple(order[i] for i in chosen)
        tables[name] = rng.dirichlet(
            np.full(len(states[name]), 0.5), [len(states[p]) for p in parents[name]]
        )
    return Network(states, parents, tables)
