"""A forest's trees as scikit-learn presents them in ``estimators_``."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NoReturn

from oxcart.schema.types import Schema


class Trees(list[Any]):
    """A list that refuses edits in place, which the forest could not follow. Copies are plain."""

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise TypeError(
            "estimators_ cannot be edited in place. Assign a new list to it, as in "
            "forest.estimators_ = forest.estimators_[:10]."
        )

    append = extend = insert = pop = remove = clear = sort = reverse = _refuse
    __setitem__ = __delitem__ = __imul__ = _refuse

    def __iadd__(self, more: Iterable[Any]) -> list[Any]:  # type: ignore[override,misc]
        return [*self, *more]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def classes_of(schema: Schema) -> list[list[Any]]:
    return [list(target.classes or ()) for target in schema.targets]


def with_class_codes(schema: Schema) -> Schema:
    """The schema of a member, whose classes are positions among the forest's."""
    targets = tuple(
        target._replace(classes=tuple(map(float, range(len(target.classes)))), dtype="float64")
        if target.classes
        else target
        for target in schema.targets
    )
    return schema._replace(targets=targets, scores=())
