"""What a refit takes over from the model whose leaves it gives new figures."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from oxcart.data.rows import markers_of
from oxcart.data.tables.encoding import Unseen, column_of
from oxcart.model.tree import Model
from oxcart.schema.conditions import NUMBER_KINDS
from oxcart.schema.types import Column

if TYPE_CHECKING:
    from oxcart._core import _Table


def read_as(
    model: Model, X: Any, table: _Table, columns: tuple[Column, ...], n_jobs: int | None
) -> tuple[_Table, tuple[Column, ...]]:
    """The ``table`` and ``columns`` of ``X``, with each tested column read as the model reads it.

    Otherwise other levels, another zone or another precision would send rows to other leaves.
    """
    described, position_of = list(columns), {it.name: at for at, it in enumerate(columns)}
    marked, tested = {slot for slot, _ in markers_of(model.schema)}, set(model.used_columns)
    if not tested <= position_of.keys():
        # The structure's own error says which split lacks its column.
        return table, columns
    changed = {}
    for slot, old in enumerate(model.schema.columns):
        if old.name not in tested:
            continue
        new = columns[at := position_of[old.name]]
        if old.kind in NUMBER_KINDS and new.kind in NUMBER_KINDS:
            new = described[at] = new._replace(kind=old.kind)
        is_alike = (old.kind, old.levels, old.time_zone) == (new.kind, new.levels, new.time_zone)
        if slot in marked or not is_alike:
            changed[slot] = at
    if not changed:
        return table, tuple(described)

    unseen: Unseen = {}
    known = model.encoder.encode(X, n_jobs=n_jobs, reads="used", unseen=unseen)
    floats = [column_of(table, at) for at in range(len(columns))]
    for slot, at in changed.items():
        floats[at], old, new = column_of(known, slot), model.schema.columns[slot], columns[at]
        n_unseen = unseen[slot].total() if slot in unseen else 0
        gaps = np.count_nonzero(np.isnan(floats[at])) - n_unseen
        described[at] = old._replace(
            whole=old.whole and new.whole,
            flag=old.flag and new.flag,
            has_missing=bool(gaps),
            missing_share=float(gaps / len(floats[at])) or None,
            calendar=(),
        )
    return floats, tuple(described)


def with_costs_of(structure: Any, model: Model) -> Model:
    """The new model with the costs of the one that it refits, unless it has another target."""
    if not (isinstance(structure, Model) and isinstance(structure.costs, dict)):
        return model
    target, *others = model.schema.targets
    names = {target.name, structure.schema.targets[0].name} - {None, ""}
    kept = {it: cost for it, cost in structure.costs.items() if it in (target.classes or ())}
    return model.with_costs(kept) if kept and not others and len(names) < 2 else model
