//! Checking everything that the rest of the crate assumes of a tree.

use std::fmt::Display;

use crate::tree::{MAX_NODES, Nodes};
use crate::{ClassWeights, Criterion, Error, Result, Rule, SplitRef, Tree, Values, memory};

/// The most rows, columns or classes.
const MAX_COUNT: usize = i32::MAX as usize;

pub(super) fn damaged(problem: impl Display) -> Error {
    Error::Model(format!("the model is damaged or has been edited: {problem}"))
}

macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::model::validate::damaged(format_args!($($message)+)));
        }
    };
}
pub(super) use ensure;

pub(super) fn check_tree(tree: &Tree) -> Result<()> {
    let (nodes, n_features) = (tree.node_count(), tree.n_features());
    ensure!((1..=MAX_COUNT).contains(&n_features), "it must have 1 to {MAX_COUNT} columns");
    ensure!((1..=MAX_NODES).contains(&nodes), "it must have 1 to {MAX_NODES} nodes");
    let (splits, leaves) = tree.nodes().splits_and_leaves()?;
    check_links(tree.nodes(), &splits)?;
    check_stats(tree.nodes(), &splits, &leaves)?;
    for (index, &id) in splits.iter().enumerate() {
        check_split(id, tree.nodes().split(index), n_features)?;
    }
    let for_classes = matches!(tree.criterion(), Criterion::Gini | Criterion::Entropy);
    match tree.values() {
        Values::Classes(weights) if for_classes => check_classes(weights, tree, &leaves)?,
        Values::Numbers { n_outputs, values } if !for_classes => {
            let fits = *n_outputs > 0 && nodes.checked_mul(*n_outputs) == Some(values.len());
            ensure!(fits, "it needs a value for each node and output");
            ensure!(values.iter().all(|value| value.is_finite()), "a value is not finite");
        }
        _ => return Err(damaged("its criterion does not suit its values")),
    }
    check_moments(tree)
}

pub(super) fn check_moments(tree: &Tree) -> Result<()> {
    if let Some(moments) = tree.leaf_moments() {
        let leaves = (0..tree.node_count()).filter(|&node| tree.is_leaf(node));
        let count: usize = leaves.map(|leaf| tree.kept_moments(leaf)).sum();
        let sound = moments.len() == count && moments.iter().all(|&it| it >= 0.0);
        ensure!(sound, "its moments are negative or do not match its leaves");
    }
    Ok(())
}

fn check_links(nodes: &Nodes, splits: &[u32]) -> Result<()> {
    let mut has_parent = memory::filled(nodes.len(), false)?;
    for (&id, branch) in splits.iter().zip(&nodes.branches) {
        for child in nodes.children_of(id as usize, branch.right) {
            ensure!(child < nodes.len(), "node {id}'s child {child} is out of range");
            let is_after = child > id as usize;
            ensure!(is_after, "node {id}'s child {child} is not after it, so it may be cyclic");
            ensure!(!has_parent[child], "node {child} has two parents");
            has_parent[child] = true;
        }
    }
    ensure!(nodes.len() == 2 * splits.len() + 1, "a node other than the root has no parent");
    Ok(())
}

fn check_stats(nodes: &Nodes, splits: &[u32], leaves: &[u32]) -> Result<()> {
    let check = |id: u32, impurity: f64| {
        let (rows, weight) = (nodes.n_rows(id as usize) as usize, nodes.weight(id as usize));
        ensure!((1..=MAX_COUNT).contains(&rows), "node {id}'s rows are out of range");
        ensure!(weight > 0.0 && weight <= f64::MAX, "node {id}'s weight is out of range");
        ensure!(impurity >= 0.0, "node {id}'s impurity is negative");
        Ok(())
    };
    for (index, &id) in leaves.iter().enumerate() {
        check(id, nodes.leaf_impurities.get_or(index, 0.0))?;
    }
    for (&id, branch) in splits.iter().zip(&nodes.branches) {
        check(id, branch.impurity)?;
        let [left, right] = nodes.children_of(id as usize, branch.right);
        let rows = nodes.n_rows(left).checked_add(nodes.n_rows(right));
        let add_up = rows == Some(nodes.n_rows(id as usize));
        ensure!(add_up, "node {id}'s rows are not the sum of its children's");
        let weight = nodes.weight(left) + nodes.weight(right);
        ensure!(weight.is_finite(), "node {id}'s children weigh too much");
    }
    Ok(())
}

fn rises(codes: &[u32]) -> bool {
    codes.is_sorted_by(|a, b| a < b)
}

#[inline]
fn check_split(id: u32, split: SplitRef, n_features: usize) -> Result<()> {
    ensure!((split.feature as usize) < n_features, "node {id}'s feature is out of range");
    // A gain is a share, but rounding may take it just past 1.
    ensure!((0.0..2.0).contains(&split.gain), "node {id}'s gain is out of range");
    match split.rule {
        Rule::Threshold { threshold, below, above } => {
            let on_presence = [below, threshold, above] == [f64::INFINITY; 3];
            let is_between = below <= threshold && threshold < above;
            ensure!(
                on_presence || is_between,
                "node {id}'s threshold is not between its neighbours"
            );
        }
        Rule::Levels { left, right } => {
            let apart = left.iter().all(|code| right.binary_search(code).is_err());
            let sound = rises(left) && rises(right) && apart && left.len() + right.len() > 0;
            ensure!(sound, "node {id}'s levels are empty, unsorted or repeated");
        }
    }
    Ok(())
}

fn check_classes(all: &ClassWeights, tree: &Tree, leaves: &[u32]) -> Result<()> {
    let ClassWeights { n_classes, starts, classes, weights, counts, constrained } = all;
    let nodes = tree.node_count();
    let total: u64 = n_classes.iter().copied().map(u64::from).sum();
    let counted = (1..=MAX_COUNT as u64).contains(&total) && !n_classes.contains(&0);
    ensure!(counted, "it must have 1 to {MAX_COUNT} classes, and some in every output");
    ensure!(
        starts.len() == nodes + 1 && [classes.len(), weights.len()] == [starts[nodes]; 2],
        "the lists of class weights do not match the nodes"
    );
    ensure!(weights.iter().all(|&weight| weight > 0.0), "a class weight is not positive");
    let mut totals = memory::filled(n_classes.len(), 0.0_f64)?;
    let (leaves, mut in_leaves) = (leaves.iter().map(|&leaf| leaf as usize), 0);
    for id in leaves.clone() {
        let (mut own, mut own_weights) = all.of_leaf(id);
        in_leaves += own.len();
        ensure!(rises(own), "node {id}'s classes are unsorted or repeated");
        let mut end = 0;
        for (count, total) in n_classes.iter().zip(&mut totals) {
            end += count;
            let in_output = own.partition_point(|&class| class < end);
            ensure!(in_output > 0, "leaf {id} lacks a class, or its class is out of range");
            *total += own_weights[..in_output].iter().sum::<f64>();
            (own, own_weights) = (&own[in_output..], &own_weights[in_output..]);
        }
        ensure!(own.is_empty(), "leaf {id} has a class that is out of range");
    }
    ensure!(in_leaves == classes.len(), "a node that is not a leaf has classes");
    ensure!(totals.iter().all(|total| total.is_finite()), "the class weights are too large");
    if let Some(counts) = counts {
        ensure!(counts.len() == classes.len(), "the class counts do not match the class weights");
        for id in leaves {
            let rows: u64 = counts[starts[id]..starts[id + 1]].iter().map(|&n| u64::from(n)).sum();
            let expected = u64::from(tree.nodes().n_rows(id)) * n_classes.len() as u64;
            ensure!(rows == expected, "leaf {id}'s class counts do not add up to its rows");
        }
    }
    if let Some(second) = constrained {
        let sound = second.len() == nodes && second.iter().all(|p| (0.0..=1.0).contains(p));
        ensure!(sound, "it needs a constrained probability from 0 to 1 for each node");
    }
    Ok(())
}
