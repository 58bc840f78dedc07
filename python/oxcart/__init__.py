"""Exact CART decision trees on a Rust core.

Importing this package loads numpy and the extension. Every name that needs scikit-learn, polars
or matplotlib is imported on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from oxcart._core import __version__
from oxcart.model import Model, load

__all__ = [
    "BaseDecisionTree",
    "DecisionTreeClassifier",
    "DecisionTreeClassifierCV",
    "DecisionTreeRegressor",
    "DecisionTreeRegressorCV",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
    "Model",
    "__version__",
    "export_graphviz",
    "export_text",
    "load",
    "plot_decision_boundary",
    "plot_importances",
    "plot_pruning",
    "plot_split_gains",
    "plot_tree",
    "read_table",
    "split_gains",
]

_LAZY = {
    # scikit-learn's own, so that a line which imports them beside the estimators can be swapped.
    "BaseDecisionTree": "sklearn.tree",
    "_tree": "sklearn.tree",
    "DecisionTreeClassifier": "oxcart.estimators",
    "DecisionTreeClassifierCV": "oxcart.estimators",
    "DecisionTreeRegressor": "oxcart.estimators",
    "DecisionTreeRegressorCV": "oxcart.estimators",
    "ExtraTreeClassifier": "oxcart.estimators",
    "ExtraTreeRegressor": "oxcart.estimators",
    "export_graphviz": "oxcart.describe.graphviz",
    "export_text": "oxcart.describe.text",
    "plot_decision_boundary": "oxcart.plots.boundary",
    "plot_importances": "oxcart.plots.importances",
    "plot_pruning": "oxcart.plots.pruning",
    "plot_split_gains": "oxcart.plots.gains",
    "plot_tree": "oxcart.plots.tree",
    "read_table": "oxcart.reading.table",
    "split_gains": "oxcart.fitting.gains",
}

if TYPE_CHECKING:
    from sklearn.tree import BaseDecisionTree

    from oxcart.describe.graphviz import export_graphviz
    from oxcart.describe.text import export_text
    from oxcart.estimators import (
        DecisionTreeClassifier,
        DecisionTreeClassifierCV,
        DecisionTreeRegressor,
        DecisionTreeRegressorCV,
        ExtraTreeClassifier,
        ExtraTreeRegressor,
    )
    from oxcart.fitting.gains import split_gains
    from oxcart.plots.boundary import plot_decision_boundary
    from oxcart.plots.gains import plot_split_gains
    from oxcart.plots.importances import plot_importances
    from oxcart.plots.pruning import plot_pruning
    from oxcart.plots.tree import plot_tree
    from oxcart.reading.table import read_table
else:
    # Hidden from type checkers, which would otherwise accept any misspelt name.
    def __getattr__(name: str) -> object:
        if name == "dask":
            return import_module("oxcart.dask")
        if name not in _LAZY:
            raise AttributeError(f"module 'oxcart' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(_LAZY[name]), name)
        return value


def __dir__() -> list[str]:
    return list(__all__)
