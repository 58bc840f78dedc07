//! The binary file, which forests and pickles use: a header, and then the trees one by one, each in
//! postcard's encoding.

mod estimates;
mod lists;
mod pack;
mod unpack;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use self::lists::Numbers;
use self::pack::PackedTree;
use super::{FORMAT_VERSION, append, check_version, complete, refused_as_damaged, truncated};
use crate::model::validate::{check_moments, damaged, ensure};
use crate::model::{Fitted, Forest, Schema};
use crate::{Result, memory};

/// Like PNG's signature, it starts with a byte that no text does and ends with line ends that a
/// transfer as text would change.
pub const BINARY_SIGNATURE: [u8; 12] = *b"\x89oxcart\0\r\n\x1a\n";

/// Its numbers are little-endian.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    signature: [u8; 12],
    version: [u8; 4],
    /// The length and the CRC-32 of all that follows the header.
    length: [u8; 8],
    checksum: [u8; 4],
}

#[derive(Serialize, Deserialize)]
struct Contents<'a> {
    /// As JSON, which the types of levels and the optional keys need.
    schema: &'a str,
    /// How many trees a forest has, or `None` for a single tree.
    forest: Option<u64>,
    shrinkage: f64,
    #[serde(borrow)]
    costs: Option<Numbers<'a>>,
}

pub(super) fn encode(fitted: &Fitted, schema: Option<&Schema>) -> Result<Vec<u8>> {
    let first = fitted.first();
    let contents = Contents {
        schema: &serde_json::to_string(&schema).map_err(damaged)?,
        forest: matches!(fitted, Fitted::Forest(_)).then_some(fitted.trees().len() as u64),
        shrinkage: first.shrinkage(),
        costs: first.costs().map(Numbers::new).transpose()?,
    };
    let mut bytes = vec![0; size_of::<Header>()];
    append(&mut bytes, &contents)?;
    for tree in fitted.trees() {
        append(&mut bytes, &PackedTree::new(tree)?)?;
        append(&mut bytes, &tree.leaf_moments().map(Numbers::new).transpose()?)?;
    }
    let (header, body) = bytes.split_at_mut(size_of::<Header>());
    *bytemuck::from_bytes_mut(header) = Header {
        signature: BINARY_SIGNATURE,
        version: (FORMAT_VERSION as u32).to_le_bytes(),
        length: (body.len() as u64).to_le_bytes(),
        checksum: crc32fast::hash(body).to_le_bytes(),
    };
    Ok(bytes)
}

/// Reads the next item from the front of `rest`.
fn take<'a, T: Deserialize<'a>>(rest: &mut &'a [u8]) -> Result<T> {
    let item;
    (item, *rest) = postcard::take_from_bytes(rest).map_err(damaged)?;
    Ok(item)
}

pub(super) fn decode(bytes: &[u8]) -> Result<(Fitted, Option<Schema>)> {
    let (header, mut rest) =
        bytes.split_at_checked(size_of::<Header>()).ok_or_else(|| truncated(bytes))?;
    let header: &Header = bytemuck::from_bytes(header);
    let version = u32::from_le_bytes(header.version);
    check_version(version.into())?;
    ensure!(version > 1, "format version 1 has no binary form");
    // Whoever crafts a file can set its length and checksum too, so the fuzzer is let past them.
    if !cfg!(fuzzing) {
        let length = u64::from_le_bytes(header.length);
        if (rest.len() as u64) < length {
            return Err(truncated(bytes));
        }
        let intact =
            rest.len() as u64 == length && crc32fast::hash(rest).to_le_bytes() == header.checksum;
        ensure!(intact, "its checksum does not match its contents");
    }
    let Contents { schema, forest, shrinkage, costs } = take(&mut rest)?;
    let mut next_tree = || {
        let tree = take::<PackedTree>(&mut rest)?.unpack()?;
        let moments: Option<Numbers> = if version > 2 { take(&mut rest)? } else { None };
        let tree = tree.with_moments(moments.as_ref().map(Numbers::to_f64).transpose()?);
        check_moments(&tree).map(|()| tree)
    };
    let fitted = match forest {
        None => Fitted::Tree(next_tree()?),
        Some(count) => {
            let mut trees = Vec::new();
            (0..count).try_for_each(|_| memory::push(&mut trees, next_tree()?))?;
            Fitted::Forest(Forest::new(trees).map_err(refused_as_damaged)?)
        }
    };
    ensure!(rest.is_empty(), "it goes on after its last tree");
    let schema: Option<Schema> = serde_json::from_str(schema).map_err(damaged)?;
    let costs = costs.as_ref().map(Numbers::to_f64).transpose()?;
    Ok((complete(fitted, schema.as_ref(), shrinkage, costs.as_deref())?, schema))
}
