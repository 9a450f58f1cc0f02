//! Validated requests, as the ops hand them to an engine.

use std::sync::Arc;

use burn::tensor::{DType, Shape};
use burn_scan_core::{
    Program,
    cpu::matrix_scan::{Input, MatrixScan},
    shape::Part,
};
use smallvec::SmallVec;

use crate::{dtype::state_dtype, shape::resized, tuning::Tuning};

/// f32 holds every integer up to this one exactly. That limits the length of an axis, because
/// positions are carried as numbers of the state.
pub(crate) const F32_INTEGERS: usize = 1 << f32::MANTISSA_DIGITS;

/// A scan or a reduction along one axis.
///
/// Its operands are the inputs, then the initial state, and perhaps a reset mask. Its results are
/// the outputs, then the last state. If there are fewer inputs than an element has numbers, the
/// remaining numbers are zero. Likewise, any missing numbers of the initial state come from the
/// operator's own starting state.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "remote", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct ScanCall {
    pub program: Program,
    /// The shape that all operands broadcast to.
    pub shape: Shape,
    pub axis: usize,
    pub reverse: bool,
    pub exclusive: bool,
    pub inputs: usize,
    /// Whether each element has one more number after its inputs, which is its position along the
    /// axis.
    pub positions: bool,
    /// Whether only the last state's output is returned, and not one for each step.
    pub reduces: bool,
    /// The dtype of each output, or nothing if only the state is wanted.
    pub outputs: SmallVec<[DType; 1]>,
    /// The dtype of the last state, if it is returned.
    pub state: Option<DType>,
    /// Whether each output is known to depend on its own element alone.
    pub elementwise: bool,
    pub gradient: GradientRule,
    #[cfg_attr(feature = "remote", serde(skip))]
    pub tuning: Tuning,
}

/// How the backward pass finds a scan's gradients.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "remote", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum GradientRule {
    /// The reverse scan, with partial derivatives from the operator.
    Derived,
    /// The reverse scan for an operator whose partial derivatives are constant, so that the inputs
    /// need not be kept.
    Additive,
    /// The gradient of a plain sum or mean: the cotangent divided by `divisor`, as a broadcast
    /// view.
    Broadcast { divisor: f64 },
    /// The gradient is the output of another scan. That scan runs this program on the input, the
    /// last state and the cotangent.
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
            elementwise: false,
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
    pub fn results(&self) -> Vec<(Shape, DType)> {
        let shape = if self.reduces { self.state_shape() } else { self.shape.clone() };
        let outputs = self.outputs.iter().map(|&dtype| (shape.clone(), dtype));
        let states = self.state.iter().cycle().take(self.program.traits().states);
        outputs.chain(states.map(|&dtype| (self.state_shape(), dtype))).collect()
    }
}

/// A windowed sum. Its operands are `x`, `y` and, if there are any, the weights.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "remote", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct WindowCall {
    /// The output's shape, which has one entry on the axis for each start.
    pub shape: Shape,
    pub axis: usize,
    /// The size of `x` on the axis.
    pub elements: usize,
    /// The most terms in a window; at most `elements`.
    pub length: usize,
    #[cfg_attr(feature = "remote", serde(skip))]
    pub tuning: Tuning,
}

/// The selective scan or linear attention. Its results are the output, and then the last state and
/// the checkpoints if `scan` asks for them.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "remote", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct MatrixScanCall {
    pub scan: MatrixScan,
    /// The dtype of the values.
    pub dtype: DType,
    #[cfg_attr(feature = "remote", serde(skip))]
    pub tuning: Tuning,
}

impl MatrixScanCall {
    /// The shape and dtype of each result.
    pub fn results(&self) -> Vec<(Shape, DType)> {
        let (scan, working) = (&self.scan, state_dtype(self.dtype));
        let mut results = vec![(scan.shape(Input::Value)[..].into(), self.dtype)];
        results
            .extend(scan.returns_state.then(|| (scan.shape(Input::Initial)[..].into(), working)));
        results
            .extend(scan.checkpoint_interval.map(|_| (scan.checkpoints_shape().into(), working)));
        results
    }
}

/// Cuts an axis into parts that do not overlap, or joins them.
#[derive(Clone, Debug)]
pub(crate) struct PartsCall {
    /// The shape of the whole tensor.
    pub shape: Shape,
    pub axis: usize,
    pub parts: Arc<[Part]>,
}

/// A float operand, as the backward pass sees it.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "remote", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Operand<T> {
    /// The saved tensor, or `None` if no gradient depends on its values.
    pub tensor: Option<T>,
    pub shape: Shape,
    pub dtype: DType,
    pub wants_gradient: bool,
}

impl<T> Operand<T> {
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Operand<U> {
        let Self { tensor, shape, dtype, wants_gradient } = self;
        Operand { tensor: tensor.map(convert), shape, dtype, wants_gradient }
    }
}
