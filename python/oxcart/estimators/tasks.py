"""What classifiers and regressors do not share."""

import warnings
from typing import Any

import numpy as np

from oxcart.data.tables.encoding import encode_for_prediction
from oxcart.docstrings import described
from oxcart.estimators.base import Estimator, ModelT


@described
class Classifier(Estimator[ModelT]):
    """Classes and their probabilities."""

    def _target_attributes(self, model: ModelT) -> dict[str, Any]:
        classes = [np.array(target.classes, dtype=target.dtype) for target in model.schema.targets]
        if len(classes) == 1:
            return {"classes_": classes[0], "n_classes_": np.intp(len(classes[0]))}
        return {"classes_": classes, "n_classes_": np.array(list(map(len, classes)), dtype=np.intp)}

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """Rows by `classes_` of probabilities; for several outputs, a list of such arrays."""
        table = self._encode(X)
        return self.model_._predict_proba_encoded(table, self._threads(table))


class Regressor(Estimator[ModelT]):
    """Numbers."""

    # scikit-learn's regressors have this attribute, and libraries that take either task read it.
    class_weight = None

    def _store(self, arguments: dict[str, Any]) -> None:
        if isinstance(arguments["criterion"], str) and arguments["criterion"] == "friedman_mse":
            arguments["criterion"] = "squared_error"
            warnings.warn(
                "scikit-learn is removing criterion='friedman_mse'. "
                "Use 'squared_error', which gives the same tree.",
                FutureWarning,
                stacklevel=3,
            )
        super()._store(arguments)

    def _compute_partial_dependence_recursion(self, grid: Any, target_features: Any) -> Any:
        schema, features = self._model.schema, list(map(int, target_features))
        columns = tuple(schema.columns[feature] for feature in features)
        table = encode_for_prediction(np.asarray(grid), schema._replace(columns=columns))
        parts = list(enumerate(self._model._part_sources, len(schema.columns)))
        features += [part for own in features for part, source in parts if source == own]
        means = self._model._fitted.partial_dependence(table, features).reshape(len(grid), -1).T
        return means[0] if len(means) == 1 else means
