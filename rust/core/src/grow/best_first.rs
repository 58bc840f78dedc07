//! Growth up to a number of leaves, which always splits the leaf that gains most.
//!
//! One leaf at a time would leave most threads idle. So the leaves that are next in line are divided
//! together, and their children wait until their turn comes. The tree is the same either way.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::mem::replace;

use super::Learner;
use super::assemble::{Fragment, Outcome, Writer};
use super::node::{Node, Rows};
use crate::{Result, Split, memory, parallel};

/// The low bits of a gain that are ignored, so that rounding does not break ties.
const NOISY_BITS: u32 = 16;
/// This many leaves for each thread are divided together, which evens out their sizes.
const LEAVES_PER_THREAD: usize = 4;

/// The gain by which a given split is queued. It comes first, and even past the limit on leaves.
const GIVEN: u64 = u64::MAX;

/// Leaves by their gains and, of equal ones, the oldest first.
type Queue = BinaryHeap<(u64, Reverse<usize>)>;

struct Entry<'a> {
    node: Node<'a>,
    state: State<'a>,
}

enum State<'a> {
    Leaf,
    /// Divided ahead of its turn, which may never come.
    Divided(Option<Box<(Split, [Node<'a>; 2])>>),
    /// With the number of its first child.
    Split(Split, u32),
}

impl<'a> Learner<'a> {
    pub(super) fn grow_best_first(&self, root: Rows<'a>, max_leaves: usize) -> Result<Fragment> {
        let (mut entries, mut queue) = (Vec::new(), Queue::new());
        self.enqueue([self.open_anywhere(root)?], &mut entries, &mut queue)?;
        while let Some(&(_, Reverse(id))) =
            queue.peek().filter(|next| next.0 == GIVEN || entries.len().div_ceil(2) < max_leaves)
        {
            if matches!(entries[id].state, State::Leaf) {
                let splits_left = max_leaves.saturating_sub(entries.len().div_ceil(2)).max(1);
                self.divide_next(&mut entries, &mut queue, splits_left)?;
            }
            queue.pop();
            if let State::Divided(Some(divided)) = replace(&mut entries[id].state, State::Leaf) {
                let (split, children) = *divided;
                // Only leaves keep their classes, of which there may be thousands.
                entries[id].node.summary.classes = Default::default();
                entries[id].state = State::Split(split, entries.len() as u32);
                self.enqueue(children, &mut entries, &mut queue)?;
            }
        }
        let mut writer = Writer::default();
        for Entry { node, state } in entries {
            let outcome = match state {
                State::Split(split, child) => {
                    Outcome { split: Some(split), unread: None, first_child: Some(child) }
                }
                _ => Outcome::default(),
            };
            writer.push(&node, outcome, self)?;
        }
        writer.finish(&self.job)
    }

    fn enqueue<const N: usize>(
        &self,
        mut nodes: [Node<'a>; N],
        entries: &mut Vec<Entry<'a>>,
        queue: &mut Queue,
    ) -> Result<()> {
        self.agree(&mut nodes)?;
        queue.try_reserve(N).map_err(|_| memory::refused::<[u64; 2]>(queue.len(), N))?;
        for node in nodes {
            let gain = self.winner(&node).map(|winner| self.gain_of(&node, winner).to_bits());
            let rounded = gain.map(|bits| (bits + (1 << (NOISY_BITS - 1))) >> NOISY_BITS);
            let is_given = self.given_split(&node.rows.place).is_some();
            let rounded = rounded.map(|gain| if is_given { GIVEN } else { gain });
            queue.extend(rounded.map(|gain| (gain, Reverse(entries.len()))));
            memory::push(entries, Entry { node, state: State::Leaf })?;
        }
        Ok(())
    }

    /// Divides the first leaf in the `queue`, and others that are likely to get their turn.
    fn divide_next(
        &self,
        entries: &mut [Entry<'a>],
        queue: &mut Queue,
        splits_left: usize,
    ) -> Result<()> {
        // Shards must keep in step, whatever their threads.
        let is_shared = |&(_, Reverse(id)): &(u64, Reverse<usize>)| {
            self.job.peers.is_none() && self.is_worth_a_task(&entries[id].node)
        };
        let most = match queue.peek().is_some_and(is_shared) {
            true => (LEAVES_PER_THREAD * self.job.threads).min(splits_left.div_ceil(4)),
            false => 1,
        };
        let next: Vec<_> = std::iter::from_fn(|| queue.pop()).take(most).collect();
        queue.extend(&next);
        let mut tasks = Vec::new();
        for (_, Reverse(id)) in next {
            if matches!(entries[id].state, State::Leaf) {
                tasks.push((id, replace(&mut entries[id].node, Node::empty())));
            }
        }
        for (id, entry) in parallel::map(tasks, |(id, mut node)| {
            let decision = self.decide_all(std::slice::from_ref(&node))?.pop().flatten();
            let state = State::Divided(self.settle(&mut node, decision)?.map(Box::new));
            Ok((id, Entry { node, state }))
        })? {
            entries[id] = entry;
        }
        Ok(())
    }
}
