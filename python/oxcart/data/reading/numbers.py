"""Numbers as people write them: with signs of currency, groups of thousands or decimal commas."""

import re

import polars as pl

_CURRENCY = r"[A-Z]{0,2}\p{Sc}|\b(?:USD|EUR|GBP|CHF|JPY|INR)\b"
# One word such as kg, km/h or m2, or a square or cubic one such as "sq. ft."
_UNIT = r"(?:(?i:sq|cu|square|cubic)\.? )?[\p{L}°℃℉][\p{L}°/²³]{0,11}[23.]?"
_TYPOGRAPHY = {"\u2212": "-", "\u2013": "-", "\u2009": " ", "\u202f": " ", "\u2019": "'"} | {
    chr(ord(plain) + 0xFEE0): plain for plain in "0123456789.,+-%()"
}
_GROUP_MARK = {".": ",", ",": "."}
_EXPONENTS = {"k": "e3", "K": "e3", "M": "e6", "bn": "e9", "B": "e9", "T": "e12"}
_MULTIPLE = f"([0-9]) ?({'|'.join(_EXPONENTS)})"

LEADING_ZERO = r"^0[0-9]+$"
MONTHS = "jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec"
_CALENDAR = f"{MONTHS}|mon|tue|wed|thu|fri|sat|sun"
# Every number, date and time starts like this, and most text does not.
MAY_BE_A_VALUE = (
    rf"^\W*(?:{_CURRENCY})?\W*(?:\d|(?i:inf|infinity)$)|\p{{Sc}}|^P(T\d|\d+D(T\d|$))"
    rf"|(?i)^({_CALENDAR}).*\d\d"
)
# They hold no other letters than these, unlike the addresses and hashes that start like them.
HAS_ONLY_WORDS_OF_VALUES = (
    rf"(?i)^(?:\P{{L}}|{_CURRENCY}|(?:{_CALENDAR})[a-z]*|[bekmtz]|bn|st|nd|rd|th|days?|[ap]\.?m"
    r"|utc|gmt|inf|infinity)+$"
)


def undecorated(values: pl.Series) -> pl.Series:
    """Without currency and percent signs, and with any minus in front."""
    return (
        values.str.replace_many(_TYPOGRAPHY)
        # A spreadsheet's accounting format writes zero as a dash beside the sign.
        .str.replace(r"^\p{Sc} *-$|^- *\p{Sc}$", "0")
        .str.replace(rf"^([-+(]?)(?:{_CURRENCY}) *", "${1}")
        .str.replace(rf" *(?:{_CURRENCY}|%)([-)]?)$", "${1}")
        .str.replace(r"^\((.+)\)$|^([0-9].*)-$", "-${1}${2}")
    )


def multiplied(bare: pl.Series) -> pl.Series:
    """With ``1.2e6`` for ``1.2M``, which parses to the nearest float as a product might not."""
    short = bare.str.contains(f"{_MULTIPLE}$")
    if not short.any():
        return bare
    expanded = bare.str.replace(f"{_MULTIPLE}$", "${1}${2}").str.replace_many(_EXPONENTS)
    return expanded.zip_with(short, bare)


def symbols(values: pl.Series) -> pl.Series:
    """Each value's currency or percent sign."""
    return values.str.extract(f"({_CURRENCY}|%)")


def units(values: pl.Series) -> pl.Series:
    """The ``kg`` of ``1.4kg``. The ``M`` of ``1.2M`` is part of the number."""
    found = values.str.extract(rf"^[-+]?[0-9](?:[0-9.,]| [0-9]{{3}})* ?({_UNIT})$")
    # What follows the digits of 1e3 is no unit, and nor is a currency.
    is_unit = ~found.str.contains(rf"^(?:[eE][23]|{_CURRENCY})$") & ~found.is_in([*_EXPONENTS])
    return found.set(~is_unit.fill_null(False), None)


def is_word(unit: str) -> bool:
    """Whether a column's unit is a word, and not a currency or percent sign."""
    return bool(unit) and symbols(pl.Series([unit]))[0] is None


def singular(units: pl.Series) -> pl.Series:
    """``year`` for ``years``. Beside ``m``, ``ms`` is another unit."""
    return units.str.replace(r"^(..+)s$", "${1}")


def without_unit(values: pl.Series, unit: str) -> pl.Series:
    stem = singular(pl.Series([unit]))[0]
    return values.str.replace(rf" ?{pl.escape_regex(stem)}{'s?' * (len(stem) > 1)}$", "")


def parse_numbers(bare: pl.Series, decimal: str) -> pl.Series:
    """Integers if all are written as such, or else floats. What is no number is null."""
    group, point = re.escape(_GROUP_MARK[decimal]), re.escape(decimal)
    thousands = rf"[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+"
    lakhs = rf"[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}"
    number = rf"(?:\d*|{thousands}|{lakhs})(?:{point}\d*)?(?:e[-+]?\d+)?"
    digits = (
        bare.str.extract(rf"(?i)^([-+]?(?:{number}|inf|infinity))$")
        .str.replace_all(f"[{group} ']", "")
        .str.replace(",", ".", literal=True)
    )
    return narrowest(digits)


def narrowest(digits: pl.Series) -> pl.Series:
    floats = digits.cast(pl.Float64, strict=False)
    integers = digits.cast(pl.Int64, strict=False)
    return integers if integers.null_count() == floats.null_count() else floats
