//! How many threads to use, and the pools that hold them.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Error, Result};

/// Zero while nobody has set a limit.
static LIMIT: AtomicUsize = AtomicUsize::new(0);

fn processors() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

fn from_environment() -> usize {
    let variable = std::env::var("OMP_NUM_THREADS").unwrap_or_default();
    let outermost = variable.split(',').next().and_then(|level| level.trim().parse().ok());
    outermost.filter(|&count| count > 0).unwrap_or(usize::MAX).min(processors())
}

/// The thread count of a call that names none.
pub fn default_threads() -> usize {
    match LIMIT.load(Relaxed) {
        0 => from_environment(),
        limit => limit.min(processors()),
    }
}

pub fn set_default_threads(count: usize) {
    // Restoring the earlier count must not pin it: the environment may change later.
    LIMIT.store(if count == from_environment() { 0 } else { count }, Relaxed);
}

/// Reads `jobs` as joblib does: -1 is every processor, -2 all but one.
pub(super) fn threads_for(jobs: Option<isize>) -> usize {
    match jobs {
        None | Some(0) => default_threads(),
        Some(count @ 1..) => count.unsigned_abs().min(processors().max(16)),
        Some(spared) => processors().saturating_add_signed(spared + 1).max(1),
    }
}

pub(super) fn new_pool(threads: usize) -> Result<ThreadPool> {
    ThreadPoolBuilder::new()
        .num_threads(threads)
        .thread_name(|index| format!("fastpca-{index}"))
        .build()
        .map_err(|error| Error::NoThreads(error.to_string()))
}

struct Owned {
    process: u32,
    pool: Rc<ThreadPool>,
}

impl Drop for Owned {
    fn drop(&mut self) {
        // A forked child has the pool's locks but not its threads, so it must leave it alone.
        if self.process != std::process::id() {
            std::mem::forget(Rc::clone(&self.pool));
        }
    }
}

thread_local! {
    // One pool for each calling thread needs no lock, which a fork could leave held.
    static HELPERS: RefCell<Option<Owned>> = const { RefCell::new(None) };
}

pub(super) fn helpers(count: usize) -> Result<Rc<ThreadPool>> {
    let process = std::process::id();
    HELPERS.with_borrow_mut(|slot| match slot {
        Some(owned) if owned.process == process && owned.pool.current_num_threads() == count => {
            Ok(Rc::clone(&owned.pool))
        }
        _ => {
            let pool = Rc::new(new_pool(count)?);
            *slot = Some(Owned { process, pool: Rc::clone(&pool) });
            Ok(pool)
        }
    })
}
