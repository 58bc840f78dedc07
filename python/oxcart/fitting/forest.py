"""Fitting a forest, or adding trees to one."""

from __future__ import annotations

from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oxcart import _core
from oxcart.data.tables.keys import Keys, are_rising
from oxcart.data.tables.targets import values_of
from oxcart.data.tables.weights import balancing_factors, with_class_weights
from oxcart.fitting.bootstrap import Samples, core_seeds, count_draws, digest_of, is_lopsided
from oxcart.fitting.grouping import Grouping, find_groups, row_facts
from oxcart.fitting.problem import Problem, prepare
from oxcart.fitting.settings import Settings
from oxcart.fitting.validation import BOOLEAN, NONE, Allowed, number, require, whole
from oxcart.model.forest import Forest
from oxcart.progress import Progress
from oxcart.schema.calendar import features_of
from oxcart.schema.types import Schema

if TYPE_CHECKING:
    from oxcart._core import _Bootstrap, _Table

BALANCING = ("balanced", "balanced_subsample")
_MOST_TREES = 1_000_000
_TREES = Allowed(
    f"a whole number from 1 to {_MOST_TREES}",
    lambda x: isinstance(x, Integral) and 1 <= int(x) <= _MOST_TREES,
)
_SHARE = number("a finite share above 0", lambda x: 0 < x < np.inf and not isinstance(x, Integral))

# Averaging over samples removes much of the noise that a category's split fits, so a forest needs
# less than one tree's penalty. Chance gains up to 1 for each level: any less lets identifiers win.
_BAGGED_PENALTY = 1.0


class Bagging(NamedTuple):
    """The parameters that a forest has besides its trees'.

    ``scores`` says that out-of-bag figures are wanted, and ``chooses_node_size`` that they are to
    choose ``min_samples_split``.
    """

    n_estimators: int = 100
    bootstrap: bool = True
    max_samples: float | None = None
    scores: bool = False
    chooses_node_size: bool = False

    def checked(self) -> Bagging:
        """These parameters, or a ``ParameterError``."""
        require("n_estimators", self.n_estimators, _TREES)
        require("bootstrap", self.bootstrap, BOOLEAN)
        require("max_samples", self.max_samples, whole(1), _SHARE, NONE)
        if self.max_samples is not None and not self.bootstrap:
            raise ValueError("max_samples needs bootstrap=True: without it, no rows are drawn.")
        if self.chooses_node_size and not self.bootstrap:
            raise ValueError(
                "min_samples_split='auto' needs bootstrap=True: the out-of-bag rows choose it."
            )
        return self

    @property
    def category_penalty(self) -> float:
        """The default for the trees of such a forest."""
        return _BAGGED_PENALTY if self.bootstrap else Settings().category_penalty


class GrownForest(NamedTuple):
    """A forest, the rows that its trees drew, and X and y as the core read them.

    ``min_samples_split`` is the number of rows that was given or chosen.
    """

    model: Forest
    samples: Samples
    table: _Table
    targets: NDArray[Any]
    grouping: Grouping
    min_samples_split: int


def fit_forest(
    X: Any,
    y: Any,
    settings: Settings,
    sample_weight: Any = None,
    progress: Progress = None,
    *,
    bagging: Bagging,
    groups: Any = None,
    start: tuple[Forest, Samples] | None = None,
) -> GrownForest:
    """Grow trees, after those of any ``start``, until there are ``bagging.n_estimators``.

    ``settings`` are each tree's, so a random forest must set ``max_features`` and
    ``category_penalty``. Their ``class_weight`` may also be "balanced_subsample". A bootstrap draws
    whole groups: the user's, or else copies and, for out-of-bag figures, stretches of time.
    """
    had = start[0].n_trees if start else 0
    if bagging.n_estimators < had:
        raise ValueError(
            f"n_estimators={bagging.n_estimators} must be larger or equal to "
            f"len(estimators_)={had} when warm_start==True."
        )
    if groups is not None and not bagging.bootstrap:
        raise ValueError("groups needs bootstrap=True: without it, no rows are drawn.")
    by_sample = bool(bagging.bootstrap) and settings.class_weight == "balanced_subsample"
    earlier = start[0].schema if start else None
    problem, schema = _prepare(X, y, settings, sample_weight, by_sample, earlier)
    table, targets, weights, params = problem
    n_rows, n_jobs = len(values_of(targets)), settings.n_jobs
    draws = count_draws(bagging.max_samples, n_rows, weights) if bagging.bootstrap else 0
    ranking, grouping = _core.Ranking(problem, n_jobs), Grouping()
    bootstrap: _Bootstrap | None = None
    digest = None
    if draws:
        needs_out_of_bag = bagging.scores or bagging.chooses_node_size
        columns = dict(enumerate(features_of(schema.columns)))
        # Drawing whole stretches of time serves the out-of-bag rows, and not the trees.
        facts = row_facts(
            ranking, columns, targets, weights, n_jobs, with_stretches=needs_out_of_bag
        )
        grouping = find_groups(facts, targets, weights, settings, groups)
        grouping = _checked(grouping, facts.keys, start[1] if start else None)
        digest = digest_of(facts.keys, values_of(targets), weights, grouping.codes)
        bootstrap = {
            "rows": draws,
            "reserves": needs_out_of_bag and is_lopsided(weights, grouping.codes, draws),
            "balanced": by_sample,
            "groups": grouping.codes,
            "chooses_node_size": bagging.chooses_node_size,
        }
    # Passing over the earlier trees' numbers gives the forest that one fit would have grown.
    states = _random_states(settings.random_state, bagging.n_estimators)[had:]
    trees, order, node_size = _core.fit_forest(
        problem, ranking, core_seeds(states), bootstrap, n_jobs, progress
    )
    # The weights may be the caller's own array, which can change later.
    weights = None if weights is None else weights.copy()
    reserving = tuple(states.tolist()) if bootstrap and bootstrap["reserves"] else ()
    each = np.full(len(states), draws)
    samples = Samples(n_rows, order, weights, states, each, grouping.codes, reserving, digest)
    if start is None:
        model = Forest(_core.Forest(trees), schema)
    else:
        # With no new tree, one of the old stands in, so that the table is still compared.
        added = Forest(_core.Forest(trees or start[0].forest.trees[:1]), schema).trees
        joined = start[0].with_trees(added)
        model, samples = joined if trees else start[0], _after(start[1], samples)
    if settings.shrinkage != model.shrinkage:
        model = model.with_shrinkage(settings.shrinkage)
    node_size = node_size or params["min_samples_split"]
    return GrownForest(model, samples, table, values_of(targets), grouping, node_size)


def _checked(grouping: Grouping, keys: Keys, earlier: Samples | None) -> Grouping:
    """The groups to draw from, which for a warm start on the same rows are the earlier ones."""
    if grouping.codes is not None and not grouping.codes.any():
        raise ValueError("A forest needs at least 2 groups to draw from, but groups holds 1.")
    if earlier is None or earlier.order is None or earlier.n_rows != len(keys):
        return grouping
    both: list[Any] = [earlier.groups, grouping.codes]
    if not are_rising(keys[earlier.order]) or np.array_equal(*both):
        return grouping
    # These are the rows of the earlier trees, whose draws can be repeated only with their groups.
    if grouping.stated:
        raise ValueError("A warm start on the same rows must have the groups of the first fit.")
    return Grouping(earlier.groups, stated=True)


def _prepare(
    X: Any, y: Any, settings: Settings, sample_weight: Any, by_sample: bool, earlier: Schema | None
) -> tuple[Problem, Schema]:
    """As for one tree, except that classes are balanced by their weight and not by their rows."""
    balances = settings.class_weight in BALANCING
    plain = settings._replace(class_weight=None) if balances else settings
    # A weight is a chance of being drawn, whatever its kind.
    plain = plain._replace(random_state=0, weight_kind="sampling")
    problem, schema, *_ = prepare(X, y, plain, sample_weight, earlier=earlier)
    if not (balances and isinstance(problem.targets, tuple)):
        return problem, schema
    codes = problem.targets[0]
    # A later batch may lack the last classes, which then get no factor.
    factors = [
        dict(zip(target.classes or (), balancing_factors(output, problem.weights), strict=False))
        for output, target in zip(codes.T, schema.targets, strict=True)
    ]
    weights, described = with_class_weights(problem.weights, factors, codes, schema.targets)
    schema = schema._replace(targets=described)
    return problem if by_sample else problem._replace(weights=weights), schema


def _random_states(random_state: Any, count: int) -> NDArray[np.int64]:
    """Each tree's own ``random_state``."""
    if isinstance(random_state, Integral):
        random_state = np.random.RandomState(int(random_state))
    return np.asarray((random_state or np.random).randint(2**31 - 1, size=count), np.int64)


def _after(earlier: Samples, later: Samples) -> Samples:
    """Both fits' trees, on the latest table that was drawn from.

    A tree that drew from another table may have seen any of this one's rows, so it counts as
    having them all.
    """
    digests = {earlier.digest, later.digest} - {None}
    is_same = earlier.n_rows == later.n_rows and len(digests) < 2
    return (earlier if is_same and later.order is None else later)._replace(
        random_states=np.concatenate([earlier.random_states, later.random_states]),
        draws=np.concatenate([earlier.draws * is_same, later.draws]),
        reserving=earlier.reserving + later.reserving,
    )
