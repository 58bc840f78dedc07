"""One description of each parameter and fitted attribute, for every estimator's docstring."""

import inspect
import textwrap
from collections.abc import Callable
from typing import TypeVar

from oxcart.docstrings import described, docstring_parts

Estimator = TypeVar("Estimator", bound=type)
Method = TypeVar("Method", bound=Callable[..., object])
# Each name's type and meaning.
Entries = dict[str, tuple[str, str]]

PARAMETERS = {
    "cv": (
        '"auto", int, scikit-learn splitter, or list of (train, test) indices',
        """The folds. An integer makes that many, stratified by class, and the same for the same
        rows in any order. "auto" makes 10, or 5 above 5,000 rows, and stops scoring folds once
        150,000 rows have been held out. Both hold out copies of a row, and stretches of a column
        of dates, together.""",
    ),
    "rule": (
        '"1se", "min" or None',
        """Which subtree to keep. "min" is the smallest with the least held-out loss. "1se" is the
        smallest within one paired standard error of that, or a smaller one where doubling the
        leaves gains too little. It is a single leaf unless some tree clearly beats that. None
        keeps the whole tree.""",
    ),
    "scoring": (
        "str or None",
        """The held-out score. A classifier takes "neg_brier_score" (for None), "neg_log_loss" or
        "accuracy". A regressor takes "neg_mean_squared_error", "neg_mean_absolute_error" or
        "neg_mean_poisson_deviance", and for None the one that matches its criterion.""",
    ),
    "criterion": (
        "str",
        """The impurity that splits reduce: "gini", "entropy" or "log_loss" (the same as entropy)
        for a classifier, and "squared_error", "absolute_error" or "poisson" for a regressor.""",
    ),
    "splitter": ('"best" or "random"', "Try every cut of a column, or one that is drawn."),
    "max_depth": ("int or None", "The most splits on a path from the root to a leaf."),
    "min_samples_split": (
        "int or float",
        "The fewest rows in a node that is split. A float is a share of all rows.",
    ),
    "min_samples_leaf": (
        "int or float",
        """The fewest rows in a leaf. A float is a share of all rows. The cross-validated
        estimators also take "auto", which tries a few sizes.""",
    ),
    "min_weight_fraction_leaf": ("float", "The least share of the total weight in a leaf."),
    "max_features": (
        'int, float, "sqrt", "log2" or None',
        "How many columns each node draws. A float is a share of them, and None is all.",
    ),
    "random_state": (
        "int, RandomState or None",
        """Seeds whatever is drawn: columns, random cuts and folds. A tree that draws columns or
        cuts draws its ties too. In any other, a fixed rule breaks them.""",
    ),
    "max_leaf_nodes": ("int or None", "The most leaves. The split that gains most is made first."),
    "min_impurity_decrease": (
        "float",
        "The least drop in the whole tree's impurity that a split must bring.",
    ),
    "class_weight": (
        '"balanced", dict, list of dicts or None',
        """Each class's weight, which multiplies ``sample_weight``. "balanced" gives every class
        the same total. Several outputs take a dict each.""",
    ),
    "ccp_alpha": ("float", "Prune the branches that gain less than this for each leaf they add."),
    "monotonic_cst": (
        "array-like, dict or None",
        """For each column, or by name, 1 if the prediction may only rise with it, -1 if it may
        only fall, and else 0. It needs one output and at most two classes.""",
    ),
    "categorical_features": (
        '"from_dtype", None, or a list of names, positions or booleans',
        "The columns to split by subset. By default, those of text or of a categorical type.",
    ),
    "calendar": (
        "bool",
        """Whether a date or datetime may also be split on its hour, weekday or month, where its
        span and resolution give that part a meaning.""",
    ),
    "structure": (
        "dict, Model or None",
        """Splits that the tree must have, in the form that `Model.structure` gives, or those of a
        model. The learner goes on from each child that is "grow" or is left out, and pruning takes
        only what it added. The limits on the tree's size do not bind the given splits.""",
    ),
    "round_thresholds": (
        "bool",
        """Whether each threshold of the chosen tree moves to the roundest value that the rows
        cannot tell from the best. The tree's figures are those of the rounded cuts.""",
    ),
    "category_penalty": (
        "float",
        """What a category's split is charged for each level past the fourth, in units of the
        gain that chance gives one split. It keeps a column of many levels from winning by
        chance. 0 is plain CART.""",
    ),
    "split_penalty": (
        'float or "auto"',
        """What pruning charges each split, in units of the gain that chance gives one split in
        its node. Splits that could be noise are then pruned first. "auto" grows with the
        logarithm of the number of columns, and 0 is plain CART.""",
    ),
    "weight_kind": (
        '"auto", "counts" or "sampling"',
        """What ``sample_weight`` means. "counts" fits each row as so many separate rows, and
        "sampling" as one row that matters more. "auto" takes whole numbers for counts if the table
        lists each combination of its columns and target once, where chance would have repeated
        some. A plain estimator asks that only if it has a category to charge.""",
    ),
    "winsorize": (
        "bool",
        """Whether the splits and the size are chosen with the few most extreme targets pulled in,
        so that one row cannot decide them. The leaves then get their true means back, unless one
        row would ruin its leaf, which gets a warning.""",
    ),
    "shrinkage": (
        "float",
        """Hierarchical shrinkage: the step from a node's value to its child's is divided by
        ``1 + shrinkage / the node's rows``. The cross-validated estimators also take "auto",
        which chooses it.""",
    ),
    "search": (
        '"greedy" or "lookahead"',
        """Take the best split of each node in turn, or search for the best tree as a whole under
        ``max_leaf_nodes`` or ``max_depth``. The cross-validated estimators need neither limit.""",
    ),
    "effort": ("float", "How long the look-ahead search works, as a multiple of its default."),
    "objective": (
        '"impurity" or "error"',
        """What the look-ahead search reduces: the criterion, or the weight of the misclassified
        rows. In regression the two are the same.""",
    ),
    "n_jobs": (
        "int or None",
        "Threads to use. None is every core that the process may use, and -2 is all but one.",
    ),
    "verbose": ("int", "Show a progress bar while fitting, unless this is 0."),
}

ATTRIBUTES = {
    "model_": ("oxcart.Model", "The fitted tree, which explains, exports and saves itself."),
    "feature_importances_": ("ndarray", "Each column's share of the drop in impurity."),
    "n_features_in_": ("int", "The number of columns."),
    "feature_names_in_": ("ndarray", "The names of the columns, if they had any."),
    "is_categorical_": ("ndarray or None", "Which columns hold categories, if any does."),
    "n_outputs_": ("int", "The number of targets."),
    "max_features_": ("int", "The number of columns that each node drew."),
    "weight_kind_": (
        '"counts", "sampling" or None',
        "What the weights were taken for, or None if that could make no difference.",
    ),
    "tree_": ("sklearn.tree._tree.Tree", "A copy for the libraries that read scikit-learn's tree."),
}
_OF_CLASSIFIERS = {
    "classes_": ("ndarray, or a list of one for each output", "The sorted labels."),
    "n_classes_": ("int or ndarray", "The number of classes in each output."),
}
OF_GROUPING = {
    "n_copies_": ("int", "How many rows were copies of another, and were held out with it."),
    "time_column_": ("str or None", "The column of dates whose stretches were held out whole."),
}
_OF_CROSS_VALIDATION = OF_GROUPING | {
    "extreme_rows_": (
        "ndarray",
        "The positions of the rows whose targets were winsorized, from the most extreme.",
    ),
    "ccp_alpha_": ("float", "The cost per leaf that gives the tree that was kept."),
    "shrinkage_": ("float", "Its shrinkage."),
    "min_samples_leaf_": ("int", "The least leaf size that it was grown with."),
    "scoring_": ("str", "The name of the score that chose it."),
    "cv_results_": (
        "dict of arrays",
        """A row for each subtree of its pruning path, from the largest: ``ccp_alpha``,
        ``n_leaves``, the ``n_weak_splits`` that cannot pay the ``split_penalty``, the best
        ``shrinkage``, ``train_loss``, ``cv_loss``, its standard error ``cv_loss_se``, and
        ``cv_excess_se``, that of its excess over the least.""",
    ),
}


def documented(
    estimator: Estimator, meanings: Entries = PARAMETERS, fitted: Entries = ATTRIBUTES
) -> Estimator:
    """Put the class's parameters and attributes into its docstring, before the examples."""
    if estimator.__doc__ is None:
        return estimator
    _, *own = inspect.signature(estimator.__init__).parameters.values()  # type: ignore[misc]
    defaults = {parameter.name: parameter.default for parameter in own}
    parameters = {
        name: (f"{meanings[name][0]}, default={default!r}".replace("'", '"'), meanings[name][1])
        for name, default in defaults.items()
    }
    attributes = dict(_OF_CROSS_VALIDATION if "cv" in defaults else {})
    attributes |= (_OF_CLASSIFIERS if "class_weight" in defaults else {}) | fitted
    summary, heading, examples = inspect.cleandoc(estimator.__doc__).partition("Examples\n")
    sections = _section("Parameters", parameters) + _section("Attributes", attributes)
    estimator.__doc__ = summary + sections + heading + examples
    return estimator


def like(original: Callable[..., object]) -> Callable[[Method], Method]:
    """Give a method the docstring of the model's, without the examples. Its own becomes a note."""

    def take(method: Method) -> Method:
        opening, texts, later = docstring_parts(original)
        note = inspect.cleandoc(method.__doc__ or "")
        method.__doc__ = f"{opening}\n\n{note}".strip() + later.partition("\n\nExamples\n")[0]
        return described(method, texts)

    return take


def _section(title: str, entries: Entries) -> str:
    lines = [title, "-" * len(title)]
    for name, (kind, text) in entries.items():
        lines.append(f"{name} : {kind}")
        lines += ("    " + line for line in textwrap.wrap(" ".join(text.split()), 84))
    return "\n".join(lines) + "\n\n"
