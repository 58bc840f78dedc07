"""The choices that a file cannot always settle by itself."""

from collections.abc import Collection
from dataclasses import dataclass

from oxcart.reading.advice import TableError


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """``read_table`` documents each of these."""

    separator: str | None = None
    encoding: str = "utf-8"
    header: bool | None = None
    skip_rows: int | None = None
    drop_lines: Collection[int] = ()
    pad_rows: bool = False
    decimal: str | None = None
    day_first: bool | None = None
    missing: Collection[str] = ()
    not_missing: Collection[str] = ()
    numeric: Collection[str] = ()
    text: Collection[str] = ()

    def __post_init__(self) -> None:
        separator = self.separator
        if separator is not None and (
            len(separator) != 1 or not separator.isascii() or separator in '"\r\n'
        ):
            raise TableError(f"The separator must be one ASCII character, not {separator!r}.")
        if self.decimal not in (None, ".", ","):
            raise TableError(f"The decimal mark must be '.' or ',', not {self.decimal!r}.")
        if self.skip_rows is not None and self.skip_rows < 0:
            raise TableError(f"The rows to skip must be 0 or more, not {self.skip_rows}.")
        try:
            "".encode(self.encoding)
        except LookupError:
            raise TableError(f"There is no encoding named {self.encoding!r}.") from None
