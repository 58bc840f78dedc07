"""The estimators inside scikit-learn's tools and other libraries."""

import copy
import pickle

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context, tree
from sklearn.datasets import load_diabetes, load_iris
from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor, BaggingClassifier
from sklearn.inspection import partial_dependence
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_limits

import oxcart
from oxcart import DecisionTreeClassifier, DecisionTreeRegressor

IRIS = load_iris(return_X_y=True)
DIABETES = load_diabetes(return_X_y=True)
NAMES = [
    f"{kind}Tree{task}" for kind in ("Decision", "Extra") for task in ("Classifier", "Regressor")
]
FRUIT = pd.DataFrame({"fruit": ["apple", "fig", "kiwi", "plum"] * 10, "size": np.arange(40.0) // 4})
PRICE = np.tile([1.0, 5, 1, 5], 10) + (FRUIT["size"] >= 5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", [*NAMES, "DecisionTreeClassifierCV", "DecisionTreeRegressorCV"])
def test_check_estimator(name):
    check_estimator(getattr(oxcart, name)())


@pytest.mark.parametrize("name", NAMES)
def test_same_parameters_and_class_as_sklearn(name):
    ours, theirs = getattr(oxcart, name)(), getattr(tree, name)()
    assert isinstance(ours, type(theirs))
    shared = theirs.get_params() | {"categorical_features": "from_dtype"}
    assert ours.get_params().items() >= shared.items()


def test_grid_search_over_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), DecisionTreeClassifier())
    search = GridSearchCV(pipeline, {"decisiontreeclassifier__max_depth": [1, 3]}).fit(*IRIS)
    assert search.best_estimator_[-1].get_depth() == 3
    assert search.best_score_ > 0.9


def test_ensembles():
    stump = DecisionTreeClassifier(max_depth=1)
    assert AdaBoostClassifier(stump, random_state=0).fit(*IRIS).score(*IRIS) > 0.95
    bagging = BaggingClassifier(DecisionTreeClassifier(), max_features=3, random_state=0)
    assert bagging.fit(*IRIS).score(*IRIS) > 0.95
    boosted = AdaBoostRegressor(DecisionTreeRegressor(max_depth=4), random_state=0)
    assert boosted.fit(*DIABETES).score(*DIABETES) > 0.6


def test_ensemble_on_text():
    bagging = BaggingClassifier(DecisionTreeClassifier(max_depth=1), random_state=0)
    assert bagging.fit(FRUIT, PRICE > 3).score(FRUIT, PRICE > 3) == 1


def test_bagging_keeps_integer_levels_only_if_they_are_named():
    codes = FRUIT.assign(fruit=pd.Categorical(np.arange(40) % 4))
    for named, kind in ("from_dtype", "number"), ([0], "category"):
        bagging = BaggingClassifier(DecisionTreeClassifier(categorical_features=named), 2)
        assert bagging.fit(codes, PRICE > 3)[0].model_.schema.columns[0].kind == kind


@pytest.mark.parametrize("features", [[2], [2, 8]])
def test_partial_dependence_equals_sklearns(features):
    X, y = DIABETES[0].astype(np.float32), DIABETES[1]
    ours = DecisionTreeRegressor(max_depth=5).fit(X, y)
    ours, theirs = (partial_dependence(e, X, features) for e in (ours, ours.to_sklearn()))
    assert_allclose(ours.average, theirs.average)


@pytest.mark.parametrize("method", ["auto", "brute"])
def test_partial_dependence_on_categories(method):
    estimator = DecisionTreeRegressor().fit(FRUIT, PRICE)
    options = {"categorical_features": ["fruit"], "method": method}
    result = partial_dependence(estimator, FRUIT, ["fruit"], **options)
    assert_allclose(result.average, [[1.5, 5.5, 1.5, 5.5]])
    result = partial_dependence(estimator, FRUIT, ["fruit", "size"], grid_resolution=2, **options)
    assert_allclose(result.average, [[[1, 2], [5, 6], [1, 2], [5, 6]]])


def test_sklearns_own_exporters():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    pytest.importorskip("matplotlib.backends.backend_agg").FigureCanvasAgg(figure)
    estimator = DecisionTreeClassifier(max_depth=1).fit(*IRIS)
    boxes = tree.plot_tree(estimator, ax=figure.subplots())
    assert boxes[0].get_text().startswith("x[3] <= 0.8")
    assert "feature_3 <= 0.80" in tree.export_text(estimator)


def test_shap_package():
    shap = pytest.importorskip("shap")
    for estimator, (X, y) in (
        (DecisionTreeClassifier(), IRIS),
        (DecisionTreeRegressor(), DIABETES),
    ):
        X = X.astype(np.float32)
        explainer = shap.TreeExplainer(estimator.set_params(max_depth=5).fit(X, y))
        predict = getattr(estimator, "predict_proba", estimator.predict)
        values = explainer.shap_values(X)
        assert_allclose(values.sum(axis=1) + explainer.expected_value, predict(X), atol=1e-9)
        assert_allclose(estimator.shap_values(X), values, atol=1e-9)


@pytest.mark.parametrize("name", [*NAMES, "DecisionTreeClassifierCV"])
@pytest.mark.parametrize("n_outputs", [1, 2])
def test_to_sklearn(name, n_outputs):
    X, y = load_iris(return_X_y=True, as_frame=True)
    X.iloc[::7, 2] = np.nan
    y = y if n_outputs == 1 else np.c_[y, y > 0]
    ours = getattr(oxcart, name)(random_state=0).fit(X, y)
    pickled = pickle.dumps(ours.to_sklearn())
    plain = pickle.loads(pickled)
    assert b"oxcart" not in pickled
    assert type(plain) is getattr(tree, name.removesuffix("CV"))
    assert_array_equal(plain.predict(X), ours.predict(X))
    assert_array_equal(plain.decision_path(X).toarray(), ours.decision_path(X).toarray())
    assert_allclose(plain.feature_importances_, ours.feature_importances_)
    assert plain.fit(X, y).get_n_leaves() > 1


def test_tree_routes_decimal_midpoints_like_the_model_after_a_cast():
    X = (np.arange(0, 600, 2) / 100).reshape(-1, 1)
    every_hundredth = (np.arange(600) / 100).reshape(-1, 1)
    estimator = DecisionTreeRegressor().fit(X, X[:, 0])
    cast = every_hundredth.astype(np.float32)
    assert_array_equal(estimator.tree_.apply(cast), estimator.apply(every_hundredth))


@pytest.mark.filterwarnings("ignore:The tree cuts")
@pytest.mark.parametrize(
    "values", [[1 + 5e-8, 1 + 1.3e-7], [1, 1e300], [-1e300, 1], [-np.inf, np.inf]]
)
def test_tree_separates_neighbours_that_the_cast_keeps_apart(values):
    X = np.reshape(values, (-1, 1))
    with np.errstate(over="ignore"):
        cast = X.astype(np.float32)
    assert list(DecisionTreeRegressor().fit(X, [0, 1]).tree_.apply(cast)) == [1, 2]


@pytest.mark.parametrize(("step", "leaves"), [(1, 2), (300, 2), (300, None), (3600, None)], ids=str)
def test_cuts_that_are_too_fine_for_float32(step, leaves):
    X = pd.DataFrame({"time": 1.7e9 + step * np.arange(500)})
    estimator = DecisionTreeRegressor(max_leaf_nodes=leaves).fit(X, np.arange(500))
    with pytest.warns(UserWarning, match=r"'time'.*float32"):
        assert estimator.tree_.n_leaves == (leaves or 500)
    with pytest.raises(ValueError, match=r"'time'.*float32"):
        estimator.to_sklearn()


@pytest.mark.filterwarnings("error")
def test_ordinary_numbers_are_not_too_fine():
    rng = np.random.default_rng(0)
    X, new = (np.c_[rng.normal(size=1000), rng.integers(0, 500, 1000) + 10**7] for _ in range(2))
    estimator = DecisionTreeRegressor().fit(X, rng.normal(size=1000))
    assert_array_equal(estimator.to_sklearn().predict(new), estimator.predict(new))
    assert estimator.tree_.n_leaves == 1000


@pytest.mark.parametrize("copied", [lambda same: same, copy.deepcopy])
def test_edits_that_the_model_would_not_follow_are_refused(copied):
    estimator = copied(DecisionTreeClassifier().fit(*IRIS))
    fitted = estimator.tree_
    for array in (fitted.children_left, fitted.threshold, fitted.value, estimator.classes_):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1
    for owner, name, value in [
        (estimator, "tree_", fitted),
        (fitted, "node_count", 1),
        (estimator, "classes_", np.array(["a", "b", "c"])),
    ]:
        with pytest.raises(AttributeError, match=r"tree_ is|classes_ cannot"):
            setattr(owner, name, value)
    estimator.classes_ = np.arange(3)
    plain = estimator.to_sklearn()
    plain.tree_.children_left[0] = plain.tree_.children_right[0] = -1
    assert set(plain.apply(IRIS[0])) == {0}
    assert type(copy.deepcopy(fitted)) is type(plain.tree_)


def test_the_read_only_tree_keeps_its_methods():
    X = DIABETES[0].astype(np.float32)
    estimator = DecisionTreeRegressor(max_depth=2).fit(X, DIABETES[1])
    fitted = estimator.tree_
    assert fitted.compute_node_depths().tolist() == [1, 2, 3, 3, 2, 3, 3]
    assert_allclose(fitted.compute_feature_importances(), estimator.feature_importances_)
    assert_array_equal(fitted.predict(X).ravel(), estimator.predict(X))
    assert fitted.decision_path(X).sum() == 3 * len(X)


def test_shrunken_values_reach_sklearns_forms():
    X, y = IRIS
    estimator = DecisionTreeClassifier().fit(X, y)
    assert estimator.tree_.value.max() == 1
    estimator.model_ = estimator.model_.with_shrinkage(30)
    shares = estimator.predict_proba(X)
    assert shares.max() < 1
    assert_array_equal(estimator.tree_.value[estimator.apply(X), 0], shares)
    assert_allclose(estimator.to_sklearn().predict_proba(X), shares)


def test_costs_that_change_a_class_have_no_sklearn_form():
    estimator = DecisionTreeClassifier(max_depth=2).fit(*IRIS)
    estimator.model_ = estimator.model_.with_costs({2: 1.01})
    assert_array_equal(estimator.to_sklearn().predict(IRIS[0]), estimator.predict(IRIS[0]))
    estimator.model_ = estimator.model_.with_costs({2: 50})
    with pytest.raises(ValueError, match="costs"):
        estimator.to_sklearn()
    with pytest.warns(UserWarning, match="costs"):
        assert estimator.tree_.n_leaves == 3


def test_what_to_sklearn_returns_can_be_fitted_again():
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    plain = DecisionTreeRegressor(monotonic_cst={"bmi": 1}).fit(X, y).to_sklearn()
    assert plain.fit(X, y).monotonic_cst[:3] == [0, 0, 1]


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "DecisionTreeRegressorCV"])
def test_skops(name):
    skops = pytest.importorskip("skops.io")
    estimator = getattr(oxcart, name)().fit(FRUIT, PRICE)
    saved = skops.dumps(estimator)
    untrusted = skops.get_untrusted_types(data=saved)
    assert untrusted == [f"{type(estimator).__module__}.{name}"]
    loaded = skops.loads(saved, trusted=untrusted)
    assert loaded.model_ == estimator.model_
    assert_array_equal(loaded.predict(FRUIT), estimator.predict(FRUIT))


@pytest.mark.parametrize("name", [*NAMES, "DecisionTreeClassifierCV"])
@pytest.mark.parametrize("in_pipeline", [False, True])
def test_skl2onnx_routes_missing_values_as_the_model_does(skl2onnx, name, in_pipeline):
    X, y = IRIS[0].astype(np.float32), IRIS[1]
    X[np.random.default_rng(0).random(X.shape) < 0.2] = np.nan
    estimator = getattr(oxcart, name)(random_state=0)
    whole = make_pipeline(StandardScaler(), estimator) if in_pipeline else estimator
    whole.fit(X, y)

    def run(**options):
        graph = skl2onnx.to_onnx(whole, X[:1], options=options or None)
        session = onnxruntime.InferenceSession(graph.SerializeToString())
        return [output.name for output in session.get_outputs()], session.run(None, {"X": X})

    names, (predicted, *_) = run()
    assert_allclose(predicted.ravel(), whole.predict(X), rtol=1e-6)
    if "Classifier" in name:
        assert names == ["output_label", "output_probability"]
        assert_allclose(run(zipmap=False)[1][1], whole.predict_proba(X), atol=1e-6)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "ExtraTreesClassifier"])
def test_skl2onnx_takes_infinite_thresholds(skl2onnx, name):
    X = np.array([[-np.inf], [1], [np.inf], [np.nan]], np.float32)
    estimator = getattr(oxcart, name)(random_state=0).fit(X, [1, 2, 2, 8])
    session = onnxruntime.InferenceSession(skl2onnx.to_onnx(estimator, X).SerializeToString())
    assert session.run(None, {"X": X})[0].tolist() == [1, 2, 2, 8]
    assert "floats: inf" in str(skl2onnx.to_onnx(estimator, X.astype(np.float64)))


def test_threadpool_limits(monkeypatch):
    asked = []
    monkeypatch.setattr(
        oxcart.Model, "_predict_encoded", lambda _, table, n_jobs: asked.append(n_jobs)
    )
    estimator = DecisionTreeRegressor().fit(*DIABETES)
    with threadpool_limits(1):
        estimator.predict(DIABETES[0])
        estimator.set_params(n_jobs=3).predict(DIABETES[0])
    assert asked == [1, 3]


def test_sparse_interface():
    estimator = DecisionTreeClassifier().fit(*IRIS)
    for interface, kind in ("sparray", sparse.csr_array), ("spmatrix", sparse.csr_matrix):
        with config_context(sparse_interface=interface):
            assert type(estimator.decision_path(IRIS[0])) is kind


def test_category_splits_have_no_sklearn_form():
    estimator = DecisionTreeRegressor().fit(FRUIT, PRICE)
    with pytest.raises(AttributeError, match=r"'fruit'.*model_"):
        _ = estimator.tree_
    with pytest.raises(ValueError, match=r"'fruit'.*model_"):
        estimator.to_sklearn()
    assert list(estimator.is_categorical_) == [True, False]


@pytest.mark.filterwarnings("error")
def test_notebook_display_needs_no_tree():
    for X, y in [(FRUIT, PRICE), ([[1.7e9], [1.7e9 + 1]], [0, 1])]:
        assert "DecisionTreeRegressor" in DecisionTreeRegressor().fit(X, y)._repr_html_()


def test_tree_is_not_pickled():
    estimator = DecisionTreeClassifier().fit(*IRIS)
    before = pickle.dumps(estimator)
    assert estimator.tree_ is estimator.tree_
    assert pickle.dumps(estimator) == before


def test_model_calls(tmp_path):
    estimator = DecisionTreeRegressor().fit(FRUIT, PRICE)
    row = {"fruit": "fig", "size": 8}
    estimator.save(tmp_path / "tree.json")
    assert estimator.predict_one(row) == oxcart.load(tmp_path / "tree.json").predict_one(row) == 6
    assert len(estimator.rules()) == 4
    assert "fig" in str(estimator.explain(row))
    for text in (estimator.to_sql("sqlite"), estimator.to_python(), estimator.to_html()):
        assert "fruit" in text


def test_partial_dependence_of_several_outputs():
    grid = np.indices((4, 3)).reshape(2, -1).T.astype(float)
    outputs = np.c_[grid[:, 0] * grid[:, 1], grid[:, 1] - grid[:, 0]]
    estimator = oxcart.DecisionTreeRegressor().fit(grid, outputs)
    found = partial_dependence(estimator, grid, [0], method="recursion")["average"]
    assert_allclose(found, [[0, 1, 2, 3], [1, 0, -1, -2]], atol=1e-15)


def test_any_import_from_sklearn_tree_can_be_swapped():
    for name in [*tree.__all__, "_tree"]:
        assert getattr(oxcart, name) is getattr(oxcart.tree, name)
    assert isinstance(oxcart.DecisionTreeClassifier(), oxcart.BaseDecisionTree)
