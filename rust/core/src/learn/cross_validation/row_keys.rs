//! A key for each row that depends on its values and not on its position.

use ndarray::Array2;

use crate::data::table::View;
use crate::index::MISSING;
use crate::learn::fit::prepare_all;
use crate::{Control, Dataset, Error, Params, Result, Table, Targets, memory};

/// Each row's sum, with wrapping, of a hash of each of its cells. Equal rows get equal keys.
///
/// A cell is hashed by its rank among the rows of positive weight, so the keys do not depend on a
/// column's unit or storage. `features` numbers the table's columns, which lets the keys of a
/// table be the sums of the keys of its shards. Rows without weight get the key 0.
pub fn row_keys<'a>(
    table: Table<'a>,
    features: &[usize],
    weights: Option<View<'a, f64, ndarray::Ix1>>,
    control: &Control,
) -> Result<Vec<u64>> {
    let (rows, columns) = table.shape()?;
    if features.len() != columns {
        return Err(Error::Parameter {
            name: "features",
            problem: "must number the columns".into(),
        });
    }
    let one_class = Array2::zeros((rows, 1));
    let targets = Targets::Classes { codes: one_class.view(), n_classes: vec![1] };
    let (sample, mut index) =
        prepare_all(&Dataset { table, targets, weights }, &Params::default(), 0, control)?;
    let (infos, entries) = index.columns_mut()?;
    let (mut by_id, mut common) = (memory::filled(sample.len(), 0u64)?, 0u64);
    for ((info, entries), &feature) in infos.iter().zip(entries).zip(features) {
        control.check()?;
        // A sparse column has no entries for its zeros, so every row starts out as one of them.
        let zero = hash(feature, info.zero_rank.unwrap_or(MISSING));
        common = common.wrapping_add(zero);
        for entry in entries {
            let key = &mut by_id[entry.row()];
            *key = key.wrapping_add(hash(feature, entry.rank()).wrapping_sub(zero));
        }
    }
    let mut keys = memory::filled(rows, 0)?;
    for (&row, key) in sample.source.iter().zip(by_id) {
        keys[row as usize] = key.wrapping_add(common);
    }
    Ok(keys)
}

/// The finaliser of SplitMix64.
fn hash(feature: usize, rank: u32) -> u64 {
    let mut bits = ((feature as u64) << 32 | u64::from(rank)).wrapping_add(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}
