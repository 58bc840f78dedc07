"""A tree as plain SQL: one CASE with a line for each leaf, in the order of the picture."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from decimal import Decimal

from oxcart.data.tables.levels import TIME_LEVEL
from oxcart.predictor import TreePredictor
from oxcart.render.export.values import Result
from oxcart.render.wording.conditions import Condition, paths, sides
from oxcart.render.wording.numbers import DAY
from oxcart.schema.conditions import LEVEL_KINDS, NUMBER_KINDS, Cut, as_time, levels_of, split_at
from oxcart.schema.spelling import missing_values
from oxcart.schema.types import Column, Reading, Scalar

MOST_LEAVES = 1_000
# Oracle takes no longer list.
_MOST_LEVELS = 1_000
# A longer decimal would be rounded twice on its way to a double.
_MOST_DECIMAL_DIGITS = 15


def _refusal(what: str) -> ValueError:
    return ValueError(
        f"Plain SQL cannot express {what} in a way that every database reads alike. Export to "
        "sqlite, duckdb or postgres instead."
    )


def to_ansi(model: TreePredictor, result_of: Callable[[int], Result]) -> str:
    """Each line holds all of its leaf's conditions, so exactly one is true of any row."""
    if model.n_leaves > MOST_LEAVES:
        raise _refusal(f"more than {MOST_LEAVES:,} leaves")
    if model.n_leaves == 1:
        return f"({_literal(result_of(0))})"
    names = [name.lower() for name in model.feature_names]
    if twice := [name for name in model.used_columns if names.count(name.lower()) > 1]:
        raise _refusal(f"two columns whose names differ only in case, as {twice[0]!r} does,")
    reading, lines = model.schema.reading, {}
    for node, conditions in paths(model):
        if model.nodes.is_leaf[node]:
            tests = " AND ".join(_test(condition, reading) for condition in conditions.values())
            lines[node] = f"  WHEN {tests} THEN {_literal(result_of(node))} /* leaf {node} */"
    return "\n".join(["CASE", *map(lines.__getitem__, _leaves_as_drawn(model)), "END"])


def _leaves_as_drawn(model: TreePredictor) -> Iterator[int]:
    nodes, pending = model.nodes, [0]
    while pending:
        if (split := split_at(model, node := pending.pop())) is None:
            yield node
            continue
        for is_left in reversed(sides(split)):
            pending.append(int((nodes.children_left if is_left else nodes.children_right)[node]))


def _test(condition: Condition, reading: Reading | None) -> str:
    column = condition.column
    if column.part:
        raise _refusal(f"the {column.part} of {column.name!r}")
    name = _quoted(column.name, '"')
    if column.kind in LEVEL_KINDS:
        tests, other_markers = _level_tests(name, condition), []
    else:
        tests = _bounds(name, condition)
        # A marker such as -999 needs a word only where the bounds alone would misplace it.
        markers = missing_values(column, reading)
        other_markers = [it for it in markers if condition.holds(it) != condition.missing]
    marked = [_marker(column, marker) for marker in other_markers]
    if tests is None:
        return _or([f"{name} IS NULL", *[_among(name, marked)] * bool(marked)])
    if not condition.missing:
        tests += [_among(name, marked, negated=True)] * bool(marked)
        return " AND ".join(tests) or f"{name} IS NOT NULL"
    present = " AND ".join(tests) or f"{name} IS NOT NULL"
    present = f"({present})" if len(tests) > 1 else present
    return _or([present, f"{name} IS NULL", *[_among(name, marked)] * bool(marked)])


def _or(tests: list[str]) -> str:
    return f"({' OR '.join(tests)})" if len(tests) > 1 else tests[0]


def _level_tests(name: str, condition: Condition) -> list[str] | None:
    """The tests of a present value, or None if none passes. An unseen level counts as missing."""
    column, levels = condition.column, levels_of(condition.column)
    if len({isinstance(level, str) for level in levels}) > 1:
        raise _refusal(f"the levels of {column.name!r}, which mix text and numbers,")
    passing = set(condition.codes)
    negated = condition.missing and column.kind != "boolean"
    listed = [level for code, level in enumerate(levels) if (code in passing) != negated]
    if len(listed) > _MOST_LEVELS:
        raise _refusal(f"a list of {len(listed):,} levels of {column.name!r}")
    if any(isinstance(it, str) and TIME_LEVEL.fullmatch(it) and ":" in it for it in listed):
        raise _refusal(f"the times that are levels of {column.name!r}")
    if not listed:
        return [] if negated else None
    return [_among(name, list(map(_literal, listed)), negated)]


def _among(name: str, literals: Sequence[str], negated: bool = False) -> str:
    if len(literals) == 1:
        return f"{name} {'<>' if negated else '='} {literals[0]}"
    return f"{name} {'NOT ' * negated}IN ({', '.join(literals)})"


def _bounds(name: str, condition: Condition) -> list[str] | None:
    """The tests of a present value, or None if none passes."""
    column, low, high = condition.column, condition.low, condition.high
    if low and low.threshold == math.inf:
        return None

    def bound(cut: Cut, is_upper: bool) -> str:
        if column.kind in NUMBER_KINDS:
            return f"{name} {'<=' if is_upper else '>'} {_number(column, cut.threshold)}"
        if column.kind == "date":
            return f"{name} {'<=' if is_upper else '>'} {_day(column, cut.last_whole)}"
        # Any way of writing a timestamp sorts after its day, and before the next.
        if column.kind != "datetime" or column.time_zone or (cut.last_whole + 1) % DAY:
            what = "zone" if column.time_zone else "cut within a day"
            raise _refusal(
                f"the {what if column.kind == 'datetime' else 'times'} of {column.name!r}"
            )
        return f"{name} {'<' if is_upper else '>='} {_day(column, (cut.last_whole + 1) // DAY)}"

    return [bound(cut, is_upper) for cut, is_upper in ((low, False), (high, True)) if cut]


def _day(column: Column, days: int) -> str:
    text = str(as_time(column._replace(kind="date"), days))
    if not re.fullmatch(r"(?!0000)\d{4}-\d\d-\d\d", text):
        raise _refusal(f"the date {text} in {column.name!r}")
    return f"'{text}'"


def _marker(column: Column, marker: float) -> str:
    if column.kind not in (*NUMBER_KINDS, "date"):
        raise _refusal(f"the time that stands for a missing value in {column.name!r}")
    return _day(column, int(marker)) if column.kind == "date" else _number(column, marker)


def _number(column: Column, number: float) -> str:
    """Beside a column in single precision, DuckDB rounds a decimal to that, but not a double."""
    text = _literal(number)
    is_exact = number.is_integer() and abs(number) <= 2**24
    return text if column.kind != "float32" or is_exact or "E" in text else text + "E0"


def _literal(value: Result | Scalar) -> str:
    if isinstance(value, str):
        return _quoted(value, "'")
    if isinstance(value, timedelta):
        raise _refusal("a length of time")
    if not isinstance(value, float):
        return str(value).upper()
    if not math.isfinite(value):
        raise _refusal("an infinite number")
    text = repr(value + 0.0).removesuffix(".0").upper()
    is_long = len(Decimal(text).as_tuple().digits) > _MOST_DECIMAL_DIGITS and "E" not in text
    # An exponent makes it a double from the start.
    return text + "E0" * is_long


def _quoted(text: str, quote: str) -> str:
    # Some databases take a backslash for an escape, and a line break would spoil the lines.
    if "\\" in text or not text.isprintable() or (quote == '"' and not text):
        raise _refusal(f"the text {text!r:.80}")
    return quote + text.replace(quote, quote * 2) + quote
