"""Partial dependence by one walk of the tree, on exact values and on categories."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from oxcart.data.tables.encoding import column_of, encode_for_prediction
from oxcart.data.tables.floats import Floats
from oxcart.model.tree import Model
from oxcart.schema.nodes import Nodes


def partial_dependence(model: Model, grid: Any, features: Any) -> NDArray[np.float64]:
    """Outputs by rows of ``grid``: the mean prediction at those values of ``features``.

    A split on any other column sends the row both ways, in the shares of the training weight.
    """
    nodes, schema = model.nodes, model.schema
    columns = tuple(schema.columns[feature] for feature in features)
    table = encode_for_prediction(np.asarray(grid), schema._replace(columns=columns))
    values_of = {int(feature): column_of(table, at) for at, feature in enumerate(features)}

    weight, means = nodes.weighted_n_node_samples, np.zeros((len(schema.targets), len(grid)))
    pending = [(0, np.arange(len(grid)), 1.0)]
    while pending:
        node, rows, share = pending.pop()
        left, right = nodes.children_left[node], nodes.children_right[node]
        if left < 0:
            means[:, rows] += share * nodes.value[node]
        elif (values := values_of.get(nodes.feature[node])) is None:
            pending += [
                (child, rows, share * weight[child] / weight[node]) for child in (left, right)
            ]
        else:
            goes_left = _goes_left(nodes, node, values[rows])
            sides = ((left, rows[goes_left]), (right, rows[~goes_left]))
            pending += [(child, part, share) for child, part in sides if len(part)]
    return means


def _goes_left(nodes: Nodes, node: int, values: Floats) -> NDArray[np.bool_]:
    if node in nodes.left_codes:
        left, right = (np.isin(values, it[node]) for it in (nodes.left_codes, nodes.right_codes))
    else:
        left, right = values <= nodes.threshold[node], values > nodes.threshold[node]
    return ~right if nodes.missing_go_to_left[node] else left
