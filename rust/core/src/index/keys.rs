//! A key for each row that depends on its ranks and not on its position.

use super::{MISSING, RankedTable};
use crate::{Control, Result, memory, parallel};

/// So many rows stay in the cache while each of their columns is read.
const HASHED_ROWS: usize = 256;

impl RankedTable {
    /// Each row's sum, with wrapping, of a hash of each of its cells. Equal rows get equal keys.
    /// The `features` number the columns, so a table's keys are the sums of its shards' keys.
    pub fn row_keys(&self, features: &[usize], control: &Control) -> Result<Vec<u64>> {
        let mut keys = memory::filled(self.rows, 0u64)?;
        let Some(sorted) = self.sparse() else {
            let hash_rows = |start: usize, keys: &mut [u64]| {
                for (keys, first) in
                    keys.chunks_mut(HASHED_ROWS).zip((start..).step_by(HASHED_ROWS))
                {
                    control.check()?;
                    let (ids, mut ranks): ([u32; HASHED_ROWS], _) =
                        (std::array::from_fn(|at| (first + at) as u32), [0; HASHED_ROWS]);
                    for (column, &feature) in self.columns.iter().zip(features) {
                        self.read_column(column, &ids[..keys.len()], &mut ranks);
                        for (key, &rank) in keys.iter_mut().zip(&ranks) {
                            *key = key.wrapping_add(hash(feature, rank));
                        }
                    }
                }
                Ok(())
            };
            parallel::in_stretches(&mut keys, parallel::threads(), hash_rows)?
                .into_iter()
                .collect::<Result<()>>()?;
            return Ok(keys);
        };
        // A sparse column has no entries for its zeros, so every row starts out as one of them.
        let mut common = 0u64;
        for ((column, entries), &feature) in self.columns.iter().zip(sorted.columns()).zip(features)
        {
            control.check()?;
            let zero = hash(feature, column.zero_rank.unwrap_or(MISSING));
            common = common.wrapping_add(zero);
            for entry in entries {
                let key = &mut keys[entry.row()];
                *key = key.wrapping_add(hash(feature, entry.rank()).wrapping_sub(zero));
            }
        }
        keys.iter_mut().for_each(|key| *key = key.wrapping_add(common));
        Ok(keys)
    }
}

/// The finaliser of SplitMix64.
#[inline(always)]
fn hash(feature: usize, rank: u32) -> u64 {
    let mut bits = ((feature as u64) << 32 | u64::from(rank)).wrapping_add(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}
