//! A single tree's file: columnar JSON with a checksum.

mod lists;
mod tree;
mod version_1;

use serde::{Deserialize, Serialize};

use self::lists::{List, OUT_OF_MEMORY};
use self::tree::StoredTree;
use super::{FORMAT_VERSION, append, check_version, truncated};
use crate::model::validate::{damaged, ensure};
use crate::model::{Fitted, Schema};
use crate::{Error, Result, Tree, memory};

const FORMAT: &str = "oxcart-model";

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
    let mut bytes = Vec::new();
    append(&mut bytes, &contents)?;
    Ok(crc32fast::hash(&bytes))
}

pub(super) fn encode(tree: &Tree, schema: Option<&Schema>) -> Result<Vec<u8>> {
    let tree = StoredTree::new(tree)?;
    let checksum = checksum((schema, &tree))?;
    let file = File { format: FORMAT.into(), version: FORMAT_VERSION, checksum, schema, tree };
    let mut bytes = List(Vec::new());
    serde_json::to_writer(&mut bytes, &file)
        .map_err(|_| Error::OutOfMemory { bytes: 2 * bytes.0.len() })?;
    memory::push(&mut bytes.0, b'\n')?;
    Ok(bytes.0)
}

fn foreign() -> Error {
    Error::Model("not an oxcart model file, or one that was compressed or re-encoded".into())
}

fn check_header(format: &str, version: u64) -> Result<()> {
    if format != FORMAT {
        return Err(foreign());
    }
    check_version(version)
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
        Err(cause) if cause.is_eof() || error.is_eof() => truncated(bytes),
        Err(_) if named() => damaged(error),
        Err(_) => foreign(),
    }
}

pub(super) fn decode(bytes: &[u8]) -> Result<(Fitted, Option<Schema>)> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let file: File<Schema> =
        serde_json::from_slice(bytes).map_err(|error| diagnose(bytes, &error))?;
    check_header(&file.format, file.version)?;
    let expected = match file.version {
        1 => checksum(version_1::contents(file.schema.as_ref(), &file.tree)?),
        _ => checksum((&file.schema, &file.tree)),
    };
    let intact = expected? == file.checksum;
    let tree = file.tree.into_fitted(file.schema.as_ref())?;
    // Whoever crafts a file can set its checksum too, so the fuzzer is let past it.
    ensure!(intact || cfg!(fuzzing), "its checksum does not match its contents");
    Ok((tree, file.schema))
}
