"""The texts that an export must take for each level of a column."""

import unicodedata

from oxcart.model.schema import Column
from oxcart.model.spelling import spellings


def trimmed_spellings(column: Column) -> dict[str, int]:
    """The code of the level that each text without padding stands for.

    Neither SQL nor ONNX can compose accents everywhere, so the decomposed forms are listed too.
    """
    codes = spellings(column)
    decomposed = {unicodedata.normalize("NFD", text): code for text, code in codes.items()}
    return codes | decomposed
