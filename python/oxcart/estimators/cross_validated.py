"""Estimators that choose their own size."""

from typing import Any, Self

from numpy.random import RandomState

from oxcart.estimators.base import TreeEstimator
from oxcart.estimators.parameters import checked_settings, sklearn_errors
from oxcart.estimators.trees import DecisionTreeClassifier, DecisionTreeRegressor
from oxcart.fitting import Pruned, fit_pruned
from oxcart.fitting.pruning import checked_scoring
from oxcart.fitting.validation import check
from oxcart.progress import progress_bar


class CrossValidated(TreeEstimator):
    """Replaces ``fit`` with one that prunes by cross-validation."""

    cv: Any
    rule: str | None
    scoring: str | None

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

        Rows with the same value in ``groups`` are held out together.
        """
        settings = checked_settings(self)
        with sklearn_errors(self):
            check("cv", self.cv)
            check("rule", self.rule)
            scoring = checked_scoring(self.scoring, settings)
        cv = self.cv
        if hasattr(cv, "get_n_splits"):
            cv, groups = cv.split(X, y) if groups is None else cv.split(X, y, groups), None
        with progress_bar("Cross-validating", bool(self.verbose)) as progress:
            pruned = fit_pruned(
                X,
                y,
                settings,
                sample_weight,
                progress,
                cv=cv,
                rule=self.rule,
                scoring=scoring,
                groups=groups,
            )
        return self._adopt_pruned(pruned)

    def _adopt_pruned(self, pruned: Pruned) -> Self:
        return self._adopt(
            pruned.model,
            ccp_alpha_=pruned.ccp_alpha,
            shrinkage_=pruned.shrinkage,
            min_samples_leaf_=pruned.min_samples_leaf,
            scoring_=pruned.scoring,
            cv_results_=pruned.results,
        )


class DecisionTreeClassifierCV(CrossValidated, DecisionTreeClassifier):
    """A `DecisionTreeClassifier` pruned by cross-validation, at the cost of one fit per fold.

    It takes the same parameters, with these two in the place of ``ccp_alpha``.

    Parameters
    ----------
    cv : int, scikit-learn splitter, or list of (train, test) indices
        An integer makes that many shuffled folds, the same on every run, stratified by class.
    rule : "1se" or "min"
        Keep the smallest tree whose loss is within one standard error of the least, or the
        smallest with the least loss. The loss is the weighted misclassification rate.

    Attributes
    ----------
    ccp_alpha_ : float
        The ``ccp_alpha`` that gives the tree that was kept.
    cv_results_ : dict of arrays
        Each subtree's ``ccp_alpha``, ``n_leaves``, ``train_loss``, ``cv_loss`` and ``cv_loss_se``.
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
        category_penalty: float = 1.5,
        shrinkage: float | str = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())


class DecisionTreeRegressorCV(CrossValidated, DecisionTreeRegressor):
    """A `DecisionTreeRegressor` pruned by cross-validation, at the cost of one fit per fold.

    ``cv``, ``rule``, ``ccp_alpha_`` and ``cv_results_`` are as in `DecisionTreeClassifierCV`.
    The loss is the criterion's own.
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
        category_penalty: float = 1.5,
        shrinkage: float | str = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())
