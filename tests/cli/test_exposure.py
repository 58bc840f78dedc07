"""``--exposure``: the target counts events, and the model predicts their rate."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import d2_tweedie_score

import oxcart


def write_claims(path, seed=0, times=1):
    rng = np.random.default_rng(seed)
    young, years = rng.random(6000) < 0.3, rng.uniform(0.01, 1, 6000).round(2)
    claims = rng.poisson(times * np.where(young, 0.5, 0.1) * years)
    table = pl.DataFrame({"young": young, "x": rng.random(6000), "years": years, "claims": claims})
    table.write_csv(path)
    return table


def test_the_model_predicts_the_rate_and_remembers_the_exposure(run):
    table, later = write_claims("t.csv"), write_claims("later.csv", 1, times=2)
    text = run("fit t.csv -t claims --exposure years --test later.csv -o m.json").stdout
    assert "rows): deviance explained" in text and "R²" not in text and "weighted" not in text
    model = oxcart.load("m.json")
    assert (model.feature_names, model.schema.targets[0].exposure) == (("young", "x"), "years")
    totals = table.group_by("young").agg(pl.sum("claims", "years")).sort("young", descending=True)
    leaves = model.leaf_table()
    assert leaves["events"].to_list() == totals["claims"].to_list()
    assert leaves["rate"].to_numpy() == pytest.approx(
        (totals["claims"] / totals["years"]).to_numpy()
    )
    assert f"{totals['claims'][0]} events in an exposure of" in str(model.rules())

    report = run.json("evaluate m.json later.csv --leaves")
    rates = later["claims"] / later["years"]
    expected = d2_tweedie_score(rates, model.predict(later), sample_weight=later["years"], power=1)
    assert report["d2"] == pytest.approx(expected)
    assert [leaf["shifted"] for leaf in report["leaves"]] == [True, True]
    later.rename({"years": "term"}).write_csv("later.csv")
    assert run.json("evaluate m.json later.csv --exposure term")["d2"] == report["d2"]
    assert "lacks its exposure, 'years'" in run.error("evaluate m.json later.csv")
    assert "take no weight" in run.error("evaluate m.json t.csv --weight x")


@pytest.mark.parametrize("options", ["--trees 30", "--test 0.3", "--leaves 2", "--prune 0.002"])
def test_every_kind_of_fit_takes_an_exposure(run, options):
    table = write_claims("t.csv")
    run(f"fit t.csv -t claims --exposure years {options} -o m.json")
    predicted = oxcart.load("m.json").predict(table)
    assert predicted @ table["years"].to_numpy() == pytest.approx(table["claims"].sum(), rel=0.06)


def test_a_row_with_no_exposure_and_no_event_changes_nothing(run):
    table = write_claims("t.csv")
    pl.concat([table, table[:9].with_columns(years=0.0, claims=pl.lit(0, pl.Int64))]).write_csv(
        "more.csv"
    )
    for name in ("t", "more"):
        run(f"fit {name}.csv -t claims --exposure years -o {name}.json")
    assert oxcart.load("t.json").tree == oxcart.load("more.json").tree


@pytest.mark.parametrize(
    ("row", "options", "cause"),
    [
        ("0,1", "", "'claims' has events although the exposure 'years' is 0"),
        (",1", "", "'years' holds a missing value, but each row needs an exposure"),
        ("-1,0", "", "'years' holds -1"),
        ("1,-2", "", "'claims' must count events, but it holds -2"),
        ("1,1", "--weight x", "Give --exposure or --weight, not both"),
        ("1,1", "--criterion squared_error", "--exposure fits a rate"),
    ],
)
def test_what_cannot_be_a_rate_is_refused(run, row, options, cause):
    write_claims("t.csv")
    with open("t.csv", "a") as file:
        file.write(f"true,0.5,{row}\n")
    assert cause in run.error(f"fit t.csv -t claims --exposure years {options}")


def test_a_weight_that_may_be_an_exposure_is_pointed_out(run):
    write_claims("t.csv")
    assert "--exposure" in run("fit t.csv -t claims --weight years --criterion poisson").stdout


@pytest.mark.parametrize("halves", [False, True])
def test_a_rate_that_was_fitted_in_python_asks_for_its_exposure(run, halves):
    table = write_claims("t.csv")
    years = (table["years"] * 2).ceil() / 2 if halves else table["years"]
    tree = oxcart.DecisionTreeRegressor(criterion="poisson", max_depth=1)
    tree.fit(table[["young"]], table["claims"] / years, years).save("m.json")
    assert "--exposure" in run.error("evaluate m.json t.csv")
    assert run.json("evaluate m.json t.csv --exposure years")["d2"] > 0


def test_a_table_without_events_is_refused_by_name(run):
    write_claims("t.csv", times=0)
    assert "'claims' has no events" in run.error("fit t.csv -t claims --exposure years")
