"""What other libraries expect of a scikit-learn forest: ``estimators_``, or the plain class."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from typing import Any, NoReturn

from sklearn.ensemble import _forest

from oxcart import _core
from oxcart.data.tables import takes_numbers
from oxcart.estimators.base import TreeEstimator
from oxcart.estimators.forests.base import ForestEstimator
from oxcart.estimators.forests.out_of_bag import ATTRIBUTES
from oxcart.estimators.sklearn_tree import private_attributes
from oxcart.model.forest import Forest
from oxcart.model.tree import Model
from oxcart.schema.types import Schema

_FITTED = ("n_features_in_", "feature_names_in_", "n_outputs_", "classes_", "n_classes_")
_BUILT_ON_USE = ("estimators_", "estimators_samples_")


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


class Members(ForestEstimator):
    """The fitted trees, each as an estimator of its own."""

    _COPIES = ("_members",)
    _members: Trees
    _grown_with: dict[str, Any]

    @property
    def estimator_(self) -> Any:
        """An unfitted tree with the parameters that the forest's were grown with."""
        shrinkage = self._model.shrinkage
        return self._tree_class(**self._grown_with | {"shrinkage": shrinkage})

    @property
    def estimators_(self) -> list[Any]:
        """The trees as fitted estimators, which share the forest's memory.

        As in scikit-learn, their classes are positions in the forest's ``classes_``.
        """
        if "_members" not in self.__dict__:
            template, schema = self.estimator_, _with_class_codes(self.model_.schema)
            # Programs hand scikit-learn's trees arrays, even if the forest was given a frame.
            row_shape = (len(schema.columns),) if takes_numbers(schema) else None
            members = []
            states = self._samples.random_states.tolist()
            for tree, state in zip(self.model_.forest.trees, states, strict=True):
                members.append(copy.copy(template)._adopt(Model(tree, schema), random_state=state))
                members[-1]._plain_row_shape = row_shape
                members[-1]._forest_classes = _classes_of(self.model_.schema)
            self._members = Trees(members)
        return self._members

    @estimators_.setter
    def estimators_(self, members: Iterable[Any]) -> None:
        model, members = self._model, list(members)
        if not members or not all(isinstance(member, TreeEstimator) for member in members):
            raise TypeError("estimators_ takes one or more of oxcart's fitted tree estimators.")
        # A forest's tree knows its classes only by their positions, which any forest would match.
        own_classes = _classes_of(model.schema)
        if any(getattr(it, "_forest_classes", own_classes) != own_classes for it in members):
            raise ValueError("The new trees must come from a forest with the same classes.")
        # One of the present trees goes in front, so that the new ones are checked against it.
        first = Forest(_core.Forest(model.forest.trees[:1]), _with_class_codes(model.schema))
        joined = first.with_trees(member._model for member in members)
        schema = joined.schema._replace(targets=model.schema.targets)
        # Another forest's tree may have the same random_state, but it drew from other rows.
        own = dict(zip(self._samples.random_states.tolist(), model.forest.trees, strict=True))
        states = [member.random_state for member in members]
        is_own = [own.get(it.random_state) == it._model.tree for it in members]
        samples = self._samples.of_trees(states)
        samples = samples._replace(draws=samples.draws * is_own)
        self._adopt(Forest(_core.Forest(joined.forest.trees[1:]), schema), _drawn=samples._asdict())

    def _as_plain_estimator(self) -> Any:
        if self._model.costs is not None:
            raise ValueError("The model has costs, and scikit-learn's forest has none. Use model_.")
        plain = next(kind for kind in type(self).__mro__ if kind.__module__ == _forest.__name__)()
        trees = [member._as_plain_estimator() for member in self.estimators_]
        for tree in trees:
            vars(tree).pop("feature_names_in_", None)
        own = vars(self) | {"monotonic_cst": trees[0].monotonic_cst}
        if self.min_samples_split == "auto":
            own["min_samples_split"] = trees[0].min_samples_split
        names = {*plain.get_params(), *_FITTED, *ATTRIBUTES} & own.keys() - {"categorical_features"}
        vars(plain).update(copy.deepcopy({name: own[name] for name in names}))
        vars(plain).update(estimator_=plain.estimator, estimators_=trees, **private_attributes())
        return plain

    def __dir__(self) -> list[str]:
        # Notebooks and debuggers read every attribute that is listed, which would build these.
        names = object.__dir__(self)
        return [name for name in names if name not in _BUILT_ON_USE and hasattr(self, name)]


def _classes_of(schema: Schema) -> list[list[Any]]:
    return [list(target.classes or ()) for target in schema.targets]


def _with_class_codes(schema: Schema) -> Schema:
    targets = tuple(
        target._replace(classes=tuple(map(float, range(len(target.classes)))), dtype="float64")
        if target.classes
        else target
        for target in schema.targets
    )
    return schema._replace(targets=targets, scores=())
