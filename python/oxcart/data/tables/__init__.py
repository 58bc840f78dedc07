"""From an array, a sparse matrix or a data frame to the table of floats that the core reads."""

from oxcart.data.tables.encoding import UnknownLevelsWarning

__all__ = ["UnknownLevelsWarning"]
