//! The sorted index: every column's rows in order of value, sorted once.

mod entry;
mod gather;
pub mod partition;
mod radix;
mod rank;

pub use entry::{Buffer, Entry, MISSING, split_missing};
pub use gather::ABSENT;
use gather::positions;
pub use radix::sort;
pub use rank::sort_rows;

use crate::data::sample::Sample;
use crate::parallel::Spares;
use crate::{Control, Error, Monotonic, Params, Result, Table, memory, parallel};
use rank::{Ranker, rank_exact_keys};

/// What the split search needs to know of a column, besides its entries.
#[derive(Debug, Clone, Copy)]
pub struct ColumnInfo {
    /// The column's number in the tree.
    pub feature: u32,
    /// Its number in the table at hand, which for a shard is another.
    pub slot: u32,
    pub categorical: bool,
    pub monotonic: Monotonic,
    /// The number of distinct present values.
    pub distinct: u32,
    /// In a sparse column, the rank of the zeros, which have no entries.
    pub zero_rank: Option<u32>,
}

impl ColumnInfo {
    /// Makes room in the ranks for zeros that have no entries; they follow `negatives` entries.
    fn insert_zeros(&mut self, entries: &mut [Entry], negatives: usize) {
        let (below, above) = entries.split_at_mut(negatives);
        self.zero_rank = Some(below.last().map_or(0, |entry| entry.rank() + 1));
        self.distinct += 1;
        above.iter_mut().for_each(|entry| *entry = entry.with_rank(entry.rank().saturating_add(1)));
    }
}

/// One column's entries in one node, in order of rank.
pub struct Segment<'a> {
    pub info: &'a ColumnInfo,
    pub entries: &'a mut [Entry],
}

pub struct SortedIndex {
    columns: Vec<ColumnInfo>,
    lengths: Vec<usize>,
    entries: Buffer,
}

impl SortedIndex {
    /// Sorts the sample's rows in each column of `table`; those are the tree's `features`.
    pub fn new(
        table: &Table,
        features: &[usize],
        sample: &Sample,
        params: &Params,
        control: &Control,
    ) -> Result<Self> {
        let mut columns =
            memory::collect(features.iter().enumerate().map(|(slot, &feature)| ColumnInfo {
                feature: feature as u32,
                slot: slot as u32,
                categorical: false,
                monotonic: params.monotonic.get(feature).copied().unwrap_or_default(),
                distinct: 0,
                zero_rank: None,
            }))?;
        for slot in params.categorical.iter().filter_map(|at| features.binary_search(at).ok()) {
            columns[slot].categorical = true;
        }
        let sparse = match table {
            Table::Sparse(matrix) => Some((matrix, positions(&sample.source, table.shape()?.0)?)),
            _ => None,
        };
        let lengths = memory::collect(columns.iter().map(|column| match &sparse {
            Some((matrix, positions)) if !column.categorical => {
                gather::non_zeros(matrix, column.slot as usize, positions).count()
            }
            _ => sample.len(),
        }))?;
        let mut index = Self::blank(columns, lengths)?;
        let mut slices = slices(&mut index.entries, &index.lengths)?;
        let rounded = match sparse {
            Some(_) => Vec::new(),
            None => gather::dense(table, &sample.source, &mut slices, control)?,
        };
        let threads = parallel::threads().div_ceil(features.len().max(1));
        let spares = Spares::default();
        let tasks = memory::collect(index.columns.iter_mut().zip(slices))?;
        parallel::in_batches(tasks, usize::MAX, |batch| {
            spares.lend(|spare| {
                for (column, entries) in batch {
                    control.check()?;
                    let slot = column.slot as usize;
                    let value = |row: usize| table.get(sample.source[row] as usize, slot);
                    let rounded = match &sparse {
                        Some((matrix, at)) => gather::sparse(matrix, column, at, entries),
                        None => rounded[slot],
                    };
                    let ranker = Ranker { full_value: rounded.then_some(value), threads, control };
                    column.distinct = ranker.rank(entries, spare)?;
                    if entries.len() < sample.len() {
                        let negatives = entries.partition_point(|entry| value(entry.row()) < 0.0);
                        column.insert_zeros(entries, negatives);
                    } else if column.categorical {
                        check_codes(column, entries, value)?;
                    }
                }
                Ok(())
            })
        })?;
        Ok(index)
    }

    fn blank(columns: Vec<ColumnInfo>, lengths: Vec<usize>) -> Result<Self> {
        let cells =
            lengths.iter().fold(0, |cells: usize, &length| cells.saturating_add(stride(length)));
        Ok(Self { columns, lengths, entries: Buffer::new(cells)? })
    }

    /// The index that `rows` of the rows would get on their own, without sorting again.
    /// `new_ids` gives each row's id among them, or [`ABSENT`].
    pub fn subset(&self, new_ids: &[u32], rows: usize, control: &Control) -> Result<Self> {
        let mut rest = &self.entries[..];
        let sources = self.lengths.iter().map(|&length| {
            rest.split_off(..stride(length)).map_or(&[][..], |room| &room[..length])
        });
        let sources = memory::collect(sources)?;
        let kept = |entry: &&Entry| new_ids[entry.row()] != ABSENT;
        let lengths = memory::collect(sources.iter().map(|source| {
            if source.len() == new_ids.len() { rows } else { source.iter().filter(kept).count() }
        }))?;
        let mut index = Self::blank(memory::collect(self.columns.iter().copied())?, lengths)?;
        let targets = slices(&mut index.entries, &index.lengths)?;
        let tasks = memory::collect(index.columns.iter_mut().zip(targets).zip(sources))?;
        parallel::in_batches(tasks, usize::MAX, |batch| {
            for ((column, entries), source) in batch {
                control.check()?;
                let mut next = 0;
                for entry in source {
                    let Some(slot) = entries.get_mut(next) else { break };
                    *slot = Entry::new(entry.rank(), new_ids[entry.row()]);
                    next += usize::from(kept(&entry));
                }
                let zero_rank = column.zero_rank.take().unwrap_or(0);
                let negatives = entries.partition_point(|entry| entry.rank() < zero_rank);
                let present = split_missing(entries).0.len();
                column.distinct = 0;
                rank_exact_keys(&mut entries[..present], &mut column.distinct);
                if entries.len() < rows {
                    column.insert_zeros(entries, negatives);
                }
            }
            Ok(())
        })?;
        Ok(index)
    }

    /// The columns, and each one's entries.
    pub fn columns_mut(&mut self) -> Result<(&[ColumnInfo], Vec<&mut [Entry]>)> {
        Ok((&self.columns, slices(&mut self.entries, &self.lengths)?))
    }
}

/// The room that a column takes: an odd number of cache lines, if it is long. Otherwise a node's
/// stretches of a table of 2ⁿ rows would all compete for the same few places in the cache.
fn stride(length: usize) -> usize {
    const LINE: usize = 8;
    if length < 16 * LINE { length } else { (length.div_ceil(LINE) | 1) * LINE }
}

fn slices<'a>(mut entries: &'a mut [Entry], lengths: &[usize]) -> Result<Vec<&'a mut [Entry]>> {
    memory::collect(lengths.iter().map(|&length| {
        entries.split_off_mut(..stride(length)).map_or(&mut [][..], |room| &mut room[..length])
    }))
}

fn check_codes(column: &ColumnInfo, entries: &[Entry], value: impl Fn(usize) -> f64) -> Result<()> {
    let levels = split_missing(entries).0.chunk_by(|a, b| a.rank() == b.rank());
    match levels.map(|run| value(run[0].row())).find(|&code| f64::from(code as u32) != code) {
        None => Ok(()),
        Some(code) => Err(Error::Input(format!(
            "column {} is categorical, but holds {code}, which is not a level code",
            column.feature
        ))),
    }
}
