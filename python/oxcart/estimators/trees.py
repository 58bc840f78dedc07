"""The four estimators of ``sklearn.tree``."""

from typing import Any

from numpy.random import RandomState
from sklearn.tree import _classes

from oxcart.estimators.tasks import Classifier, Regressor


class DecisionTreeClassifier(Classifier, _classes.DecisionTreeClassifier):  # type: ignore[misc]
    """An exact CART classifier, for arrays, sparse matrices and data frames with text and gaps.

    It takes the parameters of scikit-learn's class of the same name, and three more.

    Parameters
    ----------
    categorical_features : "from_dtype", None, or a list of names, positions or booleans
        The columns to split by subset. By default, those of text or of a categorical type.
    n_jobs : int or None
        Threads to use. None is every core that the process may use; -2 is all but one.
    verbose : int
        Show a progress bar while fitting.

    Attributes
    ----------
    model_ : oxcart.Model
        The fitted tree. scikit-learn's fitted attributes are there too.
    """

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: int | RandomState | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        category_penalty: float = 1.5,
        shrinkage: float = 0.0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())


class DecisionTreeRegressor(Regressor, _classes.DecisionTreeRegressor):  # type: ignore[misc]
    """An exact CART regressor, for arrays, sparse matrices and data frames with text and gaps.

    It takes the parameters of scikit-learn's class of the same name, and the three that
    `DecisionTreeClassifier` adds. The fitted tree is ``model_``.
    """

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: int | RandomState | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        category_penalty: float = 1.5,
        shrinkage: float = 0.0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())


class ExtraTreeClassifier(DecisionTreeClassifier, _classes.ExtraTreeClassifier):  # type: ignore[misc]
    """A `DecisionTreeClassifier` that by default tries one random cut in each of a few columns."""

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "random",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        random_state: int | RandomState | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        category_penalty: float = 1.5,
        shrinkage: float = 0.0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())


class ExtraTreeRegressor(DecisionTreeRegressor, _classes.ExtraTreeRegressor):  # type: ignore[misc]
    """A `DecisionTreeRegressor` that by default tries one random cut in each column."""

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "random",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        random_state: int | RandomState | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        category_penalty: float = 1.5,
        shrinkage: float = 0.0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())
