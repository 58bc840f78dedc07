"""The rectangles into which a tree cuts a plane of two columns."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from oxcart.predictor import TreePredictor
from oxcart.render.describe.conditions import Condition, paths
from oxcart.schema.conditions import LEVEL_KINDS

Span = tuple[float, float]


class Region(NamedTuple):
    """A rectangle of encoded values that all reach one leaf. A level is one unit wide."""

    leaf: int
    across: Span
    up: Span


def regions(
    model: TreePredictor, features: Sequence[int], limits: Sequence[Span], row: Sequence[float]
) -> Iterator[Region]:
    """Tile ``limits`` of the two ``features``, with the other columns as in the encoded ``row``."""
    columns = model.schema.columns
    for node, conditions in paths(model):
        others = (condition for key, condition in conditions.items() if key not in features)
        if model.nodes.is_leaf[node] and all(c.holds(row[c.feature]) for c in others):
            across, up = (
                _spans(conditions.get(feature) or Condition(feature, columns[feature]), limit)
                for feature, limit in zip(features, limits, strict=True)
            )
            yield from (Region(node, *spans) for spans in itertools.product(across, up))


def _spans(condition: Condition, limit: Span) -> list[Span]:
    if condition.column.kind in LEVEL_KINDS:
        spans: list[Span] = []
        for code in condition.codes:
            start = spans.pop()[0] if spans and spans[-1][1] == code - 0.5 else code - 0.5
            spans.append((start, code + 0.5))
        return spans
    low = max(limit[0], condition.low.threshold) if condition.low else limit[0]
    high = min(limit[1], condition.high.threshold) if condition.high else limit[1]
    return [(low, high)] if low < high else []
