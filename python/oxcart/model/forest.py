"""The fitted forest that users hold."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from oxcart import _core
from oxcart.docstrings import described
from oxcart.model.tree import Model
from oxcart.predictor import Predictor
from oxcart.schema.frozen import lazy, read_only
from oxcart.schema.labels import as_durations
from oxcart.schema.types import Column, Schema

if TYPE_CHECKING:
    from oxcart._core import _Table


class Importances(NamedTuple):
    """For each column, the mean over the trees and the standard error of that mean."""

    mean: NDArray[np.float64]
    error: NDArray[np.float64]


@described
class Forest(Predictor[_core.Forest]):
    """Fitted trees whose predictions are averaged, with their columns and classes.

    A forest comes from a forest estimator's ``model_`` or from `oxcart.load`. Like a `Model`, it
    never changes, needs only numpy, and takes ``X`` as an array, a sparse matrix or a data frame.
    Its probabilities or values are the means of its trees', on any number of threads.

    Calls that describe one tree, such as ``rules`` or ``prune``, are on each of `trees`.

    Examples
    --------
    >>> import oxcart, polars as pl
    >>> X = pl.DataFrame({"age": [22, 25, 31, 38, 52, 60], "plan": ["basic", "pro"] * 3})
    >>> y = ["left", "stayed", "left", "stayed", "stayed", "stayed"]
    >>> model = oxcart.RandomForestClassifier(50, random_state=0).fit(X, y).model_
    >>> model.n_trees, model.predict_proba(X).shape
    (50, (6, 2))
    """

    def __repr__(self) -> str:
        return (
            f"<oxcart.Forest: {self.criterion}, {len(self.schema.columns)} columns, "
            f"{self.n_trees} trees, {self.n_leaves} leaves>"
        )

    if not TYPE_CHECKING:
        # Hidden from type checkers, which would otherwise accept any misspelt name.
        def __getattr__(self, name: str) -> Any:
            if not name.startswith("_") and hasattr(Model, name) and not hasattr(Forest, name):
                raise AttributeError(
                    f"{name} suits only one tree, and this is a forest of {self.n_trees}. "
                    f"Each of its trees has it, as in forest.trees[0].{name}."
                )
            return object.__getattribute__(self, name)

    @property
    def forest(self) -> _core.Forest:
        """The core's forest, which takes encoded tables."""
        return self._fitted

    @lazy
    def trees(self) -> tuple[Model, ...]:
        """Each tree as a `Model`. They share the forest's memory."""
        schema = self.schema._replace(scores=())
        return tuple(Model(tree, schema) for tree in self.forest.trees)

    @property
    def n_trees(self) -> int:
        """The number of trees."""
        return self.forest.n_trees

    @property
    def n_leaves(self) -> int:
        """The number of leaves in all the trees."""
        return (self.forest.node_count + self.n_trees) // 2

    @lazy
    def node_starts(self) -> NDArray[np.int64]:
        """Tree ``i`` has the columns from entry ``i`` up to entry ``i + 1`` of `decision_path`."""
        return read_only(np.cumsum([0, *(tree.node_count for tree in self.forest.trees)]))

    def apply(self, X: Any, n_jobs: int | None = None) -> NDArray[np.int64]:
        """Rows by trees: the leaf that each row reaches in each tree."""
        return self.forest.apply(self._encode(X, n_jobs), n_jobs).reshape(-1, self.n_trees)

    def with_trees(self, trees: Iterable[Model]) -> Self:
        """A forest with these trees after its own, which take on its shrinkage and costs.

        Parameters
        ----------
        trees
            The trees to add. They must have the forest's columns, levels and classes.
        """
        cores, schema = self.forest.trees, self.schema._replace(scores=())
        for model in trees:
            schema = _common_schema(schema, model.schema)
            cores.append(model.tree.with_shrinkage(self.shrinkage).with_costs(self.forest.costs))
        return type(self)(_core.Forest(cores), schema)

    def oob_predict(self, X: Any, in_bag: ArrayLike, n_jobs: int | None = None) -> Any:
        """Each training row's probabilities or values, from only the trees that did not draw it.

        They are shaped as `predict_proba` shapes them, or `predict` in regression. A row that every
        tree drew has NaN.

        Parameters
        ----------
        X
            The table that the forest was fitted on.
        """
        values = self._oob_predict_encoded(self._encode(X, n_jobs), in_bag, n_jobs)
        return as_durations(values) if self._durations else values

    def _oob_predict_encoded(
        self, table: _Table, in_bag: ArrayLike, n_jobs: int | None = None
    ) -> Any:
        """`oob_predict` for a table that `oxcart.data.tables` has encoded."""
        return self._shaped(self.forest.out_of_bag_values(table, self._bags(in_bag), n_jobs), -1)

    def oob_importances(
        self,
        X: Any,
        y: Any,
        in_bag: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        seed: int = 0,
        n_jobs: int | None = None,
    ) -> Importances:
        """Breiman's permutation importance of each column, on the out-of-bag rows.

        For each tree, a column is shuffled among the rows that the tree did not draw. Its
        importance is how much that raises the tree's mean squared error, or half that of its
        probabilities, which for pure leaves is the share of wrong classes. Unlike
        `feature_importances`, it is near 0 for a column of noise. The order of the rows makes no
        difference, as long as the draws are in the same order.

        With one output, each class gets the same total weight. The plain share of errors would
        hardly move, or even fall, when the best predictor of a rare class is shuffled.

        Parameters
        ----------
        X, y, sample_weight
            What the forest was fitted on.
        seed
            Chooses the shuffles.
        """
        from oxcart.data.tables.weights import balancing_factors, sample_weights
        from oxcart.evaluation.outcomes import true_values
        from oxcart.evaluation.output import Output

        outputs = (Output(self, index) for index in range(len(self.schema.targets)))
        columns = [true_values(y, output, output.codes()) for output in outputs]
        targets = np.stack(columns, axis=1, dtype=np.float64)
        weights = sample_weights(sample_weight, len(targets), may_all_be_zero=True)
        if len(self._classes) == len(columns) == 1:
            codes = columns[0].astype(np.intp)
            weights = balancing_factors(codes, weights)[codes] * (1 if weights is None else weights)
        rows = self._encode(X, n_jobs), (targets, weights), self._part_sources, self._bags(in_bag)
        return Importances(*self.forest.permutation_importances(*rows, seed, n_jobs))

    def _bags(self, in_bag: ArrayLike) -> NDArray[np.uint8]:
        counts = np.asarray(in_bag)
        if counts.ndim != 2 or len(counts) != self.n_trees or counts.dtype.kind not in "biuf":
            raise ValueError(
                f"in_bag must hold numbers, with a row for each of the {self.n_trees} trees, "
                f"but it has shape {counts.shape} and dtype {counts.dtype}."
            )
        return (counts if counts.dtype == np.uint8 else (counts != 0).view(np.uint8)).ravel()

    def to_onnx(self) -> Any:
        """An ONNX model with double thresholds. It needs the ``onnx`` extra."""
        from oxcart.render.export.onnx import to_onnx

        return to_onnx(self)


def _common_schema(forest: Schema, tree: Schema) -> Schema:
    """The schema of trees that were fitted on two tables, if those are encoded alike."""
    outputs = ([(it.classes, it.is_duration) for it in each.targets] for each in (forest, tree))
    if next(outputs) != next(outputs) or len(forest.columns) != len(tree.columns):
        raise ValueError("The new trees must have the forest's columns, outputs and classes.")
    return forest._replace(columns=tuple(map(_common_column, forest.columns, tree.columns)))


def _common_column(old: Column, new: Column) -> Column:
    if old == new:
        return old
    if {old.kind, new.kind} == {"float32", "number"}:
        old, new = old._replace(kind="number"), new._replace(kind="number")
    if any(getattr(old, it) != getattr(new, it) for it in ("name", "kind", "levels", "time_zone")):
        raise ValueError(
            f"The new trees' column {new.name!r} differs in its name, kind, levels or zone from "
            f"the forest's {old.name!r}."
        )
    if old.calendar != new.calendar:
        raise ValueError(
            f"The new trees' column {new.name!r} has the calendar parts {list(new.calendar)}, and "
            f"the forest's has {list(old.calendar)}."
        )
    has_missing = max(old.has_missing, new.has_missing, key=[False, None, True].index)
    whole, flag = old.whole and new.whole, old.flag and new.flag
    return old._replace(whole=whole, flag=flag, has_missing=has_missing)
