"""Each library's forest behind the same calls.

All grow full trees, and draw as many columns in a node as scikit-learn does by default: the square
root of their number for classes, and all of them in regression.
"""

import math
import pickle
import warnings
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl


class Peer:
    module = None
    has_extra_trees = False

    def __init__(self, kind, task, trees, threads):
        """`kind` is RandomForest or ExtraTrees, and `task` is Classifier or Regressor."""
        self.library = import_module(self.module)
        self.kind, self.task, self.trees, self.threads = kind, task, trees, threads
        self.classifies = task == "Classifier"
        self.model = None

    def columns_drawn(self, X):
        return math.isqrt(X.shape[1]) if self.classifies else X.shape[1]

    def fit(self, X, y):
        # The last run's forest would count toward this run's memory.
        self.model = None
        self.model = self.grown(X, y)

    def saved_bytes(self):
        return len(pickle.dumps(self.model))


class Sklearn(Peer):
    module, has_extra_trees = "sklearn.ensemble", True

    def grown(self, X, y):
        forest = getattr(self.library, self.kind + self.task)
        return forest(self.trees, n_jobs=self.threads, random_state=0).fit(X, y)

    def predict(self, X):
        return self.model.predict(X)


class Oxcart(Sklearn):
    module = "oxcart.ensemble"


class Intelex(Sklearn):
    """It cuts each column into 256 bins."""

    module = "sklearnex.ensemble"

    def grown(self, X, y):
        warnings.simplefilter("ignore")
        return super().grown(X, y)


class Ydf(Peer):
    module = "ydf"

    def grown(self, X, y):
        ydf = self.library
        learner = ydf.RandomForestLearner(
            label="y",
            task=ydf.Task.CLASSIFICATION if self.classifies else ydf.Task.REGRESSION,
            num_trees=self.trees,
            max_depth=-1,
            min_examples=1,
            num_candidate_attributes=self.columns_drawn(X),
            compute_oob_performances=False,
            num_threads=self.threads,
        )
        return learner.train({"X": X, "y": y}, verbose=0)

    def predict(self, X):
        predict = self.model.predict_class if self.classifies else self.model.predict
        return predict({"X": X}, num_threads=self.threads)

    def saved_bytes(self):
        with TemporaryDirectory() as folder:
            self.library.verbose(0)
            self.model.save(folder)
            return sum(path.stat().st_size for path in Path(folder).iterdir())


class Pyfru(Peer):
    """It takes only frames, so its times include making one."""

    module = "pyfru"

    def grown(self, X, y):
        forest = getattr(self.library, self.kind + self.task)(
            self.trees, tries=self.columns_drawn(X), seed=0, threads=self.threads
        )
        y = pl.Series(y)
        if self.classifies:
            y = y.cast(pl.String).cast(pl.Categorical)
        forest.fit(pl.from_numpy(X, orient="row"), y)
        return forest

    def predict(self, X):
        return np.asarray(self.model.predict(pl.from_numpy(X, orient="row")))


PEERS = {"scikit-learn": Sklearn, "YDF": Ydf, "pyfru": Pyfru, "scikit-learn-intelex": Intelex}
