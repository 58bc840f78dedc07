//! Sorting a column only in the nodes that draw it.
//!
//! When a node draws few of many columns, keeping all of them divided costs more than sorting
//! those few again.

use super::expand::{SHARED_CELLS, Searching};
use super::{Job, Learner};
use crate::index::{self, Buffer, ColumnInfo, Entry, Segment};
use crate::parallel::Spares;
use crate::split::{Contenders, varies};
use crate::{Control, Result, memory, parallel};

/// Sorting a cell again costs about as much as dividing this many.
const SORT_COST: usize = 12;

/// Every column's entries for the whole sample, in order of id.
pub struct OnDemand<'a> {
    columns: Vec<&'a mut [Entry]>,
    rows: usize,
    control: &'a Control,
}

pub fn pays(job: &Job) -> bool {
    let drawn = job.drawn_features().unwrap_or(job.n_features);
    job.params.strategy.sort_on_demand.unwrap_or(drawn * SORT_COST < job.n_features)
}

impl<'a> OnDemand<'a> {
    pub fn new(mut columns: Vec<&'a mut [Entry]>, job: &Job<'a>) -> Result<Self> {
        let (rows, spares) = (job.sample.len(), Spares::<Buffer>::default());
        parallel::in_batches(memory::collect(columns.iter_mut())?, usize::MAX, |batch| {
            for entries in batch {
                job.control.check()?;
                if entries.len() < rows {
                    entries.sort_unstable_by_key(|entry| entry.row());
                    continue;
                }
                spares.lend(|spare| {
                    let by_id = spare.at_least(rows)?;
                    entries.iter().for_each(|&entry| by_id[entry.row()] = entry);
                    entries.copy_from_slice(by_id);
                    Ok(())
                })?;
            }
            Ok(())
        })?;
        Ok(Self { columns, rows, control: job.control })
    }

    /// One column's entries for the node with these `ids`, in order of rank.
    pub fn sorted<'s>(
        &self,
        info: &'s ColumnInfo,
        ids: &[u32],
        spare: &'s mut Buffer,
    ) -> Result<Segment<'s>> {
        let column = &*self.columns[info.slot as usize];
        let most = ids.len().min(column.len());
        let (entries, other) = spare.at_least(2 * most)?.split_at_mut(most);
        let mut len = 0;
        let mut keep = |entry: Entry, row: usize| {
            entries[len] = Entry::new(entry.rank(), row as u32);
            len += 1;
        };
        if column.len() == self.rows {
            ids.iter().enumerate().for_each(|(row, &id)| keep(column[id as usize], row));
        } else if column.len() < ids.len() {
            for &entry in column {
                if let Ok(row) = ids.binary_search(&(entry.row() as u32)) {
                    keep(entry, row);
                }
            }
        } else {
            for (row, &id) in ids.iter().enumerate() {
                if let Ok(at) = column.binary_search_by_key(&(id as usize), |entry| entry.row()) {
                    keep(column[at], row);
                }
            }
        }
        let (entries, other) = (&mut entries[..len], &mut other[..len]);
        index::sort(entries, other, 1, self.control)?;
        Ok(Segment { info, entries })
    }
}

impl<'a> Learner<'a> {
    pub(super) fn search_on_demand(
        &self,
        columns: &OnDemand,
        node: &Searching,
        found: &mut Contenders,
        shared: bool,
        spare: &mut Buffer,
    ) -> Result<()> {
        let cells = &self.cells(node.ids);
        // Tells whether any of the columns varies.
        let search = |slots: Vec<usize>, found: &mut Contenders, spare: &mut Buffer| {
            let mut any = false;
            for slot in slots {
                let column = columns.sorted(&self.columns[slot], node.ids, spare)?;
                if varies(column.entries, node.ids.len()) {
                    node.search.search(&[column], cells, None, found)?;
                    any = true;
                }
            }
            Ok(any)
        };
        // Shards draw no columns, so a drawn feature is its own slot.
        let slots: Vec<usize> = match &node.drawn {
            Some(drawn) => drawn.features().map(|feature| feature as usize).collect(),
            None => (0..self.columns.len()).collect(),
        };
        let most = if shared { slots.len() * node.ids.len() / SHARED_CELLS } else { 0 };
        let mut any_varies = false;
        if most > 1 {
            for (some, varied) in parallel::in_batches(slots, most, |slots| {
                let mut some = found.clone();
                let varied = self.spares.lend(|spare| search(slots, &mut some, spare))?;
                Ok((some, varied))
            })? {
                found.merge(some);
                any_varies |= varied;
            }
        } else {
            any_varies = search(slots, found, spare)?;
        }
        if node.drawn.is_some() && !any_varies {
            search(Vec::from_iter(self.reserve_column(columns, node, spare)?), found, spare)?;
        }
        Ok(())
    }

    /// The varying column that comes first in the node's reserve order.
    fn reserve_column(
        &self,
        columns: &OnDemand,
        node: &Searching,
        spare: &mut Buffer,
    ) -> Result<Option<usize>> {
        let mut first = (u64::MAX, None);
        for (slot, column) in self.columns.iter().enumerate() {
            let order = node.place.seed.reserve_order(column.feature);
            if order <= first.0
                && varies(columns.sorted(column, node.ids, spare)?.entries, node.ids.len())
            {
                first = (order, Some(slot));
            }
        }
        Ok(first.1)
    }
}
