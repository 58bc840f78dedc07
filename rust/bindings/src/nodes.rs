//! A tree's nodes as arrays, under scikit-learn's names and with its marks for leaves.

use numpy::{Element, IntoPyArray};
use oxcart::{Rule, Tree, memory};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::errors::to_python;

const NO_CHILD: i64 = -1;
const NO_FEATURE: i64 = -2;
const NO_THRESHOLD: f64 = -2.0;

/// The value below the threshold, the threshold, and the value above it.
fn cut(tree: &Tree, node: usize) -> [f64; 3] {
    match tree.split(node).map(|split| split.rule) {
        Some(Rule::Threshold { threshold, below, above }) => [below, threshold, above],
        Some(Rule::Levels { .. }) => [f64::NAN; 3],
        None => [NO_THRESHOLD; 3],
    }
}

struct Arrays<'py>(Bound<'py, PyDict>, usize);

impl Arrays<'_> {
    fn set<T: Element>(&self, name: &str, of_node: impl Fn(usize) -> T) -> PyResult<()> {
        let values = memory::collect((0..self.1).map(of_node)).map_err(to_python)?;
        self.0.set_item(name, values.into_pyarray(self.0.py()))
    }
}

pub fn arrays<'py>(py: Python<'py>, tree: &Tree) -> PyResult<Bound<'py, PyDict>> {
    let arrays = Arrays(PyDict::new(py), tree.node_count());
    for (side, name) in ["children_left", "children_right"].into_iter().enumerate() {
        arrays.set(name, |node| tree.children(node).map_or(NO_CHILD, |pair| pair[side] as i64))?;
    }
    for (place, name) in ["below", "threshold", "above"].into_iter().enumerate() {
        arrays.set(name, |node| cut(tree, node)[place])?;
    }
    let split = |node| tree.split(node);
    arrays.set("feature", |node| split(node).map_or(NO_FEATURE, |it| it.feature.into()))?;
    arrays.set("gain", |node| split(node).map_or(0.0, |it| it.gain))?;
    arrays.set("given", |node| tree.is_given(node))?;
    arrays.set("saw_missing", |node| split(node).is_some_and(|it| it.saw_missing))?;
    arrays
        .set("missing_go_to_left", |node| split(node).map_or(0, |it| u8::from(it.missing_left)))?;
    arrays.set("impurity", |node| tree.stats(node).impurity)?;
    arrays.set("n_node_samples", |node| i64::from(tree.stats(node).n_rows))?;
    arrays.set("weighted_n_node_samples", |node| tree.stats(node).weight)?;
    let (parents, depths) =
        (tree.parents().map_err(to_python)?, tree.node_depths().map_err(to_python)?);
    arrays.set("parent", |node| if node == 0 { NO_CHILD } else { parents[node].into() })?;
    arrays.set("depth", |node| i64::from(depths[node]))?;
    Ok(arrays.0)
}

/// Each category split's node, left codes and right codes.
pub fn levels(tree: &Tree) -> Vec<(usize, &[u32], &[u32])> {
    (0..tree.node_count())
        .filter_map(|node| match tree.split(node)?.rule {
            Rule::Levels { left, right } => Some((node, left, right)),
            Rule::Threshold { .. } => None,
        })
        .collect()
}
