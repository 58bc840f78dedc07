"""A model reads later files as it read the one that it was fitted on."""

from pathlib import Path

import polars as pl
import pytest

import oxcart
from oxcart.data.reading import blocks, numbers
from oxcart.schema.types import Reading

GAPS = "x,y\n1,low\n2,high\n-999,gap\n"
DAYS = "x;y\n13/01/2024;january\n02/02/2024;february\n"
COMMAS = "x\ty\n1,5\tsmall\n2.000\tlarge\n"
PERCENT = "x,y\n12%,low\n50%,high\n"


@pytest.fixture
def fit(run):
    def fit(table, options=""):
        Path("fit.csv").write_text(table, encoding="utf-8")
        run(f"fit fit.csv -t y --prune none -o model.json {options}")

    return fit


def predict(table):
    Path("new.csv").write_text(table, encoding="utf-8")
    return "predict model.json new.csv"


@pytest.mark.parametrize(
    ("fitted", "options", "new", "expected"),
    [
        (GAPS, "--missing -999", "x\n-999\n-999.0\n-5\n", "gap gap low"),
        (GAPS, "--missing -999", "x;z\n-999,000;0\n2,5;0\n", "gap high"),
        (GAPS, "--missing -999", "x\n$-999\n$1\n", "gap low"),
        ("x;y\n1,5;low\n2;high\n-9,9;gap\n", "--missing -9,9", "x;z\n-9,9;0\n-9,8;0\n", "gap low"),
        ("x,y\n1,low\n2,high\ntbd,gap\n", "--missing tbd", "x\ntbd\n", "gap"),
        ("x,y\n1kg,low\n2kg,high\nlost,gap\n", "--numeric X", "X\n2 kg\n1\n?!\n", "high low gap"),
        (DAYS, "", "x;z\n01/02/2024;0\n", "february"),
        (DAYS, "", "x\n01/02/2024\n", "february"),
        (DAYS, "", "x;z\n01/02/2024;0\n01/14/2024;0\n", "january january"),
        (DAYS, "", "x\n2024-02-01 00:00:00\n", "february"),
        (COMMAS, "", "x\tz\n1.900\t0\n", "large"),
        (COMMAS, "", "x\n1.900\n", "large"),
        (COMMAS, "", "x,z\n1.900,0\n", "small"),
        ('x,y\n"1,5",small\n2.000,large\n', "", "x,z\n1.900,0\n", "large"),
        (PERCENT, "", "x\n0.5%\n", "low"),
        (PERCENT, "", "x\n0.5\n49\n", "low high"),
        ("x,y\nTRUE,on\nFALSE,off\n", "", "x\nt\nf\nYes\n", "on off on"),
        ("x,y\n1,on\n0,off\n", "", "x\nTrue\nFalse\n", "on off"),
        ("x,y\n01234,a\n12345,b\n55555,c\n", "", "x\n1234\n12345.0\n55555\n", "a b c"),
    ],
)
def test_a_later_file_needs_no_option(run, fit, fitted, options, new, expected):
    fit(fitted, options)
    assert run(predict(new)).stdout.split()[1:] == expected.split()


@pytest.mark.parametrize(
    ("fitted", "options", "new", "cause", "remedy"),
    [
        (DAYS, "", "x,z\n01/02/2024,0\n", "reads in two ways", "--day-first"),
        ("x;y\n1,5;a\n2;b\n", "", "x\tz\n1.900\t0\n", "reads in two ways", "--decimal ,"),
        (PERCENT, "", "x\n0.5\n", "fitted on percentages", "--numeric x"),
        ("w,x,y\n$1,$2,a\n$2,$1,b\n$1,$1,c\n", "", "w,x\n$1,€5\n", "are in '$'", None),
        (PERCENT, "", "x\n$5\n", "are in '%'", None),
        ("x,y\n1kg,a\n2kg,b\n", "--numeric x", "x\n3lb\n", "are in 'kg'", None),
        (DAYS, "", "x\n2024-02-01 12:00\n", "without a time", None),
        (DAYS, "", "x\n2024-02-01T00:00Z\n", "without a time zone", None),
    ],
)
def test_a_doubtful_later_file_is_refused(run, fit, fitted, options, new, cause, remedy):
    fit(fitted, options)
    message = run.error(predict(new))
    assert message.startswith("Line 2 has") and cause in message
    if remedy:
        assert f"Use {remedy} " in message
        assert len(run(f"{predict(new)} {remedy}").stdout.split()) == 2


def test_every_command_and_format_knows_the_gaps(run, fit, monkeypatch):
    with monkeypatch.context() as only_the_quick_way:
        only_the_quick_way.delattr(numbers, "parse_numbers")
        fit(GAPS, "--missing -999")
    assert oxcart.load("model.json").schema.reading == Reading(missing=("-999",))
    pl.read_csv("fit.csv").write_parquet("fit.parquet")
    for name in ("fit.csv", "fit.parquet"):
        assert run.json(f"evaluate model.json {name}")["accuracy"] == 1
        assert "y is gap" in run(f"explain model.json {name} --row 3").stdout
    assert "y is gap" in run("explain model.json --set x=-999").stdout
    assert "y is low" in run("explain model.json --set x=-999 --not-missing -999").stdout
    assert "-999" in run("export model.json --to sqlite").stdout


def test_an_inherited_order_is_stated_and_never_changes_within_a_file(run, fit, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_CHARACTERS", 100)
    fit(DAYS)
    rows = "x;z\n" + "01/02/2024;0\n" * 30
    assert run(predict(rows)).stderr.count("Use --month-first") == 1
    later = predict(rows + "01/14/2024;0\n")
    message = run.error(later)
    assert "Line 32 has '01/14/2024'" in message and "Use --month-first" in message
    assert set(run(f"{later} --month-first").stdout.split()[1:]) == {"january"}


def test_percentages_that_the_model_never_saw_are_pointed_out(run, fit):
    fit("x,y\n0.1,low\n0.5,high\n")
    assert oxcart.load("model.json").schema.reading is None
    assert "12% is read as 12" in run(predict("x\n10%\n")).stderr


@pytest.mark.parametrize("form", ["2024-01-0{}", "2024-01-01 0{}:00", "0{}:00", "3{}:00:00", "w{}"])
def test_a_later_file_may_have_no_rows_or_an_empty_column(run, fit, form):
    fit(f"x,y\n{form.format(1)},a\n{form.format(2)},b\n")
    assert run(predict("x,z\n")).stdout == "prediction\n"
    assert "No row has a value in 'x'" in run(predict("x,z\n,0\nNA,0\n")).stderr
    assert not run(predict(f"x,z\n,0\n{form.format(1)},0\n")).stderr


def test_classes_that_are_fractions_match_by_value(run, fit):
    fit("x,y\n1,0.5\n2,1.0\n3,1.5\n", "--task classification")
    Path("new.csv").write_text("x;y\n1;0,50\n2;1\n3;1,5\n")
    assert run.json("evaluate model.json new.csv")["accuracy"] == 1


def test_parquet_columns_of_other_types_are_read_as_the_model_knows_them(run, fit):
    fit("x,code,y\n1,01,a\n1,02,b\n2,01,c\n2,02,d\n")
    x = pl.Series(["1", "2"], dtype=pl.Categorical)
    pl.DataFrame({"x": x, "code": [2.0, 1.0]}).write_parquet("new.parquet")
    assert run("predict model.json new.parquet").stdout.split()[1:] == ["b", "c"]


def test_a_layout_that_needs_its_option_again_says_so(run):
    Path("t.csv").write_text("1,a\n2,b\n")
    run("fit t.csv --no-header -t column_2 --prune none -o model.json")
    assert "Use --no-header" in run.error(predict("1,a\n"))
    Path("t.csv").write_text("x:y\n1:a\n2:b\n")
    run("fit t.csv --separator : -t y --prune none -o model.json")
    assert "Use --separator :" in run.error("predict model.json t.csv")
    assert "--separator" not in run.error(predict("z\n1\n"))


def test_a_marked_duration_is_no_target_at_fit_or_later(run, fit):
    fit("x,y\n1,1:00:00\n2,30:00:00\n1,99:00:00\n", "--missing '4 days 03:00:00'")
    assert run.json("evaluate model.json fit.csv")["rmse"] == 0
