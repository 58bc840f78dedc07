"""The fitted tree that users hold, and loading it from a file."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from oxcart import _core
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

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_bytes, (_core.encode_model(self.tree, self.schema),)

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


def _from_bytes(data: bytes) -> Model:
    tree, schema = _core.decode_model(data)
    if schema is None:
        raise ValueError("the model is damaged or has been edited: it has no schema")
    return Model(tree, schema)


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model file. Loading runs no code, and checks the whole file.

    Raises ValueError for a file that is truncated, edited, malformed or from a newer oxcart.
    """
    with open(os.fspath(path), "rb") as file:
        try:
            if os.fstat(file.fileno()).st_size > _core.MAX_FILE_BYTES:
                raise ValueError(f"a model file is limited to {_core.MAX_FILE_BYTES} bytes")
            # Some other large file is refused by its first bytes.
            start = file.peek()
            is_json = start.lstrip(b"\xef\xbb\xbf \t\r\n")[:1] in (b"{", b"")
            return _from_bytes(file.read() if is_json else start)
        except ValueError as error:
            raise ValueError(f"Cannot load {os.fspath(path)}: {error}") from None
