"""The model as data for the page's script. Its size is linear in the number of nodes."""

import json
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from oxcart._core import Calendar
from oxcart.evaluation.output import Output
from oxcart.predictor import TreePredictor
from oxcart.render.colours import OTHER_CLASSES, class_colours, ink_on
from oxcart.render.diagram.scales import Scales
from oxcart.render.wording.captions import Captions
from oxcart.render.wording.conditions import paths, plain_branch, sides
from oxcart.render.wording.numbers import percent, quantity
from oxcart.render.wording.rules import prediction_texts
from oxcart.render.wording.splits import split_marks
from oxcart.render.wording.text import printable
from oxcart.render.wording.values import level_text, subject, target_names
from oxcart.schema.conditions import Split, levels_of, splits
from oxcart.schema.spelling import missing_values

_MOST_CLASSES = 12
# Each node repeats its merged condition, so whole lists would cost nodes times levels.
_MOST_LEVELS = 24


def page_data(leaves: Captions, label: Any) -> dict[str, Any]:
    """The script's data. Figures are formatted here, so that they read as they do elsewhere."""
    model = leaves.summary.model
    all_splits = splits(model)
    all_nodes = Captions(model, np.arange(len(all_splits)), label=label, target=leaves.output.index)
    scales, training = Scales(leaves), all_nodes.summary.training
    outputs = [Output(model, index) for index in range(len(model.schema.targets))]
    by_output = zip(*map(_details, outputs), strict=True)

    nodes: list[dict[str, Any]] = []
    for node, (split, details) in enumerate(zip(all_splits, by_output, strict=True)):
        colour = scales.colour(training.rate[node], all_nodes.summary.codes[node])
        nodes.append(
            {
                "rows": int(training.rows[node]),
                "prediction": ", ".join(prediction_texts(model, node)),
                "rate": [all_nodes.rate_text(training.rate[node]), colour, ink_on(colour)],
                "evidence": ", ".join(_evidence(all_nodes, outputs, node)),
                "details": details,
            }
            | (_routing(model, node, split) if split else {})
        )
    for node, entry in _conditions(model, all_splits):
        nodes[node] |= entry

    used = np.unique(model.nodes.feature[~model.nodes.is_leaf]).tolist()
    return {
        "rateName": leaves.rate_heading(leaves.summary.training),
        "targets": list(map(_target, outputs, target_names(model))),
        "columns": [_column(model, feature) for feature in used],
        "nodes": nodes,
        "table": _table(leaves),
    }


def _conditions(
    model: TreePredictor, all_splits: list[Split | None]
) -> Iterator[tuple[int, dict[str, Any]]]:
    """For each node, the branch that leads to it, and its path's condition on that column.

    The script makes a rule of each column's last condition on a path. ``earlier`` is the node
    whose condition this one replaces.
    """
    nodes, marks = model.nodes, split_marks(model)
    # For each column, the nodes of the present path that a split on it leads into.
    entered: dict[int, list[int]] = {}
    path: list[list[int]] = []
    for node, conditions in paths(model):
        parent = int(nodes.parent[node])
        if not (node and (split := all_splits[parent])):
            continue
        while len(path) >= nodes.depth[node]:
            path.pop().pop()
        own, condition = entered.setdefault(split.feature, []), conditions[split.feature]
        is_left = node == int(nodes.children_left[parent])
        mark = f" ({marks[parent]})" if parent in marks else ""
        entry = {
            "parent": parent,
            "branch": f"{subject(split.column)} {plain_branch(split, is_left)}{mark}",
            "condition": condition.brief("{} (or missing)", _MOST_LEVELS),
        }
        yield node, entry | ({"earlier": own[-1]} if own else {})
        own.append(node)
        path.append(own)


def _evidence(all_nodes: Captions, outputs: list[Output], node: int) -> list[str]:
    """The probabilities that the form gives beside a predicted class."""
    if all_nodes.summary.code is not None and len(outputs) == 1:
        name = all_nodes.class_name(all_nodes.summary.code)
        return [f"{all_nodes.rate_text(all_nodes.summary.predicted[node])} chance of {name}"]
    nodes = all_nodes.summary.model.nodes
    return list(map(percent, nodes.confidence[node])) if outputs[0].labels else []


def _table(leaves: Captions) -> dict[str, Any]:
    """Groups of columns, each with a cell for every leaf in ``order``."""
    summary = leaves.summary
    groups = {"": leaves.prediction_columns()}
    groups["Training rows"] = leaves.columns(summary.training, in_full=True)
    if summary.new is not None:
        groups["New rows"] = leaves.columns(summary.new, in_full=True)
    return {
        "order": summary.nodes.tolist(),
        "groups": [[title, list(columns.items())] for title, columns in groups.items() if columns],
        "shifted": summary.nodes[summary.shifted].tolist(),
    }


def _target(output: Output, name: str) -> dict[str, Any]:
    if not output.labels:
        return {"name": name}
    colours = class_colours(output)
    return {
        "name": name,
        "classes": list(map(printable, output.labels)),
        "colours": [colours.get(code, OTHER_CLASSES) for code in range(len(output.labels))],
    }


def _details(output: Output) -> Iterator[dict[str, Any]]:
    """For each node, bars of (class, length, text), and how many more classes it holds."""

    def text(observed: float, predicted: float) -> str:
        seen, said = (
            percent(value) if output.labels else quantity(value, output.target.is_duration, 6)
            for value in (observed, predicted)
        )
        return seen if seen == said else f"{seen} observed, {said} predicted"

    # Halving keeps the difference of two huge values from overflowing.
    low, high = (0, 1) if output.labels else (output.values.min() / 2, output.values.max() / 2)
    for piece in output.pieces(np.arange(output.model.nodes.node_count)):
        for observed, predicted in zip(
            output.observed(piece), output.predicted(piece), strict=True
        ):
            if not output.labels:
                length = float((predicted[0] / 2 - low) / (high - low)) if high > low else 1
                yield {"bars": [(0, round(length, 3), text(observed[0], predicted[0]))]}
                continue
            present = np.flatnonzero(observed + predicted)
            codes = present[np.argsort(-observed[present], kind="stable")[:_MOST_CLASSES]].tolist()
            bars = [
                (c, round(float(observed[c]), 3), text(observed[c], predicted[c])) for c in codes
            ]
            yield {"bars": bars} | (
                {"more": len(present) - len(codes)} if present[len(codes) :].size else {}
            )


def _column(model: TreePredictor, feature: int) -> dict[str, Any]:
    column, importance = model.schema.columns[feature], float(model.feature_importances[feature])
    return {
        "feature": feature,
        "name": printable(column.name),
        "kind": column.kind,
        "levels": list(map(level_text, levels_of(column))),
        "zoned": column.time_zone is not None,
        "markers": list(map(_number, missing_values(column, model.schema.reading))),
        "importance": [importance, percent(importance)],
    } | (_calendar(model, feature) if column.calendar else {})


def _calendar(model: TreePredictor, feature: int) -> dict[str, Any]:
    """The column's parts, by their features, and its zone's name or its fixed offset in seconds."""
    column = model.schema.columns[feature]
    first = len(model.schema.columns) + model._part_sources.index(feature)
    offset = Calendar(column).fixed_offset
    return {
        "parts": list(enumerate(column.calendar, first)),
        "zone": column.time_zone if offset is None else offset,
    }


def _routing(model: TreePredictor, node: int, split: Split) -> dict[str, Any]:
    nodes = model.nodes
    entry: dict[str, Any] = {
        "children": [int(nodes.children_left[node]), int(nodes.children_right[node])],
        "rightFirst": int(not sides(split)[0]),
        "feature": split.feature,
        "missingLeft": split.missing_left,
    }
    if split.column.kind == "category":
        return entry | {"listed": sorted(split.listed_codes)}
    return entry | {"threshold": _number(split.cut.threshold)}


def _number(number: float) -> float | str:
    """JSON has no infinity, but JavaScript's Number reads this spelling."""
    return json.dumps(number) if math.isinf(number) else number
