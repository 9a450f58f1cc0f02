//! Estimates the speed-up from more threads than this machine has.
//!
//! The engine plans its tasks as if it had that many threads, but runs and times them one by one on
//! a single thread. A simulation then deals out the tasks in order, each to the thread that is free
//! first.
//!
//! Two kinds of work stay serial in the simulation: everything outside the tasks, and each
//! task's *turn*, in which it takes a state from the previous task and passes it on. The simulation
//! assumes that memory bandwidth is never the limit.

use std::{collections::HashMap, time::Duration};

use burn::tensor::Tensor;
use burn_scan::tuning::timeline::{self, Task, Timeline};

use crate::{contenders, inputs::Inputs, row::Row};

const THREADS: [usize; 2] = [16, 64];

/// Only rows with more elements than this are modelled.
const LARGE: usize = 10_000_000;

/// The best of this many runs is used, since one interrupted task would hold up a whole schedule.
const RUNS: usize = 3;

pub fn table(rows: impl Iterator<Item = Row>) -> String {
    let mut table = String::from("| Row | Pass | One thread | Gain on 16 | Gain on 64 |\n");
    table += "|---|---|--:|--:|--:|\n";
    for row in rows.filter(|row| row.shape.iter().product::<usize>() > LARGE) {
        let inputs = Inputs::draw(&row);
        for backward in
            [false, true].into_iter().filter(|&backward| !backward || row.dtype.is_float())
        {
            let leaves = if backward { inputs.tracked() } else { inputs.clone() };
            let ours = contenders::ours(&row, &leaves);
            let call = || {
                let output = row.tuning().apply(&ours);
                backward.then(|| Tensor::<3>::from_dispatch(output).backward())
            };
            let mut seconds = [f64::INFINITY; 3];
            for _ in 0..RUNS {
                for (best, threads) in seconds.iter_mut().zip([1, THREADS[0], THREADS[1]]) {
                    *best = best.min(finish_time(&timeline::record(threads, call).1, threads));
                }
            }
            let [one, some, many] = seconds;
            let pass = if backward { "with backward" } else { "forward" };
            let line = format!(
                "| {row} | {pass} | {:.1} ms | {:.1} | {:.1} |\n",
                one * 1e3,
                one / some,
                one / many
            );
            eprint!("{line}");
            table += &line;
        }
    }
    table
}

/// Returns the seconds that the recorded call would take on this many threads.
fn finish_time(timeline: &Timeline, threads: usize) -> f64 {
    let in_tasks: Duration = timeline.batches.iter().flatten().map(|task| task.duration).sum();
    let shared: Duration = timeline.batches.iter().map(|batch| batch_time(batch, threads)).sum();
    (timeline.total.saturating_sub(in_tasks) + shared).as_secs_f64()
}

fn batch_time(batch: &[Task], threads: usize) -> Duration {
    let mut free_at = vec![Duration::ZERO; threads];
    let mut turn_ended_at = HashMap::new();
    for task in batch {
        let clock = free_at.iter_mut().min().expect("there is a thread");
        if let Some(turn) = &task.turn {
            let earlier = turn_ended_at.entry(turn.relay).or_insert(Duration::ZERO);
            *clock += earlier.saturating_sub(*clock + turn.span.start);
            *earlier = *clock + turn.span.end;
        }
        *clock += task.duration;
    }
    free_at.into_iter().max().expect("there is a thread")
}
