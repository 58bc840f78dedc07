"""From a user's X, y and parameters to a fitted model. Nothing here imports scikit-learn."""

from oxcart.fitting.choice import Pruned
from oxcart.fitting.problem import fit_model
from oxcart.fitting.pruning import fit_pruned
from oxcart.fitting.settings import Settings

__all__ = ["Pruned", "Settings", "fit_model", "fit_pruned"]
