"""What every forest estimator does: fit, add trees, and answer from its `Forest`."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from oxcart import _core
from oxcart.data.tables.encoding import encode_for_fit, takes_numbers
from oxcart.data.tables.sparse import is_sparse
from oxcart.docstrings import described
from oxcart.estimators.base import Estimator, grouping_attributes
from oxcart.estimators.docstrings import like
from oxcart.estimators.forests import out_of_bag
from oxcart.estimators.forests.members import Trees, classes_of, with_class_codes
from oxcart.estimators.parameters import checked_settings, sklearn_errors
from oxcart.estimators.sklearn_tree import plain_twin
from oxcart.estimators.tree_base import TreeEstimator
from oxcart.fitting.bootstrap import Samples
from oxcart.fitting.forest import BALANCING, Bagging, fit_forest
from oxcart.fitting.settings import Settings
from oxcart.fitting.validation import BOOLEAN, NONE, Allowed, require, words
from oxcart.model.forest import Forest, Importances
from oxcart.model.tree import Model
from oxcart.progress import progress_bar

_FUNCTION = Allowed("a function", callable)
_NUMBER = Allowed("a number", lambda x: isinstance(x, Real))
_BY_CLASS = Allowed("a dict, a list of dicts", lambda x: isinstance(x, dict | list))
# scikit-learn draws a tree's rows again from its random_state. No seed gives the rows that were
# drawn here, and any other would pass them off as out of bag. It refuses a text, and quotes it.
_NO_SEED = "This tree was converted, so its bootstrap sample and out-of-bag rows are unknown"
# The parameters that a forest hands on to its trees.
TREE_PARAMETERS = (
    "criterion",
    "max_depth",
    "min_samples_split",
    "min_samples_leaf",
    "min_weight_fraction_leaf",
    "max_features",
    "max_leaf_nodes",
    "min_impurity_decrease",
    "random_state",
    "ccp_alpha",
    "monotonic_cst",
    "categorical_features",
    "calendar",
    "category_penalty",
    "shrinkage",
)


@described
class ForestEstimator(Estimator[Forest]):
    """Overrides every method of scikit-learn's forests that would go through ``estimators_``."""

    __metadata_request__predict = {"check_input": UNUSED}  # noqa: RUF012
    __metadata_request__predict_proba = {"check_input": UNUSED}  # noqa: RUF012

    n_estimators: int
    bootstrap: bool
    max_samples: float | None
    min_samples_split: float | str
    min_samples_split_: int
    oob_score: Any
    warm_start: bool
    class_weight: Any
    category_penalty: float | str
    estimator_params = TREE_PARAMETERS
    _CACHES = ("_members",)
    _members: Trees
    # The trees' parameters at the latest fit, and those of each tree that came before its own.
    _grown_with: dict[str, Any]
    _earlier_grown_with: Sequence[dict[str, Any]] = ()
    _tree_class: type[TreeEstimator]
    # The fields of `Samples`. skops saves a plain dict without being told to trust it.
    _drawn: dict[str, Any]

    @property
    def estimator(self) -> Any:
        """An unfitted tree of the kind that the forest grows."""
        return self._tree_class()

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Grow the forest. If this fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        sample_weight
            Each row's weight. With ``bootstrap``, it sets the row's chance of being drawn.
        groups
            A value for each row. With ``bootstrap``, rows with the same one are drawn together.
            Without it, copies of a row are, and so are stretches of time if the fit needs
            out-of-bag rows.
        """
        settings, bagging = self._checked()
        start = None
        if self.warm_start and self.__sklearn_is_fitted__():
            start = self.model_.with_costs(None), self._samples
            if self.model_.n_trees == self.n_estimators:
                warnings.warn(
                    "Warm-start fitting without increasing n_estimators does not fit new trees.",
                    stacklevel=2,
                )
                if not self.oob_score or hasattr(self, "oob_score_"):
                    return self
            if bagging.chooses_node_size and hasattr(self, "min_samples_split_"):
                # The earlier trees are cut already, so the new ones follow them.
                settings = settings._replace(min_samples_split=self.min_samples_split_)
                bagging = bagging._replace(scores=True, chooses_node_size=False)
        with progress_bar("Growing the forest", bool(self.verbose)) as progress:
            grown = fit_forest(
                X, y, settings, sample_weight, progress, bagging=bagging, groups=groups, start=start
            )
        scored = out_of_bag.attributes(grown, self.oob_score, settings) if self.oob_score else {}
        grown_with = {name: getattr(settings, name) for name in TREE_PARAMETERS}
        if self.min_samples_split == "auto":
            grown_with["min_samples_split"] = grown.min_samples_split
        return self._adopt(
            grown.model,
            min_samples_split_=grown.min_samples_split,
            **grouping_attributes(grown.grouping, grown.model),
            _drawn=grown.samples._asdict(),
            _grown_with=copy.deepcopy(grown_with | {"random_state": None}),
            _earlier_grown_with=self._each_grown_with() if start else [],
            **scored,
        )

    def _checked(self) -> tuple[Settings, Bagging]:
        """The parameters of each tree, and of the forest."""
        with sklearn_errors(self):
            require("oob_score", self.oob_score, BOOLEAN, _FUNCTION)
            require("warm_start", self.warm_start, BOOLEAN)
            require("class_weight", self.class_weight, _BY_CLASS, *words(*BALANCING), NONE)
            require("category_penalty", self.category_penalty, *words("auto"), _NUMBER)
            is_auto = isinstance(self.min_samples_split, str) and self.min_samples_split == "auto"
            own = self.n_estimators, self.bootstrap, self.max_samples
            bagging = Bagging(*own, bool(self.oob_score), is_auto).checked()
        if self.oob_score and not self.bootstrap:
            raise ValueError("Out of bag estimation only available if bootstrap=True.")
        as_tree = copy.copy(self)
        vars(as_tree).update(class_weight=None, splitter=self.estimator.splitter)
        if is_auto:
            as_tree.min_samples_split = Settings().min_samples_split
        if self.category_penalty == "auto":
            as_tree.category_penalty = bagging.category_penalty
        return checked_settings(as_tree)._replace(class_weight=self.class_weight), bagging

    def _adopt(self, model: Forest, **attributes: Any) -> Self:
        """Out-of-bag scores do not pass to a model that may predict otherwise."""
        twin = copy.copy(self)
        if "_drawn" in attributes or model.forest is not self.model_.forest:
            for name in out_of_bag.ATTRIBUTES:
                vars(twin).pop(name, None)
        if "_drawn" not in attributes and model.n_trees != self.model_.n_trees:
            attributes["_drawn"] = self._samples.of_trees([None] * model.n_trees)._asdict()
        self.__dict__ = vars(super(ForestEstimator, twin)._adopt(model, **attributes))
        return self

    def _each_grown_with(self) -> list[dict[str, Any]]:
        return [*self._earlier_grown_with, *[self._grown_with] * len(self)][: len(self)]

    @property
    def _samples(self) -> Samples:
        check_is_fitted(self)
        return Samples(**self._drawn)

    @property
    def estimators_samples_(self) -> list[NDArray[np.int32]]:
        """For each tree, the rows that it drew, in rising order and with their repeats."""
        rows = np.arange(self._samples.n_rows, dtype=np.int32)
        return [rows.repeat(counts) for counts in self._samples.counts()]

    # scikit-learn's forests have these two, and libraries that extend them read them.
    @property
    def _sample_weight(self) -> Any:
        return self._samples.weights

    @property
    def _n_samples_bootstrap(self) -> int | None:
        return int(self._samples.draws[-1]) or None

    def apply(self, X: Any) -> NDArray[np.int64]:
        """Rows by trees: the leaf that each row reaches in each tree."""
        table = self._encode(X)
        return self.model_.forest.apply(table, self._threads(table)).reshape(-1, len(self))

    def decision_path(self, X: Any) -> tuple[Any, NDArray[np.int64]]:  # type: ignore[override]
        """A sparse matrix with a 1 for each node that a row passes, and where each tree starts."""
        return super().decision_path(X), np.array(self.model_.node_starts)

    @like(Forest.oob_importances)
    def oob_importances(
        self, X: Any, y: Any, sample_weight: Any = None, *, seed: int = 0, n_jobs: int | None = None
    ) -> Importances:
        """An estimator knows its draws by position, so it needs the rows in the fit's order."""
        in_bag, n_jobs = self._samples.in_bag(), n_jobs or self._threads()
        table = encode_for_fit(X)[0] if is_sparse(X) else self.model_.encoder.encode(X)
        self._samples.check_out_of_bag(table, n_jobs)
        return self.model_.oob_importances(X, y, in_bag, sample_weight, seed=seed, n_jobs=n_jobs)

    @property
    def estimator_(self) -> Any:
        """An unfitted tree with the parameters that the latest fit grew its trees with."""
        shrinkage = self._model.shrinkage
        return self._tree_class(**self._grown_with | {"shrinkage": shrinkage})

    @property
    def estimators_(self) -> list[Any]:
        """The trees as fitted estimators, which share the forest's memory.

        As in scikit-learn, their classes are positions in the forest's ``classes_``.
        """
        if "_members" not in self.__dict__:
            template, schema = self.estimator_, with_class_codes(self.model_.schema)
            # Programs hand scikit-learn's trees arrays, even if the forest was given a frame.
            row_shape = (len(schema.columns),) if takes_numbers(schema) else None
            members = []
            states = self._samples.random_states.tolist()
            each = zip(self.model_.forest.trees, states, self._each_grown_with(), strict=True)
            for tree, state, grown_with in each:
                member = copy.copy(template)
                vars(member).update(grown_with, random_state=state, shrinkage=template.shrinkage)
                members.append(member._adopt(Model(tree, schema)))
                members[-1]._plain_row_shape = row_shape
                members[-1]._forest_classes = classes_of(self.model_.schema)
            self._members = Trees(members)
        return self._members

    @estimators_.setter
    def estimators_(self, members: Iterable[Any]) -> None:
        model, members = self._model, list(members)
        if not members or not all(isinstance(member, TreeEstimator) for member in members):
            raise TypeError("estimators_ takes one or more of oxcart's fitted tree estimators.")
        # A forest's tree knows its classes only by their positions, which any forest would match.
        own_classes = classes_of(model.schema)
        if any(getattr(it, "_forest_classes", own_classes) != own_classes for it in members):
            raise ValueError("The new trees must come from a forest with the same classes.")
        # One of the present trees goes in front, so that the new ones are checked against it.
        first = Forest(_core.Forest(model.forest.trees[:1]), with_class_codes(model.schema))
        joined = first.with_trees(member._model for member in members)
        schema = joined.schema._replace(targets=model.schema.targets)
        # Another forest's tree may have the same random_state, but it drew from other rows.
        own = dict(zip(self._samples.random_states.tolist(), model.forest.trees, strict=True))
        states = [member.random_state for member in members]
        is_own = [own.get(it.random_state) == it._model.tree for it in members]
        samples = self._samples.of_trees(states)
        samples = samples._replace(draws=samples.draws * is_own)
        grown_with = [
            {name: getattr(it, name, usual) for name, usual in self._grown_with.items()}
            | {"random_state": None}
            for it in members
        ]
        forest = Forest(_core.Forest(joined.forest.trees[1:]), schema)
        self._adopt(forest, _drawn=samples._asdict(), _earlier_grown_with=grown_with)

    def _as_plain_estimator(self) -> Any:
        if self._model.costs is not None:
            raise ValueError("The model has costs, and scikit-learn's forest has none. Use model_.")
        trees = [member._as_plain_estimator() for member in self.estimators_]
        for tree in trees:
            vars(tree).pop("feature_names_in_", None)
            tree.random_state = _NO_SEED
        chosen = {"monotonic_cst": trees[-1].monotonic_cst}
        if self.min_samples_split == "auto":
            chosen["min_samples_split"] = trees[-1].min_samples_split
        plain = plain_twin(self, chosen, *out_of_bag.ATTRIBUTES)
        vars(plain).update(estimator_=plain.estimator, estimators_=trees)
        if not self._samples.draws.any():
            # With this, estimators_samples_ lists every row for each tree.
            plain._n_samples = self._samples.n_rows
        return plain

    def __len__(self) -> int:
        return self._model.n_trees
