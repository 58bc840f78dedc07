//! The model file: versioned, columnar JSON with a checksum. `docs/model-file.md` describes it.

use serde::{Deserialize, Serialize};

use super::Schema;
use super::json::{Float, List, OUT_OF_MEMORY};
use super::validate::{damaged, ensure, validate};
use crate::{ClassWeights, Criterion, Error, Node, Result, Rule, Split, Tree, Values, memory};

const FORMAT: &str = "oxcart-model";
/// The version that [`encode`] writes, and the newest that [`decode`] reads.
pub const FORMAT_VERSION: u64 = 1;
/// The size of the largest model file.
pub const MAX_FILE_BYTES: u64 = 1 << 33;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File<S> {
    format: String,
    version: u64,
    checksum: u32,
    schema: Option<S>,
    tree: StoredTree,
}

/// What every version of the file has.
#[derive(Deserialize)]
struct Header {
    format: String,
    version: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Criterion", rename_all = "snake_case")]
enum CriterionName {
    Gini,
    Entropy,
    SquaredError,
    AbsoluteError,
    Poisson,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredTree {
    #[serde(with = "CriterionName")]
    criterion: Criterion,
    n_features: u32,
    nodes: StoredNodes,
    splits: StoredSplits,
    values: StoredValues,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredNodes {
    left: List<u32>,
    right: List<u32>,
    n_rows: List<u32>,
    weight: List<Float>,
    impurity: List<Float>,
}

/// An entry for each split, in the order of their nodes.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredSplits {
    feature: List<u32>,
    /// Below, threshold and above; null for a category split, which takes the next of `levels`.
    cut: List<Option<[Float; 3]>>,
    missing_left: List<bool>,
    saw_missing: List<bool>,
    gain: List<Float>,
    levels: List<[List<u32>; 2]>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "snake_case")]
enum StoredValues {
    Regression {
        n_outputs: u32,
        value: List<Float>,
    },
    Classification {
        n_classes: List<u32>,
        count: List<u32>,
        class: List<u32>,
        weight: List<Float>,
        constrained: Option<List<Float>>,
    },
}

impl StoredSplits {
    fn new(nodes: &[Node]) -> Result<Self> {
        let splits = || nodes.iter().filter_map(|node| node.split.as_ref());
        let (mut cut, mut levels) = (Vec::new(), Vec::new());
        for split in splits() {
            match &split.rule {
                &Rule::Threshold { threshold, below, above } => {
                    memory::push(&mut cut, Some([below, threshold, above].map(Float)))?;
                }
                Rule::Levels { left, right } => {
                    let codes = |side: &[u32]| List::of(side.iter().copied());
                    memory::push(&mut cut, None)?;
                    memory::push(&mut levels, [codes(left)?, codes(right)?])?;
                }
            }
        }
        Ok(Self {
            feature: List::of(splits().map(|split| split.feature))?,
            cut: List(cut),
            missing_left: List::of(splits().map(|split| split.missing_left))?,
            saw_missing: List::of(splits().map(|split| split.saw_missing))?,
            gain: List::of(splits().map(|split| Float(split.gain)))?,
            levels: List(levels),
        })
    }

    /// Gives a split to each of `nodes` that has a child.
    fn attach(self, nodes: &mut [Node]) -> Result<()> {
        let Self { feature, cut, missing_left, saw_missing, gain, levels } = self;
        let is_split = |node: &Node| node.children != [0, 0];
        let count = nodes.iter().filter(|node| is_split(node)).count();
        let lengths =
            [feature.0.len(), cut.0.len(), missing_left.0.len(), saw_missing.0.len(), gain.0.len()];
        ensure!(lengths == [count; 5], "the lists of splits do not match the {count} split nodes");
        let mut levels = levels.0.into_iter();
        for (index, node) in nodes.iter_mut().filter(|node| is_split(node)).enumerate() {
            let rule = match cut.0[index].map(|cut| cut.map(|number| number.0)) {
                Some([below, threshold, above]) => Rule::Threshold { threshold, below, above },
                None => {
                    let sides = levels.next().ok_or_else(|| damaged("a split has no levels"))?;
                    let [left, right] = sides.map(|side| side.0.into_boxed_slice());
                    Rule::Levels { left, right }
                }
            };
            node.split = Some(Split {
                feature: feature.0[index],
                rule,
                missing_left: missing_left.0[index],
                saw_missing: saw_missing.0[index],
                gain: gain.0[index].0,
            });
        }
        ensure!(levels.next().is_none(), "some levels belong to no split");
        Ok(())
    }
}

impl StoredValues {
    fn new(values: &Values) -> Result<Self> {
        Ok(match values {
            Values::Numbers { n_outputs, values } => {
                Self::Regression { n_outputs: *n_outputs as u32, value: List::of_floats(values)? }
            }
            Values::Classes(all) => Self::Classification {
                n_classes: List(all.n_classes.clone()),
                count: List::of(all.starts.windows(2).map(|ends| (ends[1] - ends[0]) as u32))?,
                class: List::of(all.classes.iter().copied())?,
                weight: List::of_floats(&all.weights)?,
                constrained: all.constrained.as_deref().map(List::of_floats).transpose()?,
            },
        })
    }

    fn into_values(self) -> Result<Values> {
        Ok(match self {
            Self::Regression { n_outputs, value } => {
                Values::Numbers { n_outputs: n_outputs as usize, values: value.floats()? }
            }
            Self::Classification { n_classes, count, class, weight, constrained } => {
                let mut starts = memory::filled(count.0.len() + 1, 0_usize)?;
                for (node, &count) in count.0.iter().enumerate() {
                    starts[node + 1] = starts[node].saturating_add(count as usize);
                }
                Values::Classes(ClassWeights {
                    n_classes: n_classes.0,
                    starts,
                    classes: class.0,
                    weights: weight.floats()?,
                    constrained: constrained.as_ref().map(List::floats).transpose()?,
                })
            }
        })
    }
}

impl StoredTree {
    fn new(tree: &Tree) -> Result<Self> {
        let nodes = || tree.nodes().iter();
        Ok(Self {
            criterion: tree.criterion(),
            n_features: tree.n_features() as u32,
            nodes: StoredNodes {
                left: List::of(nodes().map(|node| node.children[0]))?,
                right: List::of(nodes().map(|node| node.children[1]))?,
                n_rows: List::of(nodes().map(|node| node.n_rows))?,
                weight: List::of(nodes().map(|node| Float(node.weight)))?,
                impurity: List::of(nodes().map(|node| Float(node.impurity)))?,
            },
            splits: StoredSplits::new(tree.nodes())?,
            values: StoredValues::new(tree.values())?,
        })
    }

    /// A tree that is yet to be validated.
    fn into_tree(self) -> Result<Tree> {
        let StoredNodes { left, right, n_rows, weight, impurity } = self.nodes;
        let lengths = [right.0.len(), n_rows.0.len(), weight.0.len(), impurity.0.len()];
        ensure!(lengths == [left.0.len(); 4], "the lists of nodes differ in length");
        let mut nodes = memory::collect((0..left.0.len()).map(|id| Node {
            split: None,
            children: [left.0[id], right.0[id]],
            n_rows: n_rows.0[id],
            weight: weight.0[id].0,
            impurity: impurity.0[id].0,
        }))?;
        self.splits.attach(&mut nodes)?;
        Ok(Tree::new(self.criterion, self.n_features as usize, nodes, self.values.into_values()?))
    }
}

/// A CRC of the values rather than of their text, so that laying the JSON out anew is no edit.
fn checksum(schema: Option<&Schema>, tree: &StoredTree) -> Result<u32> {
    let bytes = postcard::to_io(&(schema, tree), List(Vec::new()));
    let bytes = bytes.map_err(|_| Error::OutOfMemory { bytes: tree.nodes.left.0.len() * 64 })?;
    Ok(crc32fast::hash(&bytes.0))
}

fn check_size(bytes: &[u8]) -> Result<()> {
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(Error::Model(format!("a model file is limited to {MAX_FILE_BYTES} bytes")));
    }
    Ok(())
}

/// The bytes of a model file. What [`decode`] would refuse is refused here.
pub fn encode(tree: &Tree, schema: Option<&Schema>) -> Result<Vec<u8>> {
    validate(tree, schema)?;
    let tree = StoredTree::new(tree)?;
    let checksum = checksum(schema, &tree)?;
    let file = File { format: FORMAT.into(), version: FORMAT_VERSION, checksum, schema, tree };
    let mut bytes = List(Vec::new());
    serde_json::to_writer(&mut bytes, &file)
        .map_err(|_| Error::OutOfMemory { bytes: 2 * bytes.0.len() })?;
    memory::push(&mut bytes.0, b'\n')?;
    check_size(&bytes.0)?;
    Ok(bytes.0)
}

fn foreign() -> Error {
    Error::Model("not an oxcart model file, which is uncompressed JSON in UTF-8".into())
}

fn check_header(format: &str, version: u64) -> Result<()> {
    if format != FORMAT {
        return Err(foreign());
    }
    if version > FORMAT_VERSION {
        return Err(Error::Model(format!(
            "the model file has format version {version}, which is newer than the version \
             {FORMAT_VERSION} that this oxcart reads; upgrade oxcart"
        )));
    }
    ensure!(version > 0, "there is no format version 0");
    Ok(())
}

/// Why `bytes` did not parse.
fn diagnose(bytes: &[u8], error: &serde_json::Error) -> Error {
    if error.to_string().starts_with(OUT_OF_MEMORY) {
        return Error::OutOfMemory { bytes: bytes.len() };
    }
    let named = || bytes.windows(FORMAT.len()).take(256).any(|word| word == FORMAT.as_bytes());
    match serde_json::from_slice::<Header>(bytes) {
        Ok(header) => {
            check_header(&header.format, header.version).err().unwrap_or_else(|| damaged(error))
        }
        // Skipping a number that is cut short is a syntax error, where reading it is not.
        Err(cause) if cause.is_eof() || error.is_eof() => Error::Model(format!(
            "the model file is truncated: it ends after {} bytes",
            bytes.len()
        )),
        Err(_) if named() => damaged(error),
        Err(_) => foreign(),
    }
}

/// Reads a model file, and checks its whole structure and its checksum.
pub fn decode(bytes: &[u8]) -> Result<(Tree, Option<Schema>)> {
    check_size(bytes)?;
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let file: File<Schema> =
        serde_json::from_slice(bytes).map_err(|error| diagnose(bytes, &error))?;
    check_header(&file.format, file.version)?;
    let intact = checksum(file.schema.as_ref(), &file.tree)? == file.checksum;
    let tree = file.tree.into_tree()?;
    validate(&tree, file.schema.as_ref())?;
    // Whoever crafts a file can set its checksum too, so the fuzzer is let past it.
    ensure!(intact || cfg!(fuzzing), "its checksum does not match its contents");
    Ok((tree, file.schema))
}
