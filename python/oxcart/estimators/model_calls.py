"""The fitted model's own calls, offered on the estimator. `oxcart.Model` documents each in full.

Where a call takes ``n_jobs``, the default is the estimator's own.
"""

from __future__ import annotations

import copy
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from oxcart.estimators.base import Estimator, Fitted, TreeEstimator
from oxcart.model.tree import Model

if TYPE_CHECKING:
    import polars as pl

    from oxcart.predictor import Costs, Row
    from oxcart.render.describe.explanation import Explanation
    from oxcart.render.describe.rules import Rule
    from oxcart.schema.types import Score


class SharedCalls(Estimator[Fitted]):
    """The calls that a tree and a forest both have. A change gives a copy."""

    def _copy_with(self, model: Any, **parameters: float) -> Self:
        """A copy that holds ``model``. A cross-validated one records its choices as ``name_``."""
        named = {
            name + "_" * hasattr(self, f"{name}_"): value for name, value in parameters.items()
        }
        return copy.copy(self)._adopt(model, **named)

    def with_shrinkage(self, shrinkage: float) -> Self:
        """A copy with this hierarchical shrinkage in place of its own, without refitting."""
        return self._copy_with(self._model.with_shrinkage(shrinkage), shrinkage=shrinkage)

    def with_costs(self, costs: Costs | None) -> Self:
        """A copy that predicts the class of the greatest cost times probability.

        The costs belong to the fitted model, so fitting again drops them.
        """
        return self._copy_with(self._model.with_costs(costs))

    def with_scores(self, scores: Iterable[Score]) -> Self:
        """A copy whose model records these scores."""
        return self._copy_with(self._model.with_scores(scores))

    def predict_one(self, row: Row) -> Any:
        """The prediction for a mapping or a sequence of plain Python values."""
        return self._model.predict_one(row)

    def predict_proba_one(self, row: Row) -> Any:
        """A classifier's probabilities for one row."""
        return self._model.predict_proba_one(row)

    def encode_row(self, row: Row) -> list[float]:
        """The floats that a tree sees of a row."""
        return self._model.encode_row(row)

    def shap_values(self, X: Any, n_jobs: int | None = None) -> Any:
        """Exact TreeSHAP values, shaped as the shap package shapes them."""
        return self._model.shap_values(X, n_jobs or self._threads())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, which `oxcart.load` reads without scikit-learn."""
        self._model.save(path)


class ModelCalls(SharedCalls[Model], TreeEstimator):
    """Changing, explaining and exporting the fitted tree. A change gives a copy."""

    def prune(
        self,
        ccp_alpha: float | None = None,
        *,
        n_leaves: int | None = None,
        objective: Literal["impurity", "error"] = "impurity",
    ) -> Self:
        """A copy whose tree is pruned at ``ccp_alpha``, or is the best of at most ``n_leaves``.

        Fitting the copy again gives the pruned tree if that is on the pruning path, and otherwise
        the next smaller one there.
        """
        model = self._model
        pruned = model.prune(ccp_alpha, n_leaves=n_leaves, objective=objective)
        if ccp_alpha is None:
            # A tree of k leaves on the path keeps the k - 1 splits that collapse last.
            alphas = model.nodes.collapse_alpha[model.nodes.children_left >= 0]
            ccp_alpha = float(np.sort(np.append(alphas, 0.0))[-pruned.n_leaves])
        own = getattr(self, "ccp_alpha_" if hasattr(self, "ccp_alpha_") else "ccp_alpha")
        return self._copy_with(pruned, ccp_alpha=max(ccp_alpha, own))

    def simplify(self) -> Self:
        """A copy without the splits that cannot change a prediction."""
        return self._copy_with(self._model.simplify())

    def pruning_path(self, *, distinct: bool = True) -> tuple[NDArray[np.float64], ...]:
        """Rising alphas from 0, and the total impurity of the leaves that `prune` keeps at each."""
        return self._model.pruning_path(distinct=distinct)

    def row_path(self, row: Row) -> list[int]:
        """The nodes that one row passes, from the root to its leaf."""
        return self._model.row_path(row)

    def explain(self, row: Row) -> Explanation:
        """One row's path to its leaf, which prints as a line for each split."""
        return self._model.explain(row)

    def rules(self) -> list[Rule]:
        """A rule for each leaf, which prints as a sentence."""
        return self._model.rules()

    def leaf_table(
        self,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        label: Any = None,
        target: str | int | None = None,
        n_jobs: int | None = None,
    ) -> pl.DataFrame:
        """A polars frame with each leaf's rule, rows and rate, in training and in any new rows."""
        return self._model.leaf_table(
            X, y, sample_weight, label=label, target=target, n_jobs=n_jobs or self._threads()
        )

    def to_html(
        self,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        label: Any = None,
        target: str | int | None = None,
        n_jobs: int | None = None,
    ) -> str:
        """A report as one page, with the scores and charts of any new rows."""
        return self._model.to_html(
            X, y, sample_weight, label=label, target=target, n_jobs=n_jobs or self._threads()
        )

    def to_sql(
        self,
        dialect: str,
        output: str = "prediction",
        label: Any = None,
        target: str | int | None = None,
    ) -> str:
        """One SQL expression that predicts as the tree does."""
        return self._model.to_sql(dialect, output, label, target)

    def to_python(self) -> str:
        """Source code that defines ``predict(row)`` and needs no package."""
        return self._model.to_python()

    def to_onnx(self) -> Any:
        """An ONNX model that predicts as the tree does."""
        return self._model.to_onnx()
