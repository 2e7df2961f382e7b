"""A model as a Bayesian network of another library."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .._optional import require
from ..domain import Domain, Variable
from ..inference.conditionals import Table


def to_pyagrum(domain: Domain, conditionals: Iterable[Table]) -> Any:
    """Return a ``pyagrum.BayesNet`` with the model's joint distribution.

    Node ids are positions in the domain. pyAgrum's labels are text, so each is the
    ``str`` of a state, or its ``repr`` in a variable where two would read alike.
    """
    gum = require("pyagrum", "pyagrum")
    network = gum.BayesNet()
    for variable in domain:
        network.add(gum.LabelizedVariable(variable.name, "", _text_labels(variable)))
    for scope, probabilities in conditionals:
        *parents, child = scope
        # Each new arc adds a leading axis to the child's table.
        for parent in reversed(parents):
            network.addArc(parent, child)
        network.cpt(child).fillWith(probabilities.ravel().tolist())
    return network


def to_pgmpy(domain: Domain, conditionals: Iterable[Table]) -> Any:
    """Return a ``pgmpy.models.DiscreteBayesianNetwork`` with the model's joint."""
    network = require("pgmpy.models", "pgmpy").DiscreteBayesianNetwork()
    tabular = require("pgmpy.factors.discrete", "pgmpy").TabularCPD
    network.add_nodes_from(domain.names)
    for scope, probabilities in conditionals:
        *parents, child = variables = [domain[i] for i in scope]
        network.add_edges_from([(parent.name, child.name) for parent in parents])
        table = tabular(
            child.name,
            len(child.states),
            probabilities.reshape(-1, len(child.states)).T,
            evidence=[parent.name for parent in parents],
            evidence_card=[len(parent.states) for parent in parents],
            state_names={v.name: list(v.states) for v in variables},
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


def _text_labels(variable: Variable) -> list[str]:
    labels = [str(state) for state in variable.states]
    if len(set(labels)) < len(labels):
        return [repr(state) for state in variable.states]
    return labels
