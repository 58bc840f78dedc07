//! Running a job without the GIL, on the right number of threads, while watching for Ctrl-C.

use std::num::NonZero;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use oxcart::{Control, parallel};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use rayon::ThreadPool;

use crate::errors::to_python;

/// Jobs of fewer steps than this are over before another thread would have woken.
const SMALL_JOB: usize = 8_192;
const MAX_THREADS: usize = 1_024;
const SIGNAL_POLL: Duration = Duration::from_millis(50);

/// Idle pools, with the process that made each. Locked only while the GIL is held, so a fork
/// never finds it locked. A pool serves one job at a time: a short job never queues behind a fit.
static IDLE_POOLS: Mutex<Vec<(u32, ThreadPool)>> = Mutex::new(Vec::new());
const MAX_IDLE_POOLS: usize = 4;

fn default_threads() -> usize {
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    let limit = |name| {
        // OpenMP allows a list, with a count for each level of nesting.
        let count = std::env::var(name).ok()?.split(',').next()?.trim().parse();
        count.ok().map(NonZero::<usize>::get)
    };
    ["RAYON_NUM_THREADS", "OMP_NUM_THREADS"].into_iter().filter_map(limit).fold(cores, usize::min)
}

/// The number of threads that `n_jobs` stands for; -1 is all cores, -2 all but one.
#[pyfunction]
pub fn thread_count(n_jobs: Option<isize>) -> PyResult<usize> {
    match n_jobs {
        None => Ok(default_threads()),
        Some(0) => Err(PyValueError::new_err("n_jobs must not be 0")),
        Some(count @ 1..) => Ok(count.unsigned_abs().min(MAX_THREADS)),
        Some(spare) => Ok((default_threads() + 1).saturating_sub(spare.unsigned_abs()).max(1)),
    }
}

/// The width in bits of the vectors that the core uses.
#[pyfunction]
pub fn vector_bits() -> usize {
    oxcart::vector_bits()
}

/// Starts to trace jobs of one thread as if they had this many.
#[cfg(feature = "span")]
#[pyfunction]
pub fn start_trace(threads: usize) {
    parallel::span::start(threads);
}

#[cfg(feature = "span")]
#[pyfunction]
pub fn stop_trace() -> Vec<parallel::span::Strand> {
    parallel::span::stop()
}

fn take_pool(_: Python<'_>, threads: usize) -> PyResult<ThreadPool> {
    let mut idle = IDLE_POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    let process = std::process::id();
    // A parent's pool has no threads here, and dropping it could block on its locks.
    idle.extract_if(.., |(owner, _)| *owner != process).for_each(std::mem::forget);
    match idle.iter().rposition(|(_, pool)| pool.current_num_threads() == threads) {
        Some(index) => Ok(idle.remove(index).1),
        None => parallel::pool(threads).map_err(to_python),
    }
}

fn return_pool(_: Python<'_>, pool: ThreadPool) {
    let mut idle = IDLE_POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    if idle.len() == MAX_IDLE_POOLS {
        idle.remove(0);
    }
    idle.push((std::process::id(), pool));
}

/// Runs `job`, whose cost is about `steps` cells or rows. `progress` is called now and then with
/// the share that is done; if it or a signal handler raises, the job is cancelled.
pub fn run<T: Send>(
    py: Python<'_>,
    n_jobs: Option<isize>,
    steps: usize,
    progress: Option<&Py<PyAny>>,
    job: impl FnOnce(&Control) -> oxcart::Result<T> + Send,
) -> PyResult<T> {
    let control = Control::default();
    if steps < SMALL_JOB {
        return py.detach(|| job(&control)).map_err(to_python);
    }
    let pool = take_pool(py, thread_count(n_jobs)?)?;
    let attend = |py: Python<'_>| {
        py.check_signals()?;
        progress.map_or(Ok(()), |report| report.call1(py, (control.progress(),)).map(drop))
    };
    let outcome = py.detach(|| {
        pool.in_place_scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            let control = &control;
            scope.spawn(move |_| drop(sender.send(job(control))));
            loop {
                match receiver.recv_timeout(SIGNAL_POLL) {
                    Ok(result) => return result.map_err(to_python),
                    // The job panicked, and the scope is about to say so.
                    Err(RecvTimeoutError::Disconnected) => {
                        return Err(to_python(oxcart::Error::Cancelled));
                    }
                    Err(RecvTimeoutError::Timeout) => {
                        Python::attach(attend).inspect_err(|_| control.cancel())?;
                    }
                }
            }
        })
    });
    return_pool(py, pool);
    outcome
}

/// Lets a job call into Python. An exception cancels the job, and is raised in place of that.
#[derive(Default)]
pub struct Callback(std::sync::OnceLock<PyErr>);

impl Callback {
    pub fn call<T>(&self, call: impl FnOnce(Python<'_>) -> PyResult<T>) -> oxcart::Result<T> {
        Python::attach(call).map_err(|error| {
            self.0.get_or_init(|| error);
            oxcart::Error::Cancelled
        })
    }

    pub fn unless_raised<T>(self, result: PyResult<T>) -> PyResult<T> {
        self.0.into_inner().map_or(result, Err)
    }
}
