"""Conversion by skl2onnx, with no registration.

skl2onnx finds a parser, a converter and the allowed options by an estimator's exact class. So the
estimator hands it a plain scikit-learn twin, and the graph has the outputs and takes the options
that scikit-learn's would.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def parser_for(estimator: Any, twin: Any, trees: Sequence[Any]) -> Callable[..., list[Any]]:
    """What ``onnx_parser`` returns. ``trees`` are the twin's, as scikit-learn's ``Tree``."""
    from onnx import TensorProto
    from skl2onnx._parse import _parse_sklearn
    from skl2onnx.common._registration import get_converter
    from skl2onnx.common.data_types import FloatTensorType

    splits = _take_splits(trees)

    def convert(scope: Any, operator: Any, container: Any) -> None:
        # Options that were given by name are kept twice, and `parse` could reach only one copy.
        container.add_options(id(twin), (scope.options or {}).get(id(twin)))
        cells = operator.inputs[0].full_name
        if not isinstance(operator.inputs[0].type, FloatTensorType):
            # The thresholds are in float32, and are right for values that are cast to it.
            wide, cells = cells, scope.get_unique_variable_name("as_float32")
            name = scope.get_unique_operator_name("Cast")
            container.add_node("Cast", wide, cells, name=name, to=TensorProto.FLOAT)
        first = len(container.nodes)
        get_converter(operator.type)(scope, operator, container)
        for node in container.nodes[first:]:
            if node.op_type.startswith("TreeEnsemble"):
                node.input[0] = cells
                _restore_splits(node, splits)

    def parse(scope: Any, inputs: Any) -> list[Any]:
        for key in (type(estimator), id(estimator)):
            if scope.options and key in scope.options:
                scope.add_options(id(twin), scope.options[key])
        twin.onnx_converter = lambda: convert
        # skl2onnx has just declared an operator for the estimator, and will go on from its outputs.
        _, declared = scope.operators.popitem()
        # Its own setter would refuse outputs that belong to another operator.
        vars(declared)["outputs"] = _parse_sklearn(scope, twin, inputs)
        return []

    return parse


def _take_splits(trees: Sequence[Any]) -> dict[str, NDArray[Any]]:
    """The attributes that route as the model does, for all the trees' nodes in one sequence.

    skl2onnx sends missing values right, rounds some thresholds up, and can search for ever beside
    an infinite one. It also writes a tree into several operators, which do not say whose they are.
    So each node is left with its place in this sequence as its column, and no threshold.
    """
    features, thresholds, missing_left = (
        np.concatenate([getattr(tree, name) for tree in trees])
        for name in ("feature", "threshold", "missing_go_to_left")
    )
    start = 0
    for tree in trees:
        tree.feature[:], tree.threshold[:] = np.arange(tree.node_count) + start, 0
        start += tree.node_count
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(np.float32)
        rounded_down = np.where(nearest > thresholds, np.nextafter(nearest, -np.inf), nearest)
    return {
        # skl2onnx gives every leaf the column 0, so a leaf gets the first node's unused split.
        "nodes_featureids": np.maximum(features, 0),
        "nodes_values": rounded_down,
        "nodes_missing_value_tracks_true": missing_left,
    }


def _restore_splits(node: Any, splits: dict[str, NDArray[Any]]) -> None:
    lists = {attribute.name: attribute.ints or attribute.floats for attribute in node.attribute}
    places = list(lists["nodes_featureids"])
    for name, values in splits.items():
        lists[name][:] = values[places].tolist()
