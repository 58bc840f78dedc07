"""Archives, workbooks, JSON, Arrow, several files, and the files that are only named."""

import bz2
import contextlib
import gzip
import io
import lzma
import multiprocessing
import os
import subprocess
import sys
import threading
import zipfile
from datetime import date, datetime, time, timedelta

import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

import oxcart
from oxcart.data.reading.blocks import prefetched
from oxcart.data.reading.compression import zstd

pytestmark = pytest.mark.filterwarnings("error")

TABLE = pl.DataFrame(
    {"town": ["Ayr", "Évry", None], "size": [1.234, None, 1e-12 / 3], "count": [3, 40, 5]}
).with_columns(day=date(2024, 1, 31))
CSV = TABLE.write_csv().encode()


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def written(write):
    write(content := io.BytesIO())
    return content.getvalue()


def workbook(**sheets):
    formats = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm", time: "h:mm", timedelta: "[h]:mm"}
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for row, cells in enumerate(rows):
                for column, cell in enumerate(cells):
                    style = book.add_format({"num_format": formats.get(type(cell), "General")})
                    sheet.write(row, column, cell, style)
    return content.getvalue()


FORMATS = {
    "gzip": gzip.compress(CSV),
    "bzip2": bz2.compress(CSV),
    "xz": lzma.compress(CSV),
    "zstd": zstd.compress(CSV),
    "zip": zipped({"data/t.csv": CSV, "README.md": "Hello", "__MACOSX/data/._t.csv": "\0"}),
    "zipped parquet": zipped({"t.parquet": written(TABLE.write_parquet)}),
    "arrow": written(TABLE.write_ipc),
    "arrow stream": written(TABLE.write_ipc_stream),
    "json": written(TABLE.write_json),
    "json lines": written(TABLE.write_ndjson),
    "json lines with a mark": b"\xef\xbb\xbf" + written(TABLE.write_ndjson),
    "gzipped json lines": gzip.compress(written(TABLE.write_ndjson)),
    "workbook": workbook(data=[TABLE.columns, *TABLE.rows()]),
}


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_gives_the_table_under_any_name(read, name):
    assert_frame_equal(read(FORMATS[name], "table [1].json"), TABLE, rel_tol=1e-14, abs_tol=0)


@pytest.mark.parametrize("name", FORMATS)
def test_a_truncated_file_is_refused(read, name):
    with pytest.raises(ValueError, match=r"incomplete|not a readable") as caught:
        read(FORMATS[name][: len(FORMATS[name]) * 3 // 4])
    assert caught.value.kind == "format"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"<stata_dta><header>", "Stata"),
        (b"r\2\1\0\3\0", "Stata"),
        (b"$FL2@(#) SPSS DATA FILE", "SPSS"),
        (b"HEADER RECORD*******LIBRARY HEADER RECORD", "SAS"),
        (b"% A comment\n\n@RELATION iris\n", "ARFF"),
        (gzip.compress(b"RDX3\nX\n"), "R's own"),
        (b"<!DOCTYPE html>\n<html>", "web page"),
        (zipped({"train.csv": CSV, "test.csv": CSV}), "'train.csv', 'test.csv'"),
        (b'{"x": {"0": 1, "1": 2}}', "orient='records'"),
        (b'{"count": 2, "rows": [{"x": 1}, {"x": 2}]}', "flat records"),
        (b'{"x": NaN}\n', "no NaN"),
        (b'// Orders\n{"x": 1, "y": 2}\n{"x": 3, "y": 4}\n', "comments"),
        (bytes(range(256)), "no table"),
    ],
)
def test_what_is_not_read_is_named_without_useless_advice(read, content, message):
    with pytest.raises(ValueError, match=message) as caught:
        read(content)
    assert not caught.value.remedies


def test_a_workbook_is_read_like_text_and_keeps_its_types(read):
    row = [datetime(2024, 1, 31, 8, 5), time(8, 5), timedelta(hours=30), True, 1.234]
    rows = [["Report"], [], list("abcdef"), [*row, "0,5"], [*row, "n/a"]]
    with pytest.warns(UserWarning, match="starts on line 3"):
        assert read(workbook(data=rows)).rows() == [(*row, 0.5), (*row, None)]
    with pytest.raises(ValueError, match="Line 6 has 'oops'"):
        read(workbook(data=[*rows, [*row[:4], "oops"]]))
    assert read(workbook(data=[["x", "y"], ["0,5", "1.400"]])).row(0) == (0.5, 1400)


def test_a_sheet_is_chosen_by_name_or_number(read):
    content = workbook(notes=[["Hello"]], one=[["x", "y"], [1, 2]], two=[["x", "y"], [3, 4]])
    with pytest.warns(UserWarning, match="Read the sheet 'one'.*'two'"):
        assert read(content).row(0) == (1, 2)
    assert read(content, sheet="two").row(0) == read(content, sheet=3).row(0) == (3, 4)
    with pytest.raises(ValueError, match=r"no sheet 'four' among 'notes', 'one', 'two'"):
        read(content, sheet="four")


@pytest.fixture
def parts(tmp_path):
    def parts(**files):
        for name, content in files.items():
            (tmp_path / f"{name}.csv").write_text(content)
        return tmp_path

    return parts


def test_a_list_a_pattern_and_a_folder_are_one_table(parts):
    folder = parts(p10="Y;X\nc;2.5\n", p2="x,y\n1,a\n", p3="x,y\n", p4="x,y\nNA,b\n")
    for name in ("README.md", "model.json", "_SUCCESS", ".p2.csv.crc"):
        (folder / name).write_text("{")
    for given in (folder, folder / "p*.csv", [folder / f"p{n}.csv" for n in (2, 2, 3, 4, 10)]):
        assert oxcart.read_table(given).rows() == [(1.0, "a"), (None, "b"), (2.5, "c")]
    with pytest.raises(FileNotFoundError):
        oxcart.read_table(folder / "q*.csv")


def test_the_rows_of_all_files_settle_a_type(parts):
    folder = parts(a="x,day\n10,01/02/2024\n", b="x,day\n07,13/02/2024\n")
    assert oxcart.read_table(folder).rows() == [("10", date(2024, 2, 1)), ("07", date(2024, 2, 13))]


def test_typed_files_of_different_types_join(tmp_path):
    moment = pl.Series([datetime(2024, 1, 31, 8)])
    pl.DataFrame({"x": [1], "t": moment.dt.cast_time_unit("ms")}).write_parquet(tmp_path / "a")
    pl.DataFrame({"t": moment, "x": [2.5]}).write_parquet(tmp_path / "b")
    assert oxcart.read_table(tmp_path).rows() == [(1.0, moment[0]), (2.5, moment[0])]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("x,y\n3,c\noops,d\n", "Line 3 has 'oops'"),
        ("x,y\n3,c\n4\n", "Line 3 has 1 field"),
        ("x,z\n3,c\n", "This file lacks 'y'"),
    ],
)
def test_an_error_names_its_file(parts, second, message):
    with pytest.raises(ValueError, match=rf"b\.csv: {message}"):
        oxcart.read_table(parts(a="x,y\n1,a\n2,b\n", b=second))


def test_advice_on_one_of_several_files_does_not_harm_the_others(parts):
    folder = parts(a="x,y\n1,a\n2,b\n", b="x,y\n3,c\noops,d\n")
    with pytest.raises(ValueError, match="oops") as caught:
        oxcart.read_table(folder)
    assert "drop_lines" not in str(caught.value)
    (folder / "b.csv").write_text("x,y\n3,c\n", encoding="utf-16")
    with pytest.raises(ValueError, match="mend one that alone differs"):
        oxcart.read_table(folder)


def read_or_advise(path):
    try:
        oxcart.read_table(path)
    except RuntimeError as error:
        assert "spawn" in str(error)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_never_hangs(read, tmp_path):
    read(CSV)
    child = multiprocessing.get_context("fork").Process(
        target=read_or_advise, args=[tmp_path / "table.csv"]
    )
    child.start()
    child.join(20)
    status = child.exitcode
    child.kill()
    assert status == 0


@pytest.mark.parametrize("packer", [gzip, bz2, lzma, zstd])
def test_every_stream_of_a_file_is_read_or_the_file_is_refused(read, packer):
    texts = [b"", b"a,b\n", *(b"%d,w\n" % at * 100 for at in range(3))]
    streams = list(map(packer.compress, texts))
    assert read(b"".join(streams)).height == 300
    if packer is not zstd:
        assert read((b"\0" * 4).join([*streams, b""])).height == 300
    damaged = bytearray(streams[3])
    for at in range(len(damaged)):
        damaged[at] ^= 4
        with contextlib.suppress(ValueError):
            assert read(b"".join([*streams[:3], damaged, streams[4]])).height == 300
        damaged[at] ^= 4


def test_zstd_may_start_with_a_skippable_frame(read):
    assert_frame_equal(read(b"\x50\x2a\x4d\x18\x02\0\0\0ab" + zstd.compress(CSV)), TABLE)


def test_a_thread_that_outlives_the_main_one_can_read(tmp_path):
    (tmp_path / "t.csv").write_bytes(CSV)
    TABLE.write_parquet(tmp_path / "u.parquet")
    code = (
        "import sys, threading, oxcart\n"
        "threading.Thread(target=lambda: threading.main_thread().join() or "
        "print(oxcart.read_table(sys.argv[1]).height)).start()"
    )
    done = subprocess.run([sys.executable, "-c", code, tmp_path], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("6\n", "")


def test_a_reader_that_its_own_source_closes_does_not_wait_for_itself():
    """The garbage collector may close an abandoned reader in the thread that works for it."""
    is_abandoned, is_closed = threading.Event(), threading.Event()

    def source():
        yield 1
        is_abandoned.wait()
        reader.close()
        is_closed.set()

    reader = prefetched(source())
    assert next(reader) == 1
    is_abandoned.set()
    assert is_closed.wait(10)
