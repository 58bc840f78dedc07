"""The whole `fit` call beside scikit-learn and the other peers, printed as Markdown.

The two public tables need the folder that OXCART_SHARED names. Peak memory needs Linux.
"""

import argparse
from importlib.util import find_spec

import scipy.sparse
from measure import measure, stored
from peers import PEERS
from scaling import print_scaling
from workloads import WORKLOADS, estimator_fit

from oxcart._core import thread_count

PARTS = ["workloads", "peers", "scaling"]
# The peers are timed on these.
HEADLINES = WORKLOADS[:2]
MEGABYTE = 1e6


def fit_with(module, workload, path):
    return measure(path, estimator_fit, module, workload.estimator, workload.params)


def print_workloads(workloads, scale):
    """Also returns each workload's measurements, by library."""
    print("| workload | table | oxcart, s | scikit-learn, s | ratio | MB | bytes a cell |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    results = {}
    for workload in workloads:
        if not workload.available:
            print(f"| {workload.name} | skipped: OXCART_SHARED is not set |")
            continue
        X, *_ = data = workload.data(scale)
        with stored(data) as path:
            ours, theirs = (fit_with(name, workload, path) for name in ("oxcart", "sklearn.tree"))
        results[workload.name] = {"oxcart": ours, "scikit-learn": theirs}
        cells = X.nnz if scipy.sparse.issparse(X) else X.size
        ratio = theirs.seconds / ours.seconds
        print(
            f"| {workload.name} | {X.shape[0]:,} x {X.shape[1]:,} | {ours.seconds:.3g} "
            f"| {theirs.seconds:.3g} | {ratio:.1f}x "
            f"| {ours.peak_bytes / MEGABYTE:.0f} "
            f"| {f'{ours.peak_bytes / cells:.1f}' if cells > 100_000 else ''} |",
            flush=True,
        )
    return results


def print_peers(workload, scale, threads, known):
    """Also returns each library's seconds. `known` has the measurements that are already made."""
    depth, runs = workload.params.get("max_depth"), dict(known)
    with stored(workload.data(scale)) as path:
        if "oxcart" not in runs:
            runs["oxcart"] = fit_with("oxcart", workload, path)
        for name, (build, module, grows_full) in PEERS.items():
            if not find_spec(module):
                print(f"Skipped {name}: {module} is not installed.")
            elif depth or grows_full:
                runs[name] = measure(path, build, depth, threads)
    print(f"\n| {workload.name} | seconds | oxcart's lead | MB |\n|---|--:|--:|--:|")
    for name, run in sorted(runs.items(), key=lambda item: item[1].seconds):
        lead = "" if name == "oxcart" else f"{run.seconds / runs['oxcart'].seconds:.1f}x"
        print(f"| {name} | {run.seconds:.3g} | {lead} | {run.peak_bytes / MEGABYTE:.0f} |")
    return {name: run.seconds for name, run in runs.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--only", default="", help="the workloads whose names hold this text")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the generated rows")
    parser.add_argument("--chart", help="draws the peers' times to this file")
    options = parser.parse_args()
    threads, results = thread_count(None), {}
    print(f"{threads} threads. MB is the peak memory above the input.\n")

    if "workloads" in options.parts:
        chosen = [workload for workload in WORKLOADS if options.only in workload.name]
        results = print_workloads(chosen, options.scale)
    if "peers" in options.parts:
        seconds = {
            each.name: print_peers(each, options.scale, threads, results.get(each.name, {}))
            for each in HEADLINES
        }
        if options.chart:
            from chart import draw

            rows = int(HEADLINES[0].rows * options.scale)
            draw(seconds, f"One tree on {rows:,} x 28, {threads} cores", options.chart)
    if "scaling" in options.parts:
        print_scaling(options.scale, threads)


if __name__ == "__main__":
    main()
