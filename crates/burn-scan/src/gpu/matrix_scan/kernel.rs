//! The arrays of a matrix scan's kernels, and how a unit finds its place in them.

use std::ops::Range;

use burn::tensor::DType;
use burn_scan_core::cpu::matrix_scan::{Input, MatrixScan, Rule};

use super::{SHARE_LANES, TILE_STEPS, as_state, by_lane, by_step, by_tile, totals};
use crate::{
    call::MatrixScanCall,
    gpu::{
        Array, Gpu,
        code::*,
        launch::{Arguments, Buffer, Code, Size},
    },
};

/// Units have many registers here, and small cubes spread few lanes over more of the device.
const UNITS: usize = 64;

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
    ByWritten,
    ByRecalled,
    /// For values and step sizes, the gradient itself. For the others, scratch for its terms.
    Gradient(Input),
    /// The gradient that some terms are added up into.
    Total,
}

/// What a launch does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Work {
    Advance,
    Retreat,
    SumOverLanes,
    SumOverRows,
    Total(Input),
}

impl Work {
    fn writes(self, slot: Slot) -> bool {
        use Slot::*;
        match (self, slot) {
            (Self::Advance, Output | Last | States | Written | Error | Recalled) => true,
            (Self::Retreat, EarlierAdjoint | Adjoints | ByWritten | ByRecalled) => true,
            (Self::Total(_), Total) => true,
            (_, Gradient(input)) => self == Self::finding_gradient_of(input),
            _ => false,
        }
    }

    fn reads(self, slot: Slot) -> bool {
        use Slot::*;
        match (self, slot) {
            (Self::Total(input), _) => slot == Gradient(input),
            (_, Operand(Input::Initial)) => self == Self::Advance,
            (Self::Retreat, Operand(Input::Value)) => false,
            (_, Operand(_) | Resets) => true,
            (Self::Advance, _) => false,
            (Self::Retreat, _) => matches!(slot, Cotangent | LaterAdjoint | Error),
            _ => matches!(
                slot,
                Cotangent | States | Adjoints | Written | Recalled | ByWritten | ByRecalled
            ),
        }
    }

    fn finding_gradient_of(input: Input) -> Self {
        match input {
            Input::Value | Input::Beta | Input::Initial => Self::Retreat,
            Input::StepSize | Input::Rate => Self::SumOverRows,
            Input::Query | Input::Key | Input::LogDecay | Input::LowRankA | Input::LowRankB => {
                Self::SumOverLanes
            }
        }
    }
}

/// Gathers the arrays for the launches over some steps, which are counted in the order of the scan.
pub(super) struct Launcher<'a> {
    pub gpu: &'a Gpu<'a>,
    pub scan: MatrixScan,
    pub steps: Range<usize>,
    working: DType,
    arrays: Vec<(Slot, Array)>,
}

impl<'a> Launcher<'a> {
    pub fn new(
        gpu: &'a Gpu<'a>,
        call: &MatrixScanCall,
        inputs: &[Array],
        resets: Option<&Array>,
        steps: Range<usize>,
    ) -> Self {
        let (scan, working) = (call.scan, gpu.precision(call.dtype).working);
        let mut launcher = Self { gpu, scan, steps, working, arrays: Vec::new() };
        for (input, array) in scan.inputs().zip(inputs) {
            let array = match input {
                Input::Rate => as_state(&scan, &array.clone().with_unit_axis(0)),
                Input::Initial => as_state(&scan, array),
                _ => by_step(&scan, array),
            };
            launcher.set(Slot::Operand(input), Some(array));
        }
        launcher
            .set(Slot::Resets, resets.map(|own| own.clone().with_unit_axis(2).with_unit_axis(3)));
        launcher
    }

    pub fn set(&mut self, slot: Slot, array: Option<Array>) {
        self.arrays.retain(|&(own, _)| own != slot);
        self.arrays.extend(array.map(|array| (slot, array)));
    }

    pub fn has_results_of(&self, work: Work) -> bool {
        self.arrays.iter().any(|&(slot, _)| work.writes(slot))
    }

    fn get(&self, slot: Slot) -> Option<&Array> {
        self.arrays.iter().find(|&&(own, _)| own == slot).map(|(_, array)| array)
    }

    /// `interval` is the number of steps from each of [`Slot::States`] to the next.
    pub fn launch(&self, work: Work, interval: usize) {
        let MatrixScan { rule, batch, length, heads, rows, lanes, .. } = self.scan;
        let (tiles, shares) = (self.steps.len().div_ceil(TILE_STEPS), lanes.div_ceil(SHARE_LANES));
        let (grid, terms) = match work {
            Work::Advance | Work::Retreat => ([batch, 1, heads, lanes], [1, 1]),
            Work::SumOverLanes => ([batch, tiles, heads * shares, rows], [1, 1]),
            Work::SumOverRows => ([batch, tiles, heads, lanes], [1, 1]),
            Work::Total(input) => {
                let shape = |slot| self.get(slot).expect("both have been set").shape.dims();
                totals::grid(input, shape(Slot::Gradient(input)), shape(Slot::Total))
            }
        };

        let mut arguments = Arguments::new();
        let mut arrays = Vec::new();
        // The first array in a buffer decides whether it is bound for writing.
        for (slot, array) in self.arrays.iter().filter(|(slot, _)| work.writes(*slot)) {
            arrays.push((*slot, Bound::new(&mut arguments, array, true)));
        }
        for (slot, array) in self.arrays.iter().filter(|(slot, _)| work.reads(*slot)) {
            arrays.push((*slot, Bound::new(&mut arguments, array, false)));
        }
        let mut size = |size| arguments.size(size);
        let kernel = MatrixKernel {
            work,
            rule,
            working: self.working,
            unrolled_rows: if matches!(work, Work::Advance | Work::Retreat) { rows } else { 0 },
            arrays,
            grid: grid.map(&mut size),
            terms: terms.map(&mut size),
            first_step: size(self.steps.start),
            steps: size(self.steps.len()),
            interval: size(interval),
            length: size(length),
            is_reversed: size(self.scan.reverse.into()),
            heads: size(heads),
            heads_in_group: size(self.scan.heads_in_group()),
            rows: size(rows),
            lanes: size(lanes),
        };
        let units: usize = grid.iter().product();
        self.gpu.launch(Code::Matrix(Box::new(kernel)), arguments, units.div_ceil(UNITS), UNITS);
    }
}

/// An array as a kernel's arguments.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Bound {
    buffer: Buffer,
    offset: Size,
    strides: [Size; 3],
    /// That of the last axis, unless it is 1. Unrolled rows are then found at constant offsets.
    last_stride: Option<Size>,
}

impl Bound {
    fn new(arguments: &mut Arguments, array: &Array, is_written: bool) -> Self {
        Self {
            buffer: arguments.buffer(array, false, is_written),
            offset: arguments.size(array.offset),
            strides: [0, 1, 2].map(|axis| arguments.size(array.stride(axis))),
            last_stride: (array.shape[3] > 1 && array.strides[3] != 1)
                .then(|| arguments.size(array.strides[3])),
        }
    }

    fn place(&self, [outer @ .., last]: [Value; 4]) -> Value {
        let terms = outer.into_iter().zip(self.strides);
        let start = terms.fold(self.offset.get(), |sum, (at, stride)| sum + at * stride.get());
        start + self.last_stride.map_or(last, |stride| last * stride.get())
    }
}

/// One kernel as data.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct MatrixKernel {
    work: Work,
    pub(super) rule: Rule,
    working: DType,
    /// The rows of the state, for the kernels that keep them in registers.
    pub(super) unrolled_rows: usize,
    arrays: Vec<(Slot, Bound)>,
    /// There is a unit for each index of this shape.
    pub(super) grid: [Size; 4],
    /// How many matrices and columns go into each total.
    pub(super) terms: [Size; 2],
    pub(super) first_step: Size,
    pub(super) steps: Size,
    pub(super) interval: Size,
    pub(super) length: Size,
    is_reversed: Size,
    pub(super) heads: Size,
    pub(super) heads_in_group: Size,
    pub(super) rows: Size,
    pub(super) lanes: Size,
}

impl MatrixKernel {
    pub fn name(&self) -> &'static str {
        match self.work {
            Work::Advance => "matrix_scan",
            Work::Retreat => "matrix_scan_adjoint",
            Work::SumOverLanes | Work::SumOverRows => "matrix_scan_gradients",
            Work::Total(_) => "matrix_scan_totals",
        }
    }

    pub fn write(&self) {
        let mut rest = cube_position() * UNITS + unit_position();
        let mut place = [rest; 4];
        for axis in (1..4).rev() {
            let outer = rest / self.grid[axis].get();
            (place[axis], rest) = (rest - outer * self.grid[axis].get(), outer);
        }
        place[0] = rest;
        when(rest.less(self.grid[0].get()), || match self.work {
            Work::Advance => by_lane::advance(self, place),
            Work::Retreat => by_lane::retreat(self, place),
            Work::SumOverLanes => by_tile::sum_over_lanes(self, place),
            Work::SumOverRows => by_tile::sum_over_rows(self, place),
            Work::Total(input) => totals::add_up(self, input, place),
        });
    }

    pub(super) fn has(&self, slot: Slot) -> bool {
        self.bound(slot).is_some()
    }

    /// A number in the working precision, or zero if the kernel has no such array.
    pub(super) fn load(&self, slot: Slot, index: [Value; 4]) -> Value {
        match self.bound(slot) {
            Some(own) => own.buffer.get().load(own.place(index)).cast(kind_of(self.working)),
            None => self.zero(),
        }
    }

    /// Does nothing if the kernel has no such array.
    pub(super) fn store(&self, slot: Slot, index: [Value; 4], value: Value) {
        if let Some(own) = self.bound(slot) {
            let memory = own.buffer.get();
            memory.store(own.place(index), value.cast(memory.kind()));
        }
    }

    pub(super) fn zero(&self) -> Value {
        0.0.of_kind(kind_of(self.working))
    }

    /// Where the launch's step `t` lies in the tensors.
    pub(super) fn position(&self, t: Value) -> Value {
        let step = self.first_step.get() + t;
        self.is_reversed.get().equals(0).select(step, self.length.get() - 1 - step)
    }

    fn bound(&self, slot: Slot) -> Option<&Bound> {
        self.arrays.iter().find(|&&(own, _)| own == slot).map(|(_, bound)| bound)
    }
}
