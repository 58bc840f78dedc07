"""A text file's records, a few megabytes at a time.

polars is the tokeniser. It needs the quotes of RFC 4180, and tells neither a record's line nor how
many fields it had. So loose quotes are rewritten for it, and both numbers are counted here.
"""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple, TextIO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oxcart.data.reading.advice import FormatError, LayoutError, Remedy
from oxcart.data.reading.formats import Source
from oxcart.data.reading.options import ReadOptions

LONGEST_RECORD = 1 << 24
# Text is decoded three times as fast in steps that stay in the processor's cache.
_CACHED_CHARACTERS = 1 << 16
_MOST_SPARE_CELLS = 1 << 20
_QUOTE, _NEWLINE = b'"\n'
_ENCODINGS = {
    "utf-8": "for most text",
    "utf-16": "for Excel's Unicode text",
    "cp1252": "for Western European text from Windows or Excel",
    "latin-1": "for other Western European text",
    "utf-16-le": "for Unicode text from Windows that has no byte-order mark",
}


class Lines(NamedTuple):
    """Whole lines in UTF-8, the first one's number, and the bytes read from the file so far."""

    text: bytes
    first: int
    position: int


class Records(NamedTuple):
    """Records as text, with each one's line and number of fields. Short ones end in nulls."""

    cells: pl.DataFrame
    lines: NDArray[np.intp]
    widths: NDArray[np.intp]
    position: int


def read_lines(source: Source, options: ReadOptions, skip: int, size: int) -> Iterator[Lines]:
    """The lines after the first ``skip``, about ``size`` characters at a time.

    Each ends in a line feed. Those in ``drop_lines`` are blank, so the rest keep their numbers.
    """
    step, first = min(size, _CACHED_CHARACTERS), 1
    try:
        with source.open() as (stream, raw), io.TextIOWrapper(stream, options.encoding) as file:
            while first <= skip and _rest_of_line(file, first):
                first += 1
            while text := b"".join([file.read(step).encode() for _ in range(size // step)]):
                count = int(np.count_nonzero(np.frombuffer(text, np.uint8) == _NEWLINE))
                if not text.endswith(b"\n"):
                    text += _rest_of_line(file, first + count).removesuffix("\n").encode() + b"\n"
                    count += 1
                if first == 1 and b"\0" in text[: text.index(b"\n")]:
                    raise UnicodeError
                if dropped := [n for n in options.drop_lines if first <= n < first + count]:
                    lines = text.split(b"\n")
                    for number in dropped:
                        lines[number - first] = b""
                    text = b"\n".join(lines)
                yield Lines(text.removeprefix("\ufeff".encode()), first, raw.tell())
                first += count
    except UnicodeError:
        raise _wrong_encoding(source, options.encoding) from None


def _rest_of_line(file: TextIO, number: int) -> str:
    if len(rest := file.readline(LONGEST_RECORD)) == LONGEST_RECORD:
        raise LayoutError(f"Line {number} is longer than {LONGEST_RECORD:,} characters.")
    return rest


def _wrong_encoding(source: Source, encoding: str) -> FormatError:
    """The error, which offers only an encoding that does decode the whole file."""
    works = (name for name in _ENCODINGS if _first_undecodable_line(source, name) is None)
    finding = f"Line {_first_undecodable_line(source, encoding) or 1} is not {encoding} text"
    if (other := next(works, None)) is None:
        return FormatError(f"{finding}. The file is no table, or has a rare encoding.")
    remedy = Remedy("encoding", other, f"{_ENCODINGS[other]}, or name the file's own encoding")
    return FormatError(f"{finding}, so the file has another encoding.", remedy)


def _first_undecodable_line(source: Source, encoding: str) -> int | None:
    line = 1
    with source.open() as (stream, _), suppress(UnicodeError):
        file = io.TextIOWrapper(stream, encoding, "surrogateescape")
        while text := file.read(_CACHED_CHARACTERS):
            if line == 1 and "\0" in text.partition("\n")[0]:
                return 1
            if found := re.search("[\udc80-\udcff]", text):
                return line + text.count("\n", 0, found.start())
            line += text.count("\n")
        return None if line > 1 else 1
    return line


def read_records(
    pieces: Iterator[Lines], separator: str, names: Sequence[str] = ()
) -> Iterator[Records]:
    """The lines as records. One whose quotes are still open waits for the next piece."""
    waiting, line = b"", 0
    for text, first, position in pieces:
        text, line = (waiting + text, line) if waiting else (text, first)
        if b'"' in text and not _has_strict_quotes(text, separator):
            text = _with_strict_quotes(text, separator, line)
        if separator == " ":
            text = _with_single_spaces(text)
        codes = np.frombuffer(text, np.uint8)
        ends, is_separator = np.flatnonzero(codes == _NEWLINE), codes == ord(separator)
        passed = np.arange(1, len(ends) + 1)
        if b'"' in text:
            is_outside = ~np.bitwise_xor.accumulate(codes == _QUOTE)
            ends, passed = ends[is_outside[ends]], passed[is_outside[ends]]
            is_separator &= is_outside
        starts, lines = np.r_[0, ends + 1], line + np.r_[0, passed]
        text, waiting, line = text[: starts[-1]], text[starts[-1] :], int(lines[-1])
        if text:
            # Sums in the narrowest type that can hold them are several times as quick.
            marks, dtype = is_separator[: len(text)], np.min_scalar_type(np.diff(starts).max())
            widths = np.add.reduceat(marks.view(np.uint8), starts[:-1], dtype=dtype) + np.intp(1)
            # One long record among many short ones would make a huge frame of nulls.
            width = min(widths.max(), max(len(text), _MOST_SPARE_CELLS) // len(widths))
            spare = [f" {place}" for place in range(len(names), width)]
            yield Records(_cells(text, separator, [*names, *spare]), lines[:-1], widths, position)
        if len(waiting) > LONGEST_RECORD:
            break
    if waiting:
        raise _unclosed_quote(line)


def _cells(text: bytes, separator: str, names: list[str]) -> pl.DataFrame:
    # Under a header, polars takes no first row for the width, or for a sign of compression.
    header = separator.join(['""'] * len(names)).encode()
    return pl.read_csv(
        b"\n".join([header, text]),
        has_header=False,
        separator=separator,
        schema=dict.fromkeys(names, pl.String),
        truncate_ragged_lines=True,
    )[1:]


def _has_strict_quotes(text: bytes, separator: str) -> bool:
    """Whether quotes in turn open and close whole fields. A doubled one closes and reopens."""
    codes = np.frombuffer(text, np.uint8)
    quotes = np.flatnonzero(codes == _QUOTE)
    is_edge = np.isin(np.arange(256), [_QUOTE, _NEWLINE, ord(separator)])
    # The text ends in a line feed, which is also what the index -1 finds before its start.
    return bool(is_edge[codes[quotes[::2] - 1]].all() and is_edge[codes[quotes[1::2] + 1]].all())


def _with_strict_quotes(text: bytes, separator: str, line: int) -> bytes:
    """Quotes the whole of fields such as ``15" wide`` and ``"Bo" Smith``."""
    other = b"[^\n%b]" % (b" \t" if separator == " " else re.escape(separator.encode()))
    spaces = b"" if separator == " " else b" *+"
    pattern = rb'(?<!%b)(?:%b"((?:[^"]++|"")*+)("?)|(?=%b*"))(%b*)' % (other, spaces, other, other)

    def rewritten(field: re.Match[bytes]) -> bytes:
        inside, closing, outside = field.groups(b"")
        if outside.strip() and b"\n" in inside:
            # A stray quote is harmless within its line, but must not swallow the next rows.
            raise _unclosed_quote(line + text.count(b"\n", 0, field.start()))
        return b'"' + inside + outside.replace(b'"', b'""') + (b'"' if outside else closing)

    return re.sub(pattern, rewritten, text)


def _with_single_spaces(text: bytes) -> bytes:
    """Without the runs of spaces and tabs that align columns, outside of quotes."""
    parts = text.split(b'"')
    outside = b"\n" + b'"'.join(parts[::2]).replace(b"\t", b" ")
    parts[::2] = re.sub(b"  +", b" ", outside).replace(b"\n ", b"\n")[1:].split(b'"')
    return b'"'.join(parts)


def _unclosed_quote(line: int) -> LayoutError:
    leave_out = Remedy("drop_lines", [line], "to leave the line out")
    return LayoutError(f"Line {line} has a quote that is not closed.", leave_out)
