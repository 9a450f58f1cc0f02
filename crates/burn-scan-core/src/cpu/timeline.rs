//! Times each task of the engine on one thread, to work out what more threads would gain.

use std::{
    cell::{Cell, RefCell},
    ops::Range,
    time::{Duration, Instant},
};

/// Where the engine's time went.
#[derive(Debug, Default)]
pub struct Timeline {
    /// The time spent inside scans and windowed sums. Any of it that is outside all tasks is
    /// serial.
    pub total: Duration,
    /// The tasks that threads would share. Each batch ends before the next begins.
    pub batches: Vec<Vec<Task>>,
}

/// The work that one thread takes at a time.
#[derive(Debug)]
pub struct Task {
    /// How long it took.
    pub duration: Duration,
    /// The part of the task that must wait for earlier tasks.
    pub turn: Option<Turn>,
}

/// Tasks take turns, in order, to carry a state along the axis.
#[derive(Debug)]
pub struct Turn {
    /// An identifier that is shared by the tasks of a batch that wait for each other.
    pub relay: usize,
    /// When the turn began and ended, measured from the start of the task.
    pub span: Range<Duration>,
}

thread_local! {
    static PLANNED_THREADS: Cell<Option<usize>> = const { Cell::new(None) };
    static TIMELINE: RefCell<Timeline> = RefCell::default();
    static LATEST_TURN: Cell<Option<(usize, Instant, Instant)>> = const { Cell::new(None) };
}

/// Runs `work` on this thread alone, while the engine cuts its jobs as if it had `threads` threads.
pub fn record<R>(threads: usize, work: impl FnOnce() -> R) -> (R, Timeline) {
    struct Stop;
    impl Drop for Stop {
        fn drop(&mut self) {
            PLANNED_THREADS.set(None);
        }
    }
    let _stop = Stop;
    PLANNED_THREADS.set(Some(threads));
    TIMELINE.take();
    (work(), TIMELINE.take())
}

#[inline]
pub(super) fn planned_threads() -> Option<usize> {
    PLANNED_THREADS.get()
}

/// Adds the time from its creation until its drop to the timeline's total.
pub(super) struct Stopwatch(Instant);

impl Stopwatch {
    #[inline]
    pub fn start_if_recording() -> Option<Self> {
        planned_threads().map(|_| Self(Instant::now()))
    }
}

impl Drop for Stopwatch {
    fn drop(&mut self) {
        TIMELINE.with_borrow_mut(|timeline| timeline.total += self.0.elapsed());
    }
}

pub(super) fn record_batch(count: usize, task: &dyn Fn(usize)) {
    let timed = |index| {
        LATEST_TURN.take();
        let start = Instant::now();
        task(index);
        let turn = |(relay, from, to)| Turn { relay, span: from - start..to - start };
        Task { duration: start.elapsed(), turn: LATEST_TURN.take().map(turn) }
    };
    let batch = (0..count).map(timed).collect();
    TIMELINE.with_borrow_mut(|timeline| timeline.batches.push(batch));
}

pub(super) fn record_turn<R>(relay: usize, turn: impl FnOnce() -> R) -> R {
    let start = planned_threads().map(|_| Instant::now());
    let result = turn();
    LATEST_TURN.set(start.map(|start| (relay, start, Instant::now())));
    result
}
