"""A model as a Bayesian network of another library."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from .._optional import require
from ..domain import Domain
from ..inference.conditionals import Table

# What each library can write to a BIF file and read again.
_KEYWORDS = "network|variable|probability|property|type|discrete|table|default"
_WORD = re.compile(rf"(?!({_KEYWORDS})$)[A-Za-z_]\w*", re.ASCII)
_WORD_OR_COUNT = re.compile(rf"{_WORD.pattern}|\d{{1,9}}", re.ASCII)
_PGMPY_NAME = re.compile(r"[\w.-]+")
_PGMPY_LABEL = re.compile(
    rf"(?!.*\b({_KEYWORDS}) )[\w<>=.:+%$&?!'-]+( [\w<>=.:+%$&?!'-]+)*"
)


def _spelled(
    labels: Sequence[Hashable], valid: re.Pattern[str], fold: Any = str
) -> list[Any]:
    """Keep the labels whose text is valid, and make distinct words of the others."""
    kept = {
        fold(text): at
        for at, text in reversed(list(enumerate(map(str, labels))))
        if valid.fullmatch(text)
    }
    found = list(labels)
    for at in sorted(set(range(len(labels))) - set(kept.values())):
        text = re.sub(r"(?<!\w)-(?=\d|inf)", "minus", str(labels[at]))
        plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
        word = re.sub(r"\W+", "_", plain).strip("_")
        word = word if _WORD.fullmatch(word) else f"_{word}"
        while kept.setdefault(fold(word), at) != at:
            word += f"_{at}"
        found[at] = word
    return found


def to_pyagrum(domain: Domain, conditionals: Iterable[Table], verbatim: bool) -> Any:
    """Return a ``pyagrum.BayesNet``, whose node ids are positions in the domain."""
    gum = require("pyagrum", "pyagrum")
    network = gum.BayesNet()
    names = domain.names if verbatim else _spelled(domain.names, _WORD)
    for name, variable in zip(names, domain, strict=True):
        states = list(variable.states)
        if not verbatim:
            # BIF wants two states, so a constant gets one of probability 0.
            states = _spelled(states + ["never"] * (len(states) == 1), _WORD_OR_COUNT)
        text = str if len(set(map(str, states))) == len(states) else repr
        network.add(gum.LabelizedVariable(name, "", list(map(text, states))))
    for (*parents, child), probabilities in conditionals:
        # Each new arc adds a leading axis to the child's table.
        for parent in reversed(parents):
            network.addArc(parent, child)
        extra = [
            network.variable(v).domainSize() - domain.sizes[v]
            for v in (*parents, child)
        ]
        table = np.pad(probabilities, [(0, n) for n in extra[:-1]] + [(0, 0)], "edge")
        table = np.pad(table, [(0, 0)] * len(parents) + [(0, extra[-1])])
        network.cpt(child).fillWith(table.ravel().tolist())
    return network


def to_pgmpy(domain: Domain, conditionals: Iterable[Table], verbatim: bool) -> Any:
    """Return a ``pgmpy.models.DiscreteBayesianNetwork`` with the model's joint."""
    network = require("pgmpy.models", "pgmpy").DiscreteBayesianNetwork()
    tabular = require("pgmpy.factors.discrete", "pgmpy").TabularCPD
    # Its reader takes names that differ only in case for one.
    names = domain.names if verbatim else _spelled(domain.names, _PGMPY_NAME, str.lower)
    states = [
        v.states if verbatim else _spelled(v.states, _PGMPY_LABEL) for v in domain
    ]
    network.add_nodes_from(names)
    for (*parents, child), probabilities in conditionals:
        network.add_edges_from([(names[parent], names[child]) for parent in parents])
        table = tabular(
            names[child],
            domain.sizes[child],
            probabilities.reshape(-1, domain.sizes[child]).T,
            evidence=[names[parent] for parent in parents],
            evidence_card=probabilities.shape[:-1],
            state_names={names[v]: list(states[v]) for v in (*parents, child)},
        )
        network.add_cpds(table)
    return network


def to_networkx(domain: Domain, conditionals: Iterable[Table]) -> Any:
    """Return a ``networkx.DiGraph`` with an edge from each parent to its child.

    Nodes are names, in the order of composition. Each has the attributes ``states``,
    ``parents`` and ``probabilities``, whose axes are the parents and then the node.
    """
    graph = require("networkx", "networkx").DiGraph()
    for scope, probabilities in conditionals:
        *parents, child = (domain.names[i] for i in scope)
        graph.add_node(
            child,
            states=domain[child].states,
            parents=tuple(parents),
            probabilities=probabilities,
        )
        graph.add_edges_from((parent, child) for parent in parents)
    return graph
