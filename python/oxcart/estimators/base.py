"""What every estimator does: fit through the core, and answer from the fitted model."""

from __future__ import annotations

import copy
import functools
import inspect
import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn import get_config
from sklearn.utils._openmp_helpers import _openmp_effective_n_threads
from sklearn.utils.validation import check_is_fitted

from oxcart import _core
from oxcart.data.tables.encoding import has_names, shape_of, takes_numbers
from oxcart.data.tables.sparse import compress, is_sparse
from oxcart.docstrings import described
from oxcart.estimators.docstrings import like
from oxcart.estimators.onnx_conversion import parser_for
from oxcart.estimators.sklearn_tree import float32_caveat
from oxcart.fitting.grouping import Grouping
from oxcart.fitting.settings import count_features
from oxcart.model.loading import from_bytes
from oxcart.model.tree import Model
from oxcart.schema.labels import as_durations

if TYPE_CHECKING:
    from oxcart._core import _Table
    from oxcart.predictor import Costs, Predictor, Row
    from oxcart.schema.types import Score

_FLOAT_TYPES = (np.dtype(np.float64), np.dtype(np.float32))
# Fewer rows are routed in about the time that it takes to look up the limit on threads.
_MANY_ROWS = 256
_CORES = os.cpu_count() or 1

ModelT = TypeVar("ModelT", bound="Predictor[Any]")
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def delegated(
    call: Callable[Concatenate[Any, _Arguments], _Result],
) -> Callable[Concatenate[Estimator[Any], _Arguments], _Result]:
    """The model's ``call`` as an estimator's method, whose ``n_jobs`` defaults to its own."""
    signature, name = inspect.signature(call), call.__name__
    jobs = signature.parameters.get("n_jobs")

    @functools.wraps(call)
    def method(self: Estimator[Any], /, *args: Any, **kwargs: Any) -> Any:
        if jobs:
            if jobs.kind is not jobs.KEYWORD_ONLY:
                _, *given = signature.bind(self, *args, **kwargs).arguments.items()
                args, kwargs = (), dict(given)
            kwargs["n_jobs"] = kwargs.get("n_jobs") or self._threads()
        return getattr(self._model, name)(*args, **kwargs)

    method.__doc__ = None
    return like(call)(method)


@described
class Estimator(Generic[ModelT]):
    """What trees and forests share. It overrides the methods that reach scikit-learn's trees."""

    max_features: float | str | None
    n_jobs: int | None
    verbose: int
    model_: ModelT
    # The shape of a row that needs no encoding and no warning; None if no row is so.
    _plain_row_shape: tuple[int] | None = None
    # Copies of the model in other forms. They are built on first use, and never pickled.
    _CACHES: tuple[str, ...] = ("_sklearn_tree",)

    shap_values = delegated(Model.shap_values)
    save = delegated(Model.save)
    to_onnx = delegated(Model.to_onnx)

    def _store(self, arguments: dict[str, Any]) -> None:
        del arguments["self"]
        vars(self).update(arguments)

    def _adopt(self, model: ModelT, **attributes: Any) -> Self:
        """Become the fitted estimator of ``model``."""
        schema = model.schema
        n_features = len(schema.columns)
        state = self.__dict__ | attributes | self._target_attributes(model)
        for name in ("feature_names_in_", *self._CACHES):
            state.pop(name, None)
        if schema.named:
            state["feature_names_in_"] = np.array(model.feature_names, dtype=object)
        state.update(
            model_=model,
            n_features_in_=n_features,
            n_outputs_=len(schema.targets),
            max_features_=count_features(self.max_features, n_features),
            _plain_row_shape=(n_features,) if not schema.named and takes_numbers(schema) else None,
        )
        _protect_classes(state)
        # One assignment, which Ctrl-C cannot cut in two.
        self.__dict__ = state
        return self

    def _target_attributes(self, model: ModelT) -> dict[str, Any]:
        return {}

    def __setattr__(self, name: str, value: Any) -> None:
        fitted: Any = vars(self).get("model_")
        if name == "model_" and type(value) is type(fitted) and fitted is not None:
            self._adopt(value)
        elif name == "classes_" and fitted and not _same_classes(value, vars(self).get(name)):
            raise AttributeError(
                "classes_ cannot be changed, as the model and its exports would not follow. "
                "Fit on the labels that you want back, or map the predictions."
            )
        else:
            super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        # With the model as bytes, the state holds only the plain types that skops can save.
        state = {name: value for name, value in vars(self).items() if name not in self._CACHES}
        if "model_" in state:
            state["model_"] = self.model_._to_bytes()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if isinstance(state.get("model_"), bytes):
            state = state | {"model_": from_bytes(state["model_"])}
        _protect_classes(state)
        # A pickle from an earlier release lacks the parameters that were added since.
        defaults = getattr(type(self).__init__, "__kwdefaults__", None) or {}
        vars(self).update(defaults | state)

    def __copy__(self) -> Self:
        twin = type(self).__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def _threads(self, table: _Table | None = None) -> int | None:
        """``n_jobs``, or where that is None, all the threads that ``threadpool_limits`` allows."""
        if self.n_jobs is not None or (table is not None and shape_of(table)[0] < _MANY_ROWS):
            return self.n_jobs
        allowed: int = _openmp_effective_n_threads(only_physical_cores=False)
        # Counting the cores that the process may use takes as long as a small fit.
        return None if allowed >= _CORES else min(allowed, _core.thread_count(None))

    @property
    def _model(self) -> ModelT:
        if "model_" not in self.__dict__:
            check_is_fitted(self)
        return self.model_

    def _encode(self, X: Any) -> _Table:
        if (
            type(X) is np.ndarray
            and X.shape[1:] == self._plain_row_shape
            and X.dtype in _FLOAT_TYPES
            and X.flags.aligned
            and len(X)
        ):
            return X
        # Going through the schema would cost more than a few rows of a million columns.
        if is_sparse(X) and X.shape[1:] == self._plain_row_shape and X.shape[0]:
            return compress(X)
        encoder, schema, name = self._model.encoder, self._model.schema, type(self).__name__
        if (matrix := encoder.small_frame(X)) is not None:
            return matrix
        table = encoder.encode(X, name, self._threads())
        if not shape_of(table)[0]:
            raise ValueError("X has 0 sample(s) while a minimum of 1 is required.")
        if has_names(X) != schema.named:
            mismatch = (
                f"X does not have valid feature names, but {name} was fitted with feature names"
                if schema.named
                else f"X has feature names, but {name} was fitted without feature names"
            )
            warnings.warn(f"{mismatch}. Columns are matched by position.", stacklevel=3)
        return table

    def predict(self, X: Any, check_input: bool = True) -> NDArray[Any]:
        """Each row's class or value. A data frame's columns are matched by name."""
        table = self._encode(X)
        predicted = self.model_._predict_encoded(table, self._threads(table))
        return as_durations(predicted) if self.model_._durations else predicted

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """A sparse matrix, rows by nodes, with a 1 for each node that a row passes."""
        table = self._encode(X)
        paths = self.model_._decision_path_encoded(table, self._threads(table))
        return csr_array(paths) if get_config()["sparse_interface"] == "sparray" else paths

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the drop in impurity."""
        return np.array(self._model.feature_importances)

    @property
    def is_categorical_(self) -> NDArray[np.bool_] | None:
        """Which columns hold categories, or None if none does."""
        mask = np.array([c.kind in ("category", "ordered") for c in self._model.schema.columns])
        return mask if mask.any() else None

    def _copy_with(self, model: Any, **parameters: float) -> Self:
        """A copy that holds ``model``. A cross-validated one records its choices as ``name_``."""
        named = {
            name + "_" * hasattr(self, f"{name}_"): value for name, value in parameters.items()
        }
        return copy.copy(self)._adopt(model, **named)

    @like(Model.with_shrinkage)
    def with_shrinkage(self, shrinkage: float) -> Self:
        """The result is a copy of the estimator that holds that model."""
        return self._copy_with(self._model.with_shrinkage(shrinkage), shrinkage=shrinkage)

    @like(Model.with_costs)
    def with_costs(self, costs: Costs | None) -> Self:
        """The result is a copy of the estimator, which loses the costs if it is fitted again."""
        return self._copy_with(self._model.with_costs(costs))

    @like(Model.with_scores)
    def with_scores(self, scores: Iterable[Score]) -> Self:
        """The result is a copy of the estimator that holds that model."""
        return self._copy_with(self._model.with_scores(scores))

    @like(Model.predict_one)
    def predict_one(self, row: Row) -> Any:
        return self._model.predict_one(row)

    @like(Model.predict_proba_one)
    def predict_proba_one(self, row: Row) -> Any:
        return self._model.predict_proba_one(row)

    def to_sklearn(self) -> Any:
        """A plain, fitted scikit-learn estimator with this tree or these trees.

        Raises
        ------
        ValueError
            Where that would predict differently: for columns of categories or times, for cuts
            that are too fine for float32, and for costs, unless they change no leaf of a lone tree.
        """
        plain = self._as_plain_estimator()
        if caveat := self._float32_caveat():
            raise ValueError(f"{caveat}, and scikit-learn casts to it. Use model_.")
        return plain

    def onnx_parser(self) -> Any:
        """skl2onnx calls this, and then converts the estimator as it does scikit-learn's."""
        plain = self._as_plain_estimator()
        if caveat := self._float32_caveat():
            warnings.warn(f"{caveat}, which skl2onnx uses. to_onnx() is exact.", stacklevel=2)
        trees = vars(plain).get("estimators_", [plain])
        return parser_for(self, plain, [tree.tree_ for tree in trees])

    def _as_plain_estimator(self) -> Any:
        """scikit-learn's estimator, which agrees with this one on values that float32 holds."""
        raise NotImplementedError

    def _float32_caveat(self) -> str | None:
        return next(filter(None, map(float32_caveat, self._trees)), None)

    @property
    def _trees(self) -> Sequence[Model]:
        return getattr(self._model, "trees", [self._model])

    def __dir__(self) -> list[str]:
        # Notebooks and debuggers read every attribute that is listed, which would build these.
        names = set(object.__dir__(self)) - {"tree_", "estimators_", "estimators_samples_"}
        return [name for name in names if hasattr(self, name)]

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in self.__dict__


def grouping_attributes(grouping: Grouping, model: Predictor[Any]) -> dict[str, Any]:
    """The fitted attributes that say which rows were held out together."""
    feature = grouping.time_feature
    name = None if feature is None else model.schema.columns[feature].name
    return {"n_copies_": grouping.n_copies, "time_column_": name}


def _per_output(classes: Any) -> list[Any]:
    return classes if isinstance(classes, list) and np.ndim(classes[:1]) == 2 else [classes]


def _protect_classes(state: dict[str, Any]) -> None:
    """An edit of ``classes_`` in place would not reach the model either."""
    for labels in _per_output(state.get("classes_")):
        if isinstance(labels, np.ndarray):
            labels.flags.writeable = False


def _same_classes(new: Any, old: Any) -> bool:
    new, old = _per_output(new), _per_output(old)
    return len(new) == len(old) and all(map(np.array_equal, new, old))
