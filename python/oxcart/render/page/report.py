"""The page's document: its diagram, scores and charts, around the parts that its script fills."""

import base64
import hashlib
import html
import json
from collections.abc import Iterable
from importlib import resources
from string import Template
from typing import Any

from oxcart.evaluation.tally import Tally
from oxcart.predictor import TreePredictor
from oxcart.render.diagram.charts import calibration_chart, gains_chart
from oxcart.render.diagram.nodes import DrawnTree
from oxcart.render.diagram.scene import to_svg
from oxcart.render.diagram.tree import tree_scene
from oxcart.render.page.data import page_data
from oxcart.render.wording.captions import Captions
from oxcart.render.wording.drift import drift_notes
from oxcart.render.wording.leaves import new_row_notes
from oxcart.render.wording.outline import outline
from oxcart.render.wording.scores import model_score_cells
from oxcart.render.wording.splits import split_notes
from oxcart.render.wording.values import target_names
from oxcart.text import counted

_SCRIPTS = ("elements.js", "tree.js", "rules.js", "values.js", "trace.js", "main.js")
_MOST_NOTEBOOK_NODES = 20_000
# The room for the diagram in points, and the pixels to a point.
_ROOM, _ZOOM = (940.0, 760.0), 1.3


def to_html(
    model: TreePredictor,
    tally: Tally | None = None,
    label: Any = None,
    target: str | int | None = None,
) -> str:
    """The page of `Model.to_html`, with the new rows of a tally."""
    captions = Captions(model, tally=tally, label=label, target=target)
    drawn = DrawnTree(model, tally=tally, label=label, target=target, marked=True)
    script = '"use strict";\n' + "".join(map(_asset, _SCRIPTS))
    style = _asset("page.css")
    data = json.dumps(page_data(captions, label), separators=(",", ":"), allow_nan=False)
    has_outcomes = tally is not None and tally.has_outcomes
    return Template(_asset("page.html")).substitute(
        title=html.escape(f"Decision tree for {' and '.join(target_names(model))}"),
        summary=html.escape(_summary(model, tally)),
        subject=html.escape(captions.title),
        notes=html.escape(
            " ".join([*drawn.one_class_note(), *captions.notes(), *split_notes(model)])
        ),
        drift=_drift(tally),
        diagram=to_svg(tree_scene(drawn, _ROOM, titled=False), "The tree's diagram", _ZOOM),
        scores=_scores(model, tally if has_outcomes else None),
        charts=_charts(captions) if has_outcomes else "",
        findings=html.escape(" ".join(new_row_notes(captions.summary))),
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
            f"<p>{_summary(model, None)} That is too large to keep in a notebook: "
            "<code>prune</code> it, or write <code>to_html()</code> to a file.</p>"
            f"<pre>{html.escape(outline(model, max_depth=4, max_levels=6))}</pre>"
        )
    return (
        '<iframe title="Decision tree" sandbox="allow-scripts" '
        f'style="width:100%;height:720px;border:0" srcdoc="{html.escape(to_html(model))}"></iframe>'
    )


def notebook_picture(model: TreePredictor) -> str:
    """The diagram alone, on white, so that it reads in a dark notebook too."""
    picture = to_svg(tree_scene(DrawnTree(model), _ROOM), "The tree's diagram", _ZOOM)
    style = "background:#fff;padding:8px;width:fit-content;max-width:100%;font-family:sans-serif"
    picture = picture.replace("<svg ", '<svg style="max-width:100%;height:auto" ', 1)
    return f'<div style="{style}">{picture}</div>'


def _drift(tally: Tally | None) -> str:
    if not (tally and tally.drift and (notes := drift_notes(tally.drift))):
        return ""
    paragraphs = "".join(f"<p>{html.escape(note)}</p>" for note in notes)
    return f'<section id="drift"><h2>How the new rows differ</h2>{paragraphs}</section>'


def _asset(name: str) -> str:
    return resources.files("oxcart.render.page").joinpath("assets", name).read_text("utf-8")


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _summary(model: TreePredictor, tally: Tally | None) -> str:
    rows = counted(int(model.nodes.n_node_samples[0]), "row")
    verb = "checked" if tally and tally.has_outcomes else "run"
    checked = f" and {verb} on {counted(tally.rows, 'new row')}" if tally else ""
    return f"{counted(model.n_leaves, 'leaf')}, depth {model.depth:,}, grown on {rows}{checked}."


def _scores(model: TreePredictor, tally: Tally | None) -> str:
    def row(tag: str, cells: Iterable[str]) -> str:
        return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"

    headings, *rows = model_score_cells(model, tally)
    if not rows:
        return ""
    body = "".join(row("td", cells) for cells in rows)
    return (
        f'<section><h2>Scores</h2><table id="scores"><thead>{row("th", headings)}</thead>'
        f"<tbody>{body}</tbody></table></section>"
    )


def _charts(captions: Captions) -> str:
    charts = {
        "Cumulative gains": gains_chart(captions),
        "Calibration": calibration_chart(captions),
    }
    return "".join(
        f"<section><h2>{title}</h2>{to_svg(chart, title, _ZOOM)}</section>"
        for title, chart in charts.items()
        if chart
    )
