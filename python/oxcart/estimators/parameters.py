"""An estimator's parameters as `Settings`, refused with scikit-learn's own kind of error."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import repeat
from typing import Any

from sklearn.utils._param_validation import InvalidParameterError

from oxcart.fitting.settings import Settings
from oxcart.fitting.validation import (
    CLASS_CRITERIA,
    NUMBER_CRITERIA,
    ParameterError,
    check,
    require,
    words,
)

_CLASS_CRITERIA, _NUMBER_CRITERIA = words(*CLASS_CRITERIA), words(*NUMBER_CRITERIA)


def checked_settings(estimator: Any) -> Settings:
    """The estimator's parameters. Raises ``InvalidParameterError`` for a bad one."""
    defaults = Settings._field_defaults
    settings = Settings._make(map(getattr, repeat(estimator), defaults, defaults.values()))
    criteria = _CLASS_CRITERIA if hasattr(type(estimator), "predict_proba") else _NUMBER_CRITERIA
    with sklearn_errors(estimator):
        require("criterion", settings.criterion, *criteria)
        check("verbose", estimator.verbose)
        settings = settings.checked(auto=hasattr(estimator, "cv"))
    n_jobs = estimator._threads()
    return settings if n_jobs is settings.n_jobs else settings._replace(n_jobs=n_jobs)


@contextmanager
def sklearn_errors(estimator: object) -> Iterator[None]:
    """Raise a `ParameterError` as scikit-learn's ``InvalidParameterError``."""
    try:
        yield
    except ParameterError as error:
        raise InvalidParameterError(
            f"The {error.name!r} parameter of {type(estimator).__name__} must be {error.wanted}. "
            f"Got {error.value!r} instead."
        ) from None
