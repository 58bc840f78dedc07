"""A tree as an ONNX model: a TreeEnsemble in doubles finds the leaf, and tables give the rest."""

from __future__ import annotations

import json
import math
from typing import TYPE_CHECKING

import numpy as np

from oxcart.data.tables.encoding import takes_numbers
from oxcart.model.conditions import splits
from oxcart.model.schema import Column, Schema
from oxcart.render.export.leaves import labels_of, leaves_of, possible_classes, predictions
from oxcart.render.export.onnx_graph import Graph, as_tensor

if TYPE_CHECKING:
    from onnx import ModelProto

    from oxcart.predictor import TreePredictor

# ONNX Runtime loads a tree by recursion, and a deeper one can overflow a thread's 1 MB stack.
MAX_DEPTH = 1_000
# A protocol buffer holds 2 GiB, and the tree needs its share.
MAX_PROBABILITIES = 2**27

_DOUBLE = np.dtype(np.float64)
_BRANCH_LEQ, _BRANCH_MEMBER = 0, 6


def to_onnx(model: TreePredictor) -> ModelProto:
    """The model, with the outputs ``prediction``, ``probabilities`` (for classes) and ``leaf``.

    It takes one matrix of doubles, ``X``, or a vector per column if any holds levels or times.
    """
    if model.depth > MAX_DEPTH:
        raise ValueError(
            f"The tree is {model.depth:,} deep, and the limit for ONNX is {MAX_DEPTH:,}. "
            "Prune it, or export it as SQL or Python."
        )
    schema = model.schema
    graph, matrix = _inputs(schema)
    place = _leaf_place(graph, model, matrix)
    for position, target in enumerate(schema.targets):
        suffix = f"_{position}" if len(schema.targets) > 1 else ""
        results = as_tensor(list(predictions(model, position).values()), "the classes")
        graph.look_up(f"prediction{suffix}", results, place)
        if target.classes is not None:
            _probabilities(graph, f"probabilities{suffix}", model, position, place)
    graph.look_up("leaf", np.array(leaves_of(model), dtype=np.int64), place)
    return graph.finish(
        {
            "columns": json.dumps([column.name for column in schema.columns]),
            "classes": json.dumps([labels_of(target) for target in schema.targets]),
        }
    )


def _inputs(schema: Schema) -> tuple[Graph, str]:
    """A graph that has the inputs, and the name of the matrix that they are encoded into."""
    if takes_numbers(schema):
        graph = Graph(["X"])
        return graph, graph.input("X", _DOUBLE, [len(schema.columns)])
    graph = Graph(column.name for column in schema.columns)
    axis = graph.constant(np.array([1], dtype=np.int64))
    columns = [graph.apply("Unsqueeze", _encoded(graph, column), axis) for column in schema.columns]
    return graph, graph.apply("Concat", *columns, axis=1)


def _encoded(graph: Graph, column: Column) -> str:
    if not column.name:
        raise ValueError("ONNX cannot have an input named ''. Rename that column.")
    if column.kind not in ("category", "ordered"):
        return graph.input(column.name, _DOUBLE)
    # A column that was all gaps has no levels, but the operator needs one.
    levels = as_tensor(column.levels or ("",), f"the levels of column {column.name!r}")
    if levels.dtype != object and levels.astype(_DOUBLE).tolist() == levels.tolist():
        # Unlike integers, doubles can be missing.
        levels = levels.astype(_DOUBLE)
    return graph.apply(
        "LabelEncoder",
        graph.input(column.name, levels.dtype),
        keys_tensor=levels,
        values_tensor=np.arange(len(levels), dtype=_DOUBLE),
        default_tensor=np.array([math.nan]),
    )


def _leaf_place(graph: Graph, model: TreePredictor, matrix: str) -> str:
    """Each row's leaf, as its position among the leaves."""
    nodes = model.nodes
    is_leaf = nodes.children_left < 0
    # The operator numbers the leaves and the other nodes apart.
    place = np.where(is_leaf, np.cumsum(is_leaf), np.cumsum(~is_leaf)) - 1

    branches, members = [], list[float]()
    for node, split in enumerate(splits(model)):
        if split is None:
            continue
        yes, no = nodes.children_left[node], nodes.children_right[node]
        if split.column.kind != "category":
            branch = (_BRANCH_LEQ, split.cut.threshold, split.missing_left, yes, no)
        else:
            # No level has the code -1, and a set may not be empty.
            members += [*(sorted(split.listed_codes) or [-1]), math.nan]
            branch = (_BRANCH_MEMBER, 0.0, False, *((no, yes) if split.missing_left else (yes, no)))
        branches.append((split.feature, *branch))
    lone_leaf = (0, _BRANCH_LEQ, 0.0, False, 0, 0)
    features, modes, thresholds, missing, on_yes, on_no = zip(*branches or [lone_leaf], strict=True)

    found = graph.apply(
        "TreeEnsemble",
        matrix,
        n_targets=1,
        tree_roots=[0],
        nodes_featureids=features,
        nodes_modes=np.array(modes, dtype=np.uint8),
        nodes_splits=np.array(thresholds),
        nodes_missing_value_tracks_true=list(map(int, missing)),
        nodes_truenodeids=place.take(on_yes).tolist(),
        nodes_trueleafs=is_leaf.take(on_yes).astype(int).tolist(),
        nodes_falsenodeids=place.take(on_no).tolist(),
        nodes_falseleafs=is_leaf.take(on_no).astype(int).tolist(),
        membership_values=np.array(members) if members else None,
        leaf_targetids=[0] * model.n_leaves,
        leaf_weights=np.arange(model.n_leaves, dtype=_DOUBLE),
    )
    vector = graph.apply("Squeeze", found, graph.constant(np.array([1], dtype=np.int64)))
    return graph.apply("CastLike", vector, graph.constant(np.zeros(1, dtype=np.int64)))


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
