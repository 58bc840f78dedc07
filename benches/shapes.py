"""Forests beside scikit-learn's on the kinds of table that forest.py lacks, printed as Markdown.

Both run on one thread. The public tables need the folder that OXCART_SHARED names.
"""

import argparse
import os
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import scipy.sparse
import sklearn.ensemble
from sklearn.feature_extraction.text import TfidfTransformer
from workloads import dense, numbers, shared_table

import oxcart.ensemble

TREES = 8


def words(rows=6_000, vocabulary=20_000, length=80, topics=10):
    """Documents whose topic favours every tenth word of a long-tailed vocabulary."""
    rng = np.random.default_rng(0)
    y = rng.integers(topics, size=rows)
    drawn = (vocabulary ** rng.random((rows, length))).astype(int)
    on_topic = drawn // topics * topics + y[:, np.newaxis]
    drawn = np.where(rng.random(drawn.shape) < 0.15, on_topic, drawn).astype(np.int32)
    places = np.arange(rows, dtype=np.int32).repeat(length), drawn.ravel()
    counts = scipy.sparse.csr_array((np.ones(drawn.size), places), shape=(rows, vocabulary))
    return TfidfTransformer().fit_transform(counts).astype(np.float32), y


def labels():
    X, y = numbers(8_000, 20)
    return X, (y > 0).astype(int)


def bits(rows=10_000, columns=1_024):
    """As molecular fingerprints, of which most are rarely set."""
    rng = np.random.default_rng(0)
    X = (rng.random((rows, columns)) < rng.beta(0.5, 6, columns)).astype(np.uint8)
    return X, (X[:, ::8] @ rng.normal(size=columns // 8) > 0).astype(int)


def two_columns():
    X = np.random.default_rng(0).normal(size=(30_000, 3)).astype(np.float32)
    return X[:, :2], X[:, 0] * X[:, 1] + X[:, 2]


def adult_one_hot(as_sparse):
    frame = pl.read_csv(Path(os.environ["OXCART_SHARED"], "data/tables/adult.csv.gz"))
    X = frame.drop("income").to_dummies(pl.selectors.string()).to_numpy().astype(np.float32)
    return scipy.sparse.csr_array(X) if as_sparse else X, frame["income"].to_numpy()


def spambase():
    X, y = shared_table("spambase.csv.gz", "spam")
    return scipy.sparse.csr_array(X), y


def many_levels(rows=30_000, levels=(10, 100, 1_000, 10_000), classes=10):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(count, size=rows) for count in levels])
    effects = (rng.normal(size=(count, classes))[X[:, at]] for at, count in enumerate(levels))
    return X, sum(effects).argmax(axis=1)


# Each case: its table, the task, and what only oxcart is told.
CASES = {
    "TF-IDF": (words, "Classifier", {}),
    "dense": (partial(dense, 30_000), "Classifier", {}),
    "bits": (bits, "Classifier", {}),
    "20 labels": (labels, "Classifier", {}),
    "50 outputs": (partial(numbers, 4_000, 50), "Regressor", {}),
    "two columns": (two_columns, "Regressor", {}),
    "10 classes on up to 10,000 levels": (
        many_levels,
        "Classifier",
        {"categorical_features": [0, 1, 2, 3]},
    ),
}
PUBLIC_CASES = {
    "adult, one-hot": (partial(adult_one_hot, False), "Classifier", {}),
    "adult, sparse one-hot": (partial(adult_one_hot, True), "Classifier", {}),
    "spambase, sparse": (spambase, "Classifier", {}),
    "adult, text as codes": (partial(shared_table, "adult.csv.gz", "income"), "Classifier", {}),
    "letter": (partial(shared_table, "letter.csv.gz", "letter"), "Classifier", {}),
    "magic": (partial(shared_table, "magic.csv.gz", "class"), "Classifier", {}),
    "California housing": (
        partial(shared_table, "california_housing.csv.gz", "median_house_value"),
        "Regressor",
        {},
    ),
}


def best_seconds(call):
    return min(timeit.repeat(call, number=1, repeat=3))


def leads(kind, X, y, own):
    """scikit-learn's time over oxcart's, to fit and to predict."""
    ours = getattr(oxcart.ensemble, kind)(TREES, n_jobs=1, random_state=0, **own)
    theirs = getattr(sklearn.ensemble, kind)(TREES, n_jobs=1, random_state=0)
    fits = [best_seconds(partial(forest.fit, X, y)) for forest in (ours, theirs)]
    predictions = [best_seconds(partial(forest.predict, X)) for forest in (ours, theirs)]
    return [f"{other / seconds:.1f}x" for seconds, other in (fits, predictions)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="the cases whose names hold this text")
    only = parser.parse_args().only
    has_public = "OXCART_SHARED" in os.environ
    if not has_public:
        print("Skipped the public tables: OXCART_SHARED is not set.\n")
    print("| table | random forest, fit | predict | extra trees, fit | predict |")
    print("|---|--:|--:|--:|--:|")
    for name, (table, task, own) in (CASES | PUBLIC_CASES if has_public else CASES).items():
        if only in name:
            X, y = table()
            both = leads(f"RandomForest{task}", X, y, own) + leads(f"ExtraTrees{task}", X, y, own)
            print(f"| {name}, {X.shape[0]:,} x {X.shape[1]:,} | {' | '.join(both)} |", flush=True)


if __name__ == "__main__":
    main()
