"""The fitted tree that users hold."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from oxcart.predictor import Row, TreePredictor

if TYPE_CHECKING:
    from oxcart.render.describe.explanation import Explanation
    from oxcart.render.describe.rules import Rule


class Model(TreePredictor):
    """A fitted tree with its columns' names, kinds and levels, and its classes.

    A model comes from an estimator's ``model_`` or from `oxcart.load`. It never changes, so any
    number of threads and forked processes can share it. Methods take ``X`` as an array, a sparse
    matrix or a data frame, whose columns are matched by name. With several outputs, whatever is
    given per class comes as a list with an item per output.
    """

    def rules(self) -> list[Rule]:
        """A rule for each leaf, which prints as a sentence."""
        from oxcart.render.describe.rules import rules

        return rules(self)

    def explain(self, row: Row) -> Explanation:
        """One row's path from the root to its leaf."""
        from oxcart.render.describe.explanation import explain

        return explain(self, row)

    def to_html(self) -> str:
        """A self-contained page with the tree, its rules and importances, and a form."""
        from oxcart.render.describe.page import to_html

        return to_html(self)

    def _repr_html_(self) -> str:
        from oxcart.render.describe.page import notebook_html

        return notebook_html(self)

    def to_sql(
        self,
        dialect: str,
        output: str = "prediction",
        label: Any = None,
        target: str | int | None = None,
    ) -> str:
        """One expression for ``SELECT <it> FROM t``, in "sqlite", "duckdb" or "postgres".

        ``output`` is "prediction", "leaf", or the "probability" of the class ``label``.
        ``target`` is the name or position of one output among several.
        """
        from oxcart.render.export.sql import to_sql

        return to_sql(self, dialect, output, label, target)

    def to_python(self) -> str:
        """Source without dependencies that defines ``predict(row)`` for a mapping."""
        from oxcart.render.export.python import to_python

        return to_python(self)

    def to_onnx(self) -> Any:
        """An ONNX model with double thresholds. It needs the ``onnx`` extra."""
        from oxcart.render.export.onnx import to_onnx

        return to_onnx(self)
