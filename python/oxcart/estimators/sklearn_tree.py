"""A model in scikit-learn's own classes. Only this module knows their private layout."""

import copy
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray
from sklearn.tree._tree import NODE_DTYPE, Tree

from oxcart.data.rows import markers_of
from oxcart.data.tables.columns import NUMERIC_KINDS
from oxcart.data.tables.floats import FLOAT32_WHOLE
from oxcart.model.tree import Model
from oxcart.schema.frozen import read_only
from oxcart.schema.types import Schema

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
_FITTED = ("n_features_in_", "feature_names_in_", "n_outputs_", "classes_", "n_classes_")
_PRIVATE = ("is_categorical_", "_categorical_encoder", "_preprocessor", "_categorical_counts")
EDITS_ARE_REFUSED = (
    "tree_ is a read-only copy of model_. Use prune, or the shrinkage parameter, or edit the "
    "estimator that to_sklearn() returns."
)
# Rounding to float32 is material where a step is this share of one cut's margin, or where it
# would send this share of new rows astray at all the cuts together.
_MATERIAL_SHARE_OF_MARGIN = 1 / 4
_MATERIAL_SHARE_OF_ROWS = 1e-3


class ReadOnlyTree(Tree):  # type: ignore[misc]
    """A ``Tree`` that refuses edits, which the model could not follow. Its copies are plain."""

    def __getattribute__(self, name: str) -> Any:
        value = super().__getattribute__(name)
        return read_only(value) if isinstance(value, np.ndarray) else value

    def _refuse(self, *_: object) -> NoReturn:
        raise AttributeError(EDITS_ARE_REFUSED)

    __setattr__ = __setstate__ = _refuse

    def compute_node_depths(self) -> Any:
        """scikit-learn's own method asks for writable arrays, though it only reads them."""
        return copy.copy(self).compute_node_depths()

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = super().__getstate__()
        return state | {name: state[name].copy() for name in ("nodes", "values")}


def build_tree(model: Model, kind: type = Tree) -> Any:
    """The model as an instance of ``kind``, which is ``Tree`` or `ReadOnlyTree`."""
    nodes, schema = model.nodes, model.schema
    thresholds = _thresholds_for_float32(model)
    records = np.zeros(nodes.node_count, dtype=NODE_DTYPE)
    records["left_child"], records["right_child"] = nodes.children_left, nodes.children_right
    records["threshold"] = thresholds
    for name in _SAME_NAME:
        records[name] = getattr(nodes, name)

    n_classes = np.array([len(target.classes or [0]) for target in schema.targets], dtype=np.intp)
    arguments = [len(schema.columns), n_classes, len(n_classes)]
    if _HAS_CATEGORIES:
        records["split_kind"] = np.where(nodes.is_leaf, _LEAF, _NUMERIC_SPLIT)
        arguments.append(np.full(len(schema.columns), _NO_LEVELS, dtype=np.intp))
    tree = kind(*arguments)
    Tree.__setstate__(
        tree,
        {
            "max_depth": model.depth,
            "node_count": nodes.node_count,
            "nodes": records,
            "values": np.ascontiguousarray(nodes.value, dtype=np.float64),
        },
    )
    return tree


def float32_caveat(model: Model) -> str | None:
    """Why casting the columns to float32, as scikit-learn does, would change predictions."""
    nodes, columns = model.nodes, model.schema.columns
    cuts = np.flatnonzero(_cuts_of_wide_columns(model))
    below, above, features = nodes.below[cuts], nodes.above[cuts], nodes.feature[cuts]
    with np.errstate(over="ignore", invalid="ignore"):
        step = np.spacing(np.abs(nodes.threshold[cuts]).astype(np.float32))
        share = np.nan_to_num(step / (above - below))
        share[below.astype(np.float32) == above.astype(np.float32)] = 1
    # The margin between two neighbours holds about one training row's share of new rows.
    astray = np.bincount(features, np.minimum(share, 1)) / nodes.n_node_samples[0]
    material = {
        *features[share >= _MATERIAL_SHARE_OF_MARGIN],
        *np.flatnonzero(astray >= _MATERIAL_SHARE_OF_ROWS),
    }
    if not material:
        return None
    names = [columns[feature].name for feature in sorted(material)]
    return f"The tree cuts {names} more finely than float32 can follow"


def costs_caveat(model: Model) -> str | None:
    """Why the most probable class, which scikit-learn predicts, is not always the model's."""
    if model.costs is None:
        return None
    leaves = model.nodes.is_leaf
    most_probable = model.nodes.value[leaves].argmax(axis=2)
    if (most_probable == model.nodes.predicted_class[leaves]).all():
        return None
    return "The model's costs change the class of some leaves"


def refuse_what_sklearn_lacks(schema: Schema) -> None:
    """Raise ValueError unless scikit-learn would read every column and target as the model does."""
    for column in schema.columns:
        if column.kind not in NUMERIC_KINDS:
            raise ValueError(
                f"Column {column.name!r} is of kind {column.kind!r}, which scikit-learn's "
                "tree would not read as this one does. Use model_."
            )
    if markers := markers_of(schema):
        raise ValueError(f"scikit-learn would not take {markers[0][1]} as missing. Use model_.")
    if any(target.is_duration for target in schema.targets):
        raise ValueError("scikit-learn's tree cannot predict durations. Use model_.")


def plain_twin(estimator: object, changed: dict[str, Any], *fitted: str) -> Any:
    """scikit-learn's own estimator, with this one's parameters and attributes but not its trees.

    ``fitted`` names the attributes to copy besides those that every estimator has.
    """
    bases = type(estimator).__mro__
    plain = next(kind for kind in bases if kind.__module__.startswith("sklearn."))()
    own = vars(estimator) | changed
    names = {*plain.get_params(), *_FITTED, *fitted} & own.keys() - {"categorical_features"}
    vars(plain).update(copy.deepcopy({name: own[name] for name in names}))
    vars(plain).update(dict.fromkeys(_PRIVATE if _HAS_CATEGORIES else ()))
    return plain


def _cuts_of_wide_columns(model: Model) -> NDArray[np.bool_]:
    """Which nodes cut between two values, where the column's values may be rounded by float32."""
    nodes, columns = model.nodes, model.schema.columns
    features = np.maximum(nodes.feature, 0)
    is_exact = np.array([column.kind == "float32" for column in columns])[features]
    is_whole = np.array([column.whole for column in columns])[features]
    is_exact |= is_whole & (np.abs(nodes.threshold) < FLOAT32_WHOLE)
    wide_cuts: NDArray[np.bool_] = ~nodes.is_leaf & (nodes.below < nodes.above) & ~is_exact
    return wide_cuts


def _thresholds_for_float32(model: Model) -> NDArray[np.float64]:
    """Thresholds that route a value cast to float32 as the model routes the value itself."""
    nodes = model.nodes
    with np.errstate(over="ignore"):
        below, cut, above = (
            values.astype(np.float32) for values in (nodes.below, nodes.threshold, nodes.above)
        )
        last_on_the_left = np.nextafter(above, np.float32(-np.inf))
    # A value equal to the threshold goes left, so its float32 must too.
    moved = np.where(cut < above, np.maximum(nodes.threshold, cut), last_on_the_left)
    return np.where(_cuts_of_wide_columns(model) & (below < above), moved, nodes.threshold)
