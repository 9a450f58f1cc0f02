//! Passes a value from task to task in a fixed order, while the rest of their work runs in
//! parallel.
//!
//! A [`Relay`] is a ticket lock whose tickets are numbered in advance. Task `i` holds ticket `i`,
//! and its turn with the value comes when task `i - 1` has had its turn.

use std::sync::atomic::Ordering::*;

use super::{
    sync::{AtomicUsize, Mutex},
    threads, timeline,
};

/// The value of `next_ticket` once a task has given up.
const ABANDONED: usize = usize::MAX;

/// A value that tasks use in turn. The tasks must start in the order of their tickets, as they do
/// under [`threads::in_order`], or they could deadlock.
#[repr(align(64))]
pub(super) struct Relay<T> {
    next_ticket: AtomicUsize,
    value: Mutex<T>,
}

/// The right to one turn. If a ticket is dropped unused, as in a panic, the relay is abandoned and
/// later tasks stop waiting.
pub(super) struct Ticket<'a, T> {
    relay: &'a Relay<T>,
    index: usize,
}

impl<T> Relay<T> {
    pub fn new(value: T) -> Self {
        Self { next_ticket: AtomicUsize::new(0), value: Mutex::new(value) }
    }

    pub fn ticket(&self, index: usize) -> Ticket<'_, T> {
        Ticket { relay: self, index }
    }

    pub fn into_inner(self) -> T {
        self.value.into_inner().expect("no task panicked")
    }
}

impl<T> Ticket<'_, T> {
    /// Waits for the earlier tickets, and then runs `turn`. If `turn` fails, the relay is abandoned
    /// and every later ticket gets the default error.
    pub fn take<E: Default>(self, turn: impl FnOnce(&mut T) -> Result<(), E>) -> Result<(), E> {
        let Relay { next_ticket, value } = self.relay;
        threads::wait_until(|| next_ticket.load(Acquire) >= self.index);
        if next_ticket.load(Relaxed) == ABANDONED {
            return Err(E::default());
        }
        let name = std::ptr::from_ref(self.relay).addr();
        timeline::record_turn(name, || turn(&mut value.lock().expect("no earlier task panicked")))?;
        next_ticket.fetch_max(self.index + 1, Release);
        std::mem::forget(self);
        Ok(())
    }
}

impl<T> Drop for Ticket<'_, T> {
    fn drop(&mut self) {
        self.relay.next_ticket.store(ABANDONED, Release);
    }
}
