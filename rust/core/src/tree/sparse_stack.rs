//! Summing sparse vectors up a tree, in memory that does not grow with nodes × classes.

use std::cmp::Ordering;

use crate::{Result, memory};

/// A stack of sparse vectors. An entry is a key, rising within its vector, and `lanes` numbers.
#[derive(Debug, Default)]
pub(super) struct SparseStack {
    lanes: usize,
    starts: Vec<usize>,
    keys: Vec<u32>,
    numbers: Vec<f64>,
}

impl SparseStack {
    pub(super) fn new(lanes: usize) -> Self {
        Self { lanes, ..Self::default() }
    }

    pub(super) fn clear(&mut self) {
        self.starts.clear();
        self.keys.clear();
        self.numbers.clear();
    }

    /// Puts an empty vector on top.
    #[inline]
    pub(super) fn open(&mut self) -> Result<()> {
        memory::push(&mut self.starts, self.keys.len())
    }

    /// Appends an entry to the top vector.
    #[inline(always)]
    pub(super) fn append(&mut self, key: u32, numbers: impl Iterator<Item = f64>) -> Result<()> {
        memory::reserve(&mut self.numbers, self.lanes)?;
        self.numbers.extend(numbers);
        memory::push(&mut self.keys, key)
    }

    /// The top vector's keys and numbers.
    #[inline]
    pub(super) fn top(&self) -> (&[u32], &[f64]) {
        let start = self.starts.last().copied().unwrap_or_default();
        (&self.keys[start..], &self.numbers[start * self.lanes..])
    }

    /// Replaces the top two vectors by their sum, which is first built above them.
    #[inline(always)]
    pub(super) fn add_top_two(&mut self) -> Result<()> {
        let [.., start, middle] = self.starts[..] else { return Ok(()) };
        let Self { lanes, starts, keys, numbers } = self;
        let (lanes, end) = (*lanes, keys.len());
        starts.pop();
        if keys[start..middle] == keys[middle..] {
            let (sums, terms) = numbers[start * lanes..].split_at_mut((middle - start) * lanes);
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += *term);
            keys.truncate(middle);
            numbers.truncate(middle * lanes);
            return Ok(());
        }
        memory::reserve(keys, end - start)?;
        memory::reserve(numbers, (end - start) * lanes)?;
        let (mut lower, mut upper) = (start, middle);
        while lower < middle || upper < end {
            let order = match (lower < middle, upper < end) {
                (true, true) => keys[lower].cmp(&keys[upper]),
                (true, false) => Ordering::Less,
                (false, _) => Ordering::Greater,
            };
            let (source, sum) = (if order.is_le() { lower } else { upper }, numbers.len());
            keys.push(keys[source]);
            numbers.extend_from_within(source * lanes..(source + 1) * lanes);
            if order.is_eq() {
                let (earlier, sum) = numbers.split_at_mut(sum);
                sum.iter_mut().zip(&earlier[upper * lanes..]).for_each(|(sum, term)| *sum += term);
            }
            lower += usize::from(order.is_le());
            upper += usize::from(order.is_ge());
        }
        keys.drain(start..end);
        numbers.drain(start * lanes..end * lanes);
        Ok(())
    }
}
