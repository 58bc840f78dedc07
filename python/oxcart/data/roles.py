"""Which columns of a table a fit uses, and for what."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from oxcart.data.reading.advice import Remedy, TableError, quoted
from oxcart.data.reading.names import Names
from oxcart.data.reading.numbers import LEADING_ZERO, narrowest
from oxcart.data.reading.text import is_text

_IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid)|(serial|row|record|sl|sr)[\W_]*(no|nr|num|number)?\.?"
    r"|rowid|rownames|index|no\.?|#|unnamed(: 0|_1)|__index_level_0__)|.*[a-z](Id|ID)"
)
# In fewer rows than this, any column may be all distinct by chance.
_TELLING_ROWS = 10
_NEARLY_ALL = 0.95
_MOST_NUMBERED_CLASSES = 20


@dataclass(frozen=True)
class Roles:
    """Columns by their names in the file. With ``listed``, the user chose each feature."""

    target: str
    weight: str | None
    features: list[str]
    categorical: list[str]
    listed: bool

    @classmethod
    def find(
        cls,
        columns: Sequence[str],
        target: str,
        weight: str | None,
        features: Collection[str],
        drop: Collection[str],
        categorical: Collection[str],
    ) -> "Roles":
        names = Names(columns)
        target = names.find(target)
        weight = None if weight is None else names.find(weight)
        chosen = names.find_all(features)
        if weight == target or target in chosen:
            raise ValueError(f"{quoted(target)} is the target, and cannot have another role too.")
        others = [name for name in columns if name not in (target, weight)]
        dropped = set(names.find_all(drop))
        kept = [name for name in dict.fromkeys(chosen or others) if name not in dropped]
        return cls(target, weight, kept, names.find_all(categorical), bool(chosen))

    @property
    def needed(self) -> list[str]:
        return [*self.features, self.target, *([] if self.weight is None else [self.weight])]


class Training(NamedTuple):
    """A table that is ready to fit, and what was left out of it."""

    X: pl.DataFrame
    y: pl.Series
    weights: pl.Series | None
    categorical: list[str]
    rows_without_target: int
    left_out: dict[str, str]
    """The reason for each column."""


def split_table(frame: pl.DataFrame, roles: Roles, keep_identifiers: bool) -> Training:
    if frame.is_empty():
        raise ValueError("The table has a header but no rows.")
    columns = {column.name: prepared(column, roles) for column in frame}
    has_target = is_present(columns.get(roles.target, pl.Series()))
    if not has_target.any():
        raise ValueError(f"No row has a value in the target column {quoted(roles.target)}.")

    features = [name for name in roles.features if name in columns]
    left_out = {
        name: reason
        for name in features
        if (reason := reason_to_leave_out(columns[name], roles, keep_identifiers))
    }
    if all(name in left_out for name in features):
        left_out.clear()
    features = [name for name in features if name not in left_out]
    if not features:
        raise ValueError(f"There is no column to predict {quoted(roles.target)} from.")

    if roles.weight is not None:
        check_weights(columns[roles.weight].filter(has_target))
    kept = pl.DataFrame(columns)
    if not has_target.all():
        kept = kept.filter(has_target)
    return Training(
        X=kept[features],
        y=kept[roles.target],
        weights=None if roles.weight is None else kept[roles.weight],
        categorical=[name for name in features if is_categorical(columns[name], roles)],
        rows_without_target=frame.height - kept.height,
        left_out=left_out,
    )


def prepared(column: pl.Series, roles: Roles) -> pl.Series:
    """A column as it is fitted. Those that the user called categorical were read as text."""
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Time):
        raise ValueError(
            f"Column {quoted(column.name)} has the type {column.dtype}, which a tree cannot use. "
            "Convert it, or leave it out with --drop."
        )
    return _numbers_if_all(column) if column.name in roles.categorical else column


def reason_to_leave_out(column: pl.Series, roles: Roles, keep_identifiers: bool) -> str | None:
    if column.name in roles.categorical or roles.listed:
        return None
    if not column.count():
        return "no values"
    return None if keep_identifiers else _identifies_rows(column)


def is_categorical(column: pl.Series, roles: Roles) -> bool:
    return column.name in roles.categorical or is_text(column)


def is_present(column: pl.Series) -> pl.Series:
    return column.is_not_nan().fill_null(False) if column.dtype.is_float() else column.is_not_null()


def check_weights(weights: pl.Series) -> None:
    name = quoted(weights.name)
    if not weights.dtype.is_numeric():
        raise ValueError(f"The weights in column {name} are not numbers.")
    floats = weights.cast(pl.Float64)
    bad = weights.filter(~(floats.is_finite() & (floats >= 0)).fill_null(False))
    if len(bad):
        found = "a gap" if bad[0] is None else bad[0]
        raise ValueError(f"Column {name} holds {found}, but each row needs a weight of 0 or more.")


def infer_task(y: pl.Series) -> tuple[str, str]:
    """The task that a target suggests, and the reason."""
    if not y.dtype.is_numeric():
        return "classification", "the target is not a number"
    distinct = y.unique()
    is_few = len(distinct) <= min(_MOST_NUMBERED_CLASSES, max(2, len(y) // 3))
    if is_few and _is_whole(distinct):
        return "classification", "the target holds a few whole numbers"
    return "regression", "the target is a quantity"


def as_target(y: pl.Series, task: str) -> pl.Series:
    """``y`` in a type that the task accepts."""
    name = quoted(y.name)
    if y.dtype.is_temporal():
        raise TableError(
            f"The target {name} holds dates or times. Convert it to numbers.",
            Remedy("text", [y.name], "to make each one a class instead"),
        )
    if task == "regression":
        if not (y.dtype.is_numeric() or y.dtype == pl.Boolean):
            raise ValueError(f"Regression needs numbers, but {name} holds {quoted(y[0])}.")
        if y.dtype.is_float() and len(infinite := y.filter(y.is_infinite())):
            raise ValueError(
                f"Regression needs finite numbers, but {name} holds {infinite[0]}. "
                f"Use --missing={infinite[0]} to leave those rows out."
            )
        return y
    if y.dtype.is_numeric() and not y.dtype.is_integer():
        return y.cast(pl.Int64 if _is_whole(y) else pl.String)
    return y


def _is_whole(numbers: pl.Series) -> bool:
    return (numbers.cast(pl.Int64, strict=False) == numbers).fill_null(False).all()


def _numbers_if_all(text: pl.Series) -> pl.Series:
    """Levels that are numbers stay numbers, so that 2 and 2.0 are one."""
    numbers = narrowest(text)
    is_exact = numbers.null_count() == text.null_count() and (
        numbers.dtype == pl.Int64 or (numbers.abs() < 2**53).all()
    )
    # 1.1 and 1.10 are two chapters, or two versions.
    keeps_levels = is_exact and not text.str.contains(rf"{LEADING_ZERO}|\.\d*[1-9]0+$").any()
    return numbers if keeps_levels else text


def _identifies_rows(column: pl.Series) -> str | None:
    """Why a column looks like an identifier, from which a tree could only memorise."""
    is_named = bool(_IDENTIFIER_NAME.fullmatch(column.name))
    count = column.count()
    if count < (2 if is_named else _TELLING_ROWS):
        return None
    # pandas writes whole numbers as 1.0 once a column has had a gap.
    if column.dtype.is_float() and (is_named or column[0] in (0, 1)):
        column = column.cast(pl.Int64) if _is_whole(column.drop_nulls()) else column
    if column.dtype.is_integer():
        if column[0] in (0, 1) and count == len(column) and (column.diff() == 1).all():
            return "row numbers"
        if not is_named:
            return None
    elif column.dtype != pl.String:
        return None
    distinct = column.drop_nulls().n_unique()
    if distinct < _NEARLY_ALL * len(column):
        return None
    return f"an identifier: {distinct:,} distinct values in {len(column):,} rows"
