//! Checking that a schema is well formed, and describes its trees.

use std::collections::HashSet;

use super::validate::ensure;
use super::{Feature, Fitted, Kind, Scalar, Schema, Score};
use crate::tree::{BY_LEVELS, Nodes};
use crate::{Criterion, Part, Result, Values};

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
    let is_share = |share: f64| (0.0..=1.0).contains(&share);
    let is_split = |node: u32| (node as usize) < tree.node_count() && !tree.is_leaf(node as usize);
    let sound = schema.support.iter().all(|&(node, share)| is_split(node) && is_share(share));
    ensure!(sound, "a recorded support is no share, or is not that of a split");
    let sound = schema.search.as_ref().is_none_or(|it| {
        (0.0..f64::INFINITY).contains(&it.category_penalty)
            && [0, tree.n_features()].contains(&it.monotonic.len())
            && it.monotonic.iter().all(|sign| (-1..=1).contains(sign))
    });
    ensure!(sound, "the recorded limits of the search are out of range");
    let sound = columns.iter().filter_map(|it| it.missing_share).all(is_share);
    ensure!(sound, "a column's share of missing values is out of range");
    let decimal = reading.as_ref().and_then(|reading| reading.decimal);
    ensure!(matches!(decimal, None | Some('.' | ',')), "the decimal mark is no point or comma");
    // For each of the tree's features, its column's name and its number of levels if it is split by them.
    let own = columns
        .iter()
        .map(|it| (&*it.name, (it.kind == Kind::Category).then_some(it.levels.len())));
    let parts =
        columns.iter().flat_map(|it| it.calendar.iter().map(|part| (&*it.name, part.levels())));
    let features: Vec<_> = own.chain(parts).collect();
    ensure!(features.len() == tree.n_features(), "its columns do not match the tree's");
    ensure!(targets.len() == tree.n_outputs(), "its targets do not match the tree's");
    let mut names = HashSet::new();
    for Feature { name, kind, levels, calendar, .. } in columns {
        ensure!(names.insert(name), "two columns are named {name:?}");
        let has_levels = matches!(kind, Kind::Category | Kind::Ordered);
        ensure!(has_levels || levels.is_empty(), "column {name:?} has levels but is no category");
        ensure!(are_distinct(levels), "column {name:?} has a malformed or repeated level");
        let has =
            |part: &Part| *kind == Kind::Datetime || *kind == Kind::Date && *part != Part::Hour;
        let sound = calendar.iter().all(has) && calendar.is_sorted_by(|a, b| a < b);
        ensure!(sound, "the calendar parts of column {name:?} do not suit it");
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
        let is_poisson = tree.criterion() == Criterion::Poisson;
        ensure!(is_poisson || target.exposure.is_none(), "only a Poisson tree has an exposure");
    }
    fitted.trees().iter().try_for_each(|tree| check_split_kinds(tree.nodes(), &features))
}

fn check_split_kinds(nodes: &Nodes, features: &[(&str, Option<usize>)]) -> Result<()> {
    for (branch, flags) in nodes.branches.iter().zip(&nodes.flags) {
        let (name, levels) = features[branch.feature as usize];
        let suits = (flags & BY_LEVELS != 0) == levels.is_some();
        ensure!(suits, "a split does not suit the kind or levels of column {name:?}");
    }
    for set in &nodes.level_sets {
        let (name, levels) = features[nodes.branches[set.split as usize].feature as usize];
        let suits = nodes.codes[set.start..set.end].iter().all(|&it| Some(it as usize) < levels);
        ensure!(suits, "a split does not suit the kind or levels of column {name:?}");
    }
    Ok(())
}
