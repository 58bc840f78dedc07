import sys
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from described import HOSTILE, hostile_estimator, mixed_frame, mixed_rows, penguins
from sklearn.datasets import load_diabetes

import oxcart
from oxcart.render.colours import palette, tint
from oxcart.render.plots.ticks import time_ticks
from oxcart.schema.types import Column

pytestmark = pytest.mark.usefixtures("plt")


def texts(labels):
    return [label.get_text() for label in labels]


def tiles_at(ax, point):
    paths = ax.collections[0].get_paths()
    return [index for index, path in enumerate(paths) if path.contains_point(point)]


def test_each_point_has_the_colour_of_its_prediction():
    from matplotlib.colors import to_hex

    X, y = penguins()
    X = X.select("bill_length_mm", "island")
    model = oxcart.DecisionTreeClassifier(max_depth=5).fit(X, y).model_
    ax = oxcart.plot_decision_boundary(model, X, y)
    faces = ax.collections[0].get_facecolor()
    colours = dict(zip(model.classes, palette(3), strict=True))
    islands = texts(ax.get_yticklabels())
    assert islands == ["Biscoe", "Dream", "Torgersen"]
    for length in np.random.default_rng(0).uniform(*ax.get_xlim(), 60):
        for height, island in enumerate(islands):
            (tile,) = tiles_at(ax, (length, height))
            assert to_hex(faces[tile]) == tint(colours[model.predict_one([length, island])], 0.35)


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
def test_other_columns_are_held_at_their_medians(container):
    X, y = (part[:441] for part in load_diabetes(return_X_y=True))
    tree = oxcart.DecisionTreeRegressor(max_depth=6).fit(X, y)
    ax = oxcart.plot_decision_boundary(tree, container(X), y, features=[8, 2])
    rng, row = np.random.default_rng(0), np.median(X, axis=0)
    for _ in range(40):
        row[[8, 2]] = point = rng.uniform(*ax.get_xlim()), rng.uniform(*ax.get_ylim())
        (tile,) = tiles_at(ax, point)
        assert ax.collections[0].get_array()[tile] == tree.predict([row])[0]


@pytest.mark.parametrize("features", [["island"], ["island", 0], ["island", "beak"], "island"])
def test_a_boundary_needs_two_known_columns(features):
    X, y = penguins()
    with pytest.raises(ValueError, match="features"):
        oxcart.plot_decision_boundary(
            oxcart.DecisionTreeClassifier().fit(X, y), X, features=features
        )


def test_importances_are_ranked_and_add_up(plt):
    tree = oxcart.DecisionTreeClassifier().fit(*penguins())
    given = plt.subplot()
    assert oxcart.plot_importances(tree, max_features=3, ax=given) is given
    order = np.argsort(-tree.feature_importances_)[:3]
    assert texts(given.get_yticklabels()) == [*tree.feature_names_in_[order], "(4 more)"]
    widths = [bar.get_width() for bar in given.patches]
    assert widths[:3] == tree.feature_importances_[order].tolist()
    assert sum(widths) == pytest.approx(1)


def test_a_forest_has_importances_but_no_picture(plt):
    forest = oxcart.RandomForestClassifier(5, random_state=0).fit(*penguins())
    lengths = [bar.get_width() for bar in oxcart.plot_importances(forest).patches]
    assert lengths == pytest.approx(sorted(forest.feature_importances_, reverse=True))
    with pytest.raises(TypeError, match="a single decision tree, not a Forest"):
        oxcart.draw_tree(forest.model_)


def test_the_kept_tree_is_ringed_and_the_band_is_the_paired_error():
    tree = oxcart.DecisionTreeRegressorCV(cv=5).fit(*load_diabetes(return_X_y=True))
    ax = oxcart.plot_pruning(tree)
    curve, _, ring = ax.lines
    leaves, loss = curve.get_data()
    assert loss.tolist() == tree.cv_results_["cv_loss"].tolist()
    assert ring.get_xdata()[0] == tree.get_n_leaves()
    band = {tuple(corner) for corner in ax.collections[0].get_paths()[0].vertices}
    assert set(zip(leaves, loss.min() + tree.cv_results_["cv_excess_se"], strict=True)) <= band
    with pytest.raises(TypeError, match="CV"):
        oxcart.plot_pruning(oxcart.DecisionTreeClassifier().fit(*penguins()))


def test_the_marked_cut_is_the_roots():
    X, y = penguins()
    nodes = oxcart.DecisionTreeClassifier(max_depth=1).fit(X, y).model_.nodes
    ax = oxcart.plot_split_gains(oxcart.split_gains(X, y, X.columns[nodes.feature[0]]))
    assert ax.lines[-1].get_xdata()[0] == nodes.threshold[0]


@pytest.mark.parametrize("gaps", [0, 0.2])
def test_every_kind_of_column_is_marked_in_its_own_terms(gaps):
    X, y = mixed_frame(mixed_rows(0, 80, gaps)), np.arange(80) % 2
    ticks = {}
    for name in ("day", "time", "wait", "size", "flag"):
        ax = oxcart.plot_split_gains(oxcart.split_gains(X, y, name))
        ticks[name] = texts(ax.get_xticklabels())
    assert ticks["day"][-1].startswith("1970-") and ticks["time"][0].startswith("1969-12-")
    assert "day" in ticks["wait"][0]
    assert ticks["size"] == ["S", "M", "L", "XL"] and ticks["flag"] == ["False", "True"]


@pytest.mark.parametrize(
    "low, high, labels",
    [
        (date(2013, 1, 5), date(2013, 12, 20), "2013-03 2013-05 2013-07 2013-09 2013-11"),
        (date(1969, 12, 30), date(1970, 1, 1), "1969-12-30 1969-12-31 1970-01-01"),
        (date(1990, 1, 1), date(9999, 12, 31), "2000 4000 6000 8000"),
        (date(1951, 1, 1), date(2024, 1, 1), "1960 1980 2000 2020"),
        (datetime(2024, 1, 1, 9, 5), datetime(2024, 1, 1, 9, 50), "09:10 09:20 09:30 09:40 09:50"),
    ],
)
def test_times_are_marked_at_round_values(low, high, labels):
    kind, unit = ("datetime", "us") if isinstance(low, datetime) else ("date", "D")
    ends = np.array([low, high], f"datetime64[{unit}]").astype(float)
    ticks = time_ticks(Column("x", kind), *ends)
    assert [label.split()[-1] for label in ticks.values()] == labels.split()
    assert all(np.datetime64(label) == np.datetime64(at, unit) for at, label in ticks.items())


def test_divisions_of_levels_are_told_apart():
    X = pl.DataFrame({"x": [*"abcdefg", None]})
    gains = oxcart.split_gains(X, [0, 1, 2, 3, 10, 12, 14, 16], "x", "squared_error")
    ax = oxcart.plot_split_gains(gains)
    assert ax.get_title() == "best: x in {a, b, c, d}"
    assert texts(ax.get_yticklabels())[:4] == ["best", "move e", "move d", "{g, (missing)}"]
    assert [bar.get_width() for bar in ax.patches] == sorted(gains.gain, reverse=True)


def test_regions_of_many_classes_are_named():
    X = np.indices((4, 5)).reshape(2, -1).T
    tree = oxcart.DecisionTreeClassifier().fit(X, np.arange(20))
    names = oxcart.plot_decision_boundary(tree, X).texts
    assert len(names) == 20
    assert texts(names) == [str(tree.predict([name.get_position()])[0]) for name in names]


def test_an_extreme_target_does_not_flatten_the_colours():
    X = np.random.default_rng(0).random((200, 2))
    y = X[:, 0].round()
    tree = oxcart.DecisionTreeRegressor().fit(X, y)
    y[0] = 1e6
    assert oxcart.plot_decision_boundary(tree, X, y).collections[0].get_clim() == (0, 1)


@pytest.mark.parametrize("name", ["plot_tree", "plot_importances"])
def test_without_matplotlib_the_extra_is_named(name, monkeypatch):
    tree = oxcart.DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "matplotlib", None)
        with pytest.raises(ImportError, match=f"{name} requires matplotlib.*`plot` extra"):
            getattr(oxcart, name)(tree)


def test_a_constant_column_says_that_it_has_no_cut():
    ax = oxcart.plot_split_gains(oxcart.split_gains([[1], [1]], [0, 1], 0))
    assert texts(ax.texts) == ["x0 has no cut to try"]


@pytest.mark.filterwarnings("error")
def test_hostile_names_are_drawn_as_text(plt):
    estimator, X, y = hostile_estimator()
    mathtext = HOSTILE[4]
    drawn = [
        oxcart.plot_importances(estimator),
        oxcart.plot_decision_boundary(estimator, X, y, features=[0, mathtext]),
        oxcart.plot_decision_boundary(estimator, X, y, features=[1, 2]),
        oxcart.plot_split_gains(oxcart.split_gains(X, y, mathtext)),
        oxcart.plot_split_gains(oxcart.split_gains(X, X[:, 0] == mathtext, 0)),
    ]
    for ax in drawn:
        ax.figure.canvas.draw()
        assert any("\\frac{$" in text.get_text() for text in ax.findobj(plt.Text))


def test_numbers_that_no_axis_holds_are_refused_by_their_cause():
    X, y = np.arange(40.0).reshape(20, 2), np.arange(20.0)
    tree = oxcart.DecisionTreeRegressor(max_depth=2)
    with pytest.raises(ValueError, match=r"gains are too large to draw\. Scale the target"):
        oxcart.plot_split_gains(oxcart.split_gains(X, y * 1e200, 0, "squared_error"))
    with pytest.raises(ValueError, match="column 'x1' are too large"):
        oxcart.plot_split_gains(oxcart.split_gains(X * 4e306, y, 1, "squared_error"))
    with pytest.raises(ValueError, match="column 'x0' are too large"):
        oxcart.plot_decision_boundary(tree.fit(X, y), X * 4e306)
    with pytest.raises(ValueError, match="predictions are too large"):
        oxcart.plot_decision_boundary(tree.fit(X, y * 9e306), X)
    with pytest.raises(ValueError, match="losses are too large"):
        oxcart.plot_pruning(oxcart.DecisionTreeRegressorCV(cv=2).fit(X, y * 1e151))
