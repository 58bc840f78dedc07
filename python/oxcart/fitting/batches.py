"""A later batch of rows in the codes of an earlier fit, whose levels and classes it may lack."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from oxcart.data.tables.encoding import TableEncoder, column_of
from oxcart.schema.conditions import levels_of
from oxcart.schema.types import Column, Schema, Target

if TYPE_CHECKING:
    from oxcart._core import _Table, _Targets


def with_earlier_levels(
    X: Any, table: _Table, columns: tuple[Column, ...], earlier: Schema
) -> tuple[_Table, tuple[Column, ...]]:
    """The ``table`` and ``columns`` of ``X``, with levels and booleans read as at prediction.

    What does not fit the earlier columns stays as it is, for `Forest.with_trees` to refuse.
    """
    if [it.name for it in columns] != [it.name for it in earlier.columns]:
        return table, columns
    changed = [
        at
        for at, (old, new) in enumerate(zip(earlier.columns, columns, strict=True))
        if levels_of(old) and (old.kind, old.levels) != (new.kind, new.levels)
    ]
    if not changed:
        return table, columns
    known = TableEncoder(earlier, used=[False] * len(columns)).encode(X)
    floats, described = [column_of(table, at) for at in range(len(columns))], list(columns)
    for at in changed:
        codes = column_of(known, at)
        is_missing = np.isnan(codes)
        if np.isnan(floats[at][is_missing]).all():
            floats[at] = codes
            described[at] = earlier.columns[at]._replace(has_missing=bool(is_missing.any()))
    return floats, tuple(described)


def with_earlier_classes(
    targets: _Targets, described: tuple[Target, ...], earlier: Schema
) -> tuple[_Targets, tuple[Target, ...]]:
    """The same for ``y``, if all its classes are among the earlier ones."""
    if not isinstance(targets, tuple) or len(described) != len(earlier.targets):
        return targets, described
    outputs = []
    for codes, new, old in zip(targets[0].T, described, earlier.targets, strict=True):
        code_of = {label: code for code, label in enumerate(old.classes or ())}
        # True equals 1, and times are kept as counts of their unit.
        is_alike = old.dtype == new.dtype or all(
            np.dtype(it.dtype).kind not in "bMm" for it in (old, new)
        )
        if not (is_alike and code_of.keys() >= set(new.classes or ())):
            return targets, described
        outputs.append(np.array([code_of[it] for it in new.classes or ()], np.uint32)[codes])
    counts = [len(old.classes or ()) for old in earlier.targets]
    return (np.stack(outputs, axis=1), counts), earlier.targets
