//! How a tree stores its splits and its nodes' statistics: in a few flat lists, with nothing
//! allocated for any one node.

use std::mem::take;

use bytemuck::Zeroable;

use super::floats::{Floats, fits_single};
use super::{Rule, Split, SplitRef};
use crate::memory::zeroed;
use crate::{Error, Result, memory};

/// The most nodes in a tree. It leaves a node's number one bit to spare.
pub(crate) const MAX_NODES: usize = i32::MAX as usize;
/// That bit, which marks a leaf.
const LEAF: u32 = 1 << 31;

// The binary file holds the flags and the lists of floats as they are here.
const MISSING_LEFT: u8 = 1;
const SAW_MISSING: u8 = 2;
pub(crate) const BY_LEVELS: u8 = 4;
/// The entry in `Nodes::thresholds` is an offset from the midpoint.
const OFFSET: u8 = 8;
const GIVEN: u8 = 16;
pub(crate) const ALL_FLAGS: u8 = MISSING_LEFT | SAW_MISSING | BY_LEVELS | OFFSET | GIVEN;

/// What a node knows of its training rows.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct NodeStats {
    /// The training rows of positive weight that reach the node.
    pub n_rows: u32,
    /// Their total weight.
    pub weight: f64,
    /// Their impurity, averaged over the outputs. It is +inf where it overflows.
    pub impurity: f64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
struct Node {
    /// The node's position among the splits, or `LEAF` plus its position among the leaves.
    index: u32,
    n_rows: u32,
}

/// What every kind of split has.
#[derive(Debug, Clone, Copy, PartialEq, Zeroable)]
pub(crate) struct Branch {
    pub gain: f64,
    pub impurity: f64,
    pub feature: u32,
    pub right: u32,
}

/// Where a category split's two lists of codes lie in the pool.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct LevelSet {
    pub split: u32,
    pub start: usize,
    pub middle: usize,
    pub end: usize,
}

/// The root is node 0, and children come after their parent.
#[derive(Debug, Clone, PartialEq, Default)]
pub(crate) struct Nodes {
    nodes: Vec<Node>,
    /// For each node; usually its number of rows.
    pub weights: Floats,
    /// For each leaf; usually 0.
    pub leaf_impurities: Floats,
    /// For each split, as are the next four lists.
    pub branches: Vec<Branch>,
    pub flags: Vec<u8>,
    pub below: Floats,
    pub above: Floats,
    /// Usually the midpoint of `below` and `above`.
    pub thresholds: Floats,
    /// For each category split.
    pub level_sets: Vec<LevelSet>,
    pub codes: Vec<u32>,
    /// A left child is just before its sibling, as in best-first growth, rather than just after
    /// its parent, as in preorder.
    pub siblings_adjacent: bool,
}

/// The usual threshold between two training values.
#[inline]
fn halfway(below: f64, above: f64) -> f64 {
    below / 2.0 + above / 2.0
}

impl Nodes {
    #[inline]
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    #[inline]
    pub fn n_splits(&self) -> usize {
        self.branches.len()
    }

    pub fn has_level_sets(&self) -> bool {
        !self.level_sets.is_empty()
    }

    /// The node's position among the splits, unless it is a leaf.
    #[inline]
    pub fn split_index(&self, node: usize) -> Option<usize> {
        let index = self.nodes[node].index;
        (index & LEAF == 0).then_some(index as usize)
    }

    #[inline]
    pub fn children(&self, node: usize) -> Option<[usize; 2]> {
        Some(self.children_of(node, self.branches[self.split_index(node)?].right))
    }

    /// The children of a split node, given its right one.
    #[inline]
    pub fn children_of(&self, node: usize, right: u32) -> [usize; 2] {
        let right = right as usize;
        [if self.siblings_adjacent { right.wrapping_sub(1) } else { node + 1 }, right]
    }

    /// The split nodes and the leaves. A loop over one kind is several times quicker than a loop
    /// over all nodes, in which the processor cannot guess what comes next.
    pub fn splits_and_leaves(&self) -> Result<(Vec<u32>, Vec<u32>)> {
        let leaves = self.nodes.iter().filter(|node| node.index & LEAF != 0).count();
        // Each node is written to the end of both lists, and stays in one.
        let (mut splits, mut leaves) =
            (zeroed(self.len() - leaves + 1, 1)?, zeroed(leaves + 1, 1)?);
        let mut leaves_before = 0;
        for (id, node) in self.nodes.iter().enumerate() {
            (splits[id - leaves_before], leaves[leaves_before]) = (id as u32, id as u32);
            leaves_before += usize::from(node.index & LEAF != 0);
        }
        splits.pop();
        leaves.pop();
        Ok((splits, leaves))
    }

    #[inline]
    pub fn n_rows(&self, node: usize) -> u32 {
        self.nodes[node].n_rows
    }

    #[inline]
    pub fn weight(&self, node: usize) -> f64 {
        self.weights.get_or(node, self.n_rows(node).into())
    }

    /// The child that a row goes to, unless the node is a leaf. `cell` gives a column's value.
    #[inline]
    pub fn child(&self, node: usize, cell: impl Fn(usize) -> f64) -> Option<usize> {
        let (split, [left, right]) = (self.split(self.split_index(node)?), self.children(node)?);
        Some(if split.goes_left(cell(split.feature as usize)) { left } else { right })
    }

    #[inline]
    pub fn stats(&self, node: usize) -> NodeStats {
        let Node { index, n_rows } = self.nodes[node];
        let impurity = match self.split_index(node) {
            Some(split) => self.branches[split].impurity,
            None => self.leaf_impurities.get_or((index & !LEAF) as usize, 0.0),
        };
        NodeStats { n_rows, weight: self.weight(node), impurity }
    }

    /// The split at a position among the splits.
    #[inline(always)]
    pub fn split(&self, index: usize) -> SplitRef<'_> {
        let (Branch { feature, gain, .. }, flags) = (self.branches[index], self.flags[index]);
        let rule = if flags & BY_LEVELS == 0 {
            let (below, above) = (self.below.get(index), self.above.get(index));
            let threshold = if flags & OFFSET == 0 {
                self.thresholds.get_or(index, halfway(below, above))
            } else {
                halfway(below, above) + self.thresholds.get(index)
            };
            Rule::Threshold { threshold, below, above }
        } else {
            self.level_rule(self.level_sets.partition_point(|set| (set.split as usize) < index))
        };
        let (missing_left, saw_missing) = (self.missing_left(index), flags & SAW_MISSING != 0);
        Split { feature, rule, missing_left, saw_missing, given: flags & GIVEN != 0, gain }
    }

    pub fn set_given(&mut self, index: usize, given: bool) {
        self.flags[index] = self.flags[index] & !GIVEN | (u8::from(given) * GIVEN);
    }

    #[inline]
    pub fn missing_left(&self, index: usize) -> bool {
        self.flags[index] & MISSING_LEFT != 0
    }

    /// The rule at a position among the category splits.
    #[inline]
    pub fn level_rule(&self, set: usize) -> Rule<&[u32]> {
        let LevelSet { start, middle, end, .. } = self.level_sets[set];
        Rule::Levels { left: &self.codes[start..middle], right: &self.codes[middle..end] }
    }

    /// No nodes yet, with room for a tree of this many splits.
    pub fn with_capacity(splits: usize) -> Result<Self> {
        Ok(Self {
            nodes: memory::with_capacity(2 * splits + 1)?,
            branches: memory::with_capacity(splits)?,
            flags: memory::with_capacity(splits)?,
            ..Self::default()
        })
    }

    /// Nodes of which only this is known: which are leaves. The caller fills the other lists.
    pub fn of_shape(are_leaves: impl ExactSizeIterator<Item = bool>) -> Result<Self> {
        check_node_count(are_leaves.len())?;
        let (mut splits, mut leaves) = (0, LEAF);
        let nodes = memory::collect(are_leaves.map(|is_leaf| {
            let index = std::hint::select_unpredictable(is_leaf, leaves, splits);
            (splits, leaves) = (splits + u32::from(!is_leaf), leaves + u32::from(is_leaf));
            Node { index, n_rows: 0 }
        }))?;
        Ok(Self { weights: Floats::AllNan(nodes.len()), nodes, ..Self::default() })
    }

    #[inline]
    pub fn set_n_rows(&mut self, node: usize, n_rows: u32) {
        self.nodes[node].n_rows = n_rows;
    }

    /// Sets every node's weight, once their rows are set.
    pub fn set_weights(&mut self, mut weights: Vec<f64>) -> Result<()> {
        for (weight, node) in weights.iter_mut().zip(&self.nodes) {
            // Choosing by bits takes no branch, which a bootstrap would mispredict.
            let is_usual = u64::from(*weight == f64::from(node.n_rows)).wrapping_neg();
            *weight = f64::from_bits(weight.to_bits() & !is_usual | f64::NAN.to_bits() & is_usual);
        }
        Floats::of(weights).map(|weights| self.weights = weights)
    }

    #[inline(always)]
    fn push_node(&mut self, index: u32, stats: NodeStats) -> Result<()> {
        self.weights.push_unless(stats.weight, stats.n_rows.into())?;
        memory::push(&mut self.nodes, Node { index, n_rows: stats.n_rows })
    }

    #[inline(always)]
    pub fn push_leaf(&mut self, stats: NodeStats) -> Result<()> {
        self.push_node(self.leaf_impurities.len() as u32 | LEAF, stats)?;
        self.leaf_impurities.push_unless(stats.impurity, 0.0)
    }

    /// Adds a split node, whose children are yet to be set.
    #[inline]
    pub fn push_split(&mut self, stats: NodeStats, split: SplitRef) -> Result<()> {
        self.push_branch(stats, &split)?;
        self.push_rule(split.rule)
    }

    /// Adds a split node without its rule.
    #[inline(always)]
    pub fn push_branch<Codes>(&mut self, stats: NodeStats, split: &Split<Codes>) -> Result<()> {
        let Split { feature, missing_left, saw_missing, given, gain, .. } = *split;
        self.push_node(self.branches.len() as u32, stats)?;
        let flags = u8::from(missing_left) * MISSING_LEFT
            + u8::from(saw_missing) * SAW_MISSING
            + u8::from(given) * GIVEN;
        memory::push(&mut self.flags, flags)?;
        memory::push(
            &mut self.branches,
            Branch { gain, impurity: stats.impurity, feature, right: 0 },
        )
    }

    /// Gives a rule to the first split that has none.
    #[inline(always)]
    pub fn push_rule(&mut self, rule: Rule<impl AsRef<[u32]>>) -> Result<()> {
        let index = self.below.len();
        match rule {
            Rule::Threshold { threshold, below, above } => {
                self.below.push(below)?;
                self.above.push(above)?;
                // A threshold that was rounded to a short decimal is a tiny step from the midpoint.
                let middle = halfway(below, above);
                let offset = threshold - middle;
                if offset != 0.0 && fits_single(offset) && is_sum(threshold, middle, offset) {
                    self.flags[index] |= OFFSET;
                    self.thresholds.push(offset)
                } else {
                    self.thresholds.push_unless(threshold, middle)
                }
            }
            Rule::Levels { left, right } => {
                let (left, right) = (left.as_ref(), right.as_ref());
                self.flags[index] |= BY_LEVELS;
                self.below.push(0.0)?;
                self.above.push(0.0)?;
                self.thresholds.push(f64::NAN)?;
                let (start, middle) = (self.codes.len(), self.codes.len() + left.len());
                memory::reserve(&mut self.codes, left.len() + right.len())?;
                self.codes.extend(left.iter().chain(right));
                let set = LevelSet { split: index as u32, start, middle, end: self.codes.len() };
                memory::push(&mut self.level_sets, set)
            }
        }
    }

    /// Sets the right child of the last split. The left one follows from the numbering.
    #[inline]
    pub fn set_right_child(&mut self, right: u32) {
        if let Some(branch) = self.branches.last_mut() {
            branch.right = right;
        }
    }

    /// Says that every left child is just before its sibling, rather than just after its parent.
    pub fn set_siblings_adjacent(&mut self) {
        // Where both hold, the tree counts as preorder, so that equal trees are stored alike.
        let also_preorder = |node| self.children(node).is_none_or(|[_, right]| right == node + 2);
        self.siblings_adjacent = !(0..self.len()).all(also_preorder);
    }

    /// Sets the children of nodes that were added in preorder.
    pub fn link_preorder(&mut self) -> Result<()> {
        let mut awaiting_right = Vec::new();
        for node in 0..self.len() {
            if let Some(split) = self.split_index(node) {
                memory::push(&mut awaiting_right, split)?;
            } else if let Some(parent) = awaiting_right.pop() {
                self.branches[parent].right = node as u32 + 1;
            }
        }
        Ok(())
    }

    /// The parts' nodes one after another. Children that were set keep their numbers.
    pub fn join(mut parts: Vec<Self>) -> Result<Self> {
        let (mut splits, mut leaves, mut codes) = (0, 0, 0);
        for part in &mut parts {
            for node in &mut part.nodes {
                node.index += if node.index & LEAF == 0 { splits } else { leaves };
            }
            for set in &mut part.level_sets {
                set.split += splits;
                set.start += codes;
                set.middle += codes;
                set.end += codes;
            }
            splits += part.branches.len() as u32;
            leaves += part.leaf_impurities.len() as u32;
            codes += part.codes.len();
        }
        let mut floats = |list: fn(&mut Self) -> &mut Floats| {
            Floats::join(memory::collect(parts.iter_mut().map(|part| take(list(part))))?)
        };
        Ok(Self {
            weights: floats(|part| &mut part.weights)?,
            leaf_impurities: floats(|part| &mut part.leaf_impurities)?,
            below: floats(|part| &mut part.below)?,
            above: floats(|part| &mut part.above)?,
            thresholds: floats(|part| &mut part.thresholds)?,
            nodes: concat(&mut parts, |part| &mut part.nodes)?,
            branches: concat(&mut parts, |part| &mut part.branches)?,
            flags: concat(&mut parts, |part| &mut part.flags)?,
            level_sets: concat(&mut parts, |part| &mut part.level_sets)?,
            codes: concat(&mut parts, |part| &mut part.codes)?,
            siblings_adjacent: false,
        })
    }

    /// A copy, or an error if there is no memory for one.
    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            nodes: copied(&self.nodes)?,
            weights: self.weights.try_clone()?,
            leaf_impurities: self.leaf_impurities.try_clone()?,
            branches: copied(&self.branches)?,
            flags: copied(&self.flags)?,
            below: self.below.try_clone()?,
            above: self.above.try_clone()?,
            thresholds: self.thresholds.try_clone()?,
            level_sets: copied(&self.level_sets)?,
            codes: copied(&self.codes)?,
            siblings_adjacent: self.siblings_adjacent,
        })
    }

    /// Frees the room that the lists kept for growth.
    pub fn shrink_to_fit(&mut self) {
        let Self { weights, leaf_impurities, below, above, thresholds, .. } = self;
        for list in [weights, leaf_impurities, below, above, thresholds] {
            list.shrink_to_fit();
        }
        self.nodes.shrink_to_fit();
        self.branches.shrink_to_fit();
        self.flags.shrink_to_fit();
        self.level_sets.shrink_to_fit();
        self.codes.shrink_to_fit();
    }
}

pub(super) fn copied<T: Copy>(list: &[T]) -> Result<Vec<T>> {
    memory::collect(list.iter().copied())
}

fn is_sum(total: f64, first: f64, second: f64) -> bool {
    (first + second).to_bits() == total.to_bits()
}

pub(crate) fn check_node_count(count: usize) -> Result<()> {
    if count > MAX_NODES {
        return Err(Error::Input(format!("a tree is limited to {MAX_NODES} nodes")));
    }
    Ok(())
}

/// Moves one list out of each part into a single list, freeing each as it goes.
pub(crate) fn concat<P, T>(parts: &mut [P], list: fn(&mut P) -> &mut Vec<T>) -> Result<Vec<T>> {
    let mut all = memory::with_capacity(parts.iter_mut().map(|part| list(part).len()).sum())?;
    parts.iter_mut().for_each(|part| all.extend(take(list(part))));
    Ok(all)
}
