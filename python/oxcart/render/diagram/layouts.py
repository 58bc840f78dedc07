"""A tree as a dendrogram, with its leaves in a line. A small one grows down, a larger one right."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from oxcart.render.diagram.nodes import PILL_HEIGHT, DrawnTree
from oxcart.render.diagram.placement import place_nodes
from oxcart.render.diagram.scene import RULE, TRACK, Line, Part, Point, Scene, stacked
from oxcart.render.diagram.terminals import Table, terminal_boxes, terminal_table

_THINNEST, _THICKEST = 0.8, 5.0


def _edge(drawn: DrawnTree, node: int, *points: Point) -> Line:
    """A line whose thickness shows the node's share of the rows."""
    return Line(points, RULE, _THINNEST + (_THICKEST - _THINNEST) * drawn.share(node))


def _best_wrapping(wrappings: list[Scene], width: float) -> Scene:
    """The wrapping of fewest lines that fits, or else the narrowest."""
    narrowest = min(wrappings, key=lambda scene: scene.width)
    return next((scene for scene in wrappings if scene.width <= width), narrowest)


def _as_part(drawn: DrawnTree, node: int, scene: Scene) -> Part:
    return Part(0, 0, scene, node, " ".join(drawn.condition(node, None)))


def downward(drawn: DrawnTree, most_letters: int) -> Iterator[Scene]:
    """Layouts with the root at the top, from the widest to the narrowest."""
    wrappings = {node: drawn.wrappings(node, most_letters, True) for node in drawn.nodes}
    boxes = {node: drawn.box(node) for node in drawn.children} | terminal_boxes(drawn)
    for width in (200, 150, 120, 100, 80):
        labels = {node: _best_wrapping(each, width) for node, each in wrappings.items()}
        yield _downward(drawn, labels, boxes)


def _downward(drawn: DrawnTree, labels: Mapping[int, Scene], boxes: Mapping[int, Scene]) -> Scene:
    # The edge's length above a fork and below it, and the space between neighbours.
    stem, drop, gap = 7.0, 8.0, 12.0
    halves = {node: (max(labels[node].width, boxes[node].width) + gap) / 2 for node in drawn.nodes}
    xs, width = place_nodes(drawn.children, {node: (half, half) for node, half in halves.items()})

    # For each node: the level at which its edge leaves its sibling's, its label, and its box.
    forks, label_tops, tops = {0: 0.0}, {0: 0.0}, {0: labels[0].height + 2}
    for node in drawn.nodes:
        children = drawn.children.get(node, ())
        for child in children:
            forks[child] = tops[node] + boxes[node].height + stem
            label_tops[child] = forks[child] + drop + 2
            tops[child] = label_tops[child] + max(labels[c].height for c in children) + drop
    tops |= dict.fromkeys(drawn.terminals, max(tops[node] for node in drawn.terminals))

    scene = Scene(width, max(tops[node] + boxes[node].height for node in drawn.terminals))
    for node in drawn.nodes:
        x, label, box, own = xs[node], labels[node], boxes[node], Scene()
        if node:
            start, fork = xs[drawn.model.nodes.parent[node]], forks[node]
            own.add(
                _edge(
                    drawn, node, (start, fork - stem), (start, fork), (x, fork), (x, fork + drop)
                ),
                _edge(drawn, node, (x, label_tops[node] + label.height + 2), (x, tops[node])),
            )
        own.add(Part(x - label.width / 2, label_tops[node], label))
        scene.add(_as_part(drawn, node, own.add(Part(x - box.width / 2, tops[node], box))))
    return scene


_ROW_HEIGHT, _TALLEST_ROW = PILL_HEIGHT + 1.5, 34.0
# The length of edge before a label and after it.
_LEAD, _TAIL = 7.0, 7.0


def rightward(drawn: DrawnTree, most_letters: int, height: float) -> Iterator[Scene]:
    """Layouts with the root at the left and the leaves as a table, from wide to narrow.

    If the leaves are few, their rows are made taller to fill more of ``height``.
    """
    row = min(max(0.8 * height / len(drawn.terminals), _ROW_HEIGHT), _TALLEST_ROW)
    wrappings = {node: drawn.wrappings(node, most_letters, False) for node in drawn.nodes}
    pills = {node: drawn.pill_with_share(node) for node in drawn.children}
    leaves = terminal_table(drawn)

    def length(node: int, label: Scene) -> float:
        return _LEAD + max(label.width, pills[node].width if node in pills else 0) + _TAIL

    # Each node wants the length of its narrowest label that does not make the picture taller: one
    # with no more lines than its leaves have rows. `wanted_onward` adds its longest path below.
    n_terminals: dict[int, int] = {}
    wanted: dict[int, float] = {}
    wanted_onward: dict[int, float] = {}
    for node in reversed(drawn.nodes):
        children = drawn.children.get(node, ())
        n_terminals[node] = sum(n_terminals[child] for child in children) or 1
        room = n_terminals[node] * row - PILL_HEIGHT * bool(children)
        free = [label for label in wrappings[node] if label.height <= min(room, 4 * PILL_HEIGHT)]
        wanted[node] = min(length(node, label) for label in free or wrappings[node][:1])
        wanted_onward[node] = wanted[node] + max((wanted_onward[c] for c in children), default=0)

    for width in (1500, 1200, 1000, 900, 830, 760, 700, 640, 580, 500, 400):
        # Along each path, the width is shared out in proportion to what the nodes want.
        starts, labels, stops = {0: -_LEAD}, {}, {}
        for node in drawn.nodes:
            allowed = (width - starts[node]) * wanted[node] / wanted_onward[node]
            labels[node] = _best_wrapping(wrappings[node], allowed - _LEAD - _TAIL)
            stops[node] = starts[node] + length(node, labels[node])
            starts |= dict.fromkeys(drawn.children.get(node, ()), stops[node])
        yield _rightward(drawn, labels, pills, leaves, starts, stops, row)


def _rightward(
    drawn: DrawnTree,
    labels: Mapping[int, Scene],
    pills: Mapping[int, Scene],
    leaves: Table,
    starts: Mapping[int, float],
    stops: Mapping[int, float],
    row: float,
) -> Scene:
    """A split's label stands above its pill, which lies on the edge. A leaf's lies on the edge."""
    extents = {}
    for node, label in labels.items():
        # Labels of several lines need a gap between them, to be told apart.
        gap = (row - _ROW_HEIGHT) / 3 + 4 * (label.height > _ROW_HEIGHT)
        half = max(label.height + gap, row) / 2
        extents[node] = half, half
        if node in pills:
            extents[node] = label.height + (_ROW_HEIGHT + gap) / 2, (_ROW_HEIGHT + gap) / 2
    ys, height = place_nodes(drawn.children, extents)
    headings, rows = leaves
    table_x = max(stops[node] for node in drawn.terminals)

    scene = Scene(table_x + headings.width, height)
    for node in drawn.nodes:
        x, y, label, own = starts[node] + _LEAD, ys[node], labels[node], Scene()
        if node:
            fork = starts[node], ys[drawn.model.nodes.parent[node]]
            own.add(_edge(drawn, node, fork, (starts[node], y), (x - 2 * (node not in pills), y)))
        if node in pills:
            own.add(
                _edge(drawn, node, (x + pills[node].width + 2, y), (stops[node], y)),
                Part(x, y - PILL_HEIGHT / 2 - label.height - 1, label),
                Part(x, y - PILL_HEIGHT / 2, pills[node]),
            )
        else:
            own.add(
                Line([(x + label.width + 3, y), (table_x - 2, y)], TRACK, 1.2),
                Part(x, y - label.height / 2, label),
                Part(table_x, y - PILL_HEIGHT / 2, rows[node]),
            )
        scene.add(_as_part(drawn, node, own))
    return stacked([Scene(scene.width, headings.height, [Part(table_x, 0, headings)]), scene], 1)
