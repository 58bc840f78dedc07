"""Tidy placement of a binary tree's boxes, after Reingold and Tilford."""

from collections.abc import Sequence
from dataclasses import dataclass

from oxcart.render.describe.view import Visit


@dataclass
class _Edge:
    """One side of a subtree's outline: ``offset + levels[i]``, from the deepest level up."""

    levels: list[float]
    offset: float = 0.0

    def at(self, depth: int) -> float:
        return self.offset + self.levels[-1 - depth]

    def covering(self, inner: "_Edge") -> "_Edge":
        """This edge, continued by ``inner`` where that is deeper. It costs the shorter one."""
        if len(inner.levels) <= len(self.levels):
            return self
        inner.levels[-len(self.levels) :] = [x + self.offset - inner.offset for x in self.levels]
        return inner


def centres(visits: Sequence[Visit], widths: Sequence[float]) -> list[float]:
    """Where each box of a walk stands, so that none overlap and parents sit midway.

    The leftmost edge is at 0.
    """
    reach: dict[int, float] = {}
    outlines: list[tuple[_Edge, _Edge]] = []
    parents = {visit.parent for visit in visits}
    for visit, width in zip(reversed(visits), reversed(widths), strict=True):
        outline = _Edge([]), _Edge([])
        if visit.node in parents:
            (outer_left, inner_left), (inner_right, outer_right) = outlines.pop(), outlines.pop()
            shared = range(min(len(inner_left.levels), len(inner_right.levels)))
            half = reach[visit.node] = max(inner_left.at(d) - inner_right.at(d) for d in shared) / 2
            outer_left.offset -= half
            inner_left.offset -= half
            inner_right.offset += half
            outer_right.offset += half
            outline = outer_left.covering(inner_right), outer_right.covering(inner_left)
        for edge, side in zip(outline, (-0.5, 0.5), strict=True):
            edge.levels.append(side * width - edge.offset)
        outlines.append(outline)

    leftmost = outlines[0][0]
    places = {visits[0].node: -leftmost.offset - min(leftmost.levels)}
    for node, parent, _, is_left in visits[1:]:
        places[node] = places[parent] + (-reach[parent] if is_left else reach[parent])
    return list(places.values())
