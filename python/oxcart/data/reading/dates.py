"""Dates, times of day and durations, in the usual written forms."""

from collections.abc import Callable

import polars as pl

# Digits are pinned down here because strptime would take the 1.2.10 of a version for a date.
_ONE_ORDER = {
    r"\d{4}-\d\d?-\d\d?": "%Y-%m-%d",
    r"\d{4}/\d\d?/\d\d?": "%Y/%m/%d",
    r"\d{4}\.\d\d\.\d\d": "%Y.%m.%d",
    r"\d\d? [A-Za-z]{3,9} \d{4}": "%d %B %Y",
    r"\d\d? [A-Za-z]{3,9} \d\d": "%d %B %y",
    r"[A-Za-z]{3,9} \d\d? \d{4}": "%B %d %Y",
    r"\d{4} [A-Za-z]{3,9} \d\d?": "%Y %B %d",
    r"[A-Za-z]{3,9} \d{4}": "%B %Y",
}
_EITHER_ORDER = {
    r"\d\d?/\d\d?/\d{4}": "{}/{}/%Y",
    r"\d\d?\.\d\d?\.\d{4}": "{}.{}.%Y",
    r"\d\d?-\d\d?-\d{4}": "{}-{}-%Y",
    r"\d\d?/\d\d?/\d\d": "{}/{}/%y",
    r"\d\d?-\d\d?-\d\d": "{}-{}-%y",
    r"\d\d\.\d\d\.\d\d": "{}.{}.%y",
}
_SHORT_YEAR_FIRST = {rf"\d\d\{mark}\d\d\{mark}\d\d": f"%y{mark}%m{mark}%d" for mark in "-/."}
SHORT_DATE = r"^\d\d[-/.]\d\d[-/.]\d\d$"
_ZONE = r"(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)"
_CLOCK = (
    r"^(?:(?P<days>-?[0-9]{1,6}) days?,? \+?)?(?P<minus>-)?(?P<first>[0-9]{1,7}):"
    r"(?P<second>[0-5][0-9])(?::(?P<third>[0-5][0-9]))?(?:[.,](?P<fraction>[0-9]{1,9}))?"
    rf" ?(?:(?P<half>[AaPp])\.?[Mm]\.?)? ?(?P<zone>{_ZONE})?$"
)
_SECOND = 1_000_000
# Each unit's spellings, and its seconds. Months and years have no one length.
_WORDS = {
    "w|wks?|weeks?": 604_800,
    "d|days?": 86_400,
    "h|hrs?|hours?": 3600,
    "m|mins?|minutes?": 60,
    "s|secs?|seconds?": 1,
    "ms": 0.001,
}
_LENGTH = "(?i)^{}$".format(
    "".join(rf"(?:([0-9]{{1,7}}(?:\.[0-9]+)?) ?(?:{word})\.?,? ?(?:and )?)?" for word in _WORDS)
)


def split_moments(values: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each value's date, and its time or null, as text."""
    cut = values.str.find(r"(?:T|,? +)\d\d?:")
    return values.str.slice(0, cut), values.str.slice(cut).str.strip_chars_start("T, ")


def parse_dates(written: pl.Series, day_first: bool | None) -> pl.Series:
    """What is no date is null. With None for the order, a two-digit year comes first."""
    order = ("%d", "%m") if day_first else ("%m", "%d")
    either = {shape: form.format(*order) for shape, form in _EITHER_ORDER.items()}
    forms = _ONE_ORDER | (_SHORT_YEAR_FIRST if day_first is None else either)
    # A month stands for its first day, but a column that holds 2012-13 is one of seasons.
    if not written.str.contains(r"^\d{4}-(00|1[3-9]|[2-9]\d)$").any():
        forms[r"\d{4}-\d\d"] = "%Y-%m"
    text = pl.first()
    date = pl.coalesce(
        pl.when(text.str.contains(f"^{shape}$")).then(text).str.to_date(form, strict=False)
        for shape, form in forms.items()
    )
    return _once_each(written, lambda texts: _spaced(texts).to_frame().select(date).to_series())


def _spaced(dates: pl.Series) -> pl.Series:
    """``Jan 31 2024`` for ``Wednesday, Jan. 31st, 2024``, and ``31 Jan 24`` for ``31-Jan-24``."""
    return (
        dates.str.replace(r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", "")
        .str.replace(r"(\d)(?:st|nd|rd|th)?,? (\w)", "$1 $2")
        .str.replace(r"[-/ ]?([A-Za-z]{3,9})[-/ .,]*(\d+)-?", " $1 $2 ")
        .str.replace_all(" +", " ")
        .str.replace("(?i)sept ", "Sep ")
        .str.replace(r"^(\d\d?)/((?:19|20)\d\d)$", "$2-$1-1")
        .str.strip_chars()
    )


def with_times(dates: pl.Series, clocks: pl.Series) -> pl.Series:
    """Datetimes if any date has a time, and in UTC if any has a zone."""
    if not clocks.filter(dates.is_not_null()).count():
        return dates
    since_midnight = _once_each(clocks.fill_null("0:00"), _since_midnight)
    moments = dates.cast(pl.Datetime("us")) + since_midnight.cast(pl.Duration("us"))
    return moments.dt.replace_time_zone("UTC") if has_zone(clocks).any() else moments


def has_zone(clocks: pl.Series) -> pl.Series:
    return clocks.str.contains(f"{_ZONE}$").fill_null(False)


def parse_times(values: pl.Series) -> pl.Series:
    """Times of day. Without a date, a time with a zone has no place in the day, and is null."""
    return (_since_midnight(values.set(has_zone(values), None)) * 1000).cast(pl.Time)


def parse_durations(values: pl.Series, short_is_minutes: bool) -> pl.Series:
    """Each value as a clock, or else in words."""
    clocks = parse_clocks(values, short_is_minutes)
    return clocks if clocks.count() == values.count() else clocks.fill_null(_in_words(values))


def parse_clocks(values: pl.Series, short_is_minutes: bool) -> pl.Series:
    """``h:mm:ss``, perhaps after days. Two fields are ``h:mm``, or else ``m:ss``."""
    is_minutes = pl.col("third").is_null() & (pl.col("fraction").is_not_null() | short_is_minutes)
    clock = _microseconds(pl.col("first"), pl.when(is_minutes).then(1).otherwise(60))
    signed = pl.when(pl.col("minus").is_null()).then(clock).otherwise(-clock)
    total = signed + pl.col("days").fill_null(0) * (86_400 * _SECOND)
    duration = pl.when(pl.col("half").is_null(), pl.col("zone").is_null()).then(total)
    return _fields(values).select(duration.cast(pl.Duration("us"))).to_series()


def _in_words(values: pl.Series) -> pl.Series:
    """Lengths of time in words, as ``2h 50m`` and ``1 day, 3 hours``, or ISO 8601's ``PT2H50M``."""
    is_iso = values.str.contains(r"^P(\d+D)?T[\d.HMS]+$|^P\d+D$").fill_null(False)
    worded = values.str.replace_all("[PT]", "").zip_with(is_iso, values)
    counts = worded.str.extract_groups(_LENGTH).struct.unnest().cast(pl.Float64)
    each = (pl.col(str(at)) * (size * _SECOND) for at, size in enumerate(_WORDS.values(), 1))
    total = pl.when(pl.any_horizontal(pl.all().is_not_null())).then(pl.sum_horizontal(each))
    return counts.select(total.round().cast(pl.Int64).cast(pl.Duration("us"))).to_series()


def _since_midnight(values: pl.Series) -> pl.Series:
    """Microseconds since midnight in UTC, or null for what is no time of day."""
    hours, half = pl.col("first"), pl.col("half").str.to_lowercase()
    is_time = pl.when(half.is_null()).then(hours < 24).otherwise(hours.is_between(1, 12))
    is_time &= pl.col("days").is_null() & pl.col("minus").is_null()
    is_time &= pl.col("third").is_not_null() | pl.col("fraction").is_null()
    hours = pl.when(half.is_null()).then(hours).otherwise(hours % 12 + 12 * (half == "p"))
    zone = pl.col("zone").str.replace(":", "").str.pad_end(5, "0").cast(pl.Int64, strict=False)
    offset = (zone.sign() * (zone.abs() // 100 * 60 + zone.abs() % 100)).fill_null(0)
    local = pl.when(is_time).then(_microseconds(hours, pl.lit(60)))
    return _fields(values).select(local - offset * (60 * _SECOND)).to_series()


def _fields(values: pl.Series) -> pl.DataFrame:
    with_minutes = values.str.replace(r"(?i)^(\d\d?) ?([ap]\.?m)", "$1:00 $2")
    fields = with_minutes.str.extract_groups(_CLOCK).struct.unnest()
    return fields.with_columns(
        pl.col("days", "first", "second", "third").cast(pl.Int64),
        pl.col("fraction").str.pad_end(6, "0").str.slice(0, 6).cast(pl.Int64),
    )


def _microseconds(first: pl.Expr, seconds_in_second_field: pl.Expr) -> pl.Expr:
    seconds = (first * 60 + pl.col("second")) * seconds_in_second_field
    return (seconds + pl.col("third").fill_null(0)) * _SECOND + pl.col("fraction").fill_null(0)


def _once_each(texts: pl.Series, parse: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """A million timestamps hold few distinct dates, and few distinct times."""
    distinct = texts.unique()
    parsed = parse(distinct)
    return texts.replace_strict(distinct, parsed).cast(parsed.dtype)
