"""Moving a pruned tree's thresholds to round numbers that its rows cannot tell from the best."""

from __future__ import annotations

import datetime
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from oxcart import _core
from oxcart.fitting.choice import HeldOut, Validation
from oxcart.fitting.settings import own_scoring
from oxcart.render.wording.numbers import DAY, SECOND
from oxcart.schema.calendar import features_of, zone_of
from oxcart.schema.conditions import NUMBER_KINDS, TIME_KINDS
from oxcart.schema.structure import number_threshold
from oxcart.schema.types import Column, Schema

if TYPE_CHECKING:
    from oxcart._core import _Given, _Params

# Fits a structure to all the rows, with any extreme targets pulled in.
Regrow = Callable[["list[_Given]"], _core.Tree]

# So many held-out rows judge a threshold in place of the whole table. A cluster has no others.
_ENOUGH_ROWS = 100_000
# A leaf is tight unless the rows that it can spare include so many judges.
_SAFE_JUDGES, _FEW_TIGHT_LEAVES = 20, 10
_CLOCK_STEPS = (DAY, 3_600 * SECOND, 900 * SECOND, 60 * SECOND, SECOND)


def rounded(
    tree: _core.Tree,
    schema: Schema,
    validation: Validation,
    params: _Params,
    regrow: Regrow,
    n_jobs: int | None,
) -> _core.Tree:
    """The tree with round thresholds, and with the figures that those give."""
    nodes, features = tree.node_arrays(), features_of(schema.columns)
    movable = np.isfinite(nodes["threshold"]) & (nodes["feature"] >= 0)
    movable[_stated(nodes, params.get("structure", []))] = False
    if not movable.any():
        return tree

    def pick(node: int, low: float, high: float) -> float:
        return roundest(
            features[nodes["feature"][node]], nodes["threshold"][node].item(), low, high
        )

    def moved(pinned: NDArray[np.bool_]) -> list[float]:
        """A pinned threshold stays between its neighbours, so it moves no row."""
        thresholds: list[float] = nodes["threshold"].tolist()
        if (free := movable & ~pinned).any():
            limits = own_scoring(params["criterion"]), params["min_samples_leaf"]
            thresholds = _core.move_thresholds(tree, judges, limits, free, pick, n_jobs)
        for node in np.flatnonzero(movable & pinned).tolist():
            thresholds[node] = pick(node, nodes["below"][node].item(), nodes["above"][node].item())
        return thresholds

    judges = _judges(validation)
    for pinned in _pins(nodes, len(judges.rows), params["min_samples_leaf"]):
        cuts = moved(pinned)
        if np.array_equal(np.extract(movable, cuts), nodes["threshold"][movable]):
            return tree
        with suppress(_core.StructureError):
            new = regrow(tree.structure(cuts))
            if _keeps_limits(new.node_arrays(), nodes, params):
                return new.with_charges_of(tree)
    return regrow(tree.structure(moved(movable))).with_charges_of(tree)


def _pins(nodes: dict[str, Any], n_judges: int, min_rows: int) -> Iterator[NDArray[np.bool_]]:
    """The nodes to pin in each attempt to keep the limits on a leaf's size.

    A sample cannot see the few rows that would take a leaf below its limit. That seldom happens to
    one tight leaf, but surely to one of many.
    """
    rows, left, right = nodes["n_node_samples"], nodes["children_left"], nodes["children_right"]
    share = n_judges / rows[0]
    tight = (share < 1) & (left < 0) & ((rows - min_rows) * share < _SAFE_JUDGES)
    if tight.sum() <= _FEW_TIGHT_LEAVES:
        yield np.zeros_like(tight)
    if tight.any():
        # A child comes after its parent, so one pass from the end reaches every ancestor.
        for node in np.flatnonzero(left >= 0)[::-1].tolist():
            tight[node] = tight[left[node]] or tight[right[node]]
        yield tight


def _stated(nodes: dict[str, NDArray[Any]], structure: list[_Given]) -> list[int]:
    """The nodes whose thresholds the user gave."""
    pairs, stated = [(0, 0)] * bool(structure), []
    for node, entry in pairs:
        if not isinstance(given := structure[entry], str):
            stated += [node] * (given["split"]["at"] is not None)
            children = nodes["children_left"][node], nodes["children_right"][node]
            pairs += zip(children, given["split"]["children"], strict=True)
    return stated


def _judges(validation: Validation) -> HeldOut:
    judges = validation.held_out[0]._replace(rows=validation.held_out_rows)
    if validation.training and len(judges.rows) < _ENOUGH_ROWS:
        judges = validation.training
    return validation.as_scored([judges])[0]


def _keeps_limits(new: dict[str, Any], old: dict[str, Any], params: _Params) -> bool:
    """Whether the nodes are the same, and no smaller than they may be or than they were."""
    if not np.array_equal(new["children_right"], old["children_right"]):
        return False
    rows = np.where(old["feature"] < 0, params["min_samples_leaf"], params["min_samples_split"])
    weight = params["min_weight_fraction_leaf"] * old["weighted_n_node_samples"][0]
    limits = {"n_node_samples": rows, "weighted_n_node_samples": weight}
    return all((new[name] >= np.minimum(old[name], least)).all() for name, least in limits.items())


def roundest(column: Column, threshold: float, low: float, high: float) -> float:
    """The roundest threshold from ``low`` to just below ``high``, and of those the nearest."""
    if column.kind in TIME_KINDS:
        tiers = _round_times(column, threshold, low, high)
    elif column.kind not in NUMBER_KINDS:
        return threshold
    elif column.whole and (column.part or abs(threshold) < 10):
        # One hour is as round as another, and so is one small count.
        tiers = iter([[math.floor(threshold)]])
    else:
        tiers = _round_numbers(column, threshold, low, high)
    for tier in tiers:
        if allowed := [each for each in tier if low <= each < high]:
            return float(min(allowed, key=lambda each: abs(each - threshold)))
    return threshold


def _round_numbers(
    column: Column, threshold: float, low: float, high: float
) -> Iterator[list[float]]:
    """The neighbours of one digit, then those that go on with a 5, then those of two digits."""
    yield [0.0] * (low < 0 < high)
    # Single precision may raise a number into the range, but only by this much.
    low -= abs(low) * 2**-23
    exact = Decimal(repr(threshold))
    for power in range(exact.adjusted(), exact.adjusted() - 15, -1):
        for step in Decimal(1).scaleb(power), Decimal(5).scaleb(power - 1):
            below = math.floor(exact / step)
            pair = float(below * step), float((below + 1) * step)
            yield [number_threshold(column, each) for each in pair if low <= each < high]


def _round_times(
    column: Column, threshold: float, low: float, high: float
) -> Iterator[list[float]]:
    """The nearest turns of a year, of a month, and then of ever shorter steps."""
    whole, day = math.floor(threshold), 1 if column.kind == "date" else DAY
    if abs(whole) >= 2**62:
        return
    ahead = 0
    if column.time_zone:
        with suppress(LookupError, OSError, OverflowError, ValueError):
            local = datetime.datetime.fromtimestamp(whole / SECOND, zone_of(column.time_zone))
            ahead = (local.utcoffset() or datetime.timedelta()) // datetime.timedelta.resolution
    # The instant at which a day or an hour turns belongs to the next one.
    if early := int(column.kind in ("date", "datetime")):
        for unit in "YM":
            start = np.datetime64((whole + ahead) // day, "D").astype(f"M8[{unit}]")
            turns = (start + np.arange(2).astype(f"m8[{unit}]")).astype("M8[D]").astype(np.int64)
            yield [turn * day - ahead - early for turn in turns.tolist()]
    for step in (1,) if column.kind == "date" else _CLOCK_STEPS:
        below = (whole + ahead) // step * step - ahead - early
        yield [below, below + step]
