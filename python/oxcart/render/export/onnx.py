"""Trees as an ONNX model: a TreeEnsemble in doubles finds the leaves, and tables give the rest."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from oxcart.predictor import TreePredictor
from oxcart.render.export.onnx_calendar import with_parts
from oxcart.render.export.onnx_graph import Graph, as_tensor
from oxcart.render.export.onnx_inputs import DOUBLE, with_inputs
from oxcart.render.export.values import labels_of, possible_classes
from oxcart.schema.types import Schema

if TYPE_CHECKING:
    from onnx import ModelProto

# ONNX Runtime loads a tree by recursion, and a deeper one can overflow a thread's 1 MB stack.
MAX_DEPTH = 1_000
# These refuse a graph that would outgrow a file before its tables are built.
MAX_PROBABILITIES = 2**27
MAX_LEAVES = 2**24

_BRANCH_LEQ, _BRANCH_MEMBER = 0, 6
# ONNX Runtime 1.23 and 1.24 can take a root for a leaf if its two sides have the same number. With
# these in front, a leaf's number is above that of any branch beside it at a root.
_SPARE_LEAVES = 2


class Trees(Protocol):
    """What the export reads of a forest."""

    @property
    def trees(self) -> Sequence[TreePredictor]: ...
    @property
    def schema(self) -> Schema: ...
    @property
    def costs(self) -> Any: ...


def to_onnx(model: TreePredictor | Trees) -> ModelProto:
    """A tree or forest, with the outputs ``prediction``, ``probabilities`` and ``leaf``.

    It takes one matrix of doubles, ``X``, or a vector per column if any holds levels or times. A
    tree is a forest of one, except that a forest's ``leaf`` has a column for each tree.
    """
    schema, trees = model.schema, [model] if isinstance(model, TreePredictor) else model.trees
    graph, matrix = with_inputs(schema)
    tested = np.logical_or.reduce([tree.tree.tested_columns() for tree in trees])
    matrix = with_parts(graph, matrix, schema.columns, set(np.flatnonzero(tested).tolist()))
    places, leaf_shape = _leaf_places(graph, trees, matrix), [len(trees)]
    if isinstance(model, TreePredictor):
        places, leaf_shape = graph.apply("Squeeze", places, graph.axis(1)), []
    for position, target in enumerate(schema.targets):
        suffix = f"_{position}" if len(schema.targets) > 1 else ""
        if isinstance(model, TreePredictor):
            values, codes = _tree_values(graph, model, position, places)
        else:
            values, codes = _forest_values(graph, model, position, places)
        if labels := labels_of(target):
            classes = as_tensor(labels, "the classes")
            graph.output(f"prediction{suffix}", graph.look_up(classes, codes), classes.dtype)
            graph.output(f"probabilities{suffix}", values, DOUBLE, [len(labels)])
        else:
            values = graph.apply("Round", values) if target.is_duration else values
            graph.output(f"prediction{suffix}", values, DOUBLE)
    leaves = np.concatenate([tree.nodes.leaves for tree in trees], dtype=np.int64)
    graph.output("leaf", graph.look_up(leaves, places), leaves.dtype, leaf_shape)
    return graph.finish(_metadata(schema))


def _tree_values(graph: Graph, tree: TreePredictor, target: int, places: str) -> tuple[str, str]:
    """Each row's value or probabilities, and in classification the code of its class."""
    nodes, targets = tree.nodes, tree.schema.targets
    if not (classes := targets[target].classes):
        return graph.look_up(nodes.value[nodes.leaves, target, 0], places), ""
    # Pure leaves of one class share a row of the table.
    distinct: dict[tuple[tuple[int, float], ...], int] = {}
    row_of_leaf = [
        distinct.setdefault(possible_classes(tree, target, leaf), len(distinct))
        for leaf in nodes.leaves.tolist()
    ]
    _check_table(len(distinct), len(classes) * len(targets))
    table = np.zeros((len(distinct), len(classes)))
    for row, shares in zip(table, distinct, strict=True):
        for code, share in shares:
            row[code] = share
    rows = graph.look_up(np.array(row_of_leaf, dtype=np.int64), places)
    # Among many classes, this is several times as fast as a forest's ArgMax.
    codes = graph.look_up(nodes.predicted_class[nodes.leaves, target].astype(np.int64), places)
    return graph.look_up(table, rows), codes


def _forest_values(graph: Graph, forest: Trees, target: int, places: str) -> tuple[str, str]:
    """The same for the mean of the trees, added in the forest's order to give the same bits."""
    trees, targets = forest.trees, forest.schema.targets
    _check_table(sum(it.n_leaves for it in trees), sum(len(it.classes or [0]) for it in targets))
    classes = targets[target].classes
    width = slice(len(classes)) if classes else 0
    table = np.concatenate([it.nodes.value[it.nodes.leaves, target, width] for it in trees])
    # Scaling by a power of two is exact, and keeps a sum of huge values finite.
    scale = 2.0**-32 if np.abs(table).max() > 1e290 else 1.0
    values, total = graph.constant(table * scale), ""
    for tree in range(len(trees)):
        place = graph.apply("Gather", places, graph.constant(np.array(tree, np.int64)), axis=1)
        value = graph.apply("Gather", values, place)
        total = graph.apply("Add", total, value) if total else value
    scores = mean = graph.apply("Div", total, graph.constant(np.array(len(trees) * scale)))
    if forest.costs is not None:
        costs = forest.costs[target] if len(targets) > 1 else forest.costs
        scores = graph.apply("Mul", mean, graph.constant(np.array([*costs.values()], DOUBLE)))
    return mean, graph.apply("ArgMax", scores, axis=1, keepdims=0) if classes else ""


def _check_table(n_rows: int, width: int) -> None:
    if n_rows * width > MAX_PROBABILITIES:
        raise ValueError(
            f"The leaves need a table of {n_rows:,} by {width:,} values, and the limit for ONNX is "
            f"{MAX_PROBABILITIES:,} probabilities in all. Grow fewer leaves."
        )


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
        parts.append(_branches(tree, n_branches, _SPARE_LEAVES + n_leaves))
        roots.append(n_branches)
        n_branches, n_leaves = n_branches + len(parts[-1]["nodes_modes"]), n_leaves + tree.n_leaves
    joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    # The operator takes modes and floats as tensors, and indices as lists.
    attributes: dict[str, Any] = {
        name: values.tolist() if values.dtype == np.int64 else values
        for name, values in joined.items()
        if len(values)
    }
    sizes = [tree.n_leaves for tree in trees]
    sizes[0] += _SPARE_LEAVES
    found = graph.apply(
        "TreeEnsemble",
        matrix,
        n_targets=len(trees),
        tree_roots=roots,
        leaf_targetids=np.repeat(range(len(trees)), sizes).tolist(),
        leaf_weights=np.arange(-_SPARE_LEAVES, n_leaves, dtype=DOUBLE),
        **attributes,
    )
    return graph.apply("CastLike", found, graph.axis(0))


def _branches(tree: TreePredictor, first_branch: int, first_leaf: int) -> dict[str, NDArray[Any]]:
    """One tree's part of the operator's attributes, which number leaves and splits separately."""
    nodes = tree.nodes
    is_leaf = nodes.is_leaf
    place = (
        np.where(is_leaf, np.cumsum(is_leaf) + first_leaf, np.cumsum(~is_leaf) + first_branch) - 1
    )
    # A lone leaf needs a branch, which sends every row to it, and none to the first spare leaf.
    yes, no = (np.maximum(side, 0) for side in (nodes.children_left, nodes.children_right))
    branches = np.flatnonzero(~is_leaf) if len(nodes) > 1 else np.zeros(1, np.int64)
    modes = np.full(len(nodes), _BRANCH_LEQ, dtype=np.uint8)
    thresholds, missing = nodes.threshold.copy(), nodes.missing_go_to_left.astype(np.int64)
    thresholds[is_leaf], missing[is_leaf] = math.inf, 1

    members: list[float] = []
    for node in sorted(nodes.left_codes):
        # The set holds the levels that do not go with the missing values.
        listed = (nodes.right_codes if missing[node] else nodes.left_codes)[node]
        if missing[node]:
            yes[node], no[node] = no[node], yes[node]
        modes[node], thresholds[node], missing[node] = _BRANCH_MEMBER, 0.0, 0
        # No level has the code -1. A set may not be empty, and ONNX Runtime 1.23 unrolls one that
        # holds only small codes, which takes time exponential in the tree's depth.
        members += [*listed, -1, math.nan]
    return {
        "nodes_featureids": np.maximum(nodes._feature[branches], 0),
        "nodes_modes": modes[branches],
        "nodes_splits": thresholds[branches],
        "nodes_missing_value_tracks_true": missing[branches],
        "nodes_truenodeids": place[yes[branches]],
        "nodes_trueleafs": is_leaf[yes[branches]].astype(np.int64),
        "nodes_falsenodeids": place[no[branches]] * (len(nodes) > 1),
        "nodes_falseleafs": is_leaf[no[branches]].astype(np.int64),
        "membership_values": np.array(members, dtype=DOUBLE),
    }
