"""Writing batches of rows to a file or to standard output."""

import gzip
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import polars as pl

from oxcart.cli import terminal
from oxcart.data.reading.text import is_text
from oxcart.files import replacing
from oxcart.render.wording.text import printable
from oxcart.text import counted

_PARQUET = (".parquet", ".pq")
_OTHER_FORMATS = (
    *(".json", ".jsonl", ".xls", ".xlsx", ".ods", ".feather", ".arrow"),
    *(".zip", ".zst", ".bz2", ".xz"),
)
_MICROSECONDS_AN_HOUR = 3_600_000_000
_FORMULA = r"^\s*[-=+@]\s*\S"
_SIGNED_NUMBER = r"^\s*[-+]\p{Sc}?([0-9.,' ]+([eE][-+]?[0-9]+)?|inf) ?[%\p{Sc}]?\s*$|^\s*-+\s*$"


def check_format(output: Path | None) -> None:
    name = output.name.lower() if output else ""
    if name.removesuffix(".gz").endswith(_OTHER_FORMATS) or name.endswith(".parquet.gz"):
        raise click.UsageError("The output is a .csv, .tsv, .csv.gz or .parquet file.")


def write_batches(batches: Iterable[pl.DataFrame], output: Path | None, raw_text: bool) -> None:
    """Write at least one batch, in the format that the output's name asks for."""
    if output and output.suffix.lower() in _PARQUET:
        _write_parquet(batches, output)
        return
    if not raw_text:
        batches = _without_formulas(batches)
    if output is None:
        on_terminal = terminal.is_terminal()
        for text in _as_csv(map(_escaped, batches) if on_terminal else batches, ","):
            terminal.write(text if on_terminal else text.encode())
        return
    name = output.name.lower()
    separator = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
    with replacing(output) as draft, draft.open("wb") as file:
        for text in _as_csv(batches, separator):
            # Readers take gzip members that follow one another as one stream.
            file.write(gzip.compress(text.encode(), 6) if name.endswith(".gz") else text.encode())


def _as_csv(batches: Iterable[pl.DataFrame], separator: str) -> Iterator[str]:
    for number, batch in enumerate(batches):
        batch = batch.with_columns(_as_clock(c) for c in batch if c.dtype == pl.Duration)
        try:
            yield batch.write_csv(include_header=number == 0, separator=separator)
        except pl.exceptions.PolarsError as error:
            raise ValueError(f"CSV cannot hold a kept column ({error}). Write Parquet.") from None


def _as_clock(durations: pl.Series) -> pl.Series:
    """Lengths of time as ``h:mm:ss``, which spreadsheets and ``read_table`` both read."""
    signed = durations.dt.total_microseconds()
    hours, rest = signed.abs() // _MICROSECONDS_AN_HOUR, signed.abs() % _MICROSECONDS_AN_HOUR
    sign = (signed < 0).replace_strict({True: "-", False: ""}, return_dtype=pl.String)
    return sign + hours.cast(pl.String) + (rest * 1000).cast(pl.Time).dt.to_string(":%M:%S%.f")


def _write_parquet(batches: Iterable[pl.DataFrame], output: Path) -> None:
    # polars cannot append to a Parquet file, but it can stream many files into one.
    with replacing(output) as draft, TemporaryDirectory(prefix="oxcart-") as folder:
        parts = []
        for number, batch in enumerate(batches):
            parts.append(Path(folder, f"{number}.parquet"))
            with _as_os_error(f"a temporary file in {Path(folder).parent}"):
                batch.write_parquet(parts[-1], compression="lz4")
        with _as_os_error(str(output)):
            pl.scan_parquet(parts, glob=False).sink_parquet(draft.absolute())


@contextmanager
def _as_os_error(destination: str) -> Iterator[None]:
    """polars reports a full disk as an error of its own."""
    try:
        yield
    except (pl.exceptions.PolarsError, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise OSError(f"Cannot write {destination}: {reason}") from None


def _without_formulas(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """An apostrophe in front makes a spreadsheet show a cell, instead of running it."""
    marked = 0

    def as_text(cells: pl.Series) -> pl.Series:
        nonlocal marked
        if not (runs := cells.str.contains(_FORMULA)).any():
            return cells
        runs &= ~cells.str.contains(_SIGNED_NUMBER)
        marked += int(runs.sum())
        return ("'" + cells).zip_with(runs.fill_null(False), cells)

    names = None
    for batch in batches:
        names = names or as_text(pl.Series(batch.columns)).to_list()
        columns = [as_text(c.cast(pl.String)) if is_text(c) else c for c in batch]
        yield pl.DataFrame(dict(zip(names, columns, strict=True)))
    if marked:
        terminal.note(
            f"Put an apostrophe before {counted(marked, 'cell')} that a spreadsheet would run as "
            "a formula. --raw-text writes them unchanged."
        )


def _escaped(batch: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame(
        {
            printable(column.name): (
                pl.Series([cell and printable(cell) for cell in column], dtype=pl.String)
                if is_text(column)
                else column
            )
            for column in batch
        }
    )
