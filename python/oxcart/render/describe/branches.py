"""One side of one split as text: as scikit-learn's exporters put it, or as people say it."""

from collections.abc import Callable, Sequence
from itertools import accumulate

from oxcart.render.describe.values import level_set, lone_level, round_threshold, rule_threshold
from oxcart.render.describe.wording import shortened
from oxcart.schema.conditions import Cut, Split, levels_of
from oxcart.schema.types import Column
from oxcart.text import counted

# Lengths in letters.
_LONGEST_LEVEL, _SHORT_LIST, _SAMPLE_LETTERS = 56, 36, 20


def sides(split: Split) -> tuple[bool, bool]:
    """Whether each side is the left one, in the order in which people are shown them.

    The shorter list of levels comes first, so that the other side can be "any other".
    """
    left, right = split.category_codes
    return (False, True) if 0 < len(right) < len(left) else (True, False)


def predicate(
    split: Split,
    left: bool,
    threshold: Callable[[Column, Cut], str] = rule_threshold,
    most_levels: int | None = None,
) -> str:
    """What the node's training rows on one side have in common: ``<= 2.5 or missing``."""
    column = split.column
    if split.present_against_missing:
        return "is not missing" if left else "is missing"
    if column.kind == "category":
        codes, others = split.codes(left), split.codes(not left)
        if most_levels is not None and len(others) < len(codes) > most_levels + 1:
            text = f"not in {level_set(column, others, most_levels)}"
        else:
            text = f"in {level_set(column, codes, most_levels)}"
    elif column.kind == "boolean":
        text = f"is {not left}"
    else:
        text = f"{'<=' if left else '>'} {threshold(column, split.cut)}"
    return f"{text} or missing" if split.saw_missing and split.missing_left == left else text


def branch_test(split: Split, left: bool, most_letters: int | None = None) -> str:
    """One side of a split as people say it: ``<= 3``, ``is no``, ``is A, B or C``.

    It describes the node's training rows. With ``most_letters``, a long list of levels is
    "any other" beside one that fits, and is cut short if it does not fit itself.
    """
    if split.present_against_missing:
        return "is present" if left else "is missing"
    missing = ["missing"] * (split.saw_missing and split.missing_left == left)
    codes, levels = split.codes(left), levels_of(split.column)
    if split.column.kind != "category" and not (split.by_levels and len(codes) == 1):
        bound = round_threshold(split.column, split.cut)
        return " or ".join([f"{'<=' if left else '>'} {bound}", *missing])

    def listed(side: Sequence[int], letters: int | None) -> list[str]:
        """As many of the levels as fit. Only a level that stands alone is shortened."""
        words = [lone_level(levels[code]) for code in side[:letters]]
        if letters is None or len(side) == 1:
            return words if letters is None else [shortened(words[0], _LONGEST_LEVEL)]
        ends = accumulate(len(word) + 2 for word in words)
        return words[: sum(end <= letters + 2 for end in ends)]

    others, few = split.codes(not left), most_letters and min(most_letters, _SHORT_LIST)
    words = listed(codes, few)
    if len(words) < len(codes):
        every = listed(codes, most_letters)
        # Levels that the node never saw go with missing values, so that side is truly the rest.
        is_rest = split.missing_left == left or len(every) < len(codes)
        is_second = left == sides(split)[1]
        if is_rest and is_second and len(listed(others, most_letters)) == len(others):
            words = ["any other"]
        elif len(every) == len(codes):
            words = every
        else:
            words = listed(codes, min(few or 0, _SAMPLE_LETTERS)) or listed(codes[:1], few)
            words.append(counted(len(codes) - len(words), "other"))
    *first, last = words + missing
    return f"is {', '.join(first)} or {last}" if first else f"is {last}"
