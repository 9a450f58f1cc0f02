//! The operands of a few steps of one panel, copied to scratch in the kernels' precision.

use super::{
    Decay, Input,
    job::{HeadPanel, MatrixJob, Span},
    kernel::{Kernels, ROW_MULTIPLE},
    table::{Table, TableAllocator, only_if},
};
use crate::{cpu::memory::Prefetcher, simd::Precision};

/// The sizes of a task's tables.
#[derive(Clone, Copy)]
pub(super) struct TableSizes {
    /// The number of steps, which is a whole number of tiles.
    pub steps: usize,
    /// The rows of the state, padded.
    pub rows: usize,
    /// The width of a panel.
    pub lanes: usize,
}

impl TableSizes {
    pub fn new<T>(job: &MatrixJob, kernels: &dyn Kernels<T>, steps: usize) -> Self {
        Self { steps, rows: job.call.rows.next_multiple_of(ROW_MULTIPLE), lanes: kernels.width() }
    }
}

/// The operands of a block of steps. Every table except the rates has a row for each step.
pub(super) struct OperandBlock<'a, T> {
    pub coefficients: RowCoefficients<'a, T>,
    pub selection: SelectiveTables<'a, T>,
    pub lanes: PanelTables<'a, T>,
    /// Prefetches the memory that the next block will read and write. Kernels call it between their
    /// steps.
    pub prefetcher: Prefetcher,
}

/// The coefficients that all lanes share. `resets`, `beta` and `head_decay` have one column. The
/// other tables have a column for each row of the state.
pub(super) struct RowCoefficients<'a, T> {
    pub query: Table<'a, T>,
    pub key: Table<'a, T>,
    pub decay: Table<'a, T>,
    /// `key · decay`, with which the delta rule reads the state before it decays.
    pub decayed_key: Table<'a, T>,
    pub a: Table<'a, T>,
    pub b: Table<'a, T>,
    pub resets: Table<'a, T>,
    pub beta: Table<'a, T>,
    head_decay: Table<'a, T>,
}

/// The step sizes and rates from which the selective scan computes its decays.
pub(super) struct SelectiveTables<'a, T> {
    pub step_size: Table<'a, T>,
    /// The rates, in the shape of one panel of the state.
    pub rate: Table<'a, T>,
}

/// The tables that have a column for each lane of the panel.
pub(super) struct PanelTables<'a, T> {
    /// The values. This table is empty if `w` is the value itself, which is then read straight into
    /// `written`.
    pub value: Table<'a, T>,
    /// The vector `w` that each step writes to the state. Under the delta rule the kernel computes
    /// it. The kernel always computes `error`, `recalled` and `output`.
    pub written: Table<'a, T>,
    /// The delta rule's error: the value minus what the decayed state returns for the key.
    pub error: Table<'a, T>,
    /// The vector `z` that the low-rank term reads from the state.
    pub recalled: Table<'a, T>,
    pub output: Table<'a, T>,
}

impl<'a, T: Precision> OperandBlock<'a, T> {
    pub fn new(
        job: &MatrixJob,
        TableSizes { steps, rows, lanes }: TableSizes,
        allocator: &mut TableAllocator<'a, T>,
    ) -> Self {
        let mut table = |shape| allocator.table(shape);
        let (rule, by_row, by_lane) = (job.call.rule, [steps, rows], [steps, lanes]);
        let is_selective = rule.is_selective();
        Self {
            coefficients: RowCoefficients {
                query: table(by_row),
                key: table(by_row),
                decay: table(only_if(!is_selective, by_row)),
                decayed_key: table(only_if(rule.delta_rule, by_row)),
                a: table(only_if(rule.low_rank, by_row)),
                b: table(only_if(rule.low_rank, by_row)),
                resets: table([steps, 1]),
                beta: table([steps, 1]),
                head_decay: table([steps, 1]),
            },
            selection: SelectiveTables {
                step_size: table(only_if(is_selective, by_lane)),
                rate: table(only_if(is_selective, [rows, lanes])),
            },
            lanes: PanelTables {
                value: table(only_if(is_selective || rule.delta_rule, by_lane)),
                written: table(by_lane),
                error: table(only_if(rule.delta_rule, by_lane)),
                recalled: table(only_if(rule.low_rank, by_lane)),
                output: table(by_lane),
            },
            prefetcher: Prefetcher::default(),
        }
    }

    /// Copies everything that a panel needs. Unless `is_first` is set, the block must hold the
    /// previous panel, and whatever the two panels share is not copied again.
    pub fn read(
        &mut self,
        job: &MatrixJob,
        kernels: &dyn Kernels<T>,
        span: &Span,
        panel: &HeadPanel,
        is_first: bool,
    ) {
        let (starts_head, in_group) = (panel.lanes.start == 0, job.call.heads_in_group());
        if is_first || starts_head && panel.head.is_multiple_of(in_group) {
            self.read_group(job, span, panel.head / in_group);
        }
        if is_first || starts_head {
            self.read_head(job, kernels, span, panel.head);
        }
        self.read_panel(job, span, panel);
    }

    /// Copies what all the heads of a group share.
    pub fn read_group(&mut self, job: &MatrixJob, span: &Span, group: usize) {
        let RowCoefficients { query, key, resets, .. } = &mut self.coefficients;
        query.read_whole_rows(job, Input::Query, span, group);
        key.read_whole_rows(job, Input::Key, span, group);
        match job.resets(span.sequence) {
            Some(mask) => mask.read_flags(&span.whole_rows(mask, 0), resets.numbers, 1),
            None => resets.clear(),
        }
    }

    /// Copies what all the panels of a head share. The head's group must have been read already.
    pub fn read_head(
        &mut self,
        job: &MatrixJob,
        kernels: &dyn Kernels<T>,
        span: &Span,
        head: usize,
    ) {
        let RowCoefficients { key, decay, decayed_key, a, b, beta, head_decay, .. } =
            &mut self.coefficients;
        let (steps, rows) = (span.steps.len(), decay.pitch);
        match job.call.rule.decay {
            Decay::Selective => return,
            Decay::None => decay.numbers[..steps * rows].fill(T::of(1.0)),
            Decay::ByHead => {
                head_decay.read_whole_rows(job, Input::LogDecay, span, head);
                kernels.exponentiate(head_decay.numbers, steps);
                for (step, &factor) in head_decay.numbers[..steps].iter().enumerate() {
                    decay.numbers[step * rows..][..rows].fill(factor);
                }
            }
            Decay::ByRow => {
                decay.read_whole_rows(job, Input::LogDecay, span, head);
                kernels.exponentiate(decay.numbers, steps * rows);
            }
        }
        beta.read_whole_rows(job, Input::Beta, span, head);
        a.read_whole_rows(job, Input::LowRankA, span, head);
        b.read_whole_rows(job, Input::LowRankB, span, head);
        if job.call.rule.delta_rule {
            decayed_key.set_to_product(key, decay, steps);
        }
    }

    /// Copies what belongs to one panel.
    pub fn read_panel(&mut self, job: &MatrixJob, span: &Span, panel: &HeadPanel) {
        let (region, input) = (panel.of_steps(span), |input| job.input(input, span.sequence));
        let PanelTables { value, written, .. } = &mut self.lanes;
        let values = input(Input::Value).expect("every call has values");
        match value.numbers.is_empty() {
            true => written.read(job.isa, values, &region),
            false => value.read(job.isa, values, &region),
        }

        if let Some(step_sizes) = input(Input::StepSize) {
            let SelectiveTables { step_size, rate } = &mut self.selection;
            step_size.read(job.isa, step_sizes, &region);
            written.set_to_product(value, step_size, span.steps.len());
            rate.read_state(job, input(Input::Rate), panel);
            rate.numbers.iter_mut().for_each(|rate| *rate = finite_rate(*rate));
        }
    }
}

/// Replaces a rate of -inf with the lowest finite number. Either one clears the state, but -inf
/// would make the step size's gradient `0 · inf`.
pub(super) fn finite_rate<T: Precision>(rate: T) -> T {
    if rate < T::LOWEST { T::LOWEST } else { rate }
}
