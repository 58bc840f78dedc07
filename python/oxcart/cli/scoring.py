"""Scoring a model on the files that a command names."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from oxcart.cli import terminal
from oxcart.cli.file_options import open_table
from oxcart.cli.paths import is_input
from oxcart.data.reading.advice import TableError
from oxcart.data.reading.files import TableFile
from oxcart.data.reading.options import ReadOptions
from oxcart.data.roles import ColumnChoices
from oxcart.evaluation.files import Scored, score_file
from oxcart.model.loading import AnyModel
from oxcart.text import quoted


def score(model: AnyModel, file: TableFile, target: str | None, weight: str | None) -> Scored:
    """`score_file` with a progress bar, for a file that must have some rows to score."""
    with terminal.progress("Scoring") as progress:
        scored = score_file(model, file, target, weight, progress)
    if not scored.tally.rows:
        raise ValueError("No row has a value in the target column, so there is nothing to score.")
    return scored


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
        with self._naming():
            reading = self._reading.after(model.schema.reading)
            file = TableFile(self._file.paths, reading, terminal.note)
            return score(model, file, None, self._weight)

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
