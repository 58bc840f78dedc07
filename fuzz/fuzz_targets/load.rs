//! Any bytes are either refused, or a tree on which every call works.
#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use ndarray::Array2;
use oxcart::model::{Schema, decode, encode};
use oxcart::{Control, Result, Table, Tree, Values};

/// Without a schema, a short file can claim billions of columns or classes.
const MOST_CELLS: usize = 10_000;
const EDGES: &str = r#"0 1 2 3 5 -1 -0.0 0.5 1.9 5e-324 2.3e-308 1e-200 1e200 9e307 -1.7e308 1.7e308
    2147483647 4294967295 "inf" "-inf" null true false"#;

fn exercise(tree: &Tree, schema: Option<&Schema>) -> Result<()> {
    let (saved, saved_schema) = decode(&encode(tree, schema)?)?;
    assert_eq!((&saved, saved_schema.as_ref()), (tree, schema));
    if tree.n_features().saturating_mul(tree.value_width()) > MOST_CELLS {
        return Ok(());
    }
    let cells = [0.0, 1.0, f64::NAN, 2.0, -1e300, f64::INFINITY, 45.5];
    let rows = Array2::from_shape_fn((7, tree.n_features()), |(row, column)| {
        cells[(row + row * column) % cells.len()]
    });
    let (table, control) = (Table::from(rows.view()), Control::default());
    let values = tree.predict_values(&table, &control)?;
    assert!(values.iter().chain(&tree.node_values(None)?).all(|value| value.is_finite()));
    assert!(tree.feature_importances()?.iter().all(|share| (0.0..=1.0).contains(share)));
    tree.decision_path(&table, &control)?;
    tree.shap_values(&table, &control)?;

    let simple = tree.simplify()?;
    encode(&simple, schema)?;
    if let Values::Classes(_) = tree.values() {
        let classes = |tree: &Tree| tree.predict_classes::<u32>(&table, &control);
        assert_eq!(classes(&simple)?, classes(tree)?);
    }
    for entry in tree.pruning_path()?.iter().take(8) {
        let pruned = tree.prune(entry.alpha)?;
        assert_eq!(pruned.n_leaves(), entry.n_leaves);
        encode(&pruned, schema)?;
    }
    Ok(())
}

fuzz_target!(|bytes: &[u8]| {
    if let Ok((tree, schema)) = decode(bytes) {
        exercise(&tree, schema.as_ref()).expect("a tree that loads must work");
    }
});

// Changed bytes seldom parse, so most mutations put an edge case in the place of one value.
fuzz_mutator!(|buffer: &mut [u8], size: usize, most: usize, seed: u32| {
    let edges: Vec<&str> = EDGES.split_whitespace().collect();
    let mut pieces: Vec<&[u8]> =
        buffer[..size].split_inclusive(|byte| b",:[]{}".contains(byte)).collect();
    let is_value = |piece: &[u8]| piece.len() > 1 && b",]}".contains(&piece[piece.len() - 1]);
    let values: Vec<usize> = (0..pieces.len()).filter(|&at| is_value(pieces[at])).collect();
    let [kind, edge, low, high] = seed.to_le_bytes().map(usize::from);
    if kind % 4 == 0 || values.is_empty() {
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
