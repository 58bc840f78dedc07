"""A tree as the source of a Python module that needs only the standard library."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from oxcart.data.tables.levels import codes_of_numbers
from oxcart.render.export import standalone
from oxcart.render.export.cases import Cases, as_cases, tested_columns, tested_features
from oxcart.render.export.values import Result, labels_of, possible_classes, predictions
from oxcart.schema.calendar import PART_LEVELS, zone_of
from oxcart.schema.conditions import TIME_KINDS, Split
from oxcart.schema.spelling import (
    BOOLEANS,
    PADDING,
    VALUE_MARKERS,
    markers,
    missing_values,
    plain_value,
    spellings,
    tidy,
)
from oxcart.schema.types import Column, Reading

if TYPE_CHECKING:
    from oxcart.predictor import TreePredictor

_HEADER = '''\
"""A decision tree, exported by oxcart. A row maps column names to values; None is missing."""

import datetime
import math
import re
import unicodedata
import zoneinfo
from typing import Any'''

_PREDICT = '''\
def predict(row):
    """The class or the value; a tuple of them if there are several outputs."""
    return _PREDICTIONS[apply(row)]'''

_PREDICT_PROBA = '''\
def predict_proba(row):
    """The probability of each of CLASSES; a list of such lists if there are several outputs."""
    outputs = [
        [shares.get(code, 0.0) for code in range(count)]
        for shares, count in zip(_PROBABILITIES[apply(row)], {counts})
    ]
    return outputs{index}'''

# Each kind's reader comes first, then the readers that it calls.
_READERS: dict[str, tuple[Callable[..., object], ...]] = {
    "float32": (standalone._number,),
    "number": (standalone._number,),
    "boolean": (standalone._boolean,),
    "date": (standalone._date, standalone._datetime, standalone._duration),
    "datetime": (standalone._datetime, standalone._duration),
    "time": (standalone._time, standalone._duration),
    "duration": (standalone._duration,),
    "category": (standalone._level,),
    "ordered": (standalone._level,),
}
_COMMON: tuple[Callable[..., object], ...] = (
    *(standalone._is_missing, standalone._read, standalone._unless),
    *(tidy, plain_value),
)


def to_python(model: TreePredictor) -> str:
    """Source that defines ``predict(row)``, ``apply(row)`` and, for classes, ``predict_proba``."""
    cases = as_cases(model, str)
    columns = [model.schema.columns[at] for at in tested_columns(model, cases)]
    parts = [it for at in tested_features(cases) if (it := model.nodes._features[at]).part]
    readers = [*(each for column in columns for each in _READERS[column.kind]), *_COMMON]
    readers += [standalone._part, zone_of] * bool(parts)
    classifies = model.schema.targets[0].classes is not None
    sections = [
        _HEADER,
        _PREDICT,
        *(_probability_sections(model) if classifies else ()),
        _apply(cases, columns, parts, model.schema.reading),
        _prediction_table(model),
        _text_rules(columns, model.schema.reading),
        *[f"PART_LEVELS = {PART_LEVELS!a}"] * bool(parts),
        *(inspect.getsource(reader).rstrip() for reader in dict.fromkeys(readers)),
    ]
    return "\n\n\n".join(sections) + "\n"


def _text_rules(columns: list[Column], reading: Reading | None) -> str:
    """The constants by which the readers take text."""
    others = {}
    for column in columns:
        levels = [level for level in column.levels if isinstance(level, str)]
        found = {text: column.levels[code] for text, code in spellings(column).items()}
        found = {text: level for text, level in found.items() if text != level}
        found |= {level: level for level in levels if level != tidy(level)}
        numbers = {n: column.levels[code] for n, code in (codes_of_numbers(column) or {}).items()}
        if found or numbers:
            others[column.name] = found | numbers
    return "\n".join(
        [
            f"PADDING = {PADDING!a}",
            f"BOOLEANS = {BOOLEANS!a}",
            f"_MARKERS = frozenset({sorted(markers(VALUE_MARKERS, reading))!a})",
            f"_DECIMAL = {reading.decimal if reading else None!a}",
            "# The level that a text or a number stands for, where that is not the tidy text.",
            f"_SPELLINGS = {others!a}",
        ]
    )


def _literal(value: Result) -> str:
    if isinstance(value, float) and math.isinf(value):
        return repr(value).replace("inf", "math.inf")
    # In ASCII, the source survives whichever encoding it is saved in.
    return ascii(value)


def _per_output(texts: list[str]) -> str:
    return texts[0] if len(texts) == 1 else f"({', '.join(texts)})"


def _table(name: str, entries: dict[int, str]) -> str:
    lines = [f"    {leaf}: {entry}," for leaf, entry in entries.items()]
    return "\n".join([f"{name} = {{", *lines, "}"])


def _prediction_table(model: TreePredictor) -> str:
    outputs = [predictions(model, target) for target in range(len(model.schema.targets))]
    entries = {leaf: _per_output([_literal(one[leaf]) for one in outputs]) for leaf in outputs[0]}
    return _table("_PREDICTIONS", entries)


def _probability_sections(model: TreePredictor) -> list[str]:
    labels = [labels_of(target) for target in model.schema.targets]
    entries = {
        leaf: repr([dict(possible_classes(model, target, leaf)) for target in range(len(labels))])
        for leaf in model.nodes.leaves.tolist()
    }
    return [
        _PREDICT_PROBA.format(counts=list(map(len, labels)), index="" if labels[1:] else "[0]"),
        "CLASSES = " + _per_output([f"[{', '.join(map(_literal, one))}]" for one in labels]),
        _table("_PROBABILITIES", entries),
    ]


def _apply(
    cases: Cases, columns: list[Column], parts: list[Column], reading: Reading | None
) -> str:
    to_seconds = {it.name: "* 86_400" if it.kind == "date" else "/ 1e6" for it in columns}
    lines = [
        "def apply(row):",
        '    """The number of the leaf that the row reaches."""',
        "    row = {",
        *(f"        {_literal(column.name)}: {_cell(column, reading)}," for column in columns),
        "    }",
        *(
            f"    {_value(it)} = _part({it.part!r}, row[{_literal(it.name)}] "
            f"{to_seconds[it.name]}, {_literal(it.time_zone or 'UTC')})"
            for it in parts
        ),
        *_statements(cases, "    "),
    ]
    return "\n".join(lines)


def _cell(column: Column, reading: Reading | None) -> str:
    name = _literal(column.name)
    arguments = [name, f"row[{name}]"]
    if column.kind in ("category", "ordered"):
        sorts = {{str: "text", bool: "booleans"}.get(type(one), "numbers") for one in column.levels}
        arguments.append(
            repr(tuple(sorted(sorts | ({"numbers"} if codes_of_numbers(column) else set()))))
        )
    elif column.time_zone is not None:
        arguments.append("zoned=True")
    cell = f"{_READERS[column.kind][0].__name__}({', '.join(arguments)})"
    if missing := missing_values(column, reading):
        return f"_unless({cell}, ({', '.join(map(_literal, missing))},))"
    return cell


def _statements(cases: Cases, indent: str) -> Iterator[str]:
    for split, left, then in cases.in_order():
        timed = split.column.kind in TIME_KINDS and not split.present_against_missing
        remark = f"  # {split.last_time}" if timed else ""
        yield f"{indent}if {_test(split, left)}:{remark}"
        yield from _statements(then, indent + "    ")
    yield f"{indent}return {cases.otherwise}"


def _value(column: Column) -> str:
    return f"row[{_literal(column.name)}{f', {column.part!r}' if column.part else ''}]"


def _test(split: Split, left: bool) -> str:
    value = _value(split.column)
    negation = "not " if left == split.missing_left else ""
    if split.by_levels:
        levels = ", ".join(map(_literal, split.listed_levels))
        return f"{value} {negation}in {{{levels}}}"
    # Every comparison with NaN is false.
    operator = ">" if split.missing_left else "<="
    return f"{negation}{value} {operator} {_literal(split.cut.threshold)}"
