"""The colours of classes and nodes, which are those that scikit-learn's users know."""

import colorsys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oxcart.render.describe.view import TreeView

Rgb = tuple[int, ...]


def palette(count: int) -> list[Rgb]:
    """Evenly spaced hues, from orange."""
    hues = (int(25 + index * 360 / count) % 360 for index in range(count))
    return [
        tuple(int(255 * channel) for channel in colorsys.hsv_to_rgb(hue / 360, 0.75, 0.9))
        for hue in hues
    ]


def tint(colour: Rgb, strength: float = 1.0) -> str:
    """``#rrggbb``, from white at strength 0 to the colour at 1."""
    return "#" + "".join(f"{round(255 - strength * (255 - channel)):02x}" for channel in colour)


def ink_on(colour: str) -> str:
    """Black or white, whichever reads better on ``#rrggbb``."""
    red, green, blue = bytes.fromhex(colour[1:])
    return "black" if 0.299 * red + 0.587 * green + 0.114 * blue > 128 else "white"


def node_colours(view: TreeView, chosen: Sequence[Any] | None = None) -> Callable[[int], str]:
    """Colour a node by its class's lead, by its value, or with several outputs by its purity."""
    count = 1 if view.classes is None else len(view.classes[0])
    colours = palette(count) if chosen is None else _parse(chosen, count)

    def by_class(node: int) -> str:
        shares = view.value(node)[0]
        second, first = np.sort(shares)[-2:] if count > 1 else (0.0, 0.0)
        return tint(colours[shares.argmax()], (first - second) / (1 - second))

    if view.classes is not None and view.n_outputs == 1:
        return by_class
    scores = view.nodes.value[:, 0, 0] if view.n_outputs == 1 else -view.nodes.impurity
    # Halving keeps the spread finite.
    halves = np.nan_to_num(scores) / 2
    strengths = (halves - halves.min()) / (np.ptp(halves) or 1.0)
    return lambda node: tint(colours[0], strengths[node])


def _parse(chosen: Sequence[Any], count: int) -> list[Rgb]:
    from oxcart.render.plots import require_matplotlib

    require_matplotlib("export_graphviz or plot_tree with fill_colors")
    from matplotlib.colors import to_rgb

    if len(chosen) != count:
        raise ValueError(f"fill_colors has {len(chosen)} elements but tree has {count} classes")
    return [tuple(round(255 * channel) for channel in to_rgb(colour)) for colour in chosen]
