"""The picture of a tree for people."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal

from oxcart.docstrings import described
from oxcart.evaluation.output import Output
from oxcart.evaluation.tally import Tally
from oxcart.predictor import TreePredictor
from oxcart.render.checks import check_counts, require_matplotlib
from oxcart.render.diagram.nodes import DrawnTree
from oxcart.render.diagram.tree import SLIDE, tree_scene
from oxcart.render.sklearn.view import model_of, printable_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@described
def draw_tree(
    model: object,
    ax: Axes | None = None,
    *,
    X: Any = None,
    y: Any = None,
    sample_weight: Any = None,
    label: Any = None,
    target: str | int | None = None,
    feature_names: Iterable[object] | None = None,
    class_names: Iterable[object] | None = None,
    max_depth: int | None = None,
    max_leaves: int | Literal["auto"] | None = "auto",
) -> Axes:
    """Draw a tree to show to people, and return the axes.

    Conditions stand on the edges. Each node has its predicted rate or mean, a colour for it, and
    its share of the rows, and each leaf also has its number and a small picture of its rows. A
    small tree grows down. A larger one grows to the right, with its leaves as the rows of a table.

    Parameters
    ----------
    model
        A `Model` or a fitted oxcart tree.
    ax
        The axes to clear and draw on; the layout suits their shape, and the text follows their
        size. By default the picture gets a new figure, laid out for a slide.
    X, y, sample_weight
        New rows, whose rate in each leaf is shown beside the training rows'.
    target
        The name or position of one output among several; by default the first.
    class_names
        Names to show for the classes, in their sorted order.
    max_depth
        The most splits that are drawn on a path.
    max_leaves
        Of a larger tree, only the splits that pruning would keep longest are drawn. By default a
        tree of up to 40 leaves is drawn whole, and a larger one is cut to 24. None draws all.

    Examples
    --------
    >>> import oxcart
    >>> tree = oxcart.DecisionTreeClassifier().fit([[1], [2], [3], [4]], ["no", "no", "yes", "yes"])
    >>> oxcart.draw_tree(tree).figure.savefig("tree.png", dpi=150)
    """
    require_matplotlib("draw_tree")
    import matplotlib.pyplot as plt

    from oxcart.render.plots.canvas import fitted_axes, paint

    check_counts(0, max_depth=max_depth)
    check_counts(1, max_leaves=None if max_leaves == "auto" else max_leaves)
    model = model_of(model)
    tally = Tally.of(model, X, y, sample_weight, target=target or 0, scored=False)
    if feature_names is not None or class_names is not None:
        output = Output(model, target or 0)
        model = _renamed(model, output.index, feature_names, class_names)
        shown = model.schema.targets[output.index].classes
        if label is not None and shown and label not in shown:
            label = shown[output.model._class_code(output.index, label)]
        if tally:
            tally.output = Output(model, output.index)
    drawn = DrawnTree(
        model, tally=tally, label=label, target=target, max_depth=max_depth, max_leaves=max_leaves
    )
    if ax is None:
        scene = tree_scene(drawn, SLIDE)
        ax = fitted_axes(plt.figure(), scene)
    else:
        ax.clear()
        points = 72 / ax.figure.dpi
        scene = tree_scene(drawn, (ax.bbox.width * points, ax.bbox.height * points))
    paint(ax, scene)
    return ax


def _renamed(
    model: TreePredictor,
    output: int,
    feature_names: Iterable[object] | None,
    class_names: Iterable[object] | None,
) -> TreePredictor:
    def checked(argument: str, given: Iterable[object], count: int, noun: str) -> list[str]:
        if len(names := printable_names(argument, given)) != count:
            raise ValueError(
                f"{argument} has {len(names)} names, but the model has {count} {noun}."
            )
        return names

    columns, targets = model.schema.columns, list(model.schema.targets)
    if feature_names is not None:
        names = checked("feature_names", feature_names, len(columns), "columns")
        columns = tuple(it._replace(name=name) for it, name in zip(columns, names, strict=True))
    if class_names is not None:
        names = checked("class_names", class_names, len(targets[output].classes or ()), "classes")
        targets[output] = targets[output]._replace(classes=tuple(names), dtype="object")
    return TreePredictor(model.tree, model.schema._replace(columns=columns, targets=tuple(targets)))
