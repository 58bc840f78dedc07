"""The four estimators of ``sklearn.tree``."""

from typing import Any

from numpy.random import RandomState
from sklearn.tree import _classes

from oxcart.estimators.docstrings import documented
from oxcart.estimators.tasks import Classifier, Regressor
from oxcart.estimators.tree_base import TreeEstimator
from oxcart.model.tree import Model


@documented
class DecisionTreeClassifier(Classifier[Model], TreeEstimator, _classes.DecisionTreeClassifier):  # type: ignore[misc]
    """An exact CART classifier for arrays, sparse matrices and data frames.

    Columns may hold numbers, text, categories, times and missing values. On numeric input it
    chooses the splits of scikit-learn's class of the same name, up to ties. With no limit set, it
    grows until its leaves are pure; `DecisionTreeClassifierCV` chooses a size for you.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> tree = DecisionTreeClassifier(max_depth=2).fit(X, y)
    >>> tree.get_n_leaves(), tree.score(X, y)
    (3, 0.96)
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
        calendar: bool = True,
        structure: Any = None,
        category_penalty: float = 1.5,
        split_penalty: float | str = 0.0,
        weight_kind: str = "auto",
        shrinkage: float = 0.0,
        search: str = "greedy",
        effort: float = 1,
        objective: str = "impurity",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())


@documented
class DecisionTreeRegressor(Regressor[Model], TreeEstimator, _classes.DecisionTreeRegressor):  # type: ignore[misc]
    """An exact CART regressor for arrays, sparse matrices and data frames.

    Columns may hold numbers, text, categories, times and missing values. On numeric input it
    chooses the splits of scikit-learn's class of the same name, up to ties. With no limit set, it
    grows until its leaves are pure; `DecisionTreeRegressorCV` chooses a size for you.

    Examples
    --------
    >>> tree = DecisionTreeRegressor(max_depth=1).fit([[1], [2], [3], [4]], [0, 2, 10, 12])
    >>> tree.predict([[0], [5]]).tolist()
    [1.0, 11.0]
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
        calendar: bool = True,
        structure: Any = None,
        category_penalty: float = 1.5,
        split_penalty: float | str = 0.0,
        weight_kind: str = "auto",
        shrinkage: float = 0.0,
        search: str = "greedy",
        effort: float = 1,
        objective: str = "impurity",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())


@documented
class ExtraTreeClassifier(DecisionTreeClassifier, _classes.ExtraTreeClassifier):  # type: ignore[misc]
    """An extremely randomised tree for classes (Geurts et al., 2006).

    It is a `DecisionTreeClassifier` that by default tries one random cut in each of a few columns.
    One such tree predicts poorly, so use it in an ensemble.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> ExtraTreeClassifier(random_state=0).fit(X, y).score(X, y)
    1.0
    """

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
        calendar: bool = True,
        structure: Any = None,
        category_penalty: float = 1.5,
        shrinkage: float = 0.0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())


@documented
class ExtraTreeRegressor(DecisionTreeRegressor, _classes.ExtraTreeRegressor):  # type: ignore[misc]
    """An extremely randomised tree for numbers (Geurts et al., 2006).

    It is a `DecisionTreeRegressor` that by default tries one random cut in each column. One such
    tree predicts poorly, so use it in an ensemble.

    Examples
    --------
    >>> tree = ExtraTreeRegressor(random_state=0).fit([[1], [2], [3]], [0, 2, 10])
    >>> tree.predict([[2]]).tolist()
    [2.0]
    """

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
        calendar: bool = True,
        structure: Any = None,
        category_penalty: float = 1.5,
        shrinkage: float = 0.0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())
