//! The gain of every cut of one column, from the scan that grows trees.

use super::fit::prepare_all;
use crate::Dataset;
use crate::grow::Job;
use crate::{Control, Error, Params, Result, Split, Strategy, memory};

/// Each cut of a category lists its levels, so the answer grows with their square.
const MAX_LEVELS: u32 = 2_000;

/// One way to split the root.
#[derive(Debug, Clone, PartialEq)]
pub struct Cut {
    /// The split.
    pub split: Split,
    /// The rows that it sends left.
    pub n_left: usize,
    /// The root's impurity, less the weighted mean of its children's.
    pub impurity_decrease: f64,
}

/// Every cut that the root tries in a table of one column. There are none if the root is pure.
pub fn split_gains(data: &Dataset, params: &Params, control: &Control) -> Result<Vec<Cut>> {
    if data.table.shape()?.1 != 1 {
        return Err(Error::Input("split gains are for one column at a time".into()));
    }
    let strategy = Strategy { screen: Some(false), block_rows: Some(0), ..Strategy::default() };
    let params = &Params { strategy, ..params.clone() };
    let (sample, ranked) = prepare_all(data, params, 0, control)?;
    let column = &ranked.columns[0];
    if column.categorical && column.distinct > MAX_LEVELS {
        return Err(Error::Input(format!(
            "the column has {} levels; split gains are listed for at most {MAX_LEVELS}",
            column.distinct
        )));
    }
    let job = Job { keeps_all: true, ..Job::new(data, &sample, params, control)? };
    job.with_root(&ranked, sample.ids()?, |learner, root| {
        let cuts = learner.every_split(root, column)?.into_iter().map(|(split, n_left)| {
            let impurity_decrease =
                if split.gain > 0.0 { split.gain * learner.root_impurity() } else { 0.0 };
            Cut { split, n_left, impurity_decrease }
        });
        memory::collect(cuts)
    })
}
