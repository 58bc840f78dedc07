"""The figures of a `Summary` as text, the same in a terminal, a picture and a page."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from oxcart.evaluation.output import Output
from oxcart.evaluation.summary import Figures, Summary, event_label
from oxcart.evaluation.sums import Floats, Keys
from oxcart.evaluation.tally import Tally
from oxcart.predictor import TreePredictor
from oxcart.render.wording.numbers import percent, quantity, rate_percent, total_text
from oxcart.render.wording.text import printable, shortened
from oxcart.render.wording.values import target_names

_LONGEST_CLASS = 28


class Captions:
    """Texts for some nodes of a tree, by default its leaves. ``at`` is a position among them.

    Of two classes, the rate is by default that of `event_label`, and of several outputs the first
    is shown.
    """

    def __init__(
        self,
        model: TreePredictor,
        nodes: Keys | None = None,
        *,
        tally: Tally | None = None,
        label: Any = None,
        target: str | int | None = None,
    ) -> None:
        output = Output(model, target or 0) if tally is None else tally.output
        label = event_label(output) if label is None else label
        self.output = output
        self.summary = Summary(model, nodes, tally=tally, label=label, target=output.index)
        self.target = target_names(model)[output.index]

    def class_name(self, code: int) -> str:
        return shortened(printable((self.output.labels or ())[code]), _LONGEST_CLASS)

    def rate_name(self, figures: Figures | None = None) -> str:
        """What the rate is called over a column: ``% bad``, ``% right``, ``mean`` and so on."""
        if self.output.is_rate:
            return "rate"
        if self.summary.code is not None:
            return f"% {self.class_name(self.summary.code)}"
        if self.output.labels:
            return "% right"
        is_training = figures is None or figures is self.summary.training
        return "median" if self.output.is_median and is_training else "mean"

    def rate_heading(self, figures: Figures) -> str:
        """`rate_name`, saying if it is weighted."""
        return "weighted " * self._is_weighted(figures) + self.rate_name(figures)

    def _is_weighted(self, figures: Figures) -> bool:
        return figures.weighted and not self.output.is_rate

    @property
    def title(self) -> str:
        """What the tree predicts: ``How often status is bad``."""
        if self.summary.code is not None:
            return f"How often {self.target} is {self.class_name(self.summary.code)}"
        if self.output.labels:
            return f"Predicting {self.target}"
        if exposure := self.output.target.exposure:
            return f"T{self.target[1:]} for each unit of {printable(exposure)}"
        return (
            f"{'Mean' if self.output.is_rate else self.rate_name().capitalize()} of {self.target}"
        )

    def rate_text(self, rate: float) -> str:
        """A rate as a percentage, or a regression's value. An unknown one is blank."""
        if not math.isfinite(rate):
            return ""
        if self.output.labels:
            return rate_percent(rate)
        return quantity(rate, self.output.target.is_duration, self._digits)

    @cached_property
    def _digits(self) -> int:
        """Four significant digits, or more where values such as years share their first ones."""
        halves = self.output.values / 2
        if not (spread := np.ptp(halves)):
            return 4
        return int(np.clip(np.log10(np.abs(halves).max() / spread) + 4, 4, 12))

    @property
    def unit(self) -> str:
        """What the training rows' shares are shares of."""
        return "exposure" if self.output.is_rate else "weight" if self.output.weighted else "rows"

    def interval(self, figures: Figures, at: int) -> str:
        low, high = (self.rate_text(end[at]) for end in figures.interval)
        return low and high and f"{low.removesuffix('%')} to {high}"

    def predicted_class(self, at: int) -> str:
        """The class that a node predicts; blank in regression."""
        if not self.output.labels:
            return ""
        return self.class_name(self.output.predicted_class[self.summary.nodes[at]])

    def prediction_columns(self) -> dict[str, list[str]]:
        """Under their headings, each node's class, and its predicted rate if that differs."""
        summary, columns = self.summary, {}
        if self.output.labels:
            columns["class"] = [self.predicted_class(at) for at in range(len(summary.nodes))]
        if self.output.is_adjusted:
            columns["predicted"] = self.rate_texts(summary.predicted)
        return columns

    def notes(self) -> list[str]:
        """Sentences on time zones, and on whatever makes a figure more than a plain count."""
        output, summary, notes = self.output, self.summary, []
        if not output.is_rate and (output.weighted or (summary.tally and summary.tally.weighted)):
            which = "" if output.weighted else " of the new rows"
            notes.append(f"Rates and shares{which} are weighted; counts of rows are plain.")
        if output.is_adjusted:
            causes = {
                "shrunk toward the nodes above": output.model.shrinkage,
                "class-weighted": output.target.class_weights,
            }
            cause = " and ".join(text for text, holds in causes.items() if holds) or "constrained"
            noun = "rates" if output.labels else f"{self.rate_name()}s"
            notes.append(f"Predictions are {cause}, and so differ from the observed {noun}.")
        if output.is_median and summary.tally and summary.tally.has_outcomes:
            notes.append("The new rows' figure is their mean, which need not be near a median.")
        nodes = output.model.nodes
        parts = [nodes._features[at] for at in np.unique(nodes._feature[[*nodes.calendar_part]])]
        for name, zone in {it.name: it.time_zone for it in parts if it.time_zone}.items():
            notes.append(
                f"The calendar of {printable(name)} is that of the time zone {printable(zone)}."
            )
        costs = output.costs
        if len(set(costs)) > 1 and len(costs) == 2:
            code = summary.code or 0
            notes.append(
                f"With its costs, a leaf predicts {self.class_name(code)} when that has a "
                f"probability above {rate_percent(costs[1 - code] / costs.sum())}."
            )
        elif len(set(costs)) > 1:
            listed = [
                f"{self.class_name(c)} {quantity(costs[c])}" for c in (costs != 1).nonzero()[0]
            ]
            notes.append(f"Classes are chosen with the costs {shortened(', '.join(listed), 120)}.")
        return notes

    def rate_texts(self, rates: Floats) -> list[str]:
        return list(map(self.rate_text, rates.tolist()))

    def _events(self, figures: Figures) -> dict[str, list[str]]:
        totals = (
            {"events": figures.events, "exposure": figures.weight} if self.output.is_rate else {}
        )
        return {heading: list(map(total_text, own.tolist())) for heading, own in totals.items()}

    def columns(self, figures: Figures, in_full: bool) -> dict[str, list[str]]:
        """Under their headings, the cells that one set of rows has. Blank columns are left out."""
        summary, name = self.summary, self.rate_name(figures)
        columns = {
            "rows": [f"{rows:,}" for rows in figures.rows.tolist()],
            **self._events(figures),
            "weighted " * self._is_weighted(figures) + "share": _percents(figures.share),
            self.rate_heading(figures): self.rate_texts(figures.rate),
        }
        if in_full:
            columns["95% interval"] = [
                self.interval(figures, at) for at in range(len(figures.rows))
            ]
        if self._is_weighted(figures):
            columns[f"plain {name}"] = self.rate_texts(figures.plain_rate)
        if in_full:
            lifts = summary.lift(figures).tolist()
            columns["lift"] = [f"{lift:.2f}" if math.isfinite(lift) else "" for lift in lifts]
            columns["capture"] = _percents(summary.gains(figures)[1])
        return {heading: cells for heading, cells in columns.items() if any(cells)}


def _percents(shares: Floats) -> list[str]:
    # A running sum reaches 1 only to within rounding.
    return [percent(share) if math.isfinite(share) else "" for share in shares.round(12).tolist()]
