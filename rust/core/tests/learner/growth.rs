//! A tree grows no deeper than its table calls for.

use ndarray::Array2;
use oxcart::{Control, Dataset, Params, Targets};

#[test]
fn levels_that_all_look_alike_are_halved() {
    for classes in [2, 3] {
        let x = Array2::from_shape_fn((1_000 * classes, 1), |(row, _)| (row / classes) as f32);
        let y = Array2::from_shape_fn(x.dim(), |(row, _)| (row % classes) as u32);
        let targets = Targets::Classes { codes: y.view(), n_classes: vec![classes as u32] };
        let data = Dataset { table: x.view().into(), targets, weights: None };
        let params = Params { categorical: vec![0], ..Params::default() };
        let tree = oxcart::fit(&data, &params, &Control::default()).unwrap();
        assert_eq!(tree.n_leaves(), 1_000);
        // Twelve levels or fewer are enumerated, and may go one at a time.
        let depth = tree.depth().unwrap();
        assert!(depth <= 7 + 12, "depth {depth}");
    }
}

#[test]
fn values_that_all_look_alike_are_halved() {
    let x = Array2::from_shape_fn((8_192, 1), |(row, _)| (row / 2) as f32);
    let y = Array2::from_shape_fn(x.dim(), |(row, _)| (row % 2) as u32);
    let targets = Targets::Classes { codes: y.view(), n_classes: vec![2] };
    let data = Dataset { table: x.view().into(), targets, weights: None };
    let tree = oxcart::fit(&data, &Params::default(), &Control::default()).unwrap();
    assert_eq!((tree.n_leaves(), tree.depth().unwrap()), (4_096, 8 + 12));
}
