//! The model file, as JSON or in binary. `docs/model-file.md` describes both.

mod binary;
mod json;
mod lists;
mod packed;
mod stored;
mod version_1;

pub use binary::BINARY_SIGNATURE;

use super::validate::{check_schema, check_tree, ensure};
use super::{Fitted, Schema};
use crate::{Error, Result};

/// The version that [`encode`] writes, and the newest that [`decode`] reads.
pub const FORMAT_VERSION: u64 = 2;
/// The size of the largest model file.
pub const MAX_FILE_BYTES: u64 = 1 << 33;

/// How a model is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    /// JSON for a single tree. A forest is always binary.
    Readable,
    /// Binary, which is several times smaller and quicker.
    Binary,
}

/// The bytes of a model file. What [`decode`] would refuse is refused here.
pub fn encode(fitted: &Fitted, schema: Option<&Schema>, encoding: Encoding) -> Result<Vec<u8>> {
    fitted.trees().iter().try_for_each(check_tree)?;
    schema.map_or(Ok(()), |schema| check_schema(schema, fitted))?;
    let bytes = match (fitted, encoding) {
        (Fitted::Tree(tree), Encoding::Readable) => json::encode(tree, schema)?,
        _ => binary::encode(fitted, schema)?,
    };
    check_size(&bytes).map(|()| bytes)
}

/// Reads a model file of either encoding, and checks its whole structure and its checksum.
pub fn decode(bytes: &[u8]) -> Result<(Fitted, Option<Schema>)> {
    check_size(bytes)?;
    if !bytes.is_empty()
        && bytes.iter().zip(BINARY_SIGNATURE).all(|(&byte, expected)| byte == expected)
    {
        let (fitted, schema) = binary::decode(bytes)?;
        schema.as_ref().map_or(Ok(()), |schema| check_schema(schema, &fitted))?;
        return Ok((fitted, schema));
    }
    json::decode(bytes)
}

fn check_size(bytes: &[u8]) -> Result<()> {
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(Error::Model(format!("a model file is limited to {MAX_FILE_BYTES} bytes")));
    }
    Ok(())
}

fn check_version(version: u64) -> Result<()> {
    if version > FORMAT_VERSION {
        return Err(Error::Model(format!(
            "the model file has format version {version}, which is newer than the version \
             {FORMAT_VERSION} that this oxcart reads; upgrade oxcart"
        )));
    }
    ensure!(version > 0, "there is no format version 0");
    Ok(())
}

fn truncated(bytes: &[u8]) -> Error {
    Error::Model(format!("the model file is truncated: it ends after {} bytes", bytes.len()))
}
