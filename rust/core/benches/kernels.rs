//! Ranking, the search of one node, and prediction, on one thread, in cells or rows a second.

use criterion::{Criterion, Throughput};
use ndarray::{Array2, Axis};
use oxcart::kernels::Ranked;
use oxcart::{Control, Dataset, Params, Targets};

const COLUMNS: usize = 28;

fn kernels(benches: &mut Criterion, rows: usize) {
    let mut random = fastrand::Rng::with_seed(0);
    let x = Array2::from_shape_simple_fn((rows, COLUMNS), || random.f32() + random.f32() - 1.0);
    let numbers = x.map_axis(Axis(1), |row| f64::from(row[0] + row[1] * row[2] + random.f32()));
    let numbers = numbers.insert_axis(Axis(1));
    let codes = numbers.mapv(|number| u32::from(number > 0.5));
    let dataset = |targets| Dataset { table: x.view().into(), targets, weights: None };
    let classes = dataset(Targets::Classes { codes: codes.view(), n_classes: vec![2] });
    let regression = dataset(Targets::Numbers(numbers.view()));
    let (params, control) = (Params::default(), Control::default());
    let rank = || Ranked::new(&classes, &params).unwrap();

    let mut group = benches.benchmark_group(format!("{rows} rows"));
    group.sample_size(10).throughput(Throughput::Elements(x.len() as u64));
    group.bench_function("rank", |bench| bench.iter(rank));
    for (data, criterion) in [
        (&classes, oxcart::Criterion::Gini),
        (&classes, oxcart::Criterion::Entropy),
        (&regression, oxcart::Criterion::SquaredError),
    ] {
        let params = Params { criterion, ..params.clone() };
        let ranked = Ranked::new(data, &params).unwrap();
        group.bench_function(format!("search, {criterion:?}"), |bench| {
            bench.iter(|| ranked.search(data, &params).unwrap());
        });
    }
    let tree = oxcart::fit(&classes, &params, &control).unwrap();
    group.throughput(Throughput::Elements(rows as u64)).bench_function("predict", |bench| {
        bench.iter(|| tree.predict_classes::<u32>(&classes.table, &control).unwrap());
    });
    group.finish();
}

fn main() {
    let mut benches = Criterion::default().configure_from_args();
    // A node that fits in cache, and one that does not.
    for rows in [2_000, 500_000] {
        kernels(&mut benches, rows);
    }
    benches.final_summary();
}
