"""The one summary of a node's rows. The leaf table, the text, the picture and the page show it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oxcart.evaluation.intervals import (
    Scatter,
    dispersions,
    mean_interval,
    rate_interval,
    share_interval,
)
from oxcart.evaluation.output import Output, at_most_rows
from oxcart.evaluation.sums import Floats, Keys
from oxcart.evaluation.tally import Tally
from oxcart.predictor import TreePredictor

# Of two classes, the first is the event of interest if it has less than this share of the rows.
RARE = 1 / 3


@dataclass(frozen=True)
class Figures:
    """What one set of rows shows in some nodes, with an entry for each. NaN is unknown.

    Sample weights count in every figure but ``rows`` and ``plain_rate``. Class weights never do.
    """

    weighted: bool
    rows: Keys
    weight: Floats
    share: Floats
    rate: Floats
    """The share of the node's class, or the mean; a median tree's training rows give the median."""
    plain_rate: Floats
    overall: Floats
    """The same rate in all the rows."""
    variance: Floats | None
    """Of a regression's target in the node, unless it has a ``dispersion``."""
    effective_rows: Floats
    """How many rows of equal weight would be as precise, after Kish."""
    dispersion: Floats | None
    """In a Poisson tree, the variance of the node's events as a multiple of their number."""

    @property
    def events(self) -> Floats:
        """The total of a Poisson tree's events, whose exposure is the ``weight``."""
        events = np.where(self.weight > 0, self.rate * self.weight, 0 * self.overall)
        # A whole number comes back from its rate with an error in the last digits.
        return np.where(np.isclose(events, events.round(), 1e-9, 0), events.round(), events)

    @cached_property
    def interval(self) -> tuple[Floats, Floats]:
        """The 95% confidence interval of the rate."""
        if self.dispersion is not None:
            return rate_interval(self.rate, self.weight, self.dispersion)
        if self.variance is None:
            return share_interval(self.rate, self.effective_rows)
        return mean_interval(self.rate, self.variance, self.effective_rows)


class Summary:
    """Some nodes of a tree, with what they predict and what the rows in them show.

    Parameters
    ----------
    model
        The tree.
    nodes
        By default the leaves, from the highest predicted rate to the lowest. With ``tally``, no
        node may lie below another.
    tally
        New rows, whose figures are `new`.
    label
        The class whose share is the rate. By default that is the second of two classes, and among
        more the class that each node predicts.
    target
        One output among several; by default the tally's.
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
        if tally is not None and tally.output.model.tree != model.tree:
            raise ValueError("The new rows were tallied for another model.")
        self.model, self.tally = model, tally
        self.output = output = Output(model, target) if tally is None else tally.output
        self.code: int | None = 1 if len(output.labels or ()) == 2 else None
        """The class of every node's rate. It is None in regression, or if each has its own."""
        if label is not None:
            self.code = model._class_code(output.index, label)

        ranked = nodes is None
        self.nodes: Keys = model.nodes.leaves if nodes is None else nodes
        self.codes: Keys = np.full(len(self.nodes), self.code or 0)
        """The class of each node's rate; 0 in regression."""
        if output.labels and self.code is None:
            self.codes = output.predicted_class[self.nodes]
        self.predicted: Floats = output.pick(output.predicted, self.nodes, self.codes)
        """The probability that the model gives that class, or the number that it predicts."""
        if ranked:
            order = np.lexsort([-self.predicted, self.codes])
            self.nodes, self.codes = self.nodes[order], self.codes[order]
            self.predicted = self.predicted[order]

    @cached_property
    @np.errstate(invalid="ignore")
    def training(self) -> Figures:
        """The figures of the training rows."""
        output, nodes, codes, arrays = self.output, self.nodes, self.codes, self.model.nodes
        rows, weight = arrays.n_node_samples[nodes], output.weights(nodes)
        rate = output.pick(output.observed, nodes, codes)
        plain_rate, variance, dispersion = rate, None, None
        if output.weighted:
            plain_rate = output.pick(output.unweighted_shares, nodes, codes)
        if output.is_poisson:
            dispersion = self._training_dispersion()
        elif not output.labels:
            # Only one output's squared error is a variance.
            is_known = self.model.criterion == "squared_error" and self.model.tree.n_outputs == 1
            variance = arrays.impurity[nodes] if is_known else np.full(len(nodes), np.nan)
        root = np.zeros(1, np.int64)
        share, overall = weight / output.weights(root), output.observed(root)[0, codes]
        return Figures(
            output.weighted,
            rows,
            weight,
            share,
            rate,
            plain_rate,
            overall,
            variance,
            output.effective_rows(nodes),
            dispersion,
        )

    @np.errstate(all="ignore")
    def _training_dispersion(self) -> Floats:
        output, arrays = self.output, self.model.nodes
        if (variances := self.model.tree.rate_variances()) is None:
            # A forest's trees and older files keep no scatter. One output's deviance stands in.
            weights = arrays.weighted_n_node_samples / arrays.n_node_samples
            by_deviance = np.maximum(2 * arrays.impurity * weights, 1)[self.nodes]
            return np.asarray(by_deviance * (1 if self.model.tree.n_outputs == 1 else np.nan))

        def scatter(nodes: Keys) -> Scatter:
            weight = output.weights(nodes)
            events, squares = output.observed(nodes)[:, 0] * weight, variances[nodes] * weight**2
            return Scatter(events, squares, output.effective_rows(nodes))

        return dispersions(scatter(self.nodes), scatter(arrays.leaves), output.target.whole)

    @cached_property
    def _places(self) -> Keys:
        """For each node of the tree, the position in `nodes` of the one that it lies in."""
        places = np.full(self.model.nodes.node_count, -1)
        places[self.nodes] = np.arange(len(self.nodes))
        left, right = self.model.nodes.children_left, self.model.nodes.children_right
        below = self.nodes
        while len(below := below[left[below] >= 0]):
            places[left[below]] = places[right[below]] = places[below]
            below = np.concatenate([left[below], right[below]])
        return places

    @cached_property
    @np.errstate(all="ignore")
    def new(self) -> Figures | None:
        """The figures of the tally's rows."""
        if self.tally is None:
            return None
        sums = self.tally.leaf_sums()
        places = self._places[sums.leaf]

        def by_node(amounts: Floats) -> Floats:
            return np.bincount(places, amounts, len(self.nodes)).astype(np.float64)

        rows, weight, variance = by_node(sums.rows), by_node(sums.weight), None
        effective = at_most_rows(weight / by_node(sums.squared_weight) * weight, rows)
        dispersion = None
        if self.output.labels:
            is_hit = sums.code == self.codes[places]
            rate = by_node(sums.weight * is_hit) / weight
            plain_rate = by_node(sums.rows * is_hit) / rows
            by_class = np.bincount(sums.code, sums.weight, len(self.output.labels))
            overall = by_class[self.codes] / weight.sum()
        else:
            # The sums are measured from each leaf's prediction, and are moved to the node's.
            step = self.output.values[sums.leaf] - self.predicted[places]
            excess = by_node(sums.residual + step * sums.weight) / weight
            squares = sums.squared_residual + step * (2 * sums.residual + step * sums.weight)
            rate, variance = self.predicted + excess, by_node(squares) / weight - excess**2
            plain_rate = rate * np.nan if self.tally.weighted else rate
            overall = np.full(len(rate), np.nansum(rate * (weight / weight.sum())))
            if self.output.is_poisson:
                # A node without events has a rate of 0, whatever rounding left.
                rate = np.where(rate < 1e-12 * self.predicted, 0, rate)
                step -= excess[places]
                squares = sums.reweighted_square + step * (
                    2 * sums.reweighted_residual + step * sums.squared_weight
                )
                scatter = Scatter(rate * weight, by_node(squares).clip(0), effective)
                variance, dispersion = None, dispersions(scatter, scatter, self.output.target.whole)
        if not self.tally.has_outcomes:
            rate = plain_rate = overall = np.full(len(rate), np.nan)
        return Figures(
            self.tally.weighted,
            rows.astype(np.int64),
            weight,
            weight / weight.sum(),
            rate,
            plain_rate,
            overall,
            variance,
            effective,
            dispersion,
        )

    @cached_property
    @np.errstate(all="ignore")
    def shifted(self) -> NDArray[np.bool_]:
        """Whether each node's new rate is clearly not its old one: their intervals do not meet."""
        old, new = self.training, self.new
        if self.tally is None or new is None:
            return np.zeros(len(self.nodes), np.bool_)
        if self.output.is_median:
            # A median holds if no more than half the new rows lie on either side of it.
            sums = self.tally.leaf_sums()
            sides = (
                np.bincount(self._places[sums.leaf], side, len(self.nodes)) / new.weight
                for side in (sums.above, sums.below)
            )
            least = share_interval(np.maximum(*sides), new.effective_rows)[0]
            return np.asarray(least > share_interval(old.rate * 0 + 0.5, old.effective_rows)[1])
        low, high = old.interval
        if old.dispersion is not None and new.dispersion is not None:
            dispersion = np.where(np.isnan(old.dispersion), new.dispersion, old.dispersion)
            low, high = rate_interval(old.rate, old.weight, dispersion)
        elif old.variance is not None and new.variance is not None:
            variance = np.where(np.isnan(old.variance), new.variance, old.variance)
            low, high = mean_interval(old.rate, variance, old.effective_rows)
        # Two means of one constant can differ in their last digits.
        low, high = low - 1e-12 * abs(low), high + 1e-12 * abs(high)
        return np.asarray((new.interval[0] > high) | (new.interval[1] < low))

    @np.errstate(all="ignore")
    def reversed_splits(self) -> Keys:
        """The splits whose side of the higher training rate has the lower one in the new rows.

        There are none where rates cannot be compared: of different classes, or median with mean.
        """
        arrays, output = self.model.nodes, self.output
        if self.new is None or output.is_median or (output.labels and self.code is None):
            return np.empty(0, np.int64)
        splits = np.flatnonzero(~arrays.is_leaf)
        left, right = arrays.children_left[splits], arrays.children_right[splits]
        # For each node: the shares of the training and the new rows, and their parts of the rate.
        sums = np.zeros((arrays.node_count, 2, 2))
        for which, figures in enumerate((self.training, self.new)):
            parts = np.where(figures.share > 0, figures.share * figures.rate, 0)
            sums[self.nodes, which] = np.c_[figures.share, parts]
        for node, first, second in zip(splits[::-1], left[::-1], right[::-1], strict=True):
            sums[node] += sums[first] + sums[second]
        rates = sums[..., 1] / sums[..., 0]
        # Equal rates can differ in their last digits.
        is_tied = np.isclose(rates[left], rates[right], rtol=1e-12, atol=0).any(axis=1)
        is_reversed = np.sign(rates[left] - rates[right]).prod(axis=1) < 0
        return np.extract(is_reversed & ~is_tied, splits)

    @np.errstate(all="ignore")
    def lift(self, figures: Figures) -> Floats:
        """Each rate as a multiple of the overall one. A target with negative means has none."""
        return figures.rate / figures.overall * (np.nan if (self.training.rate < 0).any() else 1)

    def gains(self, figures: Figures) -> tuple[Floats, Floats]:
        """The shares of the rows, and of the class or the target's total, down to each node.

        Where each node has a class of its own, the sums start again with each class.
        """
        captured = self.lift(figures) * figures.share
        # A node without rows adds nothing, where an unknown rate leaves the sum unknown.
        captured[(figures.share == 0) & np.isfinite(captured).any()] = 0
        if self.output.is_median and figures is self.training:
            captured[:] = np.nan
        starts = np.flatnonzero(np.diff(self.codes)) + 1
        shares, captures = (
            np.concatenate([part.cumsum() for part in np.split(amounts, starts)])
            for amounts in (figures.share, captured)
        )
        return shares, captures


def event_label(output: Output) -> Any:
    """Of two classes, the one that people watch: the costlier to miss, a rare one, or the second.

    It is None for any other output.
    """
    if output.labels is None or len(output.labels) != 2:
        return None
    first, second = output.costs
    is_first = first > second if first != second else output.prior(weighted=False)[0] < RARE
    return output.labels[0 if is_first else 1]
