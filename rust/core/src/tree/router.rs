//! Taking rows to their leaves: by the compact [`Steps`] where they decide, and otherwise by the
//! routing rule itself.

use std::sync::Arc;

use super::nodes::Nodes;
use super::steps::{Step, Steps};
use super::structure::Visit;
use crate::{Control, Result, Rule, Tree, memory};

/// How many trees one row descends at a time.
const TREES_TOGETHER: usize = 32;

/// A node's position is its place in preorder. In every call, `cell` gives a column's exact value.
#[derive(Debug)]
pub(crate) struct Router {
    steps: Steps,
    /// The tree's nodes, by position.
    nodes: Arc<Nodes>,
    /// The tree's number for the node at each position. Empty if that is the position itself.
    numbers: Vec<u32>,
    /// By position, a category split's place among the category splits. Empty if there are none.
    level_sets: Vec<u32>,
    pub depth: usize,
    /// How many splits a training row passes on average, rounded up.
    pub mean_depth: usize,
}

/// The tree's nodes in preorder, and their own numbers if those differ.
fn in_preorder(tree: &Tree) -> Result<(Arc<Nodes>, Vec<u32>)> {
    if !tree.nodes.siblings_adjacent {
        return Ok((Arc::clone(&tree.nodes), Vec::new()));
    }
    let mut nodes = Nodes::with_capacity(tree.nodes.n_splits())?;
    let mut numbers = memory::with_capacity(tree.node_count())?;
    tree.walk(0, |visit| {
        let Visit::Enter(node) = visit else { return Ok(()) };
        numbers.push(node as u32);
        match tree.split(node) {
            Some(split) => nodes.push_split(tree.stats(node), split),
            None => nodes.push_leaf(tree.stats(node)),
        }
    })?;
    nodes.link_preorder()?;
    Ok((Arc::new(nodes), numbers))
}

impl Router {
    pub(super) fn new(tree: &Tree) -> Result<Self> {
        let (nodes, numbers) = in_preorder(tree)?;
        let mut steps = Steps::new(nodes.len(), tree.n_features())?;
        let mut level_sets = memory::filled(nodes.len() * usize::from(nodes.has_level_sets()), 0)?;
        let (mut depths, mut sets, mut passes) = (memory::filled(nodes.len(), 0_u32)?, 0, 0);
        for (index, at) in nodes.splits_and_leaves()?.0.into_iter().enumerate() {
            let at = at as usize;
            let [left, right] = nodes.children_of(at, nodes.branches[index].right);
            let split = nodes.split(index);
            let threshold = match split.rule {
                Rule::Threshold { threshold, .. } => threshold as f32,
                Rule::Levels { left, right } => {
                    level_sets[at] = sets;
                    sets += 1;
                    steps.level_threshold(if split.missing_left { right } else { left })?
                }
            };
            let (column, missing_left) = (split.feature as usize, split.missing_left);
            steps.set(at, Step { threshold, column, missing_left, distance: right - at });
            (depths[left], depths[right]) = (depths[at] + 1, depths[at] + 1);
            passes += nodes.n_rows(at) as usize;
        }
        let depth = depths.into_iter().max().unwrap_or(0) as usize;
        let mean_depth = passes.div_ceil(nodes.stats(0).n_rows as usize);
        Ok(Self { steps, nodes, numbers, level_sets, depth, mean_depth })
    }

    /// The node at a position.
    #[inline(always)]
    pub fn node(&self, at: usize) -> usize {
        self.numbers.get(at).map_or(at, |&node| node as usize)
    }

    /// The column that the node at a position tests, unless it is a leaf.
    #[inline]
    pub fn column(&self, at: usize) -> Option<usize> {
        let step = self.steps.get(at);
        if self.steps.is_oversized(step) {
            return Some(self.nodes.split(self.nodes.split_index(at)?).feature as usize);
        }
        (step.distance > 0).then_some(step.column)
    }

    /// The position that a row goes to next; from a leaf, the same one.
    #[inline(always)]
    pub fn child(&self, at: usize, cell: impl Fn(usize) -> f64) -> usize {
        let step = self.steps.get(at);
        let child = self.steps.full_child(step, at, cell(step.column) as f32);
        child.unwrap_or_else(|| self.exact_child(at, cell))
    }

    /// [`Router::child`] where the step cannot decide.
    #[cold]
    #[inline(never)]
    fn exact_child(&self, at: usize, cell: impl Fn(usize) -> f64) -> usize {
        let step = self.steps.get(at);
        if !step.threshold.is_nan() || self.steps.is_oversized(step) {
            return self.nodes.child(at, cell).unwrap_or(at);
        }
        // Most splits of a column of very many levels come here, so their rule is found directly.
        let levels = self.nodes.level_rule(self.level_sets[at] as usize);
        at + if levels.goes_left(cell(step.column), step.missing_left) { 1 } else { step.distance }
    }

    /// The leaf that one row reaches from a position.
    #[inline]
    pub fn leaf(&self, mut at: usize, cell: impl Fn(usize) -> f64) -> usize {
        loop {
            let step = self.steps.get(at);
            if step.distance == 0 {
                return self.node(at);
            }
            let rounded = cell(step.column) as f32;
            // With one row there is no other work to overlap with a load. Real branches, which
            // `black_box` keeps, let the processor guess the side and go on.
            at = if rounded < step.threshold {
                std::hint::black_box(());
                at + 1
            } else if rounded > step.threshold {
                at + step.distance
            } else {
                self.child(at, &cell)
            };
        }
    }

    /// Fills `leaves` with the leaf that one row reaches in each tree. The trees take their steps
    /// in turn, so that their cache misses overlap.
    pub fn leaves_of_row(routers: &[&Self], row: &[f64], leaves: &mut [u32]) {
        for (routers, leaves) in
            routers.chunks(TREES_TOGETHER).zip(leaves.chunks_mut(TREES_TOGETHER))
        {
            let (mut positions, mut moved) = ([0; TREES_TOGETHER], true);
            while std::mem::take(&mut moved) {
                for (router, at) in routers.iter().zip(&mut positions) {
                    let step = router.steps.get(*at);
                    let next = step.quick_child(*at, row[step.column] as f32);
                    let next = next.unwrap_or_else(|| router.child(*at, |column| row[column]));
                    moved |= std::mem::replace(at, next) != next;
                }
            }
            for ((leaf, router), at) in leaves.iter_mut().zip(routers).zip(positions) {
                *leaf = router.node(at) as u32;
            }
        }
    }

    /// Fills `leaves` with the leaf of each of the `rows`. `rounded` has all the cells in single
    /// precision, a row after another, and `exact` gives that of a row and a column as it is.
    pub fn leaves(
        &self,
        rounded: &[f32],
        exact: impl Fn(usize, usize) -> f64,
        rows: &[u32],
        leaves: &mut [u32],
        control: &Control,
    ) -> Result<()> {
        let exact_child = |at, row| self.child(at, |column| exact(row, column));
        self.steps.descend(rounded, rows, leaves, &exact_child, control)?;
        if !self.numbers.is_empty() {
            leaves.iter_mut().for_each(|leaf| *leaf = self.numbers[*leaf as usize]);
        }
        Ok(())
    }
}
