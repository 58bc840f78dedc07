"""What cross-validated pruning costs and what it buys, printed as Markdown.

The held-out scores need the public tables in the folder that OXCART_SHARED names.
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import tree
from sklearn.datasets import load_diabetes
from sklearn.model_selection import GridSearchCV, train_test_split
from workloads import dense

import oxcart

# File, target, task, and the columns that identify a row.
TABLES = {
    "penguins": ("penguins.csv", "species", "Classifier", []),
    "admissions": ("admissions.csv", "Admit", "Regressor", ["Serial_No"]),
    "hitters": ("hitters.csv", "Salary", "Regressor", []),
    "spambase": ("spambase.csv.gz", "spam", "Classifier", []),
    "higgs": ("higgs_sample.csv.gz", "signal", "Classifier", []),
    "magic": ("magic.csv.gz", "class", "Classifier", []),
    "letter": ("letter.csv.gz", "letter", "Classifier", []),
    "california": ("california_housing.csv.gz", "median_house_value", "Regressor", []),
    "adult": ("adult.csv.gz", "income", "Classifier", []),
    "bank": ("bank-full.csv.gz", "y", "Classifier", []),
    "covertype": ("covertype_sample.csv.gz", "Cover_Type", "Classifier", []),
    "flights": ("flights.csv.gz", "arr_delay", "Regressor", ["tailnum", "time_hour"]),
}


def timed(fit, X, y):
    start = time.perf_counter()
    return fit(X, y), time.perf_counter() - start


def print_cost(rows):
    X, y = dense(rows)
    plain, validated = (
        min(timed(kind().fit, X, y)[1] for _ in range(3))
        for kind in (oxcart.DecisionTreeClassifier, oxcart.DecisionTreeClassifierCV)
    )
    print(
        f"On {rows:,} x 28, a plain fit takes {plain:.3f} s and the default cross-validated one "
        f"{validated:.3f} s, which is {validated / plain:.1f} plain fits.\n"
    )


def grid_search(default_tree, folds):
    """scikit-learn's usual recipe: 20 alphas along the pruning path, refitted in each fold."""

    def fit(X, y):
        path = default_tree.cost_complexity_pruning_path(X, y).ccp_alphas
        # The last alpha leaves the root alone, and the first few may be rounding noise.
        alphas = np.geomspace(np.quantile(path[path > 0], 0.05), path[-2], 19)
        grid = {"ccp_alpha": [0.0, *alphas]}
        return GridSearchCV(default_tree, grid, cv=folds, n_jobs=-1).fit(X, y).best_estimator_

    return fit


def print_scores(folder, names, most_rows, grid_folds):
    print(
        f"Accuracy or R² on a held-out quarter of at most {most_rows:,} rows / leaves / seconds. "
        f"scikit-learn gets one-hot columns; its search uses {grid_folds} folds and every core.\n"
    )
    # Start the search's worker processes, so that the first table does not pay for them.
    grid_search(tree.DecisionTreeRegressor(), grid_folds)(*load_diabetes(return_X_y=True))
    print("| table | rows | oxcart CV, 1se | oxcart CV, min | scikit-learn | 20-alpha search |")
    print("|---|--:|--:|--:|--:|--:|")
    for name in names:
        file, target, task, identifiers = TABLES[name]
        frame = pd.read_csv(folder / file, sep=";" if name == "bank" else ",")
        frame = frame.drop(columns=identifiers).dropna(subset=target)
        frame = frame.sample(min(most_rows, len(frame)), random_state=0)
        y = frame.pop(target).to_numpy()
        one_hot = pd.get_dummies(frame).to_numpy(np.float32)
        ours = getattr(oxcart, f"DecisionTree{task}CV")
        default_tree = getattr(tree, f"DecisionTree{task}")(random_state=0)
        cells = []
        for fit, X in [
            (ours().fit, frame),
            (ours(rule="min").fit, frame),
            (default_tree.fit, one_hot),
            (grid_search(default_tree, grid_folds), one_hot),
        ]:
            X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
            fitted, seconds = timed(fit, X_train, y_train)
            score = fitted.score(X_test, y_test)
            cells.append(f"{score:.3f} / {fitted.get_n_leaves():,} / {seconds:.3f}")
        print(f"| {name} | {len(y):,} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="*", default=[10_000, 1_000_000], help="to time")
    parser.add_argument("--table-rows", type=int, default=8_000, help="sample of each real table")
    parser.add_argument("--tables", nargs="*", choices=TABLES, default=list(TABLES))
    parser.add_argument("--grid-folds", type=int, default=10)
    options = parser.parse_args()

    for rows in options.rows:
        print_cost(rows)
    if shared := os.environ.get("OXCART_SHARED"):
        folder = Path(shared) / "data/tables"
        print_scores(folder, options.tables, options.table_rows, options.grid_folds)
    else:
        print("Skipped the held-out scores: OXCART_SHARED is not set.")


if __name__ == "__main__":
    main()
