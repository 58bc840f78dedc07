//! A key for each row that depends on its values and not on its position.

use ndarray::Array2;

use crate::data::table::View;
use crate::learn::fit::prepare_all;
use crate::{Control, Dataset, Error, Params, Result, Table, Targets};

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
    let data = Dataset { table, targets, weights };
    let (sample, ranked) = prepare_all(&data, &Params::default(), 0, control)?;
    sample.by_row(ranked.row_keys(features, control)?, rows)
}
