"""Percentages, merged cells, stray cells and the choice of a sheet."""

import io
import re
import struct
import subprocess
import sys
import warnings
import zipfile
from pathlib import Path

import pytest
import xlsxwriter
from click.testing import CliRunner

import oxcart
from oxcart.cli import oxcart as command
from oxcart.data.reading.workbooks import markup

pytestmark = pytest.mark.filterwarnings("error", "ignore:Read the sheet")

PACKAGE = (
    '<Relationships><Relationship Id="r" Type="/relationships/{}" Target="{}"/></Relationships>'
)


def xlsx(*sheets, merges=(), cells=(), hidden=()):
    """A value may be paired with its format. ``merges`` and ``cells`` go into the last sheet."""
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        for place, rows in enumerate(sheets):
            sheet = book.add_worksheet()
            for area in merges if place == len(sheets) - 1 else ():
                sheet.merge_range(area, "")
            for row, values in enumerate(rows):
                for column, value in enumerate(values):
                    value, code = value if isinstance(value, tuple) else (value, 0)
                    sheet.write(row, column, value, book.add_format({"num_format": code}))
            sheet.hide() if place in hidden else sheet.activate()
        for cell in cells:
            sheet.write(cell, " ")
    return content.getvalue()


def zipped(parts):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    return content.getvalue()


def edited(content, pattern, new):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    name = "xl/worksheets/sheet1.xml"
    return zipped(parts | {name: re.sub(pattern, new, parts[name].decode())})


def ods(*rows):
    """Rows of ``ods_cell``, or counts of empty rows."""
    empty = '<table:table-row table:number-rows-repeated="{}"><table:table-cell/></table:table-row>'
    body = "".join(
        empty.format(row) if isinstance(row, int) else f"<table:table-row>{row}</table:table-row>"
        for row in rows
    )
    head = 'xmlns:table="t" xmlns:office="o">'
    head += '<percentage-style name="N"/><style name="percent" data-style-name="N"/>'
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest/>",
            "content.xml": f'<a {head}<table:table table:name="S">{body}</table:table></a>',
        }
    )


def ods_cell(value, kind="float", **counts):
    more = "".join(f' table:number-{k.replace("_", "-")}="{n}"' for k, n in counts.items())
    key = "office:string-value" if isinstance(value, str) else "office:value"
    stored = "" if value is None else f' office:value-type="{kind}" {key}="{value}"'
    return f"<table:table-cell{stored}{more}/>"


def xls(cells):
    """Numbers by their row and column, in the format General, 0% and 0.0% by turns of column."""

    def record(kind, layout="", *fields):
        return struct.pack(f"<HH{layout}", kind, struct.calcsize(f"<{layout}"), *fields)

    book = record(0x809, "HH12x", 0x600, 5) + record(0x41E, "HHB4s", 164, 4, 0, b"0.0%")
    book += b"".join(record(0xE0, "HH16x", 0, number) for number in (0, 9, 164))
    book += record(0x85, "IHBB1s", len(book) + 17, 0, 1, 0, b"S") + record(0x0A)
    book += record(0x809, "HH12x", 0x600, 16)
    book += b"".join(record(0x203, "HHHd", r, c, c % 3, v) for (r, c), v in cells.items())
    end, free = 2**32 - 2, 2**32 - 1
    head = struct.pack("<8s16x5H10x", bytes.fromhex("d0cf11e0a1b11ae1"), 62, 3, 0xFFFE, 9, 6)
    head += struct.pack("<117I", 1, 1, 0, 4096, end, 0, end, 0, 0, *[free] * 108)
    table = struct.pack("<128I", end - 1, end, *range(3, 10), end, *[free] * 118)
    entries = b"".join(
        struct.pack("<64sHBB3I36xIQ", name.encode("utf-16-le"), 2 * len(name) + 2, *fields)
        for name, *fields in [
            ("Root Entry", 5, 1, free, free, 1, end, 0),
            ("Workbook", 2, 1, free, free, free, 2, 4096),
        ]
    )
    return head + table + entries.ljust(512, b"\0") + (book + record(0x0A)).ljust(4096, b"\0")


def xlsb(cells):
    """The same as ``xls``."""

    def record(kind, layout="", *fields):
        body = struct.pack(f"<{layout}", *fields)
        return (
            bytes([kind] if kind < 128 else [kind & 127 | 128, kind >> 7])
            + bytes([len(body)])
            + body
        )

    styles = record(615, "I", 1) + record(44, "HI8s", 164, 4, "0.0%".encode("utf-16-le"))
    styles += record(47, "HH12x", 0, 9) + record(617, "I", 3)
    styles += b"".join(record(47, "HH12x", 0, number) for number in (0, 9, 164))
    rows = (record(0, "I13x", r) + record(5, "IId", c, c % 3, v) for (r, c), v in cells.items())
    book = record(156, "III2sI2s", 0, 1, 1, b"r\0", 1, b"S\0") + record(144) + record(132)
    return zipped(
        {
            "[Content_Types].xml": "<Types/>",
            "_rels/.rels": PACKAGE.format("officeDocument", "xl/workbook.bin"),
            "xl/_rels/workbook.bin.rels": PACKAGE.format("worksheet", "worksheets/sheet1.bin"),
            "xl/workbook.bin": book,
            "xl/styles.bin": styles,
            "xl/worksheets/sheet1.bin": b"".join(
                [record(148, "16x"), record(145), *rows, record(146), record(130)]
            ),
        }
    )


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(command, line.split(), catch_exceptions=False)


@pytest.mark.parametrize("code", [9, 10, "0.0%", '[Red]0.0" a"%;(0%);"-"'])
def test_a_percentage_is_the_number_that_it_shows(read, code):
    content = xlsx([["x", "y"], *([(value, code), value] for value in (0.07, 1.2, 0.01234, -1))])
    assert read(content).rows() == [(7, 0.07), (120, 1.2), (1.234, 0.01234), (-100, -1)]
    assert read(content, decimal=",")["x"][2] == 1.234


@pytest.mark.parametrize("code", ['0"%"', r"0\%", "0_%", "[$%-409]0"])
def test_a_percent_sign_that_is_only_text_does_not_scale(read, code):
    assert read(xlsx([["x", "y"], [(12, code), 1]])).row(0) == (12, 1)


@pytest.mark.parametrize(
    ("pattern", "new"),
    [(r' r="\w+"', ""), (r' r="(B\d|3)"', ""), (r"<(/?)(?=[a-z])", r"<\1x:"), ('"', "'")],
)
def test_percentages_are_found_however_the_xml_is_written(read, monkeypatch, pattern, new):
    monkeypatch.setattr(markup, "_BLOCK_BYTES", 7)
    content = xlsx([["x", "y"], [(None, 9), (0.07, 9)], [0.5, (0.5, 9)], [0.25, ("NA", 9)]])
    assert read(edited(content, pattern, new)).rows() == [(None, 7), (0.5, 50), (0.25, None)]


def test_the_other_formats_show_percentages_too(read):
    cells = {(0, 0): 0.07, (0, 1): 0.07, (0, 2): 0.07}
    row = ods_cell(0.07) + ods_cell(0.07, "percentage", columns_repeated=2)
    styled = ods_cell(0.07).replace("/>", ' table:style-name="percent"/>')
    for content in xls(cells), xlsb(cells), ods(2, row), ods(ods_cell(0.07) + styled * 2):
        assert read(content, header=False, skip_rows=0).row(-1) == (0.07, 7, 7)


def test_a_model_takes_percentages_only_if_it_knows_their_scale(run):
    Path("t.xlsx").write_bytes(xlsx([["x", "y"], [(0.12, 9), "low"], [(1.2, 9), "high"]]))
    for low, high in ("12%", "120%"), (0.12, 1.2), (12, 120):
        Path("t.csv").write_text(f"x,y\n{low},low\n{high},high\n")
        run("fit t.csv -t y --prune none -o m.json")
        result = run("predict m.json t.xlsx")
        if low == "12%":
            assert result.stdout.split()[1:] == ["low", "high"]
        else:
            assert result.exit_code and "fitted on plain numbers" in result.stderr
    assert run("predict m.json t.xlsx --numeric x").stdout.split()[1:] == ["low", "high"]


def test_a_merged_value_belongs_to_each_row_and_column(read):
    rows = [["Report"], ["region", "a", "b"], ["North", 1, 2], [None, 3], ["South", 4, 5]]
    content = xlsx([*rows, [None, 6, 7]], merges=["A1:C1", "A3:A4", "B4:C4", "A5:A6"])
    with pytest.warns(UserWarning, match="starts on line 2"):
        table = read(edited(content, "A5:A6", "A5:A1048576"))
    assert table.rows() == [("North", 1, 2), ("North", 3, 3), ("South", 4, 5), ("South", 6, 7)]
    rows = (
        ods_cell("North", rows_spanned=2, columns_spanned=0) + ods_cell(1),
        ods_cell(None) + ods_cell(2),
    )
    assert read(ods(ods_cell("a") + ods_cell("b"), *rows)).rows() == [("North", 1), ("North", 2)]


@pytest.mark.parametrize(
    ("head", "merges", "names"),
    [
        ([["id", "a", "b"], []], "A1:A2 B1:B2 C1:C2", "id,a,b"),
        ([["id", "Scores"], [None, "a", "b"]], "A1:A2 B1:C1", "id,a,b"),
        ([["Title"], [], ["id", "a", "b"]], "A1:C2", "id,a,b"),
        ([["id", "a"]], "B1:C1", "id,a,unnamed_3"),
        (
            [["id", 2023, None, 2024], [None, *"abab"]],
            "A1:A2 B1:C1 D1:E1",
            "id,2023 a,2023 b,2024 a,2024 b",
        ),
    ],
)
def test_a_merged_header_gives_one_row_of_names(read, head, merges, names):
    row = tuple(range(names.count(",") + 1))
    with warnings.catch_warnings(action="ignore"):
        table = read(xlsx([*head, row], merges=merges.split()))
    assert (table.columns, table.rows()) == (names.split(","), [row])


def test_merges_make_no_rows_or_columns_and_hide_no_totals(read):
    rows = [["a", None, "b"], ["u", None, 1], [], ["v", None, 2]]
    with pytest.warns(UserWarning, match="1 empty row"):
        assert read(xlsx(rows, merges=["A1:B1", "A2:B3", "C2:C3"])).rows() == [("u", 1), ("v", 2)]
    with pytest.raises(ValueError, match="row of totals"):
        read(xlsx([list("abc"), ["u", "v", 1], ["Total", None, 1]], merges=["A3:B3"]))


STRAY = xlsx([["a", "b"], [1, 2]], cells=["AZ1048576"])


@pytest.mark.parametrize(
    ("content", "cell"),
    [
        (STRAY, "AZ1048576"),
        (edited(STRAY, "<dimension[^>]*>", ""), "AZ1048576"),
        (edited(STRAY, "A1:AZ1048576", "A1:B2"), "AZ1048576"),
        (xlsx([[1, 2]] * 400, cells=["XFD3"]), "XFD3"),
        (ods(ods_cell(1), 1048574, ods_cell(None, columns_repeated=51) + ods_cell(1)), "AZ1048576"),
        (xls({(0, 0): 1, (65535, 255): 1}), "IV65536"),
        (xlsb({(0, 0): 1, (1048575, 51): 1}), "AZ1048576"),
    ],
    ids=["xlsx", "no dimension", "false dimension", "last column", "ods", "xls", "xlsb"],
)
def test_a_stray_cell_is_named_before_the_sheet_is_loaded(read, content, cell):
    with pytest.raises(ValueError, match=f"Sheet 1 reaches to {cell},") as caught:
        read(content)
    assert caught.value.kind == "format"


def test_a_far_cell_without_a_value_is_no_obstacle(read):
    for new in '<c r="AZ1048576"/>', '<c r="AZ1048576"></c>':
        assert read(edited(STRAY, '<c r="AZ.*?</c>', new)).rows() == [(1, 2)]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the cap.")
def test_a_sheet_that_the_memory_cannot_hold_is_refused(tmp_path):
    rows = [["a", "b"], [1, 2]]
    (path := tmp_path / "t.xlsx").write_bytes(xlsx(rows, rows, cells=["D1000000"]))
    script = """if True:
        import resource, sys
        from oxcart import read_table
        read_table(sys.argv[1], sheet=1)
        cap = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + 2**27
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        read_table(sys.argv[1], sheet=2)
    """
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert re.search("D1000000.*more than the memory holds", done.stderr)


def test_the_default_sheet_is_visible_and_has_the_wanted_columns(read, run):
    about = [["field", "meaning"], ["age", "in years"], ["bought", "took the offer"]]
    data = [["Title"], ["Age", "Town", "Bought"], [20, "u", "no"], [60, "u", "yes"]]
    content = xlsx([["age", "bought"], [1, "old"]], about, data, hidden=[0])
    assert read(content).columns == ["field", "meaning"]
    assert read(content, sheet=1).row(0) == (1, "old")
    with pytest.warns(UserWarning, match="Skipped"):
        assert read(content, "t.xlsx", columns=iter(["age"]))["Age"].to_list() == [20, 60]
    with pytest.warns(UserWarning):
        fitted = oxcart.fit_file("t.xlsx", "bought", test="t.xlsx", prune="none")
    assert "Age" in fitted.model.feature_names
    assert not run("fit t.xlsx -t bought --prune none --test t.xlsx -o m.json").exit_code
    assert run("predict m.json t.xlsx").stdout.split()[1:] == ["no", "yes"]
    for line in "evaluate m.json t.xlsx", "explain m.json t.xlsx":
        assert not run(line).exit_code
