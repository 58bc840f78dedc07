"""Choosing a tree's size, shrinkage and least leaf size by cross-validation."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from oxcart import _core
from oxcart.data.tables import shape_of
from oxcart.fitting.folds import Fold, Rows, check_counts, given_folds, make_folds, row_keys
from oxcart.fitting.problem import Problem, Progress, prepare
from oxcart.fitting.settings import Settings, count_rows
from oxcart.fitting.size_rule import Results, choose_subtree, choose_table
from oxcart.fitting.validation import (
    CLASS_SCORINGS,
    NONE,
    NUMBER_CRITERIA,
    NUMBER_SCORINGS,
    require,
    words,
)
from oxcart.fitting.weights import Weights
from oxcart.fronts.model import Model
from oxcart.model.schema import Schema

if TYPE_CHECKING:
    from oxcart._core import _Params, _Table, _Targets

_SHRINKAGES = (0.0, 1.0, 3.0, 10.0, 20.0, 50.0, 100.0, 300.0, 1000.0)
# With more rows than this, tiny leaves cost much time to grow and seldom add anything.
_LARGE_TABLE = 100_000
# The least and the most leaves that a look-ahead search is given, unless the user sets a limit.
_SEARCHED_LEAVES = (16, 64)


class HeldOut(NamedTuple):
    """Some ``rows`` of an encoded table, to score a tree on."""

    table: _Table
    targets: _Targets
    weights: Weights | None
    rows: Rows


class Candidate(NamedTuple):
    """The unpruned trees of one least leaf size: that of all rows, and that of each fold."""

    min_samples_leaf: int
    whole: _core.Tree
    folds: Sequence[_core.Tree]


class Pruned(NamedTuple):
    """The tree that was kept. ``results`` has a row for each subtree, and it is row ``chosen``."""

    model: Model
    results: Results
    chosen: int
    scoring: str
    candidate: Candidate
    held_out: Sequence[HeldOut]

    @property
    def ccp_alpha(self) -> float:
        """The cost per leaf that prunes the tree of all rows to this one."""
        return float(self.results["ccp_alpha"][self.chosen])

    @property
    def shrinkage(self) -> float:
        """How far the leaves are drawn toward their ancestors."""
        return float(self.results["shrinkage"][self.chosen])

    @property
    def min_samples_leaf(self) -> int:
        """The least leaf size that the tree was grown with."""
        return self.candidate.min_samples_leaf

    @property
    def n_folds(self) -> int:
        """How many folds were scored; 0 if the table was too small for any."""
        return len(self.held_out)

    def predict_held_out(self) -> tuple[Rows, NDArray[np.float64]]:
        """The rows behind the chosen ``cv_loss``, and their probabilities or values there."""
        alphas = self.results["ccp_alpha"][self.chosen : self.chosen + 2]
        alpha = np.sqrt(alphas).prod() if len(alphas) == 2 else np.finfo(np.float64).max
        width = len(self.model.tree.node_values(0))
        rows, values = [np.empty(0, np.uint32)], [np.empty((0, width))]
        for tree, part in zip(self.candidate.folds, self.held_out, strict=True):
            pruned = tree.prune(alpha).with_shrinkage(self.shrinkage)
            rows.append(part.rows)
            values.append(
                pruned.node_values().reshape(-1, width)[pruned.apply(part.table)[part.rows]]
            )
        return np.concatenate(rows), np.concatenate(values)


def fit_pruned(
    X: Any,
    y: Any,
    settings: Settings,
    sample_weight: Any = None,
    progress: Progress = None,
    *,
    cv: int | str | Iterable[tuple[Any, Any]] = "auto",
    rule: str | None = "1se",
    scoring: str | None = None,
    groups: Any = None,
    times: Any = None,
) -> Pruned:
    """Grow a tree for each fold and each of the `leaf_sizes`, and `choose` among their subtrees.

    ``cv`` is passed to `make_folds` with ``groups`` and ``times``, unless it lists the training
    and held-out rows itself. Here alone, ``min_samples_leaf`` and ``shrinkage`` may be "auto".
    """
    scoring = checked_scoring(scoring, settings)
    problem, schema = prepare(X, y, settings._replace(ccp_alpha=0.0), sample_weight)
    table, targets, weights, _ = problem
    n_rows, n_columns = shape_of(table)
    if isinstance(cv, int | np.integer | str):
        keys = row_keys(table, range(n_columns), weights, settings.n_jobs)
        folds = make_folds(keys, targets, weights, settings, cv=cv, groups=groups, times=times)
    elif groups is not None or times is not None:
        raise ValueError("groups cannot change the folds that cv lists. Give one or the other.")
    else:
        folds = given_folds(cv, n_rows)
        check_counts(folds, targets, weights, settings)

    held_out = [HeldOut(table, targets, weights, rows) for _, rows in folds]
    training = HeldOut(table, targets, weights, np.arange(n_rows, dtype=np.uint32))
    best = partial(
        choose,
        held_out=held_out,
        schema=schema,
        settings=settings,
        rule=rule,
        scoring=scoring,
        training=training,
    )
    grow = partial(_grow, problem, folds, settings.n_jobs)
    counted = n_rows if weights is None else int(np.count_nonzero(weights))
    rounds = leaf_sizes(settings, n_rows, counted)
    if not settings.looks_ahead:
        return try_leaf_sizes(rounds, grow, best, progress)

    # The greedy trees are cheap. They settle the leaf size, and suggest how large a tree to seek.
    greedy = try_leaf_sizes(
        rounds,
        partial(grow, lookahead=None),
        partial(best, rule=rule or "min"),
        _part_of(progress, 0, 0.1),
    )
    sizes, rivals = [greedy.min_samples_leaf], [greedy.candidate] if rule else []
    budget = settings.max_leaf_nodes or int(np.clip(2 * greedy.model.n_leaves, *_SEARCHED_LEAVES))
    found = grow(sizes, _part_of(progress, 0.1, 0.7), max_leaf_nodes=budget)
    # A part of the best large tree is not the best small one, so search at the chosen size too.
    if 2 < (leaves := best(found).model.n_leaves) < found[0].whole.n_leaves:
        found += grow(sizes, _part_of(progress, 0.7, 1), max_leaf_nodes=leaves)
    return best(rivals + found)


def checked_scoring(scoring: str | None, settings: Settings) -> str:
    """The name of the score: by default Brier's for classes, and else the criterion's own."""
    names = CLASS_SCORINGS if settings.classifies else NUMBER_SCORINGS
    require("scoring", scoring, *words(*names), NONE)
    return scoring or names[0 if settings.classifies else NUMBER_CRITERIA.index(settings.criterion)]


def leaf_sizes(settings: Settings, n_rows: int, n_weighted: int) -> list[list[int]]:
    """The values of ``min_samples_leaf`` to try, in rounds of ever smaller ones."""
    if settings.min_samples_leaf != "auto":
        return [[count_rows(settings.min_samples_leaf, n_rows)]]
    return [[1, 5, 20]] if n_weighted <= _LARGE_TABLE else [[math.isqrt(n_weighted) // 10], [5]]


def try_leaf_sizes(
    rounds: list[list[int]],
    grow: Callable[[list[int], Progress], list[Candidate]],
    best: Callable[[list[Candidate]], Pruned],
    progress: Progress,
) -> Pruned:
    """The ``best`` of the trees that ``grow`` makes for the rounds of `leaf_sizes`.

    Once pruning takes nine leaves in ten, smaller leaves would be grown only to be cut.
    """
    candidates: list[Candidate] = []
    for done, sizes in enumerate(rounds):
        part = _part_of(progress, done / len(rounds), (done + 1) / len(rounds))
        candidates = grow(sizes, part) + candidates
        pruned = best(candidates)
        if 10 * pruned.model.n_leaves < pruned.candidate.whole.n_leaves:
            break
    return pruned


def choose(
    candidates: Sequence[Candidate],
    held_out: Sequence[HeldOut],
    schema: Schema,
    settings: Settings,
    *,
    rule: str | None = "1se",
    scoring: str | None = None,
    training: HeldOut | None = None,
) -> Pruned:
    """Keep the candidate that has the best subtree, and prune it by the ``rule``.

    ``held_out`` has the rows of each fold. Without ``training``, the ``train_loss`` is NaN.
    """
    scoring = checked_scoring(scoring, settings)
    shrinkages = _SHRINKAGES if settings.shrinkage == "auto" else (float(settings.shrinkage),)
    if not held_out:
        leaf = candidates[0].whole.prune_to_leaves(1).with_shrinkage(shrinkages[0])
        results = _results_of_leaf(shrinkages[0])
        return Pruned(Model(leaf, schema), results, 0, scoring, candidates[0], held_out)

    tables = [
        _core.score_subtrees(whole, folds, held_out, scoring, shrinkages, settings.n_jobs)
        for _, whole, folds in candidates
    ]
    best = choose_table(tables, rule)
    results = tables[best]
    for name in ("cv_loss_se", "cv_excess_se"):
        results[name] *= math.sqrt(_repeats(held_out))
    whole, subtrees = candidates[best].whole, (results["ccp_alpha"], results["shrinkage"])
    results["train_loss"] = (
        _core.training_losses(whole, training, scoring, *subtrees, settings.n_jobs)
        if training
        else np.full_like(results["cv_loss"], np.nan)
    )
    chosen = choose_subtree(results, rule)
    tree = whole.prune_to_leaves(int(results["n_leaves"][chosen]))
    model = Model(tree.with_shrinkage(results["shrinkage"][chosen]), schema)
    return Pruned(model, results, chosen, scoring, candidates[best], held_out)


def _grow(
    problem: Problem,
    folds: list[Fold],
    n_jobs: int | None,
    sizes: list[int],
    progress: Progress,
    **changes: Any,
) -> list[Candidate]:
    """A candidate for each leaf size, with some ``changes`` to the core's parameters."""
    problem = problem._replace(params=cast("_Params", problem.params | changes))
    all_rows: Fold = (None, np.empty(0, np.uint32))
    trees = iter(_core.grow_folds(*problem, sizes, [all_rows, *folds], n_jobs, progress))
    return [Candidate(size, next(trees), [next(trees) for _ in folds]) for size in sizes]


def _part_of(progress: Progress, start: float, end: float) -> Progress:
    return progress and (lambda done: progress(start + done * (end - start)))


def _repeats(held_out: Sequence[HeldOut]) -> float:
    """How often the average row is scored. Scoring a row again is no new evidence."""
    if any(part.table is not held_out[0].table for part in held_out):
        return 1.0
    rows = np.concatenate([part.rows for part in held_out])
    return len(rows) / int(np.count_nonzero(np.bincount(rows)))


def _results_of_leaf(shrinkage: float) -> Results:
    known = {"ccp_alpha": 0.0, "n_leaves": 1, "shrinkage": shrinkage}
    losses = dict.fromkeys(("cv_loss", "cv_loss_se", "cv_excess_se", "train_loss"), np.nan)
    return {name: np.array([value]) for name, value in (known | losses).items()}
