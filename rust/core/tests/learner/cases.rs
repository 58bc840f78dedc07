//! Random tables and parameters, each a function of its seed.

use fastrand::Rng;
use ndarray::{Array1, Array2, Axis};
use oxcart::{Control, Criterion, Dataset, Monotonic, Params, Splitter, Table, Targets, Tree};

const CRITERIA: [Criterion; 5] = [
    Criterion::Gini,
    Criterion::Entropy,
    Criterion::SquaredError,
    Criterion::AbsoluteError,
    Criterion::Poisson,
];

#[derive(Clone)]
pub struct Case {
    pub x: Array2<f64>,
    pub y: Array2<f64>,
    pub codes: Array2<u32>,
    pub classes: u32,
    pub weights: Option<Array1<f64>>,
    pub params: Params,
}

fn cell(random: &mut Rng, style: usize) -> f64 {
    match style {
        0 => f64::from(random.u32(..5)),
        1 => random.f64() - 0.5,
        2 => 1.7e9 + f64::from(random.u32(..300)),
        3 if random.u32(..4) > 0 => 0.0,
        3 => f64::from(random.i32(-9..9)) / 10.0,
        4 => f64::from(random.u32(..4) == 0),
        5 => f64::from(random.u32(..256)),
        _ => {
            [f64::NEG_INFINITY, -1e300, -0.0, 0.0, 1e-300, 2e-300, f64::INFINITY][random.usize(..7)]
        }
    }
}

impl Case {
    /// A table of up to so many rows, searched exhaustively.
    pub fn new(seed: u64, max_rows: usize) -> Self {
        Self::of_size(seed, max_rows, 6)
    }

    pub fn of_size(seed: u64, max_rows: usize, max_columns: usize) -> Self {
        let random = &mut Rng::with_seed(seed);
        let (rows, columns) = (random.usize(2..=max_rows), random.usize(1..=max_columns));
        // Some faster searches need a table of flags alone, or one without gaps.
        let (styles, has_gaps) = (if seed % 7 == 3 { 4..5 } else { 0..7 }, random.bool());
        let style = |_| (random.usize(styles.clone()), has_gaps && random.bool());
        let styles: Vec<_> = (0..columns).map(style).collect();
        let x = Array2::from_shape_fn((rows, columns), |(_, column)| match styles[column] {
            (_, true) if random.u32(..6) == 0 => f64::NAN,
            (style, _) => cell(random, style),
        });
        let several = [2, 9, 22][seed as usize % 3];
        let outputs = if random.u32(..4) == 0 { several } else { 1 };
        let classes = random.u32(..=6).max(2);
        let codes = Array2::from_shape_fn((rows, outputs), |(row, _)| match random.bool() {
            true => u32::from(x[[row, 0]] > 0.0),
            false => random.u32(..classes),
        });
        let noise = f64::from(random.bool());
        let mut y = codes.mapv(|code| f64::from(code) * (0.1 + noise * random.f64()));
        y.row_mut(0).fill(0.1);
        let unit = if random.bool() { 0.3 } else { 1.0 };
        let weights = (random.u32(..3) == 0).then(|| {
            Array1::from_shape_fn(rows, |row| f64::from(random.u32(u32::from(row == 0)..4)) * unit)
        });
        let params = Params {
            criterion: CRITERIA[random.usize(..5)],
            min_samples_leaf: [1, 1, 2, 5][random.usize(..4)],
            categorical: (0..columns).filter(|&at| styles[at].0 == 0 && random.bool()).collect(),
            seed,
            ..Params::default()
        };
        Self { x, y, codes, classes, weights, params }
    }

    /// Adds the parameters that brute force does not model.
    pub fn with_more_params(mut self) -> Self {
        let random = &mut Rng::with_seed(!self.params.seed);
        let (columns, params) = (self.x.ncols(), &mut self.params);
        params.splitter = if random.u32(..4) == 0 { Splitter::Random } else { Splitter::Best };
        let most_drawn = if random.bool() { columns } else { columns.div_ceil(10) };
        params.max_features = (random.u32(..3) == 0).then(|| random.usize(1..=most_drawn));
        params.max_leaf_nodes = (random.u32(..4) == 0).then(|| random.usize(2..40));
        params.min_weight_fraction_leaf = [0.0, 0.0, 0.03][random.usize(..3)];
        params.draws_ties = params.seed % 2 == 0;
        if self.y.ncols() == 1 && self.classes == 2 && params.categorical.is_empty() {
            let signs = [Monotonic::Free, Monotonic::Increasing, Monotonic::Decreasing];
            params.monotonic = (0..columns).map(|_| signs[random.usize(..3)]).collect();
        }
        self
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            x: self.x.select(Axis(0), rows),
            y: self.y.select(Axis(0), rows),
            codes: self.codes.select(Axis(0), rows),
            weights: self.weights.as_ref().map(|weights| weights.select(Axis(0), rows)),
            ..self.clone()
        }
    }

    pub fn is_classification(&self) -> bool {
        matches!(self.params.criterion, Criterion::Gini | Criterion::Entropy)
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    pub fn dataset<'a>(&'a self, table: Table<'a>) -> Dataset<'a> {
        let targets = if self.is_classification() {
            let n_classes = vec![self.classes; self.codes.ncols()];
            Targets::Classes { codes: self.codes.view(), n_classes }
        } else {
            Targets::Numbers(self.y.view())
        };
        Dataset { table, targets, weights: self.weights.as_ref().map(|weights| weights.view()) }
    }

    pub fn fit(&self) -> Tree {
        oxcart::fit(&self.dataset(self.x.view().into()), &self.params, &Control::default()).unwrap()
    }
}
