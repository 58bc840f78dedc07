//! Carrying out the splits that the user gave.

use super::decide::{ALL_PRESENT, Decision, missing_goes_left};
use super::divide::Sides;
use super::node::{Narrowed, Node, Place, prediction_slack};
use super::{Learner, Workspace};
use crate::criterion::summary::Summary;
use crate::index::ColumnInfo;
use crate::split::{Candidate, Contenders, Division};
use crate::{Error, Given, GivenSplit, Monotonic, Result, Rule, Split, memory, parallel};

/// Why a given split cannot be made.
enum Misfit {
    /// All the rows go to this side.
    OneSided(usize),
    NoCut,
}

impl<'a> Learner<'a> {
    #[inline(always)]
    pub(super) fn given_split(&self, place: &Place) -> Option<&'a GivenSplit> {
        match self.job.params.structure.get(place.entry as usize)? {
            Given::Split(split) => Some(split),
            _ => None,
        }
    }

    /// Sums a node and prepares its given split. Returns false if that was passed over, and the
    /// node is now to be opened as any other.
    #[inline(never)]
    pub(super) fn open_given(
        &self,
        node: &mut Node<'a>,
        workspace: &mut Workspace<'a>,
    ) -> Result<bool> {
        node.summary = Summary::new(self.job.sample, node.rows.ids, self.job.params.criterion)?;
        while let Some(given) = self.given_split(&node.rows.place) {
            self.job.control.check()?;
            let outcome = self.column(given.feature).map(|it| self.fit(node, given, it, workspace));
            node.found = Contenders::new(0.0, false);
            let problem = match outcome.transpose()? {
                Some(Ok(decision)) => {
                    // This tells the scheduler, and any other shards, that the node is split.
                    node.found.offer(Candidate {
                        gain: 0.0,
                        imbalance: 0,
                        ticket: 0,
                        feature: given.feature,
                        span: 1,
                        division: Division::Present,
                        missing_left: false,
                    });
                    node.given = Some(Box::new(decision));
                    return Ok(true);
                }
                // Only the shard that holds the column knows of a misfit, so there it makes a leaf.
                Some(Err(misfit)) if self.job.peers.is_none() => misfit,
                _ => return Ok(true),
            };
            let rows = node.len;
            match (problem, self.job.is_lenient) {
                (Misfit::OneSided(side), true) => node.rows.place.entry = given.children[side],
                (Misfit::NoCut, true) => return Ok(true),
                (Misfit::OneSided(side), false) => {
                    let empty = ["right", "left"][side];
                    let problem = format!(
                        "none of its {rows} rows goes {empty}. Give more rows, or do without that \
                         split"
                    );
                    return Err(misfit(node, problem));
                }
                (Misfit::NoCut, false) if node.summary.pure => {
                    let problem =
                        format!("its {rows} rows have the same target, so no cut is best");
                    return Err(misfit(node, problem));
                }
                (Misfit::NoCut, false) => {
                    let problem = format!("the column has no allowed cut in its {rows} rows");
                    return Err(misfit(node, problem));
                }
            }
        }
        Ok(false)
    }

    fn fit(
        &self,
        node: &mut Node<'a>,
        given: &GivenSplit,
        column: &ColumnInfo,
        workspace: &mut Workspace<'a>,
    ) -> Result<std::result::Result<Decision, Misfit>> {
        let (job, ids) = (&self.job, &*node.rows.ids);
        let cells = parallel::tabulate(ids.len(), |row| job.cell(ids[row], column.slot))?;
        let saw_missing = cells.iter().any(|cell| cell.is_nan());
        let mut missing_left = given.missing_left;
        let rule = match (given.at, &given.levels) {
            (Some(threshold), _) => Rule::Threshold { threshold, below: 0.0, above: 0.0 },
            (_, Some([left, right])) => {
                Rule::Levels { left: left[..].into(), right: right[..].into() }
            }
            _ => {
                let side = missing_left.filter(|_| saw_missing);
                let Some(best) = self.best_cut(node, column, side, workspace)? else {
                    return Ok(Err(Misfit::NoCut));
                };
                missing_left = missing_left.or(Some(best.missing_left));
                match best.rule {
                    // Which subset is the left one is arbitrary, so missing values may choose.
                    Rule::Levels { left, right } if side == Some(!best.missing_left) => {
                        Rule::Levels { left: right, right: left }
                    }
                    rule => rule,
                }
            }
        };

        let (feature, gain) = (given.feature, 0.0);
        let mut split =
            Split { feature, rule, missing_left: false, saw_missing, given: true, gain };
        let (mut best, mut only_side) = (None::<(f64, bool, Sides, [Summary; 2])>, 0);
        let options = missing_left.map_or(vec![false, true], |side| vec![side]);
        for side in options.into_iter().take(1 + usize::from(saw_missing)) {
            split.missing_left = side;
            let sides = Sides::of(&cells, |cell| split.goes_left(cell))?;
            if !sides.divides(node.len) {
                only_side = usize::from(sides.left() == 0);
                continue;
            }
            let children = self.summaries(node, &sides)?;
            let gain = self.gain_between(&node.summary, &children);
            // Of the two sides for missing values, one that breaks a constraint is the last resort.
            let is_legal = |children: &_| keeps_order(node, column.monotonic, children);
            if best.as_ref().is_none_or(|it| (is_legal(&children), gain) > (is_legal(&it.3), it.0))
            {
                best = Some((gain, side, sides, children));
            }
        }
        let Some((gain, side, sides, children)) = best else {
            return Ok(Err(Misfit::OneSided(only_side)));
        };
        if !job.is_lenient && !keeps_order(node, column.monotonic, &children) {
            let [left, right] = children.map(|child| child.values[0]);
            let way = if column.monotonic == Monotonic::Increasing { "rise" } else { "fall" };
            let problem = format!(
                "it breaks a monotonic constraint: the prediction must {way} with the column, but \
                 would go from {left:.4} on the left to {right:.4} on the right"
            );
            return Err(misfit(node, problem));
        }
        let is_settled = saw_missing || missing_left.is_some();
        split.missing_left = missing_goes_left(is_settled.then_some(side), sides.left(), node.len);
        (split.rule, split.gain) = (as_trained(&split, &cells)?, gain);
        Ok(Ok(Decision { split, sides, unread: None }))
    }

    /// The column's best cut. It keeps to the least leaf size, unless no cut could.
    fn best_cut(
        &self,
        node: &mut Node<'a>,
        column: &ColumnInfo,
        missing_left: Option<bool>,
        workspace: &mut Workspace<'a>,
    ) -> Result<Option<Split>> {
        let is_wanted = &|feature| feature == column.feature;
        for min_rows in [self.job.params.min_samples_leaf, 1] {
            let narrowed = Narrowed { is_wanted, min_rows, missing_left };
            if let Some(best) = self.best_among(node, narrowed, workspace)? {
                return Ok(Some(best.split));
            }
        }
        Ok(None)
    }
}

fn misfit(node: &Node, problem: String) -> Error {
    Error::Structure { entry: node.rows.place.entry as usize, problem }
}

fn keeps_order(node: &Node, monotonic: Monotonic, children: &[Summary; 2]) -> bool {
    let rise = children[1].values[0] - children[0].values[0];
    match monotonic {
        Monotonic::Free => true,
        Monotonic::Increasing => rise >= -prediction_slack(&node.summary),
        Monotonic::Decreasing => rise <= prediction_slack(&node.summary),
    }
}

/// The split's rule as a tree records it for a node of these `cells`: a threshold has its
/// neighbours, and the side of missing values lists only the levels that the node has.
fn as_trained(split: &Split, cells: &[f64]) -> Result<Rule> {
    let present = cells.iter().copied().filter(|cell| !cell.is_nan());
    match &split.rule {
        Rule::Threshold { threshold, .. } if *threshold == f64::INFINITY => Ok(ALL_PRESENT),
        &Rule::Threshold { threshold, .. } => {
            // `max` and `min` pass over a NaN, which stands for no neighbour.
            let (below, above) = present.fold((f64::NAN, f64::NAN), |(below, above), cell| {
                if cell <= threshold { (below.max(cell), above) } else { (below, above.min(cell)) }
            });
            Ok(Rule::Threshold {
                threshold,
                below: below.min(threshold),
                above: above.max(threshold.next_up()),
            })
        }
        Rule::Levels { left, right } => {
            let count = present.clone().fold(0, |count, code| count.max(code as usize + 1));
            let mut is_met = memory::filled(count, false)?;
            present.for_each(|code| is_met[code as usize] = true);
            let mut met = memory::collect(0..count as u32)?;
            met.retain(|&code| {
                is_met[code as usize] && split.goes_left(code.into()) == split.missing_left
            });
            Ok(match split.missing_left {
                true => Rule::Levels { left: met.into(), right: right.clone() },
                false => Rule::Levels { left: left.clone(), right: met.into() },
            })
        }
    }
}
