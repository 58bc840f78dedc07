"""The default tree's held-out quality on twelve ordinary tables, beside other learners'.

The tables and the peers' results on the same five folds are in the folder that OXCART_SHARED
names. Skill is held-out R², or for classes 1 - the Brier score / the base rate's Brier score.
"""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd

import oxcart

PEERS = {"sklearn": "scikit-learn, tuned", "rpart": "rpart", "rpart_cv": "rpart, pruned"}
FOLDS = 5


def held_out(X, y):
    """The default tree's skill, its accuracy (NaN in regression) and its median leaves."""
    regression = pd.api.types.is_numeric_dtype(y)
    truth = y.to_numpy(float)[:, None] if regression else pd.get_dummies(y).to_numpy(float)
    kind = oxcart.DecisionTreeRegressorCV if regression else oxcart.DecisionTreeClassifierCV
    fold_of = np.random.default_rng(0).permutation(len(y)) % FOLDS
    predicted, baseline, leaves = np.empty_like(truth), np.empty_like(truth), []
    for fold in range(FOLDS):
        test = fold_of == fold
        tree = kind(random_state=0).fit(X[~test], y[~test])
        values = tree.predict(X[test]) if regression else tree.predict_proba(X[test])
        predicted[test], baseline[test] = values.reshape(test.sum(), -1), truth[~test].mean(axis=0)
        leaves.append(tree.get_n_leaves())
    skill = 1 - np.square(truth - predicted).sum() / np.square(truth - baseline).sum()
    accuracy = np.nan if regression else np.mean(predicted.argmax(axis=1) == truth.argmax(axis=1))
    return skill, accuracy, np.median(leaves)


def print_row(name, results, with_noise):
    cells = [f"{skill:.3f} ({leaves:,.0f})" for skill, leaves in results]
    print(f"| {name} | {' | '.join(cells)} | {with_noise:.3f} |", flush=True)


def main():
    if not (shared := os.environ.get("OXCART_SHARED")):
        print("Skipped the panel: OXCART_SHARED is not set.")
        return
    folder = Path(shared) / "data/panel"
    print("Held-out skill (leaves). The last column adds a column of random codes.\n")
    print(f"| table | oxcart | {' | '.join(PEERS.values())} | oxcart with noise |")
    print("|---|" + "--:|" * (len(PEERS) + 2))
    table, noisy, accuracies = [], [], []
    for name, peers in json.loads((folder / "peers.json").read_text()).items():
        X = pd.read_csv(folder / f"{name}.csv.gz")
        y = X.pop(X.columns[-1])
        skill, accuracy, leaves = held_out(X, y)
        codes = np.random.default_rng(1).integers(0, len(y) // 8, len(y))
        noisy.append(held_out(X.assign(noise=[f"n{code}" for code in codes]), y)[0])
        table.append([(skill, leaves), *((peers[p]["skill"], peers[p]["leaves"]) for p in PEERS)])
        accuracies.append(accuracy)
        print_row(name, table[-1], noisy[-1])
    skills, leaves = np.transpose(table)
    print_row(
        "mean", zip(skills.mean(1), np.exp(np.log(leaves).mean(1)), strict=True), np.mean(noisy)
    )
    print("\nThe mean of leaves is geometric.")
    print(f"oxcart's mean accuracy is {np.nanmean(accuracies):.3f}.")


if __name__ == "__main__":
    main()
