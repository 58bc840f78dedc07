"""Choosing among grown trees and their subtrees by the loss on held-out rows."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oxcart import _core
from oxcart.data.tables.keys import Rows
from oxcart.data.tables.targets import values_of
from oxcart.data.tables.weights import Weights
from oxcart.fitting.extremes import Extremes, winsorized
from oxcart.fitting.grouping import Grouping
from oxcart.fitting.settings import Settings, split_penalty
from oxcart.fitting.shrinkage import SHRINKAGES, keeps_leaves_in_intervals
from oxcart.fitting.size_rule import Results, best_candidate, choose_subtree, is_significant
from oxcart.model.tree import Model
from oxcart.schema.calendar import features_of
from oxcart.schema.types import Schema

if TYPE_CHECKING:
    from oxcart._core import _Table, _Targets


class HeldOut(NamedTuple):
    """Some ``rows`` of an encoded table, to score a tree on. ``groups`` is for all its rows."""

    table: _Table
    targets: _Targets
    weights: Weights | None
    rows: Rows
    groups: Rows | None = None


class Candidate(NamedTuple):
    """The unpruned trees of one least leaf size: that of all rows, and that of each fold.

    ``chi_squares`` has the evidence for each node's split in the tree of all rows.
    """

    min_samples_leaf: int
    whole: _core.Tree
    folds: Sequence[_core.Tree]
    chi_squares: NDArray[np.float64]


class Validation(NamedTuple):
    """The rows that a cross-validation held out, and what it found in the table.

    ``held_out`` has each fold's rows, with their true targets. ``trained_on_extremes`` tells, for
    each fold, which of the ``extremes`` its tree learnt from. ``training`` has the rows of the
    whole fit, if they are at hand.
    """

    held_out: Sequence[HeldOut]
    grouping: Grouping
    extremes: Extremes | None
    trained_on_extremes: Sequence[NDArray[np.bool_]]
    weight_kind: str | None
    training: HeldOut | None = None

    @property
    def held_out_rows(self) -> Rows:
        """The rows that any fold holds out, rising."""
        is_held_out = np.zeros(len(values_of(self.held_out[0].targets)), np.bool_)
        for part in self.held_out:
            is_held_out[part.rows] = True
        return np.flatnonzero(is_held_out).astype(np.uint32)

    def as_scored(self, parts: Iterable[HeldOut]) -> list[HeldOut]:
        """The parts, which share a table, with the targets that the trees were grown on."""
        parts = list(parts)
        targets = winsorized(parts[0].targets, self.extremes)
        return [part._replace(targets=targets) for part in parts]


class Pruned(NamedTuple):
    """The tree that was kept. ``results`` has a row for each subtree, and it is row ``chosen``.

    ``grown`` is the model's tree before its extreme rows were restored and it was shrunken.
    ``capped`` tells which of the extreme rows the tree's means still count as winsorized.
    """

    model: Model
    grown: _core.Tree
    results: Results
    chosen: int
    scoring: str
    candidate: Candidate
    validation: Validation
    capped: NDArray[np.bool_]

    @property
    def ccp_alpha(self) -> float:
        """The cost per leaf that prunes the tree of all rows to this one."""
        return float(self.results["ccp_alpha"][self.chosen])

    @property
    def shrinkage(self) -> float:
        """How far the leaves are drawn toward their ancestors."""
        return self.model.shrinkage

    @property
    def min_samples_leaf(self) -> int:
        """The least leaf size that the tree was grown with."""
        return self.candidate.min_samples_leaf

    @property
    def n_folds(self) -> int:
        """How many folds were scored; 0 if the table was too small for any."""
        return len(self.validation.held_out)

    def training_losses(self, n_jobs: int | None) -> NDArray[np.float64]:
        """The loss of each subtree on the rows that it was grown on; NaN if those are elsewhere."""
        validation, results = self.validation, self.results
        if not (validation.training and validation.held_out):
            return np.full_like(results["cv_loss"], np.nan)
        (training,) = validation.as_scored([validation.training])
        subtrees = results["ccp_alpha"], results["shrinkage"]
        return _core.training_losses(
            self.candidate.whole, training, self.scoring, *subtrees, n_jobs
        )

    def predict_held_out(self) -> tuple[Rows, NDArray[np.float64]]:
        """The held-out rows, and their probabilities or values in the folds' pruned trees."""
        alphas = self.results["ccp_alpha"][self.chosen : self.chosen + 2]
        alpha = np.sqrt(alphas).prod() if len(alphas) == 2 else np.finfo(np.float64).max
        width, validation = len(self.model.tree.node_values(0)), self.validation
        rows, values = [np.empty(0, np.uint32)], [np.empty((0, width))]
        for fold, part in enumerate(validation.held_out):
            tree = self.candidate.folds[fold].prune(alpha)
            if validation.extremes:
                tree = validation.extremes.restored(tree, validation.trained_on_extremes[fold])
            tree = tree.with_shrinkage(self.shrinkage)
            rows.append(part.rows)
            values.append(tree.node_values().reshape(-1, width)[tree.apply(part.table)[part.rows]])
        return np.concatenate(rows), np.concatenate(values)


class Chooser:
    """Keeps the candidate that has the best subtree, and prunes it. It scores each one once."""

    def __init__(
        self, validation: Validation, schema: Schema, settings: Settings, scoring: str
    ) -> None:
        self._validation, self._schema = validation, schema
        self._scoring, self._n_jobs = scoring, settings.n_jobs
        # Copies multiply the gain that chance gives a split, and the variance of a mean loss.
        repetition = validation.grouping.repetition
        self._n_features = len(features_of(schema.columns))
        self._penalty = split_penalty(settings, self._n_features) * repetition
        is_free = settings.shrinkage == "auto"
        self._shrinkages = SHRINKAGES if is_free else (float(settings.shrinkage),)
        self._held_out = validation.as_scored(validation.held_out) if validation.held_out else []
        self._scored: list[tuple[Candidate, Results]] = []

    def candidate(self, size: int, trees: Sequence[_core.Tree]) -> Candidate:
        """Apply the split penalty. ``trees`` has the tree of all rows, then one for each fold."""
        whole, *folds = (tree.with_split_penalty(self._penalty) for tree in trees)
        return Candidate(size, whole, folds, trees[0].chi_squares())

    def choose(self, candidates: Sequence[Candidate], rule: str | None) -> Pruned:
        """The best subtree of the ``candidates`` under the ``rule``."""
        if not self._held_out:
            return self._pruned(candidates[0], _results_of_leaf(self._shrinkages[0]), 0)
        tables = [self._results(candidate) for candidate in candidates]
        best = best_candidate(tables, rule)
        candidate, results, shrinkages = candidates[best], tables[best], self._shrinkages
        # At worst, the rows of a group are only one row's evidence.
        evidence = _first_evidence(candidate) / _mean_group_size(self._held_out)
        significant = is_significant(evidence, self._n_features)
        while True:
            row = choose_subtree(results, rule, significant)
            pruned = self._pruned(candidate, results, row)
            allowed = self._allowed(pruned, shrinkages)
            if allowed[-1] == pruned.shrinkage:
                return pruned
            # With less shrinkage, another size may be the best.
            shrinkages = tuple(allowed)
            results = self._score(candidate, shrinkages)

    def with_tree(self, pruned: Pruned, grown: _core.Tree, may_shrink_less: bool) -> Pruned:
        """The same choice, with a tree whose thresholds may have moved."""
        if grown is not pruned.grown:
            pruned = self._pruned(pruned.candidate, pruned.results, pruned.chosen, grown)
        if may_shrink_less:
            model = pruned.model.with_shrinkage(self._allowed(pruned, SHRINKAGES)[-1])
            pruned = pruned._replace(model=model)
        return pruned

    def _allowed(self, pruned: Pruned, shrinkages: Sequence[float]) -> list[float]:
        """The ``shrinkages`` up to the model's, less the largest if its leaves rule them out."""
        tree = pruned.model.tree if self._validation.extremes else pruned.grown
        allowed = [each for each in shrinkages if each <= pruned.shrinkage]
        while len(allowed) > 1 and not keeps_leaves_in_intervals(allowed[-1], tree, pruned.grown):
            allowed.pop()
        return allowed

    def _pruned(
        self, candidate: Candidate, results: Results, row: int, grown: _core.Tree | None = None
    ) -> Pruned:
        if grown is None:
            # A table that is too small for folds keeps only the splits that were given.
            size, whole = int(results["n_leaves"][row]), candidate.whole
            grown = whole.prune_to_leaves(size) if self._held_out else whole.prune(math.inf)
        extremes = self._validation.extremes
        tree = extremes.restored(grown) if extremes else grown
        capped = extremes.stay_winsorized(grown) if extremes else np.empty(0, np.bool_)
        model = Model(tree.with_shrinkage(results["shrinkage"][row]), self._schema)
        return Pruned(
            model, grown, results, row, self._scoring, candidate, self._validation, capped
        )

    @cached_property
    def _repeats(self) -> float:
        """How often the average row is scored. Scoring a row again is no new evidence."""
        return sum(len(part.rows) for part in self._held_out) / len(self._validation.held_out_rows)

    def _results(self, candidate: Candidate) -> Results:
        for known, results in self._scored:
            if known is candidate:
                return results
        self._scored.append((candidate, self._score(candidate, self._shrinkages)))
        return self._scored[-1][1]

    def _score(self, candidate: Candidate, shrinkages: Sequence[float]) -> Results:
        trees = candidate.whole, candidate.folds
        results = _core.score_subtrees(
            *trees, self._held_out, self._scoring, shrinkages, self._n_jobs
        )
        repeats = self._repeats * self._validation.grouping.repetition
        results["cv_loss_se"] *= math.sqrt(repeats)
        # The core gives the root's error over whole groups, if there are any.
        by_row = slice(None if self._held_out[0].groups is None else -1)
        results["cv_excess_se"][by_row] *= math.sqrt(repeats)
        alphas = candidate.whole.collapse_alphas()
        is_prunable = (alphas > 0) & (alphas < math.inf)
        weak = np.sort(alphas[is_prunable & (candidate.chi_squares < self._penalty)])
        results["n_weak_splits"] = len(weak) - np.searchsorted(weak, results["ccp_alpha"], "right")
        return results


def _first_evidence(candidate: Candidate) -> float:
    """The evidence for the root's split, or for the best of the first ones below those given."""
    if candidate.whole.collapse_alphas()[0] < math.inf:
        return float(candidate.chi_squares[0])
    nodes = candidate.whole.node_arrays()
    return float(candidate.chi_squares[nodes["given"][nodes["parent"]] & ~nodes["given"]].max())


def _mean_group_size(held_out: Sequence[HeldOut]) -> float:
    """The size of the average held-out row's group."""
    if (groups := held_out[0].groups) is None:
        return 1.0
    sizes = np.bincount(np.concatenate([groups[part.rows] for part in held_out]))
    return float(sizes @ sizes / sizes.sum())


def _results_of_leaf(shrinkage: float) -> Results:
    known = {"ccp_alpha": 0.0, "n_leaves": 1, "n_weak_splits": 0, "shrinkage": shrinkage}
    losses = dict.fromkeys(("cv_loss", "cv_loss_se", "cv_excess_se"), np.nan)
    return {name: np.array([value]) for name, value in (known | losses).items()}
