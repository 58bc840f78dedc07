"""Weights and targets that fixed-point sums cannot hold, against exact arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
from exact_oracle import Oracle
from random_tables import CRITERIA, estimator_for, noisy_targets, tied_table


def assert_best_at_every_node(estimator, X, y, weights):
    """No split gains more than the chosen one, beyond a billionth of the node's loss."""
    oracle = Oracle(estimator.fit(X, y, weights), X, y, weights)
    nodes, pending = oracle.nodes, [(0, oracle.root)]
    while pending:
        node, rows = pending.pop()
        if nodes.children_left[node] < 0:
            continue
        left = oracle.rows_on_the_left(node, rows)
        best = max(oracle.gain(cut) for cut in oracle.cuts(rows) if oracle.allowed(cut))
        gain = oracle.loss(rows) - oracle.loss(left) - oracle.loss(rows - left)
        assert best - gain <= oracle.loss(rows) * Fraction(1, 10**9), f"node {node}"
        pending += [(nodes.children_left[node], left), (nodes.children_right[node], rows - left)]


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("decades", [9, 30, 60])
def test_weights_of_any_span(criterion, decades):
    for seed in range(8):
        rng = np.random.default_rng([seed, decades])
        X = tied_table(rng, rng.integers(3, 16), 3, gaps=0.1 * (seed % 2), most_values=5)
        y = noisy_targets(rng, X, criterion, n_outputs=1 + (seed % 4 == 3))
        categories = {"categorical_features": [0], "category_penalty": 0} if seed % 3 else {}
        weights = 10 ** rng.uniform(0, decades, len(X))
        assert_best_at_every_node(estimator_for(criterion, **categories), X, y, weights)


@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize("offset", [1e6, 1e12])
def test_weighted_poisson_far_from_zero(offset, n_outputs):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = tied_table(rng, 25, 3)
        y = offset + rng.uniform(-1, 1, (len(X), n_outputs))
        assert_best_at_every_node(estimator_for("poisson"), X, y, rng.uniform(0.1, 3, len(X)))
