"""The splits of one column, as tests in SQL."""

import math
from collections import defaultdict

from oxcart.render.export.dialects import Dialect
from oxcart.render.export.levels import trimmed_spellings
from oxcart.schema.conditions import TIME_KINDS, Cut, Split
from oxcart.schema.spelling import missing_values
from oxcart.schema.types import Column, Reading

_NEVER = "1 = 0"
# The ends of the years 1 to 9999, in microseconds since 1970.
_FIRST_MOMENT, _LAST_MOMENT = -62_135_596_800_000_000, 253_402_300_799_999_999


class ColumnConditions:
    """Each test reads the column as the model does: with its missing markers and its padding."""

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
