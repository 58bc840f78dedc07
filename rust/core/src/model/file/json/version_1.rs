//! The schema of format version 1, frozen: its checksum is over these structs' binary encoding.
//!
//! Later versions only add keys, so a version 1 file is read with today's structs, and turned
//! into these to verify its checksum.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::tree::StoredTree;
use crate::Result;
use crate::model::validate::damaged;
use crate::model::{self, Scalar};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Float32,
    Number,
    Boolean,
    Date,
    Datetime,
    Duration,
    Category,
    Ordered,
}

#[derive(Serialize, Deserialize)]
struct Feature {
    name: String,
    kind: Kind,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    levels: Vec<Scalar>,
    #[serde(skip_serializing_if = "Option::is_none")]
    time_zone: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Target {
    name: Option<String>,
    classes: Option<Vec<Scalar>>,
    dtype: String,
}

#[derive(Serialize, Deserialize)]
struct Reading {
    missing: Vec<String>,
    not_missing: Vec<String>,
    numeric: Vec<String>,
    units: Vec<(String, String)>,
    separator: char,
    decimal: Option<char>,
    day_first: Option<bool>,
}

#[derive(Serialize, Deserialize)]
struct Schema {
    columns: Vec<Feature>,
    targets: Vec<Target>,
    named: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    reading: Option<Reading>,
}

/// The same JSON as another type.
fn convert<T: DeserializeOwned>(from: impl Serialize) -> Option<T> {
    serde_json::from_value(serde_json::to_value(from).ok()?).ok()
}

/// What the checksum of a version 1 file covers.
pub(super) fn contents(
    schema: Option<&model::Schema>,
    tree: &StoredTree,
) -> Result<impl Serialize> {
    let nothing_lost =
        |old: &Option<Schema>| convert(old).is_some_and(|it: Option<_>| it.as_ref() == schema);
    let contents = convert(schema).filter(nothing_lost).zip(tree.version_1());
    contents.ok_or_else(|| damaged("it holds something that format version 1 does not have"))
}
