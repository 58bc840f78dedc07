//! One column of one node, and how a candidate on it becomes a split.

use super::{Candidate, Division};
use crate::float::midpoint;
use crate::index::partition::Sides;
use crate::index::{ColumnInfo, Entry, MISSING, split_missing};
use crate::{Column, Result, Rule, Split, Table};

/// Reads the table's values for a node's rows.
#[derive(Clone, Copy)]
pub struct Cells<'a> {
    pub table: &'a Table<'a>,
    pub source: &'a [u32],
    pub ids: &'a [u32],
}

#[derive(Clone, Copy)]
pub struct NodeColumn<'a> {
    pub info: &'a ColumnInfo,
    /// In order of rank.
    pub entries: &'a [Entry],
    pub cells: &'a Cells<'a>,
}

/// Whether a column's `entries` in a node of so many `rows` leave anything to split.
#[inline]
pub fn varies(entries: &[Entry], rows: usize) -> bool {
    match entries {
        [] => false,
        [first, .., last] if entries.len() == rows => first.rank() != last.rank(),
        _ => entries.len() < rows,
    }
}

impl<'a> NodeColumn<'a> {
    /// The rank of the zeros that have no entries, if the node has any.
    #[inline]
    pub fn zero_rank(&self) -> Option<u32> {
        self.info.zero_rank.filter(|_| self.entries.len() < self.cells.ids.len())
    }

    #[inline]
    fn table_row(&self, entry: Entry) -> usize {
        self.cells.source[self.cells.ids[entry.row()] as usize] as usize
    }

    #[inline]
    pub fn value(&self, entry: Entry) -> f64 {
        self.cells.table.get(self.table_row(entry), self.info.slot as usize)
    }

    /// The entries of each rank; the missing ones come last.
    pub fn runs(&self) -> impl Iterator<Item = &'a [Entry]> {
        let mut rest = self.entries;
        std::iter::from_fn(move || {
            let rank = rest.first()?.rank();
            let mut reach = 1;
            while reach < rest.len() && rest[reach].rank() == rank {
                reach *= 2;
            }
            let ahead = &rest[reach / 2..reach.min(rest.len())];
            rest.split_off(..reach / 2 + ahead.partition_point(|entry| entry.rank() == rank))
        })
    }

    #[inline]
    pub fn candidate(&self, gain: f64, division: Division, missing_left: bool) -> Candidate {
        let (feature, span) = (self.info.feature, self.info.distinct.saturating_sub(1));
        Candidate { gain, feature, span, division, missing_left }
    }

    /// How many entries are of at most this rank.
    #[inline]
    fn up_to(&self, rank: u32) -> usize {
        self.entries.partition_point(|entry| entry.rank() <= rank)
    }

    /// The value of a rank: that of the entry at `position`, or else it is the zeros'.
    #[inline]
    fn value_of_rank(&self, rank: u32, position: usize) -> f64 {
        let entry = self.entries.get(position).filter(|entry| entry.rank() == rank);
        // Adding zero turns -0.0, which shares a rank with 0.0, into that.
        entry.map_or(0.0, |&entry| self.value(entry) + 0.0)
    }

    /// Starts to fetch the values that [`Self::split`] will read.
    #[inline]
    pub fn expect_split(&self, candidate: &Candidate) {
        if let Division::Between { below, .. } = candidate.division {
            let column = self.cells.table.stored(self.info.slot as usize);
            for &entry in self.entries[self.up_to(below).saturating_sub(1)..].iter().take(2) {
                column.expect(self.table_row(entry));
            }
        }
    }

    /// The split that a candidate stands for, and the number of rows that it sends left.
    pub fn split(&self, candidate: &Candidate, gain: f64) -> (Split, usize) {
        let missing = split_missing(self.entries).1;
        let rows = self.cells.ids.len();
        let (rule, present_left) = match candidate.division {
            Division::Present => {
                let all = f64::INFINITY;
                (Rule::Threshold { threshold: all, below: all, above: all }, rows - missing.len())
            }
            Division::Between { below, above, drawn } => {
                let cut = self.up_to(below);
                let mut left = cut;
                if self.zero_rank().is_some_and(|zero| zero <= below) {
                    left += rows - self.entries.len();
                }
                let (below, above) = (
                    self.value_of_rank(below, cut.wrapping_sub(1)),
                    self.value_of_rank(above, cut),
                );
                let double =
                    matches!(self.cells.table.stored(self.info.slot as usize), Column::F64(_));
                let threshold = drawn.unwrap_or_else(|| midpoint(below, above, double));
                (Rule::Threshold { threshold, below, above }, left)
            }
            Division::Levels(ref ranks) => {
                let (mut left, mut right, mut left_rows) = (Vec::new(), Vec::new(), 0);
                for run in self.runs().filter(|run| run[0].rank() != MISSING) {
                    let goes_left = ranks.binary_search(&run[0].rank()).is_ok();
                    left_rows += if goes_left { run.len() } else { 0 };
                    if goes_left { &mut left } else { &mut right }.push(self.value(run[0]) as u32);
                }
                (Rule::Levels { left: left.into(), right: right.into() }, left_rows)
            }
        };
        let saw_missing = !missing.is_empty();
        let missing_left =
            if saw_missing { candidate.missing_left } else { 2 * present_left > rows };
        let split = Split { feature: candidate.feature, rule, missing_left, saw_missing, gain };
        (split, present_left + if missing_left { missing.len() } else { 0 })
    }

    /// Where the node's rows go under the `split` made of a `candidate`. Entries are sorted, so
    /// one value can stand for each stretch of them.
    pub fn sides(&self, candidate: &Candidate, split: &Split) -> Result<Sides> {
        let rows = self.cells.ids.len();
        let mut stretches = smallvec::SmallVec::<[(&[Entry], bool); 3]>::new();
        if let Rule::Threshold { below, above, .. } = split.rule {
            let (present, missing) = split_missing(self.entries);
            let (lower, upper) = present.split_at(match candidate.division {
                Division::Between { below, .. } => self.up_to(below),
                _ => present.len(),
            });
            stretches = smallvec::SmallVec::from_buf([
                (lower, split.goes_left(below)),
                (upper, split.goes_left(above)),
                (missing, split.goes_left(f64::NAN)),
            ]);
        } else {
            stretches.extend(self.runs().map(|run| (run, split.goes_left(self.value(run[0])))));
        }
        // Start from the side of the zeros, or else of most rows, and flip the others.
        let start_left = if self.zero_rank().is_some() {
            split.goes_left(0.0)
        } else {
            2 * stretches.iter().filter(|s| s.1).map(|s| s.0.len()).sum::<usize>() > rows
        };
        let mut sides = Sides::all(rows, !start_left)?;
        stretches.iter().filter(|s| s.1 != start_left).for_each(|s| sides.flip(s.0));
        Ok(sides)
    }
}
