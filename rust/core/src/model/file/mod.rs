//! The model file: versioned, columnar JSON with a checksum. `docs/model-file.md` describes it.

mod lists;
mod stored;
mod version_1;

use serde::{Deserialize, Serialize};

use super::Schema;
use super::validate::{check_schema, check_tree, damaged, ensure};
use crate::{Error, Result, Tree, memory};
use lists::{List, OUT_OF_MEMORY};
use stored::StoredTree;

const FORMAT: &str = "oxcart-model";
/// The version that [`encode`] writes, and the newest that [`decode`] reads.
pub const FORMAT_VERSION: u64 = 2;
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

/// A CRC of the values rather than of their text, so that laying the JSON out anew is no edit.
fn checksum(contents: impl Serialize) -> Result<u32> {
    let mut bytes = List(Vec::new());
    match postcard::to_io(&contents, &mut bytes) {
        Ok(_) => Ok(crc32fast::hash(&bytes.0)),
        Err(_) => Err(Error::OutOfMemory { bytes: 2 * bytes.0.len() }),
    }
}

fn check_size(bytes: &[u8]) -> Result<()> {
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(Error::Model(format!("a model file is limited to {MAX_FILE_BYTES} bytes")));
    }
    Ok(())
}

/// The bytes of a model file. What [`decode`] would refuse is refused here.
pub fn encode(tree: &Tree, schema: Option<&Schema>) -> Result<Vec<u8>> {
    check_tree(tree)?;
    schema.map_or(Ok(()), |schema| check_schema(schema, tree))?;
    let tree = StoredTree::new(tree)?;
    let checksum = checksum((schema, &tree))?;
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
    let expected = match file.version {
        1 => checksum(version_1::contents(file.schema.as_ref(), &file.tree)?),
        _ => checksum((&file.schema, &file.tree)),
    };
    let intact = expected? == file.checksum;
    let tree = file.tree.into_tree()?;
    file.schema.as_ref().map_or(Ok(()), |schema| check_schema(schema, &tree))?;
    // Whoever crafts a file can set its checksum too, so the fuzzer is let past it.
    ensure!(intact || cfg!(fuzzing), "its checksum does not match its contents");
    Ok((tree, file.schema))
}
