//! Any bytes are either refused, or a tree or a forest on which every call works.
#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use ndarray::Array2;
use oxcart::model::{BINARY_SIGNATURE, Encoding, Fitted, Forest, Schema, decode, encode};
use oxcart::{Control, Objective, Result, Table, Tree};

/// Without a schema, a short file can claim billions of columns or classes.
const MOST_CELLS: usize = 10_000;
const EDGES: &str = r#"0 1 2 3 5 -1 -0.0 0.5 1.9 5e-324 2.3e-308 1e-200 1e200 9e307 -1.7e308 1.7e308
    2147483647 4294967295 "inf" "-inf" null true false"#;

fn exercise(fitted: &Fitted, schema: Option<&Schema>) -> Result<()> {
    let first = fitted.first();
    if first.n_features().saturating_mul(first.value_width()) > MOST_CELLS {
        return Ok(());
    }
    for encoding in [Encoding::File, Encoding::Pickle] {
        let saved = encode(fitted, schema, encoding)?;
        let (again, its_schema) = decode(&saved)?;
        assert_eq!(encode(&again, its_schema.as_ref(), encoding)?, saved);
    }
    let cells = [0.0, 1.0, f64::NAN, 2.0, -1e300, f64::INFINITY, 45.5];
    let rows = Array2::from_shape_fn((14, first.n_features()), |(row, column)| {
        cells[(row + row * column) % cells.len()]
    });
    if let Fitted::Forest(forest) = fitted {
        exercise_forest(forest, &rows)?;
    }
    fitted.trees().iter().try_for_each(|tree| exercise_tree(tree, schema, &rows))
}

fn exercise_forest(forest: &Forest, rows: &Array2<f64>) -> Result<()> {
    let (table, control) = (Table::from(rows.view()), Control::default());
    let values = forest.predict_values(&table, &control)?;
    assert!(values.iter().all(|value| value.is_finite()));
    let mut alone = vec![0.0; forest.first().value_width()];
    forest.row_values(&rows.row(0).to_vec(), &mut alone)?;
    assert!(values.starts_with(&alone));
    if forest.first().n_classes().is_some() {
        forest.predict_classes::<u32>(&table, &control)?;
    }
    forest.feature_importances()?;
    forest.shap_values(&table, Default::default(), &control).map(drop)
}

fn exercise_tree(tree: &Tree, schema: Option<&Schema>, rows: &Array2<f64>) -> Result<()> {
    let (table, control) = (Table::from(rows.view()), Control::default());
    let save = |tree: Tree| encode(&Fitted::Tree(tree), schema, Encoding::File);
    let values = tree.predict_values(&table, &control)?;
    assert!(values.iter().chain(&tree.node_values(None)?).all(|value| value.is_finite()));
    assert!(tree.feature_importances()?.iter().all(|share| (0.0..=1.0).contains(share)));
    for (row, leaf) in tree.apply::<u32>(&table, &control)?.into_iter().enumerate() {
        assert_eq!(tree.path(|column| rows[[row, column]]).last(), Some(leaf as usize));
    }
    let paths = tree.decision_path(&table, &control)?;
    paths.write(&mut vec![0; paths.n_entries()], &mut vec![0; paths.n_entries()], &control)?;
    tree.shap_values(&table, Default::default(), &control)?;
    tree.class_counts(None)?;

    let simple = tree.simplify()?;
    if tree.n_classes().is_some() {
        let classes = |tree: &Tree| tree.predict_classes::<u32>(&table, &control);
        assert_eq!(classes(&simple)?, classes(tree)?);
    }
    save(simple)?;
    save(tree.best_subtree(3, Objective::Error, &control)?)?;
    for entry in tree.pruning_path()?.iter().take(4) {
        let pruned = tree.prune(entry.alpha)?;
        assert_eq!(pruned.n_leaves(), entry.n_leaves);
        save(pruned)?;
    }
    Ok(())
}

fuzz_target!(|bytes: &[u8]| {
    if let Ok((fitted, schema)) = decode(bytes) {
        exercise(&fitted, schema.as_ref()).expect("a model that loads must work");
    }
});

// Changed JSON seldom parses, so most of its mutations put an edge case in the place of one value.
fuzz_mutator!(|buffer: &mut [u8], size: usize, most: usize, seed: u32| {
    let edges: Vec<&str> = EDGES.split_whitespace().collect();
    let mut pieces: Vec<&[u8]> =
        buffer[..size].split_inclusive(|byte| b",:[]{}".contains(byte)).collect();
    let is_value = |piece: &[u8]| piece.len() > 1 && b",]}".contains(&piece[piece.len() - 1]);
    let values: Vec<usize> = (0..pieces.len()).filter(|&at| is_value(pieces[at])).collect();
    let [kind, edge, low, high] = seed.to_le_bytes().map(usize::from);
    if kind % 4 == 0 || values.is_empty() || buffer.starts_with(&BINARY_SIGNATURE) {
        return fuzzer_mutate(buffer, size, most);
    }
    let at = values[(high << 8 | low) % values.len()];
    let replacement = [edges[edge % edges.len()].as_bytes(), &pieces[at][pieces[at].len() - 1..]];
    pieces.splice(at..=at, replacement);
    let mutated = pieces.concat();
    let size = mutated.len().min(most);
    buffer[..size].copy_from_slice(&mutated[..size]);
    size
});
