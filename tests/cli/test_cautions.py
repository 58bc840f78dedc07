"""What ``oxcart fit`` says of copies, times, weights, extreme targets and leaks."""

import numpy as np
import polars as pl
import pytest
from numpy.random import default_rng as rng


def said(result):
    return " ".join(result.stdout.split())


@pytest.mark.parametrize(
    ("options", "source"),
    [("", "cross_validated"), ("--trees 50", "out_of_bag"), ("--trees 50 --test 0.5", "test")],
)
def test_noise_three_times_over_is_still_noise(run, options, source):
    table = pl.DataFrame(rng(0).normal(size=(200, 4)).round(2))
    table = table.with_columns(risk=rng(2).choice(["low", "high"], 200))
    pl.concat([table] * 3).write_csv("t.csv")
    line = f"fit t.csv -t risk {options}"
    report = run.json(line)
    assert (report["copies"], report[source]["accuracy"] < 0.62) == (400, True)
    # There are 200 separate rows, and not 600.
    assert report[source].get("standard_error", 1) > 0.03
    assert "400 rows are copies of another" in said(run(line))
    apart = run.json(f"{line} --independent-rows")
    assert (apart["copies"], apart[source]["accuracy"] > 0.75) == (0, True)


def test_a_forest_is_scored_on_groups_that_it_did_not_draw(run):
    random, patient = rng(0), np.arange(80).repeat(8)
    table = pl.DataFrame(random.normal(size=(80, 3))[patient] + random.normal(size=(640, 3)) / 50)
    table.with_columns(patient=patient * 7, ill=random.integers(0, 2, 80)[patient]).write_csv(
        "t.csv"
    )
    assert run.json("fit t.csv -t ill --trees 50 --group patient")["out_of_bag"]["accuracy"] < 0.7


def test_a_forest_chooses_its_node_size_unless_told(run):
    pl.DataFrame(rng(0).normal(size=(1000, 3)), ["a", "b", "y"]).write_csv("t.csv")
    report = run.json("fit t.csv -t y --trees 50")
    assert (report["min_samples_split"] >= 50, report["out_of_bag"]["r2"] > -0.03) == (True, True)
    assert run.json("fit t.csv -t y --trees 5 --min-samples-split 2")["min_samples_split"] == 2
    assert "--min-samples-split must be" in run.error("fit t.csv -t y --min-samples-split auto")


@pytest.mark.parametrize("options", ["", "--test 0.2", "--trees 30"])
def test_stretches_of_time_are_held_out(run, options):
    hours = np.datetime64("2020-01-01T00", "ms") + np.arange(4000) * 3_600_000
    wander = np.convolve(rng(0).normal(size=4011), np.ones(12), "valid")
    pl.DataFrame({"at": hours, "y": wander}).write_csv("t.csv")
    report = run.json(f"fit t.csv -t y {options}")
    held_out = report["test"] or report["cross_validated"] or report["out_of_bag"]
    assert (report["time_column"], held_out["r2"] < 0.05) == ("at", True)
    assert "whole stretches of at" in said(run(f"fit t.csv -t y {options}"))


@pytest.mark.parametrize(
    "options", ["", "--test 0.25", "--trees 20", "--trees 20 --independent-rows"]
)
def test_a_table_of_counts_is_fitted_as_its_cases(run, options):
    rows = [(f"d{k}", y, n) for k in range(6) for y, n in (("a", 50 + 90 * k), ("b", 500 - 90 * k))]
    pl.DataFrame(rows, ["dept", "y", "n"], orient="row").write_csv("t.csv")
    line = f"fit t.csv -t y --weight n {options}"
    report = run.json(line)
    held_out = report["test"] or report["cross_validated"] or report["out_of_bag"]
    assert (report["weight_kind"], held_out["accuracy"] > 0.7) == ("counts", True)
    assert "Took the weights for counts" in said(run(line))
    assert "Took the weights" not in said(run(f"{line} --weight-kind sampling"))


def test_whole_weights_on_separate_rows_are_said_to_be_sampling_weights(run, penguins):
    penguins.with_columns(w=pl.int_range(pl.len()) % 7 + 1).write_csv("t.csv")
    assert "If they count cases, add --weight-kind counts" in said(
        run("fit t.csv -t species --weight w")
    )


def test_an_extreme_target_is_named_by_its_row(run):
    x = rng(0).random(500)
    y = pl.Series(x + rng(1).normal(size=500) / 9).scatter([2, 40], [None, 9999.5])
    pl.DataFrame({"x": x, "y": y}).write_csv("t.csv")
    report = run.json("fit t.csv -t y")
    assert (report["extreme_rows"], report["n_leaves"] > 3) == (
        [{"row": 41, "target": 9999.5, "counted_as": y.drop_nulls().sort()[-2]}],
        True,
    )
    # The scores are those of the true targets.
    assert report["cross_validated"]["rmse"] > 9990 / 499**0.5
    assert "Check 9999.5 in row 41." in said(run("fit t.csv -t y"))
    assert run.json("fit t.csv -t y --no-winsorize")["extreme_rows"] == []


@pytest.mark.parametrize("options", ["", "--trees 20"])
def test_a_nearly_perfect_score_names_the_columns_behind_it(run, options):
    random = rng(0)
    left, parts = random.random(4000) < 0.2, random.integers(0, 5, (2, 4000))
    table = pl.DataFrame({"age": random.integers(18, 80, 4000), "a": parts[0], "b c": parts[1]})
    table.with_columns(old=left + random.random(4000) / 100, left=left).write_csv("left.csv")
    table.with_columns(total=parts.sum(axis=0) + 0.5).write_csv("total.csv")
    assert "--drop old leaves it out" in run(f"fit left.csv -t left {options}").stderr
    assert sorted(run.json(f"fit total.csv -t total {options}")["suspect_columns"]) == ["a", "b c"]
    assert "--drop 'b c'" in run(f"fit total.csv -t total {options}").stderr
    assert run(f"fit left.csv -t left --drop old {options}").stderr == ""


def test_each_set_of_scores_stands_beside_its_own_baseline(run):
    x = rng(0).random(400)
    table = pl.DataFrame({"x": x, "y": x + rng(1).normal(size=400)})
    table.write_csv("t.csv")
    table.with_columns(pl.col("y") * 5).write_csv("new.csv")
    baselines = run.json("fit t.csv -t y --test new.csv")["baselines"]
    lines = run("fit t.csv -t y --test new.csv").stdout.splitlines()
    assert " ".join(lines[-4].split()) == "test no tree cross-validated training no tree"
    shown = [float(cell) for cell in lines[-2].split()[1:]]
    expected = [baselines[source]["rmse"] for source in ("test", "cross_validated")]
    assert [shown[1], shown[4]] == pytest.approx(expected, rel=1e-3)


def test_weak_splits_are_counted(run):
    pl.DataFrame({"x": np.arange(30) * 0.7, "y": np.arange(30) * 0.5}).write_csv("t.csv")
    assert "splits are weak" in said(run("fit t.csv -t y"))
