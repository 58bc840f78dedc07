//! Searching the nodes of a finished tree again, to see what else they could have been split on.

use super::decide::{ALL_PRESENT, Decision};
use super::divide::Sides;
use super::node::{Narrowed, Node, Rows};
use super::{Learner, Workspace};
use crate::criterion::summary::Summary;
use crate::{Result, Split, Tree, memory};

/// Leads a sample's rows down a tree.
pub struct Guide<'a> {
    tree: &'a Tree,
    /// The nodes to stop at.
    is_wanted: &'a [bool],
    /// For each node, the number of leaves to its left.
    starts: Vec<u32>,
    /// The same for the leaf of each id.
    of_ids: Vec<u32>,
}

impl<'a> Guide<'a> {
    /// `leaves` has the leaf of each id.
    pub fn new(tree: &'a Tree, is_wanted: &'a [bool], mut leaves: Vec<u32>) -> Result<Self> {
        let mut sizes = memory::filled(tree.node_count(), 1)?;
        tree.splits()
            .rev()
            .for_each(|(node, [left, right])| sizes[node] = sizes[left] + sizes[right]);
        let mut starts = memory::filled(tree.node_count(), 0)?;
        for (node, [left, right]) in tree.splits() {
            (starts[left], starts[right]) = (starts[node], starts[node] + sizes[left]);
        }
        leaves.iter_mut().for_each(|leaf| *leaf = starts[*leaf as usize]);
        Ok(Self { tree, is_wanted, starts, of_ids: leaves })
    }
}

/// One way to split a node, beside the way that the tree does.
#[derive(Debug, Clone, PartialEq, serde::Serialize)]
pub struct Alternative {
    /// The split. Its gain is before any penalty.
    pub split: Split,
    /// The share of the node's weight that it sends to the same side as the tree does.
    pub agreement: f64,
}

impl<'a> Learner<'a> {
    /// Calls `visit` with each wanted split node that has rows, and with the sides that they take.
    fn follow(
        &self,
        root: Rows<'a>,
        guide: &Guide,
        mut visit: impl FnMut(usize, &mut Node<'a>, &Sides, &mut Workspace<'a>) -> Result<()>,
    ) -> Result<()> {
        let (mut pending, mut workspace) = (vec![(0, root)], Workspace::default());
        while let Some((id, rows)) = pending.pop() {
            self.job.control.check()?;
            let Some(([left, right], own)) = guide.tree.children(id).zip(guide.tree.split(id))
            else {
                continue;
            };
            let first_right = guide.starts[right];
            let sides = Sides::of(rows.ids, |id| guide.of_ids[id as usize] < first_right)?;
            let mut node = Node::new(rows);
            if guide.is_wanted[id] {
                visit(id, &mut node, &sides, &mut workspace)?;
            }
            memory::reserve(&mut pending, 2)?;
            if sides.divides(node.len) {
                // Dividing needs only the column, for its constraint, and a gain that is not 0.
                let Split { feature, missing_left, saw_missing, given, .. } = own;
                let split = Split {
                    feature,
                    rule: ALL_PRESENT,
                    missing_left,
                    saw_missing,
                    given,
                    gain: 1.0,
                };
                let children = self.divide(&mut node, &split, &sides, &mut workspace)?;
                pending.extend([left, right].into_iter().zip(children));
            } else {
                pending.push((if sides.left() == 0 { right } else { left }, node.rows));
            }
        }
        Ok(())
    }

    /// The split that the learner would choose in each wanted node, where one gains anything.
    pub fn winners(&self, root: Rows<'a>, guide: &Guide) -> Result<Vec<(usize, Split)>> {
        let mut winners = Vec::new();
        self.follow(root, guide, |id, node, _, workspace| {
            self.open(node, false, workspace)?;
            match self.decide(node, workspace)?.filter(|it| it.split.gain > 0.0) {
                Some(best) => memory::push(&mut winners, (id, self.complete(best)?.split)),
                None => Ok(()),
            }
        })?;
        Ok(winners)
    }

    /// For each wanted node, the gain of the tree's own split, and the best split of each of some
    /// other columns: the `count` best, and those that `also` lists for the node.
    pub fn alternatives(
        &self,
        root: Rows<'a>,
        guide: &Guide,
        count: usize,
        also: impl Fn(usize) -> Vec<u32>,
    ) -> Result<Vec<(usize, f64, Vec<Alternative>)>> {
        let (sample, params, mut all) = (self.job.sample, self.job.params, Vec::new());
        self.follow(root, guide, |id, node, used, workspace| {
            node.summary = Summary::new(sample, node.rows.ids, params.criterion)?;
            let gain = |node: &Node, sides: &Sides| match sides.divides(node.len) {
                true => Ok(self.gain_between(&node.summary, &self.summaries(node, sides)?)),
                false => Ok(0.0),
            };
            let (mut taken, mut found) = (Vec::new(), Vec::new());
            taken.extend(guide.tree.split(id).map(|own| own.feature));
            let also = also(id);
            loop {
                let is_wanted = &|feature| {
                    !taken.contains(&feature) && (found.len() < count || also.contains(&feature))
                };
                let narrowed =
                    Narrowed { is_wanted, min_rows: params.min_samples_leaf, missing_left: None };
                let Some(Decision { mut split, sides, .. }) =
                    self.best_among(node, narrowed, workspace)?
                else {
                    break;
                };
                // A best split that gains nothing leaves only the columns that were asked for.
                if split.gain == 0.0 && !also.contains(&split.feature) {
                    break;
                }
                split.gain = gain(node, &sides)?;
                let alike = (node.rows.ids.iter().enumerate())
                    .filter(|&(row, _)| sides.goes_left(row) == used.goes_left(row))
                    .map(|(_, &id)| sample.weight(id));
                let agreement = (alike.sum::<f64>() / node.summary.weight).min(1.0);
                taken.push(split.feature);
                found.push(Alternative { split, agreement });
            }
            memory::push(&mut all, (id, gain(node, used)?, found))
        })?;
        Ok(all)
    }
}
