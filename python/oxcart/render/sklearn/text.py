"""A tree as indented text, in scikit-learn's layout."""

from collections.abc import Iterable
from typing import Any

from oxcart.docstrings import described
from oxcart.render.checks import check_counts
from oxcart.render.sklearn.view import TreeView, printable_names, view_of
from oxcart.render.wording.conditions import sklearn_branch
from oxcart.render.wording.numbers import fixed, quantity
from oxcart.render.wording.text import printable
from oxcart.render.wording.values import to_decimals

_DECIMALS = 2
# Deeper lines state their depth, so that a chain's text does not grow with its length squared.
_DEEPEST_INDENT = 1_000


@described
def export_text(
    decision_tree: object,
    *,
    feature_names: Iterable[object] | None = None,
    class_names: Iterable[object] | None = None,
    max_depth: int | None = 10,
    spacing: int | None = 3,
    decimals: int | None = None,
    show_weights: bool = False,
    max_levels: int | None = None,
) -> str:
    """Write a tree as indented rules, in the layout of `sklearn.tree.export_text`.

    Parameters
    ----------
    class_names
        Names to show for the classes, in place of the fitted ones.
    max_depth
        The depth of the last splits that are shown, the root's being 0. None shows all.
    spacing
        The width of one indent.
    decimals
        The decimals of every number. By default 2, and for each threshold as many more as it
        takes to sort the training rows as the model does.
    show_weights
        Whether a classifier's leaves show the weight of each class.
    max_levels
        Shortens longer lists of levels to ``{a, b, +7 more}``. None shows all.
    """
    check_counts(0, max_depth=max_depth, decimals=decimals)
    check_counts(1, spacing=spacing, max_levels=max_levels)
    spacing = spacing or 3
    view = view_of(decision_tree)
    names = _feature_names(view, feature_names)
    classes = _class_names(view, class_names)
    rounding = to_decimals(decimals, _DECIMALS, fixed)
    places = view.value_decimals(_DECIMALS) if decimals is None else decimals

    def line(depth: int, text: str) -> str:
        indent = f"|{' ' * spacing}" * depth if depth <= _DEEPEST_INDENT else f"[depth {depth}] "
        return f"{indent}|{'-' * spacing} {text}\n"

    lines = []
    last_depth = None if max_depth is None else max_depth + 1
    for node, parent, depth, is_left in view.walk(last_depth):
        if parent >= 0 and (split := view.split(parent)):
            test = sklearn_branch(split, is_left, rounding, max_levels)
            aligned = f"> {test[1:]}" if test.startswith(">") else test
            lines.append(line(depth - 1, f"{view.tested(split, names)} {aligned}"))
        if view.is_leaf(node):
            lines.append(line(depth, _leaf(view, node, classes, places, show_weights)))
        elif depth == last_depth:
            lines.append(line(depth, f"truncated branch of depth {_height(view, node)}"))
    return "".join(lines)


def _feature_names(view: TreeView, given: Iterable[object] | None) -> list[str]:
    if given is None:
        given = view.feature_names or (f"feature_{index}" for index in range(view.n_features))
    names = printable_names("feature_names", given)
    if len(names) != view.n_features:
        raise ValueError(f"feature_names must contain {view.n_features} elements, got {len(names)}")
    return names


def _class_names(view: TreeView, given: Iterable[Any] | None) -> list[list[str]] | None:
    if view.classes is None:
        return None
    if given is None:
        return [[printable(name) for name in output] for output in view.classes]
    outputs = [given] if view.n_outputs == 1 else given
    names = [printable_names("class_names", output) for output in outputs]
    if len(names) != view.n_outputs:
        raise ValueError(f"class_names must hold a list for each of the {view.n_outputs} outputs")
    for output, fitted in zip(names, view.classes, strict=True):
        if len(output) != len(fitted):
            # Callers match scikit-learn's words.
            raise ValueError(
                "When `class_names` is an array, it should contain as many items as "
                f"`decision_tree.classes_`. Got {len(output)} while the tree was fitted with "
                f"{len(fitted)} classes."
            )
    return names


def _leaf(
    view: TreeView, node: int, classes: list[list[str]] | None, decimals: int, show_weights: bool
) -> str:
    def numbers(values: Iterable[float]) -> str:
        return f"[{', '.join(fixed(number, decimals) for number in values)}]"

    def per_output(texts: list[str]) -> str:
        return texts[0] if len(texts) == 1 else f"[{', '.join(texts)}]"

    if classes is None:
        words = (
            quantity(number, duration=True) if output in view.durations else fixed(number, decimals)
            for output, number in enumerate(view.value(node)[:, 0])
        )
        return f"value: [{', '.join(words)}]"
    codes = zip(classes, view.predicted_class(node), strict=True)
    text = f"class: {per_output([names[code] for names, code in codes])}"
    if not show_weights:
        return text
    total = view.nodes.weighted_n_node_samples[node]
    outputs = zip(classes, view.observed(node), strict=True)
    weights = [numbers(shares[: len(names)] * total) for names, shares in outputs]
    return f"weights: {per_output(weights)} {text}"


def _height(view: TreeView, node: int) -> int:
    return 1 + max(visit.depth for visit in view.walk(start=node))
