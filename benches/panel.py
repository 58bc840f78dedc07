"""The default tree's held-out quality on twelve ordinary tables, beside other learners'.

The tables and the peers' results on the same five folds are in the folder that OXCART_SHARED
names. Skill is held-out R², or for classes 1 - the Brier score / the base rate's Brier score.
A split fails if the held-out rows miss one of its sides, or rank the two the other way round.
"""

import json
import os
import time
from pathlib import Path

import numpy as np
import pandas as pd

import oxcart

PEERS = {"sklearn": "scikit-learn, tuned", "rpart": "rpart", "rpart_cv": "rpart, pruned"}
TREE = "DecisionTree{}CV"
FOLDS = 5


def failing_splits(model, X, truth):
    """For each split of a tree, whether these rows fail to bear it out."""
    nodes, paths = model.nodes, model.decision_path(X)
    is_split = nodes.children_left >= 0
    left, right = nodes.children_left[is_split], nodes.children_right[is_split]
    with np.errstate(invalid="ignore"):
        new = paths.T @ truth / (paths.T @ np.ones((len(truth), 1)))
    old = nodes.observed[:, 0]
    return ~(((old[left] - old[right]) * (new[left] - new[right])).sum(axis=1) > 0)


def estimator_for(y, name=TREE, **options):
    task = "Regressor" if pd.api.types.is_numeric_dtype(y) else "Classifier"
    return getattr(oxcart, name.format(task))(random_state=0, **options)


def held_out(X, y, name=TREE, **options):
    """An estimator's skill, its median leaves, and the share of a tree's splits that fail."""
    regression = pd.api.types.is_numeric_dtype(y)
    truth = y.to_numpy(float)[:, None] if regression else pd.get_dummies(y).to_numpy(float)
    fold_of = np.random.default_rng(0).permutation(len(y)) % FOLDS
    predicted, baseline, leaves, failing = np.empty_like(truth), np.empty_like(truth), [], []
    for fold in range(FOLDS):
        test = fold_of == fold
        tree = estimator_for(y, name, **options).fit(X[~test], y[~test])
        values = tree.predict(X[test]) if regression else tree.predict_proba(X[test])
        predicted[test], baseline[test] = values.reshape(test.sum(), -1), truth[~test].mean(axis=0)
        leaves.append(tree.model_.n_leaves)
        if isinstance(tree.model_, oxcart.Model):
            failing.extend(failing_splits(tree.model_, X[test], truth[test]))
    skill = 1 - np.square(truth - predicted).sum() / np.square(truth - baseline).sum()
    return skill, np.median(leaves), np.mean(failing or 0)


def geometric_mean(values, axis=None):
    return np.exp(np.log(values).mean(axis))


def print_row(name, results, failing, with_noise):
    own, *peers = (f"{skill:.3f} ({leaves:,.0f})" for skill, leaves in results)
    print(
        f"| {name} | {own} | {failing:.0%} | {' | '.join(peers)} | {with_noise:.3f} |", flush=True
    )


def print_trees(tables, all_peers):
    print("Held-out skill (leaves). The last column adds a column of random codes.\n")
    peer_names = " | ".join(PEERS.values())
    print(f"| table | oxcart | its failing splits | {peer_names} | oxcart with noise |")
    print("|---|" + "--:|" * (len(PEERS) + 3))
    table, others = [], []
    for name, (X, y) in tables.items():
        (skill, leaves, failing), peers = held_out(X, y), all_peers[name]
        codes = np.random.default_rng(1).integers(0, len(y) // 8, len(y))
        others.append((failing, held_out(X.assign(noise=[f"n{code}" for code in codes]), y)[0]))
        table.append([(skill, leaves), *((peers[p]["skill"], peers[p]["leaves"]) for p in PEERS)])
        print_row(name, table[-1], *others[-1])
    skills, leaves = np.transpose(table)
    means = zip(skills.mean(1), geometric_mean(leaves, 1), strict=True)
    print_row("mean", means, *np.mean(others, axis=0))
    print("\nThe mean of leaves is geometric.\n")


def print_rounding(tables):
    for rounds in (False, True):
        skills, digits = [], []
        for X, y in tables.values():
            skills.append(held_out(X, y, round_thresholds=rounds)[0])
            cuts = estimator_for(y, round_thresholds=rounds).fit(X, y).model_.nodes.threshold
            digits += [float(f"{cut:.2g}") != cut for cut in cuts[np.isfinite(cuts) & (cuts != -2)]]
        print(
            f"With round_thresholds={rounds}: skill {np.mean(skills):.3f}, and {sum(digits)} of "
            f"{len(digits)} thresholds have three or more digits."
        )


def print_forests(tables):
    for size in (2, "auto"):
        start = time.perf_counter()
        results = [
            held_out(*table, "RandomForest{}", min_samples_split=size) for table in tables.values()
        ]
        skills, leaves, _ = np.transpose(results)
        print(
            f"Forests with min_samples_split={size!r}: skill {skills.mean():.3f}, "
            f"{geometric_mean(leaves):,.0f} leaves, {time.perf_counter() - start:.1f} s."
        )


def main():
    if not (shared := os.environ.get("OXCART_SHARED")):
        print("Skipped the panel: OXCART_SHARED is not set.")
        return
    folder = Path(shared) / "data/panel"
    peers = json.loads((folder / "peers.json").read_text())
    frames = {name: pd.read_csv(folder / f"{name}.csv.gz") for name in peers}
    tables = {name: (frame.iloc[:, :-1], frame.iloc[:, -1]) for name, frame in frames.items()}
    print_trees(tables, peers)
    print_rounding(tables)
    print_forests(tables)


if __name__ == "__main__":
    main()
