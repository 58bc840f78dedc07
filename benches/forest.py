"""Forests beside other libraries', printed as Markdown.

Covertype needs the folder that OXCART_SHARED names, peak memory needs Linux, and pyfru needs
Python 3.12. A library that is not installed is left out.
"""

import argparse
import os
import pickle
import timeit
from collections.abc import Callable
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
import workloads
from forest_peers import PEERS, Oxcart, Sklearn
from measure import LONG_SECONDS, _measure_here, in_own_process, stored
from sklearn.metrics import accuracy_score, r2_score

from oxcart._core import thread_count

HELD_OUT = 50_000
MEGABYTE = 1e6


class Case(NamedTuple):
    make: Callable
    rows: int
    task: str = "Classifier"
    kind: str = "RandomForest"
    trees: int = 20
    held_out: int = HELD_OUT

    def split(self, scale):
        """Training rows and held-out rows, each as X and y."""
        rows, held_out = (max(200, int(count * scale)) for count in (self.rows, self.held_out))
        X, y = self.make(rows + held_out)
        if self.task == "Classifier":
            y = np.unique(y, return_inverse=True)[1]
        order = np.random.default_rng(0).permutation(len(y))
        return [(X[part], y[part]) for part in (order[:rows], order[-held_out:])]


CASES = {
    "dense": Case(workloads.dense, 200_000),
    "regression": Case(workloads.numbers, 50_000, "Regressor"),
    "covertype": Case(workloads.covertype, 200_000),
    "extra-dense": Case(workloads.dense, 200_000, kind="ExtraTrees"),
    "extra-regression": Case(workloads.numbers, 50_000, "Regressor", "ExtraTrees"),
    "small": Case(workloads.dense, 1_000, trees=500, held_out=10_000),
    "wide": Case(workloads.wide, 1_000, trees=100, held_out=2_000),
}
ONE_ROW = Case(workloads.dense, 20_000, trees=100, held_out=200)


class Result(NamedTuple):
    fit_seconds: float
    peak_bytes: float
    score: float
    predict_seconds: float
    saved_bytes: int


def run(peer, case, threads, training, held_out):
    """One library on one case. `training` and `held_out` are paths."""
    forest = peer(case.kind, case.task, case.trees, threads)
    fit = _measure_here(training, lambda: forest.fit, (), LONG_SECONDS)
    X, y = pickle.loads(held_out.read_bytes())
    metric = accuracy_score if forest.classifies else r2_score
    score = metric(y, forest.predict(X).astype(y.dtype))
    seconds = min(timeit.repeat(lambda: forest.predict(X), number=1, repeat=3))
    return Result(fit.seconds, fit.peak_bytes, score, seconds, forest.saved_bytes())


def compare(name, libraries, scale, threads):
    """A title for the case, and each library's result."""
    case = CASES[name]
    training, held_out = case.split(scale)
    rows, columns = training[0].shape
    with stored(training) as fitted, stored(held_out) as scored:
        results = {
            library: in_own_process(run, peer, case, threads, fitted, scored)
            for library, peer in libraries.items()
            if case.kind == "RandomForest" or peer.has_extra_trees
        }
    return f"{name}, {rows:,} x {columns:,}, {case.trees} trees", results


def print_table(heading, cases, libraries, field, spec, unit=1.0):
    """One figure of every result and, where less is better, oxcart's lead over the best peer."""
    has_lead = field != "score" and len(libraries) > 1
    columns = [*libraries, *["best peer / oxcart"] * has_lead]
    print(f"\n| {heading} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for title, results in cases:
        figures = {library: getattr(result, field) / unit for library, result in results.items()}
        cells = [format(figures[name], spec) if name in figures else "" for name in libraries]
        ours = figures.pop("oxcart")
        if has_lead:
            cells.append(f"{min(figures.values()) / ours:.1f}x" if figures and ours else "")
        print(f"| {title} | {' | '.join(cells)} |")


def print_one_row(scale, threads):
    (X, y), (rows, _) = ONE_ROW.split(scale)
    ours, theirs = (
        peer(ONE_ROW.kind, ONE_ROW.task, ONE_ROW.trees, threads).grown(X, y)
        for peer in (Oxcart, Sklearn)
    )
    # Its threads only slow it down on one row.
    theirs.set_params(n_jobs=1)
    calls = {
        "scikit-learn, predict": (theirs.predict, rows[:20, np.newaxis]),
        "oxcart, predict": (ours.predict, rows[:, np.newaxis]),
        "oxcart, predict_one": (ours.predict_one, rows.tolist()),
    }
    seconds = {name: seconds_a_row(*call) for name, call in calls.items()}
    print(f"\n| one row, {ONE_ROW.trees} trees of {len(X):,} rows | µs | lead |\n|---|--:|--:|")
    for name, each in seconds.items():
        print(f"| {name} | {each * 1e6:,.1f} | {seconds['scikit-learn, predict'] / each:.0f}x |")


def seconds_a_row(predict, rows):
    """Each call takes another row, so that its paths are not all in the nearest cache."""
    return min(timeit.repeat(lambda: list(map(predict, rows)), number=1, repeat=5)) / len(rows)


def main():
    parts = [*CASES, "one-row"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts, help="the rows to run")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the tables' rows")
    options = parser.parse_args()
    threads, libraries = thread_count(None), {"oxcart": Oxcart}
    print(f"Full trees, on {threads} threads. A score is held-out accuracy or R².")
    for name in options.peers:
        if find_spec(PEERS[name].module.partition(".")[0]):
            libraries[name] = PEERS[name]
        else:
            print(f"Skipped {name}: it is not installed.")
    names = [name for name in CASES if name in options.only]
    if "covertype" in names and not os.environ.get("OXCART_SHARED"):
        print("Skipped covertype: OXCART_SHARED is not set.")
        names.remove("covertype")

    if cases := [compare(name, libraries, options.scale, threads) for name in names]:
        for heading, *figure in [
            ("fit, seconds", "fit_seconds", ".3g"),
            ("held-out score", "score", ".4f"),
            ("peak memory above the input, MB", "peak_bytes", ",.0f", MEGABYTE),
            ("predicting the held-out rows, ms", "predict_seconds", ",.1f", 1e-3),
            ("pickled or saved, MB", "saved_bytes", ",.1f", MEGABYTE),
        ]:
            print_table(heading, cases, libraries, *figure)
    if "one-row" in options.only:
        print_one_row(options.scale, threads)


if __name__ == "__main__":
    main()
