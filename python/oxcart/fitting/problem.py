"""Everything that the core needs for one fit."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oxcart import _core
from oxcart.data.tables.counts import Repeats, could_count, kind_in_table, repeats_of
from oxcart.data.tables.encoding import encode_for_fit, rows_of, shape_of
from oxcart.data.tables.keys import with_weight
from oxcart.data.tables.targets import encode_targets, targets_of, values_of
from oxcart.data.tables.weights import Weights, sample_weights, with_class_weights
from oxcart.fitting.batches import with_earlier_classes, with_earlier_levels
from oxcart.fitting.calendar import add_calendars
from oxcart.fitting.refit import read_as, with_costs_of
from oxcart.fitting.settings import Settings, core_params, split_penalty, with_search
from oxcart.fitting.structure import naming_entries
from oxcart.model.tree import Model
from oxcart.progress import Progress
from oxcart.schema.calendar import features_of
from oxcart.schema.types import Column, Schema, Target

if TYPE_CHECKING:
    from oxcart._core import _Params, _Table, _Targets


class Problem(NamedTuple):
    """What the core's learners take."""

    table: _Table
    targets: _Targets
    weights: Weights | None
    params: _Params


class Prepared(NamedTuple):
    """A problem, and how it stands to the user's table.

    ``weight_kind`` is "counts" or "sampling", or None if it was neither given nor needed. For
    counts, the problem's rows are the ``repeats``.
    """

    problem: Problem
    schema: Schema
    weight_kind: str | None
    repeats: Repeats | None


class Outcomes(NamedTuple):
    """The core's targets, each row's weight, and a description of each output."""

    targets: _Targets
    weights: Weights | None
    described: tuple[Target, ...]

    @property
    def may_be_counts(self) -> bool:
        """Whether the weights could count repeats."""
        return could_count(self.weights, self.described[0])

    def repeated(self, repeats: Repeats) -> Outcomes:
        """Those of the rows that the weights count."""
        return Outcomes(targets_of(self.targets, repeats.source), repeats.weights, self.described)

    def with_class_weights(self, settings: Settings) -> Outcomes:
        """The same, with each row's weight times that of its class."""
        if not isinstance(self.targets, tuple) or settings.class_weight is None:
            return self
        arguments = self.weights, settings.class_weight, self.targets[0], self.described
        return Outcomes(self.targets, *with_class_weights(*arguments))


def prepare(
    X: Any,
    y: Any,
    settings: Settings,
    sample_weight: Any = None,
    *,
    holds_out: bool = False,
    earlier: Schema | None = None,
) -> Prepared:
    """Check and encode the inputs of a fit. ``holds_out`` says that it will hold rows out.

    ``earlier`` is the schema of a forest that the fit adds trees to.
    """
    table, columns, named = encode_for_fit(X, settings.categorical_features, settings.n_jobs)
    outcomes, repeats = prepare_outcomes(y, shape_of(table)[0], settings, sample_weight), None
    if earlier is not None:
        table, columns = with_earlier_levels(X, table, columns, earlier)
        targets, described = with_earlier_classes(outcomes.targets, outcomes.described, earlier)
        outcomes = Outcomes(targets, outcomes.weights, described)
    reading = None
    if isinstance(refitted := settings.structure, Model):
        table, columns = read_as(refitted, X, table, columns, settings.n_jobs)
        reading = refitted.schema.reading
    schema = Schema(columns, outcomes.described, named)
    table, columns = add_calendars(table, schema, settings, earlier)

    def infer() -> str:
        assert outcomes.weights is not None
        return kind_in_table(table, outcomes.targets, outcomes.weights, settings.n_jobs)

    kind = weight_kind(settings, columns, holds_out, outcomes.may_be_counts, infer)
    if kind == "counts" and outcomes.weights is not None:
        repeats = repeats_of(outcomes.weights, len(columns))
        table, outcomes = rows_of(table, repeats.source), outcomes.repeated(repeats)
    targets, weights, described = outcomes.with_class_weights(settings)
    schema = Schema(columns, described, named, reading)
    params = core_params(settings, shape_of(table)[0], schema)
    return Prepared(Problem(table, targets, weights, params), schema, kind, repeats)


def weight_kind(
    settings: Settings,
    columns: tuple[Column, ...],
    holds_out: bool,
    may_be_counts: bool,
    infer: Callable[[], str],
) -> str | None:
    """The stated kind of the weights, or what ``infer`` finds where it is in doubt and matters."""
    if settings.weight_kind != "auto":
        return str(settings.weight_kind)
    return infer() if may_be_counts and _kind_matters(settings, columns, holds_out) else None


def _kind_matters(settings: Settings, columns: tuple[Column, ...], holds_out: bool) -> bool:
    """Whether counts could give another tree than sampling weights.

    If not, a fit leaves the weights as they are, and its limits count rows as scikit-learn's do.
    """
    return holds_out or (
        settings.category_penalty > 0
        and settings.splitter == "best"
        and any(
            column.kind == "category"
            and len(column.levels) + bool(column.has_missing) > _core.FREE_LEVELS
            for column in features_of(columns)
        )
    )


def prepare_outcomes(
    y: Any, n_rows: int, settings: Settings, sample_weight: Any = None
) -> Outcomes:
    """Check and encode ``y`` and the rows' own weights."""
    targets, described = encode_targets(y, settings.classifies)
    values = values_of(targets)
    if settings.criterion == "poisson":
        _check_poisson_targets(values)
    if len(values) != n_rows:
        raise ValueError(
            f"Number of labels={len(values)} does not match number of samples={n_rows}."
        )
    weights = sample_weights(sample_weight, n_rows)
    if settings.criterion == "poisson" and weights is not None:
        _check_poisson_targets(values[weights > 0])
    if settings.criterion == "poisson" and len(described) == 1 and not described[0].is_duration:
        described = (_with_events(described[0], values[:, 0], weights),)
    return Outcomes(targets, weights, described)


@np.errstate(all="ignore")
def _with_events(target: Target, y: NDArray[Any], weights: Weights | None) -> Target:
    """Targets are rates if they or their weights have fractions, and the products have none."""

    def are_counts(values: NDArray[Any]) -> bool:
        # A rate may have been kept in single precision.
        return bool((np.abs(values - values.round()) <= 1e-6 * np.minimum(values, 1e3)).all())

    whole = are_counts(y if weights is None else y * weights)
    is_rate = (
        whole
        and weights is not None
        and not (are_counts(with_weight(y, weights)) and are_counts(weights))
    )
    return target._replace(exposure="" if is_rate else None, whole=whole)


def fit_model(
    X: Any, y: Any, settings: Settings, sample_weight: Any = None, progress: Progress = None
) -> Model:
    """Grow a tree. ``progress`` is called now and then with the share of the work done."""
    return grow_model(prepare(X, y, settings, sample_weight), settings, progress)


def grow_model(prepared: Prepared, settings: Settings, progress: Progress = None) -> Model:
    """`fit_model`, for inputs that are prepared."""
    with naming_entries(settings.structure):
        tree = _core.fit(prepared.problem, settings.n_jobs, progress)
    schema = with_search(prepared.schema, prepared.problem.params)
    return with_costs_of(settings.structure, Model(finished(tree, settings), schema))


def finished(tree: _core.Tree, settings: Settings) -> _core.Tree:
    """The grown tree, with the split penalty and the shrinkage that the settings ask for."""
    if settings.split_penalty:
        tree = tree.with_split_penalty(split_penalty(settings, tree.n_features))
        tree = tree.prune(settings.ccp_alpha) if settings.ccp_alpha else tree
    return tree if settings.shrinkage in (0, "auto") else tree.with_shrinkage(settings.shrinkage)


def _check_poisson_targets(y: NDArray[Any]) -> None:
    if y.min() < 0:
        raise ValueError("Some values of y are negative, which Poisson regression cannot fit.")
    if not y.any(axis=0).all():
        raise ValueError("The sum of y is not positive, which Poisson regression needs.")
