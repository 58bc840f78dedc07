"""The values that each parameter may take, for the estimators, the command line and a cluster."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from oxcart.model.tree import Model

CLASS_CRITERIA = ("gini", "entropy", "log_loss")
NUMBER_CRITERIA = ("squared_error", "absolute_error", "poisson")
CLASS_SCORINGS = ("neg_brier_score", "neg_log_loss", "accuracy")
# In the order of the criteria whose loss they measure.
NUMBER_SCORINGS = ("neg_mean_squared_error", "neg_mean_absolute_error", "neg_mean_poisson_deviance")


class Allowed(NamedTuple):
    """One kind of value: its description, a test for it, and whether a shell can spell it."""

    text: str
    holds: Callable[[Any], bool]
    typed: bool = True


class ParameterError(ValueError):
    """The parameter ``name`` has a bad value.

    ``problem`` continues a sentence that names it. ``typed_problem`` does so for a command line.
    """

    def __init__(self, name: str, value: object, wanted: str, typed: str) -> None:
        super().__init__(name, value, wanted, typed)
        self.name, self.value, self.wanted = name, value, wanted
        self.problem = f"must be {wanted}, not {value!r}"
        self.typed_problem = f"must be {typed}, not {value!r}"

    def __str__(self) -> str:
        return f"{self.name} {self.problem}."


def whole(least: int) -> Allowed:
    """An integer of at least ``least``."""
    return Allowed(
        f"a whole number of at least {least}", lambda x: isinstance(x, Integral) and int(x) >= least
    )


def number(text: str, holds: Callable[[Any], bool]) -> Allowed:
    """A real number that passes a test."""
    return Allowed(text, lambda x: isinstance(x, Real) and holds(x))


def words(*names: str) -> tuple[Allowed, ...]:
    """Any of these strings."""

    def word(name: str) -> Allowed:
        return Allowed(repr(name), lambda x: isinstance(x, str) and x == name)

    return tuple(map(word, names))


def _is_array(value: object) -> bool:
    return not np.isscalar(value) and (hasattr(value, "__len__") or hasattr(value, "__array__"))


NONE = Allowed("None", lambda x: x is None, False)
BOOLEAN = Allowed("a boolean", lambda x: isinstance(x, bool | np.bool_))
SHARE = number(
    "a share above 0 and up to 1.0", lambda x: 0 < x <= 1 and not isinstance(x, Integral)
)
_AMOUNT = number("a finite number of at least 0", lambda x: 0 <= x < math.inf)
_ARRAY = Allowed("an array-like", _is_array)

_ALLOWED: dict[str, tuple[Allowed, ...]] = {
    "criterion": words(*CLASS_CRITERIA, *NUMBER_CRITERIA),
    "splitter": words("best", "random"),
    "max_depth": (whole(1), NONE),
    # scikit-learn's tests look for these words.
    "min_samples_split": (
        whole(2)._replace(text="an int in the range [2, inf)"),
        SHARE._replace(text="a float in the range (0.0, 1.0]"),
    ),
    "min_samples_leaf": (whole(1), number("a share between 0 and 1", lambda x: 0 < x < 1)),
    "min_weight_fraction_leaf": (number("a number from 0 to 0.5", lambda x: 0 <= x <= 0.5),),
    "max_features": (whole(1), SHARE, *words("sqrt", "log2"), NONE),
    "random_state": (
        Allowed(
            f"a whole number from 0 to {2**32 - 1}",
            lambda x: isinstance(x, Integral) and 0 <= int(x) < 2**32,
        ),
        Allowed("a numpy RandomState", lambda x: isinstance(x, np.random.RandomState), False),
        NONE,
    ),
    "max_leaf_nodes": (whole(2), NONE),
    "min_impurity_decrease": (_AMOUNT,),
    "class_weight": (
        Allowed("a dict, a list of dicts", lambda x: isinstance(x, dict | list)),
        *words("balanced"),
        NONE,
    ),
    "ccp_alpha": (_AMOUNT,),
    "monotonic_cst": (Allowed("an array-like, a dict", _is_array), NONE),
    "categorical_features": (_ARRAY, *words("from_dtype"), NONE),
    "calendar": (BOOLEAN,),
    "structure": (
        Allowed("a dict of splits", lambda x: isinstance(x, Mapping)),
        Allowed("a Model such as an estimator's model_", lambda x: isinstance(x, Model)),
        *words("leaf", "grow"),
        NONE,
    ),
    "round_thresholds": (BOOLEAN,),
    "category_penalty": (_AMOUNT,),
    "split_penalty": (*words("auto"), _AMOUNT),
    "weight_kind": words("auto", "counts", "sampling"),
    "winsorize": (BOOLEAN,),
    "shrinkage": (_AMOUNT,),
    "search": words("greedy", "lookahead"),
    "effort": (number("a number above 0 and up to 10000", lambda x: 0 < x <= 10_000),),
    "objective": words("impurity", "error"),
    "n_jobs": (
        Allowed("a whole number other than 0", lambda x: isinstance(x, Integral) and x != 0),
        NONE,
    ),
    "verbose": (whole(0), Allowed("a boolean", lambda x: isinstance(x, np.bool_))),
    "cv": (
        *words("auto"),
        whole(2),
        Allowed("a splitter", lambda x: hasattr(x, "split") and hasattr(x, "get_n_splits"), False),
        Allowed("a list of folds", lambda x: isinstance(x, list | tuple | Iterator), False),
    ),
    "rule": (*words("1se", "min"), NONE),
}
# What cross-validation can choose.
_AUTOMATIC = {name: (*words("auto"), *_ALLOWED[name]) for name in ("min_samples_leaf", "shrinkage")}
# What the look-ahead search can obey.
_LOOKING_AHEAD = {
    "criterion": words(*CLASS_CRITERIA, "squared_error", "poisson"),
    "splitter": words("best"),
    "max_features": (NONE._replace(text="unset"),),
    "min_impurity_decrease": (number("0", lambda x: x == 0),),
    "monotonic_cst": (NONE._replace(text="unset"),),
    "structure": (NONE._replace(text="unset"),),
}


def check_lookahead(parameters: Mapping[str, Any], *, auto: bool = False) -> None:
    """Refuse what the search cannot take. With ``auto``, cross-validation can supply its limit."""
    for name, allowed in _LOOKING_AHEAD.items():
        require(name, parameters[name], *allowed, when=" for the look-ahead search")
    leaves = parameters["max_leaf_nodes"]
    if not (auto and leaves is None) and (parameters["max_depth"] or math.inf) > 10:
        small = number("at most 1024", lambda x: x <= 1024)
        when = " for the look-ahead search, unless the depth is limited to 10"
        require("max_leaf_nodes", leaves, small, when=when)


def check(name: str, value: object, *, auto: bool = False) -> None:
    """Raise `ParameterError` for a bad value. ``auto`` allows "auto" where it has a meaning."""
    require(name, value, *(_AUTOMATIC if auto and name in _AUTOMATIC else _ALLOWED)[name])


def require(name: str, value: object, *allowed: Allowed, when: str = "") -> None:
    """Raise `ParameterError` unless the value is of one of the ``allowed`` kinds."""
    for kind in allowed:
        if kind.holds(value):
            return
    typed = [kind for kind in allowed if kind.typed]
    raise ParameterError(name, value, _listed(allowed) + when, _listed(typed or allowed) + when)


def _listed(kinds: Sequence[Allowed]) -> str:
    *others, last = (kind.text for kind in kinds)
    return f"{', '.join(others)} or {last}" if others else last
