"""Predicting from raw rows and tables with a fitted tree."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from oxcart import _core
from oxcart.data import rows
from oxcart.model.frozen import Frozen, lazy, read_only
from oxcart.model.labels import class_arrays, python_values
from oxcart.model.nodes import Nodes
from oxcart.model.schema import Schema

if TYPE_CHECKING:
    from oxcart._core import _Table

Row: TypeAlias = Mapping[str, Any] | Sequence[Any] | NDArray[Any]


class TreePredictor(Frozen):
    """A tree and its schema: all of `oxcart.Model` but what renders it."""

    tree: _core.Tree
    schema: Schema
    _classes: list[NDArray[Any]]

    def __init__(self, tree: _core.Tree, schema: Schema) -> None:
        vars(self).update(tree=tree, schema=schema, _classes=class_arrays(schema.targets))

    def __repr__(self) -> str:
        return (
            f"<oxcart.Model: {self.criterion}, {len(self.schema.columns)} columns, "
            f"{self.n_leaves} leaves, depth {self.depth}>"
        )

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, TreePredictor):
            return NotImplemented
        return self.tree == other.tree and self.schema == other.schema

    def __hash__(self) -> int:
        return hash((self.tree.node_count, self.schema))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file. If that fails, a file that was at ``path`` stays as it was."""
        from oxcart.files import replacing

        data = _core.encode_model(self.tree, self.schema)
        with replacing(path) as draft:
            draft.write_bytes(data)

    @lazy
    def nodes(self) -> Nodes:
        """The nodes, as read-only arrays under scikit-learn's names."""
        return Nodes(self.tree, self.schema)

    @property
    def criterion(self) -> str:
        """The loss that the tree was grown on."""
        return self.tree.criterion

    @property
    def n_leaves(self) -> int:
        """The number of leaves."""
        return self.tree.n_leaves

    @property
    def depth(self) -> int:
        """The most splits on a path from the root to a leaf."""
        return self.tree.depth

    @lazy
    def feature_names(self) -> tuple[str, ...]:
        """The columns' names; ``x0``, ``x1`` and so on if they had none."""
        return tuple(column.name for column in self.schema.columns)

    @property
    def classes(self) -> Any:
        """The sorted classes, or None for regression."""
        return self._classes[0] if len(self._classes) == 1 else list(self._classes) or None

    @lazy
    def feature_importances(self) -> NDArray[np.float64]:
        """Each column's share of the drop in impurity."""
        return read_only(self.tree.feature_importances())

    def predict(self, X: Any, n_jobs: int | None = None) -> NDArray[Any]:
        """Each row's class or value. Equal probabilities give the first class."""
        return self.predict_encoded(self._encode(X), n_jobs)

    def predict_proba(self, X: Any, n_jobs: int | None = None) -> Any:
        """Rows by `classes`: each class's share of the training weight in the row's leaf."""
        return self.predict_proba_encoded(self._encode(X), n_jobs)

    def apply(self, X: Any, n_jobs: int | None = None) -> NDArray[np.int64]:
        """The leaf that each row reaches."""
        return self.tree.apply(self._encode(X), n_jobs)

    def decision_path(self, X: Any, n_jobs: int | None = None) -> Any:
        """A CSR matrix, rows by nodes, with a 1 for each node that a row passes."""
        return self.decision_path_encoded(self._encode(X), n_jobs)

    def _encode(self, X: Any) -> _Table:
        # A service that predicts single rows starts sooner without this.
        from oxcart.data.tables import encode_for_prediction

        return encode_for_prediction(X, self.schema)

    def predict_encoded(self, table: _Table, n_jobs: int | None = None) -> NDArray[Any]:
        """`predict` for a table that `oxcart.data.tables` has encoded."""
        classes = self._classes
        if len(classes) == 1:
            return classes[0].take(self.tree.predict_classes(table, n_jobs))
        n_outputs = len(self.schema.targets)
        if not classes:
            values = self.tree.predict_values(table, n_jobs)
            return values if n_outputs == 1 else values.reshape(-1, n_outputs)
        codes = self.tree.predict_classes(table, n_jobs).reshape(-1, n_outputs)
        alike = len({labels.dtype.kind for labels in classes}) == 1
        columns = [labels[output] for labels, output in zip(classes, codes.T, strict=True)]
        return np.stack(columns, axis=1, dtype=None if alike else object)

    def predict_proba_encoded(self, table: _Table, n_jobs: int | None = None) -> Any:
        """`predict_proba` for a table that `oxcart.data.tables` has encoded."""
        self._require_classes()
        return self._shaped(self.tree.predict_values(table, n_jobs), -1)

    def decision_path_encoded(self, table: _Table, n_jobs: int | None = None) -> Any:
        """`decision_path` for a table that `oxcart.data.tables` has encoded."""
        from scipy.sparse import csr_matrix

        starts, passed = self.tree.decision_path(table, n_jobs)
        shape = len(starts) - 1, self.tree.node_count
        return csr_matrix((np.ones_like(passed), passed, starts), shape=shape)

    def _require_classes(self) -> None:
        if not self._classes:
            raise ValueError("A regression model has no classes, so it gives no probabilities.")

    def _shaped(self, flat: NDArray[np.float64], *leading: int) -> Any:
        """Give the core's values their last axis: classes, or outputs where there are several."""
        if len(self._classes) == 1:
            return flat.reshape(*leading, len(self._classes[0]))
        if not self._classes:
            n_outputs = len(self.schema.targets)
            return flat.reshape(leading if n_outputs == 1 else (*leading, n_outputs))
        *ends, total = np.cumsum([len(labels) for labels in self._classes])
        return [part.copy() for part in np.split(flat.reshape(*leading, total), ends, axis=-1)]

    @lazy
    def _rows(self) -> _core.RowPredictor:
        labels = [python_values(labels) for labels in self._classes]
        return _core.RowPredictor(self.tree, self.schema, labels, rows)

    def predict_one(self, row: Row) -> Any:
        """One row's class or value, as a plain Python value.

        ``row`` maps column names to values, or lists the values in the columns' order. None and
        NaN are missing values, and an absent key is an error.
        """
        return self._rows.predict(row)

    def predict_proba_one(self, row: Row) -> Any:
        """Probabilities in the order of `classes`, for a row as `predict_one` takes it."""
        self._require_classes()
        return self._rows.predict_proba(row)

    def encode_row(self, row: Row) -> list[float]:
        """The floats that the tree sees of a row; `oxcart.model.schema.Column` describes them."""
        return self._rows.encode(row)

    def pruning_path(self, *, distinct: bool = True) -> tuple[NDArray[np.float64], ...]:
        """Rising alphas from 0, and the total impurity of the leaves that `prune` keeps at each.

        With ``distinct=False`` there is an entry per collapse, as in scikit-learn, so tied
        collapses repeat their alpha.
        """
        return self.tree.pruning_path(distinct)

    def prune(self, ccp_alpha: float | None = None, *, n_leaves: int | None = None) -> Self:
        """A smaller model, without refitting. Give one of the two arguments.

        ``ccp_alpha`` gives the tree that a fit with it would. ``n_leaves`` gives the largest tree
        on the pruning path with at most that many leaves; the path can skip sizes.
        """
        if ccp_alpha is not None and n_leaves is None:
            return type(self)(self.tree.prune(ccp_alpha), self.schema)
        if n_leaves is None or ccp_alpha is not None:
            raise ValueError("prune takes exactly one of ccp_alpha and n_leaves.")
        if not isinstance(n_leaves, int | np.integer) or n_leaves < 1:
            raise ValueError(f"n_leaves must be a whole number of at least 1, got {n_leaves!r}.")
        return type(self)(self.tree.prune_to_leaves(min(n_leaves, self.n_leaves)), self.schema)

    def simplify(self) -> Self:
        """A model without the splits whose leaves all predict the same.

        `predict` gives what it gave. Probabilities become those of the merged leaves.
        """
        return type(self)(self.tree.simplify(), self.schema)

    def shap_values(self, X: Any, n_jobs: int | None = None) -> Any:
        """Exact TreeSHAP values: rows by columns, and by classes or several numeric outputs.

        Summed over the columns and added to `expected_value`, they give `predict_proba`, or
        `predict` for regression. An unknown column follows both branches by training weight.
        """
        flat = self.tree.shap_values(self._encode(X), n_jobs)
        return self._shaped(flat, -1, len(self.schema.columns))

    @property
    def expected_value(self) -> Any:
        """The weighted mean of the training rows' predicted probabilities or values."""
        mean = self._shaped(self.tree.expected_value())
        return mean if isinstance(mean, list) or mean.ndim else float(mean)
