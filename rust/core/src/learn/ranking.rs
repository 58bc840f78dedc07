//! A dataset's ranks, kept so that several steps of a fit need only one sort.

use super::fit::{plan_growth, prepare_all};
use crate::index::sample::Sample;
use crate::index::{RankedTable, STEPS_PER_BIT};
use crate::{Control, Dataset, Error, Params, Result, memory};

/// The sample and the ranked table of one dataset.
///
/// Ranks count only the rows of positive weight, and depend on neither a column's unit nor its
/// storage. A learner that takes a ranking must get the dataset that it was made from, and the
/// same splitter, categories and monotonic constraints.
pub struct Ranking {
    pub(super) sample: Sample,
    pub(super) table: RankedTable,
    shape: (usize, usize),
}

impl Ranking {
    /// Checks and ranks the dataset.
    pub fn new(data: &Dataset, params: &Params, control: &Control) -> Result<Self> {
        // The limits of a search are checked when it begins, as a caller may set them by then.
        let params = &Params { lookahead: None, ..params.clone() };
        let (sample, table) = prepare_all(data, params, 0, control)?;
        Ok(Self { sample, table, shape: data.table.shape()? })
    }

    /// The rows and columns of the dataset.
    pub fn shape(&self) -> (usize, usize) {
        self.shape
    }

    /// Checks what a learner is given, and announces its work on this many `trees`.
    pub(super) fn begin(
        &self,
        data: &Dataset,
        params: &Params,
        trees: usize,
        control: &Control,
    ) -> Result<()> {
        if data.table.shape()? != self.shape {
            return Err(Error::Input("the ranking is of another table".into()));
        }
        data.validate(params, self.shape.1)?;
        super::lookahead::validate(data, params)?;
        plan_growth(&self.sample, params, trees, control);
        Ok(())
    }

    /// A hash of each row's ranks. Equal rows get equal keys, and rows without weight get 0.
    ///
    /// `features` numbers the table's columns, which lets the keys of a table be the sums, with
    /// wrapping, of the keys of its shards.
    pub fn row_keys(&self, features: &[usize], control: &Control) -> Result<Vec<u64>> {
        if features.len() != self.shape.1 {
            let problem = "must number the columns".into();
            return Err(Error::Parameter { name: "features", problem });
        }
        self.sample.by_row(self.table.row_keys(features, control)?, self.shape.0, 0)
    }

    /// Each row's -log₂ of the product of the frequencies of its cells, or 0 if it has no weight.
    /// The values are multiples of a power of two, so those of shards add up without rounding.
    ///
    /// Only the first `width` columns count, since those that are derived from them tell no more.
    pub fn surprisals(&self, width: usize, control: &Control) -> Result<Vec<f64>> {
        let steps = self.table.surprisals(width, control)?;
        let bits = memory::collect(steps.iter().map(|&it| it as f64 / f64::from(STEPS_PER_BIT)))?;
        self.sample.by_row(bits, self.shape.0, 0.0)
    }
}
