"""Conversion by skl2onnx, with no registration.

skl2onnx finds a parser, a converter and the allowed options by an estimator's exact class. So the
estimator hands it a plain scikit-learn twin, and the graph has the outputs and takes the options
that scikit-learn's would.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

_LARGEST = float(np.finfo(np.float32).max)


def parser_for(estimator: Any, twin: Any, trees: Sequence[Any]) -> Callable[..., list[Any]]:
    """What ``onnx_parser`` returns. ``trees`` are the twin's, as scikit-learn's ``Tree``."""
    from skl2onnx._parse import _parse_sklearn
    from skl2onnx.common._registration import get_converter

    thresholds = [tree.threshold.tolist() for tree in trees]
    for tree in trees:
        # For input in doubles, skl2onnx searches for ever beside an infinite threshold.
        np.clip(tree.threshold, -_LARGEST, _LARGEST, out=tree.threshold)

    def convert(scope: Any, operator: Any, container: Any) -> None:
        first = len(container.nodes)
        get_converter(operator.type)(scope, operator, container)
        for node in container.nodes[first:]:
            if node.op_type.startswith("TreeEnsemble"):
                _route_as_the_model(node, trees, thresholds)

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


def _route_as_the_model(node: Any, trees: Sequence[Any], thresholds: Sequence[Any]) -> None:
    """Restore infinite thresholds, and the side of missing values, which skl2onnx sends right."""
    attributes = {attribute.name: attribute for attribute in node.attribute}
    goes_left = [tree.missing_go_to_left.tolist() for tree in trees]
    places = zip(attributes["nodes_treeids"].ints, attributes["nodes_nodeids"].ints, strict=True)
    for place, (tree, at) in enumerate(places):
        attributes["nodes_missing_value_tracks_true"].ints[place] = goes_left[tree][at]
        if math.isinf(thresholds[tree][at]):
            attributes["nodes_values"].floats[place] = thresholds[tree][at]
