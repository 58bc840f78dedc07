//! Opening a node: its sums, the rules that make it a leaf, and its search.

use super::decide::Decision;
use super::{Learner, NodeScratch, Workspace};
use crate::criterion::summary::Summary;
use crate::criterion::{self, Gathered, NodeRows};
use crate::index::{ColumnInfo, Segment};
use crate::split::{
    Candidate, Columns, Contenders, Finding, Lottery, PackedSearch, Plan, Rules, Search, Seed,
    SmallSplit,
};
use crate::util::lanes::LANES;
use crate::{Criterion, Given, Monotonic, Result, Splitter, memory};

/// Rounding must not decide whether a weight or a gain reaches a limit that it equals.
const LIMIT_SLACK: f64 = 1e-13;
/// Once a path has this many zero-gain splits, further ones divide their nodes as evenly as they
/// can. The usual order on ties would split a few rows off one end each time, which makes a chain
/// that takes quadratic time.
const MAX_ZERO_GAIN_SPLITS: u32 = 8;

/// Where a node lies in the tree.
#[derive(Clone, Copy)]
pub struct Place {
    /// The number of rows in the leaves to its left.
    pub start: usize,
    pub depth: usize,
    /// How many of the splits above it gained nothing.
    zero_gain_splits: u32,
    pub seed: Seed,
    /// The predictions that monotonic constraints allow.
    pub bounds: [f64; 2],
    /// Its entry in the user's structure. Below the given splits, that is the one that says to grow.
    pub entry: u32,
}

impl Place {
    pub fn root(seed: u64) -> Self {
        Self {
            start: 0,
            depth: 0,
            zero_gain_splits: 0,
            seed: Seed(seed),
            bounds: [f64::NEG_INFINITY, f64::INFINITY],
            entry: 0,
        }
    }

    #[inline]
    pub fn children(self, left_rows: usize, gain: f64) -> [Self; 2] {
        [0, 1].map(|side| Self {
            start: self.start + side * left_rows,
            depth: self.depth + 1,
            zero_gain_splits: self.zero_gain_splits + u32::from(gain == 0.0),
            seed: self.seed.child(side),
            ..self
        })
    }

    /// Keeps two `children`, which make these `predictions`, on their own sides of the middle.
    pub fn constrain(&self, children: &mut [Self; 2], monotonic: Monotonic, predictions: [f64; 2]) {
        let middle = self.clip(predictions[0].midpoint(predictions[1]));
        let lower = usize::from(monotonic == Monotonic::Decreasing);
        children[lower].bounds[1] = middle;
        children[1 - lower].bounds[0] = middle;
    }

    pub fn clip(&self, prediction: f64) -> f64 {
        prediction.max(self.bounds[0]).min(self.bounds[1])
    }
}

/// A node that has not been opened.
pub struct Rows<'a> {
    pub place: Place,
    /// Its rows' ids in the sample, rising. A search knows a row by its position here.
    pub ids: &'a mut [u32],
    /// If the tree is presorted, the columns that still vary, in order.
    pub segments: Vec<Segment<'a>>,
}

/// A node that has been summed and, unless it must be a leaf, searched.
pub struct Node<'a> {
    pub rows: Rows<'a>,
    /// How many rows it had, before its children took them.
    pub len: usize,
    pub summary: Summary,
    pub found: Contenders,
    /// What a candidate's gain of 1 is worth in the summary's loss.
    gain_unit: f64,
    /// How to carry out the split that the user gave.
    pub given: Option<Box<Decision>>,
}

/// A search of some columns alone, in place of those that a node would draw.
#[derive(Clone, Copy)]
pub struct Narrowed<'a> {
    pub is_wanted: &'a dyn Fn(u32) -> bool,
    pub min_rows: usize,
    /// The side that missing values must take, in a numeric column that has some.
    pub missing_left: Option<bool>,
}

/// The columns that a search tries.
#[derive(Clone, Copy)]
enum Tried<'a> {
    Drawn,
    Only(Columns<'a>, Narrowed<'a>),
}

impl<'a> Node<'a> {
    /// A node of no rows, which stands in for one.
    pub fn empty() -> Self {
        Self::new(Rows { place: Place::root(0), ids: &mut [], segments: Vec::new() })
    }

    /// A node that has yet to be opened.
    pub fn new(rows: Rows<'a>) -> Self {
        let (len, found) = (rows.ids.len(), Contenders::new(0.0, false));
        Self { rows, len, summary: Summary::default(), found, gain_unit: 0.0, given: None }
    }
}

impl<'a> Learner<'a> {
    /// Opens a node in any workspace that is free.
    pub fn open_anywhere(&self, rows: Rows<'a>) -> Result<Node<'a>> {
        let mut node = Node::new(rows);
        self.workspaces.lend(|workspace| self.open(&mut node, false, workspace))?;
        Ok(node)
    }

    /// Sums a node's rows, and finds its contenders. If it `may_decide`, it may return the split of
    /// a small node instead.
    #[inline(always)]
    pub(super) fn open(
        &self,
        node: &mut Node<'a>,
        may_decide: bool,
        workspace: &mut Workspace<'a>,
    ) -> Result<Option<SmallSplit>> {
        node.given = None;
        if self.given_split(&node.rows.place).is_some() && self.open_given(node, workspace)? {
            return Ok(None);
        }
        let (Node { rows, summary, found, .. }, scratch) = (&mut *node, &mut workspace.search);
        let gathered =
            &Gathered::new(self.job.sample, rows.ids, self.level, &mut workspace.gathered)?;
        match rows.place.depth {
            0 => summary.clone_from(&self.root),
            _ => summary.describe(gathered, self.job.params.criterion)?,
        }
        found.clear();
        if self.must_be_leaf(rows, summary) {
            return Ok(None);
        }
        self.draw_columns(rows, scratch)?;
        if may_decide && rows.ids.len() <= self.packed_rows {
            match self.search_packed(rows.place, gathered, summary, scratch)? {
                Finding::Split(split) => return Ok(Some(split)),
                // If only the drawn columns are constant, the search goes on to others.
                Finding::NoCut { varied } if varied || self.job.drawn_features().is_none() => {
                    return Ok(None);
                }
                _ => (),
            }
        }
        scratch.columns.screen.constants.drop_from(&mut scratch.drawn_columns);
        node.gain_unit = self.search(rows, Tried::Drawn, gathered, summary, found, scratch)?;
        Ok(None)
    }

    /// The best split of a summed node in some of its columns, with its threshold read.
    pub(super) fn best_among(
        &self,
        node: &mut Node<'a>,
        narrowed: Narrowed,
        workspace: &mut Workspace<'a>,
    ) -> Result<Option<Decision>> {
        let is_wanted = |column: &ColumnInfo| (narrowed.is_wanted)(column.feature);
        let mut listed = memory::collect(self.columns.iter().copied())?;
        listed.retain(|column| is_wanted(column));
        if node.summary.pure || listed.is_empty() || node.len / 2 < narrowed.min_rows {
            return Ok(None);
        }
        let mut all = std::mem::take(&mut node.rows.segments);
        let mut segments = memory::with_capacity(all.len())?;
        let wanted = all.iter_mut().filter(|it| is_wanted(it.info));
        segments.extend(wanted.map(|it| Segment { info: it.info, entries: it.entries }));
        let columns =
            if self.presorted { Columns::Sorted(&segments) } else { Columns::Ranked(&listed) };
        let (Node { rows, summary, found, .. }, scratch) = (&mut *node, &mut workspace.search);
        let gathered =
            &Gathered::new(self.job.sample, rows.ids, self.level, &mut workspace.gathered)?;
        let tried = Tried::Only(columns, narrowed);
        node.gain_unit = self.search(rows, tried, gathered, summary, found, scratch)?;
        node.rows.segments = all;
        let best = node.found.winner().and_then(|it| Some((self.column(it.feature)?, it)));
        best.map(|(column, best)| self.complete(self.carry_out(node, column, best, workspace)?))
            .transpose()
    }

    #[inline(always)]
    fn draw_columns(&self, rows: &Rows, scratch: &mut NodeScratch<'a>) -> Result<()> {
        let (Some(count), NodeScratch { drawn, drawn_columns, columns, .. }) =
            (self.job.drawn_features(), scratch)
        else {
            return Ok(());
        };
        drawn.draw(rows.place.seed, count, self.job.n_features)?;
        drawn_columns.clear();
        if self.sparse.is_none() {
            memory::reserve(drawn_columns, count)?;
            // Shards draw no columns, so a drawn feature is its own slot.
            drawn.for_each(|slot| drawn_columns.push(&self.ranked.columns[slot as usize]));
            let (start, constants) = (rows.place.start, &mut columns.screen.constants);
            constants.enter(start..start + rows.ids.len(), self.columns.len())?;
            constants.drop_from(drawn_columns);
            if !self.job.params.categorical.is_empty() {
                drawn_columns.sort_unstable_by_key(|column| column.place);
            }
        }
        Ok(())
    }

    /// What settles a node's ties between columns, if they are drawn.
    #[inline(always)]
    fn lottery(&self, seed: Seed) -> Option<Lottery> {
        let params = self.job.params;
        (params.draws_ties || params.splitter == Splitter::Random).then(|| seed.lottery())
    }

    #[inline(always)]
    fn search_packed(
        &self,
        place: Place,
        rows: &Gathered,
        summary: &Summary,
        scratch: &mut NodeScratch<'a>,
    ) -> Result<Finding> {
        let params = self.job.params;
        let columns = if self.job.drawn_features().is_some() {
            &scratch.drawn_columns
        } else {
            &self.columns
        };
        if columns.is_empty()
            || summary.classes.len() > 2
            || place.zero_gain_splits >= MAX_ZERO_GAIN_SPLITS
        {
            return Ok(Finding::Unsettled);
        }
        let search = &PackedSearch {
            table: self.ranked,
            ids: rows.ids,
            columns,
            min_rows: params.min_samples_leaf,
            lottery: self.lottery(place.seed),
            draws: (params.splitter == Splitter::Random).then_some(place.seed),
            level: self.level,
        };
        let (rows, user) =
            (NodeRows { rows, summary, lopsided: false }, (search, &mut scratch.columns.screen));
        criterion::choose(rows, params.criterion, &self.entropies, &mut scratch.terms, user)
    }

    /// The least share of a node's weight that each child must get.
    #[inline]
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
    fn must_be_leaf(&self, rows: &Rows, summary: &Summary) -> bool {
        let params = self.job.params;
        summary.pure
            || matches!(params.structure.get(rows.place.entry as usize), Some(Given::Leaf))
            || params.max_depth.is_some_and(|limit| rows.place.depth >= limit)
            || rows.ids.len() < params.min_samples_split
            || rows.ids.len() / 2 < params.min_samples_leaf
            || self.min_weight_share(summary) > 0.5
    }

    /// Finds a node's contenders, and returns what a gain of 1 is worth in the summary's loss.
    #[inline(never)]
    fn search(
        &self,
        node: &Rows,
        tried: Tried,
        rows: &Gathered,
        summary: &Summary,
        found: &mut Contenders,
        scratch: &mut NodeScratch<'a>,
    ) -> Result<f64> {
        let (job, params) = (&self.job, self.job.params);
        let (Rows { place, segments, .. }, ids) = (node, rows.ids);
        let NodeScratch { terms, residuals, columns: scratch, sparse, drawn, drawn_columns } =
            scratch;
        job.control.check()?;
        scratch.column.ranks.forget();
        let mut rules = Rules {
            splitter: params.splitter,
            rows: ids.len(),
            has_few_columns: job.drawn_features().unwrap_or(self.columns.len()) <= LANES / 2,
            min_rows: params.min_samples_leaf,
            min_weight_share: self.min_weight_share(summary),
            missing_left: None,
            constrained: self.constrained,
            bounds: place.bounds,
            prediction_slack: if self.constrained { prediction_slack(summary) } else { 0.0 },
            category_penalty: params.category_penalty,
            classes: if job.sample.n_outputs() == 1 { &summary.classes } else { &[] },
            prefers_balance: place.zero_gain_splits >= MAX_ZERO_GAIN_SPLITS,
            seed: place.seed,
            lottery: self.lottery(place.seed),
            cell: &|row, slot| job.cell(ids[row], slot),
            strategy: &params.strategy,
            level: self.level,
            threads: self.threads_for(ids.len()),
            control: job.control,
        };
        if let Tried::Only(_, narrowed) = tried {
            (rules.min_rows, rules.missing_left) = (narrowed.min_rows, narrowed.missing_left);
        }
        let rules = &rules;
        // The scorer of medians caps heavy rows, after which it could not enforce a least weight.
        // With one, each side needs heavy rows, and the light ones no longer matter.
        let needs_heavy =
            params.criterion == Criterion::AbsoluteError && rules.min_weight_share > 0.0;
        let lopsided = summary.is_lopsided(job.sample) && !needs_heavy;
        let rows = NodeRows { rows, summary, lopsided };
        let mut screen = None;
        // The numeric columns come first.
        let first = match tried {
            Tried::Only(Columns::Ranked(listed), _) if rules.missing_left.is_none() => {
                listed.first()
            }
            Tried::Only(..) => None,
            Tried::Drawn if job.drawn_features().is_some() => drawn_columns.first(),
            Tried::Drawn => self.columns.first(),
        };
        if first.is_some_and(|it| !it.categorical)
            && !self.presorted
            && self.sparse.is_none()
            && params.strategy.screen != Some(false)
        {
            screen = Plan::choose(rules, rows, params.criterion, residuals)?;
        }
        let own_segments = match self.sparse {
            Some(table) => {
                Some(table.read(ids, drawn.unsorted(), |at| drawn.contains(at), sparse)?)
            }
            None => None,
        };
        let mut search = Search {
            table: self.ranked,
            ids,
            rules,
            screen,
            spares: &self.spare_scratch,
            columns: match &own_segments {
                Some(own) => Columns::Sorted(own),
                None if self.presorted => Columns::Sorted(segments),
                None => Columns::Ranked(&self.columns),
            },
            drawn: job.drawn_features().map(|_| (&*drawn, &drawn_columns[..])),
            keeps_all: job.keeps_all,
        };
        if let Tried::Only(columns, _) = tried {
            (search.columns, search.drawn) = (columns, None);
        }
        criterion::choose(rows, params.criterion, &self.entropies, terms, (search, scratch, found))
    }

    /// The share of the root's loss that this much `loss` in a node is.
    #[inline(always)]
    fn share_of_root(&self, summary: &Summary, loss: f64) -> f64 {
        let (loss, criterion) = (loss.min(summary.loss), self.job.params.criterion);
        let share =
            summary.convert(loss, self.root.target_scale.unit(), criterion) / self.root.loss;
        if share > 0.0 { share.min(1.0) } else { 0.0 }
    }

    /// The [`Split::gain`](crate::Split::gain) of a scorer's `gain`.
    #[inline(always)]
    pub(super) fn recorded_gain(
        &self,
        summary: &Summary,
        gain: f64,
        [tolerance, unit]: [f64; 2],
    ) -> f64 {
        if gain > tolerance { self.share_of_root(summary, gain * unit) } else { 0.0 }
    }

    #[inline]
    pub fn gain_of(&self, node: &Node, candidate: &Candidate) -> f64 {
        self.recorded_gain(&node.summary, candidate.gain, [node.found.tolerance(), node.gain_unit])
    }

    /// The [`Split::gain`](crate::Split::gain) of dividing a node into these `children`, before any
    /// penalty.
    pub(super) fn gain_between(&self, summary: &Summary, children: &[Summary; 2]) -> f64 {
        let (unit, criterion) = (summary.target_scale.unit(), self.job.params.criterion);
        let loss = |it: &Summary| if it.pure { 0.0 } else { it.convert(it.loss, unit, criterion) };
        let drop = summary.loss - loss(&children[0]) - loss(&children[1]);
        self.recorded_gain(summary, drop, [LIMIT_SLACK * summary.loss, 1.0])
    }

    pub fn root_impurity(&self) -> f64 {
        self.root.impurity(self.job.sample.n_outputs(), self.job.params.criterion)
    }

    /// The node's best candidate, if it is good enough to split on.
    #[inline]
    pub(super) fn winner<'n>(&self, node: &'n Node) -> Option<&'n Candidate> {
        let least = self.job.params.min_impurity_decrease;
        node.found.winner().filter(|winner| {
            let generous = winner.gain + node.found.tolerance();
            least == 0.0
                || self.given_split(&node.rows.place).is_some()
                || self.share_of_root(&node.summary, generous * node.gain_unit)
                    * self.root_impurity()
                    >= least
        })
    }
}

/// Two predictions within a node that are this close are equal.
pub(super) fn prediction_slack(summary: &Summary) -> f64 {
    LIMIT_SLACK * summary.target_scale.unit() + 2.0 * f64::EPSILON * summary.values[0].abs()
}
