"""The scales that turn a node's figures into a colour and a bar, and their legend."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from oxcart.evaluation.sums import Floats
from oxcart.render.colours import OTHER_CLASSES, class_colours, ramp
from oxcart.render.diagram.scene import (
    ALERT,
    INK,
    MUTED,
    SMALL,
    TRACK,
    Box,
    Line,
    Scene,
    dot,
    in_a_row,
    text_scene,
)
from oxcart.render.wording.captions import Captions

_BAR_HEIGHT, _BAR_COLOUR = 8.0, "#86b4dc"
_ROUND_SHARES = [
    digits / 10**power for power in range(7, 1, -1) for digits in (15, 20, 30, 40, 50, 60, 80, 100)
]
_LEAST_USUAL_SHARE = 0.01
# The share of the ramp that the tiny leaves beyond one end of the usual ones may take.
_TAIL = 0.35
_RAMP_STEPS, _RAMP_WIDTH = 30, 90


class Scales:
    """The colour scale and the bars' axis, fitted to the terminal nodes of a diagram.

    A rate or a mean is coloured along one ramp. Where each node has a class of its own, the
    colour is that class's, unless the tree predicts more classes than there are colours.
    """

    def __init__(self, captions: Captions) -> None:
        self._captions, summary = captions, captions.summary
        self.class_per_node = bool(captions.output.labels) and summary.code is None
        """Whether each node's rate is that of a class of its own."""
        self._colours: dict[int, str] = {}
        if self.class_per_node:
            colours = class_colours(captions.output)
            leaves = captions.output.model.nodes.leaves
            if np.isin(captions.output.predicted_class[leaves], list(colours)).all():
                self._colours = colours
        training, new = summary.training, summary.new
        # One tiny leaf with an extreme rate would leave all the others one shade and no bar.
        usual = training.share >= _LEAST_USUAL_SHARE
        usual |= len(set(training.rate[usual])) <= 2
        self._knots = _knots(summary.predicted, usual)

        if training.variance is None:
            self._spread = training.interval
        else:
            deviation = np.sqrt(np.where(np.isfinite(training.variance), training.variance, np.nan))
            self._spread = training.rate - deviation, training.rate + deviation
        self._shows_deviation = training.variance is not None and bool(
            np.isfinite(self._spread).all()
        )
        shown = np.array([training.rate, *self._spread, *([new.rate] if new else [])])[:, usual]
        low, high = float(np.nanmin(shown)), float(np.nanmax(shown))
        if captions.output.labels:
            # The scale ends at a round percentage.
            high = next(top for top in _ROUND_SHARES if top >= min(high, 1))
        if self._shows_deviation:
            self._axis = max(low, 0) if training.rate.min() >= 0 else low, high
        else:
            self._axis = min(low, 0), max(high, 0)

    def colour(self, rate: float, code: int) -> str:
        if self._colours:
            return self._colours.get(code, OTHER_CLASSES)
        values, places = self._knots
        # Halving keeps the difference of two huge values from overflowing.
        return ramp(float(np.interp(rate / 2, values / 2, places)) if len(values) > 1 else 0.5)

    def bar(self, at: int, width: float) -> Scene:
        """A terminal's class shares, or its rate and spread, on an axis that all of them share."""
        bar = Scene(width, _BAR_HEIGHT, [Box(0, 0, width, _BAR_HEIGHT, TRACK)])
        summary, middle = self._captions.summary, _BAR_HEIGHT / 2
        if self._colours:
            shares, x = self._captions.output.observed(summary.nodes[at : at + 1])[0], 0.0
            for code, colour in self._colours.items():
                bar.add(Box(x, 0, width * shares[code], _BAR_HEIGHT, colour))
                x += width * shares[code]
            return bar.add(Box(x, 0, max(width - x, 0), _BAR_HEIGHT, OTHER_CLASSES))

        def place(value: float) -> float:
            return width * _fraction(value, *self._axis)

        rate, (low, high) = summary.training.rate[at], (end[at] for end in self._spread)
        start, end = sorted(map(place, (low, high) if self._shows_deviation else (0, rate)))
        bar.add(Box(start, 0, end - start, _BAR_HEIGHT, _BAR_COLOUR))
        if self._shows_deviation:
            bar.add(_tick(place(rate), 0, INK, 1.6))
        elif np.isfinite(low):
            bar.add(Line([(place(low), middle), (place(high), middle)], INK, 0.9))
        bar.add(_tick(place(summary.training.overall[at]), 2.5, MUTED, 0.9))
        if summary.new is not None and np.isfinite(summary.new.rate[at]):
            bar.add(_new_dot(place(summary.new.rate[at]), _BAR_HEIGHT))
        return bar

    def legend(self) -> list[Scene]:
        """The items that explain the colours and the bars."""
        captions, summary = self._captions, self._captions.summary
        if self._colours:
            names = {colour: captions.class_name(code) for code, colour in self._colours.items()}
            if len(names) < len(captions.output.labels or ()):
                names[OTHER_CLASSES] = "other classes"
            return [
                legend_item(Box(0, 0, 9, 9, colour, 2), name, 9) for colour, name in names.items()
            ]

        values, places = self._knots
        parts = [
            text_scene(f"predicted {captions.rate_name()}:", SMALL, MUTED),
            text_scene(captions.rate_text(values[0]), SMALL),
        ]
        for value, start, end in zip(values[1:], places, places[1:], strict=False):
            parts += [_ramp_scene(start, end), text_scene(captions.rate_text(value), SMALL)]
        items, rates = [in_a_row(parts, 4)], summary.training.rate
        axis = "observed, from {} to {}".format(*map(captions.rate_text, self._axis))
        axis += ", cut off there" * bool(rates.min() < self._axis[0] or rates.max() > self._axis[1])
        items.append(legend_item(Box(0, 0.5, 14, _BAR_HEIGHT, _BAR_COLOUR), axis))
        if self._shows_deviation:
            items.append(legend_item(_tick(2, 0, INK, 1.6), "mean ± standard deviation", 4))
        elif summary.training.variance is None:
            items.append(legend_item(Line([(0, 4.5), (14, 4.5)], INK, 0.9), "95% interval"))
        overall = "the class in all rows" if self.class_per_node else "all rows"
        items.append(legend_item(_tick(2, 2.5, MUTED, 0.9), overall, 4))
        if summary.new is not None and np.isfinite(summary.new.rate).any():
            items.append(legend_item(_new_dot(3, 4.5), "new rows", 6))
        return items


def _knots(rates: Floats, usual: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """Rising rates, and their places on the ramp, between which the colour is linear.

    A tiny leaf's extreme rate gets its own colour, but only a part of the ramp.
    """
    values = np.array([rates.min(), rates[usual].min(), rates[usual].max(), rates.max()])
    if values[0] == values[3]:
        return values[:1], np.array([0.5])
    tails = np.diff(values / 2)[::2] / (values[3] / 2 - values[0] / 2)
    low, high = np.minimum(tails, _TAIL)
    is_kept = np.array([True, tails[0] > _TAIL, tails[1] > _TAIL, True])
    return values[is_kept], np.array([0, low, 1 - high, 1])[is_kept]


def _ramp_scene(start: float, end: float) -> Scene:
    """A stretch of the ramp. Each step reaches to its end, so that no seams show between them."""
    width, count = _RAMP_WIDTH * (end - start), math.ceil(_RAMP_STEPS * (end - start))
    steps = zip(np.linspace(0, width, count + 1), np.linspace(start, end, count), strict=False)
    return Scene(width, 9).add(*(Box(x, 0, width - x, 9, ramp(place)) for x, place in steps))


def legend_item(shape: Box | Line, meaning: str, width: float = 14) -> Scene:
    """One item of a legend."""
    return in_a_row([Scene(width, 9, [shape]), text_scene(meaning, SMALL, MUTED)], 4)


def _tick(x: float, overhang: float, colour: str, width: float) -> Line:
    return Line([(x, -overhang), (x, _BAR_HEIGHT + overhang)], colour, width)


def _new_dot(x: float, y: float) -> Box:
    return dot(x, y, 2.6, ALERT, "#ffffff")


def _fraction(value: float, low: float, high: float) -> float:
    # Halving keeps the difference of two huge values from overflowing.
    return min(max((value / 2 - low / 2) / (high / 2 - low / 2), 0), 1) if high > low else 0.5
