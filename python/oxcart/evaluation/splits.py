"""The rivals of a tree's splits, and how often each wins when the rows are resampled."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oxcart import _core
from oxcart.data.tables.counts import could_count, kind_in_table, repeats_of
from oxcart.data.tables.encoding import for_fitting, rows_of, shape_of
from oxcart.data.tables.targets import targets_of, values_of
from oxcart.data.tables.weights import sample_weights
from oxcart.evaluation.outcomes import true_values
from oxcart.evaluation.output import Output
from oxcart.predictor import TreePredictor
from oxcart.schema.conditions import Cut, Split, split_at
from oxcart.schema.types import Search

if TYPE_CHECKING:
    from oxcart._core import _Params, _Problem, _Targets

SHAKY = 0.5
"""With less support than this, another sample would probably split on another column."""
RESAMPLES = 100
_RIVALS = 3


class Standing(NamedTuple):
    """How one column does in one node.

    ``like_left`` is the side of ``split`` that is most like the left of the tree's own, and
    ``agreement`` is the share of the rows on which the two then agree.
    """

    node: int
    split: Split
    used: bool
    gain: float
    agreement: float
    like_left: bool
    support: float
    low: float
    high: float


def search_params(model: TreePredictor) -> _Params:
    """The parameters that search a node as the model's fit did."""
    search, features = model.schema.search or Search(), model.nodes._features
    return {
        "criterion": model.criterion,  # type: ignore[typeddict-item]
        "categorical": [at for at, it in enumerate(features) if it.kind == "category"],
        "min_samples_leaf": search.min_samples_leaf,
        "monotonic": list(search.monotonic),
        "category_penalty": search.category_penalty,
    }


def problem_of(model: TreePredictor, X: Any, y: Any, weights: Any, n_jobs: int | None) -> _Problem:
    """Rows in the model's terms. A table of counts becomes the rows that it stands for."""
    table = for_fitting(model.encoder.encode(X, n_jobs=n_jobs, reads="present"))
    if not (n_rows := shape_of(table)[0]):
        raise ValueError("X has no rows to judge the splits on.")
    targets, weights = _targets(model, y, n_rows), sample_weights(weights, n_rows)
    # A fit that took these weights for counts has as many rows as they add up to.
    if could_count(weights, model.schema.targets[0]) and (
        weights.sum() == model.nodes.n_node_samples[0]
        or kind_in_table(table, targets, weights, n_jobs) == "counts"
    ):
        source, weights, _ = repeats_of(weights, len(model.nodes._features))
        table, targets = rows_of(table, source), targets_of(targets, source)
    for codes, target in zip(values_of(targets).T, model.schema.targets, strict=True):
        if target.class_weights:
            # A class that the fit never saw was given no other weight.
            factors = np.append(target.class_weights, 1.0).take(codes, mode="clip")
            weights = factors if weights is None else weights * factors
    return table, targets, weights, search_params(model)


def _targets(model: TreePredictor, y: Any, n_rows: int) -> _Targets:
    if y is None:
        raise ValueError("The splits cannot be judged without y.")
    columns, counts = [], []
    for index in range(len(model.schema.targets)):
        output = Output(model, index)
        columns.append(true := true_values(y, output, codes := output.codes()))
        counts.append(len(codes))
        if len(true) != n_rows:
            raise ValueError(f"X has {n_rows} rows, but y has {len(true)}.")
    values = np.stack(columns, axis=1)
    return (values.astype(np.uint32), counts) if any(counts) else values


def standings(
    model: TreePredictor,
    problem: _Problem,
    resamples: int,
    n_jobs: int | None,
    *,
    nodes: NDArray[np.bool_] | None = None,
    rivals: int = _RIVALS,
    groups: NDArray[np.uint32] | None = None,
) -> list[Standing]:
    """For each of the ``nodes`` that any row reaches, its split and then the best of its rivals."""
    nodes = ~model.nodes.is_leaf if nodes is None else nodes
    inquiry = model.tree, nodes, resamples, rivals, groups
    found = _core.split_table(problem, _core.Ranking(problem, n_jobs), inquiry, n_jobs)
    return [_standing(model, **each) for each in found]


def _standing(
    model: TreePredictor,
    node: int,
    rival: dict[str, Any] | None,
    gain: float,
    support: float,
    range: tuple[float, float],
) -> Standing:
    if rival is None:
        own = split_at(model, node)
        assert own is not None
        return Standing(node, own, True, gain, 1.0, True, support, *range)
    found, alike = rival["split"], rival["agreement"]
    cut, levels = found["rule"].get("Threshold"), found["rule"].get("Levels")
    split = Split(
        found["feature"],
        model.nodes._features[found["feature"]],
        Cut(**cut) if cut else Cut(math.nan, math.nan, math.nan),
        found["missing_left"],
        found["saw_missing"],
        (tuple(levels["left"]), tuple(levels["right"])) if levels else ((), ()),
    )
    return Standing(node, split, False, gain, max(alike, 1 - alike), alike >= 0.5, support, *range)
