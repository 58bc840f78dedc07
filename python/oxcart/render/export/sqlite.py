"""SQLite's dialect. Any of its columns can hold text, and it has no types for times."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction

from oxcart.data.tables.floats import FLOAT64_WHOLE
from oxcart.data.tables.levels import codes_of_numbers
from oxcart.render.export.dialects import Dialect, clock_text, holds_booleans
from oxcart.render.export.values import Result, fixed_offset
from oxcart.schema.conditions import TIME_KINDS, Split
from oxcart.schema.spelling import BOOLEANS, PADDING, VALUE_MARKERS, markers
from oxcart.schema.types import Column, Part, Reading, Scalar

# Text in which SQLite might find a number or a time.
_LIKE_A_VALUE = re.compile(r"(?i)^[-+.]?\d|:|^(now|subsec)")


class SQLite(Dialect):
    title = "SQLite"
    max_leaves = 200_000
    # Before 3.46 the parser's stack holds 18 levels of CASE, and the query needs some of them.
    max_nesting = 8
    infinity = "CAST(9e999 AS REAL)"
    # In double quotes, the name of a column that is absent would silently become a string.
    quote = "`"
    character_function = "char"
    # Its functions take NUL for the end of the text, so `guards` refuses it.
    padding = PADDING.replace("\0", "")
    padding_literal = f"char({', '.join(map(str, map(ord, padding)))})"

    def literal(self, value: Result) -> str:
        if isinstance(value, int) and not -(2**63) <= value < 2**63:
            raise ValueError(f"SQLite's integers have 64 bits and a sign, so cannot hold {value}.")
        if isinstance(value, float) and " " in (computed := self.double(value)):
            return self._unpooled(computed)
        # TRUE would be read as a column of that name, if there is one.
        return super().literal(int(value) if isinstance(value, bool) else value)

    def _unpooled(self, constant: str) -> str:
        """Hide a constant in a call. SQLite pools bare ones, in time quadratic in their number."""
        return f"ifnull({constant}, 0)"

    def double(self, value: float) -> str:
        # SQLite misreads some decimals by one step, but divides exact operands correctly.
        if math.isinf(value):
            return "9e999" if value > 0 else "-9e999"
        decimal = Decimal(repr(value))
        places = -int(decimal.as_tuple().exponent)
        digits = int(Fraction(decimal) * Fraction(10) ** places)
        if abs(digits) < FLOAT64_WHOLE and 0 <= places <= 18:
            return repr(value) if decimal == Decimal(value) else f"{digits} / 1e{places}"
        numerator, denominator = value.as_integer_ratio()
        if denominator > 1:
            operator, shift = "/", denominator.bit_length() - 1
        else:
            operator, shift = "*", max(numerator.bit_length() - 53, 0)
            numerator >>= shift
        powers = [2**62] * (shift // 62) + [2 ** (shift % 62)]
        return f" {operator} ".join([f"CAST({numerator} AS REAL)", *map(str, powers)])

    def duration(self, microseconds: int) -> str:
        return f"'{clock_text(microseconds)}'"

    def number(self, value: float) -> str:
        # The cast makes a TEXT column, as a CSV import leaves it, compare as numbers.
        return f"CAST({self._unpooled(self.double(value))} AS REAL)"

    def threshold(self, split: Split) -> str:
        if FLOAT64_WHOLE <= abs(split.cut.threshold) < 2**63:
            # SQLite compares an integer exactly, where the model rounds it first.
            return f"CAST({self._unpooled(str(split.cut.last_whole))} AS INTEGER)"
        return super().threshold(split)

    def time_value(self, column: Column) -> str:
        """The microseconds of h:mm:ss, or ISO 8601 text in one form that sorts as times do."""
        name = self.identifier(column.name)
        if column.kind in ("time", "duration"):
            # Text with no colon, such as NA, makes this NULL.
            colon = f"nullif(instr({name}, ':'), 0)"
            minutes = f"abs(CAST({name} AS INTEGER)) * 60 + substr({name}, {colon} + 1, 2)"
            rest = f"CAST(round(substr({name}, {colon} + 4, 9) * 1e6) AS INTEGER)"
            micro = f"({minutes}) * 60000000 + {rest}"
            return (
                f"({micro}) * (1 - 2 * (instr({name}, '-') > 0))"
                if column.kind == "duration"
                else micro
            )
        if column.kind == "date":
            return f"date({name})"
        # SQLite's functions round to milliseconds, so the fraction is carried around them.
        return f"{_to_seconds(name)} || substr(printf('%.6f', '0' || substr({name}, 20, 7)), 2)"

    def time(self, column: Column, whole: int) -> str:
        if column.kind in ("time", "duration"):
            return self._unpooled(str(whole))
        return self._unpooled(f"'{self.calendar_text(column, whole)}'")

    def calendar_part(self, column: Column, part: Part) -> str:
        name = self.identifier(column.name)
        field = self._unpooled({"hour": "'%H'", "weekday": "'%w'", "month": "'%m'"}[part])
        local = name if column.kind == "date" else _to_seconds(name)
        if ahead := fixed_offset(column, self.title):
            local += f", {self._unpooled(self.text(f'{ahead} seconds'))}"
        return f"CAST(strftime({field}, {local}) AS INTEGER)"

    def among(self, column: Column, levels: tuple[Scalar, ...]) -> str:
        name = self.identifier(column.name)
        if holds_booleans(column):
            spellings = tuple(text for text, truth in BOOLEANS.items() if truth in levels)
            return f"lower({self.trimmed(name)}) {self.listing(spellings)}"
        # A TEXT column may spell 1 as 1.0. Other text casts to 0, but does not equal it.
        number = f"CAST({name} AS NUMERIC)"
        return f"{number} {self.listing(levels)} AND {name} = {number}"

    def as_text(self, column: Column) -> str:
        return f"{self.identifier(column.name)} COLLATE BINARY"

    def guards(self, column: Column, reading: Reading | None, result: str) -> Iterator[str]:
        name = self.identifier(column.name)
        if not self.is_text(column):
            yield self._refusal(column, *self._misread(column, reading))
            return
        with_nul = tuple(level for level in column.levels if "\0" in str(level))
        unknown = f" AND {self.as_text(column)} NOT {self.listing(with_nul)}" if with_nul else ""
        yield self._refusal(column, f"instr({name}, char(0)){unknown}", "text without NUL")
        takes_numbers = codes_of_numbers(column) or not all(
            isinstance(level, str) for level in column.levels
        )
        others = ("blob",) if takes_numbers else ("integer", "real", "blob")
        yield self._refusal(column, f"typeof({name}) {self.listing(others)}", "text")

    def _misread(self, column: Column, reading: Reading | None) -> tuple[str, str]:
        """A test for a cell that is neither missing nor in the column's plain form, and that form.

        A plain cell is settled by the first part, so only the others are looked up as markers.
        """
        name, missing = self.identifier(column.name), markers(VALUE_MARKERS, reading)
        if column.kind in TIME_KINDS:
            is_clock = column.kind in ("time", "duration")
            is_plain = (_is_clock if is_clock else _is_moment)(name, column)
            test = f"NOT ({is_plain})"
            needs = "h:mm:ss" if is_clock else "ISO 8601 text"
            if not is_clock and column.time_zone is None:
                needs += " without a " + ("time" if column.kind == "date" else "zone")
        elif holds_booleans(column):
            # A marker such as "no" would be read as a boolean, so it is refused.
            both = {text for text in missing if text.lower() in BOOLEANS}
            words = tuple(word for word in BOOLEANS if word not in map(str.lower, both))
            test = f"+{name} NOT IN (0, 1)"
            test += f" AND lower({self.trimmed(name)}) NOT {self.listing(words)}"
            missing, needs = missing - both, "booleans"
        else:
            test, needs = f"{name} <> CAST({name} AS NUMERIC)", "plain numbers"
            if reading is not None and column.name in reading.numeric:
                # Every word is missing here, but text with digits or signs may hold a value.
                is_infinite = f"lower(trim({name}, ' -')) IN ('inf', 'infinity')"
                test += f" AND ({name} GLOB '*[^-a-zA-Z ./?_]*' OR {is_infinite})"
            if reading is not None and reading.decimal == ",":
                test = f"({test} OR typeof({name}) = 'text' AND instr({name}, '.'))"
        # A marker such as -999 is a value, which each split that needs to tests for.
        known = tuple(sorted(text for text in missing if not _LIKE_A_VALUE.search(text)))
        is_present = f"trim({name}, char(9, 10, 13, 32)) NOT {self.listing(known)}"
        return f"typeof({name}) = 'blob' OR {test} AND {is_present}", needs

    def _refusal(self, column: Column, test: str, needs: str) -> str:
        # Outside a trigger, a bad JSON path is the one error whose message can be chosen.
        message = self.text(f"Column {column.name} needs {needs}, not ")
        return f"WHEN {test} THEN json_extract('{{}}', {message} || {self.identifier(column.name)})"


def _to_seconds(name: str) -> str:
    return f"datetime(substr({name}, 1, 19) || ltrim(substr({name}, 20), '.0123456789'))"


def _is_moment(name: str, column: Column) -> str:
    """SQLite's functions also take "now", numbers, bare clocks, 30 February and the hour 24."""
    day, rest = f"substr({name}, 1, 10)", f"rtrim(substr({name}, 11))"
    if column.kind == "date":
        is_midnight = f"{rest} GLOB '[ T]00:00*' AND rtrim({rest}, ' T0:.') = ''"
        clock = f"{is_midnight} AND date({name}) IS NOT NULL"
    else:
        zone = "*z*" if column.time_zone else "*[-+Zz]*"
        clock = (
            f"{rest} GLOB '[ T][0-2]*' AND substr({name}, 12, 2) < '24' "
            f"AND {name} NOT GLOB '*:[0-9][0-9][0-9]*' AND {rest} NOT GLOB '{zone}' "
            f"AND {_to_seconds(name)} IS NOT NULL"
        )
    test = f"date({day}, '+0 days') IS {day} AND ({rest} = '' OR {clock})"
    # Most dates are settled by one call.
    quick = f"date({name}, '+0 days') IS {name} OR " if column.kind == "date" else ""
    return f"{name} > '0001-' AND ({quick}{test})"


def _is_clock(name: str, column: Column) -> str:
    """Digits for the hours, and after them what SQLite takes for minutes and seconds."""
    text = f"trim({name})"
    tests = [
        f"{text} NOT GLOB '?*[^0-9:.]*'",
        f"time('00' || ltrim({text}, '-0123456789')) IS NOT NULL",
    ]
    if column.kind == "duration":
        tests += [f"{text} GLOB '[-0-9]*'", f"{text} GLOB '*[0-9]:*:*'"]
    else:
        tests += [f"({text} GLOB '[0-9]:*' OR {text} GLOB '[0-2][0-9]:*' AND {text} < '24')"]
    return " AND ".join(tests)
