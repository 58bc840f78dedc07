//! Checking everything that the rest of the crate assumes of a tree and its schema.

use std::collections::HashSet;
use std::fmt::Display;

use super::{Feature, Fitted, Kind, Scalar, Schema, Score};
use crate::tree::MAX_NODES;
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

/// What would be a caller's mistake is damage when it comes from a file.
pub(super) fn refused_as_damaged(error: Error) -> Error {
    match error {
        Error::OutOfMemory { .. } => error,
        _ => damaged(error),
    }
}

pub(super) fn check_tree(tree: &Tree) -> Result<()> {
    let (nodes, n_features) = (tree.node_count(), tree.n_features());
    ensure!((1..=MAX_COUNT).contains(&n_features), "it must have 1 to {MAX_COUNT} columns");
    check_links(tree)?;
    for id in 0..nodes {
        check_node(id, tree)?;
        tree.split(id).map_or(Ok(()), |split| check_split(id, split, n_features))?;
    }
    let for_classes = matches!(tree.criterion(), Criterion::Gini | Criterion::Entropy);
    match tree.values() {
        Values::Classes(weights) if for_classes => check_classes(weights, tree)?,
        Values::Numbers { n_outputs, values } if !for_classes => {
            let fits = *n_outputs > 0 && nodes.checked_mul(*n_outputs) == Some(values.len());
            ensure!(fits, "it needs a value for each node and output");
            ensure!(values.iter().all(|value| value.is_finite()), "a value is not finite");
        }
        _ => return Err(damaged("its criterion does not suit its values")),
    }
    Ok(())
}

fn check_links(tree: &Tree) -> Result<()> {
    let nodes = tree.node_count();
    ensure!((1..=MAX_NODES).contains(&nodes), "it must have 1 to {MAX_NODES} nodes");
    let mut has_parent = memory::filled(nodes, false)?;
    for id in 0..nodes {
        for child in tree.children(id).into_iter().flatten() {
            ensure!(child < nodes, "node {id}'s child {child} is out of range");
            ensure!(child > id, "node {id}'s child {child} is not after it, so it may be cyclic");
            ensure!(!has_parent[child], "node {child} has two parents");
            has_parent[child] = true;
        }
        ensure!(id == 0 || has_parent[id], "node {id} has no parent");
    }
    Ok(())
}

fn check_node(id: usize, tree: &Tree) -> Result<()> {
    let node = tree.stats(id);
    ensure!((1..=MAX_COUNT).contains(&(node.n_rows as usize)), "node {id}'s rows are out of range");
    ensure!(node.weight > 0.0 && node.weight.is_finite(), "node {id}'s weight is out of range");
    ensure!(node.impurity >= 0.0, "node {id}'s impurity is negative");
    if let Some([left, right]) = tree.children(id).map(|pair| pair.map(|child| tree.stats(child))) {
        let rows_add_up = left.n_rows.checked_add(right.n_rows) == Some(node.n_rows);
        ensure!(rows_add_up, "node {id}'s rows are not the sum of its children's");
        ensure!((left.weight + right.weight).is_finite(), "node {id}'s children weigh too much");
    }
    Ok(())
}

fn rises(codes: &[u32]) -> bool {
    codes.is_sorted_by(|a, b| a < b)
}

fn check_split(id: usize, split: SplitRef, n_features: usize) -> Result<()> {
    ensure!((split.feature as usize) < n_features, "node {id}'s feature is out of range");
    // A gain is a share, but rounding may take it just past 1.
    ensure!((0.0..2.0).contains(&split.gain), "node {id}'s gain is out of range");
    match split.rule {
        Rule::Threshold { threshold, below, above } => {
            let on_presence = [below, threshold, above] == [f64::INFINITY; 3];
            let in_gap = below <= threshold && threshold < above;
            ensure!(on_presence || in_gap, "node {id}'s threshold is not between its neighbours");
        }
        Rule::Levels { left, right } => {
            let apart = left.iter().all(|code| right.binary_search(code).is_err());
            let sound = rises(left) && rises(right) && apart && left.len() + right.len() > 0;
            ensure!(sound, "node {id}'s levels are empty, unsorted or repeated");
        }
    }
    Ok(())
}

fn check_classes(all: &ClassWeights, tree: &Tree) -> Result<()> {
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
    for id in 0..nodes {
        let (mut own, mut own_weights) = all.of_leaf(id);
        ensure!(rises(own), "node {id}'s classes are unsorted or repeated");
        let mut end = 0;
        for (count, total) in n_classes.iter().zip(&mut totals).take_while(|_| tree.is_leaf(id)) {
            end += count;
            let in_output = own.partition_point(|&class| class < end);
            ensure!(in_output > 0, "leaf {id} lacks a class, or its class is out of range");
            *total += own_weights[..in_output].iter().sum::<f64>();
            (own, own_weights) = (&own[in_output..], &own_weights[in_output..]);
        }
        ensure!(own.is_empty(), "node {id} has a class that is out of range or out of place");
    }
    ensure!(totals.iter().all(|total| total.is_finite()), "the class weights are too large");
    if let Some(counts) = counts {
        ensure!(counts.len() == classes.len(), "the class counts do not match the class weights");
        for id in (0..nodes).filter(|&id| tree.is_leaf(id)) {
            let rows: u64 = counts[starts[id]..starts[id + 1]].iter().map(|&n| u64::from(n)).sum();
            let expected = u64::from(tree.stats(id).n_rows) * n_classes.len() as u64;
            ensure!(rows == expected, "leaf {id}'s class counts do not add up to its rows");
        }
    }
    if let Some(second) = constrained {
        let sound = second.len() == nodes && second.iter().all(|p| (0.0..=1.0).contains(p));
        ensure!(sound, "it needs a constrained probability from 0 to 1 for each node");
    }
    Ok(())
}

/// Whether the labels are well formed, and differ by value as Python compares them.
fn are_distinct(labels: &[Scalar]) -> bool {
    #[derive(PartialEq, Eq, Hash)]
    enum Key<'a> {
        Whole(i128),
        Float(u64),
        Text(&'a str),
        Spelled(&'a str),
    }
    let mut seen = HashSet::new();
    labels.iter().all(|label| {
        seen.insert(match *label {
            Scalar::Bool(value) => Key::Whole(value.into()),
            Scalar::Int(value) => Key::Whole(value.into()),
            Scalar::Unsigned(value) => Key::Whole(value.into()),
            Scalar::Float(value) if !value.is_finite() => return false,
            Scalar::Float(value) if value == value as i128 as f64 => Key::Whole(value as i128),
            Scalar::Float(value) => Key::Float(value.to_bits()),
            Scalar::Text(ref text) => Key::Text(text),
            Scalar::Spelled { ref number } => {
                let digits = number.strip_prefix('-').unwrap_or(number);
                let whole = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
                if !whole && digits != "inf" {
                    return false;
                }
                Key::Spelled(number)
            }
        })
    })
}

pub(super) fn check_schema(schema: &Schema, fitted: &Fitted) -> Result<()> {
    let tree = fitted.first();
    let Schema { columns, targets, reading, scores, .. } = schema;
    for Score { name, value, baseline, error, .. } in scores {
        let finite = [Some(*value), *baseline, *error].into_iter().flatten().all(f64::is_finite);
        ensure!(finite, "the score {name:?} is not finite");
    }
    let decimal = reading.as_ref().and_then(|reading| reading.decimal);
    ensure!(matches!(decimal, None | Some('.' | ',')), "the decimal mark is no point or comma");
    ensure!(columns.len() == tree.n_features(), "its columns do not match the tree's");
    ensure!(targets.len() == tree.n_outputs(), "its targets do not match the tree's");
    let mut names = HashSet::new();
    for Feature { name, kind, levels, .. } in columns {
        ensure!(names.insert(name), "two columns are named {name:?}");
        let has_levels = matches!(kind, Kind::Category | Kind::Ordered);
        ensure!(has_levels || levels.is_empty(), "column {name:?} has levels but is no category");
        ensure!(are_distinct(levels), "column {name:?} has a malformed or repeated level");
    }
    for (output, target) in targets.iter().enumerate() {
        let count = match tree.values() {
            Values::Classes(weights) => Some(weights.n_classes[output] as usize),
            Values::Numbers { .. } => None,
        };
        let classes = target.classes.as_deref();
        let sound = classes.map(<[_]>::len) == count && classes.is_none_or(are_distinct);
        ensure!(sound, "the classes of output {output} are repeated or do not match the tree's");
        let sound = target.class_weights.as_ref().is_none_or(|factors| {
            Some(factors.len()) == count && factors.iter().all(|it| *it >= 0.0 && it.is_finite())
        });
        ensure!(sound, "the class weights of output {output} do not suit its classes");
    }
    fitted.trees().iter().try_for_each(|tree| check_split_kinds(tree, columns))
}

fn check_split_kinds(tree: &Tree, columns: &[Feature]) -> Result<()> {
    for id in 0..tree.node_count() {
        let Some(split) = tree.split(id) else { continue };
        let Feature { name, kind, levels, .. } = &columns[split.feature as usize];
        let suits = match split.rule {
            Rule::Threshold { .. } => *kind != Kind::Category,
            Rule::Levels { left, right } => {
                *kind == Kind::Category
                    && left.iter().chain(right).all(|&code| (code as usize) < levels.len())
            }
        };
        ensure!(suits, "node {id}'s split does not suit the kind or levels of column {name:?}");
    }
    Ok(())
}
