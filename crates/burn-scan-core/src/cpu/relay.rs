//! Hands a value from task to task in a fixed order, while they do the rest of their work at once.

use std::sync::atomic::Ordering::*;

use super::{
    sync::{AtomicUsize, Mutex},
    threads, timeline,
};

/// Stands for the next leg once a task has given up.
const ABANDONED: usize = usize::MAX;

/// Its tasks must start in the order of their legs, as [`threads::in_order`] starts them.
#[repr(align(64))]
pub(super) struct Relay<T> {
    next_leg: AtomicUsize,
    baton: Mutex<T>,
}

/// One task's turn. If it is dropped untaken, as in a panic, the later legs stop waiting.
pub(super) struct Leg<'a, T> {
    relay: &'a Relay<T>,
    index: usize,
}

impl<T> Relay<T> {
    pub fn new(baton: T) -> Self {
        Self { next_leg: AtomicUsize::new(0), baton: Mutex::new(baton) }
    }

    pub fn leg(&self, index: usize) -> Leg<'_, T> {
        Leg { relay: self, index }
    }

    pub fn into_baton(self) -> T {
        self.baton.into_inner().expect("no leg panicked")
    }
}

impl<T> Leg<'_, T> {
    /// Waits for the earlier legs, and then runs `turn`. An error from that abandons the relay, and
    /// every later leg gets the default error.
    pub fn take<E: Default>(self, turn: impl FnOnce(&mut T) -> Result<(), E>) -> Result<(), E> {
        let Relay { next_leg, baton } = self.relay;
        threads::wait_until(|| next_leg.load(Acquire) >= self.index);
        if next_leg.load(Relaxed) == ABANDONED {
            return Err(E::default());
        }
        let name = std::ptr::from_ref(self.relay).addr();
        timeline::record_turn(name, || turn(&mut baton.lock().expect("no earlier leg panicked")))?;
        next_leg.fetch_max(self.index + 1, Release);
        std::mem::forget(self);
        Ok(())
    }
}

impl<T> Drop for Leg<'_, T> {
    fn drop(&mut self) {
        self.relay.next_leg.store(ABANDONED, Release);
    }
}
