"""A model as scikit-learn's own ``Tree``. Only this module knows that class's private layout."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.tree._tree import NODE_DTYPE, Tree

from oxcart.fronts.model import Model

# scikit-learn 1.10 added categories: a kind of split per node, and a count of levels per column.
_HAS_CATEGORIES = "split_kind" in NODE_DTYPE.names
_NUMERIC_SPLIT, _LEAF, _NO_LEVELS = 0, -1, -1
_SAME_NAME = (
    "feature",
    "impurity",
    "n_node_samples",
    "weighted_n_node_samples",
    "missing_go_to_left",
)


def build_tree(model: Model) -> tuple[Any, list[str]]:
    """The ``Tree``, and the columns in which float32 cannot tell a cut's two neighbours apart."""
    nodes, schema = model.nodes, model.schema
    thresholds, merged = _thresholds_for_float32(model)
    records = np.zeros(nodes.node_count, dtype=NODE_DTYPE)
    records["left_child"], records["right_child"] = nodes.children_left, nodes.children_right
    records["threshold"] = thresholds
    for name in _SAME_NAME:
        records[name] = getattr(nodes, name)

    n_classes = np.array([len(target.classes or [0]) for target in schema.targets], dtype=np.intp)
    arguments = [len(schema.columns), n_classes, len(n_classes)]
    if _HAS_CATEGORIES:
        records["split_kind"] = np.where(nodes.children_left < 0, _LEAF, _NUMERIC_SPLIT)
        arguments.append(np.full(len(schema.columns), _NO_LEVELS, dtype=np.intp))
    tree = Tree(*arguments)
    tree.__setstate__(
        {
            "max_depth": model.depth,
            "node_count": nodes.node_count,
            "nodes": records,
            "values": np.ascontiguousarray(nodes.value, dtype=np.float64),
        }
    )
    return tree, [schema.columns[at].name for at in np.unique(nodes.feature[merged])]


def private_attributes() -> dict[str, None]:
    """What a fitted scikit-learn estimator holds besides its documented attributes."""
    names = ("is_categorical_", "_categorical_encoder", "_preprocessor", "_categorical_counts")
    return dict.fromkeys(names if _HAS_CATEGORIES else ())


def _thresholds_for_float32(model: Model) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Thresholds that route a value cast to float32 as the model routes the value itself."""
    nodes = model.nodes
    is_wide = np.array([column.kind != "float32" for column in model.schema.columns])
    wide_cut = (nodes.children_left >= 0) & (nodes.below < nodes.above)
    wide_cut &= is_wide[np.maximum(nodes.feature, 0)]
    with np.errstate(over="ignore"):
        below, cut, above = (
            values.astype(np.float32) for values in (nodes.below, nodes.threshold, nodes.above)
        )
        last_on_the_left = np.nextafter(above, np.float32(-np.inf))
    # A value equal to the threshold goes left, so its float32 must too.
    moved = np.where(cut < above, np.maximum(nodes.threshold, cut), last_on_the_left)
    merged = wide_cut & (below == above)
    return np.where(wide_cut & ~merged, moved, nodes.threshold), merged
