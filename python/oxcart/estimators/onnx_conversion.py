"""Conversion by skl2onnx, with no registration.

skl2onnx finds a parser, a converter and the allowed options by an estimator's exact class. So the
estimator hands it a plain scikit-learn twin, and the graph has the outputs and takes the options
that scikit-learn's would.
"""

from collections.abc import Callable, Sequence
from typing import Any


def parser_for(estimator: Any, twin: Any, trees: Sequence[Any]) -> Callable[..., list[Any]]:
    """What ``onnx_parser`` returns. ``trees`` are the twin's, as scikit-learn's ``Tree``."""
    from skl2onnx._parse import _parse_sklearn
    from skl2onnx.common._registration import get_converter

    def convert(scope: Any, operator: Any, container: Any) -> None:
        first = len(container.nodes)
        get_converter(operator.type)(scope, operator, container)
        for node in container.nodes[first:]:
            if node.op_type.startswith("TreeEnsemble"):
                _route_missing_values(node, trees)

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


def _route_missing_values(node: Any, trees: Sequence[Any]) -> None:
    """skl2onnx sends every missing value to the right."""
    attributes = {attribute.name: attribute.ints for attribute in node.attribute}
    goes_left = [tree.missing_go_to_left.tolist() for tree in trees]
    places = zip(attributes["nodes_treeids"], attributes["nodes_nodeids"], strict=True)
    attributes["nodes_missing_value_tracks_true"][:] = [goes_left[tree][at] for tree, at in places]
