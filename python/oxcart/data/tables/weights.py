"""Each row's weight, from ``sample_weight`` and ``class_weight``."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oxcart.schema.types import Scalar, Target

Weights = NDArray[np.float64]


def sample_weights(
    sample_weight: Any, n_rows: int, may_all_be_zero: bool = False
) -> Weights | None:
    """One checked weight per row, or None for no weights."""
    if sample_weight is None:
        return None
    weights = _floats(sample_weight, "sample_weight")
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {(n_rows,)}.")
    return _checked(weights, "sample_weight", may_all_be_zero)


def with_class_weights(
    weights: Weights | None, class_weight: Any, codes: NDArray[np.uint32], targets: Sequence[Target]
) -> tuple[Weights, tuple[Target, ...]]:
    """``weights`` times those of each row's classes, and the targets with ``class_weights``."""
    if isinstance(class_weight, dict) and len(targets) > 1:
        raise ValueError("For several outputs, class_weight is 'balanced' or a list of dicts.")
    per_output = class_weight if isinstance(class_weight, list) else [class_weight] * len(targets)
    if len(per_output) != len(targets):
        raise ValueError(
            "The number of elements in class_weight should match number of outputs. "
            f"Got {len(per_output)} for {len(targets)}."
        )
    product = np.ones(len(codes)) if weights is None else weights.copy()
    described = []
    for choice, output_codes, target in zip(per_output, codes.T, targets, strict=True):
        classes = target.classes or ()
        if isinstance(choice, dict):
            by_class = _listed(choice, classes)
        elif choice == "balanced":
            by_class = len(codes) / (len(classes) * np.bincount(output_codes))
        elif choice is None:
            described.append(target)
            continue
        else:
            raise ValueError(f"Each element of class_weight must be a dict, but got {choice!r}.")
        with np.errstate(over="ignore"):
            product *= by_class.take(output_codes)
        described.append(target._replace(class_weights=tuple(by_class.tolist())))
    return _checked(product, "class_weight times sample_weight"), tuple(described)


def _listed(choice: dict[Any, Any], classes: Sequence[Scalar]) -> Weights:
    # A key for an absent class is normal in a small fold; beside an unweighted class, it is a typo.
    unweighted = [label for label in classes if label not in choice]
    if unweighted and (unknown := choice.keys() - set(classes)):
        raise ValueError(
            f"The classes, {unweighted}, are not in class_weight, "
            f"and its keys {sorted(unknown, key=str)} are not classes."
        )
    by_class = _floats([choice.get(label, 1.0) for label in classes], "class_weight")
    if by_class.ndim != 1:
        raise ValueError("class_weight must give each class one number.")
    return _checked(by_class, "class_weight")


def balancing_factors(codes: NDArray[Any], weights: Weights | None) -> Weights:
    """For each class, the factor that gives all classes the same total weight."""
    # Weights that are added in rising order have the same sum however the rows are ordered.
    rising = slice(None) if weights is None else weights.argsort()
    totals = np.bincount(codes[rising], None if weights is None else weights[rising])
    each = float(totals.sum()) / max(int(np.count_nonzero(totals)), 1)
    return each / np.where(totals > 0, totals, np.inf)


def _floats(values: Any, name: str) -> Weights:
    try:
        array = np.asanyarray(values)
        if array.dtype.kind in "cMm" or np.ma.is_masked(array):
            raise ValueError("some are complex, times or masked")
        return np.require(array, np.float64, ["C", "A", "E"])
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold real numbers: {error}") from None


def _checked(weights: Weights, name: str, may_all_be_zero: bool = False) -> Weights:
    low, high = weights.min(initial=0), weights.max(initial=0)
    if not np.isfinite([low, high]).all():
        raise ValueError(f"{name} contains NaN or infinity.")
    if low < 0:
        raise ValueError(f"Negative values in {name} are not allowed, but it holds {low}.")
    if high == 0 and not may_all_be_zero:
        raise ValueError(f"{name} must contain at least one non-zero weight.")
    return weights
