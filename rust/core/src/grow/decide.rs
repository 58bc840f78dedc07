//! Turning the winning candidate, which is in ranks, into a split on the column's values.

use fearless_simd::dispatch;
use serde::{Deserialize, Serialize};

use super::divide::Sides;
use super::node::{Node, Rows};
use super::{Job, Learner, Workspace};
use crate::index::{self, Buffer, ColumnInfo, MISSING, NodeRanks, UpTo, split_missing};
use crate::split::{Candidate, Division, SmallSplit};
use crate::util::float::midpoint;
use crate::util::lanes::LANES;
use crate::{Result, Rule, Split, memory};

/// The rule that sends every present value left.
pub const ALL_PRESENT: Rule =
    Rule::Threshold { threshold: f64::INFINITY, below: f64::INFINITY, above: f64::INFINITY };

/// The side of missing values, which was `learned` if training met any. Otherwise they follow the
/// side of more rows.
#[inline(always)]
pub fn missing_goes_left(learned: Option<bool>, left_rows: usize, rows: usize) -> bool {
    learned.unwrap_or(2 * left_rows > rows)
}

/// A split, with what is needed to carry it out.
#[derive(Clone, Serialize, Deserialize)]
pub struct Decision {
    pub split: Split,
    pub sides: Sides,
    #[serde(skip)]
    pub unread: Option<Unread>,
}

/// A threshold whose neighbouring values have yet to be read from the table.
#[derive(Clone, Copy)]
pub struct Unread {
    /// The rows on either side.
    pub ids: [u32; 2],
    pub drawn: Option<f64>,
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
        if let Some(given) = &node.given {
            return Ok(Some(Decision::clone(given)));
        }
        let Some(winner) = self.winner(node) else { return Ok(None) };
        let column = self.column(winner.feature);
        column.map(|column| self.carry_out(node, column, winner, workspace)).transpose()
    }

    /// The decision that a packed search has made.
    #[inline(always)]
    pub(super) fn adopt(&self, node: &Node, small: SmallSplit) -> Result<Decision> {
        let SmallSplit { feature, left, ends, drawn, gain, units } = small;
        let mut sides = Sides::with_capacity(node.len)?;
        (0..node.len).step_by(LANES).for_each(|first| sides.push((left >> first) as u16));
        let split = Split {
            feature,
            rule: ALL_PRESENT,
            missing_left: missing_goes_left(None, sides.left(), node.len),
            saw_missing: false,
            given: false,
            gain: self.recorded_gain(&node.summary, gain, [units.tolerance, units.gain]),
        };
        let unread =
            Unread { ids: ends.map(|row| node.rows.ids[row]), drawn: drawn.map(f64::from) };
        Ok(Decision { split, sides, unread: Some(unread) })
    }

    /// A feature's column, unless another shard holds it.
    #[inline(always)]
    pub(super) fn column(&self, feature: u32) -> Option<&'a ColumnInfo> {
        let columns = &self.ranked.columns;
        match self.job.peers {
            Some(_) => columns.get(columns.binary_search_by_key(&feature, |it| it.feature).ok()?),
            None => columns.get(feature as usize),
        }
    }

    pub(super) fn complete(&self, mut decision: Decision) -> Result<Decision> {
        if let Some((unread, column)) =
            decision.unread.take().zip(self.column(decision.split.feature))
        {
            decision.split.rule = self.job.read_threshold(column.slot, unread)?;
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
            split.rule = self.job.read_threshold(column.slot, Unread { ids, drawn })?;
            splits.push((split, left));
        }
        Ok(splits)
    }

    #[inline(always)]
    fn read_ranks(&self, node: &Node, column: &ColumnInfo, ranks: &mut NodeRanks) -> Result<()> {
        let Rows { ids, segments, .. } = &node.rows;
        if let Some(sparse) = self.sparse {
            return ranks.read_sparse(sparse, column, ids);
        }
        match segments.binary_search_by_key(&column.slot, |segment| segment.info.slot) {
            Ok(index) => ranks.unsort(column, segments[index].entries, ids.len()),
            Err(_) => ranks.read(self.ranked.ranks(), column, ids, self.threads_for(ids.len())),
        }
    }

    /// The split that a candidate on this `column` stands for.
    #[inline(always)]
    pub(super) fn carry_out(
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
            Division::Between { below, above, drawn } => {
                (below + 1, column.values.is_none().then_some((below, above, drawn)))
            }
            _ => (MISSING, None),
        };
        let left = UpTo { end, missing: candidate.missing_left };
        let (saw_missing, unread) = dispatch!(self.level, simd => {
            if !column.categorical {
                ranks.select(simd, left, #[inline(always)] |rows| sides.push(rows));
            }
            let mut unread = None;
            if let Some((below, above, drawn)) = ends
                && let (Some(below), Some(above)) = (ranks.find(simd, below), ranks.find(simd, above))
            {
                unread = Some(Unread { ids: [ids[below], ids[above]], drawn });
            }
            (ranks.find(simd, MISSING).is_some(), unread)
        });
        let rule = match candidate.division {
            Division::Between { below, above, drawn } if unread.is_none() => self.job.threshold(
                column.slot,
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
        let learned = saw_missing.then_some(candidate.missing_left);
        let missing_left = missing_goes_left(learned, left_rows, node.len);
        let (feature, gain) = (candidate.feature, self.gain_of(node, candidate));
        Split { feature, rule, missing_left, saw_missing, given: false, gain }
    }
}

impl Job<'_> {
    /// Starts to fetch the cells that [`Self::read_threshold`] will read.
    #[inline(always)]
    pub(super) fn prefetch_threshold(&self, slot: u32, ids: [u32; 2]) {
        for id in ids {
            self.table.prefetch(self.sample.source[id as usize] as usize, slot as usize);
        }
    }

    /// The value of the row `id` in the table's column `slot`.
    #[inline(always)]
    pub(super) fn cell(&self, id: u32, slot: u32) -> f64 {
        // Adding zero turns -0.0, which shares a rank with 0.0, into that.
        self.table.get(self.sample.source[id as usize] as usize, slot as usize) + 0.0
    }

    #[inline(always)]
    pub(super) fn read_threshold(&self, slot: u32, Unread { ids, drawn }: Unread) -> Result<Rule> {
        self.threshold(slot, [self.cell(ids[0], slot), self.cell(ids[1], slot)], drawn)
    }

    #[inline(always)]
    fn threshold(&self, slot: u32, [below, above]: [f64; 2], drawn: Option<f64>) -> Result<Rule> {
        let is_double = self.table.is_double(slot as usize);
        let threshold = drawn.unwrap_or_else(|| midpoint(below, above, is_double));
        if !(below..above).contains(&threshold) {
            return Err(index::changed());
        }
        Ok(Rule::Threshold { threshold, below, above })
    }
}
