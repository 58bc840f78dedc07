"""The parameters and attributes that only forests have, or that mean something else in them."""

from oxcart.estimators import docstrings
from oxcart.estimators.docstrings import Estimator

_PARAMETERS = docstrings.PARAMETERS | {
    "n_estimators": ("int", "The number of trees. More never overfit; they only take longer."),
    "min_samples_split": (
        'int, float or "auto"',
        """The fewest rows in a node that is split. A float is a share of all rows. "auto" cuts
        the grown trees at the size with the least out-of-bag loss, and needs ``bootstrap``.""",
    ),
    "bootstrap": (
        "bool",
        """Whether each tree draws its rows with replacement, each with a chance in proportion to
        its weight. Otherwise every tree gets all the rows, with their weights.""",
    ),
    "max_samples": (
        "int, float or None",
        """How many rows each tree draws. None is as many as the table has, and a float is a share
        of that, or of the total weight if the rows have weights. It needs ``bootstrap``.""",
    ),
    "oob_score": (
        "bool or callable",
        """Whether to score each training row by the trees that did not draw it: by accuracy or R²,
        or by ``oob_score(y, predicted)``, which gets classes as positions in ``classes_``. It
        needs ``bootstrap``. With dates or very uneven weights, it changes how rows are drawn.""",
    ),
    "warm_start": (
        "bool",
        """Whether ``fit`` keeps the trees that there are, and adds to them up to ``n_estimators``.
        The table must have the same columns, and no new level or class.""",
    ),
    "category_penalty": (
        'float or "auto"',
        """What a category's split is charged for each level past the fourth, as in a single tree.
        "auto" is 1 with ``bootstrap``, and otherwise the tree's 1.5. Extra trees draw their
        subsets of levels, and are charged nothing.""",
    ),
    "random_state": (
        "int, RandomState or None",
        """Seeds the draws of rows, columns, cuts and ties. With an integer, the same rows give the
        same forest in any order and on any number of threads.""",
    ),
    "class_weight": (
        '"balanced", "balanced_subsample", dict, list of dicts or None',
        """Each class's weight, which multiplies ``sample_weight``. "balanced" gives every class
        the same total. "balanced_subsample" does so within each tree's sample, after it is drawn.
        Several outputs take a dict each.""",
    ),
}

_ATTRIBUTES = docstrings.ATTRIBUTES | {
    "model_": ("oxcart.Forest", "The fitted forest, which predicts, explains and saves itself."),
    "estimator_": ("estimator", "An unfitted tree with the parameters of the latest fit."),
    "estimators_": ("list of estimators", "The fitted trees, built on first use."),
    "estimators_samples_": ("list of ndarray", "The rows that each tree drew."),
    "min_samples_split_": ("int", "The fewest rows in a node that was split, as given or chosen."),
    **docstrings.OF_GROUPING,
    "oob_score_": ("float", "The out-of-bag score, if ``oob_score`` asked for it."),
}
del _ATTRIBUTES["tree_"], _ATTRIBUTES["weight_kind_"]
_OF_CLASSIFIERS = {
    "oob_decision_function_": ("ndarray", "Then also each row's out-of-bag probabilities.")
}
_OF_REGRESSORS = {"oob_prediction_": ("ndarray", "Then also each row's out-of-bag prediction.")}


def documented(forest: Estimator) -> Estimator:
    """Put the class's parameters and attributes into its docstring, before the examples."""
    own = _OF_CLASSIFIERS if hasattr(forest, "predict_proba") else _OF_REGRESSORS
    return docstrings.documented(forest, _PARAMETERS, _ATTRIBUTES | own)
