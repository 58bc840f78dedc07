"""A file as lines of text, and as the records that the standard library's parser finds in them."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TextIO

from oxcart.data.reading.advice import Remedy, TableError
from oxcart.data.reading.options import ReadOptions

_OTHER_FORMATS = {
    "a workbook or an archive": (b"PK\3\4", b"\xd0\xcf\x11\xe0"),
    "compressed with bzip2, xz or zstd": (b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"),
    "a database or an Arrow file": (b"SQLite format 3", b"ARROW1\0"),
    "JSON": (b'{"', b'[{"'),
}


class Record(NamedTuple):
    first_line: int
    last_line: int
    fields: list[str]


def is_parquet(path: Path) -> bool:
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise TableError(f"{path} is a pipe or a device, which cannot be read twice.")
    with path.open("rb") as file:
        start = file.read(16)
    for what, starts in _OTHER_FORMATS.items():
        if start.startswith(starts):
            raise TableError(f"The file is {what}. Save the table as CSV, gzipped CSV or Parquet.")
    return start.startswith(b"PAR1")


@contextmanager
def open_text(
    path: Path, encoding: str, errors: str = "strict"
) -> Iterator[tuple[TextIO, io.BufferedReader]]:
    """The file's text, with every line ending in ``\\n``, and the bytes that it comes from."""
    with path.open("rb") as raw:
        unpacked = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
        try:
            with io.TextIOWrapper(unpacked, encoding, errors) as text:
                yield text, raw
        except UnicodeError:
            line = _first_undecodable_line(path, encoding) if errors == "strict" else 1
            raise wrong_encoding(line, encoding) from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise TableError(f"This is a damaged or incomplete gzip file: {error}.") from None


def wrong_encoding(line: int, encoding: str) -> TableError:
    return TableError(
        f"Line {line} is not {encoding} text, so the file has another encoding.",
        Remedy("encoding", "cp1252", "for Western European text from Windows or Excel"),
        Remedy("encoding", "utf-16", "for Excel's Unicode text, or name the file's own encoding"),
    )


def _first_undecodable_line(path: Path, encoding: str) -> int:
    escaped = re.compile("[\udc80-\udcff]")
    with open_text(path, encoding, "surrogateescape") as (text, _):
        return next((number for number, line in enumerate(text, 1) if escaped.search(line)), 1)


def kept_lines(lines: Iterable[str], first: int, options: ReadOptions) -> Iterator[tuple[int, str]]:
    """The lines that the options leave in, each with its number."""
    for number, line in enumerate(lines, first):
        if number > (options.skip_rows or 0) and number not in options.drop_lines:
            yield number, line.removeprefix("\ufeff")


def records(lines: Iterable[tuple[int, str]], separator: str) -> Iterator[Record]:
    """Parse numbered lines, taking no more of them than each record needs."""
    taken: list[tuple[int, str]] = []

    def take() -> Iterator[str]:
        for numbered in lines:
            taken.append(numbered)
            yield numbered[1]

    try:
        for fields in csv.reader(take(), delimiter=separator, skipinitialspace=True):
            if len(taken) > 1:
                # A stray quote is harmless within its line, but must not swallow the next rows.
                spanned = (line for _, line in taken)
                next(csv.reader(spanned, delimiter=separator, skipinitialspace=True, strict=True))
            yield Record(taken[0][0], taken[-1][0], fields)
            taken.clear()
    except csv.Error as error:
        line = taken[0][0]
        raise TableError(
            f"Line {line} has a quote that is not closed, or an overlong field ({error}).",
            Remedy("drop_lines", [line], "to leave the line out"),
        ) from None
