"""What a notebook shows, and the slips that are easy to make in one."""

import polars as pl
import pytest
import sklearn
from described import HOSTILE, hostile_estimator, loans

import oxcart


@pytest.fixture(scope="module")
def fitted():
    X, outcomes, _ = loans(0)
    y = outcomes["status"]
    return oxcart.DecisionTreeClassifier(max_leaf_nodes=4).fit(X, y), X, y


def test_a_fitted_estimator_shows_its_tree(fitted):
    shown = fitted[0]._repr_mimebundle_()["text/html"]
    assert "The tree&#x27;s diagram" in shown and "max_leaf_nodes" in shown
    assert "tree&#x27;s diagram" not in sklearn.clone(fitted[0])._repr_html_()
    with sklearn.config_context(display="text"):
        assert "text/html" not in fitted[0]._repr_mimebundle_()


def test_rules_read_as_rules(fitted):
    rules = fitted[0].rules()
    assert repr(rules) == str(rules) and rules._repr_html_().count("<p>If ") == 4


def test_a_name_stays_text():
    tree = hostile_estimator()[0]
    for shown in tree._repr_html_(), tree.rules()._repr_html_(), tree.leaf_table()._repr_html_():
        assert not any(text in shown for text in HOSTILE if "<" in text)


def test_the_leaf_table_shows_its_rates_and_whole_rules(fitted):
    tree, X, y = fitted
    table = tree.leaf_table(X, y)
    assert (
        isinstance(table, pl.DataFrame) and "┆ rate" in repr(table) and "┆ test_rate" in str(table)
    )
    assert "…" not in table._repr_html_() and "&hellip;" not in table._repr_html_()


def test_a_whole_number_is_not_taken_for_an_alpha(fitted):
    for tree in fitted[0], fitted[0].model_:
        with pytest.raises(ValueError, match=r"Write prune\(n_leaves=3\)"):
            tree.prune(3)
    assert fitted[0].prune(3.0).model_ == fitted[0].prune(ccp_alpha=3).model_


def test_to_html_writes_a_file_that_it_is_given(fitted, tmp_path):
    (tree, X, y), path = fitted, tmp_path / "tree.html"
    for rows in (), (X, y):
        assert tree.to_html(str(path), *rows) is None
        assert path.read_text("utf-8") == tree.to_html(*rows)
    with pytest.raises(ValueError, match=r"must end in \.html"):
        tree.to_html(tmp_path / "new.csv")
