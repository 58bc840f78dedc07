"""Recognising a column that only identifies rows, from which a tree could only memorise."""

import re

import polars as pl

from oxcart.data.reading.text import is_text

_IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid)|(serial|row|record|sl|sr)[\W_]*(no|nr|num|number)?\.?"
    r"|rowid|rownames|index|no\.?|#|unnamed(: 0|_1)|__index_level_0__)|.*[a-z](Id|ID)"
)
_THINGS = (
    "account|acct|application|card|case|claim|client|contract|cust|customer|emp|employee|household"
    "|invoice|item|loan|member|order|patient|person|phone|policy|product|respondent|student|study"
    "|subject|ticket|transaction|unit|user"
)
# CLIENTNUM, customerid, pid, batch_no, OrderKey, id_client. In a small table, a count may be so.
_LIKELY_NAME = re.compile(
    rf"(?i:.*({_THINGS})[\W_]?(id|num|number|no|nr|nbr|key|#)\.?|[cpsu]id"
    r"|.+[\W_](no|nr|key|ref|code)\.?|id[\W_].+)"
    r"|.*[a-z](No|Nr|Key|Ref|Code)\.?|(id|Id|ID)[A-Z][a-z].*"
)
_FEWEST_ROWS_IF_LIKELY = 30
# In fewer rows than this, any column may be all distinct by chance.
_FEWEST_ROWS = 10
_LEAST_DISTINCT_SHARE = 0.95


def identifier_reason(column: pl.Series) -> str | None:
    """Why a column looks like an identifier, or None if it does not."""
    count, is_named = column.count(), bool(_IDENTIFIER_NAME.fullmatch(column.name))
    is_named |= count >= _FEWEST_ROWS_IF_LIKELY and bool(_LIKELY_NAME.fullmatch(column.name))
    if count < (2 if is_named else _FEWEST_ROWS):
        return None
    counts_from_start = column.dtype.is_numeric() and column.head(2).to_list() in ([0, 1], [1, 2])
    if counts_from_start and count == len(column) and (column.diff() == 1).all():
        return "row numbers"
    is_key = is_named and column.dtype.is_numeric() and is_whole(column.drop_nulls())
    if not (is_key or is_text(column)):
        return None
    # Repeats among the first rows usually settle the question without a look at the rest.
    most_repeats = (1 - _LEAST_DISTINCT_SHARE) * len(column)
    head = column.head(int(2 * most_repeats))
    if len(head) - head.n_unique() > most_repeats + 1:
        return None
    distinct = column.drop_nulls().n_unique()
    if distinct < _LEAST_DISTINCT_SHARE * len(column):
        return None
    return f"an identifier: {distinct:,} distinct values in {len(column):,} rows"


def is_whole(numbers: pl.Series) -> bool:
    """Whether every value is a whole number. pandas writes 1 as 1.0 beside a missing value."""
    if numbers.dtype.is_integer():
        return True
    return (numbers.cast(pl.Int64, strict=False) == numbers).fill_null(False).all()
