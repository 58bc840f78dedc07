"""Why this threshold? The gain of every cut that the root tries in one column."""

from typing import Any

import numpy as np

from oxcart import _core
from oxcart.data.tables.encoding import column_of
from oxcart.docstrings import described
from oxcart.fitting.problem import prepare
from oxcart.fitting.settings import Settings
from oxcart.fitting.validation import CLASS_CRITERIA, NUMBER_CRITERIA


@described
def split_gains(
    X: Any,
    y: Any,
    feature: int | str,
    criterion: str = "gini",
    sample_weight: Any = None,
    *,
    categorical_features: Any = "from_dtype",
) -> Any:
    """Score every cut of one column on the whole table.

    Parameters
    ----------
    feature
        The column's name or position.
    criterion, categorical_features
        As in the estimators. The criterion also says whether ``y`` holds classes or numbers.

    Returns
    -------
    sklearn.utils.Bunch
        Arrays with an entry per cut, in the order of the thresholds:

        - ``threshold``, ``below`` and ``above`` are the cut and the values on either side of it.
          They are NaN for a category, and +inf for present against missing.
        - ``gain`` is the drop in impurity, and ``n_left`` counts the rows that go left.
        - ``missing_go_to_left`` says where missing values go. A column with any has each cut
          twice, once for either side.
        - ``left_levels`` is, for a category, the tuple of levels that go left, and otherwise None.

        ``column`` describes the column itself, and ``saw_missing`` tells if any value is missing.
    """
    from sklearn.utils import Bunch

    if criterion not in CLASS_CRITERIA + NUMBER_CRITERIA:
        raise ValueError(
            f"criterion must be one of {CLASS_CRITERIA + NUMBER_CRITERIA}, not {criterion!r}."
        )
    settings = Settings(
        criterion, categorical_features=categorical_features, weight_kind="sampling", calendar=False
    )
    problem, schema, *_ = prepare(X, y, settings, sample_weight)
    position = schema.column_position(feature, "feature")
    column = schema.columns[position]
    problem.params["categorical"] = [0] if column.kind == "category" else []
    values = column_of(problem.table, position)
    cuts = _core.split_gains(problem._replace(table=[values]))
    counted = values if problem.weights is None else values[problem.weights > 0]

    threshold, below, above, left_codes, missing_left, n_left, gain = (
        zip(*cuts, strict=True) if cuts else [()] * 7
    )
    if column.kind == "ordered":
        last = len(column.levels) - 1
        left_codes = tuple(range(int(min(cut, last)) + 1) for cut in threshold)
    left_levels = (
        None if codes is None else tuple(column.levels[code] for code in codes)
        for codes in left_codes
    )
    arrays = {
        "threshold": np.array(threshold, dtype=np.float64),
        "below": np.array(below, dtype=np.float64),
        "above": np.array(above, dtype=np.float64),
        "gain": np.array(gain, dtype=np.float64),
        "n_left": np.array(n_left, dtype=np.int64),
        "missing_go_to_left": np.array(missing_left, dtype=np.bool_),
        "left_levels": np.fromiter(left_levels, dtype=object, count=len(cuts)),
    }
    order = np.lexsort((arrays["missing_go_to_left"], arrays["threshold"]))
    in_order = {name: array[order] for name, array in arrays.items()}
    return Bunch(**in_order, column=column, saw_missing=bool(np.isnan(counted).any()))
