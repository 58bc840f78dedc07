//! One tree, whatever the strategy, the threads, the row order, the storage or the shards.

use std::sync::{Barrier, Mutex};

use ndarray::{ArrayView1, Axis};
use oxcart::{Column, Compressed, Control, Major, Params, Strategy, Table, parallel};

use crate::cases::Case;

fn cases(max_rows: usize, count: u64) -> impl Iterator<Item = Case> {
    (0..count).map(move |seed| Case::new(seed, max_rows).with_more_params())
}

fn wide_cases(max_rows: usize, count: u64) -> impl Iterator<Item = Case> {
    (0..count).map(move |seed| Case::of_size(seed, max_rows, 100).with_more_params())
}

fn strategies() -> Vec<Strategy> {
    let usual = Strategy::default();
    vec![
        Strategy { screen: Some(false), block_rows: Some(0), ..usual },
        Strategy { screen: Some(false), block_rows: Some(1), ..usual },
        Strategy { presort: Some(true), block_rows: Some(5), ..usual },
        Strategy { presort: Some(false), packed: Some(false), pair_rows: Some(200), ..usual },
        Strategy { packed: Some(false), pair_rows: Some(0), ..usual },
        Strategy { buckets: Some(3), block_rows: Some(2), vector_bits: Some(256), ..usual },
        Strategy { buckets: Some(100), pair_rows: Some(4), vector_bits: Some(128), ..usual },
    ]
}

#[test]
fn every_strategy_gives_the_same_tree() {
    for mut case in cases(900, 300).chain(cases(8_000, 12)).chain(wide_cases(200, 80)) {
        let expected = case.fit();
        for strategy in strategies() {
            case.params.strategy = strategy;
            assert!(case.fit() == expected, "seed {}: {strategy:?}", case.params.seed);
        }
    }
}

#[test]
fn threads_give_the_same_tree() {
    let pools = [2, 8].map(|threads| parallel::pool(threads).unwrap());
    for mut case in cases(9_000, 12).chain(cases(200_000, 4)).chain(wide_cases(2_000, 6)) {
        case.params.max_depth = Some(if case.x.nrows() > 9_000 { 3 } else { 12 });
        let expected = case.fit();
        for (pool, subtree_rows) in pools.iter().zip([None, Some(0)]) {
            case.params.strategy.subtree_rows = subtree_rows;
            assert!(pool.install(|| case.fit()) == expected, "seed {}", case.params.seed);
        }
    }
}

#[test]
fn row_order_does_not_matter() {
    for case in cases(300, 200) {
        let mut rows: Vec<usize> = (0..case.x.nrows()).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut rows);
        assert!(case.select(&rows).fit() == case.fit(), "seed {}", case.params.seed);
    }
}

#[test]
fn sparse_storage_gives_the_same_tree() {
    for case in cases(300, 300).chain(wide_cases(100, 10)) {
        let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        for column in case.x.columns() {
            // Some zeros are stored, as they may be in a user's matrix.
            for (row, &value) in column.iter().enumerate() {
                if value != 0.0 || row % 7 == 0 {
                    indices.push(row as i32);
                    values.push(value);
                }
            }
            starts.push(indices.len() as i64);
        }
        let values = Column::F64(ArrayView1::from(&values));
        let matrix = Compressed::new(Major::Columns, case.x.dim(), &starts, &indices, values);
        let (data, expected) = (case.dataset(Table::Sparse(matrix.unwrap())), case.fit());
        for strategy in strategies().into_iter().take(4) {
            let params = Params { strategy, ..case.params.clone() };
            let tree = oxcart::fit(&data, &params, &Control::default()).unwrap();
            assert!(tree == expected, "seed {}: {strategy:?}", params.seed);
        }
    }
}

#[test]
fn shards_grow_the_local_tree() {
    const SHARDS: usize = 3;
    for mut case in cases(200, 60) {
        case.params.max_features = None;
        let (case, expected) = (&case, &case.fit());
        let (board, barrier) = (&Mutex::new(vec![Vec::new(); SHARDS]), &Barrier::new(SHARDS));
        std::thread::scope(|scope| {
            for shard in 0..SHARDS {
                scope.spawn(move || {
                    let all_gather = |message| {
                        board.lock().unwrap()[shard] = message;
                        barrier.wait();
                        let messages = board.lock().unwrap().clone();
                        barrier.wait();
                        Ok(messages)
                    };
                    let features: Vec<usize> = (shard..case.x.ncols()).step_by(SHARDS).collect();
                    let x = case.x.select(Axis(1), &features);
                    let (data, control) = (case.dataset(x.view().into()), Control::default());
                    let columns = case.x.ncols();
                    let tree = oxcart::fit_shard(
                        &data,
                        &features,
                        columns,
                        &case.params,
                        &all_gather,
                        &control,
                    );
                    assert!(tree.unwrap() == *expected, "seed {}", case.params.seed);
                });
            }
        });
    }
}
