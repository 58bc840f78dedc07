//! Tracing the work and the span of a job, for `make bench-span`.
//!
//! While a trace is on, one thread makes every choice as if it had many, and runs the tasks one after
//! another. The time between two forks or joins is a *strand*, which notes the strands that it must
//! wait for. The benchmark replays those on ideal cores.

use std::panic::Location;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

/// A strand's seconds, the place in the source where it ends, and the strands that it waits for.
pub type Strand = (f64, String, Vec<usize>);

struct Trace {
    threads: usize,
    strands: Vec<Strand>,
    /// When the current strand began, and what it waits for.
    current: (Instant, Vec<usize>),
    /// The last strands of the tasks that each open scope has spawned.
    scopes: Vec<Vec<usize>>,
}

static TRACE: Mutex<Option<Trace>> = Mutex::new(None);

fn with_trace<R>(work: impl FnOnce(&mut Trace) -> R) -> Option<R> {
    TRACE.lock().unwrap_or_else(PoisonError::into_inner).as_mut().map(work)
}

/// Starts a trace of a job that has this many `threads`. It must really run on one.
pub fn start(threads: usize) {
    let (strands, current, scopes) = (Vec::new(), (Instant::now(), Vec::new()), Vec::new());
    *TRACE.lock().unwrap_or_else(PoisonError::into_inner) =
        Some(Trace { threads, strands, current, scopes });
}

/// Ends the trace. A strand comes after all that it waits for.
pub fn stop() -> Vec<Strand> {
    end_strand(Location::caller());
    let trace = TRACE.lock().unwrap_or_else(PoisonError::into_inner).take();
    trace.map_or(Vec::new(), |trace| trace.strands)
}

/// The threads that a traced job pretends to have.
pub(super) fn threads() -> Option<usize> {
    with_trace(|trace| trace.threads)
}

fn end_strand(place: &Location) -> usize {
    let end = |trace: &mut Trace| {
        let (seconds, after) = (trace.current.0.elapsed(), std::mem::take(&mut trace.current.1));
        let place = format!("{}:{}", place.file(), place.line());
        trace.strands.push((seconds.as_secs_f64(), place, after));
        trace.strands.len() - 1
    };
    with_trace(end).unwrap_or(0)
}

fn begin_strand(after: Vec<usize>) {
    with_trace(|trace| trace.current = (Instant::now(), after));
}

/// Runs a task for each item, of which at most `at_once` could be under way together.
#[track_caller]
pub(super) fn map<T, R>(items: Vec<T>, at_once: usize, work: impl Fn(T) -> R) -> Vec<R> {
    let place = Location::caller();
    let (fork, mut ends, mut results) = (end_strand(place), Vec::new(), Vec::new());
    for item in items {
        begin_strand(vec![ends.len().checked_sub(at_once).map_or(fork, |earlier| ends[earlier])]);
        results.push(work(item));
        ends.push(end_strand(place));
    }
    ends.push(fork);
    begin_strand(ends);
    results
}

/// Runs `work`, and waits for the tasks that it [`spawn`]s.
#[track_caller]
pub(super) fn scope(work: impl FnOnce()) {
    with_trace(|trace| trace.scopes.push(Vec::new()));
    work();
    let mut ends = with_trace(|trace| trace.scopes.pop()).flatten().unwrap_or_default();
    ends.push(end_strand(Location::caller()));
    begin_strand(ends);
}

#[track_caller]
pub(super) fn spawn(work: impl FnOnce()) {
    let fork = end_strand(Location::caller());
    begin_strand(vec![fork]);
    work();
    let end = end_strand(Location::caller());
    with_trace(|trace| trace.scopes.last_mut().map(|ends| ends.push(end)));
    begin_strand(vec![fork]);
}
