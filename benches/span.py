"""How much faster a fit could be on many cores. The figures are simulated, and are upper bounds.

A build with the Cargo feature `span` runs a fit on one thread, makes every choice as if it had
many, and records which stretches of work wait for which. This replays them on ideal cores, which
share no memory bandwidth and take no locks. Python counts as serial, except that threads
share the encoding of columns, and that a file is taken to be read on all the cores at once.
"""

import argparse
import contextlib
import heapq
import io
import os
import time
from collections import Counter
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

# One thread makes polars' time its work. It reads this when it is imported.
os.environ["POLARS_MAX_THREADS"] = "1"

import workloads
from tables import write_orders

import oxcart
from oxcart import _core
from oxcart.workflow import local

# From a fork until its tasks start.
WAKING_SECONDS = 5e-6


def replay(strands, cores):
    """The seconds that the strands take, and the idle time to blame on each place in the source.

    A free core takes the earliest strand that has nothing left to wait for.
    """
    waits, followers = [len(after) for *_, after in strands], [[] for _ in strands]
    for index, (*_, after) in enumerate(strands):
        for earlier in after:
            followers[earlier].append(index)
    now, ready, running, blame = 0.0, [0], [], Counter()
    while ready or running:
        while ready and len(running) < cores:
            index = heapq.heappop(ready)
            heapq.heappush(running, (now + WAKING_SECONDS + strands[index][0], index))
        idle = (running[0][0] - now) * (1 - len(running) / cores)
        for _, index in running:
            blame[strands[index][1]] += idle / len(running)
        now, done = heapq.heappop(running)
        for index in followers[done]:
            waits[index] -= 1
            if not waits[index]:
                heapq.heappush(ready, index)
    return now, blame


def trace(fit, cores):
    """The strands of a fit, and the seconds in which it read a file."""
    read, seconds = local.read_columns, []

    def timed(*arguments):
        start = time.perf_counter()
        table = read(*arguments)
        seconds.append(time.perf_counter() - start)
        return table

    with mock.patch.object(local, "read_columns", timed):
        _core.start_trace(cores)
        fit()
        return _core.stop_trace(), sum(seconds)


def estimator(name, make, rows, *arguments, **params):
    def prepare(scale, _):
        model = getattr(oxcart, name)(*arguments, n_jobs=1, random_state=0, **params)
        return partial(model.fit, *make(int(rows * scale)))

    return prepare


def command(scale, folder):
    path = write_orders(Path(folder), int(2_400_000 * scale))[0]
    return partial(oxcart.fit_file, path, "returned", n_jobs=1)


TREE, LARGE = "DecisionTreeClassifier", workloads.LARGE
JOBS = {
    "full tree": estimator(TREE, workloads.dense, LARGE),
    "max_leaf_nodes=256": estimator(TREE, workloads.dense, LARGE, max_leaf_nodes=256),
    "regression": estimator("DecisionTreeRegressor", workloads.numbers, LARGE),
    "cross-validated": estimator(f"{TREE}CV", workloads.dense, LARGE),
    "forest of 100": estimator("RandomForestClassifier", workloads.dense, workloads.MEDIUM, 100),
    "oxcart fit": command,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--cores", type=int, default=16)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the tables' rows")
    parser.add_argument("--blame", type=int, default=0, help="lists this many causes of idle time")
    options = parser.parse_args()
    print(f"| fit | work, seconds | simulated gain on {options.cores} cores |")
    print("|---|--:|--:|")
    for name in options.only:
        with TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
            fit = JOBS[name](options.scale, folder)
            strands, reading = trace(fit, options.cores)
        work = sum(seconds for seconds, *_ in strands)
        # The reading lies in the first strand, for which all others wait.
        strands[0] = strands[0][0] - reading * (1 - 1 / options.cores), *strands[0][1:]
        seconds, blame = replay(strands, options.cores)
        print(f"| {name} | {work:.2f} | {work / seconds:.1f}x |", flush=True)
        for place, idle in blame.most_common(options.blame):
            print(f"    {idle / seconds:.1%} idle in work that ends at {place}")


if __name__ == "__main__":
    main()
