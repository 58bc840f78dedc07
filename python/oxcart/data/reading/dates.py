"""Dates and times, in the usual written forms."""

import polars as pl

# Digits are pinned down here because strptime would take the 1.2.10 of a version for a date.
_YEAR_FIRST = {
    r"\d{4}-\d\d?-\d\d?": "%Y-%m-%d",
    r"\d{4}/\d\d?/\d\d?": "%Y/%m/%d",
    r"\d{4}\.\d\d\.\d\d": "%Y.%m.%d",
}
_NAMED_MONTH = {
    r"\d\d? [A-Za-z]{3,9} \d{4}": "%d %B %Y",
    r"\d\d?-[A-Za-z]{3}-\d{4}": "%d-%b-%Y",
    r"\d\d?-[A-Za-z]{3}-\d\d": "%d-%b-%y",
    r"[A-Za-z]{3,9} \d\d?, \d{4}": "%B %d, %Y",
    r"[A-Za-z]{3,9} \d\d? \d{4}": "%B %d %Y",
}
_EITHER_ORDER = {
    r"\d\d?/\d\d?/\d{4}": "{}/{}/%Y",
    r"\d\d?\.\d\d?\.\d{4}": "{}.{}.%Y",
    r"\d\d?-\d\d?-\d{4}": "{}-{}-%Y",
    r"\d\d?/\d\d?/\d\d": "{}/{}/%y",
    r"\d\d\.\d\d\.\d\d": "{}.{}.%y",
}
_SHAPES = "|".join([*_YEAR_FIRST, *_NAMED_MONTH, *_EITHER_ORDER])
_MOMENT = (
    rf"^(?P<date>{_SHAPES})"
    r"(?:(?:T|,? +)(?P<clock>\d\d?:\d\d)(?P<seconds>:\d\d(?:\.\d{1,9})?)? ?(?P<half>[AaPp][Mm])?"
    r" ?(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?$"
)


def split_moments(values: pl.Series) -> pl.DataFrame:
    """Each value's ``date``, ``clock``, ``seconds``, ``half`` of the day and ``zone``, as text."""
    return values.str.extract_groups(_MOMENT).struct.unnest()


def parse_moments(parts: pl.DataFrame, day_first: bool) -> pl.Series:
    """Dates; or datetimes if any has a time, in UTC if any has a zone. Other values are null."""
    order = ("%d", "%m") if day_first else ("%m", "%d")
    either = {shape: form.format(*order) for shape, form in _EITHER_ORDER.items()}
    written = pl.col("date")
    date = pl.coalesce(
        pl.when(written.str.contains(f"^{shape}$")).then(written).str.to_date(form, strict=False)
        for shape, form in (_YEAR_FIRST | _NAMED_MONTH | either).items()
    )
    if parts["clock"].null_count() == parts.height:
        return parts.select(date).to_series()

    clock = pl.col("clock").fill_null("0:00") + pl.col("seconds").fill_null(":00")
    time = (
        pl.when(pl.col("half").is_null())
        .then(clock.str.to_time("%H:%M:%S%.f", strict=False))
        .otherwise((clock + pl.col("half")).str.to_time("%I:%M:%S%.f%p", strict=False))
    )
    moment = date.dt.combine(time, "us")
    if parts["zone"].null_count() < parts.height:
        zone = pl.col("zone").str.replace("^[A-Z]+$", "+00").str.replace(":", "")
        offset = zone.str.pad_end(5, "0").cast(pl.Int64, strict=False)
        minutes = offset.sign() * (offset.abs() // 100 * 60 + offset.abs() % 100)
        moment = (moment - pl.duration(minutes=minutes)).dt.replace_time_zone("UTC")
    return parts.select(moment).to_series()
