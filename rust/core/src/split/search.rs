//! The search of one node: which columns it tries, by which means, and on which threads.

use std::sync::{Mutex, PoisonError};

use super::levels::LevelScratch;
use super::scan::{Ahead, Sweep};
use super::screen::{self, Plan, Screen, Suspect};
use super::{Contenders, Division, Drawn, Layout, Rules, SortedColumn, SplitEvaluator, scan};
use crate::criterion::{Scorer, WithScorer};
use crate::index::{self, Buffer, ColumnInfo, Entry, NodeRanks, RankedTable, Segment, UpTo};
use crate::parallel::Spares;
use crate::util::lanes::{LANES, members};
use crate::{Result, Splitter, memory, parallel};

/// A search of fewer cells stays on one thread, since it would end before another had started.
const SHARED_CELLS: usize = 32_768;

const TASKS_PER_THREAD: usize = 8;

/// Columns of one node.
#[derive(Clone, Copy)]
pub enum Columns<'a> {
    /// Columns to read from the ranked table, in the order of their places.
    Ranked(&'a [&'a ColumnInfo]),
    /// Columns that the node holds sorted, each of which varies.
    Sorted(&'a [Segment<'a>]),
}

/// The buffers that a thread reuses from one node's search to the next.
#[derive(Default)]
pub struct SearchScratch {
    pub column: ColumnScratch,
    pub screen: screen::ScreenScratch,
    scan: scan::ScanScratch,
}

/// Buffers for one column of one node.
#[derive(Default)]
pub struct ColumnScratch {
    /// The column that was read last.
    pub ranks: NodeRanks,
    keys: NodeRanks,
    entries: Buffer<Entry>,
    levels: LevelScratch,
}

/// The search of one node. Given scratch space and a scorer, it finds the node's contenders.
#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub table: &'a RankedTable,
    pub ids: &'a [u32],
    pub rules: &'a Rules<'a>,
    pub screen: Option<Plan<'a>>,
    /// Scratch space for the other threads that share the search.
    pub spares: &'a Spares<SearchScratch>,
    /// The node's columns.
    pub columns: Columns<'a>,
    /// Under `max_features`, the columns that the node drew: as a set, and as a list for
    /// [`Columns::Ranked`].
    pub drawn: Option<(&'a Drawn, &'a [&'a ColumnInfo])>,
    pub keeps_all: bool,
}

impl WithScorer for (Search<'_>, &mut SearchScratch, &mut Contenders) {
    /// What a gain of 1 is worth in the summary's loss.
    type Output = f64;

    fn with<S: Scorer>(self, scorer: &S) -> Result<Self::Output> {
        let ((search, scratch, found), units) = (self, scorer.units());
        *found = Contenders::new(units.tolerance, search.keeps_all);
        let chosen = match (search.columns, search.drawn) {
            (Columns::Ranked(_), Some((_, listed))) => Columns::Ranked(listed),
            (columns, _) => columns,
        };
        let varied = search.share(scorer, chosen, found, scratch)?;
        if let Some((drawn, _)) = search.drawn
            && (!varied || found.is_overcharged())
        {
            search.try_reserves(scorer, drawn, found, scratch)?;
        }
        Ok(units.gain)
    }
}

impl Search<'_> {
    /// If the drawn columns are all constant, or have only splits that are charged more than they
    /// gain, the node goes on drawing from the columns that vary.
    fn try_reserves<S: Scorer>(
        &self,
        scorer: &S,
        drawn: &Drawn,
        found: &mut Contenders,
        scratch: &mut SearchScratch,
    ) -> Result<()> {
        let mut reserves = Vec::new();
        let mut add = |column: &ColumnInfo, index: usize| match drawn.contains(column.feature) {
            true => Ok(()),
            false => {
                memory::push(&mut reserves, (self.rules.seed.reserve_order(column.feature), index))
            }
        };
        match self.columns {
            Columns::Sorted(segments) => {
                segments.iter().zip(0..).try_for_each(|(it, at)| add(it.info, at))?
            }
            Columns::Ranked(columns) => {
                // The lanes take the columns that may vary, which are few if the node is deep.
                let (mut batch, mut places, mut count) = ([columns[0]; LANES], [0; LANES], 0);
                for (place, &column) in columns.iter().enumerate() {
                    (batch[count % LANES], places[count % LANES]) = (column, place);
                    count += usize::from(!scratch.screen.constants.contains(column.slot));
                    if count == LANES || (count > 0 && place + 1 == columns.len()) {
                        let (node, batch) =
                            ((self.table, self.ids), &batch[..std::mem::take(&mut count)]);
                        let lanes =
                            screen::varying(self.rules.level, node, batch, &mut scratch.screen)?;
                        scratch.screen.constants.note(batch, lanes);
                        members(lanes).try_for_each(|lane| add(batch[lane], places[lane]))?;
                    }
                }
            }
        }
        while let Some(next) = (0..reserves.len()).min_by_key(|&at| reserves[at]) {
            let index = reserves.swap_remove(next).1;
            Self { drawn: None, ..*self }.try_columns(
                scorer,
                self.columns.part(index, 1),
                found,
                scratch,
            )?;
            if !found.is_overcharged() {
                break;
            }
        }
        Ok(())
    }

    /// [`Self::try_columns`], with the columns shared among threads where that pays.
    fn share<S: Scorer>(
        &self,
        scorer: &S,
        columns: Columns,
        found: &mut Contenders,
        scratch: &mut SearchScratch,
    ) -> Result<bool> {
        let (threads, rows) = (self.rules.threads, self.ids.len());
        if threads == 1 {
            return self.try_columns(scorer, columns, found, scratch);
        }
        let cells = match columns {
            Columns::Ranked(columns) => rows.saturating_mul(columns.len()),
            Columns::Sorted(segments) => segments.iter().map(|it| it.entries.len() + LANES).sum(),
        };
        if cells < SHARED_CELLS {
            return self.try_columns(scorer, columns, found, scratch);
        }
        // Screened columns are shared out two vectors at a time. If there are too few for that, the
        // screen shares the rows among the threads instead.
        let screened = match columns {
            Columns::Ranked(columns) => self.screened(columns),
            _ => 0,
        };
        let mut varied = false;
        // The other columns go in more and smaller tasks, each of which starts from the best so far
        // and so can skip more.
        for (first, count, least, tasks) in [
            (0, screened, 2 * LANES, threads),
            (screened, columns.len() - screened, 1, TASKS_PER_THREAD * threads),
        ] {
            let len = count.div_ceil(tasks).next_multiple_of(least).max(least);
            if count <= len {
                varied |= self.try_columns(scorer, columns.part(first, count), found, scratch)?;
                continue;
            }
            let shared = Mutex::new(&mut *found);
            let all = || shared.lock().unwrap_or_else(PoisonError::into_inner);
            let parts = parallel::map((0..count).step_by(len).collect(), |start| {
                let (part, mut some) =
                    (columns.part(first + start, len.min(count - start)), all().rivals());
                self.spares.lend(|scratch| {
                    scratch.column.ranks.forget();
                    let varied = self.try_columns(scorer, part, &mut some, scratch)?;
                    all().merge(some);
                    Ok(varied)
                })
            })?;
            varied |= parts.contains(&true);
        }
        Ok(varied)
    }

    /// Offers the columns' best splits to `found`, and tells whether any of the columns varies.
    #[inline]
    fn try_columns<S: Scorer>(
        &self,
        scorer: &S,
        columns: Columns,
        found: &mut Contenders,
        scratch: &mut SearchScratch,
    ) -> Result<bool> {
        let rules = self.rules;
        let min_weight = match rules.min_weight_share {
            0.0 => 0,
            share => (share * scorer.units().weight as f64).ceil() as i64,
        };
        let evaluator =
            &mut SplitEvaluator { scorer, rules, min_weight, found, scratch: &mut scratch.scan };
        let (moved, column_scratch, mut varied) =
            (&mut scorer.start()?, &mut scratch.column, false);
        match columns {
            Columns::Ranked(columns) => {
                let (screened, others) = columns.split_at(self.screened(columns));
                if let Some(screen) = self.screen.filter(|_| !screened.is_empty()) {
                    varied = self.screen_and_try(
                        evaluator,
                        moved,
                        screen,
                        screened,
                        (&mut scratch.screen, column_scratch),
                    )?;
                }
                for column in others {
                    varied |= self.try_whole(evaluator, moved, column, column_scratch)?;
                }
            }
            Columns::Sorted(segments) => {
                let is_drawn = |it: &&Segment| {
                    self.drawn.is_none_or(|drawn| drawn.0.contains(it.info.feature))
                };
                for Segment { info, entries } in segments.iter().filter(is_drawn) {
                    if info.categorical {
                        column_scratch.ranks.unsort(info, entries, rules.rows)?;
                        evaluator.search_levels(
                            moved,
                            info,
                            column_scratch.ranks.ranks(),
                            &mut column_scratch.levels,
                        )?;
                    } else {
                        evaluator.try_sorted(moved, info, entries)?;
                    }
                    varied = true;
                }
            }
        }
        Ok(varied)
    }

    /// How many of the `columns`, from the first, the screen takes.
    #[inline(always)]
    fn screened(&self, columns: &[&ColumnInfo]) -> usize {
        match columns.last().filter(|_| self.screen.is_some()) {
            Some(last) if last.categorical => columns.partition_point(|it| !it.categorical),
            Some(_) => columns.len(),
            None => 0,
        }
    }

    /// Scores the suspects of numeric `columns`, and tells whether any of those varies.
    #[inline(always)]
    fn screen_and_try<S: Scorer>(
        &self,
        evaluator: &mut SplitEvaluator<S>,
        moved: &mut S::Moved,
        plan: Plan,
        columns: &[&ColumnInfo],
        (scratch, column_scratch): (&mut screen::ScreenScratch, &mut ColumnScratch),
    ) -> Result<bool> {
        let mut screen = Screen::new((self.table, self.ids), self.rules, plan);
        let gain_unit = evaluator.scorer.units().gain;
        loop {
            screen.raise(evaluator.found.floor() * gain_unit);
            let mut varied = screen.run(columns, scratch)?;
            for &slot in &scratch.unscreened {
                varied |= self.try_whole(
                    evaluator,
                    moved,
                    &self.table.columns[slot as usize],
                    column_scratch,
                )?;
            }
            if scratch.suspects.len() > 1 {
                scratch.suspects.retain(|suspect| screen.admits(suspect));
                scratch.suspects.sort_unstable_by(|a, b| b.bound.total_cmp(&a.bound));
            }
            for (index, suspect) in scratch.suspects.iter().enumerate() {
                if index > 0 {
                    screen.raise(evaluator.found.floor() * gain_unit);
                }
                if screen.admits(suspect) {
                    self.try_suspect(evaluator, moved, suspect, column_scratch)?;
                }
            }
            if screen.confirm(evaluator.found.floor() * gain_unit) {
                return Ok(varied);
            }
        }
    }

    /// Tries every split of a column, and tells whether it varies.
    fn try_whole<S: Scorer>(
        &self,
        evaluator: &mut SplitEvaluator<S>,
        moved: &mut S::Moved,
        column: &ColumnInfo,
        scratch: &mut ColumnScratch,
    ) -> Result<bool> {
        self.rules.control.check()?;
        scratch.ranks.read(self.table.ranks(), column, self.ids, 1)?;
        if !scratch.ranks.varies() {
            return Ok(false);
        }
        if column.categorical {
            evaluator.search_levels(moved, column, scratch.ranks.ranks(), &mut scratch.levels)?;
        } else {
            evaluator.try_sorted(
                moved,
                column,
                scratch.ranks.sorted(&mut scratch.entries, self.rules.control)?,
            )?;
        }
        Ok(true)
    }

    /// Scores a suspect's cuts. Only the rows between its ranks need sorting.
    #[inline]
    fn try_suspect<S: Scorer>(
        &self,
        evaluator: &mut SplitEvaluator<S>,
        moved: &mut S::Moved,
        suspect: &Suspect,
        ColumnScratch { ranks, keys, entries, .. }: &mut ColumnScratch,
    ) -> Result<()> {
        let (Suspect { ranks: [mut low, mut high], missing_left, .. }, rules) =
            (*suspect, self.rules);
        let (column, layout) =
            (&self.table.columns[suspect.slot as usize], Layout { moved_left: true, missing_left });
        let drawn = suspect.drawn.map(f64::from);
        if let Some(cut) = suspect.small {
            if drawn.is_some() {
                ranks.read(self.table.ranks(), column, self.ids, 1)?;
                [low, high] = ranks.either_side(cut.left);
            }
            let rows = cut.left.count_ones() as usize;
            evaluator.scorer.move_only(moved, cut.left);
            evaluator.consider(moved, rows, column, layout, Division::between(low, high, drawn));
            return Ok(());
        }
        ranks.read(self.table.ranks(), column, self.ids, rules.threads)?;
        if drawn.is_some() {
            keys.forget();
            keys.read(self.table.keys(), column, self.ids, rules.threads)?;
            high = ranks.greatest_up_to(rules.level, keys, high);
            low = high;
        }
        let ahead = UpTo { end: if low == high { high + 1 } else { low }, missing: missing_left };
        let ([below, above], rows) = ranks.survey(rules.level, high, ahead);
        let ahead = Ahead::Ranks(ranks.ranks(), ahead, rows);
        if low == high {
            evaluator.rewind(moved, ahead);
            evaluator.consider(moved, rows, column, layout, Division::between(below, above, drawn));
            return Ok(());
        }
        let scratch = entries.at_least(2 * self.ids.len())?;
        let count = ranks.between(rules.level, [low, high], scratch);
        let (entries, spare) = scratch[..2 * count].split_at_mut(count);
        index::sort(entries, spare, rules.threads, rules.control)?;
        evaluator.sweep(moved, &Sweep { column, ahead, entries, next_rank: Some(above), layout })
    }
}

impl<S: Scorer> SplitEvaluator<'_, S> {
    /// Tries every cut of a numeric column that varies.
    fn try_sorted(
        &mut self,
        moved: &mut S::Moved,
        info: &ColumnInfo,
        entries: &[Entry],
    ) -> Result<()> {
        let zero_rank = info.zero_rank.filter(|_| entries.len() < self.rules.rows);
        let column = SortedColumn { info, entries, zero_rank };
        if self.rules.splitter == Splitter::Random {
            self.draw_threshold(moved, column);
            Ok(())
        } else {
            self.scan(moved, column)
        }
    }
}

impl Columns<'_> {
    fn len(&self) -> usize {
        match self {
            Self::Ranked(columns) => columns.len(),
            Self::Sorted(segments) => segments.len(),
        }
    }

    fn part(self, first: usize, count: usize) -> Self {
        match self {
            Self::Ranked(columns) => Self::Ranked(&columns[first..][..count]),
            Self::Sorted(segments) => Self::Sorted(&segments[first..][..count]),
        }
    }
}
