"""The text and the colour of a node's box, for Graphviz and matplotlib alike."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oxcart.render.checks import ArgumentError, check_counts, require_matplotlib
from oxcart.render.colours import Rgb, palette, tint
from oxcart.render.sklearn.view import TreeView, printable_names
from oxcart.render.wording.conditions import sklearn_branch
from oxcart.render.wording.numbers import quantity, trimmed
from oxcart.render.wording.text import filled, printable, shortened, some_of, wrapped
from oxcart.render.wording.values import to_decimals
from oxcart.schema.conditions import Split

_PRECISION = 3
_LINE_WIDTH = 75
_LONGEST_NAME = 72

# Markers around the index of an unnamed column or class. `printable` escapes them in any name.
INDEX_START, INDEX_END = "\x02", "\x03"


class TooFewNamesError(IndexError, ValueError):
    """A list of names that is too short. scikit-learn raises IndexError on reaching its end."""


@dataclass(frozen=True)
class Limits:
    """How much a box may hold."""

    width: int | None = None
    """Of a condition's line, in characters."""
    levels: int | None = None
    classes: int = 1_000


class Boxes:
    """Writes each node's lines under the options that `export_graphviz` and `plot_tree` share."""

    def __init__(
        self,
        view: TreeView,
        limits: Limits,
        *,
        feature_names: Iterable[object] | None,
        class_names: Iterable[object] | bool | None,
        label: str,
        impurity: bool,
        node_ids: bool,
        proportion: bool,
        precision: int | None,
    ) -> None:
        check_counts(0, precision=precision)
        if label not in ("all", "root", "none"):
            raise ArgumentError(f"label must be 'all', 'root' or 'none', not {label!r}")
        self._view, self._limits, self._label = view, limits, label
        self._impurity, self._node_ids, self._proportion = impurity, node_ids, proportion
        self._rounding = to_decimals(precision, _PRECISION, trimmed)
        self._decimals = view.value_decimals(_PRECISION) if precision is None else precision

        given = view.feature_names if feature_names is None else feature_names
        self._features = _names("feature_names", given, "x", view.n_features)
        self._classes: list[str] | None = None
        if view.classes is not None and view.n_outputs == 1 and class_names is not None:
            count = len(view.classes[0])
            if not isinstance(class_names, bool | np.bool_):
                self._classes = _names("class_names", class_names, "y", count)
            elif class_names:
                self._classes = _names("class_names", None, "y", count)

    def lines(self, node: int) -> list[str]:
        """The node's lines, unescaped."""
        labelled = self._label == "all" or (self._label == "root" and node == 0)
        nodes, value = self._view.nodes, self._view.value(node)

        def field(name: str, text: str) -> str:
            return f"{name} = {text}" if labelled else text

        lines = [f"{'node ' * labelled}#{node}"] if self._node_ids else []
        if split := self._view.split(node):
            lines += self._condition(split)
        if self._impurity:
            lines.append(field(self._view.criterion, trimmed(nodes.impurity[node], self._decimals)))
        rows = nodes.n_node_samples[node]
        share = trimmed(100.0 * rows / nodes.n_node_samples[0], 1)
        lines.append(field("samples", f"{share}%" if self._proportion else str(rows)))
        first, *rest = self._value(node, value)
        lines += [field("value", first), *rest]
        if self._classes is not None:
            name = self._classes[self._view.predicted_class(node)[0]]
            lines += self._wrap(field("class", self._shorten(name)))
        return lines

    def _condition(self, split: Split) -> list[str]:
        name = self._shorten(self._view.tested(split, self._features))
        test = sklearn_branch(split, True, self._rounding, self._limits.levels)
        if split.saw_missing and not split.missing_left and not split.present_against_missing:
            test += " and not missing"
        text = f"{name} {test}"
        if split.column.kind == "category":
            return wrapped(text, self._limits.width or _LINE_WIDTH)
        if self._limits.width is None or len(text) <= self._limits.width:
            return [text]
        return self._wrap(name) + self._wrap(test)

    def _value(self, node: int, value: NDArray[np.float64]) -> list[str]:
        classes = self._view.classes
        if classes is None and value.size == 1:
            if self._view.durations:
                return [quantity(value.item(), duration=True)]
            return [trimmed(value.item(), self._decimals)]
        counts = classes is not None and not self._proportion
        if counts:
            value = self._view.observed(node) * self._view.nodes.weighted_n_node_samples[node]
        nearest = np.rint(value)
        whole = counts and value.max() < 1e15 and (abs(value - nearest) <= 1e-12 * nearest).all()

        def word(number: float) -> str:
            return str(round(number)) if whole else trimmed(number, self._decimals)

        if classes is not None and value.shape[1] > self._limits.classes:
            lines = []
            for names, row in zip(classes, value, strict=True):
                present = np.flatnonzero(row)
                top = present[np.argsort(-row[present], kind="stable")[:3]]
                words = [f"{printable(names[code])}: {word(row[code])}" for code in top]
                lines += self._wrap("{" + some_of(words, len(present)) + "}")
            return lines
        rows = [[word(number) for number in row] for row in value.tolist()]
        if len(rows) == 1:
            return _bracketed(rows[0], 1)
        lines = [line for row in rows for line in _bracketed(row, 2)]
        lines[0] = f"[{lines[0]}"
        lines[-1] += "]"
        return lines

    def _wrap(self, text: str) -> list[str]:
        return [text] if self._limits.width is None else wrapped(text, self._limits.width)

    def _shorten(self, name: str) -> str:
        return name if self._limits.width is None else shortened(name, _LONGEST_NAME)


def _names(argument: str, given: Iterable[object] | None, letter: str, count: int) -> list[str]:
    if given is None:
        return [f"{letter}{INDEX_START}{index}{INDEX_END}" for index in range(count)]
    names = printable_names(argument, given)
    if len(names) < count:
        raise TooFewNamesError(f"{argument} has {len(names)} names, but the tree needs {count}")
    return names


def _bracketed(words: list[str], nesting: int) -> list[str]:
    """A list of numbers, in lines that break where scikit-learn's do."""
    room = _LINE_WIDTH + 1 - 2 * nesting
    # Each number counts four characters more than its digits.
    lines = filled(words, lambda line: sum(map(len, line)) + 4 * len(line) <= room)
    return ("[" + ("\n" + " " * (nesting - 1)).join(map(", ".join, lines)) + "]").split("\n")


def with_brackets(text: str) -> str:
    """Show the indices in a box's text as ``x[0]``."""
    return text.replace(INDEX_START, "[").replace(INDEX_END, "]")


def node_colours(view: TreeView, chosen: Sequence[Any] | None = None) -> Callable[[int], str]:
    """Colour a node by its class's lead, by its value, or with several outputs by its purity."""
    count = 1 if view.classes is None else len(view.classes[0])
    colours = palette(count) if chosen is None else _parse_colours(chosen, count)

    def by_class(node: int) -> str:
        shares = view.value(node)[0]
        second, first = np.sort(shares)[-2:] if count > 1 else (0.0, 0.0)
        return tint(colours[view.predicted_class(node)[0]], (first - second) / (1 - second))

    if view.classes is not None and view.n_outputs == 1:
        return by_class
    scores = view.nodes.value[:, 0, 0] if view.n_outputs == 1 else -view.nodes.impurity
    # Halving keeps the range of huge values from overflowing.
    halves = np.nan_to_num(scores) / 2
    strengths = (halves - halves.min()) / (np.ptp(halves) or 1.0)
    return lambda node: tint(colours[0], strengths[node])


def _parse_colours(chosen: Sequence[Any], count: int) -> list[Rgb]:
    require_matplotlib("export_graphviz or plot_tree with fill_colors")
    from matplotlib.colors import to_rgb

    if len(chosen) != count:
        raise ValueError(f"fill_colors has {len(chosen)} elements but tree has {count} classes")
    return [tuple(round(255 * channel) for channel in to_rgb(colour)) for colour in chosen]
