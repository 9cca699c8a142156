//! Threads that work in rounds too short to sleep between.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Mutex, MutexGuard, RwLock, RwLockWriteGuard};

use super::{Job, comes_soon};
use crate::Result;

const DISMISSED: usize = usize::MAX;

/// Keeps what one thread writes out of the cache lines that another reads.
#[repr(align(128))]
struct Apart<T>(T);

struct Seat<S> {
    share: Apart<Mutex<S>>,
    rounds_done: AtomicUsize,
}

/// In each round `work` is done once on every share. A helper always takes the same share, which
/// so stays in its cache. The leader takes any that is not begun, so a helper that has no
/// processor holds nobody up, and the result is the same.
pub(crate) struct Team<I, S> {
    input: Apart<RwLock<I>>,
    seats: Vec<Seat<S>>,
    round: Apart<AtomicUsize>,
    helpers_round: Apart<AtomicUsize>,
    work: fn(&I, &mut S),
}

impl<I: Send + Sync, S: Send> Team<I, S> {
    pub fn new(input: I, shares: Vec<S>, work: fn(&I, &mut S)) -> Self {
        let seat = |share| Seat { share: Apart(Mutex::new(share)), rounds_done: 0.into() };
        Self {
            input: Apart(RwLock::new(input)),
            seats: shares.into_iter().map(seat).collect(),
            round: Apart(0.into()),
            helpers_round: Apart(0.into()),
            work,
        }
    }

    pub fn len(&self) -> usize {
        self.seats.len()
    }

    pub fn input(&self) -> RwLockWriteGuard<'_, I> {
        self.input.0.write().expect("no holder panics")
    }

    pub fn share(&self, index: usize) -> MutexGuard<'_, S> {
        self.seats[index].share.0.lock().expect("no holder panics")
    }

    /// Has helpers join in the rounds that `lead` calls. They come once only.
    pub fn with_helpers(&self, job: &Job, lead: impl FnOnce() -> Result<()>) -> Result<()> {
        struct Dismissal<'a>(&'a AtomicUsize);
        impl Drop for Dismissal<'_> {
            fn drop(&mut self) {
                self.0.store(DISMISSED, Release);
            }
        }
        if self.len() == 1 {
            return lead();
        }
        job.with_helpers(self.len() - 1, &|index| self.help(index), || {
            let _however_it_ends = Dismissal(&self.helpers_round.0);
            lead()
        })?
    }

    pub fn round(&self) {
        let round = self.round.0.fetch_add(1, Release) + 1;
        self.helpers_round.0.fetch_max(round, Release);
        self.seats.iter().for_each(|seat| self.work_if_free(seat, round));
        for (index, seat) in self.seats.iter().enumerate() {
            if !comes_soon(|| seat.rounds_done.load(Acquire) == round) {
                self.work_once(seat, &mut self.share(index), round);
            }
        }
    }

    fn help(&self, index: usize) {
        let mut seen = 0;
        loop {
            while !comes_soon(|| self.helpers_round.0.load(Acquire) > seen) {
                std::thread::yield_now();
            }
            seen = self.helpers_round.0.load(Acquire);
            if seen == DISMISSED {
                return;
            }
            self.work_if_free(&self.seats[index], seen);
        }
    }

    fn work_if_free(&self, seat: &Seat<S>, round: usize) {
        if let Ok(mut share) = seat.share.0.try_lock() {
            self.work_once(seat, &mut share, round);
        }
    }

    fn work_once(&self, seat: &Seat<S>, share: &mut S, round: usize) {
        if seat.rounds_done.load(Acquire) < round {
            (self.work)(&self.input.0.read().expect("no holder panics"), share);
            seat.rounds_done.store(round, Release);
        }
    }
}
