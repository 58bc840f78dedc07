//! A list of floats that takes no more memory than its values need.

use crate::{Result, memory};

/// Floats in the narrowest form that holds them all exactly. It widens as values are added.
/// Its users write NaN for "the usual value", so that a list of only those takes no memory.
#[derive(Debug, Clone)]
pub(crate) enum Floats {
    AllNan(usize),
    Single(Vec<f32>),
    Double(Vec<f64>),
}

impl Default for Floats {
    fn default() -> Self {
        Self::AllNan(0)
    }
}

impl PartialEq for Floats {
    fn eq(&self, other: &Self) -> bool {
        let same = |(a, b): (f64, f64)| a == b || (a.is_nan() && b.is_nan());
        self.len() == other.len() && self.iter().zip(other.iter()).all(same)
    }
}

/// Whether single precision holds the value exactly.
#[inline]
pub(crate) fn fits_single(value: f64) -> bool {
    (f64::from(value as f32) == value) | value.is_nan()
}

impl Floats {
    pub fn of(values: Vec<f64>) -> Result<Self> {
        // Without an early exit, this vectorises.
        if !values.iter().fold(true, |all, &value| all & fits_single(value)) {
            return Ok(Self::Double(values));
        }
        memory::collect(values.iter().map(|&value| value as f32)).map(Self::Single)
    }

    pub fn try_clone(&self) -> Result<Self> {
        Ok(match self {
            Self::AllNan(len) => Self::AllNan(*len),
            Self::Single(values) => Self::Single(super::nodes::copied(values)?),
            Self::Double(values) => Self::Double(super::nodes::copied(values)?),
        })
    }

    pub fn len(&self) -> usize {
        match self {
            Self::AllNan(len) => *len,
            Self::Single(values) => values.len(),
            Self::Double(values) => values.len(),
        }
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> f64 {
        match self {
            Self::AllNan(_) => f64::NAN,
            Self::Single(values) => values[index].into(),
            Self::Double(values) => values[index],
        }
    }

    /// The value at `index`, or `usual` in place of NaN.
    #[inline]
    pub fn get_or(&self, index: usize, usual: f64) -> f64 {
        let value = self.get(index);
        f64::from_bits(std::hint::select_unpredictable(
            value.is_nan(),
            usual.to_bits(),
            value.to_bits(),
        ))
    }

    fn iter(&self) -> impl ExactSizeIterator<Item = f64> {
        (0..self.len()).map(|index| self.get(index))
    }

    #[inline(always)]
    pub fn push(&mut self, value: f64) -> Result<()> {
        match self {
            Self::AllNan(len) if value.is_nan() => *len += 1,
            Self::Single(values) if fits_single(value) => memory::push(values, value as f32)?,
            Self::Double(values) => memory::push(values, value)?,
            _ => self.widen_and_push(value)?,
        }
        Ok(())
    }

    /// Adds a value, as NaN if it is the `usual` one.
    #[inline(always)]
    pub fn push_unless(&mut self, value: f64, usual: f64) -> Result<()> {
        self.push(if value.to_bits() == usual.to_bits() { f64::NAN } else { value })
    }

    #[cold]
    fn widen_and_push(&mut self, value: f64) -> Result<()> {
        *self = match self {
            Self::AllNan(len) => Self::Single(memory::filled(*len, f32::NAN)?),
            _ => Self::Double(memory::collect(self.iter())?),
        };
        self.push(value)
    }

    /// The lists one after another, in a list with no spare capacity.
    pub fn join(parts: Vec<Self>) -> Result<Self> {
        let len = parts.iter().map(Self::len).sum();
        let mut all = if parts.iter().any(|part| matches!(part, Self::Double(_))) {
            Self::Double(memory::with_capacity(len)?)
        } else if parts.iter().any(|part| matches!(part, Self::Single(_))) {
            Self::Single(memory::with_capacity(len)?)
        } else {
            return Ok(Self::AllNan(len));
        };
        for part in parts {
            match (&mut all, part) {
                (Self::Single(all), Self::Single(part)) => all.extend(part),
                (Self::Double(all), Self::Double(part)) => all.extend(part),
                (all, part) => part.iter().try_for_each(|value| all.push(value))?,
            }
        }
        Ok(all)
    }

    pub fn shrink_to_fit(&mut self) {
        match self {
            Self::AllNan(_) => {}
            Self::Single(values) => values.shrink_to_fit(),
            Self::Double(values) => values.shrink_to_fit(),
        }
    }
}
