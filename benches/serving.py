"""How fast a fitted tree answers, beside the same tree in scikit-learn and ONNX Runtime."""

import argparse
import pickle
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import skl2onnx
from workloads import dense, numbers

import oxcart

# A new row for each call, as in a service, so that no one path stays in the branch predictor.
SINGLE_ROWS = 1_000
SINGLE_FRAMES = 100
SMALL_MODEL_LEAVES = 501


def best_seconds(jobs, repeats):
    """Each job's shortest time.

    They take turns, so a slow spell of the machine hits them all. A turn is three runs, so that the
    job's own data is back in the cache.
    """
    best = dict.fromkeys(jobs, np.inf)
    for _ in range(repeats):
        for name, job in jobs.items():
            best[name] = min(best[name], *timeit.repeat(job, number=1, repeat=3))
    return best


def print_line(what, ours, peer, theirs, unit):
    scale = {"µs": 1e6, "ms": 1e3}[unit]
    print(
        f"| {what} | {ours * scale:.2f} {unit} | {peer} | {theirs * scale:.2f} {unit} "
        f"| {theirs / ours:.3g}x |",
        flush=True,
    )


def onnx_predict(peer, X):
    """skl2onnx's float32 export, which runs faster than oxcart's own exact one."""
    exported = skl2onnx.to_onnx(peer, X[:1], options={"zipmap": False})
    settings = onnxruntime.SessionOptions()
    # Idle threads that spin would take the cores from whichever job runs next.
    settings.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(exported.SerializeToString(), settings)
    return lambda rows: session.run(["label"], {"X": rows})[0]


def time_single_rows(estimator, peers, X, repeats):
    model, arrays = estimator.model_, list(X[:, np.newaxis])
    lists = X.tolist()
    dicts = [dict(zip(model.feature_names, row, strict=True)) for row in lists]
    jobs = {
        "predict_one, a list": lambda: list(map(model.predict_one, lists)),
        "predict_one, a dict": lambda: list(map(model.predict_one, dicts)),
        "the estimator's predict, one row": lambda: list(map(estimator.predict, arrays)),
    }
    theirs = {name: lambda call=call: list(map(call, arrays)) for name, call in peers.items()}
    seconds = {name: best / len(X) for name, best in best_seconds(jobs | theirs, repeats).items()}
    for name in jobs:
        print_line(name, seconds[name], "scikit-learn", seconds["scikit-learn"], "µs")
    name, peer = "predict_one, a list", "ONNX Runtime"
    print_line(name, seconds[name], peer, seconds[peer], "µs")


def time_timestamps(repeats):
    """One row whose timestamp is split on its hour, weekday and month, in a zone."""
    times = pd.Series(pd.date_range("2022", periods=20_000, freq="79min", tz="Europe/Oslo"))
    y = times.dt.hour + times.dt.weekday + times.dt.month
    model = oxcart.DecisionTreeRegressor(max_depth=8).fit(times.to_frame("at"), y).model_
    some = times.sample(SINGLE_ROWS, random_state=0)
    forms = {
        "a datetime": [{"at": time.to_pydatetime()} for time in some],
        "a pandas Timestamp": [{"at": time} for time in some],
        "ISO 8601 text": [{"at": time.isoformat()} for time in some],
    }
    jobs = {
        name: lambda rows=rows: list(map(model.predict_one, rows)) for name, rows in forms.items()
    }
    print()
    for name, seconds in best_seconds(jobs, repeats).items():
        print(f"predict_one with {name} takes {seconds / SINGLE_ROWS * 1e6:.2f} µs.")


def time_batch(estimator, peers, X, repeats):
    calls = {"oxcart": estimator.predict} | peers
    jobs = {name: lambda call=call: call(X) for name, call in calls.items()}
    np.testing.assert_array_equal(jobs["oxcart"](), jobs["scikit-learn"]())
    seconds = best_seconds(jobs, repeats)
    for peer in peers:
        print_line(f"predict, {len(X):,} rows", seconds["oxcart"], peer, seconds[peer], "ms")


def time_calls(calls, repeats):
    """Prints a line for each (name, oxcart's job, scikit-learn's job, number of calls)."""
    for name, ours, theirs, count in calls:
        ours, theirs = best_seconds({"ours": ours, "theirs": theirs}, repeats).values()
        unit = "µs" if count > 1 else "ms"
        print_line(name, ours / count, "scikit-learn", theirs / count, unit)


def array_calls(pair, X):
    for name in ("predict_proba", "decision_path"):
        jobs = (partial(getattr(estimator, name), X) for estimator in pair)
        yield f"{name}, {len(X):,} rows", *jobs, 1


def frame_calls(X, y, new):
    names = [f"column {index}" for index in range(X.shape[1])]
    estimator = oxcart.DecisionTreeClassifier().fit(pd.DataFrame(X, columns=names), y)
    pair, frame = (estimator, estimator.to_sklearn()), pd.DataFrame(new, columns=names)
    for dtype in ("float32", "float64"):
        jobs = (partial(each.predict, frame.astype(dtype)) for each in pair)
        yield f"predict, a pandas frame of {len(new):,} rows, {dtype}", *jobs, 1
    rows = [frame[row : row + 1] for row in range(SINGLE_FRAMES)]
    jobs = (lambda each=each: list(map(each.predict, rows)) for each in pair)
    yield "predict, a one-row pandas frame", *jobs, len(rows)


def pickle_call(kind, estimator):
    pair = estimator, estimator.to_sklearn()
    jobs = (lambda each=each: pickle.loads(pickle.dumps(each)) for each in pair)
    return f"pickle and unpickle, {kind}", *jobs, 1


def time_start(model, repeats):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.json"
        model.save(path)
        scripts = {"numpy": "import numpy", "oxcart": f"import oxcart; oxcart.load({str(path)!r})"}
        jobs = {
            name: lambda script=script: subprocess.run([sys.executable, "-c", script], check=True)
            for name, script in scripts.items()
        }
        seconds = best_seconds(jobs, repeats)
    ours, theirs = seconds["oxcart"], seconds["numpy"]
    print(
        f"\nA process that imports oxcart and loads {len(model.nodes):,} nodes takes "
        f"{ours * 1e3:.1f} ms, and one that imports numpy {theirs * 1e3:.1f} ms: "
        f"{ours / theirs:.2f} times as long."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000, help="to fit, and again to predict")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()

    X, y = dense(2 * options.rows)
    (X, new), y = np.split(np.ascontiguousarray(X), 2), y[: options.rows]
    estimator = oxcart.DecisionTreeClassifier().fit(X, y)
    peer = estimator.to_sklearn()
    peers = {"scikit-learn": peer.predict, "ONNX Runtime": onnx_predict(peer, X)}

    model = estimator.model_
    print(f"A full tree of {X.shape[1]} columns: {len(model.nodes):,} nodes, {model.depth} deep.\n")
    print("| call | oxcart | peer | its time | ratio |\n|---|--:|---|--:|--:|")
    time_single_rows(estimator, peers, new[:SINGLE_ROWS], options.repeats)
    time_batch(estimator, peers, new, options.repeats)
    time_calls(array_calls((estimator, peer), new), options.repeats)
    time_calls(frame_calls(X, y, new), options.repeats)
    regressor = oxcart.DecisionTreeRegressor().fit(*numbers(options.rows))
    pickles = pickle_call("that tree", estimator), pickle_call("a regression tree", regressor)
    time_calls(pickles, options.repeats)
    time_timestamps(options.repeats)
    small = oxcart.DecisionTreeClassifier(max_leaf_nodes=SMALL_MODEL_LEAVES).fit(X, y)
    time_start(small.model_, options.repeats)


if __name__ == "__main__":
    main()
