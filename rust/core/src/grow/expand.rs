//! Splitting a node and searching its children.
//!
//! Columns are searched right after they are divided, while they are still in cache.

use super::Learner;
use super::node::{Findings, Node, Open, Place};
use crate::criterion::summary::Summary;
use crate::index::partition::{Route, Sides};
use crate::index::{Buffer, Segment};
use crate::split::{Contenders, Drawn, NodeSearch, varies};
use crate::{Result, memory, parallel};

/// A node of fewer cells is done before another thread could help.
pub const SHARED_CELLS: usize = 16_384;
/// So many cells are divided before they are searched.
const CACHED_CELLS: usize = 32_768;

/// A node that is being searched.
pub struct Searching<'s> {
    pub ids: &'s [u32],
    pub place: &'s Place,
    pub search: Box<dyn NodeSearch + 's>,
    pub drawn: Option<Drawn>,
}

/// The left and the right child, but for one that must be a leaf; and where to put what is found.
type Pair<'p, 's, 'a> = [Option<(&'p Searching<'s>, &'p mut Findings<'a>)>; 2];

impl<'a> Learner<'a> {
    pub(super) fn open_root(
        &self,
        ids: &'a mut [u32],
        segments: Vec<Segment<'a>>,
    ) -> Result<Node<'a>> {
        let mut root =
            Open::new(Place::root(self.job.params.seed, ids.len()), ids, self.root.clone());
        self.spares
            .lend(|spare| self.open([Some(&mut root), None], segments, None, true, spare))?;
        Ok(root)
    }

    /// Splits a node on `feature`, and hands its rows and columns on to the children. With
    /// `shared`, other threads may help.
    pub(super) fn expand(
        &self,
        node: &mut Open<'a>,
        (feature, sides): (u32, Sides),
        shared: bool,
        spare: &mut Buffer,
    ) -> Result<[Node<'a>; 2]> {
        let (params, ids) = (self.job.params, std::mem::take(&mut node.ids));
        let (route, [left, right]) =
            Route::new(sides, ids, params.strategy.compact_routes, self.arch, spare)?;
        let [mut left, mut right] =
            parallel::both(shared && right.len() > SHARED_CELLS, [left, right], |ids| {
                let summary = Summary::new(self.job.sample, ids, params.criterion)?;
                Ok(Open::new(node.place, ids, summary))
            })?;
        let monotonic = params.monotonic.get(feature as usize).copied().unwrap_or_default();
        let predictions = [left.summary.values[0], right.summary.values[0]];
        [left.place, right.place] = node.place.children(left.ids.len(), monotonic, predictions);
        let segments = std::mem::take(&mut node.findings.segments);
        self.open([Some(&mut left), Some(&mut right)], segments, Some(&route), shared, spare)?;
        Ok([left, right])
    }

    /// Searches the root, or the two children between which `route` divides `segments`.
    #[inline]
    fn open(
        &self,
        mut nodes: [Option<&mut Open<'a>>; 2],
        segments: Vec<Segment<'a>>,
        route: Option<&Route>,
        shared: bool,
        spare: &mut Buffer,
    ) -> Result<()> {
        self.job.control.check()?;
        for node in &mut nodes {
            node.take_if(|node| self.must_be_leaf(node));
        }
        if nodes.iter().all(Option::is_none) {
            return Ok(());
        }
        let large = shared && nodes.iter().flatten().all(|node| node.ids.len() > SHARED_CELLS);
        let [mut left, mut right] =
            parallel::both(large, nodes, |node| node.map(|node| self.begin(node)).transpose())?;
        let mut pair = [
            left.as_mut().map(|(node, findings)| (&*node, &mut **findings)),
            right.as_mut().map(|(node, findings)| (&*node, &mut **findings)),
        ];
        if let Some(columns) = &self.on_demand {
            let mut nodes = pair.into_iter().flatten();
            return nodes.try_for_each(|(node, findings)| {
                self.search_on_demand(columns, node, &mut findings.found, shared, spare)
            });
        }
        let cells = if shared { segments.iter().map(|at| at.entries.len() + 16).sum() } else { 0 };
        if cells >= SHARED_CELLS {
            self.search_together(segments, cells, route, &mut pair)?;
        } else {
            self.search_batch(segments, route, &mut pair, spare)?;
        }
        for (node, findings) in pair.into_iter().flatten() {
            self.search_reserve(node, findings)?;
            self.expect_split(node.ids, findings);
        }
        Ok(())
    }

    #[inline]
    fn begin<'s>(
        &'s self,
        node: &'s mut Open<'a>,
    ) -> Result<(Searching<'s>, &'s mut Findings<'a>)> {
        let search = self.search_of(node)?;
        let Open { place, ids, findings, gain_unit, .. } = node;
        let draw = |count| Drawn::new(place.seed, count, self.job.n_features);
        let drawn = self.job.drawn_features().map(draw).transpose()?;
        let units = search.units();
        (*gain_unit, findings.found) = (units.gain, Contenders::new(units.tolerance));
        if self.job.keeps_all {
            findings.found.keep_all();
        }
        Ok((Searching { ids, place, search, drawn }, findings))
    }

    /// Shares columns, of so many `cells` in all, among the threads.
    fn search_together(
        &self,
        segments: Vec<Segment<'a>>,
        cells: usize,
        route: Option<&Route>,
        pair: &mut Pair<'_, '_, 'a>,
    ) -> Result<()> {
        let batches = parallel::in_batches(segments, cells / (SHARED_CELLS / 4), |batch| {
            let mut found =
                pair.each_ref().map(|side| side.as_ref().map(|(node, all)| (*node, all.blank())));
            let mut part =
                found.each_mut().map(|side| side.as_mut().map(|(node, some)| (*node, some)));
            self.spares.lend(|spare| self.search_batch(batch, route, &mut part, spare))?;
            Ok(found.map(|side| side.map(|(_, some)| some)))
        })?;
        for batch in batches {
            for ((_, all), some) in pair.iter_mut().flatten().zip(batch.into_iter().flatten()) {
                memory::reserve(&mut all.segments, some.segments.len())?;
                all.segments.extend(some.segments);
                all.found.merge(some.found);
            }
        }
        Ok(())
    }

    fn search_batch(
        &self,
        segments: Vec<Segment<'a>>,
        route: Option<&Route>,
        pair: &mut Pair<'_, '_, 'a>,
        spare: &mut Buffer,
    ) -> Result<()> {
        let spare = spare.at_least(route.map_or(0, Route::spare_len))?;
        let mut enough = CACHED_CELLS;
        for (node, findings) in pair.iter_mut().flatten() {
            findings.segments = memory::with_capacity(segments.len())?;
            // A search may take as long to start as its node has rows.
            enough = enough.max(node.ids.len());
        }
        let (mut segments, mut searched) = (segments.into_iter(), [0; 2]);
        while segments.len() > 0 {
            self.job.control.check()?;
            let mut cells = 0;
            let count = segments.as_slice().iter().position(|segment| {
                cells += segment.entries.len();
                cells >= enough
            });
            let group = segments.by_ref().take(count.map_or(usize::MAX, |last| last + 1));
            match route {
                Some(route) => route.partition(
                    group,
                    spare,
                    #[inline(always)]
                    |[left, right]| {
                        keep(&mut pair[0], left);
                        keep(&mut pair[1], right);
                    },
                ),
                None => group.for_each(|segment| keep(&mut pair[0], segment)),
            }
            for ((node, findings), searched) in pair.iter_mut().flatten().zip(&mut searched) {
                let (columns, cells) = (&findings.segments[*searched..], self.cells(node.ids));
                node.search.search(columns, &cells, node.drawn.as_ref(), &mut findings.found)?;
                *searched = findings.segments.len();
            }
        }
        Ok(())
    }

    /// If every drawn column is constant in the node, searches one that is not.
    fn search_reserve(&self, node: &Searching, findings: &mut Findings) -> Result<()> {
        let Some(drawn) = &node.drawn else { return Ok(()) };
        let segments = findings.segments.iter();
        if segments.clone().any(|segment| drawn.contains(segment.info.feature)) {
            return Ok(());
        }
        let reserve = segments.min_by_key(|at| node.place.seed.reserve_order(at.info.feature));
        let columns = reserve.map_or(&[][..], std::slice::from_ref);
        node.search.search(columns, &self.cells(node.ids), None, &mut findings.found)
    }
}

/// A column that is constant in a node is of no use below it either.
#[inline(always)]
fn keep<'a>(side: &mut Option<(&Searching, &mut Findings<'a>)>, segment: Segment<'a>) {
    if let Some((node, findings)) = side
        && varies(segment.entries, node.ids.len())
    {
        findings.segments.push(segment);
    }
}
