"""The ``categorical_features`` parameter."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def categorical_positions(selection: Any, names: Sequence[str], named: bool) -> set[int] | None:
    """The positions of the chosen columns, or None where their types decide."""
    if isinstance(selection, str) and selection == "from_dtype":
        return None
    items = np.asarray([] if selection is None else selection, dtype=object)
    chosen: list[Any] = items.tolist() if items.ndim == 1 else [None]
    if not chosen:
        return set()
    if all(isinstance(item, bool | np.bool_) for item in chosen):
        if len(chosen) != len(names):
            raise ValueError(
                "categorical_features set as a boolean mask must have shape (n_features,), "
                f"got: {items.shape} for {len(names)} columns."
            )
        return {position for position, flag in enumerate(chosen) if flag}
    if all(isinstance(item, int | np.integer) for item in chosen):
        if min(chosen) < 0 or max(chosen) >= len(names):
            raise ValueError(
                "categorical_features set as integer indices must be in [0, n_features - 1], "
                f"got: {chosen} for {len(names)} columns."
            )
        return set(map(int, chosen))
    if not all(isinstance(item, str) for item in chosen):
        raise ValueError(
            "categorical_features must be an array-like of bool, int or str, 'from_dtype' or "
            f"None, got: {selection!r}."
        )
    if not named:
        raise ValueError("categorical_features lists names, but X has none. Give positions.")
    position_of = {name: position for position, name in enumerate(names)}
    if unknown := [name for name in chosen if name not in position_of]:
        raise ValueError(f"categorical_features lists {unknown}, which X does not have.")
    return {position_of[name] for name in chosen}
