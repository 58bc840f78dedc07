//! The one switch between serial and threaded work.
//!
//! Work is spread over the rayon pool that the caller is running in, and stays on the calling
//! thread outside one. Rayon's global pool is never started, since a forked child hangs on it.

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Error, Result, memory};

/// A pool to run jobs in, through [`ThreadPool::install`].
pub fn pool(threads: usize) -> Result<ThreadPool> {
    ThreadPoolBuilder::new()
        .num_threads(threads)
        .thread_name(|index| format!("oxcart-{index}"))
        .build()
        .map_err(|error| Error::Threads(error.to_string()))
}

/// How many threads the current job may use.
pub(crate) fn threads() -> usize {
    rayon::current_thread_index().map_or(1, |_| rayon::current_num_threads())
}

/// Runs `work` on every item, each as a task of its own, and keeps the results in order.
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
    let mut outcomes = memory::with_capacity(items.len())?;
    let tasks = items.into_par_iter().with_max_len(1);
    tasks.map(&work).collect_into_vec(&mut outcomes);
    for outcome in outcomes {
        results.push(outcome?);
    }
    Ok(results)
}
