"""What a tree predicts over the plane of two columns."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oxcart.data.tables.encoding import column_of, encode_for_prediction
from oxcart.docstrings import described
from oxcart.predictor import TreePredictor
from oxcart.render.colours import palette, tint
from oxcart.render.plots.axes import (
    LITERAL,
    MUTED,
    add_legend,
    axes_or_new,
    caption,
    check_drawable,
    label_axis,
)
from oxcart.render.sklearn.view import model_of
from oxcart.render.wording.conditions import Condition, paths
from oxcart.render.wording.numbers import estimate_text
from oxcart.render.wording.values import full_name, target_names, value_text
from oxcart.schema.conditions import LEVEL_KINDS, NUMBER_KINDS, levels_of
from oxcart.schema.types import Column

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.collections import PolyCollection

_MOST_LEGEND_ENTRIES = 15
_MOST_HELD_NAMED = 4
_WIDEST_DISCRETE_RANGE = 30
_REGION_TINT = 0.35

Span = tuple[float, float]


class Region(NamedTuple):
    """A rectangle of encoded values that all reach one leaf. A level is one unit wide."""

    leaf: int
    across: Span
    up: Span


@described
def plot_decision_boundary(
    decision_tree: object,
    X: Any,
    y: Any = None,
    *,
    features: Sequence[str | int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the exact regions of a tree's predictions over two columns, with the rows as dots.

    Parameters
    ----------
    decision_tree
        A `Model` or a fitted oxcart estimator, with one output.
    X
        Rows as `predict` takes them. They set the limits of the axes.
    y
        Their targets, which colour the dots.
    features
        The names or positions of the columns that go across and up. By default, the two most
        important. Any other column is held at its median in ``X``, or its commonest level.
        A date or datetime is shown by its hour, weekday or month, if that matters most.
    """
    model = model_of(decision_tree)
    if len(model.schema.targets) > 1:
        raise ValueError("plot_decision_boundary draws a tree with one output")
    columns, pair = model.nodes._features, _choose(model, features)
    table = encode_for_prediction(X, model.schema)
    across, up = (column_of(table, feature).astype(float) for feature in pair)
    y = None if y is None else np.asarray(y).ravel()
    if y is not None and len(y) != len(across):
        raise ValueError(f"X has {len(across)} rows, but y has {len(y)}")

    held = sorted(set(model.nodes._feature[model.nodes._feature >= 0].tolist()) - set(pair))
    row = [np.nan] * len(columns)
    for feature in held:
        row[feature] = _typical(columns[feature], column_of(table, feature).astype(float))
    limits = _limits(columns[pair[0]], across), _limits(columns[pair[1]], up)
    tiles = list(_regions(model, pair, limits, row))

    ax = axes_or_new(ax, "plot_decision_boundary", (7.2, 4.8))
    from matplotlib.collections import PolyCollection

    corners = [[(a, c), (b, c), (b, d), (a, d)] for _, (a, b), (c, d) in tiles]
    patches = PolyCollection(corners, edgecolors="white", linewidths=min(0.8, 15 / len(tiles)))
    ax.add_collection(patches)
    ax.set(xlim=limits[0], ylim=limits[1])
    paint = _paint_values if model.schema.targets[0].classes is None else _paint_classes
    colours = paint(ax, model, patches, tiles, y)
    dots = _jittered(columns[pair[0]], across, 0), _jittered(columns[pair[1]], up, 1)
    size = np.clip(4_000 / max(len(across), 1), 3, 22)
    ax.scatter(*dots, s=size, c=colours, edgecolors="#222", linewidths=size / 50)
    label_axis(ax.xaxis, columns[pair[0]])
    label_axis(ax.yaxis, columns[pair[1]])
    if held:
        ax.set_title(_held_text(columns, held, row), fontsize="small", wrap=False, **LITERAL)
    return ax


def _choose(model: TreePredictor, features: Sequence[str | int] | None) -> list[int]:
    sources = np.array([*range(len(model.schema.columns)), *model._part_sources])
    if len(sources) < 2:
        raise ValueError("plot_decision_boundary needs a tree with at least two columns")
    ranked = np.argsort(-model.tree.feature_importances(), kind="stable")
    if features is None:
        return sorted(ranked[:2].tolist())
    given = [features] if isinstance(features, str) else features
    pair = [model.schema.column_position(feature, "features") for feature in given]
    if len(pair) != 2 or pair[0] == pair[1]:
        raise ValueError(f"features must be two different columns, not {features!r}")
    return [int(ranked[sources[ranked] == column][0]) for column in pair]


def _regions(
    model: TreePredictor, features: Sequence[int], limits: Sequence[Span], row: Sequence[float]
) -> Iterator[Region]:
    """Tile ``limits`` of the two ``features``, with the other columns as in the encoded ``row``."""
    columns = model.nodes._features
    for node, conditions in paths(model):
        others = (condition for key, condition in conditions.items() if key not in features)
        if model.nodes.is_leaf[node] and all(c.holds(row[c.feature]) for c in others):
            across, up = (
                _spans(conditions.get(feature) or Condition(feature, columns[feature]), limit)
                for feature, limit in zip(features, limits, strict=True)
            )
            yield from (Region(node, *spans) for spans in itertools.product(across, up))


def _spans(condition: Condition, limit: Span) -> list[Span]:
    if condition.column.kind in LEVEL_KINDS:
        spans: list[Span] = []
        for code in condition.codes:
            start = spans.pop()[0] if spans and spans[-1][1] == code - 0.5 else code - 0.5
            spans.append((start, code + 0.5))
        return spans
    low = max(limit[0], condition.low.threshold) if condition.low else limit[0]
    high = min(limit[1], condition.high.threshold) if condition.high else limit[1]
    return [(low, high)] if low < high else []


def _typical(column: Column, values: NDArray[np.float64]) -> float:
    present = values[~np.isnan(values)]
    if not len(present):
        return np.nan
    if column.kind == "category":
        return float(np.bincount(present.astype(int)).argmax())
    return float(np.sort(present)[(len(present) - 1) // 2])


def _limits(column: Column, values: NDArray[np.float64]) -> Span:
    finite = values[np.isfinite(values)]
    if not len(finite):
        raise ValueError(f"X has no value to draw in column {column.name!r}")
    if column.kind in LEVEL_KINDS:
        return -0.5, len(levels_of(column)) - 0.5
    check_drawable(finite, f"The values of column {column.name!r}", "it")
    margin = 0.05 * (np.ptp(finite) or abs(finite[0]) or 1.0)
    if _is_discrete(column, values):
        margin = max(margin, 0.5)
    return finite.min() - margin, finite.max() + margin


def _is_discrete(column: Column, values: NDArray[np.float64]) -> bool:
    """Whether many rows share each value: levels, or a short range of whole numbers."""
    finite = values[np.isfinite(values)]
    return column.kind in LEVEL_KINDS or bool(
        len(finite) > 10 * _WIDEST_DISCRETE_RANGE
        and np.ptp(finite) <= _WIDEST_DISCRETE_RANGE
        and (finite == finite.round()).all()
    )


def _jittered(column: Column, values: NDArray[np.float64], seed: int) -> NDArray[np.float64]:
    """Rows of one value are scattered around it, or they would hide each other."""
    if not _is_discrete(column, values):
        return values
    return values + np.random.default_rng(seed).uniform(-0.3, 0.3, len(values))


def _held_text(columns: Sequence[Column], held: list[int], row: list[float]) -> str:
    if len(held) > _MOST_HELD_NAMED:
        return f"with {len(held):,} other columns at their median or commonest level"
    parts = []
    for feature in held:
        column, value = columns[feature], row[feature]
        if np.isnan(value):
            text = "missing"
        else:
            text = (
                estimate_text(value) if column.kind in NUMBER_KINDS else value_text(column, value)
            )
        parts.append(f"{full_name(column, caption(column.name, 24))} = {caption(text, 26)}")
    return "with " + ",\n".join(", ".join(parts[at : at + 2]) for at in range(0, len(parts), 2))


def _paint_classes(
    ax: Axes,
    model: TreePredictor,
    patches: PolyCollection,
    tiles: list[Region],
    y: NDArray[Any] | None,
) -> Any:
    from matplotlib.patches import Patch

    classes = model.classes
    colours = palette(len(classes))
    solid = {label: tint(colour) for label, colour in zip(classes, colours, strict=True)}
    codes = model.nodes.predicted_class[[tile.leaf for tile in tiles], 0]
    patches.set_facecolor([tint(colours[code], _REGION_TINT) for code in codes])
    if len(classes) <= _MOST_LEGEND_ENTRIES:
        add_legend(
            ax,
            [Patch(color=colour) for colour in solid.values()],
            [caption(label, 24) for label in classes],
            title=caption(model.schema.targets[0].name or "class", 24),
            loc="upper left",
            bbox_to_anchor=(1, 1),
            frameon=False,
            alignment="left",
        )
    else:
        _name_regions(ax, tiles, [caption(classes[code], 16) for code in codes])
    return MUTED if y is None else [solid.get(label, MUTED) for label in y]


def _name_regions(ax: Axes, tiles: list[Region], names: list[str]) -> None:
    """Too many colours cannot be told apart, so each region with room for it shows its class."""
    width, height = np.ptp(ax.get_xlim()), np.ptp(ax.get_ylim())
    backing = {"boxstyle": "round,pad=0.15", "color": "white", "alpha": 0.8, "linewidth": 0}
    style = {"ha": "center", "va": "center", "color": "black", "bbox": backing, **LITERAL}
    for (_, across, up), name in zip(tiles, names, strict=True):
        if np.ptp(across) > 0.02 * (len(name) + 1) * width and np.ptp(up) > 0.05 * height:
            ax.text(sum(across) / 2, sum(up) / 2, name, **style)


def _paint_values(
    ax: Axes,
    model: TreePredictor,
    patches: PolyCollection,
    tiles: list[Region],
    y: NDArray[Any] | None,
) -> Any:
    values = model.nodes.value[[tile.leaf for tile in tiles], 0, 0]
    is_duration = model.schema.targets[0].is_duration
    if y is not None and is_duration:
        y = y.astype("timedelta64[us]") / np.timedelta64(1, "us")
    targets = values if y is None else y.astype(float)
    check_drawable(values, "The predictions")
    # A few extreme targets would leave every region the same colour.
    usual = np.concatenate([values, np.nanpercentile(targets, [5, 95])])
    patches.set(array=values, clim=(usual.min(), usual.max()), cmap="YlGnBu")
    below, above = np.nanmin(targets) < usual.min(), np.nanmax(targets) > usual.max()
    beyond = "both" if below and above else "min" if below else "max" if above else "neither"
    scale = ax.figure.colorbar(patches, ax=ax, extend=beyond)
    label_axis(
        scale.ax.yaxis, Column(target_names(model)[0], "duration" if is_duration else "number")
    )
    return MUTED if y is None else patches.to_rgba(targets)
