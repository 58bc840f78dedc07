//! A node's weights and numeric targets, copied side by side.
//!
//! A node's rows lie all over the sample. Its summary, its scorer and its screen each go through
//! them, so they are fetched once.

use crate::data::sample::{Labels, Sample};
use crate::{Result, memory};

/// The rows of one node, by their position in it.
#[derive(Clone, Copy)]
pub struct Gathered<'a> {
    pub sample: &'a Sample,
    pub ids: &'a [u32],
    /// `None` when all are 1.
    pub weights: Option<&'a [f64]>,
    /// Outputs × rows. Classes have none.
    targets: &'a [f64],
}

impl<'a> Gathered<'a> {
    #[inline(always)]
    pub fn new(sample: &'a Sample, ids: &'a [u32], room: &'a mut Vec<f64>) -> Result<Self> {
        let outputs = match &*sample.labels {
            Labels::Numbers(outputs) => &outputs[..],
            Labels::Classes { .. } => &[],
        };
        let weighted = usize::from(sample.weights.is_some());
        let room = memory::at_least(room, (weighted + outputs.len()) * ids.len())?;
        let (weights, targets) = room.split_at_mut(weighted * ids.len());
        let fetch = |copy: &mut [f64], all: &[f64]| {
            copy.iter_mut().zip(ids).for_each(|(cell, &id)| *cell = all[id as usize]);
        };
        for (index, output) in outputs.iter().enumerate() {
            fetch(&mut targets[index * ids.len()..], output);
        }
        let weights = sample.weights.as_ref().map(|all| {
            fetch(weights, all);
            &*weights
        });
        Ok(Self { sample, ids, weights, targets })
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.ids.len()
    }

    #[inline(always)]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    /// Each output's targets. Those of the first one rise.
    #[inline(always)]
    pub fn outputs(&self) -> impl Iterator<Item = &'a [f64]> + Clone + use<'a> {
        let (mut rest, len) = (self.targets, self.len());
        std::iter::from_fn(move || rest.split_off(..len))
    }
}
