"""From the columns of a file to the features, target and weights of a fit.

A local fit and a cluster both prepare their table here. On a cluster, one worker prepares the
labels and every worker prepares its own features, so neither step needs the other's columns.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import narwhals as nw
import polars as pl
from numpy.typing import NDArray

from oxcart.data.identifiers import identifier_reason, is_whole
from oxcart.data.reading.advice import Remedy, TableError
from oxcart.data.reading.numbers import LEADING_ZERO, narrowest
from oxcart.data.reading.text import is_text
from oxcart.data.roles import Roles
from oxcart.data.tables.calendar import with_calendar
from oxcart.data.tables.columns import learn_column
from oxcart.data.tables.frames import series_source
from oxcart.data.threads import for_each_column
from oxcart.text import counted, listed, quoted

_MOST_NUMBERED_CLASSES = 20


class Labels(NamedTuple):
    """The target and its companions, for the rows that have a target.

    ``groups`` and ``times`` are numbers that sort as the file's values do.
    """

    y: pl.Series
    weights: pl.Series | None
    groups: pl.Series | None
    times: pl.Series | None
    has_target: pl.Series
    """Whether each row of the file is among them."""

    @property
    def rows_without_target(self) -> int:
        return len(self.has_target) - int(self.has_target.sum())

    def gather(self, rows: NDArray[Any]) -> "Labels":
        """The labels of the rows at these positions."""
        y, *companions, has_target = self
        weights, groups, times = (None if one is None else one.gather(rows) for one in companions)
        return Labels(y.gather(rows), weights, groups, times, has_target)


class Features(NamedTuple):
    """The columns to learn from, for the rows that have a target."""

    X: pl.DataFrame
    categorical: list[str]
    left_out: dict[str, str]
    """The reason for each column that is not in ``X``."""


def prepare_labels(table: pl.DataFrame, roles: Roles) -> Labels:
    """Check the columns `Roles.labels` of ``table``, and leave out the rows without a target."""
    has_target = rows_with_target(table, roles)

    def kept(name: str) -> pl.Series:
        column = table.get_column(name, default=pl.Series(name).clear(table.height))
        return _filtered(_typed(column, roles), has_target)

    weights, groups, times = (
        None if name is None else kept(name) for name in (roles.weight, roles.group, roles.time)
    )
    if weights is not None:
        check_weights(weights, roles.is_exposure)
    for column, role in ((groups, "a group"), (times, "a time")):
        if column is not None and not is_present(column).all():
            raise ValueError(
                f"Column {quoted(column.name)} lacks a value, but each row needs {role}."
            )
    if times is not None and not (
        times.dtype.is_numeric() or times.dtype.is_temporal() or times.name in roles.ordered
    ):
        raise TableError(
            f"The times in column {quoted(times.name)} must be dates or numbers, but it holds "
            f"{quoted(times[0])}.",
            Remedy("ordered", f"{times.name}=FIRST,SECOND,...", "to give its values an order"),
        )
    if groups is not None and is_text(groups):
        groups = groups.cast(pl.String).rank("dense")
    times = None if times is None else times.to_physical()
    return Labels(kept(roles.target), weights, groups, times, has_target)


def rows_with_target(table: pl.DataFrame, roles: Roles) -> pl.Series:
    """Whether each row has a target. At least one must."""
    if table.is_empty():
        raise ValueError("The table has a header but no rows.")
    has_target = is_present(table.get_column(roles.target, default=pl.Series()))
    if not has_target.any():
        raise ValueError(f"No row has a value in the target column {quoted(roles.target)}.")
    return has_target


def prepare_features(
    columns: Iterable[pl.Series], roles: Roles, has_target: pl.Series, n_jobs: int | None = 1
) -> Features:
    """Give each column its stated type, and leave out those that a tree cannot learn from."""
    kept, categorical, left_out = [], [], {}
    for column in columns:
        name, has_levels = column.name, is_text(column)
        if name == roles.calendar_only and not _has_calendar(_filtered(column, has_target)):
            continue
        column = _typed(column, roles)
        is_stated = name in roles.categorical or name in roles.ordered
        if not (is_stated or roles.listed) and (reason := _reason_to_leave_out(column, roles)):
            left_out[name] = reason
            continue
        kept.append(column)
        if is_stated or has_levels:
            categorical.append(name)
    shape = len(has_target), len(kept)
    compact = for_each_column(lambda at: _compact(_filtered(kept[at], has_target)), shape, n_jobs)
    return Features(pl.DataFrame(compact), categorical, left_out)


def _has_calendar(times: pl.Series) -> bool:
    if times.dtype not in (pl.Date, pl.Datetime):
        return False
    source = series_source(times.name, nw.from_native(times, series_only=True))
    return bool(with_calendar(*learn_column(times.name, source, False)).calendar)


def no_features(roles: Roles) -> ValueError:
    timed = roles.calendar_only
    more = (
        f" The times in {quoted(timed)} have no hour, weekday or month that recurs."
        if timed
        else ""
    )
    return ValueError(f"There is no column to predict {quoted(roles.target)} from.{more}")


def is_present(column: pl.Series) -> pl.Series:
    return column.is_not_nan().fill_null(False) if column.dtype.is_float() else column.is_not_null()


def check_weights(weights: pl.Series, is_exposure: bool = False) -> None:
    name, noun = quoted(weights.name), "an exposure" if is_exposure else "a weight"
    if not weights.dtype.is_numeric():
        remedy = " Give each as a number of years, days or any other one unit." * is_exposure
        raise ValueError(f"The {noun.split()[1]}s in column {name} are not numbers.{remedy}")
    floats = weights.cast(pl.Float64)
    bad = weights.filter(~(floats.is_finite() & (floats >= 0)).fill_null(False))
    if len(bad):
        found = "a missing value" if bad[0] is None else bad[0]
        raise ValueError(f"Column {name} holds {found}, but each row needs {noun} of 0 or more.")


def as_rate(events: pl.Series, exposure: pl.Series) -> pl.Series:
    """The events for each unit of a checked exposure. A row with neither has no weight."""
    name = quoted(events.name)
    if events.dtype.is_temporal() or (events.cast(pl.Float64) < 0).any():
        raise ValueError(
            f"With an exposure, {name} must count events, but it holds {events.min()!s}."
        )
    rates = (events.cast(pl.Float64) / exposure.cast(pl.Float64)).fill_nan(0)
    if count := rates.is_infinite().sum():
        raise ValueError(
            f"In {counted(int(count), 'row')}, {name} has events although the exposure "
            f"{quoted(exposure.name)} is 0. Give such a row the least time that it could have had."
        )
    return rates


def infer_task(y: pl.Series) -> tuple[str, str]:
    """The task that a target suggests, and the reason."""
    if y.dtype in (pl.Duration, pl.Time):
        return "regression", "the target is a length of time"
    if not y.dtype.is_numeric():
        return "classification", "the target is not a number"
    most_classes = min(_MOST_NUMBERED_CLASSES, max(2, len(y) // 3))
    # A quantity shows itself in its first rows, which saves a pass over a long column.
    is_few = all(rows.n_unique() <= most_classes for rows in (y.head(1000), y))
    if is_few and is_whole(y):
        return "classification", "the target holds a few whole numbers"
    return "regression", "the target is a quantity"


def as_target(y: pl.Series, task: str) -> pl.Series:
    """``y`` in a type that the task accepts."""
    name = quoted(y.name)
    if task == "regression" and y.dtype in (pl.Duration, pl.Time):
        # 2:45:10 may be a time of day or a finishing time. As a target it is a length of time.
        return y.cast(pl.Duration("us"))
    if y.dtype.is_temporal():
        raise TableError(
            f"The target {name} holds dates or times. Convert it to numbers.",
            Remedy("text", [y.name], "to make each one a class instead"),
        )
    if task == "regression":
        if not (y.dtype.is_numeric() or y.dtype == pl.Boolean):
            raise ValueError(f"Regression needs numbers, but {name} holds {quoted(y[0])}.")
        if y.dtype.is_float() and len(infinite := y.filter(y.is_infinite())):
            raise TableError(
                f"Regression needs finite numbers, but {name} holds {infinite[0]}.",
                Remedy("missing", [str(infinite[0])], "to leave those rows out"),
            )
        return y
    if y.dtype.is_numeric() and not y.dtype.is_integer():
        y = y.cast(pl.Int64 if is_whole(y) else pl.String)
    return _compact(y)


def _compact(column: pl.Series) -> pl.Series:
    """The column in the form that costs the least memory beside its encoding."""
    if column.dtype == pl.String:
        # Codes are a quarter of the size, and are found once for the fit and its scores.
        return column.cast(pl.Categorical(pl.Categories.random()))
    if column.dtype.is_float() and column.has_nulls():
        # The core reads floats without nulls in place.
        return column.fill_null(math.nan)
    return column


def _filtered(column: pl.Series, keep: pl.Series) -> pl.Series:
    return column if keep.all() else column.filter(keep)


def _typed(column: pl.Series, roles: Roles) -> pl.Series:
    """A column as it is fitted. Those that the user called categorical or ordered came as text."""
    name = column.name
    if column.dtype.is_nested() or column.dtype == pl.Binary:
        error = TableError(
            f"Column {quoted(name)} has the type {column.dtype}, which a tree cannot use."
        )
        error.column = name
        raise error
    if name in roles.ordered:
        return _in_order(column, roles.ordered[name])
    if name in roles.categorical or (column.dtype == pl.Categorical and _is_numbered(column)):
        return _numbers_if_all(column.cast(pl.String))
    return column


def _is_numbered(category: pl.Series) -> bool:
    """A file's category of numbers comes as one of their digits."""
    levels = category.unique().cast(pl.String)
    return narrowest(levels).cast(pl.String).equals(levels)


def _in_order(column: pl.Series, levels: tuple[str, ...]) -> pl.Series:
    text = column.cast(pl.String)
    ordered = text.cast(pl.Enum(levels), strict=False)
    if ordered.null_count() > text.null_count():
        unlisted = text.filter(ordered.is_null()).drop_nulls().unique(maintain_order=True)
        raise TableError(
            f"Column {quoted(column.name)} also holds {listed(unlisted.to_list())}, which its "
            "order does not list. Add each in its place.",
            Remedy("missing", [unlisted[0]], "if that means a missing value"),
        )
    return ordered


def _numbers_if_all(text: pl.Series) -> pl.Series:
    """Levels that are numbers stay numbers, so that 2 and 2.0 are one level."""
    numbers = narrowest(text)
    is_exact = numbers.null_count() == text.null_count() and (
        numbers.dtype == pl.Int64 or (numbers.abs() < 2**53).all()
    )
    # 1.1 and 1.10 are two chapters, or two versions.
    keeps_levels = is_exact and not text.str.contains(rf"{LEADING_ZERO}|\.\d*[1-9]0+$").any()
    return numbers if keeps_levels else text


def _reason_to_leave_out(column: pl.Series, roles: Roles) -> str | None:
    if not column.count():
        return "no values"
    return None if roles.keep_identifiers else identifier_reason(column)
