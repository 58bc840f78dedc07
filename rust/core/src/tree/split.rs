//! A node's split, and the rule that routes a value through it.

use serde::{Deserialize, Serialize};

/// Which present values go left. `Codes` is how a list of levels is held.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Rule<Codes = Box<[u32]>> {
    /// Values up to `threshold`. All three fields are +inf when the split is present against
    /// missing; otherwise `below <= threshold < above`.
    Threshold {
        /// The cut.
        threshold: f64,
        /// The node's largest training value that went left.
        below: f64,
        /// The node's smallest training value that went right.
        above: f64,
    },
    /// Level codes, each list rising. A code in neither goes where missing values go.
    /// `right` is empty when the split is present against missing.
    Levels {
        /// The node's training levels that went left.
        left: Codes,
        /// The node's training levels that went right.
        right: Codes,
    },
}

/// How a node divides its rows.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Split<Codes = Box<[u32]>> {
    /// The column that is tested.
    pub feature: u32,
    /// Which present values go left.
    pub rule: Rule<Codes>,
    /// Whether missing values go left.
    pub missing_left: bool,
    /// Whether any of the node's training rows was missing in this column.
    pub saw_missing: bool,
    /// Whether the user gave this split. Cost-complexity pruning then never takes it.
    pub given: bool,
    /// The share of the root's weight × impurity that this split removes, less any category or
    /// split penalty. It is never negative, is exactly 0 for a split that gains nothing, and stays
    /// finite where impurities overflow.
    pub gain: f64,
}

/// A split that borrows its levels.
pub type SplitRef<'a> = Split<&'a [u32]>;

impl<Codes: AsRef<[u32]>> Split<Codes> {
    /// The same split, with its levels borrowed.
    #[inline]
    pub fn as_ref(&self) -> SplitRef<'_> {
        let rule = match &self.rule {
            &Rule::Threshold { threshold, below, above } => {
                Rule::Threshold { threshold, below, above }
            }
            Rule::Levels { left, right } => {
                Rule::Levels { left: left.as_ref(), right: right.as_ref() }
            }
        };
        let Self { feature, missing_left, saw_missing, given, gain, .. } = *self;
        Split { feature, rule, missing_left, saw_missing, given, gain }
    }

    /// Whether a row with this value in the split's column goes left.
    #[inline]
    pub fn goes_left(&self, value: f64) -> bool {
        self.rule.goes_left(value, self.missing_left)
    }
}

impl<Codes: AsRef<[u32]>> Rule<Codes> {
    /// The routing rule. Everything else that routes a row must agree with it.
    #[inline]
    pub(super) fn goes_left(&self, value: f64, missing_left: bool) -> bool {
        if value.is_nan() {
            return missing_left;
        }
        match self {
            Self::Threshold { threshold, .. } => value <= *threshold,
            Self::Levels { left, right } => {
                let away_from_missing = if missing_left { right } else { left }.as_ref();
                let code = value as u32;
                let listed =
                    f64::from(code) == value && away_from_missing.binary_search(&code).is_ok();
                listed != missing_left
            }
        }
    }
}
