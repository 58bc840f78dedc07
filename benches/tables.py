"""From tables as they come to a tree: oxcart beside pandas and scikit-learn.

    python benches/tables.py [--size 1] [--only mixed|wide|csv|frames]

"mixed" times read_table, and the whole default fit and predict commands, on a file of orders as
CSV, gzip and Parquet, beside polars' own reader. "wide" reads 1,000 text columns beside pandas.
"csv" times whole processes that read a file of numbers, grow a full tree and save it. "frames"
times the fit of two mixed data frames, and needs OXCART_SHARED. --size scales the rows.
Peak memory is measured on Linux and macOS.
"""

import argparse
import gzip
import os
import shutil
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

from measure import in_own_process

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


def write_orders(folder: Path, rows: int) -> list[Path]:
    """A timestamp, a date, four text columns and numbers with missing values, in three formats."""
    import numpy as np
    import polars as pl

    random = np.random.default_rng(0)

    def with_missing(values: np.ndarray) -> pl.Series:
        return pl.Series(values).set(pl.Series(random.random(rows) < 0.05), None)

    def text(form: str, levels: int, codes: np.ndarray) -> pl.Series:
        return pl.Series([form.format(code) for code in range(levels)]).gather(codes)

    channel, region, product, customer = (
        random.integers(0, levels, rows) for levels in (4, 12, 20_000, 60_000)
    )
    placed = np.datetime64("2021-01-01", "ms") + 1000 * random.integers(0, 10**8, rows)
    price, quantity = random.lognormal(3, 1, rows), random.integers(1, 20, rows)
    discount = random.random(rows) / 2
    risk = -2 + 0.4 * np.log(price) + 3 * discount * (quantity > 10) + (channel == 1) - region / 12
    risk += random.normal(0, 0.5, 20_000)[product]
    orders = pl.DataFrame(
        {
            "placed": placed,
            "due": placed.astype("M8[D]") + random.integers(1, 30, rows),
            "channel": text("channel {}", 4, channel),
            "region": text("sales region {}", 12, region),
            "product": text("SKU-{:06}", 20_000, product),
            "customer": text("customer {:05}", 60_000, customer),
            "price": with_missing(price.round(2)),
            "quantity": quantity,
            "discount": with_missing(discount.round(3)),
            "weight": with_missing(random.gamma(2, 2, rows).round(3)),
            "returned": np.where(random.logistic(size=rows) < risk, "yes", "no"),
        }
    )
    paths = [folder / f"orders.{suffix}" for suffix in ("csv", "csv.gz", "parquet")]
    orders.write_csv(paths[0], datetime_format="%Y-%m-%d %H:%M:%S")
    with paths[0].open("rb") as plain, gzip.open(paths[1], "wb", compresslevel=4) as packed:
        shutil.copyfileobj(plain, packed)
    orders.write_parquet(paths[2])
    return paths


def time_readers(path: Path, repeats: int) -> list[float]:
    """The seconds that polars and read_table take, in turns so that both meet the same noise."""
    import polars as pl

    import oxcart

    peer = partial(pl.read_csv, try_parse_dates=True)
    readers = pl.read_parquet if path.suffix == ".parquet" else peer, oxcart.read_table
    runs = [
        [timeit.timeit(partial(read, path), number=1) for read in readers] for _ in range(repeats)
    ]
    return [min(times) for times in zip(*runs, strict=True)]


def bench_mixed(folder: Path, rows: int, repeats: int) -> None:
    def commands(path: Path) -> dict[str, tuple[object, ...]]:
        model, output = folder / "model.json", folder / "predictions.csv"
        return {
            "oxcart fit": ("fit", path, "--target", "returned", "-o", model),
            "oxcart predict": ("predict", model, path, "-o", output),
        }

    for warm_up in commands(in_own_process(write_orders, folder, 1000)[0]).values():
        run_python("-m", "oxcart", *warm_up)
    paths = in_own_process(write_orders, folder, rows)
    readers = {path: in_own_process(time_readers, path, repeats) for path in paths}
    size, unit = paths[0].stat().st_size, readers[paths[0]][0]
    print(f"{rows:,} orders; times are also multiples of polars on the CSV, and peaks of its size")
    for path, (polars, ours) in readers.items():
        print(f"  {path.name} ({path.stat().st_size / MEGABYTE:.0f} MB)")
        print(f"    {'polars':20}{polars:8.2f} s{polars / unit:6.1f}x")
        print(f"    {'read_table':20}{ours:8.2f} s{ours / unit:6.1f}x")
        for name, command in commands(path).items():
            seconds, peak = min(run_python("-m", "oxcart", *command) for _ in range(repeats))
            memory = f"{peak / MEGABYTE:7.0f} MB{peak / size:6.1f}x"
            print(f"    {name:20}{seconds:8.2f} s{seconds / unit:6.1f}x{memory}", flush=True)


def bench_wide(folder: Path, repeats: int) -> None:
    import numpy as np
    import pandas

    import oxcart

    path, words = folder / "wide.csv", ["never", "rarely", "often", "always", "NA"]
    answers = np.random.default_rng(0).choice(words, (100, 1000))
    pandas.DataFrame(answers).add_prefix("question_").to_csv(path, index=False)
    theirs, ours = (
        min(timeit.repeat(partial(read, path), number=1, repeat=repeats + 1))
        for read in (pandas.read_csv, oxcart.read_table)
    )
    print(f"100 rows of 1,000 text columns ({path.stat().st_size / 1000:.0f} kB)")
    print(f"  {'pandas':22}{theirs:8.3f} s\n  {'read_table':22}{ours:8.3f} s{ours / theirs:6.1f}x")


def bench_csv(folder: Path, rows: int, repeats: int) -> None:
    data, model = folder / "table.csv", folder / "model"
    fit = ("-m", "oxcart", "fit", data, "--target", "y", "--prune", "none", "-o", model)
    peer = ("-c", SCIKIT_LEARN, data, model)
    for warm_up in ("-c", MAKE_CSV, data, 100), fit, peer:
        run_python(*warm_up)

    run_python("-c", MAKE_CSV, data, rows)
    size = data.stat().st_size
    times, peaks = zip(*(run_python(*fit) for _ in range(repeats)), strict=True)
    results = {"oxcart fit": (min(times), max(peaks)), "pandas + scikit-learn": run_python(*peer)}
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
    parser.add_argument("--size", type=float, default=1, help="0.1 takes a tenth of the rows")
    parser.add_argument("--repeats", type=int, default=3, help="the best of this many runs counts")
    parser.add_argument("--only", choices=["mixed", "wide", "csv", "frames"])
    options = parser.parse_args()
    rows = round(1_000_000 * options.size)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # A first run on a few rows fills the bytecode cache, as installing with pip does.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = str(folder / "bytecode")
        if options.only in (None, "mixed"):
            bench_mixed(folder, round(2.4 * rows), options.repeats)
        if options.only in (None, "csv"):
            bench_csv(folder, rows, options.repeats)
        # This comes after the child processes, since it adds to the memory that they inherit.
        if options.only in (None, "wide"):
            bench_wide(folder, options.repeats)
    if options.only not in (None, "frames"):
        return
    if not (shared := os.environ.get("OXCART_SHARED")):
        print("Skipped the data frames: OXCART_SHARED is not set.")
        return
    print(f"{'A full tree':18}{'rows':>9}{'oxcart':>11}{'one-hot + scikit-learn':>24}")
    for name, *task in FRAMES:
        bench_frame(Path(shared, "data", "tables", name), *task, rows, options.repeats)


if __name__ == "__main__":
    main()
