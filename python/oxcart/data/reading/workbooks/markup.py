"""Surveys of the workbooks that are zipped XML: .xlsx, .xlsm and .ods."""

import posixpath
import re
from collections.abc import Iterator
from string import ascii_letters, digits
from typing import IO
from xml.etree import ElementTree
from zipfile import ZipFile

import polars as pl

from oxcart.data.reading.workbooks.survey import (
    Area,
    Survey,
    percent_styles,
    single_cells,
    size_problem,
)

_BLOCK_BYTES = 4 << 20
_TAG = pl.col("tag")
_DIMENSION = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"')
_NO_CELLS = pl.DataFrame(schema=dict.fromkeys(["top", "left", "style"], pl.Int64))


class Package:
    """The parts of an Excel workbook, which calamine finds whatever their case and slashes."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._names = {name.replace("\\", "/").lower(): name for name in archive.namelist()}
        links = self.xml("_rels/.rels").iterfind("*")
        books = (it.get("Target") for it in links if it.get("Type", "").endswith("/officeDocument"))
        self.book = next(books, None) or "xl/workbook.bin"
        self._folder, name = posixpath.split("/" + self.book.lstrip("/"))
        links = self.xml(f"_rels/{name}.rels", self._folder).iterfind("*")
        self._targets = {link.get("Id"): link.get("Target", "") for link in links}

    def has(self, name: str) -> bool:
        return _key(name, self._folder) in self._names

    def open(self, name: str, folder: str | None = None) -> IO[bytes]:
        return self._archive.open(self._names[_key(name, folder or self._folder)])

    def xml(self, name: str, folder: str | None = "/") -> ElementTree.Element:
        with self.open(name, folder) as part:
            return ElementTree.fromstring(part.read().lstrip())

    def linked(self, link: str) -> IO[bytes]:
        return self.open(self._targets[link])


def _key(name: str, folder: str) -> str:
    return posixpath.join(folder, name).lstrip("/").lower()


def survey_xlsx(package: Package, place: int) -> Survey:
    scaling = _percent_styles(package) if package.has("styles.xml") else []
    sheet = package.xml(package.book).findall("{*}sheets/{*}sheet")[place]
    link = next(value for key, value in sheet.items() if _local(key) == "id")
    is_safe, has_merges = _glance(package.linked(link))
    cells = _NO_CELLS if is_safe and not scaling else _filled_cells(package.linked(link))
    return Survey(single_cells(cells, scaling), None if has_merges else [])


def _percent_styles(package: Package) -> list[int]:
    styles = package.xml("styles.xml", None)
    custom = styles.iterfind("{*}numFmts/{*}numFmt")
    return percent_styles(
        (int(style.get("numFmtId", 0)) for style in styles.iterfind("{*}cellXfs/{*}xf")),
        {int(it.get("numFmtId", 0)): it.get("formatCode", "") for it in custom},
    )


def _glance(part: IO[bytes]) -> tuple[bool, bool]:
    """Whether a sheet keeps to a safe size that it declares, and whether it may have merges.

    Most sheets do, and this is five times as quick as reading each cell's address.
    """
    outside, area, count, has_merges = None, 0, 0, False
    for place, block in enumerate(_blocks(part)):
        if not place and (last := _DIMENSION.search(block)):
            letters, row = last[1].decode(), last[2].decode()
            inside = f'{_up_to(letters, "A", "Z")}{_up_to(row, "0", "9")}"'
            outside = re.compile(rf'<c(?! r="{inside})[\s/>]'.encode())
            width = (ord(letters[0]) - ord("A") + 3) * 26 ** (len(letters) - 1)
            area = width * (int(row[0]) + 1) * 10 ** (len(row) - 1)
        if outside and outside.search(block):
            outside = None
        count, has_merges = count + block.count(b"</c>"), has_merges or b"mergeCell" in block
    return bool(outside and count) and not size_problem(area, count), has_merges


def _up_to(last: str, low: str, high: str) -> str:
    """A pattern for the numerals that are shorter than ``last``, or start no higher."""
    rest = len(last) - 1
    return f"[{low}-{last[0]}]?[{low}-{high}]{{0,{rest}}}"


def _filled_cells(part: IO[bytes]) -> pl.DataFrame:
    # Read in base 36, A to Z are the digits 10 to 35.
    code = pl.col("r").str.strip_chars_end(digits).str.to_integer(base=36, strict=False)
    is_row, top, left = pl.col("is_row"), pl.col("top"), pl.col("left")
    pieces = (
        tags.with_columns(r=_attribute("r")).select(
            is_row=_TAG.str.contains(r"^<(\w+:)?row"),
            is_filled=~(_TAG.str.ends_with("/>") | _TAG.str.ends_with("</")),
            top=_whole(pl.col("r").str.strip_chars_start(ascii_letters)) - 1,
            left=code,
            style=_whole(_attribute("s")).fill_null(0),
        )
        for tags in _tags(part, r"<(\w+:)?(c|row)(\s[^>]*)?/?>(\s*</)?")
    )
    column = sum(((left // 36**at % 36 - 9).clip(0) * 26**at for at in range(3)), pl.lit(-1))
    # A row or a cell that has no address follows the one before it.
    cells = pl.concat(pieces).with_columns(
        top.fill_null(_counted_on(pl.when(is_row).then(top), is_row.cum_sum())),
        left=_counted_on(pl.when(is_row).then(-1).otherwise(column), pl.int_range(pl.len()) + 1),
    )
    return cells.filter("is_filled", ~is_row)


def survey_ods(archive: ZipFile) -> dict[int, Survey]:
    pattern = r"<table:(table|table-row|(covered-)?table-cell)([\s/][^>]*)?>"
    percent = _TAG.str.contains_any(['type="percentage"', "type='percentage'"])
    # LibreOffice gives a percentage its own type, but a script may give it only a style.
    if styles := _ods_percent_styles(archive):
        percent |= _TAG.str.contains_any([f'table:style-name="{name}"' for name in styles])
    tags = pl.concat(
        some.select(
            is_sheet=_TAG.str.contains(r"^<table:table\s"),
            is_row=_TAG.str.starts_with("<table:table-row"),
            is_filled=_TAG.str.contains("value=|value-type|table:formula"),
            percent=percent,
            repeats=_count("-repeated"),
            down=_count("-rows-spanned"),
            across=_count("-columns-spanned"),
        )
        for some in _tags(archive.open("content.xml"), pattern)
    )
    is_row, repeats = pl.col("is_row"), pl.col("repeats")
    height, width = pl.when(is_row).then(repeats), pl.when(is_row).then(0).otherwise(repeats)
    rows, cells = height.fill_null(0).cum_sum(), width.cum_sum()
    columns = cells - pl.when(is_row).then(cells).forward_fill()
    surveys = {}
    sheets = tags.with_columns(sheet=pl.col("is_sheet").cum_sum()).partition_by("sheet")
    for place, sheet in enumerate(sheets):
        values = sheet.with_columns(
            top=rows - height.forward_fill(),
            left=columns - width,
            bottom=rows - 1,
            right=columns - 1,
        )
        values = values.filter("is_filled").drop_nulls()
        merges = values.filter(pl.max_horizontal("down", "across") > 1).select(
            "top", "left", pl.col("down") + pl.col("top") - 1, pl.col("across") + pl.col("left") - 1
        )
        surveys[place] = Survey(values, list(map(Area._make, merges.rows())))
    return surveys


def _ods_percent_styles(archive: ZipFile) -> set[str]:
    formats = set()
    styles: dict[str | None, str | None] = {}
    for name in filter(archive.namelist().__contains__, ("styles.xml", "content.xml")):
        with archive.open(name) as part:
            for _, element in ElementTree.iterparse(part, ["start"]):
                tag, own = _local(element.tag), {_local(key): it for key, it in element.items()}
                if tag == "table":
                    break
                if tag == "percentage-style":
                    formats.add(own["name"])
                elif tag == "style":
                    inherited = styles.get(own.get("parent-style-name"))
                    styles[own.get("name")] = own.get("data-style-name", inherited)
    return {name for name, shown in styles.items() if name and shown in formats}


def _local(name: str) -> str:
    return name.rpartition("}")[2]


def _blocks(part: IO[bytes]) -> Iterator[bytes]:
    """Each ends before an opening tag, since a closing one shows that an element is empty."""
    rest = b""
    with part:
        while block := part.read(max(_BLOCK_BYTES, len(rest))):
            block = rest + block
            cut = block.rfind(b"<")
            while cut > 0 and block[cut + 1 : cut + 2] in b"/":
                cut = block.rfind(b"<", 0, cut)
            yield block[:cut]
            rest = block[cut:]
    yield rest


def _tags(part: IO[bytes], pattern: str) -> Iterator[pl.DataFrame]:
    """The tags that match, a block at a time. Python's XML parsers take longer than calamine."""
    for block in _blocks(part):
        text = pl.Series("tag", [block.decode(errors="replace")])
        yield text.str.extract_all(pattern)[0].to_frame("tag")


def _attribute(name: str) -> pl.Expr:
    return _TAG.str.extract(rf"""\s{name}\s*=\s*["']([^"']*)""")


def _count(ending: str) -> pl.Expr:
    """OpenDocument's attribute of a number of rows or columns, which few tags have.

    pandas writes a span of 0 for 1.
    """
    tags = pl.when(_TAG.str.contains(ending, literal=True)).then(_TAG)
    return _whole(tags.str.extract(rf"""{ending}\s*=\s*["'](\d+)""")).fill_null(1).clip(1)


def _whole(text: pl.Expr) -> pl.Expr:
    return text.cast(pl.UInt32, strict=False).cast(pl.Int64)


def _counted_on(stated: pl.Expr, count: pl.Expr) -> pl.Expr:
    """The ``stated`` positions, with each gap counted on from the last one. ``count`` is from 1."""
    return (stated - count).forward_fill().fill_null(-1) + count
