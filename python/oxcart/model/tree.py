"""The fitted tree that users hold."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from numbers import Integral
from typing import TYPE_CHECKING, Any

from oxcart.docstrings import described
from oxcart.predictor import Row, TreePredictor

if TYPE_CHECKING:
    import polars as pl

    from oxcart.render.wording.rules import Explanation, Rule


def _taking_path_first(method: Callable[..., Any]) -> Callable[..., Any]:
    """Let the method's ``path`` also be given before its other arguments."""

    @functools.wraps(method)
    def call(self: Model, /, *args: Any, **kwargs: Any) -> Any:
        if args and isinstance(args[0], str | os.PathLike):
            return method(self, *args[1:], path=args[0], **kwargs)
        return method(self, *args, **kwargs)

    return call


@described
class Model(TreePredictor):
    """A fitted tree with its columns' names, kinds and levels, and its classes.

    A model comes from an estimator's ``model_`` or from `oxcart.load`. It never changes, so any
    number of threads and forked processes can share it. Methods take ``X`` as an array, a sparse
    matrix or a data frame, whose columns are matched by name. With several outputs, whatever is
    given per class comes as a list with an item per output.

    Examples
    --------
    The examples of the methods go on from this one.

    >>> import oxcart, polars as pl
    >>> X = pl.DataFrame({"age": [22, 25, 31, 38, 52, 60], "plan": ["basic", "pro"] * 3})
    >>> y = ["left", "stayed", "left", "stayed", "stayed", "stayed"]
    >>> model = oxcart.DecisionTreeClassifier().fit(X, y).model_
    >>> model
    <oxcart.Model: gini, 2 columns, 3 leaves, depth 2>
    """

    def rules(self) -> list[Rule]:
        """A rule for each leaf, which prints as a sentence. Every row meets exactly one.

        Examples
        --------
        >>> print(model.rules()[0])
        If age <= 34 and plan is basic, then the class is left
        (2 rows, support 33.3%, confidence 100%).
        """
        from oxcart.render.wording.rules import rules

        return rules(self)

    def explain(self, row: Row) -> Explanation:
        """One row's path from the root to its leaf, which prints as a line for each split.

        Examples
        --------
        >>> model.explain({"age": 24, "plan": "basic"})
        1. age is 24, so age <= 34 (3 rows)
        2. plan is basic, so plan is basic (2 rows)
        Leaf 2: the class is left (2 rows, support 33.3%, confidence 100%).
        """
        from oxcart.render.wording.rules import explain

        return explain(self, row)

    def leaf_table(
        self,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        label: Any = None,
        target: str | int | None = None,
        n_jobs: int | None = None,
    ) -> pl.DataFrame:
        """A polars frame with a row for each leaf, from the highest predicted rate to the lowest.

        Parameters
        ----------
        X, y, sample_weight
            New rows, whose figures stand beside the training rows' in columns that start with
            ``test_``. Without ``y``, they are only counted.
        label
            The class whose share is the ``rate``. By default that is the second of two classes,
            and among more the class that each leaf predicts. In regression the rate is the mean.

        Returns
        -------
        polars.DataFrame
            ``leaf``, ``rule`` and ``prediction``; for a classifier, ``label`` and the model's
            ``probability`` of it; then ``rows``, ``share``, the observed ``rate`` with its 95%
            interval from ``rate_low`` to ``rate_high``, ``lift``, ``cumulative_share`` and
            ``capture``. Under sample weights, shares and rates are weighted, and ``weight`` and
            ``plain_rate`` are added. A tree of rates has ``events`` and ``exposure``. With new
            rows, ``shifted`` marks each leaf whose new rate is clearly not its old one.

        Examples
        --------
        >>> model.leaf_table(label="left").select("rule", "rows", "rate").row(0)
        ('age <= 34 and plan is basic', 2, 1.0)
        """
        from oxcart.evaluation.tally import Tally
        from oxcart.render.wording.frames import Table
        from oxcart.render.wording.leaves import leaf_frame

        tally = Tally.of(self, X, y, sample_weight, n_jobs, target=target, scored=False)
        return Table(leaf_frame(self, tally, label, target))

    def split_table(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        resamples: int = 100,
        n_jobs: int | None = None,
    ) -> pl.DataFrame:
        """A polars frame with a row for each split, and for the columns that rival it.

        Parameters
        ----------
        X, y, sample_weight
            The rows to judge the splits on, which are usually those of the fit.
        resamples
            How often the rows are drawn again, with replacement.

        Returns
        -------
        polars.DataFrame
            ``node``, ``column`` and ``condition``; whether it is the split that is ``used``; its
            ``gain``, as a share of the root's impurity; its ``agreement`` with the used one; its
            ``support``, the share of resamples in which its column wins the node; and the ``low``
            and ``high`` of its threshold in those, which ``range`` gives as text.

        Examples
        --------
        >>> model.split_table(X, y).select("node", "condition", "used").row(0)
        (0, 'age <= 34', True)
        """
        from oxcart.evaluation.splits import problem_of, standings
        from oxcart.render.wording.frames import Table
        from oxcart.render.wording.splits import split_frame

        if not isinstance(resamples, Integral) or not 1 <= resamples <= 100_000:
            raise ValueError(f"resamples must be from 1 to 100,000, not {resamples!r}.")
        problem = problem_of(self, X, y, sample_weight, n_jobs)
        return Table(split_frame(standings(self, problem, resamples, n_jobs)))

    def structure(self) -> Any:
        """The splits as plain dicts, to edit and give to an estimator as its ``structure``.

        Examples
        --------
        >>> model.prune(n_leaves=2).structure()
        {'column': 'age', 'at': 34.5, 'missing': 'right', 'left': 'leaf', 'right': 'leaf'}
        """
        from oxcart.schema.structure import structure_of

        return structure_of(self)

    @_taking_path_first
    def to_html(
        self,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        label: Any = None,
        target: str | int | None = None,
        path: str | os.PathLike[str] | None = None,
        n_jobs: int | None = None,
    ) -> Any:
        """A report as one page: the diagram, the scores, the leaves, and a form to trace a row.

        Parameters
        ----------
        X, y, sample_weight
            New rows, which add their scores, their figures in each leaf, and charts of gains and
            calibration. Without ``y``, they show how the population has shifted.
        path
            An ``.html`` file to write, in place of returning the text. It may also come first, as
            in ``to_html("tree.html", X, y)``.
        """
        from oxcart.evaluation.tally import Tally
        from oxcart.files import write_file
        from oxcart.render.page.report import to_html

        # A mistaken to_html("new.csv") must not overwrite the table.
        if path is not None and not os.fspath(path).lower().endswith((".html", ".htm")):
            raise ValueError(f"The page's file must end in .html, but is {os.fspath(path)!r}.")
        tally = Tally.of(self, X, y, sample_weight, n_jobs, target=target or 0, monitored=True)
        page = to_html(self, tally, label, target)
        if path is None:
            return page
        write_file(path, page.encode())
        return None

    def _repr_html_(self) -> str:
        from oxcart.render.page.report import notebook_html

        return notebook_html(self)

    def to_sql(
        self,
        dialect: str,
        output: str = "prediction",
        label: Any = None,
        target: str | int | None = None,
    ) -> str:
        """One expression for ``SELECT <it> FROM t`` that predicts as the tree does.

        Parameters
        ----------
        dialect
            "sqlite", "duckdb" or "postgres", which read untidy values as the model does; or
            "ansi", which has a plain line for each leaf and needs tidy ones.
        output
            "prediction", "leaf" or "probability".
        label
            The class whose probability is wanted. Of two classes, the default is the second.

        Examples
        --------
        >>> import sqlite3
        >>> database = sqlite3.connect(":memory:")
        >>> query = f"SELECT {model.to_sql('sqlite')} FROM (SELECT 24 AS age, 'basic' AS plan)"
        >>> database.execute(query).fetchall()
        [('left',)]
        >>> database.close()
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
