"""Checking an estimator's parameters with scikit-learn's own errors, but only once per value."""

from collections.abc import Iterator
from functools import lru_cache
from numbers import Integral
from typing import Any

from sklearn.tree._classes import BaseDecisionTree
from sklearn.utils._param_validation import (
    HasMethods,
    Interval,
    StrOptions,
    validate_parameter_constraints,
)

from oxcart.fitting.settings import CLASS_CRITERIA, NUMBER_CRITERIA, Settings

_SHARED = {
    **BaseDecisionTree._parameter_constraints,
    "categorical_features": ["array-like", StrOptions({"from_dtype"}), None],
    "n_jobs": [
        Interval(Integral, 1, None, closed="left"),
        Interval(Integral, None, -1, closed="right"),
        None,
    ],
    "verbose": ["verbose"],
}
CLASSIFIER_CONSTRAINTS = {
    **_SHARED,
    "criterion": [StrOptions(set(CLASS_CRITERIA))],
    "class_weight": [dict, list, StrOptions({"balanced"}), None],
}
REGRESSOR_CONSTRAINTS = {**_SHARED, "criterion": [StrOptions(set(NUMBER_CRITERIA))]}

_IMMUTABLE = frozenset({type(None), bool, int, float, str})


def with_cross_validation(constraints: dict[str, Any]) -> dict[str, Any]:
    """The constraints of an estimator that chooses ``ccp_alpha`` itself."""
    kept = {name: allowed for name, allowed in constraints.items() if name != "ccp_alpha"}
    folds = [
        Interval(Integral, 2, None, closed="left"),
        HasMethods(["split", "get_n_splits"]),
        list,
        tuple,
        Iterator,
    ]
    return {**kept, "cv": folds, "rule": [StrOptions({"1se", "min"})]}


def checked_settings(estimator: Any) -> Settings:
    """The estimator's parameters. Raises ``InvalidParameterError`` for a bad one."""
    owner: Any = type(estimator)
    values = vars(estimator)
    for name in owner._parameter_constraints.keys() & values.keys():
        value = values[name]
        (_check_once if type(value) in _IMMUTABLE else _check)(owner, name, value)
    defaults = Settings._field_defaults
    return Settings._make([getattr(estimator, *entry) for entry in defaults.items()])


def _check(owner: Any, name: str, value: object) -> None:
    validate_parameter_constraints(owner._parameter_constraints, {name: value}, owner.__name__)


_check_once = lru_cache(maxsize=1024, typed=True)(_check)
