"""Trees as an ONNX model: a TreeEnsemble in doubles finds the leaves, and tables give the rest."""

from __future__ import annotations

import datetime
import json
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from oxcart.render.export.leaves import labels_of, possible_classes, predictions
from oxcart.render.export.onnx_graph import Graph, as_tensor
from oxcart.render.export.onnx_inputs import DOUBLE, with_inputs
from oxcart.schema.types import Schema

if TYPE_CHECKING:
    from onnx import ModelProto

    from oxcart.predictor import TreePredictor

# ONNX Runtime loads a tree by recursion, and a deeper one can overflow a thread's 1 MB stack.
MAX_DEPTH = 1_000
# A protocol buffer holds 2 GiB, and the tree needs its share.
MAX_PROBABILITIES = 2**27
MAX_LEAVES = 2**24

_MICROSECOND = datetime.timedelta(microseconds=1)
_BRANCH_LEQ, _BRANCH_MEMBER = 0, 6


class Trees(Protocol):
    """What the export reads of a forest."""

    @property
    def trees(self) -> Sequence[TreePredictor]: ...
    @property
    def schema(self) -> Schema: ...
    @property
    def costs(self) -> Any: ...


def to_onnx(model: TreePredictor) -> ModelProto:
    """The model, with the outputs ``prediction``, ``probabilities`` (for classes) and ``leaf``.

    It takes one matrix of doubles, ``X``, or a vector per column if any holds levels or times.
    """
    schema = model.schema
    graph, matrix = with_inputs(schema)
    place = graph.apply("Squeeze", _leaf_places(graph, [model], matrix), graph.axis(1))
    for position, target in enumerate(schema.targets):
        results = [
            float(result // _MICROSECOND) if isinstance(result, datetime.timedelta) else result
            for result in predictions(model, position).values()
        ]
        table = as_tensor(results, "the classes")
        graph.look_up(_output_name("prediction", schema, position), table, place)
        if target.classes is not None:
            name = _output_name("probabilities", schema, position)
            _probabilities(graph, name, model, position, place)
    graph.look_up("leaf", model.nodes.leaves.astype(np.int64), place)
    return graph.finish(_metadata(schema))


def forest_to_onnx(forest: Trees) -> ModelProto:
    """As `to_onnx`, for the mean of the trees. ``leaf`` has a column for each tree."""
    schema, trees = forest.schema, forest.trees
    _check_table(
        sum(tree.n_leaves for tree in trees), sum(len(t.classes or [0]) for t in schema.targets)
    )
    graph, matrix = with_inputs(schema)
    places = _leaf_places(graph, trees, matrix)
    for position, target in enumerate(schema.targets):
        prediction = _output_name("prediction", schema, position)
        labels = labels_of(target)
        width = slice(len(labels)) if labels else 0
        table = np.concatenate([it.nodes.value[it.nodes.leaves, position, width] for it in trees])
        mean = _mean(graph, table, places, len(trees))
        if not labels:
            finish = "Round" if target.is_duration else "Identity"
            graph.output(graph.apply(finish, mean, name=prediction), DOUBLE)
            continue
        scores = mean
        if forest.costs is not None:
            costs = forest.costs[position] if len(schema.targets) > 1 else forest.costs
            scores = graph.apply("Mul", mean, graph.constant(np.array([*costs.values()], DOUBLE)))
        best = graph.apply("ArgMax", scores, axis=1, keepdims=0)
        graph.look_up(prediction, as_tensor(labels, "the classes"), best)
        name = _output_name("probabilities", schema, position)
        graph.output(graph.apply("Identity", mean, name=name), DOUBLE, [len(labels)])
    leaves = graph.constant(np.concatenate([tree.nodes.leaves for tree in trees], dtype=np.int64))
    graph.output(
        graph.apply("Gather", leaves, places, name="leaf"), np.dtype(np.int64), [len(trees)]
    )
    return graph.finish(_metadata(schema))


def _mean(graph: Graph, table: NDArray[np.float64], places: str, n_trees: int) -> str:
    """The mean of each tree's row of ``table``, added in the forest's order to give its bits."""
    # Scaling by a power of two is exact, and keeps a sum of huge values finite.
    scale = 2.0**-32 if np.abs(table).max() > 1e290 else 1.0
    values, total = graph.constant(table * scale), ""
    for tree in range(n_trees):
        place = graph.apply("Gather", places, graph.constant(np.array(tree, np.int64)), axis=1)
        value = graph.apply("Gather", values, place)
        total = graph.apply("Add", total, value) if total else value
    return graph.apply("Div", total, graph.constant(np.array(n_trees * scale)))


def _check_table(n_rows: int, width: int) -> None:
    if n_rows * width > MAX_PROBABILITIES:
        raise ValueError(
            f"The leaves need a table of {n_rows:,} by {width:,} values, and the limit for ONNX is "
            f"{MAX_PROBABILITIES:,} probabilities in all. Grow fewer leaves."
        )


def _output_name(what: str, schema: Schema, position: int) -> str:
    """The name of an output, which is numbered if the model has several targets."""
    return f"{what}_{position}" if len(schema.targets) > 1 else what


def _metadata(schema: Schema) -> dict[str, str]:
    """The columns' names and the classes, as JSON."""
    return {
        "columns": json.dumps([column.name for column in schema.columns]),
        "classes": json.dumps([labels_of(target) for target in schema.targets]),
    }


def _leaf_places(graph: Graph, trees: Sequence[TreePredictor], matrix: str) -> str:
    """Rows by trees: each row's leaf, as its position among the leaves of all the trees."""
    if (depth := max(tree.depth for tree in trees)) > MAX_DEPTH:
        raise ValueError(
            f"The tree is {depth:,} deep, and the limit for ONNX is {MAX_DEPTH:,}. "
            "Prune it, or export it as SQL or Python."
        )
    if (n_leaves := sum(tree.n_leaves for tree in trees)) > MAX_LEAVES:
        raise ValueError(
            f"There are {n_leaves:,} leaves, and the limit for ONNX is {MAX_LEAVES:,}."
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
    is_leaf = nodes.is_leaf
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
        for leaf in model.nodes.leaves.tolist()
    ]
    targets = model.schema.targets
    shape = len(distinct), len(labels_of(targets[target]))
    _check_table(shape[0], shape[1] * len(targets))
    table = np.zeros(shape)
    for row, shares in zip(table, distinct, strict=True):
        for code, share in shares:
            row[code] = share
    rows = graph.apply("Gather", graph.constant(np.array(row_of_leaf, dtype=np.int64)), place)
    graph.look_up(name, table, rows)
