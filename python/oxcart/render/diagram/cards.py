"""What a diagram says of each node: the condition that leads to it, and its figures."""

from __future__ import annotations

import heapq
import textwrap
from functools import cached_property
from typing import Any

import numpy as np

from oxcart.evaluation import Tally
from oxcart.model.conditions import split_at
from oxcart.predictor import TreePredictor
from oxcart.render.describe.colours import ink_on
from oxcart.render.describe.figures import Captions
from oxcart.render.describe.leaves import SHIFT_MARK
from oxcart.render.describe.wording import (
    branch_test,
    condition_lines,
    counted,
    percent,
    printable,
    shortened,
)
from oxcart.render.diagram.marks import Marks
from oxcart.render.diagram.scene import (
    ALERT,
    INK,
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

PILL_HEIGHT = 12.0
_LONGEST_NAME = 64
_LINE_LETTERS = (72, 56, 44, 36, 28, 23, 19, 16, 13, 10)
_COLUMN_GAP, _BAR_WIDTH = 8, 76


class Cards:
    """The nodes that a diagram shows, and a scene for each of their parts.

    ``nodes`` lists them with parents first and from left to right. The ``ends`` among them are
    leaves, or stand for subtrees that are left out.
    """

    def __init__(
        self,
        model: TreePredictor,
        *,
        tally: Tally | None,
        label: Any,
        target: str | int | None,
        max_depth: int | None,
        max_leaves: int | None,
    ) -> None:
        self.model = model
        self.children = _strongest_splits(model, max_depth, max_leaves or model.n_leaves)
        self.nodes: list[int] = []
        pending = [0]
        while pending:
            self.nodes.append(pending.pop())
            pending += reversed(self.children.get(self.nodes[-1], ()))
        self.ends = [node for node in self.nodes if node not in self.children]
        self.captions = Captions(
            model, np.array(self.ends), tally=tally, label=label, target=target
        )
        self.marks = Marks(self.captions)
        self._all = Captions(
            model, np.array(self.nodes), label=label, target=self.captions.output.index
        )
        self._places = {node: at for at, node in enumerate(self.nodes)}

    @property
    def n_hidden_leaves(self) -> int:
        return self.model.n_leaves - int((self.model.nodes.children_left[self.ends] < 0).sum())

    def share(self, node: int) -> float:
        return float(self._all.summary.training.share[self._places[node]])

    def condition(self, node: int, most_letters: int | None) -> tuple[str, str]:
        """The column's name and the test on the edge into a node."""
        parent = int(self.model.nodes.parent[node])
        if parent < 0 or not (split := split_at(self.model, parent)):
            return "all", "rows"
        test = branch_test(split, node == self.children[parent][0], most_letters)
        return printable(split.column.name), test

    def wrappings(self, node: int, most_letters: int, centred: bool) -> list[Scene]:
        """The condition on one line, then on ever more and shorter ones."""
        name, test = self.condition(node, most_letters)
        texts = (condition_lines(shortened(name, _LONGEST_NAME), test, n) for n in _LINE_LETTERS)
        distinct = dict.fromkeys(map("\n".join, texts))
        return [text_scene(text, centred=centred) for text in distinct]

    def _face(self, node: int) -> tuple[str, str]:
        """A node's rate, with its class if each node has its own, and its colour."""
        at, summary = self._places[node], self._all.summary
        rate = summary.training.rate[at]
        text = self._all.amount(rate)
        if self.marks.by_class:
            text = f"{self._all.verdict(at)}: {percent(rate, brief=True)}"
        return text, self.marks.colour(rate, summary.codes[at])

    def pill(self, node: int, least_width: float = 0) -> Scene:
        """A node's rate, on its colour."""
        text, fill = self._face(node)
        width = max(text_width(text, SMALL, bold=True) + 7, least_width)
        return Scene(width, PILL_HEIGHT).add(
            Box(0, 0, width, PILL_HEIGHT, fill, 3, RULE),
            Label(width / 2, PILL_HEIGHT / 2, text, "center", SMALL, ink_on(fill), True),
        )

    def pill_with_share(self, node: int) -> Scene:
        share = text_scene(percent(self.share(node), brief=True), SMALL, MUTED)
        return in_a_row([self.pill(node), *[share] * bool(node)], 3)

    def box(self, node: int, least_width: float = 0) -> Scene:
        """A node's rate and its share of the rows, on its colour."""
        text, fill = self._face(node)
        unit = "weight" if self.captions.output.weighted else "rows"
        lines = [
            text_scene(text, 11.5, ink_on(fill), bold=True, centred=True),
            text_scene(
                f"{percent(self.share(node), brief=True)} of {unit}",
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

    @cached_property
    def verdicts(self) -> list[str]:
        """Each end's class, unless its rate names it or all ends have the same."""
        verdicts = [self.captions.verdict(at) for at in range(len(self.ends))]
        return verdicts if len(set(verdicts)) > 1 and not self.marks.by_class else []

    def sole_verdict(self) -> list[str]:
        """A sentence, if every leaf predicts the same class."""
        output = self.captions.output
        if not output.labels:
            return []
        first, *others = np.unique(output.predicted_class[self.model.nodes.children_left < 0])
        return [] if others else [f"Every leaf predicts {self.captions.class_name(first)}."]

    def _number(self, node: int) -> str:
        return f"{node}{'+' * bool(self.model.nodes.children_left[node] >= 0)}"

    @cached_property
    def footed_boxes(self) -> dict[int, Scene]:
        """For a tree that grows down: each end's box, with its bar and figures below it."""
        captions, summary = self.captions, self.captions.summary
        width = max(self.box(node).width for node in self.ends)
        cards = {}
        for at, node in enumerate(self.ends):
            noun = "Leaf" if self.model.nodes.children_left[node] < 0 else "Node"
            lines = [
                (f"{noun} {self._number(node)}", INK, True),
                (counted(int(summary.training.rows[at]), "row"), MUTED, False),
            ]
            if summary.training.weighted and captions.output.labels:
                plain = captions.amount(summary.training.plain_rate[at])
                lines += [(f"plain {plain}", MUTED, False)] * bool(plain)
            if summary.is_adjusted:
                lines.append((f"predicts {captions.amount(summary.predicted[at])}", MUTED, False))
            if self.verdicts:
                lines.append((f"→ {self.verdicts[at]}", INK, True))
            if summary.new is not None:
                mark, rate = SHIFT_MARK * bool(summary.shifted[at]), summary.new.rate[at]
                text = f"new: {captions.amount(rate) or '-'}{mark}"
                lines.append((text, ALERT if mark else INK, bool(mark)))
                lines.append((f"in {counted(int(summary.new.rows[at]), 'row')}", MUTED, False))
            texts = [text_scene(text, SMALL, ink, bold, centred=True) for text, ink, bold in lines]
            parts = [self.box(node, width), self.marks.bar(at, width), stacked(texts, 1, True)]
            cards[node] = stacked(parts, 5, centred=True)
        return cards

    @cached_property
    def table(self) -> tuple[Scene, dict[int, Scene]]:
        """For a tree that grows to the right: a row of headings, and a row for each end."""
        captions, summary = self.captions, self.captions.summary

        def texts(cells: list[str], colour: str = INK, bold: bool = False) -> list[Scene]:
            return [text_scene(cell, SMALL, colour, bold) for cell in cells]

        width = max(self.pill(node).width for node in self.ends)
        training = captions.columns(summary.training, in_full=False)
        rate = f"{'weighted ' * summary.training.weighted}{captions.rate_name()}"
        del training[rate]
        columns = {
            "leaf": texts(list(map(self._number, self.ends)), bold=True),
            rate: [self.pill(node, width) for node in self.ends],
            "": [self.marks.bar(at, _BAR_WIDTH) for at in range(len(self.ends))],
            **{heading: texts(cells, MUTED) for heading, cells in training.items()},
        }
        if summary.is_adjusted:
            columns["predicts"] = texts(captions.amounts(summary.predicted), MUTED)
        if self.verdicts:
            columns["class"] = texts(self.verdicts)
        if summary.new is not None:
            columns["new rows"] = texts([f"{rows:,}" for rows in summary.new.rows], MUTED)
            columns[f"new {captions.rate_name(summary.new)}"] = [
                text_scene(SHIFT_MARK + text, SMALL, ALERT, True)
                if mark
                else text_scene(text, SMALL)
                for text, mark in zip(
                    captions.amounts(summary.new.rate), summary.shifted, strict=True
                )
            ]

        headings = [
            text_scene("\n".join(textwrap.wrap(h, 10, break_long_words=False)), SMALL, MUTED)
            for h in columns
        ]
        rows = [Scene(0, max(heading.height for heading in headings))]
        rows += [Scene(0, PILL_HEIGHT) for _ in self.ends]
        for heading, cells in zip(headings, columns.values(), strict=True):
            right = rows[0].width + max(cell.width for cell in (heading, *cells))
            for row, cell in zip(rows, (heading, *cells), strict=True):
                top = (row.height - cell.height) / (1 if cell is heading else 2)
                row.add(Part(right - cell.width, top, _flush_right(cell)))
                row.width = right + _COLUMN_GAP
        return rows[0], dict(zip(self.ends, rows[1:], strict=True))


def _flush_right(cell: Scene) -> Scene:
    """Text is anchored at its right, since its width is only an estimate."""
    first = cell.shapes[0]
    if not isinstance(first, Label):
        return cell
    return Scene(cell.width, cell.height, [first._replace(x=cell.width, align="right")])


def _strongest_splits(
    model: TreePredictor, max_depth: int | None, max_leaves: int
) -> dict[int, tuple[int, int]]:
    """The children of each split that is drawn. Those that pruning would take first are not."""
    nodes, children = model.nodes, {}
    frontier = [(0.0, 0)]
    while frontier and len(children) + 1 < max_leaves:
        _, node = heapq.heappop(frontier)
        if nodes.children_left[node] >= 0 and nodes.depth[node] != max_depth:
            children[node] = int(nodes.children_left[node]), int(nodes.children_right[node])
            for child in children[node]:
                heapq.heappush(frontier, (-float(nodes.collapse_alpha[child]), child))
    return children
