//! A node's weights and targets, copied side by side.
//!
//! A node's rows lie all over the sample. Its summary, its scorer and its screen each go through
//! them, so they are fetched once.

use fearless_simd::Level;

use super::quads::{Quad, Quads};
use crate::index::sample::{Labels, OCTET, Octet, Sample, Weights};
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
    /// The classes of several outputs, as the sample has them. Those of one are runs of rows.
    pub classes: &'a [Octet],
    /// The vector instructions for passes over the rows.
    pub level: Level,
}

/// What [`Gathered`] borrows.
pub type GatherScratch = (Vec<f64>, Vec<i32>, Vec<Octet>, Vec<Quad>);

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
        let numbers = Quads::default();
        let mut rows = Self { sample, ids, weights, counts, numbers, classes: &[], level };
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
            Labels::Classes { by_row, .. } if by_row.is_empty() => (),
            Labels::Classes { by_row, .. } => {
                let width = rows.octets();
                let classes = memory::at_least(classes, width * ids.len())?;
                for (copy, &id) in classes.chunks_exact_mut(width).zip(ids) {
                    copy.copy_from_slice(&by_row[id as usize * width..][..width]);
                }
                rows.classes = classes;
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

    /// The octets in a row of `classes`.
    #[inline(always)]
    pub fn octets(&self) -> usize {
        self.sample.n_outputs().div_ceil(OCTET)
    }

    /// The rows' classes in one of several outputs.
    #[inline(always)]
    pub fn classes_in(&self, output: usize) -> impl ExactSizeIterator<Item = u32> + use<'a> {
        let (classes, width) = (self.classes.as_flattened(), OCTET * self.octets());
        (0..self.len()).map(move |row| classes[row * width + output])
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
