//! A node's weights and targets, copied side by side.
//!
//! A node's rows lie all over the sample. Its summary, its scorer and its screen each go through
//! them, so they are fetched once.

use fearless_simd::Level;

use super::quads::{Quad, Quads};
use crate::index::sample::{Labels, Sample, Weights};
use crate::{Result, memory};

/// The rows of one node, by their position in it.
#[derive(Clone, Copy)]
pub struct Gathered<'a> {
    pub sample: &'a Sample,
    pub ids: &'a [u32],
    /// The weights, unless all are 1 or whole numbers.
    pub weights: Option<&'a [f64]>,
    /// The weights, if they are whole numbers.
    pub counts: Option<&'a [i32]>,
    /// Classes have none. Those of the first output rise.
    pub numbers: Quads<'a>,
    /// Outputs × rows of classes, but for the first output, whose classes are runs of rows.
    later_classes: &'a [u32],
    /// The vector instructions for passes over the rows.
    pub level: Level,
}

/// What [`Gathered`] borrows.
pub type GatherScratch = (Vec<f64>, Vec<i32>, Vec<u32>, Vec<Quad>);

impl<'a> Gathered<'a> {
    #[inline(always)]
    pub fn new(
        sample: &'a Sample,
        ids: &'a [u32],
        level: Level,
        (weights, counts, classes, quads): &'a mut GatherScratch,
    ) -> Result<Self> {
        let (weights, counts) = match &sample.weights {
            None => (None, None),
            Some(Weights::Real(all)) => (Some(&*fetch(all, ids, weights)?), None),
            Some(Weights::Counts(all)) => (None, Some(&*fetch(all, ids, counts)?)),
        };
        let (numbers, later_classes) = (Quads::default(), &[][..]);
        let mut rows = Self { sample, ids, weights, counts, numbers, later_classes, level };
        match &*sample.labels {
            // One row is a leaf, whose summary reads the sample.
            Labels::Numbers(_) if ids.len() == 1 => (),
            Labels::Numbers(all) => {
                rows.numbers = match (weights, counts) {
                    (Some(weights), _) => Quads::gather(all, ids, weights.iter().copied(), quads),
                    (_, Some(counts)) => {
                        Quads::gather(all, ids, counts.iter().map(|&it| it.into()), quads)
                    }
                    _ => Quads::gather(all, ids, ids.iter().map(|_| 1.0), quads),
                }?;
            }
            Labels::Classes { later, .. } if later.is_empty() => (),
            Labels::Classes { later, .. } => {
                let classes = memory::at_least(classes, later.len() * ids.len())?;
                for (index, all) in later.iter().enumerate() {
                    let copy = classes[index * ids.len()..].iter_mut();
                    copy.zip(ids).for_each(|(class, &id)| *class = all[id as usize]);
                }
                rows.later_classes = classes;
            }
        }
        Ok(rows)
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.ids.len()
    }

    #[inline(always)]
    pub fn weight(&self, row: usize) -> f64 {
        match self.counts {
            Some(counts) => counts[row].into(),
            None => self.weights.map_or(1.0, |weights| weights[row]),
        }
    }

    /// The rows' classes in each output after the first.
    #[inline(always)]
    pub fn later_classes(&self) -> impl Iterator<Item = &'a [u32]> + use<'a> {
        let (mut rest, len) = (self.later_classes, self.len());
        std::iter::from_fn(move || rest.split_off(..len))
    }

    /// One numeric output's targets.
    #[inline(always)]
    pub fn output(&self, output: usize) -> impl ExactSizeIterator<Item = f64> + Clone {
        (0..self.len()).map(move |row| self.numbers.target(row, output))
    }
}

#[inline(always)]
fn fetch<'a, T: Copy, U: From<T> + Copy + Default>(
    all: &[T],
    ids: &[u32],
    scratch: &'a mut Vec<U>,
) -> Result<&'a mut [U]> {
    let copy = memory::at_least(scratch, ids.len())?;
    copy.iter_mut().zip(ids).for_each(|(cell, &id)| *cell = all[id as usize].into());
    Ok(copy)
}
