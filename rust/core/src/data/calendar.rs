//! The hour, weekday and month of a time, which a tree sees as columns of their own.

use jiff::tz::{Offset, TimeZone, TimeZoneDatabase};
use jiff::{SignedDuration, Timestamp};
use ndarray::ArrayView1;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, memory};

const DAY: i64 = 86_400;
/// The Gregorian calendar repeats after 400 years, which have this many days.
const CYCLE_DAYS: i64 = 146_097;
/// Tables write "never" as the last instant of the year 9999, whose float is in the year 10000.
const LAST_SECOND: f64 = 253_402_300_799.0;
/// Dates that fall on no more days of the month than this are a monthly series, such as the first
/// working days, and their weekdays are an accident.
const MONTHLY_DAYS: u32 = 7;

/// A part of a time that comes round again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    /// From 0 to 23.
    Hour,
    /// From 0 for Monday to 6 for Sunday.
    Weekday,
    /// From 0 for January to 11 for December.
    Month,
}

impl Part {
    const ALL: [Self; 3] = [Self::Hour, Self::Weekday, Self::Month];

    /// How many levels it has, or `None` if it is split by threshold.
    pub fn levels(self) -> Option<usize> {
        match self {
            Self::Hour => None,
            Self::Weekday => Some(7),
            Self::Month => Some(12),
        }
    }
}

/// The table's columns that are parts of others. They come last, and each names its source.
///
/// An explanation credits a part to its source, which is the one column that a user knows.
#[derive(Debug, Clone, Copy, Default)]
pub struct Derived<'a>(pub &'a [usize]);

impl Derived<'_> {
    /// How many of a tree's `features` are not derived.
    pub(crate) fn n_columns(self, features: usize) -> Result<usize> {
        let columns = features.saturating_sub(self.0.len());
        match self.0.iter().all(|&source| source < columns) {
            true => Ok(columns),
            false => Err(Error::Input("a derived column must come after its source".into())),
        }
    }

    /// The column that a feature is, or is a part of.
    #[inline]
    pub(crate) fn source(self, feature: usize, n_columns: usize) -> usize {
        feature.checked_sub(n_columns).map_or(feature, |at| self.0[at])
    }
}

/// A moment on the wall clock.
#[derive(Clone, Copy)]
struct Local {
    /// Since 1970-01-01.
    days: i64,
    hour: i64,
}

impl Local {
    /// The year, and the month and its day, both from 0.
    #[inline]
    fn date(self) -> [i64; 3] {
        let within = SignedDuration::from_secs(self.days.rem_euclid(CYCLE_DAYS) * DAY);
        let date = Offset::UTC.to_datetime(Timestamp::from_duration(within).unwrap_or_default());
        let year = i64::from(date.year()) + 400 * self.days.div_euclid(CYCLE_DAYS);
        [year, i64::from(date.month() - 1), i64::from(date.day() - 1)]
    }

    /// Which day, week or year this is, and the part's value in it.
    #[inline]
    fn turn_and_value(self, part: Part) -> [i64; 2] {
        match part {
            Part::Hour => [self.days, self.hour],
            // 1970 began on a Thursday.
            Part::Weekday => [(self.days + 3).div_euclid(7), (self.days + 3).rem_euclid(7)],
            Part::Month => {
                let [year, month, _] = self.date();
                [year, month]
            }
        }
    }
}

/// Reads the local time from one column's floats.
#[derive(Debug, Clone)]
pub struct Clock {
    counts_days: bool,
    /// The seconds by which the local time is ahead, or the zone if those ever change.
    ahead: std::result::Result<i32, TimeZone>,
}

impl Clock {
    /// For days since 1970 if `counts_days`, and else for microseconds. A `zone` is a name from the
    /// IANA database or an offset such as `+05:30`, and the floats are then in UTC.
    pub fn new(counts_days: bool, zone: Option<&str>) -> Result<Self> {
        let Some(name) = zone else { return Ok(Self { counts_days, ahead: Ok(0) }) };
        // The system's rules are those that pandas and Python use, but it may have few or none.
        let zone = (jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(name))
            .or_else(|_| TimeZoneDatabase::bundled().get(name))
            .map_err(|_| Error::Input(format!("the time zone {name:?} is not known")))?;
        let ahead = match zone.following(Timestamp::MIN).next() {
            None => Ok(zone.to_offset(Timestamp::UNIX_EPOCH).seconds()),
            Some(_) => Err(zone.clone()),
        };
        Ok(Self { counts_days, ahead })
    }

    /// The seconds by which the local time is ahead of UTC, if they never change.
    pub fn fixed_offset(&self) -> Option<i32> {
        self.ahead.as_ref().ok().copied()
    }

    #[inline]
    fn local(&self, time: f64) -> Local {
        let seconds = if self.counts_days { time * DAY as f64 } else { (time / 1e6).floor() };
        let seconds = seconds.clamp(-1e18, LAST_SECOND) as i64;
        let ahead = self.ahead.as_ref().copied().unwrap_or_else(|zone| {
            let known = seconds.clamp(Timestamp::MIN.as_second(), Timestamp::MAX.as_second());
            zone.to_offset(Timestamp::from_second(known).unwrap_or_default()).seconds()
        });
        let seconds = seconds + i64::from(ahead);
        Local { days: seconds.div_euclid(DAY), hour: seconds.rem_euclid(DAY) / 3_600 }
    }

    /// Gives `write` the position among `parts`, and the value, of each part of one time.
    #[inline]
    pub fn read(&self, time: f64, parts: &[Part], mut write: impl FnMut(usize, f32)) {
        let local = (!time.is_nan()).then(|| self.local(time));
        for (at, &part) in parts.iter().enumerate() {
            write(at, local.map_or(f32::NAN, |local| local.turn_and_value(part)[1] as f32));
        }
    }

    /// A column for each of the `parts` of the `times`.
    pub fn columns(&self, times: ArrayView1<f64>, parts: &[Part]) -> Result<Vec<Vec<f32>>> {
        let columns = parts.iter().map(|_| memory::zeroed(times.len(), 1));
        let mut columns = columns.collect::<Result<Vec<Vec<f32>>>>()?;
        for (row, &time) in times.iter().enumerate() {
            self.read(time, parts, |at, value| columns[at][row] = value);
        }
        Ok(columns)
    }

    /// The parts to which the span and the resolution of the `times` give a meaning.
    ///
    /// A part must vary, and at least half of its values must come round again, in another day,
    /// week or year. Otherwise it only names a stretch of time, which says nothing of later ones.
    pub fn meaningful_parts(&self, times: ArrayView1<f64>) -> Vec<Part> {
        // For each part, the latest turn in which each value was seen. Then, as bits, the values
        // that were seen and those that came round again.
        let (mut turns, mut seen, mut again) = ([[0; 24]; 3], [0u32; 3], [0u32; 3]);
        let mut days_of_month = 0u32;
        for &time in times.iter().filter(|time| !time.is_nan()) {
            let local = self.local(time);
            days_of_month |= 1 << local.date()[2];
            for (at, part) in Part::ALL.into_iter().enumerate() {
                let [turn, value] = local.turn_and_value(part);
                let is_other = std::mem::replace(&mut turns[at][value as usize], turn) != turn;
                again[at] |= seen[at] & u32::from(is_other) << value;
                seen[at] |= 1 << value;
            }
            // No later time could take a meaning away.
            if again == [(1 << 24) - 1, (1 << 7) - 1, (1 << 12) - 1]
                && days_of_month.count_ones() > MONTHLY_DAYS
            {
                break;
            }
        }
        let is_meaningful = |&part: &Part| {
            let (seen, again) = (seen[part as usize], again[part as usize]);
            let is_accident = match part {
                // Daylight saving time moves a daily reading between two neighbouring hours.
                Part::Hour => seen.count_ones() == 2 && seen & (seen >> 1 | seen << 23) != 0,
                Part::Weekday => days_of_month.count_ones() <= MONTHLY_DAYS,
                Part::Month => false,
            };
            seen.count_ones() > 1 && 2 * again.count_ones() >= seen.count_ones() && !is_accident
        };
        Part::ALL.into_iter().filter(is_meaningful).collect()
    }
}
