//! The primitives that threads synchronise with. `--cfg loom` swaps in loom's models of them, which
//! try every interleaving.

#[cfg(not(loom))]
pub(super) use std::{hint::spin_loop, sync::Mutex, sync::atomic::AtomicUsize, thread::yield_now};

#[cfg(loom)]
pub(super) use loom::{hint::spin_loop, sync::Mutex, sync::atomic::AtomicUsize, thread::yield_now};
