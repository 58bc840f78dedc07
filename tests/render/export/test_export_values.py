"""Shrunken values, costs, durations and forests in the exports."""

import datetime

import numpy as np
import polars as pl
import pytest
from export_engines import as_sqlite_keeps, assert_agrees, classifier, regressor

from oxcart import Forest, RandomForestRegressor, _core

RNG = np.random.default_rng(0)
FRAME = pl.DataFrame(
    {"x": RNG.normal(size=120), "kind": RNG.choice(["a", "b", "c", None], 120).tolist()}
)
NUMBERS = FRAME["x"].to_numpy() + RNG.normal(size=120)
CLASSES = np.array(["low", "mid", "high"])[np.digitize(NUMBERS, [0, 1.5])]
DURATIONS = (NUMBERS * 1e11).astype(np.int64).astype("m8[us]")


@pytest.mark.parametrize(("fit", "y"), [(classifier, CLASSES), (regressor, NUMBERS)])
def test_shrunken_values(engine, fit, y):
    model = fit(FRAME, y, max_leaf_nodes=12, shrinkage=20)
    assert (model.nodes.value != model.nodes.observed).any()
    assert_agrees(engine, model, FRAME)


def test_costs(engine):
    plain = classifier(FRAME, CLASSES, max_leaf_nodes=6, shrinkage=5)
    model = plain.with_costs({"mid": 6})
    assert (model.predict(FRAME) != plain.predict(FRAME)).any()
    assert_agrees(engine, model, FRAME)


def test_a_duration_as_the_target(engine):
    model = regressor(FRAME, DURATIONS, max_leaf_nodes=8)
    spelled = {
        "sqlite": as_sqlite_keeps,
        "onnx": lambda duration: duration / datetime.timedelta(microseconds=1),
    }.get(engine.name, lambda duration: duration)
    expected = list(map(spelled, model.predict(FRAME).tolist()))
    assert engine.run(model, FRAME)["prediction", 0] == expected


def forest_of(fit, y):
    sizes = [
        {"max_leaf_nodes": n, "splitter": "random", "random_state": n} for n in range(2, 40, 6)
    ]
    trees = [fit(FRAME, y, **params) for params in [*sizes, {"min_samples_split": 999}, {}]]
    return Forest(_core.Forest([model.tree for model in trees]), trees[0].schema)


@pytest.mark.parametrize(
    ("fit", "y", "costs"),
    [
        (classifier, CLASSES, None),
        (classifier, CLASSES, {"high": 3}),
        (classifier, np.c_[NUMBERS > 0, np.digitize(NUMBERS, [0, 1])], [{}, {2: 3}]),
        (regressor, NUMBERS, None),
        (regressor, np.c_[NUMBERS, -NUMBERS], None),
    ],
)
@pytest.mark.parametrize("shrinkage", [0, 4])
def test_a_forest_in_onnx(onnx, fit, y, costs, shrinkage):
    forest = forest_of(fit, y).with_shrinkage(shrinkage)
    assert_agrees(onnx, forest.with_costs(costs) if costs else forest, FRAME)


def test_forests_of_tiny_trees_in_onnx(onnx):
    """Older runtimes mistake some roots for leaves."""
    frame = pl.DataFrame({"x": [0.0, 1, 2, None, np.inf]})
    for seed in range(30):
        forest = RandomForestRegressor(4, random_state=seed).fit(frame[:3], [0, 1, 3]).model_
        assert_agrees(onnx, forest, frame)


def test_a_forest_of_durations_in_onnx(onnx):
    forest = forest_of(regressor, DURATIONS)
    expected = forest.predict(FRAME).astype(np.int64).tolist()
    assert onnx.run(forest, FRAME)["prediction", 0] == expected


def test_onnx_refuses_padding_that_it_cannot_trim(onnx):
    model = classifier(FRAME, CLASSES)
    assert_agrees(onnx, model, FRAME.with_columns(kind=" " + pl.col("kind") + "  "))
    assert_agrees(onnx, model, FRAME.with_columns(kind=pl.lit(" ")))
    with pytest.raises(Exception, match="Column kind is padded"):
        onnx.run(model, FRAME.with_columns(kind=pl.col("kind") + "\t"))
