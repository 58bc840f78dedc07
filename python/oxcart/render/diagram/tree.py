"""A tree's diagram for people: its title, its best layout for the room, and its legend."""

from __future__ import annotations

from oxcart.render.diagram.layouts import downward, rightward
from oxcart.render.diagram.nodes import DrawnTree
from oxcart.render.diagram.scene import (
    ALERT,
    FONT_SIZE,
    MUTED,
    SMALL,
    Point,
    Scene,
    in_a_row,
    in_rows,
    paragraph,
    stacked,
    text_scene,
)
from oxcart.render.wording.leaves import shift_note
from oxcart.render.wording.text import shortened
from oxcart.text import counted

SLIDE = (960.0, 540.0)
"""A slide of 13.33 by 7.5 inches, in points."""

# The legend takes one line at this width.
_LEGEND_WIDTH, _FRAME_HEIGHT = 590, 80
# The layouts in order of preference: whether it grows down, how many letters a list of levels may
# have, and the least scale at which it is taken.
_CHOICES = (
    (True, 160, 0.85),
    (False, 160, 0.9),
    (True, 64, 0.85),
    (False, 64, 0.85),
    (False, 28, 0.85),
    (True, 28, 0.85),
)
_MOST_DOWNWARD_LEAVES = 12


def tree_scene(drawn: DrawnTree, room: Point, titled: bool = True) -> Scene:
    """The diagram that reads best when it is scaled to fit ``room``."""

    def scale(scene: Scene) -> float:
        return min(room[0] / scene.width, room[1] / scene.height)

    tried = []
    for is_down, most_letters, least_scale in _CHOICES:
        if is_down and len(drawn.terminals) > _MOST_DOWNWARD_LEAVES:
            continue
        bodies = (
            downward(drawn, most_letters)
            if is_down
            else rightward(drawn, most_letters, room[1] - _FRAME_HEIGHT)
        )
        scenes = (_with_title_and_legend(drawn, body, room, is_down, titled) for body in bodies)
        # Among layouts that fit unshrunk, the first has the fewest line breaks.
        tried.append(max(scenes, key=lambda scene: min(scale(scene), 1)))
        if scale(tried[-1]) >= least_scale:
            return tried[-1]
    # None fits well. Take the first that is nearly the largest, as later ones shorten their lists.
    largest = max(map(scale, tried))
    return next(scene for scene in tried if scale(scene) >= 0.94 * largest)


def _with_title_and_legend(
    drawn: DrawnTree, body: Scene, room: Point, is_down: bool, titled: bool
) -> Scene:
    captions, width = drawn.captions, max(body.width, min(_LEGEND_WIDTH, room[0]))
    summary, legend = captions.summary, drawn.scales.legend()
    notes = drawn.one_class_note() + captions.notes() if titled else []
    if not is_down and drawn.children:
        legend.append(text_scene(f"grey figure: share of the {captions.unit}", SMALL, MUTED))
    if drawn.n_hidden_leaves:
        notes.append(f"A + marks a subtree: {drawn.n_hidden_leaves:,} leaves are not drawn.")
    centred = stacked([body, Scene(width, 0)], 8 * is_down, centred=True)
    parts = [
        centred,
        in_rows(legend, width, 14),
        *[paragraph(" ".join(notes), width)] * bool(notes),
    ]
    if summary.shifted.any():
        parts.append(paragraph(shift_note(summary), width, colour=ALERT))
    if titled:
        model = drawn.model
        rows = counted(int(model.nodes.n_node_samples[0]), "row")
        facts = f"{rows}, {counted(model.n_leaves, 'leaf')}"
        title = text_scene(shortened(captions.title, 80), 14, bold=True)
        parts.insert(0, in_a_row([title, text_scene(facts, FONT_SIZE, MUTED)], 12))
    return stacked(parts, 6)
