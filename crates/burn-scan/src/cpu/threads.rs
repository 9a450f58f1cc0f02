//! Runs numbered tasks on the calling thread and on rayon's pool.
//!
//! `par_iter` would put the caller to sleep and wait for workers to wake, which takes as long as
//! a mid-sized scan. Here the caller starts at once, and never waits for a helper to arrive.

use std::{
    any::Any,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
};

type Task<'a> = dyn Fn(usize) + Sync + 'a;

struct Batch {
    /// Dangles once every task has finished, so it is followed only after claiming one.
    task: *const Task<'static>,
    count: usize,
    claimed: AtomicUsize,
    finished: AtomicUsize,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

// SAFETY: the only field that is not `Send + Sync` points to a `Sync` closure.
unsafe impl Send for Batch {}
// SAFETY: as above.
unsafe impl Sync for Batch {}

impl Batch {
    fn work(&self) {
        loop {
            let index = self.claimed.fetch_add(1, Ordering::Relaxed);
            if index >= self.count {
                return;
            }
            // SAFETY: this task is unfinished, so `for_each` has not returned.
            let task = unsafe { &*self.task };
            if let Err(panic) = catch_unwind(AssertUnwindSafe(|| task(index))) {
                *self.panic.lock().expect("nothing panics under this lock") = Some(panic);
            }
            self.finished.fetch_add(1, Ordering::Release);
        }
    }
}

/// Calls `task` once for each index below `count`, and returns when all have finished.
pub(super) fn for_each(count: usize, task: &Task<'_>) {
    let threads = if count > 1 { rayon::current_num_threads().min(count) } else { 1 };
    if threads == 1 {
        return (0..count).for_each(task);
    }
    let batch = Arc::new(Batch {
        // SAFETY: only the lifetime changes, and `Batch::work` keeps within the real one.
        task: unsafe { std::mem::transmute::<*const Task<'_>, *const Task<'static>>(task) },
        count,
        claimed: AtomicUsize::new(0),
        finished: AtomicUsize::new(0),
        panic: Mutex::new(None),
    });
    for _ in 1..threads {
        let batch = batch.clone();
        rayon::spawn(move || batch.work());
    }
    batch.work();
    while batch.finished.load(Ordering::Acquire) < count {
        std::thread::yield_now();
    }
    if let Some(panic) = batch.panic.lock().expect("nothing panics under this lock").take() {
        resume_unwind(panic);
    }
}
