"""Where a text file's table starts, what separates its fields and what its columns are called."""

import csv
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path

from oxcart.data.reading.advice import Notify, Remedy, TableError, TableWarning, counted, quoted
from oxcart.data.reading.options import ReadOptions
from oxcart.data.reading.source import Record, kept_lines, open_text, records, wrong_encoding
from oxcart.data.reading.text import tidy_name, value_markers

_HEAD_LINES = 100
_HEAD_CHARACTERS = 1 << 20
_MOST_TITLE_LINES = 30
# Commas come last, because they also stand inside numbers and sentences.
_SEPARATORS = "\t;|,"
# A number or a date, which a column's name seldom is.
_VALUE = re.compile(r"[-+$€£]*[.,]?\d[\d.,]*([eE][-+]?\d+)?%?|\d+([-/]\d+){2}([T ]\d+:.*)?")


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]
    unnamed: set[str]
    """The names that were made up, for columns that have none in the header."""
    first_line: int
    """The line after the header."""
    head: list[list[str]]
    """The first few rows' fields."""


def find_layout(path: Path, options: ReadOptions, notify: Notify) -> Layout:
    separator, rows = _read_head(path, options)
    if not rows:
        raise TableError("The file is empty.")
    if options.skip_rows is None and (titles := _count_titles(rows)):
        rows = rows[titles:]
        skipped = counted(rows[0].first_line - 1, "line")
        notify(
            TableWarning(
                f"Skipped {skipped} above the table, which starts on line {rows[0].first_line}.",
                Remedy("skip_rows", 0, "(or another count) if it starts elsewhere"),
            )
        )
    top = rows[0]
    if options.header is False:
        header, first_line = [""] * len(top.fields), top.first_line
    else:
        header, first_line, rows = top.fields, top.last_line + 1, rows[1:]
    head = [row.fields for row in rows]
    if options.header is None and _looks_like_data(header, head, options):
        raise TableError(
            f"Line {top.first_line} looks like a row of data, not like a header.",
            Remedy("header", False, "to name the columns column_1, column_2 and so on"),
            Remedy("header", True, "if it does hold the names"),
        )
    prefix = "column" if options.header is False else "unnamed"
    names = [name or f"{prefix}_{place}" for place, name in enumerate(header, 1)]
    name, uses = Counter(names).most_common(1)[0]
    if uses > 1:
        raise TableError(
            f"Line {top.first_line} gives {uses} columns the name {quoted(name)}. Rename them.",
            Remedy("skip_rows", top.last_line, "if the header is further down"),
        )
    return Layout(separator, names, set(names) - set(header), first_line, head)


def _read_head(path: Path, options: ReadOptions) -> tuple[str, list[Record]]:
    """The separator, and the first rows that hold anything."""
    with open_text(path, options.encoding) as (text, _):
        lines = kept_lines(text, 1, options)
        sample: list[tuple[int, str]] = []
        size = 0
        for number, line in lines:
            if not sample and "\0" in line:
                raise wrong_encoding(number, options.encoding)
            sample.append((number, line))
            size += len(line)
            if len(sample) >= _HEAD_LINES or (size > _HEAD_CHARACTERS and len(sample) >= 10):
                break
        separator = options.separator or _sniff("".join(line for _, line in sample))
        rows = []
        for first, last, fields in records(chain(sample, lines), separator):
            if any(fields := [tidy_name(field) for field in fields]):
                rows.append(Record(first, last, fields))
            if len(rows) > 1 and last >= sample[-1][0]:
                break
    return separator, rows


def _sniff(sample: str) -> str:
    # The sniffer counts characters line by line, and quotes and apostrophes mislead it.
    unquoted = re.sub(r'"[^"]*"', "x", sample)
    lines = [line for line in unquoted.split("\n") if line.strip()]
    marks = [kept for line in lines if (kept := re.sub(f"[^{_SEPARATORS}]+", "", line))]
    if 2 * len(marks) >= len(lines):
        sniffer = csv.Sniffer()
        sniffer.preferred = list(_SEPARATORS)
        for start in range(len(marks)):
            with suppress(csv.Error):
                return sniffer.sniff("\n".join(marks[start:]), _SEPARATORS).delimiter
    return ","


def _count_titles(rows: list[Record]) -> int:
    """How many of the first rows are too sparse to be the header, where a likely one follows."""
    widths = Counter(len(row.fields) for row in reversed(rows))
    width = widths.most_common(1)[0][0]
    used = len({place for row in rows for place, field in enumerate(row.fields[:width]) if field})
    top = rows[: _MOST_TITLE_LINES + 1]
    count = next((count for count, row in enumerate(top) if _spans(row.fields, used)), 0)
    fields = rows[count].fields
    lone_cells = all(sum(map(bool, title.fields)) == 1 for title in rows[:count])
    words_over_values = not any(map(_VALUE.fullmatch, fields)) and any(
        _VALUE.fullmatch(field) for below in rows[count + 1 :] for field in below.fields
    )
    return count if words_over_values or (lone_cells and used > 2) else 0


def _spans(fields: list[str], width: int) -> bool:
    # A data frame's index is a column without a name.
    filled = sum(map(bool, fields)) + (not fields[0] and all(fields[1:width]))
    return 2 * filled > width and len(fields) >= width


def _looks_like_data(header: list[str], head: list[list[str]], options: ReadOptions) -> bool:
    markers = set(value_markers(options))
    value_names = repeats = 0
    for name, cells in zip(header, zip_longest(*head, fillvalue=""), strict=False):
        if name in markers:
            continue
        if _VALUE.fullmatch(name):
            value_names += 1
            continue
        values = [cell for cell in cells if cell not in markers]
        if 2 * sum(bool(_VALUE.fullmatch(value)) for value in values) > len(values):
            return False
        repeats += name in values
    return value_names > 0 or 2 * repeats > len(header)
