"""Labels, weights and parameters: what is accepted, and how the rest is refused."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import tree
from sklearn.exceptions import NotFittedError
from sklearn.utils._param_validation import InvalidParameterError
from sklearn.utils.class_weight import compute_sample_weight

from oxcart import DecisionTreeClassifier, DecisionTreeRegressor

X = np.arange(4.0).reshape(-1, 1)
Y = [0, 1, 1, 0]
WORDS = ["b", "a", "a", "é"]


@pytest.mark.parametrize(
    "y",
    [
        np.array([True, False, False, True]),
        np.array([-128, 127, 0, 127], dtype=np.int8),
        np.array([3, 1, 1, 4], dtype=">u2"),
        np.array([2**64 - 1, 2**64 - 2, 0, 0], dtype=np.uint64),
        np.array([-(2**63), 2**63 - 1, 5, 5]),
        np.array([2.0, -1.0, 0.0, 2.0], dtype=np.float32),
        np.array([1e300, -1e300, 0, 0]),
        np.array(WORDS),
        np.array(WORDS, dtype=object),
        np.array(["2020-01-01", "1969-01-01"] * 2, dtype="M8[D]"),
    ],
    ids=lambda y: str(y.dtype),
)
def test_labels_come_back_as_they_went_in(y):
    estimator = pickle.loads(pickle.dumps(DecisionTreeClassifier().fit(X, y)))
    assert_array_equal(estimator.classes_, np.unique(y))
    assert_array_equal(estimator.predict(X), y)
    assert estimator.predict(X).dtype == y.dtype.newbyteorder("=")


def test_labels_of_extended_precision_can_be_pickled():
    estimator = DecisionTreeClassifier().fit(X, np.array(Y, dtype=np.longdouble))
    assert pickle.loads(pickle.dumps(estimator)).predict(X).tolist() == Y


@pytest.mark.parametrize(
    "y",
    [
        [2**63 + 1, 2**63, -1, 0],
        [2**53 + 1, 2**53, 0.0, 0],
        pd.Series(pd.date_range("2020", periods=4, tz="Asia/Tokyo")),
    ],
)
def test_labels_that_could_not_come_back_are_refused(y):
    with pytest.raises(ValueError, match="Unknown label type"):
        DecisionTreeClassifier().fit(X, y)


@pytest.mark.parametrize("dtype", [bool, float])
def test_outputs_of_different_numeric_types_can_be_scored(dtype):
    y = pd.DataFrame({"a": Y, "b": np.array([1, 1, 0, 0], dtype=dtype)})
    assert DecisionTreeClassifier().fit(X, y).score(X, y.astype(int)) == 1
    large = y.assign(a=[2**53 + 1, 2**53, 0, 0])
    assert DecisionTreeClassifier().fit(X, large).predict(X)[:, 0].tolist() == list(large["a"])


@pytest.mark.parametrize(
    "y",
    [
        WORDS,
        pd.Series(WORDS),
        pd.Categorical(WORDS),
        pd.Series(pd.Categorical(WORDS, ["unused", "é", "b", "a"], ordered=True)),
        pd.DataFrame({"y": WORDS}),
        pl.Series(WORDS),
        pl.Series(WORDS, dtype=pl.Categorical),
        pa.chunked_array([WORDS]),
        pa.array(WORDS),
    ],
)
def test_containers_of_labels(y):
    estimator = DecisionTreeClassifier().fit(X, y)
    assert list(estimator.classes_) == ["a", "b", "é"]
    assert list(estimator.predict(X)) == WORDS


@pytest.mark.parametrize(
    "y", [pd.Series(Y, dtype="Int64"), pd.Series(Y, dtype="category"), np.array(Y, dtype=object)]
)
def test_boxed_integers_stay_integers(y):
    assert DecisionTreeClassifier().fit(X, y).predict(X).dtype == np.int64


@given(st.lists(st.integers(-5, 5) | st.integers(-(2**63), 2**63 - 1), min_size=1, max_size=20))
def test_classes_are_the_sorted_distinct_labels(labels):
    rows = np.arange(len(labels)).reshape(-1, 1)
    estimator = DecisionTreeClassifier().fit(rows, labels)
    assert estimator.classes_.tolist() == sorted(set(labels))
    assert estimator.predict(rows).tolist() == labels


def test_one_rare_label_among_many_rows():
    y = np.array(["common"] * 5000)
    y[1] = "rare"
    rows = np.arange(len(y)).reshape(-1, 1)
    assert_array_equal(DecisionTreeClassifier().fit(rows, y).predict(rows), y)


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([0, np.nan, 1, 1], "NaN.*row 1"),
        ([0, 1, None, 1], "None.*row 2"),
        (["a", np.nan, "b", "b"], "NaN.*row 1"),
        (pd.Series(["a", None, "b", "b"]), "row 1"),
        (pl.Series([0, 1, 1, None]), "row 3"),
        (pd.Series([0, None, 1, 1], dtype="Int64"), "row 1"),
        (np.array([0, np.nan, 1, 1], dtype=object), "row 1"),
        (np.ma.array(Y, mask=[0, 0, 1, 0]), "row 2"),
        ([0, np.inf, 1, 1], "infinity"),
        ([0, 10**400, 1, 1], "too large"),
        ([0, 1], "labels=2.*samples=4"),
        ([], "no rows"),
        ([1j] * 4, "Complex"),
        (np.zeros((4, 0)), "no columns"),
        (np.zeros((4, 1, 1)), "shape"),
        (["a", 1, "a", 1], "text"),
        (None, "y is None"),
    ],
)
def test_bad_targets(kind, y, message):
    with pytest.raises(ValueError, match=message):
        kind().fit(X, y)


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pl.Series])
def test_regression_reads_text_that_spells_numbers(container):
    estimator = DecisionTreeRegressor().fit(X, container(["1.5", "2", "-3", "2"]))
    assert list(estimator.predict(X)) == [1.5, 2, -3, 2]
    with pytest.raises(ValueError, match=r"NaN.*row 1"):
        estimator.fit(X, container(["1.5", "nan", "-3", "2"]))


def test_targets_of_the_other_task():
    with pytest.raises(ValueError, match="Unknown label type: continuous"):
        DecisionTreeClassifier().fit(X, [0.5, 1, 1, 0])
    with pytest.raises(ValueError, match="needs numbers"):
        DecisionTreeRegressor().fit(X, WORDS)
    with pytest.raises(TypeError, match="sparse"):
        DecisionTreeRegressor().fit(X, sparse.csr_array(X))
    with pytest.warns(UserWarning, match="unique classes") as caught:
        DecisionTreeClassifier().fit(np.eye(30), range(30))
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    "weights",
    [
        [1, -1, 1, 1],
        [1, np.nan, 1, 1],
        [1, np.inf, 1, 1],
        [0] * 4,
        [1] * 3,
        np.ones((4, 1)),
        WORDS,
        [1j] * 4,
        0,
    ],
)
def test_bad_weights(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        DecisionTreeRegressor().fit(X, Y, weights)


@pytest.mark.parametrize(
    "class_weight",
    [
        {0: -1},
        {0: np.nan},
        {0: 0, 1: 0},
        {0: 1, "1": 2},
        [{0: 1}] * 2,
        [3],
        {0: "a"},
        {0: [1, 2], 1: [3, 4]},
    ],
)
def test_bad_class_weights(class_weight):
    with pytest.raises(ValueError, match="class_weight"):
        DecisionTreeClassifier(class_weight=class_weight).fit(X, Y)


@pytest.mark.parametrize("class_weight", ["balanced", [{0: 3}, {0: 1, 1: 0.5, 2: 4}]])
def test_class_weights_multiply_sample_weights(class_weight):
    y, w = np.c_[[0, 1, 1, 1], [2, 1, 0, 0]], np.array([1.0, 2, 3, 4])
    ours = DecisionTreeClassifier(class_weight=class_weight).fit(X, y, w)
    expected = DecisionTreeClassifier().fit(X, y, w * compute_sample_weight(class_weight, y))
    assert_allclose(ours.tree_.weighted_n_node_samples, expected.tree_.weighted_n_node_samples)
    assert list(w) == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("max_depth", 2, 2.0),
        ("min_samples_split", 1.0, 1),
        ("min_samples_leaf", 1, 1.0),
        ("max_features", "log2", "auto"),
        ("max_leaf_nodes", 10**30, 1),
        ("ccp_alpha", 0, float("nan")),
        ("criterion", "log_loss", "poisson"),
        ("random_state", np.int64(1), np.random.default_rng(0)),
        ("n_jobs", -2, 0),
        ("verbose", False, "yes"),
        ("categorical_features", [0], "x0"),
    ],
)
def test_a_good_value_does_not_vouch_for_a_bad_one(name, good, bad):
    DecisionTreeClassifier(**{name: good}).fit(X, Y)
    with pytest.raises(
        InvalidParameterError, match=f"'{name}' parameter of DecisionTreeClassifier"
    ):
        DecisionTreeClassifier(**{name: bad}).fit(X, Y)


def test_monotonic_constraints_by_name_and_on_categories():
    frame = pd.DataFrame({"size": X[:, 0], "word": WORDS})
    rising = DecisionTreeRegressor(monotonic_cst={"size": 1}).fit(frame[["size"]], Y)
    assert (np.diff(rising.predict(frame)) >= 0).all()
    with pytest.raises(ValueError, match=r"'word'.*no order"):
        DecisionTreeRegressor(monotonic_cst=[0, 1]).fit(frame, Y)
    with pytest.raises(ValueError, match="'sise'"):
        DecisionTreeRegressor(monotonic_cst={"sise": 1}).fit(frame, Y)


def test_failed_fit_changes_nothing():
    estimator = DecisionTreeClassifier()
    with pytest.raises(ValueError, match="NaN"):
        estimator.fit(X, [np.nan] * 4)
    with pytest.raises(NotFittedError):
        estimator.decision_path(X)
    before = dict(vars(estimator.fit(X, Y)))
    with pytest.raises(ValueError, match="sample_weight"):
        estimator.fit(pd.DataFrame({"a": WORDS, "b": Y}), WORDS, [-1] * 4)
    assert vars(estimator).keys() == before.keys()
    assert all(vars(estimator)[name] is value for name, value in before.items())


def test_a_shared_generator_advances_as_in_scikit_learn():
    ours, theirs = np.random.RandomState(0), np.random.RandomState(0)
    DecisionTreeClassifier(random_state=ours).fit(X, Y)
    tree.DecisionTreeClassifier(random_state=theirs).fit(X, Y)
    assert ours.random() == theirs.random()


def test_regressors_have_every_public_attribute_of_scikit_learns():
    ours, theirs = DecisionTreeRegressor().fit(X, Y), tree.DecisionTreeRegressor().fit(X, Y)
    assert [name for name in vars(theirs) if name[0] != "_" and not hasattr(ours, name)] == []


def test_refit_forgets_the_last_fit():
    estimator = DecisionTreeClassifier().fit(pd.DataFrame({"a": Y}), Y)
    assert estimator.tree_.node_count == 3
    estimator.fit(X, Y)
    assert estimator.tree_.node_count == 5
    assert not hasattr(estimator, "feature_names_in_")


def test_prediction_checks():
    frame = pd.DataFrame({"a": X[:, 0]})
    plain, named = DecisionTreeClassifier().fit(X, Y), DecisionTreeClassifier().fit(frame, Y)
    for bad in (np.ones((1, 2)), np.ones((0, 1)), np.ones(1), np.ones((1, 1, 1)), X + 1j):
        with pytest.raises(ValueError):
            plain.predict(bad, check_input=False)
        with pytest.raises(ValueError):
            plain.predict(sparse.coo_array(bad))
    for estimator, rows in ((plain, frame), (named, X)):
        with pytest.warns(UserWarning, match="feature names"):
            assert list(estimator.predict(rows)) == Y
    with warnings.catch_warnings(action="error"):
        assert list(named.predict(pl.DataFrame({"other": WORDS, "a": range(4)}))) == Y
        assert list(plain.predict(X.astype(">f8"))) == Y


def test_verbose_shows_progress_on_standard_error(capsys):
    DecisionTreeClassifier().fit(X, Y)
    assert capsys.readouterr() == ("", "")
    DecisionTreeClassifier(verbose=1).fit(X, Y)
    out, err = capsys.readouterr()
    assert out == "" and "100%" in err
