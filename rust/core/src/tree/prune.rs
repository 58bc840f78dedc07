//! Minimal cost-complexity pruning, in O(n log n).
//!
//! Costs are sums of [`crate::Split::gain`], never differences of impurities, so none is negative.
//! They stay in shares of the root's impurity until an alpha is needed.

use super::cached;
use super::nodes::copied;
use crate::{Error, Result, Tree, memory};

/// Costs whose ratio is within this of 1 differ by rounding alone, and are one cost.
const NOISE: f64 = 1e-11;
const NONE: u32 = u32::MAX;

/// One subtree on the pruning path.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PathEntry {
    /// The cost per leaf from which the subtree is the best.
    pub alpha: f64,
    /// The weighted mean impurity of its leaves.
    pub impurity: f64,
    /// How many leaves it has.
    pub n_leaves: usize,
}

/// A split, with those under it that last until it collapses.
#[derive(Debug, Clone, Copy)]
struct Branch {
    gain: f64,
    splits: u32,
    /// Its children in a skew heap, which has the costliest branch on top.
    heap: [u32; 2],
}

impl Branch {
    fn cost(&self) -> f64 {
        self.gain / f64::from(self.splits)
    }
}

/// Joins two heaps, and returns the top.
fn meld(branches: &mut [Branch], mut first: u32, mut second: u32) -> u32 {
    let (mut top, mut last) = (NONE, NONE);
    loop {
        let cost = |branch: u32| branches[branch as usize].cost();
        if first == NONE || (second != NONE && cost(second) > cost(first)) {
            (first, second) = (second, first);
        }
        *(if last == NONE { &mut top } else { &mut branches[last as usize].heap[0] }) = first;
        if second == NONE {
            return top;
        }
        let heap = &mut branches[first as usize].heap;
        heap.swap(0, 1);
        (last, first) = (first, heap[0]);
    }
}

impl Tree {
    /// A branch for each node that holds its own split, or nothing.
    fn lone_branches(&self) -> Result<Vec<Branch>> {
        memory::collect((0..self.node_count()).map(|node| Branch {
            gain: self.gain(node),
            splits: 1,
            heap: [NONE; 2],
        }))
    }

    /// [`Tree::collapse_alphas`] as shares of the root's impurity, which neither overflow nor
    /// underflow with the target's scale. A zero-gain split has 0, as a leaf does, and a given one
    /// has infinity.
    pub fn collapse_shares(&self) -> Result<&[f64]> {
        cached(&self.cache.collapse_shares, || self.find_collapse_shares()).map(Vec::as_slice)
    }

    fn find_collapse_shares(&self) -> Result<Vec<f64>> {
        let mut branches = self.lone_branches()?;
        let mut shares = memory::filled(branches.len(), 0.0)?;
        // A branch cannot outlast the split above it, so a split absorbs every costlier branch
        // under it. It is then the costliest in its own heap.
        for (node, children) in self.splits().rev() {
            if self.is_given(node) {
                shares[node] = f64::INFINITY;
                continue;
            }
            let [left, right] =
                children.map(|child| self.children(child).map_or(NONE, |_| child as u32));
            let (mut own, mut under) = (branches[node], meld(&mut branches, left, right));
            while under != NONE && branches[under as usize].cost() >= own.cost() {
                let taken = branches[under as usize];
                own.gain += taken.gain;
                own.splits += taken.splits;
                under = meld(&mut branches, taken.heap[0], taken.heap[1]);
            }
            branches[node] = Branch { heap: [under, NONE], ..own };
            shares[node] = own.cost();
        }
        for (node, children) in self.splits() {
            children.into_iter().for_each(|child| shares[child] = shares[child].min(shares[node]));
        }

        let mut rising = memory::with_capacity(self.n_leaves())?;
        rising.extend(self.splits().map(|(node, _)| (shares[node], node)));
        rising.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let mut level = 0.0;
        for (share, node) in rising {
            if share > level * (1.0 + NOISE) {
                level = share;
            }
            shares[node] = level;
        }
        Ok(shares)
    }

    /// A share of the root's impurity, which may be infinite, in the target's units.
    fn in_target_units(&self, share: f64) -> f64 {
        if share == 0.0 || share == f64::INFINITY { share } else { share * self.stats(0).impurity }
    }

    /// Alpha 0 keeps every split, so a zero-gain one goes at the least positive alpha.
    fn alpha_of(&self, share: f64) -> f64 {
        self.in_target_units(share).max(f64::MIN_POSITIVE)
    }

    /// For each node, the least alpha at which it is a leaf or gone: 0 for a leaf, positive for a
    /// split, and never above its parent's.
    pub fn collapse_alphas(&self) -> Result<Vec<f64>> {
        let mut alphas = copied(self.collapse_shares()?)?;
        self.splits().for_each(|(node, _)| alphas[node] = self.alpha_of(alphas[node]));
        Ok(alphas)
    }

    /// The smallest subtree that minimises impurity + `ccp_alpha` × leaves, in preorder.
    /// An alpha of 0 keeps every split.
    pub fn prune(&self, ccp_alpha: f64) -> Result<Self> {
        if ccp_alpha.is_nan() || ccp_alpha < 0.0 {
            let problem = format!("must be at least 0, got {ccp_alpha}");
            return Err(Error::Parameter { name: "ccp_alpha", problem });
        }
        let alphas = self.collapse_alphas()?;
        self.subtree(|node| alphas[node] <= ccp_alpha * (1.0 + NOISE / 2.0) && !self.is_given(node))
    }

    /// The largest subtree on [`Tree::pruning_path`] with at most `n_leaves` leaves.
    pub fn prune_to_leaves(&self, n_leaves: usize) -> Result<Self> {
        if n_leaves == 0 {
            return Err(Error::Parameter {
                name: "n_leaves",
                problem: "must be at least 1".into(),
            });
        }
        let shares = self.collapse_shares()?;
        let mut falling = memory::with_capacity(self.n_leaves())?;
        falling.extend(self.splits().map(|(node, _)| shares[node]));
        falling.sort_unstable_by(|a, b| b.total_cmp(a));
        // Prune the strongest split that exceeds the limit on leaves, and any that tie with it.
        let too_weak = falling.get(n_leaves - 1);
        self.subtree(|node| too_weak.is_some_and(|&share| shares[node] <= share))
    }

    /// The share of the root's impurity that a split removes, before any penalty.
    pub(super) fn uncharged_gain(&self, node: usize, children: [usize; 2]) -> f64 {
        let root = self.stats(0);
        let share = |node| {
            let own = self.stats(node);
            own.weight / root.weight * (own.impurity / root.impurity)
        };
        // The difference loses digits that the stored gain has, so it counts only if they disagree.
        let (stored, whole) = (self.gain(node), share(node));
        let difference = whole - share(children[0]) - share(children[1]);
        if (difference - stored).abs() > NOISE * whole { difference.max(0.0) } else { stored }
    }

    /// The nodes that collapse before their parents, in order, with their share and what they take.
    fn weakest_links(&self) -> Result<Vec<(f64, usize, Branch)>> {
        let (shares, parents) = (self.collapse_shares()?, self.parents()?);
        let mut branches = self.lone_branches()?;
        for (node, children) in self.splits() {
            branches[node].gain = self.uncharged_gain(node, children);
        }
        let mut links = memory::with_capacity(self.n_leaves())?;
        for (node, _) in self.splits().rev().filter(|&(node, _)| shares[node].is_finite()) {
            let (parent, branch) = (parents[node] as usize, branches[node]);
            if node == 0 || shares[node] < shares[parent] {
                links.push((shares[node], node, branch));
            } else {
                branches[parent].gain += branch.gain;
                branches[parent].splits += branch.splits;
            }
        }
        links.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        Ok(links)
    }

    /// The whole tree, then what is left after each collapse. Tied collapses repeat their alpha.
    pub fn collapses(&self) -> Result<Vec<PathEntry>> {
        let leaves =
            (0..self.node_count()).filter(|&node| self.is_leaf(node)).map(|it| self.stats(it));
        let total = self.stats(0).weight;
        // A share that underflows to 0 must not turn an infinite impurity into NaN.
        let impurity = leaves.map(|leaf| (leaf.weight / total * leaf.impurity).max(0.0)).sum();
        let mut entry = PathEntry { alpha: 0.0, impurity, n_leaves: self.n_leaves() };
        let links = self.weakest_links()?;
        let mut path = memory::with_capacity(links.len() + 1)?;
        path.push(entry);
        for (share, _, branch) in links {
            entry.alpha = self.alpha_of(share);
            entry.impurity += self.in_target_units(branch.gain);
            entry.n_leaves -= branch.splits as usize;
            path.push(entry);
        }
        Ok(path)
    }

    /// Every subtree that [`Tree::prune`] can give, by strictly rising alpha from 0.
    pub fn pruning_path(&self) -> Result<Vec<PathEntry>> {
        let mut path = self.collapses()?;
        path.reverse();
        path.dedup_by_key(|entry| entry.alpha);
        path.reverse();
        Ok(path)
    }
}
