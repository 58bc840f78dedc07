"""What a diagram says of its leaves: below each box, or in a table beside the tree."""

import textwrap

from oxcart.render.describe.leaves import SHIFT_MARK
from oxcart.render.diagram.cards import PILL_HEIGHT, Cards
from oxcart.render.diagram.scene import (
    ALERT,
    INK,
    MUTED,
    SMALL,
    Label,
    Part,
    Scene,
    stacked,
    text_scene,
)
from oxcart.text import counted

_COLUMN_GAP, _BAR_WIDTH = 8, 76

Table = tuple[Scene, dict[int, Scene]]
"""A row of headings, and a row for each end."""


def footed_boxes(cards: Cards) -> dict[int, Scene]:
    """For a tree that grows down: each end's box, with its bar and figures below it."""
    captions, summary, verdicts = cards.captions, cards.captions.summary, _verdicts(cards)
    training, new = summary.training, summary.new
    width = max(cards.box(node).width for node in cards.ends)
    boxes = {}
    for at, node in enumerate(cards.ends):
        noun = "Leaf" if cards.model.nodes.is_leaf[node] else "Node"
        lines = [
            (f"{noun} {_number(cards, node)}", INK, True),
            (counted(int(training.rows[at]), "row"), MUTED, False),
        ]
        if training.weighted and (plain := captions.amount(training.plain_rate[at])):
            lines.append((f"plain {plain}", MUTED, False))
        if captions.output.is_adjusted:
            lines.append((f"predicts {captions.amount(summary.predicted[at])}", MUTED, False))
        if verdicts:
            lines.append((f"→ {verdicts[at]}", INK, True))
        if new is not None:
            rows = counted(int(new.rows[at]), "new row")
            if rate := captions.amount(new.rate[at]):
                name = "new mean" if captions.output.is_median else "new"
                mark = SHIFT_MARK * bool(summary.shifted[at])
                lines.append((f"{name}: {rate}{mark}", ALERT if mark else INK, bool(mark)))
                rows = f"in {counted(int(new.rows[at]), 'row')}"
            lines.append((rows, MUTED, False))
        texts = [text_scene(text, SMALL, ink, bold, centred=True) for text, ink, bold in lines]
        parts = [cards.box(node, width), cards.marks.bar(at, width), stacked(texts, 1, True)]
        boxes[node] = stacked(parts, 5, centred=True)
    return boxes


def table(cards: Cards) -> Table:
    """For a tree that grows to the right."""
    columns = _columns(cards)
    headings = [
        text_scene("\n".join(textwrap.wrap(heading, 10, break_long_words=False)), SMALL, MUTED)
        for heading in columns
    ]
    rows = [Scene(0, max(heading.height for heading in headings))]
    rows += [Scene(0, PILL_HEIGHT) for _ in cards.ends]
    for heading, cells in zip(headings, columns.values(), strict=True):
        right = rows[0].width + max(cell.width for cell in (heading, *cells))
        for row, cell in zip(rows, (heading, *cells), strict=True):
            top = (row.height - cell.height) / (1 if cell is heading else 2)
            row.add(Part(right - cell.width, top, _flush_right(cell)))
            row.width = right + _COLUMN_GAP
    return rows[0], dict(zip(cards.ends, rows[1:], strict=True))


def _columns(cards: Cards) -> dict[str, list[Scene]]:
    captions, summary = cards.captions, cards.captions.summary

    def texts(cells: list[str], colour: str = INK, bold: bool = False) -> list[Scene]:
        return [text_scene(cell, SMALL, colour, bold) for cell in cells]

    width = max(cards.pill(node).width for node in cards.ends)
    training = captions.columns(summary.training, in_full=False)
    rate = captions.rate_heading(summary.training)
    columns = {
        "leaf": texts([_number(cards, node) for node in cards.ends], bold=True),
        rate: [cards.pill(node, width) for node in cards.ends],
        "": [cards.marks.bar(at, _BAR_WIDTH) for at in range(len(cards.ends))],
        **{heading: texts(cells, MUTED) for heading, cells in training.items() if heading != rate},
    }
    if captions.output.is_adjusted:
        columns["predicts"] = texts(captions.amounts(summary.predicted), MUTED)
    if verdicts := _verdicts(cards):
        columns["class"] = texts(verdicts)
    if summary.new is not None:
        columns["new rows"] = texts([f"{rows:,}" for rows in summary.new.rows], MUTED)
        rates = zip(captions.amounts(summary.new.rate), summary.shifted, strict=True)
        columns[f"new {captions.rate_heading(summary.new)}"] = [
            text_scene(SHIFT_MARK + text, SMALL, ALERT, True) if mark else text_scene(text, SMALL)
            for text, mark in rates
        ]
    return columns


def _verdicts(cards: Cards) -> list[str]:
    """Each end's class, unless its rate names it or every leaf predicts the same."""
    if not cards.captions.output.labels or cards.marks.names_class or cards.sole_verdict():
        return []
    return [cards.captions.verdict(at) for at in range(len(cards.ends))]


def _number(cards: Cards, node: int) -> str:
    return f"{node}{'+' * (not cards.model.nodes.is_leaf[node])}"


def _flush_right(cell: Scene) -> Scene:
    """Text is anchored at its right, since its width is only an estimate."""
    first = cell.shapes[0]
    if not isinstance(first, Label):
        return cell
    return Scene(cell.width, cell.height, [first._replace(x=cell.width, align="right")])
