"""A model in brief."""

import textwrap
from pathlib import Path

import numpy as np

from oxcart.model.forest import Importances
from oxcart.model.loading import AnyModel
from oxcart.model.tree import Model
from oxcart.render.wording.captions import Captions
from oxcart.render.wording.numbers import percent, quantity
from oxcart.render.wording.outline import outline
from oxcart.render.wording.splits import split_notes
from oxcart.render.wording.text import LINE_WIDTH, aligned, printable
from oxcart.text import counted

_MOST_NODES = 99
_MOST_NODES_OF_TOP = 31
_MOST_LEVELS = 6
_MOST_IMPORTANCES = 10


def size_text(model: AnyModel) -> str:
    if isinstance(model, Model):
        return f"{counted(model.n_leaves, 'leaf')}, depth {model.depth}"
    return f"{counted(model.n_trees, 'tree')}, {model.n_leaves:,} leaves in all"


def importance_lines(model: AnyModel, shuffled: Importances | None = None) -> list[str]:
    """The columns that remove the most impurity, or that a forest misses most when shuffled."""
    shares = model.feature_importances
    order = np.argsort(-(shuffled.mean if shuffled else shares), kind="stable")
    ranked = order[shares[order] > 0][:_MOST_IMPORTANCES]
    if not len(ranked):
        return []
    table = [[printable(model.feature_names[at]), percent(shares[at])] for at in ranked]
    headings = ["most important columns", "share of gain"]
    if shuffled:
        target = model.schema.targets[0]
        scale, error = (1e-12, "squared seconds") if target.is_duration else (1, "squared error")
        headings.append(f"{'balanced error' if target.classes else error} added if shuffled")
        for cells, mean in zip(table, shuffled.mean[ranked] * scale, strict=True):
            cells.append(f"{mean:z.2%}" if target.classes else quantity(mean))
    return aligned([headings, *table])


def tree_text(
    model: Model, max_depth: int | None, label: object, max_levels: int | None = None
) -> str:
    """The outline, and what a reader must know of its weights, shrinkage and costs."""
    notes = Captions(model, np.array([0]), label=label, target=0).notes()
    notes += [textwrap.fill(note, LINE_WIDTH) for note in split_notes(model)]
    return outline(model, max_depth, max_levels, label) + "".join(f"{note}\n" for note in notes)


def short_tree(model: Model, label: object, saved: Path | None) -> str:
    """A tree that fits on two screens, or else its top and its most important columns."""
    if len(model.nodes) <= _MOST_NODES:
        return tree_text(model, None, label, _MOST_LEVELS)
    nodes_down_to = np.bincount(model.nodes.depth).cumsum()
    depth = int(np.count_nonzero(nodes_down_to <= _MOST_NODES_OF_TOP)) - 1
    remedy = "`oxcart show`" if saved else "Save it with -o, and `oxcart show`"
    return "\n".join(
        [
            tree_text(model, depth, label, _MOST_LEVELS)
            + f"(The top {depth} levels. {remedy} prints all. --leaves N finds a smaller tree.)\n",
            *importance_lines(model),
            "",
        ]
    )
