"""Where a text file's table starts, what separates its fields and what its columns are called."""

import csv
import re
from collections import Counter
from contextlib import suppress
from itertools import chain, zip_longest
from typing import NamedTuple

from oxcart.data.reading.advice import LayoutError, Notify, Remedy, TableWarning
from oxcart.data.reading.formats import Source
from oxcart.data.reading.options import ReadOptions
from oxcart.data.reading.records import read_lines, read_records
from oxcart.schema.spelling import VALUE_MARKERS, tidy
from oxcart.text import counted, listed

_HEAD_ROWS = 100
_FEWEST_HEAD_ROWS = 10
_HEAD_CHARACTERS = 1 << 16
_MOST_TITLE_LINES = 30
# Commas come last, because they also stand inside numbers and sentences.
_SEPARATORS = "\t;|,"
# A number or a date, which a column's name seldom is.
_VALUE = re.compile(r"[-+$€£]*[.,]?\d[\d.,]*([eE][-+]?\d+)?%?|\d+([-/]\d+){2}([T ]\d+:.*)?")


class Layout(NamedTuple):
    separator: str
    names: list[str]
    unnamed: set[str]
    """The names that were made up, for columns that have none in the header."""
    first_line: int
    """The line after the header."""
    header: list[str]
    """The names as the file has them, of which some may be empty or the same."""


class Row(NamedTuple):
    line: int
    fields: list[str]
    next_line: int


def find_layout(source: Source, options: ReadOptions, notify: Notify) -> Layout:
    separator, rows = _read_head(source, options)
    if not rows:
        raise LayoutError("The file is empty.")
    if options.skip_rows is None and (titles := _count_titles(rows)):
        rows = rows[titles:]
        line = rows[0].line
        finding = (
            f"Skipped {counted(line - 1, 'line')} above the table, which starts on line {line}."
        )
        notify(TableWarning(finding, Remedy("skip_rows", 0, "(or another count) if it does not")))
    top, head = rows[0], [row.fields for row in rows[1:]]
    header = [""] * len(top.fields) if options.header is False else top.fields
    if options.header is not False and _has_row_names(header, head):
        header = ["", *header]
        finding = f"Line {top.line} is one name short, so each row's first field is read as its"
        notify(TableWarning(f"{finding} name, 'unnamed_1', as R writes tables."))
    if options.header is None and _looks_like_data(header, head, options):
        raise LayoutError(
            f"Line {top.line} looks like a row of data, not like a header.",
            Remedy("header", False, "to name the columns column_1, column_2 and so on"),
            Remedy("header", True, "if it does hold the names"),
        )
    prefix = "column" if options.header is False else "unnamed"
    names = [name or f"{prefix}_{place}" for place, name in enumerate(header, 1)]
    unnamed = {name for name, written in zip(names, header, strict=True) if not written}
    distinct = _numbered(names)
    if renamed := [new for new, old in zip(distinct, names, strict=True) if new != old]:
        finding = f"Line {top.line} repeats a name, so the later columns are {listed(renamed)}."
        further_down = Remedy("skip_rows", top.next_line - 1, "if the header is further down")
        notify(TableWarning(finding, further_down))
    first_line = top.line if options.header is False else top.next_line
    return Layout(separator, distinct, unnamed, first_line, header)


def _numbered(names: list[str]) -> list[str]:
    """The names, with ``_2``, ``_3`` and so on after one that has been used."""
    taken, uses, distinct = set(names), Counter[str](), []
    for name in names:
        uses[name] += 1
        while uses[name] > 1 and f"{name}_{uses[name]}" in taken:
            uses[name] += 1
        distinct.append(name if uses[name] == 1 else f"{name}_{uses[name]}")
    return distinct


def _read_head(source: Source, options: ReadOptions) -> tuple[str, list[Row]]:
    """The separator, and the first rows that hold anything."""
    pieces = read_lines(source, options, options.skip_rows or 0, _HEAD_CHARACTERS)
    sample = []
    lines: list[str] = []
    for piece in pieces:
        sample.append(piece)
        lines += filter(str.strip, piece.text.decode().split("\n"))
        if len(lines) >= _FEWEST_HEAD_ROWS:
            break
    separator = options.separator or _sniff("\n".join(lines[:_HEAD_ROWS]))
    rows: list[Row] = []
    for cells, numbers, widths, _ in read_records(chain(sample, pieces), separator):
        for line, width, row in zip(numbers.tolist(), widths, cells.iter_rows(), strict=True):
            written = [field or "" for field in row[:width]]
            if any(fields := list(map(tidy, written))):
                rows.append(Row(line, fields, line + 1 + "".join(written).count("\n")))
            if len(rows) == _HEAD_ROWS:
                break
        if len(rows) >= _FEWEST_HEAD_ROWS:
            break
    return separator, rows


def _has_row_names(header: list[str], head: list[list[str]]) -> bool:
    """R writes no name above its row names, which never repeat."""
    return (
        {len(row) for row in head} == {len(header) + 1}
        and len(header) > 1
        and len({row[0] for row in head}) == len(head)
        and any(row[-1] for row in head)
    )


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


def _count_titles(rows: list[Row]) -> int:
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
    markers = set(options.markers(VALUE_MARKERS))
    value_names = repeats = 0
    head = [row for row in head if row != header]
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
