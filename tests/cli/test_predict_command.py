import gzip
import os
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import oxcart
from oxcart.data.reading import blocks, numbers


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_CHARACTERS", 4000)


def fit_in_python(X, y):
    model = oxcart.DecisionTreeClassifier().fit(X, y).model_
    model.save("model.json")
    return model


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.csv.gz", "out.parquet"])
def test_each_format_holds_the_models_predictions(run, model, penguins, name):
    run(f"predict model.json penguins.csv --proba --leaf --keep island -o {name}")
    found = oxcart.read_table(name)
    assert found["prediction"].to_list() == model.predict(penguins).tolist()
    assert found["leaf"].to_list() == model.apply(penguins).tolist()
    assert found["island"].equals(penguins["island"])
    shares = found.select(f"probability_{label}" for label in model.classes)
    assert np.array_equal(shares.to_numpy(), model.predict_proba(penguins))


def test_the_inputs_form_does_not_matter(run, model, penguins):
    expected = run("predict model.json penguins.csv").stdout
    shuffled = penguins[::, ::-1].rename(lambda name: name.upper().replace("_", " "))
    text = shuffled.write_csv(separator=";", decimal_comma=True, line_terminator="\r")
    Path("t.gz").write_bytes(gzip.compress(text.encode("utf-16")))
    assert run("predict model.json t.gz --encoding utf-16").stdout == expected
    penguins.write_parquet("t.parquet", row_group_size=50)
    assert run("predict model.json t.parquet").stdout == expected
    assert run("predict model.json -", stdin=text).stdout == expected


def test_columns_are_read_as_the_model_knows_them(run):
    fit_in_python(pl.DataFrame({"c": ["1", "01", "x", " pad", "NA", "e\u0301"]}), list("abcdef"))
    Path("t.csv").write_text("c\n01\n1\npad\nNA\né\n", encoding="utf-8")
    assert run.table("predict model.json t.csv")["prediction"].to_list() == list("badef")

    X = pl.DataFrame(
        {"day": [date(2024, 1, 2), date(2024, 2, 1)], "on": [True, False], "n": [1, 2]}
    )
    fit_in_python(X, ["early", "late"])
    Path("t.csv").write_text("day,on,n\n01/02/2024,0,002\n")
    assert "--day-first" in run.error("predict model.json t.csv")
    assert run("predict model.json t.csv --day-first").stdout == "prediction\nlate\n"


def test_a_model_without_names_takes_columns_by_position(run):
    fit_in_python(np.array([[0, 5], [1, 5]]), [7, 8])
    Path("t.csv").write_text("1,5\n0,5\n")
    assert run("predict model.json t.csv --no-header").stdout == "prediction\n8\n7\n"
    assert "by position" in run.error("predict model.json penguins.csv")


def test_several_outputs_get_a_column_each(run):
    X, y = pl.DataFrame({"x": [0, 1]}), pl.DataFrame({"a": [1.5, 2.5], "b": [3.5, 4.5]})
    oxcart.DecisionTreeRegressor().fit(X, y).model_.save("model.json")
    X.write_csv("t.csv")
    assert run.table("predict model.json t.csv").equals(
        y.select(pl.all().name.prefix("prediction_"))
    )


def test_rows_out_line_up_with_rows_in(run):
    fit_in_python(pl.DataFrame({"x": [1, 2, None], "z": [0, 0, 0]}), ["one", "two", "gap"])
    Path("t.csv").write_text("x,z\n1,0\n\n" + ",\n" * 5000 + "2,0\n" + ",\n" * 5000)
    result = run("predict model.json t.csv")
    assert result.stdout.split() == ["prediction", "one", *["gap"] * 5000, "two"]
    assert "5,000 empty rows below" in result.stderr


def test_a_row_of_totals_is_pointed_out_and_never_scored(run):
    rows = "name,x,y\na,1,1.5\nb,2,2.5\n"
    Path("clean.csv").write_text(rows)
    Path("t.csv").write_text(f"{rows}Total,3,4\n")
    run("fit clean.csv -t y --prune none -o model.json")
    assert "Use --drop-lines 4" in run.error("evaluate model.json t.csv")
    assert run.json("evaluate model.json t.csv --drop-lines 4")["rmse"] == 0
    result = run("predict model.json t.csv")
    assert len(result.stdout.split()) == 4 and "Line 4 has 'Total'" in result.stderr

    run("fit t.csv -t y --categorical name -o model.json")
    assert run.json("evaluate model.json t.csv")["rows"] == 3


def test_kept_numbers_stay_as_written_and_take_the_quick_way(run, monkeypatch):
    fit_in_python(pl.DataFrame({"x": [1.0, 2.0]}), ["a", "b"])
    monkeypatch.delattr(numbers, "parse_numbers")
    Path("t.csv").write_text("x\n1.50\n2e0\n")
    assert run("predict model.json t.csv --keep x").stdout == "x,prediction\n1.50,a\n2e0,b\n"


def test_no_rows_give_a_header(run, model, penguins):
    penguins.clear().write_csv("t.csv")
    assert run("predict model.json t.csv --keep sex").stdout == "sex,prediction\n"
    run("predict model.json t.csv --proba -o out.parquet")
    assert pl.read_parquet("out.parquet").shape == (0, 4)


def test_an_unseen_level_is_reported(run, model, penguins):
    penguins.with_columns(pl.col("island").replace("Dream", "Ross")).write_csv("t.csv")
    note = run("predict model.json t.csv").stderr
    assert "Line 32 has 'Ross' in column 'island'" in note and "124 rows" in note


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_late_failure_leaves_the_old_output(run, model, name):
    Path("t.csv").write_text(Path("penguins.csv").read_text() + "x,Dream,long,1,1,1,male,2007\n")
    Path(name).write_text("old")
    before = sorted(os.listdir())
    assert "Line 346 has 'long'" in run.error(f"predict model.json t.csv -o {name}")
    assert (Path(name).read_text(), sorted(os.listdir())) == ("old", before)


def test_rows_are_written_before_the_rest_of_the_file_is_read(run, model):
    Path("t.csv").write_bytes(Path("penguins.csv").read_bytes() + b"x,Dream,long,1,1,1,male,2007\n")
    streamed = run.attempt("predict model.json t.csv").stdout
    assert streamed.count("\n") > 200
    assert run("predict model.json penguins.csv").stdout.startswith(streamed)


def test_inputs_are_never_overwritten(run, model):
    os.link("penguins.csv", "hard.csv")
    os.link("model.json", "model.csv")
    for name in ("penguins.csv", "hard.csv", "model.csv"):
        assert "is an input" in run.error(f"predict model.json penguins.csv -o {name}")


def test_absent_columns_are_named(run, model, penguins):
    penguins.drop("island", "bill_length_mm").write_csv("t.csv")
    assert "needs 'island', 'bill_length_mm'" in run.error("predict model.json t.csv")


def test_the_commands_say_nothing_of_the_columns_that_no_split_tests(run, model, penguins):
    expected = run("predict model.json penguins.csv").stdout
    penguins.drop("body_mass_g").with_columns(sex=pl.lit("?!"), year=pl.lit("x")).write_csv("t.csv")
    result = run("predict model.json t.csv")
    assert (result.stdout, result.stderr) == (expected, "")
    assert not run("evaluate model.json t.csv").stderr + run("explain model.json t.csv").stderr

    run("fit penguins.csv -t species --prune 9.0 -o leaf.json")
    Path("other.csv").write_text("unknown\n1\n2\n")
    assert run("predict leaf.json other.csv").stdout.split() == ["prediction", "Adelie", "Adelie"]
    assert run.json("evaluate leaf.json other.csv")["rows"] == 2


def test_text_stays_text_in_a_spreadsheet(run):
    labels = ["=1+1", "@SUM(A1)", "-2+3", "+", "<=50K"]
    fit_in_python(pl.DataFrame({"x": range(-4, 1)}), labels)
    pl.DataFrame({"x": range(-4, 1), "=n": ["+cmd|x", "-1.5", "a", "b", "c"]}).write_csv("t.csv")
    found = run.table("predict model.json t.csv --keep-all")
    assert found.to_dict(as_series=False) == {
        "x": [-4, -3, -2, -1, 0],
        "'=n": ["'+cmd|x", "-1.5", "a", "b", "c"],
        "prediction": ["'=1+1", "'@SUM(A1)", "'-2+3", "+", "<=50K"],
    }
    assert run.table("predict model.json t.csv --raw-text")["prediction"].to_list() == labels
    run("predict model.json t.csv -o out.parquet")
    assert pl.read_parquet("out.parquet")["prediction"].to_list() == labels


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
def test_class_scores_are_scikit_learns(run, model, penguins):
    table = penguins.with_columns(
        pl.col("species").replace("Gentoo", "Emperor"), w=pl.int_range(pl.len()) % 4
    )
    table.write_csv("t.csv")
    found = run.json("evaluate model.json t.csv --weight w")
    true, predicted, w = table["species"].to_numpy(), model.predict(table), table["w"].to_numpy()
    for name in ("accuracy", "balanced_accuracy"):
        expected = getattr(metrics, f"{name}_score")(true, predicted, sample_weight=w)
        assert found[name] == pytest.approx(expected)
    adelie = metrics.precision_recall_fscore_support(
        true, predicted, labels=["Adelie"], sample_weight=w
    )
    assert [found["classes"][0][key] for key in ("precision", "recall", "weight")] == pytest.approx(
        [adelie[0][0], adelie[1][0], adelie[3][0]]
    )
    assert "as Gentoo" in run("evaluate model.json t.csv").stdout


def test_number_scores_are_scikit_learns(run, penguins):
    run("fit penguins.csv -t body_mass_g --max-depth 2 -o model.json")
    found = run.json("evaluate model.json penguins.csv --weight year")
    known = penguins.drop_nulls("body_mass_g")
    pair = known["body_mass_g"], oxcart.load("model.json").predict(known)
    oracles = {
        "r2": metrics.r2_score,
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
    }
    for name, oracle in oracles.items():
        assert found[name] == pytest.approx(oracle(*pair, sample_weight=known["year"]))
    assert (found["rows"], found["rows_without_target"]) == (342, 2)


@pytest.mark.parametrize("name", ["-", "out.parquet.gz", "out.json.gz", "out.feather"])
def test_an_output_is_never_written_under_a_misleading_name(run, model, name):
    assert run.attempt(f"predict model.json penguins.csv -o {name}").exit_code == 2
    assert not Path(name).exists()
