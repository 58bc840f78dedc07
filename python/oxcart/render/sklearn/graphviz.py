"""A tree in Graphviz's DOT language."""

import html
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Protocol

from oxcart.docstrings import described
from oxcart.files import write_file
from oxcart.render.checks import ArgumentError, check_counts
from oxcart.render.sklearn.boxes import (
    INDEX_END,
    INDEX_START,
    Boxes,
    Limits,
    node_colours,
    with_brackets,
)
from oxcart.render.sklearn.view import TreeView, view_of
from oxcart.render.wording.text import printable


class _Writable(Protocol):
    def write(self, text: str, /) -> object: ...


@described
def export_graphviz(
    decision_tree: object,
    out_file: str | os.PathLike[str] | _Writable | None = None,
    *,
    max_depth: int | None = None,
    feature_names: Iterable[object] | None = None,
    class_names: Iterable[object] | bool | None = None,
    label: str = "all",
    filled: bool = False,
    leaves_parallel: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rotate: bool = False,
    rounded: bool = False,
    special_characters: bool = False,
    precision: int | None = None,
    fontname: str = "helvetica",
    fill_colors: Sequence[Any] | None = None,
) -> str | None:
    """Write a tree as DOT, in the layout of `sklearn.tree.export_graphviz`.

    Parameters
    ----------
    out_file
        A path or an open text file. With None, the DOT is returned.
    leaves_parallel
        Whether all leaves stand on the last rank.
    rotate
        Whether the tree grows from left to right.
    special_characters
        Whether labels are HTML-like, with ``≤`` and subscripts.
    fontname
        The font of all text.
    max_depth
        The depth of the last boxes that are filled in, the root's being 0.
    class_names
        Names for a line with each node's class, or True to number the classes.
    label
        Which boxes name their figures: ``"all"``, ``"root"`` or ``"none"``.
    filled
        Whether boxes are coloured by class or value, or with several outputs by purity.
    impurity
        Whether boxes show their impurity.
    node_ids
        Whether boxes show their node's number.
    proportion
        Whether rows and classes are shown as shares.
    rounded
        Whether boxes have round corners.
    precision
        The most decimals of any number. By default 3, and for each threshold as many more as it
        takes to sort the training rows as the model does.
    fill_colors
        A matplotlib colour for each class, for ``filled``.
    """
    check_counts(0, max_depth=max_depth)
    if not (isinstance(out_file, str | os.PathLike | None) or hasattr(out_file, "write")):
        raise ArgumentError(f"out_file must be a path, a text file or None, not {out_file!r}")
    view = view_of(decision_tree)
    boxes = Boxes(
        view,
        Limits(),
        feature_names=None if feature_names is None else _checked(feature_names, view),
        class_names=class_names,
        label=label,
        impurity=impurity,
        node_ids=node_ids,
        proportion=proportion,
        precision=precision,
    )
    quote = _markup if special_characters else _quoted
    font = f"fontname={_quoted([printable(fontname)])}"
    styles = ", ".join(["filled"] * bool(filled) + ["rounded"] * bool(rounded))
    style = f'style="{styles}", color="black", ' if styles else ""
    statements = [
        f"node [shape=box, {style}{font}]",
        *["graph [ranksep=equally, splines=polyline]"] * bool(leaves_parallel),
        f"edge [{font}]",
        *["rankdir=LR"] * bool(rotate),
        *_nodes_and_edges(
            view,
            max_depth,
            lambda node: quote(boxes.lines(node)),
            node_colours(view, fill_colors) if filled else None,
            rotate,
        ),
        *(_ranks(view, max_depth) if leaves_parallel else ()),
    ]
    dot = "digraph Tree {\n" + "".join(f"{statement} ;\n" for statement in statements) + "}"

    if out_file is None:
        return dot
    if isinstance(out_file, str | os.PathLike):
        write_file(out_file, dot.encode())
    else:
        out_file.write(dot)
    return None


def _checked(feature_names: Iterable[object], view: TreeView) -> list[object]:
    names = list(feature_names)
    # Callers match scikit-learn's words.
    if not all(isinstance(name, str) for name in names):
        raise ValueError("All feature names must be strings.")
    if len(names) != view.n_features:
        raise ValueError(
            f"Length of feature_names, {len(names)} does not match number of features, "
            f"{view.n_features}"
        )
    return names


def _nodes_and_edges(
    view: TreeView,
    max_depth: int | None,
    label: Callable[[int], str],
    colour: Callable[[int], str] | None,
    rotate: bool,
) -> Iterator[str]:
    stub_depth = None if max_depth is None else max_depth + 1
    for node, parent, depth, is_left in view.walk(stub_depth):
        is_stub = depth == stub_depth
        attributes = 'label="(...)"' if is_stub else f"label={label(node)}"
        if colour is not None:
            attributes += f', fillcolor="{"#C0C0C0" if is_stub else colour(node)}"'
        yield f"{node} [{attributes}]"
        if parent == 0 and not is_stub:
            angle = -45 if is_left == bool(rotate) else 45
            yield f'0 -> {node} [labeldistance=2.5, labelangle={angle}, headlabel="{is_left}"]'
        elif parent >= 0:
            yield f"{parent} -> {node}"


def _ranks(view: TreeView, max_depth: int | None) -> Iterator[str]:
    stub_depth = None if max_depth is None else max_depth + 1
    splits: defaultdict[int, list[int]] = defaultdict(list)
    ends: list[int] = []
    for node, _, depth, _ in view.walk(stub_depth):
        (ends if depth == stub_depth or view.is_leaf(node) else splits[depth]).append(node)
    for rank in (*splits.values(), ends):
        yield "{rank=same ; " + "; ".join(map(str, rank)) + "}"


def _quoted(lines: list[str]) -> str:
    text = with_brackets("\n".join(lines)).replace("\\", "\\\\").replace('"', '\\"')
    # Graphviz reads entities in plain labels too.
    return '"' + re.sub(r"&(?=#?\w*;)", "&amp;", text).replace("\n", "\\n") + '"'


def _markup(lines: list[str]) -> str:
    # Graphviz expands \N and its like in HTML-like labels too.
    text = html.escape("\n".join(lines), quote=False).replace("\\", "\\\\").replace("#", "&#35;")
    text = text.replace(" &lt;= ", " &le; ").replace("\n", "<br/>")
    return f"<{text.replace(INDEX_START, '<SUB>').replace(INDEX_END, '</SUB>')}>"
