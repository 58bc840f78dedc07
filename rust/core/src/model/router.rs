//! The tree in a compact form that takes many rows to their leaves at once.

use crate::{Node, Result, Rule, memory};

/// Rows in flight. Their steps are independent, so their cache misses overlap.
pub(super) const BLOCK: usize = 128;

const MISSING_RIGHT: u32 = 1 << 31;

/// One node in 16 bytes.
#[derive(Debug, Clone, Copy, Default)]
struct Step {
    /// NaN in a category split, which asks [`crate::Split::goes_left`] instead.
    threshold: f64,
    /// The column, and [`MISSING_RIGHT`].
    test: u32,
    /// The left child's slot, with the right child's next to it; 0 in a leaf.
    left: u32,
}

impl Step {
    #[inline]
    fn column(self) -> usize {
        (self.test & !MISSING_RIGHT) as usize
    }
}

#[derive(Debug)]
pub(super) struct Router {
    steps: Vec<Step>,
    /// The node in each slot.
    ids: Vec<u32>,
    pub(super) depth: usize,
}

impl Router {
    pub(super) fn new(nodes: &[Node]) -> Result<Self> {
        let mut steps = memory::filled(nodes.len(), Step::default())?;
        let mut ids = memory::with_capacity(nodes.len())?;
        ids.push(0);
        let (mut open, mut depth) = (vec![(0, 0)], 0);
        while let Some((slot, level)) = open.pop() {
            depth = depth.max(level);
            let node = &nodes[ids[slot] as usize];
            let Some(split) = &node.split else { continue };
            let left = ids.len();
            steps[slot] = Step {
                threshold: match split.rule {
                    Rule::Threshold { threshold, .. } => threshold,
                    Rule::Levels { .. } => f64::NAN,
                },
                test: split.feature | if split.goes_left(f64::NAN) { 0 } else { MISSING_RIGHT },
                left: left as u32,
            };
            ids.extend(node.children);
            memory::reserve(&mut open, 2)?;
            open.extend([(left + 1, level + 1), (left, level + 1)]);
        }
        Ok(Self { steps, ids, depth })
    }

    /// The slot after `slot`: [`crate::Split::goes_left`] without a branch on the value.
    #[inline(always)]
    fn advance(&self, nodes: &[Node], slot: u32, step: Step, value: f64) -> u32 {
        let right = if step.threshold.is_nan() {
            let split = &nodes[self.ids[slot as usize] as usize].split;
            split.as_ref().is_some_and(|split| !split.goes_left(value))
        } else {
            (value > step.threshold) | (value.is_nan() & (step.test >= MISSING_RIGHT))
        };
        step.left + u32::from(right)
    }

    /// The leaf of one row, whose `cell` gives a column's value.
    #[inline]
    pub(super) fn leaf(&self, nodes: &[Node], cell: impl Fn(usize) -> f64) -> usize {
        let mut slot = 0;
        loop {
            let step = self.steps[slot as usize];
            if step.left == 0 {
                return self.ids[slot as usize] as usize;
            }
            slot = self.advance(nodes, slot, step, cell(step.column()));
        }
    }

    /// The leaves of rows `0..count`, at most [`BLOCK`]. Each pass takes every row one level down.
    #[inline]
    pub(super) fn leaves(
        &self,
        nodes: &[Node],
        count: usize,
        cell: impl Fn(usize, usize) -> f64,
    ) -> [u32; BLOCK] {
        let mut reached = [0; BLOCK];
        let mut flying: [(u32, u32); BLOCK] = std::array::from_fn(|row| (row as u32, 0));
        let mut in_flight = if self.depth == 0 { 0 } else { count.min(BLOCK) };
        while in_flight > 0 {
            let mut kept = 0;
            for index in 0..in_flight {
                let (row, slot) = flying[index % BLOCK];
                let step = self.steps[slot as usize];
                let next = self.advance(nodes, slot, step, cell(row as usize, step.column()));
                reached[row as usize % BLOCK] = slot;
                flying[kept % BLOCK] = (row, next);
                kept += usize::from(step.left != 0);
            }
            in_flight = kept;
        }
        reached.map(|slot| self.ids[slot as usize])
    }
}
