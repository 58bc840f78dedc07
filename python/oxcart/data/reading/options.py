"""The choices that a file cannot always settle by itself."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from oxcart.data.reading.advice import OptionError
from oxcart.schema.spelling import markers
from oxcart.schema.types import Reading, Schema


def as_list(given: Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(map(str, given))


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """``read_table`` documents these. ``fitted`` is how a model's own file was read.

    ``wanted`` names the columns by which a workbook's sheet is chosen, if ``sheet`` is None.
    The few values of a ``fit_target`` stay the names of classes, even if they have units.
    """

    sheet: str | int | None = None
    separator: str | None = None
    encoding: str = "utf-8"
    header: bool | None = None
    skip_rows: int | None = None
    drop_lines: Collection[int] = ()
    pad_rows: bool = False
    decimal: str | None = None
    day_first: bool | None = None
    year_first: bool = False
    missing: Collection[str] = ()
    not_missing: Collection[str] = ()
    numeric: Collection[str] = ()
    text: Collection[str] = ()
    wanted: Collection[str] = ()
    fit_target: str | None = None
    fitted: Reading = field(default_factory=Reading)

    def __post_init__(self) -> None:
        separator = self.separator
        if separator is not None and (
            len(separator) != 1 or not separator.isascii() or separator in '"\r\n'
        ):
            raise OptionError(f"The separator must be one ASCII character, not {separator!r}.")
        if self.decimal not in (None, ".", ","):
            raise OptionError(f"The decimal mark must be '.' or ',', not {self.decimal!r}.")
        if self.skip_rows is not None and self.skip_rows < 0:
            raise OptionError(f"The rows to skip must be 0 or more, not {self.skip_rows}.")
        try:
            "".encode(self.encoding)
        except LookupError:
            raise OptionError(f"There is no encoding named {self.encoding!r}.") from None

    @classmethod
    def among(cls, given: Mapping[str, Any]) -> Self:
        """The options that are among a function's arguments."""
        stated = {it.name: given[it.name] for it in fields(cls) if it.name in given}
        lists = stated.keys() & {"missing", "not_missing", "numeric", "text"}
        stated |= {name: as_list(stated[name]) for name in lists}
        stated["drop_lines"] = frozenset(stated.get("drop_lines", ()))
        return cls(**stated)

    def markers(self, usual: tuple[str, ...]) -> list[str]:
        """The texts that are missing values: the ``usual`` ones, as these options amend them."""
        return sorted(markers(usual, Reading(tuple(self.missing), tuple(self.not_missing))))

    def for_model(self, schema: Schema, *wanted: str | None) -> Self:
        """These options for a model's new rows, whose file should have the ``wanted`` columns."""
        return replace(self.after(schema.reading), wanted=[*filter(None, wanted)])

    def after(self, fitted: Reading | None) -> Self:
        """These options on top of those that a model was fitted with."""
        if fitted is None:
            return self
        missing = list(fitted.missing)
        if missing and self.not_missing:
            # polars is slow to import, and a command's help does without it.
            from oxcart.data.reading.markers import plain_spellings

            def spellings(word: str) -> set[str]:
                each = (plain_spellings(word, bool(fitted.day_first), it) for it in (False, True))
                return {word}.union(*each)

            undone = set().union(*map(spellings, self.not_missing))
            missing = [word for word in missing if undone.isdisjoint(spellings(word))]
        return replace(
            self,
            missing=(*missing, *self.missing),
            not_missing=(*fitted.not_missing, *self.not_missing),
            fitted=fitted,
        )
