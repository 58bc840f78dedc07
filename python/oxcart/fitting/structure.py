"""From the splits that a user gives to the core's, with errors that say where a fault lies."""

from __future__ import annotations

import datetime
import difflib
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from decimal import Decimal
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

import numpy as np

from oxcart import _core
from oxcart.data.tables.columns import ColumnEncoder
from oxcart.model.tree import Model
from oxcart.schema.calendar import features_of
from oxcart.schema.conditions import NUMBER_KINDS, levels_of
from oxcart.schema.spelling import encoded_time, plain_value
from oxcart.schema.structure import is_beyond_text, number_threshold, time_threshold
from oxcart.schema.types import Column, Part, Schema
from oxcart.text import listed

if TYPE_CHECKING:
    from oxcart._core import _Given

_SIDES = ("left", "right")
_KEYS = ("column", "part", "at", "levels", "missing", *_SIDES)
_FORMS = {"date": "2024-12-31", "datetime": "2024-12-31 18:30", "time": "18:30"}


class Entry(NamedTuple):
    """One node of a structure: "leaf", "grow" or a split, and how it hangs from the root."""

    content: Any
    parent: Entry | None = None
    side: str = "structure"

    def error(self, problem: str) -> ValueError:
        """An error that starts with the path to the entry, such as ``structure.left.right``."""
        sides, entry = [self.side], self
        while entry.parent:
            entry = entry.parent
            sides.append(entry.side)
        column = self.content.get("column") if isinstance(self.content, Mapping) else None
        what = "" if column is None else f", the split on {column!r:.80}"
        return ValueError(f"In {'.'.join(reversed(sides))}{what}: {problem}.")


def entries_of(structure: Any, n_rows: float = math.inf) -> list[Entry]:
    """The entries level by level, so that the n-th split's children follow 2n - 1 entries."""
    entries = [Entry(structure.structure() if isinstance(structure, Model) else structure)]
    for entry in entries:
        content = entry.content
        if isinstance(content, str) and content in ("leaf", "grow"):
            continue
        if not isinstance(content, Mapping):
            raise entry.error(f"it must be a split, 'leaf' or 'grow', not {content!r:.80}")
        if unknown := [key for key in content if key not in _KEYS]:
            raise entry.error(f"there is no key {unknown[0]!r:.80}. The keys are {listed(_KEYS)}")
        # This also ends a structure that holds itself.
        if len(entries) >= 2 * n_rows:
            raise ValueError(f"The structure has more leaves than the table's {n_rows:,} rows.")
        entries += [Entry(content.get(side, "grow"), entry, side) for side in _SIDES]
    return entries


def parts_named(structure: Any, n_rows: int) -> set[tuple[str | int, Part]]:
    """Each column and calendar part that the structure splits on."""
    splits = [it.content for it in entries_of(structure, n_rows) if not isinstance(it.content, str)]
    return {
        (split["column"], split["part"])
        for split in splits
        if isinstance(split.get("column"), str | int) and split.get("part") in get_args(Part)
    }


def core_structure(
    structure: Any, schema: Schema, n_rows: int, calendar_only: str | None
) -> list[_Given]:
    """The entries as the core takes them, in the order of `entries_of`."""
    features = {(it.name, it.part): (at, it) for at, it in enumerate(features_of(schema.columns))}
    encoders: dict[int, ColumnEncoder] = {}
    given: list[_Given] = []
    first_child = 1
    for entry in entries_of(structure, n_rows):
        if isinstance(entry.content, str):
            given.append("leaf" if entry.content == "leaf" else "grow")
            continue
        feature, column = _feature(entry, schema, features)
        if column.name == calendar_only and not column.part:
            raise entry.error("the folds follow this column, so only its parts can be split")
        if (missing := entry.content.get("missing")) not in (None, *_SIDES):
            raise entry.error(f"missing must be 'left' or 'right', not {missing!r:.80}")
        encoder = encoders.setdefault(feature, ColumnEncoder(column, None))
        at, levels, is_mirrored = _test(entry, encoder)
        children = first_child + is_mirrored, first_child + 1 - is_mirrored
        missing_left = None if missing is None else (missing == "left") != is_mirrored
        split: _core._GivenSplit = {
            "feature": feature,
            "at": at,
            "levels": levels,
            "missing_left": missing_left,
            "children": children,
        }
        given.append({"split": split})
        first_child += 2
    return given


@contextmanager
def naming_entries(structure: Any) -> Iterator[None]:
    """Give the path to the entry that the core finds not to suit the rows."""
    try:
        yield
    except _core.StructureError as error:
        problem, place = error.args
        entry = entries_of(structure)[place]
        raise entry.error(problem) from None


def _feature(
    entry: Entry, schema: Schema, features: Mapping[tuple[str, Any], tuple[int, Column]]
) -> tuple[int, Column]:
    name, part = entry.content.get("column"), entry.content.get("part")
    if (
        isinstance(name, Integral)
        and not isinstance(name, bool)
        and 0 <= int(name) < len(schema.columns)
    ):
        name = schema.columns[int(name)].name
    if name is None:
        raise entry.error("a split needs a column")
    if not isinstance(name, str) or (name, None) not in features:
        known = _suggestion(name, [column.name for column in schema.columns])
        raise entry.error(f"the fit has no such column. {known}")
    if part not in (None, *get_args(Part)):
        raise entry.error(f"part must be 'hour', 'weekday' or 'month', not {part!r:.80}")
    if (name, part) not in features:
        kind = features[name, None][1].kind
        why = (
            "its zone has no name, or it is monotonic" if kind == "datetime" else f"it is a {kind}"
        )
        raise entry.error(f"the column has no {part}, since {why}")
    return features[name, part]


def _suggestion(wanted: object, known: Sequence[object]) -> str:
    texts = {str(each).lower(): each for each in known}
    if close := difflib.get_close_matches(str(wanted).lower()[:80], texts, 1):
        return f"The nearest is {texts[close[0]]!r:.80}"
    return f"It has {listed(known, word=repr)}"


def _test(
    entry: Entry, encoder: ColumnEncoder
) -> tuple[float | None, tuple[list[int], list[int]] | None, bool]:
    """The threshold or each side's codes, and whether the tree's left is the entry's right."""
    at, levels, column = entry.content.get("at"), entry.content.get("levels"), encoder.column
    count = len(levels_of(column))
    if at is not None and levels is not None:
        raise entry.error("give at or levels, not both")
    if at is not None and column.kind == "category":
        raise entry.error("its levels have no order, so list the levels that go left")
    if levels is None:
        return None if at is None else _threshold(entry, encoder, at), None, False
    if not count:
        raise entry.error("the column has no levels. Give at, or fit it as a category")
    if not isinstance(levels, list | tuple | set | frozenset | np.ndarray):
        raise entry.error(f"levels must be a list, not {levels!r:.80}")
    left = {_code(entry, encoder, level) for level in levels}
    if column.kind == "category":
        return None, (sorted(left), [code for code in range(count) if code not in left]), False
    # The lower levels always go left in a tree.
    if is_mirrored := 0 not in left:
        left = set(range(count)) - left
    if max(left) >= len(left):
        raise entry.error("the levels have an order, so those listed must be its first or its last")
    return math.inf if len(left) == count else len(left) - 0.5, None, is_mirrored


def _code(entry: Entry, encoder: ColumnEncoder, level: Any) -> int:
    try:
        return int(encoder.encode_one(level))
    except (TypeError, ValueError):
        known = _suggestion(level, levels_of(encoder.column))
        advice = "To refit a model on rows that lack a level, give the model itself as structure"
        raise entry.error(f"these rows have no level {level!r:.80}. {known}. {advice}") from None


def _threshold(entry: Entry, encoder: ColumnEncoder, at: Any) -> float:
    column = encoder.column
    if isinstance(at, str) and at in ("inf", "-inf") and at not in column.levels:
        return float(at)
    if levels_of(column):
        return _code(entry, encoder, at) + 0.5
    number = (
        plain_value(at, "number") if isinstance(at, str) and column.kind in NUMBER_KINDS else at
    )
    if isinstance(number, Real | Decimal) and not isinstance(number, bool) and number == number:
        with suppress(OverflowError):
            if column.kind in NUMBER_KINDS or is_beyond_text(column, float(number)):
                return number_threshold(column, float(number))
    if column.kind in NUMBER_KINDS:
        raise entry.error(f"at must be a plain number, not {at!r:.80}")
    if isinstance(at, datetime.timedelta) and column.kind == "duration":
        return encoded_time(at, column.kind)
    if (time := time_threshold(column, str(at))) is None:
        form = _FORMS.get(column.kind, "36:30:00")
        raise entry.error(f"at must be a {column.kind} such as {form!r}, not {at!r:.80}")
    return time
