"""What other libraries expect of a scikit-learn tree: ``tree_``, tags, or the plain class."""

import copy
import warnings
from typing import Any

import numpy as np
from sklearn.tree import _classes

from oxcart.data.tables.columns import NUMERIC_KINDS
from oxcart.estimators.base import TreeEstimator
from oxcart.estimators.sklearn_tree import build_tree, private_attributes

_FITTED = (
    "n_features_in_",
    "feature_names_in_",
    "n_outputs_",
    "max_features_",
    "classes_",
    "n_classes_",
)


class Interop(TreeEstimator):
    """The fitted tree in scikit-learn's own forms."""

    _sklearn_tree: Any

    @property
    def tree_(self) -> Any:
        """A copy of the tree as scikit-learn's ``Tree``, for the libraries that read one."""
        model = self._model
        if "_sklearn_tree" not in self.__dict__:
            for column in (
                model.schema.columns[at] for at in np.unique(model.nodes.feature) if at >= 0
            ):
                if column.kind in ("category", "ordered"):
                    raise AttributeError(
                        f"This tree splits the categories of {column.name!r}, so it has no tree_. "
                        "Use model_ (model_.nodes, model_.shap_values), or oxcart's plot_tree "
                        "and export_text."
                    )
            tree, merged = build_tree(model)
            if merged:
                warnings.warn(
                    f"{_float32_merges(merged)}, so a library that reads tree_ may route some "
                    "rows differently. model_ is exact.",
                    stacklevel=2,
                )
            self._sklearn_tree = tree
        return self._sklearn_tree

    def to_sklearn(self) -> Any:
        """A plain, fitted scikit-learn estimator with this tree. Refuses if it would differ."""
        model = self._model
        for column in model.schema.columns:
            if column.kind not in NUMERIC_KINDS:
                raise ValueError(
                    f"Column {column.name!r} is of kind {column.kind!r}, which scikit-learn's "
                    "tree would not read as this one does. Use model_."
                )
        tree, merged = build_tree(model)
        if merged:
            raise ValueError(
                f"{_float32_merges(merged)}, and scikit-learn casts to it. Use model_."
            )

        plain = next(kind for kind in type(self).__mro__ if kind.__module__ == _classes.__name__)()
        own = copy.deepcopy({k: v for k, v in vars(self).items() if k != "model_"})
        own["ccp_alpha"] = own.get("ccp_alpha_", own.get("ccp_alpha"))
        names = {*plain.get_params(), *_FITTED} & own.keys() - {"categorical_features"}
        vars(plain).update({name: own[name] for name in names}, tree_=tree, **private_attributes())
        return plain

    def __dir__(self) -> list[str]:
        # Notebooks and debuggers read every attribute that is listed, which would build tree_.
        return [name for name in object.__dir__(self) if name != "tree_" and hasattr(self, name)]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_sklearn_tree"}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.allow_nan = True
        return tags


def _float32_merges(names: list[str]) -> str:
    return f"The tree separates values of {names} that are equal in float32"
