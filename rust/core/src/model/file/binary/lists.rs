//! Lists of numbers in few bytes. They are read and written a whole list at a time, which is
//! several times quicker than serde's way of a number at a time.
//!
//! Every number takes at least half a byte, so a list's size in memory is bounded by its size in
//! the file.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::memory::zeroed;
use crate::model::validate::{damaged, ensure};
use crate::tree::{Floats, fits_single};
use crate::{Result, memory};

/// Bytes that serde takes as one item, and that are borrowed from the file when it is read.
pub(super) struct Bytes<'a>(pub Cow<'a, [u8]>);

impl Serialize for Bytes<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Bytes<'a> {
    fn deserialize<D: Deserializer<'de>>(source: D) -> std::result::Result<Self, D::Error> {
        <&[u8]>::deserialize(source).map(|bytes| Self(bytes.into()))
    }
}

impl Bytes<'_> {
    fn of<const SIZE: usize>(items: impl ExactSizeIterator<Item = [u8; SIZE]>) -> Result<Self> {
        Ok(Self(memory::collect(items)?.into_flattened().into()))
    }

    fn items<const SIZE: usize, T>(&self, read: impl Fn([u8; SIZE]) -> T) -> Result<Vec<T>> {
        let (items, rest) = self.0.as_chunks();
        ensure!(rest.is_empty(), "a list ends within a number");
        memory::collect(items.iter().map(|&item| read(item)))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub(super) enum Integers<'a> {
    /// A byte each.
    Small(Bytes<'a>),
    /// Each in 0 to 8 little-endian `bytes`. Those `sizes` take four bits each, and lie apart so
    /// that no branch depends on them, as in Stream VByte (Lemire et al., 2018).
    Varying { len: usize, sizes: Bytes<'a>, bytes: Bytes<'a> },
}

impl Integers<'_> {
    pub fn new<T: Copy + Into<u64>>(all: &[T]) -> Result<Self> {
        let largest = all.iter().fold(0, |bits, &it| bits | it.into());
        if largest < 256 {
            return Bytes::of(all.iter().map(|&it| [it.into() as u8])).map(Self::Small);
        }
        let size_of = |number: u64| (71 - number.leading_zeros() as usize) / 8;
        let (mut bytes, mut end) = (zeroed(all.len() * size_of(largest) + 8, 1)?, 0);
        let mut write = |number: u64| {
            bytes[end..end + 8].copy_from_slice(&number.to_le_bytes());
            end += size_of(number);
            size_of(number) as u8
        };
        let ((pairs, odd), mut sizes) = (all.as_chunks(), zeroed(all.len().div_ceil(2), 1)?);
        for (sizes, &[first, second]) in sizes.iter_mut().zip(pairs) {
            *sizes = write(first.into()) | (write(second.into()) << 4);
        }
        odd.iter().for_each(|&last| sizes[pairs.len()] = write(last.into()));
        bytes.truncate(end);
        Ok(Self::Varying { len: all.len(), sizes: Bytes(sizes.into()), bytes: Bytes(bytes.into()) })
    }

    /// The numbers, each of which must fit in this many bytes, and is then converted.
    #[inline]
    fn read<T: Copy + Default>(&self, most: u8, convert: impl Fn(u64) -> T) -> Result<Vec<T>> {
        const MASKS: [u64; 16] = {
            let (mut masks, mut size) = ([u64::MAX; 16], 0);
            while size < 8 {
                masks[size] = (1 << (8 * size)) - 1;
                size += 1;
            }
            masks
        };
        let (len, sizes, bytes) = match self {
            Self::Small(bytes) => return bytes.items(|[byte]| convert(byte.into())),
            Self::Varying { len, sizes, bytes } => (*len, &sizes.0[..], &bytes.0[..]),
        };
        let largest = sizes.iter().fold(0, |largest, two| (two & 15).max(two >> 4).max(largest));
        ensure!(sizes.len() == len.div_ceil(2) && largest <= most, "a list's sizes are malformed");
        let mut end = 0;
        let mut next = |size: u8| {
            let word = bytes.get(end..end + 8).and_then(|eight| eight.try_into().ok());
            let word = word.unwrap_or_else(|| padded(bytes.get(end..).unwrap_or_default()));
            end += usize::from(size);
            convert(u64::from_le_bytes(word) & MASKS[usize::from(size)])
        };
        let mut all = memory::filled(sizes.len(), [T::default(); 2])?;
        for (pair, &two) in all.iter_mut().zip(sizes) {
            *pair = [next(two & 15), next(two >> 4)];
        }
        ensure!(end == bytes.len(), "a list's sizes do not match its bytes");
        let mut all = all.into_flattened();
        all.truncate(len);
        Ok(all)
    }

    pub fn to_u32(&self) -> Result<Vec<u32>> {
        self.read(4, |number| number as u32)
    }

    pub fn to_u64(&self) -> Result<Vec<u64>> {
        self.read(8, |number| number)
    }
}

/// Fewer than eight bytes, and zeros after them.
#[cold]
fn padded(bytes: &[u8]) -> [u8; 8] {
    std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0))
}

/// Floats in the narrowest form that holds them all exactly.
#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub(super) enum Numbers<'a> {
    /// As many as there should be, all NaN.
    AllNan,
    Whole(Integers<'a>),
    Single(Bytes<'a>),
    Double(Bytes<'a>),
}

impl Numbers<'_> {
    pub fn new<T: Copy + Into<f64>>(all: &[T]) -> Result<Self> {
        let numbers = || all.iter().map(|&it| it.into());
        if numbers().all(|it| f64::from(it as u32).to_bits() == it.to_bits()) {
            Integers::new(&memory::collect(numbers().map(|it| it as u32))?).map(Self::Whole)
        } else if size_of::<T>() == size_of::<f32>() || numbers().all(fits_single) {
            Bytes::of(numbers().map(|it| (it as f32).to_le_bytes())).map(Self::Single)
        } else {
            Bytes::of(numbers().map(f64::to_le_bytes)).map(Self::Double)
        }
    }

    pub fn of_floats(all: &Floats) -> Result<Self> {
        match all {
            Floats::AllNan(_) => Ok(Self::AllNan),
            Floats::Single(all) => Self::new(all),
            Floats::Double(all) => Self::new(all),
        }
    }

    pub fn to_f64(&self) -> Result<Vec<f64>> {
        match self {
            Self::AllNan => Err(damaged("a list of numbers is missing")),
            Self::Whole(all) => all.read(4, |number| f64::from(number as u32)),
            Self::Single(all) => all.items(|bytes| f32::from_le_bytes(bytes).into()),
            Self::Double(all) => all.items(f64::from_le_bytes),
        }
    }

    /// The list, which must be so long.
    pub fn to_floats(&self, len: usize) -> Result<Floats> {
        let all = match self {
            Self::AllNan => Floats::AllNan(len),
            Self::Single(all) => Floats::Single(all.items(f32::from_le_bytes)?),
            _ => Floats::of(self.to_f64()?)?,
        };
        ensure!(all.len() == len, "the lists of splits and leaves do not match the nodes");
        Ok(all)
    }
}
