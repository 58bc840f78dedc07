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
    /// very common ones. `y` is each row's target: a code below `classes`, or else a number.
    pub fn stretches(
        &self,
        columns: &[usize],
        y: &[f64],
        classes: Option<usize>,
    ) -> Result<Vec<Option<Stretches>>> {
        let (rows, width) = self.shape();
        if y.len() != rows || columns.iter().any(|&at| at >= width || self.table.sparse().is_some())
        {
            return Err(Error::Input(
                "stretches need dense columns, and a target for each row".into(),
            ));
        }
        let source = &self.sample.source;
        let y = parallel::tabulate(source.len(), |id| y[source[id] as usize])?;
        parallel::map(columns.to_vec(), |column| self.stretches_of(column, &y, classes))
    }

    fn stretches_of(
        &self,
        column: usize,
        y: &[f64],
        classes: Option<usize>,
    ) -> Result<Option<Stretches>> {
        // A cell is one more than its rank, and 0 if it is missing.
        let (column, mut cells) = (&self.table.columns[column], memory::zeroed(y.len(), 1)?);
        parallel::in_stretches(&mut cells, parallel::threads(), |first, cells| {
            self.table.ranks().zip_column(column, first, cells, |own, cell| *own = cell);
        })?;
        // The rows at each time, and how many of them are high.
        let mut times = memory::filled(column.distinct as usize + 1, [0u32; 2])?;
        cells.iter().for_each(|&cell| times[cell as usize][0] += 1);
        let most = (y.len() / LARGEST_TIME) as u32;
        times[0] = [0; 2];
        times.iter_mut().filter(|[rows, _]| *rows > most).for_each(|time| *time = [0; 2]);
        let timed: usize = times.iter().map(|&[rows, _]| rows as usize).sum();
        if timed == 0 {
            return Ok(None);
        }
        let mut of_timed = memory::filled(timed, 0.0)?;
        let kept = cells.iter().zip(y).filter(|&(&cell, _)| times[cell as usize][0] > 0);
        of_timed.iter_mut().zip(kept).for_each(|(own, (_, &y))| *own = y);
        let is_high = made_binary(of_timed, classes)?;
        for (&cell, &y) in cells.iter().zip(y) {
            let [rows, high] = &mut times[cell as usize];
            *high += u32::from((*rows > 0) & is_high(y));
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

/// Whether a target is the commonest class of `y`, or lies above its median. With only two values,
/// an outlier cannot decide which column seems easiest to memorise.
fn made_binary(mut y: Vec<f64>, classes: Option<usize>) -> Result<impl Fn(f64) -> bool> {
    let pivot = if let Some(classes) = classes {
        let mut counts = memory::filled(classes.max(1), 0usize)?;
        let last = counts.len() - 1;
        y.iter().for_each(|&class| counts[(class as usize).min(last)] += 1);
        (0..=last).rev().max_by_key(|&class| counts[class]).unwrap_or(0) as f64
    } else {
        let middle = (y.len() - 1) / 2;
        *y.select_nth_unstable_by(middle, f64::total_cmp).1
    };
    Ok(move |y| if classes.is_some() { y == pivot } else { y > pivot })
}
