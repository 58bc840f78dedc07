"""Shaping a tree, questioning its splits, and watching it on rows without outcomes."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import oxcart


def write_loans(path, seed=0, n_rows=6000, lates=0.7):
    rng = np.random.default_rng(seed)
    late, channel = rng.poisson(lates, n_rows), rng.choice(["branch", "web", "broker"], n_rows)
    debt = rng.random(n_rows)
    risk = 0.02 + 0.25 * (late > 1) + 0.2 * (channel == "broker") + 0.3 * (debt > 0.8)
    columns = {"late": late, "channel": channel, "debt": debt, "noise": rng.random(n_rows)}
    table = pl.DataFrame(columns | {"bad": np.where(rng.random(n_rows) < risk, "yes", "no")})
    table = table.with_columns(pl.when(pl.col("noise") > 0.03).then("debt"))
    table.write_csv(path)
    return table


@pytest.fixture
def loans(run):
    table = write_loans("t.csv")
    run("fit t.csv -t bad -o m.json")
    return table


def test_a_structure_goes_out_and_comes_back(run, loans):
    run("show m.json --structure -o s.json")
    assert json.loads(run("show m.json --structure").stdout) == oxcart.load("m.json").structure()
    text = run("fit t.csv -t bad --structure s.json -o again.json").stdout
    assert "Every split is given" in text and "score cannot account for choices" in text
    assert (
        run("predict again.json t.csv --proba").stdout == run("predict m.json t.csv --proba").stdout
    )

    Path("s.json").write_text('\ufeff{"column": "noise", "at": 0.5, "left": "leaf"}', "utf-8")
    text = run("fit t.csv -t bad --structure s.json --leaves 4 -o top.json").stdout
    assert [line.endswith("given") for line in text.splitlines() if "|- noise" in line] == [
        True
    ] * 2
    assert run.json("fit t.csv -t bad --structure s.json")["given_splits"] == [0]
    assert "noise &lt;= 0.5 (given)" in oxcart.load("top.json").to_html()


@pytest.mark.parametrize("name", ["signed.json", "signed.oxcart"])
def test_a_model_stands_for_its_structure(run, loans, name):
    run(f"fit t.csv -t bad -o {name}")
    write_loans("new.csv", seed=1).filter(pl.col("channel") != "web").write_csv("new.csv")
    run(f"fit new.csv -t bad --structure {name} -o again.json")
    new = oxcart.read_table("new.csv")
    assert (oxcart.load("again.json").apply(new) == oxcart.load(name).apply(new)).all()


@pytest.mark.parametrize(
    "options",
    [
        "-t bad --cost yes=8",
        "-t bad --class-weight balanced",
        "-t bad --missing 2 --missing web",
        "-t bad --categorical code",
        "-t late --criterion absolute_error",
        "-t late --exposure noise",
    ],
)
def test_a_refit_of_the_same_file_gives_the_same_answers(run, options):
    table = write_loans("t.csv").with_columns(code="00" + (pl.col("late") % 3).cast(pl.String))
    table.drop(["late"] if "code" in options else []).write_csv("t.csv")
    run(f"fit t.csv {options} --prune none --max-depth 3 -o m.json")
    run(f"fit t.csv -t {options.split()[1]} --prune none --structure m.json -o again.json")
    old, new = oxcart.load("m.json"), oxcart.load("again.json")
    assert (new.schema.targets, new.schema.reading) == (old.schema.targets, old.schema.reading)
    assert new.nodes.value == pytest.approx(old.nodes.value)
    assert new.to_sql("sqlite", "leaf") == old.to_sql("sqlite", "leaf") and new.costs == old.costs


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ('{"column": "late",}', "", "cannot be read as JSON: Expecting"),
        ('{"column": "late", "at": 1, "at": 2}', "", "the key 'at' twice"),
        ('{"format": "oxcart-model"}', "", "Cannot load s.json"),
        ("[1]", "", "In structure: it must be a split"),
        ('{"column": "late", "left": {"column": "late", "at": 9}}', "", "In structure.left, the"),
        ('{"column": "late"}', "--drop late", "no such column"),
        ('{"column": "late"}', "--trees 5", "Give --trees or --structure, not both"),
        ('{"column": "late"}', "-o s.json", "s.json"),
    ],
)
def test_a_wrong_structure_is_refused(run, text, options, cause):
    write_loans("t.csv", n_rows=300)
    Path("s.json").write_text(text)
    assert cause in run.error(f"fit t.csv -t bad --structure s.json {options}")


def test_a_split_that_has_twins_is_marked_shaky(run):
    table = write_loans("t.csv")
    table.with_columns(again=pl.col("late") * 2, thrice=pl.col("late") * 3).write_csv("t.csv")
    lines = run("fit t.csv -t bad -o m.json").stdout.splitlines()
    assert all(line.endswith("shaky") for line in lines if "|- late" in line)
    assert not any(line.endswith("shaky") for line in lines[:9] if "|- debt" in line)
    model = oxcart.load("m.json")
    assert "late &lt;= 1 (shaky)" in model.to_html()
    assert (
        model.with_costs({"yes": 5}).schema.support and not model.prune(n_leaves=2).schema.support
    )

    expected = model.split_table(rows := oxcart.read_table("t.csv"), rows["bad"])
    assert run.table("evaluate m.json t.csv --splits --csv").equals(expected)
    assert len(run.json("evaluate m.json t.csv --splits")["splits"]) == len(expected)
    assert "  or again <= 3" in run("evaluate m.json t.csv --splits").stdout


def test_no_rounding_keeps_the_best_threshold(run, loans):
    run("fit t.csv -t bad --no-rounding -o exact.json")
    rounded, exact = (oxcart.load(f"{name}.json").structure()["at"] for name in ("m", "exact"))
    assert rounded == round(rounded, 3) == pytest.approx(exact, abs=0.02) and exact != round(
        exact, 4
    )


def test_a_rare_event_is_not_headlined_by_accuracy(run, loans):
    assert "folds): AUC 0." in run("fit t.csv -t bad").stdout
    assert "(no tree: 0.500)" in run("fit t.csv -t bad --class-weight balanced").stdout
    assert "folds): accuracy 0." in run("fit penguins.csv -t species").stdout


@pytest.mark.parametrize("outcomes", ["absent", "empty", "some", "all"])
def test_new_rows_are_compared_with_the_training_rows(run, loans, outcomes):
    new = write_loans("new.csv", 1, 2000, lates=1.5).with_row_index()
    new = new.with_columns(
        pl.when(pl.col("index") % 5 > 0).then("debt"),
        pl.when(pl.col("index") % 10 > 0).then("channel").otherwise(pl.lit("app")),
        pl.when(pl.col("index") < {"some": 100, "all": 2000}.get(outcomes, 0)).then("bad"),
    ).drop("index", "noise", *["bad"] * (outcomes == "absent"))
    new.write_csv("new.csv")
    model, report = oxcart.load("m.json"), run.json("evaluate m.json new.csv")
    with pytest.warns(match="never saw"):
        then, now = (
            np.unique(model.apply(it), return_counts=True)[1] / len(it) for it in (loans, new)
        )
    assert report["psi"] == pytest.approx((now - then) @ np.log(now / then))
    assert ("auc" in report) == (outcomes in ("some", "all"))
    gaps = new["debt"].null_count()
    assert report["column_changes"] == [
        {"column": "debt", "kind": "missing", "then": loans["debt"].null_count() / 6000}
        | {"now": gaps / 2000, "rows": gaps, "levels": []},
        {
            "column": "channel",
            "kind": "unseen",
            "then": 0,
            "now": 0.1,
            "rows": 200,
            "levels": ["app"],
        },
    ]
    run("show m.json --test new.csv -o page.html")
    for text in run("evaluate m.json new.csv").stdout, Path("page.html").read_text("utf-8"):
        assert "a large shift" in text and "unseen levels in 200 rows (10%), such as app" in text


def test_chance_is_judged_rightly_where_leaves_get_few_new_rows():
    rng = np.random.default_rng(0)
    X = rng.random((20_000, 1))
    model = oxcart.DecisionTreeRegressor(max_depth=7).fit(X, X[:, 0])
    pages = (model.to_html(rng.random((100, 1))) for _ in range(20))
    assert sum("no more than chance" not in page for page in pages) <= 3
    assert "a large shift" in model.to_html(rng.random((100, 1)) / 3)


def test_the_pages_path_may_come_before_any_arguments(tmp_path):
    table, path = write_loans(tmp_path / "t.csv", n_rows=300), tmp_path / "t.html"
    X, y, weights = table.drop("bad"), table["bad"], table["noise"]
    tree = oxcart.DecisionTreeClassifier(max_depth=2).fit(X, y)
    for args, named in ((X,), {"sample_weight": weights}), ((X, y, weights), {}), ((), {"X": X}):
        tree.to_html(path, *args, **named)
        assert path.read_text("utf-8") == tree.to_html(*args, **named)


def test_an_absent_rival_is_named(run, loans):
    loans.drop("noise").write_csv("new.csv")
    assert "lacks 'noise'" in run("evaluate m.json new.csv --splits").stderr


def test_a_file_without_rows_is_not_blamed_on_its_target(run, loans):
    write_loans("new.csv").drop("bad").clear().write_csv("new.csv")
    assert "no rows" in run.error("evaluate m.json new.csv")


def test_rows_that_have_not_shifted_raise_no_alarm(run, loans):
    alarms = 0
    for seed in range(1, 21):
        write_loans("new.csv", seed, 150).drop("bad").write_csv("new.csv")
        text = run("evaluate m.json new.csv").stdout
        alarms += "no more than chance" not in text or "No tested column" not in text
    assert alarms <= 4
    assert "'outcome'" in run.error("evaluate m.json new.csv -t outcome")
    run("fit t.csv -t bad --trees 5 -o forest.oxcart")
    assert run.json("evaluate forest.oxcart new.csv")["psi"] is None
