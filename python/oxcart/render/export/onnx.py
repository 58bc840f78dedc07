"""Trees as an ONNX model: a TreeEnsemble in doubles finds the leaves, and tables give the rest."""

from __future__ import annotations

import datetime
import json
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from oxcart.model.schema import Schema
from oxcart.render.export.leaves import labels_of, leaves_of, possible_classes, predictions
from oxcart.render.export.onnx_graph import Graph, as_tensor
from oxcart.render.export.onnx_inputs import DOUBLE, with_inputs

if TYPE_CHECKING:
    from onnx import ModelProto

    from oxcart.predictor import TreePredictor

# ONNX Runtime loads a tree by recursion, and a deeper one can overflow a thread's 1 MB stack.
MAX_DEPTH = 1_000
# A protocol buffer holds 2 GiB, and the tree needs its share.
MAX_PROBABILITIES = 2**27

_MICROSECOND = datetime.timedelta(microseconds=1)
_BRANCH_LEQ, _BRANCH_MEMBER = 0, 6


def to_onnx(model: TreePredictor) -> ModelProto:
    """The model, with the outputs ``prediction``, ``probabilities`` (for classes) and ``leaf``.

    It takes one matrix of doubles, ``X``, or a vector per column if any holds levels or times.
    """
    schema = model.schema
    graph, matrix = with_inputs(schema)
    place = graph.apply("Squeeze", leaf_places(graph, [model], matrix), graph.axis(1))
    for position, target in enumerate(schema.targets):
        results = [
            float(result // _MICROSECOND) if isinstance(result, datetime.timedelta) else result
            for result in predictions(model, position).values()
        ]
        table = as_tensor(results, "the classes")
        graph.look_up(output_name("prediction", schema, position), table, place)
        if target.classes is not None:
            name = output_name("probabilities", schema, position)
            _probabilities(graph, name, model, position, place)
    graph.look_up("leaf", np.array(leaves_of(model), dtype=np.int64), place)
    return graph.finish(metadata(schema))


def output_name(what: str, schema: Schema, position: int) -> str:
    """The name of an output, which is numbered if the model has several targets."""
    return f"{what}_{position}" if len(schema.targets) > 1 else what


def metadata(schema: Schema) -> dict[str, str]:
    """The columns' names and the classes, as JSON."""
    return {
        "columns": json.dumps([column.name for column in schema.columns]),
        "classes": json.dumps([labels_of(target) for target in schema.targets]),
    }


def leaf_places(graph: Graph, trees: Sequence[TreePredictor], matrix: str) -> str:
    """Rows by trees: each row's leaf, as its position among the leaves of all the trees."""
    if (depth := max(tree.depth for tree in trees)) > MAX_DEPTH:
        raise ValueError(
            f"The tree is {depth:,} deep, and the limit for ONNX is {MAX_DEPTH:,}. "
            "Prune it, or export it as SQL or Python."
        )
    parts: list[dict[str, NDArray[Any]]] = []
    roots, n_branches, n_leaves = [], 0, 0
    for tree in trees:
        parts.append(_branches(tree, n_branches, n_leaves))
        roots.append(n_branches)
        n_branches, n_leaves = n_branches + len(parts[-1]["nodes_modes"]), n_leaves + tree.n_leaves
    joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    # The operator takes modes and floats as tensors, and indices as lists.
    attributes: dict[str, Any] = {
        name: values.tolist() if values.dtype == np.int64 else values
        for name, values in joined.items()
        if len(values)
    }
    found = graph.apply(
        "TreeEnsemble",
        matrix,
        n_targets=len(trees),
        tree_roots=roots,
        leaf_targetids=np.repeat(range(len(trees)), [tree.n_leaves for tree in trees]).tolist(),
        leaf_weights=np.arange(n_leaves, dtype=DOUBLE),
        **attributes,
    )
    return graph.apply("CastLike", found, graph.axis(0))


def _branches(tree: TreePredictor, first_branch: int, first_leaf: int) -> dict[str, NDArray[Any]]:
    """One tree's part of the operator's attributes, in which leaves are numbered apart."""
    nodes = tree.nodes
    is_leaf = nodes.children_left < 0
    place = (
        np.where(is_leaf, np.cumsum(is_leaf) + first_leaf, np.cumsum(~is_leaf) + first_branch) - 1
    )
    # A lone leaf needs a branch, which leads to it on both sides.
    yes, no = (np.maximum(side, 0) for side in (nodes.children_left, nodes.children_right))
    branches = np.flatnonzero(~is_leaf) if len(nodes) > 1 else np.zeros(1, np.int64)
    modes = np.full(len(nodes), _BRANCH_LEQ, dtype=np.uint8)
    thresholds, missing = nodes.threshold.copy(), nodes.missing_go_to_left.astype(np.int64)

    members: list[float] = []
    for node in sorted(nodes.left_codes):
        # The set holds the levels that do not go with the missing values.
        listed = (nodes.right_codes if missing[node] else nodes.left_codes)[node]
        if missing[node]:
            yes[node], no[node] = no[node], yes[node]
        modes[node], thresholds[node], missing[node] = _BRANCH_MEMBER, 0.0, 0
        # No level has the code -1, and a set may not be empty.
        members += [*(listed or [-1]), math.nan]
    return {
        "nodes_featureids": np.maximum(nodes.feature[branches], 0),
        "nodes_modes": modes[branches],
        "nodes_splits": thresholds[branches],
        "nodes_missing_value_tracks_true": missing[branches],
        "nodes_truenodeids": place[yes[branches]],
        "nodes_trueleafs": is_leaf[yes[branches]].astype(np.int64),
        "nodes_falsenodeids": place[no[branches]],
        "nodes_falseleafs": is_leaf[no[branches]].astype(np.int64),
        "membership_values": np.array(members, dtype=DOUBLE),
    }


def _probabilities(graph: Graph, name: str, model: TreePredictor, target: int, place: str) -> None:
    # Pure leaves of one class share a row of the table.
    distinct: dict[tuple[tuple[int, float], ...], int] = {}
    row_of_leaf = [
        distinct.setdefault(possible_classes(model, target, leaf), len(distinct))
        for leaf in leaves_of(model)
    ]
    targets = model.schema.targets
    shape = len(distinct), len(labels_of(targets[target]))
    if math.prod(shape) * len(targets) > MAX_PROBABILITIES:
        raise ValueError(
            f"The leaves have {shape[0]:,} different distributions over {shape[1]:,} classes, and "
            f"the limit for ONNX is {MAX_PROBABILITIES:,} probabilities in all. Prune the tree."
        )
    table = np.zeros(shape)
    for row, shares in zip(table, distinct, strict=True):
        for code, share in shares:
            row[code] = share
    rows = graph.apply("Gather", graph.constant(np.array(row_of_leaf, dtype=np.int64)), place)
    graph.look_up(name, table, rows)
