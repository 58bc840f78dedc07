"""How each SQL engine spells names, literals and comparisons so that they are exact."""

import datetime
import re
import string
from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import groupby

import numpy as np

from oxcart.data.tables.levels import TIME_LEVEL
from oxcart.render.export.values import Result, fixed_offset
from oxcart.schema.conditions import Split, as_time, levels_of
from oxcart.schema.spelling import PADDING
from oxcart.schema.types import Column, Part, Reading, Scalar

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_DATE_LEVEL = re.compile(r"\d{4}-\d\d-\d\d")
_BOOLEAN_OR_NUMBER = re.compile(r"(?i)t(rue)?|f(alse)?|y(es)?|no?|on|off|[-+]?[\d.]+(e[-+]?\d+)?")
_LONGEST_CHAIN = 16


class Dialect(ABC):
    """One engine. Whatever it cannot express raises ValueError."""

    title: str
    max_leaves: int
    """Past this, the engine takes minutes or gigabytes to compile the expression."""
    max_nesting = 64
    infinity = "'Infinity'::float8"
    quote = '"'
    character_function = "chr"
    padding: str
    """The characters that `trimmed` takes off."""
    padding_literal: str

    def identifier(self, name: str) -> str:
        if not name or "\0" in name:
            raise ValueError(f"{self.title} cannot have a column named {name!r}. Rename it.")
        return self.quote + name.replace(self.quote, self.quote * 2) + self.quote

    def resolved(self, name: str) -> str:
        """The name as the engine compares it. Two columns must not resolve alike."""
        return name.translate(_ASCII_LOWER)

    def literal(self, value: Result) -> str:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, float):
            return self.double(value)
        if isinstance(value, datetime.timedelta):
            return self.duration(value // datetime.timedelta(microseconds=1))
        return str(value).upper()

    def text(self, value: str) -> str:
        # Server settings change what a backslash means, and editors change line ends.
        pieces: list[str] = []
        for plain, run in groupby(value, lambda letter: letter.isprintable() and letter != "\\"):
            if plain:
                pieces.append("'" + "".join(run).replace("'", "''") + "'")
            else:
                pieces.extend(f"{self.character_function}({ord(letter)})" for letter in run)
        # Each link of a chain counts towards the engine's limit on an expression's depth.
        while len(pieces) > _LONGEST_CHAIN:
            starts = range(0, len(pieces), _LONGEST_CHAIN)
            pieces = [f"({' || '.join(pieces[at : at + _LONGEST_CHAIN])})" for at in starts]
        return " || ".join(pieces) or "''"

    def listing(self, values: tuple[Scalar, ...]) -> str:
        return f"IN ({', '.join(map(self.literal, values))})"

    @abstractmethod
    def double(self, value: float) -> str:
        """A literal that the engine reads as exactly this float64."""

    @abstractmethod
    def duration(self, microseconds: int) -> str:
        """A duration, as a result."""

    def number(self, value: float) -> str:
        """A number to compare a column with."""
        return self.double(value)

    def threshold(self, split: Split) -> str:
        return self.number(split.cut.threshold)

    def number_value(self, split: Split) -> str:
        """A column of numbers, as it is compared with this split's threshold."""
        return self.identifier(split.column.name)

    def time_value(self, column: Column) -> str:
        """A column of times, as it is compared with `time`."""
        return self.identifier(column.name)

    @abstractmethod
    def time(self, column: Column, whole: int) -> str:
        """A count of days or microseconds, to compare a column of times with."""

    @abstractmethod
    def calendar_part(self, column: Column, part: Part) -> str:
        """The number of a column's local hour, weekday or month."""

    @abstractmethod
    def among(self, column: Column, levels: tuple[Scalar, ...]) -> str:
        """A test that is true when the column holds exactly one of these levels."""

    def is_text(self, column: Column) -> bool:
        """Whether the column's levels are matched as text, which may be padded."""
        return any(isinstance(level, str) for level in column.levels)

    @abstractmethod
    def as_text(self, column: Column) -> str:
        """A column of levels, as text that is compared letter by letter."""

    def trim(self, text: str) -> str:
        """The text without its padding, and with ordinary spaces for those that do not break."""
        return text.replace("\xa0", " ").strip(self.padding)

    def trimmed(self, text: str) -> str:
        """The expression for what `trim` makes of the expression ``text``."""
        return f"trim(replace({text}, {self.character_function}(160), ' '), {self.padding_literal})"

    @abstractmethod
    def guards(self, column: Column, reading: Reading | None, result: str) -> Iterator[str]:
        """WHEN clauses that never give ``result``, but fail if the column would be misread."""

    def calendar_text(self, column: Column, whole: int) -> str:
        text = str(as_time(column, whole)).replace("T", " ")
        if not _DATE_LEVEL.match(text) or text.startswith("0000"):
            raise ValueError(
                f"Column {column.name!r} is cut at {text}, but the export to {self.title} "
                "takes the years 1 to 9999."
            )
        return text


def clock_text(microseconds: int) -> str:
    """A duration as h:mm:ss, with any fraction of a second."""
    seconds, fraction = divmod(abs(microseconds), 10**6)
    text = f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return "-" * (microseconds < 0) + text + (f".{fraction:06}" if fraction else "")


def holds_booleans(column: Column) -> bool:
    """Whether the column is one of booleans, or of levels that are."""
    levels = levels_of(column)
    return bool(levels) and all(isinstance(level, bool) for level in levels)


class TypedDialect(Dialect):
    """An engine whose columns each hold one type."""

    # Trimming the rarer spaces too would double the time of every test, so `guards` refuses them.
    padding = " \t\n\r"
    padding_literal = f"E{padding!a}"
    regex_character: str
    """The format of a code point in a regular expression."""

    @abstractmethod
    def finds(self, pattern: str, text: str) -> str:
        """A test of whether a regular expression matches anywhere in the expression ``text``."""

    def guards(self, column: Column, reading: Reading | None, result: str) -> Iterator[str]:
        name = self.identifier(column.name)
        if holds_booleans(column):
            test = f"{name}::int NOT IN (0, 1)"
            yield self._refusal(test, self.text(f"Column {column.name} needs booleans"), result)
        elif column.kind == "date":
            message = self.text(f"Column {column.name} needs dates without a time")
            yield self._refusal(f"{name} <> {name}::date", message, result)
        if not self.is_text(column):
            return
        rare = self.trim(PADDING).replace(" ", "")
        marks = "".join(self.regex_character.format(ord(mark)) for mark in rare)
        text = self.as_text(column)
        spaces = rf"[\s{self.regex_character.format(0xA0)}]*"
        test = self.finds(f"^{spaces}[{marks}]|[{marks}]{spaces}$", text)
        trimmed = {level: self.trim(str(level)) for level in column.levels}
        if padded := tuple(level for level, short in trimmed.items() if short != short.strip(rare)):
            test += f" AND {text} NOT {self.listing(padded)}"
        message = self.text(f"Column {column.name} is padded with an unusual space. Trim it: ")
        yield self._refusal(test, f"{message} || {text}", result)

    def _refusal(self, test: str, message: str, result: str) -> str:
        # A failed cast is the one error whose message can be chosen in both engines.
        return f"WHEN (CASE WHEN {test} THEN {message} END)::boolean THEN {result}"

    def double(self, value: float) -> str:
        # A bare decimal would be compared with a REAL column as a REAL, or as a DECIMAL.
        return f"'{value!r}'::float8".replace("inf", "Infinity")

    def duration(self, microseconds: int) -> str:
        return f"INTERVAL '{microseconds} microseconds'"

    def time(self, column: Column, whole: int) -> str:
        if column.kind == "duration":
            return self.duration(whole)
        if column.kind == "time":
            return f"TIME '{clock_text(whole)}'"
        text = self.calendar_text(column, whole)
        if column.kind == "date":
            return f"DATE '{text}'"
        return f"TIMESTAMPTZ '{text}+00'" if column.time_zone else f"TIMESTAMP '{text}'"

    def calendar_part(self, column: Column, part: Part) -> str:
        local, zone = self.identifier(column.name), column.time_zone
        # PostgreSQL takes a name such as CET for an abbreviation, which has no summer time.
        if zone and "/" in zone:
            local = f"{local}::timestamptz AT TIME ZONE {self.text(zone)}"
        elif zone:
            ahead = self.duration(fixed_offset(column, self.title) * 10**6)
            local = f"({local}::timestamptz AT TIME ZONE 'UTC') + {ahead}"
        return f"date_part('{'dow' if part == 'weekday' else part}', {local})"

    def is_text(self, column: Column) -> bool:
        texts = [level for level in column.levels if isinstance(level, str)]
        if 0 < len(texts) < len(column.levels):
            raise ValueError(
                f"Column {column.name!r} mixes text and numbers, as no column in {self.title} can."
            )
        # Dates are left as bare literals, which take the column's type: text, DATE or TIMESTAMP.
        return not all(map(_DATE_LEVEL.fullmatch, texts))

    def among(self, column: Column, levels: tuple[Scalar, ...]) -> str:
        name, known = self.identifier(column.name), levels_of(column)
        if holds_booleans(column):
            return f"{name}::int {self.listing(tuple(map(int, levels)))}"
        # By way of its shortest digits, a REAL 0.1 is the level 0.1, as in the model.
        fractional = any(isinstance(level, float) for level in known)
        return f"{name}{'::text::float8' if fractional else ''} {self.listing(levels)}"


class DuckDB(TypedDialect):
    title = "DuckDB"
    max_leaves = 50_000
    regex_character = r"\x{{{:x}}}"

    def finds(self, pattern: str, text: str) -> str:
        return f"regexp_matches({text}, '{pattern}')"

    def time_value(self, column: Column) -> str:
        # TIME cannot be compared with TIME_NS, which frames hold, and a cast would round.
        name = self.identifier(column.name)
        return f"epoch_ns({name})" if column.kind == "time" else name

    def time(self, column: Column, whole: int) -> str:
        return str(whole * 1000) if column.kind == "time" else super().time(column, whole)

    def as_text(self, column: Column) -> str:
        # Unlike a cast, this takes only text and enums. Cast back from the type that it was loaded
        # as, "yes" would be "true", and pass for an unseen level.
        return f'substr({self.identifier(column.name)}, 1) COLLATE "C"'


class PostgreSQL(TypedDialect):
    title = "PostgreSQL"
    max_leaves = 200_000
    regex_character = r"\u{:04x}"

    def finds(self, pattern: str, text: str) -> str:
        return f"{text} ~ E{pattern!a}"

    def resolved(self, name: str) -> str:
        return name.encode()[:63].decode(errors="ignore")

    def text(self, value: str) -> str:
        if "\0" in value:
            raise ValueError(f"PostgreSQL's text cannot hold the NUL character in {value!r}.")
        return super().text(value)

    def number_value(self, split: Split) -> str:
        # A driver hands over a REAL by its digits, as 0.1, but a comparison widens it to
        # 0.10000000149. The slower way, through its digits, is taken where the two can differ.
        threshold = split.cut.threshold
        with np.errstate(over="ignore"):
            nearest = np.float32(threshold)
        differs = (float(nearest) <= threshold) != (float(str(nearest)) <= threshold)
        by_digits = differs and split.column.kind == "number"
        return self.identifier(split.column.name) + ("::text::float8" if by_digits else "")

    def time_value(self, column: Column) -> str:
        name = self.identifier(column.name)
        if column.kind != "duration":
            return name
        # A year has 360 days in a comparison, but 365 in the timedelta that a driver hands over.
        return f"{name} + date_part('year', {name}) * INTERVAL '5 days'"

    def as_text(self, column: Column) -> str:
        # An enum needs a cast, which takes every type. So `guards` checks the type if it can, and
        # otherwise the cast is left out.
        cast = "" if _only_text(column) is None else "::text"
        return f'{self.identifier(column.name)}{cast} COLLATE "C"'

    def guards(self, column: Column, reading: Reading | None, result: str) -> Iterator[str]:
        if self.is_text(column) and (level := _only_text(column)) is not None:
            # The literal is read as the column's type, so a column of numbers fails at once.
            test = f"1 = 0 AND {self.identifier(column.name)} = {self.text(level)}"
            yield f"WHEN {test} THEN {result} /* checks the column's type */"
        yield from super().guards(column, reading, result)


def _only_text(column: Column) -> str | None:
    """A level that could not have been loaded as a boolean, a number or a time, if there is one."""
    levels = (
        level
        for level in map(str, column.levels)
        if not (_BOOLEAN_OR_NUMBER.fullmatch(level.strip()) or TIME_LEVEL.fullmatch(level))
    )
    return next(levels, None)
