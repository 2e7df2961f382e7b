"""A model as a Bayesian network of another library."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .._optional import require
from ..domain import Variable

if TYPE_CHECKING:
    from .composition import CompositionalModel


def to_pyagrum(model: CompositionalModel) -> Any:
    """Return a ``pyagrum.BayesNet`` with the model's joint distribution.

    Node ids are positions in the domain. pyAgrum's labels are text, so each is the
    ``str`` of a state, or its ``repr`` in a variable where two would read alike.
    """
    gum = require("pyagrum", "pyagrum")
    network = gum.BayesNet()
    for variable in model.domain:
        network.add(gum.LabelizedVariable(variable.name, "", _text_labels(variable)))
    for conditional in model.conditionals:
        *parents, child = conditional.variables
        # Each new arc adds a leading axis to the child's table.
        for parent in reversed(parents):
            network.addArc(parent, child)
        network.cpt(child).fillWith(conditional.probabilities.ravel().tolist())
    return network


def to_pgmpy(model: CompositionalModel) -> Any:
    """Return a ``pgmpy.models.DiscreteBayesianNetwork`` with the model's joint."""
    network = require("pgmpy.models", "pgmpy").DiscreteBayesianNetwork()
    tabular = require("pgmpy.factors.discrete", "pgmpy").TabularCPD
    network.add_nodes_from(model.domain.names)
    for conditional in model.conditionals:
        *parents, child = variables = [model.domain[i] for i in conditional.variables]
        network.add_edges_from([(parent.name, child.name) for parent in parents])
        table = tabular(
            child.name,
            len(child.states),
            conditional.probabilities.reshape(-1, len(child.states)).T,
            evidence=[parent.name for parent in parents],
            evidence_card=[len(parent.states) for parent in parents],
            state_names={v.name: list(v.states) for v in variables},
        )
        network.add_cpds(table)
    return network


def to_networkx(model: CompositionalModel) -> Any:
    """Return a ``networkx.DiGraph`` with an edge from each parent to its child.

    Nodes are names, in the order of composition. Each has the attributes ``states``,
    ``parents`` and ``probabilities``, whose axes are the parents and then the node.
    """
    graph = require("networkx", "networkx").DiGraph()
    for conditional in model.conditionals:
        *parents, child = (model.domain.names[i] for i in conditional.variables)
        graph.add_node(
            child,
            states=model.domain[child].states,
            parents=tuple(parents),
            probabilities=conditional.probabilities.copy(),
        )
        graph.add_edges_from((parent, child) for parent in parents)
    return graph


def _text_labels(variable: Variable) -> list[str]:
    labels = [str(state) for state in variable.states]
    if len(set(labels)) < len(labels):
        return [repr(state) for state in variable.states]
    return labels
