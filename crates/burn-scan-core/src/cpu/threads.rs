//! Runs numbered tasks on the calling thread and on rayon's pool.
//!
//! `par_iter` would put the caller to sleep and wait for workers to wake, which takes as long as
//! a mid-sized scan. Here the caller starts at once and never waits for a helper to arrive, and a
//! helper stays for a moment afterwards in case the same caller has more.

use std::{
    any::Any,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::{Arc, RwLock, atomic::Ordering::*},
    time::{Duration, Instant},
};

use super::{
    sync::{AtomicUsize, Mutex, spin_loop, yield_now},
    timeline,
};

/// How long an idle helper waits for another batch. It is about twice the time that waking a thread
/// takes.
const LINGER: Duration = Duration::from_micros(100);

/// How many times a waiting thread spins before it does something costlier.
const SPINS: usize = 64;

type TaskFn<'a> = dyn Fn(usize) + Sync + 'a;

/// How many threads to plan for.
pub(super) fn available() -> usize {
    timeline::planned_threads().unwrap_or_else(rayon::current_num_threads)
}

/// Calls `task` once for each index below `count`, and returns when all have finished.
#[inline]
pub(super) fn for_each(count: usize, task: &TaskFn<'_>) {
    for_each_on(usize::MAX, count, task);
}

/// Runs the tasks as [`for_each`] does, on at most `most_threads` threads.
#[inline]
pub(super) fn for_each_on(most_threads: usize, count: usize, task: &TaskFn<'_>) {
    run(most_threads, count, StartOrder::Any, task);
}

/// Calls `task` once for each index below `count`. Tasks start in ascending order, so a task may
/// wait for an earlier one.
pub(super) fn in_order(count: usize, task: &TaskFn<'_>) {
    in_order_on(usize::MAX, count, task);
}

/// Runs the tasks as [`in_order`] does, on at most `most_threads` threads.
pub(super) fn in_order_on(most_threads: usize, count: usize, task: &TaskFn<'_>) {
    run(most_threads, count, StartOrder::Ascending, task);
}

#[derive(PartialEq)]
enum StartOrder {
    Any,
    Ascending,
}

fn run(most_threads: usize, count: usize, order: StartOrder, task: &TaskFn<'_>) {
    if count > 1 && timeline::planned_threads().is_some() {
        return timeline::record_batch(count, task);
    }
    let threads = match count.min(most_threads) {
        0 | 1 => 1,
        most => available().min(most),
    };
    if threads == 1 {
        return (0..count).for_each(task);
    }
    let shares = if order == StartOrder::Any { threads } else { 1 };
    // SAFETY: `finish` follows, and nothing before it panics.
    let batch = Arc::new(unsafe { Batch::new(count, shares, task) });
    HELPER_POOL.with(|pool| pool.announce(&batch, threads - 1));
    batch.finish();
}

/// Gives each task its own sums, and adds them up in task order, so that the bits of the total do
/// not depend on which thread ran which task. `count` must be at least 1.
pub(super) fn summed<const N: usize>(
    count: usize,
    zeros: impl Fn() -> [Vec<f64>; N],
    task: &(dyn Fn(usize, &mut [Vec<f64>; N]) + Sync),
) -> [Vec<f64>; N] {
    let private: Vec<_> = (0..count).map(|_| Mutex::new(zeros())).collect();
    for_each(count, &|index| task(index, &mut private[index].lock().expect("it has one user")));
    let private = private.into_iter().map(|sums| sums.into_inner().expect("no task panicked"));
    let total = private.reduce(|mut total, sums| {
        let pairs = total.iter_mut().flatten().zip(sums.iter().flatten());
        pairs.for_each(|(total, sum)| *total += sum);
        total
    });
    total.expect("there is a task")
}

/// Busy-waits until `done`. This suits waiting for a thread that is already at work, and so will
/// not be long.
pub(super) fn wait_until(done: impl Fn() -> bool) {
    while !done() && !spin_until(&done) {
        yield_now();
    }
}

fn spin_until(done: impl Fn() -> bool) -> bool {
    (0..SPINS).any(|_| {
        spin_loop();
        done()
    })
}

/// The tasks of one call, which the caller and its helpers claim one at a time.
struct Batch {
    /// This pointer dangles once every task has finished, so a thread dereferences it only after
    /// claiming a task.
    task: *const TaskFn<'static>,
    /// The tasks, divided among the threads. Each thread starts on its own range before it steals
    /// from others, so that consecutive ops find their data in the same core's cache.
    shares: Box<[TaskRange]>,
    unfinished: AtomicUsize,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

#[repr(align(64))]
struct TaskRange {
    next: AtomicUsize,
    end: usize,
}

// SAFETY: the only field that is not `Send + Sync` points to a `Sync` closure.
unsafe impl Send for Batch {}
// SAFETY: as above.
unsafe impl Sync for Batch {}

impl Batch {
    /// The closure `task` must live until [`finish`](Self::finish) has returned.
    unsafe fn new(count: usize, shares: usize, task: &TaskFn<'_>) -> Self {
        let share = |i| TaskRange {
            next: AtomicUsize::new(i * count / shares),
            end: (i + 1) * count / shares,
        };
        Self {
            // The transmute changes only the lifetime, and `work` uses the pointer only within the
            // real lifetime.
            task: std::mem::transmute::<*const TaskFn<'_>, *const TaskFn<'static>>(task),
            shares: (0..shares).map(share).collect(),
            unfinished: AtomicUsize::new(count),
            panic: Mutex::new(None),
        }
    }

    /// Works on the caller's thread, and then waits for the tasks that helpers have claimed.
    fn finish(&self) {
        self.work(0);
        wait_until(|| self.unfinished.load(Acquire) == 0);
        let panic = self.panic.lock().expect("nothing panics under this lock").take();
        if let Some(panic) = panic {
            resume_unwind(panic);
        }
    }

    fn work(&self, worker: usize) {
        let (before, from_home) = self.shares.split_at(worker % self.shares.len());
        let mut finished = 0;
        for share in from_home.iter().chain(before) {
            // A plain load comes first, so that idle threads do not contend for the counters of
            // ranges that are done.
            while share.next.load(Relaxed) < share.end
                && let index = share.next.fetch_add(1, Relaxed)
                && index < share.end
            {
                // SAFETY: this task is unfinished, so `for_each` has not returned.
                let task = unsafe { &*self.task };
                if let Err(panic) = catch_unwind(AssertUnwindSafe(|| task(index))) {
                    *self.panic.lock().expect("nothing panics under this lock") = Some(panic);
                }
                finished += 1;
            }
        }
        self.unfinished.fetch_sub(finished, Release);
    }
}

/// The rayon jobs that help one calling thread, and the batch that they are to work on.
#[derive(Default)]
struct HelperPool {
    latest: RwLock<Option<Arc<Batch>>>,
    announcements: AtomicUsize,
    /// How many helpers have been spawned and have not yet left.
    helpers: AtomicUsize,
    /// How many helpers the latest batch has work for.
    wanted: AtomicUsize,
}

thread_local! {
    static HELPER_POOL: Arc<HelperPool> = Arc::default();
}

impl HelperPool {
    fn announce(self: &Arc<Self>, batch: &Arc<Batch>, helpers: usize) {
        *self.latest.write().expect("nothing panics under this lock") = Some(batch.clone());
        self.wanted.store(helpers, Relaxed);
        self.announcements.fetch_add(1, Release);
        self.recruit();
    }

    /// Waking a thread takes microseconds, so each thread wakes only two, and those wake the rest.
    fn recruit(self: &Arc<Self>) {
        let one_more = |helpers| (helpers < self.wanted.load(Relaxed)).then_some(helpers + 1);
        for _ in 0..2 {
            if let Ok(helpers) = self.helpers.fetch_update(Relaxed, Relaxed, one_more) {
                let pool = self.clone();
                rayon::spawn(move || pool.help(helpers + 1));
            }
        }
    }

    fn help(self: &Arc<Self>, worker: usize) {
        loop {
            let seen = self.announcements.load(Acquire);
            self.recruit();
            let batch = self.latest.read().expect("nothing panics under this lock").clone();
            if let Some(batch) = batch {
                batch.work(worker);
            }
            let idle_since = Instant::now();
            while !spin_until(|| self.announcements.load(Relaxed) != seen) {
                // Other users of the pool come first.
                if idle_since.elapsed() > LINGER
                    || rayon::yield_now() == Some(rayon::Yield::Executed)
                {
                    self.helpers.fetch_sub(1, Relaxed);
                    return;
                }
            }
        }
    }
}

#[cfg(all(test, loom))]
mod tests {
    use loom::cell::UnsafeCell;

    use super::*;
    use crate::cpu::relay::Relay;

    /// Memory that tasks use with no lock, as they do a tensor's. Loom reports any race on it.
    struct Unguarded([UnsafeCell<usize>; 3]);

    // SAFETY: that is what the tests check.
    unsafe impl Sync for Unguarded {}

    impl Unguarded {
        fn new() -> Self {
            Self([0; 3].map(UnsafeCell::new))
        }

        fn get(&self, index: usize) -> usize {
            // SAFETY: as above.
            self.0[index].with(|cell| unsafe { *cell })
        }

        fn add(&self, index: usize, term: usize) {
            // SAFETY: as above.
            self.0[index].with_mut(|cell| unsafe { *cell += term });
        }
    }

    /// Runs three tasks with one helper. `check` runs as soon as the caller would return, when the
    /// helper may still be running.
    fn with_a_helper(shares: usize, task: &TaskFn<'_>, check: impl FnOnce()) {
        // SAFETY: `finish` follows.
        let batch = Arc::new(unsafe { Batch::new(3, shares, task) });
        let shared = batch.clone();
        let helper = loom::thread::spawn(move || shared.work(1));
        batch.finish();
        check();
        helper.join().unwrap();
    }

    #[test]
    fn each_task_runs_once_and_is_seen_in_every_interleaving() {
        loom::model(|| {
            let runs = Unguarded::new();
            let check = || assert_eq!([0, 1, 2].map(|index| runs.get(index)), [1; 3]);
            with_a_helper(2, &|index| runs.add(index, 1), check);
        });
    }

    #[test]
    fn a_relay_hands_on_or_gives_up_in_every_interleaving() {
        for (quitter, expected) in [(None, [1, 2, 3]), (Some(1), [1, 0, 0])] {
            loom::model(move || {
                let (states, relay) = (Unguarded::new(), Relay::new(()));
                let task = |index: usize| {
                    let _ = relay.ticket(index).take(|()| {
                        if quitter == Some(index) {
                            return Err(());
                        }
                        let before = index.checked_sub(1).map_or(0, |earlier| states.get(earlier));
                        states.add(index, before + 1);
                        Ok(())
                    });
                };
                let check = || assert_eq!([0, 1, 2].map(|index| states.get(index)), expected);
                with_a_helper(1, &task, check);
            });
        }
    }
}
