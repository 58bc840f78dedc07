"""The tables and settings that the fitting benchmark runs."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

import numpy as np
import polars as pl
import scipy.sparse
from sklearn.datasets import load_iris, make_classification, make_regression

LARGE, MEDIUM = 1_000_000, 200_000


def dense(rows, dtype=np.float32):
    X, y = make_classification(
        rows, 28, n_informative=14, n_redundant=4, flip_y=0.05, random_state=0
    )
    return X.astype(dtype), y


def doubles(rows):
    return dense(rows, np.float64)


def with_gaps(rows):
    X, y = dense(rows)
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    return X, y


def weighted(rows):
    return *dense(rows), np.random.default_rng(0).uniform(0.1, 2, rows)


def numbers(rows, outputs=1):
    X, y = make_regression(rows, 28, n_informative=14, n_targets=outputs, noise=20, random_state=0)
    return X.astype(np.float32), y


def five_outputs(rows):
    return numbers(rows, 5)


def counts(rows):
    X, y = numbers(rows)
    return X, np.random.default_rng(0).poisson(np.exp(1 + y / y.std() / 2)).astype(float)


def wide(rows):
    X, y = make_classification(rows, 10_000, n_informative=50, flip_y=0.05, random_state=0)
    return X.astype(np.float32), y


def few_values(rows):
    X, y = dense(rows)
    for column, distinct in zip(X.T, np.linspace(2, 50, 28).astype(int), strict=True):
        column[:] = np.digitize(column, np.quantile(column, np.arange(1, distinct) / distinct))
    return X, y


def flags(rows):
    """Mostly yes-or-no columns that say little about the target, as in a table of customers."""
    random = np.random.default_rng(0)
    X = np.column_stack([random.integers(0, count, rows) for count in (2, 2, 2, 2, 2, 5, 12, 50)])
    odds = 0.4 * (X[:, 0] - X[:, 1] * X[:, 2]) + 0.05 * X[:, 6] - 0.01 * X[:, 7]
    return X.astype(np.float32), (random.logistic(size=rows) < odds).astype(int)


def sparse(rows):
    random = np.random.default_rng(0)
    X = scipy.sparse.random_array(
        (rows, 20_000), density=0.002, format="csc", dtype=np.float32, rng=random
    )
    return X, (X @ random.normal(size=20_000) > 0).astype(int)


def iris(_):
    return load_iris(return_X_y=True)


def shared_table(name, target):
    """A public table from OXCART_SHARED, with text as codes."""
    frame = pl.read_csv(
        Path(os.environ["OXCART_SHARED"], "data/tables", name), infer_schema_length=None
    )
    frame = frame.with_columns(pl.col(pl.String).rank("dense"))
    return frame.drop(target).to_numpy().astype(np.float32), frame[target].to_numpy()


def covertype(_):
    return shared_table("covertype_sample.csv.gz", "Cover_Type")


def letter(_):
    return shared_table("letter.csv.gz", "letter")


@dataclass(frozen=True)
class Workload:
    name: str
    make: Callable
    rows: int | None = MEDIUM
    params: dict = field(default_factory=dict)
    estimator: str = "DecisionTreeClassifier"

    @property
    def available(self):
        return self.make not in (covertype, letter) or bool(os.environ.get("OXCART_SHARED"))

    def data(self, scale=1.0):
        return self.make(self.rows and max(100, int(self.rows * scale)))


def estimator_fit(module, estimator, params):
    return getattr(import_module(module), estimator)(random_state=0, **params).fit


def regression(name, make, rows=MEDIUM, **params):
    return Workload(name, make, rows, params, "DecisionTreeRegressor")


WORKLOADS = [
    Workload("dense, full tree", dense, LARGE),
    Workload("dense, max_depth=8", dense, LARGE, {"max_depth": 8}),
    Workload("dense as float64", doubles),
    Workload("entropy", dense, params={"criterion": "entropy"}),
    Workload("10% of cells missing", with_gaps),
    Workload("sample weights", weighted),
    regression("squared error, full tree", numbers),
    regression("squared error, full tree, large", numbers, LARGE),
    Workload("max_leaf_nodes=256", dense, params={"max_leaf_nodes": 256}),
    Workload("covertype_sample, text as codes", covertype, None),
    Workload("wide", wide, 1_000),
    Workload("letter", letter, None),
    Workload("2 to 50 distinct values", few_values, 250_000),
    Workload("8 columns, mostly of 2 values, and a weak signal", flags, 250_000),
    Workload('max_features="sqrt"', dense, params={"max_features": "sqrt"}),
    regression("absolute_error, max_depth=8", numbers, criterion="absolute_error", max_depth=8),
    regression("poisson", counts, criterion="poisson"),
    regression("5 outputs", five_outputs),
    Workload('splitter="random"', dense, params={"splitter": "random"}),
    Workload("sparse at 0.2%, max_depth=30", sparse, 20_000, {"max_depth": 30}),
    Workload("iris", iris, None),
]
