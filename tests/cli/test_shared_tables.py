"""Real files, as they were published."""

import json
import re
import shlex

import polars as pl
import pytest

import oxcart

TABLES = [
    ("admissions.csv", "Admit", 400, None, ["Serial_No"]),
    ("adult.csv.gz", "income", 48_842, 2, []),
    ("bank-full.csv.gz", "y", 45_211, 2, []),
    ("california_housing.csv.gz", "median_house_value", 20_640, None, []),
    ("covertype_sample.csv.gz", "Cover_Type", 351_885, 7, []),
    ("flights.csv.gz", "arr_delay", 336_776, None, []),
    ("higgs_sample.csv.gz", "signal", 7_500, 2, []),
    ("hitters.csv", "Salary", 322, None, []),
    ("letter.csv.gz", "letter", 20_000, 26, []),
    ("magic.csv.gz", "class", 19_020, 2, []),
    ("penguins.csv", "species", 344, 3, []),
    ("spambase.csv.gz", "spam", 4_601, 2, []),
]
MESSY = [
    "automobile_question_marks.csv",
    "breast_cancer_trailing_comma.csv",
    "disney_gross_currency.csv",
    "energy_semicolon.csv",
    "forest_fires_title_row.csv",
    "laptops_latin1.csv",
]


@pytest.mark.parametrize(("name", "target", "rows", "n_classes", "left_out"), TABLES)
def test_fit_then_predict(run, shared, name, target, rows, n_classes, left_out):
    path = shared / "data" / "tables" / name
    data = shlex.quote(str(path))
    report = run.json(f"fit {data} -t {target} --max-depth 4 --prune none -o model.json")
    assert report["rows"] + report["rows_without_target"] == rows
    assert (report["classes"] and len(report["classes"])) == n_classes
    assert list(report["columns_left_out"]) == left_out

    separator = ";" if name.startswith("bank") else ","
    frame = pl.read_csv(
        path, separator=separator, null_values="NA", try_parse_dates=True, infer_schema_length=5000
    )
    expected = oxcart.load("model.json").predict(frame).tolist()
    assert run.table(f"predict model.json {data}")["prediction"].to_list() == expected


@pytest.fixture(params=MESSY)
def messy(request, shared):
    folder = shared / "data" / "messy"
    entries = json.loads((folder / "manifest.json").read_text())
    return folder / request.param, next(e for e in entries if e["file"] == request.param)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_messy_file_gives_its_manifest(messy):
    path, truth = messy
    try:
        frame = oxcart.read_table(path)
    except ValueError as error:
        option, value, _ = error.remedies[0]
        frame = oxcart.read_table(path, **{option: value})
    assert frame.shape == (truth["rows"], truth["columns"])
    # The manifest lists only bare numbers, and these have a unit.
    measures = {"Ram", "Weight"} if path.name.startswith("laptops") else set()
    numbers = {c.name for c in frame if c.dtype.is_numeric()}
    assert numbers == {*truth["numeric_columns"], *measures}
    assert {c.name: c.null_count() for c in frame if c.has_nulls()} == truth["missing"]
    if "classes" in truth:
        assert dict(frame[truth["target"]].value_counts().rows()) == truth["classes"]


def test_a_messy_file_fits_after_at_most_one_message(run, messy):
    path, truth = messy
    data = shlex.quote(str(path))
    first = run.attempt(f"fit {data} -t {truth['target']}")
    if first.exit_code:
        message = first.stderr.partition("Error: ")[2]
        data += " " + re.search(r"Use (--\S+ ('.*?'|\S+))", message)[1]
    report = run.json(f"fit {data} -t {truth['target']} -o model.json")
    assert (report["rows"], report["task"]) == (truth["rows"], truth["task"])
    assert list(report["columns_left_out"]) == truth["id_columns"]
    assert run.table(f"predict model.json {data}").height == truth["rows"]
    scores = run.json(f"evaluate model.json {data}")
    assert {name: scores[name] for name in report["training"]} == pytest.approx(report["training"])
