"""From an array, a sparse matrix or a data frame to the table of floats that the core reads."""

from oxcart.data.tables.encoding import (
    TableEncoder,
    UnknownLevelsWarning,
    column_of,
    encode_for_fit,
    encode_for_prediction,
    has_names,
    shape_of,
    takes_numbers,
)

__all__ = [
    "TableEncoder",
    "UnknownLevelsWarning",
    "column_of",
    "encode_for_fit",
    "encode_for_prediction",
    "has_names",
    "shape_of",
    "takes_numbers",
]
