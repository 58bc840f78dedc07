"""The fitted tree and forest that users hold, and how they are loaded and pickled."""

import copyreg
from typing import Any

from oxcart.model.forest import Forest
from oxcart.model.loading import from_bytes
from oxcart.model.tree import Model


def _from_bytes(data: bytes) -> Model | Forest:
    """Every pickle of a model calls this by name, so it must stay here."""
    return from_bytes(data)


def _reduce(model: Model | Forest) -> tuple[Any, ...]:
    return _from_bytes, (model._to_bytes(),)


# Loading imports both classes, so a `__reduce__` that named the loader would make a cycle.
copyreg.pickle(Model, _reduce)
copyreg.pickle(Forest, _reduce)
