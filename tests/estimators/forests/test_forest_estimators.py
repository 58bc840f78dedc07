"""The forests as scikit-learn and other libraries use them."""

import copy
import doctest
import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn.base import clone
from sklearn.datasets import load_diabetes, load_iris
from sklearn.exceptions import NotFittedError
from sklearn.inspection import partial_dependence
from sklearn.metrics import mean_absolute_error, r2_score
from sklearn.utils import estimator_html_repr
from sklearn.utils._param_validation import InvalidParameterError

import oxcart
from oxcart import ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor

IRIS = load_iris(as_frame=True)
FLOWERS, SPECIES = IRIS.data, IRIS.target_names[IRIS.target]
X, Y = load_diabetes(return_X_y=True)
X = X.astype(np.float32)
each_forest = pytest.mark.parametrize("name", oxcart.ensemble.__all__)


def flowers(trees=5, **parameters):
    return RandomForestClassifier(trees, random_state=0, **parameters).fit(FLOWERS, SPECIES)


@each_forest
def test_same_class_parameters_and_defaults_as_sklearn(name):
    ours, theirs = getattr(oxcart, name)(7), getattr(ensemble, name)(7)
    assert isinstance(ours, type(theirs))
    shared = theirs.get_params() | {"categorical_features": "from_dtype"}
    assert ours.get_params().items() >= shared.items()
    assert "check_input" not in str(ours.get_metadata_routing())


@each_forest
def test_docstrings_name_every_parameter_and_their_examples_run(name):
    kind = getattr(oxcart, name)
    assert all(f"\n{own} : " in kind.__doc__ for own in inspect.signature(kind).parameters)
    example = doctest.DocTestParser().get_doctest(kind.__doc__, {name: kind}, "", "", 0)
    outcome = doctest.DocTestRunner().run(example)
    assert outcome.attempted > outcome.failed == 0


@pytest.mark.parametrize(
    "bad",
    [
        {"n_estimators": 0},
        {"n_estimators": 2.0},
        {"n_estimators": 10**12},
        {"bootstrap": "yes"},
        {"max_samples": 0.0},
        {"max_samples": np.inf},
        {"oob_score": "accuracy"},
        {"warm_start": None},
        {"class_weight": "even"},
        {"criterion": "poisson"},
        {"max_features": "auto"},
        {"category_penalty": "none"},
    ],
)
def test_bad_parameters_are_named(bad):
    with pytest.raises(InvalidParameterError, match=f"'{next(iter(bad))}' parameter of RandomF"):
        RandomForestClassifier(**bad).fit(FLOWERS, SPECIES)


@pytest.mark.parametrize("name", ["estimators_", "estimators_samples_", "estimator_"])
def test_unfitted_attributes(name):
    with pytest.raises(NotFittedError):
        getattr(RandomForestClassifier(), name)


@pytest.mark.parametrize("table", [X, scipy.sparse.csr_array(X), pd.DataFrame(X).add_prefix("x")])
@pytest.mark.parametrize("y", [Y, np.c_[Y, -(Y**2)]])
def test_out_of_bag_predictions_are_the_mean_of_the_trees_that_did_not_draw_a_row(table, y):
    forest = RandomForestRegressor(30, oob_score=True, max_depth=5, random_state=0).fit(table, y)
    unseen = [~np.isin(np.arange(len(y)), drawn) for drawn in forest.estimators_samples_]
    each = np.array([tree.predict(X) for tree in forest])
    expected = [each[trees, row].mean(axis=0) for row, trees in enumerate(np.transpose(unseen))]
    assert_allclose(forest.oob_prediction_, expected)
    assert forest.oob_score_ == pytest.approx(r2_score(y, expected))


def test_rows_that_every_tree_drew_do_not_spoil_the_score():
    forest = RandomForestRegressor(2, oob_score=mean_absolute_error, random_state=0)
    with pytest.warns(UserWarning, match="Some inputs do not have OOB scores"):
        forest.fit(X, Y + 1e6)
    always = np.intersect1d(*forest.estimators_samples_)
    assert_array_equal(np.flatnonzero(forest.oob_prediction_ == 0), always)
    assert forest.oob_score_ == pytest.approx(
        np.delete(abs(forest.oob_prediction_ - Y - 1e6), always).mean()
    )


def test_out_of_bag_labels_and_durations():
    labels = np.c_[Y > 150, np.ones(len(Y), bool)]
    forest = RandomForestClassifier(30, oob_score=True, random_state=0).fit(X, labels)
    assert forest.oob_decision_function_.shape == (len(Y), 2, 2)
    assert forest.oob_score_ == np.mean((forest.oob_decision_function_[:, 1, 0] > 0.5) == (Y > 150))
    forest = RandomForestRegressor(30, oob_score=True, max_depth=3, random_state=0)
    days = clone(forest).fit(X, Y.astype("timedelta64[D]"))
    assert_allclose(days.oob_prediction_ / np.timedelta64(1, "D"), forest.fit(X, Y).oob_prediction_)
    assert days.oob_score_ == pytest.approx(forest.oob_score_)


def test_out_of_bag_scores_do_not_outlive_their_model():
    forest = flowers(30, oob_score=True)
    assert not hasattr(forest.with_costs({"virginica": 9}), "oob_score_")
    assert not hasattr(forest.with_shrinkage(9), "oob_decision_function_")
    assert forest.with_scores([]).oob_score_ == forest.oob_score_
    assert not hasattr(forest.set_params(oob_score=False).fit(FLOWERS, SPECIES), "oob_score_")


def test_permutation_importance_passes_over_noise():
    table = FLOWERS.assign(noise=np.random.default_rng(0).random(150))
    forest = RandomForestClassifier(50, random_state=0).fit(table, SPECIES)
    mean, error = forest.oob_importances(table, SPECIES)
    assert abs(mean[4]) < 3 * error[4] < 0.1 < mean[2:4].min()
    with pytest.raises(ValueError, match="100 rows"):
        forest.oob_importances(table[:100], SPECIES[:100])


@pytest.mark.filterwarnings("error")
def test_estimators_are_built_on_first_use_and_answer_as_sklearns_do():
    forest = flowers(max_depth=3)
    inspect.getmembers(forest), estimator_html_repr(forest), len(forest), forest.predict(FLOWERS)
    assert "_members" not in vars(forest)
    forest.set_params(max_depth=9)
    assert forest.estimators_ is forest.estimators_
    assert [tree.max_depth for tree in forest] == [3] * 5
    theirs = ensemble.RandomForestClassifier(5, random_state=0).fit(FLOWERS, SPECIES)
    assert [tree.random_state for tree in forest] == [tree.random_state for tree in theirs]
    assert_array_equal(forest[0].classes_, theirs[0].classes_, strict=True)
    for table in (FLOWERS, FLOWERS.to_numpy()):
        mean = np.mean([tree.predict_proba(table) for tree in forest], axis=0)
        assert_allclose(forest.predict_proba(FLOWERS), mean)
    assert_array_equal(forest.apply(FLOWERS).T, [tree.apply(FLOWERS) for tree in forest])


def test_assigning_estimators_changes_the_forest_and_editing_them_is_refused():
    forest, other = flowers(), flowers(8, max_depth=1)
    drawn, trees = forest.estimators_samples_, forest.model_.trees
    forest.estimators_ = forest.estimators_[3:]
    assert forest.model_.trees == trees[3:]
    assert_array_equal(forest.estimators_samples_, drawn[3:])
    forest.estimators_ += other.estimators_[6:]
    assert forest.model_.trees == trees[3:] + other.model_.trees[6:]
    with pytest.raises(TypeError, match="Assign a new list"):
        forest.estimators_.pop()
    with pytest.raises(ValueError, match="new trees"):
        forest.estimators_ = RandomForestRegressor(1).fit(X, Y).estimators_
    assert len(forest) == len(copy.deepcopy(forest.estimators_)) == 4


def through_skops(forest):
    data = skops.io.dumps(forest)
    untrusted = skops.io.get_untrusted_types(data=data)
    assert untrusted == [f"{type(forest).__module__}.{type(forest).__name__}"]
    return skops.io.loads(data, trusted=untrusted)


@pytest.mark.parametrize("again", [lambda it: pickle.loads(pickle.dumps(it)), through_skops])
def test_a_saved_estimator_is_whole(again):
    forest = flowers(30, oob_score=True, warm_start=True, class_weight={"setosa": 1.5})
    size = len(pickle.dumps(forest))
    assert len(forest.estimators_) == 30
    assert len(pickle.dumps(forest)) == size
    loaded = again(forest)
    assert (loaded.model_, loaded.oob_score_) == (forest.model_, forest.oob_score_)
    assert_array_equal(loaded.estimators_samples_, forest.estimators_samples_)
    loaded.set_params(n_estimators=32).fit(FLOWERS, SPECIES)
    assert loaded.model_ == flowers(32, class_weight={"setosa": 1.5}).model_


def test_the_weights_of_the_fit_are_not_the_callers_array():
    weights = np.linspace(1, 2, len(Y))
    forest = RandomForestRegressor(2).fit(X, Y, weights)
    drawn = forest.estimators_samples_
    weights[:200] = 9
    assert_array_equal(forest.estimators_samples_, drawn)


@each_forest
def test_shap_reads_the_forest(name):
    shap = pytest.importorskip("shap")
    y = Y > 150 if "Classifier" in name else Y
    forest = getattr(oxcart, name)(5, max_depth=5, random_state=0).fit(X, y)
    assert_allclose(
        shap.TreeExplainer(forest).shap_values(X[:9]), forest.shap_values(X[:9]), atol=1e-9
    )


def test_the_plain_twin_predicts_and_depends_as_the_forest_does():
    forest = ExtraTreesRegressor(5, max_depth=6, monotonic_cst={"x2": 1}, random_state=0).fit(X, Y)
    twin = forest.to_sklearn()
    assert type(twin) is ensemble.ExtraTreesRegressor
    assert b"oxcart" not in pickle.dumps(twin)
    assert_allclose(twin.predict(X), forest.predict(X))
    assert_allclose(twin.feature_importances_, forest.feature_importances_)
    forest = RandomForestRegressor(5, max_depth=6, random_state=0).fit(X, Y)
    ours, theirs = (
        partial_dependence(it, X, [2], grid_resolution=7) for it in (forest, forest.to_sklearn())
    )
    assert_allclose(ours.average, theirs.average)
    with pytest.raises(ValueError, match="costs"):
        flowers().with_costs({"setosa": 2}).to_sklearn()


def test_skl2onnx_converts_the_forest_with_its_missing_values(skl2onnx):
    runtime = pytest.importorskip("onnxruntime")
    gaps = np.where(np.random.default_rng(0).random(X.shape) < 0.2, np.nan, X)
    forest = RandomForestClassifier(5, random_state=0).fit(gaps, np.digitize(Y, [100, 200]))
    graph = skl2onnx.to_onnx(forest, X[:1], options={"zipmap": False})
    _, shares = runtime.InferenceSession(graph.SerializeToString()).run(None, {"X": gaps})
    assert_allclose(shares, forest.predict_proba(gaps), atol=1e-6)


@each_forest
@pytest.mark.parametrize("depth", [1, None])
def test_skl2onnx_gives_each_trees_leaves_and_paths(skl2onnx, name, depth):
    runtime = pytest.importorskip("onnxruntime")
    gaps = np.where(np.random.default_rng(0).random(X.shape) < 0.2, np.nan, X)[:80]
    y = np.digitize(Y[:80], [100, 200])
    forest = getattr(oxcart, name)(6, max_depth=depth, random_state=0).fit(gaps, y)
    options = {"decision_leaf": True, "decision_path": True}
    options |= {"zipmap": False} if "Classifier" in name else {}
    graph = skl2onnx.to_onnx(forest, X[:1], options=options if depth else {id(forest): options})
    *_, paths, leaves = runtime.InferenceSession(graph.SerializeToString()).run(None, {"X": gaps})
    assert_array_equal(leaves, forest.apply(gaps))
    passed = [list(map(int, "".join(row))) for row in paths]
    assert_array_equal(passed, forest.decision_path(gaps)[0].toarray())


def test_skl2onnx_converts_several_outputs_cut_between_neighbouring_floats(skl2onnx):
    runtime = pytest.importorskip("onnxruntime")
    rng = np.random.default_rng(0)
    close = (1 + rng.integers(0, 9, (60, 3)) * 2.0**-23).astype(np.float32)
    close[rng.random(close.shape) < 0.2] = np.nan
    forest = RandomForestClassifier(4, random_state=0).fit(close, rng.integers(0, 3, (60, 2)))
    graph = skl2onnx.to_onnx(forest, close[:1], options={"zipmap": False})
    _, shares = runtime.InferenceSession(graph.SerializeToString()).run(None, {"X": close})
    assert_allclose(shares, forest.predict_proba(close), atol=1e-6)


def test_skl2onnx_routes_doubles_that_lie_on_a_threshold(skl2onnx):
    runtime = pytest.importorskip("onnxruntime")
    tenths = np.c_[:40] / 10
    forest = RandomForestClassifier(2, bootstrap=False).fit(tenths[::2], np.arange(20) % 3)
    on_cuts = np.c_[np.unique(forest.model_.trees[0].nodes.threshold)]
    graph = skl2onnx.to_onnx(forest, on_cuts, options={"zipmap": False})
    labels, _ = runtime.InferenceSession(graph.SerializeToString()).run(None, {"X": on_cuts})
    assert_array_equal(labels, forest.predict(on_cuts))


def test_the_plain_twin_adds_trees_but_claims_no_bootstrap_samples():
    twin = flowers(5).to_sklearn()
    assert not hasattr(twin, "estimators_samples_")
    assert len(twin.set_params(warm_start=True, n_estimators=6).fit(FLOWERS, SPECIES)) == 6
    with pytest.raises(ValueError, match="out-of-bag rows are unknown"):
        _ = twin.estimators_samples_
    with pytest.raises(ValueError, match="out-of-bag rows are unknown"):
        twin.set_params(oob_score=True, n_estimators=7).fit(FLOWERS, SPECIES)
    assert twin.set_params(warm_start=False, n_estimators=30).fit(FLOWERS, SPECIES).oob_score_ > 0.9
    whole = ExtraTreesRegressor(2).fit(X, Y).to_sklearn()
    assert_array_equal(whole.estimators_samples_, [range(len(Y))] * 2)


@pytest.mark.parametrize("again", [lambda it: pickle.loads(pickle.dumps(it)), through_skops])
def test_each_tree_reports_the_parameters_that_it_grew_with(again):
    def grown(kind):
        forest = kind(2, max_depth=1, max_features=3, warm_start=True).fit(X, Y)
        forest.set_params(n_estimators=3, max_depth=2, min_samples_leaf=4).fit(X, Y)
        return forest.set_params(n_estimators=5, max_features=7).fit(X, Y).set_params(max_depth=9)

    def reported(forest):
        return [(it.max_depth, it.min_samples_leaf, it.max_features_) for it in forest]

    forest = again(grown(RandomForestRegressor))
    expected = reported(grown(ensemble.RandomForestRegressor))
    assert reported(forest) == reported(forest.to_sklearn()) == expected
    forest.estimators_ = forest.estimators_[::-2]
    assert reported(again(forest)) == expected[::-2]


def test_the_estimator_passes_on_the_calls_of_its_model(tmp_path):
    forest = flowers()
    forest.save(tmp_path / "forest.oxcart")
    assert oxcart.load(tmp_path / "forest.oxcart") == forest.model_
    row = FLOWERS.iloc[70].to_dict()
    assert forest.predict_one(row) == forest.predict(FLOWERS)[70]
    assert_array_equal(forest.predict_proba_one(row), forest.predict_proba(FLOWERS)[70])
    assert forest.with_shrinkage(4).model_ == flowers(shrinkage=4).model_
