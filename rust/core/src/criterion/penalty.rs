//! What a split of a category is charged for its levels.
//!
//! The best subset of many levels gains a good deal even when the levels mean nothing. To measure
//! that, the split gets a chi-square statistic: the node's rows times the squared correlation
//! between a row's side and its weighted residual. By chance, a split that was fixed in advance
//! scores 1. The best subset of L levels scores from 0.64 L, when their means are normal, up to L,
//! when each is a single row. As in Mallows' Cp, fitting that noise loses as much again on new
//! rows, so a fair charge is from 1.27 to 2 for each level.
//!
//! The split keeps the share of its gain by which its statistic exceeds the charge. For squared
//! error without weights, this is `gain - penalty × (levels - 4) × the node's variance`. Written
//! as a share, the same rule serves every criterion, and does not depend on the scale of the
//! targets or the weights.
//!
//! Rare levels often differ from the node as a group: passengers with a cabin number survive more
//! often than those without. Picking the lucky ones among them then gains more than the node's
//! variance suggests, so each level is charged the mean squared residual of its own side, if that
//! comes to more.
//!
//! A split that is charged below zero stays a candidate, behind every split that is not. A tree
//! without limits therefore still grows until its leaves are pure, but such a split is recorded
//! with no gain, so pruning takes it first.

/// The search over a numeric column's thresholds gains about as much by chance as the search over
/// this many levels does, and is not charged either.
pub const FREE_LEVELS: usize = 4;

/// The least that the statistic of a split of this many `levels` is charged.
pub fn charge(penalty: f64, levels: usize) -> f64 {
    penalty * levels.saturating_sub(FREE_LEVELS) as f64
}

/// The evidence for a subset of levels.
pub struct Subset {
    /// Its [`chi_square`].
    pub chi_square: f64,
    /// Its rows, and the node's.
    pub rows: [usize; 2],
    /// How many levels it has.
    pub levels: usize,
}

/// The gain of the best subset of a node's `levels`, after the charge. Missing values are a level.
/// A subset that was drawn at random had no choice to profit from, and must not be charged.
pub fn charged(gain: f64, penalty: f64, levels: usize, subset: impl FnOnce() -> Subset) -> f64 {
    if is_free(penalty, levels) {
        return gain;
    }
    let Subset { chi_square, rows: [inside, rows], levels: members } = subset();
    let (odds, explained) = (inside as f64 / (rows - inside) as f64, chi_square / rows as f64);
    // As a share of the node's variance, a side's mean squared residual is the unexplained part,
    // plus the explained part times the odds against that side.
    let between = (members as f64 / odds + (levels - members) as f64 * odds) / levels as f64;
    let variance = 1.0 + explained.min(1.0) * (between - 1.0).max(0.0);
    let charge = charge(penalty, levels) * variance;
    // The floor keeps the result finite.
    gain * (1.0 - charge / chi_square.max(f64::EPSILON)).max(-1e30)
}

/// Whether a split of this many levels is charged nothing.
pub fn is_free(penalty: f64, levels: usize) -> bool {
    penalty == 0.0 || levels <= FREE_LEVELS
}

/// Whether the charge takes all the gain of any split of this many levels and rows.
pub fn cancels_any_gain(penalty: f64, levels: usize, rows: usize) -> bool {
    charge(penalty, levels) >= rows as f64
}

/// A split's chi-square statistic, which is at most the number of rows.
///
/// A row's residual is its weight times the distance of its target from the node's mean. Several
/// classes or outputs are first projected on the direction in which the two sides differ.
/// `residuals` has one for each row of the node, in any order. One side has `side_rows` rows,
/// whose residuals sum to `side_sum`.
pub fn chi_square(
    side_sum: f64,
    side_rows: usize,
    residuals: impl ExactSizeIterator<Item = f64> + Clone,
) -> f64 {
    const FULL_SCALE: f64 = (1u64 << 62) as f64;
    let share = side_rows as f64 / residuals.len() as f64;
    let largest = residuals.clone().fold(0.0, |largest, residual| residual.abs().max(largest));
    if largest < f64::MIN_POSITIVE {
        return 0.0;
    }
    // Summing integers gives the same result for any order of the rows.
    let scale = largest.recip();
    let squares = residuals.map(|residual| ((residual * scale).powi(2) * FULL_SCALE) as i64);
    let scatter = squares.map(i128::from).sum::<i128>() as f64 / FULL_SCALE;
    (side_sum * scale).powi(2) / (share * (1.0 - share) * scatter)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn squared_error_is_charged_the_variance_for_each_level_past_the_fourth() {
        // The first three rows are one side. The gain is 6² × 6 / (3 × 3), and the variance 28 / 6.
        let residuals = [-3.0, -2.0, -1.0, 1.0, 2.0, 3.0];
        let chi_square = chi_square(-6.0, 3, residuals.into_iter());
        let statistic = || Subset { chi_square, rows: [3, 6], levels: 3 };
        assert!((charged(24.0, 1.5, 6, statistic) - (24.0 - 1.5 * 2.0 * 28.0 / 6.0)).abs() < 1e-12);
        assert!((charged(24.0, 1.5, 4, statistic) - 24.0).abs() < 1e-12);
    }
}
