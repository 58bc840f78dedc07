//! Taking rows through small trees by testing every split, for many rows at once.
//!
//! Each row starts at its tree's leftmost leaf. A split moves the rows that are at its own leftmost
//! leaf, and that go right, to its right child's leftmost leaf. No step depends on a load from the
//! tree, so the rows can share vectors.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, i32x16, u32x16};

use super::blocks::Block;
use crate::memory::zeroed;
use crate::util::lanes::{self, LANES, Words};
use crate::{Result, Rule, Table, Tree, memory};

/// The vectors of rows that stay in registers while they go through a tree.
const VECTORS: usize = 4;
const TILE_ROWS: usize = VECTORS * LANES;
/// Descending a small tree takes about as long as this many tests, and so does laying out
/// [`CELLS_A_DESCENT`] of a row's cells.
const TESTS_A_DESCENT: usize = 80;
const CELLS_A_DESCENT: usize = 8;
/// Fewer rows do not pay for listing the tests.
const FEWEST_ROWS: usize = 256;

/// Up to this many classes or outputs, each leaf gets a full row of values here. More would mostly
/// be the zeros of absent classes.
const MOST_DENSE: usize = 4;

/// One split.
struct Test {
    /// The split's column, and whether its missing values go right, in the lowest bit.
    cell: u32,
    /// The [`key`] of the greatest value in single precision that goes left.
    threshold: i32,
    /// The key of the value to which a double may round from either side of the threshold.
    tie: i32,
    from: u32,
    to: u32,
}

/// A forest's splits, with each parent before its children.
pub(crate) struct Shallow<'a> {
    trees: &'a [Tree],
    /// For each tree, its leftmost leaf and its tests.
    tests: Vec<(u32, Vec<Test>)>,
    /// For each tree, nodes × [`Tree::value_width`], scaled. Empty if that is over [`MOST_DENSE`].
    values: Vec<Vec<f64>>,
    scale: f64,
    /// Whether rounding may have changed the table's cells.
    is_rounded: bool,
}

/// An integer that sorts as the value does, and leaves room at both ends for missing values.
#[inline(always)]
fn signed_key(value: f32) -> i32 {
    let bits = (value + 0.0).to_bits() as i32;
    bits ^ ((bits >> 31) & i32::MAX)
}

impl<'a> Shallow<'a> {
    /// `None` if a tree splits a category, or if descending the trees is quicker. The trees' values
    /// are multiplied by `scale`.
    pub fn new(trees: &'a [Tree], table: &Table, scale: f64) -> Result<Option<Self>> {
        let (rows, columns) = table.shape()?;
        let splits: usize = trees.iter().map(|tree| tree.node_count() / 2).sum();
        let descents = splits / TESTS_A_DESCENT + columns / CELLS_A_DESCENT;
        if rows < FEWEST_ROWS || descents >= trees.len() {
            return Ok(None);
        }
        let mut tests = memory::with_capacity(trees.len())?;
        for tree in trees {
            let Some(own) = tests_of(tree)? else { return Ok(None) };
            tests.push(own);
        }
        let (mut values, width) = (Vec::new(), trees[0].value_width());
        for tree in trees.iter().filter(|_| width <= MOST_DENSE) {
            let (mut own, sparse) = (zeroed(tree.node_count(), width)?, tree.leaf_values()?);
            for leaf in (0..tree.node_count()).filter(|&node| tree.is_leaf(node)) {
                sparse.combine(leaf, &mut own[leaf * width..][..width], |it, value| {
                    *it = value * scale
                });
            }
            memory::push(&mut values, own)?;
        }
        Ok(Some(Self { trees, tests, values, scale, is_rounded: !matches!(table, Table::F32(_)) }))
    }

    /// Adds each tree's values for a block's rows to their `sums`, in the order of the trees.
    /// `rounded` has the block's cells by row.
    pub fn add_values(&self, block: &Block, rounded: &[f32], sums: &mut [f64]) -> Result<()> {
        let (columns, level) = (self.trees[0].n_features(), lanes::instructions(None));
        let width = self.trees[0].value_width();
        // Each column twice: with its missing values below all others, and above.
        let mut tile = memory::filled(2 * columns, [Words::default(); VECTORS])?;
        for (cells, first) in rounded.chunks(TILE_ROWS * columns).zip((0..).step_by(TILE_ROWS)) {
            block.control.check()?;
            let (rows, keys) = (cells.len() / columns, bytemuck::cast_slice_mut(&mut tile));
            lay_out(cells, columns, keys.as_chunks_mut().0.as_chunks_mut().0);
            for (index, (start, tests)) in self.tests.iter().enumerate() {
                let (mut leaves, ties) = match self.is_rounded {
                    true => dispatch!(level, simd => run::<_, true>(simd, &tile, *start, tests)),
                    false => dispatch!(level, simd => run::<_, false>(simd, &tile, *start, tests)),
                };
                let leaves: &mut [u32] = bytemuck::cast_slice_mut(&mut leaves);
                for row in lanes::members(ties & lanes::first(rows)) {
                    let exact = |column| block.table.get(block.range.start + first + row, column);
                    leaves[row] = self.trees[index].router()?.leaf(0, exact) as u32;
                }
                let (leaves, sums) = (&leaves[..rows], &mut sums[first * width..]);
                match width {
                    1 => add::<1>(&self.values[index], leaves, sums),
                    2 => add::<2>(&self.values[index], leaves, sums),
                    3 => add::<3>(&self.values[index], leaves, sums),
                    MOST_DENSE => add::<MOST_DENSE>(&self.values[index], leaves, sums),
                    _ => {
                        let values = self.trees[index].leaf_values()?;
                        for (&leaf, sums) in leaves.iter().zip(sums.chunks_exact_mut(width)) {
                            values.combine(leaf as usize, sums, |it, own| *it += own * self.scale);
                        }
                    }
                }
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn add<const WIDTH: usize>(values: &[f64], leaves: &[u32], sums: &mut [f64]) {
    let values = values.as_chunks::<WIDTH>().0;
    for (sums, &leaf) in sums.as_chunks_mut::<WIDTH>().0.iter_mut().zip(leaves) {
        let own = values[leaf as usize];
        *sums = std::array::from_fn(|at| sums[at] + own[at]);
    }
}

fn tests_of(tree: &Tree) -> Result<Option<(u32, Vec<Test>)>> {
    let mut leftmost = memory::collect(0..tree.node_count() as u32)?;
    let mut tests = memory::with_capacity(tree.node_count() / 2)?;
    for node in (0..tree.node_count()).rev() {
        let Some((split, [left, right])) = tree.split(node).zip(tree.children(node)) else {
            continue;
        };
        let Rule::Threshold { threshold, .. } = split.rule else { return Ok(None) };
        let nearest = threshold as f32;
        let below = if f64::from(nearest) > threshold { nearest.next_down() } else { nearest };
        leftmost[node] = leftmost[left];
        tests.push(Test {
            cell: 2 * split.feature + u32::from(!split.missing_left),
            threshold: signed_key(below),
            tie: signed_key(nearest),
            from: leftmost[left],
            to: leftmost[right],
        });
    }
    tests.reverse();
    Ok(Some((leftmost[0], tests)))
}

fn lay_out(cells: &[f32], columns: usize, tile: &mut [[[i32; TILE_ROWS]; 2]]) {
    for (column, [low, high]) in tile.iter_mut().enumerate() {
        let mut values = [0.0; TILE_ROWS];
        values.iter_mut().zip(cells.chunks_exact(columns)).for_each(|(it, row)| *it = row[column]);
        *low = values.map(|value| if value.is_nan() { i32::MIN } else { signed_key(value) });
        *high = values.map(|value| if value.is_nan() { i32::MAX } else { signed_key(value) });
    }
}

/// Each row's leaf, and the set of rows for which rounding may have decided a test.
#[inline(always)]
fn run<S: Simd, const ROUNDED: bool>(
    simd: S,
    tile: &[[Words; VECTORS]],
    start: u32,
    tests: &[Test],
) -> ([Words; VECTORS], u64) {
    let mut leaves = [u32x16::splat(simd, start); VECTORS];
    let mut ties = [leaves[0].simd_eq(!start); VECTORS];
    for test in tests {
        let cells = &tile[test.cell as usize];
        for at in 0..VECTORS {
            let keys: i32x16<S> = cells[at].load(simd).bitcast();
            let is_here = leaves[at].simd_eq(test.from);
            let moves = is_here & keys.simd_gt(test.threshold);
            leaves[at] = moves.select(u32x16::splat(simd, test.to), leaves[at]);
            if ROUNDED {
                ties[at] |= is_here & keys.simd_eq(test.tie);
            }
        }
    }
    let (mut found, mut tied) = ([Words::default(); VECTORS], 0);
    for at in 0..VECTORS {
        found[at] = leaves[at].into();
        tied |= ties[at].to_bitmask() << (at * LANES);
    }
    (found, tied)
}
