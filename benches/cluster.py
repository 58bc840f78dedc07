"""Fits on one-thread Dask workers beside the local two-thread fit, printed as Markdown.

The cluster's time includes reading files of rows and turning them into columns; the local time
starts from an array in memory. In the second run, no worker has room for the whole sorted index.
"""

import argparse
import resource
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import dask
import dask.array as da
import numpy as np
from distributed import Client
from measure import in_own_process

import oxcart
from oxcart.dask.hub import EVENT_TOPIC
from oxcart.dask.local import loopback_cluster

COLUMNS = 28
PART_ROWS = 100_000
INDEX_CELL_BYTES = 8
# A worker's interpreter and libraries, and the partitions that pass through it.
SMALLEST_LIMIT = 400e6
MB = 1e6


def write_parts(folder, rows):
    # Imported here, since every worker imports this module and would hold scikit-learn too.
    from workloads import dense

    X, y = dense(rows)
    for number, start in enumerate(range(0, rows, PART_ROWS)):
        np.save(folder / f"X{number:05}", X[start : start + PART_ROWS].copy("K"))
        np.save(folder / f"y{number:05}", y[start : start + PART_ROWS])


def lazy(folder, name):
    def part(path):
        header = np.load(path, mmap_mode="r")
        return da.from_delayed(dask.delayed(np.load)(path), header.shape, header.dtype)

    return da.concatenate([part(path) for path in sorted(folder.glob(f"{name}*"))])


def usage():
    """This process's peak memory in bytes, and its CPU seconds."""
    used = resource.getrusage(resource.RUSAGE_SELF)
    return used.ru_maxrss * (1 if sys.platform == "darwin" else 1024), time.process_time()


def fit_locally(folder, depth, repeats):
    X, y = dask.compute(lazy(folder, "X"), lazy(folder, "y"), scheduler="sync")
    estimator, runs = oxcart.DecisionTreeClassifier(max_depth=depth, n_jobs=2), []
    for _ in range(repeats):
        start, cpu = time.perf_counter(), time.process_time()
        estimator.fit(X, y)
        runs.append((time.perf_counter() - start, time.process_time() - cpu))
    return estimator.model_, *min(runs)


def fit_on_cluster(client, folder, depth):
    """The model, the wall seconds, and each process's peak memory and CPU seconds."""

    def usages():
        workers = enumerate(client.run(usage).values(), 1)
        return {"client and scheduler": usage()} | {f"worker {n}": used for n, used in workers}

    X, y = lazy(folder, "X"), lazy(folder, "y")
    estimator = oxcart.DecisionTreeClassifier(max_depth=depth)
    before, start = usages(), time.perf_counter()
    oxcart.dask.fit(estimator, X, y, client=client)
    seconds = time.perf_counter() - start
    used = {name: (peak, cpu - before[name][1]) for name, (peak, cpu) in usages().items()}
    return estimator.model_, seconds, used


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--max-depth", type=int, default=12)
    parser.add_argument("--repeats", type=int, default=3, help="the best time counts")
    options = parser.parse_args()
    index_bytes = options.rows * COLUMNS * INDEX_CELL_BYTES
    limit = int(max(0.85 * index_bytes, SMALLEST_LIMIT))

    with TemporaryDirectory() as name:
        folder, depth = Path(name), options.max_depth
        in_own_process(write_parts, folder, options.rows)
        local, local_seconds, local_cpu = in_own_process(
            fit_locally, folder, depth, options.repeats
        )
        print(f"{options.rows:,} x {COLUMNS}, max_depth={depth}; index {index_bytes / MB:,.0f} MB.")
        print(f"Local, 2 threads: {local_seconds:.2f} s ({local_cpu:.2f} s of CPU).")
        for workers, memory_limit, repeats in ((2, 0, options.repeats), (4, limit, 2)):
            with (
                loopback_cluster(
                    n_workers=workers, threads_per_worker=1, memory_limit=memory_limit
                ) as cluster,
                Client(cluster) as client,
            ):
                first_workers = set(client.nthreads())
                runs = [fit_on_cluster(client, folder, depth) for _ in range(repeats)]
                if set(client.nthreads()) != first_workers:
                    sys.exit("A worker died.")
                rounds = client.get_events(EVENT_TOPIC)[-1][1]["round_bytes"]
            if any(model != local for model, *_ in runs):
                sys.exit("The cluster's model is not the local one.")
            _, seconds, used = min(runs, key=lambda run: run[1])
            peaks = runs[-1][2]
            bound = f"limited to {memory_limit / MB:,.0f} MB each" if memory_limit else "no limit"
            print(f"\n## {workers} one-thread workers, {bound}\n")
            print(f"{seconds:.2f} s, {seconds / local_seconds:.2f}x the local fit; the same model.")
            print_processes({name: (peaks[name][0], cpu) for name, (_, cpu) in used.items()})
            print_levels(rounds)


def print_processes(used):
    print("\n| process | peak MB | CPU seconds |\n|---|---:|---:|")
    for name, (peak, cpu) in used.items():
        print(f"| {name} | {peak / MB:,.0f} | {cpu:.2f} |")


def print_levels(rounds):
    print("\n| level | bytes of proposals | bytes of splits and row bits |\n|---:|---:|---:|")
    for level, (proposals, splits) in enumerate(zip(rounds[::2], rounds[1::2], strict=True)):
        print(f"| {level} | {proposals:,} | {splits:,} |")


if __name__ == "__main__":
    main()
