"""scikit-learn's own forest tests and estimator checks."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import sklearn
from sklearn.utils.estimator_checks import check_estimator

import oxcart

PAGE = Path(__file__).parents[3] / "docs/scikit-learn-tests.md"
# These pass on most seeds, and test_estimators_samples draws a new one each time.
BY_CHANCE = {"test_distribution", "test_estimators_samples", "test_regression_criterion"}


def documented(prefix):
    text = PAGE.read_text(encoding="utf-8").partition("## Forests")[2]
    if sklearn.__version__.startswith("1.9."):
        text = text.partition("scikit-learn 1.10 has categories")[0]
    return set(re.findall(rf"`({prefix}_\w+)`", text))


def test_sklearns_tests_fail_only_where_the_docs_say(tmp_path):
    options = ["-p", "swap_in_forests", "-p", "no:cacheprovider", "-q", "--tb=no", "-rfE"]
    report = subprocess.run(
        [
            sys.executable,
            "-m",
            "pytest",
            *options,
            "--pyargs",
            "sklearn.ensemble.tests.test_forest",
        ],
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parent), *sys.path])},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    ).stdout
    failed = set(re.findall(r"^(?:FAILED|ERROR) \S*?::(\w+)", report, re.MULTILINE))
    assert failed | BY_CHANCE == documented("test")
    assert int(re.search(r"(\d+) passed", report)[1]) > 280


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", oxcart.ensemble.__all__)
def test_check_estimator(name):
    forest = getattr(oxcart, name)(n_estimators=5)
    results = check_estimator(forest, on_fail=None)
    failed = {it["check_name"]: it["exception"] for it in results if it["status"] == "failed"}
    assert failed.keys() == (documented("check_sample") if forest.bootstrap else set()), failed
    assert len(results) > 50
