//! Runs numbered tasks on the calling thread and on rayon's pool.
//!
//! `par_iter` would put the caller to sleep and wait for workers to wake, which takes as long as
//! a mid-sized scan. Here the caller starts at once and never waits for a helper to arrive, and a
//! helper stays for a moment afterwards in case the same caller has more.

use std::{
    any::Any,
    hint::spin_loop,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::*},
    },
    time::{Duration, Instant},
};

/// About as long as waking a thread twice takes.
const LINGER: Duration = Duration::from_micros(100);

/// How often a waiting thread spins before it does something costlier.
const SPINS: usize = 64;

type Task<'a> = dyn Fn(usize) + Sync + 'a;

/// Calls `task` once for each index below `count`, and returns when all have finished.
pub(super) fn for_each(count: usize, task: &Task<'_>) {
    let threads = if count > 1 { rayon::current_num_threads().min(count) } else { 1 };
    if threads == 1 {
        return (0..count).for_each(task);
    }
    let batch = Arc::new(Batch {
        // SAFETY: only the lifetime changes, and `Batch::work` keeps within the real one.
        task: unsafe { std::mem::transmute::<*const Task<'_>, *const Task<'static>>(task) },
        shares: (0..threads)
            .map(|i| Share { next: (i * count / threads).into(), end: (i + 1) * count / threads })
            .collect(),
        unfinished: count.into(),
        panic: Mutex::new(None),
    });
    CREW.with(|crew| crew.announce(&batch));
    batch.work(0);
    while !spin_until(|| batch.unfinished.load(Acquire) == 0) {
        std::thread::yield_now();
    }
    if let Some(panic) = batch.panic.lock().expect("nothing panics under this lock").take() {
        resume_unwind(panic);
    }
}

/// Gives each task sums of its own, and adds them in order, so that the bits of the total do not
/// depend on which thread ran what. There must be a task.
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

fn spin_until(done: impl Fn() -> bool) -> bool {
    (0..SPINS).any(|_| {
        spin_loop();
        done()
    })
}

struct Batch {
    /// Dangles once every task has finished, so it is followed only after claiming one.
    task: *const Task<'static>,
    /// A thread starts with its own share, so that from op to op it meets the data in its cache.
    shares: Box<[Share]>,
    unfinished: AtomicUsize,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

#[repr(align(64))]
struct Share {
    next: AtomicUsize,
    end: usize,
}

// SAFETY: the only field that is not `Send + Sync` points to a `Sync` closure.
unsafe impl Send for Batch {}
// SAFETY: as above.
unsafe impl Sync for Batch {}

impl Batch {
    fn work(&self, seat: usize) {
        let (before, from_own) = self.shares.split_at(seat % self.shares.len());
        let mut finished = 0;
        for share in from_own.iter().chain(before) {
            while let index = share.next.fetch_add(1, Relaxed)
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

/// The helpers of one calling thread.
#[derive(Default)]
struct Crew {
    latest: Mutex<Option<Arc<Batch>>>,
    announcements: AtomicUsize,
    /// Helpers that have been asked for and have not left.
    helpers: AtomicUsize,
}

thread_local! {
    static CREW: Arc<Crew> = Arc::default();
}

impl Crew {
    fn announce(self: &Arc<Self>, batch: &Arc<Batch>) {
        *self.latest.lock().expect("nothing panics under this lock") = Some(batch.clone());
        self.announcements.fetch_add(1, Release);
        let wanted = batch.shares.len() - 1;
        for seat in self.helpers.fetch_max(wanted, Relaxed) + 1..=wanted {
            let crew = self.clone();
            rayon::spawn(move || crew.help(seat));
        }
    }

    fn help(&self, seat: usize) {
        loop {
            let seen = self.announcements.load(Acquire);
            let batch = self.latest.lock().expect("nothing panics under this lock").clone();
            batch.inspect(|batch| batch.work(seat));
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
