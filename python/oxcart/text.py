"""Counting, quoting and listing, for messages."""

from collections.abc import Callable, Sequence
from typing import Any

_MOST_QUOTED_LETTERS = 60


def counted(count: int, noun: str) -> str:
    """``1 row`` or ``1,200 rows``."""
    plural = {"leaf": "leaves", "class": "classes"}.get(noun, f"{noun}s")
    return f"{count:,} {noun if count == 1 else plural}"


def quoted(text: object) -> str:
    """A user's text for a message: short, and with its control characters escaped."""
    text = str(text)
    is_short = len(text) <= _MOST_QUOTED_LETTERS
    return repr(text if is_short else text[: _MOST_QUOTED_LETTERS - 3] + "...")


def listed(
    items: Sequence[Any],
    between: str = ", ",
    *,
    most: int = 12,
    word: Callable[[Any], str] = quoted,
) -> str:
    """The first few items, each as ``word`` writes it, and how many more there are."""
    shown, rest = between.join(map(word, items[:most])), len(items) - most
    return f"{shown} and {rest:,} more" if rest > 0 else shown
