"""CART by brute force, in fractions and long logarithms. It shares no code with the learner."""

import math
from dataclasses import dataclass
from decimal import Context
from fractions import Fraction
from functools import cache
from itertools import combinations, pairwise

import numpy as np
import pytest

DIGITS = Context(prec=100)
TIE = Fraction(1, 10**30)


@cache
def ln(x):
    return Fraction(DIGITS.ln(x.numerator)) - Fraction(DIGITS.ln(x.denominator))


def mean(pairs):
    return sum(y * w for y, w in pairs) / sum(w for _, w in pairs)


def median(pairs):
    half, passed, ordered = sum(w for _, w in pairs) / 2, 0, sorted(pairs)
    for at, (y, w) in enumerate(ordered):
        passed += w
        if passed >= half:
            return y if passed > half else (y + ordered[at + 1][0]) / 2


def total_loss(criterion, pairs):
    """Weight times impurity, for one output's (target, weight) pairs."""
    if criterion in ("gini", "entropy"):
        total = sum(w for _, w in pairs)
        parts = [sum(w for y, w in pairs if y == label) for label in {y for y, _ in pairs}]
        if criterion == "gini":
            return total - sum(part * part for part in parts) / total
        return sum(part * ln(total / part) for part in parts) / ln(Fraction(2))
    if criterion == "absolute_error":
        centre = median(pairs)
        return sum(w * abs(y - centre) for y, w in pairs)
    centre = mean(pairs)
    if criterion == "squared_error":
        return sum(w * (y - centre) ** 2 for y, w in pairs)
    return sum(w * y * ln(y / centre) for y, w in pairs if y)


@dataclass
class Cut:
    feature: int
    left: frozenset
    right: frozenset
    gap: Fraction = Fraction(0)
    below: float = math.inf
    above: float = math.inf
    missing_left: bool = False

    @property
    def preference(self):
        return (self.gap, -self.feature, -self.below, not self.missing_left)


class Oracle:
    """Checks every node of a fitted estimator against the table that it was fitted on."""

    def __init__(self, estimator, X, y, weights=None):
        self.estimator, self.nodes = estimator, estimator.model_.nodes
        self.columns = estimator.model_.schema.columns
        self.X = np.asarray(X, dtype=float)
        self.y = [
            [Fraction(v) for v in output] for output in np.reshape(y, (len(X), -1)).T.tolist()
        ]
        self.w = [Fraction(float(w)) for w in (np.ones(len(X)) if weights is None else weights)]
        self.root = frozenset(row for row, w in enumerate(self.w) if w)
        self.loss = cache(self.loss)

    def check(self):
        pending = [(0, self.root, 0, -math.inf, math.inf)]
        while pending:
            node, rows, depth, low, high = pending.pop()
            self.check_summary(node, rows, low, high)
            cut = self.check_choice(node, rows, depth, low, high)
            if cut is None:
                continue
            left_bounds = right_bounds = (low, high)
            if sign := self.sign(cut.feature):
                middle = (self.value(cut.left) + self.value(cut.right)) / 2
                left_bounds, right_bounds = [(low, middle), (middle, high)][::sign]
            pending.append((self.nodes.children_left[node], cut.left, depth + 1, *left_bounds))
            pending.append((self.nodes.children_right[node], cut.right, depth + 1, *right_bounds))

    def pairs(self, rows, output=0):
        return [(self.y[output][row], self.w[row]) for row in rows]

    def weight(self, rows):
        return sum(self.w[row] for row in rows)

    def loss(self, rows):
        outputs = range(len(self.y))
        criterion = self.estimator.criterion
        return sum(total_loss(criterion, self.pairs(rows, k)) for k in outputs) / len(outputs)

    def gain(self, cut):
        return self.loss(cut.left | cut.right) - self.loss(cut.left) - self.loss(cut.right)

    def value(self, rows, output=0):
        """The prediction; for classes 0 and 1, the probability of 1."""
        centre = median if self.estimator.criterion == "absolute_error" else mean
        return centre(self.pairs(rows, output))

    def sign(self, feature):
        constraints = self.estimator.monotonic_cst
        return 0 if constraints is None else int(constraints[feature])

    def check_summary(self, node, rows, low, high):
        nodes, weight = self.nodes, self.weight(rows)
        assert nodes.n_node_samples[node] == len(rows)
        assert nodes.weighted_n_node_samples[node] == close(weight)
        assert nodes.impurity[node] == close(self.loss(rows) / weight)
        for output, y in enumerate(self.y):
            stored, classes = nodes.value[node, output], sorted(set(y))
            clipped = min(max(self.value(rows, output), low), high)
            if self.estimator.criterion not in ("gini", "entropy"):
                assert stored[0] == close(clipped)
            elif self.estimator.monotonic_cst is not None and len(classes) == 2:
                assert list(stored) == [close(1 - clipped), close(clipped)]
            else:
                shares = [self.weight(r for r in rows if y[r] == c) / weight for c in classes]
                assert list(stored[: len(classes)]) == [close(share) for share in shares]

    def check_choice(self, node, rows, depth, low, high):
        cuts = [] if self.must_stop(rows, depth) else list(filter(self.allowed, self.cuts(rows)))
        cuts = [cut for cut in cuts if self.room(cut, low, high) >= 0]
        # A bound is rounded, so a child whose value is exactly on it may be judged either way.
        rivals = [cut for cut in cuts if self.room(cut, low, high) > 0]
        if self.nodes.children_left[node] < 0:
            assert not rivals, f"node {node} is a leaf, but could split by {rivals[0]}"
            return None

        feature, left = self.nodes.feature[node], self.rows_on_the_left(node, rows)
        is_category = self.columns[feature].kind == "category"
        same = [
            cut
            for cut in cuts
            if cut.feature == feature and (cut.left == left or (is_category and cut.right == left))
        ]
        assert same, f"node {node} has a split that is not allowed"
        chosen = same[0]
        for rival in rivals:
            lead = self.gain(chosen) - self.gain(rival)
            assert lead >= -TIE, f"node {node} took {chosen}, but {rival} gains {float(-lead)} more"
            if lead <= TIE:
                assert chosen.preference >= rival.preference, f"{chosen} won a tie with {rival}"

        saw_missing = any(math.isnan(self.X[row, feature]) for row in rows)
        assert self.nodes.saw_missing[node] == saw_missing
        if not saw_missing:
            assert self.nodes.missing_go_to_left[node] == (2 * len(left) > len(rows))
        if not is_category:
            assert (self.nodes.below[node], self.nodes.above[node]) == (chosen.below, chosen.above)
            assert self.nodes.threshold[node] == close((chosen.below + chosen.above) / 2)
        return Cut(feature, left, rows - left)

    def rows_on_the_left(self, node, rows):
        nodes = self.nodes

        def goes_left(x):
            if math.isnan(x):
                return nodes.missing_go_to_left[node]
            return (
                x in nodes.left_levels[node]
                if node in nodes.left_levels
                else x <= nodes.threshold[node]
            )

        return frozenset(row for row in rows if goes_left(self.X[row, nodes.feature[node]]))

    def must_stop(self, rows, depth):
        pure = all(len({y[row] for row in rows}) == 1 for y in self.y)
        return (
            pure
            or depth == self.estimator.max_depth
            or len(rows) < self.estimator.min_samples_split
        )

    def allowed(self, cut):
        estimator, total = self.estimator, self.weight(self.root)
        for side in (cut.left, cut.right):
            if len(side) < estimator.min_samples_leaf:
                return False
            if self.weight(side) < Fraction(estimator.min_weight_fraction_leaf) * total:
                return False
            if estimator.criterion == "poisson" and not all(
                any(y[r] for r in side) for y in self.y
            ):
                return False
        return self.gain(cut) / total >= Fraction(estimator.min_impurity_decrease) - TIE

    def room(self, cut, low, high):
        """How far the children's values are inside their bounds; negative if they break a rule."""
        sign = self.sign(cut.feature)
        if not sign:
            return math.inf
        first, second = (self.value(cut.left), self.value(cut.right))[::sign]
        return -1 if first > second else min(first - low, high - second)

    def cuts(self, rows):
        for feature, column in enumerate(self.columns):
            groups = {}
            for row in rows:
                x = self.X[row, feature]
                groups.setdefault(None if math.isnan(x) else x, set()).add(row)
            find = self.subsets if column.kind == "category" else self.thresholds
            yield from find(feature, rows, groups)

    def subsets(self, feature, rows, groups):
        first, *others = groups.values()
        for size in range(len(others)):
            for chosen in combinations(others, size):
                left = frozenset(first.union(*chosen))
                yield Cut(feature, left, rows - left)

    def thresholds(self, feature, rows, groups):
        column = self.X[list(self.root), feature]
        ranks = {x: rank for rank, x in enumerate(np.unique(column[~np.isnan(column)]))}
        missing, left = frozenset(groups.pop(None, ())), frozenset()
        for below, above in pairwise(sorted(groups)):
            left |= groups[below]
            gap = Fraction(ranks[above] - ranks[below], len(ranks) - 1)
            yield Cut(feature, left, rows - left, gap, below, above)
            if missing:
                yield Cut(feature, left | missing, rows - left - missing, gap, below, above, True)
        if missing and groups:
            yield Cut(feature, rows - missing, missing)


def close(exact):
    return pytest.approx(float(exact), rel=1e-11, abs=1e-13)
