"""Estimators that choose their own size."""

import warnings
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.random import RandomState

from oxcart.data.tables.encoding import callers_level
from oxcart.docstrings import described
from oxcart.estimators.base import grouping_attributes
from oxcart.estimators.docstrings import documented
from oxcart.estimators.parameters import checked_settings, sklearn_errors
from oxcart.estimators.tree_base import TreeEstimator
from oxcart.estimators.trees import DecisionTreeClassifier, DecisionTreeRegressor
from oxcart.fitting.choice import Pruned
from oxcart.fitting.pruning import checked_scoring, fit_pruned
from oxcart.fitting.settings import Settings
from oxcart.fitting.validation import check
from oxcart.progress import progress_bar
from oxcart.render.wording.numbers import estimate_text, percent

_MOST_OF_THE_VARIATION = 0.5


@described
class CrossValidated(TreeEstimator):
    """Replaces ``fit`` with one that prunes by cross-validation."""

    cv: Any
    rule: str | None
    scoring: str | None
    weight_kind: str

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        check_input: bool = True,
        *,
        groups: Any = None,
    ) -> Self:
        """Grow the tree, score every subtree of its pruning path on held-out rows, and keep one.

        Parameters
        ----------
        groups
            A value for each row. Rows with the same one are held out together. Without it, copies
            of a row and stretches of time are.
        """
        settings = checked_settings(self)
        validation = self._validation(settings)
        if hasattr(cv := self.cv, "get_n_splits"):
            validation["cv"] = cv.split(X, y) if groups is None else cv.split(X, y, groups)
            groups = None
        with progress_bar("Cross-validating", bool(self.verbose)) as bar:
            pruned = fit_pruned(X, y, settings, sample_weight, bar, groups=groups, **validation)
        return self._adopt_pruned(pruned)

    def _validation(self, settings: Settings) -> dict[str, Any]:
        """The checked arguments of `fit_pruned`."""
        with sklearn_errors(self):
            check("cv", self.cv)
            check("rule", self.rule)
            scoring = checked_scoring(self.scoring, settings)
        return {"cv": self.cv, "rule": self.rule, "scoring": scoring}

    def _adopt_pruned(self, pruned: Pruned) -> Self:
        validation, extremes = pruned.validation, pruned.validation.extremes
        for warning in self._cautions(pruned):
            warnings.warn(warning, stacklevel=callers_level())
        return self._adopt(
            pruned.model,
            **grouping_attributes(validation.grouping, pruned.model),
            weight_kind_=validation.weight_kind,
            extreme_rows_=np.array(list(dict.fromkeys(extremes.rows)) if extremes else [], np.intp),
            ccp_alpha_=pruned.ccp_alpha,
            shrinkage_=pruned.shrinkage,
            min_samples_leaf_=pruned.min_samples_leaf,
            scoring_=pruned.scoring,
            cv_results_=pruned.results | {"train_loss": pruned.training_losses(self._threads())},
        )

    def _cautions(self, pruned: Pruned) -> Iterator[str]:
        """What the fit assumed that the user may well know better."""
        extremes, kind = pruned.validation.extremes, pruned.validation.weight_kind
        if extremes and (pruned.capped.any() or extremes.shares[0] > _MOST_OF_THE_VARIATION):
            row, others = int(pruned.capped.argmax()), len(set(extremes.rows)) - 1
            value, used = (
                ", ".join(map(estimate_text, y[row])) for y in (extremes.targets, extremes.used)
            )
            treatment = (
                f"The tree counts it as {used}, unless you pass winsorize=False"
                if pruned.capped[row]
                else "It did not decide the splits, but it counts in its leaf's mean"
            )
            yield (
                f"y is {value} in row {extremes.rows[row]}, which alone holds "
                f"{percent(extremes.shares[row])} of its variation. {treatment}. If it is a "
                "mistake, correct it or leave the row out."
                + f" extreme_rows_ lists it and {others} more."
                * bool(others)
            )
        if (self.weight_kind, kind, pruned.model.n_leaves) == ("auto", "sampling", 1):
            yield (
                "No split was borne out, with each row taken for one case whatever its weight. "
                "If the weights count cases, pass weight_kind='counts'."
            )


@documented
class DecisionTreeClassifierCV(CrossValidated, DecisionTreeClassifier):
    """A `DecisionTreeClassifier` that chooses its own size by cross-validation.

    It grows a tree for each fold and scores every subtree of the pruning path on the held-out
    rows. The same scores choose the least leaf size, and how far small leaves' probabilities are
    drawn toward their ancestors'. ``fit`` takes ``groups`` of rows to hold out together.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> tree = DecisionTreeClassifierCV().fit(X, y)
    >>> tree.get_n_leaves() < 6, tree.predict(X[:1]).tolist()
    (True, [0])
    """

    def __init__(
        self,
        *,
        cv: Any = "auto",
        rule: str | None = "1se",
        scoring: str | None = None,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float | str = "auto",
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: int | RandomState | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        calendar: bool = True,
        structure: Any = None,
        round_thresholds: bool = True,
        category_penalty: float = 1.5,
        split_penalty: float | str = "auto",
        weight_kind: str = "auto",
        shrinkage: float | str = "auto",
        search: str = "greedy",
        effort: float = 1,
        objective: str = "impurity",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())


@documented
class DecisionTreeRegressorCV(CrossValidated, DecisionTreeRegressor):
    """A `DecisionTreeRegressor` that chooses its own size by cross-validation.

    It grows a tree for each fold and scores every subtree of the pruning path on the held-out
    rows. The same scores choose the least leaf size, and how far small leaves' values are drawn
    toward their ancestors'. ``fit`` takes ``groups`` of rows to hold out together.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.arange(300.0).reshape(-1, 1)
    >>> y = 10 * (X[:, 0] // 100) + np.random.RandomState(0).normal(size=300)
    >>> DecisionTreeRegressorCV().fit(X, y).get_n_leaves()
    3
    """

    def __init__(
        self,
        *,
        cv: Any = "auto",
        rule: str | None = "1se",
        scoring: str | None = None,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float | str = "auto",
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: int | RandomState | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        calendar: bool = True,
        structure: Any = None,
        round_thresholds: bool = True,
        category_penalty: float = 1.5,
        split_penalty: float | str = "auto",
        weight_kind: str = "auto",
        winsorize: bool = True,
        shrinkage: float | str = "auto",
        search: str = "greedy",
        effort: float = 1,
        objective: str = "impurity",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())
