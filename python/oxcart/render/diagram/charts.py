"""The cumulative gains chart and the calibration chart of a tree on new rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from oxcart.evaluation.summary import Figures, Summary
from oxcart.evaluation.sums import Floats
from oxcart.render.colours import class_colours
from oxcart.render.diagram.scales import legend_item
from oxcart.render.diagram.scene import (
    ALERT,
    MAIN,
    MUTED,
    RULE,
    SMALL,
    TRACK,
    Label,
    Line,
    Part,
    Point,
    Scene,
    dot,
    in_rows,
    stacked,
    text_width,
)
from oxcart.render.wording.captions import Captions
from oxcart.render.wording.numbers import percent, round_step
from oxcart.text import counted

_WIDTH, _HEIGHT, _TOP = 380.0, 230.0, 22.0
_MOST_DOTS, _N_BINS, _MOST_CORNERS = 60, 20, 300


class _SquareAxes:
    """Axes that have the same round scale, with the diagonal between them."""

    def __init__(
        self, low: float, high: float, write: Callable[[float], str], across: str, up: str
    ) -> None:
        ticks = _round_ticks(low, high)
        self._low, self._high = ticks[0], ticks[-1]
        self._left = max(text_width(write(tick), SMALL) for tick in ticks) + 6
        self.scene = Scene(self._left + _WIDTH + self._left / 2, _TOP + _HEIGHT + 30)
        bottom = _TOP + _HEIGHT
        for tick in ticks:
            x, y = self.place(tick, tick)
            self.scene.add(
                Line([(self._left, y), (self._left + _WIDTH, y)], TRACK),
                Line([(x, _TOP), (x, bottom)], TRACK),
                Label(self._left - 5, y, write(tick), "right", SMALL, MUTED),
                Label(x, bottom + 9, write(tick), "center", SMALL, MUTED),
            )
        self.scene.add(
            Line([(self._left, bottom), (self._left + _WIDTH, _TOP)], RULE),
            Label(0, 6, f"↑ {up}", size=SMALL),
            Label(self._left + _WIDTH, bottom + 23, f"{across} →", "right", SMALL),
        )

    def place(self, x: float, y: float) -> Point:
        across, up = (np.interp(value, (self._low, self._high), (0, 1)) for value in (x, y))
        return self._left + float(across) * _WIDTH, _TOP + (1 - float(up)) * _HEIGHT

    def with_legend(self, legend: Sequence[Scene]) -> Scene:
        return stacked([self.scene, in_rows(legend, self.scene.width, 12)], 4)


def _round_ticks(low: float, high: float) -> list[float]:
    step = round_step((high - low or abs(high) or 1.0) / 5.001)
    first = math.floor(low / step + 1e-9)
    return [n * step for n in range(first, max(math.ceil(high / step - 1e-9), first + 1) + 1)]


def _line_item(colour: str, meaning: str, width: float = 2, dashed: bool = False) -> Scene:
    return legend_item(Line([(0, 4.5), (14, 4.5)], colour, width, dashed), meaning)


def gains_chart(captions: Captions) -> Scene | None:
    """How much of a class, or of the target's total, the highest leaves capture.

    There is none for a target with negative means, or if the new rows lack the class.
    """
    summary, labels = captions.summary, captions.output.labels
    curves: list[tuple[str, str, Summary, Figures | None]]
    if labels and summary.code is None:
        noun, curves = "each class", []
        for code, colour in class_colours(captions.output).items():
            of_class = Summary(summary.model, tally=summary.tally, label=labels[code])
            curves.append((captions.class_name(code), colour, of_class, of_class.new))
    else:
        noun = f"all {captions.class_name(summary.code or 0)} rows" if labels else "the total"
        curves = [
            ("training rows", MUTED, summary, summary.training),
            ("new rows", MAIN, summary, summary.new),
        ]
    share = "weighted " * bool(summary.tally and summary.tally.reads_as_weighted) + "share"
    across = "exposure" if captions.output.is_rate else "rows"
    chart = _SquareAxes(
        0, 1, percent, f"{share} of {across}, highest leaves first", f"{share} of {noun}"
    )
    legend = []
    for name, colour, ranked, figures in curves:
        if figures is None or not np.isfinite(gains := np.array(ranked.gains(figures))).all():
            continue
        # Points of the curve that are too close to tell apart are left out.
        is_kept = np.diff(np.floor(gains.sum(axis=0) * _MOST_CORNERS / 2), append=np.inf) != 0
        corners = [chart.place(x, y) for x, y in [(0, 0), *gains.T[is_kept]]]
        width = 1.2 if (dashed := figures is ranked.training) else 2
        chart.scene.add(Line(corners, colour, width, dashed))
        legend.append(_line_item(colour, name, width, dashed))
    return chart.with_legend([*legend, _line_item(RULE, "no tree", 1)]) if legend else None


def calibration_chart(captions: Captions) -> Scene | None:
    """Each leaf's rate on new rows against its prediction. Many leaves are pooled into bins."""
    summary, new = captions.summary, captions.summary.new
    if new is None or not len(places := np.flatnonzero(np.isfinite(new.rate))):
        return None
    predicted, rates, shares = summary.predicted[places], new.rate[places], new.share[places]
    if is_pooled := len(places) > _MOST_DOTS:
        predicted, rates, shares = _pooled(predicted, rates, shares)
    low, high = min(predicted.min(), rates.min()), max(predicted.max(), rates.max())
    if not 1e-300 < max(abs(low), abs(high)) < 1e300:
        return None
    name = captions.rate_heading(new)
    chart = _SquareAxes(
        0 if captions.output.labels else low,
        high,
        lambda tick: captions.rate_text(min(tick, 1) if captions.output.labels else tick),
        f"predicted {captions.rate_name()}",
        f"{name} in new rows",
    )
    # Small dots are drawn last, so that large ones do not hide them.
    for number in np.argsort(-shares, kind="stable"):
        x, y = chart.place(predicted[number], rates[number])
        mark, colour, tip = Scene(), MAIN, ""
        radius = 2 + 7 * math.sqrt(shares[number])
        if not is_pooled:
            at = places[number]
            ends = [chart.place(predicted[number], end[at]) for end in new.interval]
            mark.add(*[Line(ends, RULE)] * bool(np.isfinite(ends).all()))
            tip = f"Leaf {summary.nodes[at]}: {captions.rate_text(new.rate[at])}"
            tip += f" in {counted(int(new.rows[at]), 'new row')}"
            if summary.shifted[at]:
                colour = ALERT
                mark.add(Label(x + radius + 2, y, str(summary.nodes[at]), "left", SMALL, ALERT))
        chart.scene.add(Part(0, 0, mark.add(dot(x, y, radius, colour, "#ffffff")), tip=tip))
    meaning = "leaves of like predictions" if is_pooled else "a leaf, with its 95% interval"
    legend = [legend_item(dot(4, 4.5, 3.5, MAIN), meaning, 8), _line_item(RULE, "as predicted", 1)]
    if not is_pooled and summary.shifted.any():
        legend.append(legend_item(dot(4, 4.5, 3.5, ALERT), "shifted", 8))
    return chart.with_legend(legend)


def _pooled(predicted: Floats, rates: Floats, shares: Floats) -> tuple[Floats, Floats, Floats]:
    """Pool the leaves into bins of about equal shares. Equal predictions stay in one bin."""
    _, groups = np.unique(predicted, return_inverse=True)
    sizes = np.bincount(groups, shares)
    _, bins = np.unique(((sizes.cumsum() - sizes / 2) * _N_BINS).astype(int), return_inverse=True)
    total, *sums = (np.bincount(bins[groups], shares * each) for each in (1, predicted, rates))
    return sums[0] / total, sums[1] / total, total.astype(np.float64)
