"""Text in a column of numbers, booleans or times."""

import re
from typing import Any

from oxcart.data.forks import require_polars_threads
from oxcart.data.reading.advice import TableError
from oxcart.data.tables.floats import FLOAT64_WHOLE
from oxcart.data.tables.sources import Coded, family_of, with_values
from oxcart.schema.spelling import VALUE_MARKERS, markers, plain_value, tidy
from oxcart.schema.types import Column, Reading

_LEADING_ZERO = re.compile(r"0[0-9]+")


def as_numbers(source: Coded) -> Coded | None:
    """A training column as numbers, if each text in it is a number or a missing value.

    Codes are not numbers: neither 007, nor digits too many for float64 to keep.
    """
    missing = markers(VALUE_MARKERS, None)
    numbers = []
    for value in source.distinct:
        if isinstance(value, str):
            text = tidy(value)
            value = plain_value(text, "number")
            if value is None and text not in missing:
                return None
            if isinstance(value, int) and _LEADING_ZERO.fullmatch(text):
                return None
            if value is not None and abs(value) > FLOAT64_WHOLE and text.lstrip("+-").isdigit():
                return None
        elif family_of(value) != "numbers":
            return None
        numbers.append(value)
    spelled = with_values(source, numbers)
    return spelled if spelled.distinct else None


def as_fitted(source: Coded, column: Column, reading: Reading | None) -> Coded:
    """New data with its text read as values of the column's kind, as a file's cells would be."""
    missing, decimal = markers(VALUE_MARKERS, reading), reading.decimal if reading else None
    tidied = {value: tidy(value) for value in source.distinct if isinstance(value, str)}
    texts = [value for value, text in tidied.items() if text not in missing]
    values = [plain_value(tidied[text], column.kind, decimal) for text in texts]
    if None in values:
        values = _by_the_reader(column, reading, texts, texts[values.index(None)])
    read = dict(zip(texts, values, strict=True))
    return with_values(
        source, [read.get(value) if isinstance(value, str) else value for value in source.distinct]
    )


def _by_the_reader(
    column: Column, reading: Reading | None, texts: list[str], example: str
) -> list[Any]:
    """Currencies, units, decimal commas and the many ways to write a date take the file reader."""
    try:
        from oxcart.data.reading.known import read_as_fitted
    except ModuleNotFoundError as error:
        raise TableError(f"Reading text such as {example!r:.40} needs {error.name}.") from None
    require_polars_threads(f"Reading text such as {example!r:.40}")
    # Text with half of a surrogate pair cannot be given to polars.
    cells = [text.encode(errors="replace").decode() for text in texts]
    return read_as_fitted(column, reading or Reading(), cells).to_list()
