//! Watching and stopping a job from another thread.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::{Error, Result};

/// Shared between a running job and whoever waits for it.
#[derive(Debug, Default)]
pub struct Control {
    cancelled: AtomicBool,
    planned: AtomicU64,
    done: AtomicU64,
    /// The calls of [`Control::check`] so far, and the one at which to cancel, if it is not 0.
    #[cfg(test)]
    polls: (AtomicU64, usize),
}

impl Control {
    /// Makes the job return [`Error::Cancelled`] soon.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// Fails once the job has been cancelled.
    #[inline]
    pub fn check(&self) -> Result<()> {
        #[cfg(test)]
        if self.polls.0.fetch_add(1, Relaxed) + 1 == self.polls.1 as u64 {
            self.cancel();
        }
        if self.cancelled.load(Relaxed) {
            return Err(Error::Cancelled);
        }
        Ok(())
    }

    /// An estimate of the share of the job that is done, from 0 to 1.
    pub fn progress(&self) -> f64 {
        let planned = self.planned.load(Relaxed).max(1);
        (self.done.load(Relaxed) as f64 / planned as f64).min(1.0)
    }

    pub(crate) fn plan(&self, work: u64) {
        self.planned.fetch_add(work, Relaxed);
    }

    pub(crate) fn advance(&self, work: u64) {
        self.done.fetch_add(work, Relaxed);
    }
}

#[cfg(test)]
impl Control {
    pub(crate) fn cancelling_at(poll: usize) -> Self {
        Self { polls: (AtomicU64::new(0), poll), ..Self::default() }
    }

    pub(crate) fn polls(&self) -> usize {
        self.polls.0.load(Relaxed) as usize
    }
}
