//! What a fit is given, and the checks that it must pass.

use ndarray::{ArrayView1, Ix1, Ix2};

use crate::data::table::View;
use crate::{Criterion, Error, Given, Major, Monotonic, Params, Result, Table};

/// Row and column numbers are 32-bit, with a bit to spare.
const MAX_COUNT: usize = i32::MAX as usize;

/// What to predict, as rows × outputs.
#[derive(Debug, Clone)]
pub enum Targets<'a> {
    /// Classification.
    Classes {
        /// Each row's class in each output, from 0.
        codes: View<'a, u32, Ix2>,
        /// How many classes each output has.
        n_classes: Vec<u32>,
    },
    /// Regression.
    Numbers(View<'a, f64, Ix2>),
}

impl Targets<'_> {
    pub(crate) fn shape(&self) -> (usize, usize) {
        match self {
            Self::Classes { codes, .. } => codes.dim(),
            Self::Numbers(values) => values.dim(),
        }
    }

    #[inline]
    pub(crate) fn get(&self, row: usize, output: usize) -> f64 {
        match self {
            Self::Classes { codes, .. } => f64::from(codes[[row, output]]),
            Self::Numbers(values) => values[[row, output]],
        }
    }
}

/// Training data.
#[derive(Debug, Clone)]
pub struct Dataset<'a> {
    /// The columns to split on.
    pub table: Table<'a>,
    /// What to predict.
    pub targets: Targets<'a>,
    /// Each row's weight, if they differ. Rows of weight 0 are left out.
    pub weights: Option<View<'a, f64, Ix1>>,
}

fn require(holds: bool, problem: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Input(problem())) }
}

fn require_of(name: &'static str, holds: bool, problem: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Parameter { name, problem: problem.into() }) }
}

impl Dataset<'_> {
    /// Checks everything but the table's cells, for a tree over `n_features` columns.
    pub(crate) fn validate(&self, params: &Params, n_features: usize) -> Result<()> {
        let (rows, _) = self.table.shape()?;
        require(rows > 0 && n_features > 0, || {
            format!("X has {rows} rows and {n_features} columns; it needs at least one of each")
        })?;
        require(rows.max(n_features) <= MAX_COUNT, || {
            format!("X has {rows} rows and {n_features} columns; the limit is {MAX_COUNT} of each")
        })?;
        let by_rows = matches!(&self.table, Table::Sparse(matrix) if matrix.major() == Major::Rows);
        require(!by_rows, || "a sparse X must be stored by columns (CSC) to fit".into())?;
        self.validate_targets(rows, params.criterion)?;
        self.validate_weights(rows)?;
        validate_limits(params)?;
        validate_structure(params, n_features)?;
        self.validate_column_settings(params, n_features)
    }

    fn validate_targets(&self, rows: usize, criterion: Criterion) -> Result<()> {
        let (labelled, outputs) = self.targets.shape();
        require(labelled == rows, || format!("y has {labelled} rows, but X has {rows}"))?;
        require(outputs > 0, || "y has no columns".into())?;
        let for_classes = matches!(criterion, Criterion::Gini | Criterion::Entropy);
        match &self.targets {
            Targets::Classes { codes, n_classes } => {
                require_of("criterion", for_classes, "must be gini or entropy for classes")?;
                let total: u64 = n_classes.iter().map(|&count| u64::from(count)).sum();
                require(total <= MAX_COUNT as u64, || format!("y has over {MAX_COUNT} classes"))?;
                let in_range = |(codes, &count): (ArrayView1<u32>, &u32)| {
                    codes.fold(0, |highest, &code| code.max(highest)) < count
                };
                let counted = n_classes.len() == outputs
                    && codes.columns().into_iter().zip(n_classes).all(in_range);
                require(counted, || "y holds a class code beyond its number of classes".into())
            }
            Targets::Numbers(values) => {
                require_of("criterion", !for_classes, "must be a regression loss for numbers")?;
                let poisson = criterion == Criterion::Poisson;
                let unusable = |value: &f64| !value.is_finite() || (poisson && *value < 0.0);
                let Some(cell) = values.iter().position(unusable) else { return Ok(()) };
                let (row, value) = (cell / outputs, values[[cell / outputs, cell % outputs]]);
                let rule =
                    if value.is_finite() { "not be negative for poisson" } else { "be finite" };
                Err(Error::Input(format!("y must {rule}, but is {value} in row {row}")))
            }
        }
    }

    fn validate_weights(&self, rows: usize) -> Result<()> {
        let Some(weights) = &self.weights else { return Ok(()) };
        require(weights.len() == rows, || {
            format!("sample_weight has {} rows, but X has {rows}", weights.len())
        })?;
        if let Some(row) = weights.iter().position(|weight| !(0.0..f64::INFINITY).contains(weight))
        {
            return Err(Error::Input(format!(
                "sample_weight must be finite and not negative, but is {} in row {row}",
                weights[row]
            )));
        }
        require_of("sample_weight", weights.sum().is_finite(), "must have a finite sum")
    }

    fn validate_column_settings(&self, params: &Params, n_features: usize) -> Result<()> {
        let known = params.categorical.iter().all(|&feature| feature < n_features);
        require_of("categorical_features", known, "names a column that X does not have")?;
        if params.monotonic.is_empty() {
            return Ok(());
        }
        let name = "monotonic_cst";
        require_of(name, params.monotonic.len() == n_features, "must have an entry per column")?;
        require_of(name, self.targets.shape().1 == 1, "is not supported with multiple outputs")?;
        let multiclass =
            matches!(&self.targets, Targets::Classes { n_classes, .. } if n_classes[0] > 2);
        require_of(name, !multiclass, "is not supported with more than two classes")?;
        let free = params.categorical.iter().all(|&at| params.monotonic[at] == Monotonic::Free);
        require_of(name, free, "must be 0 for a category without an order")
    }
}

fn validate_limits(params: &Params) -> Result<()> {
    for (name, count, least) in [
        ("max_depth", params.max_depth, 1),
        ("min_samples_split", Some(params.min_samples_split), 2),
        ("min_samples_leaf", Some(params.min_samples_leaf), 1),
        ("max_features", params.max_features, 1),
        ("max_leaf_nodes", params.max_leaf_nodes, 2),
    ] {
        if count.is_some_and(|count| count < least) {
            return Err(Error::Parameter { name, problem: format!("must be at least {least}") });
        }
    }
    for (name, amount) in [
        ("min_impurity_decrease", params.min_impurity_decrease),
        ("ccp_alpha", params.ccp_alpha),
        ("category_penalty", params.category_penalty),
    ] {
        require_of(
            name,
            (0.0..f64::INFINITY).contains(&amount),
            "must be finite and not negative",
        )?;
    }
    let share = (0.0..=0.5).contains(&params.min_weight_fraction_leaf);
    require_of("min_weight_fraction_leaf", share, "must be from 0 to 0.5")
}

fn validate_structure(params: &Params, n_features: usize) -> Result<()> {
    let all = &params.structure;
    let is_sound = |(entry, given): (usize, &Given)| {
        let Given::Split(split) = given else { return true };
        let is_category = params.categorical.contains(&(split.feature as usize));
        (split.feature as usize) < n_features
            && split.children.iter().all(|&it| (entry + 1..all.len()).contains(&(it as usize)))
            && split.at.is_none_or(|at| !is_category && !at.is_nan())
            && split.levels.as_ref().is_none_or(|[left, right]| {
                is_category
                    && [left, right].iter().all(|side| side.is_sorted_by(|a, b| a < b))
                    && left.iter().all(|code| right.binary_search(code).is_err())
            })
    };
    require_of("structure", all.iter().enumerate().all(is_sound), "is malformed")?;
    let is_greedy = all.is_empty() || params.lookahead.is_none();
    require_of("structure", is_greedy, "cannot be combined with the look-ahead search")
}
