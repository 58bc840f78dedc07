"""Exact CART decision trees on a Rust core.

Importing this package loads numpy and the extension. Every name that needs scikit-learn, polars
or matplotlib is imported on first use.
"""

from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING

from oxcart._core import __version__
from oxcart.model.forest import Forest
from oxcart.model.loading import load
from oxcart.model.tree import Model

# polars needs this module, which cannot be imported once the main thread has ended. A thread that
# outlives the main one may be the first to read a table.
with suppress(RuntimeError):
    import_module("concurrent.futures.thread")

__all__ = [
    "BaseDecisionTree",
    "DecisionTreeClassifier",
    "DecisionTreeClassifierCV",
    "DecisionTreeRegressor",
    "DecisionTreeRegressorCV",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "Forest",
    "Model",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "__version__",
    "draw_tree",
    "export_graphviz",
    "export_text",
    "fit_file",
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
    "DecisionTreeClassifier": "oxcart.estimators.trees",
    "DecisionTreeClassifierCV": "oxcart.estimators.cross_validated",
    "DecisionTreeRegressor": "oxcart.estimators.trees",
    "DecisionTreeRegressorCV": "oxcart.estimators.cross_validated",
    "ExtraTreeClassifier": "oxcart.estimators.trees",
    "ExtraTreeRegressor": "oxcart.estimators.trees",
    "ExtraTreesClassifier": "oxcart.ensemble",
    "ExtraTreesRegressor": "oxcart.ensemble",
    "RandomForestClassifier": "oxcart.ensemble",
    "RandomForestRegressor": "oxcart.ensemble",
    "draw_tree": "oxcart.render.plots.draw",
    "export_graphviz": "oxcart.render.sklearn.graphviz",
    "export_text": "oxcart.render.sklearn.text",
    "fit_file": "oxcart.workflow.local",
    "plot_decision_boundary": "oxcart.render.plots.boundary",
    "plot_importances": "oxcart.render.plots.importances",
    "plot_pruning": "oxcart.render.plots.pruning",
    "plot_split_gains": "oxcart.render.plots.gains",
    "plot_tree": "oxcart.render.plots.tree",
    "read_table": "oxcart.data.reading.table",
    "split_gains": "oxcart.fitting.gains",
}

if TYPE_CHECKING:
    from sklearn.tree import BaseDecisionTree

    from oxcart.data.reading.table import read_table
    from oxcart.ensemble import (
        ExtraTreesClassifier,
        ExtraTreesRegressor,
        RandomForestClassifier,
        RandomForestRegressor,
    )
    from oxcart.estimators.cross_validated import DecisionTreeClassifierCV, DecisionTreeRegressorCV
    from oxcart.estimators.trees import (
        DecisionTreeClassifier,
        DecisionTreeRegressor,
        ExtraTreeClassifier,
        ExtraTreeRegressor,
    )
    from oxcart.fitting.gains import split_gains
    from oxcart.render.plots.boundary import plot_decision_boundary
    from oxcart.render.plots.draw import draw_tree
    from oxcart.render.plots.gains import plot_split_gains
    from oxcart.render.plots.importances import plot_importances
    from oxcart.render.plots.pruning import plot_pruning
    from oxcart.render.plots.tree import plot_tree
    from oxcart.render.sklearn.graphviz import export_graphviz
    from oxcart.render.sklearn.text import export_text
    from oxcart.workflow.local import fit_file
else:
    # Hidden from type checkers, which would otherwise accept any misspelt name.
    def __getattr__(name: str) -> object:
        if name in ("dask", "ensemble", "tree"):
            return import_module(f"oxcart.{name}")
        if name not in _LAZY:
            raise AttributeError(f"module 'oxcart' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(_LAZY[name]), name)
        return value


def __dir__() -> list[str]:
    return list(__all__)
