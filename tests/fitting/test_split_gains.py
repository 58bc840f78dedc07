import numpy as np
import pandas as pd
import pytest
from exact_oracle import Oracle
from numpy.testing import assert_allclose, assert_array_equal
from random_tables import CRITERIA, estimator_for, noisy_targets, tied_table
from scipy import sparse

from oxcart import DecisionTreeClassifier, split_gains


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("gaps", [0, 0.2])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_every_threshold_against_brute_force(criterion, gaps, container):
    rng = np.random.default_rng(0)
    X = tied_table(rng, 40, 2, gaps)
    y, w = noisy_targets(rng, X, criterion), rng.integers(0, 4, 40)
    oracle = Oracle(estimator_for(criterion).fit(X, y, w), X, y, w)
    expected = [cut for cut in oracle.cuts(oracle.root) if cut.feature == 1 and oracle.allowed(cut)]
    cuts = split_gains(container(X), y, 1, criterion, w)
    assert (cuts.column.name, cuts.saw_missing) == ("x1", gaps > 0)
    assert_array_equal(cuts.below, [cut.below for cut in expected])
    assert_array_equal(cuts.above, [cut.above for cut in expected])
    assert_array_equal(cuts.threshold, (cuts.below + cuts.above) / 2)
    assert_array_equal(cuts.n_left, [len(cut.left) for cut in expected])
    assert_allclose(cuts.gain, [float(oracle.gain(cut) / w.sum()) for cut in expected], atol=1e-13)
    if gaps:
        assert_array_equal(cuts.missing_go_to_left, [cut.missing_left for cut in expected])


def test_levels_are_named():
    sizes = pd.Categorical(list("SMLSML"), list("SML"), ordered=True)
    X, y = pd.DataFrame({"word": list("abcabc"), "size": sizes}), [0, 1, 0] * 2
    words = split_gains(X, y, "word")
    assert words.left_levels[words.gain.argmax()] in [("b",), ("a", "c")]
    assert words.gain.max() == pytest.approx(4 / 9)
    assert list(split_gains(X, y, "size").left_levels) == [("S",), ("S", "M")]


def test_constant_column_has_no_cuts():
    assert len(split_gains([[1], [1]], [0, 1], 0).gain) == 0


@pytest.mark.parametrize(("feature", "criterion"), [(1, "gini"), ("a", "gini"), (0, "mse")])
def test_bad_arguments(feature, criterion):
    with pytest.raises(ValueError, match=r"feature must name|criterion"):
        split_gains([[1], [2]], [0, 1], feature, criterion)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_many_levels_of_many_classes_list_the_split_that_a_fit_takes(criterion):
    for seed in range(170, 190):
        rng = np.random.default_rng(seed)
        X = rng.integers(40, size=(80, 1))
        y = np.where(
            rng.random(80) < 0.1, rng.integers(6, size=80), rng.integers(6, size=40)[X[:, 0]]
        )
        options = {"criterion": criterion, "categorical_features": [0]}
        nodes = DecisionTreeClassifier(max_depth=1, **options).fit(X, y).model_.nodes
        losses = nodes.impurity * nodes.weighted_n_node_samples / len(y)
        listed = split_gains(X, y, 0, **options).gain
        assert listed.max() == pytest.approx(losses[0] - losses[1:].sum())
