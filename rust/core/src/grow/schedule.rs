//! The order in which nodes are split, and how threads share them.

use std::sync::{Mutex, OnceLock, PoisonError};

use rayon::Scope;

use super::assemble::{Fragment, Outcome, Writer};
use super::decide::Decision;
use super::node::{Node, Rows};
use super::{Learner, Workspace};
use crate::{Error, Params, Result, Split, memory, parallel};

/// With this many subtrees each, the threads finish at about the same time.
const SUBTREES_PER_THREAD: usize = 32;
/// A subtree of fewer cells stays on its thread, since handing it over would take longer.
const SHARED_CELLS: usize = 2_048;
/// In progress reports, a smaller subtree counts as done as soon as it is split off.
const REPORTED_ROWS: usize = 1_024;

/// A guess at the work below a node, for progress reports: rows × levels.
pub fn planned_work(rows: usize, depth: usize, params: &Params) -> u64 {
    let levels = params.max_depth.map_or(usize::MAX, |limit| limit.saturating_sub(depth));
    (rows as f64 * (rows as f64).log2().min(levels as f64)) as u64
}

/// What the tasks of depth-first growth share.
struct Tasks {
    /// A right child of more rows becomes a task of its own.
    subtree_rows: usize,
    fragments: Mutex<Vec<Fragment>>,
    failure: OnceLock<Error>,
}

impl Tasks {
    fn add_fragment(&self, fragment: Fragment) -> Result<()> {
        memory::push(&mut self.fragments.lock().unwrap_or_else(PoisonError::into_inner), fragment)
    }
}

impl<'a> Learner<'a> {
    pub(super) fn grow(&self, root: Rows<'a>) -> Result<Vec<Fragment>> {
        match (self.job.params.max_leaf_nodes, self.job.peers) {
            (Some(leaves), _) => Ok(vec![self.grow_best_first(root, leaves)?]),
            (None, Some(_)) => self.grow_by_levels(root),
            (None, None) => self.grow_depth_first(root),
        }
    }

    /// Reports that a node is done, and that its `children` remain.
    #[inline]
    fn report(&self, node: &Node, children: &[Rows]) {
        let depth = node.rows.place.depth;
        if node.len > REPORTED_ROWS || depth == 0 {
            let large =
                children.iter().map(|child| child.ids.len()).filter(|&rows| rows > REPORTED_ROWS);
            let left: u64 = large.map(|rows| planned_work(rows, depth + 1, self.job.params)).sum();
            self.job
                .control
                .advance(planned_work(node.len, depth, self.job.params).saturating_sub(left));
        }
    }

    /// Going depth first keeps a subtree's rows in the cache. Idle threads take over large right
    /// children, and help with the largest nodes.
    fn grow_depth_first(&self, root: Rows<'a>) -> Result<Vec<Fragment>> {
        let fair_share = root.ids.len() / (SUBTREES_PER_THREAD * self.job.threads);
        let worth_sharing = SHARED_CELLS / self.job.drawn_features().unwrap_or(self.job.n_features);
        let subtree_rows =
            self.job.params.strategy.subtree_rows.unwrap_or(fair_share.max(worth_sharing));
        let tasks = Tasks { subtree_rows, fragments: Mutex::default(), failure: OnceLock::new() };
        match self.job.threads {
            1 => self.run_task(root, &tasks, None),
            _ => parallel::scope(|scope| self.run_task(root, &tasks, Some(scope))),
        }
        let fragments = tasks.fragments.into_inner().unwrap_or_else(PoisonError::into_inner);
        tasks.failure.into_inner().map_or(Ok(fragments), Err)
    }

    fn run_task<'s>(&'s self, root: Rows<'a>, tasks: &'s Tasks, scope: Option<&Scope<'s>>) {
        if tasks.failure.get().is_none()
            && let Err(error) = self.workspaces.lend(|it| self.grow_subtree(root, tasks, scope, it))
        {
            tasks.failure.get_or_init(|| error);
        }
    }

    fn grow_subtree<'s>(
        &'s self,
        root: Rows<'a>,
        tasks: &'s Tasks,
        scope: Option<&Scope<'s>>,
        workspace: &mut Workspace<'a>,
    ) -> Result<()> {
        // `None` stands for a subtree that another task grows, which ends a fragment.
        let (mut writer, mut stack) = (Writer::default(), memory::with_capacity(32)?);
        let mut node = Node::empty();
        stack.push(Some(root));
        while let Some(next) = stack.pop() {
            let Some(rows) = next else {
                tasks.add_fragment(writer.finish(&self.job)?)?;
                continue;
            };
            (node.len, node.rows) = (rows.ids.len(), rows);
            let decision = match self.open(&mut node, true, workspace)? {
                Some(small) => Some(self.adopt(&node, small)?),
                None => self.decide(&node, workspace)?,
            };
            let Some(Decision { split, sides, unread }) = decision else {
                self.report(&node, &[]);
                writer.push(&node, Outcome::default(), self)?;
                continue;
            };
            let children = self.divide(&mut node, &split, &sides, workspace)?;
            self.report(&node, &children);
            writer.push(&node, Outcome { split: Some(split), unread, first_child: None }, self)?;
            let [left, right] = children;
            memory::reserve(&mut stack, 2)?;
            match scope.filter(|_| right.ids.len() > tasks.subtree_rows) {
                Some(scope) => {
                    parallel::spawn(scope, move |scope| self.run_task(right, tasks, Some(scope)));
                    stack.push(None);
                }
                None => stack.push(Some(right)),
            }
            stack.push(Some(left));
        }
        tasks.add_fragment(writer.finish(&self.job)?)
    }

    /// Whether opening a node's children takes long enough to give them to other threads.
    pub(super) fn is_worth_a_task(&self, node: &Node) -> bool {
        self.job.threads > 1 && node.len * self.job.n_features > 8 * SHARED_CELLS
    }

    /// Carries out a node's decision, if it has one, and opens its children.
    pub(super) fn settle(
        &self,
        node: &mut Node<'a>,
        decision: Option<Decision>,
    ) -> Result<Option<(Split, [Node<'a>; 2])>> {
        let Some(Decision { split, sides, .. }) = decision else {
            self.report(node, &[]);
            return Ok(None);
        };
        let children = self.workspaces.lend(|it| self.divide(node, &split, &sides, it))?;
        self.report(node, &children);
        let shared = self.is_worth_a_task(node);
        Ok(Some((split, parallel::both(shared, children, |rows| self.open_anywhere(rows))?)))
    }

    /// Shards must keep in step, and exchange one message for all the nodes of a level.
    fn grow_by_levels(&self, root: Rows<'a>) -> Result<Vec<Fragment>> {
        let (mut fragments, mut level) = (Vec::new(), vec![self.open_anywhere(root)?]);
        while !level.is_empty() {
            self.agree(&mut level)?;
            let decisions = self.decide_all(&level)?;
            let tasks = memory::collect(level.drain(..).zip(decisions))?;
            memory::reserve(&mut level, 2 * tasks.len())?;
            memory::reserve(&mut fragments, tasks.len())?;
            for (fragment, children) in parallel::map(tasks, |(mut node, decision)| {
                let (split, children) = self.settle(&mut node, decision)?.unzip();
                let mut writer = Writer::default();
                writer.push(&node, Outcome { split, ..Outcome::default() }, self)?;
                Ok((writer.finish(&self.job)?, children))
            })? {
                fragments.push(fragment);
                level.extend(children.into_iter().flatten());
            }
        }
        Ok(fragments)
    }
}
