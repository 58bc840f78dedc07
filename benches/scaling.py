"""How a fit's time and memory follow its rows and threads."""

import numpy as np
from measure import measure, stored
from workloads import LARGE, dense, estimator_fit

COLUMNS = 28


def ours(path, threads, **params):
    estimator = "oxcart", "DecisionTreeClassifier", {"n_jobs": threads, **params}
    # However long a fit takes it is repeated, or one size's first run would meet another's best.
    return measure(path, estimator_fit, *estimator, long_seconds=np.inf)


def print_threads(name, path, **params):
    one, two = ours(path, 1, **params), ours(path, 2, **params)
    # Whenever just one of the two threads works, the other's time is missing from the CPU time.
    serial = max(0, 2 * two.seconds - two.cpu_seconds) / two.cpu_seconds
    print(
        f"| {name} | {one.seconds:.3f} | {two.seconds:.3f} | {one.seconds / two.seconds:.2f}x "
        f"| {serial:.1%} |",
        flush=True,
    )


def print_scaling(scale, threads):
    rows = int(LARGE * scale)
    X, y = dense(10 * rows)
    print("\n| fit | seconds, 1 thread | 2 threads | gain | serial share |")
    print("|---|--:|--:|--:|--:|")
    with stored((X[:rows], y[:rows])) as path:
        print_threads(f"{rows:,} x {COLUMNS}, full tree", path)
        print_threads(f"{rows:,} x {COLUMNS}, max_depth=8", path, max_depth=8)
    tall = X[:, np.abs(X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0)).argmax(), None].copy()
    with stored((tall, y)) as path:
        print_threads(f"{len(y):,} x 1, max_depth=8", path, max_depth=8)

    print("\n| rows, max_depth=16 | seconds | growth from a tenth as many | bytes a cell |")
    print("|--:|--:|--:|--:|")
    seconds = {}
    for count in (rows // 10, rows // 5, rows, 2 * rows, 10 * rows):
        with stored((X[:count], y[:count])) as path:
            run = ours(path, threads, max_depth=16)
        seconds[count] = run.seconds
        growth = f"{run.seconds / seconds[count // 10]:.1f}x" if count // 10 in seconds else ""
        per_cell = run.peak_bytes / count / COLUMNS
        print(f"| {count:,} | {run.seconds:.3f} | {growth} | {per_cell:.1f} |", flush=True)
