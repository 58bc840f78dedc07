//! Exact Shapley values (path-dependent TreeSHAP), where an unknown column follows both children by their training weight.
//!
//! On the path to a leaf, let `z` be the share of weight that passes a column's splits, and `o` be
//! 1 if the row passes them all and 0 if not. The leaf gives column `i` its value times
//! `(oᵢ − zᵢ) ∫₀¹ ∏ (zⱼ(1 − t) + oⱼt) dt`, with the product over the path's other columns.
//! That integrand is a polynomial, so Gauss–Legendre quadrature is exact. Its factors lie in
//! [0, 1], so nothing cancels or overflows however deep the tree is. The products are shared
//! down the tree and summed back up it, and a row costs nodes × points. An edge's factors depend on
//! the row only by whether it passes, so a block of rows shares their divisions.

use std::f64::consts::PI;

use fearless_simd::dispatch;

use super::sparse_stack::SparseStack;
use super::structure::Visit;
use crate::memory::zeroed;
use crate::util::lanes::{self, LANES};
use crate::{Control, Derived, Error, Result, Table, Tree, Values, memory, parallel};

/// The most different columns on one path.
const MAX_PATH_COLUMNS: usize = 4_096;
/// About how many nodes one task visits.
const TASK_NODES: usize = 1 << 18;
/// Fewer rows go one at a time, which is quicker than a block that is mostly empty.
const FEWEST_BLOCK_ROWS: usize = 3;
/// So do all rows, if each needs more numbers than this as it goes.
const MOST_BLOCK_NUMBERS: usize = 1 << 18;

/// A point of the quadrature on [0, 1].
#[derive(Debug, Clone, Copy)]
struct Point {
    at: f64,
    /// `1 - at`, without its cancellation.
    rest: f64,
    weight: f64,
}

impl Point {
    /// The `index`th root of the Legendre polynomial of degree `count`, by Newton's method.
    fn new(index: usize, count: usize) -> Self {
        let degree = count as f64;
        let (mut root, mut slope) = ((PI * (index as f64 + 0.75) / (degree + 0.5)).cos(), 1.0);
        for _ in 0..6 {
            let (lower, value) = (1..count).fold((1.0, root), |(lower, value), k| {
                let k = k as f64;
                (value, ((2.0 * k + 1.0) * root * value - k * lower) / (k + 1.0))
            });
            slope = degree * (lower - root * value) / ((1.0 - root) * (1.0 + root));
            root -= value / slope;
        }
        let (at, rest) = ((1.0 + root) / 2.0, (1.0 - root) / 2.0);
        Self { at, rest, weight: 1.0 / (4.0 * at * rest * slope * slope) }
    }
}

/// The way from a node's parent to the node.
#[derive(Debug, Clone, Copy)]
struct Edge {
    parent: usize,
    /// What the parent tests, by its place among [`Plan::features`].
    feature: u32,
    /// The column that gets the credit for it, by its place among [`Plan::columns`].
    column: u32,
    is_left: bool,
    /// The share of the parent's weight that takes it.
    share: f64,
    /// The product of the shares of the same column's edges above it.
    earlier_share: f64,
    /// The node under the nearest of those edges, or the root.
    earlier: usize,
}

/// What all rows share.
struct Plan<'a> {
    tree: &'a Tree,
    edges: Vec<Edge>,
    /// The features that the tree tests, and the columns that they are or are derived from.
    features: Vec<u32>,
    columns: Vec<u32>,
    /// How many numbers a row of the output has.
    row_width: usize,
    /// Each node but the root, and whether it is entered or left.
    visits: Vec<(u32, bool)>,
    depth: usize,
    points: Vec<Point>,
    /// Taken off a regression tree's values, so that a large offset costs no digits.
    centre: Option<Vec<f64>>,
}

/// One task's working memory, for blocks of `N` rows.
struct Scratch<const N: usize> {
    /// The rows' values in each of [`Plan::features`].
    cells: Vec<[f64; N]>,
    /// For each node, a bit for each row that passes its edge and those above it of that column.
    passes: Vec<u32>,
    /// For each node on the current path, a bit for each row that its split sends left.
    lefts: Vec<u32>,
    /// The product at each point, for each node on the current path.
    products: Vec<[f64; N]>,
    /// The sum of value × product over the leaves of each finished subtree.
    sums: SparseStack,
    /// At each point, the factors of a row that passes the edge, and of one that fails it.
    factors: Vec<[f64; 2]>,
    /// [`Plan::columns`] × [`Tree::value_width`].
    values: Vec<[f64; N]>,
}

/// For each row, all ones if its bit is set, so that [`blend`] can choose without a branch.
#[inline(always)]
fn masks<const N: usize>(set: u32) -> [u64; N] {
    std::array::from_fn(|row| if u64::from(set) & 1 << row != 0 { u64::MAX } else { 0 })
}

#[inline(always)]
fn blend(mask: u64, yes: f64, no: f64) -> f64 {
    f64::from_bits(yes.to_bits() & mask | no.to_bits() & !mask)
}

/// Some small numbers, each listed once, in the order in which they were met.
struct Listing {
    items: Vec<u32>,
    /// For each number, one more than its place among the items, or 0.
    places: Vec<u32>,
}

impl Listing {
    fn new(bound: usize) -> Result<Self> {
        Ok(Self { items: Vec::new(), places: zeroed(bound, 1)? })
    }

    fn place(&mut self, item: usize) -> Result<u32> {
        if self.places[item] == 0 {
            memory::push(&mut self.items, item as u32)?;
            self.places[item] = self.items.len() as u32;
        }
        Ok(self.places[item] - 1)
    }
}

impl<'a> Plan<'a> {
    fn new(tree: &'a Tree, derived: Derived) -> Result<Self> {
        let root = Edge {
            parent: 0,
            feature: 0,
            column: 0,
            is_left: false,
            share: 1.0,
            earlier_share: 1.0,
            earlier: 0,
        };
        let mut edges = memory::filled(tree.node_count(), root)?;
        let n_columns = derived.n_columns(tree.n_features())?;
        let (mut features, mut tested) =
            (Listing::new(tree.n_features())?, Listing::new(n_columns)?);
        for (parent, children) in tree.splits() {
            let feature = tree.split(parent).map_or(0, |split| split.feature as usize);
            let (feature, column) =
                (features.place(feature)?, tested.place(derived.source(feature, n_columns))?);
            for (side, share) in tree.child_shares(children).into_iter().enumerate() {
                edges[children[side]] =
                    Edge { parent, feature, column, is_left: side == 0, share, ..root };
            }
        }
        let mut latest: Vec<usize> = zeroed(tested.items.len(), 1)?;
        let mut visits = memory::with_capacity(2 * tree.node_count())?;
        let (mut columns, mut most_columns) = (0, 1);
        tree.walk(0, |visit| {
            let (Visit::Enter(node) | Visit::Leave(node)) = visit;
            if node == 0 {
                return Ok(());
            }
            visits.push((node as u32, matches!(visit, Visit::Enter(_))));
            let latest = &mut latest[edges[node].column as usize];
            if let Visit::Enter(_) = visit {
                edges[node].earlier_share = edges[*latest].earlier_share * edges[*latest].share;
                edges[node].earlier = std::mem::replace(latest, node);
                columns += usize::from(edges[node].earlier == 0);
                most_columns = most_columns.max(columns);
            } else {
                *latest = edges[node].earlier;
                columns -= usize::from(*latest == 0);
            }
            Ok(())
        })?;
        if most_columns > MAX_PATH_COLUMNS {
            return Err(Error::Input(format!(
                "a path tests {most_columns} different columns, and SHAP values are limited to \
                 {MAX_PATH_COLUMNS}; prune the tree first"
            )));
        }
        let count = most_columns.div_ceil(2);
        let points = (0..count).map(|index| Point::new(index, count)).collect();
        let regression = matches!(tree.values(), Values::Numbers { .. });
        let centre = regression.then(|| tree.expected_value()).transpose()?;
        let (features, columns, depth) = (features.items, tested.items, tree.depth()?);
        let row_width = n_columns.saturating_mul(tree.value_width());
        Ok(Self { tree, edges, features, columns, row_width, visits, depth, points, centre })
    }

    /// Adds the values of the rows from `first` on to `output`, which is rows × columns ×
    /// [`Tree::value_width`]. Each row gets the same values whatever `N` is.
    fn explain<const N: usize>(
        &self,
        (table, first): (&Table, usize),
        output: &mut [f64],
        control: &Control,
    ) -> Result<()> {
        let (points, width) = (self.points.len(), self.tree.value_width());
        let scratch = &mut Scratch::<N> {
            cells: memory::filled(self.features.len(), [0.0; N])?,
            passes: memory::filled(self.edges.len(), u32::MAX)?,
            lefts: zeroed(self.depth + 1, 1)?,
            products: memory::filled((self.depth + 1).saturating_mul(points), [1.0; N])?,
            sums: SparseStack::new(points * N),
            factors: vec![[0.0; 2]; points],
            values: memory::filled(self.columns.len().saturating_mul(width), [0.0; N])?,
        };
        let (row_width, level) = (self.row_width, lanes::instructions(None));
        for (block, first) in output.chunks_mut(N * row_width).zip((first..).step_by(N)) {
            for (cells, &column) in scratch.cells.iter_mut().zip(&self.features) {
                let rows = cells.iter_mut().take(block.len() / row_width).zip(first..);
                rows.for_each(|(cell, row)| *cell = table.get(row, column as usize));
            }
            dispatch!(level, _ => self.walk(scratch, control))?;
            for (row, output) in block.chunks_exact_mut(row_width).enumerate() {
                for (values, &column) in scratch.values.chunks_exact(width).zip(&self.columns) {
                    let own = output[column as usize * width..].iter_mut().zip(values);
                    own.for_each(|(output, value)| *output += value[row]);
                }
            }
        }
        Ok(())
    }

    /// Turns a block's [`Scratch::cells`] into its [`Scratch::values`].
    #[inline(always)]
    fn walk<const N: usize>(&self, scratch: &mut Scratch<N>, control: &Control) -> Result<()> {
        scratch.sums.clear();
        scratch.values.fill([0.0; N]);
        let mut depth = 0;
        for &(node, enters) in &self.visits {
            if enters {
                control.check()?;
                self.enter(node as usize, depth, scratch);
                depth += 1;
            } else {
                self.leave(node as usize, depth, scratch)?;
                depth -= 1;
            }
        }
        Ok(())
    }

    /// Takes the products down a node's edge, from its parent at this `depth`.
    #[inline(always)]
    fn enter<const N: usize>(&self, node: usize, depth: usize, scratch: &mut Scratch<N>) {
        let (Scratch { cells, passes, lefts, products, .. }, edge) = (scratch, self.edges[node]);
        if edge.is_left
            && let Some(split) = self.tree.split(edge.parent)
        {
            lefts[depth] = 0;
            for (row, &cell) in cells[edge.feature as usize].iter().enumerate() {
                lefts[depth] |= u32::from(split.goes_left(cell)) << row;
            }
        }
        let passed = passes[edge.earlier];
        passes[node] = passed & if edge.is_left { lefts[depth] } else { !lefts[depth] };
        let (passed, passes) = (masks::<N>(passed), masks::<N>(passes[node]));
        let (before, after) = (edge.earlier_share, edge.earlier_share * edge.share);
        let points = self.points.len();
        let (above, own) = products[depth * points..][..2 * points].split_at_mut(points);
        for ((own, above), Point { at, rest, .. }) in own.iter_mut().zip(&*above).zip(&self.points)
        {
            let ratios = [after * rest + at, after * rest].map(|it| it / (before * rest + at));
            for row in 0..N {
                let if_failed = blend(passed[row], ratios[1], edge.share);
                own[row] = above[row] * blend(passes[row], ratios[0], if_failed);
            }
        }
    }

    /// Sums the subtree of a node at this `depth`, and credits its edge's column.
    #[inline(always)]
    fn leave<const N: usize>(
        &self,
        node: usize,
        depth: usize,
        scratch: &mut Scratch<N>,
    ) -> Result<()> {
        let Scratch { passes, products, sums, factors, values, .. } = scratch;
        let (edge, points) = (self.edges[node], self.points.len());
        if self.tree.is_leaf(node) {
            self.open_leaf(node, products[depth * points..][..points].as_flattened(), sums)?;
        } else {
            sums.add_top_two()?;
        }
        // The edge replaces the term of the column's earlier edge. Once a row has failed one, the
        // term is -1 / (1 - t) whatever the share, and nothing changes.
        let (passed, passes) = (passes[edge.earlier], masks::<N>(passes[node]));
        if u64::from(passed) & lanes::first(N) == 0 {
            return Ok(());
        }
        let (before, after) = (edge.earlier_share, edge.earlier_share * edge.share);
        for (factors, point) in factors.iter_mut().zip(&self.points) {
            let term = |share: f64| (1.0 - share) / (share * point.rest + point.at);
            *factors =
                [term(after), -1.0 / point.rest].map(|it| point.weight * (it - term(before)));
        }
        let ((places, sums), passed) = (sums.top(), masks::<N>(passed));
        let values = &mut values[edge.column as usize * self.tree.value_width()..];
        for (&place, sums) in places.iter().zip(sums.as_chunks::<N>().0.chunks_exact(points)) {
            let mut integrals = [0.0; N];
            for (sums, &[passing, failing]) in sums.iter().zip(&*factors) {
                for row in 0..N {
                    integrals[row] += sums[row] * blend(passes[row], passing, failing);
                }
            }
            for row in 0..N {
                values[place as usize][row] += blend(passed[row], integrals[row], 0.0);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn open_leaf(&self, leaf: usize, products: &[f64], sums: &mut SparseStack) -> Result<()> {
        let mut outcome = sums.open();
        self.tree.leaf_value(leaf, |place, value| {
            let value = value - self.centre.as_ref().map_or(0.0, |centre| centre[place]);
            if outcome.is_ok() {
                outcome = sums.append(place as u32, products.iter().map(|product| value * product));
            }
        });
        outcome
    }
}

impl Tree {
    pub(super) fn child_shares(&self, children: [usize; 2]) -> [f64; 2] {
        let [left, right] = children.map(|child| self.stats(child).weight);
        [left / (left + right), right / (left + right)]
    }

    /// The mean of the leaves' values by training weight, to which SHAP values are added.
    pub fn expected_value(&self) -> Result<Vec<f64>> {
        let mut reach = memory::filled(self.node_count(), 1.0)?;
        let mut mean = zeroed::<f64>(self.value_width(), 1)?;
        for id in 0..self.node_count() {
            let own = reach[id];
            match self.children(id) {
                None => self.leaf_value(id, |place, value| mean[place] += own * value),
                Some(children @ [left, right]) => {
                    [reach[left], reach[right]] = self.child_shares(children).map(|it| own * it);
                }
            }
        }
        Ok(mean)
    }

    /// Rows × columns × [`Tree::value_width`]. Summed over the columns and added to
    /// [`Tree::expected_value`], they give [`Tree::predict_values`]. A column and those that are
    /// `derived` from it are known or unknown together, and so have one value.
    pub fn shap_values(
        &self,
        table: &Table,
        derived: Derived,
        control: &Control,
    ) -> Result<Vec<f64>> {
        let mut output = self.zeroed_shap_values(table, derived)?;
        self.add_shap_values(table, derived, 1.0, &mut output, control).map(|()| output)
    }

    pub(crate) fn zeroed_shap_values(&self, table: &Table, derived: Derived) -> Result<Vec<f64>> {
        let columns = derived.n_columns(self.n_features())?;
        zeroed(self.count_rows(table)?, columns.saturating_mul(self.value_width()))
    }

    /// Adds the SHAP values, times `share`, to `output`.
    pub(crate) fn add_shap_values(
        &self,
        table: &Table,
        derived: Derived,
        share: f64,
        output: &mut [f64],
        control: &Control,
    ) -> Result<()> {
        let mut plan = Plan::new(self, derived)?;
        plan.points.iter_mut().for_each(|point| point.weight *= share);
        let row_width = plan.row_width;
        let task_rows = TASK_NODES.div_ceil(self.node_count());
        let task_rows = task_rows.min((output.len() / row_width).div_ceil(parallel::threads()));
        let task_rows = task_rows.max(1).next_multiple_of(LANES);
        let numbers = (plan.depth + 1).saturating_mul(plan.points.len()) + plan.features.len();
        let is_small = numbers.saturating_mul(self.value_width()) <= MOST_BLOCK_NUMBERS;
        let task_rows = if is_small { task_rows } else { 1 };
        let tasks = output.chunks_mut(task_rows.saturating_mul(row_width)).enumerate();
        parallel::map(memory::collect(tasks)?, |(task, output)| {
            let rows = (table, task * task_rows);
            match output.len() / row_width {
                ..FEWEST_BLOCK_ROWS => plan.explain::<1>(rows, output, control),
                _ => plan.explain::<LANES>(rows, output, control),
            }
        })
        .map(drop)
    }
}
