//! Cancelling a search of a large sparse matrix, measured in polls of the control and not in time.

use ndarray::{Array2, ArrayView1};

use super::*;
use crate::learn::fit::prepare_all;
use crate::{Column, Compressed, Dataset, Major, Table, Targets};

const ROWS: usize = 4_000;
const COLUMNS: usize = 1_000;
const CELLS_PER_COLUMN: usize = 10;

fn with_sparse_matrix(test: impl FnOnce(&Dataset, &Params)) {
    let (mut random, stride) = (fastrand::Rng::with_seed(0), ROWS / CELLS_PER_COLUMN);
    let starts = Vec::from_iter((0..=COLUMNS).map(|column| (column * CELLS_PER_COLUMN) as i64));
    let row = |cell| (cell % CELLS_PER_COLUMN * stride + random.usize(..stride)) as i32;
    let rows = Vec::from_iter((0..COLUMNS * CELLS_PER_COLUMN).map(row));
    let values = Vec::from_iter(rows.iter().map(|_| 1.0 + random.f64()));
    let values = Column::F64(ArrayView1::from(&values));
    let matrix = Compressed::new(Major::Columns, (ROWS, COLUMNS), &starts, &rows, values).unwrap();
    let codes = Array2::from_shape_fn((ROWS, 1), |_| random.u32(..2));
    let targets = Targets::Classes { codes: codes.view(), n_classes: vec![2] };
    let lookahead = Some(Lookahead { effort: 1.0, objective: Objective::Impurity });
    let params = Params { lookahead, max_leaf_nodes: Some(6), ..Params::default() };
    test(&Dataset { table: Table::Sparse(matrix), targets, weights: None }, &params);
}

/// These two passes take rows × columns steps, however few cells the matrix stores.
#[test]
fn binning_polls_for_every_column_and_every_row() {
    with_sparse_matrix(|data, params| {
        let (_, index) = prepare_all(data, params, 1, &Control::default()).unwrap();
        let control = Control::default();
        let columns = convert::columns(&index, ROWS, params, 1.0, &control).unwrap();
        assert!(control.polls() >= COLUMNS, "{} polls", control.polls());
        let control = Control::default();
        Bins::new(columns, ROWS, &control).unwrap();
        assert!(control.polls() >= ROWS, "{} polls", control.polls());
    });
}

#[test]
fn a_fit_stops_at_the_poll_that_finds_it_cancelled() {
    with_sparse_matrix(|data, params| {
        let whole = Control::default();
        crate::fit(data, params, &whole).unwrap();
        // Most polls come before the search itself, so the last ones are tried most densely.
        let total = whole.polls();
        for poll in (0..=total.ilog2()).map(|halvings| total + 1 - (total >> halvings)) {
            let control = Control::cancelling_at(poll);
            let outcome = crate::fit(data, params, &control);
            assert!(matches!(outcome, Err(Error::Cancelled)), "poll {poll} of {total}");
            // The search for a parity only ends its own loop, and the next poll reports that.
            assert!(control.polls() <= poll + 1, "{} polls, not {poll}", control.polls());
        }
    });
}
