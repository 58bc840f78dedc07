//! Growing a tree from a sorted index.

mod assemble;
mod expand;
mod node;
mod on_demand;
mod peers;
mod schedule;

use pulp::Arch;

use crate::Dataset;
use crate::criterion::EntropyTable;
use crate::criterion::summary::Summary;
use crate::data::sample::Sample;
use crate::index::{Buffer, ColumnInfo, Segment, SortedIndex};
use crate::parallel::Spares;
use crate::{Control, Params, Result, Table, Tree, memory, parallel};
use node::Node;
use on_demand::OnDemand;
pub use peers::AllGather;
pub use schedule::planned_work;

/// One tree to grow.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// The columns at hand: for a shard, only some of the `n_features`.
    pub table: &'a Table<'a>,
    pub n_features: usize,
    pub sample: &'a Sample,
    pub params: &'a Params,
    pub control: &'a Control,
    /// The other shards, if there are any.
    pub peers: Option<&'a AllGather<'a>>,
    /// Keep every cut that is tried, not just the best.
    pub keeps_all: bool,
}

/// What every node of a growing tree shares.
pub struct Learner<'a> {
    job: Job<'a>,
    columns: &'a [ColumnInfo],
    /// Stands in for the nodes' own sorted columns, where few are drawn.
    on_demand: Option<OnDemand<'a>>,
    root: Summary,
    entropies: EntropyTable,
    arch: Arch,
    spares: Spares<Buffer>,
}

/// The processor's widest vector instructions, up to so many `bits`.
fn instructions(bits: Option<usize>) -> Arch {
    match bits {
        None | Some(512..) => Arch::new(),
        #[cfg(target_arch = "x86_64")]
        Some(256..) => pulp::x86::V3::try_new().map_or(Arch::Scalar, Arch::V3),
        Some(_) => Arch::Scalar,
    }
}

impl<'a> Job<'a> {
    /// A job on a whole table.
    pub fn new(
        data: &'a Dataset,
        sample: &'a Sample,
        params: &'a Params,
        control: &'a Control,
    ) -> Result<Self> {
        let (table, n_features) = (&data.table, data.table.shape()?.1);
        Ok(Self { table, n_features, sample, params, control, peers: None, keeps_all: false })
    }

    /// Grows the tree, unpruned. The index is used up, and freed before the tree is put together.
    pub fn grow(self, mut index: SortedIndex) -> Result<Tree> {
        let fragments = self.with_root(&mut index, |learner, root| learner.grow(root))?;
        drop(index);
        assemble::tree(fragments, &self)
    }

    /// Searches the root, and hands it to `then`.
    pub fn with_root<T>(
        self,
        index: &mut SortedIndex,
        then: impl for<'n> FnOnce(&Learner<'n>, Node<'n>) -> Result<T>,
    ) -> Result<T> {
        let mut ids = parallel::tabulate(self.sample.len(), |id| id as u32)?;
        let (columns, mut entries) = index.columns_mut()?;
        let on_demand = if on_demand::pays(&self) {
            Some(OnDemand::new(std::mem::take(&mut entries), &self)?)
        } else {
            None
        };
        let learner = Learner {
            job: self,
            columns,
            on_demand,
            root: Summary::new(self.sample, &ids, self.params.criterion)?,
            entropies: EntropyTable::new(ids.len(), self.sample.n_outputs()),
            arch: instructions(self.params.strategy.vector_bits),
            spares: Spares::default(),
        };
        let segments = columns.iter().zip(entries).map(|(info, entries)| Segment { info, entries });
        let root = learner.open_root(&mut ids, memory::collect(segments)?)?;
        then(&learner, root)
    }

    /// How many columns a node draws, if not all.
    fn drawn_features(&self) -> Option<usize> {
        self.params.max_features.filter(|&count| count < self.n_features)
    }
}
