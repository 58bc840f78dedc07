//! Every node of small random trees, against a search that tries every split from scratch.

use oxcart::{Control, Criterion, Fold, HeldOut, Scoring};

use crate::cases::Case;

/// Weight × impurity, summed over the outputs; `None` where Poisson would predict zero.
pub fn loss(case: &Case, rows: &[usize]) -> Option<f64> {
    let sum = |term: &dyn Fn(usize) -> f64| rows.iter().map(|&at| case.weight(at) * term(at)).sum();
    let total: f64 = sum(&|_| 1.0);
    let of_output = |output: usize| {
        let y = |row: usize| case.y[[row, output]];
        let share = |row: usize| {
            sum(&|other| f64::from(case.codes[[other, output]] == case.codes[[row, output]]))
                / total
        };
        let mean = sum(&y) / total;
        Some(match case.params.criterion {
            Criterion::Gini => sum(&|row| 1.0 - share(row)),
            Criterion::Entropy => sum(&|row| -share(row).log2()),
            Criterion::SquaredError => sum(&|row| (y(row) - mean).powi(2)),
            Criterion::AbsoluteError => {
                rows.iter().map(|&at| sum(&|row| (y(row) - y(at)).abs())).fold(f64::MAX, f64::min)
            }
            Criterion::Poisson if mean == 0.0 => return None,
            Criterion::Poisson => sum(&|row| y(row) * (y(row).max(1e-300) / mean).ln()),
        })
    };
    (0..case.y.ncols()).map(of_output).sum()
}

fn children_loss(case: &Case, rows: &[usize], left: impl Fn(usize) -> bool) -> Option<f64> {
    let (left, right): (Vec<usize>, Vec<usize>) = rows.iter().partition(|&&row| left(row));
    if left.len().min(right.len()) < case.params.min_samples_leaf {
        return None;
    }
    Some(loss(case, &left)? + loss(case, &right)?)
}

fn least_children_loss(case: &Case, rows: &[usize]) -> Option<f64> {
    let mut losses = Vec::new();
    for (column, missing_left) in (0..case.x.ncols()).flat_map(|at| [(at, false), (at, true)]) {
        let mut try_rule = |left: &dyn Fn(f64) -> bool| {
            let routed = |value: f64| if value.is_nan() { missing_left } else { left(value) };
            losses.extend(children_loss(case, rows, |row| routed(case.x[[row, column]])));
        };
        if case.params.categorical.contains(&column) {
            (0..32).for_each(|subset| try_rule(&|code| subset >> code as u32 & 1 == 1));
        } else {
            rows.iter().for_each(|&row| try_rule(&|value| value <= case.x[[row, column]]));
        }
    }
    losses.into_iter().reduce(f64::min)
}

fn assert_close(got: f64, expected: f64, seed: u64) {
    assert!((got - expected).abs() < 1e-9, "seed {seed}: got {got}, expected {expected}");
}

#[test]
fn every_split_is_the_best_there_is() {
    for seed in 0..400 {
        let case = Case::new(seed, 28);
        let tree = case.fit();
        let all: Vec<usize> = (0..case.x.nrows()).filter(|&row| case.weight(row) > 0.0).collect();
        let root_loss = loss(&case, &all).unwrap();
        let mut pending = vec![(0, all)];
        while let Some((id, rows)) = pending.pop() {
            let (node, own) = (tree.stats(id), loss(&case, &rows).unwrap());
            assert_eq!(node.n_rows as usize, rows.len(), "seed {seed}");
            assert_close(node.impurity * node.weight * case.y.ncols() as f64, own, seed);
            let least = least_children_loss(&case, &rows);
            let Some(split) = tree.split(id) else {
                assert!(own < 1e-12 || least.is_none(), "seed {seed}: node {id} could split");
                continue;
            };
            let left = |row: usize| split.goes_left(case.x[[row, split.feature as usize]]);
            let achieved = children_loss(&case, &rows, left).unwrap();
            assert_close(achieved, least.unwrap(), seed);
            assert_close(split.gain * root_loss, own - achieved, seed);
            let (left, right) = rows.iter().partition(|&&row| left(row));
            pending.extend(tree.children(id).unwrap().into_iter().zip([left, right]));
        }
    }
}

/// The sum of the held-out `rows`' weighted losses, under a tree fitted without them at `alpha`.
fn refit_loss(case: &Case, rows: &[usize], alpha: f64) -> f64 {
    let others: Vec<usize> = (0..case.x.nrows()).filter(|row| !rows.contains(row)).collect();
    let mut train = case.select(&others);
    train.params.ccp_alpha = alpha;
    let tree = train.fit();
    let (predictions, outputs) = (tree.predictions().unwrap(), case.y.ncols());
    let cells = rows.iter().flat_map(|&row| (0..outputs).map(move |output| (row, output)));
    let losses = cells.map(|(row, output)| {
        let leaf = tree.leaf(&case.x.row(row).to_vec()).unwrap();
        let (y, predicted) = (case.y[[row, output]], predictions[leaf * outputs + output]);
        let loss = match case.params.criterion {
            Criterion::SquaredError => (y - predicted).powi(2),
            Criterion::AbsoluteError => (y - predicted).abs(),
            Criterion::Poisson => y * (y.max(1e-300) / predicted).ln() - y + predicted,
            _ => f64::from(f64::from(case.codes[[row, output]]) != predicted),
        };
        case.weight(row) * loss / outputs as f64
    });
    losses.sum()
}

#[test]
fn cross_validation_equals_refitting_at_each_alpha() {
    for seed in 0..60 {
        let case = Case::new(seed, 70).with_more_params();
        // Row 0 always has a positive weight and target, so it stays in every fold.
        let parts = [0, 1, 2]
            .map(|part| (1..case.x.nrows()).filter(|row| row % 3 == part).collect::<Vec<_>>());
        let weight: f64 = parts.iter().flatten().map(|&row| case.weight(row)).sum();
        if weight == 0.0 {
            continue;
        }
        let held_out =
            parts.clone().map(|rows| rows.iter().map(|&row| row as u32).collect::<Vec<_>>());
        let folds = held_out.each_ref().map(|held_out| Fold { train: None, held_out });
        let data = case.dataset(case.x.view().into());
        let (control, size) = (&Control::default(), case.params.min_samples_leaf);
        let ranking = oxcart::Ranking::new(&data, &case.params, control).unwrap();
        let trees =
            oxcart::grow_folds(&data, &ranking, &case.params, &[size], &folds, control).unwrap();
        let scored =
            held_out.each_ref().map(|rows| HeldOut { data: data.clone(), rows, groups: None });
        let pairs: Vec<_> = trees.iter().zip(&scored).collect();
        let scoring = match case.params.criterion {
            Criterion::SquaredError => Scoring::SquaredError,
            Criterion::AbsoluteError => Scoring::AbsoluteError,
            Criterion::Poisson => Scoring::Poisson,
            _ => Scoring::Misclassification,
        };
        let path = oxcart::score_subtrees(&case.fit(), &pairs, scoring, &[0.0], control).unwrap();
        for (index, subtree) in path.iter().enumerate() {
            let alpha =
                path.get(index + 1).map_or(1e300, |next| next.alpha.sqrt() * subtree.alpha.sqrt());
            let total: f64 = parts.iter().map(|rows| refit_loss(&case, rows, alpha)).sum();
            assert_close(subtree.cv_loss, total / weight, seed);
        }
    }
}
