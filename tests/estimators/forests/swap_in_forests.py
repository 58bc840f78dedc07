"""A pytest plugin that puts oxcart's forests in ``sklearn.ensemble`` before its tests load."""

import sklearn.ensemble

import oxcart.ensemble

for name in oxcart.ensemble.__all__:
    setattr(sklearn.ensemble, name, getattr(oxcart.ensemble, name))


def pytest_collection_modifyitems(items):
    """Leaves out the tests of RandomTreesEmbedding, which stays scikit-learn's."""
    assert all(item.module.ExtraTreesRegressor is oxcart.ExtraTreesRegressor for item in items)
    others = ("Embedding", "random_trees", "hasher")
    items[:] = [item for item in items if not any(word in item.name for word in others)]
