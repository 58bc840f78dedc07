"""The names of ``sklearn.tree``, so that ``from oxcart import tree`` can take its place."""

from sklearn.tree import BaseDecisionTree, _tree  # noqa: F401

from oxcart.estimators.cross_validated import DecisionTreeClassifierCV, DecisionTreeRegressorCV
from oxcart.estimators.trees import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)
from oxcart.render.plots.tree import plot_tree
from oxcart.render.sklearn.graphviz import export_graphviz
from oxcart.render.sklearn.text import export_text

__all__ = [
    "BaseDecisionTree",
    "DecisionTreeClassifier",
    "DecisionTreeClassifierCV",
    "DecisionTreeRegressor",
    "DecisionTreeRegressorCV",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
    "export_graphviz",
    "export_text",
    "plot_tree",
]
