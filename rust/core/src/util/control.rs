//! Watching and stopping a job from another thread.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::{Error, Result};

/// Shared between a running job and whoever waits for it.
#[derive(Debug, Default)]
pub struct Control {
    cancelled: AtomicBool,
    planned: AtomicU64,
    done: AtomicU64,
}

impl Control {
    /// Makes the job return [`Error::Cancelled`] soon.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// Fails once the job has been cancelled.
    #[inline]
    pub fn check(&self) -> Result<()> {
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
