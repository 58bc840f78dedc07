"""Test rows, folds, costs and the table of leaves."""

import datetime as dt
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import oxcart


@pytest.fixture
def loans(run):
    """A rare event, also saved as ``loans.csv`` and in the parts ``old.csv`` and ``new.csv``."""
    random = np.random.default_rng(0)
    debt, grade = random.random(2000).round(3), random.choice(["A", "B", "C"], 2000)
    is_bad = random.random(2000) < 0.02 + 0.25 * (debt > 0.7) + 0.1 * (grade == "C")
    columns = {"debt": debt, "grade": grade, "w": random.integers(1, 4, 2000)}
    table = pl.DataFrame(columns | {"y": np.where(is_bad, "bad", "good")})
    for name, rows in (("loans", table), ("old", table[:1500]), ("new", table[1500:])):
        rows.write_csv(f"{name}.csv")
    return table


def test_a_test_file_gets_scikit_learns_scores_which_the_model_keeps(run, loans):
    report = run.json("fit old.csv -t y --weight w --test new.csv -o m.json")
    model, new = oxcart.load("m.json"), loans[1500:]
    is_good, w = new["y"] == "good", new["w"]
    base_rate = np.average(loans["y"][:1500] == "good", weights=loans["w"][:1500])
    oracles = {
        "auc": metrics.roc_auc_score,
        "log_loss": metrics.log_loss,
        "brier": metrics.brier_score_loss,
    }
    evaluated = run.json("evaluate m.json new.csv --weight w")
    recorded = {score.name: score for score in model.scores if score.source == "test"}
    for name, oracle in oracles.items():
        score = oracle(is_good, model.predict_proba(new)[:, 1], sample_weight=w)
        baseline = oracle(is_good, np.full(500, base_rate), sample_weight=w)
        found = report["test"][name], evaluated[name], recorded[name].value
        assert found == pytest.approx([score] * 3, rel=1e-5)
        found = report["baseline"][name], evaluated["baseline"][name], recorded[name].baseline
        assert found == pytest.approx([baseline] * 3, rel=1e-5)


@pytest.mark.parametrize(("share", "rows"), [("0.25", 500), ("30%", 600)])
def test_a_share_is_held_out_by_class_whatever_the_order(run, loans, share, rows):
    report = run.json(f"fit loans.csv -t y --test {share} -o a.json")
    loans.reverse().write_csv("reversed.csv")
    run(f"fit reversed.csv -t y --test {share} -o b.json")
    assert Path("a.json").read_bytes() == Path("b.json").read_bytes()
    assert (report["rows"], report["test_rows"]) == (2000 - rows, rows)
    bad = oxcart.load("a.json").nodes.class_counts[0, 0, 0]
    assert bad == pytest.approx((loans["y"] == "bad").sum() * (1 - rows / 2000), abs=1)


def test_a_mistake_in_the_test_file_names_it(run, loans):
    loans.drop("y").write_csv("new.csv")
    assert "In the test file new.csv: There is no column 'y'" in run.error(
        "fit old.csv -t y --test new.csv"
    )


def test_folds_score_each_row_by_a_tree_that_did_not_see_it(run, loans):
    report = run.json("fit loans.csv -t y --drop w --scoring accuracy --class-weight bad=1")
    twin = oxcart.DecisionTreeClassifierCV(scoring="accuracy", random_state=0)
    results = twin.fit(loans["debt", "grade"], loans["y"]).cv_results_
    chosen = list(results["n_leaves"]).index(report["n_leaves"])
    found = report["cross_validated"]
    assert found["accuracy"] == pytest.approx(1 - results["cv_loss"][chosen])
    assert found["standard_error"] == pytest.approx(results["cv_loss_se"][chosen])


def test_the_folds_of_a_useless_tree_have_an_auc_of_a_half(run):
    # Ranked together, rows of a fold that holds more of a class would get less of its probability.
    pl.DataFrame({"x": [1] * 47, "y": ["a"] * 31 + ["b"] * 16}).write_csv("t.csv")
    assert run.json("fit t.csv -t y")["cross_validated"]["auc"] == 0.5


def test_a_test_file_that_is_learnt_from_gets_a_note(run, loans):
    assert "new.csv is learnt from too" in run("fit '[on]*.csv' -t y --test new.csv").stderr
    assert not run("fit old.csv -t y --test new.csv").stderr


def test_leaves_finds_what_a_greedy_tree_misses_and_scores_it_on_folds(run):
    a, b, noise = np.random.default_rng(0).integers(0, 2, (3, 600))
    hint = np.where(np.arange(600) % 4, a ^ b, noise)
    pl.DataFrame({"a": a, "b": b, "hint": hint, "y": a ^ b}).write_csv("t.csv")
    assert run.json("fit t.csv -t y --max-leaf-nodes 4")["cross_validated"]["accuracy"] < 0.95
    report = run.json("fit t.csv -t y --leaves 4")
    assert (report["n_leaves"], report["cross_validated"]["accuracy"]) == (4, 1)


def test_class_weights_do_not_weight_the_scores(run, loans):
    report = run.json("fit loans.csv -t y --drop w --weight w --class-weight good=1000")
    share = np.average(loans["y"] == "good", weights=loans["w"])
    assert report["cross_validated"]["accuracy"] == pytest.approx(share)


def test_groups_expose_a_tree_that_only_recognises_customers(run):
    random = np.random.default_rng(0)
    customers = pl.DataFrame({"who": [f"c{k}" for k in range(60)], "height": random.random(60)})
    pl.concat([customers.with_columns(y=random.normal(size=60))] * 8).write_csv("t.csv")
    assert run.json("fit t.csv -t y --drop who")["cross_validated"]["r2"] > 0.9
    report = run.json("fit t.csv -t y --group who --test 0.25")
    assert list(report["columns"]) == ["height"] and report["test_rows"] == 15 * 8
    assert max(report["cross_validated"]["r2"], report["test"]["r2"]) < 0.2


def test_time_tests_on_the_latest_rows(run):
    days = [dt.date(2024, 1, 1) + dt.timedelta(k // 10) for k in range(400)]
    x = np.random.default_rng(0).random(400)
    # The rule turns round in the last quarter.
    table = pl.DataFrame({"day": days, "x": x, "y": (x > 0.5) ^ (np.arange(400) >= 300)})
    table.sample(fraction=1, shuffle=True, seed=0).write_csv("t.csv")
    report = run.json("fit t.csv -t y --time day --test 0.25")
    assert (report["importances"], report["test_rows"]) == ({"day": 0, "x": 1}, 100)
    assert report["cross_validated"]["accuracy"] > 0.95 and report["test"]["accuracy"] < 0.05


def test_time_keeps_the_calendar_and_leaves_out_before_and_after(run):
    times = pl.datetime_range(dt.date(2024, 1, 1), dt.date(2024, 3, 1), "1h", eager=True)
    y = (times.dt.hour() > 6).to_numpy() * 5 + (times.dt.month() > 1).to_numpy() * 9.5
    pl.DataFrame({"at": times, "x": np.zeros(len(y)), "y": y}).write_csv("t.csv")
    report = run("fit t.csv -t y --time at -o m.json").stdout
    assert "at (only its hour, weekday)" in report and "hour of at <= 6" in report
    nodes = oxcart.load("m.json").nodes
    assert len(nodes.calendar_part) == len(nodes.leaves) - 1
    for option in ("--no-calendar", "--drop at", "--features x"):
        assert list(run.json(f"fit t.csv -t y --time at {option}")["columns"]) == ["x"]
    assert "hour of" not in run("fit t.csv -t y --no-calendar").stdout


def test_noise_gives_one_leaf_and_a_sentence(run):
    # Each value of x has both classes equally often.
    pl.DataFrame({"x": np.arange(400) // 4, "y": np.arange(400) % 2}).write_csv("t.csv")
    assert "No split beat the baseline on held-out rows" in run("fit t.csv -t y").stdout


def test_costs_change_labels_and_not_probabilities(run, loans):
    assert "--cost bad=" in run("fit loans.csv -t y --drop w --max-depth 2 -o plain.json").stdout
    run("fit loans.csv -t y --drop w --max-depth 2 --cost bad=10 -o costly.json")
    plain, costly = (run.table(f"predict {m}.json loans.csv --proba") for m in ("plain", "costly"))
    assert plain.drop("prediction").equals(costly.drop("prediction"))
    assert (costly["prediction"] == "bad").equals(costly["probability_bad"] > 1 / 11)
    assert costly["prediction"].n_unique() == 2
    assert run.table("predict plain.json loans.csv --proba --cost bad=10").equals(costly)


def test_the_table_of_leaves_in_each_form(run, loans):
    run("fit old.csv -t y --drop w -o m.json")
    new = loans[1500:].with_columns(leaf=oxcart.load("m.json").apply(loans[1500:]))
    expected = new.group_by("leaf").agg(test_rows=pl.len(), test_rate=(pl.col("y") == "bad").mean())
    line = "evaluate m.json new.csv --leaves --label bad"
    run(f"{line} -o leaves.csv")
    forms = (
        pl.DataFrame(run.json(line)["leaves"]),
        run.table(f"{line} --csv"),
        pl.read_csv("leaves.csv"),
    )
    for table in forms:
        assert table[expected.columns].sort("leaf").rows() == expected.sort("leaf").rows()
    text = run(line).stdout
    assert all(f"Leaf {leaf} predicts" in text for leaf in expected["leaf"])


def test_the_page_takes_test_rows(run, loans):
    run("fit old.csv -t y --drop w -o m.json")
    run("show m.json -o plain.html")
    run("show m.json --test new.csv -o tested.html")
    assert "alibration" in Path("tested.html").read_text(encoding="utf-8")
    assert Path("tested.html").stat().st_size > Path("plain.html").stat().st_size


def test_the_error_of_r2_is_close_to_its_spread_over_fresh_tables(run):
    random, found = np.random.default_rng(0), []
    for _ in range(30):
        x = random.integers(0, 2, 300)
        pl.DataFrame({"x": x, "y": x + random.normal(size=300)}).write_csv("t.csv")
        scores = run.json("fit t.csv -t y --cv 2 --min-samples-leaf 5")["cross_validated"]
        found.append((scores["r2"], scores["standard_error"]))
    r2, error = np.transpose(found)
    assert error.mean() == pytest.approx(r2.std(), rel=0.35)
