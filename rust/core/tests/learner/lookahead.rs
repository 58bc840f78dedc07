//! The look-ahead search, against brute force and against greedy growth.

use fastrand::Rng;
use ndarray::Array2;
use oxcart::{Criterion, Lookahead, Objective, Params, Tree, parallel};

use crate::cases::Case;
use crate::oracle::loss;

fn greedy_case(x: Array2<f64>, codes: Array2<u32>, params: Params) -> Case {
    Case { x, y: codes.mapv(f64::from), codes, classes: 3, weights: None, params }
}

/// So few cuts that the search tries each one at the root, which makes it exact at depth 2.
fn small_case(seed: u64, criterion: Criterion) -> Case {
    let random = &mut Rng::with_seed(seed);
    let x = Array2::from_shape_fn((30, 3), |_| f64::from(random.u32(..5)));
    let codes = Array2::from_shape_fn((30, 1), |_| random.u32(..3));
    greedy_case(x, codes, Params { criterion, max_depth: Some(2), ..Params::default() })
}

fn looking_ahead(case: &Case, objective: Objective) -> Tree {
    let mut case = case.clone();
    case.params.lookahead = Some(Lookahead { effort: 1.0, objective });
    case.fit()
}

fn leaf_loss(case: &Case, objective: Objective, rows: &[usize]) -> f64 {
    let count = |class| rows.iter().filter(|&&row| case.codes[[row, 0]] == class).count();
    match objective {
        Objective::Impurity => loss(case, rows).unwrap(),
        Objective::Error => (rows.len() - (0..case.classes).map(count).max().unwrap()) as f64,
    }
}

fn tree_loss(case: &Case, objective: Objective, tree: &Tree) -> f64 {
    let mut by_leaf = vec![Vec::new(); tree.node_count()];
    for (row, cells) in case.x.rows().into_iter().enumerate() {
        by_leaf[tree.leaf(&cells.to_vec()).unwrap()].push(row);
    }
    by_leaf.retain(|rows| !rows.is_empty());
    by_leaf.iter().map(|rows| leaf_loss(case, objective, rows)).sum()
}

/// The least loss of any tree over the `rows` that is no deeper than `depth`.
fn least_loss(case: &Case, objective: Objective, rows: &[usize], depth: usize) -> f64 {
    let mut least = leaf_loss(case, objective, rows);
    if depth == 0 {
        return least;
    }
    for column in case.x.columns() {
        for threshold in [0.5, 1.5, 2.5, 3.5] {
            let (left, right): (Vec<usize>, Vec<usize>) =
                rows.iter().partition(|&&row| column[row] <= threshold);
            if !left.is_empty() && !right.is_empty() {
                let below = |side: &[usize]| least_loss(case, objective, side, depth - 1);
                least = least.min(below(&left) + below(&right));
            }
        }
    }
    least
}

#[test]
fn a_tree_of_depth_two_is_the_best_there_is() {
    for (criterion, objective) in [
        (Criterion::Gini, Objective::Impurity),
        (Criterion::Entropy, Objective::Impurity),
        (Criterion::SquaredError, Objective::Impurity),
        (Criterion::Gini, Objective::Error),
    ] {
        let mut greedy_misses = 0;
        for seed in 0..20 {
            let case = small_case(seed, criterion);
            let least = least_loss(&case, objective, &Vec::from_iter(0..case.x.nrows()), 2);
            let found = tree_loss(&case, objective, &looking_ahead(&case, objective));
            assert!(
                (found - least).abs() < 1e-9,
                "seed {seed}, {criterion:?}, {objective:?}: got {found}, expected {least}"
            );
            greedy_misses += usize::from(tree_loss(&case, objective, &case.fit()) > least + 1e-9);
        }
        assert!(greedy_misses > 0, "{criterion:?}, {objective:?}: the tables are too easy");
    }
}

#[test]
fn a_parity_that_greedy_growth_misses_is_found() {
    for order in [2, 3] {
        let random = &mut Rng::with_seed(0);
        let x = Array2::from_shape_fn((600, 12), |_| f64::from(random.bool()));
        let parity = |row: usize| (0..order).map(|at| x[[row, 3 + 4 * at]] as u32).sum::<u32>() % 2;
        let codes = Array2::from_shape_fn((600, 1), |(row, _)| parity(row));
        let case = greedy_case(x, codes, Params { max_depth: Some(order), ..Params::default() });
        let errors = |tree: &Tree| tree_loss(&case, Objective::Error, tree);
        assert!(errors(&case.fit()) > 150.0, "order {order}");
        assert_eq!(errors(&looking_ahead(&case, Objective::Impurity)), 0.0, "order {order}");
    }
}

#[test]
fn threads_and_row_order_do_not_change_the_search() {
    let pool = parallel::pool(2).unwrap();
    for seed in 0..10 {
        let mut case = small_case(seed, Criterion::Gini);
        (case.params.max_depth, case.params.max_leaf_nodes) = (None, Some(6));
        let expected = looking_ahead(&case, Objective::Impurity);
        assert!(expected.n_leaves() <= 6, "seed {seed}");
        let reversed = case.select(&Vec::from_iter((0..case.x.nrows()).rev()));
        let tree = pool.install(|| looking_ahead(&reversed, Objective::Impurity));
        assert!(tree == expected, "seed {seed}");
    }
}
