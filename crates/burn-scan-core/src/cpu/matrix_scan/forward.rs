//! The forward pass. Its lanes are independent, so its bits do not depend on how they are shared
//! among threads.

use std::ops::Range;

use smallvec::SmallVec;

use super::{
    Input, MatrixScan,
    block::{OperandBlock, TableSizes},
    interval::BLOCK_STEPS,
    job::{HeadPanel, MatrixJob, Span, pieces},
    kernel::{self, Kernels, TILE_STEPS},
    single_step,
    table::{Table, TableAllocator},
};
use crate::{
    Array, Dtype, View,
    array::Unwritten,
    cpu::{Output, Settings, memory::Batched, threads},
    simd::{Isa, Precision},
};

/// With feedback, each step goes through a whole panel, which should stay in the first-level cache.
const MOST_PANEL_BYTES: usize = 32 << 10;

/// The panels of one task share its copies of the queries and keys, and read longer runs of the
/// values.
const MOST_PANELS_IN_TASK: usize = 16;

/// Having several tasks for each thread evens out their loads.
const TASKS_FOR_EACH_THREAD: usize = 2;

/// The results of [`forward`].
#[derive(Debug)]
pub struct Forward {
    /// The output, which has the shape of the values.
    pub output: Array,
    /// The last state, if the call asks for it. It replaces an initial state that is overwritable.
    pub state: Option<Output>,
    /// The checkpoints, if the call asks for them.
    pub checkpoints: Option<Array>,
}

/// Runs a matrix scan.
///
/// # Panics
///
/// If an operand does not fit the call.
#[track_caller]
pub fn forward(
    settings: Settings,
    call: &MatrixScan,
    operands: &mut [View],
    resets: Option<&View>,
) -> Forward {
    let job = MatrixJob::new(Isa::detect(settings.simd), call, operands, resets);
    let (dtype, allocation) = (call.dtype.of_state(), settings.allocation);
    let output = Unwritten::new(allocation, &call.shape(Input::Value), call.dtype);
    let checkpoints = call
        .checkpoint_interval
        .map(|_| Unwritten::new(allocation, &call.checkpoints_shape(), dtype));
    let overwritten = operands.last().filter(|initial| {
        call.has_initial
            && call.returns_state
            && initial.is_overwritable()
            && initial.dtype() == dtype
    });
    let new_state = (call.returns_state && overwritten.is_none())
        .then(|| Unwritten::new(allocation, &call.shape(Input::Initial), dtype));

    let state = overwritten.map(Batched::of).or(new_state.as_ref().map(Batched::of_result));
    let results = Results {
        output: job.by_step(Batched::of_result(&output)),
        state: state.map(|state| job.as_state(state)),
        checkpoints: checkpoints.as_ref().map(Batched::of_result),
    };
    match dtype {
        Dtype::F64 => run::<f64>(&job, &results),
        _ => run::<f32>(&job, &results),
    }

    // SAFETY: the panels cover every lane of every head.
    let written = |result: Unwritten| unsafe { result.assume_written() };
    let overwritten = overwritten.map(|_| Output::Overwritten(operands.len() - 1));
    Forward {
        output: written(output),
        state: overwritten.or(new_state.map(written).map(Output::New)),
        checkpoints: checkpoints.map(written),
    }
}

pub(super) struct Results<'a> {
    pub output: Batched<'a>,
    pub state: Option<Batched<'a>>,
    checkpoints: Option<Batched<'a>>,
}

fn run<T: Precision>(job: &MatrixJob, results: &Results) {
    if single_step::suits(&job.call) {
        return single_step::run::<T>(job, results);
    }
    let threads = job.most_threads().min(threads::available());
    let kernels = kernel::choose::<T>(job, |width| {
        let fits_cache = job.call.rows * width * size_of::<T>() <= MOST_PANEL_BYTES;
        job.panel_count(width) >= threads && (fits_cache || !job.call.rule.has_feedback())
    });

    let (batch, in_sequence) =
        (job.call.batch, job.call.heads * job.panels_in_head(kernels.width()));
    let wanted_tasks = if threads == 1 { 1 } else { TASKS_FOR_EACH_THREAD * threads };
    let in_task = (batch * in_sequence / wanted_tasks).clamp(1, MOST_PANELS_IN_TASK);
    let shares = in_sequence.div_ceil(in_task);
    threads::for_each_on(threads, batch * shares, &|task| {
        let [first, end] = [0, 1].map(|edge| (task % shares + edge) * in_sequence / shares);
        ForwardTask { job, kernels: &*kernels, results, sequence: task / shares }.run(first..end);
    });
}

/// Takes some neighbouring panels through the whole of a sequence.
struct ForwardTask<'a, T> {
    job: &'a MatrixJob<'a>,
    kernels: &'a dyn Kernels<T>,
    sequence: usize,
    results: &'a Results<'a>,
}

impl<T: Precision> ForwardTask<'_, T> {
    fn run(&self, panels: Range<usize>) {
        let Self { job, kernels, sequence, results } = *self;
        let sizes = TableSizes::new(job, kernels, BLOCK_STEPS);
        let mut scratch = TableAllocator::<T>::scratch_for(|allocator| {
            OperandBlock::new(job, sizes, allocator);
            panels.clone().for_each(|_| _ = allocator.table([sizes.rows, sizes.lanes]));
        });
        let allocator = &mut TableAllocator::new(&mut scratch);
        let mut block = OperandBlock::new(job, sizes, allocator);

        let mut states = SmallVec::<[_; MOST_PANELS_IN_TASK]>::new();
        for panel in panels.map(|index| job.panel(sizes.lanes, index)) {
            let mut state = allocator.table([sizes.rows, sizes.lanes]);
            state.read_state(job, job.input(Input::Initial, sequence), &panel);
            self.keep_checkpoint(0, &state, &panel);
            states.push((panel, state));
        }
        for steps in pieces(job.call.length, BLOCK_STEPS) {
            self.advance(&Span { sequence, steps }, &mut block, &mut states);
        }
        if let Some(last) = results.state {
            for (panel, state) in &states {
                // SAFETY: no other task has this panel, and its first state has been read.
                unsafe { state.write(job.isa, last.entry(sequence), &panel.of_state(job)) };
            }
        }
    }

    fn advance(
        &self,
        span: &Span,
        block: &mut OperandBlock<T>,
        states: &mut [(HeadPanel, Table<T>)],
    ) {
        let Self { job, kernels, results, .. } = *self;
        for index in 0..states.len() {
            if job.is_streamed() {
                match states.get(index + 1) {
                    Some((next, _)) => self.schedule_prefetch(block, span, next),
                    None => {
                        let steps =
                            span.steps.end..job.call.length.min(span.steps.end + BLOCK_STEPS);
                        self.schedule_prefetch(block, &Span { steps, ..*span }, &states[0].0);
                    }
                }
            }
            let (panel, state) = &mut states[index];
            block.read(job, kernels, span, panel, index == 0);
            for tile in pieces(span.steps.len(), TILE_STEPS) {
                kernels.advance(block, tile, state.numbers);
            }
            let output = results.output.entry(span.sequence);
            // SAFETY: the view is a result, and no other task has this panel.
            unsafe { block.lanes.output.write(job.isa, output, &panel.of_steps(span)) };
            if span.steps.end < job.call.length {
                self.keep_checkpoint(span.steps.end, state, panel);
            }
        }
    }

    /// Schedules prefetches for what a panel will need. They run while the kernels work on the
    /// panel before it.
    fn schedule_prefetch(&self, block: &mut OperandBlock<T>, span: &Span, panel: &HeadPanel) {
        let Self { job, sequence, results, .. } = *self;
        let inputs = job.newly_needed(span, panel, |input| job.input(input, sequence));
        let output = (results.output.entry(sequence), panel.of_steps(span));
        let [prefetch_calls, _] = self.kernels.prefetch_calls(job.call.rows);
        block
            .prefetcher
            .schedule(BLOCK_STEPS / TILE_STEPS * prefetch_calls, inputs.chain([output]));
    }

    /// Saves the state before `step`, if a span starts there.
    fn keep_checkpoint(&self, step: usize, state: &Table<T>, panel: &HeadPanel) {
        let Self { job, sequence, results, .. } = *self;
        if let Some((checkpoints, interval)) = results.checkpoints.zip(job.call.checkpoint_interval)
            && step.is_multiple_of(interval)
        {
            let region = panel.in_checkpoint(job, step / interval).of_state(job);
            // SAFETY: the view is a result, and no other task has this panel.
            unsafe { state.write(job.isa, checkpoints.entry(sequence), &region) };
        }
    }
}
