"""Joining the pieces of a column, which come from the blocks of a file or from several files."""

from collections.abc import Sequence

import polars as pl

from oxcart.data.reading.text import as_text


def types_of(pieces: Sequence[pl.Series]) -> set[pl.DataType]:
    """The types of the pieces that have values. That of an empty one is a guess."""
    return {piece.dtype for piece in pieces if piece.count()}


def joined_in_one_type(pieces: Sequence[pl.Series], types: set[pl.DataType]) -> pl.Series | None:
    """One column, unless the ``types`` differ by more than the width of their numbers."""
    if len(types) > 1 and not all(dtype.is_numeric() for dtype in types):
        return None
    dtype = next(iter(types), pieces[0].dtype)
    if len(types) > 1:
        frames = [pl.DataFrame(schema={"": one}) for one in types]
        dtype = pl.concat(frames, how="vertical_relaxed").dtypes[0]
    return pl.concat(piece if piece.dtype == dtype else piece.cast(dtype) for piece in pieces)


def joined_as_text(pieces: Sequence[pl.Series], decimal: str | None) -> pl.Series:
    """One column of text, from pieces whose types disagree.

    The file is never read again: pieces that were cast are written back as text. That restores
    whole numbers letter for letter, but fractions and dates only in value.
    """
    if decimal == ",":
        pieces = [as_text(p).str.replace("[.]", ",") if p.dtype.is_float() else p for p in pieces]
    return pl.concat(map(as_text, pieces))
