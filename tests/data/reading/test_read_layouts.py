"""Separators, line ends, titles, encodings and broken rows."""

import csv
import gzip
import io
import pickle
import unicodedata

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import oxcart
from oxcart.data.reading import blocks, records

pytestmark = pytest.mark.filterwarnings("error")

CLEAN = "café,size,count\nJosé,1.5,3\nAnn's,-2.25,40\nBo,,5\n"
EXPECTED = pl.DataFrame(
    {"café": ["José", "Ann's", "Bo"], "size": [1.5, -2.25, None], "count": [3, 40, 5]}
)
SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark": "\ufeff" + CLEAN,
    "mark before a quote": "\ufeff" + CLEAN.replace("café", '"café"'),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "mixed line ends": CLEAN.replace("3\n", "3\r").replace("40\n", "40\r\n"),
    "no last line end": CLEAN.rstrip(),
    "blank lines": "\n" + CLEAN.replace("3\n", "3\n\n  \n") + "\n\n",
    "spaces": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "space before a quote": CLEAN.replace(",1.5", ', "1.5"'),
    "space after a quote": CLEAN.replace("José", '"José" '),
    "decomposed": unicodedata.normalize("NFD", CLEAN),
    "empty last column": CLEAN.replace("\n", ",\n"),
    "separator after the header": CLEAN.replace("count", "count,"),
    "separator after each row": CLEAN.replace("\n", ",\n").replace("count,", "count"),
    "empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("name", SAME)
def test_a_variant_gives_the_clean_table(read, name):
    assert_frame_equal(read(SAME[name]), EXPECTED)


@pytest.mark.parametrize(
    "title",
    ["Report\n", "Report,,\n,,\n", "# Made: 2020\n# By: a, b\n", "sep=,\n"],
)
def test_a_title_is_skipped_with_a_warning(read, title):
    with pytest.warns(UserWarning, match=f"starts on line {title.count(chr(10)) + 1}"):
        assert_frame_equal(read(title + CLEAN), EXPECTED)


def test_skip_rows_settles_a_title_that_looks_like_a_header(read):
    with pytest.raises(ValueError, match=r"Line 2 has 'size'"):
        read("a,b,c\n" + CLEAN)
    assert_frame_equal(read("a,b,c\n" + CLEAN, skip_rows=1), EXPECTED)


def test_empty_rows_are_counted(read):
    with pytest.warns(UserWarning, match="3 empty rows"):
        assert_frame_equal(read(CLEAN.replace("3\n", "3\n,,\n") + ",,\n , ,\n"), EXPECTED)


@pytest.mark.parametrize(
    "text",
    ["1.5,a\n2.5,b\n", "x,y,n\nx,y,y\nb,y,n\n", "0,1,2\n5,6,7\n", "2024-01-31,a\n2024-02-01,b\n"],
)
def test_a_missing_header_is_noticed(read, text):
    with pytest.raises(ValueError, match=r"(?s)Line 1 looks like a row of data.*header=False"):
        read(text)
    frame = read(text, header=False)
    assert frame.height == text.count("\n")
    assert frame.columns[:2] == ["column_1", "column_2"]
    assert read(text, header=True).columns == text.split("\n")[0].split(",")


def test_a_byte_order_mark_is_no_part_of_the_first_value(read):
    assert read("\ufeff1,a\n2,b\n", header=False).rows() == [(1, "a"), (2, "b")]
    assert read('\ufeff"a,b",1\nc,2\n', header=False).rows() == [("a,b", 1), ("c", 2)]


def test_an_unnamed_index_is_a_column(read):
    assert read(",x\n0,a\n1,b\n").to_dict(as_series=False) == {"unnamed_1": [0, 1], "x": ["a", "b"]}


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 3), ("utf-16", 1), ("utf-16-le", 1)])
def test_another_encoding_is_named_by_line(read, encoding, line):
    content = "a,b\nx,1\nné,2\n".encode(encoding)
    with pytest.raises(ValueError, match=rf"(?s)Line {line} is not utf-8.*encoding='{encoding}'"):
        read(content)
    assert read(content, encoding=encoding)["a"].to_list() == ["x", "né"]


def test_a_late_bad_byte_in_gzip_is_named_by_line(read):
    with pytest.raises(ValueError, match="Line 50002 "):
        read(gzip.compress(b"a,b\n" + b"x,1\n" * 50_000 + b"\xe9,2\n"))


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("1,2,3,4", "has 4 fields"),
        ("1,2", "has 2 fields"),
        ('1,2,"open', "has a quote that is not closed"),
    ],
)
@pytest.mark.parametrize("before", [1, 400])
def test_a_broken_row_is_named_and_can_be_dropped(read, small_blocks, row, problem, before):
    text = 'a,b,c\n1,2,"two\nlines"\n' + '1,2,"x,y"\n' * before + f'{row}\n4,5,"z"\n6,7,w\n'
    line = before + 4
    with pytest.raises(ValueError, match=rf"(?s)Line {line} {problem}.*drop_lines=\[{line}\]"):
        read(text)
    assert read(text, drop_lines=[line])["a"].to_list() == [1] * (before + 1) + [4, 6]


def test_one_remedy_drops_all_the_notes_under_a_table(read):
    text = CLEAN + "\nSource: a census\n(3 rows)\n"
    with pytest.raises(ValueError, match=r"drop_lines=\[6, 7\]"):
        read(text)
    assert_frame_equal(read(text, drop_lines=[6, 7]), EXPECTED)


def test_one_very_long_row_among_short_ones_is_named(read):
    with pytest.raises(ValueError, match="Line 20002 has 100,001 fields"):
        read("a,b\n" + "1,2\n" * 20_000 + "," * 100_000 + "3\n")


def test_short_rows_can_be_padded(read):
    assert read("a,b,c\n1,2,3\n4,5\n", pad_rows=True).row(1) == (4, 5, None)


def test_a_quote_inside_a_field_is_text(read):
    assert read('a,b\n15" wide,1\n17" wide,2\n')["a"].to_list() == ['15" wide', '17" wide']


def test_a_row_of_totals_is_refused(read):
    text = "name,n\na,1\nb,2\nTotal,3\n"
    with pytest.raises(ValueError, match="Line 4 has 'Total'"):
        read(text)
    assert read(text, drop_lines=[4]).height == 2
    assert read(text, text=["name"]).height == 3


def test_a_repeated_name_is_numbered(read):
    with pytest.warns(UserWarning, match="later columns are 'Why_3', 'Why_4'"):
        table = read("Why,Why_2,Why,Why\n1,2,3,4\n")
    assert table.to_dicts() == [{"Why": 1, "Why_2": 2, "Why_3": 3, "Why_4": 4}]


@pytest.mark.parametrize("copy", [", a , b\t", '\ufeff,"a","b"', ",a,b"])
def test_a_header_is_recognised_again_however_it_is_padded(read, copy):
    with pytest.raises(ValueError, match="Line 3 looks like a second header"):
        read(f",a ,b\n0,p,q\n{copy}\n0,r,s\n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        (gzip.compress(CLEAN.encode())[:-12], "incomplete archive"),
        (b"PAR1 and then nothing", "not a readable Parquet"),
        ("a,^b$\n1,2\n", "takes it for a pattern"),
        ("a,b\n1,2\n".encode("utf-16-le"), "Line 1 is not utf-8"),
    ],
)
def test_an_unusable_file_says_why(read, content, message):
    with pytest.raises(ValueError, match=message) as caught:
        read(content)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize("encoding", ["cp850", "utf-16", "utf-16-le", "shift-jis"])
@pytest.mark.parametrize("tried", ["utf-8", "cp1252", "ascii"])
def test_the_encoding_that_is_advised_decodes_the_file(read, encoding, tried):
    content = f"a,b\nx,1\n{'、' if encoding == 'shift-jis' else 'ü'},2\n".encode(encoding)
    with pytest.raises(ValueError, match=f"is not {tried} text") as caught:
        read(content, encoding=tried)
    [(option, value, _)] = caught.value.remedies
    assert read(content, **{option: value})["b"].to_list() == [1, 2]


def test_a_header_that_is_one_short_stands_over_row_names(read):
    with pytest.warns(UserWarning, match="as R writes"):
        frame = read('"x" "y"\n"1" 5 "a b"\n"2" 6 "c"\n', separator=" ")
    assert frame.to_dict(as_series=False) == {"unnamed_1": [1, 2], "x": [5, 6], "y": ["a b", "c"]}
    for decimal_commas in ("x\n1,5\n2,5\n", "x,y\n1,5,a\n1,25,b\n"):
        with pytest.raises(ValueError, match=r"Line 2 has \d fields"):
            read(decimal_commas)


def test_spaces_and_tabs_align_columns(read):
    text = '  x   name\ty \n 1.5\t"a  b"\t \t15"\n10    c       d\n'
    assert read(text, separator=" ").rows() == [(1.5, "a  b", '15"'), (10.0, "c", "d")]


@pytest.mark.parametrize(
    ("above", "below", "line"),
    [("Response,Response,Response\n", "", 2), ("Habit,,Paid up\n", "", 2), ("", "a,b,c\n", 82)],
)
def test_a_second_header_is_named_and_each_remedy_works(read, above, below, line):
    text = f"a,b,c\n{above}" + "yes,Ayr,no\nno,Bude,yes\n" * 40 + below
    with pytest.raises(ValueError, match=f"Line {line} looks like a second header") as caught:
        read(text)
    heights = [read(text, **{option: value}).height for option, value, _ in caught.value.remedies]
    assert heights == [80, 81]


def test_one_rare_level_in_the_first_row_is_no_header(read):
    assert read("a,b,c\nmaybe,Ayr,no\n" + "yes,Ayr,no\nno,Bude,yes\n" * 40).height == 81


@pytest.mark.parametrize(
    ("endless", "message"), [("7", "is longer than 5,000"), ("7\n", "has a quote that is not")]
)
def test_an_endless_record_is_refused_before_its_end(
    read, small_blocks, monkeypatch, endless, message
):
    monkeypatch.setattr(records, "LONGEST_RECORD", 5000)
    text = "a,b\n" + "1,2\n" * 100 + '3,"' + endless * 1_000_000
    with pytest.raises(ValueError, match=f"Line 102 {message}"):
        read(text.encode() + b"\xff")


def test_a_header_alone_gives_no_rows(read):
    assert read("a,b\n").shape == (0, 2)


def test_one_column_may_hold_other_separators(read):
    assert read("note\nplain\na;b\nNew York\n")["note"].to_list() == ["plain", "a;b", "New York"]


def test_parquet_keeps_its_types_under_any_name(tmp_path):
    path = tmp_path / "a=1" / "data [1].bin"
    path.parent.mkdir()
    frame = EXPECTED.with_columns(pl.Series("code", ["1", "2", "NA"]))
    frame.write_parquet(path)
    assert_frame_equal(oxcart.read_table(path), frame)
    assert oxcart.read_table(path, missing=["NA", 5]).row(2) == ("Bo", None, None, None)


def test_columns_are_chosen_before_they_are_interpreted(read):
    assert read("a,b,c\n1,2,3\n4,oops,6\n", columns=["C", "a"]).rows() == [(3, 1), (6, 4)]


@pytest.mark.parametrize(("header_end", "row_end"), [("", ""), (",", ""), ("", ",")])
def test_strict_quotes_are_never_rewritten(read, small_blocks, monkeypatch, header_end, row_end):
    monkeypatch.delattr(records, "_with_strict_quotes")
    rows = "".join(f'{n}.5,{n},"a, b",{"" if n % 3 else "NA"}{row_end}\r\n' for n in range(500))
    assert read(f"x,n,s,gap{header_end}\r\n{rows}")["n"].to_list() == list(range(500))


WORDS = st.text("ab ,;|\t\"'\n", max_size=6).map(lambda middle: f"x{middle}y")


@given(
    rows=st.lists(st.tuples(WORDS, st.integers(), st.floats(allow_nan=False)), min_size=1),
    separator=st.sampled_from(",;\t|"),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    size=st.integers(1, 200),
)
def test_what_csv_writes_comes_back(tmp_path_factory, rows, separator, line_end, size):
    rows = [(word, whole % 2**63, number) for word, whole, number in rows]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC).writerows(["wnf", *rows])
    path = tmp_path_factory.mktemp("csv") / "table.csv"
    path.write_bytes(text.getvalue().replace("\r\n", line_end).encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_CHARACTERS", size)
        assert oxcart.read_table(path, decimal=".").rows() == rows


@given(
    rows=st.lists(st.lists(st.text('a ",', max_size=4), min_size=2, max_size=3), min_size=1),
    size=st.integers(1, 50),
)
def test_loose_quotes_are_read_as_the_csv_module_reads_them(tmp_path_factory, rows, size):
    lines = [f"k,{','.join(row)}\n" for row in rows]
    parsed = [next(csv.reader([line], skipinitialspace=True)) for line in lines]
    closed = {line: row for line, row in zip(lines, parsed, strict=True) if "\n" not in row[-1]}
    path = tmp_path_factory.mktemp("csv") / "table.csv"
    path.write_text(",".join(names := [f"c{n}" for n in range(20)]) + "\n" + "".join(closed))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_CHARACTERS", size)
        found = oxcart.read_table(path, separator=",", skip_rows=0, header=True, pad_rows=True)
    expected = [[cell.strip() or None for cell in row] for row in closed.values()]
    assert found.rows() == [(*row, *[None] * (len(names) - len(row))) for row in expected]
