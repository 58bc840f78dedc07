//! Growing the trees of a cross-validation from one sort of the table.

use super::bad_folds;
use crate::grow::Job;
use crate::index::sample::Sample;
use crate::learn::lookahead;
use crate::{Control, Dataset, Params, Ranking, Result, Tree, memory, parallel};

/// Trees grow side by side while their tables hold no more cells than this in all.
const CONCURRENT_CELLS: usize = 32 << 20;

/// One division of the table's rows.
#[derive(Debug, Clone, Copy)]
pub struct Fold<'a> {
    /// The rows to fit; `None` for all that are not held out.
    pub train: Option<&'a [u32]>,
    /// The rows to score.
    pub held_out: &'a [u32],
}

impl Fold<'_> {
    /// Whether each of the table's `rows` is fitted.
    fn training_mask(&self, rows: usize) -> Result<Vec<bool>> {
        let mut trains = memory::filled(rows, self.train.is_none())?;
        for &row in self.train.unwrap_or(self.held_out) {
            let Some(mark) = trains.get_mut(row as usize) else {
                return Err(bad_folds(format!("names a row beyond the {rows} of X")));
            };
            if *mark && self.train.is_some() {
                return Err(bad_folds(format!("trains on row {row} twice in one fold")));
            }
            *mark = self.train.is_some();
        }
        Ok(trains)
    }
}

/// Grows an unpruned tree for each of the `leaf_sizes` and, within that, for each fold.
/// A leaf size takes the place of [`Params::min_samples_leaf`].
pub fn grow_folds(
    data: &Dataset,
    ranking: &Ranking,
    params: &Params,
    leaf_sizes: &[usize],
    folds: &[Fold],
    control: &Control,
) -> Result<Vec<Tree>> {
    ranking.begin(data, params, leaf_sizes.len() * folds.len(), control)?;
    let ((rows, columns), sample, ranked) = (ranking.shape(), &ranking.sample, &ranking.table);
    let grow = |(leaf_size, fold): (usize, Fold)| {
        let params = Params { min_samples_leaf: leaf_size.max(1), ..params.clone() };
        // The tree of all the rows needs no copy of the table.
        if fold.train.is_none() && fold.held_out.is_empty() {
            return lookahead::grow(Job::new(data, sample, &params, control)?, ranked);
        }
        let trains = fold.training_mask(rows)?;
        let trains = parallel::tabulate(sample.len(), |id| trains[sample.source[id] as usize])?;
        let ids = sample.ids_where(|id| trains[id])?;
        let source = parallel::tabulate(ids.len(), |at| sample.source[ids[at] as usize])?;
        if source.is_empty() {
            return Err(bad_folds("leaves a fold no row of positive weight to fit".into()));
        }
        let sample = Sample::of_sorted(source, data)?;
        sample.check(params.criterion)?;
        let ranked = ranked.select(&ids, control)?;
        let job = Job { is_lenient: true, ..Job::new(data, &sample, &params, control)? };
        lookahead::grow(job, ranked)
    };
    let tasks: Vec<_> =
        leaf_sizes.iter().flat_map(|&size| folds.iter().map(move |&fold| (size, fold))).collect();
    let at_once = CONCURRENT_CELLS / rows.saturating_mul(columns);
    parallel::in_turn(tasks, at_once, grow)
}
