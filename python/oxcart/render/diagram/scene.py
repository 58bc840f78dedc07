"""Shapes on a plane. Lengths are in points, x runs to the right and y runs down."""

from __future__ import annotations

import html
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from oxcart.render.wording.text import filled

FONT_SIZE = 10.0
SMALL = 9.0
LINE_HEIGHT = 1.2
"""In font sizes."""

INK = "currentColor"
"""The text colour of the figure or the page, be it light or dark."""
# RULE is for edges and outlines, and TRACK for grids and the background of bars.
MAIN, MUTED, RULE, TRACK, ALERT = "#2f7fc1", "#6f7781", "#aab1ba", "#8a94a026", "#d55e00"

# Letters' widths in font sizes. They are those of a wide font, so that any other has room too.
_WIDTHS = {
    letter: width
    for letters, width in (
        ("ijlIJ'", 0.29),
        (" .,:;/\\|·", 0.33),
        ("frt()[]!-", 0.4),
        ("_*csz?", 0.52),
        ("ABCDGHKNOQRUVXZ&", 0.74),
        ("wM<=>+#~^±", 0.84),
        ("mW%@…", 0.98),
    )
    for letter in letters
}
_USUAL_WIDTH, _BOLD = 0.63, 1.14

Point = tuple[float, float]


class Label(NamedTuple):
    """Lines of text, whose middle is at height ``y``."""

    x: float
    y: float
    text: str
    align: Literal["left", "center", "right"] = "left"
    size: float = FONT_SIZE
    colour: str = INK
    bold: bool = False


class Box(NamedTuple):
    """A rectangle from its top left corner. ``radius`` rounds its corners."""

    x: float
    y: float
    width: float
    height: float
    fill: str
    radius: float = 0.0
    stroke: str = "none"


class Line(NamedTuple):
    points: Sequence[Point]
    colour: str = RULE
    width: float = 1.0
    dashed: bool = False


class Part(NamedTuple):
    """A scene within a scene. In SVG it carries the number of its ``node``, and a tooltip."""

    x: float
    y: float
    scene: Scene
    node: int | None = None
    tip: str = ""


Shape = Label | Box | Line | Part


@dataclass
class Scene:
    """Shapes in the order of drawing, within a rectangle that starts at the origin."""

    width: float = 0.0
    height: float = 0.0
    shapes: list[Shape] = field(default_factory=list)

    def add(self, *shapes: Shape) -> Scene:
        self.shapes += shapes
        return self


def text_width(text: str, size: float = FONT_SIZE, bold: bool = False) -> float:
    """An estimate of the longest line's width."""

    def width(letter: str) -> float:
        is_wide = unicodedata.east_asian_width(letter) in "WF"
        return _WIDTHS.get(letter, 1.0 if is_wide else _USUAL_WIDTH if letter.isascii() else 0.7)

    return max(sum(map(width, line)) for line in text.split("\n")) * size * (_BOLD if bold else 1)


def text_scene(
    text: str,
    size: float = FONT_SIZE,
    colour: str = INK,
    bold: bool = False,
    centred: bool = False,
) -> Scene:
    """Text, with the room that it takes."""
    width, height = text_width(text, size, bold), (text.count("\n") + 1) * size * LINE_HEIGHT
    label = Label(0, height / 2, text, "left", size, colour, bold)
    return Scene(width, height, [label._replace(x=width / 2, align="center") if centred else label])


def dot(x: float, y: float, radius: float, fill: str, stroke: str = "none") -> Box:
    return Box(x - radius, y - radius, 2 * radius, 2 * radius, fill, radius, stroke)


def stacked(scenes: Sequence[Scene], gap: float, centred: bool = False) -> Scene:
    """The scenes from top to bottom."""
    stack = Scene(max(scene.width for scene in scenes), -gap)
    for scene in scenes:
        stack.add(Part(centred * (stack.width - scene.width) / 2, stack.height + gap, scene))
        stack.height += gap + scene.height
    return stack


def in_a_row(scenes: Sequence[Scene], gap: float) -> Scene:
    """The scenes from left to right, with their middles level."""
    row = Scene(-gap, max(scene.height for scene in scenes))
    for scene in scenes:
        row.add(Part(row.width + gap, (row.height - scene.height) / 2, scene))
        row.width += gap + scene.width
    return row


def in_rows(scenes: Sequence[Scene], width: float, gap: float) -> Scene:
    """The scenes in as many rows as it takes to keep within ``width``."""
    rows = filled(scenes, lambda row: sum(scene.width + gap for scene in row) - gap <= width)
    return stacked([in_a_row(row, gap) for row in rows], 3)


def paragraph(text: str, width: float, size: float = SMALL, colour: str = MUTED) -> Scene:
    """Text that is wrapped at spaces to keep within ``width``."""
    lines = filled(text.split(" "), lambda words: text_width(" ".join(words), size) <= width)
    return text_scene("\n".join(map(" ".join, lines)), size, colour)


def to_svg(scene: Scene, description: str, zoom: float) -> str:
    """An element for a page, of ``zoom`` pixels to the point."""
    width, height = scene.width + 4, scene.height + 4
    return (
        f'<svg role="img" aria-label="{html.escape(description)}" width="{width * zoom:.0f}" '
        f'viewBox="-2 -2 {width:.1f} {height:.1f}">{"".join(map(_element, scene.shapes))}</svg>'
    )


def _element(shape: Shape) -> str:
    if isinstance(shape, Part):
        node = "" if shape.node is None else f' data-node="{shape.node}"'
        tip = shape.tip and f"<title>{html.escape(shape.tip)}</title>"
        inner = "".join(map(_element, shape.scene.shapes))
        return f'<g transform="translate({shape.x:.1f} {shape.y:.1f})"{node}>{tip}{inner}</g>'
    if isinstance(shape, Box):
        return (
            f'<rect x="{shape.x:.1f}" y="{shape.y:.1f}" width="{shape.width:.1f}" '
            f'height="{shape.height:.1f}" rx="{shape.radius:.1f}" fill="{shape.fill}" '
            f'stroke="{shape.stroke}" stroke-width="0.7"/>'
        )
    if isinstance(shape, Line):
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in shape.points)
        dashes = ' stroke-dasharray="3 3"' * shape.dashed
        return (
            f'<polyline points="{points}" fill="none" stroke="{shape.colour}" '
            f'stroke-width="{shape.width:.1f}" stroke-linejoin="round"{dashes}/>'
        )
    lines, step = shape.text.split("\n"), shape.size * LINE_HEIGHT
    # Letters look centred when their baseline is about a third of their size below the middle.
    baseline = shape.y - step * (len(lines) - 1) / 2 + 0.35 * shape.size
    spans = " ".join(
        f'<tspan x="{shape.x:.1f}" y="{baseline + number * step:.1f}">{html.escape(line)}</tspan>'
        for number, line in enumerate(lines)
    )
    anchor = {"left": "start", "center": "middle", "right": "end"}[shape.align]
    return (
        f'<text text-anchor="{anchor}" font-size="{shape.size:g}" fill="{shape.colour}" '
        f'font-weight="{"bold" if shape.bold else "normal"}">{spans}</text>'
    )
