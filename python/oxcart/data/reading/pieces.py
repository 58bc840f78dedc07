"""Joining the pieces of a column, which come from the blocks of a file or from several files."""

from collections.abc import Sequence

import polars as pl

from oxcart.data.reading.text import as_text


def types_of(pieces: Sequence[pl.Series]) -> set[pl.DataType]:
    """The types of the pieces that have values. That of an empty one is a guess."""
    return {piece.dtype for piece in pieces if piece.count()}


def joined_in_one_type(pieces: Sequence[pl.Series], types: set[pl.DataType]) -> pl.Series | None:
    """One column, unless the ``types`` hold different kinds of value."""
    dtype = _common_type(types) if len(types) > 1 else next(iter(types), pieces[0].dtype)
    if dtype is None:
        return None
    return pl.concat(piece if piece.dtype == dtype else piece.cast(dtype) for piece in pieces)


def _common_type(types: set[pl.DataType]) -> pl.DataType | None:
    if all(dtype.is_numeric() for dtype in types):
        frames = [pl.DataFrame(schema={"": one}) for one in types]
        return pl.concat(frames, how="vertical_relaxed").dtypes[0]
    # A model counts microseconds, so nothing that it keeps is lost.
    if all(dtype == pl.Duration for dtype in types):
        return pl.Duration("us")
    if all(dtype in (pl.Date, pl.Datetime) for dtype in types):
        zones = {getattr(dtype, "time_zone", None) for dtype in types}
        if len(zones) == 1 or None not in zones:
            return pl.Datetime("us", zones.pop() if len(zones) == 1 else "UTC")
    if all(dtype in (pl.Enum, pl.Categorical) for dtype in types):
        # Some parts may list fewer levels, as long as one order holds them all.
        orders = [dtype.categories.to_list() for dtype in types if isinstance(dtype, pl.Enum)]
        longest = max(orders, key=len, default=[])
        fits = all([*filter({*order}.__contains__, longest)] == order for order in orders)
        return pl.Enum(longest) if fits and len(orders) == len(types) else pl.Categorical()
    return None


def joined_as_text(pieces: Sequence[pl.Series], decimal: str | None) -> pl.Series:
    """One column of text, from pieces whose types disagree.

    The file is never read again: pieces that were cast are written back as text. That restores
    whole numbers letter for letter, but fractions and dates only in value.
    """
    if decimal == ",":
        pieces = [as_text(p).str.replace("[.]", ",") if p.dtype.is_float() else p for p in pieces]
    return pl.concat(map(as_text, pieces))
