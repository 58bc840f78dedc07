"""Unpacking a compressed file as it is read."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable
from typing import IO, Any

from oxcart.data.reading.advice import FormatError
from oxcart.data.reading.paths import tables_among
from oxcart.text import listed

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile)
_READ_BYTES = 1 << 16


class _Streams(io.RawIOBase):
    """Each compressed stream of a file in turn.

    ``bz2.open`` and ``lzma.open`` end without an error at a later stream that they cannot start.
    """

    def __init__(self, raw: IO[bytes], decompressor: Callable[[], Any]) -> None:
        self._raw, self._new, self._stream = raw, decompressor, decompressor()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        unpacked = b""
        while len(buffer) and not unpacked:
            packed = b""
            if self._stream.eof:
                # Zeros may pad a stream.
                packed = self._stream.unused_data
                while not (packed := packed.lstrip(b"\0")):
                    if not (packed := self._raw.read(_READ_BYTES)):
                        return 0
                self._stream = self._new()
            elif self._stream.needs_input and not (packed := self._raw.read(_READ_BYTES)):
                raise EOFError("it ends in the middle of a stream")
            unpacked = self._stream.decompress(packed, len(buffer))
        buffer[: len(unpacked)] = unpacked
        return len(unpacked)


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


# Formats are known by their first bytes, since names mislead and standard input has none.
_UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"PK\x03\x04": _table_in_zip,
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d(1AY|\x17rE)": lambda raw: io.BufferedReader(_Streams(raw, bz2.BZ2Decompressor)),
    rb"\xfd7zXZ": lambda raw: io.BufferedReader(_Streams(raw, lzma.LZMADecompressor)),
    # The second form starts a skippable frame, which pzstd writes first.
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": zstd.open,
}


def unpacked(raw: IO[bytes]) -> IO[bytes]:
    """The bytes of the table, which are ``raw`` itself unless that is compressed."""
    start = raw.read(8)
    raw.seek(0)
    return next(
        (unpack(raw) for magic, unpack in _UNPACKERS.items() if re.match(magic, start)), raw
    )
