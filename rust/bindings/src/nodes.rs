//! A tree's nodes as arrays, under scikit-learn's names and with its marks for leaves.

use oxcart::{Node, Rule};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::tree::field;

const NO_CHILD: i64 = -1;
const NO_FEATURE: i64 = -2;
const NO_THRESHOLD: f64 = -2.0;

/// The value below the threshold, the threshold, and the value above it.
fn cut(node: &Node) -> [f64; 3] {
    match node.split.as_ref().map(|split| &split.rule) {
        Some(&Rule::Threshold { threshold, below, above }) => [below, threshold, above],
        Some(Rule::Levels { .. }) => [f64::NAN; 3],
        None => [NO_THRESHOLD; 3],
    }
}

pub fn arrays<'py>(py: Python<'py>, nodes: &[Node]) -> PyResult<Bound<'py, PyDict>> {
    let arrays = PyDict::new(py);
    macro_rules! set {
        ($name:expr, $get:expr) => {
            arrays.set_item($name, field(py, nodes, $get)?)?
        };
    }
    for (side, name) in ["children_left", "children_right"].into_iter().enumerate() {
        set!(name, |node| node.branches().map_or(NO_CHILD, |children| children[side] as i64));
    }
    for (place, name) in ["below", "threshold", "above"].into_iter().enumerate() {
        set!(name, |node| cut(node)[place]);
    }
    set!("feature", |node| node.split.as_ref().map_or(NO_FEATURE, |split| split.feature.into()));
    set!("gain", |node| node.split.as_ref().map_or(0.0, |split| split.gain));
    set!("saw_missing", |node| node.split.as_ref().is_some_and(|split| split.saw_missing));
    set!("missing_go_to_left", |node| {
        u8::from(node.split.as_ref().is_some_and(|split| split.missing_left))
    });
    set!("impurity", |node| node.impurity);
    set!("n_node_samples", |node| i64::from(node.n_rows));
    set!("weighted_n_node_samples", |node| node.weight);
    Ok(arrays)
}

/// Each category split's node, left codes and right codes.
pub fn levels(nodes: &[Node]) -> Vec<(usize, &[u32], &[u32])> {
    (nodes.iter().enumerate())
        .filter_map(|(id, node)| match &node.split.as_ref()?.rule {
            Rule::Levels { left, right } => Some((id, &**left, &**right)),
            Rule::Threshold { .. } => None,
        })
        .collect()
}
