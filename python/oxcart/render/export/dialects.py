"""How each SQL engine spells names, literals and comparisons so that they are exact."""

import math
import re
import string
from abc import ABC, abstractmethod
from decimal import Decimal
from fractions import Fraction
from itertools import groupby

from oxcart.data.tables.floats import FLOAT64_WHOLE
from oxcart.data.tables.levels import TIME_LEVEL
from oxcart.model.conditions import Split, as_time, levels_of
from oxcart.model.schema import Column, Scalar

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_DATE_LEVEL = re.compile(r"\d{4}-\d\d-\d\d")
_BOOLEAN_OR_NUMBER = re.compile(r"(?i)t(rue)?|f(alse)?|y(es)?|no?|on|off|[-+]?[\d.]+(e[-+]?\d+)?")


class Dialect(ABC):
    """One engine. Whatever it cannot express raises ValueError."""

    title: str
    max_leaves: int
    """Past this, the engine takes minutes or gigabytes to compile the expression."""
    max_nesting = 64
    infinity = "'Infinity'::float8"
    quote = '"'
    character_function = "chr"

    def identifier(self, name: str) -> str:
        if not name or "\0" in name:
            raise ValueError(f"{self.title} cannot have a column named {name!r}. Rename it.")
        return self.quote + name.replace(self.quote, self.quote * 2) + self.quote

    def resolved(self, name: str) -> str:
        """What the engine makes of a column's name, and cannot tell from another's."""
        return name.translate(_ASCII_LOWER)

    def literal(self, value: Scalar) -> str:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, float):
            return self.double(value)
        return str(value).upper()

    def text(self, value: str) -> str:
        # Server settings change what a backslash means, and editors change line ends.
        pieces: list[str] = []
        for plain, run in groupby(value, lambda letter: letter.isprintable() and letter != "\\"):
            if plain:
                pieces.append("'" + "".join(run).replace("'", "''") + "'")
            else:
                pieces.extend(f"{self.character_function}({ord(letter)})" for letter in run)
        return " || ".join(pieces) or "''"

    @abstractmethod
    def double(self, value: float) -> str:
        """A literal that the engine reads as exactly this float64."""

    def threshold(self, split: Split) -> str:
        return self.double(split.cut.threshold)

    def time_value(self, column: Column) -> str:
        return self.identifier(column.name)

    @abstractmethod
    def first_time(self, split: Split) -> str:
        """The first day or microsecond that goes right."""

    @abstractmethod
    def among(self, column: Column, levels: tuple[Scalar, ...]) -> str:
        """A test that is true when the column holds exactly one of these levels."""

    def listing(self, levels: tuple[Scalar, ...]) -> str:
        return f"IN ({', '.join(map(self.literal, levels))})"

    def calendar_text(self, split: Split) -> str:
        text = str(as_time(split.column, split.cut.last_whole + 1)).replace("T", " ")
        if not _DATE_LEVEL.match(text) or text.startswith("0000"):
            raise ValueError(
                f"Column {split.column.name!r} is cut at {text}, but the export to {self.title} "
                "takes the years 1 to 9999."
            )
        return text


class SQLite(Dialect):
    title = "SQLite"
    max_leaves = 200_000
    # Before 3.46 the parser's stack holds 18 levels of CASE, and the query needs some of them.
    max_nesting = 8
    infinity = "CAST(9e999 AS REAL)"
    # In double quotes, the name of a column that is absent would silently become a string.
    quote = "`"
    character_function = "char"

    def literal(self, value: Scalar) -> str:
        if isinstance(value, int) and not -(2**63) <= value < 2**63:
            raise ValueError(f"SQLite's integers have 64 bits and a sign, so cannot hold {value}.")
        if isinstance(value, float) and " " in (computed := self.double(value)):
            return self._unpooled(computed)
        # TRUE would be read as a column of that name, if there is one.
        return super().literal(int(value) if isinstance(value, bool) else value)

    def _unpooled(self, constant: str) -> str:
        """SQLite compares each constant with all before it, unless it is in a function's call."""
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

    def threshold(self, split: Split) -> str:
        # The cast makes a TEXT column, as a CSV import leaves it, compare as numbers.
        if FLOAT64_WHOLE <= abs(split.cut.threshold) < 2**63:
            # SQLite compares an integer exactly, where the model rounds it first.
            return f"CAST({self._unpooled(str(split.cut.last_whole))} AS INTEGER)"
        return f"CAST({self._unpooled(self.double(split.cut.threshold))} AS REAL)"

    def time_value(self, column: Column) -> str:
        """ISO 8601 text in one form, which sorts as the times do."""
        name = self.identifier(column.name)
        if column.kind == "duration":
            raise ValueError(
                f"Column {column.name!r} holds durations, for which SQLite has no type. "
                "Fit on a number of seconds instead."
            )
        if column.kind == "date":
            return f"date({name})"
        # SQLite's functions round to milliseconds, so the fraction is carried around them.
        seconds = f"datetime(substr({name}, 1, 19) || ltrim(substr({name}, 20), '.0123456789'))"
        return f"{seconds} || substr(printf('%.6f', '0' || substr({name}, 20, 7)), 2)"

    def first_time(self, split: Split) -> str:
        return self._unpooled(f"'{self.calendar_text(split)}'")

    def among(self, column: Column, levels: tuple[Scalar, ...]) -> str:
        name = self.identifier(column.name)
        if all(isinstance(level, bool) for level in levels_of(column)):
            spellings = [
                ("1", "1.0", "true") if level else ("0", "0.0", "false") for level in levels
            ]
            return f"lower({name}) {self.listing(sum(spellings, ()))}"
        if not any(isinstance(level, str) for level in levels_of(column)):
            # A TEXT column may spell 1 as 1.0. Other text casts to 0, but does not equal it.
            number = f"CAST({name} AS NUMERIC)"
            return f"{number} {self.listing(levels)} AND {name} = {number}"
        return f"{name} COLLATE BINARY {self.listing(levels)}"


class TypedDialect(Dialect):
    """An engine whose columns each hold one type."""

    def double(self, value: float) -> str:
        # A bare decimal would be compared with a REAL column as a REAL, or as a DECIMAL.
        return f"'{value!r}'::float8".replace("inf", "Infinity")

    def first_time(self, split: Split) -> str:
        if split.column.kind == "duration":
            return f"INTERVAL '{split.cut.last_whole + 1} microseconds'"
        text = self.calendar_text(split)
        if split.column.kind == "date":
            return f"DATE '{text}'"
        return f"TIMESTAMPTZ '{text}+00'" if split.column.time_zone else f"TIMESTAMP '{text}'"

    def among(self, column: Column, levels: tuple[Scalar, ...]) -> str:
        name, known = self.identifier(column.name), levels_of(column)
        if all(isinstance(level, bool) for level in known):
            return f"{name}::int {self.listing(tuple(map(int, levels)))}"
        if not any(isinstance(level, str) for level in known):
            # By way of its shortest digits, a REAL 0.1 is the level 0.1, as in the model.
            fractional = any(isinstance(level, float) for level in known)
            return f"{name}{'::text::float8' if fractional else ''} {self.listing(levels)}"
        if not all(isinstance(level, str) for level in known):
            raise ValueError(
                f"Column {column.name!r} mixes text and numbers, as no column in {self.title} can."
            )
        if all(_DATE_LEVEL.fullmatch(str(level)) for level in known):
            # These literals take the column's type, be it text, DATE or TIMESTAMP.
            return f"{name} {self.listing(levels)}"
        return f'{self.as_text(column)} COLLATE "C" {self.listing(levels)}'

    @abstractmethod
    def as_text(self, column: Column) -> str:
        """A column of text or of an enum, as text.

        A column that was loaded as another type must fail: cast back, "yes" would be "true" and
        "007" would be "7", and pass for unseen levels.
        """


class DuckDB(TypedDialect):
    title = "DuckDB"
    max_leaves = 50_000

    def as_text(self, column: Column) -> str:
        return f"substr({self.identifier(column.name)}, 1)"


class PostgreSQL(TypedDialect):
    title = "PostgreSQL"
    max_leaves = 200_000

    def as_text(self, column: Column) -> str:
        # An enum needs a cast, which takes every type. It is left out where another type could
        # have read the levels.
        retypable = all(map(_spells_another_type, map(str, column.levels)))
        return self.identifier(column.name) + ("" if retypable else "::text")

    def resolved(self, name: str) -> str:
        return name.encode()[:63].decode(errors="ignore")

    def text(self, value: str) -> str:
        if "\0" in value:
            raise ValueError(f"PostgreSQL's text cannot hold the NUL character in {value!r}.")
        return super().text(value)


def _spells_another_type(level: str) -> bool:
    return bool(_BOOLEAN_OR_NUMBER.fullmatch(level.strip()) or TIME_LEVEL.fullmatch(level))


DIALECTS: dict[str, Dialect] = {"sqlite": SQLite(), "duckdb": DuckDB(), "postgres": PostgreSQL()}
