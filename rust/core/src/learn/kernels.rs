//! The learner's inner loops, one at a time, for the benchmarks.

use pulp::Arch;

use super::fit::prepare_all;
use crate::Dataset;
use crate::data::sample::Sample;
use crate::grow::Job;
use crate::index::partition::{Route, Sides};
use crate::index::{Buffer, Segment, SortedIndex};
use crate::{Control, Params, Result, memory};

/// A sorted table.
pub struct Sorted {
    sample: Sample,
    index: SortedIndex,
}

impl Sorted {
    /// Sorts every column.
    pub fn new(data: &Dataset, params: &Params) -> Result<Self> {
        let (sample, index) = prepare_all(data, params, 1, &Control::default())?;
        Ok(Self { sample, index })
    }

    /// Searches the root, and returns the best gain.
    pub fn scan(&mut self, data: &Dataset, params: &Params) -> Result<f64> {
        let control = Control::default();
        let job = Job::new(data, &self.sample, params, &control)?;
        job.with_root(&mut self.index, |_, root| Ok(root.findings.found.best_gain()))
    }

    /// Divides every column at the first one's median, which leaves the table unsorted.
    pub fn partition(&mut self) -> Result<()> {
        let (rows, mut spare) = (self.sample.len(), Buffer::default());
        let (columns, entries) = self.index.columns_mut()?;
        let (mut sides, mut ids) = (Sides::all(rows, false)?, memory::collect(0..rows as u32)?);
        sides.flip(&entries[0][rows / 2..]);
        let (route, _) = Route::new(sides, &mut ids, None, Arch::new(), &mut spare)?;
        let segments = columns.iter().zip(entries).map(|(info, entries)| Segment { info, entries });
        route.partition(segments, spare.at_least(route.spare_len())?, drop);
        Ok(())
    }
}
