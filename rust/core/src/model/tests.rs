//! Random trees, which owe nothing to the learner, against plain recursive definitions.

use ndarray::{Array2, ShapeBuilder};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Encoding, Fitted, Forest, decode, encode};
use crate::{
    Column, Compressed, Control, Criterion, Major, NodeStats, Objective, Outputs, Rule, Split,
    Table, Tree, TreeBuilder, TreeInfo, parallel,
};

const COLUMNS: usize = 4;
const CELLS: [f64; 11] =
    [f64::NAN, f64::NEG_INFINITY, -1.0, 0.0, 0.5, 1.0, 2.0, 31.0, 32.0, 9_000.0, f64::INFINITY];

fn any_split() -> impl Strategy<Value = Split> {
    let threshold = (1..CELLS.len()).prop_map(|at| {
        let above = *CELLS.get(at + 1).unwrap_or(&f64::INFINITY);
        Rule::Threshold { threshold: CELLS[at], below: CELLS[at], above }
    });
    // The last code is too large for a bit set.
    let levels = prop::sample::subsequence(vec![0, 1, 2, 31, 32, 9_000], 3).prop_map(|codes| {
        Rule::Levels { left: [codes[1]].into(), right: [codes[0], codes[2]].into() }
    });
    // Thirtieths tie often, and their sums round.
    let gain = (0..4).prop_map(|steps| f64::from(steps) / 30.0);
    (0..COLUMNS as u32, prop_oneof![threshold, levels], any::<bool>(), gain).prop_map(
        |(feature, rule, missing_left, gain)| Split {
            feature,
            rule,
            missing_left,
            saw_missing: false,
            given: false,
            gain,
        },
    )
}

/// A regression tree of any shape, numbered as best-first growth numbers it.
fn any_tree() -> impl Strategy<Value = Tree> {
    prop::collection::vec((any_split(), any::<prop::sample::Index>()), 0..40).prop_map(|splits| {
        let (mut nodes, mut leaves) = (vec![None], vec![0]);
        for (split, pick) in splits {
            let (node, left) = (leaves.swap_remove(pick.index(leaves.len())), nodes.len());
            nodes[node] = Some((split, left));
            nodes.extend([None, None]);
            leaves.extend([left, left + 1]);
        }
        let mut rows = vec![1; nodes.len()];
        for (node, branch) in nodes.iter().enumerate().rev() {
            branch.iter().for_each(|&(_, left)| rows[node] = rows[left] + rows[left + 1]);
        }
        let mut builder = TreeBuilder::default();
        for (node, (branch, n_rows)) in nodes.iter().zip(rows).enumerate() {
            let stats = NodeStats { n_rows, weight: n_rows.into(), impurity: 1.0 };
            let value = [(node as f64).sin()];
            if let Some((split, left)) = branch {
                builder.push_split(stats, split.as_ref(), value).unwrap();
                builder.set_children(*left as u32);
            } else {
                builder.push_leaf(stats, value).unwrap();
            }
        }
        let (criterion, outputs) = (Criterion::SquaredError, Outputs::Numbers(1));
        builder
            .finish(TreeInfo { criterion, n_features: COLUMNS, outputs, weighted: false })
            .unwrap()
    })
}

fn any_rows(most: usize) -> impl Strategy<Value = Vec<[f64; COLUMNS]>> {
    prop::collection::vec(prop::array::uniform4(prop::sample::select(&CELLS[..])), 0..most)
}

fn descend(tree: &Tree, node: usize, row: &[f64]) -> usize {
    let Some((split, children)) = tree.split(node).zip(tree.children(node)) else { return node };
    let side = usize::from(!split.goes_left(row[split.feature as usize]));
    descend(tree, children[side], row)
}

/// The gain less `alpha` a split, and the leaves, of the smallest best subtree under `node`.
fn best_subtree(tree: &Tree, node: usize, alpha: f64) -> (f64, usize) {
    let Some((split, children)) = tree.split(node).zip(tree.children(node)) else {
        return (0.0, 1);
    };
    let [left, right] = children.map(|child| best_subtree(tree, child, alpha));
    let profit = split.gain - alpha + left.0 + right.0;
    if profit > 1e-12 { (profit, left.1 + right.1) } else { (0.0, 1) }
}

/// The leaves and the gain of every subtree under `node`, keeping the best gain of each size.
fn every_subtree(tree: &Tree, node: usize) -> Vec<(usize, f64)> {
    let mut all = vec![(1, 0.0)];
    if let Some((split, children)) = tree.split(node).zip(tree.children(node)) {
        let [left, right] = children.map(|child| every_subtree(tree, child));
        for (a, b) in left.iter().flat_map(|a| right.iter().map(move |b| (a, b))) {
            all.push((a.0 + b.0, split.gain + a.1 + b.1));
        }
    }
    all.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
    all.dedup_by_key(|subtree| subtree.0);
    all
}

/// With so many columns, the router's steps have no room for the last ones or for a far child.
#[test]
fn splits_that_are_too_large_for_a_step_still_route() {
    let (splits, columns) = (200_u32, (1 << 24) + 2);
    let column_of = |split: u32| if split.is_multiple_of(3) { columns - 1 } else { 5 };
    let stats = |n_rows: u32| NodeStats { n_rows, weight: n_rows.into(), impurity: 1.0 };
    let mut builder = TreeBuilder::default();
    for split in 0..splits {
        let below = f64::from(splits - split);
        let rule = Rule::Threshold { threshold: below, below, above: below + 1.0 };
        let (feature, missing_left) = (column_of(split) as u32, split < 20);
        let own = Split { feature, rule, missing_left, saw_missing: true, given: false, gain: 0.0 };
        builder.push_split(stats(splits + 1 - split), own, [0.0]).unwrap();
    }
    (0..=splits).for_each(|_| builder.push_leaf(stats(1), [0.0]).unwrap());
    let (criterion, outputs) = (Criterion::SquaredError, Outputs::Numbers(1));
    let info = TreeInfo { criterion, n_features: columns, outputs, weighted: false };
    let tree = builder.finish(info).unwrap();
    let mut table = Array2::<f32>::zeros((3, columns));
    for (row, cells) in [[190.0, 3.0], [7.0, 150.5], [f32::NAN, 0.0]].into_iter().enumerate() {
        [table[[row, 5]], table[[row, columns - 1]]] = cells;
    }
    let expected = [0, 1, 2].map(|row| tree.path(|it| table[[row, it]].into()).last().unwrap());
    assert_eq!(expected, [389, 349, 380]);
    let leaves = tree.apply::<u32>(&table.view().into(), &Control::default()).unwrap();
    for (row, leaf) in leaves.into_iter().enumerate() {
        let alone = tree.router().unwrap().leaf(0, |column| table[[row, column]].into());
        assert_eq!([leaf as usize, alone], [expected[row]; 2]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_kind_of_table_follows_the_routing_rule(tree in any_tree(), rows in any_rows(300)) {
        let expected: Vec<u32> = rows.iter().map(|row| descend(&tree, 0, row) as u32).collect();
        let shape = (rows.len(), COLUMNS);
        let wide = Array2::from_shape_fn(shape, |(row, column)| rows[row][column]);
        let narrow = Array2::from_shape_fn(shape.f(), |(row, column)| rows[row][column] as f32);
        let (mut starts, mut indices, mut stored) = (vec![0], Vec::new(), Vec::new());
        for row in &rows {
            for (column, &value) in row.iter().enumerate().filter(|(_, value)| **value != 0.0) {
                indices.push(column as i32);
                stored.push(value);
            }
            starts.push(stored.len() as i64);
        }
        let stored = Column::F64(stored.as_slice().into());
        for table in [
            Table::F64(wide.view()),
            Table::F32(narrow.view()),
            Table::Columns(wide.columns().into_iter().map(Column::F64).collect()),
            Table::Sparse(Compressed::new(Major::Rows, shape, &starts, &indices, stored)?),
        ] {
            prop_assert_eq!(&tree.apply::<u32>(&table, &Control::default())?, &expected);
        }
        for (row, &leaf) in rows.iter().zip(&expected) {
            prop_assert_eq!(tree.leaf(row)?, leaf as usize);
        }
    }

    #[test]
    fn the_path_holds_the_smallest_best_subtree_of_every_alpha(tree in any_tree()) {
        let path = tree.pruning_path()?;
        prop_assert_eq!((path[0].alpha, tree.prune(0.0)?.n_leaves()), (0.0, tree.n_leaves()));
        prop_assert_eq!(path[path.len() - 1].n_leaves, 1);
        for pair in path.windows(2) {
            let (earlier, entry) = (pair[0], pair[1]);
            prop_assert_eq!(tree.prune(entry.alpha)?.n_leaves(), entry.n_leaves);
            prop_assert_eq!(best_subtree(&tree, 0, entry.alpha).1, entry.n_leaves);
            prop_assert_eq!(tree.prune_to_leaves(earlier.n_leaves - 1)?, tree.prune(entry.alpha)?);
            if entry.alpha > f64::MIN_POSITIVE {
                let just_under = entry.alpha * (1.0 - 1e-7);
                prop_assert_eq!(best_subtree(&tree, 0, just_under).1, earlier.n_leaves);
                prop_assert_eq!(tree.prune(just_under)?.n_leaves(), earlier.n_leaves);
            }
        }
    }

    #[test]
    fn the_knapsack_finds_the_smallest_best_subtree_of_every_size(tree in any_tree()) {
        let all = every_subtree(&tree, 0);
        for leaves in 1..tree.n_leaves() {
            let most = all[..leaves].iter().map(|subtree| subtree.1).fold(0.0, f64::max);
            let smallest = all.iter().find(|subtree| subtree.1 > most - 1e-9).unwrap();
            let found = tree.best_subtree(leaves, Objective::Impurity, &Control::default())?;
            let gain: f64 = found.splits().map(|(node, _)| found.split(node).unwrap().gain).sum();
            prop_assert_eq!(found.n_leaves(), smallest.0);
            prop_assert!((gain - most).abs() < 1e-9);
        }
    }

    #[test]
    fn a_file_gives_back_its_tree(tree in any_tree()) {
        let forest = Forest::new(vec![tree.clone(), tree.prune(0.02)?])?.with_shrinkage(2.0)?;
        for fitted in [Fitted::Tree(tree), Fitted::Forest(forest)] {
            for encoding in [Encoding::File, Encoding::Pickle] {
                prop_assert_eq!(&decode(&encode(&fitted, None, encoding)?)?.0, &fitted);
            }
        }
    }

    #[test]
    fn a_forest_averages_its_trees(trees in prop::collection::vec(any_tree(), 1..4), rows in any_rows(300)) {
        let expected = rows.iter().map(|row| {
            let values = trees.iter().map(|tree| (descend(tree, 0, row) as f64).sin());
            values.sum::<f64>() / trees.len() as f64
        });
        let table = Array2::from_shape_fn((rows.len(), COLUMNS), |(row, column)| rows[row][column]);
        let found = Forest::new(trees.clone())?.predict_values(&table.view().into(), &Control::default())?;
        prop_assert_eq!(found, expected.collect::<Vec<_>>());
    }

    #[test]
    fn threads_change_nothing(tree in any_tree(), rows in any_rows(8)) {
        let tall = Array2::from_shape_fn((rows.len() * 1_500, COLUMNS), |(row, column)| {
            rows[row % rows.len()][column]
        });
        let predict = || tree.predict_values(&tall.view().into(), &Control::default());
        prop_assert_eq!(parallel::pool(3)?.install(predict)?, predict()?);
    }
}
