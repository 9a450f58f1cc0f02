//! One step of small states, as in decoding.
//!
//! The main kernels copy each head's operands separately and pad them to whole vectors. For a state
//! of a few numbers, that costs ten times as much as the arithmetic. Here all the heads of a
//! sequence are copied together, each tensor in its own layout, and stepped by plain loops.

use std::ops::Range;

use super::{
    Decay, Input, MatrixScan,
    block::finite_rate,
    forward::Results,
    job::{MatrixJob, Span},
    kernel::{TILE_STEPS, exponentiate},
    table::TableAllocator,
};
use crate::{
    cpu::{memory::Strided, threads},
    simd::Precision,
};

/// A head whose state has more numbers than this is faster in the main kernels.
const LARGEST_STATE: usize = 256;

pub(super) fn suits(call: &MatrixScan) -> bool {
    call.length == 1
        && call.checkpoint_interval.is_none()
        && call.heads > 0
        && (1..=LARGEST_STATE).contains(&call.rows.saturating_mul(call.lanes))
}

pub(super) fn run<T: Precision>(job: &MatrixJob, results: &Results) {
    let (batch, tasks) = (job.call.batch, job.most_threads().min(job.call.batch));
    threads::for_each_on(tasks.min(threads::available()), tasks, &|task| {
        run_sequences::<T>(job, results, task * batch / tasks..(task + 1) * batch / tasks);
    });
}

/// One sequence's operands, by the discriminant of their [`Input`]. Those that the rule lacks are
/// empty.
type Operands<'a, T> = [&'a mut [T]; Input::ALL.len()];

fn run_sequences<T: Precision>(job: &MatrixJob, results: &Results, sequences: Range<usize>) {
    let MatrixScan { rule, heads, rows, lanes, .. } = job.call;
    let sizes = Input::ALL.map(|input| match (input, job.input(input, sequences.start)) {
        (Input::Initial, _) => heads * rows * lanes,
        (_, tensor) => tensor.map_or(0, |tensor| tensor.sizes().iter().product()),
    });
    // The selective scan's decays overwrite its rates.
    let exponents = if rule.is_selective() { Input::Rate } else { Input::LogDecay } as usize;
    let padded = sizes.map(|size| [1, size.next_multiple_of(TILE_STEPS)]);
    let all = [[1, heads * lanes], [1, lanes]].into_iter().chain(padded);
    let mut scratch = TableAllocator::<T>::scratch_for(|allocator| {
        all.for_each(|shape| _ = allocator.table(shape))
    });
    let allocator = &mut TableAllocator::<T>::new(&mut scratch);
    let [output, recalled] = [heads * lanes, lanes].map(|size| allocator.table([1, size]).numbers);
    let mut operands: Operands<T> = padded.map(|shape| allocator.table(shape).numbers);

    for sequence in sequences {
        for (input, numbers) in Input::ALL.into_iter().zip(&mut operands) {
            match job.input(input, sequence) {
                Some(tensor) if input.has_steps() => tensor.read_all(job.isa, numbers),
                Some(tensor) => as_stored(job, tensor).read_all(job.isa, numbers),
                None => {}
            }
        }
        if !job.call.has_initial || is_reset(job, sequence) {
            operands[Input::Initial as usize].fill(T::default());
        }
        if rule.is_selective() {
            scale_rates(rows, lanes, &mut operands);
        }
        exponentiate(job.isa, operands[exponents]);
        if rule.is_selective() {
            selective_step(rows, &mut operands, output);
        } else {
            attention_step(&job.call, &mut operands, output, recalled);
        }
        // SAFETY: the views are results, and no other task has this sequence.
        unsafe {
            results.output.entry(sequence).write_all(job.isa, output);
            if let Some(state) = results.state {
                as_stored(job, state.entry(sequence))
                    .write_all(job.isa, operands[Input::Initial as usize]);
            }
        }
    }
}

/// Restores a state's stored layout. The job views a selective state transposed, with its lanes as
/// columns.
fn as_stored<'a>(job: &MatrixJob, state: Strided<'a>) -> Strided<'a> {
    if job.call.rule.is_selective() { state.swapped(1, 2) } else { state }
}

fn is_reset(job: &MatrixJob, sequence: usize) -> bool {
    job.resets(sequence).is_some_and(|mask| {
        let mut flag = [0.0f32];
        mask.read_flags(&Span { sequence, steps: 0..1 }.whole_rows(mask, 0), &mut flag, 1);
        flag != [0.0]
    })
}

fn scale_rates<T: Precision>(rows: usize, lanes: usize, operands: &mut Operands<T>) {
    let [.., step_sizes, rates, _] = operands;
    for (rates, &step_size) in rates.chunks_exact_mut(rows).zip(&step_sizes[..lanes]) {
        rates.iter_mut().for_each(|rate| *rate = step_size * finite_rate(*rate));
    }
}

/// The selective scan's step. Its state and its decays have a row for each lane.
fn selective_step<T: Precision>(rows: usize, operands: &mut Operands<T>, output: &mut [T]) {
    let [values, query, key, .., step_sizes, decays, state] = operands;
    let by_lane = state.chunks_exact_mut(rows).zip(decays.chunks_exact(rows));
    for (lane, (output, (state, decays))) in output.iter_mut().zip(by_lane).enumerate() {
        let (written, mut sum) = (step_sizes[lane] * values[lane], T::default());
        for n in 0..rows {
            state[n] = without_subnormal(decays[n] * state[n] + key[n] * written);
            sum += query[n] * state[n];
        }
        *output = sum;
    }
}

/// Attention's step. It overwrites the values with `w`, and uses `recalled` as working memory for
/// `z`.
fn attention_step<T: Precision>(
    call: &MatrixScan,
    operands: &mut Operands<T>,
    output: &mut [T],
    recalled: &mut [T],
) {
    let MatrixScan { rule, rows, lanes, .. } = *call;
    let [values, queries, keys, decays, betas, a, b, .., states] = operands;
    let in_group = call.heads_in_group();
    output.fill(T::default());
    for (head, output) in output.chunks_exact_mut(lanes).enumerate() {
        let [query, key] = [&queries, &keys].map(|all| &all[head / in_group * rows..][..rows]);
        let written = &mut values[head * lanes..][..lanes];
        let state = &mut states[head * rows * lanes..][..rows * lanes];
        let decay = |n: usize| match rule.decay {
            Decay::ByHead => decays[head],
            Decay::ByRow => decays[head * rows + n],
            _ => T::of(1.0),
        };
        if rule.delta_rule {
            add_rows(written, state, |n| T::of(-1.0) * key[n] * decay(n));
            written.iter_mut().for_each(|error| *error = betas[head] * *error);
        }
        if rule.low_rank {
            recalled.fill(T::default());
            add_rows(recalled, state, |n| a[head * rows + n]);
        }
        for n in 0..rows {
            let (row, decay) = (&mut state[n * lanes..][..lanes], decay(n));
            for lane in 0..lanes {
                let mut next = decay * row[lane] + key[n] * written[lane];
                if rule.low_rank {
                    next += b[head * rows + n] * recalled[lane];
                }
                row[lane] = without_subnormal(next);
                output[lane] += query[n] * row[lane];
            }
        }
    }
}

/// Adds each row of a state, times its weight, to `sums`.
fn add_rows<T: Precision>(sums: &mut [T], state: &[T], weight: impl Fn(usize) -> T) {
    for (n, row) in state.chunks(sums.len()).enumerate() {
        let weight = weight(n);
        sums.iter_mut().zip(row).for_each(|(sum, &number)| *sum += weight * number);
    }
}

/// Flushes a subnormal number to zero. A decaying state would otherwise spend many steps among such
/// numbers, which are slow to multiply.
fn without_subnormal<T: Precision>(number: T) -> T {
    let is_tiny = number < T::of(T::LEAST_NORMAL) && number > T::of(-T::LEAST_NORMAL);
    if is_tiny { T::default() } else { number }
}
