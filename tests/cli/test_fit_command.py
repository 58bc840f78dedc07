import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import oxcart

FIT = "fit penguins.csv --target species"


def test_the_default_is_the_cross_validated_estimators_tree(run, penguins):
    report = run.json(f"{FIT} -o model.json")
    X, y = penguins.drop("species"), penguins["species"]
    twin = oxcart.DecisionTreeClassifierCV(random_state=0).fit(X, y)
    assert oxcart.export_text(oxcart.load("model.json")) == oxcart.export_text(twin)
    assert oxcart.load("model.json").tree == twin.model_.tree
    assert report["training"]["accuracy"] == pytest.approx(twin.score(X, y))
    chosen = [report[name] for name in ("ccp_alpha", "shrinkage", "min_samples_leaf")]
    assert chosen == [twin.ccp_alpha_, twin.shrinkage_, twin.min_samples_leaf_]


def test_the_report_says_what_was_read_and_labels_its_scores(run):
    text = run("fit penguins.csv --target BODY_MASS_G").stdout
    for expected in (
        "Read 344 rows.",
        "category: species (3 levels), island (3 levels), sex (2 levels)",
        "Left out 2 rows without a target.",
        "Task: regression of body_mass_g",
        "Cross-validated score (10 folds): R² 0.8",
        "cross-validated  training  no tree",
    ):
        assert expected in text
    assert "Cross-validated" not in run(f"{FIT} --prune none").stdout


@pytest.mark.parametrize(
    ("flags", "parameters"),
    [
        ("--criterion entropy --max-depth 2", {"criterion": "entropy", "max_depth": 2}),
        ("--min-samples-leaf 0.1", {"min_samples_leaf": 0.1}),
        ("--min-samples-split 60", {"min_samples_split": 60}),
        ("--min-weight-fraction-leaf 0.2", {"min_weight_fraction_leaf": 0.2}),
        ("--max-leaf-nodes 4 --jobs 1", {"max_leaf_nodes": 4}),
        ("--min-impurity-decrease 0.02", {"min_impurity_decrease": 0.02}),
        ("--max-features sqrt --random-state 3", {"max_features": "sqrt", "random_state": 3}),
        ("--splitter random", {"splitter": "random", "random_state": 0}),
        ("--class-weight balanced", {"class_weight": "balanced"}),
        ("--class-weight Gentoo=9,Adelie=.5", {"class_weight": {"Gentoo": 9, "Adelie": 0.5}}),
        ("--category-penalty 0 --shrinkage 20", {"category_penalty": 0, "shrinkage": 20}),
        ("--prune 0.01", {"ccp_alpha": 0.01}),
        ("--ccp-alpha 0.01", {"ccp_alpha": 0.01}),
    ],
)
def test_hyperparameters_reach_the_tree(run, penguins, flags, parameters):
    run(f"{FIT} {'' if 'ccp_alpha' in parameters else '--prune none'} {flags} -o model.json")
    X, y = penguins.drop("species"), penguins["species"]
    expected = oxcart.DecisionTreeClassifier(**parameters).fit(X, y).model_
    found = oxcart.load("model.json")
    assert oxcart.export_text(found, show_weights=True) == oxcart.export_text(
        expected, show_weights=True
    )


def test_a_monotonic_column_is_named(run, penguins):
    run(
        "fit penguins.csv -t body_mass_g --features bill_length_mm --prune none "
        "--monotonic-cst Bill_Length_MM=1 -o model.json"
    )
    lengths = penguins.select("bill_length_mm").drop_nulls().sort("bill_length_mm")
    masses = oxcart.load("model.json").predict(lengths)
    assert (np.diff(masses) >= 0).all() and masses[0] < masses[-1]


def test_columns_can_be_chosen_dropped_and_made_categories(run):
    chosen = run.json(f"{FIT} --features year,sex --features island --drop sex --categorical year")
    assert chosen["columns"] == {"year": "category", "island": "category"}
    run(f"{FIT} --features year --categorical year -o model.json")
    assert oxcart.load("model.json").schema.columns[0].levels == (2007, 2008, 2009)


def test_a_dropped_column_is_not_interpreted(run):
    Path("t.csv").write_text("x,ticket,y\n1,12,a\n2,PC 17,b\n3,14,a\n")
    assert "--categorical ticket" in run.error("fit t.csv -t y")
    assert run.json("fit t.csv -t y --drop ticket")["columns"] == {"x": "number"}
    assert run.json("fit t.csv -t y --categorical ticket")["columns"]["ticket"] == "category"


def test_weights_count_and_are_not_a_feature(run):
    Path("t.csv").write_text("x,w,y\n1,1,a\n1,1,a\n1,6,b\n")
    report = run.json("fit t.csv -t y --weight w --prune none")
    assert (list(report["columns"]), report["training"]["accuracy"]) == (["x"], 0.75)
    Path("t.csv").write_text("x,w,y\n1,1,a\n1,,b\n")
    assert "Column 'w' holds a missing value" in run.error("fit t.csv -t y --weight w")


def test_identifiers_are_left_out_unless_asked_for(run):
    n = np.arange(40)
    columns = {"n": n + 1, "name": [f"p{k}" for k in n], "userId": n * 7 % 41, "paid": n * 3}
    pl.DataFrame(columns | {"year": n + 1980, "y": n % 2}).write_csv("t.csv")
    report = run.json("fit t.csv -t y")
    assert list(report["columns_left_out"]) == ["n", "name", "userId"]
    assert list(report["columns"]) == ["paid", "year"]
    assert len(run.json("fit t.csv -t y --keep-identifiers")["columns"]) == 5
    assert list(run.json("fit t.csv -t y --features n,paid")["columns"]) == ["n", "paid"]


@pytest.mark.parametrize(
    ("values", "flags", "classes"),
    [
        (["1", "2", "3"], "", [1, 2, 3]),
        (["0.0", "1.0"], "", [0, 1]),
        (["true", "FALSE"], "", [False, True]),
        (["0.5", "1.5"], "", None),
        (["1", "2", "3"], "--task regression", None),
        (["1", "2", "3"], "--criterion poisson", None),
        (["0.5", "1.5"], "--task classification", ["0.5", "1.5"]),
        (["1", "2", "3+"], "--categorical y", ["1", "2", "3+"]),
    ],
)
def test_the_task(run, values, flags, classes):
    Path("t.csv").write_text("x,y\n" + "".join(f"{n},{v}\n" for n, v in enumerate(values)) * 10)
    assert run.json(f"fit t.csv -t y {flags} -o model.json")["classes"] == classes
    scores = run.json("evaluate model.json t.csv")
    assert scores["accuracy" if classes else "r2"] == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-t speces", "Did you mean 'species'"),
        ("-t zzz", "The columns are 'species', 'island'"),
        ("-t species --task regression", "Regression needs numbers, but 'species' holds 'Adelie'"),
        ("-t species --task regression --criterion gini", "is for classification"),
        ("-t species --features species", "is the target"),
        ("-t species --features sex --drop sex", "no column to predict"),
        ("-t species --prune nan", "--prune must be a finite number"),
        ("-t species --prune all", "--prune takes cv, none or a number"),
        ("-t species --min-samples-split 1", "--min-samples-split must be an int in the range [2,"),
        ("-t species --max-depth two", "--max-depth must be a whole number of at least 1, not"),
        ("-t species --jobs 0", "--jobs must be"),
        ("-t species --effort 2", "Add --leaves N"),
        ("-t species --trees 9999999", "--trees must be a whole number from 1"),
        ("-t species --trees 9 --leaves 4", "not both"),
        ("-t species --cv 1", "--cv must be"),
        ("-t species --prune none --shrinkage auto", "--shrinkage must be"),
        ("-t body_mass_g --scoring accuracy", "--scoring must be"),
        ("-t species --group island --time year", "not both"),
        ("-t species --group sex", "'sex' lacks a value, but each row needs a group"),
        ("-t species --time island", "must be dates or numbers"),
        ("-t species --test 25", "not a file, or a share"),
        ("-t species --test absent.csv -o m.json", "absent.csv: No such file"),
        ("-t species --cost Emperor=2", "the classes are 'Adelie'"),
        ("-t species --cost Gentoo", "NAME=NUMBER"),
        ("-t species --cost Gentoo=-1 -o m.json", "cost"),
        ("-t body_mass_g --cost 1=2", "--cost is for classification"),
        ("-t species --ordered island=Dream", "each level once"),
        ("-t species --ordered island=Dream,Biscoe", "also holds 'Torgersen'"),
        ("-t species --class-weight Emperor=2", "the classes are 'Adelie'"),
        ("-t species --encoding klingon", "no encoding named"),
        ("-t species --encoding hex", "no encoding named"),
        ("-t species -o predictions.csv", "-o saves the model"),
        ("-t species --drop-lines 5-2", "not a line number"),
        ("-t species -o nowhere/model.json", "no folder nowhere"),
        ("-t species -o ./penguins.csv", "-o saves the model"),
    ],
)
def test_a_mistake_gets_one_message_and_changes_nothing(run, flags, message):
    before = Path("penguins.csv").read_bytes()
    assert message in run.error(f"fit penguins.csv {flags}")
    assert (os.listdir(), Path("penguins.csv").read_bytes()) == (["penguins.csv"], before)


def test_the_model_never_replaces_the_table(run):
    Path("t.txt").write_text("x,y\n1,a\n")
    assert "is an input" in run.error("fit t.txt -t y -o ./t.txt")


def test_identifiers_written_with_a_point_are_left_out(run):
    n = np.arange(40.0)
    pl.DataFrame({"n": n, "user_id": n * 7 % 41, "x": n / 4, "y": n % 2}).write_csv("t.csv")
    assert list(run.json("fit t.csv -t y")["columns_left_out"]) == ["n", "user_id"]


def test_the_shuffled_index_of_a_data_frame_is_left_out(run):
    Path("t.csv").write_text(
        ",x,y\n" + "".join(f"{n * 7 % 41},{n % 5},{n % 2}\n" for n in range(30))
    )
    assert list(run.json("fit t.csv -t y")["columns_left_out"]) == ["unnamed_1"]


def test_an_infinite_target_is_named_and_can_be_left_out(run):
    Path("t.csv").write_text("x,y\n1,0.5\n2,-inf\n3,1.5\n")
    assert "'y' holds -inf.\n  Use --missing -inf" in run.error("fit t.csv -t y")
    assert run.json("fit t.csv -t y --missing -inf -o model.json")["rows"] == 2
    assert run.json("evaluate model.json t.csv")["rows"] == 2
    assert "'y' holds -inf" in run.error("evaluate model.json t.csv --not-missing=-inf")


@pytest.mark.parametrize("flags", ["-t y", "-t tags", "-t y --categorical tags"])
def test_a_nested_parquet_column_is_named(run, flags):
    pl.DataFrame({"tags": [[1], [2]], "x": [1, 2], "y": ["a", "b"]}).write_parquet("t.parquet")
    assert "'tags' has the type List(Int64)" in run.error(f"fit t.parquet {flags}")


@pytest.mark.parametrize(
    ("text", "message"), [("x,y\n", "no rows"), ("x,y\n1,\n2,NA\n", "No row has a value")]
)
def test_a_table_with_nothing_to_learn(run, text, message):
    Path("t.csv").write_text(text)
    assert message in run.error("fit t.csv -t y")
    assert "absent.csv: No such file" in run.error("fit absent.csv -t y")


@pytest.mark.parametrize("rows", ["1,a\n", "1,2.5\n", "1,2.5\n2,2.5\n", "1,a\n2,b\n"])
def test_tiny_tables_fit(run, rows):
    Path("t.csv").write_text(f"x,y\n{rows}")
    assert run.json("fit t.csv -t y")["rows"] == rows.count("\n")
    assert "training" in run("fit t.csv -t y").stdout


def test_a_huge_tree_is_cut_short(run):
    random = np.random.default_rng(0)
    levels = [f"level {n}" for n in random.integers(200, size=3000)]
    pl.DataFrame({"c": levels, "x": random.random(3000), "y": random.random(3000)}).write_csv("t")
    lines = run("fit t -t y --prune none").stdout.splitlines()
    assert len(lines) < 100 and max(map(len, lines)) <= 160
    assert any("oxcart show" in line for line in lines)


def test_parquet_and_standard_input_give_the_same_model(run, penguins):
    penguins.write_parquet("p.parquet")
    run(f"{FIT} -o a.json")
    run("fit p.parquet -t species -o b.json")
    run("fit - -t species -o c.json", stdin=Path("penguins.csv").read_bytes())
    assert Path("a.json").read_bytes() == Path("b.json").read_bytes() == Path("c.json").read_bytes()


def test_the_index_that_pandas_stores_in_parquet_is_left_out(run, penguins):
    penguins.to_pandas().sample(frac=1, random_state=0).to_parquet("t.parquet")
    assert list(run.json("fit t.parquet -t sex")["columns_left_out"]) == ["__index_level_0__"]


@pytest.mark.parametrize(
    ("text", "advice", "flags"),
    [
        (f"x,y\n{2**53},a\n{2**53 + 1},b\n", "Use --categorical x", "--categorical x"),
        ("x,y\n1,2024-01-01\n2,2024-01-02\n", "Use --categorical y", "--categorical y"),
    ],
)
def test_advice_names_the_commands_own_option(run, text, advice, flags):
    Path("t.csv").write_text(text)
    assert advice in run.error("fit t.csv -t y")
    assert run.json(f"fit t.csv -t y --prune none {flags}")["n_leaves"] == 2


def test_an_order_makes_thresholds_of_levels(run):
    sizes = ["S", "M", "L", "XL, tall"]
    pl.DataFrame({"size": sizes * 10, "y": [0, 1, 0, 1] * 10}).write_csv("t.csv")
    assert run.json("fit t.csv -t y --prune none")["n_leaves"] == 2
    report = run.json(
        """fit t.csv -t y --prune none --ordered 'Size=S, M,L,"XL, tall"' -o m.json"""
    )
    assert report["n_leaves"] == 4
    assert oxcart.load("m.json").schema.columns[0][1:3] == ("ordered", tuple(sizes))
    assert run.json("evaluate m.json t.csv")["accuracy"] == 1


@pytest.mark.parametrize("data", ["parts/2.csv parts/10.csv", "'parts/*.csv'", "parts"])
def test_several_files_are_one_table(run, penguins, data):
    Path("parts").mkdir()
    penguins[:100].write_csv("parts/2.csv")
    penguins[100:].write_csv("parts/10.csv")
    run(f"{FIT} -o whole.json")
    run(f"fit {data} -t species -o parts.json")
    assert oxcart.load("parts.json") == oxcart.load("whole.json")
    for command in ("predict", "evaluate"):
        whole = run(f"{command} whole.json penguins.csv").stdout
        assert run(f"{command} whole.json {data}").stdout == whole
    assert "is an input" in run.error(f"predict whole.json {data} -o parts/10.csv")


@pytest.mark.parametrize("cell", ["13/13/2024", "01/02/2024"])
def test_a_column_that_is_the_obstacle_can_be_dropped(run, cell):
    Path("t.csv").write_text("x,due day,y\n" + "1,03/04/2024,a\n" * 30 + f"2,{cell},b\n")
    assert "Use --drop 'due day'" in run.error("fit t.csv -t y")
    assert run.json("fit t.csv -t y --drop 'due day'")["columns"] == {"x": "number"}
    assert "--drop " not in run.error("fit t.csv -t 'due day'")


@pytest.mark.parametrize("hours", [2, 30])
def test_a_length_of_time_is_a_quantity_to_predict(run, hours):
    finishes = ["0:45:10", f"{hours}:05:00"] * 20
    pl.DataFrame({"km": [10, 42] * 20, "finish": finishes}).write_csv("t.csv")
    assert "RMSE 0:00:00" in run("fit t.csv -t finish -o m.json").stdout
    assert run("predict m.json t.csv").stdout.split()[1:] == finishes
    assert run.json("evaluate m.json t.csv --leaves")["r2"] == 1
    assert "km" in run("explain m.json t.csv --shap").stdout
