//! A node's weights and targets, copied side by side.
//!
//! A node's rows lie all over the sample. Its summary, its scorer and its screen each go through
//! them, so they are fetched once.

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
    /// Outputs × rows. Classes have none.
    targets: &'a [f64],
    /// Outputs × rows of classes, but for the first output, whose classes are runs of rows.
    later_classes: &'a [u32],
}

/// What [`Gathered`] borrows.
pub type GatherScratch = (Vec<f64>, Vec<i32>, Vec<u32>);

impl<'a> Gathered<'a> {
    #[inline(always)]
    pub fn new(
        sample: &'a Sample,
        ids: &'a [u32],
        (scratch, counts_scratch, classes_scratch): &'a mut GatherScratch,
    ) -> Result<Self> {
        let (outputs, later) = match &*sample.labels {
            Labels::Numbers(outputs) => (&outputs[..], &[][..]),
            Labels::Classes { later, .. } => (&[][..], &later[..]),
        };
        let later_classes = memory::at_least(classes_scratch, later.len() * ids.len())?;
        for (index, all) in later.iter().enumerate() {
            let copy = later_classes[index * ids.len()..].iter_mut();
            copy.zip(ids).for_each(|(class, &id)| *class = all[id as usize]);
        }
        let weighted = usize::from(matches!(sample.weights, Some(Weights::Real(_))));
        let scratch = memory::at_least(scratch, (weighted + outputs.len()) * ids.len())?;
        let (weights, targets) = scratch.split_at_mut(weighted * ids.len());
        let fetch = |copy: &mut [f64], all: &[f64]| {
            copy.iter_mut().zip(ids).for_each(|(cell, &id)| *cell = all[id as usize]);
        };
        for (index, output) in outputs.iter().enumerate() {
            fetch(&mut targets[index * ids.len()..], output);
        }
        let mut counts = None;
        match &sample.weights {
            None => (),
            Some(Weights::Real(all)) => fetch(weights, all),
            Some(Weights::Counts(all)) => {
                let copy = memory::at_least(counts_scratch, ids.len())?;
                copy.iter_mut().zip(ids).for_each(|(count, &id)| *count = all[id as usize].into());
                counts = Some(&*copy);
            }
        }
        Ok(Self {
            sample,
            ids,
            weights: (weighted == 1).then_some(weights),
            counts,
            targets,
            later_classes,
        })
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

    /// Each output's targets. Those of the first one rise.
    #[inline(always)]
    pub fn outputs(&self) -> impl Iterator<Item = &'a [f64]> + Clone + use<'a> {
        let (mut rest, len) = (self.targets, self.len());
        std::iter::from_fn(move || rest.split_off(..len))
    }
}
