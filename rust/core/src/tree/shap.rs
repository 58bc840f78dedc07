//! Exact Shapley values (path-dependent TreeSHAP), where an unknown column follows both children by their training weight.
//!
//! On the path to a leaf, let `z` be the share of weight that passes a column's splits, and `o` be
//! 1 if the row passes them all and 0 if not. The leaf gives column `i` its value times
//! `(oᵢ − zᵢ) ∫₀¹ ∏ (zⱼ(1 − t) + oⱼt) dt`, with the product over the path's other columns.
//! That integrand is a polynomial, so Gauss–Legendre quadrature is exact. Its factors lie in
//! [0, 1], so nothing cancels or overflows however deep the tree is. The products are shared
//! down the tree and summed back up it, and a row costs nodes × points.

use std::f64::consts::PI;

use super::sparse_stack::SparseStack;
use super::structure::Visit;
use crate::memory::zeroed;
use crate::{Control, Error, Result, Table, Tree, Values, memory, parallel};

/// The most different columns on one path.
const MAX_PATH_COLUMNS: usize = 4_096;
/// About how many nodes one task visits.
const TASK_NODES: usize = 1 << 16;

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
    /// The column that the parent tests.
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
    points: Vec<Point>,
    /// Taken off a regression tree's values, so that a large offset costs no digits.
    centre: Option<Vec<f64>>,
}

/// One task's working memory.
struct Scratch {
    /// Whether the row passes a node's edge and those above it of the same column.
    passes: Vec<bool>,
    /// The product at each point, for each node on the current path.
    products: Vec<f64>,
    /// The sum of value × product over the leaves of each finished subtree.
    sums: SparseStack,
    factors: Vec<f64>,
}

impl<'a> Plan<'a> {
    fn new(tree: &'a Tree) -> Result<Self> {
        let root = Edge {
            parent: 0,
            column: 0,
            is_left: false,
            share: 1.0,
            earlier_share: 1.0,
            earlier: 0,
        };
        let mut edges = memory::filled(tree.node_count(), root)?;
        for (parent, children) in tree.splits() {
            let column = tree.split(parent).map_or(0, |split| split.feature);
            for (side, share) in tree.child_shares(children).into_iter().enumerate() {
                edges[children[side]] = Edge { parent, column, is_left: side == 0, share, ..root };
            }
        }
        let mut latest: Vec<usize> = zeroed(tree.n_features(), 1)?;
        let (mut columns, mut most_columns) = (0, 1);
        tree.walk(0, |visit| {
            let (Visit::Enter(node) | Visit::Leave(node)) = visit;
            if node == 0 {
                return Ok(());
            }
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
        Ok(Self { tree, edges, points, centre })
    }

    fn scratch(&self) -> Result<Scratch> {
        Ok(Scratch {
            passes: memory::filled(self.edges.len(), true)?,
            products: zeroed(self.tree.depth()? + 1, self.points.len())?,
            sums: SparseStack::new(self.points.len()),
            factors: vec![0.0; self.points.len()],
        })
    }

    /// Adds one row's values to `output`, which is columns × [`Tree::value_width`].
    fn explain(
        &self,
        cell: impl Fn(usize) -> f64,
        scratch: &mut Scratch,
        control: &Control,
        output: &mut [f64],
    ) -> Result<()> {
        let Scratch { passes, products, sums, factors } = scratch;
        let (lanes, width) = (self.points.len(), self.tree.value_width());
        let mut depth = 0;
        products[..lanes].fill(1.0);
        sums.clear();
        self.tree.walk(0, |visit| {
            let (Visit::Enter(node) | Visit::Leave(node)) = visit;
            let edge = self.edges[node];
            if node == 0 {
                return Ok(());
            }
            let (column, passed) = (edge.column as usize, passes[edge.earlier]);
            let (before, after) = (edge.earlier_share, edge.earlier_share * edge.share);
            if let Visit::Enter(_) = visit {
                passes[node] = passed && {
                    let split = self.tree.split(edge.parent);
                    split.is_some_and(|split| split.goes_left(cell(column)) == edge.is_left)
                };
                let (above, own) = products[depth * lanes..][..2 * lanes].split_at_mut(lanes);
                depth += 1;
                let known = f64::from(u8::from(passes[node]));
                for ((own, above), Point { at, rest, .. }) in
                    own.iter_mut().zip(above).zip(&self.points)
                {
                    let ratio = || (after * rest + known * at) / (before * rest + at);
                    *own = *above * if passed { ratio() } else { edge.share };
                }
                return control.check();
            }
            if !self.tree.is_leaf(node) {
                sums.add_top_two()?;
            } else {
                self.open_leaf(node, &products[depth * lanes..][..lanes], sums)?;
            }
            depth -= 1;
            // The edge replaces the term of the column's earlier edge. Once the row has failed
            // one, the term is -1 / (1 - t) whatever the share, and nothing changes.
            if passed {
                for (factor, point) in factors.iter_mut().zip(&self.points) {
                    let term = |share: f64| (1.0 - share) / (share * point.rest + point.at);
                    let own = if passes[node] { term(after) } else { -1.0 / point.rest };
                    *factor = point.weight * (own - term(before));
                }
                let (places, sums) = sums.top();
                for (&place, sums) in places.iter().zip(sums.chunks_exact(lanes)) {
                    let integral: f64 = sums.iter().zip(&*factors).map(|(a, b)| a * b).sum();
                    output[column * width + place as usize] += integral;
                }
            }
            Ok(())
        })
    }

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
    fn child_shares(&self, children: [usize; 2]) -> [f64; 2] {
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
    /// [`Tree::expected_value`], they give [`Tree::predict_values`].
    pub fn shap_values(&self, table: &Table, control: &Control) -> Result<Vec<f64>> {
        let mut output = self.zeroed_shap_values(table)?;
        self.add_shap_values(table, 1.0, &mut output, control).map(|()| output)
    }

    pub(crate) fn zeroed_shap_values(&self, table: &Table) -> Result<Vec<f64>> {
        zeroed(self.count_rows(table)?, self.n_features().saturating_mul(self.value_width()))
    }

    /// Adds the SHAP values, times `share`, to `output`.
    pub(crate) fn add_shap_values(
        &self,
        table: &Table,
        share: f64,
        output: &mut [f64],
        control: &Control,
    ) -> Result<()> {
        let mut plan = Plan::new(self)?;
        plan.points.iter_mut().for_each(|point| point.weight *= share);
        let row_width = self.n_features().saturating_mul(self.value_width());
        let task_rows = TASK_NODES.div_ceil(self.node_count());
        let tasks = output.chunks_mut(task_rows.saturating_mul(row_width)).enumerate();
        parallel::map(memory::collect(tasks)?, |(task, output)| {
            control.check()?;
            let mut scratch = plan.scratch()?;
            for (row, output) in (task * task_rows..).zip(output.chunks_exact_mut(row_width)) {
                plan.explain(|column| table.get(row, column), &mut scratch, control, output)?;
            }
            Ok(())
        })
        .map(drop)
    }
}
