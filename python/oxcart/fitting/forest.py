"""Fitting a forest, or adding trees to one."""

from __future__ import annotations

from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oxcart import _core
from oxcart.fitting.bootstrap import Samples, core_seeds, count_draws
from oxcart.fitting.problem import Problem, Progress, prepare
from oxcart.fitting.settings import Settings
from oxcart.fitting.validation import NONE, Allowed, number, require, whole
from oxcart.fitting.weights import with_class_weights
from oxcart.fronts.forest import Forest
from oxcart.model.schema import Schema

if TYPE_CHECKING:
    from oxcart._core import _Table

BOOLEAN = Allowed("a boolean", lambda x: isinstance(x, bool | np.bool_))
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
    """The parameters that a forest has besides its trees'."""

    n_estimators: int = 100
    bootstrap: bool = True
    max_samples: float | None = None

    def checked(self) -> Bagging:
        """These parameters, or a ``ParameterError``."""
        require("n_estimators", self.n_estimators, _TREES)
        require("bootstrap", self.bootstrap, BOOLEAN)
        require("max_samples", self.max_samples, whole(1), _SHARE, NONE)
        if self.max_samples is not None and not self.bootstrap:
            raise ValueError("max_samples needs bootstrap=True: without it, no rows are drawn.")
        return self

    @property
    def category_penalty(self) -> float:
        """The default for the trees of such a forest."""
        return _BAGGED_PENALTY if self.bootstrap else Settings().category_penalty


class GrownForest(NamedTuple):
    """A forest, the rows that its trees drew, and X and y as the core read them."""

    model: Forest
    samples: Samples
    table: _Table
    targets: NDArray[Any]


def fit_forest(
    X: Any,
    y: Any,
    settings: Settings,
    sample_weight: Any = None,
    progress: Progress = None,
    *,
    bagging: Bagging,
    start: tuple[Forest, Samples] | None = None,
) -> GrownForest:
    """Grow trees, after those of any ``start``, until there are ``bagging.n_estimators``.

    ``settings`` are each tree's, so a random forest must set ``max_features`` and
    ``category_penalty``. Their ``class_weight`` may also be "balanced_subsample".
    """
    had = start[0].n_trees if start else 0
    if bagging.n_estimators < had:
        raise ValueError(
            f"n_estimators={bagging.n_estimators} must be larger or equal to "
            f"len(estimators_)={had} when warm_start==True."
        )
    by_sample = bool(bagging.bootstrap) and settings.class_weight == "balanced_subsample"
    problem, schema = _prepare(X, y, settings, sample_weight, by_sample)
    targets = problem.targets[0] if isinstance(problem.targets, tuple) else problem.targets
    n_rows = len(targets)
    draws = count_draws(bagging.max_samples, n_rows, problem.weights) if bagging.bootstrap else 0
    # Passing over the earlier trees' numbers gives the forest that one fit would have grown.
    states = _random_states(settings.random_state, bagging.n_estimators)[had:]
    trees, order = _core.fit_forest(
        *problem, core_seeds(states), draws or None, by_sample, settings.n_jobs, progress
    )
    # The weights may be the caller's own array, which can change later.
    weights = None if problem.weights is None else problem.weights.copy()
    samples = Samples(n_rows, order, weights, states, np.full(len(states), draws))
    if start is None:
        model = Forest(_core.Forest(trees), schema)
    else:
        # With no new tree, one of the old stands in, so that the table is still compared.
        added = Forest(_core.Forest(trees or start[0].forest.trees[:1]), schema).trees
        joined = start[0].with_trees(added)
        model, samples = joined if trees else start[0], _after(start[1], samples)
    if settings.shrinkage != model.shrinkage:
        model = model.with_shrinkage(settings.shrinkage)
    return GrownForest(model, samples, problem.table, targets)


def _prepare(
    X: Any, y: Any, settings: Settings, sample_weight: Any, by_sample: bool
) -> tuple[Problem, Schema]:
    """As for one tree, except that classes are balanced by their weight and not by their rows."""
    balances = settings.class_weight in BALANCING
    plain = settings._replace(class_weight=None) if balances else settings
    problem, schema = prepare(X, y, plain._replace(random_state=0), sample_weight)
    if not (balances and isinstance(problem.targets, tuple)):
        return problem, schema
    codes, factors = problem.targets[0], []
    # Weights that are added in rising order have the same sum however the rows are ordered.
    rising = slice(None) if problem.weights is None else problem.weights.argsort()
    addends = None if problem.weights is None else problem.weights[rising]
    for output, target in zip(codes[rising].T, schema.targets, strict=True):
        totals = np.bincount(output, addends)
        each = totals.sum() / np.count_nonzero(totals)
        by_class = each / np.where(totals > 0, totals, np.inf)
        factors.append(dict(zip(target.classes or (), by_class, strict=True)))
    weights, described = with_class_weights(problem.weights, factors, codes, schema.targets)
    schema = schema._replace(targets=described)
    return problem if by_sample else problem._replace(weights=weights), schema


def _random_states(random_state: Any, count: int) -> NDArray[np.int64]:
    """Each tree's own ``random_state``."""
    if isinstance(random_state, Integral):
        random_state = np.random.RandomState(int(random_state))
    return np.asarray((random_state or np.random).randint(2**31 - 1, size=count), np.int64)


def _after(earlier: Samples, later: Samples) -> Samples:
    """Both fits' trees, on the latest table that was drawn from."""
    return (earlier if later.order is None and earlier.order is not None else later)._replace(
        random_states=np.concatenate([earlier.random_states, later.random_states]),
        draws=np.concatenate([earlier.draws, later.draws]),
    )
