"""A deep tree; and Ctrl-C, fork and exhausted memory, each in an interpreter of its own."""

import pickle
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import oxcart

PRELUDE = """
import os, signal, threading, time
import numpy as np
import oxcart
rng = np.random.default_rng(0)
"""
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and fork")


def run(code):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(code)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr


def test_chain_20000_deep():
    X, y = np.arange(20_001.0).reshape(-1, 1), np.arange(20_001) % 2
    chain = oxcart.DecisionTreeClassifier().fit(X, y)
    assert chain.get_depth() == chain.tree_.max_depth == 20_000
    assert pickle.loads(pickle.dumps(chain)).score(X[::97], y[::97]) == 1
    assert chain.decision_path(X[[0, -1]]).nnz > 20_000
    assert chain.model_.pruning_path()[1][-1] == pytest.approx(chain.tree_.impurity[0], rel=1e-12)
    assert chain.prune(ccp_alpha=1e-9).get_depth() == 20_000
    assert chain.prune(ccp_alpha=0.1).get_n_leaves() == 1
    assert "truncated branch of depth" in oxcart.export_text(chain)
    assert oxcart.export_graphviz(chain).count("->") == 40_000


@posix_only
def test_ctrl_c_stops_a_fit_and_keeps_the_last_tree():
    run("""
        X, y = rng.random((400_000, 20), dtype=np.float32), rng.random(400_000)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        plain, validated = oxcart.DecisionTreeRegressor, oxcart.DecisionTreeRegressorCV
        for kind, n_jobs in [(plain, 1), (plain, 2), (validated, 2)]:
            estimator = kind(criterion="absolute_error", n_jobs=n_jobs).fit(X[:50, :3], y[:50])
            before = dict(vars(estimator))
            threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
            start = time.process_time()
            try:
                estimator.fit(X, y)
            except KeyboardInterrupt:
                # Processor time, which a busy machine does not stretch.
                assert time.process_time() - start < (0.5 + 0.5) * n_jobs
            else:
                raise AssertionError("the fit was not interrupted")
            assert vars(estimator).keys() == before.keys()
            assert all(vars(estimator)[name] is value for name, value in before.items())
            assert estimator.fit(X[:200], y[:200]).n_features_in_ == 20
    """)


@posix_only
def test_forked_child_fits_and_predicts_on_threads():
    run("""
        X, y = rng.random((60_000, 8)), rng.integers(0, 2, 60_000)
        fit = lambda: oxcart.DecisionTreeClassifier(max_depth=6, n_jobs=2).fit(X, y).predict(X)
        expected = fit()
        child = os.fork()
        if not child:
            signal.alarm(120)
            os._exit(0 if np.array_equal(fit(), expected) else 1)
        assert os.waitpid(child, 0)[1] == 0
    """)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on address space")
def test_exhausted_memory_is_a_memory_error():
    run("""
        import resource
        y = rng.integers(0, 2, 2_000_000)
        X = np.broadcast_to(rng.random((len(y), 1), dtype=np.float32), (len(y), 1000))
        estimator = oxcart.DecisionTreeClassifier(n_jobs=2).fit(X[:50_000, :4], y[:50_000])
        in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (in_use + 300_000_000, resource.RLIM_INFINITY))
        try:
            estimator.fit(X, y)
        except MemoryError:
            assert estimator.n_features_in_ == 4
        else:
            raise AssertionError("8 GB of ranks fitted in 300 MB")
        assert estimator.fit(X[:100], y[:100]).score(X[:100], y[:100]) == 1
    """)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on address space")
def test_no_memory_cap_aborts_any_kind_of_fit(monkeypatch):
    # With one arena, a cap of a few megabytes is met in the middle of a fit, and not at its start.
    monkeypatch.setenv("MALLOC_ARENA_MAX", "1")
    run("""
        import resource
        from scipy.sparse import csc_array
        X, y = rng.random((12_000, 4)), rng.random(12_000)
        codes, classes = (X * 500).round(), (y * 7).astype(int)
        tree, forest = oxcart.DecisionTreeRegressor, oxcart.RandomForestClassifier
        # A list for each row or level must outgrow the memory that a fit keeps spare.
        levels = rng.integers(0, 20_000, (150_000, 1))
        effects, category = levels[:, 0] % 3 + rng.random(150_000), {"categorical_features": [0]}
        for estimator, table, target in [
            (tree(), X, np.c_[y, y**2]),
            (tree(max_leaf_nodes=50_000), X, y),
            (tree(criterion="absolute_error", ccp_alpha=1e-7), X, y),
            (tree(categorical_features=[0], max_leaf_nodes=5_000), codes, y),
            (tree(splitter="random"), csc_array(X), y),
            (tree(criterion="absolute_error", max_depth=1, **category), levels % 8, effects),
            (tree(search="lookahead", max_leaf_nodes=8), X, y),
            (tree(search="lookahead", max_leaf_nodes=3, **category), levels, effects),
            (oxcart.DecisionTreeClassifierCV(cv=2), X, classes),
            (forest(n_estimators=2, oob_score=True), X, classes),
        ]:
            estimator.set_params(n_jobs=1).fit(table[:99], target[:99])
            refused = 0
            while True:
                if not (child := os.fork()):
                    pages = int(open("/proc/self/statm").read().split()[0])
                    cap = pages * resource.getpagesize() + refused * 600_000
                    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
                    try:
                        estimator.fit(table, target)
                    except MemoryError:
                        os._exit(12)
                    os._exit(0)
                status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
                assert status in (0, 12), (estimator, refused, status)
                if status == 0:
                    break
                refused += 1
                assert refused < 150, f"{estimator} needs over 90 MB"
    """)
