"""Scoring a fit on a second file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from oxcart.data.reading.advice import Notify, TableError, TableWarning
from oxcart.data.reading.files import TableFile
from oxcart.data.reading.options import ReadOptions
from oxcart.data.roles import ColumnChoices
from oxcart.evaluation.files import Scored, find_outcomes, score_file
from oxcart.model.loading import AnyModel
from oxcart.progress import Progress
from oxcart.text import quoted


class HeldOutFile:
    """It is opened before the fit, so that a mistake shows early."""

    def __init__(
        self, path: Path, reading: ReadOptions, columns: ColumnChoices, notify: Notify
    ) -> None:
        self._path, self._notify, self._weight = path, notify, columns.weight
        # Line numbers belong to the training file.
        self._reading = replace(reading, drop_lines=(), wanted=[columns.target])
        with self._naming():
            file = TableFile(path, self._reading, notify)
            for name in filter(None, [columns.target, columns.exposure]):
                file.names.find(name)
        self.paths = file.paths
        if self._weight and not file.names.matches(self._weight):
            weight, self._weight = quoted(self._weight), None
            notify(TableWarning(f"{path} has no column {weight}, so its rows weigh alike."))

    def score(self, model: AnyModel, progress: Progress = None) -> Scored:
        with self._naming():
            reading = self._reading.for_model(
                model.schema, *model.used_columns, *self._reading.wanted
            )
            file = TableFile(self.paths, reading, self._notify)
            return score_file(model, file, find_outcomes(model, file, None, self._weight), progress)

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
