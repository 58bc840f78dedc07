"""Predicting from raw rows and tables with one fitted tree or many."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from itertools import compress
from typing import TYPE_CHECKING, Any, Generic, Literal, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from oxcart import _core
from oxcart.data import rows
from oxcart.docstrings import described
from oxcart.schema.calendar import part_sources
from oxcart.schema.frozen import Frozen, lazy, read_only
from oxcart.schema.labels import as_durations, class_arrays, class_costs, codes_of, python_values
from oxcart.schema.nodes import Nodes
from oxcart.schema.types import Reading, Schema, Score

if TYPE_CHECKING:
    from oxcart._core import _Table
    from oxcart.data.tables.encoding import TableEncoder

Row: TypeAlias = Mapping[str, Any] | Sequence[Any] | NDArray[Any]
Costs: TypeAlias = Mapping[Any, float] | Sequence[Mapping[Any, float]]

_Fitted = TypeVar("_Fitted", _core.Tree, _core.Forest)


@described
class Predictor(Frozen, Generic[_Fitted]):
    """What `oxcart.Model` and `oxcart.Forest` share: the core's tree or trees, and their schema."""

    schema: Schema
    _fitted: _Fitted
    _classes: list[NDArray[Any]]
    _durations: bool

    def __init__(self, fitted: _Fitted, schema: Schema) -> None:
        vars(self).update(
            _fitted=fitted,
            schema=schema,
            _classes=class_arrays(schema.targets),
            _durations=all(target.is_duration for target in schema.targets),
        )

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Predictor):
            return NotImplemented
        return self._fitted == other._fitted and self.schema == other.schema

    def __hash__(self) -> int:
        return hash((self._fitted.node_count, self.schema))

    def _to_bytes(self) -> bytes:
        """What a pickle holds: the model file in its binary encoding."""
        return _core.encode_model(self._fitted, self.schema, for_pickle=True)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file: JSON for one tree, and binary for a forest.

        Parameters
        ----------
        path
            Where to write. If writing fails, a file that was there stays as it was.
        """
        from oxcart.files import write_file

        write_file(path, _core.encode_model(self._fitted, self.schema))

    @property
    def criterion(self) -> str:
        """The loss that the splits were chosen on."""
        return self._fitted.criterion

    @property
    def weighted(self) -> bool:
        """Whether the training rows had sample weights or class weights."""
        return self._fitted.weighted

    @lazy
    def feature_names(self) -> tuple[str, ...]:
        """The columns' names; ``x0``, ``x1`` and so on if they had none."""
        return tuple(column.name for column in self.schema.columns)

    @property
    def classes(self) -> Any:
        """The sorted classes, or None for regression."""
        return self._classes[0] if len(self._classes) == 1 else list(self._classes) or None

    def _class_code(self, output: int, label: object, option: str = "label") -> int:
        """The position among one output's classes of the one that ``label`` names."""
        if not self._classes:
            raise ValueError(f"A regression has no classes, so it takes no {option}.")
        return codes_of(self._classes[output], [label], option)[0]

    @lazy
    def feature_importances(self) -> NDArray[np.float64]:
        """Each column's share of the drop in impurity."""
        shares, count = self._fitted.feature_importances(), len(self.schema.columns)
        np.add.at(shares, self._part_sources, shares[count:])
        return read_only(shares[:count])

    @lazy
    def _is_used(self) -> list[bool]:
        tested, count = self._fitted.tested_columns(), len(self.schema.columns)
        np.logical_or.at(tested, self._part_sources, tested[count:])
        return list(tested[:count].tolist())

    @lazy
    def used_columns(self) -> tuple[str, ...]:
        """The names of the columns that some split tests. A row or a table needs no others."""
        return tuple(compress(self.feature_names, self._is_used))

    @lazy
    def _part_sources(self) -> list[int]:
        return part_sources(self.schema.columns)

    @property
    def scores(self) -> tuple[Score, ...]:
        """The figures that were recorded with the model, such as its AUC on test rows."""
        return self.schema.scores

    def with_scores(self, scores: Iterable[Score]) -> Self:
        """The same model with these recorded scores in place of its own.

        Parameters
        ----------
        scores
            The figures to record. One that is not finite is left out.
        """

        def finite(number: float | None) -> float | None:
            return float(number) if number is not None and math.isfinite(number) else None

        kept = tuple(
            Score(name, float(value), source, int(n_rows), finite(baseline), finite(error))
            for name, value, source, n_rows, baseline, error in scores
            if finite(value) is not None
        )
        return type(self)(self._fitted, self.schema._replace(scores=kept))

    def _with_reading(self, reading: Reading) -> Self:
        """The model of a file that was read so. A plain file gives the model of a data frame."""
        is_plain = reading in (Reading(), Reading(decimal="."))
        return type(self)(self._fitted, self.schema._replace(reading=None if is_plain else reading))

    def _with_exposure(self, name: str) -> Self:
        """The model whose rates came from counts of events and the column of this name."""
        targets = (self.schema.targets[0]._replace(exposure=name),)
        return type(self)(self._fitted, self.schema._replace(targets=targets))

    def _changed(self, fitted: _Fitted) -> Self:
        """A model that may predict otherwise, so the recorded scores no longer describe it."""
        schema = self.schema
        if (schema.scores or schema.support) and fitted != self._fitted:
            # Costs and shrinkage leave the splits, and so their support, as they were.
            has_same_splits = fitted.node_count == self._fitted.node_count
            schema = schema._replace(scores=(), support=schema.support if has_same_splits else ())
        return type(self)(fitted, schema)

    @property
    def costs(self) -> Any:
        """A dict of every class's cost, or None if `with_costs` gave none."""
        if (flat := self._fitted.costs) is None:
            return None
        costs = iter(flat)
        each = [{label: next(costs) for label in python_values(own)} for own in self._classes]
        return each[0] if len(each) == 1 else each

    def with_costs(self, costs: Costs | None) -> Self:
        """A model that predicts the class of the greatest cost times probability.

        The probabilities stay as they are.

        Parameters
        ----------
        costs
            Maps a class to what it costs to miss a row of that class. A class that it does not name
            costs 1, so with ``{"bad": 10}`` and two classes, a row is called bad once that has a
            probability above 1 in 11. Several outputs take a list of mappings. None removes costs.

        Examples
        --------
        >>> model.with_costs({"left": 10}).costs
        {'left': 10.0, 'stayed': 1.0}
        """
        flat = None if costs is None else class_costs(self._classes, costs)
        return self._changed(self._fitted.with_costs(flat))

    @property
    def shrinkage(self) -> float:
        """How far each node's value is drawn toward its ancestors'; 0 is not at all."""
        return self._fitted.shrinkage

    def with_shrinkage(self, shrinkage: float) -> Self:
        """A model with this hierarchical shrinkage in place of its own, without refitting.

        Parameters
        ----------
        shrinkage
            The step from a node's observed value to its child's is divided by
            ``1 + shrinkage / rows``, where ``rows`` is the number of the node's training rows.
        """
        return self._changed(self._fitted.with_shrinkage(shrinkage))

    def predict(self, X: Any, n_jobs: int | None = None) -> NDArray[Any]:
        """Each row's value, or its most probable class under any costs. Ties give the first.

        Examples
        --------
        >>> model.predict(pl.DataFrame({"age": [20, 70], "plan": ["basic", "pro"]})).tolist()
        ['left', 'stayed']
        """
        predicted = self._predict_encoded(self._encode(X, n_jobs), n_jobs)
        return as_durations(predicted) if self._durations else predicted

    def predict_proba(self, X: Any, n_jobs: int | None = None) -> Any:
        """Rows by `classes` of probabilities."""
        return self._predict_proba_encoded(self._encode(X, n_jobs), n_jobs)

    @lazy
    def encoder(self) -> TableEncoder:
        """What turns a table into the floats that a tree sees."""
        # A service that predicts single rows starts sooner without this.
        from oxcart.data.tables.encoding import TableEncoder

        return TableEncoder(self.schema, self._is_used, self._fitted.training_rows)

    def _encode(self, X: Any, n_jobs: int | None) -> _Table:
        return self.encoder.encode(X, n_jobs=n_jobs, reads="used")

    def _predict_encoded(self, table: _Table, n_jobs: int | None = None) -> NDArray[Any]:
        """`predict` for a table that `oxcart.data.tables` has encoded; durations stay floats."""
        classes = self._classes
        if len(classes) == 1:
            return classes[0].take(self._fitted.predict_classes(table, n_jobs))
        n_outputs = len(self.schema.targets)
        if not classes:
            values = self._fitted.predict_values(table, n_jobs)
            return values if n_outputs == 1 else values.reshape(-1, n_outputs)
        codes = self._fitted.predict_classes(table, n_jobs).reshape(-1, n_outputs)
        alike = len({labels.dtype.kind for labels in classes}) == 1
        columns = [labels[output] for labels, output in zip(classes, codes.T, strict=True)]
        return np.stack(columns, axis=1, dtype=None if alike else object)

    def _predict_proba_encoded(self, table: _Table, n_jobs: int | None = None) -> Any:
        """`predict_proba` for a table that `oxcart.data.tables` has encoded."""
        self._require_classes()
        return self._shaped(self._fitted.predict_values(table, n_jobs), -1)

    def decision_path(self, X: Any, n_jobs: int | None = None) -> Any:
        """A CSR matrix, rows by nodes, with a 1 for each node that a row passes."""
        return self._decision_path_encoded(self._encode(X, n_jobs), n_jobs)

    def _decision_path_encoded(self, table: _Table, n_jobs: int | None = None) -> Any:
        """`decision_path` for a table that `oxcart.data.tables` has encoded."""
        from scipy.sparse import csr_matrix

        ones, nodes, starts = self._fitted.decision_path(table, n_jobs)
        return csr_matrix((ones, nodes, starts), shape=(len(starts) - 1, self._fitted.node_count))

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
        return _core.RowPredictor(self._fitted, self.schema, labels, self._is_used, rows)

    def predict_one(self, row: Row) -> Any:
        """One row's class or value, as a plain Python value.

        Examples
        --------
        >>> model.predict_one({"age": 20, "plan": "basic"})
        'left'
        >>> model.predict_one([70, None])
        'stayed'
        """
        if not self._durations:
            return self._rows.predict(row)
        predicted = self._rows.predict(row)
        if isinstance(predicted, list):
            return [timedelta(microseconds=round(each)) for each in predicted]
        return timedelta(microseconds=round(predicted))

    def predict_proba_one(self, row: Row) -> Any:
        """One row's probabilities, in the order of the classes."""
        self._require_classes()
        return self._rows.predict_proba(row)

    def _encode_row(self, row: Row) -> list[float]:
        """The floats that a tree sees of a row, as `oxcart.schema.types.Column` describes them."""
        return self._rows.encode(row)

    def shap_values(self, X: Any, n_jobs: int | None = None) -> Any:
        """Exact TreeSHAP values: rows by columns, and by classes or several numeric outputs.

        Summed over the columns and added to `expected_value`, they give `predict_proba`, or
        `predict` for regression. An unknown column follows both branches by training weight.
        """
        flat = self._fitted.shap_values(self._encode(X, n_jobs), self._part_sources, n_jobs)
        return self._shaped(flat, -1, len(self.schema.columns))

    @property
    def expected_value(self) -> Any:
        """The weighted mean of the training rows' predicted probabilities or values."""
        mean = self._shaped(self._fitted.expected_value())
        return mean if isinstance(mean, list) or mean.ndim else float(mean)


@described
class TreePredictor(Predictor[_core.Tree]):
    """A tree and its schema: all of `oxcart.Model` but what renders it."""

    def __repr__(self) -> str:
        return (
            f"<oxcart.Model: {self.criterion}, {len(self.schema.columns)} columns, "
            f"{self.n_leaves} leaves, depth {self.depth}>"
        )

    @property
    def tree(self) -> _core.Tree:
        """The core's tree, which takes encoded tables."""
        return self._fitted

    @lazy
    def nodes(self) -> Nodes:
        """The nodes, as read-only arrays under scikit-learn's names."""
        return Nodes(self.tree, self.schema)

    @property
    def n_leaves(self) -> int:
        """The number of leaves."""
        return self.tree.n_leaves

    @property
    def depth(self) -> int:
        """The most splits on a path from the root to a leaf."""
        return self.tree.depth

    def apply(self, X: Any, n_jobs: int | None = None) -> NDArray[np.int64]:
        """The leaf that each row reaches."""
        return self.tree.apply(self._encode(X, n_jobs), n_jobs)

    def row_path(self, row: Row) -> list[int]:
        """The nodes that one row passes, from the root to its leaf."""
        return self.tree.path(self._encode_row(row))

    def pruning_path(self, *, distinct: bool = True) -> tuple[NDArray[np.float64], ...]:
        """Rising alphas from 0, and the total impurity of the leaves that `prune` keeps at each.

        Parameters
        ----------
        distinct
            Whether each alpha comes once. With False there is an entry per collapse, as in
            scikit-learn, so tied collapses repeat their alpha.
        """
        return self.tree.pruning_path(distinct)

    def prune(
        self,
        alpha: float | None = None,
        /,
        *,
        ccp_alpha: float | None = None,
        n_leaves: int | None = None,
        objective: Literal["impurity", "error"] = "impurity",
    ) -> Self:
        """A smaller model, without refitting. Give either ``ccp_alpha`` or ``n_leaves``.

        Parameters
        ----------
        alpha, ccp_alpha
            Gives the tree that a fit with it would. Without its name it must be a float, since a
            whole number could be meant as the leaves.
        n_leaves
            Gives the best subtree of at most that many leaves, and of equally good ones the
            smallest. It need not be on the pruning path.
        objective
            What "best" means for ``n_leaves``: the least training "impurity", or the least
            training "error", which is the weight in the wrong class, times any costs. In
            regression the two are the same. Any category or split penalty that the fit charged
            counts as impurity.

        Examples
        --------
        >>> model.n_leaves, model.prune(n_leaves=2).n_leaves, model.prune(ccp_alpha=0.5).n_leaves
        (3, 2, 1)
        """
        if isinstance(alpha, int | np.integer) and alpha > 0:
            raise ValueError(
                f"prune({alpha}) could mean two things. Write prune(n_leaves={alpha}) for a tree "
                f"of that many leaves, or prune(ccp_alpha={alpha}) for that cost per leaf."
            )
        given = [each for each in (alpha, ccp_alpha, n_leaves) if each is not None]
        ccp_alpha = ccp_alpha if alpha is None else alpha
        if len(given) != 1:
            raise ValueError("prune takes exactly one of ccp_alpha and n_leaves.")
        if objective not in ("impurity", "error"):
            raise ValueError(f"objective must be 'impurity' or 'error', got {objective!r}.")
        if ccp_alpha is not None:
            if objective != "impurity":
                raise ValueError("ccp_alpha prunes by impurity; objective='error' needs n_leaves.")
            return self._changed(self.tree.prune(ccp_alpha))
        if not isinstance(n_leaves, int | np.integer) or n_leaves < 1:
            raise ValueError(f"n_leaves must be a whole number of at least 1, got {n_leaves!r}.")
        n_leaves = min(n_leaves, self.n_leaves)
        return self._changed(self.tree.best_subtree(n_leaves, objective == "error"))

    def simplify(self) -> Self:
        """A model without the splits whose leaves all predict the same.

        `predict` gives what it gave. Probabilities become those of the merged leaves.
        """
        return self._changed(self.tree.simplify())
