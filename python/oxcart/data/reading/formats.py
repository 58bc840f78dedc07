"""One file of any format, as text to cut into cells or as a frame that has its own types."""

import bz2
import glob
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import polars as pl

from oxcart.data.reading.advice import FormatError, Notify
from oxcart.data.reading.options import ReadOptions
from oxcart.data.reading.paths import tables_among
from oxcart.data.reading.workbooks import sheet_as_csv
from oxcart.text import listed

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# Formats are known by their first bytes, since names mislead and standard input has none.
_COMPRESSIONS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": zstd.open,
}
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
_DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile)


class Source:
    """A file whose format is known. ``frame`` is None for text and for workbooks."""

    def __init__(self, path: Path, options: ReadOptions, notify: Notify) -> None:
        if not path.is_file():
            raise FormatError(f"{path} is a pipe or a device. Save the table to a file.")
        self.path = path
        self._sheet: bytes | None = None
        self.has_percent_formats = False
        self.frame: pl.LazyFrame | None = None
        with self.open() as (stream, raw):
            start = stream.read(1 << 16)
            if foreign := _match(_FOREIGN_FORMATS, start):
                raise FormatError(f"The file is {foreign}. Save the table as CSV or Parquet.")
            self.format = _match(_FORMATS, start) or "text"
            if self.format == "workbook":
                content = start + stream.read()
                self._sheet, self.has_percent_formats = sheet_as_csv(content, options, notify)
            elif self.format != "text":
                is_direct = stream is raw and not start.startswith(b"\xef\xbb\xbf")
                self.frame = self._scan(path.resolve() if is_direct else start + stream.read())

    @contextmanager
    def open(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """The unpacked bytes, and the file that they come from, whose position is the progress."""
        with ExitStack() as stack:
            raw = self.path.open("rb") if self._sheet is None else io.BytesIO(self._sheet)
            start = stack.enter_context(raw).read(8)
            raw.seek(0)
            stream: IO[bytes] = raw
            try:
                if start.startswith(b"PK\3\4"):
                    stream = _table_in_zip(raw)
                for magic, unpack in _COMPRESSIONS.items():
                    stream = unpack(raw) if re.match(magic, start) else stream
                yield stack.enter_context(stream), raw
            except _DAMAGE as error:
                if getattr(error, "errno", None):
                    raise
                raise FormatError(f"This is a damaged or incomplete archive: {error}.") from None

    @contextmanager
    def naming_damage(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            reason = str(error).partition("\n")[0]
            if self.format.startswith("JSON"):
                reason += ". JSON has no NaN, Infinity, comments or trailing commas."
            raise FormatError(f"The file is not a readable {self.format} file: {reason}") from None

    def _scan(self, data: Path | bytes) -> pl.LazyFrame:
        data = data.removeprefix(b"\xef\xbb\xbf") if isinstance(data, bytes) else data
        with self.naming_damage():
            if self.format == "Parquet":
                frame = pl.scan_parquet(data, glob=False, hive_partitioning=False)
            elif self.format == "Arrow":
                frame = pl.scan_ipc(data, glob=False, hive_partitioning=False)
            elif self.format == "Arrow stream":
                frame = pl.read_ipc_stream(data).lazy()
            elif self.format == "JSON":
                frame = pl.read_json(data, infer_schema_length=None).lazy()
            else:
                # This function always takes a name for a pattern.
                data = Path(glob.escape(str(data))) if isinstance(data, Path) else data
                frame = pl.scan_ndjson(data, infer_schema_length=None)
            # A single object around the table would be read as one row.
            nested = [dtype.is_nested() for dtype in frame.collect_schema().dtypes()]
            if self.format.startswith("JSON") and (
                all(nested) or (any(nested) and frame.head(2).collect().height == 1)
            ):
                raise FormatError(
                    "This JSON file is not a list of flat records, as pandas writes them with "
                    "to_json(orient='records')."
                )
        return frame


def _match(patterns: dict[str, bytes], start: bytes) -> str | None:
    return next((name for name, pattern in patterns.items() if re.match(pattern, start)), None)


def _table_in_zip(raw: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(raw)
    names = [member.filename for member in archive.infolist() if not member.is_dir()]
    if {"[Content_Types].xml", "mimetype"}.intersection(names):
        # A workbook is a zip too.
        raw.seek(0)
        return raw
    if len(tables := tables_among(names)) != 1:
        held = listed(tables) or "no table"
        raise FormatError(f"The archive holds {held}. Unpack it, and give the file to read.")
    try:
        return archive.open(tables[0])
    except RuntimeError as error:
        raise FormatError(f"Unpack the archive first: {error}.") from None
