//! The checked operands of a call, and how they are cut into pieces.

use std::ops::Range;

use super::{
    Input, MatrixScan, Rule,
    interval::{BLOCK_STEPS, TASK_WORK},
};
use crate::{
    View,
    cpu::memory::{Batched, Region, Strided},
    simd::Isa,
};

const FEWEST_STREAMED_VALUES: usize = 1 << 16;

pub(super) struct MatrixJob<'a> {
    pub call: MatrixScan,
    pub isa: Isa,
    inputs: [Option<Batched<'a>>; Input::ALL.len()],
    resets: Option<Batched<'a>>,
}

/// Some steps of one sequence, counted in the order of the scan.
#[derive(Clone)]
pub(super) struct Span {
    pub sequence: usize,
    pub steps: Range<usize>,
}

/// The lanes of one head that a kernel takes together.
#[derive(Clone)]
pub(super) struct HeadPanel {
    pub head: usize,
    pub lanes: Range<usize>,
}

impl Span {
    /// Every column of these steps of one matrix.
    pub fn whole_rows(&self, tensor: Strided, matrix: usize) -> Region {
        Region { matrix, rows: self.steps.clone(), columns: 0..tensor.sizes()[2] }
    }
}

impl HeadPanel {
    /// The panel's region, over a span, of a tensor that has the values' shape.
    pub fn of_steps(&self, span: &Span) -> Region {
        Region { matrix: self.head, rows: span.steps.clone(), columns: self.lanes.clone() }
    }

    /// The same lanes in the checkpoint with this index, since checkpoints are stacked like heads.
    pub fn in_checkpoint(&self, job: &MatrixJob, index: usize) -> Self {
        Self { head: index * job.call.heads + self.head, lanes: self.lanes.clone() }
    }

    /// The panel's region of a state.
    pub fn of_state(&self, job: &MatrixJob) -> Region {
        Region { matrix: self.head, rows: 0..job.call.rows, columns: self.lanes.clone() }
    }
}

impl<'a> MatrixJob<'a> {
    #[track_caller]
    pub fn new(
        isa: Isa,
        call: &MatrixScan,
        operands: &'a [View],
        resets: Option<&'a View>,
    ) -> Self {
        let fits = |(input, view): (Input, &View)| {
            view.dtype().is_float() && view.shape() == &call.shape(input)[..]
        };
        let is_plain_selective = call.rule == Rule::SELECTIVE && call.heads == 1;
        assert!(
            operands.len() == call.inputs().count()
                && call.inputs().zip(operands).all(fits)
                && call.dtype.is_float()
                && call.heads.is_multiple_of(call.groups)
                && (is_plain_selective || !call.rule.is_selective())
                && call.checkpoint_interval.is_none_or(|n| n > 0 && n.is_multiple_of(BLOCK_STEPS))
                && resets.is_none_or(|mask| mask.shape() == [call.batch, call.length]),
            "the operands do not fit {call:?}",
        );
        let mut job = Self { call: *call, isa, inputs: Default::default(), resets: None };
        for (input, view) in call.inputs().zip(operands) {
            job.inputs[input as usize] = Some(match input {
                Input::Rate => job.as_state(Batched::repeating(Strided::of(view), call.batch)),
                Input::Initial => job.as_state(Batched::of(view)),
                _ => job.by_step(Batched::of(view)),
            });
        }
        let in_a_column = |mask| job.in_order(Batched::of(mask).map(|row| row.swapped(1, 2)));
        job.resets = resets.map(in_a_column);
        job
    }

    /// One sequence of an input, if the call has it. It has a matrix for each head or group.
    pub fn input(&self, input: Input, sequence: usize) -> Option<Strided<'a>> {
        Some(self.inputs[input as usize]?.entry(sequence))
    }

    /// The mask of one sequence, as a column.
    pub fn resets(&self, sequence: usize) -> Option<Strided<'a>> {
        Some(self.resets?.entry(sequence))
    }

    /// Views a tensor that has steps so that each step is a row, in the order of the scan.
    pub fn by_step<'b>(&self, tensor: Batched<'b>) -> Batched<'b> {
        let has_heads = !self.call.rule.is_selective();
        self.in_order(if has_heads { tensor.map(|entry| entry.swapped(0, 1)) } else { tensor })
    }

    /// Views a tensor of the state's shape so that lanes are its columns.
    pub fn as_state<'b>(&self, tensor: Batched<'b>) -> Batched<'b> {
        if self.call.rule.is_selective() { tensor.map(|entry| entry.swapped(1, 2)) } else { tensor }
    }

    fn in_order<'b>(&self, tensor: Batched<'b>) -> Batched<'b> {
        if self.call.reverse { tensor.map(Strided::with_rows_reversed) } else { tensor }
    }

    /// The regions that this panel needs in a span and that earlier panels did not. `tensor_of`
    /// gives the tensor for each input, which may be the input itself or its gradient.
    pub fn newly_needed<'b>(
        &self,
        span: &Span,
        panel: &HeadPanel,
        tensor_of: impl Fn(Input) -> Option<Strided<'b>>,
    ) -> impl Iterator<Item = (Strided<'b>, Region)> {
        let (starts_head, in_group) = (panel.lanes.start == 0, self.call.heads_in_group());
        Input::ALL.into_iter().filter_map(move |input| {
            let tensor = tensor_of(input)?;
            let region = match input {
                Input::Value | Input::StepSize => Some(panel.of_steps(span)),
                Input::Query | Input::Key => (starts_head && panel.head.is_multiple_of(in_group))
                    .then(|| span.whole_rows(tensor, panel.head / in_group)),
                Input::Rate | Input::Initial => None,
                _ => starts_head.then(|| span.whole_rows(tensor, panel.head)),
            };
            Some((tensor, region?))
        })
    }

    /// Whether prefetching pays. It does if the tensors are too large for the cache, and have
    /// enough steps.
    pub fn is_streamed(&self) -> bool {
        let MatrixScan { batch, length, heads, lanes, .. } = self.call;
        length >= BLOCK_STEPS / 2 && batch * length * heads * lanes >= FEWEST_STREAMED_VALUES
    }

    /// How many threads the job has work for.
    pub fn most_threads(&self) -> usize {
        let MatrixScan { batch, length, heads, rows, lanes, .. } = self.call;
        let sizes = [batch, length + 1, heads, rows + 1, lanes.next_multiple_of(8)];
        (sizes.into_iter().fold(1, usize::saturating_mul) / TASK_WORK).max(1)
    }

    /// How many panels of this width each head has.
    pub fn panels_in_head(&self, width: usize) -> usize {
        self.call.lanes.div_ceil(width)
    }

    /// How many panels of this width the whole job has.
    pub fn panel_count(&self, width: usize) -> usize {
        self.call.batch * self.call.heads * self.panels_in_head(width)
    }

    /// The panel with this index among those of one sequence.
    pub fn panel(&self, width: usize, index: usize) -> HeadPanel {
        let in_head = self.panels_in_head(width);
        let first = index % in_head * width;
        HeadPanel { head: index / in_head, lanes: first..self.call.lanes.min(first + width) }
    }
}

/// Cuts `0..length` into pieces of `size`, and perhaps a shorter last one.
pub(super) fn pieces(
    length: usize,
    size: usize,
) -> impl DoubleEndedIterator<Item = Range<usize>> + ExactSizeIterator {
    (0..length.div_ceil(size)).map(move |index| index * size..length.min((index + 1) * size))
}
