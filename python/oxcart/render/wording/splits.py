"""A tree's splits beside their rivals, and which of them were given or are shaky."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

from oxcart.evaluation.splits import SHAKY, Standing
from oxcart.predictor import TreePredictor
from oxcart.render.wording.conditions import plain_branch
from oxcart.render.wording.numbers import percent, quantity
from oxcart.render.wording.text import LINE_WIDTH, aligned, shortened
from oxcart.render.wording.values import subject, time_text, value_text
from oxcart.schema.conditions import NUMBER_KINDS, TIME_KINDS
from oxcart.text import counted

if TYPE_CHECKING:
    import polars as pl

GIVEN_MARK, SHAKY_MARK = "given", "shaky"
_MOST_LETTERS = 36


def _condition(standing: Standing, most_letters: int | None = None) -> str:
    split = standing.split
    return f"{subject(split.column)} {plain_branch(split, standing.like_left, most_letters)}"


def _range_text(standing: Standing) -> str | None:
    """The range of the thresholds, in the column's own terms."""
    column, ends = standing.split.column, (standing.low, standing.high)
    if math.isnan(standing.low) or column.flag or column.kind == "boolean":
        return None
    if column.kind in TIME_KINDS:
        step = 1 if column.kind == "date" or standing.high - standing.low < 1e8 else 10**6
        low, high = (time_text(column, math.floor(end / step) * step) for end in ends)
    elif column.whole or column.kind not in NUMBER_KINDS:
        whole = [math.floor(end) for end in ends]
        low, high = (
            f"{n:,}" if abs(n) >= 1e4 > len(column.levels) else value_text(column, n) for n in whole
        )
    else:
        low, high = map(quantity, ends)
    return low if low == high else f"{low} to {high}"


def split_frame(standings: Sequence[Standing]) -> pl.DataFrame:
    """The table of `Model.split_table`."""
    import polars as pl

    names = {"node": pl.Int64, "column": pl.String, "condition": pl.String, "used": pl.Boolean}
    figures = ("gain", "agreement", "support", "low", "high")
    rows = [
        (
            *(it.node, it.split.column.name, _condition(it, 10 * _MOST_LETTERS), it.used),
            *(getattr(it, name) for name in figures),
            _range_text(it),
        )
        for it in standings
    ]
    schema = names | dict.fromkeys(figures, pl.Float64) | {"range": pl.String}
    return pl.DataFrame(rows, schema, orient="row").fill_nan(None)


def splits_text(model: TreePredictor, standings: Sequence[Standing], resamples: int) -> str:
    """The same table for a terminal."""
    if model.n_leaves == 1:
        return "The tree has no splits."
    table = [["", "gain", "agreement", "support", "threshold", ""]]
    for it in standings:
        lead = f"Node {it.node}: " if it.used else "  or "
        table.append(
            [
                lead + shortened(_condition(it, _MOST_LETTERS), 2 * _MOST_LETTERS),
                f"{100 * it.gain:.2f}%",
                "" if it.used else percent(it.agreement, brief=True),
                "" if math.isnan(it.support) else f"{it.support:.0%}",
                _range_text(it) or "",
                SHAKY_MARK * (it.used and it.support < SHAKY),
            ]
        )
    legend = (
        "Gain is the share of all the impurity that a split removes. Agreement is the share of the "
        "node's rows that a rival sends the same way. Support is how often a column wins in "
        f"{resamples} resamples of those rows, and the thresholds are the middle 95% of its wins. "
        f"A split is {SHAKY_MARK} if its support is under half."
    )
    lines = [
        "Each split and its rivals:",
        "",
        *aligned(table),
        "",
        *textwrap.wrap(legend, LINE_WIDTH),
    ]
    return "\n".join(lines)


def split_marks(model: TreePredictor) -> dict[int, str]:
    """The word that marks each split that was given, or that another sample would change."""
    shaky = {node: SHAKY_MARK for node, support in model.schema.support if support < SHAKY}
    given = model.nodes.given.nonzero()[0].tolist()
    # A mark on every split would tell none apart.
    return shaky | dict.fromkeys(given * (len(given) < model.n_leaves - 1), GIVEN_MARK)


def split_notes(model: TreePredictor) -> list[str]:
    """Sentences on the `split_marks`."""
    marks, splits, notes = list(split_marks(model).values()), model.n_leaves - 1, []

    def some(count: int) -> str:
        return f"{count:,} of the {counted(splits, 'split')} {'is' if count == 1 else 'are'}"

    if given := int(model.nodes.given.sum()):
        which = some(given) if given < splits else "Every split is"
        notes.append(
            f"{which} {GIVEN_MARK}, and not learnt. A cross-validated score cannot account "
            "for choices that were made while looking at the same rows."
        )
    if shaky := marks.count(SHAKY_MARK):
        notes.append(
            f"{some(shaky)} {SHAKY_MARK}: another sample of the rows would probably be split on "
            "another column there."
        )
    return notes
