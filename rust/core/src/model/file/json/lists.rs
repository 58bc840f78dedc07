//! Where the JSON file needs more than serde's defaults: infinities, and running out of memory.

use std::marker::PhantomData;
use std::{fmt, io};

use serde::de::{self, SeqAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Result, memory};

/// Starts the message of a parse that was refused memory.
pub(super) const OUT_OF_MEMORY: &str = "out of memory";

/// A float, or the text `"inf"` or `"-inf"`.
#[derive(Debug, Clone, Copy)]
pub(super) struct Float(pub f64);

impl Serialize for Float {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        if self.0.is_infinite() && serializer.is_human_readable() {
            return serializer.serialize_str(if self.0 > 0.0 { "inf" } else { "-inf" });
        }
        serializer.serialize_f64(self.0)
    }
}

struct FloatVisitor;

impl Visitor<'_> for FloatVisitor {
    type Value = Float;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(r#"a number, "inf" or "-inf""#)
    }

    fn visit_f64<E>(self, value: f64) -> std::result::Result<Float, E> {
        Ok(Float(value))
    }

    fn visit_i64<E>(self, value: i64) -> std::result::Result<Float, E> {
        Ok(Float(value as f64))
    }

    fn visit_u64<E>(self, value: u64) -> std::result::Result<Float, E> {
        Ok(Float(value as f64))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> std::result::Result<Float, E> {
        match text {
            "inf" => Ok(Float(f64::INFINITY)),
            "-inf" => Ok(Float(f64::NEG_INFINITY)),
            _ => Err(E::invalid_value(Unexpected::Str(text), &self)),
        }
    }
}

impl<'de> Deserialize<'de> for Float {
    fn deserialize<D: Deserializer<'de>>(source: D) -> std::result::Result<Self, D::Error> {
        source.deserialize_any(FloatVisitor)
    }
}

/// A list that fails to grow with an error, where a `Vec` would abort the process.
#[derive(Debug, Serialize)]
#[serde(transparent)]
pub(super) struct List<T>(pub Vec<T>);

impl<T> List<T> {
    pub(super) fn of(items: impl IntoIterator<Item = T>) -> Result<Self> {
        let mut list = Vec::new();
        items.into_iter().try_for_each(|item| memory::push(&mut list, item))?;
        Ok(Self(list))
    }
}

impl List<Float> {
    pub(super) fn of_floats(numbers: &[f64]) -> Result<Self> {
        Self::of(numbers.iter().copied().map(Float))
    }

    pub(super) fn floats(&self) -> Result<Vec<f64>> {
        memory::collect(self.0.iter().map(|number| number.0))
    }
}

struct ListVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for ListVisitor<T> {
    type Value = List<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> std::result::Result<List<T>, A::Error> {
        let mut list = Vec::new();
        while let Some(item) = items.next_element()? {
            memory::push(&mut list, item).map_err(|_| de::Error::custom(OUT_OF_MEMORY))?;
        }
        Ok(List(list))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(source: D) -> std::result::Result<Self, D::Error> {
        source.deserialize_seq(ListVisitor(PhantomData))
    }
}

impl io::Write for List<u8> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.try_reserve(bytes.len())?;
        self.0.extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
