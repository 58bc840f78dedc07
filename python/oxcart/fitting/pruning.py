"""A cross-validated fit: the folds, and the trees that are grown to choose from."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from oxcart import _core
from oxcart.data.tables.encoding import cells_of, shape_of
from oxcart.fitting.choice import Candidate, Chooser, HeldOut, Pruned, Validation
from oxcart.fitting.extremes import Extremes, find_extremes, winsorized
from oxcart.fitting.folds import Fold, check_counts, given_folds, make_folds, trains_on
from oxcart.fitting.grouping import Grouping, find_groups, label_codes, row_facts
from oxcart.fitting.problem import Prepared, Problem, prepare
from oxcart.fitting.refit import with_costs_of
from oxcart.fitting.rounding import Regrow, rounded
from oxcart.fitting.settings import Settings, count_rows, own_scoring, with_search
from oxcart.fitting.structure import naming_entries
from oxcart.fitting.validation import (
    CLASS_SCORINGS,
    NONE,
    NUMBER_SCORINGS,
    require,
    words,
)
from oxcart.model.tree import Model
from oxcart.progress import Progress
from oxcart.schema.calendar import features_of

if TYPE_CHECKING:
    from oxcart._core import _Given, _Params

# With more rows than this, tiny leaves cost much time to grow and seldom add anything.
_LARGE_TABLE = 100_000
# The least and the most leaves that a look-ahead search is given, unless the user sets a limit.
_SEARCHED_LEAVES = (16, 64)
_ALL_ROWS: Fold = None, np.empty(0, np.uint32)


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
    """Grow a tree for each fold and each of the `leaf_sizes`, and choose among their subtrees.

    ``cv`` is passed to `make_folds` with ``groups`` and ``times``, unless it lists the training
    and held-out rows itself. Here alone, ``min_samples_leaf`` and ``shrinkage`` may be "auto".
    """
    scoring = checked_scoring(scoring, settings)
    prepared = prepare(X, y, settings._replace(ccp_alpha=0.0), sample_weight, holds_out=True)
    settings = settings._replace(weight_kind=prepared.weight_kind or "auto")
    table, targets, weights, _ = prepared.problem
    extremes = find_extremes(targets, weights, settings)
    problem = prepared.problem._replace(targets=winsorized(targets, extremes))
    ranking = _core.Ranking(problem, settings.n_jobs)
    folds, grouping = _folds(prepared, ranking, settings, cv, groups, times)
    validation = _validation(prepared, folds, grouping, extremes)
    n_rows = shape_of(table)[0]
    counted = n_rows if weights is None else int(np.count_nonzero(weights))
    rounds = leaf_sizes(settings, n_rows, counted)

    def choose(settings: Settings, progress: Progress, **changes: Any) -> tuple[Chooser, Pruned]:
        chooser = Chooser(validation, prepared.schema, settings, scoring)
        grow = partial(_grow, problem, ranking, folds, chooser, settings.n_jobs, **changes)
        return chooser, _best_tree(rounds, grow, chooser, settings, rule, progress)

    def regrow(structure: list[_Given]) -> _core.Tree:
        own = problem._replace(params=refit_params(problem.params, structure))
        return _core.grow_folds(own, ranking, [1], [_ALL_ROWS], settings.n_jobs)[0]

    fixed = settings
    with naming_entries(settings.structure):
        if settings.structure is not None and settings.shrinkage == "auto":
            # Given splits may have been chosen with every row in view, so the folds would find
            # them too good to need shrinking. The learner's own tree shows how noisy the rows are.
            free = choose(settings, _part_of(progress, 0, 0.5), structure=[])[1]
            fixed, progress = (
                settings._replace(shrinkage=free.shrinkage),
                _part_of(progress, 0.5, 1),
            )
        chooser, pruned = choose(fixed, progress)
    return finish(chooser, pruned, settings, problem.params, regrow)


def finish(
    chooser: Chooser, pruned: Pruned, settings: Settings, params: _Params, regrow: Regrow
) -> Pruned:
    """The chosen tree with round thresholds, if the settings ask for them."""
    tree, params = pruned.grown, params | {"min_samples_leaf": pruned.min_samples_leaf}
    if settings.round_thresholds and pruned.n_folds:
        tree = rounded(
            tree, pruned.model.schema, pruned.validation, params, regrow, settings.n_jobs
        )
    pruned = chooser.with_tree(pruned, tree, settings.shrinkage == "auto")
    model = Model(pruned.model.tree, with_search(pruned.model.schema, params))
    return pruned._replace(model=with_costs_of(settings.structure, model))


def refit_params(params: _Params, structure: list[_Given]) -> _Params:
    """The parameters that fit a whole ``structure``, and number its nodes as pruning does."""
    return params | {"structure": structure, "max_leaf_nodes": None, "lookahead": None}


def _best_tree(
    rounds: list[list[int]],
    grow: Callable[..., list[Candidate]],
    chooser: Chooser,
    settings: Settings,
    rule: str | None,
    progress: Progress,
) -> Pruned:
    best = partial(chooser.choose, rule=rule)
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
    return scoring or own_scoring(settings.criterion)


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


def _folds(
    prepared: Prepared,
    ranking: _core.Ranking,
    settings: Settings,
    cv: int | str | Iterable[tuple[Any, Any]],
    groups: Any,
    times: Any,
) -> tuple[list[Fold], Grouping]:
    """The arguments index the user's rows. The folds index the rows as counts repeat them."""
    (table, targets, weights, _), schema, _, repeats = prepared
    n_rows = repeats.n_sources if repeats else shape_of(table)[0]
    if not isinstance(cv, int | np.integer | str):
        if groups is not None or times is not None:
            raise ValueError("groups cannot change the folds that cv lists. Give one or the other.")
        folds: list[Fold] = [
            (repeats.of_rows(train), repeats.of_rows(held)) if repeats else (train, held)
            for train, held in given_folds(cv, n_rows)
        ]
        check_counts(folds, targets, weights, settings)
        return folds, Grouping()
    if groups is not None and times is not None:
        raise ValueError("Folds can follow groups or times, but not both.")
    if repeats:
        groups = None if groups is None else repeats.groups(label_codes(groups, "groups", n_rows))
        times = None if times is None else label_codes(times, "times", n_rows)[repeats.source]
    columns = dict(enumerate(features_of(schema.columns)))
    is_free = groups is None and times is None
    facts = row_facts(ranking, columns, targets, weights, settings.n_jobs, is_free)
    grouping = Grouping()
    if times is None:
        grouping = find_groups(facts, targets, weights, settings, groups)
    folds = make_folds(facts.keys, targets, weights, settings, grouping, cv=cv, times=times)
    return folds, grouping


def _validation(
    prepared: Prepared, folds: list[Fold], grouping: Grouping, extremes: Extremes | None
) -> Validation:
    table, targets, weights, _ = prepared.problem
    trained = []
    if extremes:
        trained = [trains_on(fold, extremes.rows) for fold in folds]
        rows = prepared.repeats.source[extremes.rows] if prepared.repeats else extremes.rows
        extremes = extremes._replace(rows=rows, cells=cells_of(table, extremes.rows))
    held_out = [HeldOut(table, targets, weights, rows, grouping.codes) for _, rows in folds]
    training = HeldOut(table, targets, weights, np.arange(shape_of(table)[0], dtype=np.uint32))
    return Validation(held_out, grouping, extremes, trained, prepared.weight_kind, training)


def _grow(
    problem: Problem,
    ranking: _core.Ranking,
    folds: list[Fold],
    chooser: Chooser,
    n_jobs: int | None,
    sizes: list[int],
    progress: Progress,
    **changes: Any,
) -> list[Candidate]:
    """A candidate for each leaf size, with some ``changes`` to the core's parameters."""
    problem = problem._replace(params=cast("_Params", problem.params | changes))
    every: list[Fold] = [_ALL_ROWS, *folds]
    trees = iter(_core.grow_folds(problem, ranking, sizes, every, n_jobs, progress))
    return [chooser.candidate(size, [next(trees) for _ in every]) for size in sizes]


def _part_of(progress: Progress, start: float, end: float) -> Progress:
    return progress and (lambda done: progress(start + done * (end - start)))
