"""The texts that an export must take for each level of a column."""

import unicodedata

from oxcart.schema.spelling import spellings
from oxcart.schema.types import Column


def trimmed_spellings(column: Column) -> dict[str, int]:
    """The code of the level that each text without padding stands for.

    Neither SQL nor ONNX can compose accents everywhere, so the decomposed forms are listed too.
    """
    codes = spellings(column)
    decomposed = {unicodedata.normalize("NFD", text): code for text, code in codes.items()}
    return codes | decomposed
