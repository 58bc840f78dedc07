"""From tables as they come to a tree: oxcart beside pandas and scikit-learn.

    python benches/tables.py [--rows 1000000] [--only csv|frames]

"csv" times whole processes that read a CSV file, grow a full tree and save it. "frames" times the
fit of two mixed data frames, and needs OXCART_SHARED. Peak memory is measured on Linux and macOS.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

# A child's peak memory starts from its parent's, so even the table is made in another process.
MAKE_CSV = """
import sys, numpy, polars
from sklearn.datasets import make_classification
X, y = make_classification(
    int(sys.argv[2]), 28, n_informative=14, n_redundant=4, flip_y=0.05, random_state=0
)
polars.DataFrame(X.astype(numpy.float32)).with_columns(y=y).write_csv(sys.argv[1])
"""
SCIKIT_LEARN = """
import pickle, sys, pandas
from sklearn.tree import DecisionTreeClassifier
X = pandas.read_csv(sys.argv[1])
y = X.pop("y")
with open(sys.argv[2], "wb") as file:
    pickle.dump(DecisionTreeClassifier(random_state=0).fit(X, y), file)
"""
FRAMES = (
    ("adult.csv.gz", "income", [], "DecisionTreeClassifier"),
    ("flights.csv.gz", "arr_delay", ["tailnum"], "DecisionTreeRegressor"),
)
MEGABYTE = 1e6


def run_python(*arguments: object) -> tuple[float, float]:
    """A process's seconds and peak bytes."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"A process failed with status {process.returncode}.")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def bench_csv(rows: int, repeats: int) -> None:
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ):
        data, model = Path(folder, "table.csv"), Path(folder, "model")
        # A first run on a few rows fills the bytecode cache, as installing with pip does.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = str(Path(folder, "bytecode"))
        fit = ("-m", "oxcart", "fit", data, "--target", "y", "--prune", "none", "-o", model)
        peer = ("-c", SCIKIT_LEARN, data, model)
        for warm_up in ("-c", MAKE_CSV, data, 100), fit, peer:
            run_python(*warm_up)

        run_python("-c", MAKE_CSV, data, rows)
        size = data.stat().st_size
        times, peaks = zip(*(run_python(*fit) for _ in range(repeats)), strict=True)
        results = {
            "oxcart fit": (min(times), max(peaks)),
            "pandas + scikit-learn": run_python(*peer),
        }
    print(f"From a CSV of {rows:,} x 28 ({size / MEGABYTE:.0f} MB) to a saved full tree")
    for name, (seconds, peak) in results.items():
        print(f"  {name:22}{seconds:8.2f} s{peak / MEGABYTE:7.0f} MB ({peak / size:.2f}x the file)")
    print(f"  {results['pandas + scikit-learn'][0] / min(times):.1f}x faster")


def bench_frame(
    path: Path, target: str, dropped: list[str], estimator: str, rows: int, repeats: int
) -> None:
    import pandas
    import sklearn.tree

    import oxcart

    X = pandas.read_csv(path, nrows=rows).drop(columns=dropped).dropna(subset=[target])
    y = X.pop(target)
    # One-hot encoding would make thousands of columns of a timestamp, so both sides get a number.
    if "time_hour" in X:
        X["time_hour"] = pandas.to_datetime(X["time_hour"]).dt.as_unit("s").astype("int64")

    def seconds(module: object, encode: bool) -> float:
        tree = getattr(module, estimator)(random_state=0)
        start = time.perf_counter()
        tree.fit(pandas.get_dummies(X) if encode else X, y)
        return time.perf_counter() - start

    ours = min(seconds(oxcart, encode=False) for _ in range(repeats))
    theirs = min(seconds(sklearn.tree, encode=True) for _ in range(repeats))
    print(f"  {path.name:16}{len(X):9,}{ours:9.3f} s{theirs:22.3f} s{theirs / ours:7.1f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=1_000_000, help="the most rows in a table")
    parser.add_argument("--repeats", type=int, default=3, help="the best of this many runs counts")
    parser.add_argument("--only", choices=["csv", "frames"])
    options = parser.parse_args()
    if options.only != "frames":
        bench_csv(options.rows, options.repeats)
    if options.only == "csv":
        return
    if not (shared := os.environ.get("OXCART_SHARED")):
        print("Skipped the data frames: OXCART_SHARED is not set.")
        return
    print(f"{'A full tree':18}{'rows':>9}{'oxcart':>11}{'one-hot + scikit-learn':>24}")
    for name, *task in FRAMES:
        bench_frame(Path(shared, "data", "tables", name), *task, options.rows, options.repeats)


if __name__ == "__main__":
    main()
