"""What a diagram says of its terminal nodes: below each box, or in a table beside the tree."""

import textwrap

from oxcart.render.diagram.nodes import PILL_HEIGHT, DrawnTree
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
from oxcart.render.wording.leaves import SHIFT_MARK
from oxcart.render.wording.numbers import events_text, percent, total_text
from oxcart.text import counted

_COLUMN_GAP, _BAR_WIDTH = 8, 76

Table = tuple[Scene, dict[int, Scene]]
"""A row of headings, and a row for each terminal."""


def terminal_boxes(drawn: DrawnTree) -> dict[int, Scene]:
    """For a tree that grows down: each terminal's box, with its bar and figures below it."""
    captions, summary, classes = drawn.captions, drawn.captions.summary, _class_names(drawn)
    training, new = summary.training, summary.new
    width = max(drawn.box(node).width for node in drawn.terminals)
    boxes, second = {}, _second_rate(drawn)
    for at, node in enumerate(drawn.terminals):
        noun = "Leaf" if drawn.model.nodes.is_leaf[node] else "Node"
        lines = [
            (f"{noun} {_node_label(drawn, node)}", INK, True),
            (counted(int(training.rows[at]), "row"), MUTED, False),
        ]
        if captions.output.is_rate:
            lines.append((events_text(training.events[at]), MUTED, False))
            lines.append((f"exposure {total_text(training.weight[at])}", MUTED, False))
        lines += [(f"{name} {cells[at]}", MUTED, False) for name, cells in second.items()]
        if classes:
            lines.append((f"→ {classes[at]}", INK, True))
        if new is not None:
            rows = counted(int(new.rows[at]), "new row")
            if rate := captions.rate_text(new.rate[at]):
                name = "new mean" if captions.output.is_median else "new"
                mark = SHIFT_MARK * bool(summary.shifted[at])
                lines.append((f"{name}: {rate}{mark}", ALERT if mark else INK, bool(mark)))
                rows = f"in {counted(int(new.rows[at]), 'row')}"
            elif new.share[at] >= 0:
                lines.append((f"{percent(new.share[at], brief=True)} of new rows", INK, False))
                rows = counted(int(new.rows[at]), "row")
            lines.append((rows, MUTED, False))
        texts = [text_scene(text, SMALL, ink, bold, centred=True) for text, ink, bold in lines]
        parts = [drawn.box(node, width), drawn.scales.bar(at, width), stacked(texts, 1, True)]
        boxes[node] = stacked(parts, 5, centred=True)
    return boxes


def terminal_table(drawn: DrawnTree) -> Table:
    """For a tree that grows to the right: the terminals' figures in columns."""
    columns = _columns(drawn)
    headings = [
        text_scene("\n".join(textwrap.wrap(heading, 10, break_long_words=False)), SMALL, MUTED)
        for heading in columns
    ]
    rows = [Scene(0, max(heading.height for heading in headings))]
    rows += [Scene(0, PILL_HEIGHT) for _ in drawn.terminals]
    for heading, cells in zip(headings, columns.values(), strict=True):
        right = rows[0].width + max(cell.width for cell in (heading, *cells))
        for row, cell in zip(rows, (heading, *cells), strict=True):
            top = (row.height - cell.height) / (1 if cell is heading else 2)
            row.add(Part(right - cell.width, top, _flush_right(cell)))
            row.width = right + _COLUMN_GAP
    return rows[0], dict(zip(drawn.terminals, rows[1:], strict=True))


def _columns(drawn: DrawnTree) -> dict[str, list[Scene]]:
    captions, summary = drawn.captions, drawn.captions.summary

    def texts(cells: list[str], colour: str = INK, bold: bool = False) -> list[Scene]:
        return [text_scene(cell, SMALL, colour, bold) for cell in cells]

    width = max(drawn.pill(node).width for node in drawn.terminals)
    training = captions.columns(summary.training, in_full=False)
    rate = captions.rate_heading(summary.training)
    others = {name: cells for name, cells in training.items() if captions.rate_name() not in name}
    columns = {
        "leaf": texts([_node_label(drawn, node) for node in drawn.terminals], bold=True),
        "predicted " * captions.output.is_adjusted + rate: [
            drawn.pill(node, width) for node in drawn.terminals
        ],
        "": [drawn.scales.bar(at, _BAR_WIDTH) for at in range(len(drawn.terminals))],
        **{
            heading: texts(cells, MUTED)
            for heading, cells in (others | _second_rate(drawn)).items()
        },
    }
    if classes := _class_names(drawn):
        columns["class"] = texts(classes)
    if summary.new is not None:
        columns["new rows"] = texts([f"{rows:,}" for rows in summary.new.rows], MUTED)
        has_rates = summary.tally is not None and summary.tally.has_outcomes
        columns[f"new {captions.rate_heading(summary.new)}" if has_rates else "new share"] = [
            text_scene(SHIFT_MARK + text, SMALL, ALERT, True) if mark else text_scene(text, SMALL)
            for text, mark in zip(
                captions.rate_texts(summary.new.rate)
                if has_rates
                else map(percent, summary.new.share),
                summary.shifted,
                strict=True,
            )
        ]
    return columns


def _second_rate(drawn: DrawnTree) -> dict[str, list[str]]:
    """A leaf has room for one rate beside its prediction, and that of any new rows comes first."""
    captions, summary = drawn.captions, drawn.captions.summary
    if summary.tally and summary.tally.has_outcomes:
        return {}
    if captions.output.is_adjusted:
        return {"observed": captions.rate_texts(summary.training.rate)}
    plain = captions.rate_texts(summary.training.plain_rate)
    return (
        {"plain": plain}
        if summary.training.weighted and all(plain) and captions.output.labels
        else {}
    )


def _class_names(drawn: DrawnTree) -> list[str]:
    """Each terminal's class, unless its rate names it or every leaf predicts the same."""
    if not drawn.captions.output.labels or drawn.scales.class_per_node or drawn.one_class_note():
        return []
    return [drawn.captions.predicted_class(at) for at in range(len(drawn.terminals))]


def _node_label(drawn: DrawnTree, node: int) -> str:
    return f"{node}{'+' * (not drawn.model.nodes.is_leaf[node])}"


def _flush_right(cell: Scene) -> Scene:
    """Text is anchored at its right, since its width is only an estimate."""
    first = cell.shapes[0]
    if not isinstance(first, Label):
        return cell
    return Scene(cell.width, cell.height, [first._replace(x=cell.width, align="right")])
