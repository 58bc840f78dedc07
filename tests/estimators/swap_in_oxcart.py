"""A pytest plugin that puts oxcart's names in ``sklearn.tree`` before its tests are imported."""

# scikit-learn's forests keep its own trees, which they take as they are imported.
import sklearn.ensemble
import sklearn.tree

import oxcart.tree

# Tests that reach into scikit-learn's compiled classes, and so say nothing about oxcart.
INTERNAL = {
    "test_criterion_copy",
    "test_different_bitness_joblib_pickle",
    "test_different_bitness_pickle",
    "test_splitter_serializable",
}

for name in sklearn.tree.__all__:
    setattr(sklearn.tree, name, getattr(oxcart.tree, name))


def pytest_collection_modifyitems(items):
    def is_about_oxcart(item):
        arguments = getattr(item, "callspec", None) and item.callspec.params.values()
        modules = [getattr(argument, "__module__", None) or "" for argument in arguments or ()]
        is_forest = any(module.startswith("sklearn.ensemble") for module in modules)
        return not is_forest and item.originalname not in INTERNAL

    assert all(item.module.DecisionTreeRegressor is oxcart.DecisionTreeRegressor for item in items)
    items[:] = filter(is_about_oxcart, items)
