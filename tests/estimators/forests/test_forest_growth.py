"""The trees of a forest, and the rows that they draw."""

import copy
import signal

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chisquare
from sklearn.base import clone
from sklearn.utils.class_weight import compute_sample_weight

import oxcart
from oxcart import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    _core,
)
from oxcart.fitting.forest import Bagging, fit_forest
from oxcart.fitting.settings import Settings

RNG = np.random.default_rng(0)
ROWS = 300
# Few values, so that some rows are equal in X and differ in y or in weight.
GRID = RNG.integers(0, 4, (ROWS, 4)).astype(float)
GAPS = np.where(RNG.random((ROWS, 5)) < 0.1, np.nan, RNG.normal(size=(ROWS, 5)))
FRAME = pd.DataFrame(GAPS).add_prefix("x").assign(town=RNG.choice([*"abcdefgh", None], ROWS))
SPARSE = scipy.sparse.random_array((ROWS, 30), density=0.1, format="csr", rng=RNG)
TABLES = {"grid": GRID, "gaps": GAPS, "frame": FRAME, "sparse": SPARSE}
AMOUNT = GRID[:, 0] + np.nan_to_num(GAPS[:, 0]) + RNG.normal(size=ROWS)
GRADE = np.digitize(AMOUNT, [0.5, 3.5])
WEIGHT = RNG.uniform(0.1, 3, ROWS) * (RNG.random(ROWS) > 0.1)

FORESTS = {
    "gini": (RandomForestClassifier(), GRADE),
    "entropy": (RandomForestClassifier(criterion="entropy", min_samples_leaf=3), GRADE > 0),
    "balanced": (RandomForestClassifier(class_weight="balanced", max_samples=0.6), GRADE),
    "two labels": (RandomForestClassifier(max_leaf_nodes=20), np.c_[GRADE, GRADE > 0]),
    "mean": (RandomForestRegressor(ccp_alpha=0.01, shrinkage=5.0), AMOUNT),
    "median": (RandomForestRegressor(criterion="absolute_error", max_features=2), AMOUNT),
    "poisson": (RandomForestRegressor(criterion="poisson", min_weight_fraction_leaf=0.02), GRADE),
    "two numbers": (RandomForestRegressor(max_samples=900), np.c_[AMOUNT, GRADE]),
    "extra classes": (ExtraTreesClassifier(), GRADE),
    "extra numbers": (ExtraTreesRegressor(bootstrap=True, min_impurity_decrease=0.01), AMOUNT),
}


def small(forest, **parameters):
    return clone(forest).set_params(**{"n_estimators": 3, "random_state": 0} | parameters)


def counts_of(forest, rows=ROWS):
    return np.array([np.bincount(drawn, minlength=rows) for drawn in forest.estimators_samples_])


def assert_same_up_to_ties(*trees):
    """A forest breaks ties by the ranks of the whole table, so only the gain must agree there."""
    got, expected = (tree.model_.nodes for tree in trees)

    def loss_of_children(nodes, at):
        children = [nodes.children_left[at], nodes.children_right[at]]
        return nodes.impurity[children] @ nodes.weighted_n_node_samples[children]

    def split(nodes, at):
        rows = nodes.n_node_samples[nodes.children_left[at]]
        return nodes.feature[at], str(nodes.threshold[at]), nodes.missing_go_to_left[at], rows

    pending = [(0, 0)]
    for one, other in pending:
        assert got.n_node_samples[one] == expected.n_node_samples[other]
        assert got.weighted_n_node_samples[one] == pytest.approx(
            expected.weighted_n_node_samples[other]
        )
        assert abs(got.value[one] - expected.value[other]).max() < 1e-9
        assert (got.children_left[one] < 0) == (expected.children_left[other] < 0)
        if got.children_left[one] < 0:
            continue
        if split(got, one) == split(expected, other):
            pending.append((got.children_left[one], expected.children_left[other]))
            pending.append((got.children_right[one], expected.children_right[other]))
        else:
            assert loss_of_children(got, one) == pytest.approx(loss_of_children(expected, other))
    assert len(pending) > 4


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("name", FORESTS)
def test_each_tree_is_the_single_tree_of_its_seed_and_its_draws(name, table):
    (forest, y), X = FORESTS[name], TABLES[table]
    for weights in (None, WEIGHT):
        forest = small(forest).fit(X, y, weights)
        for tree, counts in zip(forest, counts_of(forest), strict=True):
            assert_same_up_to_ties(
                tree, clone(tree).fit(X, y, counts if forest.bootstrap else weights)
            )


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("name", FORESTS)
def test_same_forest_for_any_order_of_rows_and_any_threads(name, table):
    (forest, y), X = FORESTS[name], TABLES[table]
    order = np.random.default_rng(1).permutation(ROWS)
    shuffled = X.iloc[order] if table == "frame" else X[order]
    for weights, moved in ((None, None), (WEIGHT, WEIGHT[order])):
        first = small(forest, n_jobs=1).fit(X, y, weights)
        assert small(forest, n_jobs=3).fit(shuffled, y[order], moved).model_ == first.model_


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(("task", "y"), [("Classifier", GRADE), ("Regressor", AMOUNT)])
def test_one_tree_without_draws_is_the_single_tree_up_to_ties(task, y, table):
    X, forest = TABLES[table], getattr(oxcart, f"RandomForest{task}")
    for weights in (None, WEIGHT):
        one = forest(1, bootstrap=False, max_features=None, max_depth=4).fit(X, y, weights)
        tree = getattr(oxcart, f"DecisionTree{task}")(max_depth=4).fit(X, y, weights)
        # Tied splits gain the same, and these tables have no tie that parts the rows otherwise.
        (own,) = one.model_.trees
        assert_array_equal(own.nodes.feature[0], tree.model_.nodes.feature[0])
        assert_array_equal(
            np.sort(own.nodes.n_node_samples), np.sort(tree.model_.nodes.n_node_samples)
        )
        assert_array_equal(one.predict(X), tree.predict(X))


def test_units_and_storage_do_not_change_the_draws():
    forest = small(RandomForestRegressor())
    expected = counts_of(forest.fit(GRID, AMOUNT, WEIGHT))
    for X in (np.exp(GRID), GRID.astype(np.float32), scipy.sparse.csc_array(GRID)):
        assert_array_equal(counts_of(forest.fit(X, 3 * AMOUNT + 7, WEIGHT * 1e-200)), expected)


@pytest.mark.parametrize("weights", [np.ones(8), np.array([1, 0, 2, 30, 0.5, 1e-12, 7, 3])])
def test_a_row_is_drawn_in_proportion_to_its_weight(weights):
    X, y = np.arange(8.0)[:, None], np.arange(8.0)
    counts = counts_of(
        RandomForestRegressor(50, max_samples=400, random_state=0).fit(X, y, weights), 8
    )
    assert (counts.sum(axis=1) == 400).all()
    likely = weights > 1e-6
    assert not counts[:, ~likely].any()
    expected = 400 * weights[likely] / weights[likely].sum()
    # Too small a scatter would show trees that draw alike, and too large a one wrong chances.
    statistic = chisquare(counts[:, likely].ravel(), np.tile(expected, 50), ddof=49)
    assert 0.001 < statistic.pvalue < 0.999
    assert chisquare(counts[:, likely].sum(axis=0), 50 * expected).pvalue > 0.001


def test_whole_weights_draw_as_copies_of_the_rows_would():
    copies = np.random.default_rng(0).integers(0, 4, ROWS)
    originals = np.arange(ROWS).repeat(copies)
    forest = small(RandomForestRegressor(max_samples=0.5))
    weighted = forest.fit(GAPS, AMOUNT, copies).estimators_samples_
    apart = np.arange(len(originals))
    copied = forest.fit(GAPS[originals], AMOUNT[originals], groups=apart).estimators_samples_
    assert_array_equal(np.sort(originals[copied]), weighted)


@pytest.mark.parametrize(
    ("max_samples", "weights", "draws"),
    [(None, None, 300), (None, WEIGHT, 300), (40, WEIGHT, 40), (0.255, None, 76), (0.5, 3, 450)],
)
def test_number_of_draws(max_samples, weights, draws):
    forest = small(RandomForestRegressor(max_samples=max_samples)).fit(GRID, AMOUNT, weights)
    assert counts_of(forest).sum(axis=1).tolist() == [draws] * 3


def test_a_share_of_an_extreme_total_weight_is_pointed_out():
    forest = small(RandomForestRegressor(max_samples=0.5))
    with pytest.warns(UserWarning, match=r"total weight of 1 gives a low number \(1\)"):
        forest.fit(GRID, AMOUNT, 1 / ROWS)
    with pytest.raises(ValueError, match=r"total weight of 3e\+14 is more than"):
        forest.fit(GRID, AMOUNT, 1e12)


@pytest.mark.parametrize("y", [GRADE, np.c_[GRADE, GRADE > 0], np.r_[1, 2, 2, [0] * (ROWS - 3)]])
def test_balanced_subsample_weighs_each_sample_as_sklearn_does(y):
    forest = small(RandomForestClassifier(class_weight="balanced_subsample"), n_estimators=6)
    forest.fit(GAPS, y, WEIGHT)
    assert_array_equal(
        counts_of(forest),
        counts_of(small(forest, class_weight=None, n_estimators=6).fit(GAPS, y, WEIGHT)),
    )
    for tree, drawn in zip(forest, forest.estimators_samples_, strict=True):
        weights = np.bincount(drawn, minlength=ROWS) * compute_sample_weight(
            "balanced", y, indices=drawn
        )
        nodes = tree.model_.nodes
        leaves = np.flatnonzero(nodes.children_left < 0)
        assert_allclose(
            nodes.weighted_n_node_samples[leaves], np.bincount(tree.apply(GAPS), weights)[leaves]
        )


def test_balanced_classes_have_the_same_total_weight_even_if_one_has_none():
    weights = WEIGHT * (GRADE != 1)
    for class_weight in ("balanced", "balanced_subsample"):
        forest = small(ExtraTreesClassifier(class_weight=class_weight)).fit(GAPS, GRADE, weights)
        assert_allclose(forest.model_.expected_value, [0.5, 0, 0.5])


def test_a_poisson_sample_without_events_is_a_leaf_of_zero():
    y = np.r_[4.0, np.zeros(ROWS - 1)]
    forest = small(RandomForestRegressor(criterion="poisson"), n_estimators=30).fit(GAPS, y)
    counts = counts_of(forest)[:, 0]
    assert 0 in counts
    assert_allclose([tree.expected_value for tree in forest.model_.trees], 4 * counts / ROWS)


def test_warm_start_grows_the_forest_of_one_fit():
    whole = small(RandomForestClassifier(oob_score=True), n_estimators=30).fit(FRAME, GRADE)
    parts = small(whole, oob_score=False, warm_start=True).fit(FRAME, GRADE)
    assert len(parts.estimators_) == 3
    parts.set_params(n_estimators=30, oob_score=True).fit(FRAME[::-1], GRADE[::-1])
    assert parts.model_ == whole.model_
    assert len(parts.estimators_) == 30
    assert_array_equal(parts.oob_decision_function_[::-1], whole.oob_decision_function_)


def test_warm_start_remembers_how_the_earlier_trees_drew():
    forest = small(RandomForestRegressor(warm_start=True, max_samples=50), n_estimators=1)
    first = forest.fit(GAPS, AMOUNT).estimators_samples_[0]
    forest.set_params(n_estimators=2, max_samples=80).fit(GAPS, AMOUNT)
    forest.set_params(n_estimators=3, max_samples=None, bootstrap=False).fit(GAPS, AMOUNT)
    assert [len(rows) for rows in forest.estimators_samples_] == [50, 80, ROWS]
    assert_array_equal(forest.estimators_samples_[0], first)


@pytest.mark.parametrize(
    ("X", "y"), [(FRAME, GRADE > 0), (FRAME.replace("a", "z"), GRADE), (FRAME.iloc[:, 1:], GRADE)]
)
def test_warm_start_refuses_another_kind_of_table_and_keeps_its_trees(X, y):
    forest = small(RandomForestClassifier(warm_start=True)).fit(FRAME, GRADE)
    before = copy.copy(vars(forest.set_params(n_estimators=5)))
    with pytest.raises(ValueError, match="new trees"):
        forest.fit(X, y)
    assert all(vars(forest)[name] is value for name, value in before.items())


@pytest.mark.parametrize(
    "towns",
    [
        ["c", "b"],
        pd.Categorical(["c", "b"], ["d", "c", "b", "a"]),
        pd.Categorical(["c", "b"], ["c", "b"], ordered=True),
        # Alone, this would be a column of numbers.
        ["1", "2"],
    ],
)
@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("class_weight", [None, "balanced", "balanced_subsample", {"a": 2}])
def test_warm_start_takes_a_batch_that_lacks_levels_and_classes(towns, ordered, class_weight):
    # Each town is its own class, so a tree with other codes would name another.
    names = ["1", "2", "a", "b", "c", "e"]
    first = pd.DataFrame({"town": pd.Categorical(names * 20, ordered=ordered)})
    later = pd.DataFrame({"town": towns}).iloc[[0, 1] * 20]
    forest = RandomForestClassifier(2, class_weight=class_weight, warm_start=True, random_state=0)
    forest.fit(first, names * 20).set_params(n_estimators=4).fit(later, list(towns) * 20)
    assert forest.classes_.tolist() == names
    for tree in forest.model_.trees:
        assert tree.predict(later).tolist() == list(towns) * 20


@pytest.mark.parametrize("rows", [slice(1, None), slice(-2)])
def test_trees_of_other_rows_are_not_taken_for_out_of_bag(rows):
    noise = np.random.default_rng(1).integers(2, size=ROWS)
    forest = RandomForestClassifier(60, warm_start=True, random_state=0).fit(GAPS[:-1], noise[:-1])
    forest.set_params(n_estimators=90, oob_score=True).fit(GAPS[rows], noise[rows])
    assert forest.oob_score_ < 0.6


def test_monotonic_constraints_hold_for_the_whole_forest():
    X = FRAME.fillna({"x0": 0})
    forest = small(RandomForestRegressor(monotonic_cst={"x0": 1})).fit(X, AMOUNT)
    steps = np.diff([forest.predict(X.assign(x0=value)) for value in np.linspace(-2, 2, 9)], axis=0)
    assert steps.min() >= 0 < steps.max()


@pytest.mark.filterwarnings("ignore")
def test_random_codes_cost_little_and_many_levels_that_matter_are_used():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(4_000, 2)), columns=["a", "b"])
    shop = rng.integers(0, 60, 4_000)
    y = X.a + rng.normal(size=60)[shop] + rng.normal(size=4_000)
    X["shop"] = [f"s{code}" for code in shop]
    noisy = X.assign(ticket=[f"t{code}" for code in rng.integers(0, 250, 4_000)])

    def skill(table, **parameters):
        forest = RandomForestRegressor(20, random_state=0, **parameters)
        return forest.fit(table[:2_000], y[:2_000]).score(table[2_000:], y[2_000:])

    uncharged = skill(X, category_penalty=0)
    assert min(skill(X), skill(noisy)) > uncharged - 0.03
    assert skill(noisy, category_penalty=0) < uncharged - 0.05
    assert skill(X, category_penalty=1.5) < skill(X) - 0.02


def test_progress_rises_and_ctrl_c_stops_the_fit():
    reports = []

    def interrupt(done):
        reports.append(done)
        if done > 0 and len(reports) > 1:
            signal.raise_signal(signal.SIGINT)

    settings = Settings(criterion="absolute_error")
    with pytest.raises(KeyboardInterrupt):
        fit_forest(GAPS, AMOUNT, settings, progress=interrupt, bagging=Bagging(20_000))
    assert reports == sorted(reports)
    assert 0 < reports[-1] < 0.5


@pytest.mark.parametrize(
    ("order", "weights"),
    [([], None), ([3], None), ([0], [1.0]), ([1], [1, 0, 1]), ([0, 1], [1e308] * 3)],
)
def test_an_urn_from_a_damaged_pickle_is_refused(order, weights):
    with pytest.raises(ValueError, match="order"):
        _core.Urn(np.array(order, np.uint32), 3, weights and np.array(weights, float), None)
