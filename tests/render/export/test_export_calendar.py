"""Every export reads the hour, weekday and month as the model does, or refuses."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from export_engines import assert_agrees, regressor

from oxcart.schema.types import Reading

HOUR = 3_600 * 10**6
KNOW_NO_ZONES = ("sqlite", "onnx")


def instants(*years):
    """The hours on both sides of each month's and each Sunday's start, and a microsecond before."""
    days = np.concatenate(
        [np.arange(f"{year:04}", f"{year + 1:04}", dtype="M8[D]") for year in years]
    )
    days = days[(days == days.astype("M8[M]")) | np.is_busday(days, "Sun")]
    hours = days.astype("M8[us]").astype(np.int64)[:, None] + np.arange(-3, 9) * HOUR
    return np.concatenate([hours.ravel(), hours.ravel()[::5] - 1])


def frame_of(microseconds, zone=None):
    return pl.DataFrame(
        {"at": pl.Series([*microseconds.tolist(), None]).cast(pl.Datetime("us", zone))}
    )


def calendar_tree(zone=None, dates=False):
    """A tree with a leaf for nearly every hour, weekday and month, and one for a missing time."""
    times = frame_of(np.random.default_rng(0).integers(0, 10**5, 1500) * HOUR, zone)["at"]
    times = times.dt.date() if dates else times
    y = (
        times.dt.weekday() % 3 * 50.0
        + times.dt.month() % 5 * 7
        + (0 if dates else times.dt.hour() * 9)
    )
    model = regressor(times.to_frame(), y.fill_null(-500), max_leaf_nodes=150)
    assert len(set(model.nodes.calendar_part.values())) == 3 - dates
    return model


@pytest.mark.parametrize("zone", [None, "UTC", "Etc/GMT+11"])
def test_a_clock_that_never_changes(engine, zone):
    assert_agrees(
        engine, calendar_tree(zone), frame_of(instants(1700, 1900, 1969, 2000, 2100), zone)
    )


def test_dates(engine):
    days = frame_of(instants(2, 1900, 1969, 2024, 9998)).cast(pl.Date)
    assert_agrees(engine, calendar_tree(dates=True), days)


def test_the_last_instant_of_the_year_9999_is_a_friday_in_december(engine):
    model, never = calendar_tree(), pl.DataFrame({"at": [datetime.datetime.max]})
    assert model._encode_row(never.row(0))[1:] == [23, 4, 11]
    assert_agrees(engine, model, never)


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Lord_Howe", "Europe/London"])
def test_daylight_saving_time(engine, zone):
    model, frame = calendar_tree(zone), frame_of(instants(1948, 1969, 2006, 2024, 2050), zone)
    if engine.name in KNOW_NO_ZONES:
        with pytest.raises(ValueError, match=f"time zone {zone}, whose rules .* cannot express"):
            engine.run(model, frame)
    else:
        assert_agrees(engine, model, frame)


def test_an_offset_for_a_zone(engine):
    zone = datetime.timezone(-datetime.timedelta(hours=3, minutes=30))
    times = pd.Series(pd.date_range("2020", periods=500, freq="7h", tz=zone), name="at")
    model = regressor(times.to_frame(), times.dt.hour + 30 * times.dt.day_of_week)
    assert model.schema.columns[0].time_zone == "-03:30"
    assert_agrees(engine, model, frame_of(instants(2020) + HOUR // 2, "UTC"))


def test_a_zone_does_not_matter_where_no_split_reads_its_calendar(engine):
    frame = frame_of(instants(2020, 2021), "Europe/Paris").drop_nulls()
    model = regressor(frame, frame["at"] > frame["at"][700])
    assert model.schema.columns[0].calendar and not model.nodes.calendar_part
    assert_agrees(engine, model, frame)


def test_a_marker_has_no_calendar(engine):
    model = calendar_tree()._with_reading(Reading(missing=("1900-01-01",)))
    frame = pl.DataFrame({"at": [datetime.datetime(1900, 1, 1), datetime.datetime(1900, 1, 8)]})
    assert (model.predict(frame) == -500).tolist() == [True, False]
    assert_agrees(engine, model, frame)


def test_duckdb_does_not_round_nanoseconds_into_the_next_hour(duckdb):
    nanoseconds = pl.Series(instants(1969, 2024) * 1000 - 1).cast(pl.Datetime("ns"))
    assert_agrees(duckdb, calendar_tree(), pl.DataFrame({"at": nanoseconds}), ["timestamp_ns"])
