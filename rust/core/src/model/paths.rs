//! The nodes that rows pass on their way to their leaves.

use crate::tree::{MAX_NODES, zeroed};
use crate::{Control, Error, Result, Tree, memory, parallel};

/// About how many paths one task writes.
const TASK_PATHS: usize = 4_096;

/// A sparse matrix of rows × nodes, as CSR's `indptr` and `indices`.
pub type Paths = (Vec<i64>, Vec<i32>);

/// The paths to rows × trees of `leaves`, root first. Nodes are numbered on through the trees.
pub(super) fn paths(trees: &[Tree], leaves: &[u32], control: &Control) -> Result<Paths> {
    if trees.iter().map(Tree::node_count).sum::<usize>() > MAX_NODES {
        return Err(Error::Input(format!("decision_path is limited to {MAX_NODES} nodes in all")));
    }
    let links = parallel::map(trees.iter().collect(), |it| Ok((it.node_depths()?, it.parents()?)))?;
    let (width, rows) = (trees.len(), leaves.len() / trees.len());
    let mut starts = memory::filled(rows + 1, 0)?;
    for (row, leaves) in leaves.chunks_exact(width).enumerate() {
        let lengths =
            leaves.iter().zip(&links).map(|(&leaf, it)| i64::from(it.0[leaf as usize]) + 1);
        starts[row + 1] = starts[row] + lengths.sum::<i64>();
    }
    let mut passed = zeroed(starts[rows] as usize, 1)?;
    let (task_rows, mut rest) = (TASK_PATHS.div_ceil(width), &mut passed[..]);
    let tasks =
        leaves.chunks(task_rows * width).zip((0..rows).step_by(task_rows)).map(|(leaves, row)| {
            let length = starts[rows.min(row + task_rows)] - starts[row];
            (leaves, rest.split_off_mut(..length as usize).unwrap_or_default())
        });
    parallel::map(memory::collect(tasks)?, |(leaves, mut output)| {
        for leaves in leaves.chunks_exact(width) {
            control.check()?;
            let mut first_node = 0;
            for (&leaf, (depths, parents)) in leaves.iter().zip(&links) {
                let (mut node, length) = (leaf, depths[leaf as usize] as usize + 1);
                for place in output.split_off_mut(..length).unwrap_or_default().iter_mut().rev() {
                    *place = (first_node + node) as i32;
                    node = parents[node as usize];
                }
                first_node += parents.len() as u32;
            }
        }
        Ok(())
    })?;
    Ok((starts, passed))
}
