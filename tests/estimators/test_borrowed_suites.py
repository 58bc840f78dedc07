"""scikit-learn's own tree tests, and faults that users reported in other libraries."""

import os
import re
import subprocess
import sys
from pathlib import Path

import sklearn

DIFFERING = {
    "test_1d_opposite_monotonicity_cst_data",
    "test_almost_constant_feature",
    "test_big_input",
    "test_export_text",
    "test_export_text_feature_class_names_array_support",
    "test_huge_allocations",
    "test_missing_value_errors",
    "test_random_splitter_missing_values_uses_non_missing_min_max",
    "test_sample_weight_invalid",
}
DIFFERING_IN_1_10 = {
    "test_categorical_features_mixed_containers",
    "test_categorical_preprocessor_preserves_feature_order",
    "test_categorical_split_exact_tree",
    "test_decision_tree_best_splitter_rejects_categorical_limits",
    "test_error",
    "test_fit_categorical_missing_values",
    "test_fit_categorical_raw_labels_are_reencoded",
    "test_fit_categorical_with_absolute_error",
    "test_fit_categorical_with_monotonic_constraint",
    "test_no_sparse_with_categorical",
    "test_predict_sparse_int64_indices_raises",
    "test_random_splitter_categorical",
    "test_random_splitter_categorical_no_empty_child_underfitting",
    "test_random_splitter_high_cardinality_categorical",
    "test_split_impurity",
}


def test_sklearns_tests_fail_only_where_the_docs_say(tmp_path):
    modules = [
        f"sklearn.tree.tests.test_{name}" for name in ("tree", "monotonic_tree", "split", "export")
    ]
    plugins = ["-p", "swap_in_oxcart", "-p", "no:cacheprovider"]
    search_path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    report = subprocess.run(
        [sys.executable, "-m", "pytest", *plugins, "-q", "--tb=no", "-rfE", "--pyargs", *modules],
        env=os.environ | {"PYTHONPATH": search_path, "MPLBACKEND": "agg"},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    ).stdout
    failed = set(re.findall(r"^(?:FAILED|ERROR) \S*?::(\w+)", report, re.MULTILINE))
    assert failed == DIFFERING | (set() if sklearn.__version__[:4] == "1.9." else DIFFERING_IN_1_10)
    impurity_cases = re.findall(r"^FAILED \S*?::test_split_impurity\[.*", report, re.MULTILINE)
    assert all("categorical" in case for case in impurity_cases)
    assert int(re.search(r"(\d+) passed", report)[1]) > 650


def test_each_differing_test_is_documented():
    page = (Path(__file__).parents[2] / "docs/scikit-learn-tests.md").read_text(encoding="utf-8")
    page = page.partition("## Forests")[0]
    assert set(re.findall(r"`(test_\w+)`", page)) == DIFFERING | DIFFERING_IN_1_10


def test_reported_cases(shared):
    command = [sys.executable, "-B", shared / "checks/reported_cases.py"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
