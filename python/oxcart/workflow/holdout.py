"""Choosing a share of a table's rows to test on."""

from fractions import Fraction

import numpy as np
import polars as pl

from oxcart.data.preparation import Labels
from oxcart.data.tables.keys import ranking_of
from oxcart.fitting.folds import make_folds
from oxcart.fitting.grouping import Grouping, find_groups, row_facts
from oxcart.fitting.problem import prepare
from oxcart.fitting.settings import Settings


def held_out_rows(
    X: pl.DataFrame, labels: Labels, settings: Settings, share: float
) -> tuple[pl.Series, Grouping]:
    """Whether each row is a test row, and which rows went together.

    The same rows are chosen whatever their order in the file.
    """
    grouping = Grouping()
    if labels.times is None:
        is_test, grouping = _some_folds(X, labels, settings, share)
    else:
        # The latest rows, cut at the change of time that is nearest to the share.
        times, counts = np.unique(labels.times.to_numpy(), return_counts=True)
        later = 1 - counts.cumsum()[:-1] / len(labels.times)
        last = times[np.abs(later - share).argmin() if len(later) else 0]
        is_test = pl.Series(labels.times.to_numpy() > last)
    if not is_test.any():
        unit = "rows" if labels.times is None else "different times"
        raise ValueError(f"The table has too few {unit} to hold some out for a test.")
    return is_test, grouping


def _some_folds(
    X: pl.DataFrame, labels: Labels, settings: Settings, share: float
) -> tuple[pl.Series, Grouping]:
    """A share of 0.3 is 3 of 10 folds, which are stratified by class and keep groups whole."""
    plain = Settings(
        settings.criterion, categorical_features=settings.categorical_features, calendar=False
    )
    # A table of counts has had its rows repeated already.
    problem, schema, *_ = prepare(
        X, labels.y, plain._replace(weight_kind="sampling"), labels.weights
    )
    (table, targets, weights, _), n_jobs = problem, settings.n_jobs
    columns = dict(enumerate(schema.columns))
    facts = row_facts(ranking_of(table, weights, n_jobs), columns, targets, weights, n_jobs)
    grouping = find_groups(facts, targets, weights, settings, labels.groups)
    count = Fraction(share).limit_denominator(100).denominator
    folds = make_folds(facts.keys, targets, weights, settings, grouping, cv=count)
    is_test = np.zeros(X.height, np.bool_)
    if folds:
        wanted = min(max(round(share * len(folds)), 1), len(folds) - 1)
        # Rows take their folds in turn, so evenly spaced ones share out even a rare class fairly.
        for fold in (np.arange(wanted) + 0.5) * len(folds) / wanted:
            is_test[folds[int(fold)][1]] = True
    return pl.Series(is_test), grouping
