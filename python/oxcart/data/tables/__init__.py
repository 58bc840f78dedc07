"""From an array, a sparse matrix or a data frame to the table of floats that the core reads."""

from oxcart.data.tables.encoding import (
    TableEncoder,
    UnknownLevelsWarning,
    cells_of,
    column_of,
    encode_for_fit,
    encode_for_prediction,
    has_names,
    rows_of,
    shape_of,
    takes_numbers,
)

__all__ = [
    "TableEncoder",
    "UnknownLevelsWarning",
    "cells_of",
    "column_of",
    "encode_for_fit",
    "encode_for_prediction",
    "has_names",
    "rows_of",
    "shape_of",
    "takes_numbers",
]
