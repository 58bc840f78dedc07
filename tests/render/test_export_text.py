import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
import sklearn.tree
from described import SIZES, chain, days, hostile_estimator, stump
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_diabetes, load_wine

import oxcart
from oxcart import export_graphviz, export_text


def branches(estimator, **options):
    lines = export_text(estimator, **options).splitlines()
    return [line.removeprefix("|--- ") for line in lines if line.startswith("|---")]


@pytest.mark.parametrize(
    "options", [{}, {"max_depth": 1}, {"spacing": 1, "show_weights": True}, {"max_depth": 0}]
)
@pytest.mark.parametrize(
    "kind, load", [("DecisionTreeClassifier", load_wine), ("DecisionTreeRegressor", load_diabetes)]
)
def test_the_layout_is_scikit_learns(kind, load, options):
    ours = getattr(oxcart, kind)(max_depth=5).fit(*load(return_X_y=True))
    expected = sklearn.tree.export_text(ours, decimals=5, **options)
    for tree in (ours, ours.model_):
        text = export_text(tree, decimals=5, **options)
        assert text == expected
    plain = getattr(sklearn.tree, kind)(max_depth=5).fit(*load(return_X_y=True))
    expected = sklearn.tree.export_text(plain, decimals=2, **options)
    assert export_text(plain, decimals=2, **options) == expected


@pytest.mark.parametrize(
    "values, left, right",
    [
        ([8.84, 8.85], "x <= 8.845", "x >  8.845"),
        ([1.0, 4.0], "x <= 2.50", "x >  2.50"),
        ([0.00212, 0.00261], "x <= 0.0024", "x >  0.0024"),
        ([1e-300, 3e-300], "x <= 2e-300", "x >  2e-300"),
        ([1e300, 3e300], "x <= 2e+300", "x >  2e+300"),
        ([1.0, None], "x is not missing", "x is missing"),
        (["fig", None], "x is not missing", "x is missing"),
        (["fig", "kiwi"], "x in {fig}", "x in {kiwi}"),
        ([False, True], "x is False", "x is True"),
        (pl.Series(["S", "L"], dtype=pl.Enum(SIZES)), "x <= M", "x >  M"),
        (days(1, 4), "x <= 2024-01-02", "x >  2024-01-02"),
        ([datetime(2024, 1, 1), datetime(2024, 1, 2)], "x <= 2024-01-01", "x >  2024-01-01"),
        (
            [datetime(2024, 1, 1, 9, 10, tzinfo=UTC), datetime(2024, 1, 1, 9, 15, tzinfo=UTC)],
            "x <= 2024-01-01 09:12:00+00:00",
            "x >  2024-01-01 09:12:00+00:00",
        ),
        ([timedelta(hours=25), timedelta(hours=28)], "x <= 1 day 2:00:00", "x >  1 day 2:00:00"),
    ],
)
def test_a_branch_is_in_its_columns_terms(values, left, right):
    assert branches(stump(values)) == [left, right]


def test_gaps_are_shown_where_training_met_them():
    assert branches(stump([1.0, 2.0, None], "aba")) == ["x <= 1.50 or missing", "x >  1.50"]
    assert branches(stump([1.0, 2.0, None], "abb")) == ["x <= 1.50", "x >  1.50 or missing"]
    assert "x <= 1.5 and not missing" in export_graphviz(stump([1.0, 2.0, None], "abb"))


@given(st.data(), st.sampled_from([32, 64]))
def test_a_printed_threshold_sorts_the_training_rows(data, width):
    pair = st.lists(st.floats(allow_nan=False, width=width), min_size=2, max_size=2, unique=True)
    X = np.sort(np.array(data.draw(pair), f"float{width}")).reshape(2, 1)
    if data.draw(st.booleans()):
        with np.errstate(over="ignore"):
            X[1] = np.nextafter(X[0], X[1])
    tree = oxcart.DecisionTreeClassifier().fit(X, [0, 1])
    for text in (export_text(tree), export_graphviz(tree)):
        printed = float(re.search(r"<= ([^\s\\]+)", text)[1])
        assert float(X[0, 0]) <= printed < float(X[1, 0])


def test_explicit_decimals_are_obeyed():
    assert branches(stump([0.002, 0.003]), decimals=2)[0] == "x <= 0.00"
    assert "x <= 0.0\\n" in export_graphviz(stump([0.002, 0.003]), precision=1)


def test_long_lists_of_levels_can_be_shortened():
    tree = stump(list("abcdefghij"), "xxxxxxyyyy")
    assert branches(tree)[0] == "x in {a, b, c, d, e, f}"
    assert branches(tree, max_levels=2) == ["x not in {g, h, +2 more}", "x in {g, h, +2 more}"]


def test_a_tiny_target_is_not_all_zeros():
    tree = oxcart.DecisionTreeRegressor().fit([[0], [1]], [1e-6, 2.5e-6])
    assert re.findall(r"value: \[(.*)\]", export_text(tree)) == ["0.00000100", "0.00000250"]


def test_a_plain_tree_gets_true_thresholds_and_gaps():
    plain = sklearn.tree.DecisionTreeClassifier()
    assert branches(plain.fit([[0.002], [0.003]], [0, 1]))[0] == "feature_0 <= 0.0025"
    assert branches(plain.fit([[1], [np.nan]], [0, 1]))[1] == "feature_0 is missing"


def test_each_output_has_its_class():
    tree = oxcart.DecisionTreeClassifier().fit([[0], [1]], [["a", "x"], ["b", "x"]])
    last = export_text(tree, show_weights=True).splitlines()[-1]
    assert last == "|   |--- weights: [[0.00, 1.00], [1.00]] class: [b, x]"


@pytest.mark.parametrize(
    "options", [{"max_depth": -1}, {"spacing": 0}, {"decimals": 1.5}, {"feature_names": "x"}]
)
def test_a_bad_argument_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        export_text(stump([0, 1]), **options)


def test_names_cannot_steer_a_terminal():
    estimator, frame, _ = hostile_estimator()
    model = estimator.model_
    texts = [export_text(model), str(model.rules())]
    texts.append("\n".join(str(model.explain(row)) for row in frame.iter_rows()))
    for text in texts:
        assert text.replace("\n", "").isprintable()
        assert r"bell\x07 \x1b[31mred\r\nline\x00 \u202eflip" in text


def test_a_deep_chain_prints_in_proportion_to_its_length():
    assert "truncated branch of depth 19990" in export_text(chain())
    text = export_text(chain(), max_depth=None)
    assert text.count("class:") == 20_001
    assert len(text) < 10_000_000
    assert export_graphviz(chain()).count(" -> ") == 40_000


def test_a_model_is_described_without_heavy_imports(tmp_path):
    stump(["a", "b"]).model_.save(tmp_path / "model.json")
    program = """
import sys, oxcart
model = oxcart.load(sys.argv[1])
oxcart.export_text(model), oxcart.export_graphviz(model, filled=True), model.to_html()
str(model.rules()), str(model.explain(["a"]))
print(*{"sklearn", "scipy", "pandas", "polars", "matplotlib"} & set(sys.modules))
"""
    command = [sys.executable, "-c", program, tmp_path / "model.json"]
    assert subprocess.check_output(command, text=True).strip() == ""
