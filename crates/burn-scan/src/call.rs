//! Validated requests, as the ops hand them to an engine. They hold no tensors.

use std::{ops::Range, sync::Arc};

use burn::tensor::{DType, Shape};
use smallvec::SmallVec;

use crate::{
    cpu::kernel::Program,
    shape::resized,
    tuning::{SimdLevel, Tuning},
};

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

/// A Gaussian series. Its operands are `x` and then those [`SeriesOperands`] that are present.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SeriesCall {
    pub rows: usize,
    /// Columns of `x`.
    pub width: usize,
    pub modes: usize,
    pub order: usize,
    pub outputs: usize,
    pub is_mixed: bool,
    pub has_slopes: bool,
    pub has_intercepts: bool,
    /// Whether it is worked out in f64, and not in f32.
    pub is_wide: bool,
    pub simd: Option<SimdLevel>,
}

/// The centres, log widths, weights, mixing, slopes and intercepts of a series.
pub(crate) type SeriesOperands<T> = [Option<T>; 6];

impl SeriesCall {
    /// The magnitude that arguments are clamped to. Out there every feature is negligible, and the
    /// envelope has not yet underflowed. Further out it would meet an overflowing power as 0 · inf.
    pub const fn reach(is_wide: bool) -> f64 {
        if is_wide { 36.0 } else { 12.0 }
    }

    /// The numbers in each of [`SeriesOperands`], or 0 for an absent one.
    pub fn parameter_sizes(&self) -> [usize; 6] {
        let Self { width, modes, order, outputs, .. } = *self;
        let [mixing, slopes, intercepts] =
            [self.is_mixed, self.has_slopes, self.has_intercepts].map(usize::from);
        [
            modes,
            modes,
            outputs * modes * order,
            mixing * width * modes,
            slopes * outputs * width,
            intercepts * outputs,
        ]
    }

    /// How many terms each output is linear in.
    pub fn features(&self) -> usize {
        self.modes * self.order
            + usize::from(self.has_slopes) * self.width
            + usize::from(self.has_intercepts)
    }

    /// Puts the operands that follow `x` in their places.
    pub fn parameters<T>(&self, present: impl IntoIterator<Item = T>) -> SeriesOperands<T> {
        let mut present = present.into_iter();
        self.parameter_sizes().map(|size| if size > 0 { present.next() } else { None })
    }
}

/// See [`StablePoles::SLOWEST_LOG_RATE`](crate::StablePoles::SLOWEST_LOG_RATE).
pub(crate) const SLOWEST_LOG_RATE: f64 = -12.0;

/// One sequence through an input bank. Its operands are the inputs, the log rates, the angles and the
/// taps, and then those of the levels, the weights, the initial state and the reset mask that it has.
///
/// The first four fields say which blocks of columns it returns, in their order.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct DrivenCall {
    pub inputs: bool,
    /// It needs `by_poles` too.
    pub by_taps: bool,
    pub by_poles: bool,
    pub states: bool,
    pub has_levels: bool,
    pub state_shape: [usize; 3],
    pub simd: Option<SimdLevel>,
}

impl DrivenCall {
    /// The recurrences that run through each pole.
    pub fn chains(&self, inputs: usize) -> usize {
        1 + usize::from(self.by_poles) + usize::from(self.by_taps) * (inputs + 1)
    }

    pub fn columns(&self, inputs: usize, poles: usize) -> usize {
        let by_pole = usize::from(self.by_taps) * (inputs + 1)
            + 2 * (usize::from(self.by_poles) + usize::from(self.states));
        usize::from(self.inputs) * inputs + by_pole * poles
    }
}

/// A pole bank. Its operands are the signal, the log rates, the angles and the residues, and perhaps
/// both parts of the initial state and a reset mask.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BankCall {
    /// Of the signal and the mask: the axes before the steps, the steps, and the axes after.
    pub shape: [usize; 3],
    pub reverse: bool,
    pub returns_state: bool,
    pub simd: Option<SimdLevel>,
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
