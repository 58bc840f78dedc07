"""The part of an ONNX graph that works out the hour, weekday and month of its times."""

from collections.abc import Container
from typing import NamedTuple

import numpy as np

from oxcart.render.export.onnx_graph import Graph
from oxcart.render.export.values import fixed_offset
from oxcart.schema.calendar import features_of, part_sources
from oxcart.schema.types import Column

_DAY = 86_400
# The last instant of the year 9999 has a float in the next year.
_LAST_SECOND = 253_402_300_799


class _Value(NamedTuple):
    """Whole numbers in a graph. They are doubles, so that a missing one stays NaN."""

    graph: Graph
    name: str

    def by(self, operator: str, number: float) -> "_Value":
        constant = self.graph.constant(np.array(number, np.float64))
        return _Value(self.graph, self.graph.apply(operator, self.name, constant))

    def scaled(self, factor: int, added: int) -> "_Value":
        return self.by("Mul", factor).by("Add", added)

    def __floordiv__(self, divisor: int) -> "_Value":
        return _Value(self.graph, self.graph.apply("Floor", self.by("Div", divisor).name))

    def __mod__(self, divisor: int) -> "_Value":
        whole = (self // divisor).by("Mul", divisor)
        return _Value(self.graph, self.graph.apply("Sub", self.name, whole.name))

    def at_most(self, most: int) -> "_Value":
        bound = self.graph.constant(np.array(most, np.float64))
        chosen = self.graph.apply("Where", self.by("Greater", most).name, bound, self.name)
        return _Value(self.graph, chosen)


def with_parts(
    graph: Graph, matrix: str, columns: tuple[Column, ...], tested: Container[int]
) -> str:
    """The matrix of the ``columns``, with their calendar parts after them."""
    features, pieces = features_of(columns), [matrix]
    for feature, source in enumerate(part_sources(columns), len(columns)):
        times = _Value(graph, graph.apply("Gather", matrix, graph.axis(source), axis=1))
        # A part that no split tests only holds its place, so its zone does not matter.
        if feature in tested:
            seconds = times.by("Mul", _DAY) if columns[source].kind == "date" else times // 10**6
            times = _part(seconds.at_most(_LAST_SECOND), features[feature])
        pieces.append(times.name)
    return graph.apply("Concat", *pieces, axis=1) if pieces[1:] else matrix


def _part(seconds: _Value, column: Column) -> _Value:
    local = seconds.by("Add", fixed_offset(column, "ONNX"))
    if column.part == "hour":
        return local % _DAY // 3_600
    if column.part == "weekday":
        # 1970 began on a Thursday.
        return (local // _DAY).by("Add", 3) % 7
    # Neri and Schneider (2023) count from 1 March of the year 0, so that a leap day ends its year.
    day_of_century = (local // _DAY).scaled(4, 4 * 719_468 + 3) % 146_097 // 4
    day_of_year = day_of_century.scaled(4, 3) % 1_461 // 4
    return (day_of_year.scaled(5, 2) // 153).by("Add", 2) % 12
