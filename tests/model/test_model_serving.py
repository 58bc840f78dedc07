import pickle
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from model_tables import banded, classifier, numeric_table
from numpy.testing import assert_allclose, assert_array_equal

import oxcart

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, signals and rlimits")


@pytest.fixture
def serve(tmp_path):
    """Run a script in a new process that has loaded a model, and give what it prints."""

    def serve(model, script):
        model.save(tmp_path / "model.json")
        start = "import os, sys, numpy as np, oxcart\nmodel = oxcart.load(sys.argv[1])\n"
        command = [sys.executable, "-c", start + textwrap.dedent(script), tmp_path / "model.json"]
        return subprocess.check_output(command, text=True, timeout=120).strip()

    return serve


@pytest.fixture(scope="module")
def many_classes():
    X, y = numeric_table(0, 4_000)
    return classifier(X, banded(y, 1_000))


def test_serving_imports_nothing_heavy(serve, mixed):
    script = """
        import datetime
        row = dict.fromkeys(model.feature_names) | {"text": "7", "day": datetime.date.today()}
        model.predict_one(row), model.predict_proba_one(row | {"span": np.timedelta64(1, "h")})
        heavy = {"sklearn", "scipy", "pandas", "polars", "matplotlib", "narwhals", "rich"}
        print(heavy & set(sys.modules))
    """
    assert serve(mixed[0], script) == "set()"


def test_every_public_name_exists():
    assert all(hasattr(oxcart, name) for name in dir(oxcart))
    assert set(oxcart._LAZY) - {"_tree"} < set(dir(oxcart))


def test_threads_share_a_model_from_its_first_use(many_classes):
    X = numeric_table(1, 20_000)[0]
    expected, fresh = many_classes.predict(X), pickle.loads(pickle.dumps(many_classes))

    def work(start):
        return [fresh.predict_one(row) for row in X[:300]], fresh.predict(X[start:], n_jobs=2)

    with ThreadPoolExecutor(8) as pool:
        for start, (singles, batch) in enumerate(pool.map(work, range(16))):
            assert_array_equal(singles, expected[:300])
            assert_array_equal(batch, expected[start:])


@linux_only
def test_a_child_predicts_after_a_fork_amid_predictions(serve, many_classes):
    script = """
        import signal, threading, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        X = np.random.default_rng(0).normal(size=(30_000, 4))
        expected, done = model.predict(X, n_jobs=2), threading.Event()
        def busy():
            while not done.is_set():
                model.predict(X, n_jobs=2)
        threading.Thread(target=busy).start()
        for _ in range(5):
            if not os.fork():
                signal.alarm(30)
                same = (model.predict(X, n_jobs=2) == expected).all()
                os._exit(0 if same and model.predict_one(X[0]) == expected[0] else 1)
            print(os.wait()[1], end="")
        done.set()
    """
    assert serve(many_classes, script) == "00000"


@linux_only
def test_a_class_needs_no_rows_by_classes_and_too_much_is_a_memory_error(serve, many_classes):
    script = """
        import resource
        X = np.zeros((1_000_000, 4), dtype=np.float32)
        model.predict(X, n_jobs=1)
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**29, used + 2**29))
        print(len(model.predict(X, n_jobs=1)))
        for call in (model.predict_proba, model.shap_values):
            try:
                call(X, n_jobs=1)
            except MemoryError:
                print("refused")
    """
    assert serve(many_classes, script).split() == ["1000000", "refused", "refused"]


@linux_only
def test_ctrl_c_stops_shap_values(serve):
    X, y = numeric_table(0, 30_000)
    # Left alone, the call would outlast the timeout many times over.
    script = """
        import signal
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        X = np.zeros((2_000_000, 4), dtype=np.float32)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            model.shap_values(X)
        except KeyboardInterrupt:
            print("stopped", model.shap_values(X[:1]).shape)
    """
    assert serve(classifier(X, banded(y, 2)), script) == "stopped (1, 4, 2)"


def test_a_chain_20_000_deep():
    X, y = np.arange(20_001.0)[:, np.newaxis], np.arange(20_001) % 2
    model = pickle.loads(pickle.dumps(classifier(X, y)))
    rows = X[::1_001]
    assert model.depth == model.simplify().depth == model.prune(0).depth == 20_000
    assert_array_equal(model.predict(rows), y[::1_001])
    assert model.decision_path(X[[0, -1]]).sum() == 20_003
    assert model.prune(model.pruning_path()[0][-1]).n_leaves == 1
    assert model.nodes.value_of(0)[0, 0] == 10_001 / 20_001
    total = model.shap_values(rows).sum(axis=1) + model.expected_value
    assert_allclose(total, model.predict_proba(rows), atol=1e-9)
