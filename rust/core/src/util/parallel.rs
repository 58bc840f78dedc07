//! The one switch between serial and threaded work.
//!
//! Work is spread over the rayon pool that the caller is running in, and stays on the calling
//! thread outside one. Rayon's global pool is never started, since a forked child hangs on it.

use std::sync::{Mutex, PoisonError};

use memmap2::MmapMut;
use rayon::prelude::*;
use rayon::{Scope, ThreadPool, ThreadPoolBuilder};

#[cfg(feature = "span")]
pub use super::span;
use crate::{Error, Result, memory};

/// With this many batches each, the threads finish at about the same time.
const BATCHES_PER_THREAD: usize = 16;
/// Fewer items stay on one thread, since copying them ends before another would have woken.
const SHARED_ITEMS: usize = 8_192;
/// A thread's stack, and room to start in.
const THREAD_BYTES: usize = 5 << 19;

/// Runs the code only in a build for `make bench-span`, while that is tracing a job.
macro_rules! if_traced {
    ($code:expr) => {
        #[cfg(feature = "span")]
        if span::threads().is_some() {
            $code
        }
    };
}

/// A pool to run jobs in, through [`ThreadPool::install`].
pub fn pool(threads: usize) -> Result<ThreadPool> {
    // A thread that gets its stack, and then no memory for its local data, aborts the process.
    let bytes = threads.max(1).saturating_mul(THREAD_BYTES);
    drop(MmapMut::map_anon(bytes).map_err(|_| Error::OutOfMemory { bytes })?);
    let pool = ThreadPoolBuilder::new()
        .num_threads(threads)
        .thread_name(|index| format!("oxcart-{index}"))
        .build();
    let pool = pool.map_err(|error| Error::Threads(error.to_string()))?;
    pool.broadcast(|_| ());
    Ok(pool)
}

/// How many threads the current job may use.
pub(crate) fn threads() -> usize {
    #[cfg(feature = "span")]
    if let Some(threads) = rayon::current_thread_index().and(span::threads()) {
        return threads;
    }
    rayon::current_thread_index().map_or(1, |_| rayon::current_num_threads())
}

/// Runs `work` on every item, each as a task of its own, and keeps the results in order.
#[cfg_attr(feature = "span", track_caller)]
pub(crate) fn map<T: Send, R: Send>(
    items: Vec<T>,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let mut results = memory::with_capacity(items.len())?;
    if items.len() < 2 || threads() == 1 {
        for item in items {
            results.push(work(item)?);
        }
        return Ok(results);
    }
    if_traced!(return span::map(items, usize::MAX, work).into_iter().collect());
    let mut outcomes = memory::with_capacity(items.len())?;
    let tasks = items.into_par_iter().with_max_len(1);
    tasks.map(&work).collect_into_vec(&mut outcomes);
    for outcome in outcomes {
        results.push(outcome?);
    }
    Ok(results)
}

/// Like [`map`], for many small items: each of up to `most` tasks gets a batch of neighbours. There
/// is always at least one batch.
#[cfg_attr(feature = "span", track_caller)]
pub(crate) fn in_batches<T: Send, R: Send>(
    items: Vec<T>,
    most: usize,
    work: impl Fn(Vec<T>) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    if threads() == 1 || items.is_empty() {
        return Ok(vec![work(items)?]);
    }
    let size = items.len().div_ceil(most.clamp(1, threads() * BATCHES_PER_THREAD));
    let mut items = items.into_iter();
    let mut batches = Vec::new();
    while items.len() > 0 {
        batches.push(memory::collect(items.by_ref().take(size))?);
    }
    map(batches, work)
}

/// The length of each stretch when `items` items are cut into no more than `most` stretches.
pub(crate) fn stretch_len(items: usize, most: usize) -> usize {
    items.div_ceil(most).max(SHARED_ITEMS)
}

/// Runs `work` on stretches of `items`, each with its start, on up to this many `threads`.
#[cfg_attr(feature = "span", track_caller)]
pub(crate) fn in_stretches<T: Send, R: Send>(
    items: &mut [T],
    threads: usize,
    work: impl Fn(usize, &mut [T]) -> R + Sync,
) -> Result<Vec<R>> {
    let size = stretch_len(items.len(), threads);
    let stretches = items.chunks_mut(size).zip((0..).step_by(size));
    map(stretches.collect(), |(stretch, start)| Ok(work(start, stretch)))
}

/// Runs `work` on both items: at once if that is `worthwhile`.
#[inline(always)]
#[cfg_attr(feature = "span", track_caller)]
pub(crate) fn both<T: Send, R: Send>(
    worthwhile: bool,
    [first, second]: [T; 2],
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<[R; 2]> {
    if worthwhile && threads() > 1 {
        if_traced!({
            let mut both = span::map(vec![first, second], 2, work);
            return Ok([both.remove(0)?, both.remove(0)?]);
        });
        let (first, second) = rayon::join(|| work(first), || work(second));
        return Ok([first?, second?]);
    }
    Ok([work(first)?, work(second)?])
}

/// Like [`map`], with at most `at_once` items under way, which bounds the memory.
#[cfg_attr(feature = "span", track_caller)]
pub fn in_turn<T: Send, R: Send>(
    items: Vec<T>,
    at_once: usize,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    if_traced!(if threads() > 1 {
        return span::map(items, at_once.clamp(1, threads()), work).into_iter().collect();
    });
    let mut results = memory::collect(items.iter().map(|_| None))?;
    let queue = Mutex::new(Some(items.into_iter().zip(&mut results)));
    let waiting = || queue.lock().unwrap_or_else(PoisonError::into_inner);
    map(vec![(); at_once.clamp(1, threads())], |()| {
        loop {
            let Some((item, result)) = waiting().as_mut().and_then(Iterator::next) else {
                return Ok(());
            };
            // After a failure, no other item is started.
            *result = Some(work(item).inspect_err(|_| *waiting() = None)?);
        }
    })?;
    drop(queue);
    let mut done = memory::with_capacity(results.len())?;
    done.extend(results.into_iter().flatten());
    Ok(done)
}

/// Runs `work`, and waits for the tasks that it [`spawn`]s.
#[cfg_attr(feature = "span", track_caller)]
pub(crate) fn scope<'s>(work: impl FnOnce(&Scope<'s>) + Send) {
    if_traced!(return span::scope(|| rayon::scope(work)));
    rayon::scope(work);
}

#[cfg_attr(feature = "span", track_caller)]
pub(crate) fn spawn<'s>(scope: &Scope<'s>, work: impl FnOnce(&Scope<'s>) + Send + 's) {
    if_traced!(return span::spawn(|| work(scope)));
    scope.spawn(work);
}

/// The `item` of each index. Threads share the work, most of which is the first touch of memory.
#[cfg_attr(feature = "span", track_caller)]
pub(crate) fn tabulate<T: Send>(len: usize, item: impl Fn(usize) -> T + Sync) -> Result<Vec<T>> {
    let mut all = memory::with_capacity(len)?;
    if threads() == 1 || len < SHARED_ITEMS {
        all.extend((0..len).map(item));
    } else {
        if_traced!({
            let (size, list) = (stretch_len(len, threads()), Mutex::new(all));
            let list_of = || list.lock().unwrap_or_else(PoisonError::into_inner);
            let extend = |start: usize| list_of().extend((start..len.min(start + size)).map(&item));
            span::map((0..len).step_by(size).collect(), usize::MAX, extend);
            return Ok(std::mem::take(&mut list_of()));
        });
        all.par_extend((0..len).into_par_iter().with_min_len(SHARED_ITEMS / 2).map(&item));
    }
    Ok(all)
}

/// Scratch space that tasks hand on to each other, so that there is one per running task.
#[derive(Default)]
pub(crate) struct Spares<T>(Mutex<Vec<T>>);

impl<T: Default> Spares<T> {
    pub(crate) fn lend<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        let idle = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut spare = idle().pop().unwrap_or_default();
        let result = work(&mut spare);
        idle().push(spare);
        result
    }
}
