"""The picture for people, and the outline that says the same as text."""

import re
from itertools import combinations, pairwise
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from described import HOSTILE, hostile_estimator, loans, mixed_model, stump
from matplotlib.colors import to_rgb

import oxcart
from oxcart.render.colours import ramp
from oxcart.render.diagram.nodes import DrawnTree
from oxcart.render.plots.picture import save_drawing
from oxcart.render.wording.outline import outline
from oxcart.render.wording.text import printable, short_names

pytestmark = pytest.mark.usefixtures("plt")


def words(tree, **options):
    return [text.get_text().replace("\n", " ") for text in oxcart.draw_tree(tree, **options).texts]


def loan_tree(target, leaves, **options):
    X, outcomes, _ = loans(0)
    make = oxcart.DecisionTreeRegressor if target == "loss" else oxcart.DecisionTreeClassifier
    return make(max_leaf_nodes=leaves, **options).fit(X, outcomes[target])


def plans():
    """A rare class, with rates of 2%, 10% and 30%."""
    X = pl.DataFrame({"late": [3] * 300 + [4] * 100, "plan": ["no", "yes"] * 200})
    y = np.full(400, "good")
    y[:6] = y[300:330:2] = y[301:311:2] = "bad"
    return oxcart.DecisionTreeClassifier(max_leaf_nodes=3).fit(X, pl.Series("loan", y)), X, y


def test_a_small_tree_says_its_conditions_rates_and_shares():
    shown = words(plans()[0])
    expected = {"How often loan is bad", "late <= 3", "late > 3", "plan is no", "plan is yes"}
    expected |= {"6.5%", "2%", "20%", "30%", "10%", "75% of rows", "Leaf 1", "300 rows"}
    assert expected | {"Every leaf predicts good."} <= set(shown)
    assert not re.search(r"gini|\[|missing", " ".join(shown))


def test_costs_and_new_rows_are_shown():
    tree, X, y = plans()
    y[100:200] = "bad"
    shown = words(tree.with_costs({"bad": 5}), X=X, y=y)
    assert (shown.count("→ bad"), shown.count("→ good")) == (1, 2)
    assert [text for text in shown if text.endswith("*")] == ["new: 35.3%*"]
    assert "probability above 16.7%" in " ".join(shown)
    assert "75% of new rows" in words(tree, X=X)


def test_the_outline_has_the_same_figures():
    assert outline(plans()[0].with_costs({"bad": 5}).model_).splitlines() == [
        "                   rows  share  % bad  class  leaf",
        "all rows            400   100%   6.5%",
        "|- late <= 3        300    75%     2%   good     1",
        "|- late > 3         100    25%    20%",
        "|  |- plan is no     50  12.5%    30%    bad     3",
        "|  |- plan is yes    50  12.5%    10%   good     4",
    ]


def test_weighted_figures_say_so_beside_the_plain_ones():
    _, X, y = plans()
    tree = oxcart.DecisionTreeClassifier().fit(X[:, :1], y, np.where(y == "bad", 4, 1))
    shown = words(tree)
    assert {"50%", "33% of weight", "100 rows", "plain 20%"} <= set(shown)
    assert "Rates and shares are weighted" in " ".join(shown)
    assert "weighted share  weighted % bad  plain % bad" in outline(tree.model_)


def test_a_shrunken_prediction_is_shown_where_it_visibly_differs():
    tree = plans()[0]
    shown = words(tree.with_shrinkage(100))
    # 6.5% at the root, plus four fifths of the step to 2%.
    assert {"2.9%", "observed 2%"} <= set(shown) and "2%" not in shown
    assert "Predictions are shrunk" in " ".join(shown)
    assert "observed 2%" not in words(tree.with_shrinkage(0.1))


def test_close_figures_keep_the_digits_that_set_them_apart():
    X, y = np.repeat([[0], [1]], 10_000, axis=0), np.zeros(20_000, int)
    y[:1] = y[-4:] = 1
    assert {"0.01%", "0.04%"} <= set(words(oxcart.DecisionTreeClassifier().fit(X, y)))
    years = oxcart.DecisionTreeRegressor().fit([[0], [1]], [2001.125, 2001.375])
    assert {"2,001.125", "2,001.375"} <= set(words(years))
    large = oxcart.DecisionTreeRegressor().fit([[0], [1]], [0, 6139866008.024])
    assert "6,139,866,008" in words(large)


@pytest.mark.parametrize("first", [0, 1])
def test_any_other_follows_the_levels_that_it_leaves_out(first):
    levels = [f"level {number:02}" for number in range(40)]
    tree = stump(levels, [first] * 2 + [1 - first] * 38)
    branches = ["x is level 00 or level 01", "x is any other"]
    assert [text for text in words(tree) if text.startswith("x is")] == branches
    assert re.findall(r"\|- (.*?)  ", outline(tree.model_, max_levels=6)) == branches


def test_long_names_lose_the_words_that_they_share():
    names = [
        f"In the last year, how satisfied were you with the {thing} at the place where you work?"
        for thing in ("pay", "hours")
    ]
    pay, hours = short_names(names, 50).values()
    assert max(len(pay), len(hours)) <= 50
    assert "pay" in pay.split()
    assert {"hours"} <= set(hours.split()) <= {*names[1].split(), "…"}
    alike = [f"{'a' * 40}{letter}{'a' * 40}" for letter in "xy"]
    assert list(short_names(alike, 50).values()) == alike


@pytest.mark.parametrize(("target", "leaves"), [("status", 7), ("grade", 14), ("loss", 30)])
def test_on_a_slide_no_text_overlaps_or_is_tiny(target, leaves, plt):
    new, truth, _ = loans(1)
    ax = plt.figure(figsize=(13.33, 7.5)).add_axes((0, 0, 1, 1))
    tree = loan_tree(target, leaves, min_samples_leaf=10)
    assert oxcart.draw_tree(tree, ax, X=new, y=truth[target]) is ax
    ax.figure.draw_without_rendering()
    assert min(text.get_fontsize() for text in ax.texts) >= 7
    boxes = [text.get_window_extent().padded(-1) for text in ax.texts]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert all(ax.bbox.contains(*box.min) and ax.bbox.contains(*box.max) for box in boxes)


def test_the_ramp_darkens_steadily_so_that_it_needs_no_colour_vision():
    greys = [np.dot(to_rgb(ramp(at)), (0.2126, 0.7152, 0.0722)) for at in np.linspace(0, 1, 11)]
    assert all(lighter - darker > 0.04 for lighter, darker in pairwise(greys))


def test_classes_have_colours_only_while_there_are_enough():
    few, many = (words(stump(range(count), range(count))) for count in (7, 8))
    assert ("predicted % right:" in few, "predicted % right:" in many) == (False, True)
    assert "6: 100%" in set(few) & set(many)


def test_a_large_tree_is_cut_and_says_so():
    def ends(tree, **options):
        ax = oxcart.draw_tree(tree, **options)
        bold = (text.get_text() for text in ax.texts if text.get_fontweight() == "bold")
        return [text for text in bold if re.fullmatch(r"(Leaf |Node )?\d+\+?", text)]

    whole, large = loan_tree("grade", 40), loan_tree("grade", 41)
    assert sorted(map(int, ends(whole))) == sorted(whole.leaf_table()["leaf"])
    assert len(ends(large)) == 24
    assert ends(large, max_depth=1) == ["Node 1+", "Node 2+"]
    assert "41 leaves are not drawn" in " ".join(words(large, max_leaves=2))


@pytest.mark.parametrize("gaps", [0, 0.2])
def test_missing_values_are_mentioned_only_if_there_were_any(gaps):
    assert ("or missing" in " ".join(words(mixed_model(1, gaps)[0]))) == bool(gaps)


def test_hostile_names_are_drawn_as_text(tmp_path):
    model = hostile_estimator()[0].model_
    save_drawing(model, tmp_path / "tree.svg")
    root = ElementTree.parse(tmp_path / "tree.svg").getroot()
    assert not [each for each in root.iter() if each.tag.endswith(("script", "img"))]
    text = re.sub(r"\s", "", "".join(root.itertext()))
    assert all(printable(name).replace(" ", "") in text for name in HOSTILE)


def test_a_leaf_shows_its_prediction_and_at_most_one_other_rate():
    tree, X, y = plans()
    drawn = oxcart.draw_tree(tree.with_shrinkage(100), X=X, y=y).texts
    assert {it.get_text() for it in drawn if it.get_fontweight() == "bold"} >= {"2.9%"}
    assert [it.get_text() for it in drawn if it.get_text().endswith(" 2%")] == ["new: 2%"]


def test_a_tiny_leafs_extreme_rate_has_a_colour_of_its_own():
    X = np.repeat([0, 1, 2, 3], [1000, 1000, 1000, 10])[:, None]
    y = np.arange(3010) % 100 < np.array([2, 10, 30, 100])[X[:, 0]]
    scales = DrawnTree(oxcart.DecisionTreeClassifier().fit(X, y).model_).scales
    greys = [sum(to_rgb(scales.colour(rate, 1))) for rate in (0.02, 0.1, 0.3, 1)]
    assert (np.diff(greys) < -0.25).all()


def test_a_flag_is_0_or_1():
    flag, count = (stump([0, 0, 1, most], "aabb") for most in (1, 2))
    assert {"x is 0", "x is 1"} <= set(words(flag)) and "x <= 0" in words(count)
    assert str(flag.rules()).startswith("If x is 0, then")
    assert str(flag.explain({"x": 2})).startswith("1. x is 2, so x > 0")


def test_columns_and_classes_can_be_given_names():
    X, y = np.arange(8.0).reshape(4, 2), [0, 0, 1, 1]
    tree, names = oxcart.DecisionTreeClassifier().fit(X, y), np.array(["sick", "well"])
    for label in 0, "sick":
        shown = words(tree, X=X, y=y, feature_names=["age", "b"], class_names=names, label=label)
        assert {"age <= 3", "How often the class is sick", "→ well", "new: 100%"} <= set(shown)
    with pytest.raises(ValueError, match="feature_names has 1 names, but the model has 2 columns"):
        oxcart.draw_tree(tree, feature_names=["age"])
