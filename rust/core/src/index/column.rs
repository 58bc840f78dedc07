//! What is known of a column, besides its ranks.

use super::{Buffer, Entry, MISSING, split_missing};
use crate::{Error, Monotonic, Result, memory};

pub struct ColumnInfo {
    /// The column's number in the tree.
    pub feature: u32,
    /// Its position in the table that was ranked. This differs from `feature` only in a shard.
    pub slot: u32,
    /// Its number in the tiles, where the numeric columns come first.
    pub place: u32,
    pub categorical: bool,
    pub monotonic: Monotonic,
    /// The number of distinct present values.
    pub distinct: u32,
    /// In a sparse column, the rank of the zeros, which have no entries.
    pub zero_rank: Option<u32>,
    /// Whether a dense column is known to have at most two values, and none missing.
    pub is_flag: bool,
    /// Whether two of its values may be the same in single precision, and so share a key.
    pub keys_merge: bool,
    /// The value of each rank. It is kept for categories, wherever there are few, and for the
    /// random splitter in a sparse table.
    pub values: Option<Buffer<f64>>,
}

impl ColumnInfo {
    /// The value of each rank, or none if they are not kept.
    #[inline]
    pub fn values(&self) -> &[f64] {
        self.values.as_deref().unwrap_or_default()
    }

    /// The widest margin that a cut can have: the distance from the lowest rank to the highest, or
    /// 1.
    #[inline]
    pub fn span(&self) -> u32 {
        self.distinct.saturating_sub(1).max(1)
    }

    /// Takes each rank's value from `rising`, if the values are kept.
    pub(super) fn note_values(&mut self, rising: impl Iterator<Item = f64>) -> Result<()> {
        let Some(values) = &mut self.values else { return Ok(()) };
        // Adding zero turns -0.0, which shares a rank with 0.0, into that.
        *values = Buffer::collect(self.distinct as usize, rising.map(|value| value + 0.0))?;
        let is_code = |value: &&f64| f64::from(**value as u32) == **value;
        match values.iter().find(|value| self.categorical && !is_code(value)) {
            Some(value) => Err(Error::Input(format!(
                "column {} is categorical, but holds {value}, which is not a level code",
                self.feature
            ))),
            None if values.is_sorted_by(|a, b| a < b) => Ok(()),
            None => Err(super::changed()),
        }
    }

    /// [`Self::note_values`], from sorted entries and the `value` of each row.
    pub(super) fn note_values_of(
        &mut self,
        entries: &[Entry],
        value: impl Fn(usize) -> f64,
    ) -> Result<()> {
        let runs = split_missing(entries).0.chunk_by(|a, b| a.rank() == b.rank());
        self.note_values(runs.map(|run| value(run[0].row())))
    }

    /// Forgets every rank but the `used` ones, and returns each old rank's new number.
    pub(super) fn keep_ranks(&mut self, used: impl Iterator<Item = u32>) -> Result<Vec<u32>> {
        let mut ranks = memory::filled(self.distinct as usize, 0)?;
        used.filter(|&rank| rank != MISSING).for_each(|rank| ranks[rank as usize] = 1);
        if let Some(values) = &mut self.values {
            let kept = values.iter().zip(&ranks).filter(|&(_, &used)| used == 1).map(|it| *it.0);
            *values = Buffer::collect(ranks.iter().sum::<u32>() as usize, kept)?;
        }
        self.distinct = 0;
        for rank in &mut ranks {
            self.distinct += std::mem::replace(rank, self.distinct);
        }
        Ok(ranks)
    }
}
