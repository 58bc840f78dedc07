"""A pytest plugin that puts oxcart's forests in ``sklearn.ensemble`` before its tests are imported."""

import sklearn.ensemble

import oxcart.ensemble

for name in oxcart.ensemble.__all__:
    setattr(sklearn.ensemble, name, getattr(oxcart.ensemble, name))
