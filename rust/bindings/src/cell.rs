//! Encoding one Python value, where it is plainly of the kind that its column held at fit.

use oxcart::model::Kind;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{
    PyBool, PyDate, PyDateTime, PyDelta, PyDict, PyFloat, PyInt, PyString, PyTime, PyType, PyTzInfo,
};

use crate::model_file::kind_of;

/// Whole numbers past 64 bits are levels by their digits, which the batch path works out.
const LARGEST_LEVEL: f64 = 9e18;

pub enum Encoding {
    Number,
    Boolean,
    /// A value of the origin's type is `(value - origin) // unit`.
    Time {
        origin: Py<PyAny>,
        unit: Py<PyDelta>,
        /// For datetimes, whether they have a zone.
        is_zoned: Option<bool>,
    },
    TimeOfDay,
    Levels {
        codes: Py<PyDict>,
        has_text: bool,
        has_numbers: bool,
    },
}

impl Encoding {
    pub fn new(column: &Bound<'_, PyAny>) -> PyResult<Self> {
        let py = column.py();
        let time = |origin: Bound<'_, PyAny>, days, microseconds, is_zoned| {
            let unit = PyDelta::new(py, days, 0, microseconds, false)?.unbind();
            Ok(Self::Time { origin: origin.unbind(), unit, is_zoned })
        };
        match kind_of(column)? {
            Kind::Float32 | Kind::Number => Ok(Self::Number),
            Kind::Boolean => Ok(Self::Boolean),
            Kind::Date => time(PyDate::new(py, 1970, 1, 1)?.into_any(), 1, 0, None),
            Kind::Duration => time(PyDelta::new(py, 0, 0, 0, false)?.into_any(), 0, 1, None),
            Kind::Time => Ok(Self::TimeOfDay),
            Kind::Datetime => {
                let utc = PyTzInfo::utc(py)?;
                let zone = (!column.getattr("time_zone")?.is_none()).then_some(&*utc);
                time(
                    PyDateTime::new(py, 1970, 1, 1, 0, 0, 0, 0, zone)?.into_any(),
                    0,
                    1,
                    Some(zone.is_some()),
                )
            }
            Kind::Category | Kind::Ordered => {
                let (codes, mut has_text, mut has_numbers) = (PyDict::new(py), false, false);
                for (code, level) in column.getattr("levels")?.try_iter()?.enumerate() {
                    let level = level?;
                    has_text |= level.is_instance_of::<PyString>();
                    has_numbers |= !level.is_instance_of::<PyString>();
                    codes.set_item(level, code as f64)?;
                }
                Ok(Self::Levels { codes: codes.unbind(), has_text, has_numbers })
            }
        }
    }
}

/// The types that plain values have.
pub struct PlainTypes {
    number_types: Vec<Py<PyAny>>,
    numpy_datetime: Py<PyAny>,
    numpy_nanoseconds: Py<PyAny>,
}

impl PlainTypes {
    pub fn new(number_types: &Bound<'_, PyAny>) -> PyResult<Self> {
        let numpy = number_types.py().import("numpy")?;
        Ok(Self {
            number_types: number_types.extract()?,
            numpy_datetime: numpy.getattr("datetime64")?.unbind(),
            numpy_nanoseconds: numpy.call_method1("dtype", ("datetime64[ns]",))?.unbind(),
        })
    }

    /// The microseconds of a datetime of numpy's or pandas'.
    fn other_datetime(
        &self,
        encoding: &Encoding,
        value: &Bound<'_, PyAny>,
        is_zoned: bool,
    ) -> Option<f64> {
        let py = value.py();
        let nanoseconds = if value.get_type().is(&self.numpy_datetime) && !is_zoned {
            let plain = value.call_method0(intern!(py, "item")).ok()?;
            if !plain.is_exact_instance_of::<PyInt>() {
                return self.plain_cell(encoding, &plain);
            }
            let dtype = value.getattr(intern!(py, "dtype")).ok()?;
            dtype.eq(&self.numpy_nanoseconds).ok()?.then_some(plain)?
        } else if is_pandas_timestamp(&value.get_type()) {
            (value.getattr(intern!(py, "tzinfo")).ok()?.is_none() != is_zoned).then_some(())?;
            value.getattr(intern!(py, "value")).ok()?
        } else {
            return None;
        };
        Some(nanoseconds.extract::<i64>().ok()?.div_euclid(1_000) as f64)
    }

    fn number(&self, value: &Bound<'_, PyAny>) -> Option<f64> {
        let own_type = value.get_type();
        self.number_types.iter().find(|known| known.is(&own_type))?;
        value.extract().ok()
    }

    /// A cell's float, unless the cell is unusual for its column.
    pub fn plain_cell(&self, encoding: &Encoding, value: &Bound<'_, PyAny>) -> Option<f64> {
        let py = value.py();
        if value.is_none() || value.cast_exact::<PyFloat>().is_ok_and(|it| it.value().is_nan()) {
            return Some(f64::NAN);
        }
        match encoding {
            Encoding::Number => self.number(value),
            Encoding::Boolean => self.number(value).filter(|&flag| flag == 0.0 || flag == 1.0),
            Encoding::Time { origin, unit, is_zoned } => {
                let class = origin.bind(py).get_type();
                if let Ok(text) = value.cast_exact::<PyString>() {
                    is_plain_iso(text.to_str().ok()?, is_zoned.is_some()).then_some(())?;
                    let parsed = class.call_method1(intern!(py, "fromisoformat"), (text,));
                    return self.plain_cell(encoding, &parsed.ok()?);
                }
                if !class.is(value.get_type()) {
                    return self.other_datetime(encoding, value, (*is_zoned)?);
                }
                value.sub(origin).and_then(|since| since.floor_div(unit)?.extract()).ok()
            }
            Encoding::TimeOfDay => {
                let time = value.cast_exact::<PyTime>().ok()?;
                time.getattr(intern!(py, "tzinfo")).ok()?.is_none().then_some(())?;
                let part = |name| time.getattr(name).ok()?.extract::<f64>().ok();
                let minutes = part(intern!(py, "hour"))? * 60.0 + part(intern!(py, "minute"))?;
                let seconds = minutes * 60.0 + part(intern!(py, "second"))?;
                Some(seconds * 1e6 + part(intern!(py, "microsecond"))?)
            }
            Encoding::Levels { codes, has_text, has_numbers } => {
                let is_text = value.is_exact_instance_of::<PyString>();
                let could_match = if is_text {
                    *has_text
                } else {
                    let is_builtin = value.is_exact_instance_of::<PyInt>()
                        || value.is_exact_instance_of::<PyFloat>()
                        || value.is_exact_instance_of::<PyBool>();
                    *has_numbers && is_builtin && self.number(value)?.abs() < LARGEST_LEVEL
                };
                let code = could_match.then(|| codes.bind(py).get_item(value))?.ok()?;
                // Text that is no level as it stands may be one without its padding.
                code.map_or((!is_text).then_some(f64::NAN), |code| code.extract().ok())
            }
        }
    }
}

/// Whether the text has the usual form of a date or a timestamp in JSON. Python's parser takes more
/// forms than a table does, such as week numbers, so it is given only these.
fn is_plain_iso(text: &str, has_time: bool) -> bool {
    fn after<'a>(text: &'a [u8], form: &[u8]) -> Option<&'a [u8]> {
        let (head, rest) = text.split_at_checked(form.len())?;
        let fits = |(&byte, &wanted): (&u8, &u8)| match wanted {
            b'0' => byte.is_ascii_digit(),
            b'T' => byte == b'T' || byte == b' ',
            b'+' => byte == b'+' || byte == b'-',
            _ => byte == wanted,
        };
        head.iter().zip(form).all(fits).then_some(rest)
    }
    let start: &[u8] = if has_time { b"0000-00-00T00:00" } else { b"0000-00-00" };
    let endings: [&[u8]; 5] = [b":00.000000", b":00.000", b":00", b"Z", b"+00:00"];
    after(text.as_bytes(), start).is_some_and(|rest| {
        endings.iter().fold(rest, |rest, form| after(rest, form).unwrap_or(rest)).is_empty()
    })
}

/// A service need not have pandas, so its type is known by name until it is first met.
fn is_pandas_timestamp(class: &Bound<'_, PyType>) -> bool {
    static TIMESTAMP: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    if let Some(known) = TIMESTAMP.get(class.py()) {
        return known.is(class);
    }
    let is_named = |name: String| name.starts_with("pandas.") && name.ends_with(".Timestamp");
    let is_timestamp = class.fully_qualified_name().is_ok_and(|name| is_named(name.to_string()));
    is_timestamp && TIMESTAMP.get_or_init(class.py(), || class.clone().unbind()).is(class)
}
