//! Validated requests, as the ops hand them to an engine. They hold no tensors.

use burn::tensor::{DType, Shape};
use smallvec::SmallVec;

use crate::{cpu::kernel::Program, tuning::Tuning};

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
    pub fn length(&self) -> usize {
        self.shape[self.axis]
    }

    pub fn state_shape(&self) -> Shape {
        resized(&self.shape, self.axis, 1)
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

/// The dtype of a state. Rounded to half precision at each step, a slow decay would stall.
pub(crate) fn state_dtype(values: DType) -> DType {
    if matches!(values, DType::F16 | DType::BF16) { DType::F32 } else { values }
}

/// `shape` with `size` on `axis`.
pub(crate) fn resized(shape: &Shape, axis: usize, size: usize) -> Shape {
    let mut resized = shape.clone();
    resized[axis] = size;
    resized
}
