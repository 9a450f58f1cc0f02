//! The backward pass.
//!
//! The gradients of queries and keys are sums over all the lanes of a group. So a task takes every
//! panel of one group, through the steps between two checkpoints, and no other task adds to its
//! sums.
//!
//! What does pass from task to task is each panel's adjoint, the gradient of its state. A task can
//! start on a panel as soon as the task with the following steps has finished with it, so tasks
//! work at once, each a panel behind the last:
//!
//! ```text
//! steps 64..96:  panel 0 | panel 1 | panel 2 |
//! steps 32..64:          | panel 0 | panel 1 | panel 2 |
//! steps  0..32:                    | panel 0 | panel 1 | panel 2
//! ```
//!
//! With more threads than panels, a task first takes only the adjoint through its steps, which is a
//! small part of its work, and hands that on. The arithmetic is the same either way.

use std::ops::Range;

use super::{
    Input, MatrixScan,
    block::{OperandBlock, TableSizes},
    job::{HeadPanel, MatrixJob, Span, pieces},
    kernel::{self, Kernels, TILE_STEPS},
    sums::GradientTables,
    table::{Table, TableAllocator},
};
use crate::{
    Array, Dtype, View,
    array::Unwritten,
    cpu::{
        Settings,
        memory::{Batched, Strided},
        relay::{Relay, Ticket},
        threads,
    },
    simd::{Isa, Precision},
};

/// About how many threads one panel keeps busy, when its adjoint is handed on early.
const THREADS_FOR_EACH_PANEL: usize = 6;

/// Having several tasks for each thread evens out their loads.
const TASKS_FOR_EACH_THREAD: usize = 8;

/// The cotangents of a matrix scan's results.
#[derive(Clone, Copy, Debug)]
pub struct Cotangents<'a> {
    /// The cotangent of the output.
    pub output: &'a View<'a>,
    /// The cotangent of the last state, if that state was used.
    pub state: Option<&'a View<'a>>,
}

/// The gradient of each operand for which `wanted` gives a dtype, in its
/// [`gradient_shape`](MatrixScan::gradient_shape). The gradients of the rates and of the initial
/// state always have the state's dtype, whatever `wanted` says.
///
/// # Panics
///
/// If an operand, a cotangent or the checkpoints do not fit the call.
#[track_caller]
pub fn backward(
    settings: Settings,
    call: &MatrixScan,
    (operands, resets): (&[View], Option<&View>),
    checkpoints: &View,
    cotangents: Cotangents,
    wanted: &[Option<Dtype>],
) -> Vec<Option<Array>> {
    let job = MatrixJob::new(Isa::detect(settings.simd), call, operands, resets);
    assert!(
        call.checkpoint_interval.is_some()
            && checkpoints.shape() == call.checkpoints_shape()
            && cotangents.output.shape() == &call.shape(Input::Value)[..]
            && cotangents
                .state
                .is_none_or(|state| state.shape() == &call.shape(Input::Initial)[..])
            && wanted.len() == operands.len(),
        "the checkpoints or the cotangents do not fit {call:?}",
    );
    let working = call.dtype.of_state();
    let allocate =
        |input, dtype| Unwritten::new(settings.allocation, &call.gradient_shape(input), dtype);
    let mut arrays: [Option<Unwritten>; Input::ALL.len()] = Default::default();
    for (input, dtype) in call.inputs().zip(wanted) {
        let allocate_in = |dtype| allocate(input, if input.has_steps() { dtype } else { working });
        arrays[input as usize] = dtype.map(allocate_in);
    }
    // The initial state's gradient is always allocated, because it holds the adjoints between
    // tasks.
    arrays[Input::Initial as usize].get_or_insert_with(|| allocate(Input::Initial, working));

    let pass = MatrixBackward {
        job: &job,
        checkpoints: Batched::of(checkpoints),
        cotangent: job.by_step(Batched::of(cotangents.output)),
        last_adjoint: cotangents.state.map(|state| job.as_state(Batched::of(state))),
        gradients: Input::ALL.map(|input| {
            let array = Batched::of_result(arrays[input as usize].as_ref()?);
            Some(if input.has_steps() { job.by_step(array) } else { job.as_state(array) })
        }),
    };
    match working {
        Dtype::F64 => pass.run::<f64>(),
        _ => pass.run::<f32>(),
    }

    let finished = |(input, dtype): (Input, &Option<Dtype>)| {
        let array = dtype.and(arrays[input as usize].take())?;
        // SAFETY: the tasks cover every step of every group, and their panels every lane.
        Some(unsafe { array.assume_written() })
    };
    call.inputs().zip(wanted).map(finished).collect()
}

struct MatrixBackward<'a> {
    job: &'a MatrixJob<'a>,
    checkpoints: Batched<'a>,
    cotangent: Batched<'a>,
    last_adjoint: Option<Batched<'a>>,
    gradients: [Option<Batched<'a>>; Input::ALL.len()],
}

impl MatrixBackward<'_> {
    fn run<T: Precision>(&self) {
        let (job, MatrixScan { batch, groups, length, rule, .. }) = (self.job, self.job.call);
        // The order of the sums depends on the width, so the width depends on the shape alone.
        let kernels = kernel::choose::<T>(job, |_| true);

        let panels = job.panel_count(kernels.width());
        let threads = job
            .most_threads()
            .min(threads::available())
            .min(THREADS_FOR_EACH_PANEL * panels.max(1));
        // Each panel has one relay for its adjoint, and one for the gradient of its rates.
        let relays: Vec<_> = (0..panels).map(|_| [Relay::new(()), Relay::new(())]).collect();
        let in_group = job.call.heads_in_group() * job.panels_in_head(kernels.width());
        let (spans, interval) = (job.call.spans(), job.call.checkpoint_interval.unwrap_or(length));

        // A task with several groups can prefetch each group while it works on the one before.
        let wanted_tasks = if threads == 1 { 1 } else { TASKS_FOR_EACH_THREAD * threads };
        let shares = wanted_tasks
            .div_ceil((spans * batch).max(1))
            .max(threads / batch.max(1) / 2)
            .min(groups);
        threads::in_order_on(threads, spans * batch * shares, &|task| {
            let (turn, sequence) = (task / shares / batch, task / shares % batch);
            let [first, end] = [0, 1].map(|edge| (task % shares + edge) * groups / shares);
            let relays = &relays[sequence * groups * in_group..][first * in_group..end * in_group];
            // All tickets are claimed at once, so that a panic drops them all and leaves no later
            // task waiting.
            let tickets =
                relays.iter().map(|both| both.each_ref().map(|relay| relay.ticket(turn))).collect();
            let index = spans - 1 - turn;
            let steps = index * interval..length.min((index + 1) * interval);
            let task = BackwardTask {
                pass: self,
                kernels: &*kernels,
                span: Span { sequence, steps },
                index,
                hands_on_early: rule.has_feedback() || threads > panels,
            };
            // This fails only after another task's panic, which the caller will see.
            let _ = task.run(first..end, tickets);
        });
    }
}

/// The work on one span of some groups.
struct BackwardTask<'a, T> {
    pass: &'a MatrixBackward<'a>,
    kernels: &'a dyn Kernels<T>,
    span: Span,
    /// The span's index in its sequence.
    index: usize,
    hands_on_early: bool,
}

struct BackwardTables<'a, T> {
    block: OperandBlock<'a, T>,
    sums: GradientTables<'a, T>,
    /// The state before each tile, one above the other.
    states: Table<'a, T>,
    adjoint: Table<'a, T>,
    /// A working table with the same shape as `adjoint`.
    spare: Table<'a, T>,
}

impl<'a, T: Precision> BackwardTables<'a, T> {
    fn new(job: &MatrixJob, sizes: TableSizes, allocator: &mut TableAllocator<'a, T>) -> Self {
        let TableSizes { steps, rows, lanes } = sizes;
        Self {
            block: OperandBlock::new(job, sizes, allocator),
            sums: GradientTables::new(job, sizes, allocator),
            states: allocator.table([steps / TILE_STEPS * rows, lanes]),
            adjoint: allocator.table([rows, lanes]),
            spare: allocator.table([rows, lanes]),
        }
    }
}

type Tickets<'a> = [Ticket<'a, ()>; 2];

impl<T: Precision> BackwardTask<'_, T> {
    fn run(&self, groups: Range<usize>, tickets: Vec<Tickets>) -> Result<(), ()> {
        let (job, span) = (self.pass.job, &self.span);
        let sizes = TableSizes::new(
            job,
            self.kernels,
            span.steps.len().max(1).next_multiple_of(TILE_STEPS),
        );
        let mut scratch = TableAllocator::<T>::scratch_for(|allocator| {
            _ = BackwardTables::new(job, sizes, allocator)
        });
        let mut tables = BackwardTables::new(job, sizes, &mut TableAllocator::new(&mut scratch));
        let (heads, panels) = (job.call.heads_in_group(), job.panels_in_head(sizes.lanes));
        let mut tickets = tickets.into_iter();

        for group in groups {
            tables.block.read_group(job, span, group);
            tables.sums.of_group().into_iter().for_each(|(_, sums)| sums.clear());
            for head in group * heads..(group + 1) * heads {
                tables.block.read_head(job, self.kernels, span, head);
                tables.sums.of_head().into_iter().for_each(|(_, sums)| sums.clear());
                for index in head * panels..(head + 1) * panels {
                    let panel_tickets = tickets.next().expect("each panel has its tickets");
                    let next = (tickets.len() != 0).then(|| job.panel(sizes.lanes, index + 1));
                    let panel = job.panel(sizes.lanes, index);
                    if job.is_streamed() {
                        self.schedule_prefetch(&mut tables.block, &panel, next.as_ref());
                    }
                    self.run_panel(&panel, panel_tickets, &mut tables)?;
                }
                self.write_sums(tables.sums.of_head(), head);
            }
            self.write_sums(tables.sums.of_group(), group);
        }
        Ok(())
    }

    /// Schedules prefetches for the memory of this panel's gradients, and for what the next panel
    /// will read.
    fn schedule_prefetch(
        &self,
        block: &mut OperandBlock<T>,
        panel: &HeadPanel,
        next: Option<&HeadPanel>,
    ) {
        let (MatrixBackward { job, cotangent, checkpoints, .. }, span) = (self.pass, &self.span);
        let gradients = job.newly_needed(span, panel, |input| self.gradient(input));
        let inputs = next.into_iter().flat_map(|next| {
            job.newly_needed(span, next, |input| job.input(input, span.sequence)).chain([
                (cotangent.entry(span.sequence), next.of_steps(span)),
                (
                    checkpoints.entry(span.sequence),
                    next.in_checkpoint(job, self.index).of_state(job),
                ),
            ])
        });
        let ([replaying, differentiating], tiles) =
            (self.kernels.prefetch_calls(job.call.rows), span.steps.len().div_ceil(TILE_STEPS));
        let prefetch_calls = tiles.saturating_sub(1) * replaying + tiles * differentiating;
        block.prefetcher.schedule(prefetch_calls, gradients.chain(inputs));
    }

    fn run_panel(
        &self,
        panel: &HeadPanel,
        tickets: Tickets,
        tables: &mut BackwardTables<T>,
    ) -> Result<(), ()> {
        let (MatrixBackward { job, cotangent, .. }, span) = (self.pass, &self.span);
        let ([adjoint_ticket, rate_ticket], steps) = (tickets, panel.of_steps(span));
        tables.block.read_panel(job, span, panel);
        tables.sums.cotangent.read(job.isa, cotangent.entry(span.sequence), &steps);
        self.replay(panel, tables);

        adjoint_ticket.take(|()| {
            let waiting = self.gradient(Input::Initial).expect("it is always made");
            let given = self.pass.last_adjoint.map(|state| state.entry(span.sequence));
            tables.adjoint.read_state(
                job,
                if self.is_last() { given } else { Some(waiting) },
                panel,
            );
            let finished = match self.hands_on_early {
                true => self.take_adjoint_back(tables),
                false => self.differentiate(tables),
            };
            // SAFETY: the view is a result, and this task has the panel's turn.
            unsafe { finished.write(job.isa, waiting, &panel.of_state(job)) };
            Ok(())
        })?;
        if self.hands_on_early {
            self.differentiate(tables);
        }

        let BackwardTables { sums, spare, .. } = tables;
        for (input, table) in [(Input::Value, &sums.value), (Input::StepSize, &sums.step_size)] {
            if let Some(gradient) = self.gradient(input) {
                // SAFETY: the view is a result, and no other task has these steps of the panel.
                unsafe { table.write(job.isa, gradient, &steps) };
            }
        }
        let Some(total) = self.gradient(Input::Rate) else { return Ok(()) };
        rate_ticket.take(|()| {
            spare.read_state(job, (!self.is_last()).then_some(total), panel);
            let pairs = spare.numbers.iter_mut().zip(&*sums.rate.numbers);
            pairs.for_each(|(total, &sum)| *total += sum);
            // SAFETY: the view is a result, and this task has the panel's turn.
            unsafe { spare.write(job.isa, total, &panel.of_state(job)) };
            Ok(())
        })
    }

    /// Recomputes the state before each tile. If the rule has feedback, this also recomputes each
    /// step's `w` and `z`.
    fn replay(
        &self,
        panel: &HeadPanel,
        BackwardTables { block, states, spare: state, .. }: &mut BackwardTables<T>,
    ) {
        let (job, steps) = (self.pass.job, self.span.steps.len());
        let checkpoints = self.pass.checkpoints.entry(self.span.sequence);
        state.read_state(job, Some(checkpoints), &panel.in_checkpoint(job, self.index));
        let size = state.numbers.len();
        for (index, tile) in pieces(steps, TILE_STEPS).enumerate() {
            states.numbers[index * size..][..size].copy_from_slice(state.numbers);
            if tile.end < steps || job.call.rule.has_feedback() {
                self.kernels.advance(block, tile, state.numbers);
            }
        }
    }

    /// Computes the adjoint before the span. It works on a copy, so `tables.adjoint` keeps the
    /// adjoint after the span.
    fn take_adjoint_back<'t, 's>(&self, tables: &'t mut BackwardTables<'s, T>) -> &'t Table<'s, T> {
        let BackwardTables { block, sums, adjoint, spare, .. } = tables;
        spare.numbers.copy_from_slice(adjoint.numbers);
        for tile in pieces(self.span.steps.len(), TILE_STEPS).rev() {
            self.kernels.step_back(block, sums, tile, spare.numbers);
        }
        spare
    }

    /// Finds a panel's gradients, and returns the adjoint before the span.
    fn differentiate<'t, 's>(&self, tables: &'t mut BackwardTables<'s, T>) -> &'t Table<'s, T> {
        let BackwardTables { block, sums, states, adjoint, .. } = tables;
        let size = adjoint.numbers.len();
        sums.rate.clear();
        for (index, tile) in pieces(self.span.steps.len(), TILE_STEPS).enumerate().rev() {
            let state = &states.numbers[index * size..][..size];
            self.kernels.differentiate(block, sums, tile, state, adjoint.numbers);
        }
        adjoint
    }

    fn write_sums<const N: usize>(&self, tables: [(Input, &mut Table<T>); N], matrix: usize) {
        for (input, sums) in tables {
            if let Some(gradient) = self.gradient(input) {
                let region = self.span.whole_rows(gradient, matrix).transposed();
                // SAFETY: the view is a result, and no other task has these steps of the group.
                unsafe { sums.write(self.pass.job.isa, gradient.swapped(1, 2), &region) };
            }
        }
    }

    fn gradient(&self, input: Input) -> Option<Strided<'_>> {
        Some(self.pass.gradients[input as usize]?.entry(self.span.sequence))
    }

    /// Whether this span ends its sequence, and so is the first that the adjoint passes through.
    fn is_last(&self) -> bool {
        self.span.steps.end == self.pass.job.call.length
    }
}
