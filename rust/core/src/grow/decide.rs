//! Turning the winning candidate, which is in ranks, into a split on the column's values.

use fearless_simd::dispatch;
use serde::{Deserialize, Serialize};

use super::divide::Sides;
use super::node::{Node, Rows};
use super::{Learner, Workspace};
use crate::index::{self, Buffer, ColumnInfo, MISSING, NodeRanks, UpTo, split_missing};
use crate::split::{Candidate, Division};
use crate::util::float::midpoint;
use crate::{Result, Rule, Split, memory};

/// The rule that sends every present value left.
const ALL_PRESENT: Rule =
    Rule::Threshold { threshold: f64::INFINITY, below: f64::INFINITY, above: f64::INFINITY };

/// A split, with what is needed to carry it out.
#[derive(Serialize, Deserialize)]
pub struct Decision {
    pub split: Split,
    pub sides: Sides,
    /// The ids of the rows on either side of a threshold that has yet to be read from the table.
    #[serde(skip)]
    pub unread: Option<[u32; 2]>,
}

impl<'a> Learner<'a> {
    /// How to split a node that was opened earlier. It is `None` for a leaf, and if another shard
    /// holds the winning column.
    pub(super) fn decide_anywhere(&self, node: &Node) -> Result<Option<Decision>> {
        self.workspaces.lend(|workspace| {
            workspace.search.columns.column.ranks.forget();
            self.decide(node, workspace)?.map(|decision| self.complete(decision)).transpose()
        })
    }

    /// As [`Self::decide_anywhere`], for the node that `workspace` has just searched. The threshold
    /// may be unread.
    #[inline(always)]
    pub(super) fn decide(
        &self,
        node: &Node,
        workspace: &mut Workspace,
    ) -> Result<Option<Decision>> {
        let Some(winner) = self.winner(node) else { return Ok(None) };
        let column = self.column(winner.feature);
        column.map(|column| self.carry_out(node, column, winner, workspace)).transpose()
    }

    /// A feature's column, unless another shard holds it.
    #[inline(always)]
    fn column(&self, feature: u32) -> Option<&'a ColumnInfo> {
        let columns = &self.ranked.columns;
        match self.job.peers {
            Some(_) => columns.get(columns.binary_search_by_key(&feature, |it| it.feature).ok()?),
            None => columns.get(feature as usize),
        }
    }

    fn complete(&self, mut decision: Decision) -> Result<Decision> {
        if let Some(ids) = decision.unread.take() {
            self.read_threshold(&mut decision.split, ids)?;
        }
        Ok(decision)
    }

    /// Every split that the root tries in its only `column`, and the rows that each sends left.
    pub fn every_split(&self, root: Rows<'a>, column: &ColumnInfo) -> Result<Vec<(Split, usize)>> {
        let (node, mut workspace) = (self.open_anywhere(root)?, Workspace::default());
        let (ranks, scratch) = (&mut NodeRanks::default(), &mut Buffer::default());
        let mut splits = memory::with_capacity(node.found.candidates().len())?;
        if node.found.candidates().is_empty() {
            return Ok(splits);
        }
        self.read_ranks(&node, column, ranks)?;
        let entries = ranks.sorted(scratch, self.job.control)?;
        let present = split_missing(entries).0;
        for candidate in node.found.candidates() {
            self.job.control.check()?;
            // A pass over the rows for each threshold would take quadratic time.
            let Division::Between { below, drawn, .. } = candidate.division else {
                let Decision { split, sides, .. } =
                    self.carry_out(&node, column, candidate, &mut workspace)?;
                splits.push((split, sides.left()));
                continue;
            };
            let (cut, missing) = (
                present.partition_point(|entry| entry.rank() <= below),
                entries.len() - present.len(),
            );
            let left = cut + if candidate.missing_left { missing } else { 0 };
            let mut split = self.split(&node, candidate, ALL_PRESENT, missing > 0, left);
            let ids = [cut - 1, cut].map(|at| node.rows.ids[present[at].row()]);
            split.rule = self.threshold(column, self.cells(column, ids), drawn)?;
            splits.push((split, left));
        }
        Ok(splits)
    }

    #[inline(always)]
    fn read_ranks(&self, node: &Node, column: &ColumnInfo, ranks: &mut NodeRanks) -> Result<()> {
        let Rows { ids, segments, .. } = &node.rows;
        match segments.binary_search_by_key(&column.slot, |segment| segment.info.slot) {
            Ok(index) => ranks.unsort(column, segments[index].entries, ids.len()),
            Err(_) => ranks.read(self.ranked, column, ids, self.threads_for(ids.len())),
        }
    }

    /// The split that a candidate on this `column` stands for.
    #[inline(always)]
    fn carry_out(
        &self,
        node: &Node,
        column: &ColumnInfo,
        candidate: &Candidate,
        workspace: &mut Workspace,
    ) -> Result<Decision> {
        let (ids, ranks) = (&*node.rows.ids, &mut workspace.search.columns.column.ranks);
        self.read_ranks(node, column, ranks)?;
        let mut sides = Sides::with_capacity(ids.len())?;
        let (end, ends) = match candidate.division {
            Division::Between { below, above, .. } => {
                (below + 1, column.values.is_none().then_some([below, above]))
            }
            _ => (MISSING, None),
        };
        let left = UpTo { end, missing: candidate.missing_left };
        let (saw_missing, unread) = dispatch!(self.level, simd => {
            if !column.categorical {
                ranks.select(simd, left, #[inline(always)] |rows| sides.push(rows));
            }
            let unread = match ends {
                Some([below, above]) => ranks.find(simd, below).zip(ranks.find(simd, above)),
                None => None,
            };
            (ranks.find(simd, MISSING).is_some(), unread.map(|(below, above)| [ids[below], ids[above]]))
        });
        let rule = match candidate.division {
            Division::Between { below, above, drawn } if unread.is_none() => self.threshold(
                column,
                [column.values()[below as usize], column.values()[above as usize]],
                drawn,
            )?,
            Division::Levels { ranks: ref levels, left } => {
                let (left, right) = levels.split_at(left as usize);
                let marks =
                    memory::at_least(&mut workspace.levels, column.distinct as usize / 64 + 1)?;
                left.iter().for_each(|&rank| marks[rank as usize / 64] |= 1 << (rank % 64));
                sides.push_each(ranks.ranks(), |rank| {
                    marks
                        .get(rank as usize / 64)
                        .map_or(candidate.missing_left, |word| word >> (rank % 64) & 1 == 1)
                });
                left.iter().for_each(|&rank| marks[rank as usize / 64] = 0);
                let codes = |ranks: &[u32]| {
                    memory::collect(ranks.iter().map(|&rank| column.values()[rank as usize] as u32))
                };
                Rule::Levels { left: codes(left)?.into(), right: codes(right)?.into() }
            }
            _ => ALL_PRESENT,
        };
        let split = self.split(node, candidate, rule, saw_missing, sides.left());
        Ok(Decision { split, sides, unread })
    }

    #[inline(always)]
    fn split(
        &self,
        node: &Node,
        candidate: &Candidate,
        rule: Rule,
        saw_missing: bool,
        left_rows: usize,
    ) -> Split {
        // Where training met no missing value, later ones follow the larger side.
        let missing_left =
            if saw_missing { candidate.missing_left } else { 2 * left_rows > node.len };
        Split {
            feature: candidate.feature,
            rule,
            missing_left,
            saw_missing,
            gain: self.gain_of(node, candidate),
        }
    }

    /// Starts to fetch the cells that [`Self::read_threshold`] will read.
    #[inline(always)]
    pub(super) fn prefetch_threshold(&self, split: &Split, ids: [u32; 2]) {
        for id in ids {
            self.job
                .table
                .prefetch(self.job.sample.source[id as usize] as usize, split.feature as usize);
        }
    }

    /// Sets a split's threshold from the values of the rows on either side of it.
    #[inline(always)]
    pub(super) fn read_threshold(&self, split: &mut Split, ids: [u32; 2]) -> Result<()> {
        if let Some(column) = self.column(split.feature) {
            split.rule = self.threshold(column, self.cells(column, ids), None)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn cells(&self, column: &ColumnInfo, [below, above]: [u32; 2]) -> [f64; 2] {
        let (source, slot) = (&self.job.sample.source, column.slot as usize);
        // Adding zero turns -0.0, which shares a rank with 0.0, into that.
        let cell = |id: u32| self.job.table.get(source[id as usize] as usize, slot) + 0.0;
        [cell(below), cell(above)]
    }

    #[inline(always)]
    fn threshold(
        &self,
        column: &ColumnInfo,
        [below, above]: [f64; 2],
        drawn: Option<f64>,
    ) -> Result<Rule> {
        let is_double = self.job.table.is_double(column.slot as usize);
        let threshold = drawn.unwrap_or_else(|| midpoint(below, above, is_double));
        if !(below..above).contains(&threshold) {
            return Err(index::changed());
        }
        Ok(Rule::Threshold { threshold, below, above })
    }
}
