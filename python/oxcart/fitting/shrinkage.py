"""The shrinkages that cross-validation tries, and those that a tree's own leaves rule out.

Hierarchical shrinkage has one strength for the whole tree, and the folds choose what is best on
average. That can still draw one leaf to a value that its own rows plainly contradict.
"""

import numpy as np

from oxcart import _core
from oxcart.evaluation.intervals import Z, share_interval
from oxcart.evaluation.sums import Floats

SHRINKAGES: tuple[float, ...] = (0.0, 1.0, 3.0, 10.0, 20.0, 50.0, 100.0, 300.0, 1000.0)
# A smaller leaf was often chosen for its luck, so its own interval is too narrow to hold it to.
_LARGE_LEAF = 100
# The share of the leaves' variance that extreme rows may add to the errors of other leaves.
_LEAKED = 0.01


@np.errstate(all="ignore")
def keeps_leaves_in_intervals(shrinkage: float, tree: _core.Tree, winsorized: _core.Tree) -> bool:
    """Whether every large leaf of ``tree`` is predicted within its own 95% interval.

    Shrinkage also passes an extreme row's target on to the leaves around it, which must be slight.
    ``winsorized`` is the same tree before its extreme rows were restored.
    """
    if not shrinkage:
        return True
    nodes = tree.node_arrays()
    is_leaf = nodes["children_left"] < 0
    rows = nodes["n_node_samples"][is_leaf, np.newaxis]
    observed, shrunken = (_values(tree, each)[is_leaf] for each in (0.0, shrinkage))
    if tree.n_classes:
        low, high = share_interval(observed, rows)
    else:
        reach = Z * np.sqrt(variances(tree)[is_leaf] / rows)
        low, high = observed - reach, observed + reach
    if (((shrunken < low) | (shrunken > high)) & (rows >= _LARGE_LEAF)).any():
        return False
    if winsorized is tree:
        return True
    plain, without = (_values(winsorized, each)[is_leaf] for each in (0.0, shrinkage))
    leaked = np.where(plain == observed, shrunken - without, 0.0)
    return bool((rows * leaked**2).sum() <= _LEAKED * (rows * variances(winsorized)[is_leaf]).sum())


def _values(tree: _core.Tree, shrinkage: float) -> Floats:
    return tree.with_shrinkage(shrinkage).node_values().reshape(tree.node_count, -1)


def variances(tree: _core.Tree) -> Floats:
    """Nodes by outputs: the variance of a regression's value times its rows."""
    nodes = tree.node_arrays()
    if (of_rates := tree.rate_variances()) is not None:
        return np.asarray(of_rates * nodes["n_node_samples"])[:, np.newaxis]
    impurity: Floats = nodes["impurity"][:, np.newaxis]
    if tree.criterion == "poisson":
        return 2 * impurity * _values(tree, 0.0)
    # Under normal noise, a median's standard error is π / 2 mean distances over √rows.
    return np.square(np.pi / 2 * impurity) if tree.criterion == "absolute_error" else impurity
