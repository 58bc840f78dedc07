"""The colours of classes and nodes.

`palette` gives those that scikit-learn's users know. `ramp` and `class_colours` give colours
that colour-blind readers can tell apart.
"""

import colorsys

import numpy as np

from oxcart.evaluation.output import Output

Rgb = tuple[int, ...]

# Okabe and Ito's palette, without its black.
_CLASS_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442")
OTHER_CLASSES = "#b8bcc2"
# It darkens steadily, so it also reads in grey.
_RAMP = np.array([(252, 247, 216), (178, 224, 196), (84, 178, 198), (38, 108, 176), (24, 42, 112)])


def ramp(fraction: float) -> str:
    """``#rrggbb``, from pale yellow at 0 to dark blue at 1."""
    stops = np.linspace(0, 1, len(_RAMP))
    return tint(tuple(round(np.interp(fraction, stops, channel)) for channel in _RAMP.T))


def class_colours(output: Output) -> dict[int, str]:
    """A colour by class code, for the seven classes that are predicted for the most rows."""
    nodes, shares = output.model.nodes, output.prior(weighted=False)
    leaves = nodes.leaves
    given = np.bincount(output.predicted_class[leaves], nodes.n_node_samples[leaves], len(shares))
    chosen = np.lexsort([-shares, -given])[: len(_CLASS_COLOURS)]
    return dict(zip(sorted(chosen.tolist()), _CLASS_COLOURS, strict=False))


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
