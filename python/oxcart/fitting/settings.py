"""scikit-learn's parameters, and the absolute numbers that the core wants for them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import compress
from operator import is_not
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from oxcart.fitting.structure import core_structure
from oxcart.fitting.validation import (
    CLASS_CRITERIA,
    CLASS_SCORINGS,
    NUMBER_CRITERIA,
    NUMBER_SCORINGS,
    check,
    check_lookahead,
)
from oxcart.schema.calendar import features_of
from oxcart.schema.types import Column, Schema, Search

if TYPE_CHECKING:
    from oxcart._core import _Params

# What cross-validation starts from, where that is not a plain fit's default.
CROSS_VALIDATED: dict[str, Any] = {
    "min_samples_leaf": "auto",
    "shrinkage": "auto",
    "split_penalty": "auto",
    "winsorize": True,
    "round_thresholds": True,
}

_LARGEST_COUNT = 2**62
_WHOLE = (int, np.integer)


class Settings(NamedTuple):
    """The estimators' parameters. Call `checked` once, before fitting with them."""

    criterion: Any = "gini"
    splitter: Any = "best"
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: Any = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: float | str | None = None
    random_state: int | np.random.RandomState | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    class_weight: Any = None
    ccp_alpha: float = 0.0
    monotonic_cst: Any = None
    categorical_features: Any = "from_dtype"
    n_jobs: int | None = None
    category_penalty: float = Search().category_penalty
    shrinkage: Any = 0.0
    search: Any = "greedy"
    effort: float = 1
    objective: Any = "impurity"
    split_penalty: Any = 0.0
    weight_kind: Any = "auto"
    winsorize: bool = False
    structure: Any = None
    round_thresholds: bool = False
    calendar: bool = True
    calendar_only: str | None = None
    """A column, by name, that is split on its calendar parts but not into before and after."""

    def checked(self, *, auto: bool = False) -> Settings:
        """These settings, or a ``ParameterError``. ``auto`` says that they are cross-validated."""
        defaults = self._field_defaults
        for name in compress(defaults, map(is_not, self, defaults.values())):
            value, default = getattr(self, name), defaults[name]
            if type(value) is not type(default) or value != default:
                check(name, value, auto=auto)
        if self.looks_ahead:
            check_lookahead(self._asdict(), auto=auto)
        return self

    @property
    def looks_ahead(self) -> bool:
        """Whether the search is for the best tree as a whole."""
        return bool(self.search == "lookahead")

    @property
    def classifies(self) -> bool:
        """Whether the criterion is one for classes."""
        return self.criterion in CLASS_CRITERIA


def core_params(settings: Settings, n_rows: int, schema: Schema) -> _Params:
    """The core's parameters for a table of ``n_rows`` rows. Draws from ``random_state``."""
    columns, n_own = features_of(schema.columns), len(schema.columns)
    # A node draws the same share of the features as it would of the columns without their parts.
    max_features = -(-count_features(settings.max_features, n_own) * len(columns) // n_own)
    signs = monotonic_signs(settings.monotonic_cst, schema)
    draws = settings.splitter == "random" or max_features < len(columns)
    # scikit-learn always takes one number from a shared generator, so a seeded program's later
    # draws stay as they were.
    shared = not isinstance(settings.random_state, _WHOLE)
    seed = draw_seed(settings.random_state) if draws or shared else 0
    # Cross-validation puts each size that it tries in the place of this one.
    leaf_size = 1 if settings.min_samples_leaf == "auto" else settings.min_samples_leaf
    given, only = settings.structure, settings.calendar_only
    return {
        "criterion": "entropy" if settings.criterion == "log_loss" else settings.criterion,
        "splitter": settings.splitter,
        "max_depth": _capped(settings.max_depth),
        "min_samples_split": max(2, count_rows(settings.min_samples_split, n_rows)),
        "min_samples_leaf": count_rows(leaf_size, n_rows),
        "min_weight_fraction_leaf": float(settings.min_weight_fraction_leaf),
        "max_features": max_features if max_features < len(columns) else None,
        "max_leaf_nodes": _capped(settings.max_leaf_nodes),
        "min_impurity_decrease": float(settings.min_impurity_decrease),
        # A split penalty comes before pruning, so `finished` then does both.
        "ccp_alpha": 0.0 if settings.split_penalty else float(settings.ccp_alpha),
        "monotonic": signs and signs + [0] * (len(columns) - n_own),
        "categorical": [at for at, column in enumerate(columns) if column.kind == "category"],
        "class_weights": () if schema.targets[1:] else schema.targets[0].class_weights or (),
        "category_penalty": float(settings.category_penalty),
        "structure": [] if given is None else core_structure(given, schema, n_rows, only),
        "lookahead": (float(settings.effort), settings.objective) if settings.looks_ahead else None,
        "draws_ties": draws,
        "seed": seed if draws else 0,
    }


def with_search(schema: Schema, params: _Params) -> Schema:
    """The schema of a tree that is grown with these parameters."""
    signs = tuple(params["monotonic"])
    search = Search(params["min_samples_leaf"], signs * any(signs), params["category_penalty"])
    return schema if search == Search() else schema._replace(search=search)


def count_features(max_features: float | str | None, n_features: int) -> int:
    """How many columns each node draws."""
    if max_features is None:
        return n_features
    if isinstance(max_features, str):
        return (
            math.isqrt(n_features)
            if max_features == "sqrt"
            else max(1, n_features.bit_length() - 1)
        )
    if isinstance(max_features, _WHOLE):
        return int(max_features)
    return max(1, int(max_features * n_features))


def own_scoring(criterion: str) -> str:
    """The score that suits a criterion: Brier's for classes, and else its own loss."""
    if criterion in CLASS_CRITERIA:
        return CLASS_SCORINGS[0]
    return NUMBER_SCORINGS[NUMBER_CRITERIA.index(criterion)]


def split_penalty(settings: Settings, n_columns: int) -> float:
    """What pruning charges a split.

    The best of m useless splits gains about 2 ln(m) by chance (Foster and George, 1994). For
    "auto", a column's cuts, which overlap, count as five.
    """
    given = settings.split_penalty
    return 2 * math.log(5 * n_columns) if given == "auto" else float(given)


def draw_seed(random_state: int | np.random.RandomState | None) -> int:
    """One integer from a seed, a generator or, for None, numpy's global generator."""
    source = (
        np.random.RandomState(random_state) if isinstance(random_state, _WHOLE) else random_state
    )
    return int((source or np.random).randint(2**31 - 1))


def _capped(count: int | None) -> int | None:
    return None if count is None else min(int(count), _LARGEST_COUNT)


def count_rows(count_or_share: float, n_rows: int) -> int:
    """A number of rows, given as such or as a share of all ``n_rows``."""
    if isinstance(count_or_share, _WHOLE):
        return min(int(count_or_share), _LARGEST_COUNT)
    return math.ceil(count_or_share * n_rows)


def monotonic_signs(constraints: Any, schema: Schema) -> list[int]:
    """Each column's checked constraint, or no entries if there are none."""
    if constraints is None:
        return []
    if len(schema.targets) > 1:
        raise ValueError("Monotonicity constraints are not supported with multiple outputs.")
    if len(schema.targets[0].classes or ()) > 2:
        raise ValueError(
            "Monotonicity constraints are not supported with multiclass classification."
        )
    columns = schema.columns
    signs = np.asarray(_by_position(constraints, columns))
    if signs.shape != (len(columns),):
        shape = len(signs) if signs.ndim == 1 else signs.shape
        raise ValueError(
            f"monotonic_cst has shape {shape} but the input data X has {len(columns)} features."
        )
    for column, sign in zip(columns, signs.tolist(), strict=True):
        if sign not in (-1, 0, 1):
            raise ValueError(
                "monotonic_cst must be None or an array-like of -1, 0 or 1, "
                f"but got {np.unique(signs.astype(str) if signs.dtype == object else signs)}."
            )
        if sign and column.kind == "category":
            raise ValueError(
                f"monotonic_cst constrains {column.name!r}, whose categories have no order."
            )
    return [int(sign) for sign in signs]


def _by_position(constraints: Any, columns: Sequence[Column]) -> Any:
    if not isinstance(constraints, Mapping):
        return constraints
    names = [column.name for column in columns]
    if unknown := constraints.keys() - set(names):
        raise ValueError(f"monotonic_cst names {sorted(unknown, key=str)}, which X does not have.")
    return [constraints.get(name, 0) for name in names]
