//! The learner's inner loops, one at a time, for the benchmarks.

use super::fit::prepare_all;
use crate::grow::Job;
use crate::index::RankedTable;
use crate::index::sample::Sample;
use crate::{Control, Dataset, Params, Result};

/// A ranked table, with its targets.
pub struct Ranked {
    sample: Sample,
    table: RankedTable,
}

impl Ranked {
    /// Ranks every column.
    pub fn new(data: &Dataset, params: &Params) -> Result<Self> {
        let (sample, table) = prepare_all(data, params, 1, &Control::default())?;
        Ok(Self { sample, table })
    }

    /// Searches the root, and returns how many splits tie for it.
    pub fn search(&self, data: &Dataset, params: &Params) -> Result<usize> {
        let control = Control::default();
        let job = Job::new(data, &self.sample, params, &control)?;
        job.with_root(&self.table, self.sample.ids()?, |learner, root| {
            Ok(learner.open_anywhere(root)?.found.candidates().len())
        })
    }
}
