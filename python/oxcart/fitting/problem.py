"""Everything that the core needs for one fit."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from numpy.typing import NDArray

from oxcart import _core
from oxcart.data.tables import encode_for_fit, shape_of
from oxcart.fitting.settings import Settings, core_params
from oxcart.fitting.targets import encode_targets
from oxcart.fitting.weights import Weights, sample_weights, with_class_weights
from oxcart.fronts.model import Model
from oxcart.model.schema import Schema, Target

if TYPE_CHECKING:
    from oxcart._core import _Params, _Table, _Targets

Progress = Callable[[float], object] | None


class Problem(NamedTuple):
    """The first four arguments of the core's learners, in their order."""

    table: _Table
    targets: _Targets
    weights: Weights | None
    params: _Params


def prepare(
    X: Any, y: Any, settings: Settings, sample_weight: Any = None
) -> tuple[Problem, Schema]:
    """Check and encode the inputs of a fit."""
    table, columns, named = encode_for_fit(X, settings.categorical_features)
    n_rows = shape_of(table)[0]
    targets, weights, described = prepare_targets(y, n_rows, settings, sample_weight)
    schema = Schema(columns, described, named)
    return Problem(table, targets, weights, core_params(settings, n_rows, schema)), schema


def prepare_targets(
    y: Any, n_rows: int, settings: Settings, sample_weight: Any = None
) -> tuple[_Targets, Weights | None, tuple[Target, ...]]:
    """The core's targets, each row's weight, and a description of each output."""
    targets, described = encode_targets(y, settings.classifies)
    values = targets[0] if isinstance(targets, tuple) else targets
    if settings.criterion == "poisson":
        _check_counts(values)
    if len(values) != n_rows:
        raise ValueError(
            f"Number of labels={len(values)} does not match number of samples={n_rows}."
        )
    weights = sample_weights(sample_weight, n_rows)
    if isinstance(targets, tuple) and settings.class_weight is not None:
        weights, described = with_class_weights(
            weights, settings.class_weight, targets[0], described
        )
    if settings.criterion == "poisson" and weights is not None:
        _check_counts(values[weights > 0])
    return targets, weights, described


def fit_model(
    X: Any, y: Any, settings: Settings, sample_weight: Any = None, progress: Progress = None
) -> Model:
    """Grow a tree. ``progress`` is called now and then with the share of the work done."""
    problem, schema = prepare(X, y, settings, sample_weight)
    return Model(shrunken(_core.fit(*problem, settings.n_jobs, progress), settings), schema)


def shrunken(tree: _core.Tree, settings: Settings) -> _core.Tree:
    """The grown tree, with the shrinkage that the settings ask for."""
    return tree if settings.shrinkage in (0, "auto") else tree.with_shrinkage(settings.shrinkage)


def _check_counts(y: NDArray[Any]) -> None:
    if y.min() < 0:
        raise ValueError("Some values of y are negative, which Poisson regression cannot fit.")
    if not y.any(axis=0).all():
        raise ValueError("The sum of y is not positive, which Poisson regression needs.")
