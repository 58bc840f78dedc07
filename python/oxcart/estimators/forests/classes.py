"""The four classes, with scikit-learn's signatures and defaults."""

from collections.abc import Callable
from typing import Any

from numpy.random import RandomState
from sklearn.ensemble import _forest

from oxcart.estimators import trees
from oxcart.estimators.forests.base import ForestEstimator
from oxcart.estimators.forests.docstrings import documented
from oxcart.estimators.tasks import Classifier, Regressor
from oxcart.model.forest import Forest


@documented
class RandomForestClassifier(Classifier[Forest], ForestEstimator, _forest.RandomForestClassifier):  # type: ignore[misc]
    """A random forest of exact CART trees, for classes (Breiman, 2001).

    Each tree grows on a bootstrap sample of the rows, and each of its nodes chooses among a few
    columns that it draws. The forest's probabilities are the mean of its trees'.
    Columns may hold numbers, text, categories, times and missing values.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> forest = RandomForestClassifier(oob_score=True, random_state=0).fit(X, y)
    >>> forest.predict(X[:2]).tolist(), forest.oob_score_ > 0.9
    ([0, 0], True)
    """

    _tree_class = trees.DecisionTreeClassifier

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float | str = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: int | RandomState | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        calendar: bool = True,
        category_penalty: float | str = "auto",
        shrinkage: float = 0.0,
    ) -> None:
        self._store(locals())


@documented
class RandomForestRegressor(Regressor[Forest], ForestEstimator, _forest.RandomForestRegressor):  # type: ignore[misc]
    """A random forest of exact CART trees, for numbers (Breiman, 2001).

    Each tree grows on a bootstrap sample of the rows, and the forest predicts their mean.
    Columns may hold numbers, text, categories, times and missing values.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> forest = RandomForestRegressor(oob_score=True, random_state=0).fit(X, y)
    >>> round(forest.oob_score_, 1)
    0.4
    """

    _tree_class = trees.DecisionTreeRegressor

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float | str = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: int | RandomState | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        calendar: bool = True,
        category_penalty: float | str = "auto",
        shrinkage: float = 0.0,
    ) -> None:
        self._store(locals())


@documented
class ExtraTreesClassifier(Classifier[Forest], ForestEstimator, _forest.ExtraTreesClassifier):  # type: ignore[misc]
    """A forest of extremely randomised trees, for classes (Geurts et al., 2006).

    Each tree grows on all the rows, and each of its nodes takes the best of one random cut in each
    of a few columns. The forest's probabilities are the mean of its trees'.
    Columns may hold numbers, text, categories, times and missing values.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> ExtraTreesClassifier(random_state=0).fit(X, y).predict(X[:2]).tolist()
    [0, 0]
    """

    _tree_class = trees.ExtraTreeClassifier

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float | str = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: int | RandomState | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        calendar: bool = True,
        category_penalty: float | str = "auto",
        shrinkage: float = 0.0,
    ) -> None:
        self._store(locals())


@documented
class ExtraTreesRegressor(Regressor[Forest], ForestEstimator, _forest.ExtraTreesRegressor):  # type: ignore[misc]
    """A forest of extremely randomised trees, for numbers (Geurts et al., 2006).

    Each tree grows on all the rows, and each of its nodes takes the best of one random cut in each
    column. The forest predicts the mean of its trees.
    Columns may hold numbers, text, categories, times and missing values.

    Examples
    --------
    >>> forest = ExtraTreesRegressor(random_state=0).fit([[1], [2], [3]], [0, 2, 10])
    >>> forest.predict([[2]]).tolist()
    [2.0]
    """

    _tree_class = trees.ExtraTreeRegressor

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float | str = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: int | RandomState | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        calendar: bool = True,
        category_penalty: float | str = "auto",
        shrinkage: float = 0.0,
    ) -> None:
        self._store(locals())
