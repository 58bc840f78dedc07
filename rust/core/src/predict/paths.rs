//! The nodes that rows pass on their way to their leaves.

use crate::tree::MAX_NODES;
use crate::{Control, Error, Result, Tree, memory, parallel};

/// About how many paths one task writes.
const TASK_PATHS: usize = 4_096;

/// A CSR matrix of rows × nodes, with the nodes numbered on through the trees. Its entries are
/// large, so the caller finds the memory for them.
#[derive(Debug)]
pub struct Paths {
    /// Where each row's entries start, and last where they all end.
    pub starts: Vec<i64>,
    /// Rows × trees.
    leaves: Vec<u32>,
    /// For each tree, its nodes' depths and parents.
    links: Vec<(Vec<u32>, Vec<u32>)>,
}

impl Paths {
    pub(crate) fn new(trees: &[Tree], leaves: Vec<u32>) -> Result<Self> {
        if trees.iter().map(Tree::node_count).sum::<usize>() > MAX_NODES {
            return Err(Error::Input(format!(
                "decision_path is limited to {MAX_NODES} nodes in all"
            )));
        }
        let links =
            parallel::map(trees.iter().collect(), |it| Ok((it.node_depths()?, it.parents()?)))?;
        let mut starts = memory::filled(leaves.len() / trees.len() + 1, 0)?;
        for (row, leaves) in leaves.chunks_exact(trees.len()).enumerate() {
            let lengths = leaves
                .iter()
                .zip(&links)
                .map(|(&leaf, (depths, _))| i64::from(depths[leaf as usize]) + 1);
            starts[row + 1] = starts[row] + lengths.sum::<i64>();
        }
        Ok(Self { starts, leaves, links })
    }

    /// How many entries there are.
    pub fn n_entries(&self) -> usize {
        self.starts[self.starts.len() - 1] as usize
    }

    /// Writes each entry's node, root first, and its value of 1.
    ///
    /// # Panics
    ///
    /// If a list is shorter than [`Paths::n_entries`].
    pub fn write(
        &self,
        mut nodes: &mut [i32],
        mut ones: &mut [i64],
        control: &Control,
    ) -> Result<()> {
        let (trees, rows) = (self.links.len(), self.starts.len() - 1);
        let task_rows = TASK_PATHS.div_ceil(trees);
        let tasks = (0..rows).step_by(task_rows).map(|first| {
            let end = rows.min(first + task_rows);
            let length = ..(self.starts[end] - self.starts[first]) as usize;
            let own = nodes.split_off_mut(length).zip(ones.split_off_mut(length));
            (&self.leaves[first * trees..end * trees], own.expect("there is room for every entry"))
        });
        parallel::map(memory::collect(tasks)?, |(leaves, (mut nodes, ones))| {
            ones.fill(1);
            for leaves in leaves.chunks_exact(trees) {
                control.check()?;
                let mut first_node = 0;
                for (&leaf, (depths, parents)) in leaves.iter().zip(&self.links) {
                    let (mut node, length) = (leaf, depths[leaf as usize] as usize + 1);
                    for place in nodes.split_off_mut(..length).unwrap_or_default().iter_mut().rev()
                    {
                        *place = (first_node + node) as i32;
                        node = parents[node as usize];
                    }
                    first_node += parents.len() as u32;
                }
            }
            Ok(())
        })
        .map(drop)
    }
}
