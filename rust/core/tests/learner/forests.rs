//! A forest against its own trees and draws.

use oxcart::model::Forest;
use oxcart::{Bootstrap, Control, Criterion, Draws, Ranking, parallel};

use crate::cases::Case;

const SEEDS: [u64; 5] = [11, 12, 13, 14, 15];

/// Poisson is left out, since a sample may draw nothing but zeros.
fn cases() -> impl Iterator<Item = Case> {
    let all = (0..40).map(|seed| Case::new(seed, 200).with_more_params());
    all.filter(|case| case.params.criterion != Criterion::Poisson)
}

/// The forest, and how often each of its trees drew each row.
fn fit(case: &Case, seeds: &[u64]) -> (Forest, Vec<Vec<u32>>) {
    let (data, control) = (case.dataset(case.x.view().into()), &Control::default());
    let draws = Draws { rows: case.x.nrows() as u32, reserves: false };
    let bootstrap = Bootstrap { draws, balanced: false, groups: None, chooses_node_size: false };
    let ranking = Ranking::new(&data, &case.params, control).unwrap();
    let grown =
        oxcart::fit_forest(&data, ranking, &case.params, Some(bootstrap), seeds, control).unwrap();
    let urn = grown.urn.unwrap();
    let counts = seeds.iter().map(|&seed| urn.counts(draws, seed, control).unwrap()).collect();
    (Forest::new(grown.trees).unwrap(), counts)
}

/// Checks each row's `values` against the mean over the trees for which `votes(tree, row)` holds.
fn assert_means(
    case: &Case,
    forest: &Forest,
    values: &[f64],
    votes: impl Fn(usize, usize) -> bool,
) {
    let (table, width) = (case.x.view().into(), forest.first().value_width());
    let trees = forest.trees().iter();
    let by_tree: Vec<_> =
        trees.map(|tree| tree.predict_values(&table, &Control::default()).unwrap()).collect();
    assert_eq!(values.len(), case.x.nrows() * width);
    for (at, &got) in values.iter().enumerate() {
        let voters = (0..by_tree.len()).filter(|&tree| votes(tree, at / width));
        let own: Vec<f64> = voters.map(|tree| by_tree[tree][at]).collect();
        let expected = own.iter().sum::<f64>() / own.len() as f64;
        let agrees = if own.is_empty() { got.is_nan() } else { (got - expected).abs() < 1e-12 };
        assert!(agrees, "seed {}: got {got}, expected {expected}", case.params.seed);
    }
}

#[test]
fn a_forest_predicts_the_mean_of_its_trees() {
    for case in cases() {
        let forest = fit(&case, &SEEDS).0;
        let values = forest.predict_values(&case.x.view().into(), &Control::default()).unwrap();
        assert_means(&case, &forest, &values, |_, _| true);
    }
}

#[test]
fn a_row_is_predicted_out_of_bag_by_the_trees_that_did_not_draw_it() {
    for case in cases() {
        let (forest, counts) = fit(&case, &SEEDS);
        let in_bag: Vec<u8> = counts.iter().flatten().map(|&count| count as u8).collect();
        let values = forest.out_of_bag_values(&case.x.view().into(), &in_bag, &Control::default());
        assert_means(&case, &forest, &values.unwrap(), |tree, row| counts[tree][row] == 0);
    }
}

#[test]
fn each_tree_is_grown_on_the_rows_that_it_drew() {
    for case in cases() {
        let ((forest, counts), seed) = (fit(&case, &SEEDS), case.params.seed);
        assert!(case.x.nrows() < 20 || counts[0] != counts[1], "seed {seed}");
        for (tree, counts) in forest.trees().iter().zip(counts) {
            assert_eq!(counts.iter().sum::<u32>() as usize, case.x.nrows(), "seed {seed}");
            let mut sums = vec![(0, 0.0); tree.node_count()];
            for (row, &count) in counts.iter().enumerate().filter(|&(_, &count)| count > 0) {
                assert!(case.weight(row) > 0.0, "seed {seed}: row {row} has no weight");
                for node in tree.row_path(&case.x.row(row).to_vec()).unwrap() {
                    sums[node] = (sums[node].0 + 1, sums[node].1 + f64::from(count));
                }
            }
            for (node, expected) in sums.into_iter().enumerate() {
                let stats = tree.stats(node);
                assert_eq!((stats.n_rows, stats.weight), expected, "seed {seed}: node {node}");
            }
        }
    }
}

#[test]
fn threads_and_row_order_do_not_change_a_forest() {
    let pools = [1, 2].map(|threads| parallel::pool(threads).unwrap());
    for case in cases() {
        let expected = pools[0].install(|| fit(&case, &SEEDS).0);
        assert!(pools[1].install(|| fit(&case, &SEEDS).0) == expected, "seed {}", case.params.seed);
        let reversed = case.select(&Vec::from_iter((0..case.x.nrows()).rev()));
        assert!(fit(&reversed, &SEEDS).0 == expected, "seed {}", case.params.seed);
    }
}

#[test]
fn a_tree_depends_on_its_own_seed_alone() {
    for case in cases() {
        let (whole, part) = (fit(&case, &SEEDS).0, fit(&case, &SEEDS[3..]).0);
        assert!(&whole.trees()[3..] == part.trees(), "seed {}", case.params.seed);
    }
}
