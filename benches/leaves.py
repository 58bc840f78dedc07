"""What it costs to check a tree on new rows, to question its splits, and to write its report."""

import argparse
import pickle
import time
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from serving import best_seconds
from workloads import dense, numbers

import oxcart

TRAINING_ROWS = 100_000


def tables(rows):
    """Each kind of input: its name, estimator, columns, outcomes and weights."""
    classifier, regressor = oxcart.DecisionTreeClassifier, oxcart.DecisionTreeRegressor
    X, y = dense(rows)
    X, words = np.ascontiguousarray(X), np.array(["good", "bad"])[y]
    names = [f"column {index}" for index in range(X.shape[1])]
    yield "array, two classes", classifier, X, y, None
    yield "array, weighted", classifier, X, y, np.random.default_rng(0).random(rows)
    yield "pandas, text classes", classifier, pd.DataFrame(X, columns=names), pd.Series(words), None
    yield "polars, text classes", classifier, pl.DataFrame(X, names), pl.Series(words), None
    X, y = numbers(rows)
    yield "array, regression", regressor, np.ascontiguousarray(X), y, None


def first_call(saved, *rows):
    """A model words its rules on the first call, and keeps them."""
    pickle.loads(saved).leaf_table(*rows)


def time_leaf_tables(rows, sizes, repeats):
    print(f"`leaf_table` on {rows:,} rows.\n")
    print("| input | leaves | `predict` | `leaf_table` | ratio | a new model's first call |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, estimator, X, y, weights in tables(rows):
        for size in sizes:
            model = estimator(max_leaf_nodes=size).fit(X[:TRAINING_ROWS], y[:TRAINING_ROWS]).model_
            jobs = {
                "predict": partial(model.predict, X),
                "table": partial(model.leaf_table, X, y, weights),
                "first": partial(first_call, pickle.dumps(model), X, y, weights),
            }
            predict, table, first = best_seconds(jobs, repeats).values()
            print(
                f"| {name} | {model.n_leaves:,} | {predict * 1e3:.1f} ms | {table * 1e3:.1f} ms "
                f"| {table / predict:.2f} | {first * 1e3:.1f} ms |",
                flush=True,
            )


def time_split_table(repeats):
    print(
        f"\n| `split_table`, {TRAINING_ROWS:,} x 28 | time | in fits of its 20 leaves | full fits |"
    )
    print("|---|--:|--:|--:|")
    kinds = (oxcart.DecisionTreeClassifier, dense), (oxcart.DecisionTreeRegressor, numbers)
    for estimator, workload in kinds:
        rows = workload(TRAINING_ROWS)
        jobs = {
            "table": partial(estimator(max_leaf_nodes=20).fit(*rows).split_table, *rows),
            "small": partial(estimator(max_leaf_nodes=20).fit, *rows),
            "full": partial(estimator().fit, *rows),
        }
        table, small, full = best_seconds(jobs, repeats).values()
        print(
            f"| {estimator.__name__} | {table:.2f} s | {table / small:.0f} | {table / full:.0f} |"
        )


def time_deep_pages(depths):
    """On one-hot columns, each split sets one row apart and each path names every column."""
    print("\n| `to_html`, a one-hot tree's depth | time | size |\n|--:|--:|--:|")
    for depth in depths:
        X, y = sparse.eye(2 * depth, format="csc"), np.arange(2 * depth) % 2
        model = oxcart.DecisionTreeClassifier().fit(X, y).model_
        start = time.perf_counter()
        page = model.to_html()
        seconds = time.perf_counter() - start
        print(f"| {model.depth:,} | {seconds:.2f} s | {len(page) / 1e6:.1f} MB |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--leaves", type=int, nargs="*", default=[8, 30, 1_000, 10_000])
    parser.add_argument("--depths", type=int, nargs="*", default=[2_500, 10_000])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    time_leaf_tables(options.rows, options.leaves, options.repeats)
    time_split_table(options.repeats)
    time_deep_pages(options.depths)


if __name__ == "__main__":
    main()
