"""What a fit learns of its files holds for the files that its model reads later."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

import oxcart
from oxcart.cli import paths
from oxcart.data.reading import blocks


def write(name, cells, labels=None):
    pl.DataFrame({"x": cells, "y": labels or "?"}).write_csv(name)


@pytest.mark.parametrize(
    ("fitted", "later"),
    [
        (["998 CC", "1248 CC", "1968 CC", "2494 CC"], ["1000CC", "2000", "1100 CC"]),
        (["1 year", "2 years", "7 years", "9 years"], ["1 years", "8 years", "2 year"]),
        (["5m", "1h 10m", "2h 50m", "19h"], ["45 min", "3h", "1:00:00"]),
        (["31/01/25", "31/01/37", "31/01/44", "31/01/53"], ["31/01/26", "31/01/60", "1930-01-31"]),
    ],
)
def test_a_later_file_is_read_on_the_scale_of_the_fit(run, fitted, later):
    write("t.csv", fitted, ["low", "low", "high", "high"])
    write("new.csv", later)
    run("fit t.csv -t y --prune none -o m.json")
    expected, model = ["low", "high", "low"], oxcart.load("m.json")
    assert run.table("predict m.json new.csv")["prediction"].to_list() == expected
    assert [model.predict_one([cell]) for cell in later] == expected


def test_old_dates_of_four_digits_give_later_files_their_century(run):
    write("t.csv", ["1965-01-31", "1998-01-31"], ["early", "late"])
    write("new.csv", ["31/01/66", "31/01/97"])
    run("fit t.csv -t y --prune none -o m.json")
    assert run.table("predict m.json new.csv")["prediction"].to_list() == ["early", "late"]


@pytest.mark.parametrize("classes", [["3G", "4G", "5G"], ["1 hour", "2 hours", "30 min"]])
def test_classes_with_units_keep_their_names(run, classes):
    write("t.csv", [1, 2, 3] * 5, classes * 5)
    assert run.json("fit t.csv -t Y")["classes"] == classes


def test_another_unit_than_the_fits_is_refused(run):
    write("t.csv", ["1kg", "2kg", "3kg"], list("aab"))
    write("new.csv", ["2 lb"])
    run("fit t.csv -t y --prune none -o m.json")
    assert "earlier values are in 'kg'" in run.error("predict m.json new.csv")


def test_a_model_that_kept_no_window_reads_two_digits_as_it_was_released(run):
    write("t.csv", ["2000-01-31", "2060-01-31"], ["early", "late"])
    write("new.csv", ["31/01/65", "31/01/71"])
    run("fit t.csv -t y --prune none -o m.json")
    assert run.table("predict m.json new.csv")["prediction"].to_list() == ["late", "early"]
    assert "read as in 2065" in run("predict m.json new.csv").stderr


def test_a_column_of_amounts_keeps_its_multiples_under_numeric(run):
    write("t.csv", ["$5", "$1.2M", "unknown"], list("aba"))
    run("fit t.csv -t y --prune none --numeric x -o m.json")
    assert run.table("predict m.json t.csv")["prediction"].to_list() == list("aba")


def test_each_file_of_a_prediction_keeps_its_own_habits(run):
    write("t.csv", [1.5, 1000.5], ["small", "large"])
    Path("a.csv").write_text("x;y\n2.000,5;?\n")
    write("b.csv", ["1.234"])
    run("fit t.csv -t y --prune none -o m.json")
    assert run.table("predict m.json a.csv b.csv")["prediction"].to_list() == ["large", "small"]


def test_a_partitioned_folder_is_fitted_and_scored_on_its_folders(run):
    frame = pd.DataFrame({"store": pd.Categorical([10, 30, 20] * 40), "country": ["DE", "FR"] * 60})
    frame["y"] = pd.Categorical(((frame.country == "DE") & (frame.store != 20)).astype(int))
    frame.to_parquet("sales", partition_cols=["country"])
    report = run.json("fit sales -t y --test sales -o m.json")
    assert report["columns"] == {"store": "category", "country": "category"}
    assert (report["classes"], report["test"]["accuracy"]) == ([0, 1], 1)
    assert oxcart.load("m.json").predict(frame.drop(columns="y")).tolist() == frame.y.tolist()


def test_distinct_whole_numbers_are_identifiers_by_their_name(run):
    keys = [
        "CLIENTNUM",
        "customerid",
        "policy_no",
        "OrderKey",
        "id_client",
        "EmployeeNumber",
        "Acct#",
    ]
    amounts = [
        "amount_paid",
        "bid",
        "platinum",
        "turkey",
        "maxbid",
        "Reynolds_number",
        "casino",
        "income",
    ]
    numbers = [row * 7919 % 1009 for row in range(60)]
    table = dict.fromkeys(keys + amounts, numbers) | {"flight_number": [7, 9] * 30}
    pl.DataFrame(table | {"y": ["a", "b"] * 30}).write_csv("t.csv")
    assert list(run.json("fit t.csv -t y")["columns_left_out"]) == keys


@pytest.mark.skipif(os.name != "posix", reason="closes a file descriptor")
def test_a_closed_standard_input_is_named():
    line = [sys.executable, "-m", "oxcart", "fit", "-", "-t", "y"]
    done = subprocess.run(line, capture_output=True, text=True, preexec_fn=lambda: os.close(0))
    assert (done.returncode, done.stderr.splitlines()[0][:31]) == (
        1,
        "Error: Standard input is closed",
    )


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="needs /proc")
def test_the_copy_of_a_pipe_is_closed_before_it_is_removed(run, model, monkeypatch):
    still_open = []

    class Watched(paths.TemporaryDirectory):
        def cleanup(self):
            files = [Path(link).resolve() for link in Path("/proc/self/fd").iterdir()]
            still_open.append([file for file in files if file.is_relative_to(self.name)])
            super().cleanup()

    monkeypatch.setattr(paths, "TemporaryDirectory", Watched)
    monkeypatch.setattr(blocks, "BLOCK_CHARACTERS", 700)
    header, first, *rest = Path("penguins.csv").read_text().splitlines()
    assert run.attempt("predict model.json -", "\n".join([header, first, "short", *rest])).exit_code
    assert still_open == [[]]
