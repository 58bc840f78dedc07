"""The part of an ONNX graph that encodes its inputs as the model does."""

import math
from collections.abc import Sequence

import numpy as np

from oxcart.data.tables.encoding import takes_numbers
from oxcart.render.export.onnx_graph import Graph, as_tensor
from oxcart.render.export.values import trimmed_spellings
from oxcart.schema.spelling import PADDING, missing_values
from oxcart.schema.types import Column, Reading, Scalar, Schema

DOUBLE = np.dtype(np.float64)
_OTHER_PADDING = "[" + "".join(f"\\x{{{ord(mark):x}}}" for mark in PADDING if mark != " ") + "]"


def with_inputs(schema: Schema) -> tuple[Graph, str]:
    """A graph that has the inputs, and the name of the matrix that they are encoded into."""
    if takes_numbers(schema):
        graph = Graph(["X"])
        matrix = graph.input("X", DOUBLE, [len(schema.columns)])
    else:
        graph = Graph(column.name for column in schema.columns)
        axis = graph.axis(1)
        columns = [graph.apply("Unsqueeze", _encoded(graph, c), axis) for c in schema.columns]
        matrix = graph.apply("Concat", *columns, axis=1)
    return graph, _without_markers(graph, matrix, schema.columns, schema.reading)


def _without_markers(
    graph: Graph, matrix: str, columns: Sequence[Column], reading: Reading | None
) -> str:
    markers = [missing_values(column, reading) for column in columns]
    for turn in range(max(map(len, markers))):
        row = np.array([own[turn] if turn < len(own) else math.nan for own in markers])
        is_marker = graph.apply("Equal", matrix, graph.constant(row))
        matrix = graph.apply("Where", is_marker, graph.constant(np.array(math.nan)), matrix)
    return matrix


def _encoded(graph: Graph, column: Column) -> str:
    if not column.name:
        raise ValueError("ONNX cannot have an input named ''. Rename that column.")
    if column.kind not in ("category", "ordered"):
        return graph.input(column.name, DOUBLE)
    # A column that had no values has no levels, but the operator needs one.
    levels = as_tensor(column.levels or ("",), f"the levels of column {column.name!r}")
    if levels.dtype != object and levels.astype(DOUBLE).tolist() == levels.tolist():
        # Unlike integers, doubles can be missing.
        levels = levels.astype(DOUBLE)
    values = graph.input(column.name, levels.dtype)
    codes = _codes(graph, values, {level: code for code, level in enumerate(levels.tolist())})
    return (
        _with_padding(graph, column, values, codes)
        if column.levels and levels.dtype == object
        else codes
    )


def _codes(graph: Graph, values: str, code_of: dict[Scalar, int] | dict[str, int]) -> str:
    return graph.apply(
        "LabelEncoder",
        values,
        keys_tensor=as_tensor(list(code_of), "the levels"),
        values_tensor=np.array(list(code_of.values()), dtype=DOUBLE),
        default_tensor=np.array([math.nan]),
    )


def _with_padding(graph: Graph, column: Column, texts: str, exact: str) -> str:
    """The codes of ``texts``, given those of the texts that are levels just as they are."""
    # StringSplit with maxsplit=0 trims spaces. If every text is blank it gives no column, so a
    # blank one is appended.
    shape = graph.apply("Shape", graph.apply("Unsqueeze", texts, graph.axis(1)))
    blanks = graph.apply("Expand", graph.constant(np.array([""], dtype=object)), shape)
    pieces = graph.apply("Concat", graph.apply("StringSplit", texts, maxsplit=0), blanks, axis=1)
    trimmed = graph.apply("Gather", pieces, graph.constant(np.array(0, dtype=np.int64)), axis=1)
    code_of = trimmed_spellings(column)
    code_of |= {text.replace(" ", "\xa0"): code for text, code in code_of.items()}
    is_inexact = graph.apply("IsNaN", exact)
    codes = graph.apply("Where", is_inexact, _codes(graph, trimmed, code_of), exact)

    # No operator trims other padding, and none raises an error. An index out of range does, and
    # the runtime then gives the name of its node.
    pattern = f"(?s){_OTHER_PADDING}.*|.*{_OTHER_PADDING}"
    is_padded = graph.apply("RegexFullMatch", trimmed, pattern=pattern)
    is_refused = graph.apply("And", is_inexact, is_padded)
    index = graph.apply("CastLike", is_refused, graph.axis(0))
    message = f"Column {column.name} is padded with something other than spaces. Trim it first."
    zeros = graph.apply("Gather", graph.constant(np.zeros(1)), index, name=message)
    return graph.apply("Add", codes, zeros)
