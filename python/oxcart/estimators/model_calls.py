"""The fitted model's own calls, offered on the estimator."""

from __future__ import annotations

import copy
import os
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from oxcart.estimators.base import TreeEstimator

if TYPE_CHECKING:
    from oxcart.render.describe.explanation import Explanation
    from oxcart.render.describe.rules import Rule


class ModelCalls(TreeEstimator):
    """Pruning, explaining and exporting. `oxcart.Model` documents each in full."""

    def prune(self, ccp_alpha: float | None = None, *, n_leaves: int | None = None) -> Self:
        """A copy whose tree is pruned at ``ccp_alpha``, or to at most ``n_leaves`` leaves.

        The copy's ``ccp_alpha`` is one at which fitting again gives the pruned tree.
        """
        model = self._model
        pruned = model.prune(ccp_alpha=ccp_alpha, n_leaves=n_leaves)
        if ccp_alpha is None:
            # A tree of k leaves keeps the k - 1 splits that collapse last.
            alphas = model.nodes.collapse_alpha[model.nodes.children_left >= 0]
            ccp_alpha = float(np.sort(np.append(alphas, 0.0))[-pruned.n_leaves])
        name = "ccp_alpha_" if hasattr(self, "ccp_alpha_") else "ccp_alpha"
        return copy.copy(self)._adopt(pruned, **{name: max(ccp_alpha, getattr(self, name))})

    def simplify(self) -> Self:
        """A copy without the splits that cannot change a prediction."""
        return copy.copy(self)._adopt(self._model.simplify())

    def rules(self) -> list[Rule]:
        """One rule per leaf."""
        return self._model.rules()

    def explain(self, row: Any) -> Explanation:
        """One row's path to its leaf."""
        return self._model.explain(row)

    def shap_values(self, X: Any) -> Any:
        """Exact TreeSHAP values, shaped as the shap package shapes them."""
        return self._model.shap_values(X, n_jobs=self.n_jobs)

    def predict_one(self, row: Any) -> Any:
        """The prediction for a mapping or a sequence of plain Python values."""
        return self._model.predict_one(row)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, which `oxcart.load` reads without scikit-learn."""
        self._model.save(path)

    def to_html(self) -> str:
        """A self-contained page that shows the tree."""
        return self._model.to_html()

    def to_sql(self, dialect: str, output: str = "prediction", label: Any = None) -> str:
        """One SQL expression that predicts as the tree does."""
        return self._model.to_sql(dialect, output=output, label=label)

    def to_python(self) -> str:
        """Source code that defines ``predict(row)`` and needs no package."""
        return self._model.to_python()

    def to_onnx(self) -> Any:
        """An ONNX model that predicts as the tree does."""
        return self._model.to_onnx()
