"""What a diagram says of each node: the condition that leads to it, and its figures."""

from __future__ import annotations

import heapq
from typing import Any, Literal

import numpy as np

from oxcart.evaluation.tally import Tally
from oxcart.predictor import TreePredictor
from oxcart.render.colours import ink_on
from oxcart.render.diagram.scales import Scales
from oxcart.render.diagram.scene import (
    MUTED,
    RULE,
    SMALL,
    Box,
    Label,
    Part,
    Scene,
    in_a_row,
    stacked,
    text_scene,
    text_width,
)
from oxcart.render.wording.captions import Captions
from oxcart.render.wording.conditions import plain_branch, sides
from oxcart.render.wording.numbers import percent
from oxcart.render.wording.splits import split_marks
from oxcart.render.wording.text import condition_lines, short_names
from oxcart.render.wording.values import subject
from oxcart.schema.conditions import split_at

PILL_HEIGHT = 12.0
_LONGEST_NAME = 64
_LINE_LETTERS = (72, 56, 44, 36, 28, 23, 19, 16, 13, 10)
# A tree of up to the first number of leaves is drawn whole. A larger one loses detail anyway, so it
# is cut to the second, which leaves room for larger text.
_MOST_LEAVES, _LEAVES_OF_A_LARGE_TREE = 40, 24


class DrawnTree:
    """The nodes that a diagram shows, and a scene for each of their parts.

    ``nodes`` lists them in the order of drawing, parents first. The ``terminals`` among them have
    no children in the diagram: they are leaves, or stand for subtrees that are left out.
    If it is ``marked``, the first edge of a split says whether that is given or shaky.
    """

    def __init__(
        self,
        model: TreePredictor,
        *,
        tally: Tally | None = None,
        label: Any = None,
        target: str | int | None = None,
        max_depth: int | None = None,
        max_leaves: int | Literal["auto"] | None = "auto",
        marked: bool = False,
    ) -> None:
        self.model, self._marks = model, split_marks(model) if marked else {}
        if max_leaves == "auto":
            self.children = _strongest_splits(model, max_depth, _MOST_LEAVES + 1)
            if len(self.children) == _MOST_LEAVES:
                self.children = _strongest_splits(model, max_depth, _LEAVES_OF_A_LARGE_TREE)
        else:
            self.children = _strongest_splits(model, max_depth, max_leaves or model.n_leaves)
        used = (model.nodes._features[model.nodes._feature[node]] for node in self.children)
        self._names = short_names(map(subject, used), _LONGEST_NAME)
        self.nodes: list[int] = []
        pending = [0]
        while pending:
            self.nodes.append(pending.pop())
            pending += reversed(self.children.get(self.nodes[-1], ()))
        self.terminals = [node for node in self.nodes if node not in self.children]
        self.captions = Captions(
            model, np.array(self.terminals), tally=tally, label=label, target=target
        )
        self.scales = Scales(self.captions)
        self._all_captions = Captions(
            model, np.array(self.nodes), label=label, target=self.captions.output.index
        )
        self._index = {node: at for at, node in enumerate(self.nodes)}

    @property
    def n_hidden_leaves(self) -> int:
        return self.model.n_leaves - int(self.model.nodes.is_leaf[self.terminals].sum())

    def share(self, node: int) -> float:
        return float(self._all_captions.summary.training.share[self._index[node]])

    def condition(self, node: int, most_letters: int | None) -> tuple[str, str]:
        """The column's name and the test on the edge into a node."""
        parent = int(self.model.nodes.parent[node])
        if parent < 0 or not (split := split_at(self.model, parent)):
            return "all", "rows"
        test = plain_branch(
            split, node == int(self.model.nodes.children_left[parent]), most_letters
        )
        return subject(split.column), test

    def wrappings(self, node: int, most_letters: int, centred: bool) -> list[Scene]:
        """Each way to wrap the node's condition, from the widest to the narrowest."""
        name, test = self.condition(node, most_letters)
        parent = int(self.model.nodes.parent[node])
        if parent in self._marks and node == self.children[parent][0]:
            test += f" ({self._marks[parent]})"
        texts = (condition_lines(self._names.get(name, name), test, n) for n in _LINE_LETTERS)
        distinct = dict.fromkeys(map("\n".join, texts))
        return [text_scene(text, centred=centred) for text in distinct]

    def _rate_and_colour(self, node: int) -> tuple[str, str]:
        """A node's predicted rate, with its class if each node has its own, and its colour."""
        at, summary = self._index[node], self._all_captions.summary
        rate = summary.predicted[at]
        text = self._all_captions.rate_text(rate)
        if self.scales.class_per_node:
            text = f"{self._all_captions.predicted_class(at)}: {percent(rate, brief=True)}"
        return text, self.scales.colour(rate, summary.codes[at])

    def pill(self, node: int, least_width: float = 0) -> Scene:
        """A node's rate in a small rounded box of its colour."""
        text, fill = self._rate_and_colour(node)
        width = max(text_width(text, SMALL, bold=True) + 7, least_width)
        return Scene(width, PILL_HEIGHT).add(
            Box(0, 0, width, PILL_HEIGHT, fill, 3, RULE),
            Label(width / 2, PILL_HEIGHT / 2, text, "center", SMALL, ink_on(fill), True),
        )

    def pill_with_share(self, node: int) -> Scene:
        share = text_scene(percent(self.share(node), brief=True), SMALL, MUTED)
        return in_a_row([self.pill(node), *[share] * bool(node)], 3)

    def box(self, node: int, least_width: float = 0) -> Scene:
        """A node's rate and its share of the rows, in a box of its colour."""
        text, fill = self._rate_and_colour(node)
        lines = [
            text_scene(text, 11.5, ink_on(fill), bold=True, centred=True),
            text_scene(
                f"{percent(self.share(node), brief=True)} of {self.captions.unit}",
                SMALL,
                ink_on(fill),
                centred=True,
            ),
        ]
        words = stacked(lines, 1, centred=True)
        width, height = max(words.width + 10, least_width), words.height + 8
        return Scene(width, height).add(
            Box(0, 0, width, height, fill, 5, RULE), Part((width - words.width) / 2, 4, words)
        )

    def one_class_note(self) -> list[str]:
        """A sentence, if every leaf predicts the same class."""
        output = self.captions.output
        if not output.labels:
            return []
        first, *others = np.unique(output.predicted_class[output.model.nodes.leaves])
        return [] if others else [f"Every leaf predicts {self.captions.class_name(first)}."]


def _strongest_splits(
    model: TreePredictor, max_depth: int | None, max_leaves: int
) -> dict[int, tuple[int, int]]:
    """The children of each split that is drawn. Those that pruning keeps longest are chosen."""
    nodes = model.nodes
    children: dict[int, tuple[int, int]] = {}
    frontier = [(0.0, 0)]
    while frontier and len(children) + 1 < max_leaves:
        _, node = heapq.heappop(frontier)
        if nodes.depth[node] != max_depth and (split := split_at(model, node)):
            left, right = int(nodes.children_left[node]), int(nodes.children_right[node])
            children[node] = (left, right) if sides(split)[0] else (right, left)
            for child in children[node]:
                heapq.heappush(frontier, (-float(nodes.collapse_alpha[child]), child))
    return children
