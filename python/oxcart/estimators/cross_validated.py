"""Estimators that choose their own size."""

from numbers import Integral
from typing import Any, Self

from numpy.random import RandomState

from oxcart.estimators.base import TreeEstimator
from oxcart.estimators.parameters import (
    CLASSIFIER_CONSTRAINTS,
    REGRESSOR_CONSTRAINTS,
    checked_settings,
    with_cross_validation,
)
from oxcart.estimators.trees import DecisionTreeClassifier, DecisionTreeRegressor
from oxcart.fitting import fit_pruned
from oxcart.progress import progress_bar


class CrossValidated(TreeEstimator):
    """Replaces ``fit`` with one that prunes by cross-validation."""

    cv: Any
    rule: str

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
        cv = self.cv
        if hasattr(cv, "split"):
            cv = cv.split(X, y) if groups is None else cv.split(X, y, groups)
        elif groups is not None and not isinstance(cv, Integral):
            raise ValueError("groups cannot change the folds that cv lists. Give one or the other.")
        with progress_bar("Cross-validating", bool(self.verbose)) as progress:
            pruned = fit_pruned(
                X, y, settings, sample_weight, progress, cv=cv, rule=self.rule, groups=groups
            )
        return self._adopt(pruned.model, ccp_alpha_=pruned.ccp_alpha, cv_results_=pruned.results)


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

    _parameter_constraints = with_cross_validation(CLASSIFIER_CONSTRAINTS)

    def __init__(
        self,
        *,
        cv: Any = 10,
        rule: str = "1se",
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
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())


class DecisionTreeRegressorCV(CrossValidated, DecisionTreeRegressor):
    """A `DecisionTreeRegressor` pruned by cross-validation, at the cost of one fit per fold.

    ``cv``, ``rule``, ``ccp_alpha_`` and ``cv_results_`` are as in `DecisionTreeClassifierCV`.
    The loss is the criterion's own.
    """

    _parameter_constraints = with_cross_validation(REGRESSOR_CONSTRAINTS)

    def __init__(
        self,
        *,
        cv: Any = 10,
        rule: str = "1se",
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
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())
