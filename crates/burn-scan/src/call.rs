//! Validated requests, as the ops hand them to an engine. They hold no tensors.

use std::{ops::Range, sync::Arc};

use burn::tensor::{DType, Shape};
use smallvec::SmallVec;

use crate::{cpu::kernel::Program, shape::resized, tuning::Tuning};

/// Positions travel as numbers of the state, and f32 holds them exactly up to here.
pub(crate) const F32_INTEGERS: usize = 1 << f32::MANTISSA_DIGITS;

/// A scan or a reduction along one axis.
///
/// Its operands are the inputs, then the initial state, and perhaps a reset mask. Its results are the
/// outputs, then the last state. Numbers of an element that have no input are zero, and numbers
/// of the initial state that have no operand are the operator's own.
#[derive(Clone, Debug)]
pub(crate) struct ScanCall {
    pub program: Program,
    /// What all operands broadcast to.
    pub shape: Shape,
    pub axis: usize,
    pub reverse: bool,
    pub exclusive: bool,
    pub inputs: usize,
    /// Whether each element's position along the axis follows its inputs.
    pub positions: bool,
    /// Whether only the last state's output is returned, and not one for each step.
    pub reduces: bool,
    /// The dtype of each output, or nothing if only the state is wanted.
    pub outputs: SmallVec<[DType; 1]>,
    /// The dtype of the last state, if it is returned.
    pub state: Option<DType>,
    pub gradient: GradientRule,
    pub tuning: Tuning,
}

#[derive(Clone, Debug)]
pub(crate) enum GradientRule {
    /// The reverse scan, with partial derivatives from the operator.
    Derived,
    /// The same, for an operator whose partials are constant: inputs need not be kept.
    Additive,
    /// The cotangent over `divisor`, as a broadcast view: a plain sum or mean.
    Broadcast { divisor: f64 },
    /// The output of this scan over the input, the last state and the cotangent.
    Scanned(Program),
}

impl GradientRule {
    pub fn needs_inputs(&self) -> bool {
        matches!(self, Self::Derived | Self::Scanned(_))
    }
}

impl ScanCall {
    /// A scan with no options, an input for each number of an element, and outputs of one dtype.
    pub fn plain(program: Program, shape: Shape, axis: usize, dtype: DType) -> Self {
        let traits = program.traits();
        Self {
            program,
            shape,
            axis,
            reverse: false,
            exclusive: false,
            inputs: traits.elements,
            positions: false,
            reduces: false,
            outputs: smallvec::smallvec![dtype; traits.outputs],
            state: None,
            gradient: GradientRule::Derived,
            tuning: Tuning::current(),
        }
    }

    pub fn length(&self) -> usize {
        self.shape[self.axis]
    }

    pub fn state_shape(&self) -> Shape {
        resized(&self.shape, self.axis, 1)
    }

    /// The shape and dtype of each result.
    #[cfg(feature = "cube")]
    pub fn results(&self) -> Vec<(Shape, DType)> {
        let shape = if self.reduces { self.state_shape() } else { self.shape.clone() };
        let outputs = self.outputs.iter().map(|&dtype| (shape.clone(), dtype));
        let states = self.state.iter().cycle().take(self.program.traits().states);
        outputs.chain(states.map(|&dtype| (self.state_shape(), dtype))).collect()
    }
}

/// One of an operator's constants.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Number {
    Float(f64),
    /// Unsigned values keep their bits.
    Int(i64),
}

impl Number {
    /// `value` for tensors of `dtype`. Infinities become the extremes of an integer dtype.
    pub fn of(value: f64, dtype: DType) -> Self {
        let unused_bits = 64 - 8 * dtype.size();
        match value {
            _ if dtype.is_float() => Self::Float(value),
            f64::NEG_INFINITY if dtype.is_uint() => Self::Int(0),
            f64::INFINITY if dtype.is_uint() => Self::Int((u64::MAX >> unused_bits).cast_signed()),
            f64::NEG_INFINITY | f64::INFINITY => Self::Int(value as i64 >> unused_bits),
            _ => Self::Int(value as i64),
        }
    }
}

/// A windowed sum. Its operands are `x`, `y` and, if there are any, the weights.
#[derive(Clone, Debug)]
pub(crate) struct WindowCall {
    /// The output's shape, which has one entry on the axis for each start.
    pub shape: Shape,
    pub axis: usize,
    /// The size of `x` on the axis.
    pub elements: usize,
    /// The most terms in a window; at most `elements`.
    pub length: usize,
    pub tuning: Tuning,
}

/// Cuts an axis into parts that do not overlap, or joins them.
#[derive(Clone, Debug)]
pub(crate) struct PartsCall {
    /// Of the whole.
    pub shape: Shape,
    pub axis: usize,
    pub parts: Arc<[Part]>,
}

/// Evenly spaced positions on an axis.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Part {
    pub first: usize,
    pub step: usize,
    pub count: usize,
}

impl Part {
    pub fn run(range: Range<usize>) -> Self {
        Self { first: range.start, step: 1, count: range.len() }
    }

    pub fn every_other(range: Range<usize>) -> Self {
        Self { first: range.start, step: 2, count: range.len().div_ceil(2) }
    }

    /// From the first position to just past the last.
    pub fn range(self) -> Range<usize> {
        self.first..self.first + (self.count * self.step).saturating_sub(self.step - 1)
    }
}

/// The dtype of a state. Rounded to half precision at each step, a slow decay would stall.
pub(crate) fn state_dtype(values: DType) -> DType {
    if matches!(values, DType::F16 | DType::BF16) { DType::F32 } else { values }
}
