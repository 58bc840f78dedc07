"""Exact CART decision trees on a Rust core.

Importing this package loads numpy and the extension. Every name that needs scikit-learn, polars
or matplotlib is imported on first use.
"""

from importlib import import_module
from typing import Any

_LAZY: dict[str, str] = {
    "DecisionTreeClassifier": "oxcart.estimators",
    "DecisionTreeClassifierCV": "oxcart.estimators",
    "DecisionTreeRegressor": "oxcart.estimators",
    "DecisionTreeRegressorCV": "oxcart.estimators",
    "ExtraTreeClassifier": "oxcart.estimators",
    "ExtraTreeRegressor": "oxcart.estimators",
    "split_gains": "oxcart.fitting.gains",
    "read_table": "oxcart.reading.table",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'oxcart' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(_LAZY[name]), name)
    return value
