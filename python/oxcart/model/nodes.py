"""A model's nodes, as read-only arrays under scikit-learn's names."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oxcart._core import Tree
from oxcart.model.frozen import Frozen, lazy, read_only
from oxcart.model.schema import Scalar, Schema


class Nodes(Frozen):
    """Arrays with an entry per node. The root is node 0, and children come after their parent.

    Attributes
    ----------
    children_left, children_right
        -1 in a leaf.
    feature
        The position of the column that is tested; -2 in a leaf.
    threshold
        Values up to it go left. It is -2.0 in a leaf, NaN in a category split, and +inf where
        present values go left and missing ones right.
    below, above
        The node's nearest training values on each side of the threshold.
    missing_go_to_left, saw_missing
        Where missing values go, and whether the node had any in training.
    gain
        The share of the root's impurity that the split removes.
    impurity, n_node_samples, weighted_n_node_samples
        Of the node's training rows.
    """

    children_left: NDArray[np.int64]
    children_right: NDArray[np.int64]
    feature: NDArray[np.int64]
    threshold: NDArray[np.float64]
    below: NDArray[np.float64]
    above: NDArray[np.float64]
    missing_go_to_left: NDArray[np.uint8]
    saw_missing: NDArray[np.bool_]
    gain: NDArray[np.float64]
    impurity: NDArray[np.float64]
    n_node_samples: NDArray[np.int64]
    weighted_n_node_samples: NDArray[np.float64]
    node_count: int
    _tree: Tree
    _schema: Schema

    def __init__(self, tree: Tree, schema: Schema) -> None:
        arrays = {name: read_only(array) for name, array in tree.node_arrays().items()}
        vars(self).update(arrays, node_count=tree.node_count, _tree=tree, _schema=schema)

    def __len__(self) -> int:
        return self.node_count

    def __repr__(self) -> str:
        return f"<oxcart nodes: {self.node_count}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Nodes, (self._tree, self._schema)

    @lazy
    def value(self) -> NDArray[np.float64]:
        """Nodes by outputs by classes of probabilities, or by 1 of numbers.

        Outputs with fewer classes are padded with zeros. With thousands of classes, prefer
        `value_of`, `predicted_class` and `confidence`.
        """
        return self._shaped(self._tree.node_values().reshape(self.node_count, -1))

    def value_of(self, node: int) -> NDArray[np.float64]:
        """``value[node]``, without the other nodes'."""
        flat = self._tree.node_values(range(self.node_count)[node])
        value: NDArray[np.float64] = self._shaped(flat[np.newaxis])[0]
        return value

    def _shaped(self, flat: NDArray[np.float64]) -> NDArray[np.float64]:
        counts = self._tree.n_classes or [1] * self._tree.n_outputs
        shape = len(flat), len(counts), max(counts)
        if min(counts) == max(counts):
            return read_only(flat).reshape(shape)
        padded = np.zeros(shape)
        padded[:, np.arange(max(counts)) < np.c_[counts]] = flat
        return read_only(padded)

    @lazy
    def _favourites(self) -> list[NDArray[Any]]:
        return [read_only(flat).reshape(self.node_count, -1) for flat in self._tree.favourites()]

    @property
    def predicted_class(self) -> NDArray[np.int64]:
        """Nodes by outputs: the position, among the classes, of the first most probable one."""
        return self._favourites[0]

    @property
    def confidence(self) -> NDArray[np.float64]:
        """Nodes by outputs: the probability of the predicted class."""
        return self._favourites[1]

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
            levels = self._schema.columns[self.feature[node]].levels
            named[node] = tuple(levels[code] for code in side)
        return MappingProxyType(named)
