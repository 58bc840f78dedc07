"""Choosing a tree's size by cross-validation."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oxcart import _core
from oxcart.data.tables import shape_of
from oxcart.fitting.folds import check_counts, given_folds, shuffled_folds
from oxcart.fitting.problem import Progress, prepare
from oxcart.fitting.settings import Settings, draw_seed
from oxcart.fronts.model import Model

Results = dict[str, NDArray[Any]]


class Pruned(NamedTuple):
    """The chosen subtree, its alpha, the table of all subtrees, and its row in that table."""

    model: Model
    ccp_alpha: float
    results: Results
    chosen: int


def fit_pruned(
    X: Any,
    y: Any,
    settings: Settings,
    sample_weight: Any = None,
    progress: Progress = None,
    *,
    cv: int | Iterable[tuple[Any, Any]] = 10,
    rule: str = "1se",
    groups: Any = None,
) -> Pruned:
    """Grow a tree and prune it. ``cv`` counts folds, or gives training and held-out rows."""
    problem, schema = prepare(X, y, settings._replace(ccp_alpha=0.0), sample_weight)
    if isinstance(cv, int | np.integer):
        seed = draw_seed(0 if settings.random_state is None else settings.random_state)
        folds = shuffled_folds(problem, int(cv), groups, seed)
    else:
        folds = given_folds(cv, shape_of(problem.table)[0])
    if not folds:
        leaf = Model(_core.fit(*problem), schema)
        return Pruned(leaf, 0.0, _results_of_leaf(leaf), 0)
    if settings.criterion == "poisson":
        check_counts(folds, problem)

    tree, table = _core.cross_validate(*problem, folds, settings.n_jobs, progress)
    results: Results = {**table, "n_leaves": table["n_leaves"].astype(np.int64)}
    chosen = choose_subtree(results, rule)
    model = Model(tree, schema).prune(n_leaves=int(results["n_leaves"][chosen]))
    return Pruned(model, float(results["ccp_alpha"][chosen]), results, chosen)


def choose_subtree(results: Results, rule: str) -> int:
    """The row of the smallest tree with the least loss, or within a standard error of it."""
    loss = results["cv_loss"]
    best = _last_within(loss, np.nanmin(loss))
    if rule == "min":
        return best
    return _last_within(loss, loss[best] + np.nan_to_num(results["cv_loss_se"][best]))


def _last_within(loss: NDArray[np.float64], limit: float) -> int:
    # Equal losses may differ in their last digits, being sums in different orders.
    return int(np.flatnonzero(loss <= limit + abs(limit) * 1e-12)[-1])


def _results_of_leaf(leaf: Model) -> Results:
    row = {
        "ccp_alpha": 0.0,
        "n_leaves": 1,
        "train_loss": leaf.nodes.impurity[0],
        "cv_loss": np.nan,
        "cv_loss_se": np.nan,
    }
    return {name: np.array([value]) for name, value in row.items()}
