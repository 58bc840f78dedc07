//! From a candidate, which speaks of ranks, to a split, which speaks of values.

use fearless_simd::dispatch;
use serde::{Deserialize, Serialize};

use super::divide::Sides;
use super::node::{Node, Rows};
use super::{Learner, Workspace};
use crate::float::midpoint;
use crate::index::{self, Buffer, ColumnInfo, MISSING, NodeRanks, UpTo, split_missing};
use crate::split::{Candidate, Division};
use crate::{Column, Result, Rule, Split, memory};

/// A split, with what is needed to carry it out.
#[derive(Serialize, Deserialize)]
pub struct Decision {
    pub split: Split,
    pub sides: Sides,
}

impl<'a> Learner<'a> {
    /// How to split a node that was opened earlier. It is `None` for a leaf, and if another shard
    /// holds the winning column.
    pub(super) fn decide_anywhere(&self, node: &Node) -> Result<Option<Decision>> {
        self.workspaces.lend(|workspace| {
            workspace.search.ranks.forget();
            self.decide(node, workspace)
        })
    }

    /// As [`Self::decide_anywhere`], for the node that `workspace` has just searched.
    #[inline(always)]
    pub(super) fn decide(
        &self,
        node: &Node,
        workspace: &mut Workspace,
    ) -> Result<Option<Decision>> {
        let Some(winner) = self.winner(node) else { return Ok(None) };
        let (columns, feature) = (&self.ranked.columns, winner.feature);
        let slot = match self.job.peers {
            Some(_) => columns.binary_search_by_key(&feature, |column| column.feature).ok(),
            None => Some(feature as usize),
        };
        slot.map(|slot| self.carry_out(node, &columns[slot], winner, workspace)).transpose()
    }

    /// Every split that the root tries in its only `column`, and the rows that each sends left.
    pub fn every_split(&self, root: Rows<'a>, column: &ColumnInfo) -> Result<Vec<(Split, usize)>> {
        let (node, mut workspace) = (self.open_anywhere(root)?, Workspace::default());
        let (ranks, room) = (&mut NodeRanks::default(), &mut Buffer::default());
        let mut splits = memory::with_capacity(node.found.candidates().len())?;
        if node.found.candidates().is_empty() {
            return Ok(splits);
        }
        self.read_ranks(&node, column, ranks)?;
        let entries = ranks.sorted(room, self.job.control)?;
        let present = split_missing(entries).0;
        for candidate in node.found.candidates() {
            self.job.control.check()?;
            // A pass over the rows for each threshold would take quadratic time.
            let Division::Between { below, drawn, .. } = candidate.division else {
                let Decision { split, sides } =
                    self.carry_out(&node, column, candidate, &mut workspace)?;
                splits.push((split, sides.left()));
                continue;
            };
            let (cut, missing) = (
                present.partition_point(|entry| entry.rank() <= below),
                entries.len() - present.len(),
            );
            let rule = self.threshold(
                column,
                [cut - 1, cut].map(|at| node.rows.ids[present[at].row()]),
                drawn,
            )?;
            let left = cut + if candidate.missing_left { missing } else { 0 };
            splits.push((self.split(&node, candidate, rule, missing > 0, left), left));
        }
        Ok(splits)
    }

    #[inline(always)]
    fn read_ranks(&self, node: &Node, column: &ColumnInfo, ranks: &mut NodeRanks) -> Result<()> {
        let Rows { ids, segments, .. } = &node.rows;
        match segments.binary_search_by_key(&column.slot, |segment| segment.info.slot) {
            Ok(index) => ranks.unsort(column, segments[index].entries, ids.len()),
            Err(_) => ranks.read(self.ranked, column, ids, self.job.threads),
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
        let (ids, ranks) = (&*node.rows.ids, &mut workspace.search.ranks);
        self.read_ranks(node, column, ranks)?;
        let mut sides = Sides::with_room(ids.len())?;
        let (end, ends) = match candidate.division {
            Division::Between { below, above, .. } => (below + 1, [below, above]),
            _ => (MISSING, [MISSING; 2]),
        };
        let left = UpTo { end, missing: candidate.missing_left };
        let [below, above, missing] = dispatch!(self.level, simd => {
            if !column.categorical {
                ranks.select(simd, left, #[inline(always)] |rows| sides.push(rows));
            }
            [ranks.find(simd, ends[0]), ranks.find(simd, ends[1]), ranks.find(simd, MISSING)]
        });
        let rule = match (&candidate.division, below.zip(above)) {
            (Division::Between { drawn, .. }, Some((below, above))) => {
                self.threshold(column, [ids[below], ids[above]], *drawn)?
            }
            (Division::Levels { ranks: levels, left }, _) => {
                let (left, right) = levels.split_at(*left as usize);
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
            _ => Rule::Threshold {
                threshold: f64::INFINITY,
                below: f64::INFINITY,
                above: f64::INFINITY,
            },
        };
        Ok(Decision {
            split: self.split(node, candidate, rule, missing.is_some(), sides.left()),
            sides,
        })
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

    /// The cut between the values of two rows.
    #[inline(always)]
    fn threshold(&self, column: &ColumnInfo, ids: [u32; 2], drawn: Option<f64>) -> Result<Rule> {
        let (table, slot) = (self.job.table, column.slot as usize);
        // Adding zero turns -0.0, which shares a rank with 0.0, into that.
        let [below, above] =
            ids.map(|id| table.get(self.job.sample.source[id as usize] as usize, slot) + 0.0);
        let is_double = matches!(table.stored(slot), Column::F64(_));
        let threshold = drawn.unwrap_or_else(|| midpoint(below, above, is_double));
        if !(below..above).contains(&threshold) {
            return Err(index::changed());
        }
        Ok(Rule::Threshold { threshold, below, above })
    }
}
