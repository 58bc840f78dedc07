//! Permutation importance on the out-of-bag rows (Breiman, 2001).

use std::hash::{DefaultHasher, Hasher};

use ndarray::{ArrayView1, ArrayView2};

use super::Forest;
use crate::memory::zeroed;
use crate::{Control, Derived, Error, Major, Result, Table, Tree, memory, parallel};

/// The rows that a forest was fitted on.
#[derive(Debug, Clone, Copy)]
pub struct Training<'a> {
    /// Their columns.
    pub table: &'a Table<'a>,
    /// Those of them that are shuffled along with their source.
    pub derived: Derived<'a>,
    /// Rows × outputs of numbers or class codes.
    pub targets: ArrayView2<'a, f64>,
    /// Their weights, if they had any.
    pub weights: Option<ArrayView1<'a, f64>>,
    /// Trees × rows: how often each tree drew each row.
    pub in_bag: &'a [u8],
}

/// How much a tree's loss rises when one column is shuffled.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub struct Importance {
    /// The mean over the trees.
    pub mean: f64,
    /// The standard error of that mean.
    pub error: f64,
}

impl Forest {
    /// For each column, how much shuffling it among a tree's out-of-bag rows raises that tree's loss
    /// on them. The loss is the mean squared error, or half that of the probabilities. For pure
    /// leaves this is the share of wrong classes, but it also sees a rare class's chance change.
    pub fn permutation_importances(
        &self,
        training: Training,
        seed: u64,
        control: &Control,
    ) -> Result<Vec<Importance>> {
        let bags = self.bags(training.table, training.in_bag)?;
        let shape = (bags[0].len(), self.first().n_outputs());
        if training.targets.dim() != shape || training.weights.is_some_and(|it| it.len() != shape.0)
        {
            let (rows, outputs) = shape;
            return Err(Error::Input(format!(
                "y must have {rows} rows and {outputs} outputs, and any weights as many rows"
            )));
        }
        let order = training.canonical_order(control)?;
        let mut seeds = fastrand::Rng::with_seed(seed);
        let tasks = self.trees().iter().zip(bags).map(|(tree, bag)| (tree, bag, seeds.u64(..)));
        let mut rises = parallel::map(tasks.collect(), |(tree, bag, seed)| {
            let mut rows = memory::with_capacity(order.len())?;
            rows.extend(order.iter().filter(|&&row| bag[row] == 0));
            (!rows.is_empty()).then(|| training.loss_rises(tree, &rows, seed, control)).transpose()
        })?;
        rises.retain(Option::is_some);
        if rises.is_empty() {
            return Err(Error::Input("no row is out of bag: every tree has them all".into()));
        }
        let (trees, all) = (rises.len() as f64, || rises.iter().flatten().flatten());
        let mut means = zeroed::<f64>(training.derived.n_columns(self.first().n_features())?, 1)?;
        all().for_each(|&(column, rise)| means[column] += rise / trees);
        // Each column starts as if no tree had listed it. Deviations are relative to the largest
        // rise, so that their squares stay in range.
        let unit = all().fold(f64::MIN_POSITIVE, |most, (_, rise)| most.max(rise.abs()));
        let squared = |deviation: f64| (deviation / unit).powi(2);
        let mut scatter = memory::collect(means.iter().map(|&mean| trees * squared(mean)))?;
        all().for_each(|&(at, rise)| scatter[at] += squared(rise - means[at]) - squared(means[at]));
        memory::collect(means.iter().zip(scatter).map(|(&mean, scatter)| Importance {
            mean,
            error: unit * (scatter.max(0.0) / (trees - 1.0).max(1.0) / trees).sqrt(),
        }))
    }
}

impl Training<'_> {
    fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    /// The rows of positive weight, in an order that depends on their contents alone. Shuffling
    /// from there gives the same importances however the table was sorted.
    fn canonical_order(&self, control: &Control) -> Result<Vec<usize>> {
        let (rows, columns) = self.table.shape()?;
        let mut keyed = parallel::tabulate(rows, |row| {
            let mut hasher = DefaultHasher::new();
            let mut add = |(column, value): (usize, f64)| {
                if value != 0.0 {
                    hasher.write_u32(column as u32);
                    hasher.write_u64(if value.is_nan() { 0 } else { value.to_bits() });
                }
            };
            match self.table {
                Table::Sparse(it) if it.major() == Major::Rows => it.line(row).for_each(add),
                table => (0..columns).for_each(|column| add((column, table.get(row, column)))),
            }
            (hasher.finish(), row)
        })?;
        control.check()?;
        keyed.retain(|&(_, row)| self.weight(row) > 0.0);
        let rest = |row| self.targets.row(row).into_iter().copied().chain([self.weight(row)]);
        keyed.sort_unstable_by(|a, b| {
            let orders = || rest(a.1).zip(rest(b.1)).map(|(a, b)| a.total_cmp(&b));
            a.0.cmp(&b.0).then_with(|| orders().fold(std::cmp::Ordering::Equal, |a, b| a.then(b)))
        });
        memory::collect(keyed.into_iter().map(|(_, row)| row))
    }

    /// The columns whose shuffling changes a tree's mean loss on `rows`, each with that change.
    ///
    /// One shuffle gives each row a donor. The row is routed again only for a column in which the
    /// donor's value would turn it off its path, and only from that turn down.
    fn loss_rises(
        &self,
        tree: &Tree,
        rows: &[usize],
        seed: u64,
        control: &Control,
    ) -> Result<Vec<(usize, f64)>> {
        let (table, router, outputs) = (self.table, tree.router()?, tree.n_outputs());
        let loss = |row: usize, leaf: usize| {
            let (truth, mut sum) = (self.targets.row(row), 0.0);
            let Some(n_classes) = tree.n_classes() else {
                tree.leaf_value(leaf, |output, value| sum += (truth[output] - value).powi(2));
                return sum / outputs as f64;
            };
            // Each output's squared error is 1 - 2 × the true class's share + the squared shares.
            let (mut output, mut first) = (0, 0);
            tree.leaf_value(leaf, |class, share| {
                while class >= first + n_classes[output] as usize {
                    (first, output) = (first + n_classes[output] as usize, output + 1);
                }
                sum += share * (share - 2.0 * f64::from((class - first) as f64 == truth[output]));
            });
            (1.0 + sum / outputs as f64) / 2.0
        };
        let mut donors = memory::collect(rows.iter().copied())?;
        fastrand::Rng::with_seed(seed).shuffle(&mut donors);
        let total: f64 = rows.iter().map(|&row| self.weight(row)).sum();
        let n_columns = self.derived.n_columns(tree.n_features())?;
        let source = |feature| self.derived.source(feature, n_columns);
        let mut rises = zeroed::<f64>(n_columns, 1)?;
        // The last row that each column turned off its path.
        let mut last_turned = memory::filled(n_columns, usize::MAX)?;
        let mut turns = Vec::new();
        for (&row, donor) in rows.iter().zip(donors) {
            control.check()?;
            let child = |at, row| router.child(at, |column| table.get(row, column));
            let mut at = 0;
            while let Some(column) = router.column(at).map(source) {
                let (next, turn) = (child(at, row), child(at, donor));
                if turn != next && std::mem::replace(&mut last_turned[column], row) != row {
                    memory::push(&mut turns, (column, turn))?;
                }
                at = next;
            }
            let leaf = router.node(at);
            let (own, share) = (loss(row, leaf), self.weight(row) / total);
            for (shuffled, turn) in turns.drain(..) {
                let cell = |column| {
                    table.get(if source(column) == shuffled { donor } else { row }, column)
                };
                rises[shuffled] += share * (loss(row, router.leaf(turn, cell)) - own);
            }
        }
        Ok(rises.into_iter().enumerate().filter(|&(_, rise)| rise != 0.0).collect())
    }
}
