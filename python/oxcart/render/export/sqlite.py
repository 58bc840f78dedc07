"""SQLite's dialect. Any of its columns can hold text, and it has no types for times."""

import math
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction

from oxcart.data.tables.floats import FLOAT64_WHOLE
from oxcart.data.tables.levels import codes_of_numbers
from oxcart.render.export.dialects import Dialect, clock_text
from oxcart.render.export.values import Result
from oxcart.schema.conditions import Split, levels_of
from oxcart.schema.spelling import BOOLEANS, PADDING
from oxcart.schema.types import Column, Reading, Scalar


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
            rest = f"CAST(round(substr({name}, {colon} + 4) * 1e6) AS INTEGER)"
            micro = f"({minutes}) * 60000000 + {rest}"
            return (
                f"({micro}) * (1 - 2 * (instr({name}, '-') > 0))"
                if column.kind == "duration"
                else micro
            )
        if column.kind == "date":
            return f"date({name})"
        # SQLite's functions round to milliseconds, so the fraction is carried around them.
        seconds = f"datetime(substr({name}, 1, 19) || ltrim(substr({name}, 20), '.0123456789'))"
        return f"{seconds} || substr(printf('%.6f', '0' || substr({name}, 20, 7)), 2)"

    def time(self, column: Column, whole: int) -> str:
        if column.kind in ("time", "duration"):
            return self._unpooled(str(whole))
        return self._unpooled(f"'{self.calendar_text(column, whole)}'")

    def among(self, column: Column, levels: tuple[Scalar, ...]) -> str:
        name = self.identifier(column.name)
        if all(isinstance(level, bool) for level in levels_of(column)):
            spellings = tuple(text for text, truth in BOOLEANS.items() if truth in levels)
            return f"lower({self.trimmed(name)}) {self.listing(spellings)}"
        # A TEXT column may spell 1 as 1.0. Other text casts to 0, but does not equal it.
        number = f"CAST({name} AS NUMERIC)"
        return f"{number} {self.listing(levels)} AND {name} = {number}"

    def as_text(self, column: Column) -> str:
        return f"{self.identifier(column.name)} COLLATE BINARY"

    def guards(self, column: Column, reading: Reading | None, result: str) -> Iterator[str]:
        name = self.identifier(column.name)
        # Words such as NA are missing. Text with digits, such as $1,200, holds a value.
        has_digits = f"{name} GLOB '*[0-9]*'"
        if self.is_text(column):
            with_nul = tuple(level for level in column.levels if "\0" in str(level))
            unknown = (
                f" AND {self.as_text(column)} NOT {self.listing(with_nul)}" if with_nul else ""
            )
            yield self._refusal(column, f"instr({name}, char(0)){unknown}", "text without NUL")
            if codes_of_numbers(column) or not all(isinstance(one, str) for one in column.levels):
                return
            test, needs = f"typeof({name}) IN ('integer', 'real')", "text"
        elif column.kind in ("date", "datetime"):
            test, needs = f"date({name}) IS NULL AND {has_digits}", "ISO 8601 text"
        elif column.kind in ("time", "duration"):
            form = "*[0-9]:[0-5][0-9]" + (":[0-5][0-9]*" if column.kind == "duration" else "*")
            test = f"({name} NOT GLOB '{form}' OR {name} GLOB '*[^-0-9:. ]*') AND {has_digits}"
            needs = "h:mm:ss"
        else:
            is_infinite = f"lower(trim({name}, ' +-')) IN ('inf', 'infinity')"
            misread = f"{name} <> CAST({name} AS NUMERIC) AND ({has_digits} OR {is_infinite})"
            if reading is not None and reading.decimal == ",":
                misread = f"({misread} OR {name} GLOB '*[0-9].[0-9][0-9][0-9]')"
            test, needs = f"typeof({name}) = 'text' AND {misread}", "plain numbers"
        yield self._refusal(column, test, needs)

    def _refusal(self, column: Column, test: str, needs: str) -> str:
        # Outside a trigger, a bad JSON path is the one error whose message can be chosen.
        message = self.text(f"Column {column.name} needs {needs}, not ")
        return f"WHEN {test} THEN json_extract('{{}}', {message} || {self.identifier(column.name)})"
