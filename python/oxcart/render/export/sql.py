"""A tree as one SQL expression."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from oxcart.render.export.ansi import to_ansi
from oxcart.render.export.cases import Cases, as_cases, tested_columns
from oxcart.render.export.dialects import Dialect, DuckDB, PostgreSQL
from oxcart.render.export.sqlite import SQLite
from oxcart.render.export.values import (
    Result,
    labels_of,
    predictions,
    probabilities,
    trimmed_spellings,
)
from oxcart.schema.conditions import TIME_KINDS, Cut, Split
from oxcart.schema.spelling import missing_values
from oxcart.schema.types import Column, Part, Reading, Schema
from oxcart.text import listed

if TYPE_CHECKING:
    from oxcart.predictor import TreePredictor

DIALECTS: dict[str, Dialect] = {"sqlite": SQLite(), "duckdb": DuckDB(), "postgres": PostgreSQL()}

_NEVER = "1 = 0"
# The ends of the years 1 to 9999, in microseconds since 1970.
_FIRST_MOMENT, _LAST_MOMENT = -62_135_596_800_000_000, 253_402_300_799_999_999


def to_sql(
    model: TreePredictor,
    dialect: str,
    output: str = "prediction",
    label: object = None,
    target: int | str | None = None,
) -> str:
    """One expression, for ``SELECT <it> FROM t``, in "ansi", "sqlite", "duckdb" or "postgres".

    ``output`` is "prediction", "leaf", or the "probability" of the class ``label``, by default the
    second of two. With several outputs, ``target`` is the name or position of the one to give.
    """
    if dialect == "ansi":
        return to_ansi(model, _results(model, output, label, target))
    if dialect not in DIALECTS:
        raise ValueError(f"dialect must be one of {['ansi', *DIALECTS]}, not {dialect!r}.")
    engine = DIALECTS[dialect]
    if model.n_leaves > engine.max_leaves:
        raise ValueError(
            f"The tree has {model.n_leaves:,} leaves, and the limit for {engine.title} is "
            f"{engine.max_leaves:,}. Prune it, or export it as Python or ONNX."
        )
    result_of = _results(model, output, label, target)
    cases = as_cases(model, lambda leaf: engine.literal(result_of(leaf)))
    if not cases.backwards:
        # Like CASE ... END, a lone result must stay whole beside an operator.
        return f"({cases.otherwise})"
    schema, tested = model.schema, tested_columns(model, cases)
    _refuse_ambiguous_names(engine, schema, tested)
    columns = {at: _ColumnTests(engine, schema.columns[at], schema.reading) for at in tested}
    parts = enumerate(model._part_sources, len(schema.columns))
    columns |= {feature: columns[source] for feature, source in parts if source in columns}
    guards = [
        f"  {guard}"
        for at in tested
        for guard in engine.guards(schema.columns[at], schema.reading, cases.otherwise)
    ]
    return _expression(engine, columns, cases, 0, guards)


def _results(
    model: TreePredictor, output: str, label: object, target: int | str | None
) -> Callable[[int], Result]:
    if output not in ("prediction", "probability", "leaf"):
        raise ValueError(f"output must be 'prediction', 'probability' or 'leaf', not {output!r}.")
    if label is not None and output != "probability":
        raise ValueError("A label goes with output='probability'.")
    if output == "leaf":
        return lambda leaf: leaf
    position = model.schema.target_position(target)
    if output == "prediction":
        return predictions(model, position).__getitem__
    classes = model.schema.targets[position].classes
    if classes is None:
        raise ValueError("A regression tree has no probabilities.")
    if label is None and len(classes) != 2:
        shown = listed(labels_of(model.schema.targets[position]), word=repr)
        raise ValueError(f"label must name the class whose probability is wanted: one of {shown}.")
    code = 1 if label is None else model._class_code(position, label)
    return lambda leaf: float(probabilities(model, position, leaf)[code])


def _refuse_ambiguous_names(engine: Dialect, schema: Schema, tested: list[int]) -> None:
    namesakes = defaultdict(list)
    for column in schema.columns:
        namesakes[engine.resolved(column.name)].append(column.name)
    for feature in tested:
        first, *others = namesakes[engine.resolved(schema.columns[feature].name)]
        if others:
            raise ValueError(
                f"{engine.title} cannot tell the columns {first!r} and {others[0]!r} apart. "
                "Rename one."
            )


def _expression(
    engine: Dialect,
    columns: dict[int, _ColumnTests],
    cases: Cases,
    level: int,
    guards: Sequence[str] = (),
) -> str:
    if not cases.backwards:
        return cases.otherwise
    whens = _whens(engine, columns, cases, level, "")
    return ("\n" + "  " * level).join(["CASE", *guards, *whens, f"  ELSE {cases.otherwise}", "END"])


def _whens(
    engine: Dialect, columns: dict[int, _ColumnTests], cases: Cases, level: int, outer: str
) -> Iterator[str]:
    """A list that would nest too deep is spliced into this one, behind the ``outer`` tests."""
    for split, left, then in cases.in_order():
        test = outer + columns[split.feature].test(split, left)
        if then.nesting < engine.max_nesting:
            yield f"  WHEN {test} THEN {_expression(engine, columns, then, level + 1)}"
        else:
            yield from _whens(engine, columns, then, level, f"{test} AND ")
            yield f"  WHEN {test} THEN {then.otherwise}"


class _ColumnTests:
    """One column's splits as tests, which read missing markers and padding as the model does."""

    def __init__(self, engine: Dialect, column: Column, reading: Reading | None) -> None:
        self._engine, self._column = engine, column
        self._missing_values = missing_values(column, reading)
        self._is_text = engine.is_text(column)
        self._code_of = trimmed_spellings(column)
        self._texts_of: dict[int, list[str]] = defaultdict(list)
        for text, code in self._code_of.items():
            self._texts_of[code].append(text)
        # The levels that trimming would lose, such as "a " where "a" is another level.
        found = [
            self._code_of.get(engine.trim(level)) if isinstance(level, str) else None
            for level in (column.levels if self._is_text else ())
        ]
        self._untrimmed = {code: other for code, other in enumerate(found) if other != code}

    def test(self, split: Split, left: bool) -> str:
        """A test that is true for the rows that go to one side, and false or NULL for the rest."""
        test = self._away_from_missing(split)
        # Unlike IS NOT TRUE, this means the same in a SQLite table with a column named "true".
        return f"NOT coalesce({test}, {_NEVER})" if left == split.missing_left else test

    def _away_from_missing(self, split: Split) -> str:
        """The test for the side that missing values do not take."""
        engine, column = self._engine, self._column
        if split.column.part:
            value = engine.time_value(column)
            are_present = [self._is_not(value, marker) for marker in self._missing_values]
            return " AND ".join([self._part(split, split.column.part), *are_present])
        if split.by_levels:
            if not split.listed_codes:
                return _NEVER
            return (
                self._texts(split) if self._is_text else engine.among(column, split.listed_levels)
            )

        threshold = split.cut.threshold
        # The markers of missing values that the comparison alone would send the wrong way.
        misrouted = [m for m in self._missing_values if (m <= threshold) != split.missing_left]
        if column.kind not in TIME_KINDS:
            name, value = engine.identifier(column.name), engine.number_value(split)
            tests = [f"{value} {'>' if split.missing_left else '<='} {engine.threshold(split)}"]
            if split.missing_left:
                # NaN sorts above infinity, and so does an empty text in SQLite.
                tests.append(f"{name} <= {engine.infinity}")
            return " AND ".join(
                tests + [f"{name} <> {engine.number(marker)}" for marker in misrouted]
            )

        value = engine.time_value(column)
        if not split.present_against_missing:
            # Comparing with the first time that goes right ignores nanoseconds, like the model.
            first = engine.time(column, split.cut.last_whole + 1)
            tests = [f"{value} {'>=' if split.missing_left else '<'} {first}"]
        else:
            tests = [_NEVER if split.missing_left else f"{value} IS NOT NULL"]
        return " AND ".join(tests + [self._is_not(value, marker) for marker in misrouted])

    def _part(self, split: Split, part: Part) -> str:
        """`_away_from_missing` for a calendar part. In SQL, Sunday is 0 and January is 1."""
        value = self._engine.calendar_part(self._column, part)
        if part == "hour":
            return f"{value} {'>' if split.missing_left else '<='} {split.cut.n_left(24) - 1}"
        count = 7 if part == "weekday" else math.inf
        numbers = tuple(int((code + 1) % count) for code in sorted(split.listed_codes))
        return f"{value} {self._engine.listing(numbers)}" if numbers else _NEVER

    def _is_not(self, value: str, marker: float) -> str:
        """A test that a time is not a marker. Far from 1970, a range of times shares its float."""
        engine, column = self._engine, self._column
        if column.kind != "datetime" or abs(marker) < 2**53:
            return f"{value} <> {engine.time(column, int(marker))}"
        before, last = (
            Cut(*[it] * 3).last_whole for it in (math.nextafter(marker, -math.inf), marker)
        )
        ends = max(before + 1, _FIRST_MOMENT), min(last, _LAST_MOMENT)
        return f"{value} NOT BETWEEN {' AND '.join(engine.time(column, end) for end in ends)}"

    def _texts(self, split: Split) -> str:
        engine, levels, listed = self._engine, self._column.levels, split.listed_codes
        text = engine.as_text(self._column)
        trimmed = tuple(spelling for code in sorted(listed) for spelling in self._texts_of[code])
        test = f"{engine.trimmed(text)} {engine.listing(trimmed)}" if trimmed else _NEVER
        untrimmed = self._untrimmed.items()
        if wrong := tuple(
            levels[c] for c, found in untrimmed if found in listed and c not in listed
        ):
            test += f" AND {text} NOT {engine.listing(wrong)}"
        if lost := tuple(
            levels[c] for c, found in untrimmed if c in listed and found not in listed
        ):
            test = f"({test} OR {text} {engine.listing(lost)})"
        return test
