//! What a model knows of its columns and targets.

use serde::{Deserialize, Serialize};

use crate::Part;

/// A level or a class.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a level or class must be text, a number or a boolean")]
pub enum Scalar {
    /// True or false.
    Bool(bool),
    /// A whole number.
    Int(i64),
    /// A whole number past `i64`.
    Unsigned(u64),
    /// A finite float.
    Float(f64),
    /// Text.
    Text(String),
    /// A number that JSON cannot hold exactly: `inf`, `-inf`, or a whole one past 64 bits.
    Spelled {
        /// Its digits or its name.
        number: String,
    },
}

/// How a column's values become the floats that the tree sees.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// The value; training was in single precision.
    Float32,
    /// The value.
    Number,
    /// 0 or 1.
    Boolean,
    /// Days since 1970.
    Date,
    /// Microseconds since 1970.
    Datetime,
    /// Microseconds.
    Duration,
    /// The index among the levels, split by subset.
    Category,
    /// The index among the levels, split by threshold.
    Ordered,
    /// Microseconds since midnight.
    Time,
}

/// One input column.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Feature {
    /// Its name.
    pub name: String,
    /// What it holds.
    pub kind: Kind,
    /// The values that the codes of a category or an ordered column stand for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub levels: Vec<Scalar>,
    /// The zone of a datetime column that has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
    /// Whether every training value was a whole number.
    #[serde(default)]
    pub whole: bool,
    /// Whether any training value was missing, if that is known.
    pub has_missing: Option<bool>,
    /// The parts of a date or datetime that the tree sees too, after all of the columns.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calendar: Vec<Part>,
    /// Whether every training value of a column of numbers was 0 or 1.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub flag: bool,
    /// The share of the training rows in which the value was missing, if that is known and not 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing_share: Option<f64>,
}

/// One output.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Target {
    /// Its name, if it had one.
    pub name: Option<String>,
    /// The labels that the class codes stand for; `None` in regression.
    pub classes: Option<Vec<Scalar>>,
    /// numpy's name for the labels' type. In regression, `timedelta64[us]` marks durations.
    pub dtype: String,
    /// The factor by which each class's rows were weighted, if the fit had class weights.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class_weights: Option<Vec<f64>>,
    /// For a rate, the column of exposures. It is empty if the fit was given the rate itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exposure: Option<String>,
    /// Whether a Poisson fit's events, which are its targets times their weights, were whole numbers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub whole: bool,
}

/// How the values in the training file were read.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reading {
    /// More words that meant a missing value.
    pub missing: Vec<String>,
    /// Usual markers of a missing value that were real values.
    pub not_missing: Vec<String>,
    /// The columns that were forced to numbers.
    pub numeric: Vec<String>,
    /// Columns whose numbers were written with a unit or a sign such as `%`, each with that.
    pub units: Vec<(String, String)>,
    /// What stood between the fields.
    pub separator: char,
    /// The decimal mark.
    pub decimal: Option<char>,
    /// Whether a date's day came before its month.
    pub day_first: Option<bool>,
}

/// A figure that was measured when the model was fitted. Its numbers are finite.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Score {
    /// What was measured, such as `auc`.
    pub name: String,
    /// The figure.
    pub value: f64,
    /// On which rows: `train`, `test`, `cv` or `oob`.
    pub source: String,
    /// How many rows.
    pub rows: u64,
    /// The same figure for a model with no splits.
    pub baseline: Option<f64>,
    /// The standard error of the figure.
    pub error: Option<f64>,
}

/// What limited the search for a tree's splits, so that their rivals can be sought alike.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// The fewest rows in a leaf.
    pub min_samples_leaf: u64,
    /// Each feature's constraint as -1, 0 or 1, or nothing.
    pub monotonic: Vec<i8>,
    /// What a category's split was charged for its levels.
    pub category_penalty: f64,
}

/// A model's columns and targets.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schema {
    /// The input columns, in the tree's order.
    pub columns: Vec<Feature>,
    /// The outputs.
    pub targets: Vec<Target>,
    /// Whether the columns' names came with the training table.
    pub named: bool,
    /// How the training file was read, where that says anything about later files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reading: Option<Reading>,
    /// What was measured when the model was fitted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scores: Vec<Score>,
    /// Some of a tree's nodes, each with the share of resamples in which its column won again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub support: Vec<(u32, f64)>,
    /// The limits of the search, unless they were a plain fit's defaults.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search: Option<Search>,
}
