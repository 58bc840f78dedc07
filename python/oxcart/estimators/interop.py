"""What other libraries expect of a scikit-learn tree: ``tree_``, tags, or the plain class."""

import copy
import warnings
from typing import Any

import numpy as np
from sklearn.tree import _classes

from oxcart.data.rows import markers_of
from oxcart.data.tables.columns import NUMERIC_KINDS
from oxcart.estimators.model_calls import ModelCalls
from oxcart.estimators.sklearn_tree import (
    EDITS_ARE_REFUSED,
    ReadOnlyTree,
    build_tree,
    costs_caveat,
    float32_caveat,
    private_attributes,
)
from oxcart.schema.types import Schema

_FITTED = (
    "n_features_in_",
    "feature_names_in_",
    "n_outputs_",
    "max_features_",
    "classes_",
    "n_classes_",
)
# The parameters for which cross-validation finds a value, kept under the same name with a "_".
_CHOSEN = ("ccp_alpha", "min_samples_leaf")


class Interop(ModelCalls):
    """The fitted tree in scikit-learn's own forms."""

    _sklearn_tree: Any

    @property
    def tree_(self) -> Any:
        """A read-only copy of the tree as scikit-learn's ``Tree``, for other libraries."""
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

        plain = next(kind for kind in type(self).__mro__ if kind.__module__ == _classes.__name__)()
        own = vars(self) | {
            name: vars(self)[f"{name}_"] for name in _CHOSEN if f"{name}_" in vars(self)
        }
        if isinstance(signs := own["monotonic_cst"], dict):
            own["monotonic_cst"] = [signs.get(name, 0) for name in model.feature_names]
        names = {*plain.get_params(), *_FITTED} & own.keys() - {"categorical_features"}
        vars(plain).update(copy.deepcopy({name: own[name] for name in names}))
        vars(plain).update(tree_=build_tree(model), **private_attributes())
        return plain

    def __dir__(self) -> list[str]:
        # Notebooks and debuggers read every attribute that is listed, which would build tree_.
        return [name for name in object.__dir__(self) if name != "tree_" and hasattr(self, name)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.allow_nan = True
        return tags


def refuse_what_sklearn_lacks(schema: Schema) -> None:
    """Raise ValueError unless scikit-learn would read every column and target as the model does."""
    for column in schema.columns:
        if column.kind not in NUMERIC_KINDS:
            raise ValueError(
                f"Column {column.name!r} is of kind {column.kind!r}, which scikit-learn's "
                "tree would not read as this one does. Use model_."
            )
    if markers := markers_of(schema):
        raise ValueError(f"scikit-learn would not take {markers[0][1]} as missing. Use model_.")
    if any(target.is_duration for target in schema.targets):
        raise ValueError("scikit-learn's tree cannot predict durations. Use model_.")
