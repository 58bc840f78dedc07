"""A model's nodes, as read-only arrays under scikit-learn's names."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oxcart._core import Tree
from oxcart.schema.calendar import features_of, part_sources
from oxcart.schema.frozen import Frozen, lazy, read_only
from oxcart.schema.types import Column, Part, Scalar, Schema


class Nodes(Frozen):
    """Arrays with an entry per node. The root is node 0, and children come after their parent.

    Attributes
    ----------
    children_left, children_right
        -1 in a leaf.
    parent, depth
        The node above, which is -1 for the root, and the number of splits above.
    feature
        The position of the column that is tested, itself or by its `calendar_part`; -2 in a leaf.
    threshold
        Values up to it go left. It is -2.0 in a leaf, NaN in a category split, and +inf where
        present values go left and missing ones right.
    below, above
        The node's nearest training values on each side of the threshold.
    missing_go_to_left, saw_missing
        Where missing values go, and whether the node had any in training.
    given
        Whether the split came from the fit's ``structure``.
    gain
        The share of the root's impurity that the split removes, less any category penalty.
    impurity, n_node_samples, weighted_n_node_samples
        Of the node's training rows.
    """

    children_left: NDArray[np.int64]
    children_right: NDArray[np.int64]
    parent: NDArray[np.int64]
    depth: NDArray[np.int64]
    feature: NDArray[np.int64]
    threshold: NDArray[np.float64]
    below: NDArray[np.float64]
    above: NDArray[np.float64]
    missing_go_to_left: NDArray[np.uint8]
    saw_missing: NDArray[np.bool_]
    given: NDArray[np.bool_]
    gain: NDArray[np.float64]
    impurity: NDArray[np.float64]
    n_node_samples: NDArray[np.int64]
    weighted_n_node_samples: NDArray[np.float64]
    node_count: int
    _feature: NDArray[np.int64]
    """The position among `_features` of what is tested."""
    _tree: Tree
    _schema: Schema

    def __init__(self, tree: Tree, schema: Schema) -> None:
        arrays = {name: read_only(array) for name, array in tree.node_arrays().items()}
        arrays["_feature"] = tested = arrays["feature"]
        if (count := len(schema.columns)) < tree.n_features:
            sources = np.array([*range(count), *part_sources(schema.columns)])
            arrays["feature"] = read_only(np.where(tested < 0, tested, sources[tested]))
        vars(self).update(arrays, node_count=tree.node_count, _tree=tree, _schema=schema)

    def __len__(self) -> int:
        return self.node_count

    def __repr__(self) -> str:
        return f"<oxcart nodes: {self.node_count}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Nodes, (self._tree, self._schema)

    @lazy
    def _features(self) -> tuple[Column, ...]:
        return features_of(self._schema.columns)

    @lazy
    def calendar_part(self) -> Mapping[int, Part | None]:
        """For each split on a part of a date or datetime: "hour", "weekday" or "month"."""
        nodes = np.flatnonzero(self._feature != self.feature).tolist()
        return MappingProxyType({node: self._features[self._feature[node]].part for node in nodes})

    @lazy
    def is_leaf(self) -> NDArray[np.bool_]:
        """Whether each node is a leaf."""
        return read_only(self.children_left < 0)

    @lazy
    def leaves(self) -> NDArray[np.intp]:
        """The leaves' node numbers, rising."""
        return read_only(np.flatnonzero(self.is_leaf))

    @lazy
    def value(self) -> NDArray[np.float64]:
        """Predictions: nodes by outputs by classes of probabilities, or by 1 of numbers.

        It includes any shrinkage. Outputs with fewer classes are padded with zeros. With thousands
        of classes, prefer `value_of`, `predicted_class` and `confidence`.
        """
        return self._shaped(self._tree.node_values())

    def value_of(self, node: int) -> NDArray[np.float64]:
        """``value[node]``, without the other nodes'."""
        value: NDArray[np.float64] = self._shaped(self._tree.node_values(self._checked(node)))[0]
        return value

    @lazy
    def observed(self) -> NDArray[np.float64]:
        """`value` before shrinkage: the classes' shares of the training weight, or the numbers.

        Under monotonic constraints the shares are not clipped, but a regression's numbers are.
        """
        return self._observed(None)

    def observed_of(self, node: int) -> NDArray[np.float64]:
        """``observed[node]``, without the other nodes'."""
        observed: NDArray[np.float64] = self._observed(self._checked(node))[0]
        return observed

    def _observed(self, only: int | None) -> NDArray[np.float64]:
        values = self._shaped(self._tree.training_values(only))
        if self._tree.n_classes is None:
            return values
        shares: NDArray[np.float64] = values / values.sum(axis=2, keepdims=True)
        return read_only(shares)

    @lazy
    def class_counts(self) -> NDArray[np.int64] | None:
        """Nodes by outputs by classes: the plain number of training rows, whatever their weights.

        It is None in regression, and for a weighted model from a file of format version 1.
        """
        return self._class_counts(None)

    def class_counts_of(self, node: int) -> NDArray[np.int64] | None:
        """``class_counts[node]``, without the other nodes'."""
        counts = self._class_counts(self._checked(node))
        return None if counts is None else counts[0]

    def _class_counts(self, only: int | None) -> NDArray[np.int64] | None:
        counts = self._tree.class_counts(only)
        return None if counts is None else read_only(self._shaped(counts).astype(np.int64))

    def _checked(self, node: int) -> int:
        return range(self.node_count)[node]

    def _shaped(self, flat: NDArray[np.float64]) -> NDArray[np.float64]:
        counts = self._tree.n_classes or [1] * self._tree.n_outputs
        flat = flat.reshape(-1, sum(counts))
        shape = len(flat), len(counts), max(counts)
        if min(counts) == max(counts):
            return read_only(flat).reshape(shape)
        padded = np.zeros(shape)
        padded[:, np.arange(max(counts)) < np.c_[counts]] = flat
        return read_only(padded)

    @lazy
    def _predicted(self) -> list[NDArray[Any]]:
        arrays = self._tree.predicted_classes()
        return [read_only(flat).reshape(self.node_count, -1) for flat in arrays]

    @property
    def predicted_class(self) -> NDArray[np.int64]:
        """Nodes by outputs: the position of the predicted class, under any costs."""
        return self._predicted[0]

    @property
    def confidence(self) -> NDArray[np.float64]:
        """Nodes by outputs: the probability of the predicted class."""
        return self._predicted[1]

    @lazy
    def collapse_alpha(self) -> NDArray[np.float64]:
        """The least ``ccp_alpha`` at which each node is a leaf or gone."""
        return read_only(self._tree.collapse_alphas())

    @lazy
    def left_codes(self) -> Mapping[int, tuple[int, ...]]:
        """`left_levels`, as positions among the column's levels."""
        return MappingProxyType({node: tuple(left) for node, left, _ in self._tree.node_levels()})

    @lazy
    def right_codes(self) -> Mapping[int, tuple[int, ...]]:
        """`right_levels`, as positions among the column's levels."""
        return MappingProxyType({node: tuple(right) for node, _, right in self._tree.node_levels()})

    @lazy
    def left_levels(self) -> Mapping[int, tuple[Scalar, ...]]:
        """For each category split, the node's training levels that go left."""
        return self._named(self.left_codes)

    @lazy
    def right_levels(self) -> Mapping[int, tuple[Scalar, ...]]:
        """Those that go right. A level on neither side goes where missing values go."""
        return self._named(self.right_codes)

    def _named(self, codes: Mapping[int, tuple[int, ...]]) -> Mapping[int, tuple[Scalar, ...]]:
        named = {}
        for node, side in codes.items():
            levels = self._features[self._feature[node]].levels
            named[node] = tuple(levels[code] for code in side)
        return MappingProxyType(named)
