//! The arrays of a matrix scan's kernels, and how a unit finds its place in them.

use burn::tensor::DType;
use burn_scan_core::cpu::matrix_scan::{Input, Rule};

use crate::gpu::{
    DeviceArray,
    arguments::{Arguments, BufferArgument, SizeArgument},
    code::*,
};

/// Units have many registers here, and small cubes spread few lanes over more of the device.
pub(super) const UNITS: usize = 64;

/// What an array is for. Every array has four axes. Scratch has only the steps of the launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Slot {
    Operand(Input),
    Resets,
    Output,
    /// The state after the last step.
    Last,
    /// The state before each interval, stacked like heads.
    States,
    /// Scratch for `w`, for the delta rule's error and for `z`.
    Written,
    Error,
    Recalled,
    /// That of the output.
    Cotangent,
    /// The adjoint on either side of the launch's steps, and after each tile.
    LaterAdjoint,
    EarlierAdjoint,
    Adjoints,
    /// Scratch for the gradient of `w`, or under the delta rule of the error, and for that of `z`.
    WrittenGradient,
    RecalledGradient,
    /// For values and step sizes, the gradient itself. For the others, scratch for its terms.
    Gradient(Input),
    /// The gradient that some terms are added up into.
    Total,
}

/// What a launch does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Work {
    Forward,
    Adjoint,
    SumOverLanes,
    SumOverRows,
    Total(Input),
}

impl Work {
    pub fn writes(self, slot: Slot) -> bool {
        use Slot::*;
        match (self, slot) {
            (Self::Forward, Output | Last | States | Written | Error | Recalled) => true,
            (Self::Adjoint, EarlierAdjoint | Adjoints | WrittenGradient | RecalledGradient) => true,
            (Self::Total(_), Total) => true,
            (_, Gradient(input)) => self == Self::finding_gradient_of(input),
            _ => false,
        }
    }

    pub fn reads(self, slot: Slot) -> bool {
        use Slot::*;
        match (self, slot) {
            (Self::Total(input), _) => slot == Gradient(input),
            (_, Operand(Input::Initial)) => self == Self::Forward,
            (Self::Adjoint, Operand(Input::Value)) => false,
            (_, Operand(_) | Resets) => true,
            (Self::Forward, _) => false,
            (Self::Adjoint, _) => matches!(slot, Cotangent | LaterAdjoint | Error),
            _ => matches!(
                slot,
                Cotangent
                    | States
                    | Adjoints
                    | Written
                    | Recalled
                    | WrittenGradient
                    | RecalledGradient
            ),
        }
    }

    fn finding_gradient_of(input: Input) -> Self {
        match input {
            Input::Value | Input::Beta | Input::Initial => Self::Adjoint,
            Input::StepSize | Input::Rate => Self::SumOverRows,
            Input::Query | Input::Key | Input::LogDecay | Input::LowRankA | Input::LowRankB => {
                Self::SumOverLanes
            }
        }
    }
}

/// An array as a kernel's arguments.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct MatrixView {
    buffer: BufferArgument,
    offset: SizeArgument,
    strides: [SizeArgument; 3],
    /// That of the last axis, unless it is 1. Unrolled rows are then found at constant offsets.
    last_stride: Option<SizeArgument>,
}

impl MatrixView {
    pub fn new(arguments: &mut Arguments, array: &DeviceArray, is_written: bool) -> Self {
        Self {
            buffer: arguments.buffer(array, false, is_written),
            offset: arguments.size(array.offset),
            strides: [0, 1, 2].map(|axis| arguments.size(array.stride(axis))),
            last_stride: (array.shape[3] > 1 && array.strides[3] != 1)
                .then(|| arguments.size(array.strides[3])),
        }
    }

    fn element_index(&self, [outer @ .., last]: [Value; 4]) -> Value {
        let terms = outer.into_iter().zip(self.strides);
        let start = terms.fold(self.offset.get(), |sum, (at, stride)| sum + at * stride.get());
        start + self.last_stride.map_or(last, |stride| last * stride.get())
    }
}

/// One kernel as data.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct MatrixKernel {
    pub work: Work,
    pub rule: Rule,
    pub working: DType,
    /// The rows of the state, for the kernels that keep them in registers.
    pub unrolled_rows: usize,
    pub arrays: Vec<(Slot, MatrixView)>,
    /// There is a unit for each index of this shape.
    pub grid: [SizeArgument; 4],
    /// How many matrices and columns go into each total.
    pub terms: [SizeArgument; 2],
    pub first_step: SizeArgument,
    pub steps: SizeArgument,
    pub interval: SizeArgument,
    pub length: SizeArgument,
    pub is_reversed: SizeArgument,
    pub heads: SizeArgument,
    pub heads_in_group: SizeArgument,
    pub rows: SizeArgument,
    pub lanes: SizeArgument,
}

impl MatrixKernel {
    pub fn has(&self, slot: Slot) -> bool {
        self.view(slot).is_some()
    }

    /// A number in the working precision, or zero if the kernel has no such array.
    pub fn load(&self, slot: Slot, index: [Value; 4]) -> Value {
        match self.view(slot) {
            Some(view) => {
                view.buffer.get().load(view.element_index(index)).cast(kind_of(self.working))
            }
            None => self.zero(),
        }
    }

    /// Does nothing if the kernel has no such array.
    pub fn store(&self, slot: Slot, index: [Value; 4], value: Value) {
        if let Some(view) = self.view(slot) {
            let memory = view.buffer.get();
            memory.store(view.element_index(index), value.cast(memory.kind()));
        }
    }

    pub fn zero(&self) -> Value {
        0.0.of_kind(kind_of(self.working))
    }

    /// Where the launch's step `t` lies in the tensors.
    pub fn position(&self, t: Value) -> Value {
        let step = self.first_step.get() + t;
        self.is_reversed.get().equals(0).select(step, self.length.get() - 1 - step)
    }

    fn view(&self, slot: Slot) -> Option<&MatrixView> {
        self.arrays.iter().find(|&&(other, _)| other == slot).map(|(_, view)| view)
    }
}
