//! The description of a matrix scan's kernel, and how a unit loads and stores its arrays.

use burn::tensor::DType;
use burn_scan_core::cpu::matrix_scan::{Input, Rule};

use crate::gpu::{
    DeviceArray,
    arguments::{Arguments, BufferArgument, SizeArgument},
    code::*,
};

/// The number of units in a cube. It is small because each unit needs many registers, and because
/// small cubes spread a few lanes over more of the device.
pub(super) const UNITS: usize = 64;

/// What an array is for. Every array has four axes. A scratch array covers only the steps of the
/// current launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Slot {
    Operand(Input),
    Resets,
    Output,
    /// The state after the last step.
    Last,
    /// The state before each interval. The states follow each other along the axis of the heads.
    States,
    /// Scratch for `w`, the vector that each step writes into the state.
    Written,
    /// Scratch for the delta rule's error, which is `w` before it is scaled by `beta`.
    Error,
    /// Scratch for `z`, the vector that the low-rank term reads from the state.
    Recalled,
    /// The cotangent of the output.
    Cotangent,
    /// The adjoint after the last step of the launch.
    LaterAdjoint,
    /// The adjoint before the first step of the launch.
    EarlierAdjoint,
    /// The adjoint after each tile.
    Adjoints,
    /// Scratch for the gradient of `w`. Under the delta rule it holds the gradient of the error.
    WrittenGradient,
    /// Scratch for the gradient of `z`.
    RecalledGradient,
    /// The gradient of the values or of the step sizes. For any other input, this is scratch for
    /// the terms of its gradient.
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

/// The arguments that locate the elements of an array with four axes.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct MatrixView {
    buffer: BufferArgument,
    offset: SizeArgument,
    strides: [SizeArgument; 3],
    /// The stride of the last axis, or `None` if it is 1. Knowing that it is 1 lets the compiler
    /// find unrolled rows at constant offsets.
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

/// Everything that shapes the instructions of one kernel of a matrix scan.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct MatrixKernel {
    pub work: Work,
    pub rule: Rule,
    pub working: DType,
    /// The number of rows in the state if the kernel keeps them in registers, and otherwise zero.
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

    /// Loads a number in the working precision. It is zero if the kernel has no array in this slot.
    pub fn load(&self, slot: Slot, index: [Value; 4]) -> Value {
        match self.view(slot) {
            Some(view) => {
                view.buffer.get().load(view.element_index(index)).cast(kind_of(self.working))
            }
            None => self.zero(),
        }
    }

    /// Stores a number, or does nothing if the kernel has no array in this slot.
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
