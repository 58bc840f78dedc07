"""Numbers, dates, times, text and missing values."""

import warnings
from datetime import UTC, date, datetime, time, timedelta

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import oxcart
from oxcart.data.reading import gathering, plain

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "+2", "-3"], [1, 2, -3]),
        (["1", "2.5e3", ".5", "-inf"], [1.0, 2500.0, 0.5, -float("inf")]),
        (["1.5", "NA", "?", "N/A", "None", "-", "NaN", ""], [1.5, *[None] * 7]),
        (["1.5", "nan"], [1.5, None]),
        (["$1,200", "$5", "-$3", "$-4", "($6)", "0"], [1200, 5, -3, -4, -6, 0]),
        ([" $1.50 ", " $-   "], [1.5, 0.0]),
        (["inf", "-Infinity"], [float("inf"), -float("inf")]),
        (["\uff11", "\uff12"], [1, 2]),
        (["1.234,50 €", "7 €"], [1234.5, 7.0]),
        (["12%", "7.5 %"], [12.0, 7.5]),
        (["1,234,567.5", "12,34,567", "1'000"], [1234567.5, 1234567.0, 1000.0]),
        (["1\xa0234,5", "2 000"], [1234.5, 2000.0]),
        (["\u22121.5", "2.5-", "(3.5)", "\uff11\uff12"], [-1.5, -2.5, -3.5, 12.0]),
        (["1,234", "5"], [1234, 5]),
        (["1.234", "5"], [1.234, 5.0]),
        (["0,125", "1,234"], [0.125, 1.234]),
        (["05.5", "007"], [5.5, 7.0]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["True", "FALSE", "NA"], [True, False, None]),
        (["007", "010", "NA"], ["007", "010", None]),
        (["1" * 25, "2" * 25], ["1" * 25, "2" * 25]),
        (["None", "Some", "-", "NA", "?", ""], ["None", "Some", "-", None, None, None]),
        (["US", "NA", "DE"], ["US", "NA", "DE"]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        (["1-2", "3-4", "10:30"], ["1-2", "3-4", "10:30"]),
        (["1.5", "#DIV/0!", "#VALUE!", "#REF!"], [1.5, None, None, None]),
        (["Ayr", "#NAME?"], ["Ayr", None]),
        (["698.6K", "1.1M", "12k", "2B", "500"], [698_600.0, 1_100_000.0, 12_000.0, 2e9, 500.0]),
        (["€110.5M", "€0", "-€565K"], [110_500_000.0, 0.0, -565_000.0]),
        (["1B", "2B", "SS"], ["1B", "2B", "SS"]),
        (["8:05", "23:59:07.5", ""], [time(8, 5), time(23, 59, 7, 500_000), None]),
        (["12:05 AM", "1:05:09 p.m."], [time(0, 5), time(13, 5, 9)]),
        (["9 AM", "12am", "3:30pm"], [time(9), time(0), time(15, 30)]),
        (["16:10", "16:10", "21:9"], ["16:10", "16:10", "21:9"]),
        (["1/2024", "Sept. 2024"], [date(2024, 1, 1), date(2024, 9, 1)]),
        (["2:00:01", "26:00:00"], [timedelta(hours=2, seconds=1), timedelta(hours=26)]),
        (["4:13", "1:02:03"], [timedelta(seconds=253), timedelta(seconds=3723)]),
        (["1:23.5", "-0:00:05"], [timedelta(seconds=83.5), timedelta(seconds=-5)]),
        (["2 days 01:00:00", "-1 day, 23:00:00"], [timedelta(hours=49), timedelta(hours=-1)]),
        (["2024-01", "Feb-2024", "March 2024"], [date(2024, month, 1) for month in (1, 2, 3)]),
        (["2010-11", "2011-12", "2012-13"], ["2010-11", "2011-12", "2012-13"]),
        (["a", "b", "c", "1"], ["a", "b", "c", "1"]),
    ],
)
def test_values(column, cells, expected):
    found = column(cells).to_list()
    assert found == expected
    assert list(map(type, found)) == list(map(type, expected))


@pytest.mark.parametrize("cell", ["1,234", "1.234"])
def test_an_ambiguous_number_needs_an_option_or_another_column(read, column, cell):
    with pytest.raises(ValueError, match=rf"(?s)Line 3 has '{cell}'.*decimal=','"):
        column(["5", cell], ";")
    for mark in ".,":
        expected = 1.234 if mark in cell else 1234
        assert column(["5", cell], ";", decimal=mark)[1] == expected
        assert read(f"x;y\n{cell};0{mark}5\n")["x"][0] == expected


def test_decimal_commas_elsewhere_outweigh_the_separator(read):
    assert read('x,y\n12.000,"0,5"\n').row(0) == (12000, 0.5)


@pytest.mark.parametrize(
    ("late", "dtype", "value"),
    [
        ("2.5", pl.Float64, 2.5),
        ("NA", pl.Int64, None),
        ('"$1,000"', pl.Int64, 1000),
        ("0777", pl.String, "0777"),
    ],
)
def test_the_last_row_can_change_a_columns_type(read, small_blocks, late, dtype, value):
    found = read("x,y\n" + "1234,0.5\n" * 2000 + f"{late},0.5\n")["x"]
    assert (found.dtype, found[-1], len(found), float(found[0])) == (dtype, value, 2001, 1234)


def test_a_late_point_among_decimal_commas_groups_thousands(read, small_blocks):
    assert read("x;y\n" + "0,5;1\n" * 500 + "1.000;1\n")["x"].sum() == 1250


def test_a_first_decimal_after_a_million_whole_numbers(read):
    assert read("x,y\n" + "1,2\n" * 1_000_000 + "0.5,2\n")["x"].sum() == 1_000_000.5


@pytest.mark.parametrize("usual", ["1", "1.5", "$2"])
@pytest.mark.parametrize("stray", ["about 5", "1,2,3"])
def test_a_stray_word_is_named_and_each_remedy_works(column, small_blocks, usual, stray):
    cells = [usual] * 300 + [stray, usual]
    with pytest.raises(ValueError, match="Line 302 has") as caught:
        column(cells)
    missing, numeric, text, line, drop = (
        {option: value} for option, value, _ in caught.value.remedies
    )
    assert column(cells, **missing).is_null().arg_true().to_list() == [300]
    with pytest.warns(UserWarning, match="1 such value as missing"):
        assert column(cells, **numeric).equals(column(cells, **missing))
    assert column(cells, **text).to_list() == cells
    assert len(column(cells, **line)) == 301
    assert drop == {"drop": ["x"]}


def test_numbers_among_one_frequent_word_are_not_categories(column):
    with pytest.raises(ValueError, match="'not measured'"):
        column(["not measured"] * 90 + [f"{n}.5" for n in range(10)])


@pytest.mark.parametrize("cells", [["$5", "€6"], ["50%", "0.5"], ["1.5", "2.5", "3,5"]])
def test_mixed_notations_are_refused(column, cells):
    with pytest.raises(ValueError, match=f"Line {len(cells) + 1} has"):
        column(cells)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1248 CC", "998 CC", "1,498 CC", "NA"], [1248, 998, 1498, None]),
        (["74 bhp", "9.5 bhp", "8 bhp", "0", "null bhp", " bhp"], [74, 9.5, 8, 0, None, None]),
        (["1 year", "2 years", "10 years"], [1, 2, 10]),
        (["1 200 sq. ft.", "850 sq. ft.", "90 sq. ft."], [1200, 850, 90]),
        (["35,5 m2", "40 m2", "-1,25m2"], [35.5, 40, -1.25]),
        (["800m", "1500m", "400m"], [800, 1500, 400]),
    ],
)
def test_numbers_that_share_a_unit_are_numbers(column, cells, expected):
    assert column(cells).to_list() == expected


@pytest.mark.parametrize(
    "cells",
    [
        ["36 months", "60 months", "36 months"],
        ["4th", "5th", "6th"],
        ["007A", "012A", "110A"],
        ["90 min", "2 Seasons", "3 Seasons"],
        ["2D", "3S", "4H"],
        ["2d", "3s", "4h"],
        ["1w", "2w", "1m", "6m"],
        ["12a", "13a", "14a"],
        ["1 Jan", "2 Jan", "3 Jan"],
    ],
)
def test_levels_that_only_resemble_measures_stay_text(column, cells):
    assert column(cells).to_list() == cells


@pytest.mark.parametrize("stray", ["500000", "$5", "50%"])
def test_a_number_in_no_unit_or_another_is_not_taken_for_the_columns(column, stray):
    with pytest.warns(UserWarning, match="among numbers with a unit"):
        assert column(["1.2 million", "3 million", "4 million", stray]).dtype == pl.String


def test_lengths_of_time_in_words(column):
    assert column(["1h", "2h", "3h", "9h", "1h 5m"])[-1] == timedelta(minutes=65)
    assert column(["P1D", "P2D", "P3D"])[-1] == timedelta(days=3)
    cells = {"2h 50m": 170, "19h": 1140, "5m": 5, "1 day, 3 hours": 1620, "1.5 hrs": 90}
    cells |= {"PT1H30M": 90, "P1DT1M": 1441, "1 hr 2 mins 30 secs": 62.5, "0:45:00": 45}
    assert column(cells).to_list() == [timedelta(minutes=it) for it in cells.values()]


@pytest.mark.parametrize(
    "years",
    [
        (1958, 1965, 1971),
        (1999, 2024),
        (1950, 2005),
        (1930, 1945, 1955),
        range(1925, 2006, 4),
        range(1925, 1970, 3),
    ],
)
@pytest.mark.parametrize("form", ["%d/%m/%y", "%d-%b-%y", "%m/%d/%y 10:30"])
def test_two_digit_years_stay_in_one_stretch(column, years, form):
    cells = [date(year, 1, 31).strftime(form) for year in years]
    with warnings.catch_warnings(action="ignore"):
        assert column(cells).dt.year().to_list() == list(years)


def test_a_doubtful_century_gets_a_note_and_four_digits_stay(column):
    with pytest.warns(UserWarning, match="Line 2 has '31/01/65'.* as in 1965"):
        assert column(["31/01/65", "31/01/2065"]).dt.year().to_list() == [1965, 2065]


def test_units_among_other_words_are_text_until_asked(column):
    with pytest.warns(UserWarning, match=r"(?s)Line 5 has 'heavy'.*numeric=\['x'\]"):
        assert column(["1.5kg", "2 kg", "3kg", "heavy"]).dtype == pl.String
    assert column(["1.5kg", "2 kg"], numeric=["x"]).to_list() == [1.5, 2.0]
    with pytest.raises(ValueError, match="Line 3 has '2g'"):
        column(["1.5kg", "2g"], numeric=["x"])


def test_a_multiple_is_not_mixed_with_a_unit(column):
    with pytest.warns(UserWarning, match="'5k'.*as missing"):
        assert column(["800m", "5k"], numeric=["x"]).to_list() == [800, None]


@pytest.mark.parametrize(
    "form",
    ["1y {}m", "Jan-{}", "{}-Jan", "$1.{} million", "08:{}Z", "2024-01-31 08:{} EST"],
)
def test_quantities_in_an_unknown_form_are_not_text_in_silence(column, form):
    with pytest.warns(UserWarning, match="Line 2 has .* read as text"):
        assert column(map(form.format, range(10, 40))).dtype == pl.String


@pytest.mark.parametrize("form", ["{} Main Street", "{}e9f0c", "Mary {}", "Room {}", "{}C"])
def test_text_that_starts_like_a_value_is_text_without_comment(column, form):
    cells = [form.format(n).replace("C", "CD"[n % 2]) for n in range(10, 40)]
    assert column(cells).to_list() == cells


def test_columns_with_the_same_cells_each_get_their_values_and_notes(read):
    assert read("a,b\n$1,$2\n$2,\n,$1\n").rows() == [(1, 2), (2, None), (None, 1)]
    with pytest.warns(UserWarning, match="read as codes") as notes:
        read("a,b\n1,02\n02,1\n")
    assert [note.message.remedies[0].value for note in notes] == [["a"], ["b"]]


def test_one_leading_zero_does_not_make_categories_silently(column):
    with pytest.warns(UserWarning, match="Line 3 has '05'"):
        assert column(["7", "05", "12"]).dtype == pl.String
    assert column(["7", "05", "12"], numeric="x").to_list() == [7, 5, 12]


def test_levels_that_differ_in_case_are_pointed_out(column):
    with pytest.warns(UserWarning, match="Line 4 has 'red'.*'Red'"):
        assert column(["Red", "Blue", "red"]).n_unique() == 3


def test_markers_can_be_added_and_removed(column):
    assert column(["1.5", "-999.0"], missing=[-999]).to_list() == [1.5, None]
    assert column(["1", "-999"], missing=["-999"]).to_list() == [1, None]
    assert column(["1.5", "inf"], missing=["inf"]).to_list() == [1.5, None]
    assert column(["APAC", "NA"], not_missing=["NA"]).to_list() == ["APAC", "NA"]


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-01-31", "2024/1/31", "31/01/2024", "1/31/2024", "31.01.2024", "31-01-2024"),
        *("1/31/24", "31 Jan 2024", "31 January 2024", "Jan 31, 2024", "31-Jan-24"),
        *("31-01-24", "1-31-24", "31JAN2024", "Jan-31-2024", "Wednesday, Jan. 31st, 2024"),
        "2024-Jan-31",
    ],
)
def test_dates(column, cell):
    assert column([cell, "NA"]).to_list() == [date(2024, 1, 31), None]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("2024-01-31T13:05:09.25", datetime(2024, 1, 31, 13, 5, 9, 250_000)),
        ("2024-01-31 3:05", datetime(2024, 1, 31, 3, 5)),
        ("1/31/2024 1:05 PM", datetime(2024, 1, 31, 13, 5)),
        ("1/31/2024 12:05:00 am", datetime(2024, 1, 31, 0, 5)),
        ("2024-01-31T13:05:00Z", datetime(2024, 1, 31, 13, 5, tzinfo=UTC)),
        ("2024-01-31T13:05:00+05:30", datetime(2024, 1, 31, 7, 35, tzinfo=UTC)),
        ("2024-01-31 13:05:00-0330", datetime(2024, 1, 31, 16, 35, tzinfo=UTC)),
        ("2024-01-31 13:05:00-03", datetime(2024, 1, 31, 16, 5, tzinfo=UTC)),
    ],
)
def test_datetimes(column, cell, expected):
    assert column([cell]).to_list() == [expected]


def test_day_or_month_needs_an_option_or_a_telling_date(read, column):
    with pytest.raises(ValueError, match=r"(?s)Line 3 has '01/02/2024'.*day_first=True"):
        column(["01/01/2024", "01/02/2024"])
    assert column(["01/02/2024"], day_first=True)[0] == date(2024, 2, 1)
    assert column(["01/02/2024"], day_first=False)[0] == date(2024, 1, 2)
    assert column(["01/02/2024", "13/02/2024"])[0] == date(2024, 2, 1)
    assert read("a,b\n01/02/2024,02/13/2024\n")["a"][0] == date(2024, 1, 2)


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-31", "2024-02-30"],
        ["2024-01-31", "soon"],
        ["13/01/2024", "01/13/2024"],
        ["2024-01-31T10:00:00Z", "2024-01-31T10:00:00"],
    ],
)
def test_a_date_that_does_not_fit_is_named(column, cells):
    with pytest.raises(ValueError, match=r"Line \d has .* in column 'x'"):
        column(cells)


@pytest.mark.parametrize(
    "cells",
    [
        *(
            [(form if n % 4 == 0 else "{}").format(30_000 + n) for n in range(200)]
            for form in ("PC {}", "c-{}", "{}a", "{}-2")
        ),
        ["0", "1", "2", "0", "0", "1", "0", "2", "0", "3+"] * 20,
    ],
)
def test_a_real_share_of_codes_among_digits_makes_text(column, small_blocks, cells):
    cells = ["1", "NA"] * 100 + cells
    with pytest.warns(UserWarning, match="read as codes"):
        assert column(cells).fill_null("NA").to_list() == cells


@pytest.mark.parametrize("stray", ["<5", "unknown", "about 5", "5kg"])
def test_a_quantity_with_frequent_words_is_still_refused(column, stray):
    with pytest.raises(ValueError, match=f"Line 2 has '{stray}'"):
        column([stray] * 20 + list(range(5, 100)))


def test_fractions_that_were_cast_never_become_text(column, small_blocks):
    cells = ["1.10"] * 200 + [f"word {n}" for n in range(400)]
    with pytest.raises(ValueError, match="Line 202 has 'word 0'"):
        column(cells)
    assert column(cells, text=["x"]).to_list() == cells


def test_text_that_spells_numbers_stays_levels_in_a_fit(column):
    X = column(["1", "2", "3"], text=["x"]).to_frame()
    model = oxcart.DecisionTreeClassifier().fit(X, [0, 1, 0]).model_
    assert model.schema.columns[0].levels == ("1", "2", "3")


def test_a_short_year_comes_last_unless_the_values_say_otherwise(column):
    days = [date(2004, 3, 1) + timedelta(n) for n in range(25)]
    assert column([f"{day:%d-%m-%y}" for day in days]).to_list() == days
    cells = [f"{day:%y-%m-%d}" for day in days]
    with pytest.raises(ValueError, match=r"(?s)first or last.*year_first=True"):
        column(cells)
    assert column(cells, year_first=True).to_list() == days
    assert column(cells, day_first=True)[0] == date(2001, 3, 4)
    assert column(["98-12-31", "99-01-02"])[1] == date(1999, 1, 2)


def test_dropping_the_column_gets_past_its_error(read):
    text = "x,y\n01/02/2024,a\n"
    with pytest.raises(ValueError, match=r"drop=\['x'\]") as caught:
        read(text)
    assert (caught.value.kind, caught.value.column) == ("ambiguous", "x")
    assert read(text, drop=["X"]).columns == ["y"]


MOMENT_FORMS = ["%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%fZ", "%m/%d/%Y %H:%M"]
MOMENTS = st.datetimes(datetime(1900, 1, 1), datetime(2100, 1, 1))
KINDS = [
    st.integers(-(10**6), 10**6).map(str),
    st.integers(0, 99).map("{:02}".format),
    st.floats().map(repr),
    st.sampled_from(["red", "Red", " blue", "US", "DE", "e\u0301", "true"]),
    *(MOMENTS.map(f"{{:{form}}}".format) for form in [*MOMENT_FORMS, "%Y-%m-%d %H:%M+05:30"]),
]
MARKERS = st.sampled_from(["", "NA", " ? ", "-", "#N/A"])


@settings(max_examples=80)
@given(st.sampled_from(KINDS).flatmap(lambda kind: st.lists(kind | kind | MARKERS, min_size=1)))
def test_the_quick_way_agrees_with_the_general_one(tmp_path_factory, cells):
    path = tmp_path_factory.mktemp("csv") / "table.csv"
    path.write_text("x,y\n" + "".join(f"{cell},k\n" for cell in cells), encoding="utf-8")
    with warnings.catch_warnings(action="ignore"), pytest.MonkeyPatch.context() as patch:
        quick = oxcart.read_table(path, day_first=False, header=True)
        patch.setattr(plain.PlainValues, "cast", lambda *_: {})
        patch.setattr(gathering, "plain_text", lambda *_: {})
        general = oxcart.read_table(path, day_first=False, header=True)
    assert_frame_equal(quick, general, check_exact=True)
