"""A tree as a table with a row for each leaf."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from oxcart.evaluation.summary import Figures, Summary
from oxcart.evaluation.sums import Floats
from oxcart.evaluation.tally import Tally
from oxcart.predictor import TreePredictor
from oxcart.render.wording.captions import Captions
from oxcart.render.wording.conditions import Condition, paths
from oxcart.render.wording.text import aligned
from oxcart.render.wording.values import full_name
from oxcart.schema.nodes import Nodes
from oxcart.text import counted, listed

if TYPE_CHECKING:
    import polars as pl

SHIFT_MARK = "*"
_MOST_NAMED_SPLITS = 5

# Wording a large tree's rules takes longer than counting a million rows, so they are kept for as
# long as their tree lives.
_RULE_TEXTS: WeakKeyDictionary[Nodes, dict[int, str]] = WeakKeyDictionary()


def rule_texts(model: TreePredictor) -> dict[int, str]:
    """Each leaf's conditions, as ``age <= 30 and plan is no``."""
    if model.nodes not in _RULE_TEXTS:
        _RULE_TEXTS[model.nodes] = {
            node: _rule_text(list(conditions.values()))
            for node, conditions in paths(model)
            if model.nodes.is_leaf[node]
        }
    return _RULE_TEXTS[model.nodes]


def _rule_text(conditions: list[Condition]) -> str:
    if len(conditions) == 1:
        return conditions[0].brief()
    return " and ".join([condition.clause for condition in conditions]) or "every row"


def leaf_frame(
    model: TreePredictor,
    tally: Tally | None = None,
    label: Any = None,
    target: str | int | None = None,
) -> pl.DataFrame:
    """The table of `Model.leaf_table`, with the new rows of a tally."""
    import polars as pl

    summary = Summary(model, tally=tally, label=label, target=target)
    output, leaves, rules = summary.output, summary.nodes, rule_texts(model)

    def series(values: NDArray[Any]) -> pl.Series:
        if values.dtype.kind == "O":
            return pl.Series(values.tolist())
        if values.dtype.kind in "Mm" and np.datetime_data(values.dtype)[0] not in ("D", "ns"):
            values = values.astype(f"{values.dtype.kind}8[us]")
        return pl.Series(values, nan_to_null=True)

    def amounts(rates: Floats) -> NDArray[Any]:
        return rates.round().astype("m8[us]") if output.target.is_duration else rates

    def columns_of(figures: Figures, prefix: str) -> dict[str, NDArray[Any]]:
        (low, high), (share_so_far, capture) = figures.interval, summary.gains(figures)
        columns = {
            "rows": figures.rows,
            "weight": figures.weight if figures.weighted else None,
            "events": figures.events if output.is_rate else None,
            "exposure": figures.weight if output.is_rate else None,
            "share": figures.share,
            "rate": amounts(figures.rate),
            "rate_low": amounts(low),
            "rate_high": amounts(high),
            "plain_rate": figures.plain_rate if figures.weighted and output.labels else None,
            "lift": summary.lift(figures),
            "cumulative_share": share_so_far,
            "capture": capture,
        }
        return {prefix + name: cells for name, cells in columns.items() if cells is not None}

    columns = {"leaf": leaves, "rule": np.array([rules[leaf] for leaf in leaves.tolist()], object)}
    if output.labels:
        classes = model._classes[output.index]
        columns["prediction"] = classes[output.predicted_class[leaves]]
        columns |= {"label": classes[summary.codes], "probability": summary.predicted}
    else:
        columns["prediction"] = amounts(summary.predicted)
    columns |= columns_of(summary.training, "")
    if summary.new is not None:
        columns |= columns_of(summary.new, "test_") | {"shifted": summary.shifted}
    return pl.DataFrame({name: series(cells) for name, cells in columns.items()})


def leaves_text(
    model: TreePredictor, tally: Tally | None = None, label: Any = None, width: int = 100
) -> str:
    """The leaf table for a terminal: each leaf's rule, and below it a line for each set of rows."""
    captions = Captions(model, tally=tally, label=label)
    summary, rules = captions.summary, rule_texts(model)
    sets = {"training": captions.columns(summary.training, in_full=True)}
    if summary.new is not None:
        sets["new"] = captions.columns(summary.new, in_full=True)
    headings = list(dict.fromkeys(heading for cells in sets.values() for heading in cells))
    table = [["", *headings]] + [
        [name, *(cells[heading][at] if heading in cells else "" for heading in headings)]
        for at in range(len(summary.nodes))
        for name, cells in sets.items()
    ]
    figures = iter(aligned(table))
    lines = [f"{captions.title}, by leaf:", "", f"    {next(figures)}"]
    predictions = captions.prediction_columns()
    for at, leaf in enumerate(summary.nodes.tolist()):
        claim = captions.predicted_class(at) or captions.rate_text(summary.predicted[at])
        if len(predictions) == 2:
            of = captions.class_name(summary.codes[at])
            claim += f" at {predictions['predicted'][at]}{f' {of}' * (of != claim)}"
        lines += textwrap.wrap(
            f"Leaf {leaf} predicts {claim}: {rules[leaf]}",
            width,
            subsequent_indent="  ",
            break_long_words=False,
            break_on_hyphens=False,
        )
        lines += [f"    {next(figures)}" for _ in sets]
        lines[-1] += f"  {SHIFT_MARK}" * bool(summary.shifted[at])
    notes = captions.notes() + new_row_notes(summary)
    lines += [""] * bool(notes) + [line for note in notes for line in textwrap.wrap(note, width)]
    return "\n".join(lines)


def new_row_notes(summary: Summary) -> list[str]:
    """Sentences on leaves that shift and splits that reverse in new rows with known targets."""
    if summary.tally is None or not summary.tally.has_outcomes:
        return []
    model, splits = summary.model, summary.reversed_splits()
    if not len(splits):
        return [shift_note(summary)]
    largest = splits[np.argsort(-model.nodes.n_node_samples[splits], kind="stable")]

    def named(node: int) -> str:
        return f"{full_name(model.nodes._features[model.nodes._feature[node]])} at node {node}"

    names = listed(largest.tolist(), most=_MOST_NAMED_SPLITS, word=named)
    return [
        shift_note(summary),
        f"In {len(splits):,} of {counted(model.n_leaves - 1, 'split')}, the new rows rank the two "
        f"sides the other way round: {names}.",
    ]


def shift_note(summary: Summary) -> str:
    """A sentence on the leaves whose new rate is clearly not their old one."""
    output = summary.output
    noun = "rate" if output.labels or output.is_rate else "median" if output.is_median else "mean"
    count, total = int(summary.shifted.sum()), len(summary.nodes)
    if not count:
        return f"No leaf's {noun} is clearly different on the new rows."
    where = f"In {count:,} of {counted(total, 'leaf')}"
    return f"{SHIFT_MARK} {where}, the {noun} is clearly different on the new rows."
