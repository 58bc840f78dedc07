"""One view of a fitted tree, whether it is a model, our estimator or scikit-learn's."""

import math
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oxcart.predictor import Predictor, TreePredictor
from oxcart.render.checks import ArgumentError
from oxcart.render.wording.text import printable
from oxcart.render.wording.values import full_name
from oxcart.schema.conditions import Cut, Split, split_at
from oxcart.schema.types import Column

_MOST_DENSE_VALUES = 2**22


class Visit(NamedTuple):
    """A node on a walk. The root's parent is -1."""

    node: int
    parent: int
    depth: int
    is_left: bool


@dataclass(frozen=True)
class TreeView:
    """What the exporters and plots read. ``nodes`` has scikit-learn's arrays."""

    nodes: Any
    criterion: str
    n_features: int
    feature_names: list[str] | None
    classes: list[list[Any]] | None
    """For each output; None in regression."""
    split: Callable[[int], Split | None]
    value: Callable[[int], NDArray[np.float64]]
    """Outputs by class shares, or outputs by one number."""
    observed: Callable[[int], NDArray[np.float64]]
    """The same before shrinkage. Times the node's weight, it gives each class's weight."""
    predicted_class: Callable[[int], NDArray[np.int64]]
    """For each output, the position of the class that a node predicts."""
    durations: Container[int] = ()
    """The outputs whose values are microseconds."""
    part_sources: Sequence[int] = ()
    """For each calendar part, the position of its column."""

    def tested(self, split: Split, names: Sequence[str]) -> str:
        """What a split tests, given the columns' ``names``."""
        derived = split.feature - self.n_features
        return full_name(
            split.column, names[split.feature if derived < 0 else self.part_sources[derived]]
        )

    @cached_property
    def n_outputs(self) -> int:
        return len(self.value(0))

    def is_leaf(self, node: int) -> bool:
        return bool(self.nodes.children_left[node] < 0)

    def walk(self, max_depth: int | None = None, start: int = 0) -> Iterator[Visit]:
        """The nodes down to ``max_depth``: each parent, then its left side, then its right."""
        left, right = self.nodes.children_left, self.nodes.children_right
        pending = [Visit(start, -1, 0, True)]
        while pending:
            node, _, depth, _ = visit = pending.pop()
            yield visit
            if left[node] >= 0 and depth != max_depth:
                pending.append(Visit(int(right[node]), node, depth + 1, False))
                pending.append(Visit(int(left[node]), node, depth + 1, True))

    def children(self, max_depth: int | None) -> dict[int, tuple[int, int]]:
        """The children of each split above ``max_depth``."""
        left, right = self.nodes.children_left, self.nodes.children_right
        parents = {visit.parent for visit in self.walk(max_depth)} - {-1}
        return {node: (int(left[node]), int(right[node])) for node in parents}

    def value_decimals(self, least: int) -> int:
        """``least``, or more where a target is so small that every value would print as zero."""
        if self.classes is not None:
            return least
        largest = float(np.abs(self.nodes.value).max())
        return least - math.floor(math.log10(largest)) if 0 < largest < 10.0**-least else least


def view_of(tree: object) -> TreeView:
    """Look at a `Model`, or at a fitted tree estimator from oxcart or scikit-learn."""
    if isinstance(tree, TreePredictor):
        return _view_model(tree, tree.criterion)
    estimator = _fitted(tree)
    if hasattr(estimator, "model_"):
        return _view_model(estimator.model_, estimator.criterion)
    return _view_sklearn(estimator)


def model_of(tree: object) -> TreePredictor:
    """A `Model` itself, or the one that a fitted oxcart estimator holds."""
    model = tree if isinstance(tree, TreePredictor) else getattr(_fitted(tree), "model_", None)
    if not isinstance(model, TreePredictor):
        raise TypeError(f"expected an oxcart model or estimator, not {type(tree)}")
    return model


def _fitted(estimator: Any) -> Any:
    from sklearn.tree import BaseDecisionTree
    from sklearn.utils.validation import check_is_fitted

    if not isinstance(estimator, Predictor):
        check_is_fitted(estimator)
    if not isinstance(estimator, BaseDecisionTree):
        raise TypeError(f"expected a single decision tree, not a {type(estimator).__name__}")
    return estimator


def _view_model(model: TreePredictor, criterion: str) -> TreeView:
    columns = model.schema.columns
    nodes, classes = model.nodes, [list(labels) for labels in model._classes]
    # One node's value costs its whole subtree, and all of them cost nodes times classes.
    dense = nodes.node_count * sum(map(len, classes)) <= _MOST_DENSE_VALUES
    value = nodes.value.__getitem__ if dense else nodes.value_of
    return TreeView(
        nodes,
        criterion,
        len(columns),
        [column.name for column in columns] if model.schema.named else None,
        classes or None,
        partial(split_at, model),
        value,
        # Without shrinkage, the shares are clipped by a monotonic constraint as scikit-learn's are.
        nodes.observed.__getitem__ if model.shrinkage else value,
        lambda node: nodes.predicted_class[node],
        [index for index, target in enumerate(model.schema.targets) if target.is_duration],
        model._part_sources,
    )


def _view_sklearn(estimator: Any) -> TreeView:
    nodes = estimator.tree_
    categorical = getattr(estimator, "is_categorical_", None)
    if categorical is not None and categorical[nodes.feature[nodes.children_left >= 0]].any():
        raise ValueError(
            "scikit-learn does not expose the levels of its category splits; "
            "fit an oxcart estimator to show them"
        )
    names = getattr(estimator, "feature_names_in_", None)
    classes = getattr(estimator, "classes_", None)
    if classes is not None:
        classes = [list(output) for output in ([classes] if nodes.n_outputs == 1 else classes)]
    return TreeView(
        nodes,
        estimator.criterion if isinstance(estimator.criterion, str) else "impurity",
        nodes.n_features,
        None if names is None else list(names),
        classes,
        partial(_sklearn_split, nodes),
        nodes.value.__getitem__,
        nodes.value.__getitem__,
        lambda node: nodes.value[node].argmax(axis=1),
    )


def _sklearn_split(nodes: Any, node: int) -> Split | None:
    left, right = nodes.children_left[node], nodes.children_right[node]
    if left < 0:
        return None
    # scikit-learn does not keep the training values beside a threshold. Stand in for them with its
    # neighbours in float32, so that the printed threshold has that precision.
    threshold = float(nodes.threshold[node])
    slack = 0.0 if math.isinf(threshold) else max(abs(threshold) * 2.0**-23, 1e-45)
    # Nor does it keep whether any value was missing. If none was, they follow the larger side.
    missing_left = bool(nodes.missing_go_to_left[node])
    saw_missing = missing_left != bool(nodes.n_node_samples[left] > nodes.n_node_samples[right])
    cut = Cut(threshold, threshold - slack, threshold + slack)
    return Split(int(nodes.feature[node]), Column("", "number"), cut, missing_left, saw_missing)


def printable_names(argument: str, names: Iterable[object]) -> list[str]:
    """A list of names that are safe to show."""
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise ArgumentError(f"{argument} must be a list of names, not {names!r}")
    return [printable(name) for name in names]
