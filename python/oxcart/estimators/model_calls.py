"""The fitted tree's own calls, offered on the estimator."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from oxcart.estimators.base import TreeEstimator
from oxcart.estimators.docstrings import like
from oxcart.model.tree import Model

if TYPE_CHECKING:
    import polars as pl

    from oxcart.predictor import Row
    from oxcart.render.wording.rules import Explanation, Rule


class ModelCalls(TreeEstimator):
    """Changing, explaining and exporting the fitted tree. A change gives a copy."""

    @like(Model.prune)
    def prune(
        self,
        ccp_alpha: float | None = None,
        *,
        n_leaves: int | None = None,
        objective: Literal["impurity", "error"] = "impurity",
    ) -> Self:
        """The result is a copy of the estimator that holds that model. Fitting it again gives the
        pruned tree if that is on the pruning path, and otherwise the next smaller one there.
        """
        model = self._model
        pruned = model.prune(ccp_alpha, n_leaves=n_leaves, objective=objective)
        if ccp_alpha is None:
            # A tree of k leaves on the path keeps the k - 1 splits that collapse last.
            alphas = model.nodes.collapse_alpha[~model.nodes.is_leaf]
            ccp_alpha = float(np.sort(np.append(alphas, 0.0))[-pruned.n_leaves])
        own = getattr(self, "ccp_alpha_" if hasattr(self, "ccp_alpha_") else "ccp_alpha")
        return self._copy_with(pruned, ccp_alpha=max(ccp_alpha, own))

    @like(Model.simplify)
    def simplify(self) -> Self:
        """The result is a copy of the estimator that holds that model."""
        return self._copy_with(self._model.simplify())

    @like(Model.pruning_path)
    def pruning_path(self, *, distinct: bool = True) -> tuple[NDArray[np.float64], ...]:
        return self._model.pruning_path(distinct=distinct)

    @like(Model.row_path)
    def row_path(self, row: Row) -> list[int]:
        return self._model.row_path(row)

    @like(Model.explain)
    def explain(self, row: Row) -> Explanation:
        return self._model.explain(row)

    @like(Model.rules)
    def rules(self) -> list[Rule]:
        return self._model.rules()

    @like(Model.leaf_table)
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
        return self._model.leaf_table(
            X, y, sample_weight, label=label, target=target, n_jobs=n_jobs or self._threads()
        )

    @like(Model.to_html)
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
        return self._model.to_html(
            X, y, sample_weight, label=label, target=target, n_jobs=n_jobs or self._threads()
        )

    @like(Model.to_sql)
    def to_sql(
        self,
        dialect: str,
        output: str = "prediction",
        label: Any = None,
        target: str | int | None = None,
    ) -> str:
        return self._model.to_sql(dialect, output, label, target)

    @like(Model.to_python)
    def to_python(self) -> str:
        return self._model.to_python()

    @like(Model.to_onnx)
    def to_onnx(self) -> Any:
        return self._model.to_onnx()
