"""Settling a column's kind at fit, and holding later data to it."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oxcart import _core
from oxcart.data.reading.advice import TableError
from oxcart.data.tables.floats import Floats, as_levels, refuse_merged, to_floats
from oxcart.data.tables.levels import (
    codes_of_numbers,
    could_match,
    level_of,
    levels_for,
    recode,
    sorted_levels,
)
from oxcart.data.tables.sources import (
    Coded,
    Plain,
    Source,
    as_coded,
    as_plain,
    families_of,
    family_of,
    from_objects,
)
from oxcart.data.tables.texts import as_fitted, as_numbers
from oxcart.schema.conditions import NUMBER_KINDS
from oxcart.schema.frozen import Frozen, lazy
from oxcart.schema.spelling import TEXT_MARKERS, markers, missing_values, spellings, tidy
from oxcart.schema.types import Column, Kind, Reading, Scalar

NUMERIC_KINDS = frozenset({*NUMBER_KINDS, "boolean"})
_MICROSECONDS_A_DAY = 86_400e6
# A few new levels in a small batch are ordinary.
MANY_UNKNOWN_ROWS = 5


def learn_column(name: str, source: Source, categorical: bool | None) -> tuple[Column, Floats]:
    """Describe and encode a training column. With ``categorical=None`` its contents decide."""
    if isinstance(source, Coded) and not categorical:
        families = families_of(source.distinct)
        if "text" in families and not source.categorical and (numbers := as_numbers(source)):
            source = numbers
        elif categorical is None:
            categorical = source.categorical or families == {"text"}
    plain = None if categorical else as_plain(source)
    if plain is None:
        return _learn_levels(name, as_coded(source), bool(categorical))

    floats, rounded = to_floats(plain.values)
    if rounded:
        refuse_merged(name, plain.values, floats)
    floats = _spread(floats, plain)
    found, shares = _core.survey([floats])
    return surveyed(name, plain.kind, found[0], *shares)._replace(time_zone=plain.time_zone), floats


def surveyed(name: str, kind: Kind, found: int, missing_share: float = 0) -> Column:
    """A column without levels, in which the core's survey ``found`` these bits."""
    is_whole = kind in NUMBER_KINDS and not found & _core.HAS_FRACTION
    is_flag = is_whole and not found & _core.HAS_WIDE
    return Column(
        name, kind, (), None, is_whole, missing_share > 0, (), is_flag, missing_share or None
    )


def _learn_levels(name: str, source: Coded, categorical: bool) -> tuple[Column, Floats]:
    if not (categorical or source.ordered):
        finding = f"Column {name!r} holds {_contents(source)}. Convert it to numbers."
        raise TableError(finding, as_levels(name))
    own = levels_for(source.distinct)
    levels = tuple(dict.fromkeys(own)) if source.ordered else sorted_levels(own)
    code_of = {level: code for code, level in enumerate(levels)}
    missing_share = int(np.count_nonzero(source.codes < 0)) / max(len(source.codes), 1)
    column = Column(
        name,
        "ordered" if source.ordered else "category",
        levels,
        has_missing=missing_share > 0,
        missing_share=missing_share or None,
    )
    return column, recode(source, [code_of[level] for level in own], len(levels))


class ColumnEncoder(Frozen):
    """Encodes new data as ``column`` was encoded at fit, after a file read as ``reading`` says.

    ``training_rows`` is 0 if it is not known.
    """

    column: Column
    _reading: Reading | None
    _missing_values: tuple[float, ...]
    _training_rows: int

    def __init__(self, column: Column, reading: Reading | None, training_rows: int = 0) -> None:
        missing = missing_values(column, reading)
        vars(self).update(
            column=column, _reading=reading, _missing_values=missing, _training_rows=training_rows
        )

    def encode(
        self, source: Source, unseen: Counter[Scalar] | None = None
    ) -> tuple[Floats, str | None]:
        """The floats, and a warning if too many of the values are levels that the model lacks.

        The rows of each such level are added to ``unseen``.
        """
        if self.column.kind in ("category", "ordered"):
            return self._levels(as_coded(source), unseen)
        if isinstance(source, Coded):
            source = self._without_text(source, self.column)
        floats = self._values(source)
        if self._missing_values:
            floats = np.where(np.isin(floats, self._missing_values), np.nan, floats)
        return floats, None

    def plain_cell(self, value: object) -> float | None:
        """A cell's float, if it is a plain Python value of the column's own kind."""
        kind = self.column.kind
        if type(value) is str:
            return self._code(value) if self._has_text else None
        if value is None or (type(value) is float and value != value):
            return math.nan
        takes = NUMERIC_KINDS if type(value) is bool else NUMBER_KINDS
        if not (isinstance(value, int | float) and kind in takes and abs(value) < 1e300):
            return None
        return math.nan if float(value) in self._missing_values else float(value)

    def encode_one(self, value: object) -> float:
        """Any cell's float."""
        if (plain := self.plain_cell(value)) is not None:
            return plain
        cells = np.empty(1, dtype=object)
        cells[0] = value
        return float(self.encode(from_objects(self.column.name, cells))[0][0])

    def _code(self, level: Scalar) -> float:
        """A level's code, be it padded or not, or NaN if it is not one of the column's."""
        code = self._codes.get(level)
        if code is None and isinstance(level, str):
            code = self._spellings.get(tidy(level))
        elif code is None and not isinstance(level, bool):
            if self._codes_of_numbers is None:
                raise self._changed(f"numbers (such as {level}). Read it as text")
            code = self._codes_of_numbers.get(level)
        return math.nan if code is None else code

    @lazy
    def _codes(self) -> dict[Scalar, int]:
        return {level: code for code, level in enumerate(self.column.levels)}

    @lazy
    def _spellings(self) -> dict[str, int]:
        return spellings(self.column)

    @lazy
    def _codes_of_numbers(self) -> dict[Scalar, int] | None:
        return codes_of_numbers(self.column)

    @lazy
    def _has_text(self) -> bool:
        """Whether any level is text."""
        return any(isinstance(level, str) for level in self.column.levels)

    def _levels(self, source: Coded, unseen: Counter[Scalar] | None) -> tuple[Floats, str | None]:
        levels = self.column.levels
        if levels and not self._has_text:
            kind: Kind = "boolean" if isinstance(levels[0], bool) else "number"
            source = self._without_text(source, Column(self.column.name, kind))
        own = levels_for(source.distinct)
        codes = np.fromiter(map(self._codes.get, own, repeat(math.nan)), np.float64, len(own))
        inexact = np.flatnonzero(np.isnan(codes)).tolist()
        codes[inexact] = [self._code(own[at]) for at in inexact]
        lacking = np.flatnonzero(np.isnan(codes)).tolist()
        # A value that is a level shows that the column is still of the same sort.
        if levels and len(lacking) == len(own) and (source.codes >= 0).any():
            are_codes = families_of(source.distinct) == {"numbers"} and self._codes_of_numbers
            if not (are_codes or could_match(source, own, levels)):
                raise self._changed(source)
        warning = None
        if lacking and levels:
            rows = np.bincount(source.codes.astype(np.intp) + 1, minlength=len(own) + 1)[1:]
            warning = self._unknown_levels(source, own, rows, lacking)
            if unseen is not None:
                unseen.update({own[at]: int(rows[at]) for at in self._unmarked(own, lacking)})
        return recode(source, codes, len(levels)), warning

    def _unknown_levels(
        self, source: Coded, own: Sequence[Scalar], rows: NDArray[np.intp], lacking: list[int]
    ) -> str | None:
        n_known = rows.sum() - rows[lacking].sum()
        # By Good and Turing's estimate, a new row has a new level as often as a training row had a
        # level of its own. The levels are an upper bound on those rows, and the model knows them.
        # Tickets or surnames are mostly new in any batch.
        rate = min(1.0, len(self.column.levels) / (self._training_rows or math.inf))
        expected = len(source.codes) * min(2 * rate, (1 + rate) / 2)
        # Only a column of identifiers has batches in which no level at all is known.
        most = expected + 3 * math.sqrt(expected) if n_known or rate > 0.9 else 0
        if rows[lacking].sum() <= most:
            return None
        unknown = np.array(self._unmarked(own, lacking), np.intp)
        n_unknown = rows[unknown].sum()
        if n_unknown <= most or n_unknown < MANY_UNKNOWN_ROWS:
            return None
        example = own[unknown[rows[unknown].argmax()]]
        return (
            f"In column {self.column.name!r}, {n_unknown:,} of {n_unknown + n_known:,} values are "
            f"levels that the model never saw, such as {example!r:.40}, and are treated as "
            f"missing. At fit it held {self._was}."
        )

    def _unmarked(self, own: Sequence[Scalar], lacking: list[int]) -> list[int]:
        """Those of the ``lacking`` levels that are not markers of a missing value."""
        missing = markers(TEXT_MARKERS, self._reading)
        return [at for at in lacking if tidy(str(own[at])) not in missing]

    def _without_text(self, source: Coded, like: Column) -> Coded:
        if "text" not in families_of(source.distinct):
            return source
        try:
            return as_fitted(source, like, self._reading)
        except TableError as error:
            raise ValueError(f"{self._changed(source)} {error.finding}") from None

    def _values(self, source: Source) -> Floats:
        plain = as_plain(source)
        if plain is None:
            coded = as_coded(source)
            if (coded.codes >= 0).any():
                raise self._changed(coded)
            return np.full(len(coded.codes), np.nan)
        floats = _spread(to_floats(plain.values)[0], plain)
        now = _describe(plain.kind, plain.time_zone)
        # Libraries trade these kinds for each other when they convert a frame or meet a null.
        match self._was, now:
            case ("numbers", "booleans") | ("durations", "times of day"):
                return floats
            case "booleans", "numbers" if ((floats == 0) | (floats == 1) | np.isnan(floats)).all():
                return floats
            case "times of day", "durations" if not (floats // _MICROSECONDS_A_DAY)[
                floats == floats
            ].any():
                return floats
            case "datetimes", "dates":
                return floats * _MICROSECONDS_A_DAY
            case "dates", "datetimes" if not (floats % _MICROSECONDS_A_DAY > 0).any():
                return floats / _MICROSECONDS_A_DAY
        if self._was != now and not np.isnan(floats).all():
            raise self._changed(now)
        return floats

    @property
    def _was(self) -> str:
        if self.column.levels:
            return f"levels such as {self.column.levels[0]!r:.40}"
        return _describe(self.column.kind, self.column.time_zone)

    def _changed(self, now: Coded | str) -> ValueError:
        contents = now if isinstance(now, str) else _contents(now)
        return ValueError(
            f"Column {self.column.name!r} held {self._was} at fit, but now holds {contents}."
        )


def _spread(floats: Floats, source: Plain) -> Floats:
    if source.present is None:
        return floats
    column: NDArray[Any] = np.full(len(source.present), np.nan, dtype=floats.dtype)
    column[source.present] = floats
    return column


def _describe(kind: Kind, time_zone: str | None) -> str:
    if time_zone is not None:
        return "datetimes with a zone"
    return {"float32": "numbers", "time": "times of day"}.get(kind, f"{kind}s")


def _contents(source: Coded) -> str:
    examples = {family_of(value): value for value in reversed(source.distinct)}
    return " and ".join(
        f"{family} (such as {level_of(value)!r:.40})" for family, value in sorted(examples.items())
    )
