//! What the search can take.

use crate::{Criterion, Dataset, Error, Lookahead, Monotonic, Params, Result, Splitter, Table};

/// The search's time grows faster than its leaves, and a tree of more is not a small one.
const MAX_LEAVES: usize = 1_024;
/// The work grows with the effort, and more than this would take days.
const MAX_EFFORT: f64 = 10_000.0;
/// The search holds a rank for every cell, which a sparse table may have far too many of.
const MAX_CELLS: usize = 1 << 28;

/// The most leaves that the limits allow.
pub fn budget(params: &Params) -> usize {
    let by_depth = params.max_depth.map_or(usize::MAX, |depth| 1 << depth.min(31));
    by_depth.min(params.max_leaf_nodes.unwrap_or(usize::MAX))
}

/// Refuses what a search that is asked for could not obey.
pub fn validate(data: &Dataset, params: &Params) -> Result<()> {
    let Some(Lookahead { effort, .. }) = params.lookahead else { return Ok(()) };
    let ((rows, columns), outputs) = (data.table.shape()?, data.targets.shape().1);
    let unsupported = [
        ("criterion='absolute_error'", params.criterion == Criterion::AbsoluteError),
        ("splitter='random'", params.splitter == Splitter::Random),
        ("max_features", params.max_features.is_some_and(|count| count < columns)),
        ("min_impurity_decrease", params.min_impurity_decrease > 0.0),
        ("monotonic_cst", params.monotonic.iter().any(|&it| it != Monotonic::Free)),
        ("y with several outputs", outputs > 1),
    ];
    let (name, problem) = if let Some(&(name, _)) = unsupported.iter().find(|it| it.1) {
        (name, "is not supported by the look-ahead search".into())
    } else if !(effort > 0.0 && effort <= MAX_EFFORT) {
        ("effort", format!("must be above 0 and at most {MAX_EFFORT}"))
    } else if budget(params) > MAX_LEAVES {
        let depth = MAX_LEAVES.ilog2();
        let limits =
            format!("max_leaf_nodes of at most {MAX_LEAVES}, or max_depth of at most {depth}");
        ("search='lookahead'", format!("needs {limits}"))
    } else if matches!(data.table, Table::Sparse(_)) && rows.saturating_mul(columns) > MAX_CELLS {
        let problem = format!("takes a sparse X of at most {MAX_CELLS} cells, zeros included");
        ("search='lookahead'", problem)
    } else {
        return Ok(());
    };
    Err(Error::Parameter { name, problem })
}
