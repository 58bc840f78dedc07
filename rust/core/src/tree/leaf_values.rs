//! The leaves' values, laid out for predicting many rows.

use super::{Tree, cached};
use crate::{Error, Result, memory};

/// One class's probability in a leaf.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Share {
    probability: f64,
    class: u32,
    /// Whether it is the leaf's last.
    last: bool,
}

/// The probabilities above 0 of every leaf.
#[derive(Debug)]
pub(crate) struct LeafShares {
    /// Where each leaf's entries start in `shares`.
    starts: Vec<u32>,
    /// Pure leaves of the same class have one entry between them, which stays in the cache.
    shares: Vec<Share>,
}

impl LeafShares {
    fn new(tree: &Tree) -> Result<Self> {
        let (mut starts, mut shares) = (memory::filled(tree.node_count(), 0)?, Vec::new());
        let pure = tree.value_width().min(tree.node_count());
        memory::reserve(&mut shares, pure)?;
        shares.extend((0..pure as u32).map(|class| Share { probability: 1.0, class, last: true }));
        let plain = tree.class_weights().ok().filter(|it| it.constrained.is_none());
        for leaf in tree.nodes.splits_and_leaves()?.1.into_iter().map(|leaf| leaf as usize) {
            if let Some((&[class], _)) = plain.map(|it| it.of_leaf(leaf))
                && (class as usize) < pure
            {
                starts[leaf] = class;
                continue;
            }
            let (start, mut outcome) = (shares.len(), Ok(()));
            tree.leaf_value(leaf, |class, probability| {
                let share = Share { probability, class: class as u32, last: false };
                outcome = outcome.clone().and_then(|()| memory::push(&mut shares, share));
            });
            outcome?;
            starts[leaf] = match shares[start..] {
                [Share { probability: 1.0, class, .. }] if (class as usize) < pure => {
                    shares.truncate(start);
                    class
                }
                _ => u32::try_from(start).map_err(|_| Error::OutOfMemory { bytes: 16 * start })?,
            };
            shares.last_mut().into_iter().for_each(|share| share.last = true);
        }
        Ok(Self { starts, shares })
    }
}

/// What each leaf of a tree predicts.
#[derive(Debug, Clone, Copy)]
pub(crate) enum LeafValues<'a> {
    /// Nodes × [`Tree::value_width`].
    Dense(&'a [f64]),
    Sparse(&'a LeafShares),
}

impl LeafValues<'_> {
    /// Calls `combine` on the places of `output` where the leaf's value may be other than 0.
    #[inline(always)]
    pub fn combine(self, leaf: usize, output: &mut [f64], combine: impl Fn(&mut f64, f64)) {
        match (self, output) {
            (Self::Dense(values), [output]) => combine(output, values[leaf]),
            (Self::Dense(values), output) => {
                let own = &values[leaf * output.len()..][..output.len()];
                output.iter_mut().zip(own).for_each(|(output, &value)| combine(output, value));
            }
            (Self::Sparse(LeafShares { starts, shares }), output) => {
                for share in &shares[starts[leaf] as usize..] {
                    combine(&mut output[share.class as usize], share.probability);
                    if share.last {
                        break;
                    }
                }
            }
        }
    }
}

impl Tree {
    #[inline]
    pub(crate) fn leaf_values(&self) -> Result<LeafValues<'_>> {
        Ok(match self.dense_values() {
            Some(values) => LeafValues::Dense(values),
            None => LeafValues::Sparse(cached(&self.cache.leaf_shares, || LeafShares::new(self))?),
        })
    }
}
