"""What the look-ahead search gains and what it costs, printed as Markdown.

It needs the public tables in the folder that OXCART_SHARED names.
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
from pycontree import ConTree
from sklearn import tree
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from workloads import dense

import oxcart

# Each table's file and target.
TABLES = {
    "adult": ("adult.csv.gz", "income"),
    "bank": ("bank-full.csv.gz", "y"),
    "covertype": ("covertype_sample.csv.gz", "Cover_Type"),
    "higgs": ("higgs_sample.csv.gz", "signal"),
    "letter": ("letter.csv.gz", "letter"),
    "magic": ("magic.csv.gz", "class"),
    "spambase": ("spambase.csv.gz", "spam"),
    "california": ("california_housing.csv.gz", "median_house_value"),
}
REGRESSION = "california"
LEAVES = (8, 16, 32)
SPLITS = 5
TRAINING_ROWS = 15_000
# The rows of each two-class table on which ConTree proves its optimum within a minute or so.
PROVED_ROWS = {"adult": 2000, "bank": 1500, "higgs": 200, "magic": 600, "spambase": 500}
HIGH_EFFORT = 30


def load(name):
    """The table as float32, with text one-hot, since the peers take nothing else."""
    file, target = TABLES[name]
    path = Path(os.environ["OXCART_SHARED"], "data/tables", file)
    X = pd.read_csv(path, sep=";" if name == "bank" else ",")
    y = X.pop(target)
    y = y.to_numpy() if name == REGRESSION else pd.factorize(y, sort=True)[0]
    return pd.get_dummies(X).to_numpy(np.float32), y


def splits(X, y):
    for seed in range(SPLITS):
        train, test = train_test_split(np.arange(len(y)), test_size=0.3, random_state=seed)
        yield (X[train[:TRAINING_ROWS]], y[train[:TRAINING_ROWS]]), (X[test], y[test])


def estimator(library, name, **options):
    task = "Regressor" if name == REGRESSION else "Classifier"
    return getattr(library, f"DecisionTree{task}")(random_state=0, **options)


def searching(name, **options):
    return estimator(oxcart, name, search="lookahead", objective="error", **options)


def seconds(model, X, y, runs=1):
    def once():
        start = time.perf_counter()
        model.fit(X, y)
        return time.perf_counter() - start

    return min(once() for _ in range(runs))


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def print_head(title, *names):
    print(f"\n{title}\n")
    print_row(*names)
    print("|---|" + "--:|" * (len(names) - 1))


def gains():
    print_head(
        "Held-out accuracy or R² in points: scikit-learn's best-first tree, and the gain on it.",
        "table",
        *(f"{leaves} leaves" for leaves in LEAVES),
        "mean gain",
    )
    means = []
    for name in TABLES:
        scores = [
            [
                100 * model.fit(*train).score(*test)
                for leaves in LEAVES
                for model in (
                    estimator(tree, name, max_leaf_nodes=leaves),
                    searching(name, max_leaf_nodes=leaves),
                )
            ]
            for train, test in splits(*load(name))
        ]
        pairs = np.mean(scores, axis=0).reshape(-1, 2)
        gain = np.diff(pairs).mean()
        print_row(name, *(f"{old:.1f} {new - old:+.1f}" for old, new in pairs), f"{gain:+.2f}")
        means += [gain] if name != REGRESSION else []
    print(f"\nThe mean gain in accuracy is {np.mean(means):.2f} points.")


def costs():
    def cases():
        for name in TABLES:
            X, y = load(name)
            yield name, next(splits(X, y))[0]
            if len(y) > 300_000:
                yield name, (X[:300_000], y[:300_000])
        yield "dense", dense(300_000)

    print_head("The time at 16 leaves.", "table", "rows", "greedy", "look-ahead", "ratio")
    for name, (X, y) in cases():
        greedy = seconds(estimator(oxcart, name, max_leaf_nodes=16), X, y, 5)
        search = seconds(searching(name, max_leaf_nodes=16), X, y, 2)
        times = (f"{1000 * time:,.0f} ms" for time in (greedy, search))
        print_row(name, f"{len(y):,}", *times, f"{search / greedy:.1f}")


def optimum():
    def cases():
        yield "breast cancer", load_breast_cancer(return_X_y=True)
        for name, count in PROVED_ROWS.items():
            X, y = load(name)
            rows = np.random.default_rng(0).choice(len(y), count, replace=False)
            yield name, (X[rows], y[rows])

    print_head(
        "Training errors at depth 3, and the time. ConTree's are proved to be the fewest.",
        *("table", "rows", "greedy", "effort 1", f"effort {HIGH_EFFORT}", "ConTree"),
    )
    errors = []
    for name, (X, y) in cases():
        models = [
            estimator(oxcart, name, max_depth=3),
            searching(name, max_depth=3),
            searching(name, max_depth=3, effort=HIGH_EFFORT),
            ConTree(max_depth=3, time_limit=10**6),
        ]
        times = [seconds(model, X, y) for model in models]
        errors.append([np.sum(model.predict(X) != y) for model in models])
        cells = zip(errors[-1], times, strict=True)
        print_row(name, f"{len(y):,}", *(f"{n} in {1000 * time:,.0f} ms" for n, time in cells))
    greedy, *searches, best = np.transpose(errors)
    usual, high = np.mean((greedy - searches) / (greedy - best), axis=1)
    print(f"\nOf the way from greedy to the optimum, the search goes {usual:.0%} and {high:.0%}.")


def main():
    parts = {part.__name__: part for part in (gains, costs, optimum)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, help="print one of the tables")
    only = parser.parse_args().only
    if not os.environ.get("OXCART_SHARED"):
        print("Skipped the look-ahead: OXCART_SHARED is not set.")
        return
    for name in [only] if only else parts:
        parts[name]()


if __name__ == "__main__":
    main()
