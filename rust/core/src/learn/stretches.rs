//! Cutting a column of times into stretches, whose rows a cross-validation holds out together.

use super::Ranking;
use crate::{Error, Result, memory, parallel};

const STRETCHES: usize = 50;
/// Holding out a time that has more than one row in this many would leave the folds lopsided.
const LARGEST_TIME: usize = 10;

/// A column of times, cut into stretches with about as many rows each.
#[derive(Debug, Clone)]
pub struct Stretches {
    /// Each row's stretch, or -1 if it is in none.
    pub codes: Vec<i8>,
    /// The autocovariance of rows at the same or at neighbouring times, inside their stretches.
    ///
    /// Taking off each stretch's mean removes a smooth effect, such as that of a date of birth,
    /// which new rows will bear out. What is left is what a tree could memorise.
    pub dependence: f64,
}

impl Ranking {
    /// The stretches of each of the dense `columns`, or `None` for one that has no times but a few
    /// very common ones. `is_high` is each row's target, made binary.
    pub fn stretches(&self, columns: &[usize], is_high: &[bool]) -> Result<Vec<Option<Stretches>>> {
        let (rows, width) = self.shape();
        if is_high.len() != rows
            || columns.iter().any(|&at| at >= width || self.table.sparse().is_some())
        {
            return Err(Error::Input(
                "stretches need dense columns, and a target for each row".into(),
            ));
        }
        let source = &self.sample.source;
        let is_high = parallel::tabulate(source.len(), |id| is_high[source[id] as usize])?;
        parallel::map(columns.to_vec(), |column| self.stretches_of(column, &is_high))
    }

    fn stretches_of(&self, column: usize, is_high: &[bool]) -> Result<Option<Stretches>> {
        // A cell is one more than its rank, and 0 if it is missing.
        let (column, mut cells) = (&self.table.columns[column], memory::zeroed(is_high.len(), 1)?);
        parallel::in_stretches(&mut cells, parallel::threads(), |first, cells| {
            self.table.ranks().zip_column(column, first, cells, |own, cell| *own = cell);
        })?;
        // The rows at each time, and how many of them are high.
        let mut times = memory::filled(column.distinct as usize + 1, [0u32; 2])?;
        for (&cell, &is_high) in cells.iter().zip(is_high) {
            let [rows, high] = &mut times[cell as usize];
            (*rows, *high) = (*rows + 1, *high + u32::from(is_high));
        }
        let most = (is_high.len() / LARGEST_TIME) as u32;
        times[0] = [0; 2];
        times.iter_mut().filter(|[rows, _]| *rows > most).for_each(|time| *time = [0; 2]);
        let timed: usize = times.iter().map(|&[rows, _]| rows as usize).sum();
        if timed == 0 {
            return Ok(None);
        }

        let (mut earlier, mut totals) = (0, [[0.0; 2]; STRETCHES]);
        let codes = memory::collect(times.iter().map(|&[rows, high]| {
            if rows == 0 {
                return -1;
            }
            let stretch = earlier * STRETCHES / timed;
            earlier += rows as usize;
            totals[stretch] =
                [totals[stretch][0] + f64::from(rows), totals[stretch][1] + f64::from(high)];
            stretch as i8
        }))?;
        let (means, mut dependence, mut last) =
            (totals.map(|[rows, high]| high / rows), 0.0, [0.0; 2]);
        for (time, &code) in times.iter().zip(&codes) {
            let ([rows, high], mean) = (time.map(f64::from), means[code.max(0) as usize]);
            let sum = high - rows * mean;
            let squares = high * (1.0 - mean).powi(2) + (rows - high) * mean * mean;
            let share = rows.max(1.0).recip();
            dependence += (sum * sum - squares) * share + last[1] * sum * share * rows.min(last[0]);
            last = [rows, sum * share];
        }
        let by_id = parallel::tabulate(cells.len(), |id| codes[cells[id] as usize])?;
        Ok(Some(Stretches { codes: self.sample.by_row(by_id, self.shape().0, -1)?, dependence }))
    }
}
