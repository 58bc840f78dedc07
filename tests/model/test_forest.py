"""`oxcart.Forest`, against the mean of its trees taken one by one."""

import pickle
import zlib

import numpy as np
import pytest
from model_tables import bagged, banded, classifier, mixed_frame, numeric_table, regressor
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import oxcart
from oxcart import _core

X, Y = numeric_table(0, 400, gaps=0.05)
FRAME = mixed_frame(200)
CASES = {
    "two classes": (classifier, X, Y > 0, {}),
    "mixed leaves": (classifier, X, banded(Y, 5), {"min_samples_leaf": 9}),
    "every kind of column": (classifier, FRAME, np.array(list("abc"))[np.arange(200) % 3], {}),
    "numbers": (regressor, X, Y, {}),
    "two outputs": (regressor, X, np.c_[Y, Y**2], {"max_leaf_nodes": 30}),
}


@pytest.fixture(scope="module", params=CASES)
def case(request):
    fit, X, y, parameters = CASES[request.param]
    return *bagged(fit, X, y, **parameters), X, y


def values(model, X, **options):
    return (model.predict if model.classes is None else model.predict_proba)(X, **options)


def test_it_predicts_the_mean_of_its_trees(case):
    forest, _, X, _ = case
    expected = sum(values(tree, X) for tree in forest.trees) / 7
    assert_array_equal(values(forest, X), expected)
    for count in (1, 3):
        assert_array_equal(values(forest, X[:count]), expected[:count])
    rows = X if isinstance(X, np.ndarray) else X.to_dict("records")
    if forest.classes is not None:
        assert_array_equal([forest.predict_proba_one(row) for row in rows], expected)
        expected = forest.classes[expected.argmax(axis=1)]
    assert_array_equal(forest.predict(X), expected)
    assert_array_equal([forest.predict_one(row) for row in rows], expected)


def test_leaves_and_paths_are_those_of_its_trees(case):
    forest, _, X, _ = case
    assert_array_equal(forest.apply(X).T, [tree.apply(X) for tree in forest.trees])
    paths = forest.decision_path(X)
    assert (paths != sparse.hstack([tree.decision_path(X) for tree in forest.trees])).nnz == 0
    assert_array_equal(np.diff(forest.node_starts), [len(tree.nodes) for tree in forest.trees])


def test_shap_values_and_importances_are_means(case):
    forest, _, X, _ = case
    shap = forest.shap_values(X[:20])
    assert_allclose(shap, sum(tree.shap_values(X[:20]) for tree in forest.trees) / 7, atol=1e-13)
    assert_allclose(shap.sum(axis=1) + forest.expected_value, values(forest, X[:20]), atol=1e-12)
    assert_allclose(
        forest.feature_importances, sum(t.feature_importances for t in forest.trees) / 7
    )


@pytest.mark.parametrize("columns", [4, 3_000])
def test_threads_and_the_kind_of_table_change_nothing(columns):
    table = sparse.hstack(
        [sparse.csr_array(np.nan_to_num(X)), sparse.csr_array((400, columns - 4))]
    )
    forest, _ = bagged(regressor, table.tocsc(), Y)
    tall = sparse.vstack([table] * 10).tocsr()
    expected = np.tile(sum(tree.predict(table) for tree in forest.trees) / 7, 10)
    for n_jobs in (1, 3):
        assert_array_equal(forest.predict(tall, n_jobs=n_jobs), expected)
    assert_array_equal(
        forest.predict(np.asfortranarray(table.toarray(), np.float64)), expected[:400]
    )
    assert forest.predict(tall[:0]).shape == (0,)


def test_values_that_single_precision_cannot_tell_apart():
    X = 1e9 + np.arange(300.0)[:, np.newaxis] * 1e-3
    tree = regressor(X, Y[:300])
    forest = oxcart.Forest(_core.Forest([tree.tree] * 2), tree.schema)
    for model in (tree, forest):
        assert_array_equal(model.predict(X), Y[:300])
        assert_array_equal([model.predict_one(row) for row in X], Y[:300])


def test_huge_values_do_not_overflow():
    forest, _ = bagged(regressor, X, np.sign(Y) * np.float64(1.7e308))
    small, _ = bagged(regressor, X, np.sign(Y))
    assert_allclose(forest.predict(X) / 1.7e308, small.predict(X), atol=1e-15)


def test_costs_act_on_the_mean_probabilities(tmp_path):
    plain, _ = bagged(classifier, X, banded(Y, 3))
    forest = plain.with_shrinkage(3).with_costs({2: 4})
    expected = (forest.predict_proba(X) * [1, 1, 4]).argmax(axis=1)
    forest.save(tmp_path / "forest")
    again = oxcart.load(tmp_path / "forest")
    assert_array_equal(again.predict(X), expected)
    assert_array_equal([again.predict_one(row) for row in X], expected)
    assert again.trees[3] == plain.trees[3].with_shrinkage(3).with_costs({2: 4})


def test_out_of_bag_predictions_use_only_the_trees_that_missed_the_row(case):
    forest, in_bag, X, _ = case
    each = np.array([values(tree, X) for tree in forest.trees], dtype=float)
    each[in_bag > 0] = np.nan
    with pytest.warns(RuntimeWarning, match="empty slice"):
        expected = np.nanmean(each, axis=0)
    assert_allclose(forest.oob_predict(X, in_bag), expected, atol=1e-14)
    with pytest.raises(ValueError, match="in_bag"):
        forest.oob_predict(X, in_bag[:, 1:])


@pytest.mark.parametrize("y", [Y, Y > 0])
def test_permutation_importances_equal_those_of_shuffling_whole_columns(y):
    forest, in_bag = bagged(classifier if y.dtype == bool else regressor, X, y, 40)
    rng, weights = np.random.default_rng(0), np.where(X[:, 1] > 0, 5.0, 1.0)
    rises, counted = np.zeros((40, 4)), weights
    if y.dtype == bool:
        counted = weights / np.where(y, weights[y].sum(), weights[~y].sum())
    for own, tree, drawn in zip(rises, forest.trees, in_bag, strict=True):
        out = drawn == 0
        for column in range(4):
            shuffled = X[out]
            shuffled[:, column] = rng.permutation(shuffled[:, column])
            after, before = ((tree.predict(it) * 1.0 - y[out]) ** 2 for it in (shuffled, X[out]))
            own[column] = np.average(after - before, weights=counted[out])
    found = forest.oob_importances(X, y, in_bag, weights)
    assert (np.abs(found.mean - rises.mean(axis=0)) < 4 * found.error).all()
    assert_allclose(found.error, rises.std(axis=0) / np.sqrt(39), rtol=0.4)
    assert found.mean.argmin() == 2
    order = rng.permutation(len(y))
    again = forest.oob_importances(X[order], y[order], in_bag[:, order], weights[order], n_jobs=1)
    assert_array_equal(again, found)
    with pytest.raises(ValueError, match="no row is out of bag"):
        forest.oob_importances(X, y, in_bag + 1)


def test_the_predictor_of_a_rare_class_is_important():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4_000, 4))
    y = rng.random(4_000) < np.where(X[:, 0] > 1, 0.25, 0.01)
    forest, in_bag = bagged(classifier, X, y, 20)
    mean, error = forest.oob_importances(X, y, in_bag)
    assert mean[0] > max(10 * error[0], 3 * mean[1:].max())


def test_trees_can_be_added(case):
    forest, *_ = case
    first = oxcart.Forest(_core.Forest(forest.forest.trees[:3]), forest.schema)
    assert first.with_trees(forest.trees[3:]) == forest != first


def test_trees_of_other_levels_or_classes_are_refused():
    fit = lambda levels, y: classifier(np.c_[levels], y, categorical_features=[0])  # noqa: E731
    tree = fit([1, 2], ["a", "b"])
    forest = oxcart.Forest(_core.Forest([tree.tree]), tree.schema)
    with pytest.raises(ValueError, match="'x0' differs"):
        forest.with_trees([fit([1, 3], ["a", "b"])])
    with pytest.raises(ValueError, match="classes"):
        forest.with_trees([fit([1, 2], ["a", "c"])])
    with pytest.raises(ValueError, match="tree 1 has other columns"):
        _core.Forest([tree.tree, regressor(X, Y).tree])


def test_calls_for_one_tree_say_so(case):
    for name in ("rules", "prune", "nodes", "to_sql", "explain"):
        with pytest.raises(AttributeError, match=rf"only one tree.*trees\[0\]\.{name}"):
            getattr(case[0], name)
    with pytest.raises(AttributeError, match="no attribute 'nonsense'"):
        _ = case[0].nonsense


def test_it_survives_a_file_and_a_pickle(case, tmp_path):
    forest, *_ = case
    forest.save(tmp_path / "forest")
    assert oxcart.load(tmp_path / "forest") == forest == pickle.loads(pickle.dumps(forest))
    assert pickle.loads(pickle.dumps(forest.forest)) == forest.forest


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("classifies", [False, True])
def test_it_is_a_third_of_scikit_learns_size(dtype, classifies):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2_000, 4)).astype(dtype)
    y = X[:, 0] + rng.normal(size=2_000)
    forest, _ = bagged(*((classifier, X, y > 0) if classifies else (regressor, X, y)), 2)
    # scikit-learn pickles 64 bytes for a node, and 8 for each of its values.
    assert len(pickle.dumps(forest)) < forest.forest.node_count * (80 if classifies else 72) / 3


@pytest.mark.parametrize("fit", [classifier, regressor])
def test_every_truncation_and_changed_byte_is_refused_or_harmless(fit):
    forest, _ = bagged(fit, FRAME[["text", "number"]], np.arange(200) % 3, 2, max_leaf_nodes=5)
    data = _core.encode_model(forest.forest, forest.schema)
    for at in range(len(data)):
        with pytest.raises(ValueError, match="truncated"):
            _core.decode_model(data[:at])
        for flip in (1, 0x80):
            changed = bytearray(data)
            changed[at] ^= flip
            with pytest.raises(ValueError, match=r"edited|newer|truncated|not an oxcart"):
                _core.decode_model(bytes(changed))
            # A forger mends the checksum, so the structure is checked by itself.
            changed[24:28] = zlib.crc32(changed[28:]).to_bytes(4, "little")
            try:
                forged, _ = _core.decode_model(bytes(changed))
            except ValueError:
                continue
            assert np.isfinite(forged.predict_values(np.zeros((2, 2)))).all()
