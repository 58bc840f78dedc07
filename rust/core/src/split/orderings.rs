//! The orders in which a category's bundles of levels are tried.

use crate::criterion::Scorer;
use crate::index::{self, Entry, key};
use crate::util::float::dot;
use crate::{Control, Result, memory};

/// The most keys that bundles are sorted by in turn. One more order follows the keys' first
/// principal component.
const MAX_ORDERINGS: usize = 16;
const POWER_ITERATIONS: usize = 12;

#[derive(Default)]
pub struct Orderings {
    bundles: usize,
    width: usize,
    /// A key after another, each for every bundle, and then the bundles' weights and their places
    /// along the principal component.
    keys: Vec<f64>,
    direction: Vec<f64>,
    entries: Vec<Entry>,
}

impl Orderings {
    /// Finds the keys of the bundles that have these `groups`, and tells how many orders they give.
    pub fn prepare<S: Scorer>(
        &mut self,
        scorer: &S,
        moved: &mut S::Moved,
        groups: &[S::Group],
    ) -> Result<usize> {
        let (bundles, width) = (groups.len(), scorer.n_keys());
        (self.bundles, self.width) = (bundles, width);
        let keys = memory::at_least(&mut self.keys, bundles.saturating_mul(width + 2))?;
        let own = memory::at_least(&mut self.direction, width)?;
        for (bundle, group) in groups.iter().enumerate() {
            let weight = scorer.keys(moved, group, own);
            own.iter().enumerate().for_each(|(at, &key)| keys[at * bundles + bundle] = key);
            keys[width * bundles + bundle] = weight as f64;
        }
        Ok(width.min(MAX_ORDERINGS) + usize::from(width > 1))
    }

    /// One order, as entries whose rows are the bundles. They must be asked for in turn.
    pub fn order(&mut self, mut index: usize, control: &Control) -> Result<&[Entry]> {
        if index == self.width.min(MAX_ORDERINGS) {
            self.project();
            index = self.width + 1;
        }
        let keys = &self.keys[index * self.bundles..][..self.bundles];
        let (entries, spare) =
            memory::at_least(&mut self.entries, 2 * keys.len())?.split_at_mut(keys.len());
        // Most bundles have no share of a given class, and need no sort.
        let (mut zeros, mut others) = (0, 0);
        for (&own, bundle) in keys.iter().zip(0..) {
            let entry = Entry::new(key(own as f32), bundle);
            (spare[zeros], entries[others]) = (entry, entry);
            (zeros, others) = (zeros + usize::from(own == 0.0), others + usize::from(own != 0.0));
        }
        entries[others..].copy_from_slice(&spare[..zeros]);
        index::sort(&mut entries[..others], &mut spare[..others], 1, control)?;
        let negatives = entries[..others].partition_point(|entry| keys[entry.row()] < 0.0);
        if zeros > 0 {
            entries[negatives..].rotate_right(zeros);
        }
        // Single precision rarely merges keys, so this has little to mend.
        let order = |a: &Entry, b: &Entry| (keys[a.row()] + 0.0).total_cmp(&(keys[b.row()] + 0.0));
        if !entries.is_sorted_by(|a, b| keys[a.row()] <= keys[b.row()]) {
            entries.sort_unstable_by(|a, b| order(a, b).then(a.row().cmp(&b.row())));
        }
        Ok(entries)
    }

    /// Centres the keys, and projects them on the direction in which they vary most.
    fn project(&mut self) {
        let (bundles, direction) = (self.bundles, &mut self.direction[..self.width]);
        let (keys, rest) = self.keys.split_at_mut(self.width * bundles);
        let (weights, along) = rest[..2 * bundles].split_at_mut(bundles);
        let total: f64 = weights.iter().sum();
        weights.iter_mut().for_each(|weight| *weight /= total);
        along.fill(0.0);
        for keys in keys.chunks_mut(bundles) {
            let centre = dot(keys, weights);
            for ((key, spread), weight) in keys.iter_mut().zip(&mut *along).zip(&*weights) {
                *key -= centre;
                *spread += *key * *key * weight;
            }
        }
        let farthest = (0..bundles).max_by(|&a, &b| along[a].total_cmp(&along[b])).unwrap_or(0);
        direction
            .iter_mut()
            .zip(keys.chunks(bundles))
            .for_each(|(own, keys)| *own = keys[farthest]);
        for iteration in 0..=POWER_ITERATIONS {
            let scale = dot(direction, direction).sqrt().max(f64::MIN_POSITIVE).recip();
            along.fill(0.0);
            for (keys, own) in keys.chunks(bundles).zip(&*direction) {
                along.iter_mut().zip(keys).for_each(|(along, key)| *along += own * scale * key);
            }
            if iteration < POWER_ITERATIONS {
                along.iter_mut().zip(&*weights).for_each(|(along, weight)| *along *= weight);
                direction
                    .iter_mut()
                    .zip(keys.chunks(bundles))
                    .for_each(|(own, keys)| *own = dot(keys, along));
            }
        }
    }
}
