"""A model as one HTML page that needs no network."""

import base64
import hashlib
import html
import json
import math
from importlib import resources
from string import Template
from typing import Any

import numpy as np

from oxcart.model.conditions import Split, levels_of, splits
from oxcart.predictor import TreePredictor
from oxcart.render.describe.colours import palette, tint
from oxcart.render.describe.outcome import predictions, target_names
from oxcart.render.describe.paths import paths
from oxcart.render.describe.text import export_text
from oxcart.render.describe.view import TreeView, view_of
from oxcart.render.describe.wording import (
    counted,
    estimate_text,
    level_text,
    percent,
    predicate,
    printable,
)

_SCRIPTS = ("elements.js", "tree.js", "rules.js", "values.js", "trace.js", "main.js")
_MOST_CLASSES = 12
# Each node repeats its merged condition, so whole lists would cost nodes times levels.
_MOST_LEVELS = 24
_MOST_NOTEBOOK_NODES = 20_000


def to_html(model: TreePredictor) -> str:
    """A page with the tree, its rules, its importances and a form that traces a row."""
    script = '"use strict";\n' + "".join(map(_asset, _SCRIPTS))
    style = _asset("page.css")
    data = json.dumps(_page_data(model), separators=(",", ":"), allow_nan=False)
    return Template(_asset("page.html")).substitute(
        title=html.escape(f"Decision tree for {' and '.join(target_names(model))}"),
        summary=_summary(model),
        # Only this script and this style may run, and nothing may be fetched.
        policy=f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}",
        style=style,
        data=data.replace("<", "\\u003c"),
        script=script,
    )


def notebook_html(model: TreePredictor) -> str:
    """The page in a frame that cannot touch the notebook; of a huge tree, only the top as text."""
    if model.nodes.node_count > _MOST_NOTEBOOK_NODES:
        return (
            f"<p>{_summary(model)}. That is too large to keep in a notebook: "
            "<code>prune</code> it, or write <code>to_html()</code> to a file.</p>"
            f"<pre>{html.escape(export_text(model, max_depth=3))}</pre>"
        )
    return (
        '<iframe title="Decision tree" sandbox="allow-scripts" '
        f'style="width:100%;height:640px;border:0" srcdoc="{html.escape(to_html(model))}"></iframe>'
    )


def _asset(name: str) -> str:
    return resources.files("oxcart.render.describe").joinpath("assets", name).read_text("utf-8")


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _summary(model: TreePredictor) -> str:
    leaves = "1 leaf" if model.n_leaves == 1 else f"{model.n_leaves:,} leaves"
    rows = counted(int(model.nodes.n_node_samples[0]), "row")
    return f"{leaves}, depth {model.depth:,}, grown on {rows}"


def _page_data(model: TreePredictor) -> dict[str, Any]:
    view, all_splits = view_of(model), splits(model)
    nodes = [_node(model, view, node, split) for node, split in enumerate(all_splits)]
    for node, conditions in paths(model):
        entry = nodes[node]
        if (parent := entry.get("parent")) is not None:
            # The page merges a path by keeping each column's last condition.
            condition = conditions[nodes[parent]["feature"]]
            entry["condition"] = [*condition.wording(_MOST_LEVELS), condition.saw_missing]
        if split := all_splits[node]:
            for child, left in zip(entry["children"], (True, False), strict=True):
                branch = f"{printable(split.column.name)} {predicate(split, left)}"
                nodes[child] |= {"parent": node, "branch": branch}

    importances = model.feature_importances
    used = sorted({split.feature for split in all_splits if split})
    return {
        "criterion": model.criterion.replace("_", " "),
        "targets": [
            {"name": name}
            | (_range(model, output) if view.classes is None else _classes(view.classes[output]))
            for output, name in enumerate(target_names(model))
        ],
        "columns": [_column(model, feature, float(importances[feature])) for feature in used],
        "nodes": nodes,
    }


def _classes(classes: list[Any]) -> dict[str, Any]:
    return {
        "classes": list(map(printable, classes)),
        "colours": list(map(tint, palette(len(classes)))),
    }


def _range(model: TreePredictor, output: int) -> dict[str, Any]:
    values = model.nodes.value[:, output, 0]
    return {"range": [float(values.min()), float(values.max())]}


def _column(model: TreePredictor, feature: int, importance: float) -> dict[str, Any]:
    column = model.schema.columns[feature]
    return {
        "feature": feature,
        "name": printable(column.name),
        "kind": column.kind,
        "levels": list(map(level_text, levels_of(column))),
        "zoned": column.time_zone is not None,
        "importance": [importance, percent(importance)],
    }


def _node(model: TreePredictor, view: TreeView, node: int, split: Split | None) -> dict[str, Any]:
    nodes = model.nodes
    value, predicted = view.value(node), predictions(model, node)
    entry: dict[str, Any] = {
        "rows": int(nodes.n_node_samples[node]),
        "impurity": estimate_text(float(nodes.impurity[node])),
    }
    if view.classes is None:
        entry["values"] = predicted
        entry["prediction"] = ", ".join(map(estimate_text, predicted))
    else:
        entry["present"] = np.count_nonzero(value, axis=1).tolist()
        entry["shares"] = [_largest_shares(shares) for shares in value]
        entry["prediction"] = ", ".join(map(printable, predicted))
    if split:
        entry |= {
            "children": [int(nodes.children_left[node]), int(nodes.children_right[node])],
            "feature": split.feature,
            "missingLeft": split.missing_left,
        }
        threshold = split.cut.threshold
        if split.column.kind == "category":
            entry["listed"] = sorted(split.listed_codes)
        else:
            # JSON has no infinity, but JavaScript's Number reads this spelling.
            entry["threshold"] = json.dumps(threshold) if math.isinf(threshold) else threshold
    return entry


def _largest_shares(shares: np.ndarray) -> list[tuple[int, float, str]]:
    present = np.flatnonzero(shares)
    codes = present[np.argsort(-shares[present], kind="stable")[:_MOST_CLASSES]]
    return [(int(code), round(float(shares[code]), 4), percent(shares[code])) for code in codes]
