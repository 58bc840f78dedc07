//! The model file, as JSON or in binary. `docs/model-file.md` describes both.

mod binary;
mod json;

use serde::Serialize;

pub use binary::BINARY_SIGNATURE;

use super::validate::{check_tree, damaged, ensure};
use super::validate_schema::check_schema;
use super::{Fitted, Schema};
use crate::{Error, Result};

/// The version that [`encode`] writes, and the newest that [`decode`] reads.
pub const FORMAT_VERSION: u64 = 3;
/// The size of the largest model file.
pub const MAX_FILE_BYTES: u64 = 1 << 33;

/// What a model is written for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    /// A file to keep: JSON for a single tree, and binary for a forest. Whatever [`decode`] would
    /// refuse is refused now, before the file can replace a good one.
    File,
    /// A pickle, which is always binary.
    Pickle,
}

/// The bytes of a model file.
pub fn encode(fitted: &Fitted, schema: Option<&Schema>, encoding: Encoding) -> Result<Vec<u8>> {
    if encoding == Encoding::File {
        fitted.trees().iter().try_for_each(check_tree)?;
    }
    schema.map_or(Ok(()), |schema| check_schema(schema, fitted))?;
    let bytes = match (fitted, encoding) {
        (Fitted::Tree(tree), Encoding::File) => json::encode(tree, schema)?,
        _ => binary::encode(fitted, schema)?,
    };
    check_size(&bytes).map(|()| bytes)
}

/// Reads a model file of either encoding, and checks its whole structure and its checksum.
pub fn decode(bytes: &[u8]) -> Result<(Fitted, Option<Schema>)> {
    check_size(bytes)?;
    let is_binary = !bytes.is_empty() && bytes.iter().zip(&BINARY_SIGNATURE).all(|(a, b)| a == b);
    if is_binary { binary::decode(bytes) } else { json::decode(bytes) }
}

/// Checks a file's valid trees against its schema, and then gives them their shrinkage and costs.
/// In that order, shrinkage allocates only for classes that the schema lists.
fn complete(
    fitted: Fitted,
    schema: Option<&Schema>,
    shrinkage: f64,
    costs: Option<&[f64]>,
) -> Result<Fitted> {
    schema.map_or(Ok(()), |schema| check_schema(schema, &fitted))?;
    fitted.with_shrinkage(shrinkage).and_then(|it| it.with_costs(costs)).map_err(refused_as_damaged)
}

/// What would be a caller's mistake is damage when it comes from a file.
fn refused_as_damaged(error: Error) -> Error {
    match error {
        Error::OutOfMemory { .. } => error,
        _ => damaged(error),
    }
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

/// Adds an item to `bytes` in postcard's encoding. Running out of memory is an error.
fn append(bytes: &mut Vec<u8>, item: &impl Serialize) -> Result<()> {
    struct Appender<'a>(&'a mut Vec<u8>);

    impl postcard::ser_flavors::Flavor for Appender<'_> {
        type Output = ();

        #[inline(always)]
        fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
            self.try_extend(&[byte])
        }

        #[inline(always)]
        fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
            self.0.try_reserve(bytes.len()).map_err(|_| postcard::Error::SerializeBufferFull)?;
            self.0.extend_from_slice(bytes);
            Ok(())
        }

        fn finalize(self) -> postcard::Result<()> {
            Ok(())
        }
    }

    postcard::serialize_with_flavor(item, Appender(bytes))
        .map_err(|_| Error::OutOfMemory { bytes: 2 * bytes.len() })
}
