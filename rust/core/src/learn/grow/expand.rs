//! Splitting a node and searching its children.
//!
//! Columns are searched right after they are divided, while they are still in cache.

use super::Learner;
use super::node::{Open, Place};
use crate::learn::index::{Buffer, Segment};
use crate::learn::partition::{Route, Sides};
use crate::learn::search::{Contenders, Drawn, NodeSearch, varies};
use crate::learn::summary::Summary;
use crate::{Result, memory, parallel};

/// A node of fewer cells is done before another thread could help.
pub const SHARED_CELLS: usize = 16_384;
/// So many cells are divided before they are searched.
const CACHED_CELLS: usize = 32_768;

/// A node that is being searched.
pub struct Searching<'s> {
    pub ids: &'s [u32],
    pub place: Place,
    pub search: Box<dyn NodeSearch + 's>,
    pub drawn: Option<Drawn>,
}

/// What some columns gave one node.
#[derive(Default)]
pub struct Findings<'a> {
    pub segments: Vec<Segment<'a>>,
    pub found: Option<Contenders>,
}

impl Findings<'_> {
    pub fn absorb(&mut self, other: Self) -> Result<()> {
        memory::reserve(&mut self.segments, other.segments.len())?;
        self.segments.extend(other.segments);
        other.found.into_iter().for_each(|found| self.note(found));
        Ok(())
    }

    pub fn note(&mut self, more: Contenders) {
        match &mut self.found {
            Some(found) => found.merge(more),
            none => *none = Some(more),
        }
    }
}

impl<'a> Learner<'a> {
    pub(super) fn open_root(
        &self,
        ids: &'a mut [u32],
        segments: Vec<Segment<'a>>,
    ) -> Result<Open<'a>> {
        let root = (Place::root(self.job.params.seed), ids, self.root.clone());
        let [root] = self.spares.lend(|spare| self.open([root], segments, None, true, spare))?;
        Ok(root)
    }

    /// Splits a node on `feature`. With `shared`, other threads may help.
    pub(super) fn expand(
        &self,
        node: Open<'a>,
        (feature, sides): (u32, Sides),
        shared: bool,
        spare: &mut Buffer,
    ) -> Result<[Open<'a>; 2]> {
        let params = self.job.params;
        let (route, [left, right]) =
            Route::new(sides, node.ids, params.strategy.compact_routes, self.arch, spare)?;
        let [on_left, on_right] =
            parallel::both(shared && right.len() > SHARED_CELLS, [&*left, &*right], |ids| {
                Summary::new(self.job.sample, ids, params.criterion)
            })?;
        let monotonic = params.monotonic.get(feature as usize).copied().unwrap_or_default();
        let places =
            node.place.children(left.len(), monotonic, [on_left.values[0], on_right.values[0]]);
        let children = [(places[0], left, on_left), (places[1], right, on_right)];
        self.open(children, node.segments, Some(&route), shared, spare)
    }

    /// Searches the root, or the two children between which `route` divides `segments`.
    fn open<const N: usize>(
        &self,
        nodes: [(Place, &'a mut [u32], Summary); N],
        segments: Vec<Segment<'a>>,
        route: Option<&Route>,
        shared: bool,
        spare: &mut Buffer,
    ) -> Result<[Open<'a>; N]> {
        self.job.control.check()?;
        let large = shared && nodes.iter().all(|node| node.1.len() > SHARED_CELLS);
        let searching = parallel::both(large, [nodes.first(), nodes.get(1)], |node| match node {
            Some((place, ids, summary)) => self.begin(*place, ids, summary),
            None => Ok(None),
        })?;
        let mut findings = if searching.iter().all(Option::is_none) {
            Default::default()
        } else if let Some(columns) = &self.on_demand {
            let mut search = |node| self.search_on_demand(columns, node, shared, spare);
            [search(&searching[0])?, search(&searching[1])?]
        } else {
            self.search_segments(segments, route, &searching, shared, spare)?
        };
        let units = searching.map(|node| node.map(|node| node.search.units()));
        let mut side = 0;
        Ok(nodes.map(|(place, ids, summary)| {
            let (Findings { segments, found }, units) =
                (std::mem::take(&mut findings[side]), units[side]);
            side += 1;
            let (gain_unit, tolerance) =
                units.map_or((0.0, 0.0), |units| (units.gain, units.tolerance));
            let found = found.unwrap_or_else(|| Contenders::new(tolerance));
            Open { place, ids, summary, segments, found, gain_unit }
        }))
    }

    fn begin<'s>(
        &'s self,
        place: Place,
        ids: &'s [u32],
        summary: &Summary,
    ) -> Result<Option<Searching<'s>>> {
        let Some(search) = self.search_of(place, ids, summary)? else { return Ok(None) };
        let draw = |count| Drawn::new(place.seed, count, self.job.n_features);
        let drawn = self.job.drawn_features().map(draw).transpose()?;
        Ok(Some(Searching { ids, place, search, drawn }))
    }

    fn search_segments(
        &self,
        segments: Vec<Segment<'a>>,
        route: Option<&Route>,
        nodes: &[Option<Searching>; 2],
        shared: bool,
        spare: &mut Buffer,
    ) -> Result<[Findings<'a>; 2]> {
        let cells = || segments.iter().map(|segment| segment.entries.len() + 16).sum::<usize>();
        let mut findings: [Findings; 2] = if shared && cells() >= SHARED_CELLS {
            let most = cells() / (SHARED_CELLS / 4);
            let batches = parallel::in_batches(segments, most, |batch| {
                self.spares.lend(|spare| self.search_batch(batch, route, nodes, spare))
            })?;
            let mut all: [Findings; 2] = Default::default();
            for batch in batches {
                all.iter_mut().zip(batch).try_for_each(|(all, some)| all.absorb(some))?;
            }
            all
        } else {
            self.search_batch(segments, route, nodes, spare)?
        };
        for (node, findings) in nodes.iter().zip(&mut findings) {
            if let Some(node) = node {
                self.search_reserve(node, findings)?;
            }
        }
        Ok(findings)
    }

    fn search_batch(
        &self,
        segments: Vec<Segment<'a>>,
        route: Option<&Route>,
        nodes: &[Option<Searching>; 2],
        spare: &mut Buffer,
    ) -> Result<[Findings<'a>; 2]> {
        let spare = spare.at_least(route.map_or(0, Route::spare_len))?;
        let mut findings: [Findings; 2] = Default::default();
        for (findings, _) in findings.iter_mut().zip(nodes).filter(|(_, node)| node.is_some()) {
            findings.segments = memory::with_capacity(segments.len())?;
        }
        let rows = nodes.each_ref().map(|node| node.as_ref().map(|node| node.ids.len()));
        // A search may take as long to start as its node has rows.
        let enough = CACHED_CELLS.max(rows[0].max(rows[1]).unwrap_or(0));
        let mut segments = segments.into_iter();
        while segments.len() > 0 {
            self.job.control.check()?;
            let mut cells = 0;
            let count = segments.as_slice().iter().position(|segment| {
                cells += segment.entries.len();
                cells >= enough
            });
            let group = segments.by_ref().take(count.map_or(usize::MAX, |last| last + 1));
            let searched = [findings[0].segments.len(), findings[1].segments.len()];
            let [left, right] = &mut findings;
            let keep = |findings: &mut Findings<'a>, rows: Option<usize>, segment: Segment<'a>| {
                if rows.is_some_and(|rows| varies(segment.entries, rows)) {
                    findings.segments.push(segment);
                }
            };
            match route {
                Some(route) => route.partition(
                    group,
                    spare,
                    #[inline(always)]
                    |[on_left, on_right]| {
                        keep(left, rows[0], on_left);
                        keep(right, rows[1], on_right);
                    },
                ),
                None => group.for_each(|segment| keep(left, rows[0], segment)),
            }
            for ((findings, node), searched) in findings.iter_mut().zip(nodes).zip(searched) {
                if let Some(node) = node {
                    let (columns, cells) = (&findings.segments[searched..], self.cells(node.ids));
                    findings.note(node.search.search(columns, &cells, node.drawn.as_ref())?);
                }
            }
        }
        Ok(findings)
    }

    /// If every drawn column is constant in the node, searches one that is not.
    fn search_reserve(&self, node: &Searching, findings: &mut Findings) -> Result<()> {
        let Some(drawn) = &node.drawn else { return Ok(()) };
        let feature = |segment: &Segment| segment.info.feature;
        let segments = findings.segments.iter();
        if segments.clone().any(|segment| drawn.contains(feature(segment))) {
            return Ok(());
        }
        if let Some(segment) = segments.min_by_key(|at| node.place.seed.reserve_order(feature(at)))
        {
            let columns = std::slice::from_ref(segment);
            findings.found = Some(node.search.search(columns, &self.cells(node.ids), None)?);
        }
        Ok(())
    }
}
