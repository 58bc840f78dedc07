"""What every estimator of one tree does: fit, prune, explain, and offer scikit-learn's forms."""

import copy
import warnings
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Bunch, estimator_html_repr

from oxcart.docstrings import described
from oxcart.estimators.base import Estimator, delegated
from oxcart.estimators.docstrings import like
from oxcart.estimators.parameters import checked_settings
from oxcart.estimators.sklearn_tree import (
    EDITS_ARE_REFUSED,
    ReadOnlyTree,
    build_tree,
    costs_caveat,
    float32_caveat,
    plain_twin,
    refuse_what_sklearn_lacks,
)
from oxcart.fitting.problem import fit_model, grow_model, prepare
from oxcart.model.tree import Model
from oxcart.progress import progress_bar

# The parameters for which cross-validation finds a value, kept under the same name with a "_".
_CHOSEN = ("ccp_alpha", "min_samples_leaf")


@described
class TreeEstimator(Estimator[Model]):
    """An estimator of one tree. A call that changes the tree gives a copy."""

    _sklearn_tree: Any

    pruning_path = delegated(Model.pruning_path)
    row_path = delegated(Model.row_path)
    explain = delegated(Model.explain)
    rules = delegated(Model.rules)
    split_table = delegated(Model.split_table)
    leaf_table = delegated(Model.leaf_table)
    to_html = delegated(Model.to_html)
    to_sql = delegated(Model.to_sql)
    to_python = delegated(Model.to_python)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree. If this fails or is interrupted, the estimator stays as it was."""
        settings = checked_settings(self)
        with progress_bar("Growing the tree", bool(self.verbose)) as progress:
            prepared = prepare(X, y, settings, sample_weight)
            model = grow_model(prepared, settings, progress)
        return self._adopt(model, weight_kind_=prepared.weight_kind)

    def apply(self, X: Any, check_input: bool = True) -> NDArray[np.int64]:
        """The leaf that each row reaches."""
        table = self._encode(X)
        return self.model_.tree.apply(table, self._threads(table))

    def get_depth(self) -> int:
        """The most splits on a path from the root to a leaf."""
        return self._model.depth

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return self._model.n_leaves

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """The ``ccp_alphas`` at which an unpruned tree loses a split, and its ``impurities``.

        The tree is grown with this estimator's parameters. The estimator does not change.
        """
        settings = checked_settings(self)
        unpruned = settings._replace(ccp_alpha=0.0, random_state=copy.copy(settings.random_state))
        alphas, impurities = fit_model(X, y, unpruned, sample_weight).pruning_path(distinct=False)
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    @like(Model.prune)
    def prune(
        self,
        alpha: float | None = None,
        /,
        *,
        ccp_alpha: float | None = None,
        n_leaves: int | None = None,
        objective: Literal["impurity", "error"] = "impurity",
    ) -> Self:
        """The result is a copy of the estimator that holds that model. Fitting it again gives the
        pruned tree if that is on the pruning path, and otherwise the next smaller one there.
        """
        model = self._model
        pruned = model.prune(alpha, ccp_alpha=ccp_alpha, n_leaves=n_leaves, objective=objective)
        if (ccp_alpha := ccp_alpha if alpha is None else alpha) is None:
            # A tree of k leaves on the path keeps the k - 1 splits that collapse last.
            alphas = model.nodes.collapse_alpha[~model.nodes.is_leaf]
            ccp_alpha = float(np.sort(np.append(alphas, 0.0))[-pruned.n_leaves])
            ccp_alpha = min(ccp_alpha, float(alphas[np.isfinite(alphas)].max(initial=0.0)))
        own = getattr(self, "ccp_alpha_" if hasattr(self, "ccp_alpha_") else "ccp_alpha")
        return self._copy_with(pruned, ccp_alpha=max(ccp_alpha, own))

    @like(Model.simplify)
    def simplify(self) -> Self:
        """The result is a copy of the estimator that holds that model."""
        return self._copy_with(self._model.simplify())

    @property
    def tree_(self) -> Any:
        """A read-only copy of the tree as scikit-learn's ``Tree``, for other libraries."""
        model = self._model
        if "_sklearn_tree" not in self.__dict__:
            for column in (
                model.nodes._features[at] for at in np.unique(model.nodes._feature) if at >= 0
            ):
                if column.part or column.kind in ("category", "ordered"):
                    raise AttributeError(
                        f"This tree splits the {column.part or 'categories'} of {column.name!r}, "
                        "so it has no tree_. Use model_ (model_.nodes, model_.shap_values), or "
                        "oxcart's plot_tree and export_text."
                    )
            for caveat in filter(None, [float32_caveat(model), costs_caveat(model)]):
                warnings.warn(
                    f"{caveat}, so a library that reads tree_ may predict some rows differently. "
                    "model_ is exact.",
                    stacklevel=2,
                )
            self._sklearn_tree = build_tree(model, ReadOnlyTree)
        return self._sklearn_tree

    @tree_.setter
    def tree_(self, tree: Any) -> None:
        raise AttributeError(EDITS_ARE_REFUSED)

    def _as_plain_estimator(self) -> Any:
        model = self._model
        refuse_what_sklearn_lacks(model.schema)
        if caveat := costs_caveat(model):
            raise ValueError(f"{caveat}, and scikit-learn's tree has no costs. Use model_.")

        chosen = {name: vars(self)[f"{name}_"] for name in _CHOSEN if f"{name}_" in vars(self)}
        if isinstance(signs := vars(self)["monotonic_cst"], dict):
            chosen["monotonic_cst"] = [signs.get(name, 0) for name in model.feature_names]
        plain = plain_twin(self, chosen, "max_features_")
        plain.tree_ = build_tree(model)
        return plain

    def _html_repr(self) -> str:
        """What a notebook shows: scikit-learn's box of parameters, and below it any fitted tree."""
        from oxcart.render.page.report import notebook_picture

        parameters: str = estimator_html_repr(self)
        return parameters + notebook_picture(self.model_) if "model_" in vars(self) else parameters

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.allow_nan = True
        return tags
