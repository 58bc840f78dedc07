"""One file of any format, as text to cut into cells or as a frame that has its own types."""

import glob
import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO
from weakref import WeakSet

import polars as pl

from oxcart.data.reading.advice import FormatError, Notify, TableError
from oxcart.data.reading.compression import DAMAGE, unpacked
from oxcart.data.reading.options import ReadOptions

_BEFORE_JSON = rb"(\xef\xbb\xbf)?(\s|(//|#).*)*+"
_FORMATS = {
    "Parquet": rb"PAR1",
    "Arrow": rb"ARROW1\0",
    "Arrow stream": rb"\xff{4}",
    "JSON": _BEFORE_JSON + rb"(\[\s*(\{|\[|\]\s*$)|\{[ \r]*\n)",
    "JSON lines": _BEFORE_JSON + rb'\{\s*"',
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
}
_FOREIGN_FORMATS = {
    "a Stata file": rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\0",
    "an SPSS file": rb"\$FL[23]",
    "a SAS file": rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB",
    "an ARFF file, as Weka writes": rb"(?i)(\s|%[^\n]*\n)*+@relation\s",
    "R's own data file": rb"RD[XA][23]\n|X\n\0\0\0[\x02\x03]",
    "an SQLite database": rb"SQLite format 3",
    "a pickle or a NumPy or HDF5 file": rb"\x80[\x02-\x05]|\x93NUMPY|\x89HDF",
    "a tar, 7z or RAR archive": rb"(?s).{257}ustar[\0 ]|7z\xbc\xaf|Rar!\x1a",
    "a web page, XML or PDF": rb"(?i)\s*<(!doctype|html|\?xml)|%PDF-",
}
# pyarrow's errors are of Python's own kinds.
_UNREADABLE = (
    *(pl.exceptions.PolarsError, pl.exceptions.PanicException),
    *(ValueError, OSError, NotImplementedError, LookupError),
)
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
# Compressed, nothing at all takes fewer bytes than this.
_EMPTY_BYTES = 200
_open_files: WeakSet[IO[bytes]] = WeakSet()


class Source:
    """A file whose format is known. ``columns`` is None for text and for workbooks."""

    scan: Callable[[Sequence[str]], pl.LazyFrame]
    """Some of the ``columns``."""

    def __init__(self, path: Path, options: ReadOptions, notify: Notify) -> None:
        if not path.is_file():
            raise FormatError(f"{path} is a pipe or a device. Save the table to a file.")
        self.path = path
        self._sheet: bytes | None = None
        self.has_percent_formats = False
        self.columns: list[str] | None = None
        with self.open() as (stream, raw):
            start = stream.read(1 << 16)
            if foreign := _match(_FOREIGN_FORMATS, start):
                raise FormatError(f"The file is {foreign}. Save the table as CSV or Parquet.")
            self.format = _match(_FORMATS, start) or "text"
            self.is_typed = self.format.startswith(("Parquet", "Arrow"))
            if self.format == "workbook":
                # Only a workbook needs these imports.
                from oxcart.data.reading.workbooks.sheets import sheet_as_csv

                content = start + stream.read()
                self._sheet, self.has_percent_formats = sheet_as_csv(content, options, notify)
            elif self.format != "text":
                is_direct = stream is raw and not start.startswith(_BYTE_ORDER_MARK)
                rest = b"" if is_direct else start.removeprefix(_BYTE_ORDER_MARK) + stream.read()
                with self.naming_damage():
                    self._open_table(path.resolve() if is_direct else rest)

    @contextmanager
    def open(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """The unpacked bytes, and the file that they come from, whose position is the progress."""
        with ExitStack() as stack:
            raw = self.path.open("rb") if self._sheet is None else io.BytesIO(self._sheet)
            _open_files.add(stack.enter_context(raw))
            try:
                yield stack.enter_context(unpacked(raw)), raw
            except DAMAGE as error:
                if getattr(error, "errno", None):
                    raise
                raise FormatError(f"This is a damaged or incomplete archive: {error}.") from None

    @contextmanager
    def naming_damage(self) -> Iterator[None]:
        try:
            yield
        except _UNREADABLE as error:
            if isinstance(error, TableError) or getattr(error, "errno", None):
                raise
            reason = str(error).partition("\n")[0]
            if self.format.startswith("JSON"):
                reason += ". JSON has no NaN, Infinity, comments or trailing commas."
            raise FormatError(f"The file is not a readable {self.format} file: {reason}") from None

    def _open_table(self, data: Path | bytes) -> None:
        if self.is_typed:
            # Reading text does without this import.
            from oxcart.data.reading.arrow import ArrowFile

            file = ArrowFile(data, self.format)
            self.columns, self.scan = file.names, file.scan
            return
        if self.format == "JSON":
            frame = pl.read_json(data, infer_schema_length=None).lazy()
        else:
            # This function always takes a name for a pattern.
            data = Path(glob.escape(str(data))) if isinstance(data, Path) else data
            frame = pl.scan_ndjson(data, infer_schema_length=None)
        # A single object around the table would be read as one row.
        nested = [dtype.is_nested() for dtype in frame.collect_schema().dtypes()]
        if all(nested) or (any(nested) and frame.head(2).collect().height == 1):
            raise FormatError(
                "This JSON file is not a list of flat records, as pandas writes them with "
                "to_json(orient='records')."
            )
        self.columns, self.scan = frame.collect_schema().names(), frame.select


def is_empty(path: Path) -> bool:
    """Whether a file holds nothing, not even a header."""
    if path.is_file() and path.stat().st_size < _EMPTY_BYTES:
        with suppress(FormatError, *DAMAGE), path.open("rb") as raw:
            start = unpacked(raw).read(_EMPTY_BYTES)
            return len(start) < _EMPTY_BYTES and not start.removeprefix(_BYTE_ORDER_MARK).strip()
    return False


def close_readers(path: Path) -> None:
    """An abandoned reader keeps its file open, and Windows cannot remove a file that is open."""
    for file in list(_open_files):
        if getattr(file, "name", None) == str(path):
            file.close()


def _match(patterns: dict[str, bytes], start: bytes) -> str | None:
    return next((name for name, pattern in patterns.items() if re.match(pattern, start)), None)
