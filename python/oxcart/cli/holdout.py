"""The test rows of ``oxcart fit --test``: a share of the table, or a file of their own."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import polars as pl

from oxcart.cli import terminal
from oxcart.cli.file_options import open_table
from oxcart.cli.models import AnyModel
from oxcart.cli.paths import is_input
from oxcart.cli.scoring import Scored, require_rows, score_file
from oxcart.data.preparation import Labels
from oxcart.data.reading.advice import TableError
from oxcart.data.reading.files import TableFile
from oxcart.data.reading.options import ReadOptions
from oxcart.data.roles import ColumnChoices
from oxcart.fitting.folds import make_folds
from oxcart.fitting.grouping import Grouping, find_groups, row_facts
from oxcart.fitting.keys import ranking_of
from oxcart.fitting.problem import prepare
from oxcart.fitting.settings import Settings
from oxcart.text import quoted


def held_out_rows(
    X: pl.DataFrame, labels: Labels, settings: Settings, share: float
) -> tuple[pl.Series, Grouping]:
    """Whether each row is a test row, and which rows went together.

    The same rows are chosen whatever their order in the file.
    """
    grouping = Grouping()
    if labels.times is None:
        is_test, grouping = _some_folds(X, labels, settings, share)
    else:
        # The latest rows, cut at the change of time that is nearest to the share.
        times, counts = np.unique(labels.times.to_numpy(), return_counts=True)
        later = 1 - counts.cumsum()[:-1] / len(labels.times)
        last = times[np.abs(later - share).argmin() if len(later) else 0]
        is_test = pl.Series(labels.times.to_numpy() > last)
    if not is_test.any():
        unit = "rows" if labels.times is None else "different times"
        raise ValueError(f"The table has too few {unit} to hold some out for --test.")
    return is_test, grouping


def _some_folds(
    X: pl.DataFrame, labels: Labels, settings: Settings, share: float
) -> tuple[pl.Series, Grouping]:
    """A share of 0.3 is 3 of 10 folds, which are stratified by class and keep groups whole."""
    plain = Settings(settings.criterion, categorical_features=settings.categorical_features)
    # A table of counts has had its rows repeated already.
    problem, schema, *_ = prepare(
        X, labels.y, plain._replace(weight_kind="sampling"), labels.weights
    )
    (table, targets, weights, _), n_jobs = problem, settings.n_jobs
    columns = dict(enumerate(schema.columns))
    facts = row_facts(ranking_of(table, weights, n_jobs), table, columns, targets, weights, n_jobs)
    grouping = find_groups(facts, targets, weights, settings, labels.groups)
    count = Fraction(share).limit_denominator(100).denominator
    folds = make_folds(facts.keys, targets, weights, settings, grouping, cv=count)
    is_test = np.zeros(X.height, np.bool_)
    if folds:
        wanted = min(max(round(share * len(folds)), 1), len(folds) - 1)
        # Rows take their folds in turn, so evenly spaced ones share out even a rare class fairly.
        for fold in (np.arange(wanted) + 0.5) * len(folds) / wanted:
            is_test[folds[int(fold)][1]] = True
    return pl.Series(is_test), grouping


class HeldOutFile:
    """The file of ``--test FILE``. It is opened before the fit, so that a mistake shows early."""

    def __init__(
        self, path: Path, training: Sequence[Path], reading: ReadOptions, columns: ColumnChoices
    ) -> None:
        self._path = path
        # Line numbers belong to the training file.
        self._reading = replace(reading, drop_lines=())
        with self._naming():
            self._file = open_table(path, self._reading)
            self._file.names.find(columns.target)
        if seen := next((own for own in self._file.paths if is_input(own, training)), None):
            terminal.note(f"{seen} is learnt from too, so the test scores flatter the model.")
        self._weight = columns.weight
        if self._weight and not self._file.names.matches(self._weight):
            terminal.note(f"{path} has no column {quoted(self._weight)}, so its rows weigh alike.")
            self._weight = None

    def score(self, model: AnyModel) -> Scored:
        with self._naming(), terminal.progress("Testing") as progress:
            reading = self._reading.after(model.schema.reading)
            file = TableFile(self._file.paths, reading, terminal.note)
            return require_rows(score_file(model, file, None, self._weight, progress))

    @contextmanager
    def _naming(self) -> Iterator[None]:
        """The remedies of an error would apply to the training file too, so they are replaced."""
        try:
            yield
        except ValueError as error:
            if not (isinstance(error, TableError) and error.remedies):
                raise ValueError(f"In the test file {self._path}: {error}") from None
            raise ValueError(
                f"In the test file {self._path}: {error.finding}\n"
                "  Fit without --test, then use oxcart evaluate, whose options apply to that file."
            ) from None
