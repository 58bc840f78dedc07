//! A node between being searched and being split, and the rules that make it a leaf.

use serde::{Deserialize, Serialize};

use super::Learner;
use crate::criterion::summary::Summary;
use crate::criterion::{self, NodeRows};
use crate::index::partition::Sides;
use crate::index::{Buffer, Segment};
use crate::split::{Candidate, Cells, Contenders, NodeColumn, NodeSearch, Rules, Seed};
use crate::{Monotonic, Result, Split};

/// Rounding must not decide whether a weight or a gain reaches a limit that it equals.
const LIMIT_SLACK: f64 = 1e-13;

/// Where a node lies in the tree.
#[derive(Clone, Copy)]
pub struct Place {
    /// The number of rows in the leaves to its left.
    pub start: usize,
    pub rows: usize,
    pub depth: usize,
    pub seed: Seed,
    /// The predictions that monotonic constraints allow.
    pub bounds: [f64; 2],
}

impl Place {
    pub fn root(seed: u64, rows: usize) -> Self {
        Self {
            start: 0,
            rows,
            depth: 0,
            seed: Seed(seed),
            bounds: [f64::NEG_INFINITY, f64::INFINITY],
        }
    }

    /// The places of the children, which make these `predictions`.
    #[inline]
    pub fn children(
        self,
        left_rows: usize,
        monotonic: Monotonic,
        predictions: [f64; 2],
    ) -> [Self; 2] {
        let child = |side: usize, rows| Self {
            start: self.start + side * left_rows,
            rows,
            depth: self.depth + 1,
            seed: self.seed.child(side),
            bounds: self.bounds,
        };
        let mut children = [child(0, left_rows), child(1, self.rows - left_rows)];
        if monotonic != Monotonic::Free {
            let middle = self.clip(predictions[0].midpoint(predictions[1]));
            let lower = usize::from(monotonic == Monotonic::Decreasing);
            children[lower].bounds[1] = middle;
            children[1 - lower].bounds[0] = middle;
        }
        children
    }

    pub fn clip(&self, prediction: f64) -> f64 {
        prediction.max(self.bounds[0]).min(self.bounds[1])
    }
}

/// A node whose columns have been searched.
pub struct Open<'a> {
    pub place: Place,
    /// Its rows' ids in the sample, rising. Entries refer to rows by position here.
    pub ids: &'a mut [u32],
    pub summary: Summary,
    pub findings: Findings<'a>,
    /// What a candidate's gain of 1 is worth in the summary's loss.
    pub gain_unit: f64,
}

/// Boxed, since copying nodes about would be a tenth of the work on a small one.
pub type Node<'a> = Box<Open<'a>>;

impl<'a> Open<'a> {
    #[inline(always)]
    pub fn new(place: Place, ids: &'a mut [u32], summary: Summary) -> Node<'a> {
        let findings = Findings { segments: Vec::new(), found: Contenders::new(0.0) };
        Box::new(Self { place, ids, summary, findings, gain_unit: 0.0 })
    }
}

/// What a node's columns, or some of them, gave.
pub struct Findings<'a> {
    /// The columns that still vary, in order.
    pub segments: Vec<Segment<'a>>,
    pub found: Contenders,
}

impl<'a> Findings<'a> {
    /// A start for one thread's part, while these are still empty.
    pub fn blank(&self) -> Self {
        Self { segments: Vec::new(), found: self.found.clone() }
    }

    fn column(&self, feature: u32) -> Option<&Segment<'a>> {
        let index = self.segments.binary_search_by_key(&feature, |at| at.info.feature).ok()?;
        Some(&self.segments[index])
    }
}

/// A split, with what is needed to carry it out.
#[derive(Serialize, Deserialize)]
pub struct Decision {
    pub split: Split,
    pub sides: Sides,
}

impl<'a> Learner<'a> {
    pub(super) fn cells<'c>(&'c self, ids: &'c [u32]) -> Cells<'c> {
        Cells { table: self.job.table, source: &self.job.sample.source, ids }
    }

    /// The least share of a node's weight that each child must get.
    fn min_weight_share(&self, summary: &Summary) -> f64 {
        let fraction = self.job.params.min_weight_fraction_leaf;
        if fraction == 0.0 {
            return 0.0;
        }
        let weight = fraction * self.root.weight;
        let weight = if self.job.sample.weights.is_none() { weight.ceil() } else { weight };
        weight / summary.weight * (1.0 - LIMIT_SLACK)
    }

    #[inline]
    pub(super) fn must_be_leaf(&self, node: &Open) -> bool {
        let params = self.job.params;
        node.summary.pure
            || params.max_depth.is_some_and(|limit| node.place.depth >= limit)
            || node.ids.len() < params.min_samples_split
            || node.ids.len() / 2 < params.min_samples_leaf
            || self.min_weight_share(&node.summary) > 0.5
    }

    pub(super) fn search_of(&self, node: &Open) -> Result<Box<dyn NodeSearch + '_>> {
        let (params, sample) = (self.job.params, self.job.sample);
        let Open { place, ids, summary, .. } = node;
        let rules = Rules {
            splitter: params.splitter,
            rows: ids.len(),
            min_rows: params.min_samples_leaf,
            min_weight_share: self.min_weight_share(summary),
            bounds: place.bounds,
            prediction_slack: LIMIT_SLACK * summary.ruler.unit()
                + 2.0 * f64::EPSILON * summary.values[0].abs(),
            category_penalty: params.category_penalty,
            seed: place.seed,
            block_rows: params.strategy.block_rows.map(|rows| rows.min(ids.len())),
            arch: self.arch,
            control: self.job.control,
        };
        let node = NodeRows { sample, ids, summary };
        criterion::choose(node, params.criterion, &self.entropies, rules)
    }

    /// The share of the root's loss that a gain in this node removes.
    fn share_of_root(&self, node: &Open, gain: f64) -> f64 {
        let (loss, criterion) =
            ((gain * node.gain_unit).min(node.summary.loss), self.job.params.criterion);
        let share = node.summary.convert(loss, self.root.ruler.unit(), criterion) / self.root.loss;
        if share > 0.0 { share.min(1.0) } else { 0.0 }
    }

    /// A candidate's [`Split::gain`].
    pub fn gain_of(&self, node: &Open, candidate: &Candidate) -> f64 {
        let useful = candidate.gain > node.findings.found.tolerance();
        if useful { self.share_of_root(node, candidate.gain) } else { 0.0 }
    }

    pub fn root_impurity(&self) -> f64 {
        self.root.impurity(self.job.sample.n_outputs(), self.job.params.criterion)
    }

    /// The node's best candidate, if it is good enough to split on.
    pub(super) fn winner<'n>(&self, node: &'n Open) -> Option<&'n Candidate> {
        let least = self.job.params.min_impurity_decrease;
        node.findings.found.winner().filter(|winner| {
            let generous = winner.gain + node.findings.found.tolerance();
            least == 0.0 || self.share_of_root(node, generous) * self.root_impurity() >= least
        })
    }

    /// Calls `read` with one of the node's columns, if that is at hand.
    pub fn with_column<T>(
        &self,
        node: &Open,
        feature: u32,
        spare: &mut Buffer,
        read: impl FnOnce(NodeColumn) -> Result<T>,
    ) -> Result<Option<T>> {
        let column = match &self.on_demand {
            Some(columns) => match self.columns.binary_search_by_key(&feature, |at| at.feature) {
                Ok(slot) => &columns.sorted(&self.columns[slot], node.ids, spare)?,
                Err(_) => return Ok(None),
            },
            None => match node.findings.column(feature) {
                Some(column) => column,
                None => return Ok(None),
            },
        };
        let cells = &self.cells(node.ids);
        read(NodeColumn { info: column.info, entries: column.entries, cells }).map(Some)
    }

    /// Starts to fetch the values that the node's threshold will be made from. They lie anywhere
    /// in the table, and waiting for them would be a tenth of the work on a small node.
    #[inline]
    pub(super) fn expect_split(&self, ids: &[u32], findings: &Findings) {
        if let Some(winner) = findings.found.candidates().first()
            && let Some(Segment { info, entries }) = findings.column(winner.feature)
        {
            NodeColumn { info, entries, cells: &self.cells(ids) }.expect_split(winner);
        }
    }

    /// How to split the node; `None` for a leaf, or if another shard holds the winning column.
    pub(super) fn decide(&self, node: &Open, spare: &mut Buffer) -> Result<Option<Decision>> {
        let Some(winner) = self.winner(node) else { return Ok(None) };
        self.with_column(node, winner.feature, spare, |column| {
            let (split, _) = column.split(winner, self.gain_of(node, winner));
            let sides = column.sides(winner, &split)?;
            if !sides.divides(node.ids.len()) {
                return Err(crate::Error::Input("X was changed during the fit".into()));
            }
            Ok(Decision { sides, split })
        })
    }
}
