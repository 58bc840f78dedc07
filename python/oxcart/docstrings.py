"""The texts of the parameters that many public calls share, so that each is written once."""

import inspect
import re
from collections.abc import Mapping
from typing import TypeVar

_Public = TypeVar("_Public")

# What a parameter means in every public call whose docstring does not say otherwise.
SHARED_PARAMETERS = {
    "X": "The rows: an array, a sparse matrix or a data frame.",
    "y": "Each row's class or number, with a column for each output if there are several.",
    "sample_weight": "Each row's weight. None weighs all rows alike.",
    "row": """A mapping from column names to values, or the values in the columns' order. None and
    NaN are missing values, and the absent key of a column that the model tests is an error.""",
    "n_jobs": """The number of threads. With None, an estimator follows its own ``n_jobs``, and a
    model takes every core that the process may use.""",
    "label": """The class whose share is the rate. Of two classes, the default is the costlier to
    miss, or else one that has under a third of the rows, or else the second. Among more, each
    node shows the class that it predicts.""",
    "target": "The name or position of one output among several.",
    "in_bag": "Trees by rows: how often each tree drew each row. Only whether it is 0 matters.",
    "check_input": "It has no effect. The input is always checked, which costs next to nothing.",
    "decision_tree": "A `Model`, or a fitted tree from oxcart or scikit-learn.",
    "feature_names": "Names to show for the columns, in place of the fitted ones.",
    "ax": "The matplotlib axes to draw on.",
}
_PARAMETERS = "\n\nParameters\n----------\n"


def docstring_parts(function: object) -> tuple[str, dict[str, str], str]:
    """The opening text, the text of each parameter or group of them, and the later sections."""
    doc = inspect.cleandoc(function.__doc__ or "")
    opening, *sections = re.split(r"(?=\n\n\w+\n-+\n)", doc)
    own = sections.pop(0) if sections and sections[0].startswith(_PARAMETERS) else ""
    return opening, dict(re.findall(r"(?m)^(\w.*)\n    (.*(?:\n    .*)*)", own)), "".join(sections)


def described(public: _Public, shared: Mapping[str, str] = SHARED_PARAMETERS) -> _Public:
    """Add the shared parameters to a function's docstring, or to those of a class's methods."""
    if isinstance(public, type):
        for name, member in vars(public).items():
            if not name.startswith("_"):
                described(member, shared)
    elif inspect.isfunction(public) and public.__doc__:
        code = inspect.unwrap(public).__code__
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        opening, texts, later = docstring_parts(public)
        texts = {**shared, **texts}
        groups = {name: group for group in texts for name in group.split(", ")}
        listed = dict.fromkeys(groups[name] for name in names if name in groups)
        entries = "\n".join(f"{group}\n    {texts[group]}" for group in listed)
        public.__doc__ = opening + (entries and _PARAMETERS + entries) + later
    return public
